//! The services that run beside a server in its sandbox, such as its database.
//!
//! Each has files of its own on the sandbox's network. So the server cannot reach their data but
//! through their ports, and nothing that they write counts as an effect of its calls.
//!
//! | File | Job |
//! |---|---|
//! | `address` | Reads where the server will look for a database |
//! | `database` | Seeds a database once, and starts it from a copy of that |
//! | `postgres`, `redis` | What differs between the two |
//! | `seeds` | Reads the seed files, and keeps what they led to |
//! | `daemon` | A service's running process |

mod address;
mod daemon;
mod database;
mod postgres;
mod redis;
mod seeds;

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, sync::Mutex, time::Duration};

use mcprove_base::lock;
use mcprove_model::{
    ServerSpec,
    server::{Ready, Service},
    target::Launch,
};

use crate::sandbox::Isolation;
use daemon::Daemon;
use database::Database;
pub use seeds::forget_seeded_data;

/// What a sandbox must provide, for a server to find its services where it looks for them.
#[derive(Clone, Default)]
pub struct Directions {
    /// The names that must lead to the sandbox's loopback.
    pub names: Vec<String>,
    /// Where services listen. A connection to one of these stays inside.
    pub addresses: Vec<SocketAddr>,
    /// The certificates to trust, in PEM.
    pub certificates: String,
    /// For every process inside.
    pub variables: BTreeMap<String, String>,
}

/// A folder's entries, each after its own folder. Only files have contents.
pub type Contents = Vec<(PathBuf, Option<Vec<u8>>)>;

/// How a program that the user names is started: as the server is.
#[derive(Clone)]
struct Setting {
    server: Launch,
    clean_env: bool,
    withheld: Vec<String>,
}

impl Setting {
    fn launch(&self, words: &[String]) -> Launch {
        Launch {
            program: words.first().cloned().unwrap_or_default(),
            args: words.iter().skip(1).cloned().collect(),
            ..self.server.clone()
        }
    }
}

enum Plan {
    Database(Box<Database>),
    Custom { command: Vec<String>, ready: Ready },
}

impl Plan {
    fn port(&self) -> Option<u16> {
        match self {
            Self::Database(database) => Some(database.address.port),
            Self::Custom { ready, .. } => match ready {
                Ready::Port(port) => Some(*port),
                Ready::Command(_) => None,
            },
        }
    }
}

pub struct Services {
    plans: Vec<(Service, Plan)>,
    setting: Setting,
    /// Those of the first so many plans.
    running: Mutex<Vec<Daemon>>,
    /// Held while they are started or stopped.
    turn: tokio::sync::Mutex<()>,
}

impl Services {
    /// Starts nothing. `server` has its placeholders filled in, and `spec` has not.
    pub fn plan(spec: &ServerSpec, server: Launch) -> Result<Self, String> {
        let setting = Setting {
            server,
            clean_env: spec.clean_env,
            withheld: [spec.withheld.clone(), crate::own_secrets::variables()].concat(),
        };
        let mut plans: Vec<(Service, Plan)> = Vec::new();
        for service in &spec.services {
            let plan =
                plan_of(service, spec, &setting).map_err(|why| format!("{service} {why}"))?;
            if let Some(port) = plan.port()
                && plans.iter().any(|(_, other)| other.port() == Some(port))
            {
                return Err(format!(
                    "two services would listen on port {port}; give each once, with a list of \
                     seeds or a folder of them"
                ));
            }
            plans.push((service.clone(), plan));
        }
        Ok(Self {
            plans,
            setting,
            running: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        })
    }

    pub fn directions(&self) -> Directions {
        let mut directions = Directions::default();
        for (_, plan) in &self.plans {
            directions.addresses.extend(plan.port().map(on_loopback));
            if let Plan::Database(database) = plan {
                database.add_directions(&mut directions);
            }
        }
        directions
    }

    /// Starts those that have not been started, in their order.
    pub async fn start(&self, sandbox: &dyn Isolation, patience: Duration) -> Result<(), String> {
        let _turn = self.turn.lock().await;
        let started = lock(&self.running).len();
        for (service, plan) in &self.plans[started..] {
            let daemon = match plan {
                Plan::Database(database) => database.start(sandbox, patience).await,
                Plan::Custom { command, ready } => {
                    Daemon::custom(command, ready, &self.setting, sandbox, patience).await
                }
            };
            let daemon = daemon.map_err(|why| format!("{service} {why}"))?;
            lock(&self.running).push(daemon);
        }
        self.failure().map_or(Ok(()), Err)
    }

    /// Says how one of them has ended by itself.
    pub fn failure(&self) -> Option<String> {
        let mut running = lock(&self.running);
        let mut all = self.plans.iter().zip(running.iter_mut());
        all.find_map(|((service, _), daemon)| Some(format!("{service} {}", daemon.ending()?)))
    }

    /// Ends them, and so throws their data away.
    pub async fn stop(&self) {
        let _turn = self.turn.lock().await;
        let running = std::mem::take(&mut *lock(&self.running));
        for daemon in running {
            daemon.kill().await;
        }
    }
}

/// The errors here, and below, read on from the service's name.
fn plan_of(service: &Service, spec: &ServerSpec, setting: &Setting) -> Result<Plan, String> {
    let database = match service {
        Service::Postgres(wanted) => Database::plan::<postgres::Postgres>(wanted, spec, setting)?,
        Service::Redis(wanted) => Database::plan::<redis::Redis>(wanted, spec, setting)?,
        Service::Custom { command, ready } => {
            let (command, ready) = (command.clone(), ready.clone());
            return Ok(Plan::Custom { command, ready });
        }
    };
    Ok(Plan::Database(Box::new(database)))
}

fn on_loopback(port: u16) -> SocketAddr {
    (std::net::Ipv4Addr::LOCALHOST, port).into()
}
