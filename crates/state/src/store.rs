//! The store that we expect: the records that accepted calls have made, and what views showed of them.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry::Vacant},
    sync::Arc,
};

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use serde_json::Value;

use crate::{
    answer::Answer,
    entry::{Cell, Entry, Layout, spelling},
    map::{Map, Role},
    marker,
    name::Name,
    pattern,
};

/// A value that was sent for a field.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub value: Value,
    pub sort: Sort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A marker, a date or a number that is sent once, so it tells wherever it stands.
    Plain,
    /// Text that any server should keep. It is the control for awkward text.
    Mild,
    Awkward,
    Long,
    /// A choice, a flag or a small number, which tells only in its place.
    Common,
    /// 0, false or an empty text.
    Empty,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub kind: usize,
    pub parent: Option<usize>,
    /// The step that made it.
    pub made_at: usize,
    pub values: BTreeMap<String, Written>,
    /// Each marker or date that it has ever held, in lower case.
    pub signs: Vec<String>,
    pub is_removed: bool,
    pub has_new_text: bool,
    /// The server has derived a new key for it, which we do not know.
    pub has_lost_key: bool,
    /// It is in a state, or has a value, for which a list may rightly leave it out.
    pub may_be_hidden: bool,
    /// Nothing is known of it any more.
    pub is_retired: bool,
    /// By view, how it was shown before anything had changed it.
    pub first_entries: HashMap<usize, Arc<Entry>>,
}

/// What one view showed of one record.
#[derive(Clone, Debug)]
pub struct Sight {
    pub record: usize,
    /// Its place among the uses of the record's kind.
    pub view: usize,
    pub role: Role,
    pub step: usize,
    pub answer: Arc<Answer>,
    pub entry: Option<Arc<Entry>>,
    /// A sign of the record that it shows or should show, and that it was not sent if there is one.
    pub sign: String,
    /// Then its answer may only repeat the sign.
    pub is_sign_sent: bool,
    /// Where the sign was sent, the words by which the view says that it found nothing.
    pub when_missing: Option<String>,
}

/// One write, with what the views showed before and after it.
#[derive(Clone, Debug)]
pub struct Round {
    pub kind: usize,
    /// The write's place among the kind's uses, if it has one.
    pub by: Option<usize>,
    pub operation: String,
    /// Several, if they were sent at once.
    pub steps: Vec<usize>,
    /// The arguments of the first, in lower case.
    pub sent: String,
    pub answer: Arc<Answer>,
    pub did: Did,
    pub before: Vec<Sight>,
    pub after: Vec<Sight>,
}

/// What a write should have done.
#[derive(Clone, Debug)]
pub enum Did {
    Made(Vec<usize>),
    Changed(Vec<Change>),
    Moved(usize),
    Removed(Vec<usize>),
    /// It was given another record's key, and may be refused. That record must stay.
    Collided(Option<usize>, Fault),
    /// It was given an id that no record has.
    Missed,
    /// It accepted a value that it might have refused, so nothing is known of this record.
    Strained(Option<usize>),
    Refused,
    /// It is marked read-only.
    Read,
    /// It is marked idempotent, and was called a second time.
    Repeated(usize),
    /// This user aimed it at a record that is hidden from them.
    ByAnother(usize, String),
    Restarted,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub record: usize,
    pub field: String,
    pub old: Option<Written>,
    pub new: Written,
}

#[derive(Default)]
pub struct Store {
    pub records: Vec<Record>,
    /// By record and view, the latest.
    sights: HashMap<(usize, usize), Sight>,
    /// By kind and view, the first sight of a record.
    controls: HashMap<(usize, usize), Sight>,
    /// By kind, view and field, a sight of mild or long text that came back whole.
    whole_texts: HashMap<(usize, usize, String, bool), (Sight, String)>,
    /// By kind, view and field, the label of the cell that shows it. This outlives the records.
    places: HashMap<(usize, usize, String), String>,
    /// By kind and view, the size of the largest answer. So does this.
    capacities: HashMap<(usize, usize), usize>,
}

impl Written {
    /// What finds it in an answer of any shape.
    pub fn sign(&self) -> Option<String> {
        let text = self.value.as_str()?;
        let is_told_whole = self.sort == Sort::Plain && text.len() >= 6;
        // The time of day may be written in many ways.
        let day = text
            .split('T')
            .next()
            .filter(|it| it.len() == 10 && it.matches('-').count() == 2);
        marker::first_in(text).or(is_told_whole.then(|| day.unwrap_or(text).to_lowercase()))
    }

    pub fn is_text(&self) -> bool {
        marker::is_in(json::text(&self.value))
    }

    /// Whether a view could change it and still show its sign.
    pub fn is_more_than_a_sign(&self) -> bool {
        self.is_text() && self.sort != Sort::Plain
    }
}

impl Record {
    pub fn set(&mut self, field: &str, written: Written) -> Option<Written> {
        self.has_new_text |= self.values.get(field).is_some_and(Written::is_text);
        self.signs.extend(written.sign());
        self.values.insert(field.to_owned(), written)
    }

    pub fn is_live(&self) -> bool {
        !self.is_removed && !self.is_retired
    }

    /// A date or a code may be shown for other reasons too, so they count only if it has no marker.
    pub fn telling_signs(&self) -> Vec<&str> {
        let has_marker = self.signs.iter().any(|it| marker::is_in(it));
        let signs = self.signs.iter().map(String::as_str);
        signs
            .filter(|it| !has_marker || marker::is_in(it))
            .collect()
    }
}

impl Sight {
    /// That the view shows the record.
    pub fn is_there(&self) -> Vec<Claim> {
        let found_nothing = self.when_missing.as_deref().map(regex::escape);
        let mut claims = vec![Claim::Accepted, Claim::Shows(pattern::sign(&self.sign))];
        claims.extend(found_nothing.map(Claim::Lacks));
        claims
    }

    pub fn is_gone(&self) -> Vec<Claim> {
        vec![match &self.when_missing {
            Some(words) => Claim::Shows(regex::escape(words)),
            None => Claim::Lacks(pattern::sign(&self.sign)),
        }]
    }

    /// That the record's entry, and no neighbour's, matches a pattern.
    pub fn has(&self, inner: &str) -> Claim {
        Claim::Shows(match &self.entry {
            Some(entry) if self.role == Role::List => {
                pattern::within(entry.layout, &self.sign, inner)
            }
            _ => format!("(?im){inner}"),
        })
    }
}

impl Store {
    /// For a server that has started afresh.
    pub fn forget_records(&mut self) {
        *self = Self {
            places: std::mem::take(&mut self.places),
            capacities: std::mem::take(&mut self.capacities),
            ..Self::default()
        };
    }

    /// For a kind that has been taken off the map.
    pub fn forget_kind(&mut self, kind: usize) {
        self.records
            .iter_mut()
            .filter(|it| it.kind == kind)
            .for_each(|it| it.is_retired = true);
    }

    pub fn add(&mut self, record: Record) -> usize {
        self.records.push(record);
        self.records.len() - 1
    }

    pub fn live(&self, kind: usize) -> impl DoubleEndedIterator<Item = usize> {
        let is_wanted = move |it: &Record| it.kind == kind && it.is_live();
        (0..self.records.len()).filter(move |&at| is_wanted(&self.records[at]))
    }

    pub fn children(&self, record: usize) -> impl Iterator<Item = usize> {
        let is_wanted = move |it: &Record| it.parent == Some(record) && it.is_live();
        (0..self.records.len()).filter(move |&at| is_wanted(&self.records[at]))
    }

    /// Its parts go with it, or are left to themselves.
    pub fn retire(&mut self, record: usize) {
        self.records[record].is_retired = true;
        for child in self.children(record).collect::<Vec<_>>() {
            self.retire(child);
        }
    }

    pub fn latest(&self, record: usize, view: usize) -> Option<&Sight> {
        self.sights.get(&(record, view))
    }

    pub fn control(&self, kind: usize, view: usize) -> Option<&Sight> {
        self.controls.get(&(kind, view))
    }

    pub fn whole_text(
        &self,
        sight: &Sight,
        field: &str,
        is_long: bool,
    ) -> Option<&(Sight, String)> {
        let kind = self.records[sight.record].kind;
        self.whole_texts
            .get(&(kind, sight.view, field.to_owned(), is_long))
    }

    /// Whether a list has never been seen to hold more than it does here.
    pub fn may_be_full(&self, sight: &Sight) -> bool {
        let capacity = self
            .capacities
            .get(&(self.records[sight.record].kind, sight.view));
        sight.role == Role::List && capacity.is_none_or(|most| sight.answer.size() >= *most)
    }

    /// Reads a view's answer for one record. `sent` is its arguments.
    pub fn read(
        &self,
        map: &Map,
        (record, view): (usize, usize),
        (step, sent): (usize, &str),
        answer: &Arc<Answer>,
    ) -> Sight {
        let kind = self.records[record].kind;
        let used = &map.kinds[kind].uses[view];
        let signs = self.records[record].telling_signs();
        let sent = sent.to_lowercase();
        let unsent = || signs.iter().filter(|it| !sent.contains(**it));
        let shown_unsent = unsent().find(|it| answer.shows(it));
        let found_nothing = used
            .when_missing
            .as_ref()
            .is_some_and(|it| answer.text.contains(it));
        let entry = match used.role {
            _ if !answer.is_real || (found_nothing && shown_unsent.is_none()) => None,
            Role::Read if signs.iter().any(|it| answer.shows(it)) => Some(answer.whole()),
            _ => answer.entry(&signs),
        };
        let earlier = self.latest(record, view).filter(|it| it.entry.is_some());
        let sign = match (&entry, earlier) {
            (Some(_), _) => shown_unsent
                .or(signs.iter().find(|it| answer.shows(it)))
                .copied(),
            (None, Some(earlier)) if self.holds_now(record, &earlier.sign) => Some(&*earlier.sign),
            (None, _) => None,
        };
        let sign = sign
            .map(str::to_owned)
            .unwrap_or_else(|| self.expected_sign(record, view, &sent));
        Sight {
            when_missing: used.when_missing.clone().filter(|_| sent.contains(&sign)),
            is_sign_sent: sent.contains(&sign),
            answer: answer.clone(),
            role: used.role,
            record,
            view,
            step,
            entry: entry.map(Arc::new),
            sign,
        }
    }

    /// Takes a sight for the latest of its record, and learns from it what its view shows.
    pub fn keep(&mut self, sight: &Sight) {
        let earlier = self
            .sights
            .insert((sight.record, sight.view), sight.clone());
        if earlier.is_none_or(|it| it.step != sight.step) {
            self.learn_from(sight);
        }
    }

    fn holds_now(&self, record: usize, sign: &str) -> bool {
        let mut values = self.records[record].values.values();
        values.any(|it| it.sign().as_deref() == Some(sign))
    }

    /// That of a field which the view is known to show.
    fn expected_sign(&self, record: usize, view: usize, sent: &str) -> String {
        let record = &self.records[record];
        let rank = |(field, written): (&String, &Written)| {
            let sign = written.sign()?;
            let is_shown = self
                .places
                .contains_key(&(record.kind, view, field.clone()));
            Some(((is_shown, written.is_text(), !sent.contains(&sign)), sign))
        };
        let best = record.values.iter().filter_map(rank).max();
        best.map(|(_, sign)| sign).unwrap_or_default()
    }

    fn learn_from(&mut self, sight: &Sight) {
        let record = &self.records[sight.record];
        let kind = record.kind;
        let Some(entry) = &sight.entry else { return };
        let capacity = self.capacities.entry((kind, sight.view)).or_default();
        *capacity = sight.answer.size().max(*capacity);
        self.controls
            .entry((kind, sight.view))
            .or_insert_with(|| sight.clone());
        for (field, written) in &record.values {
            let is_word = json::text(&written.value).len() > 2;
            let mut cells = entry.cells.iter().filter(|cell| match written.sign() {
                Some(sign) => cell.value.contains(&sign),
                None => (written.sort == Sort::Plain || is_word) && cell.holds(&written.value),
            });
            let is_own = |cell: &&Cell| cell.name().is_like(&Name::of(field));
            if let Vacant(place) = self.places.entry((kind, sight.view, field.clone()))
                && let Some(cell) = cells.clone().find(is_own).or(cells.next())
            {
                place.insert(cell.label.clone());
            }
            let key = (kind, sight.view, field.clone(), written.sort == Sort::Long);
            let text = json::text(&written.value);
            if matches!(written.sort, Sort::Mild | Sort::Long)
                && !self.whole_texts.contains_key(&key)
                && is_intact(sight, text)
            {
                self.whole_texts
                    .insert(key, (sight.clone(), text.to_owned()));
            }
        }
        let first_entries = &mut self.records[sight.record].first_entries;
        first_entries
            .entry(sight.view)
            .or_insert_with(|| entry.clone());
    }

    pub fn is_known_to_show(&self, sight: &Sight, field: &str) -> bool {
        self.places.contains_key(&(
            self.records[sight.record].kind,
            sight.view,
            field.to_owned(),
        ))
    }

    /// The cell in which a sight shows a field: the one where it was seen, or else one of its name.
    pub fn place<'s>(&self, sight: &'s Sight, field: &str) -> Option<&'s Cell> {
        let entry = sight.entry.as_ref()?;
        let key = (
            self.records[sight.record].kind,
            sight.view,
            field.to_owned(),
        );
        match self.places.get(&key) {
            Some(label) => entry.cell(label),
            None => {
                let name = Name::of(field);
                let stem = name.last().get(..name.last().len().min(3))?;
                let mut near = entry
                    .cells
                    .iter()
                    .filter(|it| it.label.to_lowercase().contains(stem));
                near.find(|cell| cell.name().is_like(&name))
            }
        }
    }

    /// The cell in which a sight shows this value of a field, if it does.
    pub fn showing<'s>(
        &self,
        sight: &'s Sight,
        field: &str,
        written: &Written,
    ) -> Option<&'s Cell> {
        let entry = sight.entry.as_ref()?;
        if let Some(sign) = written.sign() {
            let is_key_of_table = entry.layout == Layout::Json && sight.sign == sign;
            let cell = entry.cells.iter().find(|cell| cell.value.contains(&sign));
            return cell.or(entry.cells.first().filter(|_| is_key_of_table));
        }
        let in_place = self
            .place(sight, field)
            .filter(|it| it.holds(&written.value));
        // In prose a value's place shifts with the words before it.
        let tells_anywhere = written.sort == Sort::Plain || spelling(&written.value).len() > 2;
        if in_place.is_none() && tells_anywhere && entry.layout != Layout::Json {
            return entry.cells.iter().find(|it| it.holds(&written.value));
        }
        in_place
    }

    /// That a sight shows a value of a field, in the place where it shows or showed that field.
    pub fn claim(&self, sight: &Sight, cell: &Cell, written: &Written) -> Claim {
        match written.sign() {
            Some(sign) if written.is_text() => Claim::Shows(pattern::sign(&sign)),
            Some(sign) => sight.has(&regex::escape(&sign)),
            None => sight.has(&pattern::in_cell(cell, &written.value)),
        }
    }
}

pub fn is_intact(sight: &Sight, text: &str) -> bool {
    sight.entry.is_some() && sight.answer.has_intact(text)
}
