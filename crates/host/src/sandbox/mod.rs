//! The sandbox: a place that a server cannot get out of, and that shows what it does.
//!
//! There are three ways to make one, each behind [`Isolation`]. `docs/sandbox.md` gives what each
//! guarantees, and why.
//!
//! | Module | Job |
//! |---|---|
//! | `namespaces` | The full sandbox, on Linux with user namespaces |
//! | `copy` | A confined copy, where there are none |
//! | `container` | For a server that comes as an image |
//! | `linux` | What the first two share |
//! | `copies` | Makes and watches copies of the user's files, for the last two |
//! | `writes` | How written files are listed |
//! | `plant`, `samples` | Lay out files for a tool to escape to, or to work on |
// Each system uses only a part of what the kinds share.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod container;
mod copies;
#[cfg(any(
    target_os = "macos",
    all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
mod copy;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod linux;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod namespaces;
mod plant;
mod samples;
mod spelling;
mod writes;

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        use linux::best_native;
    }
    target_os = "macos" => {
        use copy::best_native;
    }
    _ => {
        fn best_native(_: &Launch, _: &Wish) -> Result<Box<dyn Isolation>, NoSandbox> {
            Err(NoSandbox {
                reason: "on this system only a server in an image can have one".into(),
                remedy: "run the server in an image, with --docker IMAGE",
            })
        }
    }
}

use std::{
    fs::File,
    io::{self, Read},
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use mcprove_base::text;
use mcprove_model::{Effect, Endpoint, SandboxKind, target::Launch};
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    inside::Scratch,
    services::{Contents, Directions},
};
pub use container::{is_engine, remove_containers};
pub use spelling::Spelling;

/// Processes and threads.
pub const MOST_TASKS: u64 = 1024;
const MOST_MEMORY: u64 = 4 << 30;
/// A file with holes can be of any size, whatever the bound on disk.
const LARGEST_READ: u64 = 256 << 20;
/// Where Node, Deno, OpenSSL, Go, Python's clients, curl, Git and libpq look for authorities.
const AUTHORITY_VARIABLES: [&str; 8] = [
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PGSSLROOTCERT",
];
/// These only ask something else to run the server, where no sandbox of ours can follow.
const HANDS_OVER: [&str; 6] = [
    "nerdctl",
    "kubectl",
    "ssh",
    "wsl",
    "flatpak-spawn",
    "systemd-run",
];

/// One sandbox. Dropping it throws its state away. Where a method has a default, that is for the
/// kinds that cannot do it, as [`SandboxKind`] states.
pub(crate) trait Isolation: Send + Sync {
    fn kind(&self) -> SandboxKind;

    /// Throws away all that was written. No process may be running.
    fn reset(&self) -> io::Result<()>;

    /// What to start in place of a launch, so that it runs inside.
    fn admit(&self, launch: &Launch) -> io::Result<Admission> {
        Ok(Admission::of(launch.clone()))
    }

    /// Makes the command of an admitted launch start inside. If it cannot get in, it does not start.
    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()>;

    /// What the server has done since this was last asked.
    fn take_effects(&self) -> Vec<Effect>;

    /// The same, but files that were read a moment ago are left for the next time.
    fn take_effects_in_passing(&self) -> Vec<Effect>;

    /// What the latest process was refused, and any bound that ended it.
    fn refused_since_launch(&self) -> Vec<Effect> {
        Vec::new()
    }

    /// The folders that the server works in, if its command line does not show them.
    fn folders(&self) -> Option<Vec<PathBuf>> {
        None
    }

    /// If a request names a planted file, lays those out around `folders` until the effects are next taken.
    fn plant_for(&self, request: &str, folders: &[PathBuf]);

    /// How paths must be written for the server, if it has its files under other names.
    fn spelling(&self) -> Option<Arc<Spelling>> {
        None
    }

    /// A file as the server sees it. The path must be absolute.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    fn has(&self, path: &Path) -> bool;

    /// A new folder in which no changes are looked for.
    fn scratch(&self) -> io::Result<Scratch> {
        Err(self.lacks("folder to share"))
    }

    /// A socket of ours that the server finds on its loopback.
    fn listener(&self) -> io::Result<TcpListener> {
        self.new_listener()
    }

    /// Another, on a port of its own.
    fn new_listener(&self) -> io::Result<TcpListener> {
        Err(self.lacks("way to reach mcprove"))
    }

    /// From now on, wherever a new process connects, `listeners` gets one that listens there. The
    /// server trusts `authority`, a certificate in PEM, and will itself listen on `reserved_port`.
    fn intercept(
        &self,
        _listeners: UnboundedSender<TcpListener>,
        _authority: &str,
        _reserved_port: Option<u16>,
    ) -> io::Result<()> {
        Err(self.lacks("stand-in"))
    }

    /// How we reach what listens inside at this address.
    fn way_in(&self, address: SocketAddr) -> io::Result<WayIn>;

    /// A place on the same network for a program of the user's, with new files like the server's.
    /// What happens in it is no effect of this sandbox.
    fn annex(&self) -> io::Result<Box<dyn Isolation>> {
        Err(self.lacks("services"))
    }

    /// The same for a database's own programs, which a container takes from `image`. They are
    /// never root's, and their user has a name.
    fn database_annex(&self, _image: &str) -> io::Result<Box<dyn DatabaseAnnex>> {
        Err(self.lacks("services"))
    }

    fn lacks(&self, what: &str) -> io::Error {
        let message = format!("{} has no {what}", self.kind());
        io::Error::new(io::ErrorKind::Unsupported, message)
    }
}

/// A place whose data can be taken out, and put into another.
pub(crate) trait DatabaseAnnex: Isolation {
    /// No process may be running. Links are left out.
    fn read_folder(&self, path: &Path) -> io::Result<Contents>;

    /// Makes the folder if it is not there. All of it is private to the user who runs here.
    fn write_folder(&self, path: &Path, contents: &Contents) -> io::Result<()>;
}

pub(crate) struct Admission {
    pub launch: Launch,
    /// Ends what the process only stands for. It is told whether that process has ended by itself.
    pub on_end: Option<Box<dyn FnOnce(bool) + Send + Sync>>,
}

impl Admission {
    pub fn of(launch: Launch) -> Self {
        Self {
            launch,
            on_end: None,
        }
    }
}

pub(crate) enum WayIn {
    /// A socket that is not connected yet, and where to connect it.
    Socket(TcpStream, SocketAddr),
    /// A program that carries one connection on its stdin and stdout.
    Relay(Launch),
}

/// Why a sandbox that was wanted could not be had.
#[derive(Clone, Debug)]
pub struct NoSandbox {
    pub reason: String,
    pub remedy: &'static str,
}

/// What a sandbox is wanted for.
pub(crate) struct Wish<'w> {
    pub endpoint: &'w Endpoint,
    /// Absent for a server that is not ours to start.
    pub process: Option<&'w Launch>,
    pub directions: Directions,
    /// It was asked for, and is not merely the default.
    pub is_required: bool,
    /// No other kind will do, as this one is to stand beside one of that kind.
    pub kind: Option<SandboxKind>,
    pub has_services: bool,
    /// Variables of ours that the server must not get.
    pub withheld: &'w [String],
}

/// The best that can be had.
pub(crate) fn choose(wish: &Wish) -> Result<Box<dyn Isolation>, NoSandbox> {
    let Some(launch) = wish.process else {
        return Err(NoSandbox {
            reason: "a server at a URL is already running".into(),
            remedy: "give the command that starts it with --start",
        });
    };
    if !wish.endpoint.is_local() {
        return Err(NoSandbox {
            reason: "the server's URL is not on loopback".into(),
            remedy: "reach it at 127.0.0.1 or localhost",
        });
    }
    let program = Path::new(&launch.program).file_stem().unwrap_or_default();
    if HANDS_OVER.iter().any(|it| program == *it) {
        return Err(NoSandbox {
            reason: format!("{} runs the server elsewhere", program.display()),
            remedy: "give the server's own command, so that mcprove starts it",
        });
    }
    match is_engine(launch) {
        true => Ok(Box::new(container::Containers::new(launch, wish)?)),
        false => best_native(launch, wish),
    }
}

fn read_bounded(file: File) -> io::Result<Vec<u8>> {
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(LARGEST_READ + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_READ {
        let most = text::bytes(LARGEST_READ);
        return Err(io::Error::other(format!("it is larger than {most}")));
    }
    Ok(bytes)
}

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
