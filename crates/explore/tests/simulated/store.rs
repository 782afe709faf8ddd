//! A store of notes in memory, which is correct unless it is given a mutation.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use futures_util::future::{BoxFuture, ready};
use mcprove_explore::{Found, Reply, Server, Standing, Stop};
use mcprove_model::{
    Effect, Probe,
    transcript::EventKind,
    trial::{Move, Trial},
};
use mcprove_state::{answer::Answer, name::Name};
use serde_json::{Value, json};

use crate::style::{Key, Shape, Style, plain};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mutation {
    UpdateIgnoresTitle,
    UpdateDropsBody,
    UpdateIgnoresZero,
    UpdateHasNoWhere,
    UpdateIsNotSaved,
    ListIsStale,
    SearchIsStale,
    SearchKeepsRemoved,
    RemoveTakesNext,
    UnknownIdRemovesLast,
    BareIsNotListed,
    QuotesAreDoubled,
    PagesSkip,
    LimitIsIgnored,
    FilterIsIgnored,
    FilterSticks,
    RefusalWrites,
    WritesCollide,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub id: String,
    pub title: String,
    pub body: String,
    pub stock: u64,
    pub level: String,
    pub stamp: u64,
}

pub struct Store {
    style: Style,
    mutation: Option<Mutation>,
    rows: Vec<Row>,
    /// As they were made, and never removed.
    first_rows: Vec<Row>,
    saved: Vec<Row>,
    clock: u64,
    last_level: Option<Value>,
    pub trials: Mutex<Vec<Trial>>,
}

impl Store {
    pub fn new(style: Style, mutation: Option<Mutation>) -> Self {
        Self {
            style,
            mutation,
            rows: Vec::new(),
            first_rows: Vec::new(),
            saved: Vec::new(),
            clock: 0,
            last_level: None,
            trials: Mutex::default(),
        }
    }

    fn has(&self, mutation: Mutation) -> bool {
        self.mutation == Some(mutation)
    }

    fn answer(&mut self, call: &Move) -> Reply {
        self.clock += 1;
        let verbs = ["create", "get", "list", "search", "update", "delete"];
        let verb = verbs
            .into_iter()
            .find(|it| self.style.tool(it) == call.tool)
            .expect("a tool");
        let style = self.style.clone();
        let argument = |name: &str| call.arguments.get(style.word(name)).cloned();
        let outcome = match verb {
            "create" => self.create(&argument),
            "list" => Ok(self.list(&argument)),
            "search" => Ok(self.search(&plain(&argument("query").unwrap_or_default()))),
            "get" => self.place(&argument).map(|at| style.one(&self.rows[at])),
            "update" => self.update(&argument),
            _ => self.delete(&argument),
        };
        let is_write = ["create", "update", "delete"].contains(&verb) && outcome.is_ok();
        let is_saved = is_write
            && style.is_saved
            && !(verb == "update" && self.has(Mutation::UpdateIsNotSaved));
        if is_saved {
            self.saved = self.rows.clone();
        }
        let written = Effect::Changed {
            path: "/data/notes.json".into(),
            is_original: false,
        };
        let result = json!({"isError": outcome.is_err(), "content": [{"type": "text", "text": outcome.unwrap_or_else(|it| it)}]});
        Reply {
            answer: Answer::of_result(&result),
            effects: is_saved.then_some(written).into_iter().collect(),
        }
    }

    fn place(&self, argument: &dyn Fn(&str) -> Option<Value>) -> Result<usize, String> {
        let id = plain(&argument("id").unwrap_or_default());
        self.rows
            .iter()
            .position(|it| it.id == id)
            .ok_or(format!("There is no note {id}."))
    }

    /// Sets each field that is given. A stock that is too large is refused.
    fn fill(&self, row: &mut Row, argument: &dyn Fn(&str) -> Option<Value>) -> Result<(), String> {
        if let Some(title) = argument("title").map(|it| plain(&it).trim().to_owned()) {
            row.title = if self.style.lowers_titles {
                title.to_lowercase()
            } else {
                title
            };
        }
        row.body = argument("body").map_or(row.body.clone(), |it| plain(&it));
        if self.has(Mutation::QuotesAreDoubled) && argument("body").is_some() {
            row.body = row.body.replace('\'', "''");
        }
        (row.level, row.stamp) = (
            argument("level").map_or(row.level.clone(), |it| plain(&it)),
            self.clock,
        );
        match argument("stock").and_then(|it| it.as_u64()) {
            _ if row.title.is_empty() => return Err("The title is blank.".into()),
            Some(100_000..) => return Err("There is no room for that many.".into()),
            Some(0) if self.has(Mutation::UpdateIgnoresZero) => {}
            stock => row.stock = stock.unwrap_or(row.stock),
        }
        Ok(())
    }

    fn create(&mut self, argument: &dyn Fn(&str) -> Option<Value>) -> Result<String, String> {
        let number = self.first_rows.len() as u64 + 1;
        let id = match self.style.key {
            Key::Number => number.to_string(),
            Key::Prefixed => format!("N-{number}"),
            Key::Random => format!(
                "7{:011x}",
                fastrand::Rng::with_seed(self.clock).u64(..) >> 20
            ),
        };
        let mut row = Row {
            id,
            level: "normal".into(),
            ..Row::default()
        };
        self.fill(&mut row, argument)?;
        self.rows.push(row.clone());
        self.first_rows.push(row.clone());
        Ok(if self.style.shape == Shape::Json {
            self.style.one(&row)
        } else {
            format!("Created note {}.", row.id)
        })
    }

    fn update(&mut self, argument: &dyn Fn(&str) -> Option<Value>) -> Result<String, String> {
        let at = self.place(argument)?;
        let places = if self.has(Mutation::UpdateHasNoWhere) {
            0..self.rows.len()
        } else {
            at..at + 1
        };
        for at in places {
            let mut row = self.rows[at].clone();
            if self.style.replaces_whole || self.has(Mutation::UpdateDropsBody) {
                row.body.clear();
            }
            let outcome = self.fill(&mut row, argument);
            if self.has(Mutation::UpdateIgnoresTitle) {
                row.title = self.rows[at].title.clone();
            }
            if outcome.is_ok() || self.has(Mutation::RefusalWrites) {
                self.rows[at] = row;
            }
            outcome?;
        }
        Ok("Saved.".into())
    }

    fn delete(&mut self, argument: &dyn Fn(&str) -> Option<Value>) -> Result<String, String> {
        let at = match self.place(argument) {
            Ok(at) => at,
            Err(_) if self.has(Mutation::UnknownIdRemovesLast) && !self.rows.is_empty() => {
                self.rows.len() - 1
            }
            Err(_) if self.style.forgives_unknown_removal => return Ok("It is gone.".into()),
            Err(refusal) => return Err(refusal),
        };
        let count = if self.has(Mutation::RemoveTakesNext) {
            2
        } else {
            1
        };
        self.rows.drain(at..self.rows.len().min(at + count));
        Ok("It is gone.".into())
    }

    fn as_made(&self) -> Vec<&Row> {
        let is_live = |it: &&Row| self.rows.iter().any(|row| row.id == it.id);
        self.first_rows.iter().filter(is_live).collect()
    }

    fn list(&mut self, argument: &dyn Fn(&str) -> Option<Value>) -> String {
        let stuck = self
            .last_level
            .take()
            .filter(|_| self.has(Mutation::FilterSticks));
        self.last_level = argument("level").or(stuck);
        let mut rows = if self.has(Mutation::ListIsStale) {
            self.as_made()
        } else {
            self.rows.iter().collect()
        };
        let level = self
            .last_level
            .clone()
            .filter(|_| !self.has(Mutation::FilterIsIgnored));
        rows.retain(|it| level.as_ref().is_none_or(|level| *level == it.level));
        rows.retain(|it| !(it.body.is_empty() && self.has(Mutation::BareIsNotListed)));
        if self.style.is_newest_first {
            rows.reverse();
        }
        let number = |name| {
            argument(name)
                .and_then(|it| it.as_u64())
                .map(|it| it as usize)
        };
        let offset = number("offset").map_or(0, |it| {
            it + usize::from(it > 0 && self.has(Mutation::PagesSkip))
        });
        let limit = number("limit")
            .filter(|_| !self.has(Mutation::LimitIsIgnored))
            .unwrap_or(20);
        let page: Vec<&Row> = rows
            .into_iter()
            .skip(offset)
            .take(limit.min(self.style.largest_page))
            .collect();
        self.style.many(&page)
    }

    fn search(&self, query: &str) -> String {
        let mut rows = if self.has(Mutation::SearchIsStale) {
            self.as_made()
        } else {
            self.rows.iter().collect()
        };
        if self.has(Mutation::SearchKeepsRemoved) {
            rows.extend(
                self.first_rows
                    .iter()
                    .filter(|it| self.rows.iter().all(|row| row.id != it.id)),
            );
        }
        rows.retain(|it| {
            format!("{}\n{}", it.title, it.body)
                .to_lowercase()
                .contains(&query.to_lowercase())
        });
        self.style.many(&rows)
    }
}

impl Server for Store {
    fn send<'f>(
        &'f mut self,
        calls: &'f [Move],
        _: Probe,
    ) -> BoxFuture<'f, Result<Vec<Reply>, Stop>> {
        let (before, mut replies) = (self.rows.clone(), Vec::new());
        for call in calls {
            if self.has(Mutation::WritesCollide) {
                self.rows = before.clone();
            }
            replies.push(self.answer(call));
        }
        Box::pin(ready(Ok(replies)))
    }

    fn restart(&mut self) -> BoxFuture<'_, Result<(), Stop>> {
        self.rows = self.saved.clone();
        Box::pin(ready(Ok(())))
    }

    fn start_afresh(&mut self) -> BoxFuture<'_, Result<(), Stop>> {
        (self.rows, self.first_rows, self.saved, self.last_level) = Default::default();
        Box::pin(ready(Ok(())))
    }

    fn pause(&mut self, _: Duration) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    fn standing(&self, _: &str) -> Standing {
        Standing::Free
    }

    fn deadline(&self) -> Option<Instant> {
        None
    }

    fn read_file(&self, _: &str) -> Option<Vec<u8>> {
        Some(format!("{:?}", self.saved).into())
    }

    fn note_found(&mut self, _: &Name, _: &[Found]) {}

    fn record(&self, event: EventKind) {
        if let EventKind::Trial(trial) = event {
            self.trials.lock().expect("no panic").push(*trial);
        }
    }

    fn announce(&self, _: &str) {}
}
