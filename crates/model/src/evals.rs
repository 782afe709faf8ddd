//! What came of the tests with an `agent` step: each run, the pass rates, and what to fix.

use serde::{Deserialize, Serialize};

use crate::{
    conversation::Conversation,
    report::{Status, percent},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evals {
    pub models: Vec<Score>,
    /// The most frequent first.
    pub advice: Vec<Advice>,
    /// For `compare`, which has a run of each version.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shifts: Vec<Shift>,
    pub runs: Vec<Run>,
}

/// One trial of one test with one model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The name of its case.
    pub test: String,
    pub file: Option<String>,
    pub model: String,
    /// It came from a recording, and no model was asked.
    pub replayed: bool,
    /// It ran on the earlier version of `compare`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_base: bool,
    /// `skip` means that it was not run to its end, through no fault of the server's.
    pub status: Status,
    /// Why it did not pass.
    pub reason: Option<String>,
    pub duration_ms: f64,
    /// One for each `agent` step that was reached.
    pub conversations: Vec<Conversation>,
    pub slips: Vec<Slip>,
}

/// A mistake of the model's that a better definition might prevent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slip {
    pub kind: SlipKind,
    pub tool: String,
    /// The tool that was called instead, or the parameter.
    pub other: Option<String>,
    /// An example of what was wrong.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlipKind {
    /// Another tool was called in its place.
    Confused,
    /// It was needed, and not called.
    Overlooked,
    /// It was called where it must not be.
    Unwanted,
    Parameter,
    /// The model took its call for a success, but a later step found the data wrong.
    Misread,
    /// The server has no such tool.
    Invented,
    /// It gave an error for arguments that its schema allows.
    #[serde(other)]
    Refused,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advice {
    #[serde(flatten)]
    pub slip: Slip,
    /// How many runs had it.
    pub runs: usize,
}

/// One model's figures. All but `not_run` are of the runs that passed or failed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    pub model: String,
    pub replayed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_base: bool,
    pub passed: usize,
    pub failed: usize,
    pub not_run: usize,
    /// A percentage, and its 95% Wilson interval.
    pub pass_rate: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub calls: usize,
    pub failed_calls: usize,
    pub tokens: usize,
    pub estimated: bool,
    pub duration_ms: f64,
}

/// How one model's pass rate differs between two versions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shift {
    pub model: String,
    /// In percentage points, with its 95% Newcombe interval.
    pub points: f64,
    pub interval: [f64; 2],
    /// The tests that passed less often, and more often.
    pub worse: Vec<String>,
    pub better: Vec<String>,
    /// The tools that the worse ones used or needed, and whose definitions changed.
    pub suspects: Vec<String>,
}

impl Shift {
    /// By more than chance explains.
    pub fn is_worse(&self) -> bool {
        self.interval[1] < 0.0
    }

    pub fn is_better(&self) -> bool {
        self.interval[0] > 0.0
    }
}

impl Evals {
    /// None without a run.
    pub fn of(runs: Vec<Run>) -> Option<Self> {
        let mut evals = Self::default();
        for run in &runs {
            evals.score_of(run).add(run);
            if !run.on_base {
                run.slips.iter().for_each(|slip| evals.note(slip));
            }
        }
        let advice = &mut evals.advice;
        advice.sort_by_key(|it| (std::cmp::Reverse(it.runs), it.slip.kind));
        (!runs.is_empty()).then_some(Self { runs, ..evals })
    }

    pub fn joined(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let (mut runs, mut shifts) = (Vec::new(), Vec::new());
        for part in one.into_iter().chain(other) {
            runs.extend(part.runs);
            shifts.extend(part.shifts);
        }
        Self::of(runs).map(|all| Self { shifts, ..all })
    }

    fn score_of(&mut self, run: &Run) -> &mut Score {
        let key = (&run.model, run.replayed, run.on_base);
        let mut known = self.models.iter();
        let place = known.position(|it| (&it.model, it.replayed, it.on_base) == key);
        let place = place.unwrap_or_else(|| {
            self.models.push(Score {
                model: run.model.clone(),
                replayed: run.replayed,
                on_base: run.on_base,
                ..Score::default()
            });
            self.models.len() - 1
        });
        &mut self.models[place]
    }

    fn note(&mut self, slip: &Slip) {
        match self.advice.iter_mut().find(|it| it.slip.is_like(slip)) {
            Some(known) => known.runs += 1,
            None => self.advice.push(Advice {
                slip: slip.clone(),
                runs: 1,
            }),
        }
    }
}

impl Slip {
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, &self.tool, &self.other) == (other.kind, &other.tool, &other.other)
    }
}

impl Score {
    pub fn ran(&self) -> usize {
        self.passed.saturating_add(self.failed)
    }

    fn add(&mut self, run: &Run) {
        match run.status {
            Status::Pass => self.passed += 1,
            Status::Fail => self.failed += 1,
            Status::Skip => {
                self.not_run += 1;
                return;
            }
        }
        for conversation in &run.conversations {
            self.calls += conversation.calls().count();
            self.failed_calls += conversation.calls().filter(|it| it.has_failed()).count();
            self.tokens = self.tokens.saturating_add(conversation.tokens());
            self.estimated |= conversation.turns.iter().any(|turn| turn.estimated);
        }
        self.duration_ms += run.duration_ms;
        self.pass_rate = Some(percent(self.passed, self.ran()));
        // Only conversations that passed are recorded, so a replay is no sample.
        self.interval = (!self.replayed).then(|| wilson(self.passed, self.ran()).map(in_percent));
    }
}

fn in_percent(share: f64) -> f64 {
    (share * 1000.0).round() / 10.0 + 0.0
}

fn wilson(passed: usize, ran: usize) -> [f64; 2] {
    const Z: f64 = 1.96;
    let (passed, ran) = (passed as f64, ran as f64);
    let middle = passed + Z * Z / 2.0;
    let reach = Z * (passed * (ran - passed) / ran + Z * Z / 4.0).sqrt();
    [middle - reach, middle + reach].map(|end| (end / (ran + Z * Z)).clamp(0.0, 1.0))
}

/// The change from one rate to another in points, and its interval. Each is given as passes and runs.
pub fn difference(before: (usize, usize), after: (usize, usize)) -> (f64, [f64; 2]) {
    let [(old, [old_low, old_high]), (new, [new_low, new_high])] =
        [before, after].map(|(passed, ran)| (passed as f64 / ran as f64, wilson(passed, ran)));
    let low = new - old - (new - new_low).hypot(old_high - old);
    let high = new - old + (new_high - new).hypot(old - old_low);
    (in_percent(new - old), [low, high].map(in_percent))
}

#[test]
fn intervals_are_those_of_wilson_and_newcombe() {
    assert_eq!(wilson(81, 263).map(in_percent), [25.5, 36.6]);
    assert_eq!(wilson(0, 20).map(in_percent), [0.0, 16.1]);
    assert_eq!(difference((48, 80), (56, 70)), (20.0, [5.2, 33.4]));
}
