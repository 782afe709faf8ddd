//! Writes that are in flight together must leave what the same writes leave in turn.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    habits::Habit,
    map::{Field, Fill, Role},
    pattern,
    store::Did,
    verdict::Violation,
};

use super::Walker;
use crate::{Stop, server::attempt, tracker::tries_for, walk::Plan};

const AT_ONCE: usize = 5;

impl Walker<'_> {
    pub(super) async fn write_at_once(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        match self.used(kind, by).role {
            Role::Make => self.make_at_once(kind).await,
            Role::Change => self.change_at_once(kind, by).await,
            Role::Move => self.move_at_once(kind, by).await,
            _ => {
                let records = self.several(kind).await?;
                self.remove(by, &records).await.map(drop)
            }
        }
    }

    async fn several(&mut self, kind: usize) -> Result<Vec<usize>, Stop> {
        let mut records = Vec::new();
        for _ in 0..3 {
            records.push(
                self.tracker
                    .make(
                        kind,
                        &self.tracker.rich_recipe(kind),
                        self.shared_scope(kind),
                    )
                    .await?,
            );
        }
        Ok(records)
    }

    pub(super) async fn plan_new(&mut self, kind: usize) -> Result<Plan, Stop> {
        self.tracker
            .walk
            .plan(
                &self.tracker.rich_recipe(kind),
                &mut self.shared_scope(kind),
            )
            .await
    }

    async fn make_at_once(&mut self, kind: usize) -> Result<(), Stop> {
        let mut plans = Vec::new();
        for _ in 0..AT_ONCE {
            plans.push(self.plan_new(kind).await?);
        }
        let sent = self.send(kind, Some(0), &plans, &[]).await?;
        if sent.is_accepted() {
            let mut records = Vec::new();
            for &step in &sent.round.steps {
                records.push(self.tracker.note_made(kind, step, &[]).await?);
            }
            self.settle(sent, Did::Made(records)).await?;
        }
        let record = self.spare_in(kind, self.shared_scope(kind)).await?;
        let first = self.tracker.store.records[record].made_at;
        let plan = self.tracker.walk.steps[first].plan.clone();
        let second = self.tracker.walk.send(&plan).await?;
        if self.tracker.walk.steps[second].answer.is_real {
            return Ok(());
        }
        for _ in 0..tries_for(&self.tracker.rich_recipe(kind)) {
            let plan = self.plan_new(kind).await?;
            self.expect_only_one(kind, &plan, [first, second]).await?;
        }
        Ok(())
    }

    /// A count that rises by one with each record rises by five with five at once.
    pub(super) async fn count_at_once(&mut self, kind: usize, view: usize) -> Result<(), Stop> {
        let Some(mut violation) = self.miscount(kind, view).await? else {
            return Ok(());
        };
        if self.tracker.walk.bears_out(&violation) {
            // The numbers depend on every earlier record, so a short trial needs an empty store.
            self.begin_again().await;
            violation = self.miscount(kind, view).await?.ok_or(Stop::Interrupted)?;
        }
        self.expect(Some(kind), violation).await
    }

    async fn miscount(&mut self, kind: usize, view: usize) -> Result<Option<Violation>, Stop> {
        let (count, bystander) = (self.used(kind, view), self.bystander(kind).await?);
        let question = self.tracker.aim(&count.call, bystander).await?;
        let mut plans = Vec::new();
        for _ in 0..=AT_ONCE {
            plans.push(self.plan_new(kind).await?);
        }
        let walk = &mut self.tracker.walk;
        let first = walk.look(&question).await?;
        let alone = walk.accepted(&plans[0]).await?;
        let second = walk.look(&question).await?;
        let together = walk.send_at_once(&plans[1..]).await?;
        let third = walk.look(&question).await?;
        let [old, new] = [first, second].map(|it| walk.steps[it].answer.summary());
        let risen = count.counters.iter().find_map(|label| {
            let (old, new) = (old.cell(label)?, new.cell(label)?);
            (new.number()? - old.number()? == 1.0).then_some((old, new))
        });
        let Some((old, new)) = risen else {
            return Ok(None);
        };
        let due = json::number(new.number().unwrap_or_default() + AT_ONCE as f64);
        // One more in turn shows that the number has not merely reached a ceiling, as the length of a page does.
        let plan = self.plan_new(kind).await?;
        let walk = &mut self.tracker.walk;
        walk.accepted(&plan).await?;
        let fourth = walk.look(&question).await?;
        let [before, after] = [third, fourth].map(|it| walk.steps[it].answer.summary());
        if before.changes(&after).all(|(it, _)| it.label != new.label) {
            return Ok(None);
        }
        let message = format!(
            "{AT_ONCE} calls of {} at once were all accepted, but `{}` in {} does not rise by {AT_ONCE}, as it does by 1 a call in turn",
            plan.operation,
            new.label,
            count.title(),
        );
        let shows = |pattern: String| [Claim::Shows(format!("(?i){pattern}"))];
        let violation = Violation::new(Fault::AtOnce, &plan.operation, "at once", message)
            .given(first, shows(pattern::cell(old)))
            .given(second, shows(pattern::cell(new)));
        let violation = violation
            .given(alone, [Claim::Accepted])
            .given_accepted(together);
        Ok(Some(
            violation.then(third, shows(pattern::in_cell(new, &due))),
        ))
    }

    /// Several records, and then several fields of one.
    async fn change_at_once(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let used = self.used(kind, by);
        let is_text =
            |it: &&Field| matches!(it.fill, Fill::Text(_)) && !self.kind(kind).is_key(&it.name);
        let texts: Vec<Field> = used.fields.iter().filter(is_text).cloned().collect();
        if texts.is_empty() {
            return Ok(());
        }
        let mut calls = Vec::new();
        for record in self.several(kind).await? {
            calls.push((
                record,
                self.plan_change(by, record, &texts[..1], &[]).await?,
            ));
        }
        attempt(self.send_changes(by, &calls, &[]).await)?;
        let is_partial = !used.has(Habit::ReplacesWhole)
            && used
                .fields
                .iter()
                .all(|it| !used.call.arguments.contains_key(&it.parameter));
        let plain: Vec<&Field> = used
            .fields
            .iter()
            .filter(|it| !matches!(it.fill, Fill::Value(_)) && !self.kind(kind).is_key(&it.name))
            .collect();
        if is_partial && plain.len() > 1 {
            let (record, mut calls) = (self.new_target(kind).await?, Vec::new());
            for field in plain.into_iter().take(AT_ONCE) {
                calls.push((
                    record,
                    self.plan_change(by, record, std::slice::from_ref(field), &[])
                        .await?,
                ));
            }
            self.send_changes(by, &calls, &[]).await?;
        }
        Ok(())
    }

    /// Two calls in turn show whether it works only once. Scenes try one that works each time.
    async fn move_at_once(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let (record, call) = (self.new_target(kind).await?, self.used(kind, by).call);
        let plan = self.tracker.aim(&call, record).await?;
        let first = self.send_move(by, record, &plan, false).await?;
        if !first.answer.is_real {
            return Err(Stop::Refused(call.operation));
        }
        let second = self.send_move(by, record, &plan, true).await?;
        if second.answer.is_real {
            return Ok(());
        }
        let other = self.new_target(kind).await?;
        let plan = self.tracker.aim(&call, other).await?;
        self.tracker.store.retire(other);
        self.expect_only_one(kind, &plan, [first.steps[0], second.steps[0]])
            .await
    }

    /// What is refused the second time in turn is accepted only once at once.
    async fn expect_only_one(
        &mut self,
        kind: usize,
        plan: &Plan,
        [accepted, refused]: [usize; 2],
    ) -> Result<(), Stop> {
        let steps = self
            .tracker
            .walk
            .send_at_once(&vec![plan.clone(); 3])
            .await?;
        let message = format!(
            "{} refuses the second of two identical calls in turn, but accepts several of them at once",
            plan.operation
        );
        let violation = Violation::new(Fault::AtOnce, &plan.operation, "at once", message)
            .given(accepted, [Claim::Accepted])
            .given(refused, [Claim::Refused])
            .given(steps[0], [Claim::Accepted]);
        self.expect(
            Some(kind),
            steps[1..]
                .iter()
                .fold(violation, |it, &step| it.then(step, [Claim::Refused])),
        )
        .await
    }
}
