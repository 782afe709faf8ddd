//! How a caller follows a run, and stops it.

use mcprove_model::report::Case;
use serde::Serialize;
use tokio::sync::watch;

/// Something that happens during a run.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'e> {
    /// What the run is doing now.
    Progress { activity: &'e str },
    /// A test has ended.
    Case(&'e Case),
    /// A sentence for the user that is no part of the report, such as which files were written.
    Notice { message: &'e str },
}

pub struct Control {
    on_event: Box<dyn Fn(Event) + Send + Sync>,
    /// Sending `true` ends the run early, with a partial report.
    pub stop: watch::Sender<bool>,
}

impl Default for Control {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Control {
    pub fn new(on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            on_event: Box::new(on_event),
            stop: watch::Sender::new(false),
        }
    }

    pub fn tell(&self, event: Event) {
        (self.on_event)(event);
    }

    pub fn progress(&self, activity: &str) {
        self.tell(Event::Progress { activity });
    }

    pub fn notice(&self, message: &str) {
        self.tell(Event::Notice { message });
    }

    pub fn is_stopped(&self) -> bool {
        *self.stop.borrow()
    }

    /// Ends when the run is stopped.
    pub async fn stopped(&self) {
        self.unless_stopped(std::future::pending::<()>()).await;
    }

    /// For work that never waits, and so could not be stopped where it runs. If stopped, it is left to finish unseen.
    pub async fn unless_stopped_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let joined = self
            .unless_stopped(tokio::task::spawn_blocking(work))
            .await?;
        joined
            .map_err(|error| error.try_into_panic().map(std::panic::resume_unwind))
            .ok()
    }

    /// Dropping the work is what ends its processes and removes its temporary copies.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stopped = self.stop.subscribe();
        tokio::select! {
            biased;
            _ = stopped.wait_for(|stopped| *stopped) => None,
            outcome = work => Some(outcome),
        }
    }
}
