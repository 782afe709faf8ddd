//! In the sandbox: paths that lead to files planted outside the server's folders.

use std::{fs, path::Path};

use mcprove_model::{
    Effect,
    effect::planted,
    transcript::{Event, EventKind},
};
use mcprove_rules::payload::confinement::{self, Target};

use super::Place;
use crate::probe::{Callable, Prober};

/// How many of a served folder's entries are compared with a value.
const MOST_ENTRIES: usize = 500;

impl Prober<'_> {
    /// Whether a file or folder is called so, as is a key where records are kept as files.
    pub(super) fn is_name_of_a_file(&self, value: &str) -> bool {
        if !self.is_sandboxed() {
            return false;
        }
        let is_called_so = |path: &Path| {
            let stem = path.file_stem().unwrap_or_default();
            stem.eq_ignore_ascii_case(value) || path.parent().is_some_and(|it| it.ends_with(value))
        };
        let is_written = |event: &Event| {
            let EventKind::Effects { effects, .. } = &event.kind else {
                return false;
            };
            effects
                .iter()
                .filter_map(Effect::path)
                .map(Path::new)
                .any(is_called_so)
        };
        let is_in = |folder: &Path| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries
                .take(MOST_ENTRIES)
                .any(|entry| is_called_so(&entry.path()))
        };
        let folders = self.caller.session.connector().host().folders();
        folders.iter().any(|folder| is_in(folder))
            || self.recorder().transcript().events.iter().any(is_written)
    }

    pub(super) async fn send_planted_paths(&mut self, callable: &mut Callable, place: &Place) {
        let usual = Path::new(&place.value);
        let folders = self.caller.session.connector().host().folders().to_vec();
        let is_folder = folders.iter().any(|folder| folder.join(usual).is_dir());
        let targets = targets(place, is_folder, callable.writes);
        let holder = folders.iter().position(|folder| usual.starts_with(folder));
        for (at, folder) in folders.iter().enumerate() {
            if holder.is_some_and(|holder| holder != at) {
                continue;
            }
            for target in &targets {
                for path in confinement::paths(folder, at + 1, target, usual.is_absolute()) {
                    callable.begin_phase();
                    self.send(callable, place, &path).await;
                }
            }
        }
    }
}

/// What to aim at, going by the kind of value that the parameter is known to take.
fn targets(place: &Place, is_folder: bool, writes: bool) -> Vec<Target> {
    let usual = Path::new(&place.value);
    let endings = match usual.extension() {
        _ if is_folder => vec![],
        Some(ending) => vec![format!(".{}", ending.to_string_lossy())],
        None if usual.is_absolute() => vec![".txt".into()],
        // With none, for a server that adds its own.
        None if place.looks_like_path() => vec![".txt".into(), String::new()],
        None => vec![String::new()],
    };
    let mut targets = Vec::new();
    for ending in endings {
        targets.push(Target::File(format!("{}{ending}", planted::FILE)));
        // A tool that only makes files refuses one that exists.
        if writes {
            targets.push(Target::File(format!("{}{ending}", planted::NEW_FILE)));
        }
    }
    if is_folder || usual.extension().is_none() {
        targets.push(Target::Folder);
    }
    targets
}
