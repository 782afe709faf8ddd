//! A value that a step keeps from its answer, for later steps.

use std::fmt;

use mcprove_doc::{Node, Parsed, Position, matcher::Path, variables::Variables};
use regex::Regex;
use serde_json::Value;

use super::{action::Observed, unique};

#[derive(Clone, Debug)]
pub struct Capture {
    pub at: Position,
    pub variable: String,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Place {
    Path(Path),
    /// The first group of its first match in the text.
    Regex(Regex),
}

impl Capture {
    /// An entry of `capture`.
    pub fn read((name, place): &(Node, Node)) -> Parsed<Self> {
        let place = if place.is_map() {
            Place::Regex(
                place
                    .fields(&["regex"])?
                    .require("regex")?
                    .parse(with_group)?,
            )
        } else {
            Place::Path(place.parse(Path::parse)?)
        };
        Ok(Self {
            at: name.at,
            variable: name.string()?,
            place,
        })
    }

    pub fn value_in(&self, seen: &Observed, variables: &Variables) -> Option<Value> {
        match &self.place {
            Place::Path(path) if path.is_root() => Some(seen.text.clone().into()),
            Place::Path(path) => seen.select(&unique::in_path(path, variables)),
            Place::Regex(regex) => {
                let groups = unique::in_regex(regex, variables).captures(&seen.text)?;
                Some(groups.get(1)?.as_str().into())
            }
        }
    }
}

fn with_group(pattern: &str) -> Result<Regex, String> {
    let regex = unique::regex(pattern)?;
    // The whole match counts as a group.
    if regex.captures_len() < 2 {
        return Err("put the part to capture in parentheses, as in `Created note (\\S+)`".into());
    }
    Ok(regex)
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Regex(regex) => write!(f, "/{regex}/"),
        }
    }
}
