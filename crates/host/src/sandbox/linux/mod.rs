//! What the two kinds of sandbox on Linux share.
//!
//! | File | Job |
//! |---|---|
//! | `landlock`, `seccomp` | The two ways in which a process limits itself |
//! | `caller` | Reads the arguments of a call that seccomp has reported |
//! | `heard` | Keeps what those calls showed, until that is asked for |
//! | `porter` | Stands between mcprove and a server, so that the server ends with mcprove |
//! | `names` | Answers look-ups, where a stand-in is wanted |
//! | `sys` | The calls that the standard library lacks |

pub mod caller;
pub mod heard;
pub mod landlock;
pub mod names;
pub mod porter;
pub mod seccomp;
pub mod sys;

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use mcprove_base::text;
use mcprove_model::{SandboxKind, target::Launch};

pub use super::MOST_TASKS;
use super::{
    AUTHORITY_VARIABLES, Isolation, MOST_MEMORY, NoSandbox, Wish, copy::ConfinedCopy,
    namespaces::Namespaces,
};

/// How many addresses the stand-in answers for.
pub const MOST_DECOYS: usize = 200;
const BETWEEN_COUNTS: Duration = Duration::from_millis(100);

const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];

/// The full sandbox, or else a confined copy.
pub fn best_native(launch: &Launch, wish: &Wish) -> Result<Box<dyn Isolation>, NoSandbox> {
    if wish.kind == Some(SandboxKind::Copy) {
        return Ok(Box::new(ConfinedCopy::new(launch)?));
    }
    let why = match Namespaces::new(launch, wish.directions.clone()) {
        Ok(full) => return Ok(Box::new(full)),
        Err(why) if wish.kind.is_some() => return Err(why),
        Err(why) => why,
    };
    let no_copy = match wish.has_services {
        true => "a confined copy runs no services".to_owned(),
        false => match ConfinedCopy::new(launch) {
            Ok(copy) => return Ok(Box::new(copy)),
            Err(other) => other.reason,
        },
    };
    Err(NoSandbox {
        reason: format!("{}, and {no_copy}", why.reason),
        remedy: why.remedy,
    })
}

/// Makes a server trust the certificates in a file, and use no proxy.
pub fn trust_authority(command: &mut Command, file: &Path) {
    command.envs(AUTHORITY_VARIABLES.map(|name| (name, file)));
    for name in PROXY_VARIABLES {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
}

/// Calls `hear` for each report, until the process tree has ended or `exceeded_bound` names a bound.
pub fn watch_tree(
    reports: &OwnedFd,
    lifeline: &OwnedFd,
    hear: impl Fn(),
    exceeded_bound: impl Fn() -> io::Result<Option<String>>,
) -> io::Result<Option<String>> {
    let (mut counted, mut reports) = (Instant::now(), reports.as_raw_fd());
    loop {
        let patience = BETWEEN_COUNTS.as_millis() as _;
        let [report, ended] = sys::poll([reports, lifeline.as_raw_fd()], patience)?;
        if ended != 0 {
            return Ok(None);
        } else if report & libc::POLLIN != 0 {
            hear();
        } else if report != 0 {
            // The server has ended, and its porter is about to. `poll` skips a negative number.
            reports = -1;
        }
        if counted.elapsed() >= BETWEEN_COUNTS {
            if let Some(bound) = exceeded_bound()? {
                return Ok(Some(bound));
            }
            counted = Instant::now();
        }
    }
}

/// `processes` are folders of /proc. `other_bytes` is memory that none of them shows.
pub fn exceeded_bound(
    processes: impl Iterator<Item = PathBuf>,
    other_bytes: u64,
) -> Option<String> {
    let (mut tasks, mut kilobytes) = (0, other_bytes / 1024);
    for process in processes {
        let status = Status::of(&process);
        tasks += status.number("Threads").unwrap_or(1);
        let kinds = ["RssAnon", "RssShmem", "VmSwap"].into_iter();
        kilobytes += kinds.filter_map(|key| status.number(key)).sum::<u64>();
        // A tree that keeps forking would keep this loop going.
        if tasks > MOST_TASKS {
            return Some(format!("{MOST_TASKS} processes and threads"));
        }
    }
    (kilobytes * 1024 > MOST_MEMORY).then(|| format!("{} of memory", text::bytes(MOST_MEMORY)))
}

/// What /proc says of a process. That is nothing, once it has gone.
pub struct Status(String);

impl Status {
    pub fn of(process: &Path) -> Self {
        let bytes = fs::read(process.join("status")).unwrap_or_default();
        Self(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        let mut lines = self.0.lines();
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        value.split_whitespace().next()?.parse().ok()
    }
}

pub struct Listening {
    pub port: u16,
    pub inode: u64,
}

/// From a table such as `/proc/net/tcp`, in which they come before all other sockets.
pub fn listening_sockets(table: &str) -> impl Iterator<Item = Listening> + use<> {
    const LISTENING: &str = "0A";
    let lines = File::open(table)
        .into_iter()
        .flat_map(|it| BufReader::new(it).lines());
    lines.skip(1).map_while(|line| {
        let line = line.ok()?;
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else {
            return None;
        };
        Some(Listening {
            port: u16::from_str_radix(local.rsplit(':').next()?, 16).ok()?,
            inode: inode.parse().ok()?,
        })
    })
}
