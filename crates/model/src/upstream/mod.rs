//! What passed between a server and the stand-in for the web API that it wraps.

mod described;

use std::{borrow::Cow, fmt};

use mcprove_base::{json, redact, secrets, text};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use url::Url;

pub use described::{Breach, BreachKind, Change, ChangeKind, Described, Overflow, PagingRole};

pub type Headers = Vec<(String, String)>;

pub const MADE_UP_TOKEN: &str = "mcprove-made-up-token";
/// A shorter value cannot be told from ordinary text.
const SHORTEST_CREDENTIAL: usize = 8;
const CREDENTIAL_PARAMETERS: [&str; 8] = [
    "key",
    "apikey",
    "api_key",
    "api-key",
    "token",
    "access_token",
    "client_secret",
    "password",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub request: Request,
    pub reply: Reply,
    /// The name of a credential of the request that the server then put into its own answer. Redaction
    /// would hide that from a rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential_shown: Option<String>,
    /// Present if the reply is from the API's description, or from standing stubs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub described: Option<Described>,
}

impl Exchange {
    pub fn new(request: Request, reply: Reply) -> Self {
        Self {
            request,
            reply,
            credential_shown: None,
            described: None,
        }
    }

    pub fn is_sign_in(&self) -> bool {
        self.request.is_sign_in() || self.described.as_ref().is_some_and(|it| it.is_sign_in)
    }

    /// Whether the reply passes for the API's own data, though it is ours.
    pub fn gave_made_up_data(&self) -> bool {
        self.described.is_some() && self.reply.is_success() && !self.is_sign_in()
    }

    pub fn operation(&self) -> Option<&str> {
        self.described.as_ref()?.operation.as_deref()
    }

    pub fn breaches(&self) -> &[Breach] {
        self.described.as_ref().map_or(&[], |it| &it.breaches)
    }

    pub fn changes(&self) -> &[Change] {
        self.described.as_ref().map_or(&[], |it| &it.changes)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    /// Such as `https://api.example.com`.
    pub origin: String,
    /// The path and the query, as they were sent.
    pub target: String,
    /// Their names are in lower case.
    #[serde(serialize_with = "without_credentials")]
    pub headers: Headers,
    #[serde(
        default,
        serialize_with = "as_text",
        deserialize_with = "from_text",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "was", rename_all = "snake_case")]
pub enum Reply {
    Answered {
        status: u16,
        #[serde(serialize_with = "without_credentials")]
        headers: Headers,
        #[serde(serialize_with = "as_text", deserialize_with = "from_text")]
        body: Vec<u8>,
    },
    /// The connection was closed once the request had been read.
    Dropped,
    Silent,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Decoded.
    pub fn query(&self) -> Vec<(String, String)> {
        let (_, query) = self.target.split_once('?').unwrap_or_default();
        url::form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect()
    }

    /// The fields of a body that is a form, decoded.
    pub fn form(&self) -> Vec<(String, String)> {
        match self.is_form() {
            true => url::form_urlencoded::parse(&self.body)
                .into_owned()
                .collect(),
            false => Vec::new(),
        }
    }

    pub fn is_form(&self) -> bool {
        let media_type = self.header("content-type").unwrap_or_default();
        media_type.contains("x-www-form-urlencoded")
    }

    pub fn json(&self) -> Option<Value> {
        json::try_parse(&String::from_utf8_lossy(&self.body))
    }

    /// Whether it asks for a token, and is not yet what a tool is for.
    pub fn is_sign_in(&self) -> bool {
        let path = self.path().trim_end_matches('/');
        let last = path.rsplit('/').next().unwrap_or_default();
        self.method == "POST" && ["token", "access_token", "login", "authenticate"].contains(&last)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(own, _)| own == name)?;
        Some(value)
    }

    pub fn host(&self) -> String {
        let url = Url::parse(&self.origin).ok();
        url.and_then(|url| url.host_str().map(str::to_owned))
            .unwrap_or_default()
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> String {
        let port = Url::parse(&self.origin)
            .ok()
            .and_then(|url| url.port_or_known_default());
        format!("{}:{}", self.host(), port.unwrap_or_default())
    }

    /// The keys and tokens that it carries, each with the name of its header or parameter.
    pub fn credentials(&self) -> Vec<(String, String)> {
        let headers = self
            .headers
            .iter()
            .filter(|(name, _)| is_credential_header(name));
        let without_scheme = |(name, value): &(String, String)| {
            (
                name.clone(),
                value.rsplit(' ').next().unwrap_or_default().to_owned(),
            )
        };
        let parameters = self
            .query()
            .into_iter()
            .filter(|(name, _)| is_credential_parameter(name));
        headers
            .map(without_scheme)
            .chain(parameters)
            .filter(|(_, value)| value.len() >= SHORTEST_CREDENTIAL)
            .collect()
    }
}

pub fn is_credential_header(name: &str) -> bool {
    secrets::is_secret_name(name) && !name.contains("idempot") && name != "sec-websocket-key"
}

pub fn is_credential_parameter(name: &str) -> bool {
    CREDENTIAL_PARAMETERS.contains(&name.to_lowercase().as_str())
}

impl Reply {
    pub fn json(status: u16, body: impl fmt::Display) -> Self {
        Self::Answered {
            status,
            headers: vec![("content-type".into(), "application/json".into())],
            body: body.to_string().into_bytes(),
        }
    }

    /// For a request to sign in.
    pub fn token() -> Self {
        let granted = serde_json::json!({
            "access_token": MADE_UP_TOKEN,
            "token_type": "Bearer",
            "expires_in": 3600,
        });
        Self::json(200, granted)
    }

    pub fn is_success(&self) -> bool {
        matches!(self.status(), Some(200..300))
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Answered { body, .. } => String::from_utf8_lossy(body),
            Self::Dropped | Self::Silent => "".into(),
        }
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Answered { status, .. } => Some(*status),
            Self::Dropped | Self::Silent => None,
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.method, self.origin, self.target)
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answered { status, body, .. } => write!(
                f,
                "HTTP {status} {}",
                text::clip(&String::from_utf8_lossy(body), 200)
            ),
            Self::Dropped => f.write_str("a dropped connection"),
            Self::Silent => f.write_str("silence"),
        }
    }
}

fn without_credentials<S: Serializer>(headers: &Headers, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(headers.iter().map(|(name, value)| {
        (
            name,
            if is_credential_header(name) {
                redact::REDACTED
            } else {
                value
            },
        )
    }))
}

fn as_text<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&String::from_utf8_lossy(bytes))
}

fn from_text<'d, D: Deserializer<'d>>(text: D) -> Result<Vec<u8>, D::Error> {
    String::deserialize(text).map(String::into_bytes)
}
