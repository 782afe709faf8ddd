//! How a caller follows a run, and stops it.

use mcprove_model::report::Case;
use tokio::sync::watch;

type Callback<T> = Box<dyn Fn(&T) + Send + Sync>;

pub struct Control {
    /// Told what the run is doing now.
    pub on_progress: Callback<str>,
    pub on_case: Callback<Case>,
    /// Sending `true` ends the run early, with a partial report.
    pub stop: watch::Sender<bool>,
}

impl Default for Control {
    fn default() -> Self {
        Self { on_progress: Box::new(|_| {}), on_case: Box::new(|_| {}), stop: watch::Sender::new(false) }
    }
}

impl Control {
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
