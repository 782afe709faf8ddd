//! A second set of files on a sandbox's network, for a service to run in.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, lchown},
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use mcprove_base::lock;
use rustix::process::{getegid, geteuid};

use super::{Namespaces, State, build, enter::NOBODY, plan};
use crate::{
    sandbox::{DatabaseAnnex, linux::sys},
    services::Contents,
};

impl Namespaces {
    /// One whose processes are never root's, and whose user has a name.
    pub(super) fn unprivileged_annex(&self) -> io::Result<Self> {
        let (user, group) = match geteuid().is_root() {
            true => (NOBODY, NOBODY),
            false => (geteuid().as_raw(), getegid().as_raw()),
        };
        let account = format!("mcprove:x:{user}:{group}::/:/bin/sh\n");
        self.annex_with(vec![("/etc/passwd", account)], geteuid().is_root())
    }

    pub(super) fn annex_with(
        &self,
        additions: Vec<plan::Addition>,
        leaves_root: bool,
    ) -> io::Result<Self> {
        let files = super::with_new_plans(|| {
            build::again(&self.network, plan::of(&self.writable, &additions)?)
        })?;
        Ok(Self {
            writable: self.writable.clone(),
            served: Vec::new(),
            directions: self.directions.clone(),
            additions,
            leaves_root,
            network: self.network.clone(),
            sockets: self.sockets.clone(),
            decoys: OnceLock::new(),
            state: Mutex::new(State::new(files, &[])),
            heard: Arc::default(),
        })
    }
}

impl DatabaseAnnex for Namespaces {
    fn read_folder(&self, path: &Path) -> io::Result<Contents> {
        let opened = self.open_folder(path)?;
        let top = path_of(&opened);
        let (mut contents, mut waiting) = (Contents::new(), vec![PathBuf::new()]);
        while let Some(folder) = waiting.pop() {
            for entry in fs::read_dir(top.join(&folder))? {
                let entry = entry?;
                let (kind, inner) = (entry.file_type()?, folder.join(entry.file_name()));
                if kind.is_dir() {
                    waiting.push(inner.clone());
                    contents.push((inner, None));
                } else if kind.is_file() {
                    contents.push((inner, Some(fs::read(entry.path())?)));
                }
            }
        }
        Ok(contents)
    }

    fn write_folder(&self, path: &Path, contents: &Contents) -> io::Result<()> {
        let owner = self.leaves_root.then_some(NOBODY);
        self.make_folder(path, owner)?;
        let root = lock(&self.state).files.clone();
        for (inner, bytes) in contents {
            let Some(bytes) = bytes else {
                self.make_folder(&path.join(inner), owner)?;
                continue;
            };
            let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC;
            let mut file = sys::open_in_root(&root.root, &path.join(inner), flags)?;
            rustix::fs::fchmod(&file, 0o600.into())?;
            std::os::unix::fs::fchown(&file, owner, owner)?;
            file.write_all(bytes)?;
        }
        Ok(())
    }
}

impl Namespaces {
    fn make_folder(&self, path: &Path, owner: Option<u32>) -> io::Result<()> {
        let parent = self.open_folder(path.parent().unwrap_or(path))?;
        let path = path_of(&parent).join(path.file_name().unwrap_or_default());
        match fs::DirBuilder::new().mode(0o700).create(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made.and_then(|()| lchown(&path, owner, owner)),
        }
    }

    fn open_folder(&self, path: &Path) -> io::Result<File> {
        let root = &lock(&self.state).files.root;
        sys::open_in_root(root, path, libc::O_PATH | libc::O_DIRECTORY)
    }
}

fn path_of(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}
