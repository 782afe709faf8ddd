//! What a model did with one task: its replies, its calls, and the server's answers.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub task: String,
    pub turns: Vec<Turn>,
    /// Absent if the model came to an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
}

/// One reply of the model's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// In and out.
    pub tokens: usize,
    /// The provider gave no count.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// As its API gave it, which wants it back with the next request.
    #[serde(skip)]
    pub original: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    /// The API's own.
    #[serde(skip)]
    pub id: String,
    pub tool: String,
    /// An object, unless the model wrote something else.
    pub arguments: Value,
    /// What the model was told.
    pub answer: String,
    pub outcome: CallOutcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Answered,
    /// The server gave an error, or no answer.
    Failed,
    /// It was not sent: there is no such tool, or the arguments are no JSON object.
    Invalid,
    /// It was not sent: a bound or a policy was in the way.
    #[default]
    #[serde(other)]
    NotMade,
}

/// Why a conversation has no answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {
    pub cause: StopCause,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopCause {
    /// Too many calls or tokens.
    Bound,
    /// The server did not answer.
    Server,
    /// The call policy forbids a call.
    NotAllowed,
    /// The recording no longer fits the server, or there is none.
    Recording,
    /// No usable reply came from the model.
    #[serde(other)]
    Provider,
}

impl StopCause {
    /// The other causes say nothing of how well the server can be used.
    pub fn is_a_failure(self) -> bool {
        matches!(self, Self::Bound | Self::Server)
    }

    pub fn because(self, reason: impl Into<String>) -> Stop {
        Stop {
            cause: self,
            reason: reason.into(),
        }
    }
}

impl ToolCall {
    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, CallOutcome::Failed | CallOutcome::Invalid)
    }
}

impl Conversation {
    pub fn of(task: &str) -> Self {
        Self {
            task: task.to_owned(),
            ..Self::default()
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.turns.iter().flat_map(|turn| &turn.calls)
    }

    pub fn tokens(&self) -> usize {
        let each = self.turns.iter().map(|turn| turn.tokens);
        each.fold(0, usize::saturating_add)
    }

    /// The model's last words.
    pub fn answer(&self) -> &str {
        self.turns.last().map_or("", |turn| &turn.text)
    }
}
