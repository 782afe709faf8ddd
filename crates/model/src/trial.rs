//! A trial: a few tool calls, with what their answers must hold if the server agrees with itself.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub fault: Fault,
    /// The tool to blame.
    pub subject: String,
    /// Tells it from other trials of that tool for the same fault.
    pub cause: String,
    /// What has happened, in a sentence, if a conclusion fails.
    pub story: String,
    pub acts: Vec<Act>,
}

/// A way in which a server can contradict itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Lost,
    Altered,
    Update,
    Removal,
    Paging,
    AtOnce,
    Refusal,
    Breakage,
    Annotation,
    Views,
    Parameter,
    Users,
    /// From a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Call(Move),
    AtOnce(Vec<Move>),
    /// The server is stopped, and started again on the same files.
    Restart,
}

impl Act {
    pub fn moves(&self) -> &[Move] {
        match self {
            Self::Call(only) => std::slice::from_ref(only),
            Self::AtOnce(moves) => moves,
            Self::Restart => &[],
        }
    }

    pub fn moves_mut(&mut self) -> &mut [Move] {
        match self {
            Self::Call(only) => std::slice::from_mut(only),
            Self::AtOnce(moves) => moves,
            Self::Restart => &mut [],
        }
    }
}

/// One tool call, or one reading of a resource.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Move {
    /// Its name, or the resource's URI or template.
    pub tool: String,
    /// The identity that makes it, where the trial has several.
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// For a resource, what is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    /// With `{{name}}` for what earlier moves captured.
    pub arguments: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub captures: Vec<(String, Spot)>,
    /// If one of these fails, the trial shows nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub premises: Vec<Claim>,
    /// If one of these fails, the server is at fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conclusions: Vec<Claim>,
}

/// A tool call, with no placeholder and no claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
}

/// Where a value stands in an answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spot {
    /// A JSONPath. `$` is the whole text.
    Path(String),
    /// The first group of its first match in the text.
    Regex(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Accepted,
    Refused,
    /// The answer's text matches this regular expression.
    Shows(String),
    Lacks(String),
    /// The text is that of the move that captured this variable.
    Repeats(String),
    /// The text holds what this variable captured.
    Quotes(String),
}

impl Trial {
    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        self.acts.iter().flat_map(Act::moves)
    }
}

/// The calls that made what a tool's next calls name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetUp {
    pub tool: String,
    pub acts: Vec<Act>,
    /// Each value that was taken from their answers, with its pointer in the arguments and its placeholder.
    pub links: Vec<(String, Value, Value)>,
}

impl SetUp {
    /// These acts, and then calls of the tool with placeholders for what they took from them.
    pub fn followed_by(&self, calls: &[Call]) -> Vec<Act> {
        let linked = |call: &Call| {
            let mut arguments = call.arguments.clone();
            for (pointer, sent, placeholder) in &self.links {
                if let Some(place) = arguments.pointer_mut(pointer).filter(|it| *it == sent) {
                    *place = placeholder.clone();
                }
            }
            Act::Call(Move {
                tool: call.tool.clone(),
                arguments,
                ..Move::default()
            })
        };
        self.acts
            .iter()
            .cloned()
            .chain(calls.iter().map(linked))
            .collect()
    }
}
