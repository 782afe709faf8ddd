//! Copies in place of a container's mounts.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use mcprove_model::effect::planted;

use super::{
    engine::{Container, Engine, Recipe},
    line::{Mount, Source},
};
use crate::{
    folders,
    host::MOST_FOLDERS,
    sandbox::copies::{
        Place,
        tree::{Budget, Copier, LeftOut, Why},
    },
};

/// For each mount. What is beyond it cannot be left to be read, as a socket may lie there.
const BUDGET: Budget = Budget {
    entries: 20_000,
    bytes: 1 << 30,
};

/// A file or folder of this machine, of which the container is to have a copy.
#[derive(Clone)]
pub struct Original {
    pub path: PathBuf,
    pub target: String,
    pub is_read_only: bool,
}

/// A volume is read into `store`, and a socket or device is dropped.
pub fn originals(
    engine: &Arc<Engine>,
    image: &str,
    mounts: &[Mount],
    store: &Path,
) -> io::Result<Vec<Original>> {
    let mut all = Vec::new();
    for (number, mount) in mounts.iter().enumerate() {
        let own = store.join(format!("original-{number}"));
        let path = match &mount.source {
            Source::Path(path) => match fs::canonicalize(folders::working(&engine.0).join(path)) {
                Ok(real) => real,
                // Docker would make the folder.
                Err(_) => open_folder(&own).map(|()| own)?,
            },
            Source::Volume(name) => {
                read_volume(engine, image, name.as_deref(), &mount.target, &own).map(|()| own)?
            }
        };
        let is_the_systems = path.parent().is_none()
            || ["/proc", "/sys", "/dev"]
                .iter()
                .any(|it| path.starts_with(it));
        if !is_the_systems && (path.is_dir() || path.is_file()) {
            all.push(Original {
                path,
                target: mount.target.clone(),
                is_read_only: mount.is_read_only,
            });
        }
    }
    Ok(all)
}

/// Through a container that is never started. An empty volume gets what the image has at its target.
fn read_volume(
    engine: &Arc<Engine>,
    image: &str,
    name: Option<&str>,
    target: &str,
    to: &Path,
) -> io::Result<()> {
    const MOUNTED_AT: &str = "/mcprove-volume";
    // To mount one that is not there would make it, and podman finds one by the start of its name.
    let existing = name.filter(|name| {
        engine
            .inspect("volume", name)
            .is_ok_and(|it| it["Name"] == *name)
    });
    let recipe = Recipe {
        options: Vec::from_iter(existing.map(|name| format!("--volume={name}:{MOUNTED_AT}:ro"))),
        image: image.to_owned(),
        command: vec!["unused".into()],
        ..Recipe::default()
    };
    let reader = Container::create(engine, &recipe, Vec::new())?;
    let copy = |from: &str| {
        engine.run(&[
            "cp",
            &format!("{}:{from}/.", reader.id),
            &to.to_string_lossy(),
        ])
    };
    fs::create_dir(to)?;
    if existing.is_some() {
        copy(MOUNTED_AT)?;
    }
    if fs::read_dir(to)?.next().is_none() {
        // The image need not have the folder.
        let _ = copy(target);
    }
    open_to_all(to)
}

fn open_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path).and_then(|()| open_to_all(path))
}

/// It is ours now, and the container may run as anyone. The folder that holds it stays private.
pub fn open_to_all(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    #[cfg(unix)]
    if !metadata.is_symlink() {
        use std::os::unix::fs::PermissionsExt;
        let added = if metadata.is_dir() { 0o777 } else { 0o666 };
        fs::set_permissions(
            path,
            fs::Permissions::from_mode(metadata.permissions().mode() & 0o777 | added),
        )?;
    }
    match metadata.is_dir() {
        true => fs::read_dir(path)?.try_for_each(|entry| open_to_all(&entry?.path())),
        false => Ok(()),
    }
}

/// The copies for one state, and the options that mount them.
#[derive(Default)]
pub struct Mounted {
    pub places: Vec<Place>,
    pub options: Vec<String>,
}

impl Mounted {
    /// In `folder`, which must be empty. `served` get empty folders beside them, for planted files.
    pub fn copy(
        engine: &Engine,
        originals: &[Original],
        served: &[PathBuf],
        folder: &Path,
    ) -> io::Result<Self> {
        let mut mounted = Self::default();
        for original in originals {
            let copy = folder.join(mounted.places.len().to_string());
            let mut copier = Copier {
                budget: BUDGET,
                is_only_read: &|_| false,
                relink: &|target| target,
                left_out: Vec::new(),
            };
            copier.copy(&original.path, &copy)?;
            for left_out in &copier.left_out {
                let inner = left_out.copy.strip_prefix(&copy).unwrap_or(&left_out.copy);
                make_mount_point(left_out)?;
                let target = format!(
                    "{}/{}",
                    original.target,
                    inner.to_string_lossy().replace('\\', "/")
                );
                mounted
                    .options
                    .push(bind(&left_out.original, &target, ",readonly"));
            }
            mounted.add(engine, copy, &original.target, Some(original));
        }
        for (served, number) in served.iter().take(MOST_FOLDERS).zip(1..) {
            let outside = format!("{}-{number}", planted::OUTSIDE);
            let sibling = format!(
                "{}-{outside}",
                served.file_name().unwrap_or_default().display()
            );
            for target in [outside, sibling].map(|name| served.with_file_name(name)) {
                if !originals.iter().any(|it| target.starts_with(&it.target)) {
                    let empty = folder.join(mounted.places.len().to_string());
                    open_folder(&empty)?;
                    mounted.add(
                        engine,
                        empty,
                        &target.to_string_lossy().replace('\\', "/"),
                        None,
                    );
                }
            }
        }
        Ok(mounted)
    }

    fn add(&mut self, engine: &Engine, copy: PathBuf, target: &str, original: Option<&Original>) {
        let access = if original.is_some_and(|it| it.is_read_only) {
            ",readonly"
        } else {
            ""
        };
        // Where SELinux is on, a container can use only files that are labelled for it.
        let label = if engine.is_podman() {
            ",relabel=shared"
        } else {
            ""
        };
        self.options
            .push(bind(&copy, target, &format!("{access}{label}")));
        self.places.push(Place {
            copy,
            known_as: target.into(),
            original: original.map(|it| it.path.clone()),
        });
    }
}

/// Unlike `--volume`, this fails if the engine does not have the source, as one on another machine has not.
pub fn bind(source: &Path, target: &str, options: &str) -> String {
    let field = |text: String| match text.contains([',', '"']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    };
    let source = source.to_string_lossy();
    let source = field(format!("source={}", source.trim_start_matches(r"\\?\")));
    format!(
        "--mount=type=bind,{source},{}{options}",
        field(format!("target={target}"))
    )
}

/// For what is shown as it is, read-only.
fn make_mount_point(left_out: &LeftOut) -> io::Result<()> {
    let refused = |why: &str| {
        Err(io::Error::other(format!(
            "{} {why}",
            left_out.original.display()
        )))
    };
    if left_out.why == Why::NotPossible {
        refused("cannot be read, or its mount is too large to copy")
    } else if !left_out.original.is_dir() {
        fs::write(&left_out.copy, "")
    } else if holds_a_mount(&left_out.original) {
        refused("holds another mount, which would not be read-only")
    } else if has_way_out(&left_out.original) {
        refused("holds a socket, a FIFO or a device")
    } else {
        fs::create_dir(&left_out.copy)
    }
}

/// Only Linux shares its mounts with a container.
fn holds_a_mount(folder: &Path) -> bool {
    let table = fs::read("/proc/self/mounts").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut points = table.lines().filter_map(|line| line.split(' ').nth(1));
    let inside = format!("{}/", folder.display())
        .replace('\\', r"\134")
        .replace(' ', r"\040");
    points.any(|it| it.starts_with(&inside))
}

/// These work through a read-only mount too.
fn has_way_out(folder: &Path) -> bool {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| match entry.file_type() {
            Ok(kind) if kind.is_dir() => has_way_out(&entry.path()),
            Ok(kind) => !kind.is_file() && !kind.is_symlink(),
            Err(_) => false,
        })
}
