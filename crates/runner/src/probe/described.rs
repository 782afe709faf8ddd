//! Gate 3, for a server whose API is described: its replies vary as far as the description lets them.

use std::collections::BTreeMap;

use mcprove_base::json;
use mcprove_model::{
    Probe,
    upstream::{Change, Exchange},
};
use mcprove_openapi::Mode;
use mcprove_schema::walk;
use serde_json::Value;

use super::{
    Callable,
    upstream::{Fault, Outcome, UpstreamLane},
};

const MOST_OTHER_ARGUMENTS: usize = 16;
/// Of one call's requests, those whose replies are varied.
const MOST_OPERATIONS: usize = 4;
/// For one tool, the changes that it fails on which are tracked down.
const MOST_CULPRITS: usize = 3;

impl UpstreamLane<'_> {
    /// Every tool's replies are varied first, in case the time runs out.
    pub(super) async fn probe_description(&mut self, wrappers: &[(Callable, Value)]) {
        for (tool, arguments) in wrappers {
            self.prober
                .announce(&format!("varying the API's replies to {}", tool.id));
            self.vary_replies(tool, arguments).await;
        }
        for (tool, arguments) in wrappers {
            for other in self.other_arguments(tool, arguments) {
                self.call_in(Mode::Usual, tool, &other).await;
            }
        }
    }

    async fn vary_replies(&mut self, tool: &Callable, arguments: &Value) {
        let usual = self.call_in(Mode::Usual, tool, arguments).await;
        if !usual.is_real {
            return;
        }
        let (groups, second_pages) = self.variations_of(usual.asked).await;
        for mode in second_pages {
            self.call_in(mode, tool, arguments).await;
        }
        let mut culprits = 0;
        for group in groups {
            if culprits < MOST_CULPRITS && self.fails_on(&group, tool, arguments).await {
                self.track_down(&group, tool, arguments).await;
                culprits += 1;
            }
        }
    }

    /// Each optional argument and each choice, since any may be the one that is passed on wrongly.
    fn other_arguments(&self, tool: &Callable, usual: &Value) -> Vec<Value> {
        let mut operations = self.prober.operations().iter();
        let Some(operation) = operations.find(|it| it.id == tool.id) else {
            return Vec::new();
        };
        let with = |pointer: &str, value: &Value| json::with(usual, pointer, Some(value.clone()));
        let (mut added, mut chosen) = (Vec::new(), Vec::new());
        for slot in walk::slots(tool.generator.root(), &operation.full) {
            if json::segments(&slot.pointer).count() > 1 {
                continue;
            }
            if usual.pointer(&slot.pointer).is_none() {
                added.push(with(&slot.pointer, &slot.value));
            }
            let choices = json::items(&slot.schema["enum"]).iter();
            chosen.extend(choices.map(|choice| with(&slot.pointer, choice)));
        }
        let mut all: Vec<Value> = Vec::new();
        for arguments in added.into_iter().chain(chosen) {
            if arguments != *usual && !all.contains(&arguments) {
                all.push(arguments);
            }
        }
        all.truncate(MOST_OTHER_ARGUMENTS);
        all
    }

    /// Changes of one kind and depth are tried at once, since none of them hides another.
    async fn variations_of(&self, asked: Vec<Exchange>) -> (Vec<Vec<Change>>, Vec<Mode>) {
        let backdrop = self.backdrop();
        let work = move || {
            let (mut groups, mut second_pages) = (BTreeMap::<_, Vec<Change>>::new(), Vec::new());
            let mut seen = Vec::new();
            for exchange in asked.iter().filter(|it| it.gave_made_up_data()) {
                let api = backdrop.as_ref().and_then(|it| it.api.as_ref());
                let (Some(api), Some(operation)) = (api, exchange.operation()) else {
                    continue;
                };
                if seen.contains(&operation) || seen.len() == MOST_OPERATIONS {
                    continue;
                }
                seen.push(operation);
                let (changes, second_page) = api.variations_of(&exchange.request);
                second_pages.extend(second_page);
                for change in changes {
                    let depth = json::segments(&change.pointer).count();
                    groups.entry((depth, change.kind)).or_default().push(change);
                }
            }
            (groups.into_values().collect(), second_pages)
        };
        tokio::task::spawn_blocking(work).await.unwrap_or_default()
    }

    /// Halves the changes down to one, makes that alone, and then shows that the usual reply still works.
    async fn track_down(&mut self, mut suspects: &[Change], tool: &Callable, arguments: &Value) {
        while suspects.len() > 1 {
            let (first, second) = suspects.split_at(suspects.len() / 2);
            suspects = match self.fails_on(first, tool, arguments).await {
                true => first,
                false => second,
            };
        }
        if self.fails_on(suspects, tool, arguments).await {
            self.call_in(Mode::Usual, tool, arguments).await;
        }
    }

    async fn fails_on(&mut self, changes: &[Change], tool: &Callable, arguments: &Value) -> bool {
        let mode = Mode::Changed(changes.to_vec());
        let outcome = self.call_in(mode, tool, arguments).await;
        !outcome.is_real && !outcome.asked.is_empty()
    }

    /// The API has forgotten what earlier calls wrote, so that only the mode differs.
    async fn call_in(&mut self, mode: Mode, tool: &Callable, arguments: &Value) -> Outcome {
        self.call_as(Probe::Described, tool, arguments, Fault::None, mode)
            .await
    }
}
