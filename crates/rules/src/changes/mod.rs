//! Rules about how a server differs from its last version. Only `compare` gives them anything to judge.

mod behaviour_changed;
mod compatible_change;
mod contract_broken;

use mcprove_model::{Severity, change::Weight};

use crate::prelude::*;

pub const RULES: &[Rule] = &[
    behaviour_changed::RULE,
    contract_broken::RULE,
    compatible_change::RULE,
];

/// Reports each change of one weight. The remedy of one that counts is the line that accepts it.
fn report(run: &Run, out: &mut Findings, rule: &Rule, weight: Weight, severity: Severity) {
    for change in run.traffic.changes.iter().filter(|it| it.weight == weight) {
        let sighting = out.add(&change.story).subject(change.subject.as_deref());
        sighting
            .cause(&change.phrase)
            .sign(&change.story)
            .severity(severity);
        sighting.trial(&[], change.steps.clone());
        if let Some(raised) = &change.raised {
            sighting
                .location(raised.location())
                .note(EvidenceKind::Note, &format!("it now raises {raised}"));
        }
        if severity > Info {
            let subject = change
                .subject
                .as_ref()
                .map(|it| format!("subject: {}, ", as_glob(it)));
            let (id, subject, phrase) = (
                rule.id,
                subject.unwrap_or_default(),
                Value::from(&*change.phrase),
            );
            sighting.remedy(&format!(
                "Undo it or, if it is intended, add this to `ignore` in mcprove.yaml: \
                 {{rule: {id}, {subject}message: {phrase}, reason: intended}}"
            ));
        }
    }
}

/// As YAML. A glob also matches its own spelling.
fn as_glob(subject: &str) -> String {
    match subject.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
        true => subject.to_owned(),
        false => Value::from(subject).to_string(),
    }
}
