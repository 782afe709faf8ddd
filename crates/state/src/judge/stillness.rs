//! Did the views move together, and stand still where nothing was to happen?
//!
//! These compare cells, so they also cover what the server keeps without being sent it.

use mcprove_base::text;
use mcprove_model::trial::{Claim, Fault};

use super::Judge;
use crate::{
    entry::{Cell, Entry, Layout},
    facts::BOOKKEEPING,
    habits::Habit,
    map::Role,
    marker, pattern,
    store::Sight,
};

fn entries<'s>((before, after): (&'s Sight, &'s Sight)) -> Option<(&'s Entry, &'s Entry)> {
    before.entry.as_deref().zip(after.entry.as_deref())
}

/// The cells that a write changed, as far as their labels can be trusted.
fn changed_cells<'s>(pair: (&'s Sight, &'s Sight)) -> impl Iterator<Item = (&'s Cell, &'s Cell)> {
    let changes = entries(pair)
        .into_iter()
        .flat_map(|(old, new)| old.changes(new));
    changes.filter(|(old, new)| {
        !old.label.contains('#')
            && !marker::is_in(&old.value)
            && !marker::is_in(&new.value)
            && !old.name().has(&BOOKKEEPING)
    })
}

/// For a message. In prose, a value may have no label.
fn labelled(cell: &Cell) -> String {
    match cell.label.as_str() {
        "" => text::quote(&cell.value),
        label => format!("{} for `{label}`", text::quote(&cell.value)),
    }
}

impl Judge<'_> {
    /// Two views that showed a cell alike still do, and the write's own answer is one of them.
    pub(super) fn views_agree(&mut self, record: usize) {
        let is_steady = |(_, after): &(_, &Sight)| {
            let view = self.view_of(after);
            !view.has(Habit::Varies) && !view.has(Habit::KeepsHistory)
        };
        let pairs: Vec<_> = self.pairs_of(record).filter(is_steady).collect();
        let own = self.round.answer.whole();
        let own = own
            .cells
            .iter()
            .filter(|it| !it.is_time() && !marker::is_in(&it.value));
        for &(before, after) in &pairs {
            let Some((old, new)) = entries((before, after)) else {
                continue;
            };
            let is_left_behind = |(was, now): &(&Cell, &Cell)| {
                let is_same = |entry: &Entry| {
                    entry
                        .cell(&was.label)
                        .is_some_and(|it| it.value == was.value)
                };
                // In prose, only a word that is plainly the same one counts.
                let is_telling = old.layout == Layout::Json || !was.label.is_empty();
                is_telling && is_same(old) && old.is_like(new) && was.value != now.value
            };
            let moved = pairs.iter().find_map(|&other| {
                let (was, now) = changed_cells(other).find(is_left_behind)?;
                Some((self.view_of(other.1).title(), was, now, Fault::Views))
            });
            // Its answer counts if it is a copy of the record.
            let labels = |cell: &Cell| own.clone().find(|it| it.label == cell.label);
            let is_copy = old.layout == Layout::Json
                && old.cells.len() > 2
                && old
                    .cells
                    .iter()
                    .all(|it| it.is_time() || marker::is_in(&it.value) || labels(it).is_some())
                && self.round.answer.shows(&after.sign)
                && pairs
                    .iter()
                    .filter_map(|it| entries(*it))
                    .all(|(old, new)| old.is_like(new));
            let claimed = old
                .cells
                .iter()
                .filter_map(|was| Some((was, labels(was)?)))
                .find(is_left_behind);
            let claimed = claimed.filter(|(was, _)| is_copy && !was.label.contains('#'));
            let claimed = claimed.map(|(was, now)| ("its own answer", was, now, Fault::Update));
            let Some((other, was, now, fault)) = moved.or(claimed) else {
                if pairs.len() > 1 {
                    self.holds(Fault::Views);
                }
                continue;
            };
            let what = format!(
                "{other} shows {}, but {} still shows {}",
                labelled(now),
                self.view_of(after).title(),
                text::quote(&was.value),
            );
            let cell = old.cell(&was.label).unwrap_or(was);
            let violation = self
                .violation(fault, "stale", what)
                .given(before.step, [before.has(&pattern::cell(cell))])
                .then(
                    after.step,
                    [before.has(&pattern::in_cell(cell, &now.value.clone().into()))],
                );
            self.violated(violation);
        }
    }

    /// A number that a record's own view and a list gave alike, such as a total, they still do.
    pub(super) fn numbers_agree(&mut self, record: usize) {
        let is_steady = |it: &Sight| {
            !self.view_of(it).has(Habit::KeepsHistory) && !self.view_of(it).has(Habit::Varies)
        };
        let pairs: Vec<_> = self
            .pairs_of(record)
            .filter(|(_, it)| it.answer.is_json() && is_steady(it))
            .collect();
        let pairs = pairs.into_iter();
        let Some(read) = pairs.clone().find(|(_, it)| it.role == Role::Read) else {
            return;
        };
        for (was, now) in changed_cells(read).filter(|(_, now)| now.number().is_some()) {
            for (before, after) in pairs.clone().filter(|(_, it)| it.role == Role::List) {
                let cells = entries((before, after))
                    .and_then(|(old, new)| old.cell(&was.label).zip(new.cell(&was.label)));
                let Some((_, listed)) = cells.filter(|(old, _)| old.value == was.value) else {
                    continue;
                };
                if listed
                    .number()
                    .zip(now.number())
                    .is_none_or(|(a, b)| (a - b).abs() < 1.0)
                {
                    self.holds(Fault::Views);
                    continue;
                }
                let titles = [read.1, after].map(|it| self.view_of(it).title());
                let what = format!(
                    "{} shows {} for `{}`, but {} shows {}",
                    titles[0], now.value, now.label, titles[1], listed.value
                );
                let violation = self
                    .violation(Fault::Views, "stale", what)
                    .given(read.1.step, [read.1.has(&pattern::cell(now))])
                    .then(after.step, [after.has(&pattern::cell(now))]);
                self.violated(violation);
            }
        }
    }

    /// No sibling changes in just the way that the target does, as after an UPDATE with no WHERE.
    pub(super) fn others_do_not_follow(&mut self, target: usize) {
        let kind = self.store.records[target].kind;
        let own: Vec<_> = self.pairs_of(target).flat_map(changed_cells).collect();
        let has_left = |view| {
            self.pairs_of(target)
                .any(|(_, it)| it.view == view && it.entry.is_none())
        };
        let left: Vec<usize> = (0..self.kind_of(target).uses.len())
            .filter(|&it| has_left(it))
            .collect();
        for (before, after) in self.pairs() {
            let other = &self.store.records[after.record];
            if other.kind != kind || after.record == target || self.round.steps.len() > 1 {
                continue;
            }
            let is_field = |cell: &Cell| {
                let mut fields = other.values.keys();
                fields.any(|it| {
                    self.store
                        .place(before, it)
                        .is_some_and(|it| it.label == cell.label)
                })
            };
            let follows = |(was, now): &(&Cell, &Cell)| {
                own.iter()
                    .filter(|(it, _)| it.label == was.label)
                    .any(|(old, new)| {
                        let step = |a: &Cell, b: &Cell| Some(b.number()? - a.number()?);
                        match step(was, now) {
                            // Any other number may be a total over all of them.
                            Some(_) => {
                                is_field(was)
                                    && (new.value == now.value || step(old, new) == step(was, now))
                            }
                            None => new.value == now.value,
                        }
                    })
            };
            let (view, name) = (self.view_of(after).title(), &self.kind_of(target).name);
            let (what, claims) = match changed_cells((before, after)).find(follows) {
                Some((was, now)) => (
                    format!(
                        "{view} shows {} for another {name} too",
                        text::quote(&now.value)
                    ),
                    vec![before.has(&pattern::cell(was))],
                ),
                None if after.entry.is_none()
                    && left.contains(&after.view)
                    && after.role == Role::List =>
                {
                    (
                        format!("{view} no longer shows another {name} either"),
                        before.is_there(),
                    )
                }
                None => {
                    self.holds(Fault::Update);
                    continue;
                }
            };
            let violation = self.violation(Fault::Update, "others", what);
            self.violated(
                violation
                    .given(before.step, claims.clone())
                    .then(after.step, claims),
            );
        }
    }

    /// Every view answers as it did.
    pub(super) fn nothing_changed(&mut self, fault: Fault) {
        for (before, after) in self.pairs() {
            let view = self.view_of(after);
            if view.has(Habit::Varies) || view.has(Habit::KeepsHistory) {
                continue;
            }
            if before.answer.is_like(&after.answer) {
                self.holds(fault);
                continue;
            }
            let what = match changed_cells((before, after)).next() {
                Some((was, now)) => format!(
                    "{} then shows {}, in place of {}",
                    view.title(),
                    labelled(now),
                    text::quote(&was.value),
                ),
                None => format!("it changed what {} shows", view.title()),
            };
            let cause = if fault == Fault::Annotation {
                "readOnlyHint"
            } else {
                "changed"
            };
            let violation = self
                .violation(fault, cause, what)
                .given(before.step, before.is_there());
            self.violated(violation.then_repeats(before.step, after.step));
        }
    }

    /// The record's owner still sees it, with no new text and no cell changed.
    pub(super) fn is_untouched(&mut self, record: usize) {
        for (before, after) in self.pairs_of(record) {
            let view = self.view_of(after);
            if view.has(Habit::KeepsHistory) {
                continue;
            }
            let is_new = |it: &String| after.answer.shows(it) && !before.answer.shows(it);
            let written = marker::all_in(&self.round.sent).find(is_new);
            // A refused attempt may rightly be counted, or logged with the record.
            let is_steady = self.round.answer.is_real && !view.has(Habit::Varies);
            let (what, claims) = match (written, changed_cells((before, after)).next()) {
                _ if after.entry.is_none() => ("no longer shows it".to_owned(), before.is_there()),
                (Some(text), _) => (
                    "shows it with the text that was sent".to_owned(),
                    vec![Claim::Lacks(pattern::sign(&text))],
                ),
                (None, Some((was, now))) if is_steady => (
                    format!(
                        "shows it with {} in place of {}",
                        text::quote(&now.value),
                        text::quote(&was.value)
                    ),
                    vec![before.has(&pattern::cell(was))],
                ),
                // In prose, a word may have no label to go by.
                _ if is_steady
                    && after.role == Role::Read
                    && !before.answer.is_like(&after.answer) =>
                {
                    ("shows it changed".to_owned(), Vec::new())
                }
                _ => continue,
            };
            let what = format!("{} {what}", view.title());
            let violation = self
                .violation(Fault::Users, "changed", what)
                .given(before.step, [before.is_there(), claims.clone()].concat());
            self.violated(match claims.is_empty() {
                true => violation.then_repeats(before.step, after.step),
                false => violation.then(after.step, claims),
            });
        }
    }

    /// No marker is shown more often, and no cell of the record has changed.
    pub(super) fn no_second_effect(&mut self, record: usize) {
        for (before, after) in self.pairs() {
            let view = self.view_of(after);
            if view.has(Habit::Varies) || view.has(Habit::KeepsHistory) || after.entry.is_none() {
                continue;
            }
            let times = |sight: &Sight, sign: &str| sight.answer.times(sign);
            let mut signs = self.store.records[record].signs.iter();
            let doubled = signs.find(|it| times(after, it) > times(before, it).max(1));
            let changed = changed_cells((before, after)).find(|(was, _)| was.lead.is_some());
            let (what, claim) = match (doubled, changed) {
                (Some(sign), _) => (
                    "its effect twice".to_owned(),
                    Claim::Lacks(pattern::times(sign, times(before, sign) + 1)),
                ),
                (None, Some((was, now))) => (
                    format!("{}, in place of {}", labelled(now), text::quote(&was.value)),
                    before.has(&pattern::cell(was)),
                ),
                (None, None) => {
                    self.holds(Fault::Annotation);
                    continue;
                }
            };
            let what = format!("{} shows {what}", view.title());
            let violation = self
                .violation(Fault::Annotation, "idempotentHint", what)
                .given(
                    before.step,
                    [before.is_there(), vec![claim.clone()]].concat(),
                );
            self.violated(violation.then(after.step, [claim]));
        }
    }
}
