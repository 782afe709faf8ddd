//! Landlock, with which a process limits itself and its descendants. Nothing here allocates.
#![expect(unsafe_code, reason = "Landlock has only raw system calls")]

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    ptr,
};

use super::sys::{self, check};

pub const EXECUTE: u64 = 1;
pub const WRITE_FILE: u64 = 1 << 1;
pub const READ_FILE: u64 = 1 << 2;
const REMOVE: u64 = 0b11 << 4;
pub const MAKE_DEVICE: u64 = 1 << 6 | 1 << 11;
/// Folders, regular files, sockets, FIFOs and links.
const MAKE_OTHER: u64 = 0b1111 << 7 | 1 << 12;
/// Without it, any ruleset forbids moving a file to another folder.
pub const REFER: u64 = 1 << 13;
pub const TRUNCATE: u64 = 1 << 14;
/// Every change to a file or folder that Landlock knows of, but for making devices.
pub const CHANGE: u64 = WRITE_FILE | REMOVE | MAKE_OTHER | REFER | TRUNCATE;
pub const BIND_AND_CONNECT: u64 = 0b11;
pub const ABSTRACT_SOCKETS_AND_SIGNALS: u64 = 0b11;

/// Linux 5.19.
pub const FIRST_WITH_REFER: i64 = 2;
/// Linux 6.2.
pub const FIRST_WITH_TRUNCATE: i64 = 3;
/// Linux 6.7.
pub const FIRST_WITH_TCP: i64 = 4;
/// Linux 6.12.
pub const FIRST_WITH_SCOPES: i64 = 6;

const ASK_VERSION: u32 = 1;
const RULE_PATH_BENEATH: u32 = 1;

#[repr(C, packed)]
struct Beneath {
    allowed: u64,
    folder: i32,
}

/// Below 1 where there is no Landlock.
pub fn version() -> i64 {
    let create = libc::SYS_landlock_create_ruleset;
    // SAFETY: asked for its version, it reads nothing.
    unsafe { libc::syscall(create, ptr::null::<u64>(), 0usize, ASK_VERSION) }
}

pub struct Ruleset(OwnedFd);

impl Ruleset {
    /// These rights are refused wherever they are not allowed. The kernel must know each.
    pub fn refusing(files: u64, network: u64, scopes: u64) -> io::Result<Self> {
        let (create, rights) = (libc::SYS_landlock_create_ruleset, [files, network, scopes]);
        // SAFETY: the array is laid out as the kernel's structure, and outlives the call.
        sys::descriptor(unsafe { libc::syscall(create, &rights, size_of_val(&rights), 0) })
            .map(Self)
    }

    /// For a file, or for all below a folder.
    pub fn allow(&self, place: &OwnedFd, rights: u64) -> io::Result<()> {
        let rule = Beneath {
            allowed: rights,
            folder: place.as_raw_fd(),
        };
        let (add, rules) = (libc::SYS_landlock_add_rule, self.0.as_raw_fd());
        // SAFETY: the structure is laid out as the kernel's, and outlives the call.
        check(unsafe { libc::syscall(add, rules, RULE_PATH_BENEATH, &rule, 0) }).map(drop)
    }

    /// On this process, for good.
    pub fn enforce(&self) -> io::Result<()> {
        // SAFETY: it takes no pointer.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0) })
            .map(drop)
    }
}
