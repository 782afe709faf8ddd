//! Finds the stub that takes a call, and plays its reply.

use std::sync::Mutex;

use mcprove_base::{json, lock};
use mcprove_doc::variables::Variables;
use mcprove_model::{ItemKind, rpc};
use mcprove_wire::server::{Outcome, Peer};
use serde_json::{Map, Value, json};

use crate::{
    fault::Misbehaviour,
    generate,
    progress::Progress,
    stub_index::StubIndex,
    stubs::{Answer, Reply, Stub},
    usage::Use,
};

/// One use of a stub.
pub struct Turn<'t> {
    progress: &'t Mutex<Progress>,
    reply: &'t Reply,
    variables: Variables,
}

/// A number from 0 up to 1. It goes by the call's number, so the same seed fails the same calls.
fn draw(seed: u64, place: usize, call: u64) -> f64 {
    let checksum = json::checksum(&format!("{seed} {place} {call}"));
    let bits = u32::from_str_radix(&checksum[..8], 16).unwrap_or(0);
    f64::from(bits) / 2f64.powi(32)
}

impl<'t> Turn<'t> {
    /// The turn of the first stub that takes this call.
    pub fn take(
        stubs: &'t StubIndex,
        progress: &'t Mutex<Progress>,
        seed: u64,
        used: &Use,
        params: &Value,
        peer: &Peer,
    ) -> Option<Self> {
        let so_far = &mut *lock(progress);
        for stub in stubs.candidates(used) {
            if !stub.matches(used, &so_far.state, peer) {
                continue;
            }
            let counts = so_far.stubs.entry(stub.number).or_default();
            if counts.taken >= stub.times || draw(seed, stub.number, counts.matched) >= stub.rate {
                counts.matched += 1;
                continue;
            }
            let turn = Self::of(stub, counts.taken, used, &so_far.state, progress)?;
            // A stateless client will be back with its input, and must then get the same reply.
            let will_be_back = !turn.reply.rounds.is_empty()
                && peer.asks_by_result()
                && peer
                    .gathered(|number, answers| turn.round(number, answers), params)
                    .is_err();
            if !will_be_back {
                counts.matched += 1;
                counts.taken += 1;
            }
            return Some(turn);
        }
        None
    }

    fn of(
        stub: &'t Stub,
        taken: usize,
        used: &Use,
        state: &Map<String, Value>,
        progress: &'t Mutex<Progress>,
    ) -> Option<Self> {
        let mut variables = Variables::default();
        variables.set("count", (taken + 1).into());
        variables.set("args", used.arguments.clone().into_owned());
        variables.set("state", state.clone().into());
        let reply = stub.replies.get(taken).or(stub.replies.last())?;
        Some(Self {
            progress,
            reply,
            variables,
        })
    }

    /// What a stateless client must answer before its call becomes a task, if its stub has `ask_first`.
    pub fn question_before_task(
        stubs: &'t StubIndex,
        progress: &'t Mutex<Progress>,
        used: &Use,
        params: &Value,
        peer: &Peer,
    ) -> Option<Outcome> {
        let so_far = lock(progress);
        let taken_of = |stub: &Stub| {
            so_far
                .stubs
                .get(&stub.number)
                .map_or(0, |counts| counts.taken)
        };
        let stub = stubs
            .candidates(used)
            .find(|stub| stub.matches(used, &so_far.state, peer) && taken_of(stub) < stub.times)?;
        let turn = Self::of(stub, taken_of(stub), used, &so_far.state, progress)
            .filter(|turn| turn.reply.asks_first)?;
        peer.gathered(|number, answers| turn.round(number, answers), params)
            .err()
    }

    fn knowing(&self, answers: &Value) -> Variables {
        let mut variables = self.variables.clone();
        variables.set("answers", answers.clone());
        variables.set("elicited", answers["elicited"].clone());
        variables.set("sampled", answers["sampled"]["content"]["text"].clone());
        variables
    }

    fn round(&self, number: usize, answers: &Value) -> Option<Value> {
        Some(self.knowing(answers).value(self.reply.rounds.get(number)?))
    }

    /// None if the stub leaves the answer itself to the other sources.
    pub async fn play(
        mut self,
        used: &Use<'_>,
        params: &Value,
        peer: &Peer<'_>,
    ) -> Option<Outcome> {
        let reply = self.reply;
        if !reply.rounds.is_empty() {
            match peer
                .ask(|number, answers| self.round(number, answers), params)
                .await
            {
                Ok(answers) => self.variables = self.knowing(&answers),
                Err(instead) => return Some(instead),
            }
        }
        for log in &reply.logs {
            let data = self.variables.value(&log["data"]);
            peer.log(json::text(&log["level"]), &data);
        }
        for step in 1..=reply.progress.max(1) {
            // Before the pause: a client that reads progress together with the result may drop it.
            if reply.progress > 0 {
                peer.progress(step, Some(reply.progress), None);
            }
            if !reply.delay.is_zero() {
                tokio::time::sleep(reply.delay / reply.progress.max(1) as u32).await;
            }
        }
        let set = self.variables.value(&reply.set);
        lock(self.progress)
            .state
            .extend(json::members(&set).map(|(name, value)| (name.clone(), value.clone())));
        for changed in reply.changed.iter().map(|it| self.variables.text(it)) {
            peer.announce(notification_of(&changed));
        }
        self.outcome(used)
    }

    fn outcome(&self, used: &Use) -> Option<Outcome> {
        let Some(answer) = &self.reply.answer else {
            return self
                .reply
                .is_error
                .then(|| Misbehaviour::ToolError.outcome());
        };
        let filled = |written: &Value| self.variables.value(written);
        let result = match answer {
            Answer::Fault(fault) => return Some(fault.outcome()),
            Answer::Error(error) => return Some(Outcome::Error(filled(error))),
            Answer::Result(result) => filled(result),
            Answer::Content(blocks) => content_result(used.kind, filled(blocks)),
            Answer::Json(payload) => generate::as_result(used, filled(payload)),
            Answer::Text(text) => {
                let text = Value::from(json::plain(&filled(text)));
                match used.kind {
                    ItemKind::Tool => json!({"content": [{"type": "text", "text": text}]}),
                    _ => generate::as_result(used, text),
                }
            }
        };
        Some(Outcome::Result(if self.reply.is_error {
            json::with(&result, "/isError", Some(true.into()))
        } else {
            result
        }))
    }
}

/// `changed` is a resource's URI, or the name of a list.
fn notification_of(changed: &str) -> Value {
    if changed.contains(':') {
        rpc::notification("notifications/resources/updated", json!({"uri": changed}))
    } else {
        rpc::notification(&format!("notifications/{changed}/list_changed"), json!({}))
    }
}

fn content_result(kind: ItemKind, blocks: Value) -> Value {
    match kind {
        ItemKind::Tool => json!({"content": blocks}),
        ItemKind::Resource | ItemKind::Template => json!({"contents": blocks}),
        ItemKind::Prompt => {
            let message = |block| json!({"role": "user", "content": block});
            let messages: Value = json::items(&blocks).iter().map(message).collect();
            json!({"messages": messages})
        }
    }
}
