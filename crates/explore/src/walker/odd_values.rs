//! Valid values that code is apt to get wrong: awkward and long text, 0, false and each choice.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    map::{Field, Fill, Role},
    marker,
    name::Name,
    pattern,
    store::{Did, Sight, Sort, Written},
    verdict::Violation,
};
use serde_json::Value;

use super::{Walker, writes::Odd};
use crate::{
    Stop,
    server::attempt,
    values::{self, TEXTS},
};

/// Of the optional numbers of one read.
const MOST_AMOUNTS: usize = 3;

impl Walker<'_> {
    /// Writes the values in one call or, if that is refused, each alone. Gives those that were refused.
    async fn write_odd(
        &mut self,
        kind: usize,
        by: usize,
        target: Option<usize>,
        odd: &[Odd],
    ) -> Result<Vec<Odd>, Stop> {
        let mut refused = Vec::new();
        let alone = odd.chunks(1).filter(|_| odd.len() > 1);
        for some in std::iter::once(odd)
            .filter(|it| !it.is_empty())
            .chain(alone)
        {
            let outcome = match target {
                Some(record) if !self.tracker.has_lost_its_key(record) => {
                    self.change(by, record, &[], some).await.map(|_| record)
                }
                Some(_) => {
                    let record = self.target(kind).await?;
                    self.change(by, record, &[], some).await.map(|_| record)
                }
                None => {
                    self.make(
                        kind,
                        &self.tracker.rich_recipe(kind),
                        self.shared_scope(kind),
                        some,
                    )
                    .await
                }
            };
            match attempt(outcome)? {
                Some(record) if some.len() == odd.len() => {
                    if odd
                        .iter()
                        .all(|(.., value)| !value.to_string().contains(marker::PLACE))
                    {
                        self.touch(record).await?;
                    }
                    break;
                }
                None if some.len() == 1 => refused.extend_from_slice(some),
                _ => {}
            }
        }
        Ok(refused)
    }

    /// The fields of a use that take any text.
    fn text_fields(&self, kind: usize, by: usize, has_spaces: bool) -> Vec<Field> {
        let used = self.used(kind, by);
        let takes_it = |it: &Field| {
            !has_spaces
                || !self
                    .takes_only_words
                    .contains(&(used.title().to_owned(), it.parameter.clone()))
        };
        used.fields
            .iter()
            .filter(|it| it.fill == Fill::Text(marker::PLACE.into()) && takes_it(it))
            .cloned()
            .collect()
    }

    /// Sends one of the texts, after the mild one that is its control.
    pub(super) async fn write_text(
        &mut self,
        kind: usize,
        by: usize,
        nth: Option<usize>,
    ) -> Result<(), Stop> {
        let control = self.has_control.insert((kind, by)).then_some(0);
        for (sort, text) in control.into_iter().chain(nth).map(|it| TEXTS[it]) {
            let mut fields = self.text_fields(kind, by, text.contains(' '));
            // In a path, either slash may rightly stand for the other.
            fields.retain(|it| !(text.contains('\\') && Name::of(&it.name).is_path()));
            let odd: Vec<Odd> = fields
                .into_iter()
                .map(|it| (it, sort, format!("{}{text}", marker::PLACE).into()))
                .collect();
            let target = self.target_for_text(kind, by).await?;
            let refused = self.write_odd(kind, by, target, &odd).await?;
            if sort == Sort::Mild {
                let title = self.used(kind, by).call.operation;
                let fields = refused
                    .into_iter()
                    .map(|(it, ..)| (title.clone(), it.parameter));
                self.takes_only_words.extend(fields);
            }
            if by == 0 && !text.contains(' ') {
                self.remove_by_odd_key(kind).await?;
            }
        }
        Ok(())
    }

    /// A removal must read the newest record's key as its making did.
    async fn remove_by_odd_key(&mut self, kind: usize) -> Result<(), Stop> {
        let (known, store) = (self.kind(kind), &self.tracker.store);
        let has_odd_key = |&it: &usize| {
            store.records[it]
                .values
                .iter()
                .any(|(name, it)| it.sort == Sort::Awkward && known.is_key(name))
        };
        let record = store.live(kind).next_back().filter(has_odd_key);
        let remover = known.with_role(Role::Remove).map(|(at, _)| at).next();
        if let Some((record, by)) = record.zip(remover) {
            attempt(self.remove(by, &[record]).await)?;
        }
        Ok(())
    }

    /// Plain text that takes the place of long text leaves none of that behind.
    async fn shorten(&mut self, by: usize, record: usize, fields: &[Field]) -> Result<(), Stop> {
        let round = self.change(by, record, fields, &[]).await?;
        let is_read =
            |it: &&Sight| it.record == record && it.role == Role::Read && it.entry.is_some();
        let (Some(before), Some(after)) = (
            round.before.iter().find(is_read),
            round.after.iter().find(is_read),
        ) else {
            return Ok(());
        };
        let Did::Changed(changes) = &round.did else {
            return Ok(());
        };
        let mut old = changes.iter().filter_map(|it| it.old.as_ref()?.sign());
        let mut values = self.tracker.store.records[record].values.values();
        // A view that keeps the old text whole is a history.
        if old.any(|it| after.answer.shows(&it)) || values.any(|it| it.sort == Sort::Long) {
            return Ok(());
        }
        let view = self.tracker.kind_of(record).uses[after.view].title();
        let message = format!(
            "after {} replaced a long text by a short one, {view} still shows the end of the long one",
            round.operation
        );
        let tail = || "x{20} end".to_owned();
        let violation = Violation::new(Fault::Altered, &round.operation, "remains", message)
            .given(
                before.step,
                [
                    Claim::Shows(tail()),
                    Claim::Shows(pattern::sign(
                        &changes[0]
                            .old
                            .as_ref()
                            .and_then(Written::sign)
                            .unwrap_or_default(),
                    )),
                ],
            )
            .given(round.steps[0], [Claim::Accepted]);
        self.expect(
            Some(round.kind),
            violation.then(after.step, [Claim::Lacks(tail())]),
        )
        .await
    }

    /// One record takes all the awkward changes. A maker needs none.
    async fn target_for_text(&mut self, kind: usize, by: usize) -> Result<Option<usize>, Stop> {
        let store = &self.tracker.store;
        let is_in_use =
            |&it: &usize| store.records[it].has_new_text && !store.records[it].may_be_hidden;
        let in_use = store.live(kind).rfind(is_in_use);
        match in_use {
            _ if by == 0 => Ok(None),
            Some(record) => Ok(Some(record)),
            None => self.target(kind).await.map(Some),
        }
    }

    /// As long as a field takes, in letters of one byte and then of three.
    pub(super) async fn write_long_text(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        self.write_text(kind, by, None).await?;
        let operation = self
            .tracker
            .walk
            .operation(self.used(kind, by).title())
            .clone();
        let mut fields = self.text_fields(kind, by, true);
        // A key that long would not fit into a file's name.
        fields.retain(|it| !self.kind(kind).is_key(&it.name));
        for most in [1_200, 150] {
            let mut refused = Vec::new();
            for (sort, letter) in [(Sort::Long, 'x'), (Sort::Awkward, '語')] {
                let long = |it: &Field| {
                    Some((
                        it.clone(),
                        sort,
                        values::long_text(operation.parameter(&it.parameter)?, letter, most)?
                            .into(),
                    ))
                };
                let taken = fields.iter().filter(|it| {
                    refused
                        .iter()
                        .all(|(other, ..): &Odd| other.parameter != it.parameter)
                });
                let odd: Vec<Odd> = taken.filter_map(long).collect();
                let target = self.target_for_text(kind, by).await?;
                let more = self.write_odd(kind, by, target, &odd).await?;
                if let Some(record) = target.filter(|&it| {
                    sort == Sort::Long
                        && more.is_empty()
                        && !odd.is_empty()
                        && !self.tracker.has_lost_its_key(it)
                }) {
                    attempt(self.shorten(by, record, &fields).await)?;
                }
                let written = target.or(self.tracker.store.live(kind).next_back());
                if let Some(record) = written
                    && by == 0
                    && sort == Sort::Awkward
                {
                    self.read_in_part(record).await?;
                }
                if sort == Sort::Long {
                    refused.extend(more);
                }
            }
            fields = refused.into_iter().map(|(it, ..)| it).collect();
        }
        Ok(())
    }

    /// A read that is told how much to give may cut a text, but not a character.
    async fn read_in_part(&mut self, record: usize) -> Result<(), Stop> {
        let kind = self.tracker.kind_of(record).clone();
        for (view, read) in kind.with_role(Role::Read) {
            let operation = self.tracker.walk.operation(read.title()).clone();
            let amounts = operation
                .unsent(&read.call)
                .filter(|it| it.is_open() && it.sample.is_number());
            for amount in amounts.take(MOST_AMOUNTS) {
                let whole = self.ask(record, view, &[]).await?;
                let others = [(amount.pointer.as_str(), amount.sample.clone())];
                let Some(sight) = attempt(self.ask(record, view, &others).await)? else {
                    continue;
                };
                let message = format!(
                    "with `{}`, it cuts a character of several bytes in two",
                    amount.label
                );
                let made = &self.tracker.store.records[record];
                let is_whole = || [Claim::Lacks("\u{FFFD}".to_owned())];
                let violation = Violation::new(Fault::Altered, read.title(), "cut", message)
                    .with_control()
                    .given(made.made_at, [Claim::Accepted])
                    .given(whole.step, is_whole())
                    .then(sight.step, is_whole());
                self.expect(Some(made.kind), violation).await?;
            }
        }
        Ok(())
    }

    /// 0, false, fractions and each choice; for a change, also an empty text and an empty list.
    pub(super) async fn write_edges(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let (used, known) = (self.used(kind, by), self.kind(kind).clone());
        let operation = self.tracker.walk.operation(used.title()).clone();
        let edges_of = |field: &Field| -> Vec<Odd> {
            let mut edges = operation
                .parameter(&field.parameter)
                .map(values::edges)
                .unwrap_or_default();
            let is_needed = known.maker().fields.iter().any(|it| {
                it.name == field.name && known.maker().call.arguments.contains_key(&it.parameter)
            });
            if field.fill == Fill::Text(marker::PLACE.into()) && !is_needed {
                let empty = if field.parameter.ends_with("/0") {
                    Value::Array(Vec::new())
                } else {
                    "".into()
                };
                edges.push(if by == 0 {
                    (Sort::Common, "00713".into())
                } else {
                    (Sort::Empty, empty)
                });
            }
            edges
                .into_iter()
                .map(|(sort, value)| (field.clone(), sort, value))
                .collect()
        };
        let all: Vec<Vec<Odd>> = used.fields.iter().map(edges_of).collect();
        if by == 0 {
            for nth in 0..all.iter().map(Vec::len).max().unwrap_or(0) {
                let odd: Vec<Odd> = all.iter().filter_map(|it| it.get(nth).cloned()).collect();
                self.write_odd(kind, by, None, &odd).await?;
            }
            return Ok(());
        }
        for edges in all.iter().filter(|it| !it.is_empty()) {
            let record = self.new_target(kind).await?;
            for (nth, odd) in edges.chunks(1).enumerate() {
                if attempt(self.change(by, record, &[], odd).await)?.is_some()
                    && nth + 1 == edges.len().min(2)
                    && odd[0].1 != Sort::Empty
                    || odd[0].2 == true
                {
                    self.touch(record).await?;
                }
            }
        }
        Ok(())
    }
}
