//! The walls of a confined copy on Linux.
//!
//! Landlock refuses every write outside the copy. What it does not cover, a seccomp filter refuses
//! or hands to a thread of ours, the broker. The broker never lets a call go ahead on the strength
//! of what it read in the caller's memory, which may change: it makes such a call itself.
//!
//! | File | Job |
//! |---|---|
//! | `rules` | What Landlock allows |
//! | `filter` | The system calls that are refused, or handed to the broker |
//! | `enter` | Takes each new process inside, and sees that all it starts ends with it |
//! | `broker` | Sorts those calls, and holds the server to its bounds |
//! | `files`, `sockets`, `processes` | Decide the calls on each |
//! | `loopback` | A loopback of the server's own, made of ports on the machine's |
//! | `probe` | Tries the baits |

mod broker;
mod enter;
mod files;
mod filter;
mod loopback;
mod probe;
mod processes;
mod rules;
mod sockets;

use std::{
    fs, io,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use mcprove_base::lock;
use mcprove_model::{Effect, SandboxKind, target::Launch};
use socket2::{Domain, Socket, Type};
use tokio::sync::mpsc::UnboundedSender;

use super::baits::Baits;
use crate::sandbox::{
    WayIn,
    linux::{heard::Heard, landlock, trust_authority},
};
use enter::Entrance;
use loopback::Loopback;

pub const KIND: SandboxKind = SandboxKind::Copy;
/// How much a server may write.
const MOST_DISK: u64 = 1 << 30;

pub struct Walls(Arc<Enclosure>);

/// What the brokers of all of a copy's processes share.
struct Enclosure {
    /// With links resolved.
    writable: [PathBuf; 2],
    /// The server can read it, and not replace it.
    authority_file: PathBuf,
    loopback: Loopback,
    heard: Mutex<Heard>,
}

impl Enclosure {
    /// The path must have its links resolved.
    fn holds(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }

    fn note(&self, effect: Effect) {
        lock(&self.heard).add(effect);
    }
}

impl Walls {
    pub fn new(root: &Path, shared: &Path) -> io::Result<Self> {
        // Before that, any file that can be read can be emptied.
        if landlock::version() < landlock::FIRST_WITH_TRUNCATE {
            return Err(io::Error::other(
                "it needs Linux 6.2 or later, with Landlock turned on",
            ));
        }
        Ok(Self(Arc::new(Enclosure {
            writable: [root.to_owned(), shared.to_owned()],
            authority_file: shared.with_file_name("ca.pem"),
            loopback: Loopback::default(),
            heard: Mutex::default(),
        })))
    }

    pub fn prove(&self, baits: &Baits) -> io::Result<()> {
        let proof = probe::run(&self.entrance()?, baits);
        *lock(&self.0.heard) = Heard::default();
        proof
    }

    /// No other program is needed.
    pub fn around(&self, launch: Launch) -> Launch {
        launch
    }

    pub fn confine(&self, command: &mut Command) -> io::Result<()> {
        lock(&self.0.heard).begin_launch();
        if self.0.loopback.has_stand_in() {
            trust_authority(command, &self.0.authority_file);
        }
        enter::on_start(command, self.entrance()?);
        Ok(())
    }

    fn entrance(&self) -> io::Result<Entrance> {
        Ok(Entrance::new(
            rules::for_copy(&self.0.writable)?,
            broker::start(self.0.clone())?,
        ))
    }

    pub fn take_heard(&self) -> Vec<Effect> {
        lock(&self.0.heard).take()
    }

    pub fn refused_since_launch(&self) -> Vec<Effect> {
        lock(&self.0.heard).refused_since_launch()
    }

    pub fn new_listener(&self) -> io::Result<TcpListener> {
        self.0.loopback.new_listener()
    }

    pub fn intercept(
        &self,
        listeners: UnboundedSender<TcpListener>,
        authority: &str,
        reserved_port: Option<u16>,
    ) -> io::Result<()> {
        fs::write(&self.0.authority_file, authority)?;
        self.0.loopback.intercept(listeners, reserved_port);
        Ok(())
    }

    pub fn way_in(&self, address: SocketAddr) -> io::Result<WayIn> {
        let real = self.0.loopback.servers_listener(address.port());
        let real = real.ok_or(io::ErrorKind::ConnectionRefused)?;
        Ok(WayIn::Socket(
            Socket::new(Domain::IPV4, Type::STREAM, None)?.into(),
            real,
        ))
    }
}
