//! Serving on stdin and stdout.

use std::{io, sync::Arc};

use futures_util::FutureExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::{mpsc, watch},
};

use super::{
    Handler, Outcome, Server,
    peer::Line,
    protocol::{Response, as_line},
    session::Session,
};
use crate::lines::Lines;

/// No more is read while this much waits to be written, so a client that takes no answers cannot pile them up.
const MOST_WAITING: usize = 16 << 20;

impl<H: Handler> Server<H> {
    /// Ends once stdin has, and every answer is written.
    pub async fn serve_stdio(self: &Arc<Self>) -> io::Result<()> {
        let (session, (out, mut lines_out)) = (
            Arc::<Session>::default(),
            mpsc::unbounded_channel::<String>(),
        );
        self.push_changes(session.clone(), out.clone());
        let (waiting_bytes, (to_write, mut written)) =
            (watch::Sender::new(0), mpsc::unbounded_channel());
        let count = async {
            let to_write = to_write;
            while let Some(line) = lines_out.recv().await {
                waiting_bytes.send_modify(|bytes| *bytes += line.len() + 1);
                let _ = to_write.send(line);
            }
            Ok(())
        };
        let write = async {
            let (mut stdout, mut lines) = (tokio::io::stdout(), Vec::new());
            while written.recv_many(&mut lines, 1024).await > 0 {
                let text = std::mem::take(&mut lines).join("\n") + "\n";
                stdout.write_all(text.as_bytes()).await?;
                stdout.flush().await?;
                waiting_bytes.send_modify(|bytes| *bytes -= text.len());
            }
            Ok(())
        };
        let read = async {
            let client = Line {
                session: session.clone(),
                origin: Arc::default(),
                out,
            };
            let take = |line: Vec<u8>| {
                if line.trim_ascii().is_empty() {
                    return;
                }
                let text = std::str::from_utf8(&line).unwrap_or_default();
                let frame = mcprove_model::rpc::parse_requests(
                    text.trim_start_matches('\u{FEFF}'),
                    self.limits.depth,
                );
                let (server, client) = (self.clone(), client.clone());
                let mut work = Box::pin(async move {
                    match server.answer_frame(frame, &client).await {
                        Response::Fault(Outcome::Drop, _) => server.crashed.notify_one(),
                        response => drop(as_line(response).map(|line| client.out.send(line))),
                    }
                });
                // Starting each here keeps requests in order. Only one that has to wait runs beside the rest.
                if (&mut work).now_or_never().is_none() {
                    tokio::spawn(work);
                }
            };
            let (mut stdin, mut lines, mut chunk) = (
                tokio::io::stdin(),
                Lines::new(self.limits.message_bytes),
                vec![0; 1 << 16],
            );
            while let length @ 1.. = stdin.read(&mut chunk).await? {
                lines
                    .feed(&chunk[..length], take)
                    .map_err(|_| io::Error::other(self.limits.too_large()))?;
                tokio::task::yield_now().await;
                let _ = waiting_bytes
                    .subscribe()
                    .wait_for(|bytes| *bytes < MOST_WAITING)
                    .await;
            }
            take(lines.finish());
            session.close();
            Ok(())
        };
        match tokio::try_join!(read, count, write) {
            Err::<((), (), ()), io::Error>(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}
