//! Seed files, and the data that they led to. Seeding is slow, so a run does it once.

use std::{
    collections::BTreeMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use mcprove_base::lock;
use tokio::sync::OnceCell;

use super::Contents;

/// A database's folder once it is seeded, or why it could not be.
pub type Seeded = Arc<OnceCell<Result<Contents, String>>>;

static SEEDED: Mutex<BTreeMap<u64, Seeded>> = Mutex::new(BTreeMap::new());

/// For the start of a run, since what a migration reads may have changed after the last.
pub fn forget_seeded_data() {
    lock(&SEEDED).clear();
}

/// The same for all who give the same `makings`.
pub fn seeded_from(makings: impl Hash) -> Seeded {
    let mut hasher = DefaultHasher::new();
    makings.hash(&mut hasher);
    lock(&SEEDED).entry(hasher.finish()).or_default().clone()
}

#[derive(Hash)]
pub struct Seed {
    pub path: PathBuf,
    pub text: Vec<u8>,
}

/// A folder stands for the files below it that have this ending, in the order of their names.
pub fn read(given: &[PathBuf], ending: &str) -> Result<Vec<Seed>, String> {
    let unreadable =
        |path: &Path, error: io::Error| format!("cannot read its seed {}: {error}", path.display());
    let mut seeds = Vec::new();
    for path in given {
        let files = match path.is_dir() {
            true => files_below(path, ending).map_err(|error| unreadable(path, error))?,
            false => vec![path.clone()],
        };
        if files.is_empty() {
            return Err(format!("finds no .{ending} file in {}", path.display()));
        }
        for path in files {
            let text = fs::read(&path).map_err(|error| unreadable(&path, error))?;
            seeds.push(Seed { path, text });
        }
    }
    Ok(seeds)
}

fn files_below(folder: &Path, ending: &str) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(|entry| in_counting_order(&entry.file_name().to_string_lossy()));
    let mut files = Vec::new();
    for entry in entries {
        let name = format!(".{}", entry.file_name().to_string_lossy());
        // Migration tools keep the undoing of each step beside it.
        let undoes = name.ends_with(&format!(".down.{ending}"));
        if entry.file_type()?.is_dir() {
            files.extend(files_below(&entry.path(), ending)?);
        } else if name.ends_with(&format!(".{ending}")) && !undoes {
            files.push(entry.path());
        }
    }
    Ok(files)
}

/// Puts `V2` before `V10`.
fn in_counting_order(name: &str) -> Vec<u8> {
    const WIDEST: usize = 20;
    let mut key = Vec::new();
    let are_alike = |one: &u8, other: &u8| one.is_ascii_digit() == other.is_ascii_digit();
    for run in name.as_bytes().chunk_by(are_alike) {
        if run[0].is_ascii_digit() {
            key.resize(key.len() + WIDEST.saturating_sub(run.len()), b'0');
        }
        key.extend(run);
    }
    key
}
