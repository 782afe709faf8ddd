//! Counts what comes of each request, in memory that does not grow with their number.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use mcprove_base::text;
use mcprove_model::{
    load::{self, ErrorKind, Figures, Histogram, Interval, Load, Run, WRONG_ANSWER},
    report::millis,
};

use super::operation::{FailedCall, Operation};

/// A server picks its own error codes, so their number needs a bound.
const MOST_KINDS: usize = 20;

pub struct Tally {
    began: Instant,
    /// Requests that were due in it are measured.
    pub window: Range<Instant>,
    by_operation: Vec<Counts>,
    errors: Vec<ErrorKind>,
    validated: u64,
    pub queued: u64,
    /// Since the last interval of the timeline.
    recent: Counts,
    timeline: Vec<Interval>,
}

#[derive(Clone, Default)]
struct Counts {
    requests: u64,
    errors: u64,
    good: u64,
    histogram: Histogram,
    least: Option<Duration>,
    most: Duration,
    sum: Duration,
}

impl Counts {
    fn add(&mut self, latency: Duration, fault: Option<&FailedCall>) {
        self.requests += 1;
        self.errors += u64::from(fault.is_some());
        if fault.is_none_or(|fault| fault.is_timeout) {
            self.histogram.record(latency);
            self.least = Some(self.least.map_or(latency, |least| least.min(latency)));
            self.most = self.most.max(latency);
            self.sum += latency;
        }
    }

    fn figures(self, over: Duration) -> Figures {
        let mean_ms = millis(self.sum) / self.histogram.count().max(1) as f64;
        let (requests, errors, throughput) =
            (self.requests, self.errors, per_second(self.good, over));
        let mut figures = Figures {
            requests,
            errors,
            throughput,
            histogram: self.histogram,
            ..Figures::default()
        };
        figures.set_latency(
            millis(self.least.unwrap_or_default()),
            mean_ms,
            millis(self.most),
        );
        figures
    }
}

fn per_second(count: u64, over: Duration) -> f64 {
    if over.is_zero() {
        0.0
    } else {
        (count as f64 / over.as_secs_f64() * 100.0).round() / 100.0
    }
}

impl Tally {
    pub fn new(began: Instant, window: Range<Instant>, operations: usize) -> Self {
        let (errors, recent, timeline) = Default::default();
        let by_operation = vec![Counts::default(); operations];
        Self {
            began,
            window,
            by_operation,
            errors,
            validated: 0,
            queued: 0,
            recent,
            timeline,
        }
    }

    /// `outcome` is what [`Operation::run`] gave for a request that was due at `due`.
    pub fn add(
        &mut self,
        index: usize,
        name: &str,
        due: Instant,
        outcome: Result<(Instant, bool), FailedCall>,
    ) {
        let ((ended, is_checked), fault) = match outcome {
            Ok(good) => (good, None),
            Err(fault) => ((Instant::now(), false), Some(fault)),
        };
        let (latency, counts) = (
            ended.saturating_duration_since(due),
            &mut self.by_operation[index],
        );
        self.recent.add(latency, fault.as_ref());
        self.recent.good += u64::from(fault.is_none());
        // By when it ended, so that a backlog which drains after the end does not count as throughput.
        counts.good += u64::from(fault.is_none() && self.window.contains(&ended));
        let is_wrong = fault
            .as_ref()
            .is_some_and(|fault| fault.kind == WRONG_ANSWER);
        // A cold server may be slow or refuse, but it may not be wrong.
        if due < self.window.start && !is_wrong {
            return;
        }
        counts.add(latency, fault.as_ref());
        self.validated += u64::from(is_checked || is_wrong);
        let Some(fault) = fault else { return };
        let is_known = self.errors.iter().any(|known| known.kind == fault.kind);
        let kind = if is_known || is_wrong || self.errors.len() < MOST_KINDS {
            fault.kind
        } else {
            "other".into()
        };
        match self.errors.iter_mut().find(|known| known.kind == kind) {
            Some(known) => known.count += 1,
            None => {
                let example = text::clip(&format!("{name}: {}", fault.detail), 400);
                self.errors.push(ErrorKind {
                    kind,
                    count: 1,
                    example,
                });
            }
        }
    }

    /// Ends an interval of the timeline, and describes it for the progress line.
    pub fn end_interval(&mut self, memory_bytes: Option<u64>) -> String {
        let (recent, end_ms) = (
            std::mem::take(&mut self.recent),
            millis(self.began.elapsed()),
        );
        let length = (end_ms - self.timeline.last().map_or(0.0, |last| last.end_ms)).max(0.0);
        let throughput = per_second(recent.good, Duration::from_secs_f64(length / 1e3));
        let (p50_ms, p99_ms) = (
            recent.histogram.percentile(50.0),
            recent.histogram.percentile(99.0),
        );
        self.timeline.push(Interval {
            end_ms,
            throughput,
            errors: recent.errors,
            p50_ms,
            p95_ms: recent.histogram.percentile(95.0),
            p99_ms,
            memory_bytes,
        });
        let errors: u64 = self.timeline.iter().map(|interval| interval.errors).sum();
        let parts = [
            Some(load::show_rate(throughput)),
            p50_ms.map(|latency| format!("p50 {}", load::show_millis(latency))),
            p99_ms.map(|latency| format!("p99 {}", load::show_millis(latency))),
            Some(text::count(errors as usize, "error")),
            memory_bytes.map(text::bytes),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    pub fn finish(mut self, operations: &[Operation], run: Run) -> Load {
        // A crash ends the run within an interval.
        if self.recent.good + self.recent.errors > 0 {
            self.end_interval(None);
        }
        let measured = self
            .window
            .end
            .min(Instant::now())
            .saturating_duration_since(self.window.start);
        let named = operations.iter().zip(self.by_operation);
        let operations: Vec<load::Operation> = named
            .map(|(operation, counts)| load::Operation {
                name: operation.name.clone(),
                figures: counts.figures(measured),
            })
            .collect();
        let mut total = Figures::default();
        operations
            .iter()
            .for_each(|operation| total.add(&operation.figures));
        self.errors
            .sort_by_key(|kind| std::cmp::Reverse(kind.count));
        Load {
            total,
            operations,
            errors_by_kind: self.errors,
            validated: self.validated,
            runs: vec![Run {
                duration_ms: millis(measured),
                queued: self.queued,
                timeline: self.timeline,
                ..run
            }],
            ..Load::default()
        }
    }
}
