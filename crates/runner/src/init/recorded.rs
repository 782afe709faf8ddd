//! Tests from a recording.

use mcprove_base::{json, redact};
use mcprove_model::{ItemKind, ServerSpec, Transcript, recording, traffic::Traffic};
use serde_json::{Value, json};

use super::{Draft, Group, expectations::expectations, into_files, opening_for};
use crate::Settings;

/// A test for each recorded connection, with its calls in their order, since a later one may need an earlier one.
pub fn from_recording(transcript: &Transcript, settings: &Settings) -> Draft {
    let traffic = Traffic::of(transcript);
    let contract = recording::contract(&traffic);
    let mut by_connection: Vec<(u32, Vec<Value>, Option<&str>)> = Vec::new();
    for exchange in recording::answers(&traffic) {
        let Some(name) = exchange.subject() else {
            continue;
        };
        let (kind, mut step) = match exchange.method() {
            "tools/call" => (
                ItemKind::Tool,
                json!({"tool": name, "args": exchange.arguments()}),
            ),
            "prompts/get" => (
                ItemKind::Prompt,
                json!({"prompt": name, "args": exchange.arguments()}),
            ),
            _ => (ItemKind::Resource, json!({"read": name})),
        };
        step["expect"] = match exchange.success() {
            Some(result) => expectations(kind, result, result),
            None => exchange
                .error_code()
                .map_or(json!({"is_error": true}), |code| json!({"rpc_error": code})),
        };
        let objection = contract
            .find(kind, name)
            .filter(|_| kind == ItemKind::Tool)
            .and_then(|tool| settings.objection_to(tool));
        let place = by_connection
            .iter()
            .position(|(conn, ..)| *conn == exchange.conn)
            .unwrap_or(by_connection.len());
        by_connection
            .extend((place == by_connection.len()).then(|| (exchange.conn, Vec::new(), None)));
        let (_, steps, unsafe_tool) = &mut by_connection[place];
        steps.push(redact::value(&step));
        *unsafe_tool = unsafe_tool.or(objection.map(|_| name));
    }
    let test = |(index, (_, steps, unsafe_tool)): (usize, (u32, Vec<Value>, Option<&str>))| {
        let skip = unsafe_tool.map(|name| {
            format!("it calls {name}, which may write; check the arguments, then remove this line")
                .into()
        });
        let mut test = json::with(
            &json!({"name": format!("recorded session {}", index + 1)}),
            "/skip",
            skip,
        );
        test["steps"] = steps.into();
        test
    };
    let recorded_from = traffic
        .connections
        .values()
        .next()
        .filter(|first| first.target != recording::NO_TARGET);
    let server = recorded_from.and_then(|first| ServerSpec::parse(&first.target).ok());
    let was_sandboxed = traffic.connections.values().any(|it| it.sandbox.is_some());
    into_files(
        vec![Group::new(
            "recorded",
            by_connection.into_iter().enumerate().map(test).collect(),
        )],
        &opening_for(server.as_ref(), was_sandboxed),
    )
}
