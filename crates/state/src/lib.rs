//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! What a server should hold, and whether its answers agree. Nothing here does any I/O.
//!
//! | Term | Is |
//! |---|---|
//! | operation | A tool, one `action` of a tool, or a resource |
//! | marker | A word that we write once, so that a value can be followed through any answer |
//! | record | Something that an operation of ours made. Those of one operation are of one *kind* |
//! | view | An operation that shows records. A record's part of its answer is an *entry* |
//! | fact | One value of an answer, with its label and the marker of its record |
//! | round | One write, with what the views showed before and after it |
//! | trial | A few calls with *claims* about their answers, which a correct server meets |

pub mod answer;
pub mod claims;
pub mod entry;
pub mod facts;
pub mod habits;
pub mod judge;
pub mod map;
pub mod marker;
pub mod name;
pub mod pattern;
pub mod store;
pub mod verdict;

/// For a pattern that stands in our own source.
pub fn regex(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid pattern")
}
