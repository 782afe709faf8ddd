//! Which files of a copy have been made, changed or removed. No link is followed.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, Metadata, Permissions},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use mcprove_model::Effect;

use super::{Place, below};
use crate::sandbox::writes::{CACHES, CLOCK_STEP, LARGEST_COMPARED};

/// A server that makes more is not followed further.
const MOST_ENTRIES: usize = 100_000;

#[derive(Clone, PartialEq)]
struct Stamp {
    permissions: Permissions,
    /// Absent for a folder, whose size and time only reflect its entries.
    size_and_time: Option<(u64, SystemTime)>,
}

#[derive(Clone)]
struct Entry {
    stamp: Stamp,
    /// Of its contents. Absent while it is as it was copied.
    digest: Option<u64>,
    /// Any further write is sure to change its stamp.
    has_settled: bool,
}

pub struct Survey {
    place: Place,
    /// No cache that holds one of these is passed over.
    served: Vec<PathBuf>,
    /// By the path within the copy.
    known: HashMap<OsString, Entry>,
    is_complete: bool,
}

impl Survey {
    pub fn new(place: Place, served: &[PathBuf]) -> Self {
        let mut survey = Self {
            place,
            served: served.to_vec(),
            known: HashMap::new(),
            is_complete: true,
        };
        for (inner, metadata) in survey.scan() {
            let entry = Entry {
                stamp: stamp(&metadata),
                digest: None,
                has_settled: true,
            };
            survey.known.insert(inner, entry);
        }
        survey
    }

    /// Whether all of the copy could be read the last time.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Since this was last asked.
    pub fn take(&mut self) -> Vec<Effect> {
        let found = self.scan();
        let mut before = std::mem::replace(&mut self.known, HashMap::with_capacity(found.len()));
        let mut effects = Vec::new();
        for (inner, metadata) in found {
            let entry = match before.remove(&inner) {
                Some(known) if known.has_settled && known.stamp == stamp(&metadata) => known,
                known => {
                    let entry = self.read_entry(inner.as_ref(), &metadata);
                    effects.extend(self.effect(inner.as_ref(), known.as_ref(), &entry));
                    entry
                }
            };
            self.known.insert(inner, entry);
        }
        if !self.is_complete {
            self.known.extend(before);
            return effects;
        }
        for inner in before.keys().map(Path::new) {
            // A removed folder stands for all that it held.
            if inner
                .parent()
                .is_none_or(|it| !before.contains_key(it.as_os_str()))
            {
                let (path, is_original) = (self.name_of(inner), self.original(inner).is_some());
                effects.push(Effect::Removed { path, is_original });
            }
        }
        effects
    }

    fn effect(&self, inner: &Path, before: Option<&Entry>, now: &Entry) -> Option<Effect> {
        let path = self.name_of(inner);
        let Some(before) = before else {
            return Some(Effect::Made { path });
        };
        let original = self.original(inner);
        let as_copied = || {
            original
                .as_ref()
                .map(|(path, metadata)| digest(path, metadata))
        };
        let are_folders = before.stamp.size_and_time.is_none() && now.stamp.size_and_time.is_none();
        let has_same_contents = are_folders || before.digest.or_else(as_copied) == now.digest;
        if has_same_contents && before.stamp.permissions == now.stamp.permissions {
            return None;
        }
        let is_original = original.is_some();
        Some(Effect::Changed { path, is_original })
    }

    fn read_entry(&self, inner: &Path, metadata: &Metadata) -> Entry {
        let age = metadata.modified().ok().and_then(|it| it.elapsed().ok());
        Entry {
            stamp: stamp(metadata),
            has_settled: age.is_some_and(|age| age > CLOCK_STEP),
            digest: Some(digest(&below(&self.place.copy, inner), metadata)),
        }
    }

    fn original(&self, inner: &Path) -> Option<(PathBuf, Metadata)> {
        let path = below(self.place.original.as_ref()?, inner);
        let metadata = path.symlink_metadata().ok()?;
        Some((path, metadata))
    }

    fn name_of(&self, inner: &Path) -> String {
        let path = below(&self.place.known_as, inner);
        let name = path.to_string_lossy();
        // A container's paths are those of Linux.
        if cfg!(windows) {
            name.replace('\\', "/")
        } else {
            name.into_owned()
        }
    }

    fn scan(&mut self) -> Vec<(OsString, Metadata)> {
        self.is_complete = true;
        let (mut found, mut waiting) = (Vec::with_capacity(self.known.len()), vec![PathBuf::new()]);
        if let Ok(metadata) = self.place.copy.symlink_metadata()
            && !metadata.is_dir()
        {
            return vec![(OsString::new(), metadata)];
        }
        while let Some(folder) = waiting.pop() {
            match self.scan_folder(&folder, &mut found, &mut waiting) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => self.is_complete = false,
                _ => {}
            }
        }
        found
    }

    fn scan_folder(
        &self,
        folder: &Path,
        found: &mut Vec<(OsString, Metadata)>,
        waiting: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        for entry in fs::read_dir(self.place.copy.join(folder))? {
            if found.len() >= MOST_ENTRIES {
                return Err(io::ErrorKind::QuotaExceeded.into());
            }
            let entry = entry?;
            let metadata = match entry.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                metadata => metadata?,
            };
            let inner = folder.join(entry.file_name());
            if metadata.is_dir() {
                if self.is_cache(&inner) {
                    continue;
                }
                waiting.push(inner.clone());
            }
            found.push((inner.into(), metadata));
        }
        Ok(())
    }

    fn is_cache(&self, inner: &Path) -> bool {
        CACHES.iter().any(|it| inner.ends_with(it))
            && !self
                .served
                .iter()
                .any(|it| it.starts_with(self.place.known_as.join(inner)))
    }
}

fn stamp(metadata: &Metadata) -> Stamp {
    let time = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
    Stamp {
        permissions: metadata.permissions(),
        size_and_time: (!metadata.is_dir()).then_some((metadata.len(), time)),
    }
}

fn digest(path: &Path, metadata: &Metadata) -> u64 {
    let mut digest = DefaultHasher::new();
    let is_small_file = metadata.is_file() && metadata.len() <= LARGEST_COMPARED;
    match is_small_file.then(|| super::read(path)) {
        Some(Ok(bytes)) => digest.write(&bytes),
        _ => stamp(metadata).size_and_time.hash(&mut digest),
    }
    digest.finish()
}
