//! A service's running process, with the end of its output.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcprove_base::{lock, text};
use mcprove_model::{server::Ready, target::Launch};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{Setting, on_loopback};
use crate::{
    bridge,
    command::{self, Output},
    process::Tree,
    sandbox::{DatabaseAnnex, Isolation},
};

const BETWEEN_TRIES: Duration = Duration::from_millis(5);
const BETWEEN_COMMANDS: Duration = Duration::from_millis(50);
/// For the processes of a tree that has ended to be gone.
const GRACE: Duration = Duration::from_secs(2);
const LOG_BYTES: usize = 16 << 10;
const LINES_SHOWN: usize = 5;

pub struct Daemon {
    tree: Tree,
    log: Arc<Mutex<Vec<u8>>>,
    readers: JoinSet<()>,
    /// After the tree, which runs in it.
    _place: Arc<dyn Isolation>,
}

/// A place in which a service's programs run, and what they inherit there.
pub struct Place {
    sandbox: Arc<dyn Isolation>,
    clean_env: bool,
    withheld: Vec<String>,
}

impl Place {
    /// For programs that the user names.
    pub(super) fn like_the_servers(
        sandbox: &dyn Isolation,
        setting: &Setting,
    ) -> Result<Self, String> {
        Ok(Self {
            sandbox: sandbox.annex().map_err(no_place)?.into(),
            clean_env: setting.clean_env,
            withheld: setting.withheld.clone(),
        })
    }

    /// For a database's own programs, which heed many variables and may refuse to run as root.
    pub fn plain(annex: Arc<dyn DatabaseAnnex>) -> Self {
        Self {
            sandbox: annex,
            clean_env: true,
            withheld: Vec::new(),
        }
    }

    fn spawn(&self, launch: &Launch) -> Result<Tree, String> {
        Tree::spawn(launch, self.clean_env, &self.withheld, Some(&*self.sandbox)).map_err(|error| {
            let program = text::quote(&launch.program);
            match error.kind() {
                io::ErrorKind::NotFound => format!("{program} is not installed, or not in PATH"),
                _ => format!("{program} cannot be started: {error}"),
            }
        })
    }

    /// Runs a program to its end.
    pub async fn run(
        &self,
        launch: &Launch,
        input: &[u8],
        patience: Duration,
    ) -> Result<Output, String> {
        let output = command::finish(self.spawn(launch)?, input, patience).await;
        output.map_err(|why| format!("{why} (allow more with --start-timeout)"))
    }
}

pub fn no_place(error: io::Error) -> String {
    format!("has no place in the sandbox: {error}")
}

impl Daemon {
    pub fn start(launch: &Launch, place: &Place) -> Result<Self, String> {
        let tree = place.spawn(launch);
        let mut tree = tree.map_err(|why| format!("did not start: {why}"))?;
        let (log, mut readers) = (Arc::<Mutex<Vec<u8>>>::default(), JoinSet::new());
        if let (Some(stdout), Some(stderr)) =
            (tree.child.stdout().take(), tree.child.stderr().take())
        {
            readers.spawn(keep_end(stdout, log.clone()));
            readers.spawn(keep_end(stderr, log.clone()));
        }
        Ok(Self {
            tree,
            log,
            readers,
            _place: place.sandbox.clone(),
        })
    }

    pub(super) async fn custom(
        command: &[String],
        ready: &Ready,
        setting: &Setting,
        sandbox: &dyn Isolation,
        patience: Duration,
    ) -> Result<Self, String> {
        let place = Place::like_the_servers(sandbox, setting)?;
        let mut launch = setting.launch(command);
        // With the server's, it might listen in the server's place.
        match ready {
            Ready::Port(port) => launch.env.insert("PORT".into(), port.to_string()),
            Ready::Command(_) => launch.env.remove("PORT"),
        };
        let daemon = Self::start(&launch, &place)?;
        let until_ready = async {
            match ready {
                Ready::Port(port) => until_listened_to(sandbox, *port).await,
                Ready::Command(words) => {
                    until_it_succeeds(&setting.launch(words), &place, patience).await?
                }
            }
            Ok(())
        };
        daemon.once(until_ready, patience).await
    }

    /// Waits until it has written these words, in whatever case.
    pub async fn once_it_says(self, words: &str, patience: Duration) -> Result<Self, String> {
        let log = self.log.clone();
        let until_said = async {
            while !text_of(&log).to_lowercase().contains(words) {
                sleep(BETWEEN_TRIES).await;
            }
            Ok(())
        };
        self.once(until_said, patience).await
    }

    async fn once(
        mut self,
        is_ready: impl Future<Output = Result<(), String>>,
        patience: Duration,
    ) -> Result<Self, String> {
        // Some programs exit when their stdin closes, as waiting for them would do.
        let stdin = self.tree.child.stdin().take();
        let ready = tokio::select! {
            status = self.tree.wait() => Err(format!("exited before it was ready ({status})")),
            ready = timeout(patience, is_ready) => ready.unwrap_or_else(|_| Err(format!(
                "was not ready after {} (allow more with --start-timeout)",
                text::duration(patience)
            ))),
        };
        *self.tree.child.stdin() = stdin;
        let Err(why) = ready else {
            return Ok(self);
        };
        let log = self.log.clone();
        self.kill().await;
        Err(with_log(why, &log))
    }

    /// How it has ended, if it has.
    pub fn ending(&mut self) -> Option<String> {
        let status = self.tree.status()?;
        Some(with_log(
            format!("died during the run ({status})"),
            &self.log,
        ))
    }

    /// Lets it save its data first.
    pub async fn shut_down(mut self, patience: Duration) -> Result<(), String> {
        self.tree.terminate().await;
        let status = timeout(patience, self.tree.wait()).await;
        let (status, log) = (
            status.unwrap_or("it took too long".into()),
            self.log.clone(),
        );
        self.kill().await;
        match Tree::is_success(&status) {
            true => Ok(()),
            false => Err(with_log(format!("did not save its data ({status})"), &log)),
        }
    }

    /// Its port is free afterwards, since its pipes close only when all of its processes are gone.
    pub async fn kill(mut self) {
        self.tree.kill();
        let gone = async { tokio::join!(self.tree.wait(), self.readers.join_all()) };
        let _ = timeout(GRACE, gone).await;
    }
}

fn text_of(log: &Mutex<Vec<u8>>) -> String {
    String::from_utf8_lossy(&lock(log)).into_owned()
}

fn with_log(what: String, log: &Mutex<Vec<u8>>) -> String {
    match text::last_lines(&text_of(log), LINES_SHOWN).trim() {
        "" => what,
        lines => format!("{what}: {lines}"),
    }
}

async fn keep_end(mut pipe: impl AsyncRead + Unpin, log: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = vec![0; LOG_BYTES];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut log = lock(&log);
        log.extend(&chunk[..length]);
        let excess = log.len().saturating_sub(LOG_BYTES);
        log.drain(..excess);
    }
}

async fn until_listened_to(sandbox: &dyn Isolation, port: u16) {
    while !bridge::is_listened_to(sandbox, on_loopback(port)).await {
        sleep(BETWEEN_COMMANDS).await;
    }
}

async fn until_it_succeeds(test: &Launch, place: &Place, patience: Duration) -> Result<(), String> {
    loop {
        let output = place.run(test, b"", patience).await;
        let output = output.map_err(|why| format!("has a `ready` command that failed: {why}"))?;
        if output.failure.is_none() {
            return Ok(());
        }
        sleep(BETWEEN_COMMANDS).await;
    }
}
