//! Gate 3, for a server whose API is described: its replies vary as far as the description lets them.

use std::collections::BTreeMap;

use mcprove_base::json;
use mcprove_model::{
    Probe,
    upstream::{Change, Exchange},
};
use mcprove_openapi::{Basis, Mode, Variation};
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

/// What stays the same while the replies vary.
#[derive(Clone, Copy)]
struct Call<'c> {
    tool: &'c Callable,
    arguments: &'c Value,
    basis: Basis,
}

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
                let call = Call {
                    tool,
                    arguments: &other,
                    basis: Basis::Example,
                };
                self.call_with(Variation::None, call).await;
            }
        }
    }

    async fn vary_replies(&mut self, tool: &Callable, arguments: &Value) {
        // An example may itself have the null that the tool fails on.
        for basis in [Basis::Example, Basis::Schema] {
            let call = Call {
                tool,
                arguments,
                basis,
            };
            let usual = self.call_with(Variation::None, call).await;
            if usual.is_real {
                return self.vary(call, usual.asked).await;
            }
        }
    }

    /// `asked` is what the call led to when it worked.
    async fn vary(&mut self, call: Call<'_>, asked: Vec<Exchange>) {
        let (groups, second_pages) = self.variations_of(asked, call.basis).await;
        for second_page in second_pages {
            self.call_with(second_page, call).await;
        }
        let mut culprits = 0;
        for group in groups {
            if culprits < MOST_CULPRITS && self.fails_on(&group, call).await {
                self.track_down(&group, call).await;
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
    async fn variations_of(
        &self,
        asked: Vec<Exchange>,
        basis: Basis,
    ) -> (Vec<Vec<Change>>, Vec<Variation>) {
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
                let (changes, second_page) = api.variations_of(&exchange.request, basis);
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
    async fn track_down(&mut self, mut suspects: &[Change], call: Call<'_>) {
        while suspects.len() > 1 {
            let (first, second) = suspects.split_at(suspects.len() / 2);
            suspects = match self.fails_on(first, call).await {
                true => first,
                false => second,
            };
        }
        if self.fails_on(suspects, call).await {
            self.call_with(Variation::None, call).await;
        }
    }

    async fn fails_on(&mut self, changes: &[Change], call: Call<'_>) -> bool {
        let outcome = self
            .call_with(Variation::Changed(changes.to_vec()), call)
            .await;
        !outcome.is_real && !outcome.asked.is_empty()
    }

    /// The API has forgotten what earlier calls wrote, so that only the variation differs.
    async fn call_with(&mut self, variation: Variation, call: Call<'_>) -> Outcome {
        let Call {
            tool,
            arguments,
            basis,
        } = call;
        let mode = Mode { basis, variation };
        self.call_as(Probe::Described, tool, arguments, Fault::None, mode)
            .await
    }
}
