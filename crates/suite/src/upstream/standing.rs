//! A file of stubs, or a recording, that answers for a whole run of generated calls.

use std::path::Path;

use mcprove_base::Limits;
use mcprove_doc::{DocError, Node, Source, variables::Variables};
use mcprove_model::upstream::{Reply, Request};
use mcprove_wire::upstream::StandingStubs;
use serde_json::Value;

use super::{Stub, Stubs, pattern, recording};

/// Each stub gives its first answer every time, so that the order of calls does not matter.
pub struct Standing(Vec<Stub>);

impl Standing {
    /// The file is a list of stubs, a suite with `upstream`, or a recording.
    pub fn load(path: &Path, limits: &Limits) -> Result<Self, DocError> {
        let source = Source::read(path, limits)?;
        let root = source.document()?;
        let stubs = if recording::is_one(&root) {
            recording::all_stubs(path, limits)?
        } else {
            let read = Stubs::read(lists_in(&root).into_iter());
            let read = read.map_err(|problem| source.error(problem))?;
            let Stubs { written, recording } = read.unwrap_or_default();
            let recorded = recording.map(|it| recording::all_stubs(&it.path(path), limits));
            [written, recorded.transpose()?.unwrap_or_default()].concat()
        };
        if stubs.is_empty() {
            let message = "it has no stubs; give a list of them, a suite with `upstream`, \
                or a recording";
            return Err(DocError::new(path, message));
        }
        Ok(Self(stubs))
    }
}

/// Those of a suite's tests are left out, since they often stage a failure.
fn lists_in(root: &Node) -> Vec<&Node> {
    match root.open_fields() {
        Ok(fields) => Vec::from_iter(fields.get("upstream")),
        Err(_) => vec![root],
    }
}

fn reply_of(stub: &Stub, view: Value) -> Option<Reply> {
    Some(stub.reply(stub.turns.first()?, view, &Variables::default()))
}

impl StandingStubs for Standing {
    fn reply(&self, request: &Request) -> Option<Reply> {
        let (view, none) = (pattern::view(request), Variables::default());
        let matches = |stub: &&Stub| stub.differences(request, &view, &none).is_empty();
        reply_of(self.0.iter().find(matches)?, view)
    }

    fn nearest_reply(&self, request: &Request) -> Option<Reply> {
        let (view, none) = (pattern::view(request), Variables::default());
        let distance = |stub: &Stub| {
            let differences = stub.differences(request, &view, &none);
            let differs_in = |part: &str| differences.iter().any(|it| it.path == part);
            let other_ids = match &stub.path {
                _ if !differs_in("$.path") => 0,
                own => ids_between(own.as_deref()?, request.path())?,
            };
            (!differs_in("$.method")).then_some((other_ids, differences.len()))
        };
        let works = |stub: &&Stub| reply_of(stub, Value::Null).is_some_and(|it| it.is_success());
        // Of a list's pages the last is taken, which leads to no other.
        let candidates = self.0.iter().rev().filter(works);
        let measured = candidates.filter_map(|stub| Some((distance(stub)?, stub)));
        let (_, nearest) = measured.min_by_key(|(distance, _)| *distance)?;
        reply_of(nearest, view)
    }
}

/// In how many segments two paths differ, if those are only where the stub's has a digit, as ids do.
fn ids_between(own: &str, asked: &str) -> Option<usize> {
    let (own, asked): (Vec<_>, Vec<_>) = (own.split('/').collect(), asked.split('/').collect());
    let differing: Vec<_> = own.iter().zip(&asked).filter(|(a, b)| a != b).collect();
    let are_ids = (differing.iter()).all(|(own, _)| own.contains(|c: char| c.is_ascii_digit()));
    (own.len() == asked.len() && are_ids).then_some(differing.len())
}
