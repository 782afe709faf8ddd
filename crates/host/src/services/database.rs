//! A database of a kind that we know. It is seeded once, and each start is on a copy of that.

use std::{
    env, io,
    net::IpAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;
use mcprove_base::text;
use mcprove_model::{ServerSpec, server, target::Launch};

use super::{
    Contents, Directions, Setting,
    address::{Address, Convention},
    daemon::{Daemon, Place, no_place},
    seeds::{self, Seed, Seeded},
};
use crate::sandbox::{self, DatabaseAnnex, Isolation};

/// Where its data is, among its own files.
pub const FOLDER: &str = "/dev/shm/mcprove-data";
/// Both kinds write this to their log.
const READY: &str = "ready to accept connections";

/// What differs between the kinds.
pub trait Engine: Send + Sync {
    fn convention() -> Convention
    where
        Self: Sized;

    /// Of the seeds in a folder.
    fn seed_ending() -> &'static str
    where
        Self: Sized;

    /// The variable that names its image, for a server in a container, and the usual image.
    fn image() -> (&'static str, &'static str)
    where
        Self: Sized;

    /// Finds its programs, unless they are in an image's PATH. The error says what to install.
    fn installed(address: &Address, is_in_image: bool) -> Result<Self, String>
    where
        Self: Sized;

    fn add_directions(&self, _directions: &mut Directions) {}

    /// Makes what it needs in `FOLDER` to start at all.
    fn create<'f>(&'f self, _work: &'f Work) -> BoxFuture<'f, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// The files that are put into `FOLDER` before each start.
    fn settings(&self) -> Contents;

    fn server(&self) -> Launch;

    /// Runs the migration and the seeds on the running database.
    fn fill<'f>(&'f self, work: &'f Work) -> BoxFuture<'f, Result<(), String>>;
}

/// The seeding of a database.
pub struct Work<'w> {
    pub place: Place,
    pub seeds: &'w [Seed],
    pub patience: Duration,
    database: &'w Database,
    sandbox: &'w dyn Isolation,
}

impl Work<'_> {
    /// Runs one of the database's own programs, and gives what it printed.
    pub async fn run(&self, launch: &Launch, input: &[u8]) -> Result<String, String> {
        self.place
            .run(launch, input, self.patience)
            .await?
            .success()
    }

    pub fn has_migration(&self) -> bool {
        !self.database.migrate.is_empty()
    }

    pub async fn migrate(&self) -> Result<(), String> {
        if !self.has_migration() {
            return Ok(());
        }
        let Database {
            migrate, setting, ..
        } = self.database;
        let place = Place::like_the_servers(self.sandbox, setting)?;
        let output = place
            .run(&setting.launch(migrate), b"", self.patience)
            .await;
        let outcome = output.and_then(|it| it.success()).map(drop);
        outcome.map_err(|why| format!("was not set up, as its `migrate` command failed: {why}"))
    }
}

pub fn refused(seed: &Seed, why: &str) -> String {
    format!("refused its seed {}: {why}", seed.path.display())
}

pub fn launch(program: &Path, args: &[&str]) -> Launch {
    Launch {
        program: program.to_string_lossy().into_owned(),
        args: args.iter().map(|&it| it.to_owned()).collect(),
        ..Launch::default()
    }
}

pub fn file(name: &str, text: impl Into<Vec<u8>>) -> (PathBuf, Option<Vec<u8>>) {
    (name.into(), Some(text.into()))
}

pub struct Database {
    pub address: Address,
    engine: Box<dyn Engine>,
    image: String,
    /// The variable and connection string to give a server that names none.
    default: Option<(&'static str, &'static str)>,
    setting: Setting,
    migrate: Vec<String>,
    seeds: Vec<Seed>,
    seeded: Seeded,
}

impl Database {
    pub(super) fn plan<E: Engine + 'static>(
        wanted: &server::Database,
        spec: &ServerSpec,
        setting: &Setting,
    ) -> Result<Self, String> {
        let convention = E::convention();
        let named = match &wanted.url {
            Some(url) => Some(convention.parse(url)?),
            None => convention.find(setting)?,
        };
        let (address, default) = match named {
            Some(address) => (address, None),
            None => (
                convention.parse(convention.usual_url)?,
                Some((convention.variable, convention.usual_url)),
            ),
        };
        if let Some(path) = address.host.as_ref().filter(|it| it.starts_with('/')) {
            return Err(format!(
                "listens on TCP, but the server is told of the socket {}; name 127.0.0.1 there",
                text::quote(path)
            ));
        }
        let seeds = seeds::read(&wanted.seed, E::seed_ending())?;
        // Copies of a server differ in their port and fixture, so the spec stands for the setting.
        let inputs = (&spec.env, &spec.cwd, &spec.fixture, spec.clean_env);
        let (is_in_image, (variable, usual_image)) =
            (sandbox::is_engine(&setting.server), E::image());
        let image = env::var(variable).unwrap_or(usual_image.into());
        let makings = (
            convention.port,
            &address,
            wanted,
            &seeds,
            inputs,
            is_in_image,
        );
        Ok(Self {
            seeded: seeds::seeded_from(makings),
            engine: Box::new(E::installed(&address, is_in_image)?),
            image,
            address,
            default,
            setting: setting.clone(),
            migrate: wanted.migrate.clone(),
            seeds,
        })
    }

    pub fn add_directions(&self, directions: &mut Directions) {
        if let Some(host) = &self.address.host {
            match host.parse::<IpAddr>() {
                Ok(host) => directions.addresses.push((host, self.address.port).into()),
                Err(_) if host == "localhost" => {}
                Err(_) => directions.names.push(host.clone()),
            }
        }
        if let Some((name, url)) = self.default {
            directions.variables.insert(name.into(), url.into());
        }
        self.engine.add_directions(directions);
    }

    pub async fn start(
        &self,
        sandbox: &dyn Isolation,
        patience: Duration,
    ) -> Result<Daemon, String> {
        let seeded = self.seeded.get_or_init(|| self.seed(sandbox, patience));
        let contents = seeded.await.as_ref()?;
        let annex = self.annex_of(sandbox)?;
        lay_out(&*annex, contents)?;
        self.start_in(&annex, patience).await
    }

    fn annex_of(&self, sandbox: &dyn Isolation) -> Result<Arc<dyn DatabaseAnnex>, String> {
        Ok(sandbox
            .database_annex(&self.image)
            .map_err(no_place)?
            .into())
    }

    async fn start_in(
        &self,
        annex: &Arc<dyn DatabaseAnnex>,
        patience: Duration,
    ) -> Result<Daemon, String> {
        lay_out(&**annex, &self.engine.settings())?;
        let daemon = Daemon::start(&self.engine.server(), &Place::plain(annex.clone()))?;
        daemon.once_it_says(READY, patience).await
    }

    async fn seed(&self, sandbox: &dyn Isolation, patience: Duration) -> Result<Contents, String> {
        let annex = self.annex_of(sandbox)?;
        let work = Work {
            place: Place::plain(annex.clone()),
            seeds: &self.seeds,
            patience,
            database: self,
            sandbox,
        };
        self.engine.create(&work).await?;
        let daemon = self.start_in(&annex, patience).await?;
        self.engine.fill(&work).await?;
        daemon.shut_down(patience).await?;
        annex.read_folder(FOLDER.as_ref()).map_err(cannot_copy)
    }
}

fn lay_out(annex: &dyn DatabaseAnnex, contents: &Contents) -> Result<(), String> {
    annex
        .write_folder(FOLDER.as_ref(), contents)
        .map_err(cannot_copy)
}

fn cannot_copy(error: io::Error) -> String {
    format!("has data that cannot be copied: {error}")
}
