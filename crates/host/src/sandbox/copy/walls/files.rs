//! Calls on files.
//!
//! Landlock does not cover a file's mode, owner and times. So the broker opens the file that such a
//! call names, sees that it is in the copy, and makes the change itself. Other writes are Landlock's
//! to refuse. The broker only notes them, so that the server is not blamed for what follows.

use std::{
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::fs::{OpenOptionsExt, PermissionsExt, chown},
    },
    path::{Path, PathBuf},
};

use libc::{c_int, c_long};
use mcprove_model::Effect;
use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps};

use super::Enclosure;
use crate::sandbox::{
    copies::below,
    linux::{caller::Caller, seccomp::Outcome},
    writes::CACHES,
};

const SYS_FCHMODAT2: c_long = 452;

/// How a call names its file. What it does to the file comes in the next arguments.
#[derive(Clone, Copy, PartialEq)]
enum Named {
    Descriptor,
    Path,
    /// A link is not followed.
    Link,
    /// By a folder's descriptor and a path, and with flags in this argument if it has any.
    At(Option<usize>),
}

#[derive(Clone, Copy, PartialEq)]
enum Act {
    SetMode,
    SetOwner,
    SetTimes,
    Write,
    Make,
    Remove,
    /// Whether or not it is there.
    Replace,
}

const CALLS: &[(c_long, Named, Act)] = &[
    (libc::SYS_fchmod, Named::Descriptor, Act::SetMode),
    (libc::SYS_fchmodat, Named::At(None), Act::SetMode),
    (SYS_FCHMODAT2, Named::At(Some(3)), Act::SetMode),
    (libc::SYS_fchown, Named::Descriptor, Act::SetOwner),
    (libc::SYS_fchownat, Named::At(Some(4)), Act::SetOwner),
    (libc::SYS_utimensat, Named::At(Some(3)), Act::SetTimes),
    (libc::SYS_openat, Named::At(None), Act::Write),
    (libc::SYS_truncate, Named::Path, Act::Write),
    (libc::SYS_mkdirat, Named::At(None), Act::Make),
    (libc::SYS_unlinkat, Named::At(None), Act::Remove),
    (libc::SYS_renameat2, Named::At(None), Act::Remove),
];
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Named, Act)] = &[
    (libc::SYS_chmod, Named::Path, Act::SetMode),
    (libc::SYS_chown, Named::Path, Act::SetOwner),
    (libc::SYS_lchown, Named::Link, Act::SetOwner),
    (libc::SYS_open, Named::Path, Act::Write),
    (libc::SYS_creat, Named::Path, Act::Write),
    (libc::SYS_mkdir, Named::Link, Act::Make),
    (libc::SYS_unlink, Named::Link, Act::Remove),
    (libc::SYS_rmdir, Named::Link, Act::Remove),
    (libc::SYS_rename, Named::Link, Act::Remove),
    (libc::SYS_renameat, Named::At(None), Act::Remove),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Named, Act)] = &[];

/// Calls that give a file a new name, each with the argument in which that name starts.
const NAMING: &[(c_long, Named, Act, usize)] = &[
    (libc::SYS_renameat2, Named::At(None), Act::Replace, 2),
    (libc::SYS_linkat, Named::At(None), Act::Make, 2),
    (libc::SYS_symlinkat, Named::At(None), Act::Make, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, Named::At(None), Act::Replace, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Named::Link, Act::Replace, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Named::Link, Act::Make, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Named::Link, Act::Make, 1),
];

/// These are reported only if the argument with their flags has one of `FOR_WRITING`.
pub const OPENING: &[(c_long, u32)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];
pub const FOR_WRITING: c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

pub fn calls() -> impl Iterator<Item = c_long> {
    let on_one_file = CALLS.iter().chain(OLDER_CALLS).map(|(call, ..)| *call);
    on_one_file.chain(NAMING.iter().map(|(call, ..)| *call))
}

pub fn decide(caller: &Caller, enclosure: &Enclosure) -> io::Result<Outcome> {
    let note_write = |named, act, first_argument| {
        let target = Target::of(caller, named, first_argument);
        if let Some(path) = target.ok().and_then(|it| it.written_by(act)) {
            note_if_outside(&path, enclosure);
        }
        Outcome::GoesAhead
    };
    let naming = NAMING.iter().find(|(call, ..)| *call == caller.call);
    let naming = naming.map(|&(_, named, act, at)| note_write(named, act, at));
    let mut all = CALLS.iter().chain(OLDER_CALLS);
    let Some(&(_, named, act)) = all.find(|(call, ..)| *call == caller.call) else {
        return naming.ok_or(io::ErrorKind::Unsupported.into());
    };
    if matches!(act, Act::Write | Act::Make | Act::Remove) {
        return Ok(note_write(named, act, 0));
    }
    let target = Target::of(caller, named, 0)?;
    let file = Opened::at(&target.path, target.follows_link)?;
    if !enclosure.holds(&file.real) {
        note_if_outside(&file.real, enclosure);
        return Ok(Outcome::Fails(libc::EPERM));
    }
    let [first, second] = target.values;
    match act {
        Act::SetMode => {
            fs::set_permissions(file.handle(), Permissions::from_mode(first as u32 & 0o1777))?
        }
        Act::SetOwner => chown(file.handle(), Some(first as u32), Some(second as u32))?,
        _ => rustix::fs::utimensat(CWD, file.handle(), &times(caller, first)?, AtFlags::empty())?,
    }
    Ok(Outcome::Gives(0))
}

/// Programs try to fill caches and to open terminals, and Git to touch its objects. They do well without.
fn note_if_outside(path: &Path, enclosure: &Enclosure) {
    let is_optional = path.iter().any(|part| part == CACHES[0])
        || (path.starts_with("/dev") && !path.starts_with("/dev/shm"))
        || path.starts_with("/proc")
        || path.ancestors().any(|it| it.ends_with(".git/objects"));
    if path.is_absolute() && !enclosure.holds(path) && !is_optional {
        let path = path.to_string_lossy().into_owned();
        enclosure.note(Effect::Refused { path });
    }
}

struct Target {
    /// How we reach what the caller names.
    path: PathBuf,
    follows_link: bool,
    /// The two arguments after the name.
    values: [u64; 2],
}

impl Target {
    fn of(caller: &Caller, named: Named, first_argument: usize) -> io::Result<Self> {
        let [first, second, third, fourth] =
            std::array::from_fn(|index| caller.arguments[first_argument + index]);
        let text = |address| {
            caller
                .path(address)
                .ok_or(io::Error::from_raw_os_error(libc::EFAULT))
        };
        let (folder, path, values) = match named {
            Named::Descriptor => (first as c_int, PathBuf::new(), [second, third]),
            Named::Path | Named::Link => (libc::AT_FDCWD, text(first)?, [second, third]),
            // This is how `futimens` is made.
            Named::At(_) if second == 0 => (first as c_int, PathBuf::new(), [third, fourth]),
            Named::At(_) => (first as c_int, text(second)?, [third, fourth]),
        };
        let follows_link = match named {
            Named::At(Some(flags)) => {
                caller.arguments[flags] as c_int & libc::AT_SYMLINK_NOFOLLOW == 0
            }
            other => other != Named::Link,
        };
        Ok(Self {
            // Our way to a descriptor is itself a link.
            follows_link: follows_link || path.as_os_str().is_empty(),
            path: reach(caller, folder, &path),
            values,
        })
    }

    /// With links resolved, what a call would have written if only its user's rights held it back.
    fn written_by(&self, act: Act) -> Option<PathBuf> {
        let may_write = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        let existing = Opened::at(&self.path, act == Act::Write).ok();
        if let (Act::Write, Some(file)) = (act, &existing) {
            return may_write(&file.real).then(|| file.real.clone());
        }
        if act != Act::Replace && existing.is_some() != (act == Act::Remove) {
            return None;
        }
        let folder = Opened::at(self.path.parent()?, true).ok()?.real;
        let path = folder.join(self.path.file_name()?);
        may_write(&folder).then_some(path)
    }
}

/// How we reach a path that the caller gives from one of its folders.
pub fn reach(caller: &Caller, folder: c_int, path: &Path) -> PathBuf {
    let own = PathBuf::from(format!("/proc/{}", caller.pid));
    let mut its_own = [
        ("/proc/self", ""),
        ("/proc/thread-self", ""),
        ("/dev/fd", "fd"),
        ("/dev/stdout", "fd/1"),
        ("/dev/stderr", "fd/2"),
    ]
    .into_iter();
    if let Some(path) =
        its_own.find_map(|(top, part)| Some(below(&own.join(part), path.strip_prefix(top).ok()?)))
    {
        return path;
    }
    let start = match folder {
        libc::AT_FDCWD => own.join("cwd"),
        number => caller.descriptor(number),
    };
    match path.as_os_str().is_empty() {
        true => start,
        false => start.join(path),
    }
}

/// A file that stays the same one, whatever becomes of its name.
pub struct Opened {
    file: File,
    /// Where it is, with links resolved.
    pub real: PathBuf,
}

impl Opened {
    pub fn at(path: &Path, follows_link: bool) -> io::Result<Self> {
        let flags = libc::O_PATH | if follows_link { 0 } else { libc::O_NOFOLLOW };
        let mut opened = Self {
            file: File::options().read(true).custom_flags(flags).open(path)?,
            real: PathBuf::new(),
        };
        opened.real = fs::read_link(opened.handle())?;
        Ok(opened)
    }

    /// It leads to this very file. If that is a link, it leads no further.
    pub fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }
}

/// The two `timespec`s at an address. None stands for now.
fn times(caller: &Caller, address: u64) -> io::Result<Timestamps> {
    let numbers = match address {
        0 => [0, libc::UTIME_NOW, 0, libc::UTIME_NOW].into(),
        _ => {
            let bytes = caller.bytes(address, 32).unwrap_or_default();
            Vec::from_iter(bytes.as_chunks().0.iter().map(|it| i64::from_ne_bytes(*it)))
        }
    };
    let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
    match numbers[..] {
        [a, b, c, d] => Ok(Timestamps {
            last_access: time(a, b),
            last_modification: time(c, d),
        }),
        _ => Err(io::Error::from_raw_os_error(libc::EFAULT)),
    }
}
