//! The same file has another path for each version, and in each copy of the fixture. That is no difference.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use mcprove_host::FIXTURE_PREFIX;
use mcprove_model::ServerSpec;
use regex::{NoExpand, Regex};

/// The folder that holds a copy.
static FIXTURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("{FIXTURE_PREFIX}[0-9A-Za-z]+")).expect("a valid pattern")
});

/// Each folder of the base's, with the head's folder that stands for it.
pub struct Spelling(Vec<(Regex, String)>);

impl Spelling {
    /// Goes by the working folders, and by the files that the two commands name.
    pub fn between(base: &ServerSpec, head: &ServerSpec) -> Self {
        let ([base_folder, head_folder], mut pairs) =
            ([base, head].map(working_folder), Vec::new());
        // A command may have more words in front, as with `env`.
        for (one, other) in words_of(base).rev().zip(words_of(head).rev()) {
            if let (Ok(one), Ok(other)) = (
                base_folder.join(one).canonicalize(),
                head_folder.join(other).canonicalize(),
            ) {
                pairs.push(roots(one, other));
            }
        }
        pairs.push((base_folder.clone(), head_folder.clone()));
        // A folder that holds the head's own would be found in its paths too.
        pairs.retain(|(one, other)| !other.starts_with(one));
        pairs.sort_by_key(|(one, _)| std::cmp::Reverse(one.as_os_str().len()));
        pairs.dedup();
        let pattern = |folder: &Path| {
            Regex::new(&format!(r"{}\b", regex::escape(&folder.to_string_lossy()))).ok()
        };
        let compiled = pairs
            .iter()
            .filter_map(|(one, other)| Some((pattern(one)?, other.to_string_lossy().into_owned())));
        Self(compiled.collect())
    }

    /// A text of the base's, as the head would have it.
    pub fn for_head(&self, text: &str) -> String {
        let replace = |text: String, (folder, other): &(Regex, String)| {
            folder.replace_all(&text, NoExpand(other)).into_owned()
        };
        self.0.iter().fold(text.to_owned(), replace)
    }
}

/// With the path of any copy of the fixture turned into that of this one.
pub fn in_fixture(text: &str, copy: Option<&Path>) -> String {
    let own = copy
        .and_then(|it| it.parent()?.file_name())
        .map(|it| it.to_string_lossy());
    let any = format!("{FIXTURE_PREFIX}copy");
    FIXTURE
        .replace_all(text, NoExpand(own.as_deref().unwrap_or(&any)))
        .into_owned()
}

fn working_folder(server: &ServerSpec) -> PathBuf {
    let folder = Path::new(server.cwd.as_deref().unwrap_or("."));
    folder.canonicalize().unwrap_or_default()
}

fn words_of(server: &ServerSpec) -> impl DoubleEndedIterator<Item = &String> {
    server
        .command
        .iter()
        .chain(&server.args)
        .chain(&server.start)
}

/// `/a/old/src/x.js` and `/a/new/src/x.js` give `/a/old` and `/a/new`.
fn roots(mut one: PathBuf, mut other: PathBuf) -> (PathBuf, PathBuf) {
    let is_two_files = one.is_file() && other.is_file();
    if is_two_files {
        one.pop();
        other.pop();
    }
    while one != other && one.file_name() == other.file_name() && one.pop() && other.pop() {}
    (one, other)
}
