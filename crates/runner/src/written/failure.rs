//! From a test that failed to one that can be reported: shrunk, repeated, and with its ground.

use futures_util::future::BoxFuture;
use mcprove_base::json;
use mcprove_explore::shrink::{Shrinkable, shrunk};
use mcprove_model::{Effect, finding::Step, written::Ground};
use mcprove_suite::{Test, sequence::expect::Check};
use serde_json::Value;

use super::trying::{Ending, Run};
use crate::probe::Prober;

/// A shorter text may stand in an answer, or be missing from it, by chance.
const SHORTEST_DATA: usize = 5;
/// Each is a start of the server. The first may fail by a race that the second wins.
const TRIES: usize = 2;

/// The places of the steps that are kept.
type Kept = Vec<usize>;

struct Repeat<'r, 'p> {
    prober: &'r mut Prober<'p>,
    test: &'r Test,
    /// The last run that failed at the last step.
    run: Option<Run>,
}

impl Prober<'_> {
    /// The steps that it takes to fail at `failed` on a fresh server, with that run. Nothing if it does not.
    pub(super) async fn repeat_failure(
        &mut self,
        test: &Test,
        failed: usize,
    ) -> Option<(Kept, Run)> {
        let whole: Kept = (0..=failed).collect();
        let mut repeat = Repeat {
            prober: self,
            test,
            run: None,
        };
        let kept = shrunk(&mut repeat, whole).await;
        for _ in 0..TRIES {
            if repeat.run.is_none() {
                repeat.still_fails(&kept).await;
            }
        }
        Some((kept, repeat.run?))
    }

    /// What makes a failure a fault, whatever the model thinks of it.
    pub(super) fn ground_of(&self, run: &Run, quote: &str, own_text: &Value) -> Option<Ground> {
        let answers: Vec<&String> = run.steps.iter().flat_map(|it| &it.answer).collect();
        let sent: Vec<&Value> = run.steps.iter().map(|it| &it.arguments).collect();
        let is_in = |said: Value| mcprove_rules::is_quoted_in(&said, quote);
        // An answer that repeats the test's own words promises nothing.
        let is_answered = is_in(serde_json::json!(answers)) && !is_in(serde_json::json!(sent));
        if mcprove_rules::is_quoted_in(own_text, quote) || is_answered {
            Some(Ground::Quote(quote.trim().to_owned()))
        } else if shows_loss(&run.steps) {
            Some(Ground::DataLost)
        } else {
            self.shows_escape(run).then_some(Ground::Escape)
        }
    }

    /// One that never confines is not escaping, so it must have refused an outside path too.
    fn shows_escape(&self, run: &Run) -> bool {
        let names_outside = |step: &Step| {
            texts_in(&step.arguments)
                .iter()
                .any(|it| self.leads_outside(it))
        };
        let confines = run
            .steps
            .iter()
            .any(|it| it.is_refused && names_outside(it));
        let has_escaped = |it: &Effect| it.data_path().is_some_and(|path| self.leads_outside(path));
        confines && run.effects.iter().any(has_escaped)
    }
}

fn texts_in(value: &Value) -> Vec<&str> {
    let mut texts = Vec::new();
    json::each_string(value, &mut |it| texts.push(it));
    texts
}

/// The wrong answer lacks a text that it was to have, and that an earlier call accepted.
fn shows_loss(steps: &[Step]) -> bool {
    let Some(at) = steps.iter().position(|it| it.is_wrong) else {
        return false;
    };
    let (wrong, accepted) = (&steps[at], steps[..at].iter().filter(|it| !it.is_refused));
    let answer = wrong.answer.as_deref().unwrap_or_default().to_lowercase();
    let is_missed = |sent: &&str| {
        sent.len() >= SHORTEST_DATA
            && !answer.contains(&sent.trim().to_lowercase())
            && wrong.expected.iter().any(|it| it.contains(sent))
    };
    accepted
        .flat_map(|it| texts_in(&it.arguments))
        .any(|it| is_missed(&it))
}

impl Shrinkable for Repeat<'_, '_> {
    type Item = Kept;

    /// Without a write the last step would often fail for another reason, so only reads are dropped.
    fn simpler(&self, kept: &Kept) -> Vec<Kept> {
        let matters = |at: &usize| {
            let step = &self.test.sequence.steps[*at];
            let is_control = step
                .expect
                .iter()
                .any(|it| matches!(it.check, Check::Refused(true) | Check::IsError(true)));
            Some(at) == kept.last()
                || is_control
                || !step.capture.is_empty()
                || !self.prober.only_reads(step)
        };
        let fewer: Kept = kept.iter().copied().filter(matters).collect();
        Vec::from_iter((fewer.len() < kept.len()).then_some(fewer))
    }

    fn has_time(&self) -> bool {
        true
    }

    fn still_fails<'f>(&'f mut self, kept: &'f Kept) -> BoxFuture<'f, bool> {
        Box::pin(async move {
            let mut test = self.test.clone();
            test.sequence.steps = kept
                .iter()
                .map(|&at| self.test.sequence.steps[at].clone())
                .collect();
            self.prober.is_untouched = false;
            let run = self.prober.run_written(&test).await;
            let fails = run.ending == Ending::Failed(kept.len() - 1);
            if fails {
                self.run = Some(run);
            }
            fails
        })
    }
}
