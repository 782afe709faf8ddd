//! What the stand-in notes of a request that it answers from the API's description, or from stubs.

use std::fmt;

use mcprove_base::{json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Described {
    /// Such as `GET /tickets/{id}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The reply is about signing in, and holds none of the API's data.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_sign_in: bool,
    /// Why the request was refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub breaches: Vec<Breach>,
    /// How the reply differs from the usual one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overflow: Option<Overflow>,
}

/// One way in which a request breaks the description.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breach {
    pub kind: BreachKind,
    /// Such as "the body".
    pub place: String,
    pub problem: String,
    /// What was sent there.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BreachKind {
    /// No operation has this method and path.
    Undescribed,
    Missing,
    /// A member that the schema forbids.
    Unexpected,
    Value,
}

impl Breach {
    pub fn new(kind: BreachKind, place: String, problem: &str) -> Self {
        Self {
            kind,
            place,
            problem: problem.to_owned(),
            value: Value::Null,
        }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)
    }
}

/// A difference from an operation's usual reply, which the description allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub operation: String,
    /// Into the body. The first item of a list stands for all of them.
    pub pointer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Null,
    Absent,
    Empty,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self.kind {
            ChangeKind::Null => "null",
            ChangeKind::Absent => "absent",
            ChangeKind::Empty => "empty",
        };
        match json::dotted(&self.pointer).replace("[0]", "[]").as_str() {
            "" => write!(f, "the list is {how}"),
            place => write!(f, "`{place}` is {how}"),
        }
    }
}

/// The reply is a full first page, and one more record is on the second. Each is known by its texts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overflow {
    pub last_given: Vec<String>,
    pub held_back: Vec<String>,
}

/// What a parameter does to a list, of an API or of a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PagingRole {
    Page,
    Offset,
    Cursor,
    Size,
}

impl PagingRole {
    pub fn of(name: &str) -> Option<Self> {
        let words = text::words(name);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        Some(match words[..] {
            [.., "cursor"]
            | [.., "page" | "next" | "continuation", "token"]
            | ["after" | "continue" | "marker"]
            | [.., "starting", "after"] => Self::Cursor,
            [.., "per", "page"]
            | [.., "page", "size" | "len"]
            | [.., "limit"]
            | ["max", "results" | "items"]
            | ["perpage" | "pagesize" | "pagelen" | "size" | "top"] => Self::Size,
            ["page"] | ["current", "page"] | ["page", "number" | "num" | "no" | "index"] => {
                Self::Page
            }
            [.., "offset"] | ["skip"] | ["start", "at" | "index"] => Self::Offset,
            _ => return None,
        })
    }
}
