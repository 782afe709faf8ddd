//! A finding's steps as numbered lines. They are plain text, still to be escaped.

use mcprove_model::finding::{Deed, Step};

pub struct Numbered<'s> {
    /// From 1.
    pub number: usize,
    pub step: &'s Step,
    /// The first and the last number of the calls that were sent together, if it is one of them.
    pub at_once: Option<(usize, usize)>,
}

pub fn numbered(steps: &[Step]) -> Vec<Numbered<'_>> {
    let mut all = Vec::new();
    for together in steps.chunk_by(|_, next| next.is_with_previous) {
        let (first, last) = (all.len() + 1, all.len() + together.len());
        all.extend(together.iter().zip(first..).map(|(step, number)| Numbered {
            number,
            step,
            at_once: (last > first).then_some((first, last)),
        }));
    }
    all
}

impl Numbered<'_> {
    pub fn sent(&self) -> String {
        let Step {
            name, arguments, ..
        } = self.step;
        let deed = match self.step.deed {
            Deed::Restart => "the server is restarted".to_owned(),
            Deed::Read => format!("read {name}"),
            Deed::Call if arguments.is_null() => name.clone(),
            Deed::Call => format!("{name} {arguments}"),
        };
        match &self.step.user {
            Some(user) => format!("as {user}: {deed}"),
            None => deed,
        }
    }

    pub fn answer(&self) -> Option<String> {
        let said = match self.step.answer.as_deref()? {
            "" => "(no text)",
            said => said,
        };
        let lead = if self.step.is_refused {
            "refused: "
        } else {
            ""
        };
        Some(format!("{lead}{said}"))
    }

    /// What is said before the first of several calls that were sent together.
    pub fn heading(&self) -> Option<String> {
        let (first, last) = self.at_once?;
        (self.number == first).then(|| format!("{first} to {last} are sent at once:"))
    }
}

/// For the formats that have no layout of their own.
pub fn lines(steps: &[Step]) -> Vec<String> {
    let mut lines = Vec::new();
    for it in numbered(steps) {
        lines.extend(it.heading());
        let mark = if it.step.is_wrong { "wrong:" } else { "→" };
        let answer = it.answer().map(|said| format!(" {mark} {said}"));
        let (number, sent) = (it.number, it.sent());
        lines.push(format!("{number}. {sent}{}", answer.unwrap_or_default()));
        lines.extend(it.step.before.iter().map(|it| format!("before: {it}")));
        lines.extend(it.step.expected.iter().map(|it| format!("expected {it}")));
    }
    lines
}
