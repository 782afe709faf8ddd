//! Steps that a person takes one at a time, as in `shell`, and the test that repeats them.

use std::{collections::HashMap, sync::Arc};

use mcprove_base::{json, redact, text};
use mcprove_doc::variables::Variables;
use mcprove_model::{Contract, ItemKind};
use mcprove_suite::{
    hint,
    sequence::action::{Action, Observed},
};
use mcprove_wire::{Client, ConnectError, Connector, RequestError, Session, Subscription};
use serde_json::{Value, json};

use crate::init::expectations;

pub struct Conversation {
    session: Session,
    pub contract: Contract,
    subscriptions: HashMap<String, Subscription>,
    list_changes: Option<Subscription>,
    /// The number of the connection that `contract` was listed on.
    listed_on: Option<u32>,
    done: Vec<(Action, Observed)>,
}

impl Conversation {
    pub fn new(connector: Connector) -> Self {
        Self {
            session: Session::new(connector),
            contract: Contract::default(),
            subscriptions: HashMap::new(),
            list_changes: None,
            listed_on: None,
            done: Vec::new(),
        }
    }

    /// The open connection, or a new one if the server has gone.
    pub async fn client(&mut self) -> Result<Arc<Client>, ConnectError> {
        let client = self.session.connected().await?;
        if self.listed_on != Some(client.conn()) {
            self.subscriptions.clear();
            self.contract = client.contract().await.0;
            self.list_changes = client.follow_lists().await;
            self.listed_on = Some(client.conn());
        }
        Ok(client)
    }

    /// A call whose `KEY=VALUE` arguments are typed as the tool's schema says.
    pub fn call_of(
        &self,
        tool: &str,
        mut args: Value,
        pairs: &[(String, String)],
    ) -> Result<Action, String> {
        let schema = self
            .contract
            .find(ItemKind::Tool, tool)
            .map_or(&Value::Null, |it| &it["inputSchema"]);
        crate::typed::add_to(&mut args, pairs, schema)?;
        Ok(Action::Call {
            tool: tool.to_owned(),
            args,
        })
    }

    /// What may be wrong with a call that failed.
    pub fn hint(&self, action: &Action) -> Option<String> {
        let Action::Call { tool, args } = action else {
            return None;
        };
        hint(tool, args, &self.contract)
    }

    /// Whatever gets an answer becomes a step of the test.
    pub async fn perform(
        &mut self,
        client: &Client,
        action: Action,
    ) -> Result<Observed, RequestError> {
        let fixture = Variables::with_fixture(self.session.connector().host().fixture());
        let (filled, patience) = (action.filled(&fixture, &[]), client.options().timeout);
        let seen = Observed::of(
            &action,
            filled
                .perform(client, &mut self.subscriptions, patience)
                .await,
        )?;
        self.done.push((action, seen.clone()));
        // Nothing reads the transcript, and a shell may stay open for days.
        self.session.connector().recorder().drain();
        Ok(seen)
    }

    /// On the same state.
    pub async fn restart(&mut self) -> Result<Arc<Client>, ConnectError> {
        self.session.close().await;
        if self.session.connector().host().process().is_some() {
            self.done.push((Action::Restart, Observed::default()));
        }
        self.client().await
    }

    pub fn steps_taken(&self) -> usize {
        self.done.len()
    }

    pub fn forget_steps(&mut self) {
        self.done.clear();
    }

    /// A test file that expects the answers that came.
    pub fn as_test(&self, name: &str) -> String {
        let host = self.session.connector().host();
        let mut server = host.spec().clone();
        if host.is_sandboxed() {
            server.sandbox = Some(mcprove_model::server::SandboxMode::Require);
        }
        let mut steps = Value::from(steps(&self.done));
        if let Some(copy) = host.fixture().and_then(|copy| copy.to_str()) {
            steps = json::map_strings(&steps, &|said| said.replace(copy, "{{fixture}}"));
        }
        mcprove_doc::to_yaml(
            &json!({"name": name, "server": server.written(), "steps": redact::value(&steps)}),
        )
    }

    pub async fn end(self) {
        self.session.end().await;
    }
}

/// An id that the server made up, which will be another in the next run.
struct Id {
    value: Value,
    step: usize,
    path: String,
    /// Set once a later step uses it.
    variable: Option<String>,
}

fn steps(done: &[(Action, Observed)]) -> Vec<Value> {
    let (mut steps, mut ids, mut given) = (Vec::<Value>::new(), Vec::<Id>::new(), Vec::new());
    for (action, seen) in done {
        let mut step = written(action);
        if let Some(Value::Object(args)) = step.get_mut("args") {
            for (key, value) in args {
                // A small number is as likely to be a count.
                match ids
                    .iter_mut()
                    .enumerate()
                    .rfind(|(_, id)| id.value == *value && (value.is_string() || is_id_name(key)))
                {
                    Some((number, id)) => {
                        let variable = id.variable.get_or_insert(format!("id{}", number + 1));
                        steps[id.step]["capture"][&*variable] = id.path.clone().into();
                        *value = format!("{{{{{variable}}}}}").into();
                    }
                    None => given.push(value.clone()),
                }
            }
        }
        json::each_leaf(&seen.data().unwrap_or_default(), &mut |pointer, value| {
            let is_new = !given.contains(value) && !ids.iter().any(|id| id.value == *value);
            let is_named_so = json::segments(pointer)
                .next_back()
                .is_some_and(|name| is_id_name(&name));
            if is_new && is_named_so && (value.is_number() || !json::text(value).is_empty()) {
                ids.push(Id {
                    value: value.clone(),
                    step: steps.len(),
                    path: json::dotted(pointer),
                    variable: None,
                });
            }
        });
        if let Some(expect) = expected(action, seen, &ids) {
            step["expect"] = expect;
        }
        steps.push(step);
    }
    steps
}

fn is_id_name(name: &str) -> bool {
    text::has_word(name, &["id", "uuid", "cursor", "handle"])
}

fn written(action: &Action) -> Value {
    match action {
        Action::Call { tool, args } => json!({"tool": tool, "args": args}),
        Action::GetPrompt { name, args } => json!({"prompt": name, "args": args}),
        Action::Request { method, params } => json!({"request": method, "args": params}),
        Action::Read(uri) => json!({"read": uri}),
        Action::Subscribe(uri) => json!({"subscribe": uri}),
        Action::Unsubscribe(uri) => json!({"unsubscribe": uri}),
        Action::SetLevel(level) => json!({"set_level": level}),
        _ => json!({"restart": true}),
    }
}

fn expected(action: &Action, seen: &Observed, ids: &[Id]) -> Option<Value> {
    let kind = match action {
        _ if seen.rpc_error.is_some() => {
            return Some(json!({"rpc_error": seen.rpc_error.as_ref()?["code"]}));
        }
        _ if seen.is_error() => return Some(json!({"is_error": true})),
        Action::Call { .. } => ItemKind::Tool,
        Action::Read(_) => ItemKind::Resource,
        Action::GetPrompt { .. } => ItemKind::Prompt,
        _ => return None,
    };
    // `init` asks twice to learn what varies. A call may write, so here the second answer is imagined.
    let made_up = || {
        ids.iter()
            .filter_map(|id| id.value.as_str())
            .filter(|id| id.len() > 3)
    };
    let with_other_ids =
        |said: &str| made_up().fold(said.to_owned(), |said, id| said.replace(id, "another"));
    Some(expectations(
        kind,
        &seen.result,
        &json::map_strings(&seen.result, &with_other_ids),
    ))
}
