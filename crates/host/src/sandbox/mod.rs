//! The sandbox: a copy of the machine that a server cannot get out of, and that shows what it does.
//!
//! It is made of Linux's namespaces, and needs no privilege. `docs/sandbox.md` gives what it
//! guarantees, and why.
//!
//! | File | Job |
//! |---|---|
//! | `plan` | Works out how to lay a throwaway layer over every folder |
//! | `build` | Makes the namespaces and mounts, once for each fresh state |
//! | `enter` | Takes each new process of the server inside |
//! | `filter` | The system calls that are refused or reported |
//! | `landlock` | Keeps what is run and written below the sandbox's root |
//! | `watch` | Hears those reports, and holds the server to its bounds |
//! | `heard` | Keeps what it heard, until that is asked for |
//! | `changes` | Reads from the layers which files were written |
//! | `plant` | Lays out files for a confined tool to escape to |
//! | `samples` | Small valid files, for a server that has none to work on |
//! | `sockets` | Makes sockets of ours on the sandbox's network |
//! | `routes` | Leads addresses of other machines to its loopback |
//! | `decoys`, `names` | Lead every connection to the stand-in upstream, where one is wanted |
//! | `annex` | Gives a service files of its own, on the same network |
//! | `sys` | The calls that the standard library lacks |

mod annex;
mod build;
mod changes;
mod decoys;
mod enter;
mod filter;
mod heard;
mod landlock;
mod names;
mod plan;
mod plant;
mod routes;
mod samples;
mod sockets;
mod sys;
mod watch;

use crate::OFFLINE;
use std::{
    fs,
    io::{self, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use build::{Files, Network};
use changes::Changes;
use decoys::Decoys;
use heard::Heard;
use mcprove_base::{lock, text};
use mcprove_model::{Effect, effect::planted, target::Launch};
use plant::Planted;
use socket2::{Domain, Type};
use sockets::Sockets;
use tokio::sync::mpsc::UnboundedSender;

use crate::{folders, inside::Scratch, services::Directions};

/// No changes are looked for in /dev.
const AUTHORITY_FILE: &str = "/dev/mcprove-ca.pem";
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
const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];

/// A file with holes can be of any size, whatever the bound on disk.
const LARGEST_READ: u64 = 256 << 20;

const A_MOMENT: Duration = Duration::from_millis(10);

pub struct Sandbox {
    /// The folders that must be writable.
    writable: Vec<PathBuf>,
    /// Those that the server is likely to work in.
    served: Vec<PathBuf>,
    directions: Arc<Directions>,
    additions: Vec<plan::Addition>,
    /// Its processes run as `nobody`.
    leaves_root: bool,
    network: Arc<Network>,
    sockets: Arc<Sockets>,
    /// With the certificate, in PEM, of the authority that vouches for them.
    decoys: OnceLock<(Arc<Decoys>, String)>,
    state: Mutex<State>,
    heard: Arc<Mutex<Heard>>,
}

/// All that a reset throws away.
struct State {
    files: Arc<Files>,
    changes: Changes,
    planted: Planted,
    /// When the effects were last taken, unless a process has been launched since.
    taken_at: Option<Instant>,
}

impl State {
    fn new(files: Files, served: &[PathBuf]) -> Self {
        let files = Arc::new(files);
        Self {
            changes: Changes::new(files.clone(), served.to_vec()),
            taken_at: None,
            planted: Planted::new(files.clone()),
            files,
        }
    }
}

impl Sandbox {
    /// The error says which part could not be set up.
    pub fn new(launch: &Launch, directions: Directions) -> io::Result<Self> {
        let (writable, served) = (folders::writable(launch), folders::served(launch));
        let mut additions = Vec::new();
        if !directions.names.is_empty() {
            let line = format!("127.0.0.1 {}\n", directions.names.join(" "));
            additions.push(("/etc/hosts", line));
        }
        let (network, files) = build::first(plan::of(&writable, &additions)?)?;
        let sockets = Sockets::new(&network)?;
        for host in directions.addresses.iter().map(SocketAddr::ip) {
            if !host.is_loopback() && !host.is_unspecified() {
                routes::lead_to_loopback(&sockets, host)?;
            }
        }
        let sandbox = Self {
            writable,
            directions: Arc::new(directions),
            additions,
            leaves_root: false,
            sockets: Arc::new(sockets),
            decoys: OnceLock::new(),
            network: Arc::new(network),
            state: Mutex::new(State::new(files, &served)),
            served,
            heard: Arc::default(),
        };
        // Entering takes steps of its own, and a caller must know now whether they work.
        enter::rehearse(&sandbox.entrance(Path::new("/"))?)?;
        Ok(sandbox)
    }

    /// Throws away all that was written. No process may be running.
    pub fn reset(&self) -> io::Result<()> {
        let files = build::again(&self.network, plan::of(&self.writable, &self.additions)?)?;
        *lock(&self.state) = State::new(files, &self.served);
        *lock(&self.heard) = Heard::default();
        Ok(())
    }

    /// Makes a command start inside, in `folder`. If it cannot get in, it does not start.
    pub(crate) fn confine(
        &self,
        command: &mut std::process::Command,
        folder: &Path,
    ) -> io::Result<()> {
        lock(&self.heard).begin_launch();
        lock(&self.state).taken_at = None;
        command.envs(OFFLINE).envs(&self.directions.variables);
        let of_stand_in = self.decoys.get().map_or("", |(_, authority)| authority);
        let authority = [of_stand_in, &self.directions.certificates].concat();
        if !authority.is_empty() {
            let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL;
            match sys::open_in_root(
                &lock(&self.state).files.root,
                AUTHORITY_FILE.as_ref(),
                flags,
            ) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => file?.write_all(authority.as_bytes())?,
            }
            command.envs(AUTHORITY_VARIABLES.map(|name| (name, AUTHORITY_FILE)));
            for name in PROXY_VARIABLES {
                command.env_remove(name).env_remove(name.to_uppercase());
            }
        }
        enter::on_start(command, self.entrance(folder)?);
        Ok(())
    }

    fn entrance(&self, folder: &Path) -> io::Result<enter::Entrance> {
        let files = lock(&self.state).files.clone();
        let decoys = self.decoys.get().map(|(decoys, _)| decoys.clone());
        let lifeline = watch::start(
            files.clone(),
            self.heard.clone(),
            decoys,
            self.directions.clone(),
        )?;
        enter::Entrance::new(&self.network, &files, folder, lifeline, self.leaves_root)
    }

    /// What the server has done since this was last asked.
    pub fn take_effects(&self) -> Vec<Effect> {
        let mut state = lock(&self.state);
        let mut effects = state.changes.take();
        if state.planted.is_laid_out() {
            effects = effects
                .into_iter()
                .map(|effect| state.planted.sharpen(effect))
                .collect();
            state.planted.clear_away();
            state.changes.take();
        }
        state.taken_at = Some(Instant::now());
        effects.extend(lock(&self.heard).take());
        effects
    }

    /// The same, but files that were read a moment ago are left for the next time.
    pub fn take_effects_in_passing(&self) -> Vec<Effect> {
        let taken_at = lock(&self.state).taken_at;
        match taken_at.is_some_and(|it| it.elapsed() < A_MOMENT) {
            true => lock(&self.heard).take(),
            false => self.take_effects(),
        }
    }

    pub(crate) fn refused_since_launch(&self) -> Vec<Effect> {
        lock(&self.heard).refused_since_launch()
    }

    /// If a request names a planted file, lays those out around `folders` until the effects are next taken.
    pub(crate) fn plant_for(&self, request: &str, folders: &[PathBuf]) {
        if planted::is_named_in(request) {
            let mut state = lock(&self.state);
            state.planted.lay_out_for(request, folders);
            // These changes are ours.
            state.changes.take();
        }
    }

    /// A new folder in memory, where no changes are looked for.
    pub(crate) fn scratch(&self) -> io::Result<Scratch> {
        let (shared, flags) = (Path::new("/dev/shm"), libc::O_RDONLY | libc::O_DIRECTORY);
        let parent = sys::open_in_root(&lock(&self.state).files.root, shared, flags)?;
        let reached =
            |open: &fs::File| PathBuf::from(format!("/proc/self/fd/{}", open.as_raw_fd()));
        let made = tempfile::Builder::new()
            .prefix("mcprove-inside-")
            .tempdir_in(reached(&parent))?
            .keep();
        let theirs = shared.join(made.file_name().unwrap_or_default());
        // By its name, a running server could lead us elsewhere.
        let folder = sys::open_in_root(&lock(&self.state).files.root, &theirs, flags)?;
        Ok(Scratch {
            ours: reached(&folder),
            theirs,
            _owner: Box::new(folder),
        })
    }

    /// A file as the server sees it. The path must be absolute.
    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = sys::open_in_root(
            &lock(&self.state).files.root,
            path,
            libc::O_RDONLY | libc::O_NONBLOCK,
        )?;
        if !file.metadata().as_ref().is_ok_and(fs::Metadata::is_file) {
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

    pub(crate) fn has(&self, path: &Path) -> bool {
        sys::open_in_root(
            &lock(&self.state).files.root,
            path,
            libc::O_PATH | libc::O_NOFOLLOW,
        )
        .is_ok()
    }

    /// A socket of ours on the sandbox's own loopback.
    pub(crate) fn listener(&self) -> io::Result<TcpListener> {
        self.network.listener.try_clone()
    }

    /// Another, on a port of its own.
    pub(crate) fn new_listener(&self) -> io::Result<TcpListener> {
        self.sockets.listener((Ipv4Addr::LOCALHOST, 0).into())
    }

    /// A socket that is not connected yet, on the sandbox's network.
    pub(crate) fn socket_for(&self, address: SocketAddr) -> io::Result<TcpStream> {
        Ok(self
            .sockets
            .make(Domain::for_address(address), Type::STREAM)?
            .into())
    }

    /// From now on, wherever a new process connects, `listeners` gets one that listens there.
    pub(crate) fn intercept(
        &self,
        listeners: UnboundedSender<TcpListener>,
        authority: &str,
        reserved_port: Option<u16>,
    ) -> io::Result<()> {
        let decoys = Decoys::new(self.sockets.clone(), listeners, reserved_port)?;
        self.decoys
            .get_or_init(|| (Arc::new(decoys), authority.to_owned()));
        Ok(())
    }
}
