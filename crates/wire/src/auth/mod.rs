//! OAuth for servers at a URL: puts a token on each request, and gets another when that is refused.

mod assertion;
mod discover;
mod forget;
mod grants;
mod redirect;
mod store;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    sync::{Arc, Mutex},
    time::SystemTime,
};

pub(crate) use discover::Web;
use mcprove_base::{json, lock, redact, text};
use mcprove_model::oauth::{Challenge, Discovery};
use reqwest::{RequestBuilder, Response};
use serde::{Deserialize, Serialize};
use store::{Grant, Registration};
use url::Url;

pub use assertion::SigningKey;
pub use forget::Forgotten;
pub use store::Store;

/// A request is sent again at most this often: after a refresh, a new grant and a wider scope.
const MOST_RENEWALS: usize = 3;

/// Takes the user to a link.
pub type Browser = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub client_id: Option<String>,
    pub secret: Option<String>,
    pub key: Option<Arc<SigningKey>>,
    pub metadata_url: Option<String>,
    /// The only authorization server that may be used.
    pub issuer: Option<String>,
    pub scopes: BTreeSet<String>,
    pub redirect_port: Option<u16>,
    /// With one, a user is asked to consent. Without, a secret or key signs in the client itself.
    #[serde(skip)]
    pub browser: Option<Browser>,
    pub store: Option<Store>,
    /// Leave a stored token aside, and get a new one.
    pub afresh: bool,
    /// Go on although the authorization server does not say that it offers PKCE.
    pub assume_pkce: bool,
    /// For each request of signing in.
    #[serde(skip)]
    pub timeout: Option<std::time::Duration>,
}

/// Clones share their tokens, so that a run signs in once.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Settings", into = "Settings")]
pub struct Auth {
    settings: Settings,
    by_server: Arc<Mutex<HashMap<Url, Arc<Authorizer>>>>,
}

impl std::fmt::Debug for Auth {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Auth")
    }
}

impl From<Settings> for Auth {
    fn from(settings: Settings) -> Self {
        Self::new(settings)
    }
}

impl From<Auth> for Settings {
    fn from(auth: Auth) -> Self {
        auth.settings
    }
}

impl Auth {
    pub fn new(settings: Settings) -> Self {
        settings
            .secret
            .iter()
            .for_each(|secret| redact::protect(secret));
        Self {
            settings,
            by_server: Arc::default(),
        }
    }

    pub fn for_server(&self, server: &Url, ca_cert: Option<&Path>) -> Arc<Authorizer> {
        let new = || {
            let web = Web {
                server: server.clone(),
                ca_cert: ca_cert.map(Path::to_owned),
                timeout: self.settings.timeout,
            };
            Arc::new(Authorizer {
                settings: self.settings.clone(),
                web,
                state: Default::default(),
                problem: Mutex::default(),
            })
        };
        lock(&self.by_server)
            .entry(server.clone())
            .or_insert_with(new)
            .clone()
    }
}

pub struct Authorizer {
    settings: Settings,
    web: Web,
    state: tokio::sync::Mutex<State>,
    /// Why the last try at a token came to nothing.
    problem: Mutex<Option<String>>,
}

#[derive(Default)]
struct State {
    has_read_store: bool,
    grant: Option<Grant>,
    /// How the token was come by, until the server has taken it once.
    unproven: Option<Renewal>,
    /// Clients that were registered in this run, by issuer.
    registrations: BTreeMap<String, Registration>,
}

#[derive(Clone, Copy, PartialEq)]
enum Renewal {
    Refreshed,
    Granted,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs()
}

/// The challenge of a response that asks for a token, or for a better one.
pub fn challenge_of(response: &Response) -> Option<Challenge> {
    let status = Some(response.status().as_u16()).filter(|status| [401, 403].contains(status))?;
    let headers = response.headers().get_all("www-authenticate");
    let challenge = headers
        .iter()
        .find_map(|value| Challenge::parse(value.to_str().ok()?));
    if status == 401 {
        Some(challenge.unwrap_or_default())
    } else {
        challenge.filter(Challenge::wants_more_scope)
    }
}

impl Authorizer {
    /// What the store knows the server by. A query may hold a secret, and is no part of a resource's name.
    fn key(&self) -> String {
        let server = &self.web.server;
        format!(
            "{}{}",
            server.origin().ascii_serialization(),
            server.path().trim_end_matches('/')
        )
    }

    fn is_own_client(&self) -> bool {
        let settings = &self.settings;
        settings.browser.is_none()
            && settings.client_id.is_some()
            && (settings.secret.is_some() || settings.key.is_some())
    }

    /// Whether it can get a first token, and not only renew a stored one.
    fn may_obtain(&self) -> bool {
        self.settings.browser.is_some() || self.is_own_client()
    }

    /// The client's own tokens are cheap to get again, so they are never written down.
    fn store(&self) -> Option<&Store> {
        self.settings
            .store
            .as_ref()
            .filter(|_| !self.is_own_client())
    }

    /// Sends with a token if there is one, and again with another if that is refused.
    pub async fn send(&self, request: impl Fn() -> RequestBuilder) -> reqwest::Result<Response> {
        let mut renewals = 0;
        loop {
            let token = self.token().await;
            let response = token
                .iter()
                .fold(request(), RequestBuilder::bearer_auth)
                .send()
                .await?;
            let Some(challenge) = challenge_of(&response) else {
                if token.is_some() {
                    self.state.lock().await.unproven = None;
                }
                return Ok(response);
            };
            renewals += 1;
            if renewals > MOST_RENEWALS || !Box::pin(self.renew(&challenge, token.as_deref())).await
            {
                return Ok(response);
            }
        }
    }

    pub async fn token(&self) -> Option<String> {
        let mut state = self.state.lock().await;
        if !std::mem::replace(&mut state.has_read_store, true) && !self.settings.afresh {
            let stored = self
                .store()
                .map(Store::read)
                .transpose()
                .map_err(|why| *lock(&self.problem) = Some(why));
            state.grant = stored
                .ok()
                .flatten()
                .and_then(|contents| contents.grant_for(&self.key()));
        }
        if state
            .grant
            .as_ref()?
            .renew_at
            .is_some_and(|moment| moment <= now())
        {
            // The old one may still do. If not, the refusal starts a second try.
            state
                .grant
                .iter_mut()
                .for_each(|grant| grant.renew_at = None);
            let _ = Box::pin(self.extend(&mut state)).await;
        }
        state.grant.as_ref().map(|grant| grant.access_token.clone())
    }

    /// Gets a new token on the strength of the present grant.
    async fn extend(&self, state: &mut State) -> Result<(), String> {
        let old = state.grant.clone().ok_or("there is no token")?;
        let new = match self.store() {
            None if self.is_own_client() => self.by_credentials(old).await?,
            None => self.refresh(old).await?,
            Some(store) => {
                let locked = store.lock().await?;
                match store.read()?.grant_for(&self.key()) {
                    Some(stored)
                        if stored.access_token != old.access_token
                            && stored.renew_at.is_none_or(|it| it > now()) =>
                    {
                        stored
                    }
                    stored => {
                        let new = self
                            .refresh(stored.ok_or("the sign-in was forgotten")?)
                            .await?;
                        locked.change(|contents| contents.keep(new.clone()))?;
                        new
                    }
                }
            }
        };
        (state.grant, state.unproven) = (Some(new), Some(Renewal::Refreshed));
        Ok(())
    }

    /// Whether there is now another token to try than the one that was `refused`.
    async fn renew(&self, challenge: &Challenge, refused: Option<&str>) -> bool {
        let mut state = self.state.lock().await;
        if state
            .grant
            .as_ref()
            .map(|grant| grant.access_token.as_str())
            != refused
        {
            return true;
        } else if state.grant.is_none() && !self.may_obtain() {
            return false;
        }
        let outcome = self.answer(challenge, &mut state).await;
        *lock(&self.problem) = outcome.clone().err().filter(|why| !why.is_empty());
        outcome.is_ok()
    }

    /// An empty error needs no more said than that the user must sign in.
    async fn answer(&self, challenge: &Challenge, state: &mut State) -> Result<(), String> {
        // Each time, since the server may have moved to another authorization server.
        let found = self.trusted(self.discover(challenge).await)?;
        let held = state
            .grant
            .clone()
            .filter(|grant| grant.issuer == found.issuer);
        let mut scopes: BTreeSet<String> = self
            .settings
            .scopes
            .union(&challenge.scopes)
            .cloned()
            .collect();
        match &held {
            None if challenge.scopes.is_empty() => scopes.extend(
                json::items(&found.resource["scopes_supported"])
                    .iter()
                    .map(|it| json::text(it).to_owned()),
            ),
            None => {}
            Some(held) if challenge.wants_more_scope() && scopes.is_subset(&held.scopes) => {
                return Err(
                    "the token was asked for with that scope, and is refused all the same".into(),
                );
            }
            Some(held) if challenge.wants_more_scope() => scopes.extend(held.scopes.clone()),
            Some(_) if state.unproven == Some(Renewal::Granted) => {
                return Err("it refuses a token that was just issued for it".into());
            }
            Some(held) => {
                let extended = if state.unproven.is_none() {
                    self.extend(state).await
                } else {
                    Err("it refuses a refreshed token".into())
                };
                if extended.is_ok() || !self.may_obtain() {
                    return extended
                        .map_err(|why| format!("the stored token could not be renewed: {why}"));
                }
                scopes.extend(held.scopes.clone());
            }
        }
        if !self.may_obtain() {
            return Err(String::new());
        }
        let grant = self.obtain(&found, scopes, &state.registrations).await?;
        let registered = Some((grant.issuer.clone(), grant.client.clone()))
            .filter(|(_, client)| client.port != 0);
        state.registrations.extend(registered.clone());
        if let Some(store) = self.store() {
            store.lock().await?.change(|contents| {
                (
                    contents.keep(grant.clone()),
                    contents.registrations.extend(registered),
                )
            })?;
        }
        (state.grant, state.unproven) = (Some(grant), Some(Renewal::Granted));
        Ok(())
    }

    pub async fn discover(&self, challenge: &Challenge) -> Discovery {
        self.web
            .discover(challenge, self.settings.issuer.as_deref())
            .await
    }

    /// The server names its authorization server, and so could name one of its own.
    fn lets_a_stranger_direct_the_secret(&self) -> bool {
        self.settings.secret.is_some()
            && self.settings.issuer.is_none()
            && !mcprove_model::target::is_loopback(&self.web.server)
    }

    fn trusted(&self, found: Discovery) -> Result<Discovery, String> {
        let (has_resource, has_server) =
            (!found.resource.is_null(), !found.authorization.is_null());
        let is_unwanted =
            |wanted: &String| wanted.trim_end_matches('/') != found.issuer.trim_end_matches('/');
        let (resource, issuer) = (
            text::quote(json::text(&found.resource["resource"])),
            text::quote(&found.issuer),
        );
        Err(match &found.obstacle {
            _ if has_resource && !found.is_resource_right() => {
                format!("its metadata is about another resource, {resource}")
            }
            _ if self.lets_a_stranger_direct_the_secret() && !found.issuer.is_empty() => format!(
                "it wants the client's secret sent to {issuer}; if that is who issued it, \
                 say so with --issuer"
            ),
            Some(obstacle) => obstacle.clone(),
            None if found.issuer.is_empty() => "it names no authorization server".into(),
            None if self.settings.issuer.as_ref().is_some_and(is_unwanted) => {
                format!("it names the authorization server {issuer}, not that of --issuer")
            }
            None if has_resource && !has_server => {
                format!("the authorization server {issuer} has no metadata")
            }
            None if has_server && !found.is_issuer_right() => {
                format!("the metadata of {issuer} is that of another issuer")
            }
            None => return Ok(found),
        })
    }

    /// For a server that has not asked, as one that lists its tools to anyone does not. False if it has no OAuth.
    pub async fn sign_in_unasked(&self) -> Result<bool, String> {
        let challenge = Challenge::default();
        if self.discover(&challenge).await.resource.is_null() {
            return Ok(false);
        }
        self.answer(&challenge, &mut *self.state.lock().await)
            .await
            .map(|()| true)
    }

    /// What to tell the user of a challenge that could not be met: why, and what to run next.
    pub async fn explain(&self, challenge: &Challenge) -> String {
        let held = self
            .state
            .lock()
            .await
            .grant
            .as_ref()
            .map(|grant| grant.scopes.clone())
            .unwrap_or_default();
        let wanted = held
            .union(&challenge.scopes)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(" ");
        let (what, flag) = match challenge.wants_more_scope() {
            true => (
                "wants a wider scope (HTTP 403)",
                format!(" --scope {}", text::shell_word(&text::clip(&wanted, 300))),
            ),
            false => (WANTS_CREDENTIALS, String::new()),
        };
        let why = lock(&self.problem)
            .as_ref()
            .map_or(String::new(), |problem| format!(", but {problem}"));
        let next = match self.may_obtain() {
            true => String::new(),
            false => format!(
                "; run `mcprove login {}{flag}`, or give a token with --auth",
                text::shell_word(&redact::text(self.web.server.as_str()))
            ),
        };
        format!("the server {what}{why}{next}")
    }
}

/// In the message of every 401 that could not be met.
pub(crate) const WANTS_CREDENTIALS: &str = "wants credentials (HTTP 401)";
