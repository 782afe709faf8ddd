//! The calls that two recordings have in common, and that were answered differently.

use std::collections::{BTreeMap, HashMap, VecDeque};

use mcprove_model::{change::Weight, traffic::Traffic};

use crate::{Call, Delta, Seen, seen::Part, story};

/// By subject, its first difference in words. Two recordings cannot show which of those are noise.
pub fn differences(before: &Traffic, after: &Traffic) -> BTreeMap<String, String> {
    let mut earlier: HashMap<Call, VecDeque<Seen>> = HashMap::new();
    for (call, seen) in calls_in(before) {
        earlier.entry(call).or_default().push_back(seen);
    }
    let mut found = BTreeMap::new();
    for (call, now) in calls_in(after) {
        let Some(then) = earlier.get_mut(&call).and_then(VecDeque::pop_front) else {
            continue;
        };
        let deltas = Delta::all_between(&then, &now);
        // Only one of the two may have been made in the sandbox.
        if let Some(delta) = deltas.iter().find(|it| it.part <= Part::Blocks) {
            let details = story::details(delta, Weight::Changed, (&then, &now));
            found
                .entry(format!("{} {}", call.kind, call.subject))
                .or_insert(details);
        }
    }
    found
}

fn calls_in(traffic: &Traffic) -> impl Iterator<Item = (Call, Seen)> {
    let regular = traffic.exchanges.iter().filter(|it| it.is_regular());
    regular.filter_map(|it| Call::of(it, it.subject()?.to_owned()).zip(Seen::of_exchange(it)))
}
