//! POSTs JSON to an ordinary web API, such as a model's.

use std::time::{Duration, SystemTime};

use url::Url;

use super::agent;

pub struct Api {
    agent: reqwest::Client,
    url: Url,
    headers: Vec<(&'static str, String)>,
}

pub struct ApiReply {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: String,
}

impl Api {
    pub fn new(
        url: Url,
        headers: Vec<(&'static str, String)>,
        ca_cert: Option<&std::path::Path>,
    ) -> Result<Self, String> {
        Ok(Self {
            agent: agent::build(&url, ca_cert)?,
            url,
            headers,
        })
    }

    /// The error says why there is no whole reply.
    pub async fn post(&self, body: String, most_bytes: usize) -> Result<ApiReply, String> {
        let request = self
            .agent
            .post(self.url.clone())
            .header("content-type", "application/json")
            .body(body);
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, value)
        });
        let response = request
            .send()
            .await
            .map_err(|error| agent::explain(&error))?;
        let (status, retry_after) = (response.status().as_u16(), retry_after(&response));
        let bytes = body_within(response, most_bytes)
            .await
            .map_err(|error| agent::explain(&error))?;
        let bytes =
            bytes.ok_or("the reply is too large (raise the limit with --max-message-size)")?;
        Ok(ApiReply {
            status,
            retry_after,
            body: String::from_utf8_lossy(&bytes).into_owned(),
        })
    }
}

/// None if it is longer, in which case the rest is not read.
pub async fn body_within(
    mut response: reqwest::Response,
    most_bytes: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > most_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// Given in seconds, or as a date.
pub fn retry_after(response: &reqwest::Response) -> Option<Duration> {
    let given = header(response, "retry-after")?;
    let in_seconds = given
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    in_seconds.or_else(|| {
        Some(
            httpdate::parse_http_date(&given)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    })
}

pub fn header(response: &reqwest::Response, name: &str) -> Option<String> {
    response
        .headers()
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}
