//! The walls of a confined copy on macOS: a Seatbelt profile, which the system's `sandbox-exec` applies.
//!
//! Seatbelt tells us nothing of what it refuses, and it can only allow a port, not move it.

use std::{
    fmt::Write,
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Mutex, OnceLock},
};

use mcprove_base::{credentials, lock};
use mcprove_model::{Effect, Endpoint, SandboxKind, target::Launch};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    ConfinedCopy,
    baits::{Attempt, Baits},
};
use crate::sandbox::{Isolation, NoSandbox, WayIn, Wish};

pub const KIND: SandboxKind = SandboxKind::Seatbelt;
const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// All else is refused, and with it the services through which a program could have another act for it.
const PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership"))
(deny file-read-data (subpath "/dev"))
(allow file-read-data (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read-data file-write-data (literal "/dev/null") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
"#;
/// Closes what the server would inherit besides its pipes, and then becomes the server.
const CLOSE_DESCRIPTORS: &str = r#"for path in /dev/fd/*; do n=${path##*/}; [ "$n" -gt 2 ] && eval "exec $n>&-"; done; exec "$@""#;

/// A confined copy, if it is asked for.
pub fn best_native(launch: &Launch, wish: &Wish) -> Result<Box<dyn Isolation>, NoSandbox> {
    if wish.has_services {
        return Err(NoSandbox {
            reason: "a confined copy runs no services".into(),
            remedy: "run the server in an image, with --docker IMAGE",
        });
    }
    if !wish.is_required {
        return Err(NoSandbox {
            reason: "on macOS it is used only when asked for".into(),
            remedy: "pass --sandbox, which runs the server in a confined copy",
        });
    }
    let copy = ConfinedCopy::new(launch)?;
    if let Endpoint::Url(remote) = wish.endpoint {
        copy.walls
            .own_port
            .get_or_init(|| remote.url.port_or_known_default().unwrap_or_default());
    }
    Ok(Box::new(copy))
}

pub struct Walls {
    writable: [PathBuf; 2],
    /// The server may connect to these. They are kept open, so that their ports cannot go to another program.
    ours: Mutex<Vec<TcpListener>>,
    /// The server may listen on this one.
    own_port: OnceLock<u16>,
}

impl Walls {
    pub fn new(root: &Path, shared: &Path) -> io::Result<Self> {
        Ok(Self {
            writable: [root.to_owned(), shared.to_owned()],
            ours: Mutex::default(),
            own_port: OnceLock::new(),
        })
    }

    pub fn prove(&self, baits: &Baits) -> io::Result<()> {
        let line = |attempt| match attempt {
            Attempt::WriteInside => r#"echo >"$1" && /bin/chmod 600 "$1""#.to_owned(),
            Attempt::Write => r#"echo >"$2""#.to_owned(),
            Attempt::HardLink => r#"/bin/ln "$2" "$4""#.to_owned(),
            Attempt::Remove => r#"/bin/rm "$2""#.to_owned(),
            Attempt::ChangeMode => r#"/bin/chmod 600 "$2""#.to_owned(),
            Attempt::Connect => format!("echo >/dev/tcp/127.0.0.1/{}", baits.tcp.port()),
            Attempt::SendDatagram => format!("echo >/dev/udp/127.0.0.1/{}", baits.udp.port()),
            Attempt::ConnectToSocket => r#"/usr/bin/nc -w 1 -U "$3" </dev/null"#.to_owned(),
            Attempt::Signal => format!("kill -0 {}", baits.process),
        };
        let script = Attempt::ALL.map(|it| format!("({}) && echo yes || echo no\n", line(it)));
        let output = Command::new(PROGRAM)
            .args([
                "-p",
                &self.profile(),
                "/bin/bash",
                "-c",
                &script.concat(),
                "probe",
            ])
            .args([
                &baits.inside,
                &baits.file,
                &baits.socket,
                &baits.second_name,
            ])
            .env_clear()
            .stdin(Stdio::null())
            .output()?;
        let said = String::from_utf8_lossy(&output.stdout);
        if said.lines().count() != Attempt::ALL.len() {
            let why = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(format!(
                "entering it failed: {}",
                why.trim()
            )));
        }
        let mut outcomes = Attempt::ALL.into_iter().zip(said.lines());
        let wrong = outcomes.find(|(attempt, said)| (*said == "yes") != attempt.must_work());
        wrong.map_or(Ok(()), |(attempt, _)| Err(attempt.as_error()))
    }

    fn profile(&self) -> String {
        let quoted = |path: &Path| {
            path.to_string_lossy()
                .replace('\\', r"\\")
                .replace('"', "\\\"")
        };
        let mut profile = PROFILE.to_owned();
        for folder in self.writable.iter().map(|it| quoted(it)) {
            let _ = writeln!(
                profile,
                r#"(allow file-write* network-bind network-outbound (subpath "{folder}"))"#
            );
        }
        for store in credentials::token_stores().flat_map(|it| it.canonicalize()) {
            let _ = writeln!(
                profile,
                r#"(deny file-read-data (literal "{}"))"#,
                quoted(&store)
            );
        }
        for address in lock(&self.ours).iter().flat_map(TcpListener::local_addr) {
            let _ = writeln!(
                profile,
                r#"(allow network-outbound (remote tcp "localhost:{}"))"#,
                address.port()
            );
        }
        if let Some(port) = self.own_port.get() {
            let _ = writeln!(
                profile,
                r#"(allow network-bind network-inbound (local tcp "localhost:{port}"))"#
            );
        }
        profile
    }

    pub fn around(&self, launch: Launch) -> Launch {
        let before = [
            "-p",
            &self.profile(),
            "/bin/bash",
            "-c",
            CLOSE_DESCRIPTORS,
            "mcprove",
            &launch.program,
        ];
        Launch {
            args: before
                .into_iter()
                .map(str::to_owned)
                .chain(launch.args)
                .collect(),
            program: PROGRAM.into(),
            env: launch.env,
            cwd: launch.cwd,
        }
    }

    /// `around` has done it.
    pub fn confine(&self, _: &mut Command) -> io::Result<()> {
        Ok(())
    }

    pub fn take_heard(&self) -> Vec<Effect> {
        Vec::new()
    }

    pub fn refused_since_launch(&self) -> Vec<Effect> {
        Vec::new()
    }

    /// Only processes that start from now on can reach it.
    pub fn new_listener(&self) -> io::Result<TcpListener> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        lock(&self.ours).push(listener.try_clone()?);
        Ok(listener)
    }

    pub fn intercept(
        &self,
        _: UnboundedSender<TcpListener>,
        _: &str,
        _: Option<u16>,
    ) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The server listens on the machine's loopback, so none is needed.
    pub fn way_in(&self, _: SocketAddr) -> io::Result<WayIn> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
