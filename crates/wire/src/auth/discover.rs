//! Finds a server's resource metadata and its authorization server's. It judges neither.

use std::path::PathBuf;

use mcprove_base::json;
use mcprove_model::oauth::{Challenge, Discovery, vet};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use url::Url;

use crate::http::{agent, api::body_within};

const MOST_BYTES: usize = 1 << 20;
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(20);

/// Makes the requests of signing in. None of them carries the user's headers or a token.
pub struct Web {
    pub server: Url,
    pub ca_cert: Option<PathBuf>,
    pub timeout: Option<std::time::Duration>,
}

impl Web {
    /// The status and the body; for a redirect, where it leads.
    pub async fn send(
        &self,
        method: Method,
        url: &str,
        build: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<(u16, Vec<u8>), String> {
        let url = vet(url, &self.server)?;
        let host = url.host_str().unwrap_or_default().to_owned();
        let unreachable = |error| format!("{host} cannot be reached: {}", agent::explain(&error));
        let request = agent::build(&url, self.ca_cert.as_deref())?
            .request(method, url)
            .timeout(self.timeout.map_or(PATIENCE, |given| given.min(PATIENCE)));
        let response = build(request).send().await.map_err(unreachable)?;
        let status = response.status().as_u16();
        if let (301..=303, Some(place)) = (status, crate::http::api::header(&response, "location"))
        {
            return Ok((status, place.into()));
        }
        let body = body_within(response, MOST_BYTES)
            .await
            .map_err(unreachable)?;
        Ok((
            status,
            body.ok_or_else(|| format!("{host} answered with over 1 MiB"))?,
        ))
    }

    /// Follows redirects within the origin, which is what vouches for the document.
    async fn get(&self, place: &str) -> Result<(u16, Vec<u8>), String> {
        const MOST_REDIRECTS: usize = 5;
        let (mut url, mut redirects) = (vet(place, &self.server)?, 0);
        loop {
            let (status, body) = self
                .send(Method::GET, url.as_str(), |it| {
                    it.header("accept", "application/json")
                })
                .await?;
            match url.join(&String::from_utf8_lossy(&body)) {
                Ok(next)
                    if matches!(status, 301..=303)
                        && next.origin() == url.origin()
                        && redirects < MOST_REDIRECTS =>
                {
                    (url, redirects) = (next, redirects + 1)
                }
                _ => return Ok((status, body)),
            }
        }
    }

    /// The first JSON object at one of these. Null if each says that it has none.
    async fn first(&self, places: Vec<String>) -> Result<Value, String> {
        let mut obstacle = None;
        for place in places {
            let (status, body) = self.get(&place).await?;
            match (status, json::try_parse(&String::from_utf8_lossy(&body))) {
                (200, Some(document)) if document.is_object() => return Ok(document),
                (300..=399 | 429 | 500.., _) => {
                    obstacle = Some(format!("{place} answered with HTTP {status}"))
                }
                _ => {}
            }
        }
        obstacle.map_or(Ok(Value::Null), Err)
    }

    /// An authorization server's own. Null if it has none.
    pub async fn metadata_of(&self, issuer: &str) -> Result<Value, String> {
        let url = vet(issuer, &self.server)?;
        let mut places = ["oauth-authorization-server", "openid-configuration"]
            .map(|name| well_known(&url, name, url.path()))
            .to_vec();
        places.push(format!(
            "{}/.well-known/openid-configuration",
            issuer.trim_end_matches('/')
        ));
        places.dedup();
        self.first(places).await
    }

    /// Of several authorization servers it takes `preferred`, or else the first.
    pub async fn discover(&self, challenge: &Challenge, preferred: Option<&str>) -> Discovery {
        let mut server = self.server.clone();
        let _ = (
            server.set_username(""),
            server.set_password(None),
            server.set_query(None),
            server.set_fragment(None),
        );
        let mut found = Discovery {
            server: server.to_string(),
            named: challenge.resource_metadata.clone(),
            ..Discovery::default()
        };
        let search = async {
            let usual = || {
                let mut places = vec![
                    well_known(&server, "oauth-protected-resource", server.path()),
                    well_known(&server, "oauth-protected-resource", ""),
                ];
                places.dedup();
                places
            };
            found.resource = self
                .first(found.named.clone().map_or_else(usual, |named| vec![named]))
                .await?;
            let issuers: Vec<&str> = json::items(&found.resource["authorization_servers"])
                .iter()
                .map(json::text)
                .collect();
            found.issuer = match issuers
                .iter()
                .find(|it| Some(**it) == preferred)
                .or(issuers.first())
            {
                Some(issuer) => (*issuer).to_owned(),
                // Until 2025-06-18, the server was its own authorization server.
                None if found.resource.is_null() && found.named.is_none() => {
                    server.origin().ascii_serialization()
                }
                None => return Ok(()),
            };
            found.authorization = self.metadata_of(&found.issuer).await?;
            Ok(())
        };
        let obstacle = search.await.err();
        Discovery { obstacle, ..found }
    }
}

fn well_known(origin: &Url, name: &str, path: &str) -> String {
    format!(
        "{}/.well-known/{name}{}",
        origin.origin().ascii_serialization(),
        path.trim_end_matches('/')
    )
}
