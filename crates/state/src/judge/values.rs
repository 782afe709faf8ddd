//! Does a record hold the values that it was sent, and still those that it was not?

use mcprove_base::{json, text};
use mcprove_model::trial::{Claim, Fault};

use super::Judge;
use crate::{
    entry::{Cell, Layout, spelling},
    habits::Habit,
    map::Role,
    marker,
    name::Name,
    pattern,
    store::{Change, Sight, Sort, Written, is_intact},
    verdict::Doubt,
};

impl Judge<'_> {
    pub(super) fn holds_what_it_was_made_with(&mut self, record: usize) {
        for (field, written) in &self.store.records[record].values {
            self.is_given_back(record, field, written, Fault::Lost);
        }
    }

    /// Some view shows the value. If none does, one that has a place for it is at fault.
    fn is_given_back(&mut self, record: usize, field: &str, written: &Written, fault: Fault) {
        let store = self.store;
        let mut sights = self.sights(record);
        if sights
            .clone()
            .any(|it| store.showing(it, field, written).is_some())
        {
            return match written.is_more_than_a_sign() {
                true => self.is_unaltered(record, field, written),
                false => self.holds(if written.is_text() {
                    fault
                } else {
                    Fault::Altered
                }),
            };
        }
        let Some((sight, cell)) = sights.find_map(|it| Some((it, store.place(it, field)?))) else {
            return;
        };
        if !self.is_wrong(sight, cell, field, written) {
            return self.doubt(Fault::Altered, Doubt::NoControl);
        }
        let fault = if written.is_text() {
            fault
        } else {
            Fault::Altered
        };
        let what = format!(
            "{} shows {} for `{field}`, which was sent as {}",
            self.view_of(sight).title(),
            text::quote(&cell.value),
            text::clip(&written.value.to_string(), 60),
        );
        let violation = self
            .violation(fault, "value", what)
            .given(sight.step, sight.is_there())
            .then(sight.step, [store.claim(sight, cell, written)]);
        self.violated(violation);
    }

    /// Whether what stands in a field's place cannot be that value, converted or masked.
    fn is_wrong(&self, sight: &Sight, cell: &Cell, field: &str, written: &Written) -> bool {
        let kind = self.store.records[sight.record].kind;
        let fields = self.writer().into_iter().flat_map(|it| &it.fields);
        let default = fields
            .filter(|it| it.name == field)
            .map(|it| &it.default)
            .next();
        let is_default = default.is_some_and(|it| !it.is_null() && cell.holds(it));
        let is_in_json = sight
            .entry
            .as_ref()
            .is_some_and(|it| it.layout == Layout::Json);
        let is_its_own = is_in_json && cell.name().is_like(&Name::of(field));
        // The control's value of this field stood in this very place.
        let control = self
            .store
            .control(kind, sight.view)
            .filter(|it| it.record != sight.record);
        let has_worked = control.is_some_and(|it| {
            let earlier = self.store.records[it.record].values.get(field);
            earlier.is_some_and(|value| {
                value.sort == Sort::Plain && self.store.showing(it, field, value).is_some()
            })
        });
        if written.sort == Sort::Empty {
            // A 0 may rightly mean "none", but false is an answer.
            let is_blanked = written.value == false && is_its_own && cell.value.is_empty();
            return is_blanked || (is_default && (is_its_own || has_worked));
        }
        if let (Some(sent), Some(shown)) = (written.value.as_f64(), cell.number()) {
            let decimals = cell.value.split('.').nth(1).map_or(0, str::len);
            let is_rounded = spelling(&format!("{sent:.decimals$}").into()) == cell.value;
            let is_near = (sent - shown).abs() < 1.0 || shown == -sent;
            return !is_rounded
                && ((has_worked && is_near) || (is_its_own && (is_default || shown == 0.0)));
        }
        let is_digits = json::text(&written.value).starts_with('0') && cell.number().is_some();
        let is_misplaced = written.is_text() && marker::is_in(&cell.value);
        let is_dropped = cell.value.is_empty() || is_default || is_misplaced;
        (is_its_own && is_dropped && sight.role == Role::Read)
            || (has_worked && (is_digits || (written.is_text() && sight.role == Role::Read)))
            || (is_its_own
                && is_dropped
                && self
                    .kind_of(sight.record)
                    .with_role(Role::Read)
                    .next()
                    .is_none())
    }

    /// Some view gives the text back whole, if any gives plain text of that length back.
    fn is_unaltered(&mut self, record: usize, field: &str, written: &Written) {
        let text = json::text(&written.value);
        let mut showing = self
            .sights(record)
            .filter(|it| self.store.showing(it, field, written).is_some());
        // A search repeats its query, whatever is stored.
        let is_echo = |it: &Sight| it.role == Role::Search && it.when_missing.is_some();
        if showing
            .clone()
            .any(|it| !is_echo(it) && is_intact(it, text))
        {
            return self.holds(Fault::Altered);
        }
        let is_plain_run = written.sort == Sort::Long;
        let is_long = text.chars().count() > 60 && !is_plain_run;
        let controlled =
            showing.find_map(|it| Some((it, self.store.whole_text(it, field, is_long)?)));
        let Some((sight, (control, plain))) = controlled.filter(|_| written.sort != Sort::Mild)
        else {
            return self.doubt(Fault::Altered, Doubt::NoControl);
        };
        let view = self.view_of(sight);
        let may_be_preview = sight.role != Role::Read
            || view.has(Habit::CutsText)
            || self.writer_has(Habit::CutsText)
            || ["…", "...", "\\u2026", "trunc"]
                .iter()
                .any(|it| sight.answer.shows(it));
        let is_rewritten = self.is_made_into_a_list(field, control, plain)
            || self.writer_has(Habit::RewritesText)
            || view.has(Habit::RewritesText);
        if (is_plain_run && may_be_preview) || is_rewritten {
            return self.doubt(Fault::Altered, Doubt::Described);
        }
        let sent = match text.chars().count() {
            count @ 61.. => format!("{count} characters"),
            _ => text::quote(text),
        };
        let other = if is_plain_run {
            "a shorter text"
        } else {
            "plain text of that length"
        };
        let what = format!(
            "{} does not give back the {sent} that `{field}` was sent, as it does {other}",
            view.title()
        );
        let whole =
            |text, sight: &Sight| [Claim::Shows(pattern::intact(text, sight.answer.is_json()))];
        let violation = self
            .violation(Fault::Altered, "text", what)
            .with_control()
            .given(control.step, whole(plain, control))
            .then(sight.step, whole(text, sight));
        self.violated(violation);
    }

    /// A text that comes back as the item of a list is split at some sign.
    fn is_made_into_a_list(&self, field: &str, control: &Sight, plain: &str) -> bool {
        let mut fields = self.writer().into_iter().flat_map(|it| &it.fields);
        let is_sent_as_text = fields.any(|it| it.name == field && !it.parameter.ends_with("/0"));
        let as_item = format!("[\"{}", plain.to_lowercase());
        is_sent_as_text
            && control
                .entry
                .as_ref()
                .is_some_and(|it| it.text.contains(&as_item))
    }

    /// Every view that showed the old value shows the new one.
    pub(super) fn holds_new_value(&mut self, change: &Change) {
        let Change {
            record,
            field,
            old,
            new,
        } = change;
        let store = self.store;
        let shows_new = |sight: &Sight| store.showing(sight, field, new).is_some();
        let stale = self.pairs_of(*record).find_map(|(before, after)| {
            let cell = store.showing(before, field, old.as_ref()?)?;
            let is_stale =
                store.showing(after, field, old.as_ref()?).is_some() && !shows_new(after);
            // A key that was made from the old text still holds it.
            let is_in_key = old
                .as_ref()?
                .sign()
                .is_some_and(|it| self.round.sent.contains(&it))
                && !self.kind_of(*record).is_key(field)
                && (new.sort == Sort::Empty || !cell.name().is_like(&Name::of(field)));
            // So does the name of its file.
            let is_in_path = cell.name().is_path() && !cell.name().is_like(&Name::of(field));
            (is_stale && !is_in_key && !is_in_path && !self.view_of(after).has(Habit::KeepsHistory))
                .then_some((before, after, cell))
        });
        let fresh = self.sights(*record).find(|it| shows_new(it));
        let (Some((before, after, cell)), Some(old)) = (stale, old) else {
            if new.sort != Sort::Empty {
                self.is_given_back(*record, field, new, Fault::Update);
            }
            return self.holds(Fault::Update);
        };
        let view = self.view_of(after).title();
        let is_default = self.writer().is_some_and(|writer| {
            writer
                .fields
                .iter()
                .any(|it| it.name == *field && it.default == new.value)
        });
        // An empty text is the usual way to say "leave it", where a schema has no null.
        let is_emptied = new.sort == Sort::Empty;
        if is_emptied && (is_default || (new.value == "" && self.writer_has(Habit::IgnoresUnknown)))
        {
            return self.doubt(Fault::Update, Doubt::Described);
        }
        if fresh.is_none() && new.value.is_boolean() && may_be_a_count(cell, before, after) {
            return self.doubt(Fault::Update, Doubt::NoControl);
        }
        let violation = match fresh {
            Some(other) => {
                let what = format!(
                    "{} shows the new `{field}`, but {view} still shows the old one",
                    self.view_of(other).title()
                );
                self.violation(Fault::Views, "stale", what)
            }
            None => {
                let sent = text::clip(&new.value.to_string(), 60);
                let what = format!(
                    "{view} still shows the old `{field}`, and not the {sent} that was sent"
                );
                self.violation(Fault::Update, "ignored", what)
            }
        };
        let conclusion = match old.sign() {
            Some(sign) if is_emptied => Claim::Lacks(pattern::sign(&sign)),
            _ => store.claim(before, cell, new),
        };
        self.violated(
            violation
                .given(before.step, [store.claim(before, cell, old)])
                .then(after.step, [conclusion]),
        );
    }

    /// What a write was not sent, it leaves as it was.
    pub(super) fn keeps_unsent_fields(&mut self, record: usize, changes: &[Change]) {
        let (store, Some(writer)) = (self.store, self.writer()) else {
            return;
        };
        let maker = self.kind_of(record).maker();
        let is_text_only = !changes.is_empty() && changes.iter().all(|it| it.new.is_text());
        for (field, written) in &store.records[record].values {
            let is_in = |fields: &[crate::map::Field]| fields.iter().any(|it| it.name == *field);
            // A change of state may rightly touch a number, or what another change of state set.
            let is_judged = is_text_only
                || is_in(&writer.fields)
                || (written.is_text() && is_in(&maker.fields) && !writer.has(Habit::ChangesOthers));
            let mut showed = self
                .pairs_of(record)
                .filter(|(_, after)| after.entry.is_some())
                .filter_map(|(before, after)| {
                    Some((before, after, store.showing(before, field, written)?))
                });
            let is_mentioned = written
                .sign()
                .is_some_and(|it| self.round.sent.contains(&it));
            if !is_judged
                || (is_mentioned && changes.is_empty())
                || changes
                    .iter()
                    .any(|it| it.field == *field && it.record == record)
            {
                continue;
            }
            let is_kept = self
                .sights(record)
                .any(|it| it.role == Role::Read && store.showing(it, field, written).is_some());
            let Some((before, after, cell)) = showed.next() else {
                continue;
            };
            // A change of state may put other text there, as a rollback does, but does not empty it.
            let is_replaced = changes.is_empty()
                && store
                    .place(after, field)
                    .is_some_and(|it| !it.value.is_empty());
            // Two parameters may be names for one field.
            let is_in_its_place = |it: &Change| {
                let shown = store.showing(after, &it.field, &it.new);
                it.new.is_text()
                    && it.old.is_none()
                    && shown.is_some_and(|it| it.label == cell.label)
            };
            if is_kept
                || is_replaced
                || changes.iter().any(is_in_its_place)
                || store.showing(after, field, written).is_some()
            {
                self.holds(Fault::Update);
            } else if writer.has(Habit::ReplacesWhole)
                && (is_in(&writer.fields) || writer.title() == maker.title())
            {
                self.doubt(Fault::Update, Doubt::Described);
            } else if written.is_text()
                || is_in(&writer.fields)
                || !writer.has(Habit::ChangesOthers)
            {
                let view = self.view_of(after).title();
                let what = format!(
                    "{view} no longer shows the `{field}`, which that call did not mention"
                );
                let claim = store.claim(before, cell, written);
                let violation = self.violation(Fault::Update, "unsent", what);
                self.violated(
                    violation
                        .given(before.step, [claim.clone()])
                        .then(after.step, [claim]),
                );
            }
        }
        if is_text_only && !writer.has(Habit::ChangesOthers) && !writer.has(Habit::ReplacesWhole) {
            self.keeps_its_state(record);
        }
    }

    /// A change of text does not undo an earlier change of state.
    fn keeps_its_state(&mut self, record: usize) {
        for (before, after) in self.pairs_of(record).filter(|(it, _)| it.answer.is_json()) {
            let is_plain = |sight: &Sight| {
                let mut values = self.store.records[sight.record].values.values();
                values.all(|it| !it.is_more_than_a_sign())
            };
            if let Some((what, was, is)) = self.relapse(before, after)
                && is_plain(after)
            {
                let (view, name) = (self.view_of(after).title(), &self.kind_of(record).name);
                let what = format!(
                    "{view} no longer shows {what}the {name}, which that call did not mention"
                );
                let violation = self.violation(Fault::Update, "unsent", what);
                self.violated(violation.given(before.step, was).then(after.step, is));
            }
        }
    }
}

/// A 1 that stays may be how often a flag was true, where the same call has counted something else up.
fn may_be_a_count(cell: &Cell, before: &Sight, after: &Sight) -> bool {
    let (Some(before), Some(after)) = (&before.entry, &after.entry) else {
        return false;
    };
    let has_risen =
        |(old, new): (&Cell, &Cell)| old.number().is_some() && new.number() > old.number();
    cell.number().is_some() && before.changes(after).any(has_risen)
}
