//! One pattern of an `effects` expectation.

use std::{
    env, fmt,
    path::{Component, Path, PathBuf},
};

use globset::{GlobBuilder, GlobMatcher};

pub struct Pattern {
    /// Taken as it is, whatever characters it holds.
    start: PathBuf,
    rest: String,
    glob: Option<GlobMatcher>,
    /// Where it names a link, a write through that shows here.
    link_target: Option<PathBuf>,
}

impl Pattern {
    /// `*` stays within one folder, and `**` does not.
    pub fn of_names(written: &str) -> Self {
        let glob = GlobBuilder::new(written).literal_separator(true).build();
        Self {
            start: PathBuf::new(),
            rest: written.to_owned(),
            glob: glob.ok().map(|glob| glob.compile_matcher()),
            link_target: None,
        }
    }

    /// The sandbox reports real paths, so the part before the first wildcard is resolved to one.
    pub fn of_files(written: &str) -> Self {
        let path = match (written.strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => env::current_dir().unwrap_or_default().join(written),
        };
        let (mut start, mut parts) = (PathBuf::new(), path.components().peekable());
        while let Some(part) = parts.next_if(|part| is_plain(&start, part)) {
            start = start.canonicalize().unwrap_or(start);
            match part {
                Component::ParentDir => _ = start.pop(),
                _ => start.push(part),
            }
        }
        let rest = Self::of_names(&parts.collect::<PathBuf>().to_string_lossy());
        Self {
            link_target: start.canonicalize().ok(),
            start,
            ..rest
        }
    }

    pub fn matches(&self, subject: &str) -> bool {
        let starts = std::iter::once(&self.start).chain(&self.link_target);
        let mut rests = starts.filter_map(|start| Path::new(subject).strip_prefix(start).ok());
        rests.any(|rest| {
            let is_below = !rest.as_os_str().is_empty();
            rest == Path::new(&self.rest)
                || (is_below && self.glob.as_ref().is_some_and(|glob| glob.is_match(rest)))
        })
    }
}

/// It has no wildcard, or something is called just that.
fn is_plain(folder: &Path, part: &Component) -> bool {
    let name = part.as_os_str().to_string_lossy();
    !name.contains(['*', '?']) && (!name.contains(['[', '{']) || folder.join(part).exists())
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rest.as_str() {
            "" => self.start.display().fmt(f),
            rest => self.start.join(rest).display().fmt(f),
        }
    }
}
