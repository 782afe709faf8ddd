//! Detectors that several rules share.

pub mod effects;
pub mod exception;
pub mod failure;
pub mod files;
pub mod imports;
pub mod instructions;
pub mod invisible;
pub mod manifest;
pub mod names;
pub mod pattern;
pub mod promises;
pub mod sdk;
pub mod startup;
pub mod texts;
pub mod trials;
