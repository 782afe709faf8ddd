//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! All that asks a language model: [`llm`] reaches one, and [`judge`] puts gate 4's questions.

pub mod judge;
pub mod llm;
