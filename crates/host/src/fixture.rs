//! A throwaway copy of the fixture folder.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use mcprove_base::lock;

/// How the name of the temporary folder that holds a copy starts.
pub const FIXTURE_PREFIX: &str = "mcprove-fixture-";

/// The temporary folders that exist now.
static HOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// For a program that is about to exit, and will not wait for the tasks that still own a copy.
pub fn remove_fixture_copies() {
    for holder in lock(&HOLDERS).iter() {
        let _ = remove(holder);
    }
}

/// A temporary folder that is on the list for as long as it exists.
pub struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    pub fn new(prefix: &str) -> io::Result<Self> {
        let mut holders = lock(&HOLDERS);
        let folder = tempfile::Builder::new().prefix(prefix).tempdir()?.keep();
        holders.insert(folder.clone());
        Ok(Self(folder))
    }

    /// One that no other user can enter, whatever the modes of the files in it.
    pub(crate) fn private(prefix: &str) -> io::Result<Self> {
        let folder = Self::new(prefix)?;
        unlock(folder.path());
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let _ = remove(&self.0);
        lock(&HOLDERS).remove(&self.0);
    }
}

/// Removed when dropped.
pub struct FixtureCopy {
    original: PathBuf,
    path: PathBuf,
    holder: TemporaryFolder,
}

impl FixtureCopy {
    pub fn of(original: &Path) -> io::Result<Self> {
        let original = original.canonicalize()?;
        let holder = TemporaryFolder::new(FIXTURE_PREFIX)?;
        // Servers compare resolved paths, and on macOS the temporary folder is behind a link.
        let base = if cfg!(windows) {
            holder.path().to_owned()
        } else {
            holder.path().canonicalize()?
        };
        let path = base.join(original.file_name().unwrap_or("fixture".as_ref()));
        copy(&original, &path, &base)?;
        Ok(Self {
            original,
            path,
            holder,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Copies the original again, to the same path.
    pub fn renew(&self) -> io::Result<()> {
        let base = self.path.parent().unwrap_or(self.holder.path());
        unlock(base);
        match fs::symlink_metadata(&self.path) {
            Ok(found) if found.is_dir() => fs::remove_dir_all(&self.path)?,
            Ok(_) => fs::remove_file(&self.path)?,
            Err(_) => {}
        }
        copy(&self.original, &self.path, base)
    }
}

/// Links are left out, because a write through one would reach the original.
fn copy(from: &Path, to: &Path, own: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(from)?;
    if metadata.is_file() {
        fs::copy(from, to)?;
    } else if metadata.is_dir() && from != own {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()), own)?;
        }
        fs::set_permissions(to, metadata.permissions())?;
    }
    Ok(())
}

/// A process that has just been killed may still add a file, so it is tried more than once.
pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    let again = |_| {
        unlock(folder);
        fs::remove_dir_all(folder)
    };
    fs::remove_dir_all(folder).or_else(again).or_else(again)
}

/// Nothing can be removed from a folder that may not be written to.
fn unlock(folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            unlock(&entry.path());
        }
    }
}
