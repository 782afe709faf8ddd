//! Runs a model's tests, shows it those that failed, and runs its repairs.

use std::sync::Arc;

use futures_util::future::join_all;
use mcprove_ai::author::{Proposal, Review, Verdict};
use mcprove_base::{json, text};
use mcprove_model::{
    Finding, Severity,
    transcript::EventKind,
    written::{Failure, Written},
};
use mcprove_suite::{
    Test,
    sequence::mask::without_volatile,
    untrusted::{self, Flaw},
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{
    Drafts, about,
    trying::{Ending, Run},
};
use crate::probe::Prober;

/// A test is reviewed this often at most, so it is repaired once less.
const ROUNDS: usize = 3;
/// Servers that start while a test runs.
const SPARES: usize = 2;
const MOST_REPORTED: usize = 40;

/// A test that is worth saving.
pub struct Kept {
    pub proposal: Proposal,
    /// Why it fails today, if it does.
    pub failure: Option<Failure>,
}

/// A test that the model is to look at again.
struct Doubtful {
    proposal: Proposal,
    /// The error says why it could not be read.
    tried: Result<(Test, usize, Run), String>,
}

impl Drafts<'_> {
    /// In sandboxes of their own, where there are any. What came of them goes on record.
    pub async fn run_apart(self, prober: &mut Prober<'_>) -> (Vec<Kept>, Written) {
        let found = prober.findings_so_far();
        let Some(mut copy) = prober.fork() else {
            return self.run(prober, &found).await;
        };
        copy.caller.keep_spares_in(Arc::new(Semaphore::new(SPARES)));
        let outcome = self.run(&mut copy, &found).await;
        copy.caller.dismiss().await;
        outcome
    }

    async fn run(mut self, prober: &mut Prober<'_>, found: &[Finding]) -> (Vec<Kept>, Written) {
        prober.caller.session.connector().renew_patience();
        let (mut parts, mut kept) = (std::mem::take(&mut self.parts), Vec::new());
        for round in 1..=ROUNDS {
            let mut doubtful = Vec::new();
            for (_, tests) in &mut parts {
                doubtful.push(self.try_all(prober, std::mem::take(tests), &mut kept).await);
            }
            let reported = reported(found, &kept);
            prober.announce(&format!(
                "{} is looking at the tests that failed",
                self.summary.model
            ));
            let asked = parts.iter().zip(&doubtful);
            let replies =
                join_all(asked.map(|((part, _), tests)| self.review(part, tests, &reported))).await;
            for (((part, repaired), tests), reply) in parts.iter_mut().zip(doubtful).zip(replies) {
                let reviews = reply.unwrap_or_else(|why| {
                    self.note_unanswered(prober, &about(part), &why);
                    Vec::new()
                });
                // A failure is not waved through as known while nothing is.
                let is_any_known = !reported.is_empty()
                    || reviews
                        .iter()
                        .any(|it| matches!(it.verdict, Verdict::Bug | Verdict::Question));
                for test in tests {
                    let review = reviews.iter().find(|it| it.name == test.proposal.name);
                    match review.filter(|it| it.verdict == Verdict::Repair) {
                        Some(_) if round == ROUNDS => {
                            self.discard(&test.proposal, "it was still wrong after its repairs")
                        }
                        Some(review) => repaired.extend(self.repaired(test.proposal, review)),
                        None => {
                            self.settle(prober, test, (review, is_any_known), &mut kept)
                                .await
                        }
                    }
                }
            }
        }
        self.summary.usage = self.author.model.usage();
        prober
            .recorder()
            .record(0, EventKind::Written(Box::new(self.summary.clone())));
        (kept, self.summary)
    }

    async fn try_all(
        &mut self,
        prober: &mut Prober<'_>,
        tests: Vec<Proposal>,
        kept: &mut Vec<Kept>,
    ) -> Vec<Doubtful> {
        let mut doubtful = Vec::new();
        for proposal in tests {
            let written = json!({"name": proposal.name, "steps": proposal.steps});
            let test = match untrusted::read(&written, &prober.settings.wire.limits) {
                Ok(test) => test,
                Err(Flaw::Forbidden(why)) => {
                    self.discard(&proposal, &why);
                    continue;
                }
                Err(Flaw::Malformed(why)) => {
                    doubtful.push(Doubtful {
                        proposal,
                        tried: Err(why),
                    });
                    continue;
                }
            };
            prober.announce(&format!("testing that {}", text::clip(&proposal.name, 100)));
            let run = prober.run_written(&test).await;
            match run.ending.clone() {
                Ending::Passed => {
                    self.summary.passed += 1;
                    kept.push(Kept {
                        proposal,
                        failure: None,
                    });
                }
                Ending::Failed(at) => doubtful.push(Doubtful {
                    proposal,
                    tried: Ok((test, at, run)),
                }),
                Ending::CannotFail => {
                    self.discard(&proposal, "it would pass whatever the answers held")
                }
                Ending::NoAnswer => self.discard(&proposal, "the server crashed"),
                Ending::NotRun(why) => self.discard(&proposal, &why),
            }
        }
        doubtful
    }

    async fn review(
        &self,
        part: &[String],
        tests: &[Doubtful],
        reported: &[String],
    ) -> Result<Vec<Review>, String> {
        if tests.is_empty() {
            return Ok(Vec::new());
        }
        let shown = |Doubtful { proposal, tried }: &Doubtful| {
            let mut shown = json!({"name": proposal.name, "tool": proposal.tool, "promise": proposal.promise, "steps": proposal.steps});
            match tried {
                Ok((.., run)) => shown["calls"] = json!(run.steps),
                Err(why) => shown["cannot_be_read"] = why.as_str().into(),
            }
            shown
        };
        let mut data = self.brief.for_part(part);
        for sample in ["calls", "unreached", "map", "test_these"] {
            data = json::with(&data, &json::child("", sample), None);
        }
        data["already_reported"] = reported.into();
        data["failures"] = self.brief.portable(&tests.iter().map(shown).collect());
        // Ids, times and `{{unique}}` differ from run to run.
        let failures = without_volatile(&data["failures"].to_string());
        let failures = mcprove_state::regex("[0-9]{8,}").replace_all(&failures, "");
        let places: Vec<_> = tests
            .iter()
            .map(|it| {
                (
                    &it.proposal.steps,
                    it.tried.as_ref().ok().map(|(_, at, _)| at),
                )
            })
            .collect();
        let lasting = json!([self.brief.lasting(part), places, failures]);
        self.author.review(&about(part), &data, &lasting).await
    }

    /// A repair keeps the promise, and must still put it to the test.
    fn repaired(&mut self, test: Proposal, review: &Review) -> Option<Proposal> {
        let calls_tool = |steps: &Value, must_refuse: bool| {
            let all = json::items(steps).iter();
            let mut all =
                all.flat_map(|it| std::iter::once(it).chain(json::items(&it["parallel"])));
            all.any(|it| it["tool"] == *test.tool && (!must_refuse || expects_refusal(it)))
        };
        let keeps = |must_refuse| {
            !calls_tool(&test.steps, must_refuse) || calls_tool(&review.steps, must_refuse)
        };
        // A refusal that was not expected before may be the very fault.
        let is_turned_round = !calls_tool(&test.steps, true) && calls_tool(&review.steps, true);
        if !keeps(false) || !keeps(true) || is_turned_round {
            self.discard(&test, "its repair no longer tested its promise");
            return None;
        }
        Some(Proposal {
            steps: review.steps.clone(),
            ..test
        })
    }

    async fn settle(
        &mut self,
        prober: &mut Prober<'_>,
        doubtful: Doubtful,
        (review, is_any_known): (Option<&Review>, bool),
        kept: &mut Vec<Kept>,
    ) {
        let Doubtful {
            mut proposal,
            tried,
        } = doubtful;
        let (test, at, _) = match tried {
            Ok(tried) => tried,
            Err(why) => return self.discard(&proposal, &why),
        };
        let review = match review {
            Some(review) if review.verdict == Verdict::Known && is_any_known => {
                return self.summary.failed += 1;
            }
            Some(review) if review.verdict == Verdict::Drop => {
                return self.discard(&proposal, "the model withdrew it");
            }
            Some(review) if review.verdict != Verdict::Known => review,
            _ => {
                self.summary.unanswered += 1;
                return self.discard(&proposal, "it failed, and the model did not say why");
            }
        };
        let Some((places, run)) = prober.repeat_failure(&test, at).await else {
            return self.discard(&proposal, "it did not fail again from a fresh start");
        };
        let quote = if review.quote.trim().is_empty() {
            &proposal.promise
        } else {
            &review.quote
        };
        let ground = prober.ground_of(&run, quote, &self.brief.own_text());
        proposal.steps = places
            .iter()
            .map(|&it| proposal.steps[it].clone())
            .collect();
        let failure = Failure {
            model: self.summary.model.clone(),
            subject: proposal.tool.clone(),
            test: proposal.name.clone(),
            cause: text::clip(
                if review.cause.trim().is_empty() {
                    &proposal.name
                } else {
                    &review.cause
                },
                400,
            ),
            fix: text::clip(&review.fix, 600),
            ground: ground.filter(|_| review.verdict == Verdict::Bug),
            steps: run.steps,
            written_steps: proposal.steps.clone(),
            is_sandboxed: prober.is_sandboxed(),
        };
        self.summary.failed += 1;
        match failure.ground {
            Some(_) => prober
                .recorder()
                .record(0, EventKind::FailedTest(Box::new(failure.clone()))),
            None => self.summary.questions.push(failure.clone()),
        }
        kept.push(Kept {
            proposal,
            failure: Some(failure),
        });
    }
}

fn expects_refusal(step: &Value) -> bool {
    let expect = &step["expect"];
    expect["refused"] == true || expect["is_error"] == true || expect.get("rpc_error").is_some()
}

/// What the model need not report again.
fn reported(found: &[Finding], kept: &[Kept]) -> Vec<String> {
    let found = found
        .iter()
        .filter(|it| it.severity > Severity::Info && !it.in_definition)
        .map(|it| (it.subject.as_deref().unwrap_or_default(), &it.message));
    let asked = kept.iter().flat_map(|it| &it.failure);
    let all = found.chain(asked.map(|it| (it.subject.as_str(), &it.cause)));
    let line = |(subject, said): (&str, &String)| {
        format!(
            "{subject}: {}",
            text::clip(&mcprove_base::redact::text(said), 250)
        )
    };
    all.take(MOST_REPORTED).map(line).collect()
}
