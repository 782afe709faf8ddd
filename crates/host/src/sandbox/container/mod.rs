//! A sandbox made of containers, for a server that is started with `docker run` or `podman run`.
//!
//! We make the container ourselves, from what is harmless in that command. It has no network, and
//! copies in place of its mounts. A restart starts it again, and a fresh state is a new one.
//!
//! | File | Job |
//! |---|---|
//! | `line` | Reads the command |
//! | `engine` | Makes containers, sees that they are as asked, and removes them however we end |
//! | `mounts` | Copies folders and volumes |
//! | `layer` | Finds what was written outside those |
//! | `relay.sh` | Carries a connection into a container that has no network |
//! | `database` | Runs a service in containers beside the server |

mod database;
mod engine;
mod layer;
mod line;
mod mounts;

use std::{
    collections::BTreeMap,
    env, fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use mcprove_base::lock;
use mcprove_model::{Effect, SandboxKind, target::Launch};

use super::{
    AUTHORITY_VARIABLES, Admission, DatabaseAnnex, Isolation, NoSandbox, WayIn, Wish,
    copies::{self, Copies, Holder, Place, Places},
};
use crate::{OFFLINE, fixture, own_secrets, process, services::Directions};
pub use engine::remove_containers;
use engine::{Container, Engine, Recipe};
use layer::Layer;
use line::{Line, Mount, Source};
use mounts::{Mounted, Original};

const AUTHORITY_FILE: &str = "/mcprove-ca.pem";

pub fn is_engine(launch: &Launch) -> bool {
    let program = Path::new(&launch.program).file_stem().unwrap_or_default();
    program == "docker" || program == "podman"
}

pub struct Containers {
    /// Before the plan, whose folder holds its copies.
    state: Mutex<State>,
    plan: Arc<Plan>,
}

/// What outlasts a reset, and what annexes share.
struct Plan {
    engine: Arc<Engine>,
    line: Line,
    originals: Vec<Original>,
    /// As the server names them.
    served: Vec<PathBuf>,
    directions: Directions,
    /// Variables of ours that the server must not get.
    withheld: Vec<String>,
    /// Once there is a service, every container has the network of this one, which has only a loopback.
    network: Mutex<Option<Arc<Container>>>,
    holder: Holder,
}

/// All that a reset throws away.
struct State {
    servers: Vec<Server>,
    mounted: Mounted,
    copies: Copies,
    folder: PathBuf,
    plan: Arc<Plan>,
}

/// There is one for each process of the server that has run at the same time.
struct Server {
    container: Arc<Container>,
    recipe: Recipe,
    layer: Layer,
    is_running: Arc<AtomicBool>,
}

impl Containers {
    pub fn new(launch: &Launch, wish: &Wish) -> Result<Self, NoSandbox> {
        let line = Line::read(&launch.args).map_err(|why| NoSandbox {
            reason: format!("{} {why}", launch.program),
            remedy: "start the server with a plain `docker run`, or with --docker IMAGE",
        })?;
        let made = Plan::new(launch, line, wish).and_then(|plan| Self::on(Arc::new(plan)));
        made.map_err(|error| NoSandbox {
            reason: format!("its container cannot be set up: {error}"),
            remedy: "see that the engine runs and has the image, and mount only what the server needs",
        })
    }

    fn on(plan: Arc<Plan>) -> io::Result<Self> {
        let state = Mutex::new(State::new(&plan)?);
        Ok(Self { state, plan })
    }

    /// Where we find a file that the server has, by its name for it or by ours.
    fn locate(&self, path: &Path) -> PathBuf {
        let places = &lock(&self.state).mounted.places;
        let within = |place: &Place, top: &Path| {
            Some(copies::below(&place.copy, path.strip_prefix(top).ok()?))
        };
        let by_ours = places
            .iter()
            .rev()
            .find_map(|it| within(it, it.original.as_ref()?));
        let by_its = || places.iter().rev().find_map(|it| within(it, &it.known_as));
        by_ours.or_else(by_its).unwrap_or(path.to_owned())
    }
}

impl Plan {
    fn new(launch: &Launch, mut line: Line, wish: &Wish) -> io::Result<Self> {
        let directions = wish.directions.clone();
        if let Some(address) = directions
            .addresses
            .iter()
            .find(|it| !it.ip().is_loopback())
        {
            return Err(io::Error::other(format!(
                "no service can listen at {address}; give its host a name"
            )));
        }
        let (engine, holder) = (Arc::new(Engine(launch.clone())), Holder::new()?);
        pull_if_missing(&engine, &line)?;
        // The engine would give each of these a volume, in which no write is seen.
        for target in engine.volumes_of(&line.image)? {
            let mounted = line.mounts.iter().map(|it| it.target.as_str());
            if !mounted
                .chain(line.in_memory())
                .any(|it| Path::new(it) == &target)
            {
                line.mounts.push(Mount {
                    source: Source::Volume(None),
                    target,
                    is_read_only: false,
                });
            }
        }
        let originals = mounts::originals(&engine, &line.image, &line.mounts, holder.path())?;
        fs::write(holder.path().join("ca.pem"), &directions.certificates)?;
        let names = directions.names.join(" ");
        let hosts = format!("127.0.0.1 localhost {names}\n::1 localhost\n");
        fs::write(holder.path().join("hosts"), hosts)?;
        for file in ["ca.pem", "hosts"] {
            mounts::open_to_all(&holder.path().join(file))?;
        }
        Ok(Self {
            served: served(&line, &originals),
            engine,
            line,
            originals,
            directions,
            withheld: [
                wish.withheld,
                &own_secrets::variables(),
                &[process::DASHBOARD_TOKEN.into()],
            ]
            .concat(),
            network: Mutex::default(),
            holder,
        })
    }

    /// `image` is used only the first time. It must have `sleep`.
    fn shared_network(&self, image: &str) -> io::Result<Arc<Container>> {
        let mut network = lock(&self.network);
        if let Some(network) = &*network {
            return Ok(network.clone());
        }
        let recipe = Recipe {
            image: image.to_owned(),
            ..Recipe::default()
        };
        Ok(network
            .insert(Container::idle(&self.engine, recipe, Vec::new())?)
            .clone())
    }

    /// For the server's image, with its options and on its files.
    fn recipe(&self, line: &Line, mounted: &Mounted) -> Recipe {
        let ours = self
            .directions
            .variables
            .iter()
            .map(|(name, it)| (&**name, &**it));
        let mut options = Vec::from_iter(
            ours.chain(OFFLINE)
                .map(|(name, it)| format!("--env={name}={it}")),
        );
        // Podman does not pass `--add-host` on to a container that joins another's network.
        if !self.directions.names.is_empty() {
            let hosts = self.holder.path().join("hosts");
            options.push(mounts::bind(&hosts, "/etc/hosts", ",readonly"));
        }
        if !self.directions.certificates.is_empty() {
            options.push(mounts::bind(
                &self.holder.path().join("ca.pem"),
                AUTHORITY_FILE,
                ",readonly",
            ));
            options
                .extend(AUTHORITY_VARIABLES.map(|name| format!("--env={name}={AUTHORITY_FILE}")));
        }
        let own = line
            .options
            .iter()
            .filter(|it| !self.passes_on_a_secret(it));
        options.extend(own.chain(&mounted.options).cloned());
        let copied = mounted.places.iter().filter_map(|it| it.known_as.to_str());
        Recipe {
            options,
            targets: copied.chain(line.in_memory()).map(str::to_owned).collect(),
            variables: BTreeMap::new(),
            image: line.image.clone(),
            command: line.command.clone(),
        }
    }

    /// `--env NAME` takes its value from the engine's client, which has all of our variables. Podman also takes `NA*`.
    fn passes_on_a_secret(&self, option: &str) -> bool {
        let Some(name) = option.strip_prefix("--env=") else {
            return false;
        };
        let is_named = |it: &String| {
            it == name
                || name
                    .strip_suffix('*')
                    .is_some_and(|start| it.starts_with(start))
        };
        let mut withheld = self.withheld.iter();
        withheld.any(|it| is_named(it) && !self.engine.0.env.contains_key(it))
    }

    fn create(&self, recipe: &Recipe) -> io::Result<Container> {
        Container::create(
            &self.engine,
            recipe,
            Vec::from_iter(lock(&self.network).clone()),
        )
    }
}

/// As `run` would, if it is not there.
fn pull_if_missing(engine: &Engine, line: &Line) -> io::Result<()> {
    match engine.volumes_of(&line.image) {
        Err(_) if !line.never_pulls => {
            let options = line.options.iter().map(String::as_str);
            let platform = options.filter(|it| it.starts_with("--platform="));
            let words = ["pull"].into_iter().chain(platform).chain([&*line.image]);
            engine.run(&Vec::from_iter(words)).map(drop)
        }
        found => found.map(drop),
    }
}

/// The mounted folders that the server's command names, and then the mounts that it can write to.
fn served(line: &Line, originals: &[Original]) -> Vec<PathBuf> {
    let is_mounted_folder = |path: &&Path| {
        let mut all = originals.iter();
        all.any(|it| {
            path.strip_prefix(&it.target)
                .is_ok_and(|rest| it.path.join(rest).is_dir())
        })
    };
    let variables = line.options.iter().filter(|it| it.starts_with("--env="));
    let named = line
        .command
        .iter()
        .chain(variables)
        .flat_map(|word| word.split('='));
    let writable = originals
        .iter()
        .filter(|it| !it.is_read_only)
        .map(|it| it.target.as_str());
    let mut served = Vec::new();
    for folder in named
        .chain(writable)
        .map(Path::new)
        .filter(is_mounted_folder)
    {
        if !served.iter().any(|it| it == folder) {
            served.push(folder.to_owned());
        }
    }
    served
}

impl State {
    fn new(plan: &Arc<Plan>) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(plan.holder.path())?.keep();
        let mounted = Mounted::copy(&plan.engine, &plan.originals, &plan.served, &folder)?;
        let places = Places {
            all: mounted.places.clone(),
            are_shared: false,
        };
        Ok(Self {
            servers: Vec::new(),
            copies: Copies::new(places, &plan.served),
            mounted,
            folder,
            plan: plan.clone(),
        })
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.servers.clear();
        if fixture::remove(&self.folder).is_ok() {
            return;
        }
        // What a container's root has made, only such a root can remove.
        let remover = Recipe {
            options: vec![
                "--user=0".into(),
                "--entrypoint=rm".into(),
                mounts::bind(&self.folder, "/copies", ""),
            ],
            image: self.plan.line.image.clone(),
            command: vec!["-rf".into(), "/copies".into()],
            ..Recipe::default()
        };
        if let Ok(remover) = self.plan.create(&remover) {
            let _ = engine::finish(&remover.starter(), b"");
        }
    }
}

/// The process is the engine's client and not the server, so it needs all of our variables. The
/// engine's helpers inherit them, and must not be taken for strays of its tree.
fn as_engines_client(command: &mut Command, engine: &Engine) {
    command
        .envs(env::vars_os())
        .envs(&engine.0.env)
        .env_remove(process::MARK);
}

impl Isolation for Containers {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Container
    }

    fn reset(&self) -> io::Result<()> {
        *lock(&self.state) = State::new(&self.plan)?;
        Ok(())
    }

    fn admit(&self, launch: &Launch) -> io::Result<Admission> {
        let mut state = lock(&self.state);
        let line = Line::read(&launch.args).ok();
        let Some(line) = line.filter(|it| is_engine(launch) && it.image == self.plan.line.image)
        else {
            // A test's program, a migration or a service runs in the server's image too.
            let recipe = self
                .plan
                .recipe(&self.plan.line, &state.mounted)
                .running(launch);
            let container = self.plan.create(&recipe)?;
            return Ok(Admission {
                launch: container.starter(),
                on_end: Some(Box::new(move |_| drop(container))),
            });
        };
        state.copies.taken_at = None;
        let mut recipe = self.plan.recipe(&line, &state.mounted);
        recipe.variables.clone_from(&launch.env);
        let is_free = |it: &Server| it.recipe == recipe && !it.is_running.load(SeqCst);
        let at = state
            .servers
            .iter()
            .position(is_free)
            .unwrap_or(state.servers.len());
        if at == state.servers.len() {
            let container = self.plan.create(&recipe)?;
            state.servers.push(Server {
                layer: Layer::of(&container),
                container: Arc::new(container),
                recipe,
                is_running: Arc::default(),
            });
        }
        let (container, is_running) = (
            state.servers[at].container.clone(),
            state.servers[at].is_running.clone(),
        );
        is_running.store(true, SeqCst);
        Ok(Admission {
            launch: container.starter(),
            on_end: Some(Box::new(move |has_ended| {
                if !has_ended {
                    container.stop();
                }
                is_running.store(false, SeqCst);
            })),
        })
    }

    fn confine(&self, command: &mut Command, _: &Path) -> io::Result<()> {
        as_engines_client(command, &self.plan.engine);
        Ok(())
    }

    fn take_effects(&self) -> Vec<Effect> {
        let mut state = lock(&self.state);
        let in_layers = state
            .servers
            .iter_mut()
            .flat_map(|it| it.layer.take(&it.container))
            .collect();
        state.copies.take_effects(in_layers)
    }

    fn take_effects_in_passing(&self) -> Vec<Effect> {
        let were_just_read = lock(&self.state).copies.were_just_read();
        match were_just_read {
            true => Vec::new(),
            false => self.take_effects(),
        }
    }

    fn folders(&self) -> Option<Vec<PathBuf>> {
        Some(self.plan.served.clone())
    }

    fn plant_for(&self, request: &str, folders: &[PathBuf]) {
        lock(&self.state).copies.plant_for(request, folders);
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        copies::read(&self.locate(path))
    }

    fn has(&self, path: &Path) -> bool {
        self.locate(path).symlink_metadata().is_ok()
    }

    fn way_in(&self, address: SocketAddr) -> io::Result<WayIn> {
        let published = self
            .plan
            .line
            .ports
            .iter()
            .find(|(outside, _)| *outside == address.port());
        let port = published
            .map_or(address.port(), |(_, inside)| *inside)
            .to_string();
        let state = lock(&self.state);
        let running = state.servers.iter().find(|it| it.is_running.load(SeqCst));
        let container = running
            .map(|it| it.container.clone())
            .or_else(|| lock(&self.plan.network).clone());
        let container = container.ok_or(io::ErrorKind::ConnectionRefused)?;
        let words = [
            "exec",
            "--interactive",
            &container.id,
            "sh",
            "-c",
            include_str!("relay.sh"),
            "relay",
            &port,
        ];
        Ok(WayIn::Relay(self.plan.engine.launch(&words)))
    }

    fn annex(&self) -> io::Result<Box<dyn Isolation>> {
        self.plan.shared_network(&self.plan.line.image)?;
        Ok(Box::new(Self::on(self.plan.clone())?))
    }

    fn database_annex(&self, image: &str) -> io::Result<Box<dyn DatabaseAnnex>> {
        let line = Line {
            image: image.to_owned(),
            ..Line::default()
        };
        pull_if_missing(&self.plan.engine, &line)?;
        Ok(Box::new(database::Database::new(
            image,
            self.plan.shared_network(image)?,
        )?))
    }
}
