//! Is each record after a restart as it was before?

use mcprove_model::trial::{Claim, Fault};

use super::Judge;
use crate::{
    map::Role,
    marker, pattern,
    store::Sight,
    verdict::{Doubt, Violation},
};

impl Judge<'_> {
    /// If any record outlives a restart, all do, just as they were.
    pub(super) fn all_survive(&mut self) {
        let survivor = self.pairs().find(|(_, after)| after.entry.is_some());
        let Some((_, survivor)) = survivor else {
            return self.doubt(Fault::Lost, Doubt::KeptInMemory);
        };
        let founded = |violation: Violation| violation.given(survivor.step, survivor.is_there());
        for (before, after) in self.pairs() {
            let (view, name) = (
                self.view_of(after).title(),
                &self.kind_of(after.record).name,
            );
            match self
                .loss(before, after)
                .or_else(|| self.relapse(before, after))
                .or_else(|| swap(before, after))
            {
                None => self.holds(Fault::Lost),
                Some(_) if after.entry.is_none() && self.store.may_be_full(after) => {}
                Some((what, was, is)) => {
                    let odd = self.peculiarity(after.record);
                    let what = format!(
                        "{view} no longer shows {what}the {name}{odd}, though others survive"
                    );
                    let mut violation = self.violation(Fault::Lost, "restart", what);
                    violation.operation = self.kind_of(after.record).maker().title().to_owned();
                    self.violated(
                        founded(violation)
                            .given(before.step, was)
                            .then(after.step, is),
                    );
                }
            }
        }
        for after in self.round.after.iter().filter(|it| it.entry.is_some()) {
            let is_same = |it: &&Sight| it.record == after.record && it.view == after.view;
            let before = self
                .round
                .before
                .iter()
                .find(is_same)
                .filter(|it| it.entry.is_none());
            if let Some(before) = before.filter(|it| self.store.records[it.record].is_removed) {
                let (view, name) = (
                    self.view_of(after).title(),
                    &self.kind_of(after.record).name,
                );
                let what = format!("{view} shows the removed {name} again");
                let mut violation = self.violation(Fault::Removal, "restart", what);
                let mut removers = self.kind_of(after.record).with_role(Role::Remove);
                if let Some((_, remover)) = removers.next() {
                    violation.operation = remover.title().to_owned();
                }
                self.violated(
                    violation
                        .given(before.step, after.is_gone())
                        .then(after.step, after.is_gone()),
                );
            }
        }
    }

    /// A cell that some write had changed, and that is back to how the record was made.
    pub(super) fn relapse(
        &self,
        before: &Sight,
        after: &Sight,
    ) -> Option<(String, Vec<Claim>, Vec<Claim>)> {
        // A search's score shifts with whatever else there is.
        if after.role == Role::Search {
            return None;
        }
        let first = self.store.records[after.record]
            .first_entries
            .get(&after.view)?;
        let mut changes = before.entry.as_ref()?.changes(after.entry.as_ref()?);
        let (old, _) = changes.find(|(old, new)| {
            first
                .cell(&new.label)
                .is_some_and(|it| it.value == new.value)
                && old.lead.is_some()
                && !marker::is_in(&old.value)
        })?;
        let claim = before.has(&pattern::cell(old));
        Some((
            format!("the changed `{}` of ", old.label),
            vec![claim.clone()],
            vec![claim],
        ))
    }
}

/// A text that now stands in the place of another.
fn swap(before: &Sight, after: &Sight) -> Option<(String, Vec<Claim>, Vec<Claim>)> {
    let mut changes = before.entry.as_ref()?.changes(after.entry.as_ref()?);
    let (old, sign) = changes.find_map(|(old, new)| {
        let (sign, other) = (marker::first_in(&old.value)?, marker::first_in(&new.value)?);
        // The items of a set may come in any order.
        let is_single = !old.label.contains('#')
            && before
                .entry
                .as_ref()?
                .cell(&format!("{}#2", old.label))
                .is_none();
        (sign != other && is_single && before.answer.is_json()).then_some((old, sign))
    })?;
    let claim = before.has(&pattern::in_cell(old, &sign.into()));
    Some((
        format!("the `{}` of ", old.label),
        vec![claim.clone()],
        vec![claim],
    ))
}
