//! A time-out that does not count the time for which a loaded machine kept the server from running.

use std::{pin::pin, sync::Mutex, time::Duration};

use mcprove_base::lock;
use mcprove_host::Starvation;
use tokio::time::{Instant, timeout};

/// Most answers come sooner, and then nothing is measured.
const UNWATCHED: Duration = Duration::from_millis(100);
/// A server that spins is starved too, and must still time out.
const LONGEST: u32 = 4;

/// What `work` gave, unless it ran out of time, and how long the server was starved meanwhile.
pub async fn within<T>(
    patience: Duration,
    starvation: &Mutex<Starvation>,
    work: impl Future<Output = T>,
) -> (Option<T>, Duration) {
    let (began, mut work) = (Instant::now(), pin!(work));
    if let Ok(done) = timeout(patience.min(UNWATCHED), &mut work).await {
        return (Some(done), Duration::ZERO);
    }
    let at_start = lock(starvation).read();
    let mut starved = Duration::ZERO;
    loop {
        let allowed = patience
            .saturating_add(starved)
            .min(patience.saturating_mul(LONGEST));
        if began.elapsed() >= allowed {
            return (None, starved);
        }
        let done = timeout(Starvation::TICK, &mut work).await.ok();
        starved = (lock(starvation).read() - at_start).min(began.elapsed());
        if done.is_some() {
            return (done, starved);
        }
    }
}
