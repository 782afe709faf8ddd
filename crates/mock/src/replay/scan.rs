//! Sorts a recording's events into takes, a line at a time.
//!
//! Rounds of input and tasks are folded into the call that began them, so that a take is the same in both eras.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use mcprove_base::{json, redact};
use mcprove_model::{
    ItemKind, Probe, Revision, Transcript, rpc, task,
    transcript::{Event, EventKind, is_busy},
};
use serde_json::{Value, json};

use super::{
    likeness::Call,
    lists::{Changes, Listings},
    take::{Extras, Kind, Place, Round, Step, Take},
};

#[derive(Default)]
pub struct Scanner {
    pub takes: Vec<Take>,
    pub changes: Changes,
    /// The takes whose arguments had a secret.
    pub redacted: Vec<usize>,
    /// Only what a contract is made from: the handshakes, the lists, and a first use of everything.
    pub outline: Transcript,
    /// The revision that each connection settled on.
    pub revisions: HashMap<u32, Revision>,
    /// The server was seen to turn down a newer revision.
    pub was_held_back: bool,
    outlined: HashSet<u64>,
    /// By file, and the number that it has there.
    connections: HashMap<(u32, u32), Connection>,
    /// The line in hand.
    place: Option<Place>,
    us: u64,
}

#[derive(Default)]
struct Connection {
    number: u32,
    /// Oldest first.
    waiting: Vec<Waiting>,
    /// Calls that the client will come back to, by their key or the id of their task.
    in_rounds: HashMap<u64, usize>,
    tasks: HashMap<String, usize>,
    /// The take and the step of each request of the server's, by its id.
    asked: HashMap<String, (usize, usize)>,
    /// The take that ended last, and when.
    latest: Option<(usize, u64)>,
    last_use: Option<u32>,
    listings: Listings,
}

/// A request that has had no reply yet.
struct Waiting {
    take: usize,
    seq: u64,
    request: Value,
    is_refused: bool,
}

impl Scanner {
    /// Gives the number of the event's connection, and the take that it is part of.
    pub fn add(&mut self, file: u32, offset: usize, event: Event) -> (u32, Option<usize>) {
        let fresh = Connection {
            number: self.connections.len() as u32 + 1,
            ..Connection::default()
        };
        let mut connection = self
            .connections
            .remove(&(file, event.conn))
            .unwrap_or(fresh);
        (self.place, self.us) = (
            Some(Place {
                file,
                offset,
                member: 0,
            }),
            event.us,
        );
        let owner = self.sort(&mut connection, event.kind);
        let number = connection.number;
        self.connections.insert((file, event.conn), connection);
        (number, owner)
    }

    fn sort(&mut self, connection: &mut Connection, kind: EventKind) -> Option<usize> {
        match kind {
            EventKind::Open { .. } => self.add_to_outline(connection, kind),
            EventKind::Ready { revision } => {
                self.revisions.insert(connection.number, revision);
                self.add_to_outline(connection, kind);
            }
            // What broke the protocol on purpose says nothing about the server's usual answers.
            EventKind::Send {
                probe: Some(probe), ..
            } if probe.is_irregular() && probe != Probe::Detect => {}
            EventKind::Send { seq, text, .. } => {
                return self
                    .each_message(&text, |this, message| this.sent(connection, seq, message));
            }
            EventKind::Receive { seq, text, .. } => {
                return self.each_message(&text, |this, message| {
                    this.received(connection, seq, message)
                });
            }
            EventKind::Status { seq, status, .. } => {
                let place = connection.waiting.iter().position(|it| it.seq == seq)?;
                let waiting = &mut connection.waiting[place];
                waiting.is_refused = status >= 400;
                let (take, is_turned_away) = (waiting.take, is_busy(status) || status == 401);
                self.was_held_back |= waiting.is_refused
                    && !is_turned_away
                    && waiting.request["method"] == "server/discover";
                if is_turned_away {
                    connection.waiting.remove(place);
                }
                return Some(take);
            }
            EventKind::Unanswered { seq, .. } => {
                let place = connection.waiting.iter().position(|it| it.seq == seq)?;
                return Some(connection.waiting.remove(place).take);
            }
            _ => {}
        }
        None
    }

    fn add_to_outline(&mut self, connection: &Connection, kind: EventKind) {
        self.outline.events.push(Event {
            us: self.us,
            conn: connection.number,
            kind,
        });
    }

    /// A batch belongs to no one take.
    fn each_message(
        &mut self,
        frame: &str,
        mut sort: impl FnMut(&mut Self, Value) -> Option<usize>,
    ) -> Option<usize> {
        match rpc::parse_requests(frame, mcprove_base::Limits::DEEPEST).ok()? {
            Value::Array(batch) => {
                for (member, message) in batch.into_iter().enumerate() {
                    self.place.as_mut()?.member = member as u32;
                    sort(self, message);
                }
                None
            }
            message => sort(self, message),
        }
    }

    fn extras(&mut self, take: usize) -> &mut Extras {
        self.takes[take].extras.get_or_insert_default()
    }

    fn sent(&mut self, connection: &mut Connection, seq: u64, message: Value) -> Option<usize> {
        let (method, params) = (json::text(&message["method"]), &message["params"]);
        if rpc::is_response(&message) {
            let (take, step) = connection.asked.remove(&message["id"].to_string())?;
            if let Some(Step::Ask(round)) = self.extras(take).steps.get_mut(step) {
                round.answers[name_of(step)] = message["result"].clone();
            }
            return Some(take);
        }
        if method == "notifications/cancelled" {
            connection
                .waiting
                .retain(|it| it.request["id"] != params["requestId"]);
        }
        // A listener stays open without being what the server is busy with.
        if ["", "notifications/cancelled", "subscriptions/listen"].contains(&method) {
            return None;
        }
        let call = Call::of(method, params);
        let is_next_round = params
            .get("inputResponses")
            .or(params.get("requestState"))
            .is_some();
        let earlier = match method.starts_with("tasks/") {
            true => connection.tasks.get(&params["taskId"].to_string()).copied(),
            false if is_next_round => connection.in_rounds.remove(&call.key()),
            false => None,
        };
        let take = match earlier {
            Some(take) => take,
            None => self.begin(connection, Kind::of(method), &call)?,
        };
        for (name, answer) in json::members(&params["inputResponses"]) {
            self.note_answer(take, name, answer);
        }
        match rpc::is_request(&message) {
            true => connection.waiting.push(Waiting {
                take,
                seq,
                request: message,
                is_refused: false,
            }),
            false => connection.latest = Some((take, self.us)),
        }
        Some(take)
    }

    fn begin(&mut self, connection: &mut Connection, kind: Kind, call: &Call) -> Option<usize> {
        let number = self.takes.len();
        if redact::has_marker(&call.subject) || redact::has_marker(&json::compact(&call.arguments))
        {
            self.redacted.push(number);
        }
        self.takes.push(Take {
            key: call.key(),
            subject: call.subject_key(),
            connection: connection.number,
            kind,
            request: self.place?,
            reply: None,
            follows: connection.last_use,
            extras: None,
        });
        if kind == Kind::Use {
            connection.last_use = Some(number as u32);
        }
        Some(number)
    }

    fn note_answer(&mut self, take: usize, name: &str, answer: &Value) {
        for (place, step) in self.extras(take).steps.iter_mut().enumerate().rev() {
            if let Step::Ask(round) = step
                && round.requests.get(in_step(name, place)).is_some()
            {
                round.answers[in_step(name, place)] = answer.clone();
                return;
            }
        }
    }

    fn received(
        &mut self,
        connection: &mut Connection,
        carrier: Option<u64>,
        message: Value,
    ) -> Option<usize> {
        let waiting = &connection.waiting;
        let carried = waiting.iter().position(|it| Some(it.seq) == carrier);
        if !rpc::is_response(&message) {
            let token = message["params"].get("progressToken");
            let by_token = waiting.iter().rposition(|it| {
                token.is_some() && it.request["params"]["_meta"].get("progressToken") == token
            });
            let during = carried
                .or(by_token)
                .or(waiting.len().checked_sub(1))
                .map(|place| waiting[place].take);
            return self.aside(connection, during, message);
        }
        // Clients that share a stateless connection may use the same ids, and an HTTP refusal often has none.
        let own = carried.filter(|&place| {
            waiting[place].is_refused || waiting[place].request["id"] == message["id"]
        });
        let place = own.or(waiting
            .iter()
            .rposition(|it| it.request["id"] == message["id"]))?;
        let waiting = connection.waiting.remove(place);
        connection.latest = Some((waiting.take, self.us));
        self.replied(connection, &waiting, &message);
        Some(waiting.take)
    }

    fn replied(
        &mut self,
        connection: &mut Connection,
        Waiting {
            take, seq, request, ..
        }: &Waiting,
        reply: &Value,
    ) {
        let (take, method, result) = (*take, json::text(&request["method"]), &reply["result"]);
        let is_use = self.takes[take].kind == Kind::Use;
        if is_use && method.starts_with("tasks/") {
            if task::final_reply(method, reply).is_some() {
                self.takes[take].reply = self.place;
            }
            return self.add_round(take, &result["inputRequests"], true);
        } else if is_use && let Some(handle) = task::handle_in(result) {
            connection.tasks.insert(handle["taskId"].to_string(), take);
            self.extras(take).ran_as_task = true;
        } else if is_use && rpc::is_input_required(result) {
            connection.in_rounds.insert(self.takes[take].key, take);
            return self.add_round(take, &result["inputRequests"], false);
        } else if !task::is_demand(&reply["error"]) {
            self.takes[take].reply = self.place;
        }

        let is_opening = ["initialize", "server/discover"].contains(&method);
        let offered = json::text(&result["protocolVersion"]);
        self.was_held_back |= (method == "server/discover" && result.is_null())
            || (method == "initialize"
                && !offered.is_empty()
                && offered < json::text(&request["params"]["protocolVersion"]));
        let listed = ItemKind::listed_by(method);
        if let Some(kind) = listed.filter(|_| result.is_object()) {
            let last_use = connection.last_use.map(|it| it as usize);
            connection.listings.add_page(
                kind,
                take,
                last_use,
                &request["params"],
                result,
                &mut self.changes,
            );
        }
        let is_first_use =
            is_use && result.is_object() && self.outlined.insert(self.takes[take].subject);
        if is_opening || listed.is_some() || is_first_use {
            let (sent, received) = (request.to_string().into(), reply.to_string().into());
            self.add_to_outline(
                connection,
                EventKind::Send {
                    seq: *seq,
                    text: sent,
                    probe: None,
                    http: None,
                },
            );
            self.add_to_outline(
                connection,
                EventKind::Receive {
                    seq: None,
                    text: received,
                    invalid_utf8: Vec::new(),
                },
            );
        }
    }

    /// A task repeats its open requests at every poll.
    fn add_round(&mut self, take: usize, requests: &Value, may_repeat: bool) {
        let steps = self.takes[take].steps();
        let is_known = |name: &str| {
            let has_it = |(place, step): (usize, &Step)| matches!(step, Step::Ask(round) if round.requests.get(in_step(name, place)).is_some());
            may_repeat && steps.iter().enumerate().any(has_it)
        };
        let fresh = json::members(requests).filter(|(name, _)| !is_known(name));
        let requests: Value = fresh
            .map(|(name, request)| (in_step(name, steps.len()), request.clone()))
            .collect();
        if json::members(&requests).next().is_some() {
            self.extras(take).steps.push(Step::Ask(Round {
                requests,
                answers: json!({}),
            }));
        }
    }

    /// A notification or a request of the server's.
    fn aside(
        &mut self,
        connection: &mut Connection,
        during: Option<usize>,
        mut message: Value,
    ) -> Option<usize> {
        let method = message["method"].as_str()?.to_owned();
        let take = during.or(connection.latest.map(|(take, _)| take))?;
        // The mock has its own of these.
        if method.starts_with("notifications/tasks")
            || ["ping", "notifications/cancelled", rpc::ACKNOWLEDGED].contains(&&*method)
        {
            return Some(take);
        }
        connection.listings.note(&method, take);
        if let Some(params) = message.get_mut("params") {
            *params = task::unrelated(params);
            if let Some(Value::Object(meta)) = params.get_mut("_meta") {
                meta.shift_remove(rpc::META_SUBSCRIPTION);
            }
        }
        let asked_id = rpc::is_request(&message).then(|| message["id"].to_string());
        if asked_id.is_some() {
            // If it is sent as it is, its answer must not be taken for that of a round.
            message["id"] = format!("replayed-{}", self.place?.offset).into();
        }
        let is_under_way = self.takes[take].kind == Kind::Use && self.takes[take].reply.is_none();
        let since_reply = Duration::from_micros(
            self.us
                .saturating_sub(connection.latest.map_or(0, |(_, us)| us)),
        );
        let extras = self.extras(take);
        match asked_id {
            Some(id) if is_under_way => {
                let step = extras.steps.len();
                connection.asked.insert(id, (take, step));
                let requests = json!({name_of(step): {"method": method, "params": message.get("params").unwrap_or(&json!({}))}});
                extras.steps.push(Step::Ask(Round {
                    requests,
                    answers: json!({}),
                }));
            }
            _ if during.is_some() || is_under_way => extras.steps.push(Step::Tell(message)),
            _ => extras.afterwards.push((since_reply, message)),
        }
        Some(take)
    }
}

/// The names of all rounds of a take are kept apart by the place of their step.
fn in_step(name: &str, step: usize) -> String {
    if step == 0 {
        name.to_owned()
    } else {
        format!("{name}_{step}")
    }
}

fn name_of(step: usize) -> String {
    in_step("input", step)
}
