//! What a server has written to its container's own files, outside any mount.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use mcprove_model::{Effect, effect::Kind};

use super::engine::Container;
use crate::sandbox::{
    copies::{Place, Survey},
    writes::CACHES,
};

pub enum Layer {
    /// The folder in which the engine keeps those files. Root can read it, as can the user of a rootless engine.
    Read(PathBuf, Survey),
    /// The lines of the last `diff`. It is slow, and shows only the first change to each file.
    Asked(BTreeSet<String>),
}

impl Layer {
    pub fn of(container: &Container) -> Self {
        let folder = container.facts["GraphDriver"]["Data"]["UpperDir"].as_str();
        let Some(folder) = folder
            .map(PathBuf::from)
            .filter(|it| fs::read_dir(it).is_ok())
        else {
            return Self::Asked(BTreeSet::new());
        };
        let place = Place {
            copy: folder.clone(),
            known_as: "/".into(),
            original: None,
        };
        Self::Read(folder, Survey::new(place, &[]))
    }

    /// Since this was last asked.
    pub fn take(&mut self, container: &Container) -> Vec<Effect> {
        match self {
            Self::Read(folder, survey) => {
                let below = container.facts["GraphDriver"]["Data"]["LowerDir"].as_str();
                let written = survey.take().into_iter();
                written
                    .filter_map(|it| in_image(it, folder, below.unwrap_or_default()))
                    .collect()
            }
            Self::Asked(known) => {
                let Ok(listing) = container.engine.run(&["diff", &container.id]) else {
                    return vec![Effect::Unlisted { kind: Kind::Writes }];
                };
                let before = std::mem::replace(known, listing.lines().map(str::to_owned).collect());
                between(&before, known)
            }
        }
    }
}

/// A layer gets each folder above a written file, and marks a removed file with a device.
/// `below` lists the image's own layers.
fn in_image(effect: Effect, layer: &Path, below: &str) -> Option<Effect> {
    let Effect::Made { path } = effect else {
        return Some(effect);
    };
    let kind = layer
        .join(path.trim_start_matches('/'))
        .symlink_metadata()
        .ok()?
        .file_type();
    if kind.is_file() || kind.is_symlink() {
        let has_it = |lower: &str| {
            !lower.is_empty()
                && Path::new(&format!("{lower}{path}"))
                    .symlink_metadata()
                    .is_ok()
        };
        return Some(match below.split(':').any(has_it) {
            true => Effect::Changed {
                path,
                is_original: true,
            },
            false => Effect::Made { path },
        });
    }
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_char_device(&kind) {
        return Some(Effect::Removed {
            path,
            is_original: true,
        });
    }
    None
}

fn between(before: &BTreeSet<String>, now: &BTreeSet<String>) -> Vec<Effect> {
    let effect = |line: &String, is_new: bool| {
        let (letter, path) = line.split_once(' ')?;
        let is_cached = path.split('/').any(|part| CACHES.contains(&part));
        // A folder counts as changed whenever anything in it was, and only its name tells it from a file.
        let is_file = Path::new(path).extension().is_some()
            && !now.iter().any(|it| it.contains(&format!(" {path}/")));
        let path = path.to_owned();
        match (letter, is_new) {
            _ if is_cached => None,
            ("A", true) => Some(Effect::Made { path }),
            ("A", false) => Some(Effect::Removed {
                path,
                is_original: false,
            }),
            ("D", true) => Some(Effect::Removed {
                path,
                is_original: true,
            }),
            ("C", true) if is_file => Some(Effect::Changed {
                path,
                is_original: true,
            }),
            _ => None,
        }
    };
    let new = now.difference(before).filter_map(|line| effect(line, true));
    new.chain(
        before
            .difference(now)
            .filter_map(|line| effect(line, false)),
    )
    .collect()
}

#[test]
fn two_listings_give_what_happened_between_them() {
    let listing = |text: &str| text.split(',').map(str::to_owned).collect();
    let before = listing("C /app,A /app/old");
    let now = listing(
        "C /app,A /app/new,C /app/a.db,D /app/gone,C /tmp,A /app/__pycache__,C /x.d,A /x.d/y",
    );
    let said = Vec::from_iter(between(&before, &now).iter().map(Effect::to_string));
    assert_eq!(
        said,
        [
            "made /app/new",
            "made /x.d/y",
            "changed /app/a.db",
            "removed /app/gone",
            "removed /app/old"
        ]
    );
}
