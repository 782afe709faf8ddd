//! Works out how to lay a throwaway layer over every folder of the machine.
//!
//! Even a folder that is only read gets an overlay, never a bind mount: through a bind mount a Unix
//! socket still connects and a FIFO still opens, and through an overlay neither does.
//!
//! The kernel refuses an overlay on a folder that has mounts below it, `/` among them. Such a folder
//! is made afresh, and each of its entries is placed in turn.
//!
//! The steps run on a stage: a tmpfs that is the root meanwhile, with the machine at `/old` and the
//! sandbox growing at `/new`.

use std::{
    collections::BTreeSet,
    ffi::{CString, OsString},
    fs::{self, Metadata},
    io,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use mcprove_base::credentials;
use rustix::{
    fs::Access,
    process::{getegid, geteuid},
};

use crate::sandbox::linux::sys::c_path;

const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
/// A larger file that lies beside a mount is shown read-only, as copying it would slow every start.
const LARGEST_COPY: u64 = 16 << 20;

#[derive(Debug)]
pub enum Step {
    Folder {
        path: CString,
        mode: u32,
        owner: Option<(u32, u32)>,
    },
    Link {
        path: CString,
        to: CString,
    },
    /// Of a regular file.
    Copy {
        from: CString,
        path: CString,
        mode: u32,
    },
    /// Shows a file, a device or a whole tree as it is, read-only.
    Show {
        from: CString,
        path: CString,
        is_folder: bool,
    },
    /// A folder that is not needed is left empty if this fails.
    Overlay {
        lower: CString,
        path: CString,
        options: CString,
        is_needed: bool,
    },
    /// Lays an empty folder on top.
    Hide {
        path: CString,
    },
    /// Lays a read-only file on top, which is made at `source` on the stage.
    Cover {
        path: CString,
        source: CString,
        text: Vec<u8>,
    },
    Terminals,
}

/// One of the system's files, and lines that come before its own in the sandbox.
pub type Addition = (&'static str, String);

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Each folder of the stage that takes writes, with the path under which the server sees it.
    pub layers: Vec<(PathBuf, PathBuf)>,
}

struct Planner<'p> {
    plan: Plan,
    /// With the kind of each.
    mounts: Vec<(PathBuf, String)>,
    writable: &'p [PathBuf],
}

pub fn of(writable: &[PathBuf], additions: &[Addition]) -> io::Result<Plan> {
    let mut planner = Planner {
        plan: Plan::default(),
        mounts: mounts()?,
        writable,
    };
    planner.plan.layers.push(("new".into(), "/".into()));
    planner.place_entries(Path::new("/"))?;
    planner.add_own_folders()?;
    planner.add_system_folders()?;
    planner.blank_token_stores()?;
    for (file, lines) in additions {
        let own = fs::read(file).unwrap_or_default();
        planner.cover(Path::new(file), [lines.as_bytes(), &own].concat())?;
    }
    Ok(planner.plan)
}

/// A container's engine covers parts of it, and the kernel then allows no new one to be mounted.
pub fn is_proc_masked() -> bool {
    let is_mask = |(point, _): &(PathBuf, String)| {
        point.parent().is_some_and(|it| it.starts_with("/proc")) && !point.ends_with("binfmt_misc")
    };
    mounts().is_ok_and(|all| all.iter().any(is_mask))
}

fn mounts() -> io::Result<Vec<(PathBuf, String)>> {
    let table = fs::read("/proc/self/mounts")?;
    let mount = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ').skip(1);
        let (point, kind) = (fields.next()?, fields.next()?);
        Some((unescaped(point), String::from_utf8_lossy(kind).into_owned()))
    };
    Ok(table
        .split(|&byte| byte == b'\n')
        .filter_map(mount)
        .collect())
}

/// The table writes a space as `\040`, and so on.
fn unescaped(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (octal, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.push(
            octal
                .iter()
                .fold(0u8, |byte, digit| (byte << 3) | (digit & 7)),
        );
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

fn on_stage(side: &str, path: &Path) -> io::Result<CString> {
    c_path(&Path::new(side).join(path.strip_prefix("/").unwrap_or(path)))
}

fn can(access: Access, path: &Path) -> bool {
    rustix::fs::access(path, access).is_ok()
}

impl Planner<'_> {
    fn place_entries(&mut self, folder: &Path) -> io::Result<()> {
        let listed = fs::read_dir(folder).into_iter().flatten().flatten();
        // We may be allowed through a folder, such as /home, that we may not list.
        let on_the_way = self
            .writable
            .iter()
            .filter_map(|it| it.ancestors().find(|above| above.parent() == Some(folder)));
        let paths: BTreeSet<PathBuf> = listed
            .map(|entry| entry.path())
            .chain(on_the_way.map(Path::to_owned))
            .collect();
        for path in paths {
            if ["/dev", "/proc", "/sys"]
                .iter()
                .any(|own| path == Path::new(own))
                || self.is_best_left_alone(&path)
            {
                continue;
            }
            let Ok(metadata) = fs::symlink_metadata(&path) else {
                continue;
            };
            if metadata.is_dir() {
                self.place_folder(&path, &metadata)?;
            } else if let Ok(to) = fs::read_link(&path) {
                self.plan.steps.push(Step::Link {
                    path: on_stage("/new", &path)?,
                    to: c_path(&to)?,
                });
            } else if metadata.is_file() {
                self.place_file(&path, &metadata)?;
            }
            // Sockets, FIFOs and devices lead out, so they are left out.
        }
        Ok(())
    }

    /// Merely looking at these mounts may hang or start something, and others hold no files at all.
    fn is_best_left_alone(&self, path: &Path) -> bool {
        const KINDS: [&str; 9] = [
            "autofs", "fuse", "nfs", "cifs", "nsfs", "proc", "sysfs", "cgroup", "devtmpfs",
        ];
        let mounted = self.mounts.iter().rfind(|(point, _)| point == path);
        mounted.is_some_and(|(_, kind)| KINDS.iter().any(|odd| kind.starts_with(odd)))
            && !self.is_needed(path)
    }

    fn is_needed(&self, folder: &Path) -> bool {
        self.writable
            .iter()
            .any(|writable| writable.starts_with(folder))
    }

    fn place_folder(&mut self, folder: &Path, metadata: &Metadata) -> io::Result<()> {
        let has_mounts_below = self
            .mounts
            .iter()
            .any(|(point, _)| point != folder && point.starts_with(folder));
        // The steps must be able to fill it.
        self.add_folder(on_stage("/new", folder)?, metadata.mode() | 0o700, metadata);
        if has_mounts_below {
            self.place_entries(folder)
        } else if can(Access::EXEC_OK, folder) {
            self.add_overlay(folder, metadata)
        } else {
            Ok(())
        }
    }

    fn place_file(&mut self, file: &Path, metadata: &Metadata) -> io::Result<()> {
        let (from, path) = (on_stage("/old", file)?, on_stage("/new", file)?);
        let is_in_writable = self
            .writable
            .iter()
            .any(|folder| folder.parent().is_some() && file.starts_with(folder));
        let is_copied = is_in_writable
            && metadata.len() <= LARGEST_COPY
            && can(Access::READ_OK | Access::WRITE_OK, file);
        self.plan.steps.push(if is_copied {
            Step::Copy {
                from,
                path,
                mode: metadata.mode() & 0o777,
            }
        } else {
            Step::Show {
                from,
                path,
                is_folder: false,
            }
        });
        Ok(())
    }

    fn add_folder(&mut self, path: CString, mode: u32, like: &Metadata) {
        // Only root has other users inside the sandbox.
        let owner = geteuid().is_root().then(|| (like.uid(), like.gid()));
        self.plan.steps.push(Step::Folder {
            path,
            mode: mode & 0o7777,
            owner,
        });
    }

    fn add_overlay(&mut self, folder: &Path, metadata: &Metadata) -> io::Result<()> {
        let number = self.plan.layers.len();
        let (upper, work) = (format!("upper{number}"), format!("work{number}"));
        // The overlay's top takes this mode. It will be ours, so it must say what we may really do.
        let mode = if can(Access::WRITE_OK, folder) {
            metadata.mode() | 0o700
        } else {
            0o555
        };
        self.add_folder(on_stage("/", upper.as_ref())?, mode, metadata);
        self.plan.steps.push(Step::Folder {
            path: on_stage("/", work.as_ref())?,
            mode: 0o700,
            owner: None,
        });
        self.plan.steps.push(Step::Overlay {
            lower: on_stage("/old", folder)?,
            path: on_stage("/new", folder)?,
            // Mounting from inside the lower folder saves escaping its name.
            options: CString::new(format!(
                "lowerdir=.,upperdir=/{upper},workdir=/{work},userxattr"
            ))?,
            is_needed: self.is_needed(folder),
        });
        self.plan.layers.push((upper.into(), folder.to_owned()));
        Ok(())
    }

    /// To write to a file, an overlay first copies each folder above it, which it cannot do with
    /// another user's. So where a folder of ours lies below one of theirs, it gets its own overlay.
    fn add_own_folders(&mut self) -> io::Result<()> {
        if geteuid().is_root() {
            return Ok(());
        }
        let is_ours = |path: &Path| {
            fs::metadata(path)
                .is_ok_and(|it| it.uid() == geteuid().as_raw() && it.gid() == getegid().as_raw())
        };
        let mut folders = self.writable.to_vec();
        folders.sort();
        for folder in folders
            .iter()
            .filter(|folder| can(Access::WRITE_OK, folder))
        {
            let top = folder
                .ancestors()
                .take_while(|it| is_ours(it))
                .last()
                .unwrap_or(folder);
            let layers = self.plan.layers.iter().map(|(_, seen_at)| seen_at);
            let above = layers
                .filter(|seen_at| folder.starts_with(seen_at))
                .max()
                .cloned()
                .unwrap_or_default();
            let is_reached =
                above.starts_with(top) || (is_ours(top) && top.parent() == Some(&above));
            if !is_reached && above != Path::new("/") {
                self.add_overlay(top, &fs::metadata(top)?)?;
            }
        }
        Ok(())
    }

    /// They hold tokens for other servers, which this one could put into an answer.
    fn blank_token_stores(&mut self) -> io::Result<()> {
        credentials::token_stores().try_for_each(|store| self.cover(&store, Vec::new()))
    }

    fn cover(&mut self, file: &Path, text: Vec<u8>) -> io::Result<()> {
        // On the stage, a link would lead elsewhere.
        if let Some(file) = file.canonicalize().ok().filter(|it| it.is_file()) {
            self.plan.steps.push(Step::Cover {
                path: on_stage("/new", &file)?,
                source: CString::new(format!("/cover{}", self.plan.steps.len()))?,
                text,
            });
        }
        Ok(())
    }

    fn add_system_folders(&mut self) -> io::Result<()> {
        let new = |path: &str| on_stage("/new", Path::new(path));
        let show = |path: &str, is_folder| -> io::Result<Step> {
            Ok(Step::Show {
                from: on_stage("/old", Path::new(path))?,
                path: new(path)?,
                is_folder,
            })
        };
        let steps = &mut self.plan.steps;
        // Each process gets a /proc of its own on top, which the kernel allows only where a whole one is mounted.
        steps.extend([show("/proc", true)?, show("/sys", true)?]);
        // Through these, root could watch the machine's other processes.
        for path in ["/sys/kernel/debug", "/sys/kernel/tracing"] {
            if self
                .mounts
                .iter()
                .any(|(point, _)| point == Path::new(path))
            {
                steps.push(Step::Hide { path: new(path)? });
            }
        }
        for (path, mode) in [("/dev", 0o755), ("/dev/pts", 0o755), ("/dev/shm", 0o1777)] {
            steps.push(Step::Folder {
                path: new(path)?,
                mode,
                owner: None,
            });
        }
        for device in DEVICES {
            steps.push(show(&format!("/dev/{device}"), false)?);
        }
        steps.push(Step::Terminals);
        for (path, to) in [
            ("/dev/ptmx", c"pts/ptmx"),
            ("/dev/fd", c"/proc/self/fd"),
            ("/dev/stdin", c"/proc/self/fd/0"),
            ("/dev/stdout", c"/proc/self/fd/1"),
            ("/dev/stderr", c"/proc/self/fd/2"),
        ] {
            steps.push(Step::Link {
                path: new(path)?,
                to: to.to_owned(),
            });
        }
        Ok(())
    }
}

impl Step {
    /// For a message that says which step failed.
    pub fn describe(&self) -> String {
        let (verb, path) = match self {
            Self::Overlay { path, .. } => ("laying an overlay on", path),
            Self::Show { path, .. } | Self::Hide { path } | Self::Cover { path, .. } => {
                ("mounting", path)
            }
            Self::Folder { path, .. } | Self::Link { path, .. } | Self::Copy { path, .. } => {
                ("making", path)
            }
            Self::Terminals => return "mounting /dev/pts".into(),
        };
        format!(
            "{verb} {}",
            path.to_string_lossy().trim_start_matches("/new")
        )
    }
}

#[test]
fn a_mount_point_may_have_spaces() {
    assert_eq!(
        unescaped(br"/media/My\040Disk\134a"),
        Path::new(r"/media/My Disk\a")
    );
}
