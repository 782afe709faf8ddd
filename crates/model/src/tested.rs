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

impl Tested {
    /// Whether any answer was held against what it should have been.
    pub fn has_verdict(&self) -> bool {
        let mut kinds = self.kinds.iter();
        kinds.any(|kind| kind.has(Outcome::Held) || kind.has(Outcome::Failed))
    }

    /// Adds what another walk, or another shard, has tested.
    pub fn absorb(&mut self, other: Self) {
        self.is_cut_short |= other.is_cut_short;
        for kind in other.kinds {
            let mut known = self.kinds.iter_mut();
            match known.find(|it| it.name == kind.name && it.made_by == kind.made_by) {
                Some(known) => known.absorb(kind),
                None => self.kinds.push(kind),
            }
        }
        for new in other.unfollowed {
            if self
                .unfollowed
                .iter()
                .all(|it| it.operation != new.operation)
            {
                self.unfollowed.push(new);
            }
        }
    }
}

impl KindTested {
    pub fn has(&self, outcome: Outcome) -> bool {
        self.properties.iter().any(|it| it.outcome == outcome)
    }

    fn absorb(&mut self, other: Self) {
        for new in other.properties {
            let Some(known) = self.properties.iter_mut().find(|it| it.fault == new.fault) else {
                self.properties.push(new);
                continue;
            };
            if new.outcome == Outcome::Failed || known.outcome == Outcome::Unchecked {
                known.outcome = new.outcome;
            }
            known.held = known.held.saturating_add(new.held);
            known.reason = known.reason.take().or(new.reason);
        }
        for change in other.changes {
            if !self.changes.contains(&change) {
                self.changes.push(change);
            }
        }
    }
}

impl Fault {
    /// What works in a server that is free of it.
    pub fn property(self) -> &'static str {
        match self {
            Self::Lost => "keeping records",
            Self::Altered => "exact values",
            Self::Update => "updates",
            Self::Removal => "removals",
            Self::Paging => "paging and filters",
            Self::AtOnce => "writes at once",
            Self::Refusal => "refused calls",
            Self::Breakage => "odd input",
            Self::Annotation => "annotations",
            Self::Views => "agreement of views",
            Self::Parameter => "parameters",
            Self::Users => "keeping users apart",
            Self::Unknown => "something else",
        }
    }
}
