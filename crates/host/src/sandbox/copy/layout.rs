//! Decides what a server gets a copy of, and lays that out below one root, as it lies on the machine.
//!
//! ```text
//! ROOT/home/ann/                     a new home, with links to the tools in the real one
//! ROOT/home/ann/src/notes/           a copy of the working folder
//! ROOT/home/ann/src/notes/.venv      a link to the original, which can only be read
//! ROOT/home/ann/src/shared           a link too, so that `../shared` is found
//! ROOT/tmp/                          a new temporary folder
//! ```

use std::{
    collections::BTreeSet,
    env, fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use mcprove_model::target::Launch;

use crate::{
    folders, own_secrets, packages,
    sandbox::{
        Spelling,
        copies::tree::{Budget, Copier, holds_packages},
    },
};

/// For each file or folder. Every fresh state costs a copy of it, and every call a look at it.
const BUDGET: Budget = Budget {
    entries: 5_000,
    bytes: 256 << 20,
};
/// Most folders that inherited variables name hold tools. One with more entries than this is taken for such.
const MOST_IN_INHERITED: usize = 200;
/// A folder above a copy with more entries than this gets no links to them.
const MOST_NEIGHBOURS: usize = 300;
const SYSTEM: [&str; 16] = [
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/nix",
    "/proc",
    "/run",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/Library",
    "/System",
    "/private/etc",
];
/// What runtimes and their version managers read in a home.
const TOOLS_IN_HOME: [&str; 24] = [
    ".asdf",
    ".bun",
    ".cargo",
    ".config/git",
    ".config/mise",
    ".config/uv",
    ".deno",
    ".dotnet",
    ".gitconfig",
    ".local/bin",
    ".local/lib",
    ".local/share/mise",
    ".local/share/pnpm",
    ".local/share/uv",
    ".npmrc",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman",
    ".tool-versions",
    ".volta",
    "Library/Python",
    "node_modules",
];
/// A launcher writes to its cache even when that holds all it needs.
const LAUNCHERS_CACHES: [&str; 4] = [".npm", ".cache/uv", ".cache/pnpm", ".cache/mcprove"];
/// The parts of those that hold the packages themselves.
const STORES_IN_CACHES: [&str; 3] = ["content-v2", "index-v5", "_logs"];

pub struct Layout {
    pub root: PathBuf,
    /// What is copied, with links resolved. What lies within another comes first.
    trees: Vec<PathBuf>,
    /// Other ways in which those were written.
    aliases: Vec<(PathBuf, PathBuf)>,
    /// These are there, but start empty.
    pub home: PathBuf,
    pub temporary: PathBuf,
    /// Folders that are there only so that a new file can be made in them.
    bare: Vec<PathBuf>,
    has_launcher: bool,
}

impl Layout {
    pub fn of(launch: &Launch, root: PathBuf) -> io::Result<Self> {
        let home = launch
            .env
            .get("HOME")
            .map(PathBuf::from)
            .or_else(env::home_dir);
        let home = home
            .and_then(|it| it.canonicalize().ok())
            .filter(|it| it.parent().is_some());
        let mut layout = Self {
            root,
            trees: Vec::new(),
            aliases: Vec::new(),
            home: home.unwrap_or("/mcprove-home".into()),
            temporary: env::temp_dir().canonicalize()?,
            bare: Vec::from_iter(Path::new("/tmp").canonicalize()),
            has_launcher: packages::is_launcher(launch),
        };
        let working = folders::working(launch);
        layout.add_whole(&working);
        if let Some(own_home) = launch.env.get("HOME") {
            layout.add_whole(own_home.as_ref());
        }
        for path in folders::named(launch) {
            layout.add_named(&path, true);
        }
        for path in inherited_paths() {
            layout.add_named(&path, false);
        }
        layout.trees.sort_by(|one, other| other.cmp(one));
        layout.trees.dedup();
        Ok(layout)
    }

    fn add_whole(&mut self, folder: &Path) {
        match folder.canonicalize() {
            Ok(real) if real.parent().is_some() => self.add_tree(folder, real),
            // One that is missing makes the launch fail, as it would outside.
            _ => {}
        }
    }

    /// `is_given` says that it is named for this server, and not merely inherited.
    fn add_named(&mut self, path: &Path, is_given: bool) {
        let Ok(real) = path.canonicalize() else {
            return self.add_missing(path);
        };
        let is_installed = real.ancestors().any(holds_packages);
        if is_system(&real) || is_installed || self.is_broad(&real) {
            return;
        }
        if real.is_dir() {
            if is_given || is_small(&real) {
                self.add_tree(path, real);
            }
        } else if real.is_file() {
            // A script needs the modules around it, and a database its journal.
            let around = project_of(&real).filter(|it| is_given && !self.is_broad(it));
            let is_covered = self.trees.iter().any(|tree| real.starts_with(tree));
            self.trees.extend(around.filter(|_| !is_covered));
            for ending in ["-wal", "-journal"] {
                let side_file = PathBuf::from(format!("{}{ending}", real.display()));
                self.trees.extend(side_file.canonicalize());
            }
            self.add_tree(path, real);
        }
    }

    /// The server may be about to make it.
    fn add_missing(&mut self, path: &Path) {
        let nearest = path.ancestors().find_map(|it| it.canonicalize().ok());
        let is_usable =
            |it: &PathBuf| it.is_dir() && !is_system(it) && !it.ancestors().any(holds_packages);
        self.bare.extend(nearest.filter(is_usable));
    }

    fn add_tree(&mut self, written: &Path, real: PathBuf) {
        if written != real {
            self.aliases
                .push((written.components().collect(), real.clone()));
        }
        self.trees.push(real);
    }

    /// The home, a temporary folder, or one above them.
    fn is_broad(&self, folder: &Path) -> bool {
        let broad = [
            &self.home,
            &self.temporary,
            Path::new("/tmp"),
            Path::new("/var/tmp"),
        ];
        broad.iter().any(|it| it.starts_with(folder))
    }

    pub fn in_copy(&self, real: &Path) -> PathBuf {
        self.root.join(real.strip_prefix("/").unwrap_or(real))
    }

    /// The folders that the copy has without their contents.
    fn surrounding(&self) -> BTreeSet<&Path> {
        let above_trees = self.trees.iter().flat_map(|it| it.ancestors().skip(1));
        let new = self.bare.iter().chain([&self.home, &self.temporary]);
        above_trees
            .chain(new.flat_map(|it| it.ancestors()))
            .collect()
    }

    pub fn spelling(&self) -> Spelling {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let plain = self.trees.iter().map(|it| (text(it), text(it)));
        let aliases = self
            .aliases
            .iter()
            .map(|(written, real)| (text(written), text(real)));
        let surrounding = self.surrounding().into_iter().map(text).collect();
        Spelling::new(
            text(&self.root),
            plain.chain(aliases).collect(),
            surrounding,
        )
    }

    /// The root must not be there. All folders are made before any link, so that nothing is made through one.
    pub fn lay_out(&self, spelling: &Spelling) -> io::Result<()> {
        fs::create_dir(&self.root)?;
        let surrounding = self.surrounding();
        for folder in &surrounding {
            fs::create_dir_all(self.in_copy(folder))?;
        }
        let mut linked = Vec::new();
        let caches = LAUNCHERS_CACHES
            .iter()
            .filter(|_| self.has_launcher)
            .map(|it| self.home.join(it));
        let caches: Vec<PathBuf> = caches
            .filter(|it| it.canonicalize().is_ok_and(|real| real == *it))
            .collect();
        for tree in caches.iter().chain(&self.trees) {
            let mut copier = Copier {
                budget: BUDGET,
                is_only_read: &|folder| {
                    SYSTEM.iter().any(|it| folder == Path::new(it))
                        || folder.ends_with(".git/objects")
                        || folder.parent().is_some_and(|it| it.ends_with("archive-v0"))
                        || STORES_IN_CACHES.iter().any(|it| folder.ends_with(it))
                },
                relink: &|target| match target.to_str() {
                    Some(text) => PathBuf::from(&*spelling.for_server(text)),
                    None => target,
                },
                left_out: Vec::new(),
            };
            let copy = self.in_copy(tree);
            self.make_folder(copy.parent().unwrap_or(&copy))?;
            copier.copy(tree, &copy)?;
            linked.extend(copier.left_out.into_iter().map(|it| it.original));
        }
        linked.extend(
            TOOLS_IN_HOME
                .map(|it| self.home.join(it))
                .into_iter()
                .filter(|it| it.exists()),
        );
        // A folder that was left out may be there all the same, for what was named within it.
        let partly_there: Vec<PathBuf> = linked
            .iter()
            .filter(|it| self.in_copy(it).is_dir())
            .cloned()
            .collect();
        let is_new = |folder: &&Path| {
            [&self.home, &self.temporary].iter().any(|it| it == folder) || folder.ends_with("tmp")
        };
        for folder in surrounding
            .into_iter()
            .filter(|it| !is_new(it))
            .chain(partly_there.iter().map(PathBuf::as_path))
        {
            linked.extend(entries_of(folder, MOST_NEIGHBOURS).unwrap_or_default());
        }
        for original in linked {
            // One that is missing can only not be read.
            let _ = self.link(&original);
        }
        Ok(())
    }

    fn link(&self, original: &Path) -> io::Result<()> {
        let copy = self.in_copy(original);
        self.make_folder(copy.parent().unwrap_or(&copy))?;
        if !original.ends_with(".git/objects") {
            return symlink(original, copy);
        }
        // Git then reads the original's objects, and writes new ones here.
        fs::create_dir(&copy)?;
        fs::create_dir(copy.join("pack"))?;
        fs::create_dir(copy.join("info"))?;
        fs::write(
            copy.join("info/alternates"),
            original.as_os_str().as_encoded_bytes(),
        )
    }

    /// With those above it. It fails where a link is on the way, as that may lead to the user's files.
    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let mut on_the_way = folder.ancestors().take_while(|it| *it != self.root);
        match on_the_way.any(Path::is_symlink) {
            true => Err(io::Error::other(format!(
                "{} is behind a link",
                folder.display()
            ))),
            false => fs::create_dir_all(folder),
        }
    }
}

/// Images often keep their program in /usr/src.
fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|it| path.starts_with(it)) && !path.starts_with("/usr/src")
}

/// The nearest folder with a manifest, if that is near, or else the file's own.
fn project_of(file: &Path) -> Option<PathBuf> {
    let has_manifest = |folder: &&Path| {
        ["package.json", "pyproject.toml"]
            .iter()
            .any(|it| folder.join(it).is_file())
    };
    let project = file.ancestors().skip(1).take(3).find(has_manifest);
    project.or(file.parent()).map(Path::to_owned)
}

/// None if there are more than `most`.
fn entries_of(folder: &Path, most: usize) -> Option<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).ok()?.flatten().take(most + 1);
    Some(entries.map(|it| it.path()).collect()).filter(|all: &Vec<_>| all.len() <= most)
}

fn is_small(folder: &Path) -> bool {
    let (mut left, mut waiting) = (MOST_IN_INHERITED, vec![folder.to_owned()]);
    while let Some(folder) = waiting.pop() {
        let Some(entries) = entries_of(&folder, left) else {
            return false;
        };
        left -= entries.len();
        waiting.extend(
            entries
                .into_iter()
                .filter(|it| !it.is_symlink() && it.is_dir()),
        );
    }
    true
}

fn inherited_paths() -> Vec<PathBuf> {
    let ours = own_secrets::variables();
    let mut paths = Vec::new();
    for (name, value) in env::vars_os() {
        let (name, value) = (name.to_string_lossy().into_owned(), value.to_string_lossy());
        let is_the_shells = ["_", "OLDPWD"].contains(&name.as_str()) || name.ends_with("BIN");
        if !is_the_shells && !folders::is_search_path(&name, &value) && !ours.contains(&name) {
            let named = folders::paths_in(&value, Path::new(""));
            paths.extend(named.into_iter().filter(|it| it.is_absolute()));
        }
    }
    paths
}
