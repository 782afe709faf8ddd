//! A search finds the records that hold its text now, and no others.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    habits::Habit,
    map::{self, Role},
    marker, pattern,
    store::{Did, Round, Sort},
    verdict::Violation,
};
use serde_json::Value;

use super::Walker;
use crate::Stop;

impl Walker<'_> {
    /// A limit counts the matches, and not the records that are looked at. Either end may be cut off.
    pub(super) async fn search_with_limit(&mut self, kind: usize, view: usize) -> Result<(), Stop> {
        let (known, search) = (self.kind(kind).clone(), self.used(kind, view));
        let mut same = known.uses.iter().filter(|it| it.title() == search.title());
        let Some(limit) = same.find_map(|it| it.paging.as_ref()?.limit.as_deref()) else {
            return Ok(());
        };
        let records = [self.bystander(kind).await?, self.new_target(kind).await?];
        let makes = records.map(|it| self.tracker.store.records[it].made_at);
        for record in records {
            let plain = self.ask(record, view, &[]).await?;
            let signs = &self.tracker.store.records[record].signs;
            if !marker::all_in(&plain.answer.text).all(|it| signs.contains(&it)) {
                continue;
            }
            let first = self.ask(record, view, &[(limit, 1.into())]).await?;
            let message =
                "a limit of 1 gives nothing, though a larger one gives a match".to_owned();
            let violation = Violation::new(Fault::Paging, search.title(), "filter", message)
                .given_accepted(makes.into_iter().chain([first.step]))
                .given(plain.step, plain.is_there());
            self.expect(Some(kind), violation.then(first.step, plain.is_there()))
                .await?;
        }
        Ok(())
    }

    /// A query with a wildcard in place of a letter finds nothing, if one with another sign there does not.
    pub(super) async fn search_for_near_misses(
        &mut self,
        kind: usize,
        view: usize,
    ) -> Result<(), Stop> {
        let (search, record) = (self.used(kind, view), self.bystander(kind).await?);
        let Some((pointer, _)) = search
            .call
            .taken_from(self.kind(kind).maker().title())
            .next()
        else {
            return Ok(());
        };
        let exact = self.ask(record, view, &[]).await?;
        let query = self.tracker.walk.steps[exact.step]
            .sent
            .pointer(pointer)
            .map(json::text)
            .and_then(marker::first_in);
        if search.has(Habit::QuerySyntax) || exact.entry.is_none() {
            return Ok(());
        }
        let Some(query) = query else {
            return Ok(());
        };
        let with = |sign: char| {
            [(
                pointer,
                Value::from(format!("{}{sign}{}", &query[..2], &query[3..])),
            )]
        };
        if search.has(Habit::IgnoresCase) {
            // The rest of the query may be what makes it valid, as in an address.
            let sent = self.tracker.walk.steps[exact.step].sent.pointer(pointer);
            let capitals = sent
                .map_or("", json::text)
                .replace(&query, &query.to_uppercase());
            let sight = self
                .ask(record, view, &[(pointer, capitals.into())])
                .await?;
            let message = format!(
                "it is said to ignore case, but does not find {query:?} when asked in capitals"
            );
            let violation = Violation::new(Fault::Lost, search.title(), "case", message)
                .given(exact.step, exact.is_there())
                .given(sight.step, [Claim::Accepted]);
            self.expect(Some(kind), violation.then(sight.step, exact.is_there()))
                .await?;
        }
        let control = self.ask(record, view, &with('=')).await?;
        let lacks = || [Claim::Lacks(pattern::sign(&exact.sign))];
        for sign in ['_', '%', '.'] {
            let sight = self.ask(record, view, &with(sign)).await?;
            let message = format!(
                "`{sign}` in the query is taken as a wildcard, so it finds one {} that does not hold that text",
                self.kind(kind).name
            );
            let violation =
                Violation::new(Fault::Paging, search.title(), "wildcard", message).with_control();
            self.expect(
                Some(kind),
                violation
                    .given(control.step, lacks())
                    .then(sight.step, lacks()),
            )
            .await?;
        }
        Ok(())
    }

    /// A search no longer finds a record by a text that has been replaced.
    pub(super) async fn search_for_old_text(&mut self, round: &Round) -> Result<(), Stop> {
        let Did::Changed(changes) = &round.did else {
            return Ok(());
        };
        let kind = self.kind(round.kind).clone();
        for (change, (view, search)) in changes
            .iter()
            .flat_map(|it| kind.with_role(Role::Search).map(move |search| (it, search)))
        {
            let take = kind
                .maker()
                .fields
                .iter()
                .find(|it| it.name == change.field)
                .map(|it| map::sent(&it.parameter));
            let query = search
                .call
                .taken_from(kind.maker().title())
                .find(|(_, it)| Some(*it) == take.as_deref());
            let (Some((pointer, _)), Some(old)) = (
                query,
                change.old.as_ref().filter(|it| it.sort == Sort::Plain),
            ) else {
                continue;
            };
            let is_still_held = round.after.iter().any(|it| {
                it.role == Role::Read && old.sign().is_some_and(|sign| it.answer.shows(&sign))
            });
            if is_still_held || search.has(Habit::KeepsHistory) {
                continue;
            }
            let sight = self
                .ask(change.record, view, &[(pointer, old.value.clone())])
                .await?;
            let message = format!(
                "after {}, {} still finds the {} by its old `{}`",
                round.operation,
                search.title(),
                kind.name,
                change.field
            );
            let violation = Violation::new(Fault::Views, &round.operation, "stale", message)
                .given(round.steps[0], [Claim::Accepted]);
            self.expect(
                Some(round.kind),
                violation.then(sight.step, sight.is_gone()),
            )
            .await?;
        }
        Ok(())
    }
}
