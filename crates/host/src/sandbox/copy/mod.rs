//! A confined copy: the server works on copies of its files, and the system refuses it every other
//! write, connection and signal. It needs no namespace.
//!
//! | Module | Job |
//! |---|---|
//! | `layout` | Decides what is copied, and lays it out |
//! | `walls` | Has the system refuse all else: Landlock and seccomp on Linux, Seatbelt on macOS |
//! | `baits` | Things outside, which a probe must fail to reach before any server is started |

mod baits;
mod layout;
#[cfg_attr(target_os = "macos", path = "seatbelt.rs")]
mod walls;

use std::{
    borrow::Cow,
    fs, io,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use mcprove_base::lock;
use mcprove_model::{Effect, SandboxKind, target::Launch};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    Admission, Isolation, NoSandbox, Spelling, WayIn,
    copies::{self, Copies, Holder, Place, Places},
};
use crate::{OFFLINE, fixture, folders, inside::Scratch};
use baits::Baits;
use layout::Layout;
use walls::Walls;
#[cfg(target_os = "macos")]
pub use walls::best_native;

/// Unless these lead to a copy, they are dropped, and programs then use the new home.
const PLACES_TO_WRITE: [&str; 4] = [
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
];

pub struct ConfinedCopy {
    layout: Layout,
    spelling: Arc<Spelling>,
    /// The folders that the server is likely to work in.
    served: Vec<PathBuf>,
    /// The server may write here too, and no changes are looked for.
    shared: PathBuf,
    walls: Walls,
    copies: Mutex<Copies>,
    _holder: Holder,
}

impl ConfinedCopy {
    pub fn new(launch: &Launch) -> Result<Self, NoSandbox> {
        Self::build(launch).map_err(|error| NoSandbox {
            reason: format!("a confined copy cannot be had: {error}"),
            remedy: "run the server in an image, with --docker IMAGE",
        })
    }

    fn build(launch: &Launch) -> io::Result<Self> {
        let holder = Holder::new()?;
        let top = holder.path();
        // The name is short, as that of a Unix socket below it must be.
        let (root, shared) = (top.join("r"), top.join("shared"));
        fs::create_dir(&shared)?;
        let walls = Walls::new(&root, &shared)?;
        let (layout, served) = (Layout::of(launch, root)?, folders::served(launch));
        let spelling = Arc::new(layout.spelling());
        let copies = Mutex::new(lay_out(&layout, &spelling, &served)?);
        walls.prove(&Baits::new(top, &shared)?)?;
        Ok(Self {
            layout,
            spelling,
            served,
            shared,
            walls,
            copies,
            _holder: holder,
        })
    }

    fn take_heard(&self) -> Vec<Effect> {
        let mut heard = self.walls.take_heard();
        for effect in &mut heard {
            if let Effect::Started { command } = effect {
                *command = command
                    .drain(..)
                    .map(|it| self.spelling.for_us(it))
                    .collect();
            }
        }
        heard
    }

    /// Where the server finds what we know by this path.
    fn locate(&self, path: &Path) -> PathBuf {
        if let Cow::Owned(respelt) = self.spelling.for_server(&path.to_string_lossy()) {
            return respelt.into();
        }
        // The new home may have what the real one has too.
        let in_copy = self.layout.in_copy(path);
        match in_copy.symlink_metadata() {
            Ok(_) => in_copy,
            Err(_) => path.to_owned(),
        }
    }
}

fn lay_out(layout: &Layout, spelling: &Spelling, served: &[PathBuf]) -> io::Result<Copies> {
    layout.lay_out(spelling)?;
    let whole = Place {
        copy: layout.root.clone(),
        known_as: "/".into(),
        original: Some("/".into()),
    };
    let places = Places {
        all: vec![whole],
        are_shared: true,
    };
    Ok(Copies::new(places, served))
}

impl Isolation for ConfinedCopy {
    fn kind(&self) -> SandboxKind {
        walls::KIND
    }

    fn reset(&self) -> io::Result<()> {
        let mut copies = lock(&self.copies);
        fixture::remove(&self.layout.root)?;
        *copies = lay_out(&self.layout, &self.spelling, &self.served)?;
        self.walls.take_heard();
        Ok(())
    }

    fn admit(&self, launch: &Launch) -> io::Result<Admission> {
        let respelt = |text: &String| self.spelling.for_server(text).into_owned();
        let working = folders::working(launch);
        let working = self.locate(&working.canonicalize().unwrap_or(working));
        let inside = Launch {
            program: respelt(&launch.program),
            args: launch.args.iter().map(respelt).collect(),
            env: launch
                .env
                .iter()
                .map(|(name, it)| (name.clone(), respelt(it)))
                .collect(),
            cwd: Some(working),
        };
        Ok(Admission::of(self.walls.around(inside)))
    }

    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        lock(&self.copies).taken_at = None;
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_str()?)));
        let respelt: Vec<_> = variables
            .map(|(name, it)| (name, self.spelling.for_server(it).into_owned()))
            .collect();
        for (name, value) in respelt {
            let is_dropped = PLACES_TO_WRITE.iter().any(|it| name == *it)
                && !Path::new(&value).starts_with(&self.layout.root);
            match is_dropped {
                true => command.env_remove(name),
                false => command.env(name, value),
            };
        }
        command.envs(OFFLINE).env("PWD", folder);
        command.env("HOME", self.layout.in_copy(&self.layout.home));
        command.envs(
            ["TMPDIR", "TMP", "TEMP"]
                .map(|name| (name, self.layout.in_copy(&self.layout.temporary))),
        );
        self.walls.confine(command)
    }

    fn take_effects(&self) -> Vec<Effect> {
        let written = lock(&self.copies).take_effects(Vec::new());
        [written, self.take_heard()].concat()
    }

    fn take_effects_in_passing(&self) -> Vec<Effect> {
        let were_just_read = lock(&self.copies).were_just_read();
        match were_just_read {
            true => self.take_heard(),
            false => self.take_effects(),
        }
    }

    fn refused_since_launch(&self) -> Vec<Effect> {
        self.walls.refused_since_launch()
    }

    fn plant_for(&self, request: &str, folders: &[PathBuf]) {
        lock(&self.copies).plant_for(request, folders);
    }

    fn spelling(&self) -> Option<Arc<Spelling>> {
        Some(self.spelling.clone())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        copies::read(&self.locate(path))
    }

    fn has(&self, path: &Path) -> bool {
        self.locate(path).symlink_metadata().is_ok()
    }

    fn scratch(&self) -> io::Result<Scratch> {
        let folder = tempfile::Builder::new()
            .prefix("mcprove-inside-")
            .tempdir_in(&self.shared)?;
        Ok(Scratch {
            ours: folder.path().to_owned(),
            theirs: folder.path().to_owned(),
            _owner: Box::new(folder),
        })
    }

    fn new_listener(&self) -> io::Result<TcpListener> {
        self.walls.new_listener()
    }

    fn intercept(
        &self,
        listeners: UnboundedSender<TcpListener>,
        authority: &str,
        reserved_port: Option<u16>,
    ) -> io::Result<()> {
        match self.kind().intercepts() {
            true => self.walls.intercept(listeners, authority, reserved_port),
            false => {
                Err(self.lacks("stand-in, unless the server takes {{upstream}} as its base URL"))
            }
        }
    }

    fn way_in(&self, address: SocketAddr) -> io::Result<WayIn> {
        self.walls.way_in(address)
    }
}
