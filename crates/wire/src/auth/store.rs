//! The file that keeps tokens and registrations, by issuer and resource. Only its owner can read it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use mcprove_base::{credentials, files, redact};
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Registration {
    pub id: String,
    pub secret: Option<String>,
    /// The secret goes in the body, not in a Basic header.
    pub posts_secret: bool,
    /// The loopback port that it was registered with.
    pub port: u16,
    /// Those that it was registered for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub issuer: String,
    pub resource: String,
    /// The URLs that it has been obtained for. It is sent to no other.
    pub servers: BTreeSet<String>,
    pub token_endpoint: String,
    pub client: Registration,
    /// As asked for.
    pub scopes: BTreeSet<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In seconds since 1970, a little before it expires.
    pub renew_at: Option<u64>,
}

impl Grant {
    pub fn protect(&self) {
        [
            Some(&self.access_token),
            self.refresh_token.as_ref(),
            self.client.secret.as_ref(),
        ]
        .into_iter()
        .flatten()
        .for_each(|it| redact::protect(it));
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    mcprove_tokens: u64,
    pub grants: Vec<Grant>,
    /// By issuer.
    pub registrations: BTreeMap<String, Registration>,
}

impl Contents {
    pub fn grant_for(&self, server: &str) -> Option<Grant> {
        self.grants
            .iter()
            .find(|grant| grant.servers.contains(server))
            .cloned()
            .inspect(Grant::protect)
    }

    pub fn keep(&mut self, mut grant: Grant) {
        let same = self.grants.extract_if(.., |it| {
            (&it.issuer, &it.resource) == (&grant.issuer, &grant.resource)
        });
        let served: Vec<String> = same.flat_map(|it| it.servers).collect();
        grant.servers.extend(served);
        self.grants
            .retain(|other| other.servers.is_disjoint(&grant.servers));
        self.grants.push(grant);
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Store(pub PathBuf);

/// Two processes must not spend one refresh token, nor undo each other's change.
pub struct Locked {
    store: Store,
    _file: fs::File,
}

impl Store {
    pub fn usual() -> Option<Self> {
        credentials::token_stores().next().map(Self)
    }

    fn unusable(&self, why: impl std::fmt::Display) -> String {
        format!("cannot use the token store {}: {why}", self.0.display())
    }

    pub fn read(&self) -> Result<Contents, String> {
        let text = match fs::read_to_string(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Contents::default()),
            other => other.map_err(|error| self.unusable(error))?,
        };
        let text = text.trim_start_matches('\u{FEFF}');
        if text.trim().is_empty() {
            return Ok(Contents::default());
        }
        // A parser's own message could quote a token.
        let damaged = |_| self.unusable("it is damaged; delete it, and sign in again");
        let value: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
        match value["mcprove_tokens"].as_u64() {
            Some(FORMAT_VERSION) => serde_json::from_value(value).map_err(damaged),
            Some(version) => Err(self.unusable(format!(
                "format {version} is newer than this mcprove reads ({FORMAT_VERSION})"
            ))),
            None => Err(self.unusable("it is some other file")),
        }
    }

    fn folder(&self) -> &Path {
        self.0
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."))
    }

    pub async fn lock(&self) -> Result<Locked, String> {
        let store = self.clone();
        let locking = tokio::task::spawn_blocking(move || {
            let mut folder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            folder.recursive(true).create(store.folder())?;
            let file = fs::File::options()
                .create(true)
                .append(true)
                .open(store.0.with_added_extension("lock"))?;
            file.lock().map(|()| Locked { store, _file: file })
        });
        locking
            .await
            .map_err(io::Error::other)
            .flatten()
            .map_err(|error| self.unusable(error))
    }
}

impl Locked {
    pub fn change<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> Result<T, String> {
        let mut contents = Contents {
            mcprove_tokens: FORMAT_VERSION,
            ..self.store.read()?
        };
        let outcome = change(&mut contents);
        let write = || files::write_private(&self.store.0, &serde_json::to_vec_pretty(&contents)?);
        write()
            .map(|()| outcome)
            .map_err(|error| self.store.unusable(error))
    }
}
