//! A measure that needs no opinion: given a task, does the model pick the right tool, with valid arguments?

use std::{collections::BTreeMap, path::Path};

use futures_util::future::join_all;
use mcprove_base::{Limits, json, text};
use mcprove_doc::{DocError, Node, Parsed, Source};
use mcprove_model::{
    Contract, ItemKind, Severity,
    judgement::{Choice, Confusion, Opinion},
};
use mcprove_rules::TOOL_CHOICE;
use mcprove_schema::Schema;
use serde_json::{Value, json};

use super::Hearing;
use crate::llm::{Form, Question, closed};

const WRITE_A_TASK: &str = "The data defines one tool. Write one request, in a sentence or two, that a user might make \
    of an assistant and that this tool is meant for. Give a concrete value for all that the tool requires. Use everyday \
    words, and do not name the tool.";
const CHOOSE: &str = "The data holds a user's task and a list of tools. Say which one tool an assistant should call \
    first for the task, and give its arguments as the text of a JSON object. Nothing will be run.";

#[derive(Clone, Debug)]
pub struct Task {
    task: String,
    tool: String,
}

impl Task {
    /// `tasks: [{task, tool}]`.
    pub fn load(path: &Path, limits: &Limits) -> Result<Vec<Self>, DocError> {
        let read = |root: &Node| -> Parsed<Vec<Self>> {
            let fields = root.fields(&["version", "tasks"])?;
            fields.require_version_one()?;
            fields.require("tasks")?.each(|node| {
                let fields = node.fields(&["task", "tool"])?;
                Ok(Self {
                    task: fields.require("task")?.string()?,
                    tool: fields.require("tool")?.string()?,
                })
            })
        };
        let source = Source::read(path, limits)?;
        read(&source.document()?).map_err(|problem| source.error(problem))
    }
}

impl Hearing<'_> {
    /// The user's, or else one that the model writes for each tool.
    async fn tasks(&self, contract: &Contract) -> Vec<Task> {
        if let Some(given) = &self.plan.tasks {
            let (known, unknown): (Vec<_>, Vec<_>) = given
                .iter()
                .cloned()
                .partition(|it| contract.find(ItemKind::Tool, &it.tool).is_some());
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
            })
        };
        join_all(contract.tools().iter().map(write))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    pub(super) async fn measure_choice(&self, contract: &Contract) -> (Choice, Vec<Opinion>) {
        let offered = |tool: &Value| json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]});
        let tools: Vec<Value> = contract.tools().iter().map(offered).collect();
        // The names are not given as an enum: they are the server's text, and picking a real one is part of the test.
        let schema = closed(json!({"tool": {"type": "string"}, "arguments": {"type": "string"}}));
        let tasks = self.tasks(contract).await;
        let choose = async |(task, trial): (&Task, usize)| {
            let (about, data) = (
                format!("{TOOL_CHOICE} {}", task.tool),
                json!({"task": task.task, "tools": tools}),
            );
            let answer = self
                .ask(&Question {
                    about: &about,
                    instructions: CHOOSE,
                    data: &data,
                    schema: &schema,
                    form: Form::Strict,
                    trial,
                })
                .await;
            answer
                .inspect_err(|reason| self.skip(TOOL_CHOICE, Some(&task.tool), reason, true))
                .ok()
                .map(|answer| (task.clone(), answer))
        };
        let trials = tasks
            .iter()
            .flat_map(|task| (0..self.plan.trials).map(move |trial| (task, trial)));
        let (mut choice, mut opinions, mut confusions) =
            (Choice::default(), Vec::new(), BTreeMap::new());
        for (task, answer) in join_all(trials.map(choose)).await.into_iter().flatten() {
            choice.asked += 1;
            let chosen = text::clip(json::text(&answer["tool"]), 130);
            let problem = if answer["tool"] == task.tool {
                choice.right_tool += 1;
                let flaw = contract
                    .find(ItemKind::Tool, &task.tool)
                    .and_then(|tool| flaw(json::text(&answer["arguments"]), tool));
                choice.valid_arguments += usize::from(flaw.is_none());
                flaw.map(|flaw| format!("its arguments were not valid: {flaw}"))
            } else {
                *confusions
                    .entry((task.tool.clone(), chosen.clone()))
                    .or_default() += 1;
                Some(format!("it chose {}", text::quote(&chosen)))
            };
            opinions.extend(problem.map(|problem| Opinion {
                problem: format!("asked {}, {problem}", text::quote(&task.task)),
                ..self.opinion(TOOL_CHOICE, Some(task.tool), Severity::Warning)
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

fn flaw(arguments: &str, tool: &Value) -> Option<String> {
    let Some(arguments) = json::try_parse(arguments).filter(Value::is_object) else {
        return Some("they are no JSON object".into());
    };
    Schema::compile_any(tool.get("inputSchema")?)
        .ok()?
        .violations(&arguments)
        .first()
        .map(ToString::to_string)
}
