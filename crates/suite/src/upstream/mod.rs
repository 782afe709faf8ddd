//! A suite's `upstream`: stubs for the web API that its server wraps.
//!
//! `pattern` describes a request, `stub` what it gets, `player` answers for one run of a test,
//! `standing` for a whole `check`, and `recording` keeps what the real service said.

mod pattern;
mod player;
pub mod recording;
mod standing;
mod stub;

use mcprove_doc::{Node, Parsed};

pub use pattern::Requests;
pub use player::{Player, Unmatched};
pub use recording::Recording;
pub use standing::Standing;
pub use stub::Stub;

#[derive(Clone, Debug, Default)]
pub struct Stubs {
    /// The first that matches answers.
    pub written: Vec<Stub>,
    /// For the requests that none of those matches.
    pub recording: Option<Recording>,
}

impl Stubs {
    /// `lists` are the test's own and then its file's.
    pub fn read<'n>(lists: impl Iterator<Item = &'n Node>) -> Parsed<Option<Self>> {
        let mut stubs: Option<Self> = None;
        for list in lists {
            let stubs = stubs.get_or_insert_default();
            let mut recording = None;
            for item in list.list()? {
                if item.open_fields()?.entry("recording").is_none() {
                    stubs.written.push(Stub::read(item)?);
                } else if recording.replace(Recording::read(item)?).is_some() {
                    return Err(item.problem("`upstream` takes one `recording`"));
                }
            }
            stubs.recording = stubs.recording.take().or(recording);
        }
        Ok(stubs)
    }
}
