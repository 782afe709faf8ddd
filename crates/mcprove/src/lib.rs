//! Test and audit [Model Context Protocol](https://modelcontextprotocol.io) servers from Rust.
//!
//! ```no_run
//! use mcprove::{Server, json};
//!
//! # async fn example() -> mcprove::Result<()> {
//! let server = Server::command("node", ["server.js"]);
//!
//! // Call a tool, and assert on its answer and its timing.
//! let client = server.connect().await?;
//! let answer = client.call("add", json!({"a": 1, "b": 2})).await?;
//! answer.assert("the sum is 3", |answer| answer.text() == "3")?;
//! answer.assert("it is quick", |answer| answer.duration().as_secs() < 1)?;
//! client.close().await;
//!
//! // Or run all that `mcprove check` does.
//! let report = server.check().await;
//! assert!(report.passed(), "{report}");
//! # Ok(()) }
//! ```
//!
//! [`Tests`] gathers such assertions into a [`Report`], [`Suite`] runs YAML tests, and [`Mock`]
//! stands in for a server. [`run`] does whatever else the command line can.
//! Everything needs a Tokio runtime, as `#[tokio::test]` gives. Nothing here prints or exits.
#![warn(missing_docs)]

mod api;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod engine;
#[cfg(feature = "cli")]
mod review;
#[cfg(feature = "cli")]
mod serve;
#[cfg(feature = "cli")]
mod token;

pub use api::{
    Answer, Case, Client, Error, ErrorKind, Event, Finding, Mock, OAuth, Report, Request, Result,
    RunningMock, Server, Severity, Status, Suite, Tests, run,
};
pub use mcprove_report::Format;
pub use serde_json::{Value, json};

/// Has the examples of the manual compiled.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
