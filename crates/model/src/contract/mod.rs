//! What a server offers, kept as lenient JSON so that a broken definition can still be judged.

pub mod diff;
mod read;
mod surface;
pub mod validate;
mod write;

use std::{collections::HashSet, fmt};

use mcprove_base::{json, redact};
use serde_json::Value;

use crate::{Revision, rpc, traffic::Traffic};

pub use write::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ItemKind {
    Tool,
    Resource,
    Template,
    Prompt,
}

impl ItemKind {
    pub const ALL: [Self; 4] = [Self::Tool, Self::Resource, Self::Template, Self::Prompt];

    pub fn list_method(self) -> &'static str {
        match self {
            Self::Tool => "tools/list",
            Self::Resource => "resources/list",
            Self::Template => "resources/templates/list",
            Self::Prompt => "prompts/list",
        }
    }

    pub fn listed_by(method: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.list_method() == method)
    }

    /// The member that holds the items, in a list result and in a contract file.
    pub fn member(self) -> &'static str {
        match self {
            Self::Tool => "tools",
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
            Self::Prompt => "prompts",
        }
    }

    pub fn capability(self) -> &'static str {
        if self == Self::Template {
            "resources"
        } else {
            self.member()
        }
    }

    /// What requests call the item: its name, URI or URI template.
    pub fn id_of(self, item: &Value) -> &str {
        json::text(match self {
            Self::Tool | Self::Prompt => &item["name"],
            Self::Resource => &item["uri"],
            Self::Template => &item["uriTemplate"],
        })
    }
}

impl fmt::Display for ItemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Template => "resource template",
            Self::Prompt => "prompt",
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Contract {
    pub info: Value,
    pub instructions: Option<String>,
    pub revisions: Vec<Revision>,
    /// One set, or several with their own `protocolVersions`.
    pub capabilities: Vec<Value>,
    pub transports: Vec<Value>,
    items: [Vec<Value>; 4],
}

impl Contract {
    /// What the result of `initialize` or `server/discover` says, before anything is listed.
    pub fn opened_with(opening: &Value, revision: Revision) -> Self {
        let info = if revision.is_stateless() {
            &opening["_meta"][rpc::META_SERVER_INFO]
        } else {
            &opening["serverInfo"]
        };
        Self {
            info: info.clone(),
            instructions: opening["instructions"].as_str().map(str::to_owned),
            revisions: vec![revision],
            capabilities: opening.get("capabilities").cloned().into_iter().collect(),
            ..Self::default()
        }
    }

    /// A copy in which what was redacted reads as it does in `other`, so that redaction is no difference.
    pub fn restored_from(&self, other: &Self) -> Self {
        let mut restored = self.clone();
        for (kind, items) in ItemKind::ALL.into_iter().zip(&mut restored.items) {
            for item in items
                .iter_mut()
                .filter(|item| redact::has_marker(&item.to_string()))
            {
                let id = kind.id_of(item);
                let is_same = |theirs: &&Value| redact::could_be(id, kind.id_of(theirs));
                if let Some(theirs) = other.items(kind).iter().find(is_same) {
                    redact::restore(item, theirs);
                }
            }
        }
        redact::restore(&mut restored.info, &other.info);
        if let (Some(ours), Some(theirs)) = (&mut restored.instructions, &other.instructions)
            && redact::could_be(ours, theirs)
        {
            ours.clone_from(theirs);
        }
        restored
    }

    /// Everything that was listed in some traffic, each item as it was first seen.
    pub fn seen_in(traffic: &Traffic) -> Self {
        let mut opened = traffic
            .connections
            .iter()
            .filter_map(|(&conn, it)| Some((traffic.opening(conn)?, it.revision?)));
        let mut contract = opened
            .next()
            .map(|(opening, revision)| Self::opened_with(opening, revision))
            .unwrap_or_default();
        contract.revisions = traffic
            .connections
            .values()
            .filter_map(|connection| connection.revision)
            .collect();
        contract.revisions.sort();
        contract.revisions.dedup();
        let mut seen = HashSet::new();
        for exchange in traffic
            .exchanges
            .iter()
            .filter(|exchange| exchange.is_regular())
        {
            let Some((kind, result)) =
                ItemKind::listed_by(exchange.method()).zip(exchange.result())
            else {
                continue;
            };
            let unseen = json::items(&result[kind.member()])
                .iter()
                .filter(|item| seen.insert((kind, kind.id_of(item))));
            contract.items_mut(kind).extend(unseen.cloned());
        }
        contract
    }

    pub fn items(&self, kind: ItemKind) -> &[Value] {
        &self.items[kind as usize]
    }

    pub fn items_mut(&mut self, kind: ItemKind) -> &mut Vec<Value> {
        &mut self.items[kind as usize]
    }

    pub fn tools(&self) -> &[Value] {
        self.items(ItemKind::Tool)
    }

    pub fn find(&self, kind: ItemKind, id: &str) -> Option<&Value> {
        self.items(kind).iter().find(|item| kind.id_of(item) == id)
    }

    pub fn ids(&self, kind: ItemKind) -> impl Iterator<Item = &str> {
        self.items(kind).iter().map(move |item| kind.id_of(item))
    }
}

/// Whether a tool promises to change nothing.
pub fn is_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true && tool["annotations"]["destructiveHint"] != true
}

/// Whether a tool promises to reach nothing outside the server.
pub fn is_closed_world(tool: &Value) -> bool {
    tool["annotations"]["openWorldHint"] == false
}

/// Whether an item or a set of capabilities applies to a revision.
pub fn applies_to(item: &Value, revision: Revision) -> bool {
    item["protocolVersions"]
        .as_array()
        .is_none_or(|scope| scope.iter().any(|name| name == revision.as_str()))
}

/// The members that MCP itself defines for an item. A contract file adds more.
pub fn wire_members(kind: ItemKind) -> &'static [&'static str] {
    match kind {
        ItemKind::Tool => &[
            "name",
            "title",
            "description",
            "inputSchema",
            "outputSchema",
            "annotations",
            "execution",
            "icons",
            "_meta",
        ],
        ItemKind::Resource => &[
            "uri",
            "name",
            "title",
            "description",
            "mimeType",
            "size",
            "annotations",
            "icons",
            "_meta",
        ],
        ItemKind::Template => &[
            "uriTemplate",
            "name",
            "title",
            "description",
            "mimeType",
            "annotations",
            "icons",
            "_meta",
        ],
        ItemKind::Prompt => &[
            "name",
            "title",
            "description",
            "arguments",
            "icons",
            "_meta",
        ],
    }
}
