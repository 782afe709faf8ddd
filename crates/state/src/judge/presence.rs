//! Is each record shown where it should be, and nowhere else?

use mcprove_base::{json, text};
use mcprove_model::trial::{Claim, Fault};

use super::Judge;
use crate::{
    habits::Habit,
    map::Role,
    marker,
    name::Name,
    pattern,
    store::{Did, Sight, Sort, Written, is_intact},
    verdict::Doubt,
};

/// A search may well refuse a longer one.
const LONGEST_QUERY: usize = 60;

impl Judge<'_> {
    /// A list that has something to show does not begin to fail.
    pub(super) fn views_still_work(&mut self) {
        let is_untouched = |record: usize| match &self.round.did {
            Did::Removed(gone) => !self.belongs_to(record, gone),
            Did::Moved(moved) => !self.belongs_to(record, &[*moved]),
            Did::Strained(Some(odd)) => !self.belongs_to(record, &[*odd]),
            // A list may refuse to list nothing, and a restart may rightly leave nothing.
            Did::Restarted => false,
            _ => true,
        };
        // A list of an owner's parts may rightly refuse once the owner is lost, which is then the fault.
        let has_lost_owner = |record: usize| {
            let mut owners = self.store.records[record]
                .parent
                .into_iter()
                .flat_map(|it| self.pairs_of(it));
            owners.any(|(_, after)| after.entry.is_none())
        };
        let mut lists = self.pairs().filter(|(_, after)| {
            after.role == Role::List && is_untouched(after.record) && !has_lost_owner(after.record)
        });
        let is_any = lists.clone().next().is_some();
        match lists.find(|(_, after)| !after.answer.is_real) {
            Some((before, after)) => {
                let title = self.view_of(after).title();
                let what = format!("{title} fails with {}", text::quote(&after.answer.text));
                let violation = self
                    .violation(Fault::Breakage, "later calls", what)
                    .given(before.step, before.is_there())
                    .then(after.step, [Claim::Accepted]);
                self.violated(violation);
            }
            None if is_any => self.holds(Fault::Breakage),
            None => {}
        }
    }

    /// Whether a record is one of these, or a part of one.
    pub(super) fn belongs_to(&self, record: usize, others: &[usize]) -> bool {
        let parent = self.store.records[record].parent;
        others.contains(&record) || parent.is_some_and(|it| self.belongs_to(it, others))
    }

    /// A record that was just written is in every view that shows its like.
    pub(super) fn is_shown(&mut self, record: usize) {
        let is_shown_elsewhere = self.sights(record).any(|it| it.entry.is_some());
        for sight in self.sights(record) {
            let was_made = matches!(self.round.did, Did::Made(_));
            let fault = if was_made
                || !is_shown_elsewhere
                || self.store.records[record]
                    .values
                    .values()
                    .any(|it| it.is_more_than_a_sign())
            {
                Fault::Lost
            } else {
                Fault::Views
            };
            if sight.entry.is_some() {
                self.holds(fault);
                continue;
            }
            // What it had stopped showing before this write is not this write's doing.
            let mut before = self.round.before.iter();
            let was_missing =
                before.any(|it| (it.record, it.view) == (record, sight.view) && it.entry.is_none());
            if was_missing || !self.should_show(sight) {
                continue;
            }
            let control = self
                .store
                .control(self.store.records[record].kind, sight.view);
            let earlier = self.pairs_of(record).find(|(it, _)| it.view == sight.view);
            let Some(control) = earlier.map(|(before, _)| before).or(control) else {
                self.doubt(fault, Doubt::NoControl);
                continue;
            };
            if sight.answer.is_real && !self.has_a_field_shown_in(record, control) {
                self.doubt(fault, Doubt::NoControl);
                continue;
            }
            if self.store.may_be_full(sight) {
                self.doubt(fault, Doubt::ListMayBeFull);
                continue;
            }
            let view = self.view_of(sight).title();
            let what = format!(
                "{view} does not show the {}{}, though it shows another",
                self.kind_of(record).name,
                self.lack_of_parts(record, control.record)
                    .unwrap_or_else(|| self.peculiarity(record)),
            );
            let mut violation = self
                .violation(fault, "not shown", what)
                .given(control.step, control.is_there())
                .then(sight.step, sight.is_there());
            violation.needs_few_records = sight.role != Role::Read;
            // Where another view has it, the write worked.
            if is_shown_elsewhere && was_made && violation.fault != Fault::AtOnce {
                violation.operation = view.to_owned();
            }
            self.violated(violation);
        }
    }

    /// A view that shows only a title has nothing to show of a record that has none.
    fn has_a_field_shown_in(&self, record: usize, control: &Sight) -> bool {
        let [own, other] = [record, control.record].map(|it| &self.store.records[it].values);
        let is_shown = |field: &String| {
            self.store.is_known_to_show(control, field)
                || other
                    .get(field)
                    .and_then(Written::sign)
                    .is_some_and(|it| control.answer.shows(&it))
        };
        own.iter()
            .any(|(field, it)| it.sign().is_some() && is_shown(field))
    }

    fn should_show(&self, sight: &Sight) -> bool {
        let (record, view) = (&self.store.records[sight.record], self.view_of(sight));
        let mut odd = record.values.values().filter(|it| it.is_more_than_a_sign());
        let has_option = record.may_be_hidden && record.values.values().any(|it| it.value == true);
        let is_listed = self
            .sights(sight.record)
            .any(|it| it.role != Role::Read && it.entry.is_some());
        match sight.role {
            _ if sight.sign.is_empty() => false,
            // An option may make another sort of thing, as `bare` does, which a read rightly refuses.
            Role::Read if has_option && !sight.answer.is_real && !is_listed => false,
            Role::Read if view.has(Habit::DerivedKey) => odd.next().is_none(),
            Role::Read => !self.has_said_new_key(sight.record),
            _ if record.may_be_hidden => false,
            Role::List => view.has(Habit::ListsAll),
            // A search need not find text that was changed on its way in.
            _ => odd.all(|written| {
                let text = json::text(&written.value);
                let has_punctuation = text.contains(|c: char| !c.is_alphanumeric() && c != ' ');
                text.len() < LONGEST_QUERY
                    && !text.contains('\n')
                    && self.sights(sight.record).any(|it| is_intact(it, text))
                    && !(has_punctuation && view.has(Habit::QuerySyntax))
            }),
        }
    }

    /// A write that answers with the key in another form has said what the record goes by.
    fn has_said_new_key(&self, record: usize) -> bool {
        let answer = &self.round.answer;
        self.store.records[record].values.iter().any(|(field, it)| {
            it.is_more_than_a_sign()
                && self.kind_of(record).is_key(field)
                && it.sign().is_some_and(|it| answer.shows(&it))
                && !answer.has_intact(json::text(&it.value))
        })
    }

    /// For a message, the kind of part that the control has and this record has not.
    fn lack_of_parts(&self, record: usize, control: usize) -> Option<String> {
        let mut values = self.store.records[record].values.values();
        if values.any(|it| it.is_more_than_a_sign()) || self.store.children(record).next().is_some()
        {
            return None;
        }
        let part = self.store.children(control).next()?;
        Some(format!(" that has no {}", self.kind_of(part).name))
    }

    /// What sets a record apart from the control, for a message.
    pub(super) fn peculiarity(&self, record: usize) -> String {
        let values = &self.store.records[record].values;
        let odd = values.iter().find(|(_, it)| it.is_more_than_a_sign());
        let mut fields = self.kind_of(record).maker().fields.iter();
        match (odd, fields.find(|it| !values.contains_key(&it.name))) {
            (Some((field, it)), _) => {
                format!(" with {} in `{field}`", text::quote(json::text(&it.value)))
            }
            (None, Some(field)) => format!(" that has no `{}`", field.name),
            (None, None) => String::new(),
        }
    }

    /// A new record has nothing in it that was written to another.
    pub(super) fn shows_nothing_of_others(&mut self, record: usize) {
        let records = &self.store.records;
        let kind = records[record].kind;
        let is_of_sibling = |other: usize| {
            let owner = records[other].parent.filter(|&it| records[it].kind == kind);
            owner.is_some_and(|it| it != record)
        };
        let owner = records[record].parent;
        let is_cousin = |other: usize| {
            records[other].kind == kind && records[other].parent.is_some_and(|it| Some(it) != owner)
        };
        let owners_maker = owner.map(|it| self.kind_of(it).maker().title());
        for sight in self.sights(record).filter(|it| it.entry.is_some()) {
            let mut sources = self.view_of(sight).call.links();
            let is_of_owner =
                sight.role == Role::List && sources.any(|(_, from, _)| Some(from) == owners_maker);
            let parts = (0..records.len()).filter(|&it| {
                // The parts of a removed record are still no other's, whoever gets its id.
                let is_orphan = records[it].parent.is_some_and(|it| records[it].is_removed);
                (records[it].is_live() || is_orphan)
                    && ((sight.role == Role::Read && is_of_sibling(it))
                        || (is_of_owner && is_cousin(it)))
            });
            let mut signs =
                parts.flat_map(|it| records[it].signs.iter().map(move |sign| (it, sign)));
            let Some((part, sign)) =
                signs.find(|(_, it)| marker::is_in(it) && sight.answer.shows(it))
            else {
                continue;
            };
            let what = format!(
                "{} shows one {} that belongs to another {}",
                self.view_of(sight).title(),
                self.kind_of(part).name,
                self.kind_of(part).parent.as_deref().unwrap_or_default(),
            );
            let mut violation = self
                .violation(Fault::Views, "of another record", what)
                .given(records[part].made_at, [Claim::Accepted])
                .then(sight.step, [Claim::Lacks(pattern::sign(sign))]);
            if is_of_owner {
                violation.operation = self.view_of(sight).title().to_owned();
            }
            self.violated(violation);
        }
    }

    /// A removed record leaves every view, or at least is shown as removed.
    pub(super) fn is_gone(&mut self, record: usize) {
        let promised = self.writer().map_or(&[][..], |it| &it.also_removes);
        let parts = self.round.after.iter().map(|it| it.record);
        let mut records: Vec<usize> = parts
            .filter(|&it| self.store.records[it].parent == Some(record))
            .collect();
        records.sort_unstable();
        records.dedup();
        for it in std::iter::once(record).chain(records) {
            let mut pairs = self.pairs_of(it);
            let is_unknown_now =
                |(_, after): &(_, &Sight)| after.role == Role::Read && after.entry.is_none();
            let denial = pairs.find(is_unknown_now).map(|(_, after)| after);
            if it == record || denial.is_some() || promised.contains(&self.kind_of(it).name) {
                self.has_left_views(it, denial);
            }
        }
    }

    /// `denial` is a view that no longer knows the record by its key.
    fn has_left_views(&mut self, record: usize, denial: Option<&Sight>) {
        let is_changed = |(before, after): (&Sight, &Sight)| {
            before
                .entry
                .as_ref()
                .zip(after.entry.as_ref())
                .is_some_and(|(old, new)| !old.is_like(new))
        };
        // To complete or archive a record may take it from a read, and leave it marked in a list.
        let is_only_marked = !Name::of(&self.round.operation).sounds_like_removing()
            && self.pairs_of(record).any(is_changed);
        for (before, after) in self.pairs_of(record) {
            let (Some(old), Some(new)) = (&before.entry, &after.entry) else {
                self.holds(Fault::Removal);
                continue;
            };
            let is_told_again = after.answer.times(&after.sign) > before.answer.times(&after.sign);
            let is_marked = is_only_marked
                || (!old.is_like(new) && (denial.is_none() || after.role == Role::Read));
            let view = self.view_of(after);
            if view.has(Habit::KeepsHistory)
                || view.has(Habit::ShowsRemoved)
                || is_told_again
                || is_marked
            {
                self.doubt(Fault::Removal, Doubt::Described);
                continue;
            }
            let (view, name) = (self.view_of(after).title(), &self.kind_of(record).name);
            let what = match denial {
                Some(other) => format!(
                    "{view} still shows the {name}, which {} no longer knows",
                    self.view_of(other).title()
                ),
                None => format!("{view} still shows the {name} as before"),
            };
            let violation = self
                .violation(Fault::Removal, "still shown", what)
                .given(before.step, before.is_there())
                .then(after.step, after.is_gone());
            self.violated(violation);
        }
    }

    /// Records that the write was not about are still there, with their text.
    pub(super) fn others_stay(&mut self, targets: &[usize], fault: Fault) {
        let is_text_change = match &self.round.did {
            Did::Changed(changes) => changes.iter().all(|it| it.new.is_text()),
            _ => false,
        };
        let keeps_parts = is_text_change
            && self
                .writer()
                .is_some_and(|it| it.title() != self.map.kinds[self.round.kind].maker().title());
        for (before, after) in self.pairs() {
            let record = &self.store.records[after.record];
            let is_part = self.belongs_to(after.record, targets);
            // A list of owners may go by what they own.
            let is_of_other_kind = record.kind != self.round.kind && after.role != Role::Read;
            let is_owner = targets
                .iter()
                .any(|&it| self.belongs_to(it, &[after.record]));
            if targets.contains(&after.record)
                || (is_part && (!keeps_parts || self.stood_in_changed_field(before)))
                || (is_owner && is_of_other_kind)
                || ((is_owner || is_part) && self.took_the_place_of_text(before, after))
                || (after.role == Role::List && !self.view_of(after).has(Habit::ListsAll))
            {
                continue;
            }
            match self.loss(before, after) {
                None => self.holds(fault),
                Some(_) if after.entry.is_none() && self.store.may_be_full(after) => {
                    self.doubt(fault, Doubt::ListMayBeFull);
                }
                Some((what, was, is)) => {
                    let whose = if is_part { "its" } else { "another" };
                    let (view, name) = (
                        self.view_of(after).title(),
                        &self.kind_of(after.record).name,
                    );
                    let what = format!("{view} no longer shows {what}{whose} {name}");
                    let cause = if is_part { "parts" } else { "others" };
                    let mut violation = self.violation(fault, cause, what);
                    violation.needs_few_records = after.entry.is_none() && after.role != Role::Read;
                    self.violated(violation.given(before.step, was).then(after.step, is));
                }
            }
        }
        if let Did::Changed(_) = self.round.did {
            targets.iter().for_each(|&it| self.others_do_not_follow(it));
        }
    }

    /// Whether a text that the write was sent now stands where one of the record's did. It was then meant for that place.
    fn took_the_place_of_text(&self, before: &Sight, after: &Sight) -> bool {
        let (Some(old), Some(new)) = (&before.entry, &after.entry) else {
            return false;
        };
        let signs = &self.store.records[after.record].signs;
        old.changes(new).any(|(was, now)| {
            marker::first_in(&was.value)
                .is_some_and(|it| signs.contains(&it) && !after.answer.shows(&it))
                && marker::first_in(&now.value)
                    .is_some_and(|it| self.round.sent.contains(&it) && !before.answer.shows(&it))
        })
    }

    /// What was appended to a text goes with that.
    fn stood_in_changed_field(&self, part: &Sight) -> bool {
        let Did::Changed(changes) = &self.round.did else {
            return false;
        };
        let fields = &self.kind_of(part.record).maker().fields;
        changes.iter().any(|change| {
            let old = change.old.as_ref().and_then(|it| it.sign());
            fields.iter().all(|it| it.name == change.field)
                || old.is_some_and(|it| marker::runs_on(&part.answer.text, &it, &part.sign))
        })
    }

    /// What a view has stopped showing of a record, with the claims that it did and that it does.
    pub(super) fn loss(
        &self,
        before: &Sight,
        after: &Sight,
    ) -> Option<(String, Vec<Claim>, Vec<Claim>)> {
        if after.entry.is_none() {
            return Some((String::new(), before.is_there(), before.is_there()));
        }
        let values = &self.store.records[after.record].values;
        values.iter().find_map(|(field, written)| {
            let cell = self.store.showing(before, field, written)?;
            let text = json::text(&written.value);
            let is_shown = match written.sign().filter(|_| written.is_text()) {
                Some(marker) => after.answer.shows(&marker),
                None => self.store.showing(after, field, written).is_some(),
            };
            let claim = if !is_shown {
                // Numbers and flags of others may rightly shift, as a rank or a default does.
                let is_own_doing = written.is_text()
                    || match self.round.did {
                        // A sum over both records differs too, but is not what was sent.
                        Did::Collided(..) => self.store.place(after, field).is_some_and(|it| {
                            written.sort == Sort::Plain
                                && it.value.len() > 2
                                && self.round.sent.contains(&format!(":{}", it.value))
                        }),
                        ref did => matches!(did, Did::Restarted),
                    };
                is_own_doing.then(|| self.store.claim(before, cell, written))?
            } else {
                let is_changed = written.is_more_than_a_sign()
                    && written.sort != Sort::Long
                    && before
                        .entry
                        .as_ref()
                        .zip(after.entry.as_ref())
                        .is_some_and(|(old, new)| !old.is_like(new))
                    && is_intact(before, text)
                    && !is_intact(after, text);
                is_changed.then(|| Claim::Shows(pattern::intact(text, before.answer.is_json())))?
            };
            Some((
                format!("the `{field}` of "),
                vec![claim.clone()],
                vec![claim],
            ))
        })
    }
}
