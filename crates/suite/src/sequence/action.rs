//! What a step does, and the text that its expectations inspect.

use std::{collections::HashMap, sync::Arc, time::Duration};

use mcprove_base::{json, text};
use mcprove_doc::variables::Variables;
use mcprove_model::{ItemKind, arguments, conversation::Conversation, rpc};
use mcprove_wire::{Client, RequestError, Subscription};
use serde_json::{Value, json};

/// The member of `structuredContent` in which the Python SDK puts the text that a tool returns.
pub const WRAPPER: &str = "result";

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Call {
        tool: String,
        args: Value,
    },
    Read(String),
    GetPrompt {
        name: String,
        args: Value,
    },
    List {
        kind: ItemKind,
        cursor: Option<String>,
    },
    Complete(Value),
    Subscribe(String),
    Unsubscribe(String),
    SetLevel(String),
    Request {
        method: String,
        params: Value,
    },
    /// Nothing is sent; only notifications are expected.
    Wait,
    /// The steps in `Step::parallel` are sent at once.
    Parallel,
    /// The server is stopped, and started again on the same state.
    Restart,
    /// A program is run beside the server. Its stdout stands as the answer.
    Run(Vec<String>),
    /// A model is given this task. Its last words stand as the answer.
    Agent(String),
}

/// What came of an action.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Null after a JSON-RPC error.
    pub result: Value,
    pub rpc_error: Option<Value>,
    pub text: String,
    pub took: Duration,
    /// All since the test began.
    pub notifications: Vec<Arc<Value>>,
    /// Where those of this step start.
    pub first_own_notification: usize,
    /// After an `agent` step, all since the test began.
    pub conversations: Vec<Conversation>,
}

impl Observed {
    /// The error is that of a request which got no answer.
    pub fn of(action: &Action, outcome: Result<Value, RequestError>) -> Result<Self, RequestError> {
        match outcome {
            Ok(result) => Ok(Self {
                text: action.text_of(&result),
                result,
                ..Self::default()
            }),
            Err(RequestError::Rpc(error)) => Ok(Self {
                text: json::text(&error["message"]).to_owned(),
                rpc_error: Some(error),
                ..Self::default()
            }),
            Err(error) => Err(error),
        }
    }

    /// Takes as its text what exploring does, which a trial's claims were made about.
    pub fn read_whole(&mut self, variables: &Variables) {
        if self.rpc_error.is_some() {
            return;
        }
        self.text = mcprove_state::answer::Answer::of_result(&self.result).text;
        // Exploring knows a summary by the markers that it lacks, and `{{unique}}` stands for those.
        if let Some(data) = self.result.get("structuredContent").map(Value::to_string) {
            let unique = super::unique::value(variables);
            if data.matches(&unique).count() > self.text.matches(&unique).count() {
                self.text = format!("{}\n{data}", self.text);
            }
        }
    }

    pub fn is_error(&self) -> bool {
        self.result["isError"] == true
    }

    /// The text as JSON: all of it, or else its first line that is.
    pub fn text_json(&self) -> Option<Value> {
        json::try_parse(&self.text).or_else(|| self.text.lines().find_map(json::try_parse))
    }

    /// The object or list in a text that the SDK has wrapped.
    pub fn wrapped_data(&self) -> Option<Value> {
        let structured = &self.result["structuredContent"];
        let text = structured[WRAPPER]
            .as_str()
            .filter(|_| json::members(structured).count() == 1)?;
        json::try_parse(text).filter(|it| it.is_object() || it.is_array())
    }

    /// The structured content, or else the text as JSON.
    pub fn data(&self) -> Option<Value> {
        self.result
            .get("structuredContent")
            .cloned()
            .or_else(|| self.text_json())
    }
}

impl Action {
    /// With placeholders filled in. `tools` lets a number go to a parameter that wants text, and the reverse.
    pub fn filled(&self, variables: &Variables, tools: &[Value]) -> Self {
        let fill = |text: &String| variables.text(text);
        match self {
            Self::Call { tool, args } => {
                let tool = fill(tool);
                let schema = tools
                    .iter()
                    .find(|it| it["name"] == tool)
                    .map_or(&Value::Null, |it| &it["inputSchema"]);
                let args = arguments::filled(args, variables, schema);
                Self::Call { tool, args }
            }
            Self::GetPrompt { name, args } => {
                let as_text = |(key, value): (&String, &Value)| {
                    (key.clone(), variables.text(&json::plain(value)))
                };
                Self::GetPrompt {
                    name: fill(name),
                    args: json::members(args).map(as_text).collect(),
                }
            }
            Self::Read(uri) => Self::Read(fill(uri)),
            Self::List { kind, cursor } => Self::List {
                kind: *kind,
                cursor: cursor.as_ref().map(fill),
            },
            Self::Complete(params) => {
                Self::Complete(json::map_strings(params, &|text| variables.text(text)))
            }
            Self::Subscribe(uri) => Self::Subscribe(fill(uri)),
            Self::Unsubscribe(uri) => Self::Unsubscribe(fill(uri)),
            Self::Request { method, params } => Self::Request {
                method: fill(method),
                params: variables.value(params),
            },
            Self::Run(words) => Self::Run(words.iter().map(fill).collect()),
            Self::Agent(task) => Self::Agent(fill(task)),
            Self::SetLevel(_) | Self::Wait | Self::Parallel | Self::Restart => self.clone(),
        }
    }

    pub fn mentions_fixture(&self) -> bool {
        let with = |folder: &str| self.filled(&Variables::with_fixture(Some(folder.as_ref())), &[]);
        with("one") != with("another")
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Call { tool, .. } => format!("the call of {}", text::quote(tool)),
            Self::Read(uri) => format!("reading {}", text::quote(uri)),
            Self::GetPrompt { name, .. } => format!("the prompt {}", text::quote(name)),
            Self::List { kind, .. } => kind.list_method().to_owned(),
            Self::Complete(_) => "the completion".to_owned(),
            Self::Subscribe(_) => "subscribing".to_owned(),
            Self::Unsubscribe(_) => "unsubscribing".to_owned(),
            Self::SetLevel(_) => "setting the log level".to_owned(),
            Self::Request { method, .. } => method.clone(),
            Self::Wait => "waiting".to_owned(),
            Self::Parallel => "the parallel steps".to_owned(),
            Self::Restart => "the restart".to_owned(),
            Self::Run(words) => format!("the command `{}`", words.join(" ")),
            Self::Agent(_) => "the model's task".to_owned(),
        }
    }

    /// The method and parameters, for an action that is a single request.
    pub fn request(&self) -> Option<(&str, Value)> {
        match self {
            Self::Call { tool, args } => {
                Some(("tools/call", json!({"name": tool, "arguments": args})))
            }
            Self::Read(uri) => Some(("resources/read", json!({"uri": uri}))),
            Self::GetPrompt { name, args } => {
                Some(("prompts/get", json!({"name": name, "arguments": args})))
            }
            Self::Complete(params) => Some(("completion/complete", params.clone())),
            Self::Request { method, params } => Some((method, params.clone())),
            _ => None,
        }
    }

    pub async fn perform(
        &self,
        client: &Client,
        open: &mut HashMap<String, Subscription>,
        patience: Duration,
    ) -> Result<Value, RequestError> {
        if let Some((method, params)) = self.request() {
            return client.request_as(None, method, params, patience).await;
        }
        match self {
            Self::List { kind, cursor } => {
                match client.list(*kind, cursor.as_deref().map(Value::from)).await {
                    (items, None) => Ok(json!({kind.member(): items})),
                    (_, Some(error)) => Err(error),
                }
            }
            Self::Subscribe(uri) => {
                open.insert(uri.clone(), client.subscribe(uri).await?);
                Ok(json!({}))
            }
            Self::Unsubscribe(uri) => {
                let subscription = open
                    .remove(uri)
                    .unwrap_or_else(|| Subscription::Resource(uri.clone()));
                client.unsubscribe(subscription).await.map(|()| json!({}))
            }
            Self::SetLevel(level) => client.set_log_level(level).await.map(|()| json!({})),
            _ => Ok(json!({})),
        }
    }

    /// As mcp-assert flattens each kind of result.
    pub fn text_of(&self, result: &Value) -> String {
        match self {
            Self::Call { .. } | Self::Run(_) | Self::Agent(_) => text_of(ItemKind::Tool, result),
            Self::Read(_) => text_of(ItemKind::Resource, result),
            Self::GetPrompt { .. } => text_of(ItemKind::Prompt, result),
            Self::Complete(_) => {
                let telling = json::members(&result["completion"])
                    .filter(|(_, value)| **value != 0 && **value != false);
                json!({"completion": telling.map(|(key, value)| (key.clone(), value.clone())).collect::<Value>()})
                    .to_string()
            }
            _ => result.to_string(),
        }
    }
}

/// The text of what a tool, a resource or a prompt gave.
pub fn text_of(kind: ItemKind, result: &Value) -> String {
    let parts: Vec<String> = match kind {
        ItemKind::Tool => return rpc::result_text(result),
        ItemKind::Resource | ItemKind::Template => {
            let part = |part: &Value| match part["blob"].as_str() {
                Some(blob) => format!(
                    "<blob mimeType={} len={}>",
                    json!(json::text(&part["mimeType"])),
                    blob.len()
                ),
                None => json::text(&part["text"]).to_owned(),
            };
            json::items(&result["contents"]).iter().map(part).collect()
        }
        ItemKind::Prompt => {
            let description = result
                .get("description")
                .filter(|it| !json::text(it).is_empty());
            let contents = json::items(&result["messages"])
                .iter()
                .map(|message| &message["content"]);
            let said = contents.map(|content| {
                if content["type"] == "text" {
                    &content["text"]
                } else {
                    content
                }
            });
            description
                .into_iter()
                .chain(said)
                .map(|part| json::plain(part).into_owned())
                .collect()
        }
    };
    parts.join("\n")
}
