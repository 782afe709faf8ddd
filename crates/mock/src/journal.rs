//! The calls that a mock has had, for a test to check afterwards.

use std::{collections::VecDeque, fs::File, io::Write, path::Path, sync::Mutex};

use mcprove_model::{
    ItemKind,
    doc::{DocError, Node, Parsed, Source},
    json,
    matcher::Matcher,
    redact,
};
use mcprove_wire::lock;
use serde_json::{Value, json};

use crate::answers::Use;

/// Of the entries in memory, which the oldest make room for. A journal file keeps all.
const MOST_BYTES: usize = 4 << 20;

/// `{"tool": …, "args": …}`, or the same with `prompt` or `resource`: a line of a trajectory's audit log.
pub type Entry = Value;

pub struct Journal {
    /// As text, which takes far less room than a parsed value; with their total size.
    lines: Mutex<(VecDeque<Box<str>>, usize)>,
    file: Option<File>,
}

impl Journal {
    pub fn open(path: Option<&Path>) -> Result<Self, DocError> {
        let open = |path| {
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .map_err(|error| DocError::new(path, format!("cannot write it: {error}")))
        };
        Ok(Self { lines: Mutex::default(), file: path.map(open).transpose()? })
    }

    pub fn add(&self, used: &Use) {
        let kind = if used.kind == ItemKind::Template { ItemKind::Resource } else { used.kind };
        let line = format!(r#"{{"{kind}":{},"args":{}}}"#, Value::from(used.name), used.arguments);
        if let Some(mut file) = self.file.as_ref() {
            let _ = file.write_all((redact::text(&line) + "\n").as_bytes());
        }
        let (lines, bytes) = &mut *lock(&self.lines);
        *bytes += line.len();
        lines.push_back(line.into());
        while *bytes > MOST_BYTES && lines.len() > 1 {
            *bytes -= lines.pop_front().map_or(0, |oldest| oldest.len());
        }
    }

    pub fn entries(&self) -> Vec<Entry> {
        lock(&self.lines).0.iter().filter_map(|line| json::try_parse(line)).collect()
    }

    pub fn clear(&self) {
        *lock(&self.lines) = Default::default();
    }

    /// Takes `{tool, when, times}`, and gives 200 if that many calls match, 417 if not, 400 if it cannot be read.
    pub fn verify(&self, claim: &str) -> (u16, Value) {
        let source = Source::new("request", claim);
        match source.document().and_then(|node| self.count(&node).map_err(|problem| source.error(problem))) {
            Ok((holds, count)) => (if holds { 200 } else { 417 }, json!({"holds": holds, "count": count})),
            Err(error) => (400, json!({"error": error.message})),
        }
    }

    fn count(&self, claim: &Node) -> Parsed<(bool, usize)> {
        let fields = claim.fields(&["tool", "prompt", "resource", "when", "times"])?;
        let when = fields.read("when", Matcher::parse)?;
        let is_meant = |entry: &&Entry| {
            ["tool", "prompt", "resource"].iter().all(|key| fields.get(key).is_none_or(|name| entry[key] == name.key()))
                && when.as_ref().is_none_or(|when| when.matches(&entry["args"]))
        };
        let count = self.entries().iter().filter(is_meant).count();
        Ok((fields.read("times", Matcher::parse)?.map_or(count > 0, |times| times.matches(&count.into())), count))
    }
}
