//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Makes traffic (probes, fuzzing, suites, load) and turns what the rules say of it into a report.
//! Callers go through [`engine::run`].

mod activity;
pub mod artifacts;
pub mod assess;
pub mod baseline;
pub mod bench;
pub mod by_hand;
mod causes;
pub mod check;
pub mod client_entry;
mod compare;
pub mod config;
mod control;
mod emit;
pub mod engine;
pub mod evals;
pub mod fuzz;
pub mod init;
mod judging;
mod left_behind;
pub mod live;
mod locate;
pub mod map_file;
mod merge;
mod probe;
mod reach;
pub mod recheck;
mod schedule;
mod settings;
mod shrink;
pub mod suites;
mod typed;
pub mod verdict;
pub mod workbench;
mod written;

pub use control::{Control, Event};
pub use settings::{Glob, Ignore, Settings};
