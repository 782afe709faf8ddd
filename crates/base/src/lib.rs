//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Handles text and JSON that came from someone else: bounds it, keeps secrets out of it, shows it
//! safely and writes it to files. Nothing here knows about MCP.

pub mod credentials;
mod encodings;
pub mod files;
pub mod json;
pub mod limits;
pub mod numbers;
mod private;
pub mod redact;
pub mod secrets;
pub mod span;
pub mod text;
mod units;
mod words;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use limits::Limits;
pub use private::looks_private;

/// Our locks guard plain data, which stays usable whatever happened to another holder.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
