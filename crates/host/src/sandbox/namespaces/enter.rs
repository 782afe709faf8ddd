//! Takes a new process into the sandbox, between `fork` and `exec`, where nothing may allocate.
//!
//! ```text
//! mcprove ── porter ── init ── server
//!            outside   a PID namespace of their own
//! ```
//!
//! The porter is the child that mcprove knows: it passes SIGTERM in, and ends as the server ended.
//! When init ends, the kernel ends every process in its namespace. Both watch a lifeline to mcprove,
//! so nothing outlives it, even after SIGKILL.
#![expect(unsafe_code, reason = "a forked child may make only raw system calls")]

use std::{
    ffi::CString,
    io,
    os::{
        fd::{OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    path::Path,
    process::Command,
};

use libc::pid_t;

use super::build::{self, Files, Network};
use crate::sandbox::linux::{
    MOST_TASKS,
    landlock::{self, Ruleset},
    porter::{self, close_range, set_blocked_signals, stand_by},
    seccomp,
    sys::{self, check},
};

/// Root keeps the capabilities that let it use any file in the sandbox's copy: CHOWN, DAC_OVERRIDE and FOWNER.
const KEPT_CAPABILITIES: [u64; 3] = [0, 1, 3];

pub const NOBODY: libc::uid_t = 65534;

pub struct Entrance {
    /// The user namespace comes first, as it gives the right to join the others.
    namespaces: [OwnedFd; 4],
    folder: CString,
    filter: Vec<libc::sock_filter>,
    lifeline: OwnedFd,
    leaves_root: bool,
}

impl Entrance {
    pub fn new(
        network: &Network,
        files: &Files,
        folder: &Path,
        lifeline: OwnedFd,
        leaves_root: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            namespaces: [
                network.users.try_clone()?,
                network.namespace.try_clone()?,
                files.mounts.try_clone()?,
                files.ipc.try_clone()?,
            ],
            folder: sys::c_path(folder)?,
            filter: super::filter::program(),
            lifeline,
            leaves_root,
        })
    }

    /// Returns, in a grandchild, only once all of the sandbox holds it.
    fn pass(&self) -> io::Result<()> {
        // Our parent's handlers must not run here, and the signals that matter are read from a descriptor.
        set_blocked_signals(true)?;
        self.namespaces.iter().try_for_each(sys::join)?;
        sys::unshare(libc::CLONE_NEWPID)?;
        let (status_from_init, status_to_porter) = sys::channel()?;
        if let Some(init) = sys::fork()? {
            drop(status_to_porter);
            act_as_porter(init, &self.lifeline, &status_from_init);
        }
        become_init()?;
        if let Some(server) = sys::fork()? {
            let status = stand_by(server, -1, &self.lifeline, &status_to_porter);
            let _ = sys::send(&status_to_porter, [status, 0], []);
            sys::exit(0);
        }
        // An earlier process may have swapped the folder for a link to one of our descriptors.
        rustix::process::fchdir(sys::open_folder_without_magic_links(&self.folder)?)?;
        give_up_powers()?;
        keep_to_root()?;
        let watched = [
            seccomp::install(&self.filter, 0)?,
            sys::open(c"/proc", libc::O_RDONLY, 0)?,
            // It shows the segments of whoever opened it. A kernel may have none.
            sys::open(c"/proc/sysvipc/shm", libc::O_RDONLY, 0)
                .or_else(|_| sys::open(c"/dev/null", libc::O_RDONLY, 0))?,
        ];
        sys::send(&self.lifeline, [0, 0], watched.each_ref())?;
        if self.leaves_root {
            become_nobody()?;
        }
        close_range(3, RawFd::MAX, libc::CLOSE_RANGE_CLOEXEC)?;
        set_blocked_signals(false)
    }
}

pub fn on_start(command: &mut Command, entrance: Entrance) {
    // SAFETY: `pass` makes only system calls.
    unsafe { command.pre_exec(move || entrance.pass()) };
}

/// Goes all the way in, and starts nothing.
pub fn rehearse(entrance: &Entrance) -> io::Result<()> {
    let passed = porter::in_child(|| entrance.pass().map(|()| 0));
    passed
        .map(drop)
        .map_err(|error| build::failed("entering it", &error))
}

fn become_init() -> io::Result<()> {
    // SAFETY: it takes no pointer. A new session has no terminal, and shares no process group with the outside.
    check(unsafe { libc::setsid() })?;
    sys::unshare(libc::CLONE_NEWNS)?;
    let flags = libc::MS_NOSUID | libc::MS_NODEV | libc::MS_NOEXEC;
    sys::mount(c"proc", c"/proc", c"proc", flags, c"hidepid=ptraceable")?;
    // If the machine runs out of memory before `watch` has noticed, the kernel picks the server.
    let _ = sys::write_setting(c"/proc/self/oom_score_adj", b"1000");
    bound_roots_processes()?;
    // Root needs no capability to write to /proc/sys.
    sys::make_read_only(c"/proc")?;
    // These come last, since a change of user undoes them.
    sys::set_process(libc::PR_SET_PDEATHSIG, libc::SIGKILL as _)?;
    // It is a copy of mcprove, whose memory is not for the server to read.
    sys::set_process(libc::PR_SET_DUMPABLE, 0)
}

/// `RLIMIT_NPROC` does not bind root, but since Linux 6.14 a PID namespace has a `pid_max` of its
/// own. Before that the file is the machine's, so it is written as another user, whom that refuses.
fn bound_roots_processes() -> io::Result<()> {
    let act_as = |user: libc::uid_t| {
        let unchanged = libc::uid_t::MAX;
        // SAFETY: it takes no pointer. The C library's own would wait for threads that the fork left behind.
        check(unsafe { libc::syscall(libc::SYS_setresuid, unchanged, user, unchanged) })
    };
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    sys::set_process(libc::PR_SET_SECUREBITS, libc::SECBIT_NO_SETUID_FIXUP as _)?;
    if act_as(NOBODY).is_ok() {
        let _ = sys::write_setting(c"/proc/sys/kernel/pid_max", b"2048");
        act_as(0)?;
    }
    sys::set_process(libc::PR_SET_SECUREBITS, 0)
}

/// A second wall behind the mounts: from now on, no file is run or written that does not lie below `/`.
///
/// Until `exec`, the server's process is a copy of mcprove, and `/proc/self/exe` and `/proc/self/fd`
/// lead to the machine's own files. A program that an earlier process swapped for a link to one of
/// those would run from outside the sandbox's layers, and could then write to itself.
fn keep_to_root() -> io::Result<()> {
    if landlock::version() < landlock::FIRST_WITH_REFER {
        return Ok(());
    }
    let rights = landlock::EXECUTE | landlock::WRITE_FILE | landlock::REFER;
    let rules = Ruleset::refusing(rights, 0, 0)?;
    rules.allow(&sys::open(c"/", libc::O_PATH, 0)?, rights)?;
    rules.enforce()
}

fn give_up_powers() -> io::Result<()> {
    // `exec` leaves an ordinary user no capability, and root those that are left in this set.
    for capability in (0..64).filter(|number| !KEPT_CAPABILITIES.contains(number)) {
        match sys::set_process(libc::PR_CAPBSET_DROP, capability) {
            // The kernel has no capability beyond the one before.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) && capability > 32 => break,
            outcome => outcome?,
        }
    }
    sys::set_process(libc::PR_SET_NO_NEW_PRIVS, 1)?;
    porter::limit(libc::RLIMIT_CORE, porter::NO_CORE_DUMP)?;
    porter::limit(libc::RLIMIT_NPROC, 2 * MOST_TASKS)
}

/// It keeps root's right to use any file in the sandbox's copy, as its programs may lie in /root.
fn become_nobody() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const DAC_OVERRIDE: libc::c_ulong = 1;
    let header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets: their low halves, and then their high ones.
    let kept = 1u32 << DAC_OVERRIDE;
    let sets = [kept, kept, kept, 0, 0, 0];
    sys::set_process(libc::PR_SET_SECUREBITS, libc::SECBIT_NO_SETUID_FIXUP as _)?;
    // SAFETY: both arrays are laid out as the kernel's structures, and outlive the call.
    unsafe {
        check(libc::syscall(libc::SYS_setresgid, NOBODY, NOBODY, NOBODY))?;
        check(libc::syscall(libc::SYS_setresuid, NOBODY, NOBODY, NOBODY))?;
        check(libc::syscall(libc::SYS_capset, &header, &sets))?;
        let (raise, unused) = (
            libc::PR_CAP_AMBIENT_RAISE as libc::c_ulong,
            0 as libc::c_ulong,
        );
        check(libc::prctl(
            libc::PR_CAP_AMBIENT,
            raise,
            DAC_OVERRIDE,
            unused,
            unused,
        ))
        .map(drop)
    }
}

fn act_as_porter(init: pid_t, lifeline: &OwnedFd, from_init: &OwnedFd) -> ! {
    let own_status = stand_by(init, init, lifeline, from_init);
    let status = sys::receive::<0>(from_init).map_or(own_status, |([status, _], _)| status);
    porter::end_as(status)
}
