//! What the processes between mcprove and a server do. They are forked copies of mcprove, so
//! nothing here allocates.
#![expect(unsafe_code, reason = "a forked child may make only raw system calls")]

use std::{
    io, mem,
    os::fd::{AsRawFd, OwnedFd, RawFd},
    ptr,
};

use libc::{c_int, pid_t};

use super::sys::{self, check};

/// With a limit of one byte, the kernel does not hand a crash to the machine's reporter.
pub const NO_CORE_DUMP: u64 = 1;
/// An exit code below this is the number of an error.
const FIRST_RESULT: c_int = 200;

/// Runs `work` in a child, and gives its result, which must be below 50.
pub fn in_child(work: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
    // Another thread would otherwise take the child for an orphan, and reap it.
    let _not_reaping = mcprove_base::lock(&crate::orphans::LEADERS);
    let Some(child) = sys::fork()? else {
        sys::exit(match work() {
            Ok(result) => FIRST_RESULT + result as c_int,
            Err(error) => error.raw_os_error().unwrap_or(libc::EIO),
        })
    };
    let status = sys::wait_for(child)?;
    match libc::WEXITSTATUS(status) {
        _ if !libc::WIFEXITED(status) => Err(io::Error::other("the process was killed")),
        code @ FIRST_RESULT.. => Ok((code - FIRST_RESULT) as usize),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Lowers a limit for good, unless it is lower already.
pub fn limit(resource: impl TryInto<c_int>, most: u64) -> io::Result<()> {
    // The C libraries differ in the type of `resource`.
    let resource = resource.try_into().unwrap_or(-1);
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` outlives both calls.
    unsafe {
        check(libc::getrlimit(resource as _, &mut limit))?;
        limit.rlim_max = limit.rlim_max.min(most);
        limit.rlim_cur = limit.rlim_max;
        check(libc::setrlimit(resource as _, &limit)).map(drop)
    }
}

/// Ends this process as another has ended.
pub fn end_as(status: c_int) -> ! {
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
pub fn stand_by(child: pid_t, signalled: pid_t, lifeline: &OwnedFd, kept: &OwnedFd) -> c_int {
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
                let is_from_outside = signalled != -1 || signal.ssi_pid == 0;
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

pub fn set_blocked_signals(are_blocked: bool) -> io::Result<()> {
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

pub fn close_range(first: RawFd, last: RawFd, flags: u32) -> io::Result<()> {
    if first > last {
        return Ok(());
    }
    // SAFETY: a process that closes descriptors here never returns to the code that owned them.
    check(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) }).map(drop)
}
