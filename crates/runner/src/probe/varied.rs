//! For `compare`: ordinary calls with many different values, since any of them may be answered differently.

use mcprove_base::json;
use mcprove_explore::awkward_texts;
use mcprove_model::Probe;
use mcprove_schema::{generate::Style, walk};
use serde_json::Value;

use super::{Callable, Prober};

/// For each parameter of an operation.
const ROUNDS: usize = 5;

impl Prober<'_> {
    /// `check` leaves these out, as it could not tell which answers are right.
    pub async fn try_combinations(&mut self) {
        if self.settings.is_for_comparing {
            self.announce("combinations of writes");
            self.explorer.try_combinations(&mut self.caller).await;
        }
    }

    /// Each call changes one argument of a call that works, so that most of them work too.
    pub async fn vary_each_argument(&mut self) {
        for index in 0..self.operations().len() {
            if self.caller.is_out_of_time() {
                return;
            }
            let mut tool = self.prepare(index).await;
            let rounds = if tool.is_sparing() { 0 } else { ROUNDS };
            let (bases, mut sent) = (tool.bases(), Vec::new());
            tool.begin_phase();
            for round in 0..rounds {
                let style = if round % 2 == 0 {
                    Style::Full
                } else {
                    Style::Random
                };
                let drawn = self.arguments(&tool, style, round).unwrap_or_default();
                let mut calls = vec![drawn.clone(), tool.full.clone()];
                for (name, value) in json::members(&drawn) {
                    calls.push(json::with(
                        &bases[0].0,
                        &json::child("", name),
                        Some(value.clone()),
                    ));
                }
                if round == 0 {
                    calls.extend(with_awkward_text(&tool));
                }
                for call in calls.into_iter().filter(|it| it.is_object()) {
                    if !tool.is_out_of_time()
                        && !self.caller.is_out_of_time()
                        && !sent.contains(&call)
                    {
                        self.call(&mut tool, Probe::Boundary, &call).await;
                        sent.push(call);
                    }
                }
            }
            self.put_back(index, tool);
        }
    }
}

/// Each text with awkward signs after it, and each list of texts with one more item that holds them.
fn with_awkward_text(tool: &Callable) -> Vec<Value> {
    let mut calls = Vec::new();
    for (base, added) in tool.bases() {
        for slot in walk::slots(tool.generator.root(), &base) {
            if added.is_some() && json::segments(&slot.pointer).next() != added {
                continue;
            }
            for awkward in awkward_texts() {
                let value = match &slot.value {
                    Value::String(text) => Value::from(format!("{text}{awkward}")),
                    Value::Array(items) => [&items[..], &[awkward.trim().into()]].concat().into(),
                    _ => continue,
                };
                calls.push(json::with(&base, &slot.pointer, Some(value)));
            }
        }
    }
    calls.retain(|it| tool.generator.accepts(it));
    calls
}
