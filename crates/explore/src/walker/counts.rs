//! Counts and totals follow the records that they are about.

use mcprove_model::trial::{Claim, Fault, Spot};
use mcprove_state::{facts::BOOKKEEPING, map::Role, pattern, store::Sight, verdict::Violation};

use super::Walker;
use crate::Stop;

impl Walker<'_> {
    /// A paged list says how many records match, so that a client knows when it has them all.
    ///
    /// `matching` is for a filter, and `other` the step that has since made a record that does not meet it.
    pub(super) async fn count_matches(
        &mut self,
        plain: &Sight,
        matching: &Sight,
        other: usize,
    ) -> Result<(), Stop> {
        let kind = self.tracker.store.records[matching.record].kind;
        let list = self.used(kind, matching.view);
        let (all, filtered) = (plain.answer.summary(), matching.answer.summary());
        let has_pages = list.paging.as_ref().is_some_and(|it| it.next.is_some());
        // Beside a number that does follow the filter, this one may rightly be of all records.
        let is_only_number = all
            .changes(&filtered)
            .all(|(_, now)| now.number().is_none());
        if !has_pages || !is_only_number {
            return Ok(());
        }
        let walk = &mut self.tracker.walk;
        let again = walk.look(&walk.steps[matching.step].plan.clone()).await?;
        let later = walk.steps[again].answer.clone();
        let summary = later.summary();
        let total = filtered.changes(&summary).find(|(old, new)| {
            let is_serial = old.name().has(&BOOKKEEPING) || old.name().holds("next");
            !is_serial
                && old
                    .number()
                    .is_some_and(|it| new.number() == Some(it + 1.0))
        });
        // On a full page, one that does meet the filter would not be shown either.
        let is_left_out =
            later.size() == matching.answer.size() && !self.tracker.store.may_be_full(matching);
        if !is_left_out {
            return Ok(());
        }
        let Some((total, _)) = total else {
            return Ok(());
        };
        let message = format!(
            "with a filter, `{}` rises with a new {} that does not meet it",
            total.label,
            self.kind(kind).name,
        );
        let mut violation = Violation::new(Fault::Views, list.title(), "count", message)
            .given(other, [Claim::Accepted])
            .given(matching.step, matching.is_there())
            .then(again, [Claim::Quotes("count".to_owned())]);
        let spot = Spot::Regex(pattern::number_in(total));
        violation
            .captures
            .push((matching.step, "count".to_owned(), spot));
        self.expect(Some(kind), violation).await
    }

    /// A number that rises when a record is made is back where it was once that is removed.
    pub(super) async fn count(&mut self, kind: usize, view: usize) -> Result<(), Stop> {
        let (count, bystander) = (self.used(kind, view), self.bystander(kind).await?);
        let Some((remover, _)) = self.kind(kind).with_role(Role::Remove).next() else {
            return Ok(());
        };
        let plan = self.tracker.aim(&count.call, bystander).await?;
        let before = self.tracker.walk.look(&plan).await?;
        let record = self.new_target(kind).await?;
        // One that is kept until it is next thrown away is asked for now, so that it is kept.
        let between = self.tracker.walk.look(&plan).await?;
        let round = self.remove(remover, &[record]).await?;
        let after = self.tracker.walk.look(&plan).await?;
        let [old, new] = [before, after].map(|it| self.tracker.walk.steps[it].answer.summary());
        let cells = count
            .counters
            .iter()
            .filter_map(|it| old.cell(it).zip(new.cell(it)));
        let mut still_shown = round
            .after
            .iter()
            .filter(|it| it.record == record && it.entry.is_some());
        // One that can still be read may be counted, if something says that it is in the bin.
        let [kept, last] = [between, after].map(|it| &self.tracker.walk.steps[it].answer);
        let is_gone = still_shown.all(|it| it.role == Role::Read && kept.is_like(last));
        let Some((cell, _)) = cells
            .clone()
            .next()
            .filter(|_| is_gone && cells.clone().all(|(old, new)| old.value != new.value))
        else {
            self.tally.note_held(Some(kind), Fault::Views);
            return Ok(());
        };
        let message = format!(
            "after one {} is made and then removed by {}, {} in {} is not back where it was",
            self.kind(kind).name,
            round.operation,
            match cell.label.as_str() {
                "" => "the first number".to_owned(),
                label => format!("`{label}`"),
            },
            count.title(),
        );
        let mut violation = Violation::new(Fault::Views, count.title(), "count", message);
        violation.captures.push((
            before,
            "count".to_owned(),
            Spot::Regex(pattern::number_in(cell)),
        ));
        let violation = violation
            .given(between, [Claim::Accepted])
            .given(round.steps[0], [Claim::Accepted]);
        self.expect(
            Some(kind),
            violation.then(after, [Claim::Quotes("count".to_owned())]),
        )
        .await
    }
}
