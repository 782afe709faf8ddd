//! A value in a document, and reading it as the type that its reader wants.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use mcprove_base::{json, text};
use serde_json::Value;

use crate::{Parsed, Position, Problem, scalar};

#[derive(Clone, Debug)]
pub struct Node {
    pub at: Position,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Scalar { text: Arc<str>, plain: bool },
    List(Arc<[Node]>),
    Map(Arc<[(Node, Node)]>),
}

impl Node {
    /// Text, whatever it looks like.
    pub(super) fn text(at: Position, text: &str) -> Self {
        let kind = Kind::Scalar {
            text: text.into(),
            plain: false,
        };
        Self { at, kind }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem {
            at: self.at,
            message: message.into(),
        }
    }

    fn expected<T>(&self, wanted: &str) -> Parsed<T> {
        let found = match &self.kind {
            _ if self.is_null() => "nothing".to_owned(),
            Kind::Scalar { text, .. } => text::quote(text),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a map".to_owned(),
        };
        Err(self.problem(format!("expected {wanted}, found {found}")))
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, plain: true } if scalar::is_null(text))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    /// The text of a map key.
    pub fn key(&self) -> &str {
        self.str().unwrap_or_default()
    }

    /// Any scalar as it was written, so that `42` can stand where text is wanted.
    pub fn str(&self) -> Parsed<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Ok(text),
            _ => self.expected("text"),
        }
    }

    pub fn string(&self) -> Parsed<String> {
        self.str().map(str::to_owned)
    }

    /// Text run through a parser whose error is a message.
    pub fn parse<T>(&self, parser: impl FnOnce(&str) -> Result<T, String>) -> Parsed<T> {
        parser(self.str()?).map_err(|message| self.problem(message))
    }

    pub fn boolean(&self) -> Parsed<bool> {
        match self.key().to_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => Ok(true),
            "false" | "no" | "off" | "n" => Ok(false),
            _ => self.expected("true or false"),
        }
    }

    pub fn integer(&self) -> Parsed<i64> {
        self.json()?
            .as_i64()
            .map_or_else(|| self.expected("a whole number"), Ok)
    }

    pub fn count(&self) -> Parsed<usize> {
        usize::try_from(self.integer()?).or_else(|_| self.expected("a number that is not negative"))
    }

    pub fn duration(&self) -> Parsed<Duration> {
        self.parse(text::parse_duration)
    }

    pub fn list(&self) -> Parsed<&[Node]> {
        match &self.kind {
            Kind::List(items) => Ok(items),
            _ => self.expected("a list such as [a, b]"),
        }
    }

    pub fn each<T>(&self, read: impl FnMut(&Node) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.list()?.iter().map(read).collect()
    }

    pub fn strings(&self) -> Parsed<Vec<String>> {
        self.each(Node::string)
    }

    pub fn entries(&self) -> Parsed<&[(Node, Node)]> {
        match &self.kind {
            Kind::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => self.expected("a map of keys and values"),
        }
    }

    pub fn string_map(&self) -> Parsed<BTreeMap<String, String>> {
        let value_of = |value: &Node| {
            if value.is_null() {
                Ok(String::new())
            } else {
                value.string()
            }
        };
        self.entries()?
            .iter()
            .map(|(key, value)| Ok((key.string()?, value_of(value)?)))
            .collect()
    }

    /// A map whose keys must all be known, so that a slip is never silently ignored.
    pub fn fields(&self, known: &[&str]) -> Parsed<Fields<'_>> {
        // `x-` keys are free for anchors and notes.
        let is_unknown = |key: &&Node| !known.contains(&key.key()) && !key.key().starts_with("x-");
        let Some(key) = self.entries()?.iter().map(|(key, _)| key).find(is_unknown) else {
            return Ok(Fields(self));
        };
        let hint = match text::did_you_mean(key.key(), known.iter().copied()) {
            hint if hint.is_empty() => format!("; the keys here are {}", known.join(", ")),
            hint => hint,
        };
        Err(key.problem(format!("unknown key `{}`{hint}", key.key())))
    }

    /// A map in someone else's format, where other keys are not ours to judge.
    pub fn open_fields(&self) -> Parsed<Fields<'_>> {
        self.entries().map(|_| Fields(self))
    }

    pub fn json(&self) -> Parsed<Value> {
        match &self.kind {
            Kind::Scalar { text, plain: true } => {
                scalar::resolve(text).map_err(|message| self.problem(message))
            }
            Kind::Scalar { text, .. } => Ok(Value::from(&**text)),
            Kind::List(items) => items.iter().map(Node::json).collect(),
            Kind::Map(entries) => entries
                .iter()
                .map(|(key, value)| Ok((key.string()?, value.json()?)))
                .collect(),
        }
    }

    /// The pointer and the text of each number inside that JSON would write otherwise, such as `02134` or `1.10`.
    pub fn spellings(&self) -> Vec<(String, String)> {
        let under = |key: &str, node: &Node| {
            let start = json::child("", key);
            node.spellings()
                .into_iter()
                .map(move |(rest, text)| (format!("{start}{rest}"), text))
        };
        match &self.kind {
            Kind::Scalar { text, .. }
                if self
                    .json()
                    .is_ok_and(|it| it.is_number() && json::plain(&it) != **text) =>
            {
                vec![(String::new(), text.to_string())]
            }
            Kind::Scalar { .. } => Vec::new(),
            Kind::List(items) => items
                .iter()
                .enumerate()
                .flat_map(|(at, it)| under(&at.to_string(), it))
                .collect(),
            Kind::Map(entries) => entries
                .iter()
                .flat_map(|(key, it)| under(key.key(), it))
                .collect(),
        }
    }

    /// A JSON object; nothing at all counts as an empty one.
    pub fn object(&self) -> Parsed<Value> {
        if self.entries()?.is_empty() {
            Ok(Value::Object(Default::default()))
        } else {
            self.json()
        }
    }

    /// Where the value at a JSON pointer was written, or the nearest parent that exists.
    pub fn locate(&self, pointer: &str) -> Position {
        let (mut node, mut at) = (self, self.at);
        for step in json::segments(pointer) {
            let next = match &node.kind {
                Kind::List(items) => step
                    .parse()
                    .ok()
                    .and_then(|index: usize| items.get(index))
                    .map(|item| (item, item)),
                Kind::Map(entries) => entries
                    .iter()
                    .find(|(key, _)| key.key() == step)
                    .map(|(key, value)| (key, value)),
                Kind::Scalar { .. } => None,
            };
            let Some((label, value)) = next else { break };
            (node, at) = (value, label.at);
        }
        at
    }
}

#[derive(Clone, Copy)]
pub struct Fields<'n>(&'n Node);

impl<'n> Fields<'n> {
    /// The key and its value, even if the value is empty.
    pub fn entry(&self, key: &str) -> Option<&'n (Node, Node)> {
        self.0
            .entries()
            .ok()?
            .iter()
            .find(|(name, _)| name.key() == key)
    }

    /// A key with no value counts as absent.
    pub fn get(&self, key: &str) -> Option<&'n Node> {
        self.entry(key)
            .map(|(_, value)| value)
            .filter(|value| !value.is_null())
    }

    /// A file may say `version: 1`, so that a later format can be told from this one.
    pub fn require_version_one(&self) -> Parsed<()> {
        match self.get("version") {
            Some(version) if version.key() != "1" => {
                Err(version.problem("this mcprove reads only version 1 of this format"))
            }
            _ => Ok(()),
        }
    }

    /// A stub's answers in turn: each of its `sequence`, or else the one that its own `keys` give.
    pub fn answers<T>(&self, keys: &[&str], read: impl Fn(Fields) -> Parsed<T>) -> Parsed<Vec<T>> {
        let Some(sequence) = self.get("sequence") else {
            return Ok(vec![read(*self)?]);
        };
        let stray = keys.iter().find_map(|key| self.get(key));
        if stray.is_some() || sequence.list()?.is_empty() {
            return Err(stray.unwrap_or(sequence).problem(
                "with `sequence`, every answer belongs in that list, which may not be empty",
            ));
        }
        sequence.each(|answer| read(answer.fields(keys)?))
    }

    pub fn require(&self, key: &str) -> Parsed<&'n Node> {
        self.get(key)
            .ok_or_else(|| self.0.problem(format!("`{key}` is missing")))
    }

    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&'n Node) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn read_or_default<T: Default>(
        &self,
        key: &str,
        read: impl FnOnce(&'n Node) -> Parsed<T>,
    ) -> Parsed<T> {
        Ok(self.read(key, read)?.unwrap_or_default())
    }
}
