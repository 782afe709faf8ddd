//! Has a model write tests from a brief, and look at those that failed. It runs nothing.

use mcprove_base::json;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::llm::{Form, Model, Question};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub tests: Vec<Proposal>,
    pub arguments: Vec<ArgumentsGuess>,
    pub roles: Vec<RoleGuess>,
    /// Tests with an `agent` step, each with a `name` and `steps`.
    pub evals: Vec<Value>,
}

/// A test as the model gives it.
#[derive(Clone, Deserialize)]
pub struct Proposal {
    pub name: String,
    pub tool: String,
    pub promise: String,
    pub steps: Value,
}

#[derive(Deserialize)]
pub struct ArgumentsGuess {
    pub tool: String,
    pub arguments: Value,
}

#[derive(Deserialize)]
pub struct RoleGuess {
    pub tool: String,
    pub role: String,
}

/// What the model makes of one failure.
#[derive(Deserialize)]
pub struct Review {
    pub name: String,
    pub verdict: Verdict,
    #[serde(default)]
    pub steps: Value,
    #[serde(default)]
    pub quote: String,
    #[serde(default)]
    pub cause: String,
    #[serde(default)]
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Repair,
    Bug,
    Question,
    Drop,
    Known,
}

pub struct Author<'a> {
    pub model: &'a Model,
    /// The format of tests, in a page.
    pub syntax: &'a str,
    pub writes_evals: bool,
}

fn list_of(properties: Value, required: &[&str]) -> Value {
    json!({"type": "array", "items": {"type": "object", "properties": properties, "required": required}})
}

impl Author<'_> {
    /// `lasting` is the part of the brief that is the same from run to run.
    pub async fn write(
        &self,
        about: &str,
        brief: &Value,
        lasting: &Value,
    ) -> Result<Draft, String> {
        let text = json!({"type": "string"});
        let test = json!({"name": text, "tool": text, "promise": text, "steps": {"type": "array"}});
        let role = json!({"enum": ["make", "read", "change", "remove"]});
        let mut properties = json!({
            "tests": list_of(test, &["name", "tool", "promise", "steps"]),
            "arguments": list_of(json!({"tool": text, "arguments": {"type": "object"}}), &["tool", "arguments"]),
            "roles": list_of(json!({"tool": text, "role": role}), &["tool", "role"]),
        });
        let mut task = include_str!("write.md").to_owned();
        if self.writes_evals {
            let eval = json!({"name": text, "steps": {"type": "array"}});
            properties["evals"] = list_of(eval, &["name", "steps"]);
            task += concat!("\n", include_str!("evals.md"));
        }
        let schema = json!({"type": "object", "properties": properties, "required": ["tests"]});
        let reply = self.ask(about, &task, (brief, lasting), &schema).await?;
        serde_json::from_value(reply).map_err(|error| error.to_string())
    }

    pub async fn review(
        &self,
        about: &str,
        data: &Value,
        lasting: &Value,
    ) -> Result<Vec<Review>, String> {
        let text = json!({"type": "string"});
        let review = json!({
            "name": text,
            "verdict": {"enum": ["repair", "bug", "question", "drop", "known"]},
            "steps": {"type": "array"},
            "quote": text,
            "cause": text,
            "fix": text,
        });
        let properties = json!({"reviews": list_of(review, &["name", "verdict"])});
        let schema = json!({"type": "object", "properties": properties, "required": ["reviews"]});
        let reply = self
            .ask(about, include_str!("review.md"), (data, lasting), &schema)
            .await?;
        let reviews = json::items(&reply["reviews"])
            .iter()
            .map(Review::deserialize);
        reviews
            .collect::<Result<_, _>>()
            .map_err(|error| error.to_string())
    }

    async fn ask(
        &self,
        about: &str,
        task: &str,
        (data, lasting): (&Value, &Value),
        schema: &Value,
    ) -> Result<Value, String> {
        let question = Question {
            about,
            instructions: &format!("{task}\n{}", self.syntax),
            data,
            schema,
            form: Form::Open,
            trial: 0,
        };
        self.model.ask_cached_by(&question, lasting).await
    }
}
