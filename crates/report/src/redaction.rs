//! Takes the secrets out of a report, field by field.
//!
//! Only text that came from outside is touched. Keys, verdicts, rule ids and checksums are ours,
//! and stay even if a protected value happens to be one of their words.

use mcprove_model::{change, conversation, evals, inside, tested, trial, written};
use std::collections::{BTreeMap, BTreeSet};

use mcprove_base::redact;
use mcprove_doc::Location;
use mcprove_model::{
    Effect, Finding, Reason, client, finding, judgement, load,
    report::{self, Report},
};
use serde_json::Value;

/// A copy with no secret left in any of its text.
pub fn redacted(report: &Report) -> Report {
    let mut copy = report.clone();
    copy.redact();
    copy
}

trait Redact {
    fn redact(&mut self);
}

impl Redact for String {
    fn redact(&mut self) {
        *self = redact::text(self);
    }
}

impl Redact for Reason {
    fn redact(&mut self) {
        if let Self::Other(sentence) = self {
            sentence.redact();
        }
    }
}

impl Redact for Value {
    fn redact(&mut self) {
        *self = redact::value(self);
    }
}

impl Redact for Effect {
    fn redact(&mut self) {
        match self {
            Self::Made { path }
            | Self::Changed { path, .. }
            | Self::Overwrote { path }
            | Self::Refused { path }
            | Self::Removed { path, .. } => path.redact(),
            Self::Connected { address } => address.redact(),
            Self::Started { command } => command.redact(),
            Self::Exceeded { .. } | Self::Unlisted { .. } | Self::Unknown => {}
        }
    }
}

impl<T: Redact> Redact for Option<T> {
    fn redact(&mut self) {
        self.iter_mut().for_each(T::redact);
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self) {
        self.iter_mut().for_each(T::redact);
    }
}

impl<K, T: Redact> Redact for BTreeMap<K, T> {
    fn redact(&mut self) {
        self.values_mut().for_each(T::redact);
    }
}

impl Redact for BTreeSet<String> {
    fn redact(&mut self) {
        *self = self.iter().map(|text| redact::text(text)).collect();
    }
}

impl Redact for trial::Act {
    fn redact(&mut self) {
        self.moves_mut().iter_mut().for_each(Redact::redact);
    }
}

/// Each field must be listed as one or the other, so a new one does not compile until it is.
macro_rules! fields {
    ($($type:ty { redact: [$($text:ident),*], keep: [$($ours:ident),*] })*) => {$(
        impl Redact for $type {
            fn redact(&mut self) {
                let Self { $($text,)* $($ours: _,)* } = self;
                $($text.redact();)*
            }
        }
    )*};
}

fields! {
    Report {
        redact: [
            target, reasons, servers, artifacts, findings, ignored, cases, tools, timings, skipped,
            coverage, mutation, load, judgement, review, surface, baseline, differences, unused_ignores,
            clients, tested, left_behind, written, code_coverage, compared, evals
        ],
        keep: [
            schema_version, mcprove_version, command, started_at, duration_ms, verdict, strict,
            partial, real_calls, seed, gates, shard, trials, surface_hash, reach
        ]
    }
    Location { redact: [file], keep: [line, column] }

    Finding {
        redact: [subject, message, remedy, location, evidence, calls, trial, steps, test, reproduce, model, parts, pointer],
        keep: [rule, gate, severity, count, fingerprint, cause, revisions, connect_cause, needs_sandbox, needs_apps, in_definition]
    }
    evals::Evals { redact: [models, advice, shifts, runs], keep: [] }
    evals::Run {
        redact: [test, file, model, reason, conversations, slips],
        keep: [replayed, on_base, status, duration_ms]
    }
    evals::Slip { redact: [tool, other, detail], keep: [kind] }
    evals::Advice { redact: [slip], keep: [runs] }
    evals::Score {
        redact: [model],
        keep: [replayed, on_base, passed, failed, not_run, pass_rate, interval, calls, failed_calls, tokens, estimated, duration_ms]
    }
    evals::Shift { redact: [model, worse, better, suspects], keep: [points, interval] }
    conversation::Conversation { redact: [task, turns, stop], keep: [] }
    conversation::Turn { redact: [text, calls, original], keep: [tokens, estimated] }
    conversation::ToolCall { redact: [tool, arguments, answer], keep: [id, outcome] }
    conversation::Stop { redact: [reason], keep: [cause] }
    change::Compared { redact: [base, noise], keep: [calls] }
    inside::CodeCoverage { redact: [files], keep: [covered, total] }
    inside::FileCoverage { redact: [file, excerpts], keep: [ran, missed] }
    finding::Evidence { redact: [text], keep: [kind] }
    finding::Call { redact: [tool, arguments], keep: [] }
    finding::Step {
        redact: [user, name, arguments, answer, before, expected],
        keep: [deed, is_refused, is_with_previous, is_wrong]
    }
    mcprove_model::left_behind::LeftBehind { redact: [tool, ids], keep: [calls, marker] }
    tested::Tested { redact: [kinds, unfollowed], keep: [is_cut_short] }
    tested::KindTested { redact: [name, made_by, properties, changes], keep: [] }
    tested::Property { redact: [reason], keep: [fault, outcome, held] }
    tested::Unfollowed { redact: [operation, reason], keep: [is_for_lack_of_time] }
    written::Written { redact: [model, discarded, questions], keep: [passed, failed, unanswered, usage] }
    written::Failure {
        redact: [model, subject, test, cause, fix, steps, written_steps],
        keep: [ground, is_sandboxed]
    }
    trial::Move { redact: [user, tool, uri, arguments], keep: [captures, premises, conclusions] }

    report::Server { redact: [name, version, target], keep: [transport, revisions, sandbox] }
    report::Artifact { redact: [name, file], keep: [kind] }
    report::Ignored { redact: [reason, finding], keep: [] }
    client::Fit { redact: [breaches], keep: [client] }
    client::Breach { redact: [tools], keep: [by, effect, what, source, date] }
    report::Case {
        redact: [name, file, note, failures, stderr],
        keep: [line, status, duration_ms, transport, revision, trials]
    }
    report::Mismatch { redact: [message, location, source, expected, actual, hint], keep: [] }
    report::ToolOutcome { redact: [name, preview, effects, unreached], keep: [findings, calls, answered, answered_a_probe, answered_from_stand_in, may_write, tokens, earned_annotations] }
    report::Timing { redact: [name], keep: [count, min_ms, mean_ms, max_ms, variance] }
    report::Skipped { redact: [subject, reason, flag], keep: [cause, gate] }
    report::Coverage { redact: [tools, parameters, resources, prompts], keep: [] }
    report::Covered { redact: [covered, uncovered], keep: [] }
    report::Mutation { redact: [survivors], keep: [total, caught, score] }
    report::Survivor { redact: [test, location, change], keep: [] }
    report::Comparison { redact: [regressions, improvements, added, unchecked], keep: [new_findings] }
    report::Difference { redact: [test, outcomes], keep: [] }

    load::Load {
        redact: [operations, errors_by_kind, bottleneck, cut_short],
        keep: [total, validated, bounds, runs]
    }
    load::Operation { redact: [name], keep: [figures] }
    load::ErrorKind { redact: [kind, example], keep: [count] }

    judgement::Judgement {
        redact: [model, evaluations, ranked, choice],
        keep: [score, threshold, unanswered, dropped, trials, usage]
    }
    judgement::Evaluation { redact: [subject], keep: [rule, score, scores] }
    judgement::Choice { redact: [confusions], keep: [asked, right_tool, valid_arguments] }
    judgement::Confusion { redact: [wanted, chosen], keep: [count] }
    judgement::Review { redact: [reviewer, comment], keep: [id, status, contract_hash] }
}

#[cfg(test)]
mod tests {
    use mcprove_model::report::Verdict;

    use super::*;

    #[test]
    fn a_protected_word_of_the_format_is_hidden_only_in_text() {
        // A verdict, a key, and part of a rule's id.
        for word in ["failed", "findings", "injection"] {
            redact::protect(word);
        }
        let finding = Finding {
            subject: Some("failed".into()),
            ..Finding::about_run("sql-injection", "the key is findings", "")
        };
        let report = Report {
            verdict: Verdict::Failed,
            findings: vec![finding],
            // JSON cannot hold this.
            duration_ms: f64::NAN,
            ..Report::default()
        };
        let safe = redacted(&report);
        assert_eq!(safe.verdict, Verdict::Failed);
        let [finding] = &safe.findings[..] else {
            panic!("{:?}", safe.findings);
        };
        assert_eq!(finding.rule, "sql-injection");
        assert_eq!(finding.subject.as_deref(), Some("[REDACTED]"));
        assert_eq!(finding.message, "the key is [REDACTED]");
    }
}
