//! One server that a test in another language drives, a request at a time or many at once.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use mcprove_base::{files, lock};
use mcprove_doc::{Node, Parsed, variables::Variables};
use mcprove_model::{
    Recorder, Report, ServerSpec, Transcript, conversation::Conversation, report::Command,
    server::SandboxMode,
};
use mcprove_suite::{
    agent::{Agent, Bounds, Manner, Recording, Replay, Stage, Voice},
    sequence::action::{Action, Observed},
    upstream::{Player, Stub, Unmatched},
};
use mcprove_wire::{Client, ConnectError, Connector, RequestError, Subscription};
use serde_json::Value;

use crate::{
    Settings,
    evals::{self, Models},
    suites, verdict,
};

/// A server that declares changing lists but never acknowledges the listener must not hold up a test.
const TIME_TO_ACKNOWLEDGE: Duration = Duration::from_secs(2);

/// Stubs for the web API that the server wraps.
pub struct UpstreamStubs(Vec<Stub>);

impl UpstreamStubs {
    pub fn read(list: &Node) -> Parsed<Self> {
        list.each(Stub::read).map(Self)
    }
}

/// What a model is to do.
pub struct Task {
    pub words: String,
    pub bounds: Bounds,
    /// It is replayed where there is no model.
    pub recording: Option<PathBuf>,
    /// The recording is made anew.
    pub record: bool,
}

pub struct Live {
    connector: Connector,
    settings: Settings,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    client: Option<Arc<Client>>,
    player: Option<Arc<Player>>,
    subscriptions: HashMap<String, Subscription>,
    list_changes: Option<Subscription>,
}

impl Live {
    /// Starts nothing yet. The error is a fault in the spec.
    pub fn new(
        mut server: ServerSpec,
        settings: Settings,
        has_upstream: bool,
    ) -> Result<Self, String> {
        if has_upstream && !server.is_ours_to_start() {
            return Err(
                "`upstream` needs a server that mcprove starts; give its command, or `start`"
                    .into(),
            );
        }
        server.stand_in |= has_upstream;
        // Outside the sandbox, a server that is not told of the stand-in would reach the real service.
        if server.stand_in && !server.mentions_upstream() {
            server.sandbox = Some(SandboxMode::Require);
        }
        Ok(Self {
            connector: Connector::new(&server, settings.wire.clone(), Recorder::default())?,
            settings,
            state: Mutex::default(),
        })
    }

    pub fn connector(&self) -> &Connector {
        &self.connector
    }

    /// Says whether the server has a stand-in, which then answers from these stubs alone.
    pub async fn stub_upstream(&self, stubs: UpstreamStubs) -> Result<bool, ConnectError> {
        let Some(upstream) = self.connector.prepare().await? else {
            return Ok(false);
        };
        let player = Player::new(stubs.0, self.variables(), None);
        upstream.answer_with(player.clone());
        lock(&self.state).player = Some(player);
        Ok(true)
    }

    /// Ends any earlier process first. The new one finds the state as that left it.
    pub async fn start(&self) -> Result<Arc<Client>, ConnectError> {
        let client = Arc::new(match self.client() {
            Some(earlier) => self.connector.restart(&earlier, None).await?,
            None => {
                let patience = self.settings.wire.start_timeout;
                self.connector.run_reset(patience).await?;
                self.connector.connect().await?
            }
        });
        let following = tokio::time::timeout(TIME_TO_ACKNOWLEDGE, client.follow_lists()).await;
        let mut state = lock(&self.state);
        state.list_changes = following.ok().flatten();
        state.subscriptions.clear();
        Ok(state.client.insert(client).clone())
    }

    pub fn client(&self) -> Option<Arc<Client>> {
        lock(&self.state).client.clone()
    }

    fn variables(&self) -> Variables {
        Variables::with_fixture(self.connector.host().fixture())
    }

    pub async fn perform(
        &self,
        client: &Client,
        action: &Action,
        patience: Option<Duration>,
    ) -> Result<Observed, RequestError> {
        // No lock is held while waiting, so that calls can overlap.
        let mut own = HashMap::new();
        if let Action::Unsubscribe(uri) = action {
            own.extend(lock(&self.state).subscriptions.remove_entry(uri));
        }
        let filled = self
            .connector
            .host()
            .fixture()
            .map(|_| action.filled(&self.variables(), &[]));
        let (patience, began) = (patience.unwrap_or(client.options().timeout), Instant::now());
        let outcome = filled
            .as_ref()
            .unwrap_or(action)
            .perform(client, &mut own, patience)
            .await;
        let took = began.elapsed();
        lock(&self.state).subscriptions.extend(own);
        Ok(Observed {
            took,
            ..Observed::of(action, outcome)?
        })
    }

    /// Gives the model's name too. The error is a fault in what was asked.
    pub async fn converse(
        &self,
        client: &Client,
        models: &Models,
        task: &Task,
        patience: Option<Duration>,
    ) -> Result<(String, Conversation), String> {
        let voice = match (&models.speakers()[..], &task.recording) {
            (_, None) if task.record => return Err("`record` needs a `recording` to write".into()),
            ([only], _) => Voice::Model(*only),
            ([], Some(path)) if !task.record => {
                let recording = Recording::load(path, &self.settings.wire.limits);
                Voice::Replay(Replay::new(recording.map_err(|it| it.to_string())?))
            }
            ([], _) => {
                return Err(
                    "there is no model: connect with `llm`, or set MCPROVE_LLM_PROVIDER \
                    and MCPROVE_LLM_MODEL"
                        .into(),
                );
            }
            _ => return Err("a connection has one model, not several".into()),
        };
        let policy =
            |host: &_, tools: &_, call: &_| evals::permit(&self.settings, host, tools, call);
        let manner = Manner::default();
        let mut agent = Agent::new(voice, &policy, &manner, 0);
        let stage = Stage {
            client,
            host: self.connector.host(),
            variables: &self.variables(),
            patience: patience.unwrap_or(client.options().timeout),
        };
        let words = stage.variables.text(&task.words);
        let is_answered = agent.work(&words, task.bounds, &stage).await.is_none();
        if let Some(path) = task
            .recording
            .as_ref()
            .filter(|_| task.record && is_answered)
        {
            files::write_atomic(path, &agent.recording.text()).map_err(|it| it.to_string())?;
        }
        let conversation = agent.conversations.pop().unwrap_or_default();
        Ok((agent.recording.model, conversation))
    }

    /// A sentence for each request to the upstream that no stub has matched since this was last asked.
    pub fn take_unmatched(&self) -> Vec<String> {
        let player = lock(&self.state).player.clone();
        let describe = |Unmatched {
                            request,
                            nearest,
                            why,
                        }| match nearest {
            Some(_) => format!("no stub for {request}; in the nearest, {why}"),
            None => format!("no stub for {request}: {why}"),
        };
        player
            .iter()
            .flat_map(|it| it.take_unmatched())
            .map(describe)
            .collect()
    }

    pub fn transcript(&self) -> Transcript {
        self.connector.recorder().transcript()
    }

    /// What the rules make of the traffic so far, and how much of the server it has covered.
    pub async fn report(&self, strict: bool) -> Report {
        if let Some(client) = self.client().filter(|client| client.is_open()) {
            // The rules and the coverage need the definitions, which a test may never have asked for.
            client.contract().await;
        }
        let mut report = Report::begin(Command::Call);
        suites::judge_traffic(&mut report, self.connector.recorder(), true, &self.settings);
        report.target = Some(self.connector.host().spec().to_string());
        let mut report = mcprove_report::redacted(&report);
        verdict::decide(
            &mut report,
            &verdict::Policy {
                strict,
                ..Default::default()
            },
        );
        report
    }

    /// The first notification from the `from`th on that has this method, with its place.
    pub async fn notification(
        client: &Client,
        method: &str,
        from: usize,
        patience: Duration,
    ) -> Option<(usize, Arc<Value>)> {
        let place_in =
            |notes: &[Arc<Value>]| notes.iter().position(|note| note["method"] == method);
        client
            .await_notifications(from, patience, |notes| place_in(notes).is_some())
            .await;
        let notes = client.notifications(from);
        place_in(&notes).map(|place| (from + place, notes[place].clone()))
    }
}
