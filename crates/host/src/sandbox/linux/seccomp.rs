//! Writes and installs seccomp filters, and answers the calls that they report.
#![expect(unsafe_code, reason = "seccomp has only raw system calls")]

use std::{
    io, mem,
    os::fd::{AsRawFd, OwnedFd, RawFd},
};

use libc::{c_int, c_long, c_ulong, sock_filter};

use super::sys;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;

/// Offsets in the kernel's `seccomp_data`.
const CALL: u32 = 0;
const CALLERS_ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

/// The keyring is shared with the outside, and io_uring makes sockets unseen. Files in memory would
/// pass by the bounds on memory and disk, and programs fall back on /dev/shm. The others watch the kernel.
const REFUSED: [c_long; 9] = [
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_io_uring_setup,
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
];

/// How every filter starts. It refuses other architectures' calls, those from `first_unknown` on,
/// and those that no server may make. The call's number is then loaded.
pub fn opening(first_unknown: u32) -> Vec<sock_filter> {
    let absent = fail(libc::ENOSYS);
    let mut program = vec![load(CALLERS_ARCHITECTURE)];
    program.extend(unless(libc::BPF_JEQ, ARCHITECTURE, absent));
    program.push(load(CALL));
    program.extend(when(libc::BPF_JGE, first_unknown, absent));
    for call in REFUSED {
        program.extend(when(libc::BPF_JEQ, call as u32, absent));
    }
    program
}

/// The verdict that makes a call fail with this error.
pub fn fail(error: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | error as u32
}

/// Loads the low half of an argument, counted from 0.
pub fn argument(index: u32) -> sock_filter {
    load(FIRST_ARGUMENT + 8 * index)
}

/// Keeps these bits of what was loaded.
pub fn mask(bits: u32) -> sock_filter {
    instruction(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, bits)
}

/// Runs `steps` for one call only. They must end in a verdict.
pub fn for_call(call: c_long, steps: &[sock_filter]) -> Vec<sock_filter> {
    let test = sock_filter {
        jf: steps.len() as u8,
        ..instruction(libc::BPF_JMP | libc::BPF_JEQ, call as u32)
    };
    [&[test], steps].concat()
}

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

fn load(offset: u32) -> sock_filter {
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

pub fn decide(verdict: u32) -> sock_filter {
    instruction(libc::BPF_RET, verdict)
}

/// Gives the verdict if what was loaded compares so with `value`.
pub fn when(comparison: u32, value: u32, verdict: u32) -> [sock_filter; 2] {
    [
        sock_filter {
            jf: 1,
            ..instruction(libc::BPF_JMP | comparison, value)
        },
        decide(verdict),
    ]
}

pub fn unless(comparison: u32, value: u32, verdict: u32) -> [sock_filter; 2] {
    [
        sock_filter {
            jt: 1,
            ..instruction(libc::BPF_JMP | comparison, value)
        },
        decide(verdict),
    ]
}

/// Gives the descriptor on which the reports arrive. It does not allocate.
pub fn install(program: &[sock_filter], flags: c_ulong) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_ptr().cast_mut(),
    };
    // SAFETY: the kernel only reads the program, which is as long as we say.
    sys::descriptor(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | flags,
            &program,
        )
    })
}

/// What becomes of a reported call.
pub enum Outcome {
    /// The kernel makes it. By then its caller may have changed any argument that lies in memory.
    GoesAhead,
    /// It is not made, and gives this.
    Gives(i64),
    Fails(c_int),
}

/// None if its caller has gone meanwhile.
pub fn next_report(reports: &OwnedFd) -> Option<libc::seccomp_notif> {
    // SAFETY: it is a plain C structure, of the kind that this request takes.
    unsafe {
        let mut report: libc::seccomp_notif = mem::zeroed();
        let request = libc::SECCOMP_IOCTL_NOTIF_RECV as _;
        (libc::ioctl(reports.as_raw_fd(), request, &mut report) >= 0).then_some(report)
    }
}

pub fn answer(reports: &OwnedFd, id: u64, outcome: Outcome) {
    let (val, error, flags) = match outcome {
        Outcome::GoesAhead => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Outcome::Gives(value) => (value, 0, 0),
        Outcome::Fails(error) => (0, -error, 0),
    };
    let answer = libc::seccomp_notif_resp {
        id,
        val,
        error,
        flags,
    };
    let request = libc::SECCOMP_IOCTL_NOTIF_SEND as _;
    // SAFETY: the structure is of the kind that this request takes.
    unsafe { libc::ioctl(reports.as_raw_fd(), request, &answer) };
}

/// Gives the caller of a reported call a copy of a descriptor, in place of its own `replaced` if
/// there is one. Returns its number there.
pub fn hand_in(
    reports: &OwnedFd,
    id: u64,
    descriptor: &impl AsRawFd,
    replaced: Option<RawFd>,
    closes_on_exec: bool,
) -> io::Result<RawFd> {
    let addition = libc::seccomp_notif_addfd {
        id,
        flags: replaced.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
        srcfd: descriptor.as_raw_fd() as u32,
        newfd: replaced.unwrap_or(0) as u32,
        newfd_flags: if closes_on_exec {
            libc::O_CLOEXEC as u32
        } else {
            0
        },
    };
    let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD as _;
    // SAFETY: the structure is of the kind that this request takes.
    sys::check(unsafe { libc::ioctl(reports.as_raw_fd(), request, &addition) })
}
