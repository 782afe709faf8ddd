//! Sends the load. It all runs in one task, so one core is its limit, and its counts need no lock.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    time::{Duration, Instant, SystemTime},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use mcprove_model::{
    load::{Load, Run},
    report::millis,
    transcript::Failure,
};
use mcprove_wire::Client;
use tokio::time::sleep_until;

use super::{
    Pace, Plan,
    operation::{Checking, FailedCall, Operation},
    pace::wait_until,
    tally::Tally,
};
use crate::Control;

const INTERVALS: u32 = 100;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(250);
/// Busier than this, requests wait for us rather than for the server.
const SATURATED_PERCENT: f64 = 85.0;
/// After this many failures to connect in a row, the server is taken to be gone.
const GONE_AFTER: usize = 1_000;

/// Every session has the same operations, but its own set-up of them.
pub struct Session<'s> {
    pub client: &'s Client,
    pub operations: Vec<Operation>,
}

struct Driver<'d> {
    sessions: &'d [Session<'d>],
    /// The sessions take turns.
    turn: Cell<usize>,
    /// The running sum of the operations' weights.
    weights: Vec<usize>,
    pace: Pace,
    began: Instant,
    rng: RefCell<fastrand::Rng>,
    checking: Checking,
    tally: RefCell<Tally>,
    unreachable_in_a_row: Cell<usize>,
}

pub async fn drive(sessions: &[Session<'_>], plan: &Plan, seed: u64, control: &Control) -> Load {
    sessions.iter().for_each(|it| it.client.begin_load());
    let Session { client, operations } = &sessions[0];
    let (pace, began, clock) = (plan.pace, Instant::now(), SystemTime::now());
    let running_sum = |sum: &mut usize, operation: &Operation| {
        *sum = sum.saturating_add(operation.weight);
        Some(*sum)
    };
    let driver = Driver {
        sessions,
        turn: Cell::new(0),
        weights: operations.iter().scan(0, running_sum).collect(),
        pace,
        began,
        rng: fastrand::Rng::with_seed(seed).into(),
        checking: Checking::as_time_allows(),
        tally: Tally::new(
            began,
            began + pace.lead_in()..began + pace.total(),
            operations.len(),
        )
        .into(),
        unreachable_in_a_row: Cell::new(0),
    };
    let busy_percent = Cell::new(0.0);
    let send = async {
        match pace.rate {
            Some(rate) => driver.at_rate(rate).await,
            None => driver.at_concurrency().await,
        }
    };
    tokio::select! {
        _ = control.unless_stopped(send) => {}
        () = driver.watch(plan.pid.or(client.pid()), &busy_percent, control) => {}
    }
    let since_1970 = (clock + pace.lead_in())
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    let run = Run {
        measured_from: since_1970.as_millis() as u64,
        rate: pace.rate,
        concurrency: pace.concurrency,
        sessions: (sessions.len() > 1).then_some(sessions.len()),
        ramp_ms: millis(pace.ramp),
        warmup_ms: millis(pace.warmup),
        busy_percent: busy_percent.get(),
        ..Run::default()
    };
    let bottleneck = (run.busy_percent >= SATURATED_PERCENT).then(|| {
        format!(
            "mcprove was busy {}% of the time, so the server may be faster than these figures; \
             run several copies at once, and merge their reports",
            run.busy_percent
        )
    });
    let cut_short = driver.is_server_gone().then(|| {
        format!(
            "the server was gone after {} of load",
            mcprove_base::text::duration(began.elapsed())
        )
    });
    Load {
        bottleneck,
        cut_short,
        ..driver.tally.into_inner().finish(operations, run)
    }
}

impl Driver<'_> {
    fn is_server_gone(&self) -> bool {
        !self.sessions[0].client.is_open() || self.unreachable_in_a_row.get() >= GONE_AFTER
    }

    /// Its latency and its time-out count from `due`, however late it really starts.
    async fn request(&self, due: Instant) {
        let draw = self
            .rng
            .borrow_mut()
            .usize(..self.weights[self.weights.len() - 1]);
        let index = self.weights.partition_point(|&sum| sum <= draw);
        let Session { client, operations } = &self.sessions[self.turn.get()];
        self.turn.update(|turn| (turn + 1) % self.sessions.len());
        let (operation, timeout) = (&operations[index], client.options().timeout);
        let outcome =
            match timeout.checked_sub(Duration::from_millis(due.elapsed().as_millis() as u64)) {
                Some(patience) => operation.run(client, patience, &self.checking).await,
                None => Err(FailedCall::unanswered(&Failure::timeout(timeout).into())),
            };
        let is_unreachable = outcome
            .as_ref()
            .is_err_and(|fault| fault.kind == "connection failed");
        self.unreachable_in_a_row
            .update(|count| if is_unreachable { count + 1 } else { 0 });
        self.tally
            .borrow_mut()
            .add(index, &operation.name, due, outcome);
    }

    async fn at_concurrency(&self) {
        let worker = async |number| {
            sleep_until((self.began + self.pace.joins(number)).into()).await;
            while self.began.elapsed() < self.pace.total() && !self.is_server_gone() {
                self.request(Instant::now()).await;
                // A request that fails without any waiting must not keep the clock and Ctrl-C from running.
                tokio::task::consume_budget().await;
            }
        };
        (0..self.pace.concurrency)
            .map(worker)
            .collect::<FuturesUnordered<_>>()
            .count()
            .await;
    }

    async fn at_rate(&self, rate: f64) {
        let mut in_flight = FuturesUnordered::new();
        let mut full_until = None;
        for due in (0..).map_while(|number| Some(self.began + self.pace.due(rate, number)?)) {
            let mut time_comes = pin!(wait_until(due));
            loop {
                tokio::select! {
                    biased;
                    Some(()) = in_flight.next() => {}
                    () = &mut time_comes => break,
                }
            }
            if in_flight.len() >= self.pace.concurrency {
                in_flight.next().await;
                full_until = Some(Instant::now());
            }
            if self.is_server_gone() {
                break;
            }
            let was_queued = full_until > Some(due) && due >= self.began + self.pace.lead_in();
            self.tally.borrow_mut().queued += u64::from(was_queued);
            in_flight.push(self.request(due));
            tokio::task::consume_budget().await;
        }
        in_flight.count().await;
        if !self.is_server_gone() {
            sleep_until((self.began + self.pace.total()).into()).await;
        }
    }

    /// Keeps the timeline, the progress line and the measure of our own load. It never ends.
    async fn watch(&self, pid: Option<u32>, busy_percent: &Cell<f64>, control: &Control) {
        let metrics = tokio::runtime::Handle::current().metrics();
        let busy = || {
            (0..metrics.num_workers())
                .map(|worker| metrics.worker_total_busy_duration(worker))
                .sum::<Duration>()
        };
        let step = (self.pace.total() / INTERVALS).max(SHORTEST_INTERVAL);
        let mut since = (Instant::now(), busy());
        loop {
            tokio::time::sleep(step).await;
            // Reading the process list takes long enough to show in latencies, so another thread does it.
            let memory = tokio::task::spawn_blocking(move || mcprove_host::resident_bytes(pid?))
                .await
                .ok()
                .flatten();
            let figures = self.tally.borrow_mut().end_interval(memory);
            let elapsed = self.began.elapsed();
            let phase = match elapsed {
                _ if elapsed < self.pace.ramp => "ramping up",
                _ if elapsed < self.pace.lead_in() => "warming up",
                _ if elapsed < self.pace.total() => "measuring",
                _ => "waiting for the last answers",
            };
            control.progress(&format!("{phase} · {figures}"));
            if elapsed < self.pace.lead_in() {
                since = (Instant::now(), busy());
            } else if elapsed < self.pace.total() {
                busy_percent.set(
                    (busy()
                        .saturating_sub(since.1)
                        .div_duration_f64(since.0.elapsed())
                        * 100.0)
                        .min(100.0)
                        .round(),
                );
            }
        }
    }
}
