//! The ways to reach a model: two HTTP APIs, and a command.

use std::{path::Path, time::Duration};

use mcprove_base::{json, redact, text};
use mcprove_model::target::{Launch, is_loopback, is_url, split_command};
use mcprove_suite::agent::Chat;
use mcprove_wire::{Api, ApiReply};
use serde_json::{Value, json};
use url::Url;

use super::tool_use;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Anthropic,
    OpenAi,
}

pub enum Provider {
    Api {
        api: Api,
        dialect: Dialect,
        model: String,
        base: Url,
    },
    Command(Launch),
}

/// What one request asks for.
pub struct Prompt<'p> {
    pub system: &'p str,
    pub user: &'p str,
    /// An API gets this in place of `user`.
    pub chat: Option<&'p Chat<'p>>,
    /// None where the provider has refused to be given one.
    pub schema: Option<&'p Value>,
    pub is_strict: bool,
    pub most_tokens: usize,
    /// OpenAI has renamed the limit, and many that copy its API have not.
    pub uses_new_limit: bool,
}

#[derive(Clone)]
pub struct Said {
    /// The error is why it is not a whole answer.
    pub text: Result<String, String>,
    pub tokens: Option<(usize, usize)>,
    /// All that an API sent.
    pub whole: Value,
}

pub enum Setback {
    /// It may work later, perhaps after this long.
    Busy(String, Option<Duration>),
    /// This request was refused.
    Refused(String),
    /// Any other would be too.
    Hopeless(String),
}

impl std::str::FromStr for Dialect {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "anthropic" => Ok(Self::Anthropic),
            "openai" => Ok(Self::OpenAi),
            _ => Err("the providers are anthropic and openai; for any compatible API, add --llm-base-url".into()),
        }
    }
}

impl Dialect {
    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
        }
    }
}

impl Provider {
    /// Without `key`, the provider's usual variable gives it.
    pub fn api(
        dialect: Dialect,
        model: &str,
        base_url: Option<&str>,
        key: Option<String>,
        ca_cert: Option<&Path>,
    ) -> Result<Self, String> {
        let variable = dialect.key_variable();
        let (usual, path) = match dialect {
            Dialect::Anthropic => ("https://api.anthropic.com", "messages"),
            Dialect::OpenAi => ("https://api.openai.com", "chat/completions"),
        };
        let given = base_url.unwrap_or(usual);
        let base = match Url::parse(given) {
            Ok(base) if is_url(given) => base,
            _ => return Err("--llm-base-url must be an http:// or https:// URL".into()),
        };
        let key = key
            .or(std::env::var(variable).ok())
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty());
        match &key {
            None if base_url.is_none() => return Err(format!("set {variable} in the environment")),
            Some(_) if base.scheme() == "http" && !is_loopback(&base) => {
                return Err(format!(
                    "{variable} would travel without TLS; use an https:// URL, or unset it"
                ));
            }
            _ => key.iter().for_each(|key| redact::protect(key)),
        }
        // Anthropic's base URLs are written without the version, and OpenAI's with it.
        let (mut url, prefix) = (base.clone(), base.path().trim_end_matches('/'));
        let lacks_version =
            prefix.is_empty() || (dialect == Dialect::Anthropic && !prefix.ends_with("/v1"));
        url.set_path(&format!(
            "{prefix}{}/{path}",
            if lacks_version { "/v1" } else { "" }
        ));
        let headers = match dialect {
            Dialect::Anthropic => key
                .map(|key| ("x-api-key", key))
                .into_iter()
                .chain([("anthropic-version", "2023-06-01".into())])
                .collect(),
            Dialect::OpenAi => key
                .map(|key| ("authorization", format!("Bearer {key}")))
                .into_iter()
                .collect(),
        };
        Ok(Self::Api {
            api: Api::new(url, headers, ca_cert)?,
            dialect,
            model: model.to_owned(),
            base,
        })
    }

    pub fn command(line: &str) -> Result<Self, String> {
        let mut args = split_command(line)?;
        let program = (!args.is_empty())
            .then(|| args.remove(0))
            .ok_or("--llm-command is empty")?;
        // It will run in another folder.
        let program = match std::path::absolute(&program) {
            Ok(path) if program.contains(['/', '\\']) => path.to_string_lossy().into(),
            _ => program,
        };
        Ok(Self::Command(Launch {
            program,
            args,
            ..Launch::default()
        }))
    }

    /// For people to read.
    pub fn name(&self) -> String {
        match self {
            Self::Api { model, .. } => model.clone(),
            Self::Command(launch) => Path::new(&launch.program)
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        }
    }

    /// Differs wherever the answers could.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Api {
                dialect,
                model,
                base,
                ..
            } => format!("{dialect:?} {base} {model}"),
            Self::Command(launch) => format!("{} {:?}", launch.program, launch.args),
        }
    }

    pub(super) fn dialect(&self) -> Option<Dialect> {
        match self {
            Self::Api { dialect, .. } => Some(*dialect),
            Self::Command(_) => None,
        }
    }

    pub(super) fn prefers_new_limit(&self) -> bool {
        matches!(self, Self::Api { base, .. } if base.host_str() == Some("api.openai.com"))
    }

    pub(super) async fn send(
        &self,
        prompt: &Prompt<'_>,
        patience: Duration,
        most_bytes: usize,
    ) -> Result<Said, Setback> {
        let (api, dialect, model) = match self {
            Self::Api {
                api,
                dialect,
                model,
                ..
            } => (api, dialect, model),
            Self::Command(launch) => return Self::run(launch, prompt, patience).await,
        };
        let posted = tokio::time::timeout(
            patience,
            api.post(json::compact(&body(*dialect, model, prompt)), most_bytes),
        );
        let late = |_| {
            Setback::Refused(format!(
                "no reply in {} (allow more with --llm-timeout)",
                text::duration(patience)
            ))
        };
        let ApiReply {
            status,
            retry_after,
            body,
        } = posted
            .await
            .map_err(late)?
            .map_err(|cause| Setback::Busy(cause, None))?;
        let reply = json::try_parse(&body).unwrap_or_default();
        let said = [&reply["error"]["message"], &reply["error"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or(&body);
        let why = || format!("HTTP {status} {}", text::clip(said.trim(), 200));
        match status {
            200..=299 => Ok(read(*dialect, reply)),
            429 if reply["error"]["code"] == "insufficient_quota" => Err(Setback::Hopeless(why())),
            400 if said.contains("credit balance") => Err(Setback::Hopeless(why())),
            // An overloaded provider stays so for longer than the usual pauses last.
            529 => Err(Setback::Busy(
                why(),
                retry_after.or(Some(Duration::from_secs(15))),
            )),
            408 | 409 | 429 | 500.. => Err(Setback::Busy(why(), retry_after)),
            300..=399 | 401..=405 => Err(Setback::Hopeless(why())),
            _ => Err(Setback::Refused(why())),
        }
    }

    /// An agent's CLI may act on what it reads, so it gets an empty folder to be in.
    async fn run(
        launch: &Launch,
        prompt: &Prompt<'_>,
        patience: Duration,
    ) -> Result<Said, Setback> {
        let folder = tempfile::Builder::new()
            .prefix("mcprove-llm-")
            .tempdir()
            .map_err(|it| Setback::Hopeless(it.to_string()))?;
        let whole = format!("{}\n\n{}", prompt.system, prompt.user);
        let args: Vec<String> = launch
            .args
            .iter()
            .map(|arg| {
                if arg == "{prompt}" {
                    whole.clone()
                } else {
                    arg.clone()
                }
            })
            .collect();
        let input = if args == launch.args {
            whole.as_bytes()
        } else {
            b""
        };
        let launch = Launch {
            args,
            cwd: Some(folder.path().to_owned()),
            ..launch.clone()
        };
        let output = mcprove_host::capture_command(&launch, input, patience)
            .await
            .map_err(Setback::Refused)?;
        match output.failure {
            Some(status) => Err(Setback::Refused(format!(
                "{status} {}",
                text::last_lines(&output.stderr, 1)
            ))),
            None => Ok(Said {
                text: Ok(output.stdout),
                tokens: None,
                whole: Value::Null,
            }),
        }
    }
}

/// It sets no temperature, which several current models refuse.
fn body(dialect: Dialect, model: &str, prompt: &Prompt) -> Value {
    let mut messages = match prompt.chat {
        Some(chat) => tool_use::messages(dialect, chat),
        None => vec![json!({"role": "user", "content": prompt.user})],
    };
    let mut body = match dialect {
        Dialect::Anthropic => {
            let body = json!({"model": model, "max_tokens": prompt.most_tokens, "system": prompt.system, "messages": messages});
            let format = prompt
                .schema
                .map(|schema| json!({"format": {"type": "json_schema", "schema": schema}}));
            json::with(&body, "/output_config", format)
        }
        Dialect::OpenAi => {
            let limit = if prompt.uses_new_limit {
                "max_completion_tokens"
            } else {
                "max_tokens"
            };
            messages.insert(0, json!({"role": "system", "content": prompt.system}));
            let body = json!({"model": model, limit: prompt.most_tokens, "messages": messages});
            let format = |schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": prompt.is_strict, "schema": schema}});
            json::with(&body, "/response_format", prompt.schema.map(format))
        }
    };
    // An empty list is refused.
    if let Some(chat) = prompt.chat.filter(|it| !it.offer.tools.is_empty()) {
        body["tools"] = tool_use::tools(dialect, chat.offer);
    }
    body
}

fn read(dialect: Dialect, reply: Value) -> Said {
    let (text, stop, counts) = match dialect {
        Dialect::Anthropic => {
            let blocks = json::items(&reply["content"])
                .iter()
                .filter(|block| block["type"] == "text");
            (
                blocks.map(|block| json::text(&block["text"])).collect(),
                json::text(&reply["stop_reason"]),
                ["input_tokens", "output_tokens"],
            )
        }
        Dialect::OpenAi => {
            let (choice, message) = (&reply["choices"][0], &reply["choices"][0]["message"]);
            let stop = if json::text(&message["refusal"]).is_empty() {
                json::text(&choice["finish_reason"])
            } else {
                "refusal"
            };
            (
                json::text(&message["content"]).to_owned(),
                stop,
                ["prompt_tokens", "completion_tokens"],
            )
        }
    };
    let [input, output] =
        counts.map(|key| reply["usage"][key].as_u64().map(|count| count as usize));
    let text = match stop {
        "max_tokens" | "length" => {
            Err("the reply was cut off (allow more with --llm-max-tokens)".into())
        }
        "model_context_window_exceeded" => Err("the question is too long for the model".into()),
        "refusal" | "content_filter" => Err("the model declined to answer".into()),
        _ => Ok(text),
    };
    Said {
        text,
        tokens: input.zip(output),
        whole: reply,
    }
}
