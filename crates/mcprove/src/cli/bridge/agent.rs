//! The bridge's side of a model's task: which model, what it is asked, and what came of it.

use std::num::NonZeroUsize;

use mcprove_ai::llm::ModelSpec;
use mcprove_doc::{Fields, Node};
use mcprove_model::conversation::{CallOutcome, Conversation, StopCause, ToolCall};
use mcprove_runner::live::Task;
use mcprove_suite::agent::Bounds;
use serde_json::{Value, json};

use super::{Failure, options::tree_of};
use crate::cli::{compat::native, llm::LlmFlags};

const MODEL_KEYS: [&str; 7] = [
    "provider",
    "model",
    "base_url",
    "command",
    "budget",
    "max_tokens",
    "timeout",
];

/// The option `llm`, which beats the `MCPROVE_LLM_*` variables.
pub fn model_in(options: Fields) -> Result<ModelSpec, Failure> {
    let usual = native::defaults::<LlmFlags>()?.spec();
    let Some(own) = options.read("llm", |it| it.fields(&MODEL_KEYS))? else {
        return Ok(usual);
    };
    let provider = own.read("provider", |it| it.parse(str::parse))?;
    // Another provider's key must not go to the address in the variable.
    let is_usual_api = provider.is_none() || usual.provider.is_none_or(|it| Some(it) == provider);
    let usual_url = usual.base_url.clone().filter(|_| is_usual_api);
    Ok(ModelSpec {
        provider: provider.or(usual.provider),
        name: own.read("model", Node::string)?.or(usual.name.clone()),
        base_url: own.read("base_url", Node::string)?.or(usual_url),
        command: own.read("command", Node::string)?,
        budget: own.read("budget", Node::count)?.unwrap_or(usual.budget),
        max_tokens: own
            .read("max_tokens", Node::count)?
            .and_then(NonZeroUsize::new),
        timeout: own.read("timeout", Node::duration)?,
        ..usual
    })
}

pub fn task_in(params: &Value) -> Result<Task, Failure> {
    let tree = tree_of(params)?;
    let keys = [
        "task",
        "max_calls",
        "max_tokens",
        "recording",
        "record",
        "timeout",
        "as",
    ];
    let fields = tree.fields(&keys)?;
    Ok(Task {
        words: fields.require("task")?.string()?,
        bounds: Bounds {
            calls: fields.read("max_calls", Node::count)?,
            tokens: fields.read("max_tokens", Node::count)?,
        },
        recording: fields.read("recording", |it| Ok(it.string()?.into()))?,
        record: fields.read_or_default("record", Node::boolean)?,
    })
}

pub fn result_of(model: &str, conversation: &Conversation) -> Result<Value, Failure> {
    if let Some(stop) = &conversation.stop {
        let message = format!("the model's task got no answer: {}", stop.reason);
        return Err(match stop.cause {
            StopCause::Bound => Failure::assertion(&message),
            StopCause::Server => Failure::connection(&message),
            _ => Failure::not_run(&format!("the task was not run: {}", stop.reason)),
        });
    }
    let call = |it: &ToolCall| {
        let is_error = it.outcome != CallOutcome::Answered;
        json!({"tool": it.tool, "args": it.arguments, "text": it.answer, "is_error": is_error})
    };
    Ok(json!({
        "text": conversation.answer(),
        "calls": Value::from_iter(conversation.calls().map(call)),
        "tokens": conversation.tokens(),
        "model": model,
    }))
}
