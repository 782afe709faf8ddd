//! Copies a file or a folder. The copy shares nothing with its original: no link is followed, and no
//! hard link is made. Files are cloned where the file system can do that.

use std::{
    collections::VecDeque,
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
};

use mcprove_base::credentials;

use crate::sandbox::symlink;

/// How the name of a temporary folder that holds copies starts.
pub const HOLDER_PREFIX: &str = "mcprove-copy-";
/// Unless it is named itself, a larger file is left out.
const LARGEST_FILE: u64 = 32 << 20;

/// How much may still be copied.
#[derive(Clone, Copy)]
pub struct Budget {
    pub entries: usize,
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Why {
    /// Installed packages or a build's output, or one large file.
    OnlyRead,
    /// The budget did not allow it, or it cannot be read.
    NotPossible,
}

pub struct LeftOut {
    pub original: PathBuf,
    /// Where its copy would be.
    pub copy: PathBuf,
    pub why: Why,
}

pub struct Copier<'c> {
    pub budget: Budget,
    /// Says which folders are only read, besides those of packages.
    pub is_only_read: &'c dyn Fn(&Path) -> bool,
    /// Gives what a link's copy is to hold, from what the link holds.
    pub relink: &'c dyn Fn(PathBuf) -> PathBuf,
    pub left_out: Vec<LeftOut>,
}

/// Folders that tools fill, and servers only read.
pub fn holds_packages(folder: &Path) -> bool {
    let has = |file: &str| folder.join(file).exists();
    ["node_modules", "site-packages"]
        .iter()
        .any(|it| folder.ends_with(it))
        || ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"]
            .into_iter()
            .any(has)
}

impl Copier<'_> {
    /// Level by level, so that what a budget leaves out is the deepest. What is at `to` already stays.
    pub fn copy(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let stores = credentials::token_stores().filter_map(|it| it.canonicalize().ok());
        let stores: Vec<PathBuf> = stores.collect();
        let mut waiting = VecDeque::from([(from.to_owned(), to.to_owned())]);
        while let Some((original, copy)) = waiting.pop_front() {
            let name = original.file_name().unwrap_or_default();
            let is_ours = name
                .as_encoded_bytes()
                .starts_with(HOLDER_PREFIX.as_bytes())
                && original != from;
            let Ok(metadata) = original.symlink_metadata() else {
                continue;
            };
            let there = copy.symlink_metadata().ok();
            // Nothing may be written through a link that is there.
            let is_taken = there.is_some_and(|it| !it.is_dir() || !metadata.is_dir());
            if is_ours || is_taken || stores.contains(&original) {
                continue;
            }
            let is_top = original == from;
            let why = if metadata.is_dir() {
                self.copy_folder(&original, &copy, &metadata, is_top, &mut waiting)?
            } else if metadata.is_file() {
                self.copy_file(&original, &copy, &metadata, is_top)?
            } else {
                // Sockets, FIFOs and devices lead out, so they are dropped.
                if let Ok(target) = fs::read_link(&original) {
                    symlink((self.relink)(target), &copy)?;
                }
                None
            };
            self.left_out.extend(why.map(|why| LeftOut {
                original,
                copy,
                why,
            }));
        }
        Ok(())
    }

    fn copy_folder(
        &mut self,
        original: &Path,
        copy: &Path,
        metadata: &Metadata,
        is_top: bool,
        waiting: &mut VecDeque<(PathBuf, PathBuf)>,
    ) -> io::Result<Option<Why>> {
        if !is_top && (holds_packages(original) || (self.is_only_read)(original)) {
            return Ok(Some(Why::OnlyRead));
        }
        let Ok(entries) = fs::read_dir(original) else {
            return Ok(Some(Why::NotPossible));
        };
        let entries: Vec<_> = entries.flatten().take(self.budget.entries + 1).collect();
        let Some(left) = self.budget.entries.checked_sub(entries.len()) else {
            return Ok(Some(Why::NotPossible));
        };
        self.budget.entries = left;
        fs::create_dir_all(copy)?;
        keep_owner_and_mode(copy, metadata)?;
        waiting.extend(
            entries
                .iter()
                .map(|it| (it.path(), copy.join(it.file_name()))),
        );
        Ok(None)
    }

    fn copy_file(
        &mut self,
        original: &Path,
        copy: &Path,
        metadata: &Metadata,
        is_top: bool,
    ) -> io::Result<Option<Why>> {
        let is_too_large = !is_top && metadata.len() > LARGEST_FILE;
        if is_too_large || metadata.len() > self.budget.bytes {
            return Ok(Some(if is_too_large {
                Why::OnlyRead
            } else {
                Why::NotPossible
            }));
        }
        if File::open(original).is_err() {
            return Ok(Some(Why::NotPossible));
        }
        self.budget.bytes -= metadata.len();
        fs::copy(original, copy)?;
        keep_owner_and_mode(copy, metadata)?;
        // Lists are sorted by it, and Git and Python go by it.
        let opened = File::options().read(true).write(cfg!(windows)).open(copy);
        let _ = opened.and_then(|file| file.set_modified(metadata.modified()?));
        Ok(None)
    }
}

#[cfg(unix)]
fn keep_owner_and_mode(copy: &Path, like: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
    if rustix::process::geteuid().is_root() {
        // A root that is none on the machine knows only some users.
        let _ = lchown(copy, Some(like.uid()), Some(like.gid()));
    }
    // A folder is still to be filled.
    let ours = if like.is_dir() { 0o700 } else { 0 };
    fs::set_permissions(
        copy,
        fs::Permissions::from_mode(like.mode() & 0o1777 | ours),
    )
}

#[cfg(not(unix))]
fn keep_owner_and_mode(_: &Path, _: &Metadata) -> io::Result<()> {
    Ok(())
}
