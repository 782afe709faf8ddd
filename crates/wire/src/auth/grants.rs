//! The three ways to a token: a user's consent, the client's own credentials, and a refresh token.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::Pin,
};

use mcprove_base::{json, redact, text};
use mcprove_model::oauth::{Discovery, vet};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeChallenge, RedirectUrl,
    RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
    basic::{
        BasicClient, BasicErrorResponse,
        BasicErrorResponseType::{InvalidClient, UnauthorizedClient},
        BasicTokenResponse,
    },
};
use reqwest::Method;
use serde_json::json;

use super::{
    Authorizer, Browser, assertion,
    discover::Web,
    now,
    redirect::Redirect,
    store::{Grant, Registration},
};

type Client =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;
type Issued = Result<BasicTokenResponse, RequestTokenError<std::io::Error, BasicErrorResponse>>;

impl<'c> AsyncHttpClient<'c> for Web {
    type Error = std::io::Error;
    type Future = Pin<Box<dyn Future<Output = std::io::Result<HttpResponse>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            // A refusal may echo the client's secret as it was sent.
            let basic = head
                .headers
                .get("authorization")
                .and_then(|it| it.to_str().ok()?.strip_prefix("Basic "));
            let posted = str::from_utf8(&body)
                .unwrap_or_default()
                .split('&')
                .filter_map(|it| it.strip_prefix("client_secret="));
            posted.chain(basic).for_each(redact::protect);
            let sent = self
                .send(head.method, &head.uri.to_string(), |it| {
                    it.headers(head.headers).body(body)
                })
                .await;
            let (status, body) = sent.map_err(std::io::Error::other)?;
            let (status, body) = as_specified(status, body);
            let response = oauth2::http::Response::builder()
                .status(status)
                .header("content-type", "application/json");
            response.body(body).map_err(std::io::Error::other)
        })
    }
}

/// Mends the ways in which real token endpoints depart from RFC 6749.
fn as_specified(status: u16, body: Vec<u8>) -> (u16, Vec<u8>) {
    let Some(mut answer) =
        json::try_parse(&String::from_utf8_lossy(&body)).filter(|it| it.is_object())
    else {
        return (status, body);
    };
    if answer["error"].is_string() && answer.get("access_token").is_none() {
        return (400, body);
    }
    if let Ok(seconds) = json::plain(&answer["expires_in"]).parse::<f64>() {
        answer["expires_in"] = (seconds as u64).into();
    }
    if let Some(scopes) = answer["scope"].as_array() {
        answer["scope"] = Vec::from_iter(scopes.iter().map(json::text))
            .join(" ")
            .into();
    }
    if answer.get("token_type").is_none() {
        answer["token_type"] = "Bearer".into();
    }
    (status, json::compact(&answer).into())
}

impl Grant {
    fn oauth_client(&self) -> Result<Client, String> {
        let endpoint = TokenUrl::new(self.token_endpoint.clone())
            .map_err(|_| "the token endpoint is not a URL")?;
        let client =
            BasicClient::new(ClientId::new(self.client.id.clone())).set_token_uri(endpoint);
        let client = client.set_auth_type(if self.client.posts_secret {
            AuthType::RequestBody
        } else {
            AuthType::BasicAuth
        });
        Ok(self.client.secret.iter().fold(client, |client, secret| {
            client.set_client_secret(ClientSecret::new(secret.clone()))
        }))
    }

    fn with(self, issued: Issued) -> Result<Self, String> {
        let issued = issued.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => {
                format!(
                    "the authorization server refused: {}",
                    text::quote(&redact::text(&refusal.to_string()))
                )
            }
            RequestTokenError::Request(error) => error.to_string(),
            // Its text could hold a token.
            _ => "the token endpoint's answer is not an OAuth token response".into(),
        })?;
        let life = issued.expires_in().map(|life| life.as_secs());
        let grant = Self {
            access_token: issued.access_token().secret().clone(),
            refresh_token: issued
                .refresh_token()
                .map(|token| token.secret().clone())
                .or(self.refresh_token),
            renew_at: life.map(|life| now().saturating_add(life - (life / 10).min(30))),
            ..self
        };
        grant.protect();
        let is_sendable = !grant.access_token.is_empty()
            && grant
                .access_token
                .bytes()
                .all(|byte| byte.is_ascii_graphic());
        is_sendable
            .then_some(grant)
            .ok_or_else(|| "the access token has characters that a header cannot carry".into())
    }
}

impl Authorizer {
    fn extras(&self, grant: &Grant) -> Result<Vec<(&'static str, String)>, String> {
        let mut extras = self.signed_proof(grant)?;
        extras.push(("resource", grant.resource.clone()));
        Ok(extras)
    }

    /// The fields of a signed JWT, if that is how this client proves itself.
    pub(super) fn signed_proof(
        &self,
        grant: &Grant,
    ) -> Result<Vec<(&'static str, String)>, String> {
        let signed = self
            .settings
            .key
            .as_ref()
            .map(|key| key.assertion(&grant.client.id, &grant.issuer))
            .transpose()?;
        signed.iter().for_each(|jwt| redact::protect(jwt));
        let proof = signed.map(|jwt| {
            [
                ("client_assertion_type", assertion::TYPE.to_owned()),
                ("client_assertion", jwt),
            ]
        });
        Ok(proof.into_iter().flatten().collect())
    }

    pub(super) async fn refresh(&self, grant: Grant) -> Result<Grant, String> {
        let (client, token) = (
            grant.oauth_client()?,
            RefreshToken::new(
                grant
                    .refresh_token
                    .clone()
                    .ok_or("there is no refresh token")?,
            ),
        );
        let request = self.extras(&grant)?.into_iter().fold(
            client.exchange_refresh_token(&token),
            |it, (name, value)| it.add_extra_param(name, value),
        );
        let issued = request.request_async(&self.web).await;
        grant.with(issued)
    }

    pub(super) async fn obtain(
        &self,
        found: &Discovery,
        scopes: BTreeSet<String>,
        registered: &BTreeMap<String, Registration>,
    ) -> Result<Grant, String> {
        let blank = Grant {
            issuer: found.issuer.clone(),
            resource: found.resource["resource"]
                .as_str()
                .unwrap_or(&found.server)
                .to_owned(),
            servers: [self.key()].into(),
            token_endpoint: self.endpoint(found, "token")?,
            client: self.given_client(found).unwrap_or_default(),
            access_token: String::new(),
            refresh_token: None,
            renew_at: None,
            scopes,
        };
        match &self.settings.browser {
            Some(browser) => {
                let stored = self
                    .store()
                    .map(|store| store.read())
                    .transpose()?
                    .and_then(|mut it| it.registrations.remove(&found.issuer));
                let known = registered
                    .get(&found.issuer)
                    .cloned()
                    .or(stored)
                    .filter(|_| blank.client.id.is_empty());
                self.by_consent(found, blank, known, browser).await
            }
            None => self.by_credentials(blank).await,
        }
    }

    pub(super) async fn by_credentials(&self, grant: Grant) -> Result<Grant, String> {
        let client = grant.oauth_client()?;
        let request = client
            .exchange_client_credentials()
            .add_scopes(grant.scopes.iter().cloned().map(Scope::new));
        let request = self
            .extras(&grant)?
            .into_iter()
            .fold(request, |it, (name, value)| it.add_extra_param(name, value));
        let issued = request.request_async(&self.web).await;
        grant.with(issued)
    }

    async fn by_consent(
        &self,
        found: &Discovery,
        mut grant: Grant,
        known: Option<Registration>,
        browser: &Browser,
    ) -> Result<Grant, String> {
        const PKCE: &str = "code_challenge_methods_supported";
        let is_silent = found.authorization[PKCE].is_null();
        let is_assumed = found.authorization.is_null() || (is_silent && self.settings.assume_pkce);
        if !is_assumed && !found.offers(PKCE, "S256") {
            let way_out = if is_silent {
                "; if it does and only does not say so, as with Entra ID and Cognito, pass --assume-pkce"
            } else {
                ""
            };
            return Err(format!(
                "the authorization server does not offer PKCE with S256, without which a client must not go on{way_out}"
            ));
        }
        let offline = found
            .offers("scopes_supported", "offline_access")
            .then(|| "offline_access".to_owned());
        let scopes: BTreeSet<String> = grant.scopes.iter().cloned().chain(offline).collect();
        let mut redirect = match self.settings.redirect_port {
            Some(port) => Redirect::listen(port).await?,
            None => match Redirect::listen(known.as_ref().map_or(0, |known| known.port)).await {
                Ok(redirect) => redirect,
                Err(_) => Redirect::listen(0).await?,
            },
        };
        if grant.client.id.is_empty() {
            let fits = |known: &Registration| {
                known.port == redirect.port
                    && (known.scopes.is_empty() || scopes.is_subset(&known.scopes))
            };
            grant.client = match known.filter(fits) {
                Some(known) if self.is_remembered(&grant, &known).await => known,
                _ => self.register(found, &redirect, &scopes).await?,
            };
        }
        grant.protect();
        let place = AuthUrl::from_url(vet(
            &self.endpoint(found, "authorization")?,
            &self.web.server,
        )?);
        let back = RedirectUrl::new(redirect.uri()).map_err(|error| error.to_string())?;
        let client = grant
            .oauth_client()?
            .set_auth_uri(place)
            .set_redirect_uri(back);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = client
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(scopes.into_iter().map(Scope::new));
        let (link, state) = request.add_extra_param("resource", &grant.resource).url();
        browser(link.as_str());
        let code = redirect.code(state.secret(), found).await?;
        let request = client
            .exchange_code(AuthorizationCode::new(code))
            .set_pkce_verifier(verifier);
        let request = self
            .extras(&grant)?
            .into_iter()
            .fold(request, |it, (name, value)| it.add_extra_param(name, value));
        let issued = request.request_async(&self.web).await;
        grant.with(issued)
    }

    /// A server that has forgotten a client shows an error in the browser, and never comes back to us.
    /// So ask its token endpoint first, which judges the client before the grant.
    async fn is_remembered(&self, grant: &Grant, client: &Registration) -> bool {
        let trial = Grant {
            client: client.clone(),
            ..grant.clone()
        };
        let Ok(oauth) = trial.oauth_client() else {
            return true;
        };
        let made_up = RefreshToken::new("none".into());
        let answer = oauth
            .exchange_refresh_token(&made_up)
            .request_async(&self.web)
            .await;
        let Err(RequestTokenError::ServerResponse(refusal)) = answer else {
            return true;
        };
        !matches!(refusal.error(), InvalidClient | UnauthorizedClient)
    }

    /// A server of 2025-03-26 may have no metadata, and fixed paths instead.
    fn endpoint(&self, found: &Discovery, kind: &str) -> Result<String, String> {
        let fixed = match kind {
            "authorization" => "authorize",
            "registration" => "register",
            other => other,
        };
        match found.authorization[format!("{kind}_endpoint")].as_str() {
            Some(stated) => Ok(stated.to_owned()),
            None if found.authorization.is_null() => Ok(format!("{}/{fixed}", found.issuer)),
            None => Err(format!("the authorization server has no {kind} endpoint")),
        }
    }

    /// One that was registered beforehand, or else a metadata document where those are taken.
    fn given_client(&self, found: &Discovery) -> Option<Registration> {
        let takes_documents = found.authorization["client_id_metadata_document_supported"] == true;
        let id = self.settings.client_id.clone().or_else(|| {
            self.settings
                .metadata_url
                .clone()
                .filter(|_| takes_documents)
        })?;
        Some(Registration {
            id,
            secret: self.settings.secret.clone(),
            posts_secret: posts_secret(found),
            port: 0,
            scopes: BTreeSet::new(),
        })
    }

    async fn register(
        &self,
        found: &Discovery,
        redirect: &Redirect,
        scopes: &BTreeSet<String>,
    ) -> Result<Registration, String> {
        const HINT: &str = "register a client there, and give it with --client-id";
        let endpoint = self
            .endpoint(found, "registration")
            .map_err(|why| format!("{why}; {HINT}"))?;
        let methods = ["none", "client_secret_basic", "client_secret_post"];
        let method = methods
            .into_iter()
            .find(|it| found.offers(METHODS, it))
            .unwrap_or("none");
        let mut wanted = json!({
            "client_name": "mcprove", "application_type": "native", "redirect_uris": [redirect.uri()], "response_types": ["code"],
            "grant_types": ["authorization_code", "refresh_token"], "token_endpoint_auth_method": method,
        });
        if !scopes.is_empty() {
            wanted["scope"] = Vec::from_iter(scopes.iter().cloned()).join(" ").into();
        }
        let sent = self.web.send(Method::POST, &endpoint, |it| {
            it.header("content-type", "application/json")
                .body(json::compact(&wanted))
        });
        let (status, body) = sent.await?;
        let answer = json::try_parse(&String::from_utf8_lossy(&body)).unwrap_or_default();
        let id = answer["client_id"]
            .as_str()
            .filter(|id| status < 300 && !id.is_empty())
            .ok_or_else(|| {
                format!(
                    "registering was refused with HTTP {status} {}; {HINT}",
                    text::quote(json::text(&answer["error"]))
                )
            })?;
        let agreed = answer["token_endpoint_auth_method"].as_str();
        Ok(Registration {
            id: id.to_owned(),
            secret: answer["client_secret"]
                .as_str()
                .filter(|_| agreed != Some("none"))
                .map(str::to_owned),
            posts_secret: agreed.map_or_else(
                || posts_secret(found),
                |agreed| agreed == "client_secret_post",
            ),
            port: redirect.port,
            scopes: scopes.clone(),
        })
    }
}

const METHODS: &str = "token_endpoint_auth_methods_supported";

fn posts_secret(found: &Discovery) -> bool {
    found.offers(METHODS, "client_secret_post") && !found.offers(METHODS, "client_secret_basic")
}
