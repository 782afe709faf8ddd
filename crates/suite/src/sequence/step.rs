//! One step of a test: something to do, what to expect of it, and what to keep.

use mcprove_base::json;
use mcprove_doc::{
    Fields, Node, Parsed, Position, Problem,
    variables::{FIXTURE, Variables, mentions},
};
use mcprove_model::{ItemKind, rpc, server::read_command};
use serde_json::{Value, json};

pub use super::capture::Capture;
use super::{
    action::Action,
    expect::{self, Check, Expectation},
};

const ACTION_KEYS: [&str; 13] = [
    "tool",
    "read",
    "prompt",
    "list",
    "complete",
    "subscribe",
    "unsubscribe",
    "set_level",
    "request",
    "parallel",
    "restart",
    "run",
    "agent",
];
pub const STEP_KEYS: [&str; 20] = [
    "name",
    "tool",
    "read",
    "prompt",
    "list",
    "complete",
    "subscribe",
    "unsubscribe",
    "set_level",
    "request",
    "parallel",
    "restart",
    "run",
    "agent",
    "args",
    "as",
    "expect",
    "capture",
    "capture_progress",
    "whole_answer",
];

#[derive(Clone, Debug)]
pub struct Step {
    pub at: Position,
    pub name: Option<String>,
    pub action: Action,
    /// The identity that makes it. Without one, it is the first.
    pub user: Option<String>,
    pub expect: Vec<Expectation>,
    pub capture: Vec<Capture>,
    /// Where its text is only a summary, `structuredContent` counts as text too.
    pub whole_answer: bool,
    /// The steps of `Action::Parallel`.
    pub parallel: Vec<Step>,
    /// What it sends or expects holds `{{fixture}}`. Its name is only shown, and does not count.
    pub uses_fixture: bool,
    /// How the numbers in `args` were written, where that would be lost.
    pub spellings: Vec<(String, String)>,
}

impl Step {
    /// Its action, ready to send. `1.10` stays so for a parameter that takes text.
    pub fn filled(&self, variables: &Variables, tools: &[Value]) -> Action {
        let mut action = self.action.clone();
        for (pointer, written) in &self.spellings {
            let args = match &mut action {
                Action::Call { tool, args } => {
                    let definition = tools.iter().find(|it| it["name"] == variables.text(tool));
                    let schema = definition.map_or(&Value::Null, |it| &it["inputSchema"]);
                    if !takes_only_text(schema, args, pointer) {
                        continue;
                    }
                    args
                }
                Action::GetPrompt { args, .. } => args,
                _ => continue,
            };
            *args = json::with(args, pointer, Some(written.as_str().into()));
        }
        action.filled(variables, tools)
    }

    /// The steps inside `parallel`, or else the step itself.
    pub fn parts(&self) -> &[Self] {
        match self.action {
            Action::Parallel => &self.parallel,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn parts_mut(&mut self) -> &mut [Self] {
        match self.action {
            Action::Parallel => &mut self.parallel,
            _ => std::slice::from_mut(self),
        }
    }

    pub fn takes_rpc_errors(&self) -> bool {
        self.expect.iter().any(|it| {
            matches!(
                it.check,
                Check::RpcError(_) | Check::Answered | Check::Refused(true)
            )
        })
    }

    pub fn bare(at: Position, action: Action) -> Self {
        Self {
            at,
            name: None,
            user: None,
            uses_fixture: action.mentions_fixture(),
            spellings: Vec::new(),
            action,
            expect: Vec::new(),
            capture: Vec::new(),
            whole_answer: false,
            parallel: Vec::new(),
        }
    }

    /// Takes `expect` and `capture` from a block.
    pub fn checked(at: Position, action: Action, fields: Fields) -> Parsed<Self> {
        let mut uses_fixture = action.mentions_fixture();
        if let Some(Ok(expected)) = fields.get("expect").map(Node::json) {
            json::each_string(&expected, &mut |text| {
                uses_fixture |= mentions(text, FIXTURE)
            });
        }
        let expect = fields.read_or_default("expect", expect::read)?;
        let is_watched = matches!(
            action,
            Action::Call { .. } | Action::Read(_) | Action::GetPrompt { .. }
        );
        if !is_watched
            && let Some(unseen) = expect
                .iter()
                .find(|it| matches!(it.check, Check::Effects(_) | Check::Upstream(_)))
        {
            return Err(Problem {
                at: unseen.at,
                message: format!("only a tool, read or prompt step has `{}`", unseen.key),
            });
        }
        let is_agent = matches!(action, Action::Agent(_));
        for Expectation { at, key, check } in &expect {
            let message = match check {
                Check::Agent(_) if !is_agent => format!("only an `agent` step has `{key}`"),
                Check::Snapshot(Some(_)) | Check::IsError(true) | Check::RpcError(_)
                    if is_agent =>
                {
                    format!("`{key}` is about a server's answer, and an `agent` step has a model's")
                }
                _ => continue,
            };
            return Err(Problem { at: *at, message });
        }
        Ok(Self {
            uses_fixture,
            spellings: fields.get("args").map(Node::spellings).unwrap_or_default(),
            expect,
            capture: fields.read_or_default("capture", |map| {
                map.entries()?.iter().map(Capture::read).collect()
            })?,
            ..Self::bare(at, action)
        })
    }

    /// An item of `setup`, `steps` or `teardown`.
    pub fn read(node: &Node) -> Parsed<Self> {
        let fields = node.fields(&STEP_KEYS)?;
        let mut named = ACTION_KEYS
            .into_iter()
            .filter_map(|key| Some((key, fields.get(key)?)));
        let (key, value) = named.next().ok_or_else(|| {
            node.problem(format!("a step needs one of {}", ACTION_KEYS.join(", ")))
        })?;
        if let Some((second, value)) = named.next() {
            return Err(value.problem(format!(
                "a step does one thing, but has both `{key}` and `{second}`"
            )));
        }
        if let (Some(user), "parallel" | "restart" | "run") = (fields.get("as"), key) {
            return Err(user.problem(format!("`{key}` is no request, so it takes no `as`")));
        }
        let args = fields.read("args", Node::object)?.unwrap_or(json!({}));
        let action = match key {
            "tool" => Action::Call {
                tool: value.string()?,
                args,
            },
            "prompt" => Action::GetPrompt {
                name: value.string()?,
                args,
            },
            "request" => Action::Request {
                method: value.string()?,
                params: args,
            },
            _ if fields.get("args").is_some() => {
                return Err(value.problem(format!("`{key}` takes no `args`")));
            }
            "parallel" | "restart" => return Self::read_unanswered(node.at, key, value, fields),
            "run" => Action::Run(read_command(value)?),
            "agent" if value.str()?.trim().is_empty() => {
                return Err(value.problem("`agent` needs a task, in a user's words"));
            }
            "agent" => Action::Agent(value.string()?),
            "read" => Action::Read(value.string()?),
            "list" => Action::List {
                kind: value.parse(list_kind)?,
                cursor: None,
            },
            "complete" => completion(value.fields(&["ref", "argument", "context"])?)?,
            "subscribe" => Action::Subscribe(value.string()?),
            "unsubscribe" => Action::Unsubscribe(value.string()?),
            _ => Action::SetLevel(value.parse(rpc::parse_log_level)?),
        };
        let mut step = Self {
            name: fields.read("name", Node::string)?,
            user: fields.read("as", Node::string)?,
            whole_answer: fields.read_or_default("whole_answer", Node::boolean)?,
            ..Self::checked(node.at, action, fields)?
        };
        // A step that fails quietly would make the later ones mean nothing.
        if !step.expect.iter().any(|it| {
            matches!(
                it.check,
                Check::IsError(_)
                    | Check::RpcError(_)
                    | Check::Answered
                    | Check::Refused(_)
                    | Check::Snapshot(Some(_))
            )
        }) {
            step.expect.insert(
                0,
                Expectation {
                    at: node.at,
                    key: "not_error",
                    check: Check::IsError(false),
                },
            );
        }
        Ok(step)
    }

    /// `parallel` or `restart`, which have no answer of their own.
    fn read_unanswered(at: Position, key: &str, value: &Node, fields: Fields) -> Parsed<Self> {
        if let Some((label, _)) = fields.entry("expect").or(fields.entry("capture")) {
            return Err(label.problem(format!(
                "`{key}` has no answer of its own, so it takes no `{}`",
                label.key()
            )));
        }
        let (action, parallel) = match key {
            "restart" if value.boolean()? => (Action::Restart, Vec::new()),
            "restart" => return Err(value.problem("`restart: false` does nothing; leave it out")),
            _ if value.list()?.is_empty() => return Err(value.problem("`parallel` has no steps")),
            _ => (Action::Parallel, value.each(Self::read_parallel)?),
        };
        Ok(Self {
            name: fields.read("name", Node::string)?,
            parallel,
            ..Self::bare(at, action)
        })
    }

    fn read_parallel(node: &Node) -> Parsed<Self> {
        let step = Self::read(node)?;
        if step.action.request().is_none() && !matches!(step.action, Action::List { .. }) {
            return Err(node.problem(
                "`parallel` takes only tool, read, prompt, list, complete and request steps",
            ));
        }
        if step
            .expect
            .iter()
            .any(|it| matches!(it.check, Check::Snapshot(Some(_))))
        {
            return Err(node.problem(
                "a step inside `parallel` cannot have a snapshot; take one in a later step",
            ));
        }
        Ok(step)
    }
}

fn list_kind(name: &str) -> Result<ItemKind, String> {
    match name {
        "tools" => Ok(ItemKind::Tool),
        "resources" => Ok(ItemKind::Resource),
        "templates" => Ok(ItemKind::Template),
        "prompts" => Ok(ItemKind::Prompt),
        _ => Err("the lists are tools, resources, templates and prompts".into()),
    }
}

pub fn completion(fields: Fields) -> Parsed<Action> {
    let (reference, argument) = (
        fields.require("ref")?.fields(&["type", "name", "uri"])?,
        fields.require("argument")?.fields(&["name", "value"])?,
    );
    let name = reference
        .get("uri")
        .map_or_else(|| reference.require("name"), Ok)?
        .string()?;
    let kind = reference.require("type")?;
    let reference = match kind.str()? {
        "ref/prompt" => json!({"type": "ref/prompt", "name": name}),
        "ref/resource" => json!({"type": "ref/resource", "uri": name}),
        _ => return Err(kind.problem("the types are ref/prompt and ref/resource")),
    };
    let argument = json!({"name": argument.require("name")?.string()?, "value": argument.read_or_default("value", Node::string)?});
    let mut params = json!({"ref": reference, "argument": argument});
    if let Some(known) = fields.read("context", Node::string_map)? {
        params["context"] = json!({"arguments": known});
    }
    Ok(Action::Complete(params))
}

fn takes_only_text(schema: &Value, args: &Value, pointer: &str) -> bool {
    let Ok(schema) = mcprove_schema::Schema::compile_any(schema) else {
        return false;
    };
    let Some(number) = args.pointer(pointer) else {
        return false;
    };
    let has_wrong_type = |args: &Value| {
        let violations = schema.violations(args);
        violations
            .iter()
            .any(|it| pointer.starts_with(&it.pointer) && it.is_about_type())
    };
    has_wrong_type(args)
        && !has_wrong_type(&json::with(args, pointer, Some(number.to_string().into())))
}
