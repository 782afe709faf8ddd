//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Answers traffic: the mock, with its stubs and replay, and the recorder that feeds it.
//!
//! `catalog` loads the files, `mock` routes each request, and `answers` finds the answer to a call.

mod answers;
mod catalog;
pub mod data;
pub mod demo;
mod details;
mod fault;
mod features;
mod generate;
mod journal;
mod mock;
mod options;
mod overrides;
mod placeholders;
mod progress;
mod protection;
pub mod record;
mod replay;
mod routes;
mod stub_index;
mod stubs;
mod turn;
mod usage;

pub use catalog::{Files, stubs_from};
pub use journal::Entry;
pub use mock::{Mock, keep_current};
pub use options::{Options, Speaks};
pub use protection::Protection;
