//! Measures how long a server was ready to run but had no processor, so that a loaded machine is not held against it.
//!
//! Only Linux tells. Elsewhere the answer is always zero.

use std::{
    collections::HashMap,
    fs,
    time::{Duration, Instant},
};

/// Against a server that forks without end.
const MOST_THREADS: usize = 2_000;

/// A clock that runs while a process or one of its descendants waits for a processor.
///
/// A thread's count is lost when it ends, so the clock must be read often while work is under way.
pub struct Starvation {
    pid: u32,
    total: Duration,
    waits: HashMap<u32, u64>,
    next_look: Instant,
}

impl Starvation {
    /// Reading it more often than this tells nothing new.
    pub const TICK: Duration = Duration::from_millis(50);

    pub fn of(pid: u32) -> Self {
        Self {
            pid,
            total: Duration::ZERO,
            waits: HashMap::new(),
            next_look: Instant::now(),
        }
    }

    /// Only the difference between two readings means anything.
    pub fn read(&mut self) -> Duration {
        let began = Instant::now();
        if began < self.next_look {
            return self.total;
        }
        let now = waits(self.pid);
        let since_last_look = |(thread, waited): (&u32, &u64)| {
            waited.saturating_sub(self.waits.get(thread).copied().unwrap_or(0))
        };
        // Threads wait side by side, so only the longest wait held the work up.
        let longest = now.iter().map(since_last_look).max();
        self.total += Duration::from_nanos(longest.unwrap_or(0));
        self.waits = now;
        // Looking at very many threads must not take all of our own time.
        self.next_look = began + Self::TICK.max(began.elapsed() * 4);
        self.total
    }
}

/// The nanoseconds that each thread has spent in a run queue.
fn waits(root: u32) -> HashMap<u32, u64> {
    let (mut waits, mut pending) = (HashMap::new(), vec![root]);
    while let Some(pid) = pending.pop()
        && waits.len() < MOST_THREADS
    {
        let threads = fs::read_dir(format!("/proc/{pid}/task"));
        for thread in threads.into_iter().flatten().flatten() {
            let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
            let Ok(id) = thread.file_name().to_string_lossy().parse() else {
                continue;
            };
            let statistics = read("schedstat");
            let waited = statistics.split(' ').nth(1).and_then(|it| it.parse().ok());
            waits.insert(id, waited.unwrap_or(0));
            let children = read("children");
            pending.extend(children.split(' ').filter_map(|it| it.parse::<u32>().ok()));
        }
    }
    waits
}
