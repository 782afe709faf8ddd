//! What came of the tests that a language model wrote.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{finding::Step, judgement::Usage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    pub model: String,
    pub passed: usize,
    pub failed: usize,
    /// Each test that was thrown away, with the reason.
    pub discarded: Vec<String>,
    /// Questions to the model that got no reply which could be used.
    pub unanswered: usize,
    /// Failures that contradict nothing which the server says. They fail no run.
    pub questions: Vec<Failure>,
    pub usage: Usage,
}

/// A test that failed twice, each time on a fresh server.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub model: String,
    /// The tool that it is about.
    pub subject: String,
    pub test: String,
    /// In the model's words.
    pub cause: String,
    pub fix: String,
    /// Without one it is only a question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ground: Option<Ground>,
    pub steps: Vec<Step>,
    /// The same as a suite has them.
    pub written_steps: Value,
    pub is_sandboxed: bool,
}

/// What makes a failure more than a model's opinion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    /// Words that stand in the server's own text.
    Quote(String),
    /// A text that a call accepted is not given back.
    DataLost,
    /// It refused one path outside its folders, and then wrote or read one.
    Escape,
}
