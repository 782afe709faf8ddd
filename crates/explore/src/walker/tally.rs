//! Counts the verdicts, so that the report can say what was tested.

use std::collections::{BTreeMap, BTreeSet};

use mcprove_base::text;
use mcprove_model::{
    tested::{KindTested, Outcome, Property, Tested},
    trial::Fault,
};
use mcprove_state::{
    map::Kind,
    map::Map,
    marker,
    store::Sight,
    store::{Did, Round, Store},
};

use crate::Stop;

const MOST_CHANGES: usize = 12;

#[derive(Default)]
pub struct Tally {
    properties: BTreeMap<(usize, Fault), Property>,
    changes: BTreeMap<usize, BTreeSet<String>>,
    is_cut_short: bool,
}

impl Tally {
    /// What is about no kind of record shows only as a finding.
    fn update(&mut self, kind: Option<usize>, fault: Fault, change: impl FnOnce(&mut Property)) {
        let new = Property {
            fault,
            outcome: Outcome::Unchecked,
            held: 0,
            reason: None,
        };
        if let Some(kind) = kind {
            change(self.properties.entry((kind, fault)).or_insert(new));
        }
    }

    pub fn note_held(&mut self, kind: Option<usize>, fault: Fault) {
        self.update(kind, fault, |it| {
            it.held += 1;
            if it.outcome == Outcome::Unchecked {
                it.outcome = Outcome::Held;
            }
        });
    }

    pub fn note_failed(&mut self, kind: Option<usize>, fault: Fault) {
        self.update(kind, fault, |it| it.outcome = Outcome::Failed);
    }

    pub fn note_unknown(&mut self, kind: Option<usize>, fault: Fault, reason: &str) {
        self.update(kind, fault, |it| {
            it.reason.get_or_insert_with(|| reason.to_owned());
        });
    }

    pub fn note_task(&mut self, kind: Option<usize>, fault: Fault, outcome: &Result<(), Stop>) {
        match outcome {
            Ok(()) => {}
            Err(stop @ (Stop::OutOfTime | Stop::Busy)) => {
                self.is_cut_short |= *stop == Stop::OutOfTime;
                self.update(kind, fault, |it| it.reason = Some(stop.reason()));
            }
            Err(stop) => self.note_unknown(kind, fault, &stop.reason()),
        }
    }

    /// A word in a record's entry that a write has turned into another.
    pub fn note_changes(&mut self, store: &Store, round: &Round) {
        let record = match &round.did {
            Did::Moved(record) => *record,
            Did::Changed(changes) if changes.iter().all(|it| !it.new.is_text()) => {
                changes[0].record
            }
            _ => return,
        };
        let entries = |sights: &'_ [Sight]| {
            sights
                .iter()
                .find(|it| it.record == record)
                .and_then(|it| it.entry.clone())
        };
        let (Some(old), Some(new)) = (entries(&round.before), entries(&round.after)) else {
            return;
        };
        let is_word = |value: &str| {
            value.starts_with(char::is_alphabetic) && !marker::is_in(value) && value.len() < 24
        };
        let seen = self.changes.entry(store.records[record].kind).or_default();
        for (old, new) in old
            .changes(&new)
            .filter(|(old, new)| is_word(&old.value) && is_word(&new.value))
            .take(1)
        {
            if seen.len() < MOST_CHANGES {
                seen.insert(format!(
                    "{}: {} {} → {}",
                    round.operation,
                    text::clip(&old.label, 30),
                    old.value,
                    new.value
                ));
            }
        }
    }

    pub fn tested(self, map: &Map) -> Tested {
        let of_kind = |(at, kind): (usize, &Kind)| KindTested {
            name: kind.name.clone(),
            made_by: kind.maker().title().to_owned(),
            properties: self
                .properties
                .iter()
                .filter(|((its, _), _)| *its == at)
                .map(|(_, it)| it.clone())
                .collect(),
            changes: self
                .changes
                .get(&at)
                .into_iter()
                .flatten()
                .cloned()
                .collect(),
        };
        let is_out_of_time = |it: &mcprove_model::tested::Unfollowed| it.is_for_lack_of_time;
        Tested {
            kinds: map.kinds.iter().enumerate().map(of_kind).collect(),
            is_cut_short: self.is_cut_short || map.unfollowed.iter().any(is_out_of_time),
            unfollowed: map.unfollowed.clone(),
        }
    }
}
