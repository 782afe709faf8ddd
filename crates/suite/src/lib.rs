//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! [`sequence`] has steps and their one executor, and [`upstream`] the stubs for a web API that a
//! server wraps. [`agent`] has a model do a task. The rest reads and runs YAML suites: mcp-assert's format, and our additions to it.

pub mod agent;
mod blocks;
pub mod coverage;
mod execute;
mod foreign;
mod hint;
mod job;
mod load;
mod miss;
pub mod mutate;
mod outside;
mod plan;
mod pool;
mod run;
pub mod sequence;
mod snapshot;
mod spares;
mod stand_in;
mod test;
mod trajectory;
mod trust;
mod unsteady;
pub mod untrusted;
pub mod upstream;

pub use hint::hint;
pub use load::{Suite, TEST_KEYS};
pub use plan::{Isolation, Plan, Shard};
pub use run::{Inputs, Outcome, run, summarise_trials};
pub use test::Test;

/// The project's settings, which may lie among its tests but hold none.
pub const CONFIG_FILE_NAME: &str = "mcprove.yaml";

/// Beside a file of tests, it holds their snapshots.
const SNAPSHOT_FOLDER: &str = "__snapshots__";
