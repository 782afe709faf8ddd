//! A launcher such as `npx` fetches a server before it starts it, which it cannot do in the sandbox.
//! So its cache is filled first, outside, in a way that runs nothing of any package. Inside, it
//! then installs from that cache.
//!
//! | File | Launchers |
//! |---|---|
//! | `npm` | `npx`, `npm exec` |
//! | `project` | `pnpm dlx`, `bunx` |
//! | `uv` | `uvx`, `uv tool run`, `uv run --with` |
//! | `pipx` | `pipx run` |

mod npm;
mod pipx;
mod project;
mod uv;

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_base::{Limits, json, text};
use mcprove_doc::Source;
use mcprove_model::{
    launcher::{Flag, Invocation, Launcher},
    target::Launch,
};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{OFFLINE, capture_command, folders};

/// A download takes longer than a start.
const LEAST_PATIENCE: Duration = Duration::from_secs(120);
/// With these, a launcher would pass over its cache or refuse to be offline. The fetch has just renewed it.
const AGAINST_THE_CACHE: [&str; 4] = ["--refresh", "--refresh-package", "--no-cache", "-n"];

/// What a start without the network needs to know of the fetch.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    /// The program to name in place of the package, which is then in PATH.
    program: Option<String>,
    env: BTreeMap<String, String>,
    /// Why the cache may lack the package.
    pub obstacle: Option<String>,
}

impl Fetched {
    pub fn not(obstacle: impl Into<String>) -> Self {
        Self {
            obstacle: Some(obstacle.into()),
            ..Self::default()
        }
    }
}

pub fn is_launcher(launch: &Launch) -> bool {
    Invocation::read(&launch.program, &launch.args).is_some()
}

/// Once in a process for each command. A failure is left for the start to show, since the cache may do.
pub async fn fetch(launch: &Launch, patience: Duration) -> Fetched {
    static DONE: Mutex<Vec<(Launch, Fetched)>> = Mutex::const_new(Vec::new());
    let Some(line) = Invocation::read(&launch.program, &launch.args) else {
        return Fetched::default();
    };
    // The server's own arguments and variables may name a fixture's copy or a port, which are new each time.
    let ends = line.flags.iter().map(|flag| flag.at.end);
    let own_words = ends.chain(line.operand.map(|(at, _)| at + 1)).max();
    let key = Launch {
        args: launch.args[..own_words.unwrap_or_default()].to_vec(),
        env: BTreeMap::new(),
        ..launch.clone()
    };
    let mut done = DONE.lock().await;
    if let Some((_, fetched)) = done.iter().find(|(known, _)| *known == key) {
        return fetched.clone();
    }
    let job = Job {
        launch,
        line,
        patience: patience.max(LEAST_PATIENCE),
    };
    let fetched = job.fetch().await.unwrap_or_else(|why| {
        Fetched::not(format!(
            "fetching it beforehand failed: {}",
            text::quote(&why)
        ))
    });
    done.push((key, fetched.clone()));
    fetched
}

/// The command as it starts from the launcher's cache alone.
pub fn offline(launch: &Launch, fetched: &Fetched) -> Launch {
    let mut offline = launch.clone();
    let Some(line) = Invocation::read(&launch.program, &launch.args) else {
        return offline;
    };
    let dropped: &[&str] = match line.launcher {
        Launcher::UvTool | Launcher::UvRun => &AGAINST_THE_CACHE,
        _ if fetched.program.is_some() => &["--package", "-p"],
        _ => &[],
    };
    if let (Some((at, _)), Some(program)) = (line.operand, &fetched.program) {
        offline.args[at].clone_from(program);
    }
    for flag in line.flags.iter().rev() {
        if dropped.contains(&flag.name) {
            offline.args.drain(flag.at.clone());
        }
    }
    offline.env.extend(variables(&OFFLINE));
    offline.env.extend(fetched.env.clone());
    offline
}

struct Job<'l> {
    launch: &'l Launch,
    line: Invocation<'l>,
    patience: Duration,
}

impl Job<'_> {
    async fn fetch(&self) -> Result<Fetched, String> {
        if self.line.installs_nothing() || self.line.has(&["--offline"]) {
            return Ok(Fetched::default());
        }
        match self.line.launcher {
            Launcher::Npm => npm::fetch(self).await,
            Launcher::Pnpm => project::fetch_for_pnpm(self).await,
            Launcher::Bun => project::fetch_for_bun(self).await,
            Launcher::UvTool | Launcher::UvRun => uv::fetch(self).await,
            Launcher::Pipx => pipx::fetch(self).await,
            Launcher::Yarn => Ok(Fetched::not("mcprove fetches nothing for yarn")),
        }
    }

    /// The words of the launcher's options that are wanted, as the user wrote them.
    fn flags(&self, is_wanted: impl Fn(&Flag) -> bool) -> Vec<String> {
        let wanted = self.line.flags.iter().filter(|flag| is_wanted(flag));
        let words = wanted.flat_map(|flag| &self.launch.args[flag.at.clone()]);
        words.cloned().collect()
    }

    /// A program that is installed with the launcher, as `npm` is with `npx`.
    fn beside(&self, name: &str) -> String {
        let path = Path::new(&self.launch.program).with_file_name(name);
        path.to_string_lossy().into_owned()
    }

    fn folder(&self) -> PathBuf {
        folders::working(self.launch)
    }

    fn variable(&self, name: &str) -> Option<String> {
        let own = self.launch.env.get(name).cloned();
        own.or_else(|| env::var(name).ok())
            .filter(|it| !it.is_empty())
    }

    fn cache_home(&self) -> Result<PathBuf, String> {
        let in_home = || Some(Path::new(&self.variable("HOME")?).join(".cache"));
        let folder = self.variable("XDG_CACHE_HOME").map(PathBuf::from);
        let folder = folder.or_else(in_home).ok_or("HOME is not set")?;
        std::fs::create_dir_all(&folder).map_err(|error| error.to_string())?;
        Ok(folder)
    }

    /// A folder of our own cache. There is one for each source of packages, so that none gets another's.
    fn kept_folder(&self, kind: &str, asked: &[String]) -> Result<PathBuf, String> {
        let name = json::checksum(&format!("{} {asked:?}", self.folder().display()));
        Ok(self.cache_home()?.join("mcprove").join(kind).join(name))
    }

    /// In the server's folder and with its variables. Gives the program's stdout.
    async fn run(
        &self,
        program: &str,
        args: Vec<String>,
        env: &[(&str, &str)],
    ) -> Result<String, String> {
        let mut launch = Launch {
            program: program.to_owned(),
            args,
            ..self.launch.clone()
        };
        launch.env.extend(variables(env));
        let output = capture_command(&launch, b"", self.patience).await?;
        output.success()
    }
}

fn variables(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    let owned = |(name, value): &(&str, &str)| ((*name).to_owned(), (*value).to_owned());
    pairs.iter().map(owned).collect()
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// Null if it cannot be read.
fn read_json(path: &Path) -> Value {
    let parsed = Source::read(path, &Limits::default()).and_then(|source| source.json());
    parsed.unwrap_or_default()
}

/// As against a folder, a repository or a URL, which may have to be built before anything is known of it.
fn is_in_registry(package: &str) -> bool {
    let scoped = package.strip_prefix('@').and_then(|it| it.split_once('/'));
    let name = scoped.map_or(package, |(_, name)| name);
    let is_archive = [".zip", ".gz", ".py"].iter().any(|it| name.ends_with(it));
    !name.starts_with(['.', '-']) && !name.contains(['/', ':']) && !is_archive
}

fn not_in_registry(package: &str) -> Fetched {
    let package = text::quote(package);
    Fetched::not(format!(
        "{package} cannot be fetched without running its code"
    ))
}
