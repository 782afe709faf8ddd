//! The proxy for a command.

use std::{io, time::Duration};

use mcprove_base::Limits;
use mcprove_host::{Host, Tree};
use mcprove_model::Transport;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Tap;
use crate::{Options, lines::Lines};

/// How long a server gets to exit once its pipes have closed, and the reverse.
const GRACE: Duration = Duration::from_secs(2);

/// Runs the server behind our own stdio. Says whether it ended well.
pub async fn stdio(host: &Host, options: &Options, tap: &Tap) -> io::Result<bool> {
    let started = host.start_services(options.start_timeout).await;
    started.map_err(io::Error::other)?;
    let mut tree = host
        .launch()
        .map_err(|error| io::Error::other(format!("cannot start {}: {error}", host.endpoint())))?;
    let (conn, limits) = (tap.open(Transport::Stdio), &options.limits);
    let (stdin, stdout, stderr) = (
        tree.child.stdin().take(),
        tree.child.stdout().take(),
        tree.child.stderr().take(),
    );
    let (Some(stdin), Some(stdout), Some(mut stderr)) = (stdin, stdout, stderr) else {
        return Err(io::Error::other("no pipes to the process"));
    };
    let left_out = || tap.left_out(conn, limits);
    let inward = async {
        let _ = relay(
            tokio::io::stdin(),
            stdin,
            limits,
            |line| _ = tap.sent(conn, line, None),
            left_out,
        )
        .await;
        // The server now has its own end of input, and time to answer what it has.
        tokio::time::sleep(options.timeout).await;
    };
    let outward = async {
        let answers = async {
            match relay(
                stdout,
                tokio::io::stdout(),
                limits,
                |line| tap.received(conn, None, line),
                left_out,
            )
            .await
            {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                    Err(io::Error::other(format!("cannot write to stdout: {error}")))
                }
                _ => Ok(()),
            }
        };
        let logs = async {
            // If nobody takes them they are still read, or the server would block.
            if tokio::io::copy(&mut stderr, &mut tokio::io::stderr())
                .await
                .is_err()
            {
                let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            }
            Ok(())
        };
        tokio::try_join!(answers, logs)
    };
    tokio::pin!(outward);
    let status = tokio::select! {
        status = tree.wait() => status,
        () = inward => return Ok(true),
        relayed = &mut outward => {
            relayed?;
            return Ok(tokio::time::timeout(GRACE, tree.wait()).await.is_ok_and(|status| Tree::is_success(&status)));
        }
    };
    tree.kill();
    tokio::time::timeout(GRACE, outward)
        .await
        .ok()
        .transpose()?;
    Ok(Tree::is_success(&status))
}

/// Each line is noted before it is passed on, so that nobody acts on what the file lacks.
async fn relay(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    limits: &Limits,
    note: impl Fn(&[u8]),
    left_out: impl Fn(),
) -> io::Result<()> {
    let (mut lines, mut chunk) = (Lines::new(limits.message_bytes), vec![0; 1 << 16]);
    let note = |line: Vec<u8>| {
        if !line.is_empty() {
            note(&line)
        }
    };
    while let Ok(length @ 1..) = from.read(&mut chunk).await {
        lines
            .feed(&chunk[..length], note)
            .unwrap_or_else(|_| left_out());
        to.write_all(&chunk[..length]).await?;
        to.flush().await?;
    }
    note(lines.finish());
    Ok(())
}
