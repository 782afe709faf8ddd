//! Everything that passed between us and a server, and its JSONL form on disk.

use std::{fmt, sync::Arc, time::Duration};

use mcprove_base::{redact, text};
use mcprove_doc::{DocError, Position, Problem, Source};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Effect, Probe, Revision, Transport, public_words, report::Skipped};
pub use crate::{connect_cause::ConnectCause, upstream::Headers};

pub const FORMAT_VERSION: u64 = 1;
const FORMAT_KEY: &str = "mcprove_transcript";

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Microseconds since the run began.
    pub us: u64,
    /// One process, or one HTTP session. 0 stands for the run as a whole.
    pub conn: u32,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EventKind {
    Open {
        transport: Transport,
        target: String,
    },
    /// Both sides have settled on a revision.
    Ready {
        revision: Revision,
    },
    /// We gave up on reaching the server.
    ConnectFailed {
        message: String,
        /// Absent from the transcripts of the first release.
        #[serde(default)]
        cause: Option<ConnectCause>,
        /// If it was started in the sandbox: what it was refused there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refused: Option<Vec<Effect>>,
    },
    Send {
        seq: u64,
        text: Arc<str>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        probe: Option<Probe>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        http: Option<HttpRequest>,
    },
    /// The head of the HTTP response to a `Send`.
    Status {
        seq: u64,
        status: u16,
        headers: Headers,
    },
    Receive {
        /// The `Send` whose HTTP response carried this frame.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seq: Option<u64>,
        text: Arc<str>,
        /// In hex, each run of bytes that `text` shows as U+FFFD.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        invalid_utf8: Vec<String>,
    },
    Unanswered {
        seq: u64,
        failure: Failure,
    },
    /// For so long during the request `seq`, the server was ready to run but had no processor.
    Starved {
        seq: u64,
        ms: u64,
    },
    /// The server went past one of our limits.
    Limit {
        limit: Limit,
        message: String,
    },
    Stderr {
        text: String,
        total_bytes: u64,
    },
    Exit(Exit),
    /// Resident memory of the server's process tree.
    Memory {
        bytes: u64,
    },
    /// This connection's process runs in the sandbox.
    Sandboxed {
        #[serde(default)]
        sandbox: crate::SandboxKind,
    },
    /// The connection is that of another identity than the first.
    OtherUser,
    /// What the server did during the request `seq`; without one, between requests or during several.
    Effects {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seq: Option<u64>,
        effects: Vec<Effect>,
    },
    /// The programming errors that the server's own code ran into during the request `seq`.
    Raised {
        seq: u64,
        errors: Vec<crate::inside::Raised>,
    },
    /// Which of the server's own lines a process has run.
    Lines {
        files: Vec<crate::inside::FileCoverage>,
    },
    /// This connection finds the server's state as an earlier one left it.
    Resumes {
        earlier: u32,
    },
    /// We stopped waiting for an answer before it was due, as when the time for the run was up.
    GivenUp {
        seq: u64,
    },
    /// A request of the server's to the stand-in for its upstream, during our request `seq`.
    Upstream {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seq: Option<u64>,
        #[serde(flatten)]
        exchange: Box<crate::upstream::Exchange>,
    },
    /// Exploration found that this tool changes nothing that any other shows.
    OnlyReads {
        tool: String,
    },
    /// What the latest calls that were sent as `Probe::Trial` put to the test.
    Trial(Box<crate::trial::Trial>),
    /// What a walk has put to the test.
    Tested(Box<crate::tested::Tested>),
    SetUp(Box<crate::trial::SetUp>),
    /// A model's test that showed a fault.
    FailedTest(Box<crate::written::Failure>),
    /// What came of all of a model's tests.
    Written(Box<crate::written::Written>),
    /// What `compare` found between two versions.
    Changed(Box<crate::change::Change>),
    /// A request reached our own listener.
    Callback {
        path: String,
    },
    /// What a protected server's metadata says.
    Discovery(Box<crate::oauth::Discovery>),
    Skipped(Skipped),
    /// From a later release. Readers pass over it.
    #[serde(other)]
    Unknown,
}

impl EventKind {
    /// A service or a `reset` has failed, which is no fault of the server's.
    pub fn surroundings_failed(message: String) -> Self {
        Self::ConnectFailed {
            message,
            cause: Some(ConnectCause::Surroundings),
            refused: None,
        }
    }

    /// Tells redaction which secrets, invented values and public words a frame holds.
    pub fn inform_redaction(&self) {
        match self {
            Self::Send {
                text,
                probe: Some(_),
                ..
            } => public_words::in_probe(text),
            Self::Send { text, .. } | Self::Receive { text, .. } => public_words::in_frame(text),
            _ => {}
        }
    }
}

/// Whether an HTTP status says "not now", and so nothing about the request.
pub fn is_busy(status: u16) -> bool {
    matches!(status, 429 | 503)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub headers: Headers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    MessageSize,
    Depth,
    Flood,
    Pages,
}

/// Why a request has no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Failure {
    Timeout {
        ms: u64,
    },
    Exited {
        status: String,
    },
    /// The connection had ended before this request could go out.
    NotSent {
        detail: String,
    },
    Dropped {
        detail: String,
    },
    /// An HTTP response that held no JSON-RPC answer.
    Http {
        status: u16,
    },
    /// The server wants a token that we do not have.
    Unauthorized {
        message: String,
        /// We have one, but it lacks a scope.
        #[serde(default)]
        needs_scope: bool,
    },
    WrongId {
        id: Value,
    },
    /// The server kept refusing it for a rate limit. The refusals are on record, and this is not.
    RateLimited,
    /// The answer came, but not as valid JSON.
    Garbled,
    Limit {
        message: String,
    },
}

impl Failure {
    pub fn timeout(after: Duration) -> Self {
        Self::Timeout {
            ms: after.as_millis() as u64,
        }
    }

    pub fn ends_connection(&self) -> bool {
        matches!(
            self,
            Self::Exited { .. } | Self::NotSent { .. } | Self::Dropped { .. }
        )
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout { .. })
    }
}

impl std::error::Error for Failure {}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout { ms } => write!(
                f,
                "timed out after {}",
                text::duration(Duration::from_millis(*ms))
            ),
            Self::Exited { status } => write!(f, "the server exited ({status})"),
            Self::NotSent { detail }
            | Self::Limit { message: detail }
            | Self::Unauthorized {
                message: detail, ..
            } => f.write_str(detail),
            Self::Dropped { detail } => write!(f, "the connection closed ({detail})"),
            Self::Http { status } => write!(f, "HTTP {status} with no JSON-RPC answer"),
            Self::WrongId { id } => write!(f, "the answer carried the wrong id, {id}"),
            Self::RateLimited => f.write_str("the server's rate limit kept it out"),
            Self::Garbled => f.write_str("the answer was not valid JSON"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exit {
    pub status: String,
    pub ending: Ending,
    /// How long we let it run after closing its stdin, without the time that it was starved.
    pub waited_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Unasked,
    StdinClosed,
    Terminated,
    Killed,
}

impl Event {
    /// Its line of a file, with secrets redacted.
    pub fn to_line(&self) -> String {
        let mut line = json!(self);
        for (key, member) in line.as_object_mut().into_iter().flatten() {
            match (key.as_str(), &*member) {
                // Our own words, without which the line could not be read.
                (
                    "event" | "probe" | "transport" | "revision" | "cause" | "ending" | "limit",
                    _,
                ) => {}
                ("text", Value::String(text)) => *member = redact::frame(text).into(),
                _ => *member = redact::value(member),
            }
        }
        format!("{line}\n")
    }
}

impl Transcript {
    pub fn is_transcript(source: &Source) -> bool {
        version_of(source).is_some()
    }

    /// One JSON object a line, with secrets redacted.
    pub fn to_jsonl(&self) -> String {
        let header = json!({FORMAT_KEY: FORMAT_VERSION, "written_by": crate::VERSION});
        std::iter::once(format!("{header}\n"))
            .chain(self.events.iter().map(Event::to_line))
            .collect()
    }

    pub fn load(source: &Source) -> Result<Self, DocError> {
        let mut events = Vec::new();
        Self::each_event(source, |_, event| events.push(event))?;
        Ok(Self { events })
    }

    /// Gives each event with the offset of its line, and keeps none.
    pub fn each_event(
        source: &Source,
        mut visit: impl FnMut(usize, Event),
    ) -> Result<(), DocError> {
        match version_of(source) {
            None => return Err(DocError::new(&source.path, "not an mcprove transcript")),
            Some(version) if version > FORMAT_VERSION => {
                let message = format!(
                    "transcript format {version} is newer than this mcprove reads ({FORMAT_VERSION})"
                );
                return Err(DocError::new(&source.path, message));
            }
            Some(_) => {}
        }
        let mut cut_line = None;
        let is_last = |line: &str| source.text.trim_end().ends_with(line.trim_end());
        for (index, line) in source
            .text
            .lines()
            .enumerate()
            .filter(|(_, line)| !line.trim().is_empty())
        {
            match serde_json::from_str(line) {
                Ok(Event {
                    kind: EventKind::Unknown,
                    ..
                }) => {}
                Ok(event) => {
                    // A killed writer's connection ends with its half line, so one that goes on shows an edit.
                    if let Some((at, conn)) = cut_line.take()
                        && conn == Some(event.conn)
                    {
                        return Err(source.error(Problem {
                            at,
                            message: "not a transcript event: the line is incomplete".into(),
                        }));
                    }
                    event.kind.inform_redaction();
                    visit(line.as_ptr().addr() - source.text.as_ptr().addr(), event);
                }
                // A writer that was killed leaves half a line; the rest is still good.
                Err(error) if error.is_eof() && (is_last(line) || !lost_last_brace(line)) => {
                    let conn = line
                        .split_once("\"conn\":")
                        .and_then(|(_, rest)| rest.split(',').next()?.parse::<u32>().ok());
                    cut_line = Some((
                        Position {
                            line: index + 1,
                            column: line.len().max(1),
                        },
                        conn,
                    ));
                }
                // Recorders that start together may each write the header.
                Err(_) if version_in(line).is_some() => {}
                Err(error) => {
                    let at = Position {
                        line: index + 1,
                        column: error.column().max(1),
                    };
                    return Err(source.error(Problem {
                        at,
                        message: format!("not a transcript event: {error}"),
                    }));
                }
            }
        }
        Ok(())
    }
}

fn version_of(source: &Source) -> Option<u64> {
    version_in(source.text.lines().find(|line| !line.trim().is_empty())?)
}

fn version_in(line: &str) -> Option<u64> {
    serde_json::from_str::<Value>(Some(line).filter(|line| line.contains(FORMAT_KEY))?).ok()?
        [FORMAT_KEY]
        .as_u64()
}

/// A write is hardly ever cut off just there, but an edit easily is.
fn lost_last_brace(line: &str) -> bool {
    serde_json::from_str::<Event>(&format!("{line}}}"))
        .is_ok_and(|it| matches!(it.kind, EventKind::Receive { .. }))
}
