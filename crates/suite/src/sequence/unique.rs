//! `{{unique}}`: digits that are new each time a test runs, for a store that outlives the run.
//!
//! Unlike other variables it also works in regular expressions and paths, which are compiled when
//! the suite is read. Those that hold it are compiled again with its value.

use std::borrow::Cow;

use mcprove_doc::{
    matcher::{self, Path},
    variables::Variables,
};
use regex::Regex;

pub const NAME: &str = "unique";
pub const PLACEHOLDER: &str = "{{unique}}";
const PLACEHOLDER_IN_REGEX: &str = r"\{\{unique\}\}";

/// A test's own variable of this name is left as it is.
pub fn draw(variables: &mut Variables) {
    if variables.get(NAME).is_none() {
        let digits = fastrand::u32(10_000_000..100_000_000).to_string();
        variables.set(NAME, digits.into());
    }
}

pub fn value(variables: &Variables) -> String {
    variables.text(PLACEHOLDER)
}

pub fn regex(pattern: &str) -> Result<Regex, String> {
    matcher::regex(&pattern.replace(PLACEHOLDER, PLACEHOLDER_IN_REGEX))
}

pub fn in_regex<'r>(regex: &'r Regex, variables: &Variables) -> Cow<'r, Regex> {
    if !regex.as_str().contains(PLACEHOLDER_IN_REGEX) {
        return Cow::Borrowed(regex);
    }
    let value = regex::escape(&value(variables));
    let filled = regex.as_str().replace(PLACEHOLDER_IN_REGEX, &value);
    Regex::new(&filled).map_or(Cow::Borrowed(regex), Cow::Owned)
}

pub fn in_path<'p>(path: &'p Path, variables: &Variables) -> Cow<'p, Path> {
    let written = path.to_string();
    if !written.contains(PLACEHOLDER) {
        return Cow::Borrowed(path);
    }
    let filled = written.replace(PLACEHOLDER, &value(variables));
    Path::parse(&filled).map_or(Cow::Borrowed(path), Cow::Owned)
}
