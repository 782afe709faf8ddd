//! Brings the browser back to the client by way of the proxy.
//!
//! The authorization server names itself in `iss` beside the code, and the client expects our name there. We can
//! change it only for a client that registers through us, since its registration must allow our address.

use std::collections::HashMap;

use mcprove_base::json;
use serde_json::Value;
use url::Url;

pub type Fields = Vec<(String, String)>;

#[derive(Default)]
pub struct Returns {
    /// By client id, the addresses that it registered.
    allowed: HashMap<String, Vec<Url>>,
    /// By `state`, where a client waits.
    waiting: HashMap<String, Url>,
}

pub fn field<'f>(fields: &'f Fields, wanted: &str) -> &'f str {
    let found = fields.iter().find(|(name, _)| name == wanted);
    found.map_or("", |(_, value)| value)
}

/// Only a field that is there gets the value.
pub fn replace(fields: &mut Fields, wanted: &str, new: &str) {
    for (_, value) in fields.iter_mut().filter(|(name, _)| name == wanted) {
        new.clone_into(value);
    }
}

impl Returns {
    pub fn register(&mut self, client_id: &str, redirect_uris: &Value) {
        let urls = json::items(redirect_uris).iter();
        let urls = urls.filter_map(|it| Url::parse(json::text(it)).ok());
        self.allowed.insert(client_id.to_owned(), urls.collect());
    }

    pub fn knows(&self, client_id: &str) -> bool {
        self.allowed.contains_key(client_id)
    }

    /// Whether we take this request's answer. The authorization server judges any address that we do not know.
    pub fn expect(&mut self, request: &Fields) -> bool {
        let Ok(asked) = Url::parse(field(request, "redirect_uri")) else {
            return false;
        };
        // A client on this machine may take any port (RFC 8252).
        let is_same = |registered: &Url| {
            let mut registered = registered.clone();
            if registered.scheme() == "http" {
                let _ = registered.set_port(asked.port());
            }
            registered == asked
        };
        let allowed = self.allowed.get(field(request, "client_id"));
        let is_allowed = allowed.is_some_and(|all| all.iter().any(is_same));
        if is_allowed {
            self.waiting.insert(field(request, "state").into(), asked);
        }
        is_allowed
    }

    pub fn take(&mut self, answer: &Fields) -> Option<Url> {
        self.waiting.remove(field(answer, "state"))
    }
}
