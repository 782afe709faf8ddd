//! Records that hold others without owning them, as a playlist holds songs.
//!
//! Nothing here is judged by the store, for which a marker shows only its own record.

use mcprove_base::json;
use mcprove_model::{
    ItemKind,
    trial::{Claim, Fault},
};
use mcprove_state::{habits::Habit, map::Recipe, marker, name::Name, pattern, verdict::Violation};

use super::Walker;
use crate::{Operation, Standing, Stop, server::attempt, walk::Plan};

/// Of the writers that name two kinds, and of the readers of one.
const MOST_CALLS: usize = 4;

/// A call that was seen to put a member into a holder.
struct Joining {
    holders: usize,
    members: usize,
    call: Recipe,
    /// The reader that shows a holder's members.
    witness: Recipe,
    /// The field of a member that it shows.
    field: String,
}

impl Walker<'_> {
    pub(super) async fn follow_members(&mut self, holders: usize) -> Result<(), Stop> {
        for members in (0..self.tracker.map.kinds.len()).filter(|&it| it != holders) {
            let calls = self.calls_that_name(&[holders, members], |it| !it.only_reads());
            for call in &calls {
                let joining = attempt(self.joining(holders, members, call).await)?;
                let Some(joining) = joining.flatten() else {
                    continue;
                };
                attempt(self.join_at_once(&joining).await)?;
                attempt(self.join_another(&joining).await)?;
                attempt(self.remove_member(&joining).await)?;
                for other in calls.iter().filter(|it| *it != call) {
                    attempt(self.leave_twice(&joining, other).await)?;
                }
            }
        }
        Ok(())
    }

    /// Those that name one record of each of these kinds, and nothing else.
    fn calls_that_name(&self, kinds: &[usize], is_wanted: fn(&Operation) -> bool) -> Vec<Recipe> {
        let walk = &self.tracker.walk;
        let is_free = |it: &&Operation| {
            it.kind == ItemKind::Tool
                && it.has_arguments
                && walk.standing(&it.title) == Standing::Free
                && !it.habits().contains(&Habit::KeepsHistory)
        };
        let names_each = |call: &Recipe| {
            let mut makers = kinds.iter().map(|&it| self.kind(it).maker().title());
            call.links().count() == kinds.len()
                && makers.all(|it| call.taken_from(it).next().is_some())
        };
        let operations = walk.explorer.operations.iter().filter(is_free);
        let calls = operations.filter(|it| is_wanted(it)).map(|it| Recipe {
            after: Vec::new(),
            ..walk.explorer.best_recipe(&it.title)
        });
        calls.filter(names_each).take(MOST_CALLS).collect()
    }

    async fn plan_with(&mut self, call: &Recipe, records: [usize; 2]) -> Result<Plan, Stop> {
        let mut scope = records.map(|it| self.tracker.scope_of(it)).concat();
        self.tracker.walk.plan(call, &mut scope).await
    }

    async fn join(&mut self, call: &Recipe, holder: usize, member: usize) -> Result<usize, Stop> {
        let plan = self.plan_with(call, [member, holder]).await?;
        self.tracker.walk.accepted(&plan).await
    }

    async fn look_into(&mut self, witness: &Recipe, holder: usize) -> Result<usize, Stop> {
        let plan = self.tracker.aim(witness, holder).await?;
        self.tracker.walk.look(&plan).await
    }

    fn member_sign(&self, joining: &Joining, member: usize) -> String {
        let written = self.tracker.store.records[member]
            .values
            .get(&joining.field);
        pattern::sign(&written.and_then(|it| it.sign()).unwrap_or_default())
    }

    /// There is none unless some reader of the holder then shows both of two members.
    async fn joining(
        &mut self,
        holders: usize,
        members: usize,
        call: &Recipe,
    ) -> Result<Option<Joining>, Stop> {
        let witnesses = self.calls_that_name(&[holders], Operation::only_reads);
        if witnesses.is_empty() {
            return Ok(None);
        }
        let holder = self.spare(holders).await?;
        let (first, second) = (self.spare(members).await?, self.spare(members).await?);
        let outsider = self.spare(members).await?;
        self.join(call, holder, first).await?;
        self.join(call, holder, second).await?;
        for witness in witnesses {
            let step = self.look_into(&witness, holder).await?;
            let (records, answer) = (
                &self.tracker.store.records,
                &self.tracker.walk.steps[step].answer,
            );
            let is_shown = |record: usize, field: &String| {
                let sign = records[record].values.get(field).and_then(|it| it.sign());
                sign.is_some_and(|it| marker::is_in(&it) && answer.shows(&it))
            };
            let mut fields = records[first].values.keys();
            let field = fields
                .find(|it| is_shown(first, it) && is_shown(second, it) && !is_shown(outsider, it));
            if let Some(field) = field {
                return Ok(Some(Joining {
                    call: call.clone(),
                    field: field.clone(),
                    holders,
                    members,
                    witness,
                }));
            }
        }
        Ok(None)
    }

    async fn join_at_once(&mut self, joining: &Joining) -> Result<(), Stop> {
        let holder = self.spare(joining.holders).await?;
        let (mut plans, mut signs) = (Vec::new(), Vec::new());
        for _ in 0..2 {
            let member = self.spare(joining.members).await?;
            plans.push(self.plan_with(&joining.call, [member, holder]).await?);
            signs.push(Claim::Shows(self.member_sign(joining, member)));
        }
        let steps = self.tracker.walk.send_at_once(&plans).await?;
        let look = self.look_into(&joining.witness, holder).await?;
        let message = format!(
            "2 calls of {} at once were both accepted, but {} shows only one {}",
            joining.call.operation,
            joining.witness.operation,
            self.kind(joining.members).name,
        );
        let violation = Violation::new(Fault::AtOnce, &joining.call.operation, "at once", message)
            .given_accepted(steps.into_iter().chain([look]));
        self.expect(Some(joining.holders), violation.then(look, signs))
            .await
    }

    /// A member that names its new holder in place of its old one has left that.
    async fn join_another(&mut self, joining: &Joining) -> Result<(), Stop> {
        let member = self.spare(joining.members).await?;
        let (old, new) = (
            self.spare(joining.holders).await?,
            self.spare(joining.holders).await?,
        );
        let first = self.join(&joining.call, old, member).await?;
        let before = self.tracker.look(&[member], &[]).await?;
        let second = self.join(&joining.call, new, member).await?;
        let after = self.tracker.look(&[member], &[]).await?;
        let names = |entry: &str, holder: usize, step: usize| {
            let maker = self.kind(joining.holders).maker().title();
            let sent = &self.tracker.walk.steps[step].sent;
            let ids = joining
                .call
                .taken_from(maker)
                .filter_map(|(it, _)| sent.pointer(it));
            // A short id could be any number in the entry.
            let ids = ids
                .map(|it| json::plain(it).to_lowercase())
                .filter(|it| it.len() > 3);
            let signs = self.tracker.store.records[holder].telling_signs();
            ids.chain(signs.into_iter().map(str::to_owned))
                .any(|it| entry.contains(&it))
        };
        let has_moved = before.iter().zip(&after).any(|(before, after)| {
            let entries = before.entry.as_ref().zip(after.entry.as_ref());
            entries.is_some_and(|(was, is)| {
                before.record == member
                    && names(&was.text, old, first)
                    && !names(&is.text, old, first)
                    && names(&is.text, new, second)
            })
        });
        if !has_moved {
            return Ok(());
        }
        let look = self.look_into(&joining.witness, old).await?;
        let message = format!(
            "after {} moved the {} to another {}, {} still shows it in the old one",
            joining.call.operation,
            self.kind(joining.members).name,
            self.kind(joining.holders).name,
            joining.witness.operation,
        );
        let violation = Violation::new(Fault::Views, &joining.call.operation, "stale", message)
            .given(first, [Claim::Accepted])
            .given(second, [Claim::Accepted])
            .then(look, [Claim::Lacks(self.member_sign(joining, member))]);
        self.expect(Some(joining.holders), violation).await
    }

    /// The holder can still be read. It has lost the member's id too, if the removal's description speaks of it.
    async fn remove_member(&mut self, joining: &Joining) -> Result<(), Stop> {
        let Some(remover) = self.remover(joining.members) else {
            return Ok(());
        };
        let holder = self.spare(joining.holders).await?;
        let (member, other) = (
            self.spare(joining.members).await?,
            self.spare(joining.members).await?,
        );
        let joined = self.join(&joining.call, holder, member).await?;
        // So that the reader has something to show.
        let kept = self.join(&joining.call, holder, other).await?;
        let before = self.look_into(&joining.witness, holder).await?;
        let plan = self.tracker.aim(&remover.call, member).await?;
        let removal = self.tracker.walk.accepted(&plan).await?;
        let after = self.look_into(&joining.witness, holder).await?;
        let [name, holders] =
            [joining.members, joining.holders].map(|it| self.kind(it).name.clone());
        let violation = |fault, cause, what: &str| {
            let witness = &joining.witness.operation;
            let message =
                format!("after it removed one {name} that one {holders} has, {witness} {what}");
            Violation::new(fault, remover.title(), cause, message)
                .given_accepted([joined, kept, before, removal])
        };
        let broken = violation(Fault::Breakage, "later calls", "fails");
        self.expect(Some(joining.members), broken.then(after, [Claim::Accepted]))
            .await?;
        let said = Name::of(self.tracker.walk.operation(remover.title()).description());
        if !said.holds(Name::of(&holders).last()) || remover.has(Habit::KeepsParts) {
            return Ok(());
        }
        let (walk, maker) = (
            &self.tracker.walk,
            self.kind(joining.members).maker().title(),
        );
        let link = joining.call.taken_from(maker).next();
        let id = link.and_then(|(it, _)| walk.steps[joined].sent.pointer(it));
        let id = id
            .map(|it| json::plain(it).to_lowercase())
            .unwrap_or_default();
        let (sign, was) = (
            self.member_sign(joining, member),
            &walk.steps[before].answer,
        );
        let mut gone = vec![Claim::Lacks(sign.clone())];
        // The id differs from run to run, so the claim is that the answer is a line shorter.
        if id.len() > 3 && !was.is_json() && walk.steps[after].answer.shows(&id) {
            let lines = was.text.trim_end().matches('\n').count();
            gone.push(Claim::Lacks(format!(r"(?:.*\n){{{lines}}}.*\S")));
        }
        let dangling = violation(Fault::Removal, "still shown", "still has an entry for it");
        let dangling = dangling.given(before, [Claim::Shows(sign)]);
        self.expect(Some(joining.members), dangling.then(after, gone))
            .await
    }

    /// A call that takes a member out, made once more, takes out no other.
    async fn leave_twice(&mut self, joining: &Joining, leaving: &Recipe) -> Result<(), Stop> {
        let holder = self.spare(joining.holders).await?;
        let (member, other) = (
            self.spare(joining.members).await?,
            self.spare(joining.members).await?,
        );
        let joined = [
            self.join(&joining.call, holder, member).await?,
            self.join(&joining.call, holder, other).await?,
        ];
        let plan = self.plan_with(leaving, [member, holder]).await?;
        let first = self.tracker.walk.accepted(&plan).await?;
        let before = self.look_into(&joining.witness, holder).await?;
        let second = self.tracker.walk.send(&plan).await?;
        let after = self.look_into(&joining.witness, holder).await?;
        let message = format!(
            "it was given one {name} that the {} no longer has, and {} no longer shows another {name}",
            self.kind(joining.holders).name,
            joining.witness.operation,
            name = self.kind(joining.members).name,
        );
        let stays = Claim::Shows(self.member_sign(joining, other));
        let mut violation = Violation::new(Fault::Removal, &leaving.operation, "others", message)
            .given_accepted(joined.into_iter().chain([first]))
            .given(
                before,
                [
                    Claim::Lacks(self.member_sign(joining, member)),
                    stays.clone(),
                ],
            )
            .then(after, [stays]);
        violation.attempts.push(second);
        self.expect(Some(joining.holders), violation).await
    }
}
