//! A server that listens on HTTP, and that we start.
//!
//! Its process runs for as long as any connection holds a [`Lease`]. So closing the last connection
//! ends it and the next one starts another, just as on stdio.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcprove_base::{lock, text};
use mcprove_host::{Host, Tree};
use mcprove_model::transcript::{ConnectCause, Ending, EventKind, Exit, Failure};
use tokio::{
    net::TcpStream,
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use url::Url;

use crate::{
    ConnectError,
    http::agent,
    inbox::Inbox,
    stdio::{GRACE, Tail, drain},
};

const BETWEEN_TRIES: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Service(tokio::sync::Mutex<Option<Arc<Process>>>);

struct Process {
    pid: u32,
    /// Both its stdout and its stderr.
    log: Arc<Mutex<Tail>>,
    /// The connections that hold it. The last is the one that spoke last, and gets the blame for a crash.
    users: Mutex<Vec<Arc<Inbox>>>,
    /// How long it may take to obey SIGTERM, and the connection that let go of it last.
    stop: watch::Sender<Option<(Duration, Arc<Inbox>)>>,
    /// Its exit status, once all is on record.
    ended: watch::Sender<Option<String>>,
}

pub struct Lease {
    process: Arc<Process>,
    inbox: Arc<Inbox>,
}

impl Service {
    /// Starts the server unless it runs, and waits until it answers at `url`.
    pub(crate) async fn lease(
        &self,
        host: &Arc<Host>,
        url: &Url,
        agent: &reqwest::Client,
        inbox: &Arc<Inbox>,
        patience: Duration,
    ) -> Result<Lease, ConnectError> {
        let mut current = self.0.lock().await;
        if let Some(lease) = current
            .as_ref()
            .and_then(|process| Lease::of_running(process, inbox))
        {
            return Ok(lease);
        }
        if let Some(earlier) = &*current {
            earlier.ended().await;
            // Its children are killed, but not waited for.
            let _ = timeout(4 * GRACE, async {
                while is_taken(url).await {
                    sleep(BETWEEN_TRIES).await
                }
            })
            .await;
        }
        if is_taken(url).await {
            let message = format!(
                "something already listens at {}; stop it, or let mcprove pick the port with {{{{port}}}}",
                url.authority()
            );
            return Err(ConnectError::new(ConnectCause::Other, message));
        }
        let process = current.insert(Process::start(host, inbox).await?).clone();
        let lease = Lease {
            process: process.clone(),
            inbox: inbox.clone(),
        };
        let (cause, message) = tokio::select! {
            status = process.ended() => (ConnectCause::Exited, format!("the server exited before it listened ({status})")),
            ready = await_answer(agent, url, patience) => match ready {
                Ok(()) => return Ok(lease),
                Err(why) => (ConnectCause::TimedOut, why),
            },
        };
        lease.release(Duration::ZERO).await;
        Err(ConnectError {
            stderr: text::last_lines(&lease.log(), 20),
            ..ConnectError::new(cause, message)
        })
    }
}

async fn is_taken(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let connecting = TcpStream::connect((host, url.port_or_known_default().unwrap_or_default()));
    matches!(timeout(GRACE, connecting).await, Ok(Ok(_)))
}

/// An open port is not enough: a proxy in front of the server opens its own at once.
async fn await_answer(
    agent: &reqwest::Client,
    url: &Url,
    patience: Duration,
) -> Result<(), String> {
    let (began, mut last) = (
        Instant::now(),
        "it takes connections, but does not answer".to_owned(),
    );
    while let Some(left) = patience.checked_sub(began.elapsed()) {
        match agent
            .request(reqwest::Method::OPTIONS, url.clone())
            .timeout(left)
            .send()
            .await
        {
            Ok(response) if [502, 503].contains(&response.status().as_u16()) => {
                last = format!("it answers HTTP {}", response.status().as_u16())
            }
            Ok(_) => return Ok(()),
            Err(error) if error.is_timeout() => break,
            Err(error) => last = agent::explain(&error),
        }
        sleep(BETWEEN_TRIES).await;
    }
    Err(format!(
        "the server was not ready at {} after {}: {last} (allow more with --start-timeout)",
        url.authority(),
        text::duration(patience)
    ))
}

impl Process {
    async fn start(host: &Arc<Host>, inbox: &Arc<Inbox>) -> Result<Arc<Self>, ConnectError> {
        let bridge = host.bridge().await.map_err(|error| {
            ConnectError::new(
                ConnectCause::Other,
                format!("cannot listen on the server's port: {error}"),
            )
        })?;
        let mut tree = host
            .launch()
            .map_err(|error| ConnectError::cannot_start(host, &error))?;
        let process = Arc::new(Self {
            pid: tree.pid,
            log: Arc::default(),
            users: Mutex::new(vec![inbox.clone()]),
            stop: watch::Sender::default(),
            ended: watch::Sender::default(),
        });
        let (mut readers, keep) = (JoinSet::new(), inbox.limits.stderr_bytes);
        if let (Some(stdout), Some(stderr)) =
            (tree.child.stdout().take(), tree.child.stderr().take())
        {
            readers.spawn(drain(stdout, process.log.clone(), keep));
            readers.spawn(drain(stderr, process.log.clone(), keep));
        }
        let mut carrying = JoinSet::new();
        if let Some(bridge) = bridge {
            carrying.spawn(bridge);
        }
        // The host goes last, so that the server is gone before its fixture is.
        let (own, host) = (process.clone(), host.clone());
        tokio::spawn(async move {
            let exit = own.supervise(tree).await;
            let _ = timeout(GRACE, readers.join_all()).await;
            carrying.shutdown().await;
            drop(host);
            own.put_on_record(exit);
        });
        Ok(process)
    }

    async fn supervise(&self, mut tree: Tree) -> Exit {
        // Some servers exit when their stdin closes, as waiting for them would do.
        let _stdin = tree.child.stdin().take();
        let exit = |status, ending| Exit {
            status,
            ending,
            waited_ms: 0,
        };
        let mut stop = self.stop.subscribe();
        let asked = async {
            stop.wait_for(Option::is_some)
                .await
                .ok()?
                .as_ref()
                .map(|(patience, _)| *patience)
        };
        let patience = tokio::select! {
            biased;
            status = tree.wait() => return exit(status, Ending::Unasked),
            patience = asked => patience.unwrap_or_default(),
        };
        tree.note_descendants();
        tree.terminate().await;
        if let Ok(status) = timeout(patience.max(GRACE), tree.wait()).await {
            return exit(status, Ending::Terminated);
        }
        tree.kill();
        exit(tree.wait().await, Ending::Killed)
    }

    fn put_on_record(&self, exit: Exit) {
        let users = lock(&self.users);
        let last = self.stop.borrow().as_ref().map(|(_, inbox)| inbox.clone());
        if let Some(inbox) = users.last().or(last.as_ref()) {
            lock(&self.log).put_on_record(inbox);
            inbox.record(EventKind::Exit(exit.clone()));
        }
        for inbox in users.iter() {
            inbox.close(Failure::Exited {
                status: exit.status.clone(),
            });
        }
        self.ended.send_replace(Some(exit.status));
    }

    async fn ended(&self) -> String {
        let mut ended = self.ended.subscribe();
        let status = ended.wait_for(Option::is_some).await;
        status
            .ok()
            .and_then(|status| status.clone())
            .unwrap_or_default()
    }
}

impl Lease {
    fn of_running(process: &Arc<Process>, inbox: &Arc<Inbox>) -> Option<Self> {
        let mut users = lock(&process.users);
        if users.is_empty() || process.ended.borrow().is_some() {
            return None;
        }
        users.push(inbox.clone());
        Some(Self {
            process: process.clone(),
            inbox: inbox.clone(),
        })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.pid
    }

    pub(crate) fn log(&self) -> String {
        lock(&self.process.log).text()
    }

    pub(crate) fn tail(&self) -> Arc<Mutex<Tail>> {
        self.process.log.clone()
    }

    pub(crate) fn note_use(&self) {
        lock(&self.process.users).sort_by_key(|user| Arc::ptr_eq(user, &self.inbox));
    }

    /// Its exit status, if the connection that it just dropped went down with the process.
    pub(crate) async fn has_crashed(&self) -> Option<String> {
        timeout(GRACE, self.process.ended()).await.ok()
    }

    /// If no other connection holds the process, this ends it, and waits for that.
    pub(crate) async fn release(&self, patience: Duration) {
        if self.let_go(patience) {
            self.process.ended().await;
        }
    }

    /// Whether it was the last.
    fn let_go(&self, patience: Duration) -> bool {
        let mut users = lock(&self.process.users);
        users.retain(|user| !Arc::ptr_eq(user, &self.inbox));
        if users.is_empty() && self.process.stop.borrow().is_none() {
            self.process
                .stop
                .send_replace(Some((patience, self.inbox.clone())));
        }
        users.is_empty()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.let_go(Duration::ZERO);
    }
}
