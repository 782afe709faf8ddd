//! The stdio transport: a child process, one message a line.

use std::{
    collections::VecDeque,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use mcprove_base::lock;
use mcprove_host::{Host, Tree};
use mcprove_model::transcript::{Ending, EventKind, Exit, Failure};
use serde::de::IgnoredAny;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, ChildStdout},
    sync::{mpsc, oneshot, watch},
    task::JoinHandle,
    time::{Instant, timeout},
};

use crate::{fair_wait, inbox::Inbox, lines::Lines};

/// How long a process gets to obey SIGTERM, and its pipes to empty once it is gone.
pub const GRACE: Duration = Duration::from_millis(500);

pub struct Stdio {
    pub pid: u32,

    lines: mpsc::UnboundedSender<Vec<u8>>,
    pub stderr: Arc<Mutex<Tail>>,
    /// Carries how long to wait after closing stdin. Dropping it kills the tree at once.
    stop: watch::Sender<Option<Duration>>,
}

#[derive(Default)]
pub struct Tail {
    kept: VecDeque<u8>,
    total: u64,
}

impl Tail {
    pub fn put_on_record(&mut self, inbox: &Inbox) {
        if self.total > 0 {
            inbox.record(EventKind::Stderr {
                text: self.text(),
                total_bytes: self.total,
            });
        }
    }

    /// What has come since `read` bytes had, as far as it is kept. Counts that as read.
    pub fn text_after(&mut self, read: &mut u64) -> String {
        let unread = (self.total - std::mem::replace(read, self.total)) as usize;
        let new = self.kept.range(self.kept.len().saturating_sub(unread)..);
        String::from_utf8_lossy(&Vec::from_iter(new.copied())).into_owned()
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.kept.make_contiguous()).into_owned()
    }
}

impl Stdio {
    pub fn start(host: &Arc<Host>, user: Option<&str>, inbox: &Arc<Inbox>) -> io::Result<Self> {
        let mut tree = host.launch_as(user)?;
        let pipes = (
            tree.child.stdin().take(),
            tree.child.stdout().take(),
            tree.child.stderr().take(),
        );
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::Error::other("no pipes to the process"));
        };
        let (lines, to_write) = mpsc::unbounded_channel();
        let (stop, stopped) = watch::channel(None);
        let (pid, tail) = (tree.pid, Arc::<Mutex<Tail>>::default());
        let ((give_up, given_up), was_signalled) =
            (oneshot::channel(), Arc::<AtomicBool>::default());
        let supervisor = Supervisor {
            tree,
            _host: host.clone(),
            writer: tokio::spawn(write_lines(stdin, to_write)),
            readers: [
                tokio::spawn(read_messages(
                    stdout,
                    inbox.clone(),
                    give_up,
                    was_signalled.clone(),
                )),
                tokio::spawn(drain(stderr, tail.clone(), inbox.limits.stderr_bytes)),
            ],
            stderr: tail.clone(),
            inbox: inbox.clone(),
            was_signalled,
        };
        tokio::spawn(supervisor.run(stopped, given_up));
        Ok(Self {
            pid,

            lines,
            stderr: tail,
            stop,
        })
    }

    /// Never blocks, so a server that stops reading cannot hold us past a time-out.
    pub fn write(&self, text: &str) {
        let _ = self.lines.send([text.as_bytes(), b"\n"].concat());
    }

    pub fn stderr(&self) -> String {
        lock(&self.stderr).text()
    }

    /// Closes stdin, waits, then signals, as the specification orders it.
    pub async fn stop(&self, patience: Duration) {
        self.stop.send_replace(Some(patience));
        self.stop.closed().await;
    }
}

struct Supervisor {
    tree: Tree,
    /// After the tree, so that the server is gone before its fixture is.
    _host: Arc<Host>,
    writer: JoinHandle<()>,
    readers: [JoinHandle<()>; 2],
    stderr: Arc<Mutex<Tail>>,
    inbox: Arc<Inbox>,
    was_signalled: Arc<AtomicBool>,
}

impl Supervisor {
    async fn run(
        mut self,
        mut stopped: watch::Receiver<Option<Duration>>,
        given_up: oneshot::Receiver<ChildStdout>,
    ) {
        let exit = tokio::select! {
            biased;
            status = self.tree.wait() => Exit { status, ending: Ending::Unasked, waited_ms: 0 },
            // The pipe stays open until the end, or the process would seem to have crashed of SIGPIPE.
            Ok(_stdout) = given_up => self.shut_down(None).await,
            _ = stopped.changed() => {
                let patience = *stopped.borrow();
                self.shut_down(patience).await
            }
        };
        self.tree.kill();
        self.writer.abort();
        for mut reader in self.readers {
            let _ = timeout(GRACE, &mut reader).await;
            reader.abort();
        }
        lock(&self.stderr).put_on_record(&self.inbox);
        self.inbox.record(EventKind::Exit(exit.clone()));
        self.inbox.close(Failure::Exited {
            status: exit.status,
        });
    }

    async fn shut_down(&mut self, patience: Option<Duration>) -> Exit {
        let mut waited_ms = 0;
        if let Some(patience) = patience {
            self.tree.note_descendants();
            self.writer.abort();
            let began = Instant::now();
            let starvation = mcprove_host::Starvation::of(self.tree.pid).into();
            let (on_its_own, starved) =
                fair_wait::within(patience, &starvation, self.tree.wait()).await;
            waited_ms = began.elapsed().saturating_sub(starved).as_millis() as u64;
            if let Some(status) = on_its_own {
                return Exit {
                    status,
                    ending: Ending::StdinClosed,
                    waited_ms,
                };
            }
            self.was_signalled.store(true, Relaxed);
            self.tree.terminate().await;
            if let Ok(status) = timeout(GRACE, self.tree.wait()).await {
                return Exit {
                    status,
                    ending: Ending::Terminated,
                    waited_ms,
                };
            }
        }
        self.was_signalled.store(true, Relaxed);
        self.tree.kill();
        Exit {
            status: self.tree.wait().await,
            ending: Ending::Killed,
            waited_ms,
        }
    }
}

async fn write_lines(mut stdin: ChildStdin, mut lines: mpsc::UnboundedReceiver<Vec<u8>>) {
    let mut waiting = Vec::new();
    // In one write, so that calls made at once arrive at once, however busy the machine is.
    while lines.recv_many(&mut waiting, 64).await > 0 {
        let bytes = std::mem::take(&mut waiting).concat();
        if stdin.write_all(&bytes).await.is_err() || stdin.flush().await.is_err() {
            break;
        }
    }
}

async fn read_messages(
    mut stdout: ChildStdout,
    inbox: Arc<Inbox>,
    give_up: oneshot::Sender<ChildStdout>,
    was_signalled: Arc<AtomicBool>,
) {
    let mut lines = Lines::new(inbox.limits.message_bytes);
    let mut chunk = vec![0; 1 << 16];
    // Once we have cut a server off, neither its last words nor half a message are a fault.
    let deliver = |line: Vec<u8>| {
        if !was_signalled.load(Relaxed) || serde_json::from_slice::<IgnoredAny>(&line).is_ok() {
            inbox.deliver(line, None);
        }
    };
    while let Ok(length @ 1..) = stdout.read(&mut chunk).await {
        if lines.feed(&chunk[..length], deliver).is_err() {
            inbox.too_large();
        }
        if matches!(inbox.closed(), Some(Failure::Limit { .. })) {
            return drop(give_up.send(stdout));
        }
    }
    Some(lines.finish())
        .filter(|rest| !rest.is_empty())
        .into_iter()
        .for_each(deliver);
    // Usually the process is exiting, and its status makes the better explanation.
    tokio::spawn(async move {
        tokio::time::sleep(GRACE * 4).await;
        inbox.close(Failure::Dropped {
            detail: "the server closed its stdout".into(),
        });
    });
}

pub async fn drain(mut pipe: impl AsyncRead + Unpin, tail: Arc<Mutex<Tail>>, keep: usize) {
    let mut chunk = vec![0; 1 << 16];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut tail = lock(&tail);
        tail.total += length as u64;
        tail.kept.extend(&chunk[..length]);
        let excess = tail.kept.len().saturating_sub(keep);
        tail.kept.drain(..excess);
    }
}
