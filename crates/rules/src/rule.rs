//! What every rule consists of.

use std::ops::RangeInclusive;

use mcprove_model::{Finding, Gate, Revision, Severity};

use crate::{Run, findings::Findings};

pub const ALL: RangeInclusive<Revision> = since(Revision::Nov2024);
pub const HANDSHAKE: RangeInclusive<Revision> = Revision::Nov2024..=Revision::LATEST_WITH_HANDSHAKE;
pub const STATELESS: RangeInclusive<Revision> = since(Revision::Jul2026);

pub const fn since(first: Revision) -> RangeInclusive<Revision> {
    first..=Revision::LATEST
}

/// What a caller must know about a rule, so that none needs to know its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// It says why there was no connection, so it is reported whatever gates were chosen.
    NoConnection,
    /// Its finding belongs to the gate of whatever artifact holds the fault.
    InAnyFileGate,
    /// It needs a connection's traffic from its opening exchange on.
    NeedsOpening,
    /// It shows only as a request that times out, so each try at repeating it costs that long.
    TimesOut,
    /// It times single calls, which load measures better.
    TimesCalls,
    /// It reads the memory samples in a transcript.
    WatchesMemory,
    /// It found a credential, which is as urgent as a vulnerability.
    FindsSecrets,
    /// It names the line that failed, which explains whatever else went wrong there.
    NamesTheLine,
    /// What it finds lies in one handler's own code, so each tool has a cause of its own, unless
    /// the evidence is the same. What any other rule finds in several tools is one finding.
    InOneHandler,
}

pub struct Rule {
    pub id: &'static str,
    pub gate: Gate,
    /// The highest that it reports. Lesser cases are reported lower.
    pub severity: Severity,
    /// Traffic of other revisions never gives a finding.
    pub revisions: RangeInclusive<Revision>,
    pub traits: &'static [Trait],
    /// A page of the specification, or a full URL.
    pub(crate) spec: &'static str,
    pub explanation: &'static str,
    pub remedy: &'static str,
    /// Both examples are in the notation that `example.rs` reads, and a test runs them.
    pub passing: &'static str,
    pub failing: &'static str,
    pub(crate) judge: fn(&Run, &mut Findings),
}

impl Rule {
    pub fn apply(&self, run: &Run) -> Vec<Finding> {
        let mut findings = Findings::default();
        (self.judge)(run, &mut findings);
        findings.finish(self, run)
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn link(&self) -> String {
        if self.spec.starts_with("https://") {
            return self.spec.to_owned();
        }
        let revision = (*self.revisions.end())
            .min(Revision::LATEST_WITH_HANDSHAKE)
            .max(*self.revisions.start());
        format!(
            "https://modelcontextprotocol.io/specification/{revision}/{}",
            self.spec
        )
    }

    /// The explanation's first sentence.
    pub fn summary(&self) -> &'static str {
        self.explanation
            .split_inclusive(". ")
            .next()
            .unwrap_or_default()
            .trim_end()
    }
}
