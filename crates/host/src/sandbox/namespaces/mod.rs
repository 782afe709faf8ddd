//! The full sandbox: a copy of the machine that a server cannot get out of, and that shows what it does.
//!
//! It is made of Linux's namespaces, and needs no privilege.
//!
//! | File | Job |
//! |---|---|
//! | `plan` | Works out how to lay a throwaway layer over every folder |
//! | `build` | Makes the namespaces and mounts, once for each fresh state |
//! | `enter` | Takes each new process of the server inside |
//! | `filter` | The system calls that are refused or reported |
//! | `watch` | Hears those reports, and holds the server to its bounds |
//! | `changes` | Reads from the layers which files were written |
//! | `sockets` | Makes sockets of ours on the sandbox's network |
//! | `routes` | Leads addresses of other machines to its loopback |
//! | `decoys`, `names` | Lead every connection to the stand-in upstream, where one is wanted |
//! | `annex` | Gives a service files of its own, on the same network |

mod annex;
mod build;
mod changes;
mod decoys;
mod enter;
mod filter;
mod names;
mod plan;
mod routes;
mod sockets;
mod watch;

use std::{
    fs,
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::Instant,
};

use build::{Files, Network};
use changes::Changes;
use decoys::Decoys;
use mcprove_base::lock;
use mcprove_model::{Effect, SandboxKind, effect::planted, target::Launch};
use socket2::{Domain, Type};
use sockets::Sockets;
use tokio::sync::mpsc::UnboundedSender;

use super::{
    DatabaseAnnex, Isolation, NoSandbox, WayIn,
    linux::{heard::Heard, sys, trust_authority},
    plant::{Ground, Planted},
    read_bounded,
    writes::A_MOMENT,
};
use crate::{OFFLINE, folders, inside::Scratch, services::Directions};

/// No changes are looked for in /dev.
const AUTHORITY_FILE: &str = "/dev/mcprove-ca.pem";

pub struct Namespaces {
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

impl Namespaces {
    pub fn new(launch: &Launch, directions: Directions) -> Result<Self, NoSandbox> {
        Self::build(launch, directions).map_err(|error| explain(&error))
    }

    /// The error says which part could not be set up.
    fn build(launch: &Launch, directions: Directions) -> io::Result<Self> {
        let (writable, served) = (folders::writable(launch), folders::served(launch));
        let mut additions = Vec::new();
        if !directions.names.is_empty() {
            let line = format!("127.0.0.1 {}\n", directions.names.join(" "));
            additions.push(("/etc/hosts", line));
        }
        let (network, files) = with_new_plans(|| build::first(plan::of(&writable, &additions)?))?;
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
}

/// A plan goes stale if a mount comes or goes before it is carried out, as when a container starts.
fn with_new_plans<T>(build: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let again = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::InvalidInput => build(),
        _ => Err(error),
    };
    build().or_else(again).or_else(again).or_else(again)
}

impl Isolation for Namespaces {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Namespaces
    }

    fn reset(&self) -> io::Result<()> {
        let files = with_new_plans(|| {
            build::again(&self.network, plan::of(&self.writable, &self.additions)?)
        })?;
        *lock(&self.state) = State::new(files, &self.served);
        *lock(&self.heard) = Heard::default();
        Ok(())
    }

    fn confine(&self, command: &mut std::process::Command, folder: &Path) -> io::Result<()> {
        lock(&self.heard).begin_launch();
        lock(&self.state).taken_at = None;
        command.envs(OFFLINE).envs(&self.directions.variables);
        // Our name server knows every name, so a search domain of the machine's would be taken for part of it.
        command
            .env("LOCALDOMAIN", ".")
            .env("RES_OPTIONS", "ndots:0");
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
            trust_authority(command, AUTHORITY_FILE.as_ref());
        }
        enter::on_start(command, self.entrance(folder)?);
        Ok(())
    }

    fn take_effects(&self) -> Vec<Effect> {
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

    fn take_effects_in_passing(&self) -> Vec<Effect> {
        let taken_at = lock(&self.state).taken_at;
        match taken_at.is_some_and(|it| it.elapsed() < A_MOMENT) {
            true => lock(&self.heard).take(),
            false => self.take_effects(),
        }
    }

    fn refused_since_launch(&self) -> Vec<Effect> {
        lock(&self.heard).refused_since_launch()
    }

    fn plant_for(&self, request: &str, folders: &[PathBuf]) {
        if planted::is_named_in(request) {
            let mut state = lock(&self.state);
            state.planted.lay_out_for(request, folders);
            // These changes are ours.
            state.changes.take();
        }
    }

    fn scratch(&self) -> io::Result<Scratch> {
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

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = sys::open_in_root(
            &lock(&self.state).files.root,
            path,
            libc::O_RDONLY | libc::O_NONBLOCK,
        )?;
        read_bounded(file)
    }

    fn has(&self, path: &Path) -> bool {
        sys::open_in_root(
            &lock(&self.state).files.root,
            path,
            libc::O_PATH | libc::O_NOFOLLOW,
        )
        .is_ok()
    }

    fn listener(&self) -> io::Result<TcpListener> {
        self.network.listener.try_clone()
    }

    fn new_listener(&self) -> io::Result<TcpListener> {
        self.sockets.listener((Ipv4Addr::LOCALHOST, 0).into())
    }

    fn way_in(&self, address: SocketAddr) -> io::Result<WayIn> {
        let socket = self
            .sockets
            .make(Domain::for_address(address), Type::STREAM)?;
        Ok(WayIn::Socket(socket.into(), address))
    }

    fn annex(&self) -> io::Result<Box<dyn Isolation>> {
        Ok(Box::new(self.annex_with(self.additions.clone(), false)?))
    }

    fn database_annex(&self, _image: &str) -> io::Result<Box<dyn DatabaseAnnex>> {
        Ok(Box::new(self.unprivileged_annex()?))
    }

    fn intercept(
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

impl Ground for Files {
    fn act_on(&self, path: &Path, act: &mut dyn FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
        let (folder, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::ErrorKind::InvalidInput)?;
        let folder = sys::open_in_root(&self.root, folder, libc::O_PATH | libc::O_DIRECTORY)?;
        act(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
    }
}

fn explain(error: &io::Error) -> NoSandbox {
    let restriction = fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    let is_refused = error.kind() == io::ErrorKind::PermissionDenied;
    if is_refused && plan::is_proc_masked() {
        return NoSandbox {
            reason: format!("parts of /proc are masked, as in a container, and {error}"),
            remedy: "run mcprove outside the container, or start that with --security-opt \
                     systempaths=unconfined --security-opt seccomp=unconfined",
        };
    }
    NoSandbox {
        reason: error.to_string(),
        remedy: match is_refused && restriction.is_ok_and(|it| it.starts_with(b"1")) {
            true => {
                "allow user namespaces: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
            }
            false => "run mcprove on Linux 5.12 or later, with user namespaces allowed",
        },
    }
}
