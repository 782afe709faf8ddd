//! Answers a server's requests from stubs, for one run of one test.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use mcprove_base::lock;
use mcprove_doc::{Position, variables::Variables};
use mcprove_model::upstream::{Exchange, Reply, Request};
use mcprove_wire::{
    Options,
    upstream::{self, Answerer},
};

use super::{Recording, Stub, pattern};

const MOST_UNMATCHED: usize = 5;

pub struct Player {
    stubs: Vec<Stub>,
    /// Present while recording: what no stub matches goes to the real service.
    forwarding: Option<(Recording, Options)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each stub.
    uses: Vec<usize>,
    variables: Variables,
    unmatched: Vec<Unmatched>,
    forwarded: Vec<Exchange>,
}

#[derive(PartialEq)]
pub struct Unmatched {
    pub request: String,
    /// The stub that came nearest.
    pub nearest: Option<Position>,
    /// Why that did not take it, or why the real service did not answer.
    pub why: String,
}

impl Player {
    pub fn new(
        stubs: Vec<Stub>,
        variables: Variables,
        forwarding: Option<(Recording, Options)>,
    ) -> Arc<Self> {
        let state = State {
            uses: vec![0; stubs.len()],
            variables,
            ..State::default()
        };
        Arc::new(Self {
            stubs,
            forwarding,
            state: state.into(),
        })
    }

    /// So that a stub can name what a step has captured.
    pub fn use_variables(&self, variables: &Variables) {
        lock(&self.state).variables = variables.clone();
    }

    pub fn take_unmatched(&self) -> Vec<Unmatched> {
        std::mem::take(&mut lock(&self.state).unmatched)
    }

    /// What the real service was asked, if this is recording.
    pub fn take_forwarded(&self) -> Option<Vec<Exchange>> {
        self.forwarding.as_ref()?;
        Some(std::mem::take(&mut lock(&self.state).forwarded))
    }

    fn note(&self, unmatched: Unmatched) {
        let all = &mut lock(&self.state).unmatched;
        if all.len() < MOST_UNMATCHED && !all.contains(&unmatched) {
            all.push(unmatched);
        }
    }

    fn play(&self, request: &Request) -> Result<(Reply, Duration), Unmatched> {
        let view = pattern::view(request);
        let mut state = lock(&self.state);
        let mut misses = Vec::new();
        for (index, stub) in self.stubs.iter().enumerate() {
            let (differences, uses) = (
                stub.differences(request, &view, &state.variables),
                state.uses[index],
            );
            if differences.is_empty() && uses < stub.times {
                state.uses[index] += 1;
                let turn = &stub.turns[uses.min(stub.turns.len() - 1)];
                return Ok((stub.reply(turn, view, &state.variables), turn.delay));
            }
            misses.push((stub, differences));
        }
        // The path says most about which stub was meant.
        let distance = |(_, differences): &(_, Vec<mcprove_doc::matcher::Miss>)| {
            let path = differences.iter().find(|it| it.path == "$.path");
            let edits = path.map(|it| {
                strsim::levenshtein(&it.expected, it.actual.as_deref().unwrap_or_default())
            });
            (edits, differences.len())
        };
        let nearest = misses.into_iter().min_by_key(distance);
        Err(Unmatched {
            request: request.to_string(),
            nearest: nearest.as_ref().map(|(stub, _)| stub.at),
            why: match nearest {
                None => "the test has no stubs".into(),
                Some((stub, differences)) if differences.is_empty() => {
                    format!("it matches, but has been used up (times: {})", stub.times)
                }
                Some((_, differences)) => pattern::describe(&differences),
            },
        })
    }

    async fn play_or_forward(&self, request: &Request) -> Result<(Reply, Duration), Unmatched> {
        match (self.play(request), &self.forwarding) {
            (Err(unmatched), Some((recording, options))) => {
                let forwarded = recording.forward(request, options).await;
                let reply = forwarded.map_err(|why| Unmatched {
                    nearest: None,
                    why: format!("it could not be recorded: {why}"),
                    ..unmatched
                })?;
                let exchange = Exchange::new(request.clone(), reply.clone());
                lock(&self.state).forwarded.push(exchange);
                Ok((reply, Duration::ZERO))
            }
            (played, _) => played,
        }
    }
}

impl Answerer for Player {
    fn answer<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, (Reply, Duration)> {
        let note = |unmatched| {
            self.note(unmatched);
            (upstream::no_stub(), Duration::ZERO)
        };
        self.play_or_forward(request)
            .map(move |played| played.unwrap_or_else(note))
            .boxed()
    }

    fn takes(&self, request: &Request) -> bool {
        let (view, state) = (pattern::view(request), lock(&self.state));
        let mut stubs = self.stubs.iter().zip(&state.uses);
        self.forwarding.is_some()
            || stubs.any(|(stub, uses)| {
                *uses < stub.times
                    && stub
                        .differences(request, &view, &state.variables)
                        .is_empty()
            })
    }

    fn overhear(&self, exchange: &Exchange) {
        for breach in exchange.breaches() {
            self.note(Unmatched {
                request: exchange.request.to_string(),
                nearest: None,
                why: format!("it breaks the API's description, in {breach}"),
            });
        }
    }
}
