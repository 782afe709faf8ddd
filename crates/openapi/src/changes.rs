//! The ways in which a description lets a reply differ from the usual one.

use mcprove_base::json;
use mcprove_model::upstream::{Change, ChangeKind};
use mcprove_schema::walk::{self, Slot};
use serde_json::Value;

use crate::sample::Sample;

/// Those nearest to the top are the likeliest to be read.
const MOST_PLACES: usize = 150;

/// Each keeps the body within its schema.
pub fn possible(operation: &str, sample: &Sample) -> Vec<Change> {
    let mut all = Vec::new();
    if !sample.can_validate() || !sample.accepts(&sample.body) {
        return all;
    }
    let mut offer = |kind, pointer: &str| {
        let change = Change {
            kind,
            operation: operation.to_owned(),
            pointer: pointer.to_owned(),
        };
        if apply(&change, sample, &mut sample.body.clone()) {
            all.push(change);
        }
    };
    if sample.body.is_array() {
        offer(ChangeKind::Empty, "");
    }
    for slot in sample.slots().iter().take(MOST_PLACES) {
        let (above, _) = slot.pointer.rsplit_once('/').unwrap_or_default();
        if sample.body.pointer(above).is_some_and(Value::is_array) {
            continue;
        }
        let holder = sample.schema_at(above);
        let Some(declared) = holder["properties"].get(&slot.name) else {
            continue;
        };
        if is_nullable(declared, &sample.schema) {
            offer(ChangeKind::Null, &slot.pointer);
        }
        if is_optional(slot, &holder) {
            offer(ChangeKind::Absent, &slot.pointer);
        }
        if slot.value.is_array() {
            offer(ChangeKind::Empty, &slot.pointer);
        }
    }
    all
}

/// It must say so. A schema that says nothing would allow null too.
fn is_nullable(schema: &Value, root: &Value) -> bool {
    let mut null_branch = |branches: &[Value]| branches.iter().position(|it| it["type"] == "null");
    walk::types(&walk::flatten(schema, root, &mut null_branch)).contains(&"null")
}

/// Where no member is marked as required, the author has not said which ones may be left out.
fn is_optional(slot: &Slot, holder: &Value) -> bool {
    !slot.required && walk::required(holder).next().is_some()
}

/// Makes the change in every item of each list on its way. Says whether the body is another now.
pub fn apply(change: &Change, sample: &Sample, body: &mut Value) -> bool {
    let steps: Vec<String> = json::segments(&change.pointer).collect();
    let mut changed = body.clone();
    apply_at(&mut changed, &steps, change.kind);
    let is_done = changed != *body && sample.accepts(&changed);
    if is_done {
        *body = changed;
    }
    is_done
}

fn apply_at(value: &mut Value, steps: &[String], kind: ChangeKind) {
    match (value, steps, kind) {
        (Value::Array(items), [], ChangeKind::Empty) => items.clear(),
        (value, [], ChangeKind::Null) => *value = Value::Null,
        (Value::Object(members), [last], ChangeKind::Absent) => drop(members.shift_remove(last)),
        (Value::Array(items), [_, rest @ ..], _) => {
            for item in items {
                apply_at(item, rest, kind);
            }
        }
        (Value::Object(members), [first, rest @ ..], _) => {
            if let Some(member) = members.get_mut(first) {
                apply_at(member, rest, kind);
            }
        }
        _ => {}
    }
}
