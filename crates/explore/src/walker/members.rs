//! Records that hold others without owning them, as a playlist holds songs.
//!
//! Nothing here is judged by the store, for which a marker shows only its own record.

use mcprove_model::{
    ItemKind,
    trial::{Claim, Fault},
};
use mcprove_state::{habits::Habit, map::Recipe, marker, pattern, verdict::Violation};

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

    /// A call that takes a member out takes out no other, also when it is made once more.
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
        let both = self.look_into(&joining.witness, holder).await?;
        let first = self.tracker.walk.accepted(&plan).await?;
        let before = self.look_into(&joining.witness, holder).await?;
        let stays = Claim::Shows(self.member_sign(joining, other));
        let message = format!(
            "it took one {name} out of the {}, and {} no longer shows another {name} either",
            self.kind(joining.holders).name,
            joining.witness.operation,
            name = self.kind(joining.members).name,
        );
        let violation = Violation::new(Fault::Removal, &leaving.operation, "others", message)
            .given_accepted(joined.into_iter().chain([first]))
            .given(both, [stays.clone()])
            .given(
                before,
                [
                    Claim::Accepted,
                    Claim::Lacks(self.member_sign(joining, member)),
                ],
            );
        self.expect(
            Some(joining.holders),
            violation.then(before, [stays.clone()]),
        )
        .await?;
        let second = self.tracker.walk.send(&plan).await?;
        let after = self.look_into(&joining.witness, holder).await?;
        let message = format!(
            "it was given one {name} that the {} no longer has, and {} no longer shows another {name}",
            self.kind(joining.holders).name,
            joining.witness.operation,
            name = self.kind(joining.members).name,
        );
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
