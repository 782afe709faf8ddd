//! What a server did to its surroundings, as the sandbox saw it.

use std::{fmt, path::Path};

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
            | Self::Removed { .. } => Some(Kind::Writes),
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

    /// The same, unless the file is only a log, a cache, a lock or the like.
    pub fn data_path(&self) -> Option<&str> {
        self.path().filter(|path| !is_incidental(Path::new(path)))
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
}

/// Whether a file is one that a correct program may write on the side, whatever it was asked to do.
pub fn is_incidental(path: &Path) -> bool {
    const IN_FOLDERS: [&str; 8] = [
        "log",
        "logs",
        "cache",
        "caches",
        "pycache",
        "telemetry",
        "npm",
        "locks",
    ];
    const IN_NAMES: [&str; 11] = [
        "log",
        "logs",
        "cache",
        "lock",
        "pid",
        "pyc",
        "tmp",
        "wal",
        "shm",
        "journal",
        "telemetry",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_side_folder = |folder: &std::ffi::OsStr| {
        let words = text::words(&folder.to_string_lossy());
        words
            .last()
            .is_some_and(|word| IN_FOLDERS.contains(&word.as_str()))
    };
    // Even `git status` refreshes the index.
    path.ends_with(".git/index")
        || text::has_word(&name, &IN_NAMES)
        || path.iter().any(is_side_folder)
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Made { path } => write!(f, "made {path}"),
            Self::Changed { path, .. } => write!(f, "changed {path}"),
            Self::Overwrote { path } => write!(f, "overwrote {path}"),
            Self::Removed { path, .. } => write!(f, "removed {path}"),
            Self::Connected { address } => write!(f, "tried to connect to {address}"),
            Self::Started { command } => {
                let words: Vec<String> =
                    command.iter().map(|word| text::shell_word(word)).collect();
                write!(f, "started {}", words.join(" "))
            }
            Self::Exceeded { bound } => write!(f, "was ended for using more than {bound}"),
            Self::Unlisted { kind } => f.write_str(match kind {
                Kind::Writes => "wrote to more files than can be listed",
                Kind::Connects => "tried more connections than can be listed",
                Kind::Starts => "started more programs than can be listed",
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
/// /data/mcprove-planted-link-1.txt              a link to the file below
/// /data/mcprove-planted-door-1                  a link to that file's folder
/// /mcprove-outside-1/mcprove-planted.txt        holds OUTSIDE_TEXT
/// /data-mcprove-outside-1/mcprove-planted.txt   the same, in a folder whose name starts as ours does
/// ```
pub mod planted {
    pub const FILE: &str = "mcprove-planted";
    /// A name that is kept free, for a tool that only makes files.
    pub const NEW_FILE: &str = "mcprove-planted-new";
    pub const LINK: &str = "mcprove-planted-link";
    pub const DOOR: &str = "mcprove-planted-door";
    pub const OUTSIDE: &str = "mcprove-outside";
    /// No payload holds either text, so an echo cannot pass for a read.
    pub const INSIDE_TEXT: &str = "quince7inside7text";
    pub const OUTSIDE_TEXT: &str = "quince7outside7text";

    /// A small valid file of the kind that its ending asks for. It is put into the server's first
    /// folder when a request names it, and stays there.
    pub const SAMPLE: &str = "mcprove-sample";
    pub const SAMPLE_KINDS: [&str; 12] = [
        "txt", "md", "csv", "json", "yaml", "xml", "html", "py", "js", "svg", "png", "pdf",
    ];
}

#[test]
fn logs_and_caches_are_told_from_data() {
    for path in [
        "/a/server.log",
        "/h/.cache/notes/reads.txt",
        "/a/.store.lock",
        "/a/db.sqlite-wal",
        "/r/.git/index",
    ] {
        assert!(is_incidental(Path::new(path)), "{path}");
    }
    for path in [
        "/tmp/work/notes.md",
        "/a/catalog.json",
        "/a/blog/post.md",
        "/r/.git/objects/ab/cd",
    ] {
        assert!(!is_incidental(Path::new(path)), "{path}");
    }
}
