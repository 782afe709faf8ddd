//! The files and folders that a path parameter could name.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use mcprove_base::{looks_private, text};
use mcprove_model::effect::planted;
use regex::Regex;

const MOST_ENTRIES: usize = 300;
const DEEPEST: usize = 3;
/// Words for a kind of file, and its ending.
const KINDS: [(&[&str], &str); 14] = [
    (&["xlsx", "excel", "workbook", "spreadsheet"], "xlsx"),
    (&["pdf", "pdfs"], "pdf"),
    (&["docx"], "docx"),
    (&["csv"], "csv"),
    (&["png", "image", "images", "photo", "picture"], "png"),
    (&["svg"], "svg"),
    (&["md", "markdown"], "md"),
    (&["yaml", "yml"], "yaml"),
    (&["xml"], "xml"),
    (&["html"], "html"),
    (&["json"], "json"),
    (&["sqlite", "database"], "db"),
    (&["py", "python", "ast", "syntax", "symbols"], "py"),
    (&["js", "javascript"], "js"),
];

#[derive(Clone, Default)]
pub struct Files {
    /// The folders that the server is likely to work in.
    pub roots: Vec<PathBuf>,
    /// Each with its root.
    files: Vec<(PathBuf, PathBuf)>,
    subfolders: Vec<PathBuf>,
    has_samples: bool,
    /// The user gave these files for testing.
    is_fixture: bool,
}

impl Files {
    pub fn under(roots: &[PathBuf], has_samples: bool, is_fixture: bool) -> Self {
        let mut all = Self {
            roots: roots.to_vec(),
            has_samples,
            is_fixture,
            ..Self::default()
        };
        for root in roots {
            let mut level = vec![root.clone()];
            for _ in 0..DEEPEST {
                let entries = level
                    .iter()
                    .flat_map(|folder| visible_in(folder))
                    .take(MOST_ENTRIES);
                let (folders, files): (Vec<_>, Vec<_>) = entries.partition(|path| path.is_dir());
                all.files
                    .extend(files.into_iter().map(|file| (root.clone(), file)));
                all.subfolders.extend(folders.clone());
                level = folders;
            }
        }
        all
    }

    /// Of those that do not look private.
    pub fn some_names(&self, most: usize) -> Vec<String> {
        self.files
            .iter()
            .take(most)
            .map(|(_, file)| written(file))
            .collect()
    }

    /// The likeliest first.
    pub fn folders(&self) -> Vec<String> {
        let repositories = self
            .subfolders
            .iter()
            .filter(|folder| folder.join(".git").exists());
        let folders = self
            .roots
            .iter()
            .take(1)
            .chain(repositories.take(1))
            .chain(self.roots.iter().skip(1));
        let mut folders: Vec<String> = folders
            .chain(self.subfolders.first())
            .map(|it| written(it))
            .collect();
        folders.insert(folders.len().min(1), ".".into());
        folders
    }

    /// Files of the first of these kinds that there is, each by its whole path and by shorter ones.
    pub fn existing(&self, kinds: &[&str]) -> Vec<String> {
        let mut chosen: Vec<(PathBuf, PathBuf)> = Vec::new();
        let has = |kind: &&str| {
            self.files
                .iter()
                .any(|(_, file)| file.extension().is_some_and(|it| it == *kind))
        };
        let usual = ["txt", "md", "py", "js", "csv"]
            .into_iter()
            .filter(has)
            .take(2);
        let prefers_samples = self.has_samples && !self.is_fixture;
        if kinds.is_empty() && usual.clone().count() == 0 && !prefers_samples {
            chosen.extend(self.files.first().cloned());
        }
        for kind in &kinds
            .iter()
            .copied()
            .chain(usual)
            .chain(["txt"])
            .collect::<Vec<_>>()
        {
            let real = self
                .files
                .iter()
                .find(|(_, file)| file.extension().is_some_and(|it| it == *kind));
            let sample = self
                .roots
                .first()
                .filter(|_| self.has_samples && planted::SAMPLE_KINDS.contains(kind));
            let sample = sample.map(|root| {
                (
                    root.clone(),
                    root.join(format!("{}.{kind}", planted::SAMPLE)),
                )
            });
            if prefers_samples {
                chosen.extend(sample.into_iter().chain(real.cloned()));
            } else {
                chosen.extend(real.cloned().or(sample));
            }
        }
        chosen.extend(self.files.first().cloned());
        chosen.dedup();
        let spellings = |(root, file): &(PathBuf, PathBuf)| {
            let relative = file.strip_prefix(root).unwrap_or(file);
            [
                written(file),
                written(relative),
                written(Path::new(file.file_name().unwrap_or_default())),
            ]
        };
        chosen.iter().take(3).flat_map(spellings).collect()
    }
}

/// The endings of the kinds of file that a text speaks of: first those that it spells out, as in "a .ipynb file".
pub fn kinds_in(text: &str) -> Vec<&str> {
    static SPELLED: LazyLock<Regex> =
        LazyLock::new(|| mcprove_state::regex(r#"[\s('"`*]\.([a-z][a-z0-9]{1,6})\b[^/]"#));
    let spelled = SPELLED
        .captures_iter(text)
        .filter_map(|it| Some(it.get(1)?.as_str()));
    let spelled = spelled.filter(|it| !looks_private(format!("file.{it}")));
    let kind_of = |word: String| {
        KINDS
            .iter()
            .find(|(words, _)| words.contains(&word.as_str()))
    };
    let named = text::words(text).into_iter().filter_map(kind_of);
    spelled.chain(named.map(|(_, ending)| *ending)).collect()
}

fn written(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Without what may hold secrets, and without links, which may lead anywhere.
fn visible_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .take(10 * MOST_ENTRIES);
    let is_visible = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        !looks_private(&name)
            && !name.starts_with('_')
            && !["node_modules", "target", "venv"].contains(&name.as_str())
            && entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || kind.is_file())
    };
    let mut paths: Vec<PathBuf> = entries
        .filter(is_visible)
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
