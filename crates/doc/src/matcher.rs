//! The matcher language, shared by expectations, captures and mock stubs.
//!
//! A scalar matches an equal value, and a list matches item by item. In a map, a plain key names a
//! member, a key such as `$.a[0]` is a JSONPath, and a key such as `$gt` is an operator.

use std::{cmp::Ordering, fmt};

use mcprove_base::{json, text};
use regex::Regex;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::{Node, Parsed};

const OPERATORS: [&str; 15] = [
    "$eq",
    "$ne",
    "$gt",
    "$gte",
    "$lt",
    "$lte",
    "$in",
    "$contains",
    "$matches",
    "$type",
    "$length",
    "$exists",
    "$not",
    "$all",
    "$any",
];
const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

/// An RFC 9535 JSONPath, or mcp-assert's looser `a.b-c[0]`.
#[derive(Clone, Debug)]
pub struct Path {
    written: String,
    query: JsonPath,
    /// It can select at most one value.
    singular: bool,
}

impl Path {
    pub fn parse(written: &str) -> Result<Self, String> {
        let query = JsonPath::parse(written).or_else(|error| {
            Self::quoted(written)
                .and_then(|quoted| JsonPath::parse(&quoted).ok())
                .ok_or(format!("not a JSONPath: {error}"))
        })?;
        let outside_quotes = written.split(['\'', '"']).step_by(2).collect::<String>();
        let selects_many = outside_quotes.contains("..")
            || outside_quotes.contains(".*")
            || outside_quotes.split('[').skip(1).any(|rest| {
                rest.split(']')
                    .next()
                    .is_some_and(|it| it.contains(['*', '?', ':', ',']))
            });
        Ok(Self {
            written: written.to_owned(),
            query,
            singular: !selects_many,
        })
    }

    fn quoted(written: &str) -> Option<String> {
        let steps = written
            .strip_prefix("$.")
            .unwrap_or(written)
            .split('.')
            .map(|step| {
                let (key, indexes) = step.split_at(step.find('[').unwrap_or(step.len()));
                match key {
                    "" | "$" => (!indexes.is_empty()).then(|| indexes.to_owned()),
                    "*" => Some(format!("[*]{indexes}")),
                    _ => Some(format!("[{}]{indexes}", Value::from(key))),
                }
            });
        Some(format!("${}", steps.collect::<Option<String>>()?))
    }

    pub fn is_root(&self) -> bool {
        self.written == "$"
    }

    /// The one value selected; for a path that can select many, the list of them.
    pub fn select(&self, root: &Value) -> Option<Value> {
        let mut found = self.query.query(root).all().into_iter().cloned().peekable();
        found.peek()?;
        if self.singular {
            found.next()
        } else {
            Some(found.collect())
        }
    }

    pub fn pointers(&self, root: &Value) -> Vec<String> {
        self.query
            .query_located(root)
            .locations()
            .map(|place| place.to_json_pointer())
            .collect()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

pub fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        let cause = error.to_string();
        format!(
            "not a regular expression: {}",
            cause
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ")
        )
    })
}

#[derive(Clone, Debug)]
pub enum Matcher {
    Equals(Value),
    Items(Vec<Matcher>),
    Every(Vec<Matcher>),
    Member(String, Box<Matcher>),
    At(Path, Box<Matcher>),
    Compare(&'static str, Value),
    In(Value),
    Contains(Value),
    Matches(Regex),
    Type(String),
    Length(Box<Matcher>),
    Exists(bool),
    Not(Box<Matcher>),
    AllItems(Box<Matcher>),
    AnyItem(Box<Matcher>),
}

/// A place where a value does not match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miss {
    pub path: String,
    pub expected: String,
    /// Absent if there is no value at the path.
    pub actual: Option<String>,
}

/// Fills in `{{variables}}` in an operand, just before it is compared.
pub type Fill<'f> = dyn Fn(&Value) -> Value + 'f;

impl Matcher {
    pub fn parse(node: &Node) -> Parsed<Self> {
        if let Ok(items) = node.list() {
            return items
                .iter()
                .map(Self::parse)
                .collect::<Parsed<_>>()
                .map(Self::Items);
        }
        if !node.is_map() {
            return node.json().map(Self::Equals);
        }
        let entries = node
            .entries()?
            .iter()
            .map(|(key, operand)| Self::entry(key, operand))
            .collect::<Parsed<Vec<_>>>()?;
        Ok(if entries.is_empty() {
            Self::Type("object".into())
        } else {
            Self::Every(entries)
        })
    }

    fn entry(key: &Node, operand: &Node) -> Parsed<Self> {
        let inner = || Self::parse(operand).map(Box::new);
        let compare = |sign| match operand.json()? {
            bound @ (Value::Number(_) | Value::String(_)) => Ok(Self::Compare(sign, bound)),
            _ => Err(operand.problem("expected a number or text to compare with")),
        };
        Ok(match key.key() {
            "$eq" => Self::Equals(operand.json()?),
            "$ne" => Self::Every(vec![
                Self::Exists(true),
                Self::Not(Box::new(Self::Equals(operand.json()?))),
            ]),
            "$gt" => compare(">")?,
            "$gte" => compare(">=")?,
            "$lt" => compare("<")?,
            "$lte" => compare("<=")?,
            "$in" => Self::In(operand.each(Node::json)?.into()),
            "$contains" => Self::Contains(operand.json()?),
            "$matches" => Self::Matches(operand.parse(regex)?),
            "$type" if TYPES.contains(&operand.key()) => Self::Type(operand.string()?),
            "$type" => return Err(operand.problem(format!("the types are {}", TYPES.join(", ")))),
            "$length" => Self::Length(inner()?),
            "$exists" => Self::Exists(operand.boolean()?),
            "$not" => Self::Not(inner()?),
            "$all" => Self::AllItems(inner()?),
            "$any" => Self::AnyItem(inner()?),
            path if path == "$" || path.starts_with("$.") || path.starts_with("$[") => {
                Self::At(key.parse(Path::parse)?, inner()?)
            }
            unknown if unknown.starts_with('$') => {
                return Err(key.problem(format!(
                    "unknown operator `{unknown}`{}",
                    text::did_you_mean(unknown, OPERATORS)
                )));
            }
            member => Self::Member(member.to_owned(), inner()?),
        })
    }

    /// Members that an object must have, each with the one value that it may have.
    pub fn exact_members(&self) -> Vec<(&str, &Value)> {
        match self {
            Self::Every(all) => all.iter().flat_map(Self::exact_members).collect(),
            Self::Member(name, inner) => match &**inner {
                Self::Equals(value) => vec![(name, value)],
                _ => Vec::new(),
            },
            Self::Equals(object) => json::members(object)
                .map(|(name, value)| (name.as_str(), value))
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn matches(&self, value: &Value) -> bool {
        self.misses(Some(value), &Value::clone).is_empty()
    }

    /// `None` stands for a value that is absent.
    pub fn misses(&self, value: Option<&Value>, fill: &Fill) -> Vec<Miss> {
        self.misses_at("$", value, fill)
    }

    fn misses_at(&self, path: &str, value: Option<&Value>, fill: &Fill) -> Vec<Miss> {
        let items = value.and_then(Value::as_array);
        let item_misses = |(index, (matcher, item)): (usize, (&Self, &Value))| {
            matcher.misses_at(&format!("{path}[{index}]"), Some(item), fill)
        };
        let holds = match (self, value) {
            (Self::Every(all), _) => {
                return all
                    .iter()
                    .flat_map(|one| one.misses_at(path, value, fill))
                    .collect();
            }
            (Self::Member(name, inner), _) => {
                return inner.misses_at(
                    &format!("{path}.{name}"),
                    value.and_then(|value| value.get(name)),
                    fill,
                );
            }
            (Self::At(query, inner), _) => {
                let mut selected = value.and_then(|value| query.select(value));
                if !query.singular && selected.is_none() && inner.counts() {
                    selected = Some(Value::Array(Vec::new()));
                }
                let place = format!("{path}{}", query.written.trim_start_matches('$'));
                return inner.misses_at(&place, selected.as_ref(), fill);
            }
            (Self::Items(each), Some(Value::Array(items))) if each.len() == items.len() => {
                return each
                    .iter()
                    .zip(items)
                    .enumerate()
                    .flat_map(item_misses)
                    .collect();
            }
            (Self::AllItems(inner), Some(Value::Array(items))) => {
                return std::iter::repeat(&**inner)
                    .zip(items)
                    .enumerate()
                    .flat_map(item_misses)
                    .take(3)
                    .collect();
            }
            (Self::Exists(wanted), _) => value.is_some() == *wanted,
            (Self::Not(inner), _) => !inner.misses(value, fill).is_empty(),
            (Self::Items(_) | Self::AllItems(_), _) | (_, None) => false,
            (Self::Equals(wanted), Some(value)) => json::same(&fill(wanted), value),
            (Self::Compare(sign, bound), Some(value)) => {
                order(value, &fill(bound)).is_some_and(|order| match order {
                    Ordering::Less => sign.starts_with('<'),
                    Ordering::Equal => sign.ends_with('='),
                    Ordering::Greater => sign.starts_with('>'),
                })
            }
            (Self::In(choices), Some(value)) => json::items(&fill(choices))
                .iter()
                .any(|choice| json::same(choice, value)),
            (Self::Contains(part), Some(Value::String(text))) => {
                text.contains(&*json::plain(&fill(part)))
            }
            (Self::Contains(part), Some(value)) => json::items(value)
                .iter()
                .any(|item| json::same(item, &fill(part))),
            (Self::Matches(pattern), Some(value)) => {
                value.as_str().is_some_and(|text| pattern.is_match(text))
            }
            (Self::Type(name), Some(value)) => {
                name == json::type_name(value) || (name == "integer" && json::is_integer(value))
            }
            (Self::Length(inner), Some(value)) => {
                length(value).is_some_and(|it| inner.misses(Some(&it.into()), fill).is_empty())
            }
            (Self::AnyItem(inner), _) => items
                .is_some_and(|all| all.iter().any(|it| inner.misses(Some(it), fill).is_empty())),
        };
        if holds {
            return Vec::new();
        }
        let actual = value.map(|value| text::clip(&value.to_string(), 400));
        vec![Miss {
            path: path.to_owned(),
            expected: self.describe(fill),
            actual,
        }]
    }

    /// Whether it asks how many there are, so that selecting nothing should count as zero.
    fn counts(&self) -> bool {
        match self {
            Self::Every(all) => all.iter().any(Self::counts),
            other => matches!(other, Self::Length(_) | Self::Items(_)),
        }
    }

    pub fn describe(&self, fill: &Fill) -> String {
        let join = |all: &[Self], glue| {
            all.iter()
                .map(|one| one.describe(fill))
                .collect::<Vec<_>>()
                .join(glue)
        };
        match self {
            Self::Equals(wanted) => fill(wanted).to_string(),
            Self::Items(each) => format!("[{}]", join(each, ", ")),
            Self::Every(all) => join(all, " and "),
            Self::Member(name, inner) => format!("{name}: {}", inner.describe(fill)),
            Self::At(path, inner) => format!("{path}: {}", inner.describe(fill)),
            Self::Compare(sign, bound) => format!("{sign} {}", fill(bound)),
            Self::In(choices) => format!("one of {}", fill(choices)),
            Self::Contains(part) => format!("to contain {}", fill(part)),
            Self::Matches(pattern) => format!("text matching /{pattern}/"),
            Self::Type(name) => format!("any {name}"),
            Self::Length(inner) => format!("length {}", inner.describe(fill)),
            Self::Exists(wanted) => if *wanted { "any value" } else { "nothing" }.to_owned(),
            Self::Not(inner) => format!("not {}", inner.describe(fill)),
            Self::AllItems(inner) => format!("a list where every item is {}", inner.describe(fill)),
            Self::AnyItem(inner) => format!("a list where some item is {}", inner.describe(fill)),
        }
    }
}

fn order(value: &Value, bound: &Value) -> Option<Ordering> {
    match (value, bound) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Number(a), Value::Number(b)) => match (a.as_i128(), b.as_i128()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
        },
        _ => None,
    }
}

fn length(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        Value::Object(members) => Some(members.len()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;
    use serde_json::json;

    fn holds(yaml: &str) -> bool {
        let data = json!({"n": 3, "s": "owl", "a-b": [[1, 2]], "items": [{"p": 1}, {"p": 9.0}], "none": null});
        Matcher::parse(&Source::new("m", yaml).document().unwrap())
            .unwrap()
            .matches(&data)
    }

    #[test]
    fn each_operator_can_hold_and_can_fail() {
        for (good, bad) in [
            ("n: 3.0", "n: '3'"),
            ("none: null", "absent: null"),
            ("n: {$gt: 2, $lte: 3}", "n: {$lt: 3}"),
            ("n: {$ne: 4}", "absent: {$ne: 4}"),
            ("s: {$in: [owl, bat]}", "s: {$in: [bat]}"),
            ("s: {$contains: w, $matches: ^o}", "s: {$matches: ^w}"),
            ("n: {$type: integer}", "n: {$type: string}"),
            ("items: {$length: {$gte: 2}}", "items: {$length: 3}"),
            ("absent: {$exists: false}", "none: {$exists: false}"),
            ("items: {$all: {p: {$gt: 0}}}", "items: {$all: {p: 1}}"),
            ("items: {$any: {p: 9}}", "items: {$not: {$any: {p: 9}}}"),
            ("items: [{p: 1}, {}]", "items: {$eq: [{p: 1}, {}]}"),
            ("$.a-b[0][1]: 2", "$.a-b[0][0]: 2"),
            ("'$.items[?@.p > 5].p': [9]", "'$.items[?@.p > 5].p': 9"),
            (
                "'$.items[?@.p > 50]': {$length: 0}",
                "'$.itemz[*].p': {$all: 1}",
            ),
        ] {
            assert!(holds(good), "{good}");
            assert!(!holds(bad), "{bad}");
        }
    }
}
