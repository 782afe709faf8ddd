//! Lists what generated calls have left on a disposable server.

use mcprove_base::json;
use mcprove_explore::found_in;
use mcprove_model::{Report, ServerSpec, answer, left_behind::LeftBehind, traffic::Traffic};
use mcprove_state::{answer::Answer, marker, name::Name};
use serde_json::Value;

/// Adds the real writes in this part of the traffic. The report must have its rows of tools.
pub fn add_to(report: &mut Report, traffic: &Traffic) {
    if !report.real_calls {
        return;
    }
    let calls = traffic.exchanges.iter();
    for call in calls.filter(|it| it.method() == "tools/call") {
        let tool = call.subject().unwrap_or_default();
        let may_write = report
            .tools
            .iter()
            .any(|it| it.name == tool && it.may_write);
        if may_write && let Some(result) = call.result().filter(|it| answer::is_real(it)) {
            add_call(&mut report.left_behind, tool, call.arguments(), result);
        }
    }
}

/// Empties the list, unless the data is the user's to lose and no `reset` has put it back.
pub fn settle(report: &mut Report, server: &ServerSpec) {
    let was_reset = !server.reset.is_empty() && !report.partial && !report.could_not_connect();
    if was_reset || !server.is_disposable() {
        report.left_behind.clear();
    }
}

fn add_call(all: &mut Vec<LeftBehind>, tool: &str, arguments: &Value, result: &Value) {
    let name = Name::of(tool);
    if name.sounds_like_removing() {
        let mut named = Vec::new();
        json::each_leaf(arguments, &mut |_, it| {
            named.push(json::plain(it).into_owned())
        });
        let of_its_kind = |it: &&mut LeftBehind| Name::of(&it.tool).shares_a_noun_with(&name);
        for maker in all.iter_mut().filter(of_its_kind) {
            maker.ids.retain(|id| !named.contains(id));
        }
    }
    let at = all
        .iter()
        .position(|it| it.tool == tool)
        .unwrap_or_else(|| {
            all.push(LeftBehind {
                tool: tool.to_owned(),
                ..LeftBehind::default()
            });
            all.len() - 1
        });
    let own = &mut all[at];
    own.calls += 1;
    if own.marker.is_none() {
        own.marker = marker::first_in(&arguments.to_string());
    }
    if name.sounds_like_making() {
        let id = id_made(&name, arguments, result);
        own.ids.extend(id.filter(|id| !own.ids.contains(id)));
    }
}

fn id_made(tool: &Name, arguments: &Value, result: &Value) -> Option<String> {
    let found = found_in(&Answer::of_result(result));
    let own = found.iter().find(|it| it.is_own_id_of(tool))?;
    // A tool that adds a part often answers with the whole that it was given.
    let mut given = json::members(arguments);
    let is_given =
        given.any(|(name, it)| *it == own.value && Name::of(name).shares_a_noun_with(tool));
    (!is_given).then(|| json::plain(&own.value).into_owned())
}
