//! The seccomp filter of a confined copy: the ways out that Landlock leaves open.

use libc::{
    BPF_JEQ, BPF_JSET, SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_USER_NOTIF as REPORT, c_long,
    sock_filter,
};

use super::{files, processes, sockets};
use crate::sandbox::linux::seccomp::{argument, decide, fail, for_call, mask, opening, when};

/// `setxattrat`, of Linux 6.13. It and what follows change files' attributes, or are yet to come.
const FIRST_UNKNOWN_CALL: u32 = 463;

/// The machine's shared memory, semaphores and queues; namespaces; and newer forms of calls that
/// keep their arguments from a filter. Programs fall back on the older forms.
const ABSENT: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_clone3,
    libc::SYS_pidfd_send_signal,
    libc::SYS_ioprio_set,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];
/// These fail as on a file system that has no extended attributes.
const ON_ATTRIBUTES: [c_long; 6] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];
/// Each with the argument that holds its flags. With `MSG_FASTOPEN` they connect.
const SENDING: [(c_long, u32); 3] = [
    (libc::SYS_sendto, 3),
    (libc::SYS_sendmsg, 2),
    (libc::SYS_sendmmsg, 3),
];
const F_SETOWN_EX: i32 = 15;

pub fn program() -> Vec<sock_filter> {
    let refuse = fail(libc::EPERM);
    let mut program = opening(FIRST_UNKNOWN_CALL);
    for &call in ABSENT {
        program.extend(when(BPF_JEQ, call as u32, fail(libc::ENOSYS)));
    }
    for call in ON_ATTRIBUTES {
        program.extend(when(BPF_JEQ, call as u32, fail(libc::EOPNOTSUPP)));
    }
    for (call, flags) in SENDING {
        program.extend(on_flags(call, flags, libc::MSG_FASTOPEN, refuse));
    }
    program.extend(on_flags(libc::SYS_clone, 0, libc::CLONE_NEWUSER, refuse));
    for &(call, flags) in files::OPENING {
        program.extend(on_flags(call, flags, files::FOR_WRITING, REPORT));
    }
    program.extend(file_controls());
    program.extend(device_controls());
    let starting = [libc::SYS_execve, libc::SYS_execveat];
    for call in files::calls()
        .chain(sockets::CALLS)
        .chain(processes::calls())
        .chain(starting)
    {
        program.extend(when(BPF_JEQ, call as u32, REPORT));
    }
    program.push(decide(ALLOW));
    program
}

/// Gives the verdict if an argument has any of these bits, and allows the call otherwise.
fn on_flags(call: c_long, index: u32, bits: i32, verdict: u32) -> Vec<sock_filter> {
    let [test, then] = when(BPF_JSET, bits as u32, verdict);
    for_call(call, &[argument(index), test, then, decide(ALLOW)])
}

/// A descriptor can be made to signal any process, and a lease holds up others who open the file.
fn file_controls() -> Vec<sock_filter> {
    let mut steps = vec![argument(1)];
    for command in [libc::F_SETOWN, F_SETOWN_EX, libc::F_SETLEASE] {
        steps.extend(when(BPF_JEQ, command as u32, fail(libc::EPERM)));
    }
    steps.push(decide(ALLOW));
    for_call(libc::SYS_fcntl, &steps)
}

/// File systems take requests that change a file which is open only for reading. So only those for
/// terminals, pipes and sockets are let through, and of those none that names a process to signal.
fn device_controls() -> Vec<sock_filter> {
    const SET_OWNER: [u32; 2] = [0x8901, 0x8902];
    const GROUP: u32 = 0xFF00;
    const HARMLESS_GROUPS: [u32; 2] = [0x5400, 0x8900];
    let unknown = fail(libc::ENOTTY);
    let mut steps = vec![argument(1)];
    steps.extend(
        SET_OWNER
            .into_iter()
            .flat_map(|it| when(BPF_JEQ, it, unknown)),
    );
    steps.push(mask(GROUP));
    steps.extend(
        HARMLESS_GROUPS
            .into_iter()
            .flat_map(|it| when(BPF_JEQ, it, ALLOW)),
    );
    steps.push(decide(unknown));
    for_call(libc::SYS_ioctl, &steps)
}
