//! Reads a transcript's events in order, and matches each answer to its request.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use mcprove_base::json;
use serde_json::Value;

use super::{Connection, Exchange, Frame, Traffic};
use crate::{
    Probe, Transcript, answer, rpc, task,
    transcript::{Event, EventKind},
    trial::SetUp,
};

impl Traffic {
    pub fn of(transcript: &Transcript) -> Self {
        let mut sorter = Sorter::default();
        transcript.events.iter().for_each(|event| sorter.add(event));
        let mut traffic = sorter.traffic;
        let revision_of = |conn| {
            traffic
                .connections
                .get(&conn)
                .and_then(|connection| connection.revision)
        };
        traffic
            .exchanges
            .iter_mut()
            .for_each(|exchange| exchange.revision = revision_of(exchange.conn));
        traffic
            .frames
            .iter_mut()
            .for_each(|frame| frame.revision = revision_of(frame.conn));
        traffic.mark_uses_of_stand_in();
        traffic
    }

    fn mark_uses_of_stand_in(&mut self) {
        let was_given_data = |it: &&Exchange| it.upstream.iter().any(|it| it.gave_made_up_data());
        let given = self.exchanges.iter().filter(was_given_data);
        let subjects: BTreeSet<String> =
            given.filter_map(|it| Some(it.subject()?.into())).collect();
        for exchange in &mut self.exchanges {
            exchange.uses_stand_in = exchange.subject().is_some_and(|it| subjects.contains(it));
        }
        // What such a call contradicts may be our own API.
        let exchanges = &self.exchanges;
        self.trials
            .retain(|(_, calls)| calls.iter().all(|&call| !exchanges[call].uses_stand_in));
    }
}

#[derive(Default)]
struct Sorter {
    traffic: Traffic,
    by_seq: HashMap<u64, usize>,
    /// The latest on each connection.
    set_ups: HashMap<u32, Arc<SetUp>>,
    by_id: HashMap<(u32, String), usize>,
    in_flight: HashMap<u32, BTreeSet<usize>>,
    /// The call behind each task that has not ended.
    by_task: HashMap<(u32, String), usize>,
}

impl Sorter {
    fn add(&mut self, event: &Event) {
        let traffic = &mut self.traffic;
        match (&event.kind, traffic.connections.get_mut(&event.conn)) {
            (EventKind::Open { transport, target }, _) => {
                let connection = Connection {
                    transport: *transport,
                    target: target.clone(),
                    revision: None,
                    opening: None,
                    last_exchange: None,
                    sandbox: None,
                    is_other_user: false,
                    resumes: None,
                    effects: Vec::new(),
                    exit: None,
                    stderr: String::new(),
                    stderr_bytes: 0,
                    limits: Vec::new(),
                    memory: Vec::new(),
                };
                traffic.connections.insert(event.conn, connection);
            }
            (
                EventKind::ConnectFailed {
                    message,
                    cause,
                    refused,
                },
                _,
            ) => {
                traffic.refused_at_start.clone_from(refused);
                let cause = cause.unwrap_or_else(|| crate::first_release::connect_cause(message));
                traffic.connect_failures.push((cause, message.clone()));
            }
            (EventKind::Callback { path }, _) => traffic.callbacks.push(path.clone()),
            (EventKind::Discovery(found), _) => traffic.discoveries.push((**found).clone()),
            (EventKind::Skipped(skipped), _) => traffic.skipped.push(skipped.clone()),
            (EventKind::OnlyReads { tool }, _) => traffic.readers.push(tool.clone()),
            (EventKind::Tested(tested), _) => traffic.tested.push((**tested).clone()),
            (EventKind::FailedTest(failure), _) => traffic.failed_tests.push((**failure).clone()),
            (EventKind::Changed(change), _) => traffic.changes.push((**change).clone()),
            (EventKind::Written(written), _) => traffic.written = Some((**written).clone()),
            (EventKind::Trial(trial), _) => {
                let sent = traffic
                    .exchanges
                    .iter()
                    .rev()
                    .filter(|it| it.is(Probe::Trial) && !it.was_too_busy());
                let mut calls: Vec<usize> = sent
                    .take(trial.moves().count())
                    .map(|it| it.index)
                    .collect();
                calls.reverse();
                traffic.trials.push(((**trial).clone(), calls));
            }
            (EventKind::Unknown, _) | (_, None) => {}
            (EventKind::Ready { revision }, Some(connection)) => {
                connection.revision = Some(*revision);
                let method = if revision.is_stateless() {
                    "server/discover"
                } else {
                    "initialize"
                };
                let opens = |sent: &Exchange| {
                    sent.conn == event.conn && sent.method() == method && sent.result().is_some()
                };
                connection.opening = traffic.exchanges.iter().rposition(opens);
            }
            (EventKind::Limit { limit, message }, Some(connection)) => {
                connection.limits.push((*limit, message.clone()))
            }
            (EventKind::SetUp(set_up), _) => drop(
                self.set_ups
                    .insert(event.conn, Arc::new((**set_up).clone())),
            ),
            (EventKind::OtherUser, Some(connection)) => connection.is_other_user = true,
            (EventKind::Sandboxed { sandbox }, Some(connection)) => {
                connection.sandbox = Some(*sandbox)
            }
            (EventKind::Effects { seq, effects }, Some(connection)) => {
                let index = seq.and_then(|seq| self.by_seq.get(&seq));
                let during = index.map(|&index| &traffic.exchanges[index]);
                traffic.refusals.note(effects, during);
                match index {
                    Some(&index) => traffic.exchanges[index].effects.extend_from_slice(effects),
                    None => connection.effects.extend_from_slice(effects),
                }
            }
            (EventKind::Upstream { seq, exchange }, _) => {
                if let Some(&index) = seq.and_then(|seq| self.by_seq.get(&seq)) {
                    traffic.exchanges[index].upstream.push((**exchange).clone());
                }
            }
            (EventKind::Resumes { earlier }, Some(connection)) => {
                connection.resumes = Some(*earlier)
            }
            (EventKind::Raised { seq, errors }, _) => {
                if let Some(&index) = self.by_seq.get(seq) {
                    traffic.exchanges[index].raised.extend_from_slice(errors);
                }
            }
            (EventKind::Lines { files }, _) => {
                traffic
                    .code_coverage
                    .get_or_insert_default()
                    .add(files.clone());
            }
            (EventKind::Exit(exit), Some(connection)) => connection.exit = Some(exit.clone()),
            (EventKind::Memory { bytes }, Some(connection)) => {
                connection.memory.push((traffic.exchanges.len(), *bytes))
            }
            (EventKind::Stderr { text, total_bytes }, Some(connection)) => {
                (connection.stderr, connection.stderr_bytes) = (text.clone(), *total_bytes);
            }
            (
                EventKind::Send {
                    seq,
                    text,
                    probe,
                    http,
                },
                Some(connection),
            ) => {
                let index = traffic.exchanges.len();
                let request = json::try_parse(text).unwrap_or_default();
                let messages = request
                    .as_array()
                    .map_or(std::slice::from_ref(&request), Vec::as_slice);
                for message in messages.iter().filter(|message| rpc::is_request(message)) {
                    self.by_id
                        .insert((event.conn, message["id"].to_string()), index);
                }
                // These stay open without being what the server is busy with.
                let waits =
                    request["method"] == "subscriptions/listen" || *probe == Some(Probe::Abandoned);
                if rpc::is_request(&request) && !waits {
                    self.in_flight.entry(event.conn).or_default().insert(index);
                }
                self.by_seq.insert(*seq, index);
                connection.last_exchange = Some(index);
                let is_prepared = |it: &&Arc<SetUp>| {
                    request["params"]["name"] == it.tool
                        && !matches!(probe, Some(Probe::Story | Probe::Trial | Probe::Alone))
                };
                let set_up = self
                    .set_ups
                    .get(&event.conn)
                    .filter(is_prepared)
                    .filter(|it| !it.acts.is_empty())
                    .cloned();
                traffic.exchanges.push(Exchange {
                    set_up,
                    index,
                    conn: event.conn,
                    transport: connection.transport,
                    revision: None,
                    probe: *probe,
                    text: text.clone(),
                    request,
                    http: http.clone(),
                    status: None,
                    headers: Vec::new(),
                    body: None,
                    reply: None,
                    task: None,
                    failure: None,
                    names_rate_limit: false,
                    is_given_up: false,
                    effects: Vec::new(),
                    upstream: Vec::new(),
                    uses_stand_in: false,
                    raised: Vec::new(),
                    sent_us: event.us,
                    ended_us: None,
                    starved: Duration::ZERO,
                });
            }
            (
                EventKind::Status {
                    seq,
                    status,
                    headers,
                },
                _,
            ) => {
                if let Some(&index) = self.by_seq.get(seq) {
                    let exchange = &mut traffic.exchanges[index];
                    (exchange.status, exchange.headers) = (Some(*status), headers.clone());
                }
            }
            (EventKind::Starved { seq, ms }, _) => {
                if let Some(&index) = self.by_seq.get(seq) {
                    traffic.exchanges[index].starved = Duration::from_millis(*ms);
                }
            }
            (EventKind::GivenUp { seq }, _) => {
                if let Some(&index) = self.by_seq.get(seq) {
                    traffic.exchanges[index].is_given_up = true;
                }
            }
            (EventKind::Unanswered { seq, failure }, _) => {
                if let Some(&index) = self.by_seq.get(seq) {
                    self.end(index, event).failure = Some(failure.clone());
                }
            }
            (
                EventKind::Receive {
                    seq,
                    text,
                    invalid_utf8,
                },
                _,
            ) => self.receive(event, *seq, text, !invalid_utf8.is_empty()),
        }
    }

    fn end(&mut self, index: usize, event: &Event) -> &mut Exchange {
        self.in_flight.entry(event.conn).or_default().remove(&index);
        let exchange = &mut self.traffic.exchanges[index];
        exchange.ended_us.get_or_insert(event.us);
        exchange
    }

    fn receive(&mut self, event: &Event, seq: Option<u64>, text: &Arc<str>, invalid_utf8: bool) {
        let carrier = seq.and_then(|seq| self.by_seq.get(&seq).copied());
        if let Some(index) = carrier {
            self.traffic.exchanges[index]
                .body
                .get_or_insert_with(|| text.clone());
        }
        let (messages, batched) = match json::try_parse(text) {
            Some(Value::Array(batch)) if !batch.is_empty() => {
                (batch.into_iter().map(Some).collect(), true)
            }
            single => (vec![single], false),
        };
        for message in messages {
            let message = message.map(Arc::new);
            let newest = self
                .in_flight
                .get(&event.conn)
                .and_then(|open| open.last().copied());
            let answers = message
                .as_deref()
                .and_then(|message| self.answered_by(message, event.conn, carrier));
            if let Some(index) = answers {
                let exchange = self.end(index, event);
                exchange.reply = exchange.reply.take().or_else(|| message.clone());
                exchange.names_rate_limit = exchange.reply.as_deref().is_some_and(answer::is_busy);
                self.follow_task(index);
            }
            self.traffic.frames.push(Frame {
                conn: event.conn,
                revision: None,
                us: event.us,
                text: text.clone(),
                message,
                invalid_utf8,
                batched,
                during: carrier.or(answers).or(newest),
                answers,
            });
        }
    }

    /// So that every rule judges a task's result as that of its call.
    fn follow_task(&mut self, index: usize) {
        let exchanges = &mut self.traffic.exchanges;
        let answered = &mut exchanges[index];
        let Some(reply) = answered.reply.clone() else {
            return;
        };
        if answered.method() == "tools/call" {
            if let Some(handle) = task::handle_in(&reply["result"]) {
                self.by_task
                    .insert((answered.conn, handle["taskId"].to_string()), index);
                answered.task = Some(Box::new(handle.clone()));
            }
        } else if let Some(mut ending) = task::final_reply(answered.method(), &reply)
            && let Some(call) = self
                .by_task
                .remove(&(answered.conn, answered.params()["taskId"].to_string()))
        {
            (ending["jsonrpc"], ending["id"]) =
                ("2.0".into(), exchanges[call].request["id"].clone());
            exchanges[call].reply = Some(Arc::new(ending));
        }
    }

    fn answered_by(&self, message: &Value, conn: u32, carrier: Option<usize>) -> Option<usize> {
        if !rpc::is_response(message) {
            return None;
        }
        // An HTTP refusal often has no id, yet plainly belongs to the request that it came back on.
        let refused = carrier.filter(|&index| {
            message["error"].is_object()
                && self.traffic.exchanges[index]
                    .status
                    .is_some_and(|status| status >= 400)
        });
        // Clients that share a stateless connection may use the same ids.
        let own = carrier.filter(|&index| {
            self.traffic.exchanges[index].request.get("id") == Some(&message["id"])
        });
        own.or(self.by_id.get(&(conn, message["id"].to_string())).copied())
            .or(refused)
    }
}
