//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Answers traffic: the mock, with its stubs and replay, and the recorder that feeds it.

mod answers;
mod catalog;
pub mod data;
pub mod demo;
mod features;
mod generate;
mod journal;
mod mock;
mod protection;
pub mod record;
mod replay;
mod stubs;
mod turn;

pub use catalog::Files;
pub use journal::Entry;
pub use mock::{Mock, Options, keep_current};
pub use protection::Protection;
