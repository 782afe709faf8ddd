//! The temporary folder that holds a sandbox's copies.

use std::{
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Once,
    time::Duration,
};

use super::tree::HOLDER_PREFIX;
use crate::fixture::{self, TemporaryFolder};

const LOCK: &str = "lock";
/// A run takes its lock well within this.
const TIME_TO_LOCK: Duration = Duration::from_secs(10);

/// Only its user can enter it. It is removed when dropped, or by the next run if this one is killed.
pub struct Holder {
    path: PathBuf,
    /// Shows other runs that it is in use.
    _lock: File,
    _folder: TemporaryFolder,
}

impl Holder {
    pub fn new() -> io::Result<Self> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(remove_abandoned);
        let folder = TemporaryFolder::private(HOLDER_PREFIX)?;
        let lock = File::create_new(folder.path().join(LOCK))?;
        // Where there are no locks, nothing is taken for abandoned.
        let _ = lock.try_lock();
        Ok(Self {
            path: folder.path().canonicalize()?,
            _lock: lock,
            _folder: folder,
        })
    }

    /// With links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

fn remove_abandoned() {
    for entry in fs::read_dir(env::temp_dir())
        .into_iter()
        .flatten()
        .flatten()
    {
        let is_holder = entry
            .file_name()
            .to_string_lossy()
            .starts_with(HOLDER_PREFIX);
        if is_holder && is_abandoned(&entry.path()).unwrap_or(false) {
            let _ = fixture::remove(&entry.path());
        }
    }
}

fn is_abandoned(holder: &Path) -> io::Result<bool> {
    let metadata = holder.symlink_metadata()?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&metadata) != rustix::process::geteuid().as_raw() {
        return Ok(false);
    }
    let lock = File::open(holder.join(LOCK))?;
    let is_old = lock
        .metadata()?
        .modified()?
        .elapsed()
        .is_ok_and(|it| it > TIME_TO_LOCK);
    Ok(metadata.is_dir() && is_old && lock.try_lock().is_ok())
}
