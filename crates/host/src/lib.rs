//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Owns a running server: its fixture, its sandbox, its services, its launch and its process tree. Helper programs, such as
//! a test's `exec`, are started here too, so that no process is left behind.

mod bridge;
mod command;
mod fixture;
mod folders;
mod host;
mod inside;
mod orphans;
mod own_secrets;
mod packages;
mod ports;
mod process;
mod process_table;
mod sandbox;
mod services;
mod starvation;

pub use command::{Output, capture_command, run_command};
pub use fixture::{FIXTURE_PREFIX, TemporaryFolder, remove_fixture_copies};
pub use host::Host;
pub use inside::{Inside, raised_in_traces};
pub use orphans::Adoption;
pub use process::Tree;
pub use process_table::resident_bytes;
pub use sandbox::{NoSandbox, Spelling, is_engine, remove_containers};
pub use services::forget_seeded_data;
pub use starvation::Starvation;

/// Set in the sandbox. Package runners would wait long for a registry that is not there; so told, they use their caches.
pub const OFFLINE: [(&str, &str); 4] = [
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
    ("pnpm_config_offline", "true"),
    ("UV_OFFLINE", "1"),
];
