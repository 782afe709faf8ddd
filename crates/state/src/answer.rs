//! An answer of a tool or a resource, in the forms in which it is compared.

use std::sync::{LazyLock, OnceLock};

use mcprove_base::json;
use mcprove_model::{answer, rpc};
use regex::Regex;
use serde_json::Value;

use crate::{facts::Fact, marker, pattern};

#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// It is no refusal.
    pub is_real: bool,
    pub text: String,
    /// Its JSON, as a suite's `capture` sees it.
    pub data: Option<Value>,
    /// The same, or else the JSON that follows a line of prose or fills several blocks. Its texts
    /// are in lower case.
    pub(crate) tree: Option<Value>,
    pub(crate) lower: String,
    pub(crate) facts: OnceLock<Vec<Fact>>,
}

impl Answer {
    pub fn of_result(result: &Value) -> Self {
        let mut text = match result["contents"].as_array() {
            Some(parts) => {
                let texts: Vec<&str> = parts.iter().map(|it| json::text(&it["text"])).collect();
                texts.join("\n")
            }
            None => rpc::result_text(result),
        };
        let parsed = json::try_parse(&text).filter(|it| it.is_object() || it.is_array());
        // The Python SDK wraps a tool's plain text as {"result": "…"}.
        let is_wrapped_text = |data: &&Value| {
            json::members(data).count() == 1 && json::members(data).all(|(_, it)| *it == *text)
        };
        let structured = result
            .get("structuredContent")
            .filter(|data| !is_wrapped_text(data));
        let mut tree = parsed.clone().or_else(|| embedded_json(&text));
        if let Some(data) = structured.filter(|data| says_more(data, &text)) {
            // The text is only a summary.
            text = format!("{text}\n{data}");
            tree = Some(data.clone());
        }
        Self {
            is_real: answer::is_real(result),
            data: parsed.or(structured.cloned()),
            lower: text.to_lowercase(),
            tree: tree.map(lower_case),
            facts: OnceLock::new(),
            text,
        }
    }

    pub fn of_error(error: &Value) -> Self {
        let text = json::text(&error["message"]).to_owned();
        Self {
            lower: text.to_lowercase(),
            text,
            ..Self::default()
        }
    }

    /// How often it holds a text, which is given in lower case.
    pub fn times(&self, sign: &str) -> usize {
        self.lower.matches(sign).count()
    }

    pub fn shows(&self, sign: &str) -> bool {
        self.lower.contains(sign)
    }

    /// Whether it holds a text whole, however that is escaped.
    pub fn has_intact(&self, text: &str) -> bool {
        Regex::new(&pattern::intact(text, self.is_json())).is_ok_and(|it| it.is_match(&self.text))
    }

    /// Whether one of its lists holds the very record that another answer gives.
    pub fn lists(&self, other: &Self) -> bool {
        fn holds(value: &Value, record: &Value) -> bool {
            let mut members = json::members(value);
            json::items(value).contains(record) || members.any(|(_, it)| holds(it, record))
        }
        let both = self.tree.as_ref().zip(other.tree.as_ref());
        both.is_some_and(|(tree, record)| record.is_object() && holds(tree, record))
    }

    /// Whether two answers differ in nothing but the time.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_real == other.is_real
            && (self.text == other.text || timeless(&self.text) == timeless(&other.text))
    }

    /// Grows with the number of records that it lists, and stops growing when a list is full.
    pub fn size(&self) -> usize {
        fn longest_list(value: &Value) -> usize {
            let inner = json::items(value).iter();
            let inner = inner.chain(json::members(value).map(|(_, member)| member));
            let marked_keys = json::members(value).filter(|(key, _)| marker::is_in(key));
            let own = json::items(value).len().max(marked_keys.count());
            inner.map(longest_list).fold(own, usize::max)
        }
        match &self.tree {
            Some(tree) => longest_list(tree),
            None => self.text.lines().count(),
        }
    }

    /// For a JSON list, a text of each item that no other has.
    pub fn item_signs(&self) -> Option<Vec<String>> {
        let (tree, size) = (self.tree.as_ref()?, self.size());
        let mut lists = std::iter::once(tree).chain(json::members(tree).map(|(_, it)| it));
        let sign = |item: &Value| {
            let (written, mut texts) = (item.to_string(), Vec::new());
            json::each_string(item, &mut |it| texts.push(it));
            let is_plain =
                |it: &&str| it.len() > 3 && it.chars().all(|c| c.is_ascii_alphabetic() || c == ' ');
            let mut signs = marker::all_in(&written)
                .chain(texts.into_iter().filter(is_plain).map(str::to_owned));
            signs.find(|it| self.times(it) == written.matches(it).count())
        };
        json::items(lists.find(|it| json::items(it).len() == size)?)
            .iter()
            .map(sign)
            .collect()
    }

    /// Whether its records stand in a JSON list, however short.
    pub fn is_a_list(&self) -> bool {
        let holds_records = |it: &Value| json::items(it).iter().any(Value::is_object);
        let has_own_text = |tree: &Value| {
            json::members(tree)
                .filter(|(_, it)| marker::is_in(json::text(it)))
                .count()
                > 1
        };
        self.tree.as_ref().is_some_and(|tree| {
            holds_records(tree)
                || (json::members(tree).any(|(_, it)| holds_records(it)) && !has_own_text(tree))
        })
    }

    pub fn has_times(&self) -> bool {
        timeless(&self.text) != self.text
    }

    pub fn is_json(&self) -> bool {
        self.tree.is_some()
    }
}

fn lower_case(mut value: Value) -> Value {
    match &mut value {
        Value::String(text) => *text = text.to_lowercase(),
        Value::Array(items) => items.iter_mut().for_each(|it| *it = lower_case(it.take())),
        Value::Object(members) => members
            .values_mut()
            .for_each(|it| *it = lower_case(it.take())),
        _ => {}
    }
    value
}

fn says_more(data: &Value, text: &str) -> bool {
    let lower = text.to_lowercase();
    marker::all_in(&data.to_string()).any(|it| !lower.contains(&it))
}

/// One JSON value or several in a row, which hold all of the text's markers.
fn embedded_json(text: &str) -> Option<Value> {
    static START: LazyLock<Regex> = LazyLock::new(|| crate::regex(r#"\[\s*[{"]|\{\s*""#));
    let rest = &text[START.find(text)?.start()..];
    let stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    let values: Value = stream.map_while(Result::ok).collect();
    let written = values.to_string().to_lowercase();
    let is_whole = marker::all_in(text).all(|it| written.contains(&it));
    match json::items(&values) {
        _ if !is_whole => None,
        [] => None,
        [only] => Some(only.clone()),
        _ => Some(values),
    }
}

/// The text without times of day, time stamps and durations.
pub fn timeless(text: &str) -> String {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        crate::regex(
            r"(?-u)[0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?|\b[0-9]{10}[0-9.]*|\b[0-9.]+ ?(?:ms|s|seconds?)\b",
        )
    });
    TIME.replace_all(text, "").into_owned()
}
