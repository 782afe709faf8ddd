//! Takes a new process inside the walls, between `fork` and `exec`, where nothing may allocate.
//!
//! ```text
//! mcprove ── porter ── server
//!            outside   inside
//! ```
//!
//! The porter adopts every orphan of the server. When the server ends, or the lifeline to mcprove
//! is cut, it kills them all.
#![expect(unsafe_code, reason = "a forked child may make only raw system calls")]

use std::{
    fs, io,
    os::{
        fd::{OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::{MOST_DISK, filter};
use crate::sandbox::linux::{
    MOST_TASKS,
    landlock::Ruleset,
    porter, seccomp,
    sys::{self, check},
};

pub struct Entrance {
    rules: Ruleset,
    filter: Vec<libc::sock_filter>,
    lifeline: OwnedFd,
    /// The kernel counts all of a user's, so it is that many more than the machine has now.
    most_tasks: u64,
}

impl Entrance {
    pub fn new(rules: Ruleset, lifeline: OwnedFd) -> Self {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let tasks = load
            .split([' ', '/'])
            .nth(4)
            .and_then(|it| it.parse::<u64>().ok());
        Self {
            rules,
            filter: filter::program(),
            lifeline,
            most_tasks: tasks.map_or(u64::MAX, |now| now + 4 * MOST_TASKS),
        }
    }

    /// Returns, in a child, only once all of the walls hold it.
    pub fn pass(&self) -> io::Result<()> {
        porter::set_blocked_signals(true)?;
        sys::set_process(libc::PR_SET_CHILD_SUBREAPER, 1)?;
        let children = sys::open(c"/proc/thread-self/children", libc::O_RDONLY, 0)?;
        let own = process::getpid().as_raw_pid();
        if let Some(server) = sys::fork()? {
            let status = porter::stand_by(server, -server, &self.lifeline, &children);
            end_all(&children);
            porter::end_as(status);
        }
        // A new session has no terminal, and shares no process group with the outside.
        process::setsid()?;
        sys::set_process(libc::PR_SET_PDEATHSIG, libc::SIGKILL as _)?;
        let _ = sys::write_setting(c"/proc/self/oom_score_adj", b"1000");
        porter::limit(libc::RLIMIT_CORE, porter::NO_CORE_DUMP)?;
        porter::limit(libc::RLIMIT_FSIZE, MOST_DISK)?;
        porter::limit(libc::RLIMIT_NPROC, self.most_tasks)?;
        give_up_powers()?;
        self.rules.enforce()?;
        // A signal must not make a call fail while the broker is at work on it.
        let reports = seccomp::install(&self.filter, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)?;
        sys::send(&self.lifeline, [own, 0], [&reports])?;
        porter::close_range(3, RawFd::MAX, libc::CLOSE_RANGE_CLOEXEC)?;
        porter::set_blocked_signals(false)
    }
}

pub fn on_start(command: &mut Command, entrance: Entrance) {
    // SAFETY: `pass` makes only system calls.
    unsafe { command.pre_exec(move || entrance.pass()) };
}

/// Root keeps only its right to pass over files' modes, which Landlock bounds. No `exec` gives more back.
fn give_up_powers() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const DAC_OVERRIDE: u32 = 1 << 1;
    let mut header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets: their low halves, and then their high ones.
    let mut sets = [0u32; 6];
    // SAFETY: both arrays are laid out as the kernel's structures, and outlive the calls.
    unsafe {
        check(libc::syscall(libc::SYS_capget, &mut header, &mut sets))?;
        let kept = sets[1] & DAC_OVERRIDE;
        check(libc::syscall(
            libc::SYS_capset,
            &mut header,
            &[kept, kept, 0, 0, 0, 0],
        ))?;
    }
    sys::set_process(libc::PR_SET_NO_NEW_PRIVS, 1)
}

/// Each child that dies leaves its own to us, so this goes on until there is none.
fn end_all(children: &OwnedFd) {
    loop {
        let mut list = [0; 4096];
        let length = rustix::io::pread(children, &mut list, 0).unwrap_or(0);
        // A number that is cut short has no space after it.
        let numbers = list[..length].split_inclusive(|&byte| byte == b' ');
        let number = |word: &[u8]| str::from_utf8(word.strip_suffix(b" ")?).ok()?.parse().ok();
        for child in numbers.filter_map(number).filter_map(Pid::from_raw) {
            let _ = process::kill_process(child, Signal::KILL);
        }
        if process::wait(WaitOptions::empty()).is_err() {
            return;
        }
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}
