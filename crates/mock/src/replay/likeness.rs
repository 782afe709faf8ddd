//! When two requests are the same call, and how similar they are if not.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use mcprove_base::json;
use mcprove_model::rpc;
use mcprove_wire::server::Outcome;
use regex::Regex;
use serde_json::{Value, json};

/// Each run of a suite copies its fixture to a new folder, which must not make a call another call.
static FIXTURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[^\s"'=]*mcprove-fixture-[A-Za-z0-9]+"#).expect("a valid pattern")
});

/// What is asked for, and with which arguments.
pub struct Call {
    pub subject: String,
    pub arguments: Value,
    /// The integers in them that parsing rounded, each with its place and all of its digits.
    long_integers: Vec<(String, Value)>,
}

impl Call {
    pub fn of(method: &str, params: &Value) -> Self {
        let named = ["name", "uri", "ref", "level", "cursor"]
            .into_iter()
            .find_map(|member| json::find(params, member));
        let subject = format!("{method} {}", named.unwrap_or(&Value::Null));
        let arguments = json::find(params, "arguments").or(json::find(params, "argument"));
        let portable = |text: &str| {
            if text.contains("mcprove-fixture-") {
                FIXTURE.replace_all(text, "{{fixture}}").into_owned()
            } else {
                text.to_owned()
            }
        };
        let mut long_integers = Vec::new();
        if let Some((rounded, exact)) = arguments.zip(json::find(
            json::get(params, "_meta"),
            rpc::META_EXACT_ARGUMENTS,
        )) {
            json::each_leaf(exact, &mut |pointer, leaf| {
                if rounded.pointer(pointer) != Some(leaf) {
                    long_integers.push((pointer.to_owned(), leaf.clone()));
                }
            });
            long_integers.sort_by(|a, b| a.0.cmp(&b.0));
        }
        Self {
            long_integers,
            subject: portable(&subject),
            arguments: json::map_strings(
                arguments
                    .filter(|given| !given.is_null())
                    .unwrap_or(&json!({})),
                &portable,
            ),
        }
    }

    /// Only these hashes are kept of a recorded call, so that a large recording takes little more room than its file.
    pub fn key(&self) -> u64 {
        hash((
            &self.subject,
            json::canonical(&self.arguments),
            &self.long_integers,
        ))
    }

    pub fn subject_key(&self) -> u64 {
        hash(&self.subject)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A recorded reply, with the folder of the fixture that the request in hand names.
pub fn outcome(reply: &Value, params: &Value) -> Outcome {
    let mut fixture = None;
    json::each_string(params, &mut |text| {
        if fixture.is_none() && text.contains("mcprove-fixture-") {
            fixture = FIXTURE.find(text);
        }
    });
    let current = |part: &Value| match fixture {
        None => part.clone(),
        Some(now) => json::map_strings(part, &|text| {
            FIXTURE
                .replace_all(text, regex::NoExpand(now.as_str()))
                .into_owned()
        }),
    };
    rpc::error_of(reply).map_or_else(
        || Outcome::Result(current(&reply["result"])),
        |error| Outcome::Error(current(error)),
    )
}

/// mcpmock's measure: a shared key counts in full if its values are equal, and by half if not.
pub fn similarity(asked: &Value, recorded: &Value) -> u8 {
    let shared = json::members(asked).filter_map(|(key, value)| {
        Some(if json::same(value, recorded.get(key)?) {
            100
        } else {
            50
        })
    });
    shared
        .sum::<usize>()
        .checked_div(
            json::members(asked)
                .count()
                .max(json::members(recorded).count()),
        )
        .unwrap_or(0) as u8
}
