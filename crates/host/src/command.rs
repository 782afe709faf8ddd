//! Helper programs that run to their end, unlike servers.

use std::time::Duration;

use mcprove_base::{Limits, text};
use mcprove_model::target::Launch;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::{own_secrets, process::Tree, sandbox::Isolation};

pub struct Output {
    /// How it ended, if that was no success.
    pub failure: Option<String>,
    /// Of more than a message may hold, the end.
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its stdout. The error says how it failed, with the end of its output.
    pub fn success(self) -> Result<String, String> {
        let Some(status) = self.failure else {
            return Ok(self.stdout);
        };
        let ends = [&self.stdout, &self.stderr].map(|it| text::last_lines(it, 10));
        Err(format!("{status}\n{}", ends.join("\n"))
            .trim()
            .replace("\n\n", "\n"))
    }
}

/// For a program that has no business with our credentials. The error says why it did not run to its end.
pub async fn capture_command(
    launch: &Launch,
    input: &[u8],
    patience: Duration,
) -> Result<Output, String> {
    capture_in(None, &own_secrets::variables(), launch, input, patience).await
}

pub(crate) async fn capture_in(
    sandbox: Option<&dyn Isolation>,
    withheld: &[String],
    launch: &Launch,
    input: &[u8],
    patience: Duration,
) -> Result<Output, String> {
    let tree = Tree::spawn(launch, false, withheld, sandbox)
        .map_err(|error| format!("it cannot be started: {error}"))?;
    finish(tree, input, patience).await
}

pub(crate) async fn finish(
    mut tree: Tree,
    input: &[u8],
    patience: Duration,
) -> Result<Output, String> {
    let (stdin, stdout, stderr) = (
        tree.child.stdin().take(),
        tree.child.stdout().take(),
        tree.child.stderr().take(),
    );
    let feed = async { stdin?.write_all(input).await.ok() };
    let finish = async {
        let status = tree.wait().await;
        // Whatever it left running would hold the pipes open.
        tree.kill();
        status
    };
    let limits = Limits::default();
    let all = async {
        tokio::join!(
            finish,
            feed,
            tail(stdout, limits.message_bytes),
            tail(stderr, limits.stderr_bytes)
        )
    };
    let (status, _, stdout, stderr) = tokio::time::timeout(patience, all)
        .await
        .map_err(|_| format!("it was still running after {}", text::duration(patience)))?;
    Ok(Output {
        failure: Some(status).filter(|status| !Tree::is_success(status)),
        stdout,
        stderr,
    })
}

/// The error says how it failed, with the end of its output.
pub async fn run_command(launch: &Launch, input: &[u8], patience: Duration) -> Result<(), String> {
    capture_command(launch, input, patience)
        .await?
        .success()
        .map(drop)
}

async fn tail(pipe: Option<impl AsyncRead + Unpin>, most: usize) -> String {
    let (mut kept, mut chunk) = (std::collections::VecDeque::new(), vec![0; 1 << 16]);
    let Some(mut pipe) = pipe else {
        return String::new();
    };
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        kept.extend(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(most));
    }
    String::from_utf8_lossy(kept.make_contiguous()).into_owned()
}
