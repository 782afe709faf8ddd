//! Makes the sandbox's namespaces and mounts.
//!
//! A short-lived child does it, since only a process with one thread can enter a user namespace. It
//! hands back descriptors, and these alone keep the sandbox alive: however mcprove ends, the kernel
//! closes them, and all that was written is gone.
#![expect(unsafe_code, reason = "the child may make only raw system calls")]

use std::{
    ffi::CStr,
    fs,
    io::{self, Write},
    mem,
    net::TcpListener,
    os::fd::{AsRawFd, OwnedFd},
    path::PathBuf,
    ptr,
};

use libc::{
    MS_BIND, MS_NODEV, MS_NOSUID, MS_PRIVATE, MS_REC, O_CREAT, O_DIRECTORY, O_PATH, O_RDONLY,
    O_WRONLY,
};
use rustix::process::{getegid, geteuid};

use super::plan::{Plan, Step};
use crate::sandbox::linux::sys::{self, check};

/// The bound on disk: all that a server writes is held in this one tmpfs.
const STAGE_OPTIONS: &CStr = c"size=1g,nr_inodes=200k,mode=755";

/// What a child's message says in place of the number of a step that failed.
const DONE: i32 = -1;
const NAMESPACES: i32 = -2;
const LOOPBACK: i32 = -3;
const ROOT: i32 = -4;
const SOCKETS: i32 = -5;

/// The part of a sandbox that outlasts a reset.
pub struct Network {
    pub users: OwnedFd,
    pub namespace: OwnedFd,
    /// On the sandbox's loopback.
    pub listener: TcpListener,
}

pub struct Files {
    pub mounts: OwnedFd,
    pub ipc: OwnedFd,
    /// `/` as the server sees it.
    pub root: OwnedFd,
    /// The tmpfs that holds the layers. The server has no path to it.
    pub stage: OwnedFd,
    pub layers: Vec<(PathBuf, PathBuf)>,
}

/// The part that failed, and why.
type Setback = (i32, io::Error);

pub fn first(plan: Plan) -> io::Result<(Network, Files)> {
    let child = Child::start(|parent| {
        make_network(parent)?;
        make_files(parent, &plan.steps)
    })?;
    let [] = child.next(&plan)?;
    map_users(child.pid).map_err(|error| failed("mapping its user", &error))?;
    sys::send(&child.end, [DONE, 0], [])?;
    let [users, namespace, listener] = child.next(&plan)?;
    Ok((
        Network {
            users,
            namespace,
            listener: listener.into(),
        },
        child.files(plan)?,
    ))
}

pub fn again(network: &Network, plan: Plan) -> io::Result<Files> {
    let child = Child::start(|parent| {
        sys::join(&network.users).map_err(|error| (NAMESPACES, error))?;
        make_files(parent, &plan.steps)
    })?;
    child.files(plan)
}

/// The descriptors that `work` gives to [`hand_over`]. It runs in a child, so it must not allocate.
pub fn from_child<const N: usize>(
    work: impl FnOnce(&OwnedFd) -> io::Result<()>,
) -> io::Result<[OwnedFd; N]> {
    Child::start(|parent| work(parent).map_err(|error| (SOCKETS, error)))?.next(&Plan::default())
}

pub fn hand_over<const N: usize>(parent: &OwnedFd, descriptors: [&OwnedFd; N]) -> io::Result<()> {
    sys::send(parent, [DONE, 0], descriptors)
}

pub fn failed(part: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{part} failed: {error}"))
}

struct Child {
    pid: libc::pid_t,
    end: OwnedFd,
}

impl Child {
    /// `work` runs in the child, so it must not allocate.
    fn start(work: impl FnOnce(&OwnedFd) -> Result<(), Setback>) -> io::Result<Self> {
        let (end, childs_end) = sys::channel()?;
        if let Some(pid) = sys::fork()? {
            return Ok(Self { pid, end });
        }
        drop(end);
        // It holds copies of every lifeline, so it must not outlast us.
        let _ = sys::set_process(libc::PR_SET_PDEATHSIG, libc::SIGKILL as _);
        if let Err((part, error)) = work(&childs_end) {
            let _ = sys::send(
                &childs_end,
                [part, error.raw_os_error().unwrap_or(libc::EIO)],
                [],
            );
        }
        sys::exit(0)
    }

    fn next<const N: usize>(&self, plan: &Plan) -> io::Result<[OwnedFd; N]> {
        let ([part, code], descriptors) =
            sys::receive(&self.end).map_err(|error| failed("its set-up", &error))?;
        let part = match part {
            DONE => {
                return descriptors
                    .ok_or_else(|| io::Error::other("there are too many open files"));
            }
            NAMESPACES => "making namespaces".into(),
            LOOPBACK => "setting up its loopback".into(),
            ROOT => "changing its root".into(),
            SOCKETS => "making a socket in it".into(),
            step => plan.steps[step as usize].describe(),
        };
        Err(failed(&part, &io::Error::from_raw_os_error(code)))
    }

    fn files(&self, plan: Plan) -> io::Result<Files> {
        let [mounts, ipc, root, stage] = self.next(&plan)?;
        Ok(Files {
            mounts,
            ipc,
            root,
            stage,
            layers: plan.layers,
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: it takes no pointer. A child that still waits for us ends on this.
        unsafe { libc::shutdown(self.end.as_raw_fd(), libc::SHUT_RDWR) };
        let _ = sys::wait_for(self.pid);
    }
}

/// Everyone keeps their number. An ordinary user may map only their own.
fn map_users(child: libc::pid_t) -> io::Result<()> {
    let write = |file: &str, text: &str| fs::write(format!("/proc/{child}/{file}"), text);
    write("setgroups", "deny")?;
    for (file, own) in [
        ("uid_map", geteuid().as_raw()),
        ("gid_map", getegid().as_raw()),
    ] {
        let mut map = format!("{own} {own} 1");
        if geteuid().is_root() {
            let same_range = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [first, _, count] => format!("{first} {first} {count}\n"),
                _ => String::new(),
            };
            map = fs::read_to_string(format!("/proc/self/{file}"))?
                .lines()
                .map(same_range)
                .collect();
        }
        write(file, &map)?;
    }
    Ok(())
}

// All that follows runs in the child.

fn make_network(parent: &OwnedFd) -> Result<(), Setback> {
    let make_namespaces = || {
        sys::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET)?;
        sys::send(parent, [DONE, 0], [])?;
        sys::receive::<0>(parent)?;
        // In a user namespace of its own, a server could mount a tmpfs with no bound.
        sys::write_setting(c"/proc/sys/user/max_user_namespaces", b"0")?;
        Ok([
            sys::open(c"/proc/self/ns/user", O_RDONLY, 0)?,
            sys::open(c"/proc/self/ns/net", O_RDONLY, 0)?,
        ])
    };
    let [users, network] = make_namespaces().map_err(|error| (NAMESPACES, error))?;
    listen_on_loopback()
        .and_then(|listener| hand_over(parent, [&users, &network, &listener]))
        .map_err(|error| (LOOPBACK, error))
}

fn listen_on_loopback() -> io::Result<OwnedFd> {
    // SAFETY: the two structures are plain C ones, and outlive the calls that read them.
    unsafe {
        let socket = sys::descriptor(libc::socket(
            libc::AF_INET,
            libc::SOCK_STREAM | libc::SOCK_CLOEXEC,
            0,
        ))?;
        let mut request: libc::ifreq = mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        check(libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &request,
        ))?;
        let mut address: libc::sockaddr_in = mem::zeroed();
        (address.sin_family, address.sin_addr.s_addr) =
            (libc::AF_INET as _, libc::INADDR_LOOPBACK.to_be());
        check(libc::bind(
            socket.as_raw_fd(),
            ptr::from_ref(&address).cast(),
            size_of_val(&address) as _,
        ))?;
        check(libc::listen(socket.as_raw_fd(), 128))?;
        Ok(socket)
    }
}

fn make_files(parent: &OwnedFd, steps: &[Step]) -> Result<(), Setback> {
    let [mounts, ipc, stage] = set_the_stage().map_err(|error| (NAMESPACES, error))?;
    for (number, step) in steps.iter().enumerate() {
        take(step).map_err(|error| (number as i32, error))?;
    }
    leave_the_stage()
        .and_then(|root| hand_over(parent, [&mounts, &ipc, &root, &stage]))
        .map_err(|error| (ROOT, error))
}

fn set_the_stage() -> io::Result<[OwnedFd; 3]> {
    sys::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWIPC)?;
    let mounts = sys::open(c"/proc/self/ns/mnt", O_RDONLY, 0)?;
    let ipc = sys::open(c"/proc/self/ns/ipc", O_RDONLY, 0)?;
    sys::mount(c"", c"/", c"", MS_REC | MS_PRIVATE, c"")?;
    // Any folder that is sure to exist will do: it is uncovered again when the stage becomes the root.
    sys::mount(
        c"stage",
        c"/dev",
        c"tmpfs",
        MS_NOSUID | MS_NODEV,
        STAGE_OPTIONS,
    )?;
    make_folder(c"/dev/old", 0o755)?;
    make_folder(c"/dev/new", 0o755)?;
    sys::pivot_root(c"/dev", c"/dev/old")?;
    sys::mount(c"/new", c"/new", c"", MS_BIND, c"")?;
    Ok([mounts, ipc, sys::open(c"/", O_PATH | O_DIRECTORY, 0)?])
}

/// Makes `/new` the root, and lets go of the machine's own tree.
fn leave_the_stage() -> io::Result<OwnedFd> {
    sys::change_folder(c"/new")?;
    sys::pivot_root(c".", c".")?;
    // SAFETY: the path ends in NUL.
    check(unsafe { libc::umount2(c".".as_ptr(), libc::MNT_DETACH) })?;
    sys::open(c"/", O_PATH | O_DIRECTORY, 0)
}

fn make_folder(path: &CStr, mode: u32) -> io::Result<()> {
    // SAFETY: the path ends in NUL. `mkdir` alone would apply the umask.
    unsafe {
        check(libc::mkdir(path.as_ptr(), mode))?;
        check(libc::chmod(path.as_ptr(), mode)).map(drop)
    }
}

fn take(step: &Step) -> io::Result<()> {
    match step {
        Step::Folder { path, mode, owner } => {
            make_folder(path, *mode)?;
            if let Some((user, group)) = *owner {
                // SAFETY: the path ends in NUL. It fails for an owner who is unknown here, and then the folder stays ours.
                unsafe { libc::chown(path.as_ptr(), user, group) };
            }
            Ok(())
        }
        // SAFETY: both paths end in NUL.
        Step::Link { path, to } => {
            check(unsafe { libc::symlink(to.as_ptr(), path.as_ptr()) }).map(drop)
        }
        Step::Copy { from, path, mode } => {
            let (from, to) = (
                sys::open(from, O_RDONLY | libc::O_NONBLOCK, 0)?,
                sys::open(path, O_WRONLY | O_CREAT, *mode)?,
            );
            while rustix::fs::sendfile(&to, &from, None, 1 << 24)? > 0 {}
            Ok(())
        }
        Step::Show {
            from,
            path,
            is_folder,
        } => {
            if *is_folder {
                make_folder(path, 0o755)?;
            } else {
                sys::open(path, O_WRONLY | O_CREAT, 0o444)?;
            }
            sys::mount(from, path, c"", MS_BIND | MS_REC, c"")?;
            sys::make_read_only(path)
        }
        Step::Overlay {
            lower,
            path,
            options,
            is_needed,
        } => {
            let mount =
                |()| sys::mount(c"overlay", path, c"overlay", MS_NOSUID | MS_NODEV, options);
            let mounted = sys::change_folder(lower).and_then(mount);
            if *is_needed { mounted } else { Ok(()) }
        }
        Step::Hide { path } => sys::mount(c"hidden", path, c"tmpfs", libc::MS_RDONLY, c""),
        Step::Cover { path, source, text } => {
            fs::File::from(sys::open(source, O_WRONLY | O_CREAT, 0o444)?).write_all(text)?;
            match sys::mount(source, path, c"", MS_BIND, c"") {
                // It lies on a mount that was left out.
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                mounted => mounted.and_then(|()| sys::make_read_only(path)),
            }
        }
        Step::Terminals => sys::mount(
            c"devpts",
            c"/new/dev/pts",
            c"devpts",
            MS_NOSUID,
            c"newinstance,ptmxmode=0666",
        ),
    }
}
