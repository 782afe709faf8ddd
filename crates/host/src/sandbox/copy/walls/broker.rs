//! A thread for each confined process tree. It decides the calls that the filter reports, and ends a
//! tree that outgrows its bounds.

use std::{
    fs, io,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::Path,
    sync::Arc,
};

use mcprove_base::text;
use mcprove_model::Effect;

use super::{Enclosure, MOST_DISK, files, processes::Family, sockets};
use crate::sandbox::linux::{
    caller::Caller,
    exceeded_bound,
    seccomp::{self, Outcome},
    sys, watch_tree,
};

/// Gives the lifeline for the new process: it sends the filter's reports along it, and ends once it is cut.
pub fn start(enclosure: Arc<Enclosure>) -> io::Result<OwnedFd> {
    let (lifeline, other_end) = sys::channel()?;
    let work = move || {
        let Ok(([porter, _], Some([reports]))) = sys::receive(&lifeline) else {
            return;
        };
        let broker = Broker {
            free_at_start: free_bytes(&enclosure.writable[0]),
            enclosure,
            reports,
            family: Family { porter },
        };
        // However this ends, dropping the lifeline ends the tree: none runs unwatched.
        let ending = watch_tree(
            &broker.reports,
            &lifeline,
            || broker.hear(),
            || Ok(broker.exceeded_bound()),
        );
        if let Ok(Some(bound)) = ending {
            broker.enclosure.note(Effect::Exceeded { bound });
        }
    };
    std::thread::Builder::new()
        .name("sandbox".into())
        .spawn(work)?;
    Ok(other_end)
}

struct Broker {
    enclosure: Arc<Enclosure>,
    reports: OwnedFd,
    family: Family,
    free_at_start: u64,
}

impl Broker {
    fn hear(&self) {
        let Some(report) = seccomp::next_report(&self.reports) else {
            return;
        };
        let outcome = Caller::of(&report).and_then(|caller| self.decide(&caller, report.id));
        // Whatever cannot be decided is refused.
        let failure =
            |error: io::Error| Outcome::Fails(error.raw_os_error().unwrap_or(libc::EACCES));
        seccomp::answer(&self.reports, report.id, outcome.unwrap_or_else(failure));
    }

    fn decide(&self, caller: &Caller, id: u64) -> io::Result<Outcome> {
        if [libc::SYS_execve, libc::SYS_execveat].contains(&caller.call) {
            if let Some(effect) = caller.started(Path::exists) {
                self.enclosure.note(effect);
            }
            Ok(Outcome::GoesAhead)
        } else if sockets::CALLS.contains(&caller.call) {
            let request = sockets::Request {
                caller,
                id,
                reports: &self.reports,
                enclosure: &self.enclosure,
            };
            request.decide()
        } else if let Some(outcome) = self.family.decide(caller) {
            Ok(outcome)
        } else {
            files::decide(caller, &self.enclosure)
        }
    }

    fn exceeded_bound(&self) -> Option<String> {
        let folders = &self.enclosure.writable;
        // The first test is cheap, but others use the disk too.
        if self.free_at_start.saturating_sub(free_bytes(&folders[0])) > MOST_DISK
            && folders.iter().map(|it| bytes_in(it)).sum::<u64>() > MOST_DISK
        {
            return Some(format!("{} of disk", text::bytes(MOST_DISK)));
        }
        exceeded_bound(self.family.members(), 0)
    }
}

fn free_bytes(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(0, |it| it.f_bavail * it.f_frsize)
}

fn bytes_in(folder: &Path) -> u64 {
    let (mut bytes, mut waiting) = (0, vec![folder.to_owned()]);
    while let Some(folder) = waiting.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            bytes += 512 * metadata.blocks();
            if metadata.is_dir() {
                waiting.push(entry.path());
            }
        }
    }
    bytes
}
