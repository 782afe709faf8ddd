//! The bridge's methods on one server.

use std::{sync::Arc, time::Duration};

use mcprove_base::{json, text};
use mcprove_doc::Node;
use mcprove_model::{ItemKind, report::millis, rpc, server::ClientCapabilities, upstream};
use mcprove_runner::{
    evals::Models,
    live::{Live, UpstreamStubs},
};
use mcprove_suite::sequence::action::{Action, Observed};
use mcprove_wire::{Client, RequestError};
use serde_json::{Value, json};

use super::{
    Callbacks, Failure, agent,
    options::{Options, tree_of},
    runs,
};

pub struct Connection {
    live: Live,
    /// A fault in their settings matters only to a test that gives one a task.
    models: Result<Models, String>,
    strict: bool,
}

impl Connection {
    /// Starts nothing yet.
    pub fn new(
        params: &Value,
        callbacks: &Callbacks,
    ) -> Result<(Self, Option<UpstreamStubs>), Failure> {
        let tree = tree_of(params)?;
        let (options, fields) =
            Options::read(&tree, &["upstream", "callbacks", "handshake", "llm"])?;
        let (mut server, mut config) = (options.server()?, options.config);
        let capabilities = fields.read_or_default("callbacks", Node::strings)?;
        let offered = &mut server.client_capabilities;
        // These results are never given. They have the capability declared.
        for capability in &capabilities {
            match capability.as_str() {
                "sampling" => offered.sampling = Some(Value::Null),
                _ => offered.elicitation = Some(ClientCapabilities::accepted(Value::Null)),
            }
        }
        config.settings.wire.asker = Some(callbacks.asker(capabilities));
        config.settings.wire.shakes_hands = fields.read_or_default("handshake", Node::boolean)?;
        let stubs = fields.read("upstream", UpstreamStubs::read)?;
        let model = agent::model_in(fields)?;
        server.withheld.extend(model.key_variables());
        let models = Models::new(Some(&model), &config.settings);
        let live = Live::new(server, config.settings, stubs.is_some())?;
        Ok((
            Self {
                live,
                models,
                strict: config.strict,
            },
            stubs,
        ))
    }

    pub async fn open(&self, stubs: Option<UpstreamStubs>) -> Result<Value, Failure> {
        if let Some(stubs) = stubs {
            self.stub_upstream(stubs).await?;
        }
        let client = self.live.start().await.map_err(Failure::of_connecting)?;
        let (introduction, host) = (client.introduction(), self.live.connector().host());
        Ok(json!({
            "protocol": client.revision(),
            "capabilities": client.capabilities(),
            "info": introduction.info,
            "instructions": introduction.instructions,
            "sandboxed": host.is_sandboxed(),
            "fixture": host.fixture().map(|copy| copy.to_string_lossy()),
        }))
    }

    pub async fn close(&self) {
        if let Some(client) = self.live.client() {
            client.close().await;
        }
    }

    async fn stub_upstream(&self, stubs: UpstreamStubs) -> Result<Value, Failure> {
        if !self
            .live
            .stub_upstream(stubs)
            .await
            .map_err(Failure::of_connecting)?
        {
            return Err("this server has no stand-in upstream; connect with `upstream`, if only an empty list".to_owned().into());
        }
        Ok(Value::Null)
    }

    pub async fn answer(&self, method: &str, params: &Value) -> Result<Value, Failure> {
        let client = self
            .live
            .client()
            .ok_or_else(|| Failure::connection("there is no connection"))?;
        let patience = params["timeout"]
            .as_str()
            .map(text::parse_duration)
            .transpose()?;
        if let Some(action) = action_of(method, params)? {
            let client = self.of_user(&client, params).await?;
            return self.perform(&client, &action, patience).await;
        }
        match method {
            "agent" => {
                let (client, task) = (
                    self.of_user(&client, params).await?,
                    agent::task_in(params)?,
                );
                let models = self.models.as_ref().map_err(String::clone)?;
                let conversing = self.live.converse(&client, models, &task, patience);
                let (model, conversation) = Box::pin(conversing).await?;
                self.require_stubs_matched()?;
                agent::result_of(&model, &conversation)
            }
            "notifications" => Ok(json!(client.notifications(0))),
            "notification" => await_notification(&client, params, patience).await,
            "restart" if client.pid().is_none() => Err(
                "a server at a URL cannot be restarted; give its command, or `start`"
                    .to_owned()
                    .into(),
            ),
            "restart" => Box::pin(self.open(None)).await,
            "upstream" => {
                self.stub_upstream(UpstreamStubs::read(&tree_of(&params["stubs"])?)?)
                    .await
            }
            "stderr" => Ok(client.stderr().into()),
            "log" => Ok(runs::log(&self.live.transcript(), &client.stderr()).into()),
            "report" => Ok(runs::as_json(
                &Box::pin(self.live.report(self.strict)).await,
            )),
            _ => Err(Failure::unknown(method)),
        }
    }

    async fn of_user(&self, client: &Arc<Client>, params: &Value) -> Result<Arc<Client>, Failure> {
        let user = params["as"].as_str();
        if let Some(name) = user {
            self.live.connector().host().spec().identity(name)?;
        }
        client.as_user(user).await.map_err(Failure::of_connecting)
    }

    fn require_stubs_matched(&self) -> Result<(), Failure> {
        match &self.live.take_unmatched()[..] {
            [] => Ok(()),
            unmatched => Err(Failure::assertion(&unmatched.join("\n"))),
        }
    }

    async fn perform(
        &self,
        client: &Arc<Client>,
        action: &Action,
        patience: Option<Duration>,
    ) -> Result<Value, Failure> {
        let outcome = self.live.perform(client, action, patience).await;
        self.require_stubs_matched()?;
        let failure = |error| Failure::of_request(&action.describe(), error);
        let mut seen = outcome.map_err(|error| failure(error).with_stderr(&client.stderr()))?;
        if let Some(error) = seen.rpc_error {
            return Err(failure(RequestError::Rpc(error)));
        }
        Ok(match action {
            Action::Call { .. } | Action::Read(_) | Action::GetPrompt { .. } => {
                answer_of(seen, client)
            }
            Action::List { kind, .. } => seen.result[kind.member()].take(),
            _ => seen.result,
        })
    }
}

fn action_of(method: &str, params: &Value) -> Result<Option<Action>, Failure> {
    let name = json::text(json::get(params, "name")).to_owned();
    let args = || {
        json::find(params, "args")
            .filter(|args| !args.is_null())
            .cloned()
            .unwrap_or(json!({}))
    };
    let list = |kind| Action::List { kind, cursor: None };
    Ok(Some(match method {
        "call" => Action::Call {
            tool: name,
            args: args(),
        },
        "read" => Action::Read(name),
        "prompt" => Action::GetPrompt { name, args: args() },
        "tools" => list(ItemKind::Tool),
        "resources" => list(ItemKind::Resource),
        "templates" => list(ItemKind::Template),
        "prompts" => list(ItemKind::Prompt),
        "subscribe" => Action::Subscribe(name),
        "unsubscribe" => Action::Unsubscribe(name),
        "set_log_level" => Action::SetLevel(rpc::parse_log_level(&name)?),
        "request" => Action::Request {
            method: name,
            params: args(),
        },
        _ => return Ok(None),
    }))
}

fn answer_of(seen: Observed, client: &Client) -> Value {
    json::object([
        ("json", seen.data().unwrap_or_default()),
        ("is_error", seen.is_error().into()),
        ("duration_ms", millis(seen.took).into()),
        ("effects", json!(client.latest_effects())),
        (
            "upstream",
            client.latest_upstream().iter().map(request_of).collect(),
        ),
        ("frame", client.unrounded_frame(&seen.result).into()),
        ("text", seen.text.into()),
        ("result", seen.result),
    ])
}

/// With its credentials, which a transcript would leave out.
fn request_of(upstream::Exchange { request, .. }: &upstream::Exchange) -> Value {
    let query = request
        .target
        .split_once('?')
        .map_or("", |(_, query)| query);
    let body = String::from_utf8_lossy(&request.body);
    json!({
        "method": request.method,
        "origin": request.origin,
        "path": request.path(),
        "query": url::form_urlencoded::parse(query.as_bytes()).into_owned().collect::<Value>(),
        "headers": request.headers.iter().cloned().collect::<Value>(),
        "json": json::try_parse(&body),
        "body": body,
    })
}

async fn await_notification(
    client: &Client,
    params: &Value,
    patience: Option<Duration>,
) -> Result<Value, Failure> {
    let (method, from) = (
        json::text(&params["name"]),
        params["from"].as_u64().unwrap_or_default() as usize,
    );
    let patience = patience.unwrap_or(client.options().timeout);
    match Live::notification(client, method, from, patience).await {
        Some((place, notification)) => Ok(json!({"place": place, "notification": notification})),
        None if client.is_open() => Err(Failure::timeout(&format!(
            "no {method} came within {}",
            text::duration(patience)
        ))),
        None => Err(
            Failure::connection(&format!("the connection ended before {method} came"))
                .with_stderr(&client.stderr()),
        ),
    }
}
