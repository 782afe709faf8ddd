//! `init --ai`: the tasks that a model wrote, each tried once and recorded, so that CI needs no model.

use std::collections::HashSet;

use mcprove_base::{files, json, text};
use mcprove_doc::{Source, to_yaml};
use mcprove_model::{
    ServerSpec,
    report::{Case, Status},
    server::SandboxMode,
};
use mcprove_suite::{
    Plan, Suite,
    sequence::action::Action,
    untrusted::{self, Flaw},
};
use serde_json::{Value, json};

use super::promises::File;
use crate::{Control, Settings, evals::Models, suites};

pub const FOLDER: &str = "evals";

pub struct Trying<'t> {
    pub server: &'t ServerSpec,
    pub is_sandboxed: bool,
    pub models: Models,
    pub settings: &'t Settings,
    pub control: &'t Control,
}

impl Trying<'_> {
    /// Leaves the usable tests in the file, with those that did not pass as skipped. Gives the recordings.
    pub async fn run(&self, file: &mut File) -> Result<Vec<(String, String)>, String> {
        self.keep_usable(&mut file.tests);
        if file.tests.is_empty() {
            self.control
                .notice("The model wrote no eval that could be used.");
            return Ok(Vec::new());
        }
        let source = Source::new(&file.name, to_yaml(&json!({"tests": file.tests})));
        let suite = Suite::read(source).map_err(|error| error.to_string())?;
        let plan = Plan {
            server: self.server.with_sandbox(match self.is_sandboxed {
                true => SandboxMode::Require,
                false => SandboxMode::Off,
            }),
            ..Plan::default()
        };
        self.control.progress("the model is trying its evals");
        let unseen = Control::default();
        let running = suites::run(&suite, &plan, &self.models, self.settings, &unseen);
        let (outcome, _) = Box::pin(running).await.map_err(|error| error.to_string())?;
        for (test, case) in file.tests.iter_mut().zip(&outcome.report.cases) {
            if let Some(why) = why_skipped(case) {
                test["skip"] = why.into();
            }
        }
        let recordings = outcome.conversations.into_iter();
        Ok(Vec::from_iter(
            recordings.map(|(path, text)| (files::portable(&path), text)),
        ))
    }

    fn keep_usable(&self, tests: &mut Vec<Value>) {
        let mut names = HashSet::new();
        tests.retain(|written| {
            let why = match untrusted::read_eval(written, &self.settings.wire.limits) {
                Err(Flaw::Malformed(why) | Flaw::Forbidden(why)) => why,
                Ok(test) => {
                    // The call policy stands only between an `agent` step and the server.
                    let is_guarded = self.is_sandboxed
                        || (test.sequence.all_steps())
                            .all(|it| matches!(it.action, Action::Agent(_)));
                    if !is_guarded {
                        "its other steps need the sandbox".into()
                    } else if json::text(&written["name"]).is_empty() || !names.insert(test.name) {
                        "it has no name of its own".into()
                    } else {
                        return true;
                    }
                }
            };
            let name = text::quote(json::text(&written["name"]));
            let why = text::clip(&why, 200);
            self.control
                .notice(&format!("The eval {name} was thrown away: {why}."));
            false
        });
    }
}

fn why_skipped(case: &Case) -> Option<String> {
    let Some(failure) = case.failures.first() else {
        return case.note.clone().filter(|_| case.status == Status::Skip);
    };
    let what = failure.expected.as_ref().unwrap_or(&failure.message);
    Some(format!(
        "the model failed it; mend the descriptions or the task: {}",
        text::clip(what, 200)
    ))
}
