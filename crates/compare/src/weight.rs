//! Tells what was only added or reworded from what has changed.
//!
//! A rewording is thorough: the head never uses the old words again, and the base never used the
//! new ones. Where either does, the call has taken another branch.

use std::collections::HashSet;

use mcprove_base::json;
use mcprove_model::change::Weight;
use serde_json::Value;

use crate::{
    Delta, Script, Seen,
    delta::Kind,
    seen::Part,
    words::{self, has_digit},
};

/// What one version has ever said, by subject.
#[derive(Default)]
pub struct Wordings {
    /// Lines, without their values.
    lines: HashSet<(String, String)>,
    members: HashSet<(String, String)>,
}

impl Wordings {
    pub fn learn(&mut self, script: &Script, step: usize, seen: &Seen) {
        let subject = &script.steps[step].call.subject;
        for (_, part) in &seen.parts {
            self.learn_from(subject, script, part);
        }
    }

    fn learn_from(&mut self, subject: &str, script: &Script, value: &Value) {
        for line in json::text(value).lines() {
            self.lines
                .insert((subject.to_owned(), wording(script, line)));
        }
        for (name, member) in json::members(value) {
            self.members.insert((subject.to_owned(), name.clone()));
            self.learn_from(subject, script, member);
        }
        for item in json::items(value) {
            self.learn_from(subject, script, item);
        }
    }

    fn has_line(&self, subject: &str, script: &Script, line: &str) -> bool {
        self.lines
            .contains(&(subject.to_owned(), wording(script, line)))
    }
}

/// The words of a line that are the server's own.
fn wording(script: &Script, line: &str) -> String {
    let own = words::words(line).filter(|it| words::is_plain(it) && !script.ours.contains_key(*it));
    Vec::from_iter(own).join(" ")
}

/// One delta, with all that it takes to weigh it.
pub(crate) struct Scales<'s> {
    pub script: &'s Script,
    pub step: usize,
    pub before: &'s Seen,
    pub after: &'s Seen,
    /// Of the base, and of the head.
    pub wordings: &'s [Wordings; 2],
}

impl Scales<'_> {
    pub fn weigh(&self, delta: &Delta) -> Weight {
        let is_said = matches!(delta.part, Part::Text | Part::Structured);
        match delta.kind {
            _ if is_said && self.after.leaks_unlike(self.before) => Weight::Changed,
            _ if is_said && !self.before.is_real && !self.after.is_real => self.of_refusal(delta),
            // Clients refuse such an answer as a whole.
            _ if is_said && self.after.breaks_schema && !self.before.breaks_schema => {
                Weight::Changed
            }
            Kind::MemberAdded if self.is_new_member(delta) => Weight::Added,
            Kind::ItemAdded if is_said && self.is_new_line(&delta.after) => Weight::Added,
            Kind::Replaced if is_said && self.is_reworded(delta) => Weight::Reworded,
            _ => Weight::Changed,
        }
    }

    fn subject(&self) -> &str {
        &self.script.steps[self.step].call.subject
    }

    /// Whether the head still uses the old wording somewhere, or the base used the new one.
    fn is_other_branch(&self, [before, after]: &[String; 2]) -> bool {
        let [base, head] = self.wordings;
        wording(self.script, before) != wording(self.script, after)
            && ((!before.is_empty() && head.has_line(self.subject(), self.script, before))
                || (!after.is_empty() && base.has_line(self.subject(), self.script, after)))
    }

    fn of_refusal(&self, delta: &Delta) -> Weight {
        let has_slip = self.after.raised.is_some();
        match has_slip || self.is_other_branch(&delta.lines) {
            true => Weight::OtherReason,
            false => Weight::Reworded,
        }
    }

    fn is_new_member(&self, delta: &Delta) -> bool {
        let known = (self.subject().to_owned(), delta.name().unwrap_or_default());
        let is_sent = delta.part == Part::Upstream && !delta.pointer.contains("/headers/");
        !is_sent && delta.part != Part::Contents && !self.wordings[0].members.contains(&known)
    }

    /// A label that the base never had, a sentence, or spacing. Any other line is one more record.
    fn is_new_line(&self, line: &str) -> bool {
        let label = line
            .split_once(": ")
            .map(|(label, _)| label)
            .filter(|it| !has_digit(it));
        let label = label.map(words::skeleton).filter(|it| !it.is_empty());
        let is_known = |label: &String| {
            let mut lines = self.wordings[0].lines.iter();
            lines.any(|(subject, known)| subject == self.subject() && known.starts_with(label))
        };
        let is_sentence = line.ends_with('.')
            && words::words(line).count() > 2
            && words::markers(line).is_empty();
        self.before.part(Part::Text).is_string()
            && match label {
                Some(label) => !is_known(&label),
                None if is_sentence => {
                    !self.wordings[0].has_line(self.subject(), self.script, line)
                }
                None => line.trim().is_empty(),
            }
    }

    fn is_reworded(&self, delta: &Delta) -> bool {
        let [before, after] = &delta.lines;
        let is_sentence = |line: &str| {
            wording(self.script, line).contains(' ') || (has_digit(line) && line.contains(' '))
        };
        let is_value_of_label = [before, after].iter().all(|line| {
            line.rsplit_once(": ").is_some_and(|(label, value)| {
                before.starts_with(label)
                    && after.starts_with(label)
                    && words::words(value).count() < 3
            })
        });
        is_sentence(before)
            && is_sentence(after)
            && !is_value_of_label
            && self.keeps_values(before, after)
            && !self.is_other_branch(&delta.lines)
    }

    /// Whether the new line holds each value of the old, but for those that vary anyway.
    fn keeps_values(&self, before: &str, after: &str) -> bool {
        let step = &self.script.steps[self.step];
        let is_value = |word: &&str| {
            has_digit(word) || !word.is_ascii() || self.script.ours.contains_key(*word)
        };
        let mut lasting = words::words(before)
            .filter(is_value)
            .filter(|it| step.seen.said.contains(it));
        let kept: HashSet<&str> = words::words(after).collect();
        let mut sent_texts = self
            .script
            .ours
            .keys()
            .filter(|it| it.contains(' ') && before.contains(*it));
        let is_garbled = after.contains(char::REPLACEMENT_CHARACTER)
            != before.contains(char::REPLACEMENT_CHARACTER);
        let sign = |line: &str| {
            line.match_indices('-')
                .filter(|(at, _)| line[at + 1..].starts_with(|c: char| c.is_ascii_digit()))
                .count()
        };
        let [old_markers, new_markers] = [before, after].map(|it| {
            let mut all = words::markers(it);
            all.sort();
            all
        });
        !is_garbled
            && old_markers == new_markers
            && sign(before) == sign(after)
            && lasting.all(|it| kept.contains(it))
            && sent_texts.all(|it| after.contains(it))
    }
}
