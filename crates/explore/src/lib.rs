//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Uses a server as a person would, in three phases:
//!
//! 1. `reach` finds a *recipe*, a call that works, for each operation.
//! 2. `survey` finds out by experiment what each operation does to which records, and gives the map.
//! 3. `walker` writes, reads, and holds each answer against the store that we expect. `confirm`
//!    shrinks what goes wrong, and repeats it on a fresh server.
//!
//! A *walk* is the calls that one server process has had, and each of those is a *step*. The other
//! terms are explained in `mcprove_state`. All calls go through the [`Server`] trait.

mod combinations;
mod confirm;
mod explorer;
mod files;
mod found;
mod guessed;
mod operation;
mod ownership;
mod prepare;
mod reach;
mod server;
pub mod shrink;
mod survey;
mod tracker;
mod values;
mod walk;
mod walker;
mod workflows;

pub use explorer::{Data, Explorer, Known};
pub use files::Files;
pub use found::{Found, in_answer as found_in};
pub use operation::Operation;
pub use ownership::Ownership;
pub use prepare::Prepared;
pub use reach::NO_SUCH_RECORD;
pub use server::{Reply, Server, Standing, Stop};
pub use values::awkward_texts;
pub use workflows::Workflow;
