//! mcp-assert's `assert` blocks, each read as the steps that it stands for.

use mcprove_doc::{Fields, Node, Parsed, Position};
use mcprove_model::{ItemKind, server::ClientCapabilities};
use serde_json::{Value, json};

use crate::sequence::{
    action::Action,
    expect::{self, Check, Expectation, Tally},
    step::{self, Step},
};

#[derive(Default)]
pub struct Blocks {
    /// These go even before `setup`.
    pub first: Vec<Step>,
    pub steps: Vec<Step>,
    pub sampling: Option<Value>,
}

/// mcp-assert runs only the first block that it finds. Every one runs here, in its order.
pub fn read(test: Fields) -> Parsed<Blocks> {
    let mut blocks = Blocks::default();
    let block = |key| test.entry(key).map(|(label, node)| (label.at, node));
    if let Some((at, node)) = block("assert_resources") {
        blocks.steps.extend(resources(at, node)?);
    }
    if let Some((at, node)) = block("assert_prompts") {
        blocks.steps.push(prompts(at, node)?);
    }
    if let Some((at, node)) = block("assert_completion") {
        let fields = node.fields(&["ref", "argument", "context", "expect", "capture"])?;
        blocks
            .steps
            .push(Step::checked(at, step::completion(fields)?, fields)?);
    }
    if let Some((at, node)) = block("assert_sampling") {
        let fields = node.fields(&[
            "tool",
            "args",
            "mock_text",
            "mock_model",
            "expect",
            "capture",
        ])?;
        blocks.sampling = Some(ClientCapabilities::sampled(
            fields.read("mock_text", Node::string)?,
            fields.read("mock_model", Node::string)?,
            None,
        ));
        blocks.steps.push(Step::checked(at, call(fields)?, fields)?);
    }
    if let Some((at, node)) = block("assert_logging") {
        let fields = node.fields(&["set_level", "tool", "args", "expect"])?;
        blocks.first.extend(fields.read("set_level", |level| {
            Ok(Step::bare(
                level.at,
                Action::SetLevel(level.parse(mcprove_model::rpc::parse_log_level)?),
            ))
        })?);
        let action = if fields.get("tool").is_some() {
            call(fields)?
        } else {
            Action::Wait
        };
        blocks.steps.push(Step {
            expect: fields.read_or_default("expect", expect::read_logs)?,
            ..Step::bare(at, action)
        });
    }
    if let Some((at, node)) = block("assert_notifications") {
        let fields = node.fields(&["tool", "args", "expect"])?;
        blocks.steps.push(Step {
            expect: fields.read_or_default("expect", expect::read_notifications)?,
            ..Step::bare(at, call(fields)?)
        });
    }
    if let Some((at, node)) = block("assert") {
        let fields = node.fields(&["tool", "args", "capture_progress", "expect", "capture"])?;
        // Progress is always asked for, so this is only checked for its type.
        fields.read("capture_progress", Node::boolean)?;
        blocks.steps.push(Step::checked(at, call(fields)?, fields)?);
    }
    Ok(blocks)
}

fn call(fields: Fields) -> Parsed<Action> {
    Ok(Action::Call {
        tool: fields.require("tool")?.string()?,
        args: fields.read("args", Node::object)?.unwrap_or(json!({})),
    })
}

fn list(kind: ItemKind, fields: Fields) -> Parsed<Option<Action>> {
    let Some((_, options)) = fields.entry("list") else {
        return Ok(None);
    };
    let cursor = options
        .fields(&["cursor"])?
        .read("cursor", Node::string)?
        .filter(|cursor| !cursor.is_empty());
    Ok(Some(Action::List { kind, cursor }))
}

fn resources(at: Position, node: &Node) -> Parsed<Vec<Step>> {
    let fields = node.fields(&[
        "list",
        "read",
        "subscribe",
        "unsubscribe",
        "expect_notification",
        "expect",
        "capture",
    ])?;
    let step_for = |key, action: fn(String) -> Action| {
        fields.read(key, |uri| Ok(Step::bare(uri.at, action(uri.string()?))))
    };
    let (subscribe, unsubscribe) = (
        step_for("subscribe", Action::Subscribe)?,
        step_for("unsubscribe", Action::Unsubscribe)?,
    );
    let action = match (
        list(ItemKind::Resource, fields)?,
        fields.read("read", Node::string)?,
    ) {
        (Some(list), _) => list,
        (None, Some(uri)) => Action::Read(uri),
        (None, None) if subscribe.is_some() || unsubscribe.is_some() => Action::Wait,
        (None, None) => {
            return Err(node.problem("`assert_resources` needs `list`, `read` or `subscribe`"));
        }
    };
    let mut main = Step::checked(at, action, fields)?;
    if let Some(wanted) = fields.get("expect_notification")
        && wanted.boolean()?
    {
        let check =
            Check::Notified(Tally::at_least(1).of_method("notifications/resources/updated"));
        main.expect.push(Expectation {
            at: wanted.at,
            key: "expect_notification",
            check,
        });
    }
    Ok(subscribe
        .into_iter()
        .chain([main])
        .chain(unsubscribe)
        .collect())
}

fn prompts(at: Position, node: &Node) -> Parsed<Step> {
    let fields = node.fields(&["list", "get", "expect", "capture"])?;
    let action = match (
        list(ItemKind::Prompt, fields)?,
        fields.read("get", |get| get.fields(&["name", "arguments"]))?,
    ) {
        (Some(list), _) => list,
        (None, Some(get)) => Action::GetPrompt {
            name: get.require("name")?.string()?,
            args: json!(get.read_or_default("arguments", Node::string_map)?),
        },
        (None, None) => return Err(node.problem("`assert_prompts` needs `list` or `get`")),
    };
    Step::checked(at, action, fields)
}
