//! A limit that stops calls in turn, such as the seats of a room or the stock of a shelf, stops calls at once too.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    map::{Fill, Recipe, Role},
    verdict::Violation,
};

use super::Walker;
use crate::{Stop, server::attempt};

/// Each number of a record is set to this, in case one is its limit.
const SMALL_LIMIT: u8 = 2;
/// A limit that is fixed in the server's code is found only if it is below this.
const MOST_IN_TURN: usize = 6;
const TOO_MANY: usize = 2;
/// A pause of the server can put one batch of calls in turn.
const BATCHES: usize = 2;

fn with_numbers(recipe: &Recipe, number: u8) -> Recipe {
    let mut recipe = recipe.clone();
    for fill in recipe.arguments.values_mut() {
        if *fill == Fill::Number || matches!(fill, Fill::Value(it) if it.is_number()) {
            *fill = Fill::Value(number.into());
        }
    }
    recipe
}

impl Walker<'_> {
    /// A move may use up its own record, and a new record any that it names.
    pub(super) async fn overfill(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let used = self.used(kind, by);
        // A drawn value may be refused because an earlier call drew it too.
        if used.call.arguments.values().any(|it| *it == Fill::Drawn) {
            return Ok(());
        }
        let is_used_up = |&other: &usize| match used.role {
            Role::Make => {
                let maker = self.kind(other).maker().title();
                other != kind && used.call.taken_from(maker).next().is_some()
            }
            _ => other == kind,
        };
        let holders: Vec<usize> = (0..self.tracker.map.kinds.len())
            .filter(is_used_up)
            .collect();
        let call = with_numbers(&used.call, 1);
        for holders in holders {
            attempt(self.overfill_one(kind, holders, &call).await)?;
        }
        Ok(())
    }

    /// The store does not follow it, since nothing is judged but which calls are accepted.
    async fn small_holder(&mut self, kind: usize) -> Result<usize, Stop> {
        let plain = self.tracker.rich_recipe(kind);
        let small = with_numbers(&plain, SMALL_LIMIT);
        let holder = match attempt(self.tracker.make(kind, &small, Vec::new()).await)? {
            Some(holder) => holder,
            None => self.tracker.make(kind, &plain, Vec::new()).await?,
        };
        self.tracker.store.retire(holder);
        Ok(holder)
    }

    async fn overfill_one(
        &mut self,
        kind: usize,
        holders: usize,
        call: &Recipe,
    ) -> Result<(), Stop> {
        let (holder, mut accepted) = (self.small_holder(holders).await?, Vec::new());
        let refused = loop {
            let plan = self.tracker.aim(call, holder).await?;
            let step = self.tracker.walk.send(&plan).await?;
            if !self.tracker.walk.steps[step].answer.is_real {
                break step;
            }
            accepted.push(step);
            if accepted.len() == MOST_IN_TURN {
                return Ok(());
            }
        };
        // A call that is refused from the start shows no limit.
        if accepted.is_empty() {
            return Ok(());
        }
        for _ in 0..BATCHES {
            let violation = self.crowd(holders, call, &accepted, refused).await?;
            self.expect(Some(kind), violation).await?;
        }
        Ok(())
    }

    /// Sends a new holder more calls at once than the first one `accepted` before it `refused` one.
    async fn crowd(
        &mut self,
        holders: usize,
        call: &Recipe,
        accepted: &[usize],
        refused: usize,
    ) -> Result<Violation, Stop> {
        let room = accepted.len();
        let (other, mut plans) = (self.small_holder(holders).await?, Vec::new());
        for _ in 0..room + TOO_MANY {
            plans.push(self.tracker.aim(call, other).await?);
        }
        // If what was refused is accepted here, then only the lack of room was at fault.
        for (pointer, fill) in &call.arguments {
            let value = self.tracker.walk.steps[refused].plan.values.get(pointer);
            if let Some(value) = value
                && !matches!(fill, Fill::Link { .. })
            {
                plans[0] = plans[0].with(pointer, value.clone());
            }
        }
        let at_once = self.tracker.walk.send_at_once(&plans).await?;
        let message = format!(
            "{} takes only {room} in turn for one {}, but more when they come at once",
            call.operation,
            self.kind(holders).name,
        );
        let mut violation = Violation::new(Fault::AtOnce, &call.operation, "at once", message)
            .given(refused, [Claim::Refused])
            .given_accepted(accepted.iter().chain(&at_once[..room]).copied());
        for &step in &at_once[room..] {
            violation = violation.then(step, [Claim::Refused]);
        }
        Ok(violation)
    }
}
