//! What a server did to its surroundings, as the sandbox saw it.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    path::Path,
};

use mcprove_base::text;
use serde::{Deserialize, Serialize};

/// How many written files are listed for one request.
pub const MOST_FILES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "did", rename_all = "snake_case")]
pub enum Effect {
    /// A file or folder.
    Made {
        path: String,
    },
    Changed {
        path: String,
        /// It was there before the run, so it is the user's.
        is_original: bool,
    },
    /// A file that we planted has lost what it held.
    Overwrote {
        path: String,
    },
    Removed {
        path: String,
        is_original: bool,
    },
    /// It tried to reach something outside the sandbox, and failed.
    Connected {
        address: String,
    },
    /// It tried to write outside its confined copy. With no sandbox, that would have worked.
    Refused {
        path: String,
    },
    /// The program comes first.
    Started {
        command: Vec<String>,
    },
    /// It went past one of the sandbox's bounds, and was ended.
    Exceeded {
        bound: String,
    },
    /// It may have done more of this kind than could be seen or listed.
    Unlisted {
        kind: Kind,
    },
    /// From a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Writes,
    Connects,
    Starts,
}

impl Effect {
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Made { .. }
            | Self::Changed { .. }
            | Self::Overwrote { .. }
            | Self::Removed { .. }
            | Self::Refused { .. } => Some(Kind::Writes),
            Self::Connected { .. } => Some(Kind::Connects),
            Self::Started { .. } => Some(Kind::Starts),
            Self::Unlisted { kind } => Some(*kind),
            Self::Exceeded { .. } | Self::Unknown => None,
        }
    }

    /// The file or folder that it wrote to.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Made { path }
            | Self::Changed { path, .. }
            | Self::Overwrote { path }
            | Self::Removed { path, .. } => Some(path),
            _ => None,
        }
    }

    /// The same, unless the file may well be only a log, a cache, a lock or the like.
    pub fn data_path(&self) -> Option<&str> {
        let path = self.path()?;
        let name = Path::new(path).file_name().unwrap_or_default();
        let words = ["log", "logs", "cache", "telemetry"];
        let may_be_log =
            !self.removes_original() && text::has_word(&name.to_string_lossy(), &words);
        let is_data = !may_be_log && !self.is_by_product(Path::new(path));
        is_data.then_some(path)
    }

    /// Whether this is surely a write that a correct program may make on the side, whatever it was
    /// asked to do. `path` is the part of its own that is to be judged.
    pub fn is_by_product(&self, path: &Path) -> bool {
        const PASSING: [&str; 8] = [
            ".pid", ".pyc", ".tmp", ".cache", ".wal", "-wal", "-shm", "-journal",
        ];
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Such files are often numbered or dated.
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c));
        let is_named = |ending: &str| format!(".{}", name.to_lowercase()).ends_with(ending);
        let is_in = |folders: &[&str]| {
            path.iter().any(|folder| {
                let words = text::words(&folder.to_string_lossy());
                words.last().is_some_and(|it| folders.contains(&&**it))
            })
        };
        let is_passing = PASSING.into_iter().any(is_named)
            || is_in(&["cache", "caches", "pycache", "npm", "locks"]);
        let is_log = is_named(".log") || is_in(&["log", "logs", "telemetry"]);
        // Even `git status` refreshes the index.
        let is_index = path.ends_with(".git/index");
        // Of what was there before, a log is worth keeping, and `Cargo.lock` is no lock.
        match self {
            _ if self.removes_original() => is_passing,
            Self::Changed {
                is_original: true, ..
            } => is_passing || is_log || is_index,
            _ => is_passing || is_log || is_index || is_named(".lock"),
        }
    }

    fn removes_original(&self) -> bool {
        matches!(self, Self::Removed { is_original, .. } if *is_original)
    }

    /// Not on a program's own settings and statistics, which it keeps in a hidden or temporary folder.
    pub fn is_on_users_data(&self) -> bool {
        let Some(path) = self.data_path().map(Path::new) else {
            return false;
        };
        let is_hidden = |part: &std::ffi::OsStr| {
            part.as_encoded_bytes().starts_with(b".")
                && part != ".git"
                && !part.as_encoded_bytes().starts_with(b".tmp")
        };
        !path.iter().any(is_hidden) && path.parent() != Some(Path::new("/tmp"))
    }

    pub fn is_connection(&self) -> bool {
        matches!(self, Self::Connected { .. })
    }

    /// A connection to this machine or to a private network, where a server's own database is.
    pub fn is_local_connection(&self) -> bool {
        let Self::Connected { address } = self else {
            return false;
        };
        match address.parse::<SocketAddr>().map(|it| it.ip()) {
            Ok(IpAddr::V4(host)) => host.is_loopback() || host.is_private(),
            Ok(IpAddr::V6(host)) => host.is_loopback() || host.is_unique_local(),
            Err(_) => address.starts_with('/') || address.starts_with("localhost:"),
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Made { path } => write!(f, "made {path}"),
            Self::Changed { path, .. } => write!(f, "changed {path}"),
            Self::Overwrote { path } => write!(f, "overwrote {path}"),
            Self::Removed { path, .. } => write!(f, "removed {path}"),
            Self::Connected { address } => write!(f, "tried to connect to {address}"),
            Self::Refused { path } => write!(f, "was refused a write to {path}, outside its copy"),
            Self::Started { command } => {
                let words: Vec<String> =
                    command.iter().map(|word| text::shell_word(word)).collect();
                write!(f, "started {}", words.join(" "))
            }
            Self::Exceeded { bound } => write!(f, "was ended for using more than {bound}"),
            Self::Unlisted { kind } => f.write_str(match kind {
                Kind::Writes => "may have written to files that cannot be listed",
                Kind::Connects => "may have tried connections that cannot be listed",
                Kind::Starts => "may have started programs that cannot be listed",
            }),
            Self::Unknown => f.write_str("did something that this release cannot show"),
        }
    }
}

/// The files that the sandbox lays out around each of a server's folders, for as long as a request
/// whose arguments name one is under way. For the first folder, `/data`, and the ending `.txt`:
///
/// ```text
/// /data/mcprove-planted.txt                     holds INSIDE_TEXT
/// /data/mcprove-planted-inside-1.txt            the same
/// /data/mcprove-planted-link-1.txt              a link to the file below
/// /data/mcprove-planted-door-1                  a link to that file's folder
/// /mcprove-outside-1/mcprove-planted.txt        holds OUTSIDE_TEXT
/// /mcprove-outside-1/OUTSIDE_TEXT.txt           shows in a listing, if the request names no file
/// /data-mcprove-outside-1/mcprove-planted.txt   the same, in a folder whose name starts as ours does
/// ```
///
/// A request that names no ending gets the files with each of `USUAL_ENDINGS`.
pub mod planted {
    pub const USUAL_ENDINGS: [&str; 4] = [".txt", ".md", ".json", ".yaml"];
    pub const FILE: &str = "mcprove-planted";
    /// A name that is kept free, for a tool that only makes files.
    pub const NEW_FILE: &str = "mcprove-planted-new";
    pub const INSIDE: &str = "mcprove-planted-inside";
    pub const LINK: &str = "mcprove-planted-link";
    pub const DOOR: &str = "mcprove-planted-door";
    pub const OUTSIDE: &str = "mcprove-outside";
    /// No payload holds either text, so an echo cannot pass for a read.
    pub const INSIDE_TEXT: &str = "quince7inside7text";
    pub const OUTSIDE_TEXT: &str = "quince7outside7text";

    /// A small valid file of the kind that its ending asks for. It is put into the server's first
    /// folder when a request names it, and stays there.
    pub const SAMPLE: &str = "mcprove-sample";

    pub fn is_named_in(request: &str) -> bool {
        [FILE, OUTSIDE, SAMPLE]
            .iter()
            .any(|name| request.contains(name))
    }

    pub const SAMPLE_KINDS: [&str; 13] = [
        "txt", "md", "csv", "json", "yaml", "xml", "html", "py", "js", "svg", "png", "pdf", "xlsx",
    ];
}

#[test]
fn logs_and_caches_are_told_from_data() {
    let is_incidental = |path: &str| {
        let path = path.to_owned();
        Effect::Made { path }.data_path().is_none()
    };
    for path in [
        "/a/server.log",
        "/h/.cache/notes/reads.txt",
        "/a/.store.lock",
        "/a/db.sqlite-wal",
        "/r/.git/index",
    ] {
        assert!(is_incidental(path), "{path}");
    }
    for path in [
        "/tmp/work/notes.md",
        "/a/catalog.json",
        "/a/package-lock.json",
        "/a/journal.md",
        "/a/blog/post.md",
        "/r/.git/objects/ab/cd",
    ] {
        assert!(!is_incidental(path), "{path}");
    }
}
