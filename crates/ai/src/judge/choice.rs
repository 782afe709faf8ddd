//! A measure that needs no opinion: given a task, does the model pick the right tool, with valid arguments?

use std::collections::BTreeMap;

use futures_util::future::join_all;
use mcprove_base::{json, text};
use mcprove_model::{
    Contract, ItemKind, Severity,
    conversation::Conversation,
    evals::{Run, SlipKind},
    judgement::{Choice, Confusion, Opinion},
    report::Status,
};
use mcprove_rules::TOOL_CHOICE;
use mcprove_suite::{
    Suite,
    agent::{Chat, Offer, Speaker, slips},
};
use serde_json::{Value, json};

use super::Hearing;
use crate::llm::{Form, Question, closed};

const WRITE_A_TASK: &str = "The data defines one tool. Write one request, in a sentence or two, that a user might make \
    of an assistant and that this tool is meant for. Give a concrete value for all that the tool requires. Use everyday \
    words, and do not name the tool.";

struct Task {
    task: String,
    tool: String,
    /// The name of its test, where it is the user's.
    test: Option<String>,
}

fn tasks_in(suite: &Suite) -> impl Iterator<Item = Task> {
    suite.tests.iter().filter_map(|test| {
        let (task, tool) = test.task_and_tool()?;
        let test = Some(test.name.clone());
        Some(Task { task, tool, test })
    })
}

impl Hearing<'_> {
    /// The user's, or else one that the model writes for each tool.
    async fn tasks(&self, contract: &Contract) -> Vec<Task> {
        if let Some(given) = &self.plan.tasks {
            let (known, unknown): (Vec<_>, Vec<_>) =
                tasks_in(given).partition(|it| contract.find(ItemKind::Tool, &it.tool).is_some());
            unknown.iter().for_each(|it| {
                self.skip(
                    TOOL_CHOICE,
                    Some(&it.tool),
                    "a task names it, but the server lists no such tool",
                    true,
                )
            });
            return known;
        }
        let schema = closed(json!({"task": {"type": "string"}}));
        let write = async |tool: &Value| {
            let name = ItemKind::Tool.id_of(tool);
            let question = Question {
                about: &format!("a task for {name}"),
                instructions: WRITE_A_TASK,
                data: tool,
                schema: &schema,
                form: Form::Strict,
                trial: 0,
            };
            let answer = self
                .ask(&question)
                .await
                .inspect_err(|reason| self.skip(TOOL_CHOICE, Some(name), reason, true));
            let task = json::text(&answer.ok()?["task"]).trim().to_owned();
            if task.is_empty() {
                self.skip(
                    TOOL_CHOICE,
                    Some(name),
                    "the model wrote an empty task",
                    true,
                );
                return None;
            }
            Some(Task {
                task,
                tool: name.to_owned(),
                test: None,
            })
        };
        join_all(contract.tools().iter().map(write))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    /// With nothing executed, there is only the model's first reply to go by.
    async fn first_reply(&self, task: &Task, offer: &Offer, trial: usize) -> Result<Run, String> {
        let mut conversations = vec![Conversation::of(&task.task)];
        let chat = Chat {
            offer,
            conversations: &conversations,
            trial,
        };
        let turn = self.plan.model.reply(&chat).await?;
        (self.on_progress)(&format!("judging: {TOOL_CHOICE} {}", task.tool));
        conversations[0].turns.push(turn);
        Ok(Run {
            conversations,
            ..Run::default()
        })
    }

    /// `executed` has the runs of the user's tasks, where there was a sandbox to do them in.
    pub(super) async fn measure_choice(
        &self,
        contract: &Contract,
        executed: &[Run],
    ) -> (Choice, Vec<Opinion>) {
        let offer = Offer::new(None, contract.instructions.as_deref(), contract.tools());
        let tasks = self.tasks(contract).await;
        let attempt = async |(task, trial): (&Task, usize)| {
            let mut own = executed
                .iter()
                .filter(|it| task.test.as_ref() == Some(&it.test));
            match own.nth(trial) {
                Some(run) if run.status == Status::Skip => {
                    Err(run.reason.clone().unwrap_or_default())
                }
                Some(run) => Ok(run.clone()),
                None => self.first_reply(task, &offer, trial).await,
            }
        };
        let trials = || {
            let all = tasks.iter();
            all.flat_map(|task| (0..self.plan.trials).map(move |trial| (task, trial)))
        };
        let (mut choice, mut opinions) = (Choice::default(), Vec::new());
        let mut confusions = BTreeMap::new();
        for ((task, _), run) in trials().zip(join_all(trials().map(attempt)).await) {
            let skip = |reason: &String| self.skip(TOOL_CHOICE, Some(&task.tool), reason, true);
            let Ok(run) = run.inspect_err(skip) else {
                continue;
            };
            choice.asked += 1;
            let mut calls = run.conversations.iter().flat_map(Conversation::calls);
            let problem = if let Some(call) = calls.find(|it| it.tool == task.tool) {
                choice.right_tool += 1;
                let mut slips = slips::of_call(call, contract.tools()).into_iter();
                let flaw = slips.find(|it| it.kind == SlipKind::Parameter);
                choice.valid_arguments += usize::from(flaw.is_none());
                flaw.map(|it| {
                    let parts = Vec::from_iter(it.other.into_iter().chain(it.detail));
                    format!("its arguments were not valid: {}", parts.join(": "))
                })
            } else if let Some(chosen) = chosen_instead(&run) {
                let problem = format!("it chose {}", text::quote(&chosen));
                *confusions.entry((task.tool.clone(), chosen)).or_default() += 1;
                Some(problem)
            } else {
                Some("it called no tool".to_owned())
            };
            opinions.extend(problem.map(|problem| Opinion {
                problem: format!("asked {}, {problem}", text::quote(&task.task)),
                ..self.opinion(TOOL_CHOICE, Some(task.tool.clone()), Severity::Warning)
            }));
        }
        choice.confusions = confusions
            .into_iter()
            .map(|((wanted, chosen), count)| Confusion {
                wanted,
                chosen,
                count,
            })
            .collect();
        (choice, opinions)
    }
}

fn chosen_instead(run: &Run) -> Option<String> {
    let confusion = run.slips.iter().find(|it| it.kind == SlipKind::Confused);
    let first = run
        .conversations
        .iter()
        .flat_map(Conversation::calls)
        .next();
    let chosen = confusion.and_then(|it| it.other.as_ref());
    Some(text::clip(chosen.or(first.map(|it| &it.tool))?, 130))
}
