//! What exploring put to the test, for each kind of record.

use serde::{Deserialize, Serialize};

use crate::trial::Fault;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tested {
    pub kinds: Vec<KindTested>,
    /// Operations that may store something, of which nothing was tested.
    pub unfollowed: Vec<Unfollowed>,
    /// The time was up before all was done.
    pub is_cut_short: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KindTested {
    pub name: String,
    pub made_by: String,
    /// Only those that it has an operation for.
    pub properties: Vec<Property>,
    /// The changes of state that were seen to work, as in "close_issue: status open → closed".
    pub changes: Vec<String>,
}

/// That the server is free of one kind of fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Property {
    pub fault: Fault,
    pub outcome: Outcome,
    /// How many answers bore it out.
    pub held: usize,
    /// Why it went unchecked, in whole or in part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Held,
    Failed,
    #[serde(other)]
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unfollowed {
    pub operation: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_lack_of_time: bool,
}
