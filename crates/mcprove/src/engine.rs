//! How this crate runs the engine: with the review database, and on a thread of its own where the
//! caller's must stay free.

use mcprove_base::Limits;
use mcprove_runner::{
    Control,
    engine::{self, Outcome, Request, Usage},
};
use tokio::sync::{oneshot, watch};

#[cfg(feature = "cli")]
use crate::review::reviewer;

#[cfg(not(feature = "cli"))]
fn reviewer(_: &engine::request::Review) -> Result<engine::Reviewer, Usage> {
    Err("gate 5 needs the review database, which comes with the `cli` feature".into())
}

pub async fn run(request: &Request, control: &Control) -> Result<Outcome, Usage> {
    engine::run(request, control, reviewer).await
}

/// Reading files and judging never wait, so they would hold up the caller's other tasks. Dropping
/// the future stops the run, and ends its processes.
pub async fn run_apart(request: Request, control: Control) -> Result<Outcome, Usage> {
    let _stop = StopOnDrop(control.stop.clone());
    let (done, outcome) = oneshot::channel();
    spawn_apart(async move || run(&request, &control).await, done)?;
    outcome.await.map_err(|_| "the run did not finish")?
}

/// Does some work on a thread and a runtime of its own. `done` is told once its processes have ended.
pub fn spawn_apart<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
    done: oneshot::Sender<T>,
) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(Limits::STACK_BYTES)
        .build()?;
    let thread = std::thread::Builder::new().stack_size(Limits::STACK_BYTES);
    thread.spawn(move || {
        let outcome = runtime.block_on(work());
        // This drops every task, and with them any process that is still running.
        runtime.shutdown_background();
        drop(done.send(outcome));
    })?;
    Ok(())
}

pub struct StopOnDrop(pub watch::Sender<bool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.send_replace(true);
    }
}
