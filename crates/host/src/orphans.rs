//! Daemons that a server starts. One that has lost its parent, its process group and its environment can be traced
//! only by adopting it, which Linux alone allows.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use mcprove_base::lock;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, System};

use crate::process_table::{family, snapshot};

static IS_ADOPTING: AtomicBool = AtomicBool::new(false);
/// The processes that we started ourselves, whose exit status a tree is waiting for.
pub(crate) static LEADERS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Ends every descendant of this process when dropped. It changes the whole process, so it is not for a library.
pub struct Adoption(());

impl Adoption {
    /// None where it cannot be done, or where `exec` has left us children that are not ours to end.
    pub fn begin() -> Option<Self> {
        IS_ADOPTING.store(platform::adopt(), Relaxed);
        IS_ADOPTING.load(Relaxed).then(|| Self(()))
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        if platform::has_children()
            && let Some(system) = snapshot(ProcessRefreshKind::nothing())
        {
            family(&system, std::process::id())
                .into_iter()
                .skip(1)
                .for_each(|process| _ = process.kill());
        }
    }
}

/// An adopted process that has ended would otherwise keep its number until we exit.
pub(crate) fn reap(system: &System) {
    if !IS_ADOPTING.load(Relaxed) {
        return;
    }
    let (own, leaders) = (Pid::from_u32(std::process::id()), lock(&LEADERS));
    let ended = system
        .processes()
        .values()
        .filter(|it| it.parent() == Some(own) && it.status() == ProcessStatus::Zombie);
    ended
        .map(|process| process.pid().as_u32())
        .filter(|pid| !leaders.contains(pid))
        .for_each(platform::reap);
}

#[cfg(target_os = "linux")]
mod platform {
    use rustix::process::{self, Pid, WaitId, WaitIdOptions, WaitOptions};

    pub fn adopt() -> bool {
        !has_children() && process::set_child_subreaper(Some(process::getpid())).is_ok()
    }

    pub fn has_children() -> bool {
        process::waitid(
            WaitId::All,
            WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
        )
        .is_ok()
    }

    pub fn reap(pid: u32) {
        if let Some(pid) = pid.try_into().ok().and_then(Pid::from_raw) {
            let _ = process::waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub fn adopt() -> bool {
        false
    }

    pub fn has_children() -> bool {
        false
    }

    pub fn reap(_pid: u32) {}
}
