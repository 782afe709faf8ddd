//! The system calls that the standard library lacks.
//!
//! Between `fork` and `exec` another thread's locks stay locked, the allocator's among them. So
//! nothing here allocates, except for the two functions that take a `Path`.
#![expect(unsafe_code, reason = "these are calls of the C library")]

use std::{
    ffi::{CStr, CString},
    fs::File,
    io, mem,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    ptr,
};

use libc::{c_int, c_long, c_ulong};
use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, openat2},
    io::Errno,
};

/// The result of a call that gives -1 and sets `errno`.
pub fn check<T: Copy + Into<i64>>(result: T) -> io::Result<T> {
    if result.into() < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// The same, for a call that gives a new descriptor.
pub fn descriptor(result: impl Into<i64>) -> io::Result<OwnedFd> {
    let number = check(result.into())?;
    // SAFETY: the kernel has just opened it, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(number as RawFd) })
}

pub fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub fn open(path: &CStr, flags: c_int, mode: u32) -> io::Result<OwnedFd> {
    // SAFETY: the path ends in NUL.
    descriptor(unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, mode) })
}

pub fn write_setting(path: &CStr, value: &[u8]) -> io::Result<()> {
    rustix::io::write(open(path, libc::O_WRONLY, 0)?, value)?;
    Ok(())
}

/// Opens a path as if `root` were `/`. No link can lead out of it.
pub fn open_in_root(root: &OwnedFd, path: &Path, flags: c_int) -> io::Result<File> {
    let flags = OFlags::from_bits_retain((flags | libc::O_CLOEXEC) as _);
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
    let mode = if flags.contains(OFlags::CREATE) {
        0o644
    } else {
        0
    };
    // The kernel gives up on `..` if anything on the machine was renamed meanwhile.
    for _ in 0..100 {
        match openat2(root, path, flags, Mode::from_raw_mode(mode), resolve) {
            Err(Errno::AGAIN) => {}
            opened => return Ok(opened?.into()),
        }
    }
    Err(Errno::AGAIN.into())
}

/// Such links as those in `/proc/self/fd` lead to wherever a descriptor does.
pub fn open_folder_without_magic_links(path: &CStr) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(openat2(
        CWD,
        path,
        flags,
        Mode::empty(),
        ResolveFlags::NO_MAGICLINKS,
    )?)
}

pub fn change_folder(path: &CStr) -> io::Result<()> {
    // SAFETY: the path ends in NUL.
    check(unsafe { libc::chdir(path.as_ptr()) }).map(drop)
}

pub fn mount(
    source: &CStr,
    target: &CStr,
    kind: &CStr,
    flags: c_ulong,
    options: &CStr,
) -> io::Result<()> {
    // SAFETY: all four strings end in NUL.
    let result = unsafe {
        libc::mount(
            source.as_ptr(),
            target.as_ptr(),
            kind.as_ptr(),
            flags,
            options.as_ptr().cast(),
        )
    };
    check(result).map(drop)
}

/// A mount and all below it.
pub fn make_read_only(target: &CStr) -> io::Result<()> {
    const READ_ONLY_AND_NO_SETUID: u64 = 0x1 | 0x2;
    let attributes: [u64; 4] = [READ_ONLY_AND_NO_SETUID, 0, 0, 0];
    // SAFETY: `attributes` is laid out as the kernel's `mount_attr`, and the path ends in NUL.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            target.as_ptr(),
            libc::AT_RECURSIVE,
            &attributes,
            size_of_val(&attributes),
        )
    };
    check(result).map(drop)
}

pub fn pivot_root(new: &CStr, old: &CStr) -> io::Result<()> {
    // SAFETY: both paths end in NUL.
    check(unsafe { libc::syscall(libc::SYS_pivot_root, new.as_ptr(), old.as_ptr()) }).map(drop)
}

pub fn unshare(namespaces: c_int) -> io::Result<()> {
    // SAFETY: it takes no pointer.
    check(unsafe { libc::unshare(namespaces) }).map(drop)
}

pub fn join(namespace: &OwnedFd) -> io::Result<()> {
    // SAFETY: it takes no pointer.
    check(unsafe { libc::setns(namespace.as_raw_fd(), 0) }).map(drop)
}

pub fn set_process(option: c_int, value: c_ulong) -> io::Result<()> {
    // SAFETY: the options that we use take no pointer.
    check(unsafe { libc::prctl(option, value, 0 as c_ulong, 0 as c_ulong, 0 as c_ulong) }).map(drop)
}

/// Gives the child's id in the parent, and none in the child, which must not allocate.
pub fn fork() -> io::Result<Option<libc::pid_t>> {
    // SAFETY: callers keep the child to system calls. The raw call runs no `atfork` handlers, which may take locks.
    let pid = check(unsafe {
        libc::syscall(
            libc::SYS_clone,
            libc::SIGCHLD as c_long,
            0 as c_long,
            0 as c_long,
            0 as c_long,
            0 as c_long,
        )
    })?;
    Ok((pid != 0).then_some(pid as libc::pid_t))
}

pub fn exit(code: c_int) -> ! {
    // SAFETY: it runs nothing of ours, as a forked child must not.
    unsafe { libc::_exit(code) }
}

/// Gives the raw status of a child once it has ended.
pub fn wait_for(pid: libc::pid_t) -> io::Result<c_int> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    retrying(|| check(unsafe { libc::waitpid(pid, &mut status, 0) }))?;
    Ok(status)
}

fn retrying<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

/// Gives what happened to each descriptor: nothing, if `millis` passed first. Below zero, it waits for good.
pub fn poll<const N: usize>(descriptors: [RawFd; N], millis: c_int) -> io::Result<[i16; N]> {
    let mut polled = descriptors.map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: the array is as long as we say.
    retrying(|| check(unsafe { libc::poll(polled.as_mut_ptr(), N as libc::nfds_t, millis) }))?;
    Ok(polled.map(|entry| entry.revents))
}

/// Two ends between which whole messages pass, with descriptors attached.
pub fn channel() -> io::Result<(OwnedFd, OwnedFd)> {
    let mut ends = [0; 2];
    // SAFETY: there is room for both descriptors.
    check(unsafe {
        libc::socketpair(
            libc::AF_UNIX,
            libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC,
            0,
            ends.as_mut_ptr(),
        )
    })?;
    Ok((descriptor(ends[0])?, descriptor(ends[1])?))
}

/// A control message that carries `N` descriptors.
#[repr(C)]
struct Rights<const N: usize> {
    header: libc::cmsghdr,
    descriptors: [RawFd; N],
}

/// Runs `transfer` on a message of two numbers and `N` descriptors.
fn with_message<const N: usize>(
    numbers: &mut [i32; 2],
    descriptors: [RawFd; N],
    transfer: impl Fn(&mut libc::msghdr) -> isize,
) -> io::Result<[RawFd; N]> {
    // SAFETY: both are plain C structures, for which zeros are valid.
    let (mut message, header): (libc::msghdr, libc::cmsghdr) =
        unsafe { (mem::zeroed(), mem::zeroed()) };
    let mut rights = Rights {
        header,
        descriptors,
    };
    rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of_val(&descriptors)) as _;
    (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    let mut data = libc::iovec {
        iov_base: numbers.as_mut_ptr().cast(),
        iov_len: size_of_val(numbers),
    };
    (message.msg_iov, message.msg_iovlen) = (&mut data, 1);
    if N > 0 {
        (message.msg_control, message.msg_controllen) =
            (ptr::from_mut(&mut rights).cast(), size_of_val(&rights) as _);
    }
    match retrying(|| check(transfer(&mut message) as i64))? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(rights.descriptors),
    }
}

pub fn send<const N: usize>(
    end: &OwnedFd,
    mut numbers: [i32; 2],
    descriptors: [&OwnedFd; N],
) -> io::Result<()> {
    // SAFETY: `with_message` makes a valid message.
    let transfer = |message: &mut libc::msghdr| unsafe {
        libc::sendmsg(end.as_raw_fd(), message, libc::MSG_NOSIGNAL)
    };
    with_message(&mut numbers, descriptors.map(AsRawFd::as_raw_fd), transfer).map(drop)
}

/// The descriptors are absent unless the message had all `N`.
pub fn receive<const N: usize>(end: &OwnedFd) -> io::Result<([i32; 2], Option<[OwnedFd; N]>)> {
    let mut numbers = [0; 2];
    // SAFETY: `with_message` makes a valid message.
    let transfer = |message: &mut libc::msghdr| unsafe {
        libc::recvmsg(end.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC)
    };
    let received = with_message(&mut numbers, [-1; N], transfer)?;
    // SAFETY: the kernel has just opened each of them for us.
    let own = |number| unsafe { OwnedFd::from_raw_fd(number) };
    Ok((
        numbers,
        (!received.contains(&-1)).then(|| received.map(own)),
    ))
}
