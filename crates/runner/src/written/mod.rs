//! `--ai`: a model writes tests from a brief, and we run them.
//!
//! The model sees each failure, and may repair the test or withdraw it. It cannot make a failure an
//! error: that takes a quote from the server's own text, lost data or an escape.

pub mod brief;
mod failure;
mod policy;
mod rounds;
pub mod trying;

use std::{path::PathBuf, sync::Arc};

use brief::Brief;
use futures_util::future::join_all;
use mcprove_ai::{
    author::{Author, Draft, Proposal},
    llm::{Model, ModelSpec, Replies},
};
use mcprove_base::text;
use mcprove_model::{
    Gate, ItemKind,
    report::{SkipCause, Skipped},
    written::Written,
};
use mcprove_suite::untrusted;
use mcprove_wire::Options;
use serde_json::Value;

pub use policy::leads_outside;
pub use rounds::Kept;

use crate::probe::{Prober, Share};

/// Of one tool, so that a model that does not stop cannot keep the run going.
const MOST_TESTS: usize = 15;

/// What the user has set up.
pub struct Plan {
    pub model: Arc<Model>,
    /// Their texts, by path.
    sources: Value,
    /// Only `init` has a use for them.
    pub wants_evals: bool,
}

impl Plan {
    pub fn new(model: &ModelSpec, sources: &[PathBuf], wire: &Options) -> Result<Self, String> {
        Ok(Self {
            sources: brief::read_sources(sources, &wire.limits)?,
            wants_evals: false,
            model: Arc::new(model.model(Replies::Long, wire.limits, wire.ca_cert.as_deref())?),
        })
    }
}

/// The tests that a model has written, and that are still to be run.
pub struct Drafts<'d> {
    author: Author<'d>,
    brief: Brief,
    /// The tools of each question, with their tests.
    parts: Vec<(Vec<String>, Vec<Proposal>)>,
    summary: Written,
    pub evals: Vec<Value>,
}

impl<'d> Drafts<'d> {
    /// Explores the server for a brief, has tests written for the wanted tools, and tries the model's guesses.
    pub async fn write(
        prober: &mut Prober<'_>,
        plan: &'d Plan,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Self {
        let mut drafts = Self {
            author: Author {
                model: &plan.model,
                syntax: untrusted::SYNTAX,
                writes_evals: plan.wants_evals,
            },
            brief: prober.brief(&plan.sources).await,
            parts: Vec::new(),
            evals: Vec::new(),
            summary: Written {
                model: plan.model.name(),
                ..Written::default()
            },
        };
        let parts = drafts.brief.parts(is_wanted);
        prober.announce(&format!("{} is writing tests", plan.model.name()));
        let ask = async |part: &Vec<String>| {
            let (brief, lasting) = (drafts.brief.for_part(part), drafts.brief.lasting(part));
            drafts.author.write(&about(part), &brief, &lasting).await
        };
        let replies = join_all(parts.iter().map(ask)).await;
        for (part, reply) in parts.into_iter().zip(replies) {
            let draft = reply.unwrap_or_else(|why| {
                drafts.note_unanswered(prober, &about(&part), &why);
                Draft::default()
            });
            prober.try_guesses(&draft).await;
            let most_evals = 3 * part.len();
            drafts
                .evals
                .extend(draft.evals.into_iter().take(most_evals));
            drafts.add(part, draft.tests);
        }
        drafts.note_left_out(prober);
        drafts
    }

    fn add(&mut self, part: Vec<String>, proposed: Vec<Proposal>) {
        let mut tests: Vec<Proposal> = Vec::new();
        for test in proposed {
            if !self
                .brief
                .tools()
                .any(|it| ItemKind::Tool.id_of(it) == test.tool)
            {
                self.discard(&test, "it is about no tool that may be called");
            } else if tests.iter().any(|it| it.name == test.name) {
                self.discard(&test, "another test has its name");
            } else if tests.iter().filter(|it| it.tool == test.tool).count() == MOST_TESTS {
                self.discard(&test, "its tool has enough tests");
            } else {
                tests.push(test);
            }
        }
        self.parts.push((part, tests));
    }

    fn discard(&mut self, test: &Proposal, why: &str) {
        let name = text::clip(&test.name, 120);
        self.summary
            .discarded
            .push(format!("{name}: {}", text::clip(why, 200)));
    }

    fn note_unanswered(&mut self, prober: &Prober, subject: &str, why: &str) {
        self.summary.unanswered += 1;
        let skipped = Skipped::new(SkipCause::NotPossible, subject, why, None);
        prober.caller.skip_in(Gate::Behaviour, skipped);
    }

    fn note_left_out(&self, prober: &Prober) {
        for tool in prober
            .caller
            .tools
            .iter()
            .filter(|it| !prober.may_be_tested(&it.id))
        {
            let reason =
                "a model's tests, as there is no sandbox and it may reach outside the server";
            let skipped = Skipped::new(SkipCause::NotAllowed, &tool.id, reason, Some("--active"));
            prober.caller.skip_in(Gate::Behaviour, skipped);
        }
    }
}

fn about(part: &[String]) -> String {
    format!("the model's tests of {}", text::list(part, 3))
}

impl Prober<'_> {
    /// Finds calls that work, and the map, unless that has been done.
    pub async fn brief(&mut self, sources: &Value) -> Brief {
        let share = Share::AtMost(self.settings.budget / 2);
        self.within(share).search_calls().await;
        match self.fork() {
            Some(mut copy) => {
                copy.within(share).survey_state().await;
                self.explorer = copy.explorer;
                copy.caller.dismiss().await;
            }
            None => drop(self.within(share).survey_state().await),
        }
        Brief::of(self, sources)
    }

    async fn try_guesses(&mut self, draft: &Draft) {
        for guess in &draft.arguments {
            let call = mcprove_suite::sequence::action::Action::Call {
                tool: guess.tool.clone(),
                args: guess.arguments.clone(),
            };
            if self.permit_written(&call).is_ok() {
                self.explorer
                    .try_arguments(&mut self.caller, &guess.tool, &guess.arguments)
                    .await;
            }
        }
        for guess in &draft.roles {
            if let Ok(role) = serde_json::from_value(guess.role.as_str().into()) {
                self.explorer.suggest_role(&guess.tool, role);
            }
        }
    }
}
