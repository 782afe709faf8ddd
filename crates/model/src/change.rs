//! What `compare` finds between two versions of a server.

use serde::{Deserialize, Serialize};

use crate::{finding::Step, inside::Raised};

/// One cause of a difference.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub weight: Weight,
    /// The tool, resource or prompt to blame.
    pub subject: Option<String>,
    /// The words of `story` that are the same from run to run, by which a user accepts it.
    pub phrase: String,
    pub story: String,
    #[serde(default)]
    pub steps: Vec<Step>,
    /// The programming error behind it, if one was seen.
    #[serde(default)]
    pub raised: Option<Raised>,
}

/// From the lightest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    Reworded,
    Added,
    /// Both versions refuse the call, but not for the same reason.
    OtherReason,
    /// A definition has changed in a way that breaks callers.
    BrokenContract,
    #[serde(other)]
    Changed,
}

/// How much two versions were compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compared {
    pub base: String,
    /// Those that both versions got.
    pub calls: usize,
    /// The members and labels that the base varies by itself, whose values were not compared.
    pub noise: Vec<String>,
}
