//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! The types that every other crate shares. Nothing here opens a socket or starts a process.

pub mod answer;
pub mod apps;
pub mod arguments;
pub mod artifact;
pub mod change;
pub mod client;
mod connect_cause;
pub mod contract;
pub mod conversation;
pub mod effect;
pub mod evals;
pub mod finding;
pub mod first_release;
mod gate;
pub mod inside;
pub mod judgement;
pub mod launcher;
pub mod left_behind;
pub mod load;
pub mod oauth;
pub mod probe;
pub mod public_words;
mod reason;
mod recorder;
pub mod recording;
pub mod report;
pub mod revision;
pub mod rpc;
mod sandbox;
pub mod server;
pub mod shape;
pub mod target;
pub mod task;
pub mod tested;
pub mod traffic;
pub mod transcript;
pub mod trial;
pub mod upstream;
pub mod uri_template;
pub mod written;

pub use contract::{Contract, ItemKind};
pub use effect::Effect;
pub use finding::{Finding, Severity};
pub use gate::Gate;
pub use probe::Probe;
pub use reason::Reason;
pub use recorder::Recorder;
pub use report::Report;
pub use revision::Revision;
pub use sandbox::SandboxKind;
pub use server::ServerSpec;
pub use target::{Endpoint, Transport};
pub use transcript::Transcript;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
