//! What exploring needs of a server. `check` gives it a live one, and tests a simulated one.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use mcprove_model::{Effect, Probe, transcript::EventKind, trial::Move};
use mcprove_state::{answer::Answer, name::Name};

use crate::Found;

pub trait Server: Send {
    /// Sends the calls at once. Their placeholders have been filled in.
    fn send<'f>(
        &'f mut self,
        calls: &'f [Move],
        probe: Probe,
    ) -> BoxFuture<'f, Result<Vec<Reply>, Stop>>;

    /// Stops the server, and starts it again on the same files.
    fn restart(&mut self) -> BoxFuture<'_, Result<(), Stop>>;

    /// Gives later calls a new process, with the state put back as far as it is ours.
    fn start_afresh(&mut self) -> BoxFuture<'_, Result<(), Stop>>;

    /// Lets the other users' next calls find the state as it is by then, if they hold a copy of it.
    fn drop_other_users(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn pause(&mut self, time: Duration) -> BoxFuture<'_, ()>;

    fn standing(&self, tool: &str) -> Standing;

    fn deadline(&self) -> Option<Instant>;

    /// A file as the server sees it.
    fn read_file(&self, path: &str) -> Option<Vec<u8>>;

    /// Tells the call policy what an operation has answered, so that it knows which records are ours.
    fn note_found(&mut self, source: &Name, found: &[Found]);

    fn record(&self, event: EventKind);

    fn announce(&self, activity: &str);
}

pub struct Reply {
    pub answer: Answer,
    pub effects: Vec<Effect>,
}

/// How freely a tool may be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Free,
    /// It is slow, or its answers are large.
    Slow,
    /// It may reach outside, where calls can cost money.
    Costly,
    /// It hangs, or keeps crashing.
    Broken,
}

/// Why some work could not be done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    OutOfTime,
    /// The call policy rules the call out.
    NotAllowed,
    /// The server crashed or hung, so the records of the walk may be gone.
    NoAnswer,
    /// The server turned us away for making too many calls.
    Busy,
    /// This operation refused a call that the work builds on.
    Refused(String),
    /// This operation's answer lacked a value that a later call needs.
    Lacking(String),
    NotOursToRestart,
    /// Another identity could not connect.
    NoUser,
    /// A violation has been dealt with, and the walk has begun again.
    Interrupted,
}

impl Stop {
    pub fn reason(&self) -> String {
        match self {
            Self::OutOfTime => "the time was up".to_owned(),
            Self::NotAllowed => "the call could touch records that are not ours".to_owned(),
            Self::NoAnswer => "a call got no answer".to_owned(),
            Self::Busy => "the server turned calls away as too many".to_owned(),
            Self::Refused(operation) => format!("{operation} refused a call that this takes"),
            Self::Lacking(operation) => format!("{operation} did not give a value that this takes"),
            Self::NotOursToRestart => "the server is not ours to restart".to_owned(),
            Self::NoUser => "the other user could not connect".to_owned(),
            Self::Interrupted => "another fault came first".to_owned(),
        }
    }

    /// Whether the walk can go on with other calls.
    pub fn is_local(&self) -> bool {
        matches!(
            self,
            Self::NotAllowed | Self::Refused(_) | Self::Lacking(_) | Self::NotOursToRestart
        )
    }
}

/// Turns a stop that concerns one call into "it did not work", and passes the others on.
pub fn attempt<T>(outcome: Result<T, Stop>) -> Result<Option<T>, Stop> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(stop) if stop.is_local() => Ok(None),
        Err(stop) => Err(stop),
    }
}
