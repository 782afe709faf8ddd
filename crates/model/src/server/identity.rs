//! A server's users, and how the server is reached as each of them.

use std::collections::BTreeMap;

use mcprove_base::{credentials, redact, secrets, text};
use mcprove_doc::{Node, Parsed};
use serde::{Deserialize, Serialize};

use super::ServerSpec;

/// One user: `headers` for a server at a URL, or `env` for one on stdio.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    pub name: String,
    pub headers: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
}

impl Identity {
    pub fn with_token(name: &str, token: &str) -> Self {
        let token = token.strip_prefix("Bearer ").unwrap_or(token);
        Self {
            name: name.to_owned(),
            headers: [("Authorization".to_owned(), format!("Bearer {token}"))].into(),
            ..Self::default()
        }
    }

    /// `NAME=TOKEN`. The error repeats nothing of it, since any part may be the token.
    pub fn parse(pair: &str) -> Result<Self, &'static str> {
        let (name, token) = pair.split_once('=').unwrap_or_default();
        if name.is_empty() || token.trim_matches(['=', ' ']).is_empty() {
            return Err("--identity takes NAME=TOKEN, and neither may be empty");
        }
        Ok(Self::with_token(name, token.trim()))
    }

    /// The `identities` key. `read_texts` reads each `headers` and `env`.
    pub fn read_all(
        node: &Node,
        read_texts: fn(&Node) -> Parsed<BTreeMap<String, String>>,
    ) -> Parsed<Vec<Self>> {
        let read = |(name, settings): &(Node, Node)| {
            let fields = settings.fields(&["headers", "env"])?;
            let identity = Self {
                name: name.string()?,
                headers: fields.read_or_default("headers", read_texts)?,
                env: fields.read_or_default("env", read_texts)?,
            };
            if identity.headers.is_empty() && identity.env.is_empty() {
                return Err(name.problem("an identity needs `headers` or `env`"));
            }
            Ok(identity)
        };
        node.entries()?.iter().map(read).collect()
    }

    pub(super) fn protect_secrets(&self) {
        for (name, value) in &self.headers {
            credentials::in_header(name, value);
        }
        for (name, value) in &self.env {
            credentials::in_variable(name, value);
            // What tells users apart is likely a credential, whatever it is called.
            if secrets::looks_random(value) {
                redact::protect(value);
            }
        }
    }

    fn objection(&self, is_over_http: bool) -> Option<&'static str> {
        if self
            .headers
            .values()
            .any(|it| it.contains(char::is_control))
        {
            Some("has a header with characters that HTTP does not allow")
        } else if is_over_http && self.headers.is_empty() {
            Some("needs `headers`, since the users of a server at a URL share one process")
        } else if !is_over_http && self.env.is_empty() {
            Some("needs `env` under `identities` in mcprove.yaml, since stdio carries no token")
        } else {
            None
        }
    }
}

impl ServerSpec {
    /// Adds a user, or replaces the one of that name.
    pub fn set_identity(&mut self, identity: Identity) {
        match (self.identities.iter_mut()).find(|it| it.name == identity.name) {
            Some(known) => *known = identity,
            None => self.identities.push(identity),
        }
    }

    /// All but the first, who makes every call that names nobody.
    pub fn other_identities(&self) -> &[Identity] {
        self.identities.get(1..).unwrap_or_default()
    }

    /// The error says which there are.
    pub fn identity(&self, name: &str) -> Result<&Identity, String> {
        let found = self.identities.iter().find(|it| it.name == name);
        found.ok_or_else(|| {
            let names: Vec<&str> = self.identities.iter().map(|it| it.name.as_str()).collect();
            let advice = match names.is_empty() {
                true => "give it with --identity, or under `identities`".to_owned(),
                false => format!("it has {}", text::list(&names, 10)),
            };
            format!("the server has no identity {}; {advice}", text::quote(name))
        })
    }

    /// The server as one user reaches it, with nothing of the others.
    pub fn reached_by(&self, identity: &Identity) -> Self {
        let mut spec = self.clone();
        spec.identities.clear();
        if spec.is_over_http() {
            spec.headers.extend(identity.headers.clone());
        } else {
            spec.env.extend(identity.env.clone());
        }
        spec
    }

    pub(super) fn check_identities(&self) -> Result<(), String> {
        for (place, identity) in self.identities.iter().enumerate() {
            let name = text::quote(&identity.name);
            if let Some(objection) = identity.objection(self.is_over_http()) {
                return Err(format!("the identity {name} {objection}"));
            }
            let is_alike = |it: &&Identity| self.reached_by(it) == self.reached_by(identity);
            if let Some(earlier) = self.identities[..place].iter().find(is_alike) {
                return Err(format!(
                    "the identities {} and {name} are the same user; is a variable not set?",
                    text::quote(&earlier.name)
                ));
            }
        }
        Ok(())
    }
}
