//! The seccomp filter: which system calls a server is refused, and which are reported to `watch`.
//!
//! The namespaces confine the server. This closes the few ways round them. A reported call then goes
//! ahead, so nothing rests on what `watch` reads of its arguments.

use libc::{SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF, c_long, sock_filter};

use crate::sandbox::linux::seccomp::{argument, decide, fail, opening, unless, when};

/// From here on, numbers are those of the x32 interface, which the lists below would miss.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;

const REPORTED: [c_long; 3] = [libc::SYS_connect, libc::SYS_execve, libc::SYS_execveat];
/// A network namespace holds these in. Others, such as vsock, can reach past it.
const SOCKET_FAMILIES: [i32; 4] = [
    libc::AF_UNIX,
    libc::AF_INET,
    libc::AF_INET6,
    libc::AF_NETLINK,
];

pub fn program() -> Vec<sock_filter> {
    let mut program = opening(FIRST_FOREIGN_CALL);
    for call in REPORTED {
        program.extend(when(libc::BPF_JEQ, call as u32, SECCOMP_RET_USER_NOTIF));
    }
    program.extend(unless(
        libc::BPF_JEQ,
        libc::SYS_socket as u32,
        SECCOMP_RET_ALLOW,
    ));
    program.push(argument(0));
    for family in SOCKET_FAMILIES {
        program.extend(when(libc::BPF_JEQ, family as u32, SECCOMP_RET_ALLOW));
    }
    program.push(decide(fail(libc::EAFNOSUPPORT)));
    program
}
