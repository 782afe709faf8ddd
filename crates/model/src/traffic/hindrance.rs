//! What a sandbox refused a server, and the real world would not have. The server is not to blame for what followed.

use super::{Exchange, Traffic};
use crate::{Effect, effect::Kind};

/// How systems and runtimes word a refused connection.
const NO_NETWORK: [&str; 9] = [
    "ENETUNREACH",
    "ECONNREFUSED",
    "EAI_AGAIN",
    "ENOTFOUND",
    "etwork is unreachable",
    "onnection refused",
    "failure in name resolution",
    "nodename nor servname",
    "fetch failed",
];
/// The same for a write. SQLite opens a file for reading if it cannot do more, and says so only later.
const NO_WRITE: [&str; 6] = [
    "EPERM",
    "EROFS",
    "peration not permitted",
    "ead-only file system",
    "readonly database",
    "SQLITE_READONLY",
];

/// The writes that a confined copy refused in a whole run.
#[derive(Debug, Default)]
pub struct Refusals {
    first: Option<Effect>,
    /// The first to the server's data that came as it started or between calls. Any call may suffer from it.
    beside_calls: Option<Effect>,
}

impl Refusals {
    pub(super) fn note(&mut self, effects: &[Effect], during: Option<&Exchange>) {
        for effect in effects {
            let Effect::Refused { path } = effect else {
                continue;
            };
            self.first.get_or_insert_with(|| effect.clone());
            let as_written = Effect::Made { path: path.clone() };
            let is_data = as_written.data_path().is_some() && !path.starts_with("/dev/");
            if is_data && !during.is_some_and(is_a_use) {
                self.beside_calls.get_or_insert_with(|| effect.clone());
            }
        }
    }
}

fn is_a_use(exchange: &Exchange) -> bool {
    ["tools/call", "resources/read", "prompts/get"].contains(&exchange.method())
}

impl Traffic {
    /// Why an exchange shows nothing about the server. For a connection that the sandbox saw, there
    /// is [`Exchange::was_cut_off`].
    pub fn hindrance(&self, exchange: &Exchange) -> Option<String> {
        let connection = self.connections.get(&exchange.conn)?;
        let kind = connection.sandbox?;
        if !is_a_use(exchange) && exchange.result().is_some() {
            return None;
        }
        let says = |words: &[&str]| {
            let said = match &exchange.reply {
                Some(reply) => reply.to_string(),
                None if exchange.failure.is_some() => connection.stderr.clone(),
                None => return false,
            };
            words.iter().any(|it| said.contains(it))
        };
        if !kind.sees(Kind::Connects) {
            return (says(&NO_NETWORK) || says(&NO_WRITE)).then(|| {
                format!("it seems to need the network or a file that {kind} keeps from it")
            });
        }
        let Refusals {
            first,
            beside_calls,
        } = &self.refusals;
        let mut own = exchange.effects.iter();
        let refusal = own
            .find(|it| matches!(it, Effect::Refused { .. }))
            .or(beside_calls.as_ref().filter(|_| is_a_use(exchange)))
            .or_else(|| first.as_ref().filter(|_| says(&NO_WRITE)))?;
        Some(format!("it {refusal}"))
    }
}
