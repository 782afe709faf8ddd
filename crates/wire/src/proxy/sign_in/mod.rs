//! Lets a client sign in through the proxy.
//!
//! A client asks for a token for the address that it knows, which is ours, and the server takes only tokens for its own.
//! So the proxy stands for the authorization server too, and changes `resource` on the way. None of this is recorded.

mod returns;

use std::sync::Mutex;

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{header::HeaderValue, http::request::Parts};
use mcprove_base::{json, lock};
use mcprove_model::{
    oauth::{Challenge, Discovery, vet},
    transcript::Headers,
};
use reqwest::Method;
use returns::{Fields, Returns, field, replace};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::{auth::Web, server::Response};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
const REGISTER: &str = "/.mcprove/register";
const AUTHORIZE: &str = "/.mcprove/authorize";
const CALLBACK: &str = "/.mcprove/callback";
const TOKEN: &str = "/.mcprove/token";

/// A refusal is a status and its reason.
type Outcome<T = Response> = Result<T, (u16, String)>;

pub(super) struct SignIn {
    web: Web,
    /// The server's latest, which may say where its metadata is.
    challenge: Mutex<Challenge>,
    returns: Mutex<Returns>,
}

impl SignIn {
    pub fn new(web: Web) -> Self {
        Self {
            web,
            challenge: Mutex::default(),
            returns: Mutex::default(),
        }
    }

    /// Makes the server's challenge, if these headers hold one, lead to our metadata.
    pub fn redirect_challenge(&self, request: &Parts, headers: &mut Headers) {
        let challenges = headers
            .iter_mut()
            .filter(|(name, _)| name == "www-authenticate");
        for (_, header) in challenges {
            let Some(challenge) = Challenge::parse(header) else {
                continue;
            };
            if let Some(theirs) = &challenge.resource_metadata {
                let ours = [&origin_of(request), RESOURCE_METADATA, request.uri.path()].concat();
                *header = header.replace(theirs, &ours);
            }
            *lock(&self.challenge) = challenge;
        }
    }

    pub fn takes(request: &Parts) -> bool {
        let path = request.uri.path();
        path.starts_with(RESOURCE_METADATA)
            || [SERVER_METADATA, REGISTER, AUTHORIZE, CALLBACK, TOKEN].contains(&path)
    }

    pub async fn respond(&self, request: &Parts, body: &[u8]) -> Outcome {
        let (found, origin) = (self.discover().await?, origin_of(request));
        let callback = format!("{origin}{CALLBACK}");
        let mut query = fields_of(request.uri.query().unwrap_or_default().as_bytes());
        match request.uri.path() {
            REGISTER => self.register(request, body, &callback, &found).await,
            AUTHORIZE => {
                replace(&mut query, "resource", resource_of(&found));
                if lock(&self.returns).expect(&query) {
                    replace(&mut query, "redirect_uri", &callback);
                }
                let page = json::text(&found.authorization["authorization_endpoint"]);
                redirect(
                    vet(page, &self.web.server).map_err(|why| (502, why))?,
                    query,
                )
            }
            CALLBACK => {
                let client = lock(&self.returns).take(&query);
                // Any other issuer is left for the client to refuse.
                if field(&query, "iss") == found.authorization["issuer"] {
                    replace(&mut query, "iss", &origin);
                }
                redirect(
                    client.ok_or((400, "No sign-in is under way".into()))?,
                    query,
                )
            }
            TOKEN => {
                let mut form = fields_of(body);
                replace(&mut form, "resource", resource_of(&found));
                if lock(&self.returns).knows(&client_id_of(request, &form)) {
                    replace(&mut form, "redirect_uri", &callback);
                }
                let form = form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(form)
                    .finish();
                let (status, answer) = self.post(request, form, &found, "token_endpoint").await?;
                reply(status, answer)
            }
            SERVER_METADATA => {
                let mut ours = found.authorization.clone();
                for (name, path) in [
                    ("issuer", ""),
                    ("registration_endpoint", REGISTER),
                    ("authorization_endpoint", AUTHORIZE),
                    ("token_endpoint", TOKEN),
                ] {
                    if let Some(address) = ours.get_mut(name) {
                        *address = format!("{origin}{path}").into();
                    }
                }
                // A client that could do without registering would not come back through us.
                ours["client_id_metadata_document_supported"] = json!(
                    ours["client_id_metadata_document_supported"] == true
                        && ours.get("registration_endpoint").is_none()
                );
                reply(200, ours.to_string().into())
            }
            path => {
                let mut ours = found.resource.clone();
                ours["resource"] = json!([&*origin, &path[RESOURCE_METADATA.len()..]].concat());
                ours["authorization_servers"] = json!([origin]);
                reply(200, ours.to_string().into())
            }
        }
    }

    async fn register(
        &self,
        request: &Parts,
        body: &[u8],
        callback: &str,
        found: &Discovery,
    ) -> Outcome {
        let mut asked: Value = serde_json::from_slice(body).unwrap_or_default();
        let own = asked["redirect_uris"].clone();
        if let Some(Value::Array(addresses)) = asked.get_mut("redirect_uris") {
            addresses.push(callback.into());
        }
        let sent = self.post(request, asked.to_string(), found, "registration_endpoint");
        let (status, answer) = sent.await?;
        match serde_json::from_slice::<Value>(&answer) {
            Ok(mut client) if client["client_id"].is_string() && own.is_array() => {
                lock(&self.returns).register(json::text(&client["client_id"]), &own);
                client["redirect_uris"] = own;
                reply(status, client.to_string().into())
            }
            _ => reply(status, answer),
        }
    }

    async fn post(
        &self,
        request: &Parts,
        body: String,
        found: &Discovery,
        endpoint: &str,
    ) -> Outcome<(u16, Vec<u8>)> {
        let kept = ["authorization", "content-type", "accept"]
            .into_iter()
            .filter_map(|name| Some((name, request.headers.get(name)?)));
        let address = json::text(&found.authorization[endpoint]);
        let sent = self.web.send(Method::POST, address, |it| {
            kept.fold(it.body(body), |it, (name, value)| it.header(name, value))
        });
        sent.await.map_err(|why| (502, why))
    }

    /// The client can no longer see whether the two documents name the right parties, so we do.
    async fn discover(&self) -> Outcome<Discovery> {
        let challenge = lock(&self.challenge).clone();
        let found = self.web.discover(&challenge, None).await;
        if let Some(obstacle) = found.obstacle {
            Err((502, obstacle))
        } else if found.authorization.is_null() {
            Err((404, "The server has no authorization server".into()))
        } else if !found.is_issuer_right()
            || !(found.resource.is_null() || found.is_resource_right())
        {
            Err((502, "The server's metadata is about another party".into()))
        } else {
            Ok(found)
        }
    }
}

/// The listener lets through only a `Host` that names this machine.
fn origin_of(request: &Parts) -> String {
    let host = request.headers.get("host").map(HeaderValue::as_bytes);
    format!(
        "http://{}",
        String::from_utf8_lossy(host.unwrap_or_default())
    )
}

fn resource_of(found: &Discovery) -> &str {
    found.resource["resource"].as_str().unwrap_or(&found.server)
}

fn fields_of(form: &[u8]) -> Fields {
    form_urlencoded::parse(form).into_owned().collect()
}

/// A client with a secret may give its id only in the header.
fn client_id_of(request: &Parts, form: &Fields) -> String {
    let in_header = || {
        let header = request.headers.get("authorization")?.to_str().ok()?;
        let pair = BASE64_STANDARD
            .decode(header.strip_prefix("Basic ")?)
            .ok()?;
        let encoded = pair.split(|&it| it == b':').next()?;
        Some(fields_of(encoded).pop()?.0)
    };
    in_header().unwrap_or_else(|| field(form, "client_id").to_owned())
}

fn reply(status: u16, body: Vec<u8>) -> Outcome {
    hyper::Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .header("cache-control", "no-store")
        .body(body.into())
        .map_err(|error| (502, error.to_string()))
}

fn redirect(mut place: Url, query: Fields) -> Outcome {
    place.query_pairs_mut().extend_pairs(query);
    hyper::Response::builder()
        .status(302)
        .header("location", place.as_str())
        .body(Vec::new().into())
        .map_err(|error| (502, error.to_string()))
}
