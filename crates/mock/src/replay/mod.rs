//! Recordings, as an index into their text: the takes of each call in their order, and the nearest for any other.
//!
//! `scan` makes the index, `play` sends a take to a client, `tidy` takes calls out of a file, and `as_stubs` rewrites them.

mod as_stubs;
mod likeness;
pub mod lists;
mod play;
mod scan;
mod take;
pub mod tidy;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use mcprove_base::{json, lock, redact, text};
use mcprove_doc::{DocError, Problem, Source};
use mcprove_model::{
    Contract, Revision, Transcript, recording, rpc, task,
    traffic::Traffic,
    transcript::{Event, EventKind},
};
use mcprove_wire::server::Outcome;
use serde_json::Value;

use likeness::Call;
pub use play::{Miss, Player};
use scan::Scanner;
use take::{Kind, Place, Take};

/// The arguments of a subject's calls, each with its first take.
type Candidates = Arc<[(Value, usize)]>;

#[derive(Default)]
pub struct Replay {
    /// As transcripts.
    texts: Vec<String>,
    takes: Vec<Take>,
    /// The numbers of the takes that can be played, sorted by their keys and then by themselves.
    by_key: Vec<usize>,
    redacted: Vec<(Call, u64)>,
    /// The keys of calls at which the server hung or died.
    unanswered: HashSet<u64>,
    pub changes: lists::Changes,
    task_tools: HashSet<String>,
    /// By subject. They are read when a call first misses.
    candidates: Mutex<HashMap<u64, Candidates>>,
    /// The newest that was spoken, and whether the server was seen to refuse a newer one.
    pub revision: Option<(Revision, bool)>,
}

pub struct Near {
    pub percent: u8,
    pub arguments: Value,
    take: usize,
}

/// Reads recordings one after another.
#[derive(Default)]
pub struct Reader {
    scanner: Scanner,
    texts: Vec<String>,
    has_foreign: bool,
}

impl Reader {
    /// Gives the source back if it is no recording.
    pub fn add(&mut self, mut source: Source) -> Result<Option<Source>, DocError> {
        if !Transcript::is_transcript(&source) {
            let Some(converted) = recording::load(&source)? else {
                return Ok(Some(source));
            };
            self.has_foreign = true;
            let lines = converted
                .events
                .iter()
                .map(|event| serde_json::json!(event).to_string() + "\n");
            source = Source::new(
                &source.path,
                Transcript::default().to_jsonl() + &lines.collect::<String>(),
            );
        }
        let mut spoilt = None;
        Transcript::each_event(&source, |offset, event| {
            let is_suspect =
                matches!(&event.kind, EventKind::Receive { text, .. } if is_meant_as_answer(text))
                    .then(|| event.kind.clone());
            let (_, take) = self.scanner.add(self.texts.len() as u32, offset, event);
            if let (None, Some(EventKind::Receive { text, .. })) = (take, is_suspect)
                && json::try_parse(&text).is_none()
            {
                spoilt.get_or_insert(offset);
            }
        })?;
        // An answer that lost a quote in editing would otherwise just not be replayed.
        if let Some(offset) = spoilt {
            let message = "the answer on this line is not JSON, so it cannot be replayed; mend or delete the line".into();
            return Err(source.error(Problem {
                at: source.position_of(offset),
                message,
            }));
        }
        self.texts.push(source.text);
        Ok(None)
    }

    /// Also gives what the recorded servers offered, if there was a recording.
    pub fn finish(self) -> (Replay, Option<Contract>) {
        let Self {
            scanner,
            texts,
            has_foreign,
        } = self;
        let contract =
            (!texts.is_empty()).then(|| recording::contract(&Traffic::of(&scanner.outline)));
        let takes = scanner.takes;
        let is_playable = |take: &Take| take.reply.is_some() || take.kind == Kind::Routine;
        let mut by_key: Vec<usize> = (0..takes.len())
            .filter(|&number| is_playable(&takes[number]))
            .collect();
        by_key.sort_by_key(|&number| takes[number].key);
        // The other formats do not say which revision was spoken.
        let newest = scanner
            .revisions
            .into_values()
            .max()
            .filter(|_| !has_foreign);
        let mut replay = Replay {
            unanswered: takes
                .iter()
                .filter(|take| !is_playable(take))
                .map(|take| take.key)
                .collect(),
            revision: newest.map(|newest| (newest, scanner.was_held_back)),
            changes: scanner.changes,
            texts,
            takes,
            by_key,
            ..Replay::default()
        };
        let with_key = |number: usize| (replay.call_of(number), replay.takes[number].key);
        replay.redacted = scanner.redacted.into_iter().map(with_key).collect();
        let as_tasks = replay
            .takes
            .iter()
            .filter(|take| take.extras.as_ref().is_some_and(|it| it.ran_as_task));
        replay.task_tools = as_tasks
            .map(|take| json::text(&replay.message_at(take.request)["params"]["name"]).to_owned())
            .collect();
        (replay, contract)
    }
}

fn is_meant_as_answer(frame: &str) -> bool {
    frame.starts_with('{') && frame.contains("\"jsonrpc\"") && frame.contains("\"result\"")
}

impl Replay {
    pub fn is_empty(&self) -> bool {
        self.takes.is_empty()
    }

    pub fn ran_as_task(&self, tool: &str) -> bool {
        self.task_tools.contains(tool)
    }

    fn message_at(&self, place: Place) -> Value {
        let line = self.texts[place.file as usize][place.offset..]
            .lines()
            .next()
            .unwrap_or_default();
        let Ok(Event {
            kind: EventKind::Send { text, .. } | EventKind::Receive { text, .. },
            ..
        }) = serde_json::from_str(line)
        else {
            return Value::Null;
        };
        match json::try_parse(&text).unwrap_or_default() {
            Value::Array(mut batch) => batch.swap_remove(place.member as usize),
            message => message,
        }
    }

    fn call_of(&self, take: usize) -> Call {
        let request = self.message_at(self.takes[take].request);
        Call::of(json::text(&request["method"]), &request["params"])
    }

    /// For messages.
    fn describe(&self, take: usize) -> String {
        let request = self.message_at(self.takes[take].request);
        let name = rpc::name_member(json::text(&request["method"])).unwrap_or("ref");
        let arguments = self.call_of(take).arguments.to_string();
        format!(
            "{} {}",
            json::plain(&request["params"][name]),
            text::clip(&arguments, 300)
        )
    }

    fn reply_of(&self, take: usize) -> Value {
        let take = &self.takes[take];
        let reply = take
            .reply
            .map(|place| self.message_at(place))
            .unwrap_or_default();
        if !take
            .extras
            .as_ref()
            .is_some_and(|extras| extras.ran_as_task)
        {
            return reply;
        }
        task::final_reply("tasks/get", &reply)
            .or_else(|| task::final_reply("tasks/result", &reply))
            .unwrap_or_default()
    }

    fn with_key(&self, key: u64) -> &[usize] {
        let start = self
            .by_key
            .partition_point(|&take| self.takes[take].key < key);
        let length = self.by_key[start..].partition_point(|&take| self.takes[take].key == key);
        &self.by_key[start..start + length]
    }

    /// In their recorded order.
    fn takes_of(&self, method: &str, params: &Value) -> &[usize] {
        let call = Call::of(method, params);
        // A recording holds a marker where the call had a secret.
        let is_same_but_for_secrets = |(recorded, _): &&(Call, u64)| {
            let mut arguments = recorded.arguments.clone();
            redact::restore(&mut arguments, &call.arguments);
            redact::could_be(&recorded.subject, &call.subject)
                && json::same(&arguments, &call.arguments)
        };
        match self.with_key(call.key()) {
            [] => self
                .redacted
                .iter()
                .find(is_same_but_for_secrets)
                .map_or(&[], |(_, key)| self.with_key(*key)),
            exact => exact,
        }
    }

    pub fn went_unanswered(&self, method: &str, params: &Value) -> bool {
        !self.unanswered.is_empty() && self.unanswered.contains(&Call::of(method, params).key())
    }

    /// The recorded uses that are not among these, in words.
    pub fn unused(&self, used: &HashSet<usize>) -> Vec<String> {
        let is_left = |number: &usize| {
            self.takes[*number].kind == Kind::Use
                && self.takes[*number].reply.is_some()
                && !used.contains(number)
        };
        (0..self.takes.len())
            .filter(is_left)
            .map(|take| self.describe(take))
            .collect()
    }

    /// The most similar call of the same tool or prompt; of equals, the earliest. `explain` gets each score.
    pub fn nearest(
        &self,
        method: &str,
        params: &Value,
        explain: impl Fn(&dyn Fn() -> String),
    ) -> Option<Near> {
        let Call {
            subject, arguments, ..
        } = &Call::of(method, params);
        let candidates = self.candidates_for(Call::of(method, params).subject_key())?;
        let scored = candidates.iter().rev().map(|(recorded, take)| {
            let percent = likeness::similarity(arguments, recorded);
            explain(&|| format!("{subject}: {arguments} against {recorded} scores {percent}%"));
            (percent, recorded, *take)
        });
        let (percent, recorded, take) = scored.max_by_key(|(percent, ..)| *percent)?;
        Some(Near {
            percent,
            arguments: recorded.clone(),
            take,
        })
    }

    fn candidates_for(&self, subject: u64) -> Option<Candidates> {
        if let Some(known) = lock(&self.candidates).get(&subject) {
            return Some(known.clone());
        }
        let mut seen = HashSet::new();
        let takes = self.takes.iter().enumerate();
        let firsts = takes.filter(|(_, take)| {
            take.subject == subject && take.reply.is_some() && seen.insert(take.key)
        });
        let read: Arc<[_]> = firsts
            .map(|(number, _)| (self.call_of(number).arguments, number))
            .collect();
        (!read.is_empty()).then(|| {
            lock(&self.candidates)
                .entry(subject)
                .or_insert(read)
                .clone()
        })
    }

    pub fn outcome_of(&self, near: &Near, params: &Value) -> Outcome {
        likeness::outcome(&self.reply_of(near.take), params)
    }
}
