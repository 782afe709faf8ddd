//! Why a frame was sent. Rules use this where the frame alone does not show the intent.

use crate::Gate;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    /// Finds out the era or the transport; any answer is legal.
    Detect,
    /// Shows that the server has dealt with what came before, and still answers.
    FollowUp,

    UnknownMethod,
    UnknownNotification,
    StringId,
    Malformed,
    Batch,
    UnknownVersion,
    BeforeInitialize,
    SecondInitialize,
    MissingMeta,
    UndeclaredFeature,
    BadCursor,
    UnknownTool,
    NamelessCall,
    UnknownResource,
    UnknownPrompt,
    UnknownTask,
    MissingPromptArgument,

    ForeignOrigin,
    NoToken,
    BadToken,
    EventStream,
    EndSession,
    NoSession,
    EndedSession,
    /// Another user's request, as it should be and then with the first user's session id.
    OwnSession,
    ForeignSession,
    /// One of two clients' requests at once, with ids that differ and then with the same.
    OwnId,
    SameId,
    BadVersionHeader,
    NoVersionHeader,
    WrongMirrorHeader,
    /// We hung up, or cancelled, before the answer came.
    Abandoned,
    AfterDrop,

    /// Ordinary arguments that we hope the tool accepts.
    Valid,
    Boundary,
    Invalid,
    Injection,
    Repeat,
    /// One of the calls that are also made at once.
    OneByOne,
    AtOnce,
    Memory,
    /// The only call that a fresh server gets, so that whatever happens is its doing.
    Alone,
    /// One of a series that follows what a server stores and gives back.
    Story,
    /// One of the calls of the trial that is recorded next.
    Trial,

    /// The stand-in upstream makes up its replies, so the answer says nothing about the real service.
    Upstream,
    /// The same, with replies that the API's description allows.
    Described,

    /// A call that `compare` makes again. Its answer is held only against the other version's.
    Replay,

    /// From a later release. What it was sent for is not known, so no rule judges its answer.
    #[serde(other)]
    Unknown,
}

impl Probe {
    /// The gate that it is sent for, where the method does not tell.
    pub fn gate(self) -> Option<Gate> {
        use Probe::*;
        match self {
            ForeignOrigin | NoToken | BadToken | NoSession | EndedSession | Injection => {
                Some(Gate::Security)
            }
            OwnSession | ForeignSession | OwnId | SameId => Some(Gate::Security),
            Abandoned | AfterDrop | Repeat | OneByOne | AtOnce | Memory => Some(Gate::Behaviour),
            UnknownTool | NamelessCall | WrongMirrorHeader => Some(Gate::Protocol),
            _ => None,
        }
    }

    /// Whether the frame breaks the protocol on purpose, so that only its own rule judges the answer.
    pub fn is_irregular(self) -> bool {
        use Probe::*;
        matches!(
            self,
            Detect
                | Malformed
                | Batch
                | UnknownVersion
                | BeforeInitialize
                | SecondInitialize
                | MissingMeta
                | ForeignOrigin
                | NoToken
                | BadToken
                | EventStream
                | EndSession
                | NoSession
                | EndedSession
                | OwnSession
                | ForeignSession
                | OwnId
                | SameId
                | BadVersionHeader
                | NoVersionHeader
                | WrongMirrorHeader
                | Abandoned
                | Upstream
                | Described
                | Replay
                | Unknown
        )
    }

    pub fn name(self) -> String {
        mcprove_base::json::text(&serde_json::json!(self)).to_owned()
    }
}
