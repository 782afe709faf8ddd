//! Runs steps of a script on a fresh server of either version.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all, ready},
};
use mcprove_base::{json, lock};
use mcprove_compare::{Outcome, Run, Runs, Script, Seen, Step, Steps, Translation};
use mcprove_model::{
    Contract, Effect, ItemKind, Probe,
    transcript::{Failure, is_busy},
    upstream::{Exchange, Reply, Request},
};
use mcprove_schema::Schema;
use mcprove_wire::{Client, RequestError, upstream::Answerer};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::spelling::{self, Spelling};
use crate::probe::{Caller, Prober, usual_reply};

const SANDBOXES: usize = 4;
/// For an answer, beyond ten times what the call first took.
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_COMPARED_FILE: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Base,
    Head,
}

pub struct Versions<'v> {
    pub base: &'v Prober<'v>,
    pub head: &'v Prober<'v>,
    spelling: Spelling,
    /// By version and tool.
    output_schemas: HashMap<(Side, String), Schema>,
    /// A permit for each server that may run. Two that share real files or a port take turns.
    room: Semaphore,
}

impl<'v> Versions<'v> {
    pub fn new(base: &'v Prober<'v>, head: &'v Prober<'v>, spelling: Spelling) -> Self {
        let stands_alone = |it: &Prober| {
            it.is_sandboxed() && !it.caller.session.connector().host().spec().has_fixed_port()
        };
        let at_once = if stands_alone(base) && stands_alone(head) {
            SANDBOXES
        } else {
            1
        };
        let mut output_schemas = HashMap::new();
        for (side, prober) in [(Side::Base, base), (Side::Head, head)] {
            for tool in prober.contract.tools() {
                if let Some(Ok(schema)) = tool.get("outputSchema").map(Schema::compile_any) {
                    output_schemas.insert((side, json::text(&tool["name"]).to_owned()), schema);
                }
            }
        }
        Self {
            base,
            head,
            spelling,
            output_schemas,
            room: Semaphore::new(at_once),
        }
    }

    /// Whether the sandbox lays out its planted files around the same folders for both.
    pub fn plants_alike(&self) -> bool {
        let folders = |side, prober: &Prober| {
            let own = prober.caller.session.connector().host().folders().iter();
            Vec::from_iter(own.map(|it| self.respell(side, &it.to_string_lossy())))
        };
        folders(Side::Base, self.base) == folders(Side::Head, self.head)
    }

    /// What the base first did at a step, as it is compared.
    pub fn as_first_seen(&self, step: &Step) -> Seen {
        self.in_common_spelling(Side::Base, step.seen.clone())
    }

    fn in_common_spelling(&self, side: Side, seen: Seen) -> Seen {
        seen.respelt(&|text| self.respell(side, text))
    }

    fn respell(&self, side: Side, text: &str) -> String {
        match side {
            Side::Base => spelling::in_fixture(&self.spelling.for_head(text), None),
            Side::Head => spelling::in_fixture(text, None),
        }
    }

    pub async fn run_on_both(&self, script: &Script, steps: &Steps) -> Runs {
        let (base, head) = tokio::join!(
            self.run(Side::Base, script, steps),
            self.run(Side::Head, script, steps)
        );
        Runs { base, head }
    }

    /// With the head as little watched as the base, since watching changes its pace and its process ids.
    pub async fn run_unwatched(&self, script: &Script, steps: &Steps, rounds: usize) -> Vec<Runs> {
        let inside = self.head.caller.session.connector().host().inside();
        let was_on = inside.is_on();
        inside.set_on(false);
        let all = join_all((0..rounds).map(|_| self.run_on_both(script, steps))).await;
        inside.set_on(was_on);
        all
    }

    /// What another start of the base offers.
    pub async fn contract_of_fresh_base(&self) -> Option<Contract> {
        let original = &self.base.caller;
        let mut caller = original.through(original.session.connector().fork_in_turn(false).ok()?);
        let (contract, _) = caller.session.client().await?.contract().await;
        caller.dismiss().await;
        Some(contract)
    }

    /// It ends early if the server stops answering, since its state is then lost.
    pub async fn run(&self, side: Side, script: &Script, steps: &Steps) -> Run {
        let (_permit, mut run) = (self.room.acquire().await, vec![None; script.steps.len()]);
        let original = &if side == Side::Base {
            self.base
        } else {
            self.head
        }
        .caller;
        let Ok(connector) = original
            .session
            .connector()
            .fork_in_turn(script.wants_stand_in())
        else {
            return run;
        };
        let stand_in = Arc::new(AsRecorded::default());
        if script.wants_stand_in()
            && let Ok(Some(upstream)) = connector.prepare().await
        {
            upstream.answer_with(stand_in.clone());
        }
        let mut replay = Replay {
            caller: original.through(connector),
            versions: self,
            side,
            stand_in,
            translation: Translation::default(),
        };
        replay.caller.reset_before_calls().await;
        // Each version has started before, so this says nothing about any call.
        if replay.caller.session.client().await.is_none() {
            return run;
        }
        let (places, mut next) = (Vec::from_iter(steps.iter().copied()), None);
        for together in
            places.chunk_by(|one, other| one + 1 == *other && script.steps[*other].is_with_previous)
        {
            let since = next.replace(together[together.len() - 1] + 1);
            if since.is_some_and(|it| {
                script.steps[it..=together[0]]
                    .iter()
                    .any(|it| it.follows_restart)
            }) {
                // If that fails, the next call does.
                let _ = replay.caller.session.restart().await;
            }
            let mut is_lost = false;
            for (at, seen) in replay.send(script, together).await {
                is_lost |= matches!(seen.outcome, Outcome::Exit | Outcome::Silence)
                    && seen.outcome != script.steps[at].seen.outcome
                    && script.steps[at].upstream.is_empty();
                run[at] = Some(self.in_common_spelling(side, seen));
            }
            if is_lost {
                break;
            }
        }
        replay.caller.reset_after_calls().await;
        replay.caller.dismiss().await;
        run
    }
}

/// One run of a script.
struct Replay<'r> {
    caller: Caller<'r>,
    versions: &'r Versions<'r>,
    side: Side,
    stand_in: Arc<AsRecorded>,
    translation: Translation,
}

impl Replay<'_> {
    /// Sends the steps at once. One that the call policy or a rate limit keeps back gives nothing.
    async fn send(&mut self, script: &Script, places: &[usize]) -> Vec<(usize, Seen)> {
        let calls = places
            .iter()
            .map(|&at| (at, &script.steps[at], self.params_of(&script.steps[at])));
        let calls: Vec<_> = calls
            .filter(|(_, step, params)| self.is_permitted(step, params))
            .collect();
        let Some(client) = self.caller.session.client().await else {
            return places
                .iter()
                .map(|&at| (at, Seen::unanswered(Outcome::Exit)))
                .collect();
        };
        *lock(&self.stand_in.0) = calls
            .iter()
            .flat_map(|(_, step, _)| step.upstream.clone())
            .collect();
        let pending = calls.iter().map(|(_, step, params)| {
            let patience = (PATIENCE + 10 * step.took).min(client.options().timeout);
            client.request_as(
                Some(probe_for(step)),
                step.call.method(),
                params.clone(),
                patience,
            )
        });
        let outcomes = join_all(pending).await;
        let mut all = Vec::new();
        for ((at, step, params), outcome) in calls.iter().zip(outcomes) {
            if was_turned_away(&outcome) {
                continue;
            }
            if let Ok(result) = &outcome
                && self.may_give_ownership(result)
            {
                self.caller.note_answer(&step.call.subject, result, None);
            }
            let breaks_schema = (outcome.as_ref()).is_ok_and(|it| self.breaks_schema(step, it));
            let mut seen = seen_of(outcome);
            seen.breaks_schema = breaks_schema;
            // Effects cannot be put down to one of several calls.
            seen = match calls.len() {
                1 => self.with_doings(seen, &client, params).await,
                _ => seen.with_doings(&[], &[]),
            };
            seen.sent = params.clone();
            self.translation.learn(*at, step, &seen);
            all.push((*at, seen));
        }
        if all.iter().any(|(_, it)| it.outcome == Outcome::Silence) {
            self.caller.session.discard().await;
        }
        all
    }

    fn breaks_schema(&self, step: &Step, result: &Value) -> bool {
        let schemas = &self.versions.output_schemas;
        let schema = schemas.get(&(self.side, step.call.subject.clone()));
        (schema.zip(result.get("structuredContent"))).is_some_and(|(it, data)| !it.accepts(data))
    }

    fn params_of(&self, step: &Step) -> Value {
        let fixture = self.caller.session.connector().host().fixture();
        json::map_strings(&self.translation.params_of(step), &|text| match self.side {
            Side::Base => spelling::in_fixture(text, fixture),
            Side::Head => spelling::in_fixture(&self.versions.spelling.for_head(text), fixture),
        })
    }

    fn is_permitted(&self, step: &Step, params: &Value) -> bool {
        let tool = self.caller.tool(&step.call.subject);
        step.call.kind != ItemKind::Tool
            || tool.is_some_and(|it| self.caller.permit(it, &params["arguments"]).is_ok())
    }

    /// In the sandbox only the processes that a tool starts have an owner.
    fn may_give_ownership(&self, result: &Value) -> bool {
        let said = || result.to_string().to_lowercase();
        !self.caller.is_sandboxed() || ["pid", "process"].iter().any(|it| said().contains(it))
    }

    async fn with_doings(&self, seen: Seen, client: &Client, params: &Value) -> Seen {
        let (effects, asked) = (
            client.latest_effects().unwrap_or_default(),
            client.latest_upstream(),
        );
        let mut seen = seen.with_doings(&effects, &asked);
        seen.raised = client.latest_raised();
        // An unhandled rejection ends a process just after it has answered.
        let has_failed = asked
            .iter()
            .any(|it| it.reply.status().is_none_or(|status| status >= 400));
        if has_failed && seen.outcome != Outcome::Silence && !is_alive(client).await {
            seen.outcome = Outcome::Exit;
        }
        seen.with_contents(self.contents_of(&effects, &params["arguments"].to_string()))
    }

    /// Only of the files that the call names. How a server keeps its own store is its affair.
    fn contents_of(&self, effects: &[Effect], arguments: &str) -> Value {
        let host = self.caller.session.connector().host();
        let read = |path: &str| {
            let name = Path::new(path)
                .file_name()?
                .to_str()
                .filter(|it| arguments.contains(it))?;
            let bytes = host
                .read_file(path.as_ref())
                .ok()
                .filter(|it| it.len() <= LARGEST_COMPARED_FILE)?;
            Some((name.to_owned(), Value::from(String::from_utf8(bytes).ok()?)))
        };
        Value::Object(
            effects
                .iter()
                .filter_map(Effect::data_path)
                .filter_map(read)
                .collect(),
        )
    }
}

/// A rate limit that the stand-in makes up is an answer like any other, and must not be waited out.
fn probe_for(step: &Step) -> Probe {
    let mut statuses = step.upstream.iter().filter_map(|it| it.reply.status());
    match statuses.any(is_busy) {
        true => Probe::Upstream,
        false => Probe::Replay,
    }
}

fn was_turned_away(outcome: &Result<Value, RequestError>) -> bool {
    match outcome {
        Err(RequestError::Unanswered(Failure::RateLimited)) => true,
        Err(RequestError::Unanswered(Failure::Http { status })) => is_busy(*status),
        _ => false,
    }
}

fn seen_of(outcome: Result<Value, RequestError>) -> Seen {
    match outcome {
        Ok(result) => Seen::of_result(&result),
        Err(RequestError::Rpc(error)) => Seen::of_error(&error),
        Err(RequestError::Unanswered(failure)) if failure.is_timeout() => {
            Seen::unanswered(Outcome::Silence)
        }
        Err(RequestError::Unanswered(failure)) if failure.ends_connection() => {
            Seen::unanswered(Outcome::Exit)
        }
        Err(other) => Seen::of_error(&json!({"message": other.to_string()})),
    }
}

async fn is_alive(client: &Client) -> bool {
    let method = if client.revision().is_stateless() {
        "server/discover"
    } else {
        "ping"
    };
    let asked = client.request_as(Some(Probe::Replay), method, json!({}), PATIENCE);
    !matches!(asked.await, Err(RequestError::Unanswered(_)))
}

/// Gives the replies that the call under way first got. The last one stays, for a call that now asks more often.
#[derive(Default)]
struct AsRecorded(Mutex<Vec<Exchange>>);

impl Answerer for AsRecorded {
    fn answer<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, (Reply, Duration)> {
        let mut left = lock(&self.0);
        let is_same = |it: &Exchange| {
            (&it.request.method, it.request.path()) == (&request.method, request.path())
        };
        let reply = match (left.iter().position(is_same), left.len()) {
            (None, _) if left.is_empty() || request.is_sign_in() => usual_reply(request),
            (_, 1) => left[0].reply.clone(),
            (at, _) => left.remove(at.unwrap_or(0)).reply,
        };
        ready((reply, Duration::ZERO)).boxed()
    }

    fn takes(&self, _: &Request) -> bool {
        !lock(&self.0).is_empty()
    }
}
