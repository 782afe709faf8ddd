//! Refuses a placeholder in a stub that is meant for the mock, but would never be filled.
//!
//! Any other `{{…}}` is left alone, since an answer may well hold a template of its own.

use mcprove_base::{json, text};
use mcprove_doc::{Node, Parsed, variables::names_in};
use serde_json::Value;

const ROOTS: [&str; 6] = ["args", "state", "count", "elicited", "sampled", "answers"];
/// Placeholders mean nothing in these.
const CONDITIONS: [&str; 8] = [
    "tool", "prompt", "resource", "request", "define", "when", "state", "client",
];

struct Known<'k> {
    /// None if the item may have any.
    parameters: Option<Vec<&'k str>>,
    /// By name, of every round.
    requests: Vec<(&'k String, &'k Value)>,
    state: Vec<&'k str>,
}

/// `item` is the definition of the one thing that the stub is for.
/// `sets` and `rounds` are those of all its replies.
pub fn refuse_slips<'s>(
    stub: &'s Node,
    sets: impl Iterator<Item = &'s Value>,
    rounds: impl Iterator<Item = &'s Value>,
    item: Option<&'s Value>,
) -> Parsed<()> {
    let conditions = stub
        .open_fields()?
        .get("state")
        .and_then(|state| state.entries().ok())
        .unwrap_or_default();
    let set = sets.flat_map(json::members).map(|(name, _)| name.as_str());
    let known = Known {
        parameters: item.and_then(parameters_of),
        requests: rounds.flat_map(json::members).collect(),
        state: set
            .chain(conditions.iter().map(|(name, _)| name.key()))
            .collect(),
    };
    let answers = stub
        .entries()?
        .iter()
        .filter(|(key, _)| !CONDITIONS.contains(&key.key()));
    answers
        .map(|(_, value)| value)
        .try_for_each(|value| known.look_through(value))
}

fn parameters_of(item: &Value) -> Option<Vec<&str>> {
    if let Some(arguments) = item["arguments"].as_array() {
        return Some(
            arguments
                .iter()
                .map(|argument| json::text(&argument["name"]))
                .collect(),
        );
    }
    let schema = &item["inputSchema"];
    let may_have_others = ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"]
        .iter()
        .any(|key| schema.get(key).is_some())
        || schema
            .get("additionalProperties")
            .is_some_and(|others| *others != false);
    let properties = schema["properties"]
        .as_object()
        .filter(|declared| !may_have_others && !declared.is_empty())?;
    Some(properties.keys().map(String::as_str).collect())
}

impl Known<'_> {
    fn look_through(&self, node: &Node) -> Parsed<()> {
        if let Ok(items) = node.list() {
            return items.iter().try_for_each(|item| self.look_through(item));
        }
        if node.is_map() {
            return node
                .entries()?
                .iter()
                .try_for_each(|(_, value)| self.look_through(value));
        }
        let slip = names_in(node.key()).find_map(|name| Some((name, self.objection_to(name)?)));
        slip.map_or(Ok(()), |(name, why)| {
            Err(node.problem(format!("{{{{{name}}}}} would never be filled: {why}")))
        })
    }

    fn request(&self, name: &str) -> Option<&Value> {
        self.requests
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, request)| *request)
    }

    fn objection_to(&self, placeholder: &str) -> Option<String> {
        let unless_among = |name: &str, known: &[&str], noun: &str| {
            let hint = text::did_you_mean(name, known.iter().copied());
            (!known.contains(&name)).then(|| format!("there is no {noun} `{name}`{hint}"))
        };
        let is_parameter = |name: &str| {
            self.parameters
                .as_ref()
                .is_some_and(|known| known.contains(&name))
        };
        match placeholder.split('.').collect::<Vec<_>>()[..] {
            ["args", name, ..] => unless_among(name, self.parameters.as_ref()?, "parameter"),
            // Another stub may set any name, so only a near miss is sure to be one.
            ["state", name, ..] => text::nearest(name, self.state.iter().copied())
                .and(unless_among(name, &self.state, "state")),
            [root @ ("elicited" | "sampled"), ..] if self.request(root).is_none() => {
                Some("the stub does not ask for that".into())
            }
            ["elicited", "content", name, ..] => {
                let form = &self.request("elicited")?["params"]["requestedSchema"]["properties"];
                unless_among(
                    name,
                    &form
                        .as_object()
                        .filter(|fields| !fields.is_empty())?
                        .keys()
                        .map(String::as_str)
                        .collect::<Vec<_>>(),
                    "field",
                )
            }
            ["elicited", member, ..] => unless_among(member, &["action", "content"], "member"),
            ["answers", name, ..] => unless_among(
                name,
                &self
                    .requests
                    .iter()
                    .map(|(name, _)| name.as_str())
                    .collect::<Vec<_>>(),
                "request",
            ),
            [root, ..] if ROOTS.contains(&root) => None,
            [_, name, ..] if is_parameter(name) => {
                Some(format!("did you mean {{{{args.{name}}}}}?"))
            }
            [root, _, ..] => Some(format!("did you mean `{}`?", one_slip_from(root, &ROOTS)?)),
            [alone] => Some(format!(
                "did you mean `{}`?",
                one_slip_from(alone, &["count", "sampled"])?
            )),
            [] => None,
        }
    }
}

/// Stricter than a usual hint, as it refuses a file: `status` is a word of its own, and no slip for `state`.
fn one_slip_from(word: &str, known: &[&'static str]) -> Option<&'static str> {
    known
        .iter()
        .copied()
        .find(|name| strsim::osa_distance(word, name) == 1)
}
