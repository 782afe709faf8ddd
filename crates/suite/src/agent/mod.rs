//! The `agent` step: a model gets a task and the server's tools, and works until it answers.
//!
//! The replies come from a [`Speaker`], which the `ai` crate has, or from a [`Replay`]. Either way
//! the calls go to the live server, past the caller's [`Policy`].

pub mod checks;
mod likeness;
mod recording;
pub mod slips;
pub(crate) mod trials;

use std::time::Duration;

use futures_util::future::BoxFuture;
use mcprove_base::{json, redact, text};
use mcprove_doc::variables::Variables;
use mcprove_host::Host;
use mcprove_model::{
    ItemKind, contract,
    conversation::{CallOutcome, Conversation, Stop, StopCause, ToolCall, Turn},
    rpc,
    server::SandboxMode,
};
use mcprove_wire::{Client, RequestError};
use serde_json::{Value, json};

pub use recording::{Recording, Replay};

const ROLE: &str = "You are an assistant with tools. Do what the user asks, using the tools where they help, and then \
    give your answer. The user cannot be asked anything meanwhile.";
const USUAL_MOST_CALLS: usize = 30;
/// A longer answer is cut, as clients do.
const ANSWER_CHARS: usize = 100_000;

/// A model that can call tools.
pub trait Speaker: Sync {
    fn name(&self) -> String;

    /// Its next reply, with calls that are yet to be made. The error says why there is none.
    fn reply<'s>(&'s self, chat: &'s Chat<'s>) -> BoxFuture<'s, Result<Turn, String>>;
}

/// All that a model is shown.
pub struct Chat<'c> {
    pub offer: &'c Offer,
    /// The last is the one under way.
    pub conversations: &'c [Conversation],
    /// Tells repeats apart in a cache.
    pub trial: usize,
}

/// What a model is told before any task, with secrets redacted.
#[derive(Clone, Default)]
pub struct Offer {
    pub system: String,
    /// Each with its name, description and input schema.
    pub tools: Vec<Value>,
}

impl Offer {
    pub fn new(role: Option<&str>, instructions: Option<&str>, listed: &[Value]) -> Self {
        let mut system = role.unwrap_or(ROLE).to_owned();
        if let Some(instructions) = instructions.filter(|it| !it.trim().is_empty()) {
            system += &format!("\n\nThe server of the tools says of itself:\n{instructions}");
        }
        let mut tools: Vec<Value> = Vec::new();
        for tool in listed {
            if tool["name"].is_string() && tools.iter().all(|it| it["name"] != tool["name"]) {
                tools.push(redact::value(&json!({
                    "name": tool["name"],
                    "description": json::text(&tool["description"]),
                    "inputSchema": tool["inputSchema"],
                })));
            }
        }
        Self {
            system: redact::text(&system),
            tools,
        }
    }
}

/// Whether a model's call may be sent to a server with these tools. The error says why not.
pub type Policy<'p> = dyn Fn(&Host, &[Value], &ToolCall) -> Result<(), String> + Sync + 'p;

/// What the `agent` steps of a run need from whoever asks for it.
pub struct Agents<'a> {
    /// With none, recordings are replayed.
    pub models: Vec<&'a dyn Speaker>,
    pub policy: &'a Policy<'a>,
    /// For a server that names no mode.
    pub sandbox: SandboxMode,
    /// The variables that hold the models' keys.
    pub withheld: Vec<String>,
}

/// What a file in another tool's format says about all of its tasks.
#[derive(Clone, Debug, Default)]
pub struct Manner {
    /// In place of our own system prompt.
    pub role: Option<String>,
    pub most_calls: Option<usize>,
    pub restraint: Option<Restraint>,
}

/// Tools that the model sees, but is refused.
#[derive(Clone, Debug)]
pub struct Restraint {
    pub denied: Vec<String>,
    pub exempt: Vec<String>,
    /// Otherwise, only those that are marked destructive are refused.
    pub only_reads: bool,
}

impl Restraint {
    fn refuses(&self, tool: &Value) -> bool {
        let is_among = |names: &[String]| names.iter().any(|name| tool["name"] == *name);
        let is_risky = match self.only_reads {
            true => !contract::is_read_only(tool),
            false => tool["annotations"]["destructiveHint"] == true,
        };
        is_among(&self.denied) || (is_risky && !is_among(&self.exempt))
    }
}

/// A conversation that goes beyond these is stopped.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    pub calls: Option<usize>,
    pub tokens: Option<usize>,
}

pub enum Voice<'v> {
    Model(&'v dyn Speaker),
    Replay(Replay),
}

/// The server that a task is done on.
pub struct Stage<'s> {
    pub client: &'s Client,
    pub host: &'s Host,
    pub variables: &'s Variables,
    /// For each call.
    pub patience: Duration,
}

/// One model at work on one server. It remembers its earlier tasks.
pub struct Agent<'a> {
    voice: Voice<'a>,
    policy: &'a Policy<'a>,
    manner: &'a Manner,
    trial: usize,
    /// As the server listed them for the latest task.
    pub tools: Vec<Value>,
    pub conversations: Vec<Conversation>,
    pub recording: Recording,
    /// A call was sent to a server that has no sandbox.
    pub made_real_calls: bool,
}

impl<'a> Agent<'a> {
    pub fn new(voice: Voice<'a>, policy: &'a Policy<'a>, manner: &'a Manner, trial: usize) -> Self {
        let model = match &voice {
            Voice::Model(model) => model.name(),
            Voice::Replay(replay) => replay.model(),
        };
        Self {
            voice,
            policy,
            manner,
            trial,
            tools: Vec::new(),
            conversations: Vec::new(),
            recording: Recording::of(model),
            made_real_calls: false,
        }
    }

    pub fn is_replay(&self) -> bool {
        matches!(self.voice, Voice::Replay(_))
    }

    /// Adds a conversation, and says why it has no answer, if so.
    pub async fn work(&mut self, task: &str, bounds: Bounds, stage: &Stage<'_>) -> Option<Stop> {
        self.conversations.push(Conversation::of(task));
        let stop = self.converse(bounds, stage).await.err();
        self.current().stop.clone_from(&stop);
        stop
    }

    fn current(&mut self) -> &mut Conversation {
        let last = self.conversations.last_mut();
        last.expect("`work` begins one")
    }

    async fn converse(&mut self, bounds: Bounds, stage: &Stage<'_>) -> Result<(), Stop> {
        let offer = self.offer(stage.client).await?;
        let task = self.current().task.clone();
        if let Voice::Replay(replay) = &mut self.voice {
            replay.begin(&task, &offer, stage.variables)?;
        }
        let most_calls = bounds.calls.or(self.manner.most_calls);
        let most_calls = most_calls.unwrap_or(USUAL_MOST_CALLS);
        loop {
            let mut turn = self.next_turn(&offer).await?;
            let is_last = turn.calls.is_empty();
            let calls = self.current().calls().count() + turn.calls.len();
            let tokens = self.current().tokens().saturating_add(turn.tokens);
            let made = match bounds.tokens.filter(|most| tokens > *most) {
                Some(most) => Err(StopCause::Bound.because(format!(
                    "it was stopped at {tokens} tokens, as max_tokens is {most}"
                ))),
                None if calls > most_calls => Err(StopCause::Bound.because(format!(
                    "it was stopped at a call of {}, as max_calls is {most_calls}",
                    text::quote(turn.calls.last().map_or("", |it| &it.tool))
                ))),
                None => self.make_calls(&mut turn, stage).await,
            };
            self.current().turns.push(turn);
            made?;
            if is_last {
                let finished = self.current().clone();
                self.recording.add(&finished, &offer, stage.variables);
                return Ok(());
            }
        }
    }

    async fn offer(&mut self, client: &Client) -> Result<Offer, Stop> {
        let (tools, failure) = client.list(ItemKind::Tool, None).await;
        if let Some(error) = failure {
            return Err(StopCause::Server.because(format!("tools/list failed: {error}")));
        }
        self.tools = tools;
        let (role, instructions) = (&self.manner.role, client.introduction().instructions);
        Ok(Offer::new(
            role.as_deref(),
            instructions.as_deref(),
            &self.tools,
        ))
    }

    async fn next_turn(&mut self, offer: &Offer) -> Result<Turn, Stop> {
        match &mut self.voice {
            Voice::Replay(replay) => replay.next_turn(),
            Voice::Model(model) => {
                let chat = Chat {
                    offer,
                    conversations: &self.conversations,
                    trial: self.trial,
                };
                let reply = model.reply(&chat).await;
                reply.map_err(|why| StopCause::Provider.because(why))
            }
        }
    }

    /// One after another, so that a replay finds the same.
    async fn make_calls(&mut self, turn: &mut Turn, stage: &Stage<'_>) -> Result<(), Stop> {
        for call in &mut turn.calls {
            self.make(call, stage).await?;
            if let Voice::Replay(replay) = &mut self.voice {
                replay.compare(call, stage.variables)?;
            }
        }
        Ok(())
    }

    async fn make(&mut self, call: &mut ToolCall, stage: &Stage<'_>) -> Result<(), Stop> {
        if let Some((outcome, answer)) = self.own_answer(call) {
            (call.outcome, call.answer) = (outcome, answer.to_owned());
            return Ok(());
        }
        (self.policy)(stage.host, &self.tools, call)
            .map_err(|why| StopCause::NotAllowed.because(why))?;
        self.made_real_calls |= !stage.host.is_sandboxed();
        let params = json!({"name": call.tool, "arguments": call.arguments});
        let request = stage
            .client
            .request_as(None, "tools/call", params, stage.patience);
        call.outcome = CallOutcome::Failed;
        let answer = match request.await {
            Ok(result) => {
                if result["isError"] != true {
                    call.outcome = CallOutcome::Answered;
                }
                text_for_model(&result)
            }
            Err(RequestError::Rpc(error)) => format!("Error {}", rpc::describe_error(&error)),
            Err(error) => {
                let tool = text::quote(&call.tool);
                return Err(
                    StopCause::Server.because(format!("its call of {tool} failed: {error}"))
                );
            }
        };
        call.answer = text::clip(&answer, ANSWER_CHARS);
        Ok(())
    }

    /// For a call that is not sent. The model is told, and may try again.
    fn own_answer(&self, call: &ToolCall) -> Option<(CallOutcome, &'static str)> {
        let Some(tool) = self.tools.iter().find(|it| it["name"] == call.tool) else {
            return Some((CallOutcome::Invalid, "Error: there is no such tool."));
        };
        let mut restraint = self.manner.restraint.iter();
        if !call.arguments.is_object() {
            let answer = "Error: the arguments are not a valid JSON object.";
            Some((CallOutcome::Invalid, answer))
        } else if restraint.any(|it| it.refuses(tool)) {
            Some((CallOutcome::NotMade, "Error: this tool may not be used."))
        } else {
            None
        }
    }
}

/// Pictures and sounds are only named.
fn text_for_model(result: &Value) -> String {
    let others = json::items(&result["content"])
        .iter()
        .filter(|block| block["type"] != "text")
        .map(|block| match block["resource"]["text"].as_str() {
            Some(text) => text.to_owned(),
            None if block["type"] == "resource_link" => block.to_string(),
            None => format!("[{}]", json::text(&block["type"])),
        });
    let parts = std::iter::once(rpc::result_text(result)).chain(others);
    Vec::from_iter(parts.filter(|it| !it.is_empty())).join("\n")
}
