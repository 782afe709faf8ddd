//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Makes traffic (probes, fuzzing, suites) and turns what the rules say of it into a report.

pub mod artifacts;
pub mod assess;
pub mod baseline;
pub mod bench;
pub mod check;
pub mod config;
mod control;
pub mod emit;
pub mod fuzz;
pub mod init;
pub mod judge;
pub mod llm;
mod locate;
pub mod merge;
mod probe;
mod settings;
pub mod suite;
pub mod verdict;

pub use control::Control;
pub use settings::{Glob, Ignore, Settings};
