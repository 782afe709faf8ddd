//! Makes records as one user, and tries every view and write on them as another.
//!
//! Only a contradiction is a fault: a view hides the record from that user, and another operation
//! shows it to them or lets them change it.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    habits::Habit,
    judge::judge,
    map::{Fill, Kind, Recipe, Role},
    marker,
    name::Name,
    pattern,
    store::{Did, Round, Sight},
    verdict::{Verdict, Violation},
};
use serde_json::Value;

use super::Walker;
use crate::{Operation, Standing, Stop, operation::Parameter, walk::Plan};

/// Each fault that is confirmed ends a task, and more views may have one.
const MOST_TRIES: usize = 4;
const PRIVATE: [&str; 5] = ["private", "secret", "confidential", "personal", "owner"];
const OPEN: [&str; 3] = ["public", "shared", "published"];

/// What the other user does to a new record.
enum Task {
    Look,
    AddPart,
    Call(Recipe),
}

/// One view of one record, as its owner and as the other user saw it.
#[derive(Clone)]
struct Comparison {
    own: Sight,
    theirs: Sight,
    /// The view takes nothing from any record, as a plain list does.
    is_unaimed: bool,
}

/// A record that the server keeps from the other user.
struct Guarded {
    record: usize,
    views: Vec<Comparison>,
    /// The view that hides it, or what it belongs to.
    hiding: Comparison,
}

impl Comparison {
    fn is_shown(&self) -> bool {
        let Self { own, theirs, .. } = self;
        theirs.entry.is_some() && (!theirs.is_sign_sent || theirs.answer.is_like(&own.answer))
    }

    /// A plain list that refuses them says that they may not use it, and nothing about the record.
    fn is_hidden(&self) -> bool {
        self.theirs.entry.is_none() && (self.theirs.answer.is_real || !self.is_unaimed)
    }

    fn keeps_it_from_them(&self) -> Vec<Claim> {
        let is_read_by_sign = self.theirs.role == Role::Read && self.own.is_sign_sent;
        if is_read_by_sign && (self.own.when_missing.is_none() || !self.theirs.answer.is_real) {
            return vec![Claim::Refused];
        }
        self.own.is_gone()
    }
}

/// The value that asks for a private record, if this parameter is for that.
fn private_value(parameter: &Parameter) -> Option<Value> {
    let mut choices = parameter.choices().iter();
    match parameter.sample.is_boolean() {
        true if parameter.name.has(&PRIVATE) => Some(true.into()),
        true if parameter.name.has(&OPEN) => Some(false.into()),
        _ => (choices.find(|it| Name::of(json::text(it)).has(&PRIVATE))).cloned(),
    }
}

impl Walker<'_> {
    pub(super) async fn try_other_users(&mut self) {
        let users = self.tracker.walk.explorer.users.clone();
        if users.len() < 2 || self.tracker.map.kinds.is_empty() {
            return;
        }
        let whole_time = self.tracker.walk.until;
        if !self.tracker.walk.explorer.is_only_for_users {
            self.tracker.walk.until = self.tracker.walk.share_of_time(2);
        }
        for user in &users[1..] {
            for kind in 0..self.tracker.map.kinds.len() {
                self.try_kind_as(user, kind).await;
                self.forget();
                self.tracker.walk.server.drop_other_users().await;
            }
        }
        self.tracker.walk.until = whole_time;
        self.begin_again().await;
    }

    async fn try_kind_as(&mut self, user: &str, kind: usize) {
        let activity = format!("trying each {} as {user}", self.kind(kind).name);
        self.tracker.walk.server.announce(&activity);
        for task in self.tasks_as_another(kind) {
            let outcome = self.try_as(user, kind, &task).await;
            self.tally.note_task(Some(kind), Fault::Users, &outcome);
            match outcome {
                Err(Stop::NoAnswer) => self.begin_again().await,
                Err(Stop::NoUser) => return,
                _ => {}
            }
        }
    }

    fn tasks_as_another(&self, kind: usize) -> Vec<Task> {
        let mut tasks = vec![Task::Look, Task::AddPart];
        for used in &self.kind(kind).uses[1..] {
            let text = (used.fields.iter()).find(|it| matches!(it.fill, Fill::Text(_)));
            let recipe = match text.or(used.fields.first()) {
                Some(field) => self.tracker.with_field(&used.call, field),
                None => used.call.clone(),
            };
            if used.role.is_writer() || used.role == Role::Copy {
                tasks.push(Task::Call(recipe));
            }
        }
        let operations = self.tracker.walk.explorer.operations.iter();
        let unmapped = operations.filter(|it| self.is_unmapped_on(kind, it));
        tasks.extend(unmapped.filter_map(|it| it.recipe.clone()).map(Task::Call));
        tasks
    }

    /// Whether it takes a record of this kind, though the survey could not tell what it does to that.
    fn is_unmapped_on(&self, kind: usize, operation: &Operation) -> bool {
        let (walk, kinds) = (&self.tracker.walk, &self.tracker.map.kinds);
        let title = &operation.title;
        let mut uses = kinds.iter().flat_map(|it| &it.uses);
        let is_needed = |it: &Kind| walk.explorer.needs(title, it.maker().title());
        uses.all(|it| it.title() != title)
            && kinds.iter().rposition(is_needed) == Some(kind)
            && !walk.explorer.must_spare_others(operation)
            && walk.standing(title) == Standing::Free
    }

    async fn try_as(&mut self, user: &str, kind: usize, task: &Task) -> Result<(), Stop> {
        for _ in 0..MOST_TRIES {
            let outcome = match task {
                Task::Look => self.look_as(user, kind).await,
                Task::AddPart => self.add_part_as(user, kind).await,
                Task::Call(recipe) => self.call_as(user, kind, recipe).await,
            };
            if outcome != Err(Stop::Interrupted) {
                return outcome;
            }
        }
        Err(Stop::Interrupted)
    }

    async fn look_as(&mut self, user: &str, kind: usize) -> Result<(), Stop> {
        let Some(guarded) = self.guarded_record(user, kind).await? else {
            return Ok(());
        };
        for view in &guarded.views {
            if view.is_shown() {
                let title = self.title_of(&view.own).to_owned();
                let what = format!("{title} shows it to {user}");
                let violation = Violation::new(Fault::Users, &title, "shown", what)
                    .then(view.theirs.step, view.keeps_it_from_them());
                self.expect_guarded(user, kind, &guarded, violation).await?;
            } else {
                self.tally.note_held(Some(kind), Fault::Users);
            }
        }
        Ok(())
    }

    async fn call_as(&mut self, user: &str, kind: usize, recipe: &Recipe) -> Result<(), Stop> {
        let Some(guarded) = self.guarded_record(user, kind).await? else {
            return Ok(());
        };
        let plan = self.aim_as(user, recipe, &guarded).await?;
        let sent = self.send(kind, None, &[plan], &[guarded.record]).await?;
        let round = Round {
            after: self.tracker.look(&[guarded.record], &[]).await?,
            did: Did::ByAnother(guarded.record, user.to_owned()),
            ..sent.round
        };
        self.tracker.store.retire(guarded.record);
        for verdict in judge(&self.tracker.map, &self.tracker.store, &round) {
            if let Verdict::Violated(violation) = verdict
                && violation.fault == Fault::Users
            {
                return self.expect_guarded(user, kind, &guarded, *violation).await;
            }
        }
        if !round.answer.is_real {
            self.repeat_as_owner(round.steps[0]).await?;
        }
        // A copy, or a write that changes nothing, may still give the record back.
        let signs = &self.tracker.store.records[guarded.record].signs;
        let unsent = (signs.iter()).filter(|it| marker::is_in(it) && !round.sent.contains(*it));
        let claims: Vec<_> = unsent.map(|it| Claim::Lacks(pattern::sign(it))).collect();
        let what = format!("the answer of {} shows it to {user}", round.operation);
        let violation = Violation::new(Fault::Users, &round.operation, "answered", what)
            .then(round.steps[0], claims);
        self.expect_guarded(user, kind, &guarded, violation).await
    }

    /// Makes a record that belongs to one of the owner's, such as a comment.
    async fn add_part_as(&mut self, user: &str, kind: usize) -> Result<(), Stop> {
        let Some(parent) = self.tracker.map.parent_of(kind) else {
            return Ok(());
        };
        let Some(guarded) = self.guarded_record(user, parent).await? else {
            return Ok(());
        };
        let plan = (self.aim_as(user, &self.tracker.rich_recipe(kind), &guarded)).await?;
        let step = self.tracker.walk.send(&plan).await?;
        if !self.tracker.walk.steps[step].answer.is_real {
            self.repeat_as_owner(step).await?;
            self.tally.note_held(Some(kind), Fault::Users);
            return Ok(());
        }
        let part = self.tracker.note_made(kind, step, &[]).await?;
        let sights = self.tracker.look(&[part], &[]).await?;
        self.tracker.store.retire(part);
        // Only a view of the owner's own record shows that the part was added to that.
        let made_at = self.tracker.store.records[guarded.record].made_at;
        let Some(sight) = sights.iter().find(|it| {
            let needs = &self.tracker.walk.steps[it.step].plan.needs;
            let is_of_parent = needs.contains(&made_at) && !needs.contains(&step);
            it.record == part && it.entry.is_some() && !it.is_sign_sent && is_of_parent
        }) else {
            return Ok(());
        };
        let (maker, name) = (&plan.operation, &self.kind(kind).name);
        let what = format!("{maker} lets {user} add their own {name} to it");
        let mut violation =
            Violation::new(Fault::Users, maker, "added", what).then(sight.step, sight.is_gone());
        violation.attempts.push(step);
        self.expect_guarded(user, kind, &guarded, violation).await
    }

    /// Where each user's ids count from 1, the same id may name a real record of theirs.
    async fn aim_as(&mut self, user: &str, recipe: &Recipe, at: &Guarded) -> Result<Plan, Stop> {
        let walk = &self.tracker.walk;
        let names_none_of_theirs = |it: &Comparison| it.is_shown() || !it.theirs.answer.is_real;
        let mut reads = at.views.iter().filter(|it| it.theirs.role == Role::Read);
        let is_safe = reads.clone().next().is_some() && reads.all(names_none_of_theirs);
        if (walk.explorer).must_spare_others(walk.operation(&recipe.operation)) && !is_safe {
            return Err(Stop::NotAllowed);
        }
        // The record is there already. To fill a list would take more calls, which may use it up.
        let operations = self.tracker.walk.explorer.operations.iter_mut();
        let fillers: Vec<_> = operations.map(|it| it.filled_by.take()).collect();
        let plan = self.tracker.aim(recipe, at.record).await;
        let operations = self.tracker.walk.explorer.operations.iter_mut();
        for (operation, filler) in operations.zip(fillers) {
            operation.filled_by = filler;
        }
        Ok(plan?.made_by(user))
    }

    /// A refusal of the other user shows something only if the owner's same call is accepted.
    async fn repeat_as_owner(&mut self, step: usize) -> Result<(), Stop> {
        let plan = Plan {
            user: None,
            ..self.tracker.walk.steps[step].plan.clone()
        };
        self.tracker.walk.accepted(&plan).await.map(drop)
    }

    /// A new record, unless nothing shows that it is meant to be kept from the user.
    async fn guarded_record(&mut self, user: &str, kind: usize) -> Result<Option<Guarded>, Stop> {
        let record = self.private_record(kind).await?;
        let views = self.compare_views(user, record).await?;
        let hiding = self.hiding_view(user, record, &views).await?;
        if hiding.is_none() {
            let reason = match views.iter().any(Comparison::is_shown) {
                true => format!("{user} is shown it, and it seems to be shared on purpose"),
                false => format!("no view says whether {user} may see it"),
            };
            self.tally.note_unknown(Some(kind), Fault::Users, &reason);
        }
        Ok(hiding.map(|hiding| Guarded {
            record,
            views,
            hiding,
        }))
    }

    /// With all that it belongs to made anew, and each of them private if its maker offers that.
    async fn private_record(&mut self, kind: usize) -> Result<usize, Stop> {
        let scope = match self.tracker.map.parent_of(kind) {
            Some(parent) => {
                let parent = Box::pin(self.private_record(parent)).await?;
                self.tracker.scope_of(parent)
            }
            None => Vec::new(),
        };
        let mut recipe = self.tracker.rich_recipe(kind);
        for (parameter, value) in self.privacy_settings(kind) {
            recipe = (self.tracker.walk.explorer).with_part(&recipe, parameter, Fill::Value(value));
        }
        self.tracker.make(kind, &recipe, scope).await
    }

    fn privacy_settings(&self, kind: usize) -> Vec<(&Parameter, Value)> {
        let maker = self.tracker.walk.operation(self.kind(kind).maker().title());
        let parameters = maker.parameters.iter().filter(|it| !it.is_set);
        parameters
            .filter_map(|it| Some((it, private_value(it)?)))
            .collect()
    }

    /// Each view that shows the record to its owner, asked again by the other user.
    async fn compare_views(&mut self, user: &str, record: usize) -> Result<Vec<Comparison>, Stop> {
        let mut comparisons = Vec::new();
        for own in self.tracker.look(&[record], &[]).await? {
            if own.record != record || own.entry.is_none() {
                continue;
            }
            let plan = self.tracker.walk.steps[own.step].plan.clone().made_by(user);
            let step = self.tracker.walk.look(&plan).await?;
            let call = &self.tracker.kind_of(record).uses[own.view].call;
            comparisons.push(Comparison {
                is_unaimed: own.role != Role::Read && call.links().next().is_none(),
                theirs: self.tracker.read(record, own.view, step),
                own,
            });
        }
        Ok(comparisons)
    }

    /// The view by which the server says that the record is not for this user.
    async fn hiding_view(
        &mut self,
        user: &str,
        record: usize,
        views: &[Comparison],
    ) -> Result<Option<Comparison>, Stop> {
        let mut hiding = views.iter().filter(|it| it.is_hidden());
        if let Some(read) = hiding.clone().find(|it| it.own.role == Role::Read) {
            return Ok(Some(read.clone()));
        }
        // Beside a list of everyone's records, one that leaves this out is only a list of one's own.
        let kind = self.tracker.store.records[record].kind;
        let shares = |it: &Comparison| {
            (it.is_unaimed && it.own.role == Role::List)
                || self.is_said_to_share(kind, self.title_of(&it.own))
        };
        if views.iter().any(|it| it.is_shown() && shares(it)) {
            return Ok(None);
        }
        match (hiding.next(), self.tracker.store.records[record].parent) {
            (None, Some(parent)) => {
                let views = self.compare_views(user, parent).await?;
                Box::pin(self.hiding_view(user, parent, &views)).await
            }
            (found, _) => Ok(found.cloned()),
        }
    }

    /// No description excuses anything about a record that was asked to be private.
    fn is_said_to_share(&self, kind: usize, title: &str) -> bool {
        let mut uses = self.kind(kind).uses.iter();
        let shares = match uses.find(|it| it.title() == title) {
            Some(used) => used.has(Habit::Shares),
            None => (self.tracker.walk.operation(title).habits()).contains(&Habit::Shares),
        };
        shares && self.privacy_settings(kind).is_empty()
    }

    fn title_of(&self, sight: &Sight) -> &str {
        self.tracker.kind_of(sight.record).uses[sight.view].title()
    }

    /// Completes a violation with the view that hides the record, and puts it to the test.
    async fn expect_guarded(
        &mut self,
        user: &str,
        kind: usize,
        Guarded { record, hiding, .. }: &Guarded,
        mut violation: Violation,
    ) -> Result<(), Stop> {
        if self.is_said_to_share(kind, &violation.operation) {
            return Ok(());
        }
        let name_of = |record: usize| &self.tracker.kind_of(record).name;
        let mut hidden = name_of(*record).clone();
        if hiding.own.record != *record {
            hidden = format!("{}, with its {hidden},", name_of(hiding.own.record));
        }
        violation.message = format!(
            "{} hides {}'s {hidden} from {user}, but {}",
            self.title_of(&hiding.own),
            self.tracker.walk.explorer.users[0],
            violation.message
        );
        let violation = violation
            .given(hiding.own.step, hiding.own.is_there())
            .given(hiding.theirs.step, hiding.keeps_it_from_them());
        self.expect(Some(kind), violation).await
    }
}
