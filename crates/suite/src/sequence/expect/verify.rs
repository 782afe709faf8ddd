//! Checks that need nothing but the answer.

use std::sync::Arc;

use mcprove_base::{json, redact, text};
use mcprove_doc::{
    matcher::{Matcher, Path},
    variables::Variables,
};
use mcprove_model::{answer, rpc};
use serde_json::Value;

use super::{Check, Part, Tally};
use crate::{
    miss::{Miss, SHOWN, unless},
    sequence::{action::Observed, unique},
};

/// Two long texts may be alike for more than is shown of them.
pub fn from_first_difference(expected: &str, actual: &str) -> (String, String) {
    const CONTEXT: usize = 60;
    let alike = |a: &str, b: &str| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    // Cutting first could leave half of a secret, which would no longer be recognised.
    let (expected, actual) = (redact::text(expected), redact::text(actual));
    let shared = alike(&expected, &actual);
    if shared < 2 * CONTEXT {
        return (expected, actual);
    }
    let rest = |whole: &str| {
        let skipped = shared - CONTEXT;
        format!(
            "({skipped} equal characters)…{}",
            String::from_iter(whole.chars().skip(skipped))
        )
    };
    (rest(&expected), rest(&actual))
}

/// But for times of day and, in JSON, for spacing and the order of members.
fn are_alike(one: &str, other: &str) -> bool {
    let plain = |said: &str| match json::try_parse(said) {
        Some(data) => json::canonical(&data),
        None => said.trim().to_owned(),
    };
    let [one, other] = [one, other].map(|it| mcprove_state::answer::timeless(&plain(it)));
    one == other
}

impl Check {
    /// Empty if it holds, and for a check that looks outside the answer.
    pub fn verify(&self, seen: &Observed, variables: &Variables) -> Vec<Miss> {
        let said = seen.text.as_str();
        let shown = || {
            if said.is_empty() {
                "no text".to_owned()
            } else {
                text::clip(said, SHOWN)
            }
        };
        let about_text = |holds, expected: String| unless(holds, expected, shown);
        let filled = |parts: &[String]| {
            parts
                .iter()
                .map(|part| variables.text(part))
                .collect::<Vec<_>>()
        };
        let quoted = |parts: &[String], glue| {
            parts
                .iter()
                .map(|part| text::quote(part))
                .collect::<Vec<_>>()
                .join(glue)
        };
        let against = |matcher: &Matcher, value: Option<&Value>| {
            let misses = matcher
                .misses(value, &|operand| variables.value(operand))
                .into_iter();
            // An SDK may have wrapped the data, as in {"result": …}, which only seeing it explains.
            let in_context = |actual: Option<String>| match (actual, value) {
                (Some(actual), _) => actual,
                (None, Some(whole)) => {
                    format!("nothing there, in: {}", text::clip(&whole.to_string(), 200))
                }
                (None, None) => "nothing".to_owned(),
            };
            misses
                .flat_map(|miss| {
                    unless(false, format!("{}: {}", miss.path, miss.expected), || {
                        in_context(miss.actual)
                    })
                })
                .collect()
        };
        match self {
            Self::IsError(true) => unless(seen.is_error(), "a result with isError", || {
                format!("success: {}", shown())
            }),
            Self::IsError(false) => unless(!seen.is_error(), "success", || {
                format!("isError: {}", shown())
            }),
            Self::RpcError(wanted) => match (&seen.rpc_error, wanted) {
                (Some(error), Some(wanted)) => against(wanted, Some(error)),
                (error, _) => unless(error.is_some(), "a JSON-RPC error", || {
                    format!(
                        "a result{}: {}",
                        if seen.is_error() { " with isError" } else { "" },
                        shown()
                    )
                }),
            },
            Self::Refused(wanted) => {
                let is_refused = seen.rpc_error.is_some() || !answer::is_real(&seen.result);
                let expected = if *wanted { "a refusal" } else { "no refusal" };
                about_text(is_refused == *wanted, expected.into())
            }
            Self::NotEmpty => about_text(
                !["", "null", "[]", "{}"].contains(&said.trim()),
                "text that is not empty".into(),
            ),
            Self::Equals(wanted) if said.trim() == variables.text(wanted).trim() => Vec::new(),
            Self::Equals(wanted) => {
                let wanted = variables.text(wanted);
                let (expected, actual) = from_first_difference(wanted.trim(), said.trim());
                unless(false, expected, || {
                    if said.is_empty() {
                        shown()
                    } else {
                        text::clip(&actual, SHOWN)
                    }
                })
            }
            Self::Compared(name, is_same) => match variables.get(name).map(json::plain) {
                None => unless(
                    false,
                    format!("an answer that an earlier step captured as `{name}`"),
                    || "none".into(),
                ),
                Some(earlier) => {
                    let relation = if *is_same {
                        "the same as"
                    } else {
                        "another answer than"
                    };
                    about_text(
                        are_alike(&earlier, said) == *is_same,
                        format!("{relation} `{name}`: {earlier}"),
                    )
                }
            },
            Self::ContainsAny(parts) => about_text(
                filled(parts).iter().any(|part| said.contains(part)),
                format!("text containing {}", quoted(&filled(parts), " or ")),
            ),
            Self::NotContains(part) => about_text(
                !said.contains(&variables.text(part)),
                format!("text without {}", text::quote(&variables.text(part))),
            ),
            Self::InOrder(parts) => {
                let rest = filled(parts)
                    .iter()
                    .try_fold(said, |rest, part| Some(rest.split_once(part.as_str())?.1));
                about_text(
                    rest.is_some(),
                    format!("text containing {}", quoted(&filled(parts), ", then ")),
                )
            }
            Self::Matches(pattern) => {
                let pattern = unique::in_regex(pattern, variables);
                about_text(pattern.is_match(said), format!("text matching /{pattern}/"))
            }
            Self::NotMatches(pattern) => {
                let pattern = unique::in_regex(pattern, variables);
                about_text(
                    !pattern.is_match(said),
                    format!("text that does not match /{pattern}/"),
                )
            }
            Self::JsonPath(path, wanted) => {
                let (found, wanted) = (seen.select(path), variables.value(wanted));
                let holds = found
                    .as_ref()
                    .is_some_and(|found| loosely_same(found, &wanted));
                unless(holds, format!("{path}: {wanted}"), || {
                    found.map_or_else(
                        || format!("nothing at that path in: {}", shown()),
                        |it| it.to_string(),
                    )
                })
            }
            Self::MinResults(least) => counted(
                seen,
                |count| count >= *least,
                format!("at least {}", text::count(*least, "result")),
            ),
            Self::MaxResults(most) => counted(
                seen,
                |count| count <= *most,
                format!("at most {}", text::count(*most, "result")),
            ),
            Self::NetDelta(wanted) => {
                let found = seen
                    .text_json()
                    .or_else(|| seen.data())
                    .and_then(|data| data["net_delta"].as_f64());
                about_text(
                    found.map(|delta| delta as i64) == Some(*wanted),
                    format!("net_delta {wanted}"),
                )
            }
            Self::Match(Part::Result, matcher) => against(matcher, Some(&seen.result)),
            Self::Match(Part::Structured, matcher) => match seen.result.get("structuredContent") {
                None => about_text(false, "structuredContent".into()),
                content => against(matcher, content),
            },
            Self::Match(..) | Self::Schema(..) | Self::HasField(_) if seen.data().is_none() => {
                about_text(false, "structuredContent, or text that is JSON".into())
            }
            Self::Match(part, matcher) => against(matcher, seen.part(*part).as_ref()),
            Self::Schema(part, schema) => {
                let violations = schema
                    .0
                    .violations(&seen.part(*part).unwrap_or_default())
                    .into_iter()
                    .take(5);
                let undecided = schema.0.why_unsure().map(|why| format!("unknown: {why}"));
                let actuals = violations
                    .map(|violation| violation.to_string())
                    .chain(undecided);
                actuals
                    .flat_map(|actual| unless(false, "data that fits the schema", || actual))
                    .collect()
            }
            Self::HasField(path) => {
                about_text(seen.select(path).is_some(), format!("a value at {path}"))
            }
            Self::MaxDuration(longest) => unless(
                seen.took <= *longest,
                format!("at most {}", text::duration(*longest)),
                || text::duration(seen.took),
            ),
            Self::Notified(tally) => tally.verify(seen, variables),
            Self::Agent(check) => check.verify(&seen.conversations, variables),
            Self::Answered
            | Self::File(..)
            | Self::Exec(_)
            | Self::Effects(_)
            | Self::Upstream(_)
            | Self::Snapshot(_)
            | Self::PassesRule(_) => Vec::new(),
        }
    }
}

impl Observed {
    fn part(&self, part: Part) -> Option<Value> {
        match part {
            Part::Data => self.wrapped_data().or_else(|| self.data()),
            _ => self.data(),
        }
    }

    /// From the text, as mcp-assert does, or else from the structured content.
    pub fn select(&self, path: &Path) -> Option<Value> {
        self.text_json()
            .and_then(|data| path.select(&data))
            .or_else(|| path.select(self.result.get("structuredContent")?))
    }
}

/// mcp-assert compares values as they print, so `1` equals `"1"`.
pub fn loosely_same(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| loosely_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| loosely_same(a, b)))
        }
        _ => json::same(found, wanted) || json::plain(found) == json::plain(wanted),
    }
}

fn counted(seen: &Observed, holds: impl Fn(usize) -> bool, expected: String) -> Vec<Miss> {
    const LISTS: [&str; 5] = ["locations", "items", "results", "references", "symbols"];
    let length = |data: Value| {
        data.as_array()
            .or_else(|| LISTS.iter().find_map(|key| data[key].as_array()))
            .map(Vec::len)
    };
    let count = seen
        .text_json()
        .and_then(length)
        .or_else(|| seen.data().and_then(length));
    unless(count.is_some_and(holds), expected, || match count {
        Some(count) => text::count(count, "result"),
        None => format!(
            "no list at the root or under {}: {}",
            LISTS.join(", "),
            text::clip(&seen.text, SHOWN)
        ),
    })
}

impl Tally {
    fn count(
        &self,
        notifications: &[Arc<Value>],
        first_own: usize,
        variables: &Variables,
    ) -> usize {
        let data = self.data.as_ref().map(|data| variables.text(data));
        let is_counted = |note: &&Arc<Value>| {
            let holds_data = |data: &String| {
                note["params"].to_string().contains(data)
                    || json::text(&note["params"]["data"]).contains(data)
            };
            self.method.as_ref().map_or(
                note["method"] != "notifications/subscriptions/acknowledged",
                |method| note["method"] == *method,
            ) && self
                .level
                .as_ref()
                .is_none_or(|level| note["params"]["level"] == *level)
                && data.as_ref().is_none_or(holds_data)
        };
        notifications
            .iter()
            .skip(if self.own_only { first_own } else { 0 })
            .filter(is_counted)
            .count()
    }

    /// Whether waiting longer could still make it hold.
    pub fn wants_more(
        &self,
        notifications: &[Arc<Value>],
        first_own: usize,
        variables: &Variables,
    ) -> bool {
        !self.own_only && self.count(notifications, first_own, variables) < self.least
    }

    pub fn has_upper_bound(&self) -> bool {
        self.most.is_some()
    }

    fn verify(&self, seen: &Observed, variables: &Variables) -> Vec<Miss> {
        let count = self.count(&seen.notifications, seen.first_own_notification, variables);
        let bound = self
            .most
            .map_or(format!("at least {}", self.least), |most| {
                format!("at most {most}")
            });
        let mut expected = format!(
            "{bound} of {}",
            self.method.as_deref().unwrap_or("any notification")
        );
        expected.extend(self.level.iter().map(|level| format!(" at level {level}")));
        expected.extend(
            self.data
                .iter()
                .map(|data| format!(" containing {}", text::quote(&variables.text(data)))),
        );
        unless(
            count >= self.least && self.most.is_none_or(|most| count <= most),
            expected,
            || {
                let all: Vec<String> = seen
                    .notifications
                    .iter()
                    .map(|note| format!("{} {}", json::text(&note["method"]), note["params"]))
                    .collect();
                if all.is_empty() {
                    "no notifications".to_owned()
                } else {
                    format!("{count}, among: {}", text::list(&all, 5))
                }
            },
        )
    }
}

impl Miss {
    pub fn unexpected_error(error: &Value) -> Self {
        Self {
            expected: "a result".into(),
            actual: format!("JSON-RPC error {}", rpc::describe_error(error)),
        }
    }
}
