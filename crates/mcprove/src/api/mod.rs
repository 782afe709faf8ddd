//! The public library. It wraps the internal crates' types, so that those stay free to change.

mod client;
mod error;
mod report;
mod server;
mod tests;

pub use client::{Answer, Client};
pub use error::{Error, ErrorKind, Result};
pub use report::{Case, Finding, Report, Severity, Status};
pub use server::Server;
pub use tests::{Suite, Tests};
