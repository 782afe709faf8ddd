//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Says how two versions of a server differ, from what each did with the same calls. It does no I/O.
//!
//! | Term | Is |
//! |---|---|
//! | base, head | The earlier version, and the one under test |
//! | [`Script`] | The calls that one fresh server has had, to be made again |
//! | [`Seen`] | What came of one call: its answer, its files and its requests upstream |
//! | [`Delta`] | One place where two of those differ |
//! | [`Noise`] | The places where the base differs from itself |
//! | [`Suspect`] | A delta between base and head that is no noise |

mod blame;
mod causes;
mod common;
mod delta;
mod links;
mod noise;
pub mod recordings;
mod script;
mod seen;
mod story;
mod suspects;
mod weight;
mod words;

pub use blame::blamed_step;
pub use causes::{Cause, Causes};
pub use common::common_tool;
pub use delta::Delta;
pub use links::Translation;
pub use noise::Noise;
pub use script::{Call, Script, Step, Steps};
pub use seen::{Outcome, Seen};
pub use suspects::{Runs, Suspect, groups, suspects};
pub use weight::Wordings;

/// By step of a script, what came of it. A step that was left out has nothing.
pub type Run = Vec<Option<Seen>>;
