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
    io, mem,
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    path::Path,
    process::Command,
    ptr,
};

use libc::{c_int, pid_t};

use super::{
    build::{self, Files, Network},
    filter, landlock,
    sys::{self, check},
    watch,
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
            filter: filter::program(),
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
        landlock::keep_to_root()?;
        let watched = [
            filter::install(&self.filter)?,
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
    // Another thread would otherwise take the porter for an orphan, and reap it.
    let _not_reaping = mcprove_base::lock(&crate::orphans::LEADERS);
    let Some(porter) = sys::fork()? else {
        let code = entrance
            .pass()
            .err()
            .map(|error| error.raw_os_error().unwrap_or(libc::EIO));
        sys::exit(code.unwrap_or(0))
    };
    let error = match sys::wait_for(porter)? {
        0 => return Ok(()),
        status if libc::WIFEXITED(status) => {
            io::Error::from_raw_os_error(libc::WEXITSTATUS(status))
        }
        _ => io::Error::other("the process was killed"),
    };
    Err(build::failed("entering it", &error))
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
    // With a limit of one byte, the kernel does not hand a crash to the machine's reporter.
    let bounds = [
        (libc::RLIMIT_CORE, 1),
        (libc::RLIMIT_NPROC, 2 * watch::MOST_TASKS),
    ];
    for (resource, most) in bounds {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: `limit` outlives both calls.
        unsafe {
            check(libc::getrlimit(resource, &mut limit))?;
            let most = limit.rlim_max.min(most);
            check(libc::setrlimit(
                resource,
                &libc::rlimit {
                    rlim_cur: most,
                    rlim_max: most,
                },
            ))?;
        }
    }
    Ok(())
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
    if libc::WIFSIGNALED(status) {
        let _ = sys::set_process(libc::PR_SET_DUMPABLE, 0);
        // SAFETY: none of these takes a pointer.
        unsafe {
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::kill(libc::getpid(), libc::WTERMSIG(status));
        }
        let _ = set_blocked_signals(false);
    }
    sys::exit(libc::WEXITSTATUS(status))
}

/// Waits for `child`, and gives its status. Meanwhile it reaps orphans and passes SIGTERM on to
/// `signalled`. If the lifeline is cut, the child is killed.
fn stand_by(child: pid_t, signalled: pid_t, lifeline: &OwnedFd, kept: &OwnedFd) -> c_int {
    let watch = || -> io::Result<c_int> {
        // The server's pipes must close when it closes them.
        close_all_but(lifeline.as_raw_fd(), kept.as_raw_fd())?;
        // SAFETY: the set outlives the call.
        let signals = sys::descriptor(unsafe { libc::signalfd(-1, &all_signals(), 0) })?;
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call.
            match check(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) })? {
                0 => {}
                ended if ended == child => return Ok(status),
                _ => continue,
            }
            let [_, cut] = sys::poll([signals.as_raw_fd(), lifeline.as_raw_fd()], -1)?;
            if cut != 0 {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            // SAFETY: it is a plain C structure, and as large as we say.
            unsafe {
                let mut signal: libc::signalfd_siginfo = mem::zeroed();
                libc::read(
                    signals.as_raw_fd(),
                    ptr::from_mut(&mut signal).cast(),
                    size_of_val(&signal),
                );
                // Init sees a sender outside its namespace as 0. The server's own signals to it mean nothing.
                let is_from_outside = signalled == child || signal.ssi_pid == 0;
                if signal.ssi_signo == libc::SIGTERM as u32 && is_from_outside {
                    libc::kill(signalled, libc::SIGTERM);
                }
            }
        }
    };
    watch().unwrap_or_else(|_| {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(child, libc::SIGKILL) };
        sys::wait_for(child).unwrap_or(libc::SIGKILL)
    })
}

fn all_signals() -> libc::sigset_t {
    // SAFETY: it is a plain C structure, which the call fills.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        all
    }
}

fn set_blocked_signals(are_blocked: bool) -> io::Result<()> {
    let how = if are_blocked {
        libc::SIG_BLOCK
    } else {
        libc::SIG_UNBLOCK
    };
    // SAFETY: the set outlives the call.
    check(unsafe { libc::sigprocmask(how, &all_signals(), ptr::null_mut()) }).map(drop)
}

fn close_all_but(one: RawFd, other: RawFd) -> io::Result<()> {
    let (low, high) = (one.min(other), one.max(other));
    close_range(0, low - 1, 0)?;
    close_range(low + 1, high - 1, 0)?;
    close_range(high + 1, RawFd::MAX, 0)
}

fn close_range(first: RawFd, last: RawFd, flags: u32) -> io::Result<()> {
    if first > last {
        return Ok(());
    }
    // SAFETY: a process that closes descriptors here never returns to the code that owned them.
    check(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) }).map(drop)
}
