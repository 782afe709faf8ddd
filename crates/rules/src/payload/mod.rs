//! Injection payloads, one file for each kind: the forms that the runner sends, and how a rule
//! recognises their effect in any traffic.
//!
//! Each is harmless if it works. It computes a product, compares two numbers, sleeps for a moment,
//! reads a file that everyone may read, or calls our own listener. An echo is never an effect.
//! Those of `command`, `confinement` and `option` write files, and are sent only in the sandbox.
//!
//! In a form, `<BASE>` is a value that the parameter accepts and `<FOLDER>` its parent, `<A>` and
//! `<B>` are numbers, `<URL>` is our listener and `<TEST>` is a condition. Each list starts with its
//! likeliest form.

pub mod code;
pub mod command;
pub mod confinement;
pub mod option;
pub mod path;
pub mod product;
pub mod request;
pub(crate) mod sent;
pub mod shell;
pub mod signs;
pub mod sql;
pub mod template;
pub mod truth;
pub mod upstream;
