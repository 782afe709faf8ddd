//! A copy has parts of its own: what the original is given later does not show in it.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    map::{Fill, Recipe, Role},
    marker, pattern,
    verdict::Violation,
};
use serde_json::Value;

use super::Walker;
use crate::{Stop, server::attempt, walk::Plan};

/// Of the values that a copying call was sent or answered.
const MOST_KEYS: usize = 4;

/// How a view that is meant for the original is pointed at its copy.
struct CopyKey {
    /// What the views take to name the original.
    link: Fill,
    value: Value,
    /// The step that made the copy.
    step: usize,
}

impl Walker<'_> {
    /// Nothing here is judged by the store, for which one marker means one record.
    pub(super) async fn copy(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let original = self.new_target(kind).await?;
        self.give_parts(original).await?;
        self.tracker.store.retire(original);
        let copier = self.used(kind, by);
        let plan = self.tracker.aim(&copier.call, original).await?;
        let step = self.tracker.walk.accepted(&plan).await?;
        let key = self.key_of_copy(original, step).await?;
        for parts in self.tracker.map.children_of(kind).collect::<Vec<_>>() {
            let scope = self.tracker.scope_of(original);
            let Some(part) = attempt(self.spare_in(parts, scope).await)? else {
                continue;
            };
            let made = self.tracker.store.records[part].clone();
            let Some(sign) = made.signs.iter().find(|it| marker::is_in(it)) else {
                continue;
            };
            for (_, view) in self
                .kind(parts)
                .clone()
                .views()
                .filter(|(_, it)| it.role != Role::Search)
            {
                let Some(look) = self.look_at_copy(&view.call, original, &key).await? else {
                    continue;
                };
                let message = format!(
                    "the copy shares its parts with the original: {} shows it with one {} that only the original was given",
                    view.title(),
                    self.kind(parts).name,
                );
                let violation = Violation::new(Fault::Update, copier.title(), "shared", message)
                    .given(made.made_at, [Claim::Accepted])
                    .given(look, [Claim::Accepted])
                    .then(look, [Claim::Lacks(pattern::sign(sign))]);
                self.expect(Some(kind), violation).await?;
            }
        }
        Ok(())
    }

    /// The value for which a read gives the original's text, but not the original itself, as it would for an alias.
    async fn key_of_copy(&mut self, original: usize, step: usize) -> Result<CopyKey, Stop> {
        let lacking = Stop::Lacking(self.tracker.walk.steps[step].plan.operation.clone());
        let mut reads = self.tracker.kind_of(original).with_role(Role::Read);
        let (view, read) = reads
            .next()
            .map(|(at, it)| (at, it.call.clone()))
            .ok_or(lacking.clone())?;
        drop(reads);
        let (pointer, _, take) = read.links().last().ok_or(lacking.clone())?;
        let own = self.ask(original, view, &[]).await?;
        let mut candidates = self.tracker.walk.steps[step].found().to_vec();
        candidates.sort_by_key(|it| (it.key != take, !it.name.is_identifier_or_label()));
        for found in candidates.iter().take(MOST_KEYS) {
            let value = self.tracker.walk.refer_to(step, found);
            let sight = self
                .ask(original, view, &[(pointer, value.clone())])
                .await?;
            if sight.entry.is_some() && !sight.answer.is_like(&own.answer) {
                let link = read.arguments[pointer].clone();
                return Ok(CopyKey { link, value, step });
            }
        }
        Err(lacking)
    }

    /// There is no step for a view that does not name one record.
    async fn look_at_copy(
        &mut self,
        view: &Recipe,
        original: usize,
        key: &CopyKey,
    ) -> Result<Option<usize>, Stop> {
        let Some((pointer, _)) = view.arguments.iter().find(|(_, it)| **it == key.link) else {
            return Ok(None);
        };
        let Some(plan) = self.tracker.plan_look(view, original).await? else {
            return Ok(None);
        };
        let plan = Plan {
            needs: [&plan.needs[..], &[key.step]].concat(),
            ..plan.with(pointer, key.value.clone())
        };
        self.tracker.walk.look(&plan).await.map(Some)
    }
}
