//! What comes out of a run.

use mcprove_model::{
    Contract, Report, Transcript,
    contract::diff::Change,
    report::{Comparison, Verdict},
};
use mcprove_state::map::Map;
use mcprove_wire::RequestError;
use serde_json::Value;

/// A fault in the request or in a file that it names, as opposed to one of the server's.
#[derive(Debug)]
pub struct Usage(pub String);

impl<E: std::fmt::Display> From<E> for Usage {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

#[derive(Default)]
pub struct Outcome {
    /// With its verdict, and with secrets redacted.
    pub report: Report,
    pub transcript: Transcript,
    /// What the job was for, where that is more than a report.
    pub product: Option<Product>,
    /// The questions to a model and its replies, as JSON Lines.
    pub llm_log: Option<String>,
    /// The first thing that could not be saved. A caller shows the report before it fails with this.
    pub unsaved: Option<Usage>,
}

pub enum Product {
    Answer(Answer),
    Contract(Contract),
    Changes(Vec<Change>),
    Comparison(Comparison),
    Suite(Written),
    Map(Map),
}

/// What came of `call`.
pub struct Answer {
    pub result: Result<Value, RequestError>,
    /// The frame that held the result, if parsing may have rounded a long integer in it.
    pub unrounded: Option<String>,
    /// What may be wrong with the call itself.
    pub hint: Option<String>,
    /// The server's last lines.
    pub stderr: String,
}

impl Answer {
    /// The result, or else the JSON-RPC error under `error`. Absent if neither came.
    pub fn to_json(&self) -> Option<Value> {
        match &self.result {
            Ok(result) => Some(result.clone()),
            Err(RequestError::Rpc(error)) => Some(serde_json::json!({"error": error})),
            Err(_) => None,
        }
    }
}

/// What `init` wrote.
#[derive(serde::Serialize)]
pub struct Written {
    pub files: usize,
    /// Files that existed, and were left as they were.
    pub kept: usize,
    pub tests: usize,
    pub stubs: usize,
}

impl Outcome {
    /// For a job whose product decides how it went, and not the findings.
    pub(super) fn of_product(product: Product, verdict: Verdict, report: Report) -> Self {
        let report = mcprove_report::redacted(&Report { verdict, ..report });
        Self {
            report,
            product: Some(product),
            ..Self::default()
        }
    }

    pub fn exit_code(&self) -> u8 {
        self.report.verdict.exit_code()
    }

    pub(super) fn note_saving(&mut self, saved: Result<(), impl Into<Usage>>) {
        if self.unsaved.is_none() {
            self.unsaved = saved.err().map(Into::into);
        }
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Self {
            report,
            ..Self::default()
        }
    }
}
