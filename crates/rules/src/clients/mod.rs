//! Holds a server against the known limits of the best-known clients.

mod limits;

use std::{collections::HashSet, fmt};

use mcprove_model::{
    apps,
    client::{Breach, Client, Fit},
};
use mcprove_schema::walk;

use crate::{prelude::*, run::Item};
pub use limits::{LIMITS, Limit};

#[derive(Clone, Copy)]
pub enum Bound {
    /// The characters that a tool's name may have, besides ASCII letters and digits.
    NameCharacters(&'static str),
    NameLength(usize),
    DescriptionLength(usize),
    ParameterNames,
    /// Keywords of an input schema.
    AtTopLevel(&'static [&'static str]),
    Anywhere(&'static [&'static str]),
    ArrayWithoutItems,
    NoProperties,
    EnumOfNonText,
    ToolCount(usize),
    Stdio,
    OnlyStateless,
}

/// To follow "refuses" or "cuts".
impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let any_of = |keywords: &[&str]| keywords.join(" or ");
        match self {
            Self::NameCharacters(others) => {
                write!(f, "a name with more than letters, digits and `{others}`")
            }
            Self::NameLength(most) => write!(f, "a name of over {most} characters"),
            Self::DescriptionLength(most) => write!(f, "a description of over {most} characters"),
            Self::ParameterNames => f.write_str(
                "a parameter name with more than letters, digits and `_.-`, or over 64 of them",
            ),
            Self::AtTopLevel(keywords) => write!(f, "{} at the top of a schema", any_of(keywords)),
            Self::Anywhere(keywords) => write!(f, "{} in a schema", any_of(keywords)),
            Self::ArrayWithoutItems => f.write_str("an array with no `items`"),
            Self::NoProperties => f.write_str("an input schema with no `properties`"),
            Self::EnumOfNonText => f.write_str("an `enum` of anything but strings"),
            Self::ToolCount(most) => write!(f, "over {most} tools"),
            Self::Stdio => f.write_str("a server on stdio"),
            Self::OnlyStateless => f.write_str("a server that speaks only 2026-07-28"),
        }
    }
}

impl Bound {
    /// A pointer to the first place in a tool that goes past it.
    pub(crate) fn place_in(self, tool: &Value) -> Option<String> {
        let (name, root) = (json::text(&tool["name"]), &tool["inputSchema"]);
        let keyword_in = |schema: &Value, keywords: &[&str]| {
            keywords
                .iter()
                .find(|it| schema.get(it).is_some())
                .map(|it| format!("/{it}"))
        };
        let anywhere = |find: &dyn Fn(&Value) -> Option<String>| {
            let mut parts = walk::subschemas(root).into_iter();
            parts.find_map(|(pointer, schema)| {
                Some(format!("/inputSchema{pointer}{}", find(schema)?))
            })
        };
        let (is_past, place) = match self {
            Self::NameCharacters(others) => (
                name.chars()
                    .any(|c| !c.is_ascii_alphanumeric() && !others.contains(c)),
                "/name",
            ),
            Self::NameLength(most) => (name.chars().count() > most, "/name"),
            Self::DescriptionLength(most) => (
                json::text(&tool["description"]).chars().count() > most,
                "/description",
            ),
            Self::NoProperties => (
                root.is_object() && root.get("properties").is_none(),
                "/inputSchema",
            ),
            Self::ParameterNames => {
                let is_odd = |name: &&String| !pattern!("^[a-zA-Z0-9_.-]{1,64}$").is_match(name);
                let odd = json::members(&root["properties"])
                    .map(|(name, _)| name)
                    .find(is_odd)?;
                return Some(json::child("/inputSchema/properties", odd));
            }
            Self::AtTopLevel(keywords) => {
                return Some(format!("/inputSchema{}", keyword_in(root, keywords)?));
            }
            Self::Anywhere(keywords) => return anywhere(&|schema| keyword_in(schema, keywords)),
            Self::ArrayWithoutItems => {
                return anywhere(&|schema| {
                    (walk::types(schema).contains(&"array") && schema.get("items").is_none())
                        .then(String::new)
                });
            }
            Self::EnumOfNonText => {
                return anywhere(&|schema| {
                    json::items(&schema["enum"])
                        .iter()
                        .any(|it| !it.is_string() && !it.is_null())
                        .then(|| "/enum".into())
                });
            }
            Self::ToolCount(_) | Self::Stdio | Self::OnlyStateless => return None,
        };
        is_past.then(|| place.to_owned())
    }

    pub(crate) fn is_passed_by_server(self, run: &Run) -> bool {
        let connections = || run.traffic.connections.values();
        match self {
            Self::ToolCount(most) => {
                run.contract
                    .tools()
                    .iter()
                    .filter(|tool| !apps::is_hidden_from_model(tool))
                    .count()
                    > most
            }
            Self::Stdio => {
                connections().any(|it| it.revision.is_some() && it.transport == Transport::Stdio)
            }
            Self::OnlyStateless => run.contract.revisions == [Jul2026] && refused_handshake(run),
            _ => false,
        }
    }

    /// Each with the pointer to the place.
    pub(crate) fn tools_past<'a>(
        self,
        run: &'a Run,
    ) -> impl Iterator<Item = (&'a Item<'a>, String)> {
        let seen_by_model = run
            .items(ItemKind::Tool)
            .filter(|tool| !apps::is_hidden_from_model(tool.value));
        seen_by_model.filter_map(move |tool| Some((tool, self.place_in(tool.value)?)))
    }
}

/// A server keeps to the era that a connection opened in, so only a fresh connection can tell.
fn refused_handshake(run: &Run) -> bool {
    let mut opened = HashSet::new();
    let exchanges = run.traffic.exchanges.iter();
    let mut openings = exchanges.filter(|sent| sent.is_request() && opened.insert(sent.conn));
    openings.any(|sent| {
        sent.method() == "initialize"
            && sent.probe.is_none()
            && sent.is_regular()
            && sent.error().is_some()
    })
}

impl Limit {
    /// The transport is the author's choice, and worth a word only to one who names the client.
    fn is_worth_telling(&self, run: &Run) -> bool {
        !matches!(self.bound, Bound::Stdio) || run.clients.contains(&self.client)
    }

    pub(crate) fn breach(&self, tools: Vec<String>) -> Breach {
        Breach {
            by: self.by.into(),
            effect: self.effect,
            what: self.bound.to_string(),
            tools,
            source: self.source.into(),
            date: self.date.into(),
        }
    }
}

/// A row for each client.
pub fn fits(run: &Run) -> Vec<Fit> {
    let breach_of = |limit: &Limit| {
        let mut tools: Vec<String> = limit
            .bound
            .tools_past(run)
            .map(|(tool, _)| text::clip(tool.id, 300))
            .collect();
        tools.sort();
        tools.dedup();
        (!tools.is_empty() || limit.bound.is_passed_by_server(run)).then(|| limit.breach(tools))
    };
    let fit_of = |client| Fit {
        client,
        breaches: LIMITS
            .iter()
            .filter(|limit| limit.client == client && limit.is_worth_telling(run))
            .filter_map(breach_of)
            .collect(),
    };
    Client::ALL.map(fit_of).into()
}
