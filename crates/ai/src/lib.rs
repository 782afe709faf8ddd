//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! All that asks a language model: [`llm`] reaches one and lets it call tools, [`author`] has it write tests, and
//! [`judge`] puts gate 4's questions.

pub mod author;
pub mod judge;
pub mod llm;
