//! Tests of what a server stores, and skipped ones for what is faulty or could not be called.

use std::collections::HashSet;

use mcprove_model::{Finding, Gate, ItemKind, Severity};
use mcprove_schema::generate::Style;
use mcprove_suite::sequence::of_trial;
use serde_json::json;

use super::Group;
use crate::probe::{Callable, Prober, Share};

pub(super) async fn add_tests(
    prober: &mut Prober<'_>,
    operations: &[String],
    groups: &mut Vec<Group>,
) {
    let mut add = |tool: &str, test| match groups
        .iter_mut()
        .find(|it| it.is_of_tool && it.name == tool)
    {
        Some(group) => group.tests.push(test),
        None => groups.push(Group::of_tool(tool, vec![test])),
    };
    let budget = prober.settings.budget;
    let workflows = prober
        .within(Share::AtMost(budget))
        .workflows(operations)
        .await;
    let mut tested = HashSet::new();
    let written = match prober.is_sandboxed() {
        true => of_trial::written,
        false => of_trial::written_with_unique_texts,
    };
    for workflow in workflows {
        tested.extend(
            workflow
                .acts
                .iter()
                .flat_map(|act| act.moves())
                .map(|it| it.tool.clone()),
        );
        add(
            &workflow.tool,
            json!({"name": workflow.name, "steps": written(&workflow.acts)}),
        );
    }
    let is_fault = |it: &Finding| {
        it.gate == Gate::Behaviour && it.severity > Severity::Info && !it.calls.is_empty()
    };
    let (contradictions, bad_answers): (Vec<_>, Vec<_>) = prober
        .findings_so_far()
        .into_iter()
        .filter(is_fault)
        .partition(Finding::is_contradiction);
    for finding in contradictions {
        let tool = finding.subject.as_deref().unwrap_or_default();
        let skip = format!(
            "fails today: {}; fix that, then remove this line",
            finding.message
        );
        add(
            tool,
            json!({"name": format!("{tool} is free of {} ({})", finding.rule, &finding.fingerprint[..6]), "skip": skip, "steps": of_trial::written(&finding.trial)}),
        );
    }
    // An answer that a rule objects to must not become the one that is expected.
    for test in groups.iter_mut().flat_map(|group| &mut group.tests) {
        let step = &test["steps"][0];
        let is_this_call = |it: &&Finding| {
            it.calls
                .last()
                .is_some_and(|call| step["tool"] == call.tool && step["args"] == call.arguments)
        };
        if let Some(finding) = bad_answers
            .iter()
            .find(is_this_call)
            .filter(|_| test["steps"][1].is_null())
        {
            test["steps"][0]["expect"] = json!({"answered": true, "passes_rules": [finding.rule]});
            test["skip"] = format!(
                "fails today: {}; fix that, then remove this line",
                finding.message
            )
            .into();
        }
    }
    tested.extend(
        groups
            .iter()
            .filter(|it| it.is_of_tool)
            .map(|group| group.name.clone()),
    );
    for tool in prober.contract.tools().to_vec() {
        let callable = Callable::new(ItemKind::Tool, &tool);
        if tested.insert(callable.id.clone()) {
            let objection = prober.objection_to(&callable.id);
            let place = prober
                .caller
                .tools
                .iter()
                .position(|it| it.id == callable.id);
            let why = match objection {
                Some(objection) => objection,
                _ if place.is_some_and(|place| prober.was_cut_off(place)) => {
                    "it needs the network, so give this test `upstream` stubs"
                }
                _ => "no generated arguments got a real answer",
            };
            let arguments = prober
                .arguments(&callable, Style::Minimal, 0)
                .unwrap_or(json!({}));
            let step =
                json!({"tool": callable.id, "args": arguments, "expect": {"not_error": true}});
            let stub = json!({"name": format!("{} answers", callable.id), "skip": format!("{why}; check the arguments, then remove this line"), "steps": [step]});
            groups.push(Group::of_tool(&callable.id, vec![stub]));
        }
    }
}
