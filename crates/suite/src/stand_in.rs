//! A test's side of the stand-in upstream: which stubs it gets, and its failures when none matches.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use mcprove_base::Limits;
use mcprove_doc::DocError;
use mcprove_model::{report::Mismatch, upstream::Exchange};
use mcprove_wire::Options;

use super::Test;
use crate::{
    sequence::expect::Check,
    upstream::{Player, Stub, Unmatched, recording},
};

impl Test {
    pub(crate) fn wants_stand_in(&self) -> bool {
        let mut expectations = self.sequence.all_steps().flat_map(|step| &step.expect);
        self.upstream.is_some() || expectations.any(|it| matches!(it.check, Check::Upstream(_)))
    }

    /// Those that are written, and then those of its recording, unless that is being made anew.
    pub fn stubs(&self, is_recording: bool, limits: &Limits) -> Result<Vec<Stub>, DocError> {
        let Some(upstream) = &self.upstream else {
            return Ok(Vec::new());
        };
        let mut stubs = upstream.written.clone();
        if let Some(recording) = upstream.recording.as_ref().filter(|_| !is_recording) {
            stubs.extend(recording.stubs(&self.source.path, &self.name, limits)?);
        }
        Ok(stubs)
    }

    /// `recording` has the options for reaching the real service.
    pub(crate) fn player(&self, stubs: &[Stub], recording: Option<&Options>) -> Arc<Player> {
        let file = self.upstream.as_ref().and_then(|it| it.recording.clone());
        Player::new(
            stubs.to_vec(),
            self.variables.clone(),
            file.zip(recording.cloned()),
        )
    }

    pub(crate) fn unmatched_requests(&self, player: &Player, is_recording: bool) -> Vec<Mismatch> {
        let recording = self.upstream.as_ref().and_then(|it| it.recording.as_ref());
        let failure = |Unmatched {
                           request,
                           nearest,
                           why,
                       }| Mismatch {
            actual: Some(match nearest {
                Some(_) => format!("the nearest is this one: {why}"),
                None => why,
            }),
            hint: recording
                .filter(|_| !is_recording)
                .map(|_| "to record it, run again with --record-upstream".into()),
            ..self.mismatch(
                nearest.or(recording.map(|it| it.at)).unwrap_or(self.at),
                format!("no stub for {request}"),
            )
        };
        player.take_unmatched().into_iter().map(failure).collect()
    }
}

/// The new text of each recording's file.
pub fn recordings(
    recorded: Vec<(&Test, Vec<Exchange>)>,
    limits: &Limits,
) -> Result<BTreeMap<PathBuf, String>, DocError> {
    let mut by_file: BTreeMap<PathBuf, Vec<_>> = BTreeMap::new();
    for (test, exchanges) in recorded {
        if let Some(recording) = test.upstream.as_ref().and_then(|it| it.recording.as_ref()) {
            by_file
                .entry(recording.path(&test.source.path))
                .or_default()
                .push((test.name.as_str(), exchanges));
        }
    }
    let text = |(path, tests): (PathBuf, Vec<_>)| {
        recording::updated(&path, &tests, limits).map(|text| (path, text))
    };
    by_file.into_iter().map(text).collect()
}
