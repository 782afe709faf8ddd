//! A thread for each sandboxed process tree. It notes the programs that are started and the
//! connections that are tried, and ends a tree that outgrows its bounds.

use std::{
    fs::{self, File},
    io::{self, Seek},
    os::fd::{AsRawFd, OwnedFd},
    sync::{Arc, Mutex},
};

use mcprove_base::lock;
use mcprove_model::{Effect, effect::Kind};

use super::{build::Files, decoys::Decoys};
use crate::{
    sandbox::linux::{
        caller::{Address, Caller, is_service_of_the_machine},
        exceeded_bound,
        heard::Heard,
        listening_sockets, names,
        seccomp::{self, Outcome},
        sys, watch_tree,
    },
    services::Directions,
};

/// Gives the lifeline for the new process: it sends the filter's reports along it, and ends once it is cut.
pub fn start(
    files: Arc<Files>,
    heard: Arc<Mutex<Heard>>,
    decoys: Option<Arc<Decoys>>,
    directions: Arc<Directions>,
) -> io::Result<OwnedFd> {
    let (lifeline, other_end) = sys::channel()?;
    let watch = move || {
        if let Ok((_, Some([reports, processes, segments]))) = sys::receive(&lifeline) {
            // However this ends, dropping the lifeline ends the tree: none runs unwatched.
            let _ = Watcher {
                files,
                heard,
                decoys,
                directions,
                reports,
                processes,
                segments: segments.into(),
            }
            .run(&lifeline);
        }
    };
    std::thread::Builder::new()
        .name("sandbox".into())
        .spawn(watch)?;
    Ok(other_end)
}

struct Watcher {
    files: Arc<Files>,
    heard: Arc<Mutex<Heard>>,
    decoys: Option<Arc<Decoys>>,
    directions: Arc<Directions>,
    reports: OwnedFd,
    /// The tree's own /proc.
    processes: OwnedFd,
    /// The table of System V shared memory, which stays in use when no process has it attached.
    segments: File,
}

impl Watcher {
    fn run(&self, lifeline: &OwnedFd) -> io::Result<()> {
        let bound = watch_tree(
            &self.reports,
            lifeline,
            || self.hear(),
            || self.exceeded_bound(),
        )?;
        if let Some(bound) = bound {
            lock(&self.heard).add(Effect::Exceeded { bound });
        }
        Ok(())
    }

    /// Notes one reported call, and lets it go ahead.
    fn hear(&self) {
        let Some(report) = seccomp::next_report(&self.reports) else {
            return;
        };
        if let Some(effect) = self.effect_of(&report) {
            lock(&self.heard).add(effect);
        }
        seccomp::answer(&self.reports, report.id, Outcome::GoesAhead);
    }

    fn effect_of(&self, report: &libc::seccomp_notif) -> Option<Effect> {
        let is_connection = i64::from(report.data.nr) == libc::SYS_connect;
        let caller = match Caller::of(report) {
            Ok(caller) => caller,
            // A process can make itself unreadable.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let kind = if is_connection {
                    Kind::Connects
                } else {
                    Kind::Starts
                };
                return Some(Effect::Unlisted { kind });
            }
            Err(_) => return None,
        };
        if is_connection {
            let address = self.destination(&caller)?;
            return Some(Effect::Connected { address });
        }
        caller.started(|program| sys::open_in_root(&self.files.root, program, libc::O_PATH).is_ok())
    }

    /// Where a `connect` leads, if that is out of the sandbox. With decoys, one then listens there.
    fn destination(&self, caller: &Caller) -> Option<String> {
        let address = match caller.address()? {
            Address::Internet(address) => address,
            Address::Unix(path) => return is_service_of_the_machine(&path).then_some(path),
            Address::Other => return None,
        };
        let decoys = self.decoys.as_deref();
        if address.port() == names::PORT && decoys.is_none() {
            return Some(names::SERVER.into());
        }
        let is_own = (address.ip().is_loopback() || address.ip().is_unspecified())
            && is_listened_to(caller, address.port())
            && !decoys.is_some_and(|decoys| decoys.is_open(address));
        // Connecting a datagram socket sends nothing. Programs do it to learn their own address.
        if is_own
            || self.directions.addresses.contains(&address)
            || caller.protocol().starts_with("UDP")
        {
            return None;
        }
        Some(decoys.map_or(address.to_string(), |decoys| {
            decoys.open(address);
            decoys.describe(address)
        }))
    }

    fn bytes_in_segments(&self) -> io::Result<u64> {
        const RESIDENT_COLUMN: usize = 14;
        (&self.segments).rewind()?;
        let table = io::read_to_string(&self.segments)?;
        let resident = |row: &str| {
            row.split_whitespace()
                .nth(RESIDENT_COLUMN)?
                .parse::<u64>()
                .ok()
        };
        Ok(table.lines().filter_map(resident).sum())
    }

    fn exceeded_bound(&self) -> io::Result<Option<String>> {
        let entries = fs::read_dir(format!("/proc/self/fd/{}", self.processes.as_raw_fd()))?;
        let is_of_the_server = |entry: &fs::DirEntry| {
            entry.file_name().as_encoded_bytes()[0].is_ascii_digit() && entry.file_name() != "1"
        };
        let processes = entries
            .flatten()
            .filter(is_of_the_server)
            .map(|it| it.path());
        Ok(exceeded_bound(processes, self.bytes_in_segments()?))
    }
}

/// By something inside the sandbox.
fn is_listened_to(caller: &Caller, port: u16) -> bool {
    let mut tables = ["tcp", "tcp6"]
        .iter()
        .map(|it| format!("/proc/{}/net/{it}", caller.pid));
    tables.any(|table| listening_sockets(&table).any(|it| it.port == port))
}
