//! What the model is shown for each evaluation.

use std::collections::HashSet;

use mcprove_base::{json, text};
use mcprove_model::{ItemKind, Probe, answer, rpc, traffic::Exchange};
use mcprove_rules::Run;
use serde_json::{Value, json};

const CALLS_SHOWN: usize = 3;
const CHARACTERS_SHOWN: usize = 2_000;

pub struct Matter {
    pub rule: &'static str,
    pub subject: Option<String>,
    /// The error says what is lacking.
    pub data: Result<Value, &'static str>,
}

/// Those that apply. One that has nothing to look at, such as the parameters of a tool with none, is left out.
pub fn matters(run: &Run) -> Vec<Matter> {
    let mut matters = Vec::new();
    for tool in run.contract.tools() {
        let name = ItemKind::Tool.id_of(tool);
        let calls = || {
            run.calls()
                .map(|(call, _)| call)
                .filter(|call| call.subject() == Some(name) && !call.is(Probe::Injection))
        };
        let answers = shown(calls().filter(|call| call.result().is_some_and(answer::is_real)));
        let errors = shown(calls().filter(|call| {
            call.error().is_some() || call.result().is_some_and(|it| it["isError"] == true)
        }));
        let with = |calls: &[Value], lack| {
            if calls.is_empty() {
                Err(lack)
            } else {
                Ok(json!({"tool": tool, "calls": calls}))
            }
        };
        let has_parameters = json::members(&tool["inputSchema"]["properties"])
            .next()
            .is_some();
        let all = [
            (
                "judge-description",
                Some(with(&answers, "no call of the tool got a real answer")),
            ),
            (
                "judge-parameters",
                has_parameters.then(|| Ok(json!({"tool": tool}))),
            ),
            (
                "judge-responses",
                Some(with(&answers, "no call of the tool got a real answer")),
            ),
            (
                "judge-errors",
                has_parameters.then(|| with(&errors, "no error of the tool was seen")),
            ),
            ("judge-readiness", Some(Ok(json!({"tool": tool})))),
        ];
        matters.extend(all.into_iter().filter_map(|(rule, data)| {
            Some(Matter {
                rule,
                subject: Some(name.to_owned()),
                data: data?,
            })
        }));
    }
    if run.contract.tools().len() > 1 {
        matters.push(Matter {
            rule: "judge-chains",
            subject: None,
            data: Ok(json!({"tools": run.contract.tools()})),
        });
    }
    matters
}

/// The first few with different answers and ordinary arguments.
fn shown<'c>(calls: impl Iterator<Item = &'c Exchange>) -> Vec<Value> {
    let mut seen = HashSet::new();
    let answered = calls.filter(|call| call.text.len() < CHARACTERS_SHOWN).filter_map(|call| {
        let said =
            call.result().map(rpc::result_text).or_else(|| Some(json::text(&call.error()?["message"]).to_owned()))?;
        let kinds: Vec<&Value> =
            call.result().map_or(&[][..], |it| json::items(&it["content"])).iter().map(|it| &it["type"]).collect();
        let said = text::clip(&said, CHARACTERS_SHOWN);
        seen.insert(said.clone())
            .then(|| json!({"arguments": call.arguments(), "answer": said, "kinds_of_content": kinds}))
    });
    answered.take(CALLS_SHOWN).collect()
}
