//! Tool calling as each API has it: `tool_use` blocks in Messages, and `tool_calls` in Chat Completions.

use mcprove_base::json;
use mcprove_model::conversation::{CallOutcome, ToolCall, Turn};
use mcprove_suite::agent::{Chat, Offer};
use serde_json::{Value, json};

use super::Dialect;

const LONGEST_NAME: usize = 64;

/// Both APIs refuse names that MCP allows, such as those with a dot.
fn api_name(tool: &Value) -> String {
    let name = json::text(&tool["name"]);
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_allowed) {
        return name.to_owned();
    }
    let kept = name.chars().map(|c| if is_allowed(c) { c } else { '_' });
    let kept: String = kept.take(LONGEST_NAME - 5).collect();
    format!("{kept}_{}", &json::checksum(name)[..4])
}

pub fn tools(dialect: Dialect, offer: &Offer) -> Value {
    let defined = |tool: &Value| {
        let mut schema = tool["inputSchema"].as_object().cloned().unwrap_or_default();
        schema.entry("type").or_insert("object".into());
        schema.entry("properties").or_insert(json!({}));
        let (name, description) = (api_name(tool), &tool["description"]);
        match dialect {
            Dialect::Anthropic => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
            Dialect::OpenAi => {
                let function =
                    json!({"name": name, "description": description, "parameters": schema});
                json!({"type": "function", "function": function})
            }
        }
    };
    offer.tools.iter().map(defined).collect()
}

pub fn messages(dialect: Dialect, chat: &Chat) -> Vec<Value> {
    let mut messages = Vec::new();
    for conversation in chat.conversations {
        messages.push(json!({"role": "user", "content": conversation.task}));
        for turn in &conversation.turns {
            // An empty message is refused.
            if !turn.calls.is_empty() || !turn.text.trim().is_empty() {
                messages.push(turn.original.clone());
            }
            messages.extend(results(dialect, &turn.calls));
        }
    }
    messages
}

fn results(dialect: Dialect, calls: &[ToolCall]) -> Vec<Value> {
    let content = |call: &ToolCall| match call.answer.trim() {
        "" => "(no content)".to_owned(),
        _ => call.answer.clone(),
    };
    match dialect {
        Dialect::Anthropic if calls.is_empty() => Vec::new(),
        // Those of one reply must come in one message.
        Dialect::Anthropic => {
            let block = |call: &ToolCall| {
                let is_error = call.outcome != CallOutcome::Answered;
                json!({"type": "tool_result", "tool_use_id": call.id, "content": content(call), "is_error": is_error})
            };
            vec![json!({"role": "user", "content": Value::from_iter(calls.iter().map(block))})]
        }
        Dialect::OpenAi => {
            let message = |call: &ToolCall| json!({"role": "tool", "tool_call_id": call.id, "content": content(call)});
            calls.iter().map(message).collect()
        }
    }
}

/// The calls of a reply, and its message as it goes back: whole, since thinking must return unchanged.
pub fn read(dialect: Dialect, reply: &Value, chat: &Chat) -> Result<Turn, String> {
    let (mut original, list) = match dialect {
        Dialect::Anthropic if reply["content"].is_array() || reply["type"] == "message" => (
            json!({"role": "assistant", "content": reply["content"]}),
            "content",
        ),
        Dialect::OpenAi if reply["choices"][0]["message"].is_object() => {
            let members = json::members(&reply["choices"][0]["message"]);
            let kept = members.filter(|(_, it)| !it.is_null() && **it != json!([]));
            (
                kept.map(|(key, it)| (key.clone(), it.clone())).collect(),
                "tool_calls",
            )
        }
        _ => return Err("the provider's reply holds no message".into()),
    };
    let earlier = chat.conversations.iter().flat_map(|it| it.calls()).count();
    let mut calls = Vec::new();
    let items = original.get_mut(list).and_then(Value::as_array_mut);
    for item in items.into_iter().flatten() {
        let (name, arguments) = match dialect {
            Dialect::Anthropic if item["type"] == "tool_use" => (
                item["name"].clone(),
                take_arguments(&mut item["input"], json!({})),
            ),
            Dialect::OpenAi if item["function"].is_object() => (
                item["function"]["name"].clone(),
                take_arguments(&mut item["function"]["arguments"], "{}".into()),
            ),
            Dialect::Anthropic => continue,
            Dialect::OpenAi => {
                return Err("the provider's reply holds a call of no function".into());
            }
        };
        // Some compatible servers give none.
        if json::text(&item["id"]).is_empty() {
            item["id"] = format!("call_{}", earlier + calls.len() + 1).into();
        }
        let listed = chat.offer.tools.iter().find(|it| name == api_name(it));
        calls.push(ToolCall {
            id: json::text(&item["id"]).to_owned(),
            tool: json::text(listed.map_or(&name, |it| &it["name"])).to_owned(),
            arguments,
            ..ToolCall::default()
        });
    }
    Ok(Turn {
        calls,
        original,
        ..Turn::default()
    })
}

/// Puts `empty` in place of malformed ones, since a server may refuse to read those back.
fn take_arguments(written: &mut Value, empty: Value) -> Value {
    let arguments = match &*written {
        Value::Null => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) if empty.is_string() => {
            let parsed = json::try_parse(text).filter(Value::is_object);
            parsed.unwrap_or_else(|| written.clone())
        }
        other => other.clone(),
    };
    if arguments.as_object().is_none_or(|it| it.is_empty()) {
        *written = empty;
    }
    arguments
}
