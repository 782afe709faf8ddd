//! Which files a server has made, changed or removed. An overlay's upper layer holds just those.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, File, Metadata},
    hash::{DefaultHasher, Hasher},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use mcprove_model::Effect;

use rustix::fs::AtFlags;

use super::build::Files;
use crate::sandbox::{
    linux::sys,
    writes::{CACHES, CLOCK_STEP, LARGEST_COMPARED, listed},
};

/// Once one scan has read this much, the other files are known by their sizes and times.
const MOST_READ: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Absent,
    Folder {
        mode: u32,
    },
    /// Opening a file for writing copies it up, which is no change.
    File {
        mode: u32,
        digest: u64,
    },
}

type Stamp = (u64, u64, i64, i64);

#[derive(Clone, Copy)]
struct Entry {
    content: Content,
    /// It was removed and made again, so nothing of the machine's folder shows through.
    is_opaque: bool,
    /// While this stays the same, the file is not read again.
    stamp: Option<Stamp>,
}

const HIDDEN: Entry = Entry {
    content: Content::Absent,
    is_opaque: false,
    stamp: None,
};

#[derive(Default)]
struct Scan {
    /// By the path under which the server sees it.
    entries: HashMap<OsString, Entry>,
    /// The folders that could not be read to their end.
    unread: Vec<PathBuf>,
    bytes_read: u64,
    /// By its path on the stage, each folder that holds nothing, as most layers do.
    empty: HashMap<OsString, Stamp>,
}

/// A folder of an upper layer.
struct Folder {
    on_stage: PathBuf,
    seen_at: PathBuf,
    hides_original: bool,
}

pub struct Changes {
    files: Arc<Files>,
    /// Those that the server works in. No cache that holds one is passed over.
    served: Vec<PathBuf>,
    known: HashMap<OsString, Entry>,
    known_empty: HashMap<OsString, Stamp>,
}

impl Changes {
    pub fn new(files: Arc<Files>, served: Vec<PathBuf>) -> Self {
        let mut changes = Self {
            files,
            served,
            known: HashMap::new(),
            known_empty: HashMap::new(),
        };
        changes.known = changes.scan().entries;
        changes
    }

    /// Since this was last asked.
    pub fn take(&mut self) -> Vec<Effect> {
        let mut now = self.scan();
        let mut effects = Vec::new();
        for (path, entry) in &now.entries {
            let path = Path::new(path);
            effects.extend(effect(path, self.content_before(path), entry.content));
        }
        for (path, known) in std::mem::take(&mut self.known) {
            if now.entries.contains_key(&path) {
                continue;
            }
            let is_unread = |folder: &PathBuf| Path::new(&path).starts_with(folder);
            if now.unread.iter().any(is_unread) {
                now.entries.insert(path, known);
            } else {
                effects.extend(effect(Path::new(&path), known.content, Content::Absent));
            }
        }
        (self.known, self.known_empty) = (now.entries, now.empty);
        listed(effects, now.unread.is_empty())
    }

    fn content_before(&self, path: &Path) -> Content {
        let known = |path: &Path| self.known.get(path.as_os_str());
        if let Some(known) = known(path) {
            return known.content;
        }
        let hides_all_below = |it: &Entry| !matches!(it.content, Content::Folder { .. });
        match path.ancestors().filter_map(known).any(hides_all_below) {
            true => Content::Absent,
            false => original(path),
        }
    }

    fn scan(&self) -> Scan {
        let stage = PathBuf::from(format!("/proc/self/fd/{}", self.files.stage.as_raw_fd()));
        let top = |(on_stage, seen_at): &(PathBuf, PathBuf)| Folder {
            on_stage: on_stage.clone(),
            seen_at: seen_at.clone(),
            hides_original: false,
        };
        let mut waiting: Vec<Folder> = self.files.layers.iter().map(top).collect();
        let mut scan = Scan::default();
        scan.entries.reserve(self.known.len());
        while let Some(folder) = waiting.pop() {
            match self.scan_folder(&stage, &folder, &mut scan, &mut waiting) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    scan.unread.push(folder.seen_at)
                }
                _ => {}
            }
        }
        scan
    }

    fn scan_folder(
        &self,
        stage: &Path,
        folder: &Folder,
        scan: &mut Scan,
        waiting: &mut Vec<Folder>,
    ) -> io::Result<()> {
        let own = rustix::fs::statat(
            &self.files.stage,
            &folder.on_stage,
            AtFlags::SYMLINK_NOFOLLOW,
        )?;
        let own_stamp = (own.st_ino, 0, own.st_ctime, own.st_ctime_nsec as i64);
        let was_empty = self.known_empty.get(folder.on_stage.as_os_str()) == Some(&own_stamp);
        let mut is_empty = was_empty || has_settled(own.st_ctime, own_stamp.3);
        let entries = (!was_empty).then(|| fs::read_dir(stage.join(&folder.on_stage)));
        for found in entries.transpose()?.into_iter().flatten() {
            is_empty = false;
            let found = found?;
            let name = found.file_name();
            let (on_stage, seen_at) = (folder.on_stage.join(&name), folder.seen_at.join(&name));
            if seen_at.as_os_str() == "/dev" {
                continue;
            }
            let metadata = match found.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                metadata => metadata?,
            };
            let entry = match self.known.get(seen_at.as_os_str()) {
                Some(known) if known.stamp == Some(stamp(&metadata)) => *known,
                _ => self.read_entry(stage, &on_stage, &metadata, scan),
            };
            let is_cache = CACHES.iter().any(|it| name == *it)
                && !self.served.iter().any(|it| it.starts_with(&seen_at));
            if is_cache && (metadata.is_dir() || entry.content == Content::Absent) {
                continue;
            }
            scan.entries.insert(seen_at.clone().into(), entry);
            if metadata.is_dir() {
                waiting.push(Folder {
                    on_stage,
                    seen_at,
                    hides_original: folder.hides_original || entry.is_opaque,
                });
            }
        }
        if is_empty {
            scan.empty.insert(folder.on_stage.clone().into(), own_stamp);
        }
        if folder.hides_original && !folder.seen_at.is_symlink() {
            // The layer has no mark for each of these, but they are gone all the same.
            let originals = fs::read_dir(&folder.seen_at).into_iter().flatten();
            for original in originals.flatten() {
                if !CACHES.iter().any(|it| original.file_name() == *it) {
                    scan.entries.entry(original.path().into()).or_insert(HIDDEN);
                }
            }
        }
        Ok(())
    }

    fn read_entry(&self, stage: &Path, path: &Path, metadata: &Metadata, scan: &mut Scan) -> Entry {
        let is_settled = has_settled(metadata.ctime(), metadata.ctime_nsec());
        let mut entry = Entry {
            stamp: Some(stamp(metadata)),
            ..HIDDEN
        };
        // An overlay marks a removed file with a device.
        if metadata.file_type().is_char_device() {
            return entry;
        }
        entry.is_opaque = metadata.is_dir() && is_opaque(&stage.join(path));
        entry.content = content(metadata, || {
            if scan.bytes_read > MOST_READ {
                return None;
            }
            scan.bytes_read += metadata.len();
            if !is_settled {
                entry.stamp = None;
            }
            sys::open_in_root(&self.files.stage, path, SAFE_TO_OPEN).ok()
        });
        entry
    }
}

fn stamp(metadata: &Metadata) -> Stamp {
    (
        metadata.ino(),
        metadata.len(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    )
}

/// Whether any further write is sure to change its stamp.
fn has_settled(seconds: i64, nanoseconds: i64) -> bool {
    let changed = Duration::new(seconds as u64, nanoseconds as u32);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.saturating_sub(changed) > CLOCK_STEP
}

fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

/// The server may swap a file for a link or a FIFO at any moment.
const SAFE_TO_OPEN: i32 = libc::O_RDONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK;

fn content(metadata: &Metadata, open: impl FnOnce() -> Option<File>) -> Content {
    let mode = metadata.mode();
    if metadata.is_dir() {
        return Content::Folder { mode };
    }
    let (mut digest, mut bytes) = (DefaultHasher::new(), Vec::new());
    let is_small_file = metadata.is_file() && metadata.len() <= LARGEST_COMPARED;
    if is_small_file
        && open().is_some_and(|file| file.take(LARGEST_COMPARED).read_to_end(&mut bytes).is_ok())
    {
        digest.write(&bytes);
    } else {
        digest.write_u64(metadata.len());
        digest.write_i64(metadata.mtime());
        digest.write_i64(metadata.mtime_nsec());
    }
    let digest = digest.finish();
    Content::File { mode, digest }
}

/// What the machine itself has at a path.
fn original(path: &Path) -> Content {
    match fs::symlink_metadata(path) {
        Ok(metadata) => content(&metadata, || {
            File::options()
                .read(true)
                .custom_flags(SAFE_TO_OPEN)
                .open(path)
                .ok()
        }),
        Err(_) => Content::Absent,
    }
}

fn effect(path: &Path, before: Content, after: Content) -> Option<Effect> {
    if before == after {
        return None;
    }
    let (is_original, path) = (
        fs::symlink_metadata(path).is_ok(),
        path.to_string_lossy().into_owned(),
    );
    Some(match (before, after) {
        (Content::Absent, _) => Effect::Made { path },
        (_, Content::Absent) => Effect::Removed { path, is_original },
        _ => Effect::Changed { path, is_original },
    })
}
