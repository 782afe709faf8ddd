//! A test's conversations as a file, and their replay against the live server.
//!
//! A replay stands for the model only while the model would have seen the same. So it is stale once
//! the task, a definition or an answer differs.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
};

use mcprove_base::{Limits, json, redact, text};
use mcprove_doc::{
    DocError, Source,
    variables::{FIXTURE, LISTENER_PORT, UPSTREAM, Variables},
};
use mcprove_model::conversation::{CallOutcome, Conversation, Stop, StopCause, ToolCall, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Offer, likeness::Renames};
use crate::sequence::unique;

const FORMAT_KEY: &str = "mcprove_conversations";
const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recording {
    pub model: String,
    conversations: VecDeque<Recorded>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Recorded {
    task: String,
    /// Checksums of what the model was shown.
    instructions: String,
    tools: BTreeMap<String, String>,
    turns: VecDeque<Turn>,
}

/// With placeholders for the values that are new in each run.
fn portable(said: &str, variables: &Variables) -> String {
    let own = [FIXTURE, UPSTREAM, unique::NAME].into_iter();
    let known = own.filter_map(|name| Some((name, variables.get(name)?.as_str()?)));
    let mut said = said.to_owned();
    // A short value of the test's own would be found everywhere.
    for (name, value) in known.filter(|(_, value)| value.len() >= 8) {
        said = said.replace(value, &format!("{{{{{name}}}}}"));
    }
    if let Some(port) = variables.get(LISTENER_PORT) {
        said = said.replace(&format!(":{port}"), ":{{listener_port}}");
    }
    said
}

fn checksums(offer: &Offer, variables: &Variables) -> (String, BTreeMap<String, String>) {
    let checksum = |said: &str| json::checksum(&portable(said, variables));
    let of_tool = |tool: &Value| {
        let name = json::text(&tool["name"]).to_owned();
        (name, checksum(&json::canonical(tool)))
    };
    // Our own words come first, and a new release may change those.
    let instructions = offer.system.strip_prefix(super::ROLE);
    (
        checksum(instructions.unwrap_or(&offer.system)),
        offer.tools.iter().map(of_tool).collect(),
    )
}

fn rewrite(turn: &mut Turn, change: &impl Fn(&str) -> String) {
    turn.text = change(&turn.text);
    for call in &mut turn.calls {
        call.arguments = json::map_strings(&call.arguments, change);
        call.answer = change(&call.answer);
    }
}

impl Recording {
    pub(super) fn of(model: String) -> Self {
        Self {
            model,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, finished: &Conversation, offer: &Offer, variables: &Variables) {
        let (instructions, tools) = checksums(offer, variables);
        let mut turns = finished.turns.clone();
        for turn in &mut turns {
            rewrite(turn, &|said| redact::text(&portable(said, variables)));
            for call in &mut turn.calls {
                call.arguments = redact::value(&call.arguments);
            }
        }
        self.conversations.push_back(Recorded {
            task: redact::text(&portable(&finished.task, variables)),
            instructions,
            tools,
            turns: turns.into(),
        });
    }

    pub fn text(&self) -> String {
        let file = json!({
            FORMAT_KEY: FORMAT_VERSION,
            "model": self.model,
            "conversations": self.conversations,
        });
        json::pretty(&file) + "\n"
    }

    /// None if there is no such file.
    pub fn load(path: &Path, limits: &Limits) -> Result<Option<Self>, DocError> {
        if !path.exists() {
            return Ok(None);
        }
        let file = Source::read(path, limits)?.json()?;
        let read = match file[FORMAT_KEY].as_u64() {
            None => Err(format!(
                "not a recorded conversation: `{FORMAT_KEY}` is missing"
            )),
            Some(version) if version > FORMAT_VERSION => Err(format!(
                "this format is newer than this mcprove reads ({FORMAT_VERSION})"
            )),
            Some(_) => Self::deserialize(&file)
                .map_err(|error| format!("not a recorded conversation: {error}")),
        };
        read.map(Some).map_err(|why| DocError::new(path, why))
    }
}

pub struct Replay {
    recording: Option<Recording>,
    /// What is left of the current conversation, and of its current turn.
    turns: VecDeque<Turn>,
    calls: VecDeque<ToolCall>,
    renames: Renames,
    /// The values of the placeholders that `portable` writes.
    own: Variables,
}

fn stale(why: impl std::fmt::Display) -> Stop {
    StopCause::Recording.because(format!("its recording is stale, as {why}"))
}

impl Replay {
    pub fn new(recording: Option<Recording>) -> Self {
        Self {
            recording,
            turns: VecDeque::new(),
            calls: VecDeque::new(),
            renames: Renames::default(),
            own: Variables::default(),
        }
    }

    pub(super) fn model(&self) -> String {
        let model = self.recording.as_ref().map(|it| it.model.as_str());
        model.unwrap_or("no model").to_owned()
    }

    pub(super) fn begin(
        &mut self,
        task: &str,
        offer: &Offer,
        variables: &Variables,
    ) -> Result<(), Stop> {
        let Some(recording) = &mut self.recording else {
            return Err(StopCause::Recording.because("there is no model, and no recording"));
        };
        let next = recording.conversations.pop_front();
        let recorded = next.ok_or_else(|| stale("the test has a new `agent` step"))?;
        if !self
            .renames
            .learn(&recorded.task, &redact::text(&portable(task, variables)))
        {
            return Err(stale("the task has changed"));
        }
        let (instructions, tools) = checksums(offer, variables);
        let names = recorded.tools.keys().chain(tools.keys());
        let mut changed =
            Vec::from_iter(names.filter(|it| recorded.tools.get(*it) != tools.get(*it)));
        changed.sort();
        changed.dedup();
        if !changed.is_empty() {
            let changed = text::list(&changed, 5);
            return Err(stale(format!("these tools have changed: {changed}")));
        } else if instructions != recorded.instructions {
            return Err(stale("the instructions have changed"));
        }
        for name in [FIXTURE, UPSTREAM, LISTENER_PORT, unique::NAME] {
            if let Some(value) = variables.get(name) {
                self.own.set(name, value.clone());
            }
        }
        self.turns = recorded.turns;
        Ok(())
    }

    pub(super) fn next_turn(&mut self) -> Result<Turn, Stop> {
        let next = self.turns.pop_front();
        let mut turn = next.ok_or_else(|| stale("it ends before the answer"))?;
        let lacks_a_secret = |call: &ToolCall| redact::has_marker(&call.arguments.to_string());
        if turn.calls.iter().any(lacks_a_secret) {
            let why = "its recording lacks a secret that a call needs, so it takes a model";
            return Err(StopCause::Recording.because(why));
        }
        self.calls = turn.calls.iter().cloned().collect();
        rewrite(&mut turn, &|said| self.own.text(&self.renames.apply(said)));
        for call in &mut turn.calls {
            (call.answer, call.outcome) = (String::new(), CallOutcome::NotMade);
        }
        Ok(turn)
    }

    /// Holds a call that was just made against its recorded answer.
    pub(super) fn compare(&mut self, live: &ToolCall, variables: &Variables) -> Result<(), Stop> {
        let recorded = self.calls.pop_front().unwrap_or_default();
        let answer = portable(&live.answer, variables);
        let is_alike = self.renames.learn(&recorded.answer, &answer)
            || redact::could_be(&recorded.answer, &answer);
        if is_alike && recorded.outcome == live.outcome {
            return Ok(());
        }
        let (before, now) =
            crate::sequence::expect::from_first_difference(&recorded.answer, &answer);
        Err(stale(format!(
            "{} now answers {}, and did answer {}",
            live.tool,
            text::clip(&now, 200),
            text::clip(&before, 200)
        )))
    }
}
