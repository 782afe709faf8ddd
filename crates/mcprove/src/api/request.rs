//! The engine's entry point, for programs: all that the command line can do.

use mcprove_base::{json, redact};
use mcprove_runner::{Control, engine};
use serde_json::{Value, json};

use super::{Case, Error, ErrorKind, Report, Result};

/// Everything that a run needs. Its JSON form is described in `docs/library.md`.
///
/// ```no_run
/// use mcprove::{Event, Request, json};
///
/// # async fn example() -> mcprove::Result<()> {
/// let request = Request::from_json(json!({
///     "job": {"fuzz": {"server": {"command": "node", "args": ["server.js"]}, "budget": {"runs": 50}}},
///     "settings": {"seed": 7},
/// }))?;
/// let report = mcprove::run(request, |event| {
///     if let Event::Progress(activity) = event {
///         eprintln!("{activity}");
///     }
/// })
/// .await?;
/// assert!(report.passed(), "{report}");
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Request(pub(crate) engine::Request);

/// It may hold credentials, so none of it is shown.
impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}

impl Request {
    /// Fails on a member that is unknown, or of the wrong type.
    pub fn from_json(request: Value) -> Result<Self> {
        let invalid =
            |error| Error::new(ErrorKind::Config, format!("not a valid request: {error}"));
        serde_json::from_value(request).map(Self).map_err(invalid)
    }

    /// With every default filled in. Credentials are not redacted.
    pub fn to_json(&self) -> Result<Value> {
        serde_json::to_value(&self.0)
            .map_err(|error| Error::new(ErrorKind::Config, error.to_string()))
    }
}

/// Something that happens during a run. Secrets are redacted from it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// What the run is doing now.
    Progress(String),
    /// A test has ended.
    Case(Case),
    /// A sentence for the user that is no part of the report, such as which files were written.
    Notice(String),
}

impl Event {
    fn of(event: mcprove_runner::Event) -> Self {
        match event {
            mcprove_runner::Event::Progress { activity } => Self::Progress(redact::text(activity)),
            mcprove_runner::Event::Case(case) => Self::Case(Case::of(case)),
            mcprove_runner::Event::Notice { message } => Self::Notice(redact::text(message)),
        }
    }
}

/// Runs a request, and tells `on_event` how it goes. Dropping the future stops the run.
///
/// A fault of the server's is in the report. The error is one in the request, or in a file that it
/// names or asks for.
pub async fn run(request: Request, mut on_event: impl FnMut(Event)) -> Result<Report> {
    mcprove_base::credentials::in_environment();
    let (tell, mut events) = tokio::sync::mpsc::unbounded_channel();
    let control = Control::new(move |event| drop(tell.send(Event::of(event))));
    // The events end when the run does.
    let relay = async {
        while let Some(event) = events.recv().await {
            on_event(event);
        }
    };
    let (outcome, ()) = tokio::join!(crate::engine::run_apart(request.0, control), relay);
    let outcome = outcome.map_err(Error::of_usage)?;
    if let Some(unsaved) = outcome.unsaved {
        return Err(Error::of_usage(unsaved));
    }
    Ok(Report::new(outcome.report, outcome.product.map(as_json)))
}

fn as_json(product: engine::Product) -> Value {
    match product {
        engine::Product::Answer(answer) => {
            json::map_strings(&answer.to_json().unwrap_or_default(), &redact::known)
        }
        engine::Product::Contract(contract) => {
            contract.to_mcpdesc(mcprove_model::contract::Format::V08)
        }
        engine::Product::Changes(changes) => redact::value(&json!({"changes": changes})),
        engine::Product::Comparison(comparison) => redact::value(&json!(comparison)),
        engine::Product::Suite(written) => json!(written),
        engine::Product::Map(map) => mcprove_runner::map_file::written(&map),
    }
}
