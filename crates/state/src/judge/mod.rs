//! Holds what the views show after a write against what the write should have done.
//!
//! Each file has the properties of one question: is a record there, does it hold its values,
//! does it outlive a restart, and was all else left alone. No property knows a name, a shape of answer or a sample bug.

mod presence;
mod restart;
mod stillness;
mod values;

use mcprove_model::trial::{Claim, Fault};

use crate::{
    habits::Habit,
    map::{Kind, Map, Role, Use},
    pattern,
    store::{Did, Round, Sight, Store},
    verdict::{Doubt, Verdict, Violation},
};

/// The verdicts on a round. Of several violations, the first is the likeliest cause of the rest.
pub fn judge(map: &Map, store: &Store, round: &Round) -> Vec<Verdict> {
    let mut judge = Judge {
        map,
        store,
        round,
        verdicts: Vec::new(),
    };
    judge.views_still_work();
    match &round.did {
        Did::Made(records) => {
            for &record in records {
                judge.is_shown(record);
                judge.holds_what_it_was_made_with(record);
                judge.shows_nothing_of_others(record);
            }
            judge.others_stay(records, Fault::Lost);
        }
        Did::Changed(changes) => {
            let mut records: Vec<usize> = changes.iter().map(|it| it.record).collect();
            records.dedup();
            for change in changes {
                judge.holds_new_value(change);
            }
            for &record in &records {
                judge.keeps_unsent_fields(record, changes);
                judge.is_shown(record);
                judge.views_agree(record);
                judge.numbers_agree(record);
            }
            judge.others_stay(&records, Fault::Update);
        }
        Did::Moved(record) => {
            judge.views_agree(*record);
            judge.numbers_agree(*record);
            judge.keeps_unsent_fields(*record, &[]);
            judge.others_do_not_follow(*record);
        }
        Did::Removed(records) => {
            for &record in records {
                judge.is_gone(record);
            }
            judge.others_stay(records, Fault::Removal);
        }
        Did::Collided(record, fault) => judge.others_stay(record.as_slice(), *fault),
        Did::Missed => {
            let removes = judge.writer().is_some_and(|it| it.role == Role::Remove);
            judge.others_stay(
                &[],
                if removes {
                    Fault::Removal
                } else {
                    Fault::Update
                },
            );
        }
        Did::Strained(_) => {}
        Did::Refused => judge.nothing_changed(Fault::Refusal),
        Did::Read => judge.nothing_changed(Fault::Annotation),
        Did::Repeated(record) => judge.no_second_effect(*record),
        Did::ByAnother(record, _) => judge.is_untouched(*record),
        Did::Restarted => judge.all_survive(),
    }
    let owners = round
        .after
        .iter()
        .filter(|it| Some(store.records[it.record].kind) == map.parent_of(round.kind));
    let is_write = matches!(
        round.did,
        Did::Made(_) | Did::Changed(_) | Did::Moved(_) | Did::Removed(_)
    );
    for owner in owners.filter(|it| is_write && it.role == Role::Read) {
        judge.numbers_agree(owner.record);
    }
    judge.verdicts
}

struct Judge<'j> {
    map: &'j Map,
    store: &'j Store,
    round: &'j Round,
    verdicts: Vec<Verdict>,
}

impl<'j> Judge<'j> {
    fn kind_of(&self, record: usize) -> &'j Kind {
        &self.map.kinds[self.store.records[record].kind]
    }

    fn view_of(&self, sight: &Sight) -> &'j Use {
        &self.kind_of(sight.record).uses[sight.view]
    }

    fn writer(&self) -> Option<&'j Use> {
        Some(&self.map.kinds[self.round.kind].uses[self.round.by?])
    }

    fn writer_has(&self, habit: Habit) -> bool {
        self.writer().is_some_and(|it| it.has(habit))
    }

    /// The sights of a record after the write.
    fn sights(&self, record: usize) -> impl Iterator<Item = &'j Sight> + Clone + use<'j> {
        self.round
            .after
            .iter()
            .filter(move |it| it.record == record)
    }

    /// Each view's sights of a record before and after the write, if it showed the record before.
    fn pairs(&self) -> impl Iterator<Item = (&'j Sight, &'j Sight)> + Clone + use<'j> {
        let round = self.round;
        round.after.iter().filter_map(|after| {
            let is_same = |it: &&Sight| it.record == after.record && it.view == after.view;
            let before = round.before.iter().find(is_same)?;
            before.entry.as_ref().map(|_| (before, after))
        })
    }

    fn pairs_of(
        &self,
        record: usize,
    ) -> impl Iterator<Item = (&'j Sight, &'j Sight)> + Clone + use<'j> {
        self.pairs()
            .filter(move |(_, after)| after.record == record)
    }

    /// Whatever goes wrong with writes at once is put down to that, as each alone has worked.
    fn fault(&self, alone: Fault) -> Fault {
        if self.round.steps.len() > 1 {
            Fault::AtOnce
        } else {
            alone
        }
    }

    /// A violation by the round's write. `what` goes on from "after X, …".
    fn violation(&self, fault: Fault, cause: &'static str, what: String) -> Violation {
        let Round {
            operation,
            steps,
            did,
            ..
        } = self.round;
        let fault = self.fault(fault);
        let (opening, premise) = match did {
            _ if fault == Fault::AtOnce => (
                format!(
                    "{} calls of {operation} at once were all accepted, but",
                    steps.len()
                ),
                Some(Claim::Accepted),
            ),
            Did::Refused => (
                format!("{operation} refused a call, but"),
                Some(Claim::Refused),
            ),
            Did::Read => (
                "the tool is marked read-only, but".into(),
                Some(Claim::Accepted),
            ),
            Did::Repeated(_) => (
                "the tool is marked idempotent, but after a second identical call".into(),
                None,
            ),
            Did::Missed => (
                format!("{operation} was given an id that nothing has, and"),
                None,
            ),
            Did::Collided(_, Fault::Annotation) => (
                "the tool is marked not destructive, but when it is given a key that is in use,"
                    .into(),
                None,
            ),
            Did::Strained(_) => (format!("{operation} accepted an odd value, and then"), None),
            Did::Collided(..) => (
                format!("{operation} was given a key that is in use, and"),
                None,
            ),
            Did::ByAnother(_, user) => (format!("after {user}'s call of {operation},"), None),
            Did::Restarted => ("after a restart,".into(), None),
            _ => (format!("after {operation},"), Some(Claim::Accepted)),
        };
        let cause = match did {
            Did::Collided(_, Fault::Annotation) => "destructiveHint",
            _ => cause,
        };
        let mut violation = Violation::new(fault, operation, cause, format!("{opening} {what}"));
        for &step in steps {
            match &premise {
                Some(claim) => violation.premises.push((step, claim.clone())),
                None => violation.attempts.push(step),
            }
        }
        violation
    }

    /// Another run of a race may lose another write, so each is claimed in the view that lost one.
    fn all_took_effect(&self, violation: &Violation) -> Vec<(usize, Claim)> {
        let is_judged = |it: &&Sight| {
            violation
                .conclusions
                .iter()
                .any(|(step, _)| *step == it.step)
        };
        let view = self.round.after.iter().find(is_judged).map(|it| it.view);
        let mut claims = Vec::new();
        for sight in self.round.after.iter().filter(|it| Some(it.view) == view) {
            let own = match &self.round.did {
                Did::Made(records) if records.contains(&sight.record) => sight.is_there(),
                Did::Removed(records) if records.contains(&sight.record) => sight.is_gone(),
                Did::Changed(changes) => {
                    let own = changes.iter().filter(|it| it.record == sight.record);
                    let shown = own.filter(|it| self.store.is_known_to_show(sight, &it.field));
                    shown
                        .filter_map(|it| Some(Claim::Shows(pattern::sign(&it.new.sign()?))))
                        .collect()
                }
                _ => Vec::new(),
            };
            claims.extend(own.into_iter().map(|it| (sight.step, it)));
        }
        claims
    }

    fn holds(&mut self, fault: Fault) {
        self.verdicts.push(Verdict::Holds(self.fault(fault)));
    }

    fn doubt(&mut self, fault: Fault, doubt: Doubt) {
        self.verdicts
            .push(Verdict::Unknown(self.fault(fault), doubt));
    }

    fn violated(&mut self, mut violation: Violation) {
        if violation.fault == Fault::AtOnce {
            violation
                .conclusions
                .extend(self.all_took_effect(&violation));
        }
        self.verdicts.push(Verdict::Violated(Box::new(violation)));
    }
}
