//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! The types that every other crate shares. Nothing here opens a socket or starts a process.

pub mod artifact;
pub mod contract;
pub mod doc;
pub mod files;
pub mod finding;
pub mod json;
pub mod judgement;
pub mod limits;
pub mod load;
pub mod matcher;
pub mod oauth;
pub mod probe;
pub mod recording;
pub mod redact;
pub mod report;
pub mod revision;
pub mod rpc;
pub mod schema;
pub mod secrets;
pub mod shape;
pub mod target;
pub mod text;
pub mod traffic;
pub mod transcript;
pub mod uri_template;
pub mod variables;

pub use contract::{Contract, ItemKind};
pub use finding::{Finding, Location, Severity};
pub use limits::Limits;
pub use probe::Probe;
pub use report::Report;
pub use revision::Revision;
pub use target::{Endpoint, Transport};
pub use transcript::Transcript;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
