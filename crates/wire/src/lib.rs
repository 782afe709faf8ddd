//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Raw JSON-RPC over stdio, Streamable HTTP and HTTP+SSE. No SDK is used, because a tester must be
//! able to see and to send frames that an SDK would drop or refuse.

mod abilities;
pub mod auth;
mod client;
mod connect;
pub mod descriptors;
mod effects;
mod fair_wait;
mod frame;
mod http;
mod inbox;
mod inside;
pub mod lines;
mod link;
mod listener;
mod options;
mod pace;
mod prepared;
pub mod proxy;
mod room;
pub mod server;
mod service;
mod session;
pub mod sse;
mod stdio;
pub mod upstream;

use abilities::Abilities;
pub use abilities::{Asker, Input};
pub use client::{Client, RequestError, Subscription};
pub use connect::{ConnectError, Connector};
pub use frame::Frame;
pub use http::{
    api::{Api, ApiReply},
    trust::read_certificates,
};
pub use link::{Reply, farewells};
pub use listener::Listener;
pub use options::Options;
pub use prepared::Prepared;
pub use service::Lease;
pub use session::Session;

/// 128 bits from the system's secure source, in hex.
pub fn random_id() -> String {
    let mut bytes = [0u8; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    mcprove_base::json::hex(&bytes)
}
