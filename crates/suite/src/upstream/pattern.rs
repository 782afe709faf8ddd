//! Describes a request to the upstream, for a stub to answer or a step to expect.

use mcprove_base::text;
use mcprove_doc::{
    Node, Parsed,
    matcher::{self, Matcher},
    variables::Variables,
};
use mcprove_model::upstream::{Exchange, Request};
use serde_json::{Map, Value, json};

use crate::miss::{Miss, unless};

const PARTS: [&str; 8] = [
    "method", "host", "path", "query", "headers", "json", "form", "text",
];

#[derive(Clone, Debug)]
pub struct Pattern(Matcher);

/// A request as patterns and `{{request.…}}` see it. It has one member for each of `PARTS`.
pub fn view(request: &Request) -> Value {
    let body = String::from_utf8_lossy(&request.body);
    let mut view = json!({
        "method": request.method,
        "host": request.host(),
        "path": request.path(),
        "query": grouped(request.query()),
        "headers": grouped(request.headers.clone()),
        "text": body,
    });
    if request.is_form() {
        view["form"] = grouped(request.form());
    } else if let Some(parsed) = request.json() {
        view["json"] = parsed;
    }
    view
}

/// A name that is repeated has a list.
fn grouped(pairs: Vec<(String, String)>) -> Value {
    let mut members = Map::new();
    for (name, value) in pairs {
        match members.entry(name).or_insert(Value::Null) {
            first @ Value::Null => *first = value.into(),
            Value::Array(all) => all.push(value.into()),
            one => *one = json!([one, value]),
        }
    }
    members.into()
}

impl Pattern {
    pub fn read(node: &Node) -> Parsed<Self> {
        let fields = node.fields(&PARTS)?;
        let mut parts = Vec::new();
        for (name, written) in PARTS
            .into_iter()
            .filter_map(|name| Some((name, fields.get(name)?)))
        {
            let matcher = match (name, written.str()) {
                ("method", Ok(method)) => Matcher::Equals(method.to_uppercase().into()),
                ("path", Ok(path)) if path.contains('?') => {
                    return Err(written.problem("the query goes under `query`, as a map"));
                }
                ("path", Ok(path)) if !path.starts_with(['/', '*', '{']) => {
                    return Err(
                        written.problem("a path starts with /, and its host goes under `host`")
                    );
                }
                ("host" | "path", Ok(glob)) if glob.contains('*') => {
                    Matcher::Matches(written.parse(|glob| matcher::regex(&as_regex(glob)))?)
                }
                ("query" | "form", _) => texts_by_name(written, str::to_owned)?,
                ("headers", _) => texts_by_name(written, str::to_lowercase)?,
                _ => Matcher::parse(written)?,
            };
            parts.push(Matcher::Member(name.into(), matcher.into()));
        }
        Ok(Self(Matcher::Every(parts)))
    }

    /// How a request differs from it.
    pub fn differences(&self, view: &Value, variables: &Variables) -> Vec<matcher::Miss> {
        let mut misses = self
            .0
            .misses(Some(view), &|operand| variables.value(operand));
        // A placeholder may stand for a number, and a URL has only text.
        let as_text = |operand: &Value| match operand {
            Value::String(text) => variables.text(text).into(),
            other => variables.value(other),
        };
        if misses.iter().any(|miss| !miss.path.starts_with("$.json")) {
            let also = self.0.misses(Some(view), &as_text);
            misses.retain(|miss| {
                miss.path.starts_with("$.json") || also.iter().any(|it| it.path == miss.path)
            });
        }
        misses
    }
}

pub fn describe(differences: &[matcher::Miss]) -> String {
    let line = |miss: &matcher::Miss| {
        let (part, actual) = (
            miss.path.trim_start_matches("$."),
            miss.actual.as_deref().unwrap_or("absent"),
        );
        // A credential may be too short for redaction to know it by.
        let name = part.rsplit('.').next().unwrap_or_default();
        if part.starts_with("headers.")
            && miss.actual.is_some()
            && mcprove_model::upstream::is_credential_header(name)
        {
            return format!("{part} has another value");
        }
        format!("{part} is {actual}, not {}", miss.expected)
    };
    differences.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// `*` stays within one segment, and `**` does not.
fn as_regex(glob: &str) -> String {
    format!(
        "^{}$",
        regex::escape(glob)
            .replace(r"\*\*", ".*")
            .replace(r"\*", "[^/]*")
    )
}

/// On the wire every value is text, so `limit: 10` means "10".
fn texts_by_name(map: &Node, spell: fn(&str) -> String) -> Parsed<Matcher> {
    let entries = map.entries()?;
    if entries.iter().any(|(name, _)| name.key().starts_with('$')) {
        return Matcher::parse(map);
    }
    let member = |(name, value): &(Node, Node)| {
        let matcher = match (value.str(), value.strings()) {
            (Ok(text), _) => Matcher::Equals(text.into()),
            (_, Ok(texts)) => Matcher::Equals(texts.into()),
            _ => Matcher::parse(value)?,
        };
        Ok(Matcher::Member(spell(name.key()), matcher.into()))
    };
    entries
        .iter()
        .map(member)
        .collect::<Parsed<_>>()
        .map(Matcher::Every)
}

/// A step's `upstream` expectation, about the requests that were made during it.
#[derive(Clone, Debug)]
pub enum Requests {
    /// These and no others, in this order.
    Exactly(Vec<Pattern>),
    /// A matcher for the list of them.
    Like(Matcher),
}

impl Requests {
    pub fn read(node: &Node) -> Parsed<Self> {
        let is_operator = |(key, _): &(Node, Node)| key.key().starts_with('$');
        match node.entries() {
            Ok(entries) if !entries.is_empty() && entries.iter().all(is_operator) => {
                Matcher::parse(node).map(Self::Like)
            }
            Ok(_) => Err(node.problem(
                "expected a list of requests, or a matcher for that list such as {$length: 1}",
            )),
            Err(_) => node.each(Pattern::read).map(Self::Exactly),
        }
    }

    pub fn verify(&self, made: &[Exchange], variables: &Variables) -> Vec<Miss> {
        let views: Vec<Value> = made.iter().map(|it| view(&it.request)).collect();
        let all = || match made {
            [] => "no request".to_owned(),
            _ => made
                .iter()
                .map(|it| it.request.to_string())
                .collect::<Vec<_>>()
                .join("\n"),
        };
        match self {
            Self::Like(matcher) => {
                let misses =
                    matcher.misses(Some(&views.into()), &|operand| variables.value(operand));
                let expected = |miss: &matcher::Miss| {
                    format!(
                        "{} {}",
                        miss.path.replacen('$', "requests", 1),
                        miss.expected
                    )
                };
                misses
                    .iter()
                    .flat_map(|miss| unless(false, expected(miss), all))
                    .collect()
            }
            Self::Exactly(patterns) if patterns.len() != made.len() => {
                unless(false, text::count(patterns.len(), "request"), all)
            }
            Self::Exactly(patterns) => {
                let compare = |(index, pattern): (usize, &Pattern)| {
                    let differences = pattern.differences(&views[index], variables);
                    unless(
                        differences.is_empty(),
                        format!("request {} as it is written", index + 1),
                        || format!("{}\n{}", made[index].request, describe(&differences)),
                    )
                };
                patterns.iter().enumerate().flat_map(compare).collect()
            }
        }
    }
}
