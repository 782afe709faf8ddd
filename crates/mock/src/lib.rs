//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Servers that answer traffic.

pub mod demo;
