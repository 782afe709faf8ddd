//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! A made-up API that keeps to an OpenAPI description. It opens no socket.
//!
//! | Module | Job |
//! |---|---|
//! | `description`, `references` | Read the file, and refuse one that cannot be used |
//! | `routes`, `operation`, `dialect` | Find a request's operation, and read that when it is first used |
//! | `breaches` | Hold a request against its operation |
//! | `sample`, `records`, `paging` | Make a reply's body |
//! | `changes` | Vary that body |
//! | `api` | Put these together, and remember what was written |

mod api;
mod breaches;
mod changes;
mod description;
mod dialect;
mod operation;
mod paging;
mod records;
mod references;
mod routes;
mod sample;

pub use api::{Api, Mode, Variation};
pub use description::Description;
pub use sample::Basis;
