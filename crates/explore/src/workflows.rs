//! For `init`: series of calls that work today, and that claim only what any correct server would show.

use mcprove_model::{
    Probe,
    trial::{Act, Claim},
};
use mcprove_state::{
    habits::Habit,
    map::{Field, Fill, Kind, Role, Use},
    marker, pattern,
    store::Sight,
};
use serde_json::json;

use crate::{
    Explorer, Server, Stop,
    server::attempt,
    tracker::{Tracker, written},
    walk::{Scope, Walk},
};

pub struct Workflow {
    pub name: String,
    /// The tool that it is mainly about.
    pub tool: String,
    pub acts: Vec<Act>,
}

impl Explorer {
    /// Whether a call of this operation stands alone: nothing has to be written for it, and it stores nothing.
    pub fn stands_alone(&self, title: &str) -> bool {
        let operation = self.operation(title);
        let Some(recipe) = &operation.recipe else {
            return false;
        };
        let sends_new = recipe
            .arguments
            .values()
            .any(|it| matches!(it, Fill::Text(_) | Fill::Drawn | Fill::Date(_)));
        let mut sources = recipe
            .links()
            .map(|(_, from, _)| from)
            .chain(recipe.after.iter().map(String::as_str));
        (operation.is_quiet || !sends_new)
            && sources.all(|it| {
                let source = self.operation(it);
                source.is_quiet
                    && source.filled_by.is_none()
                    && !self.needs(it, title)
                    && self.stands_alone(it)
            })
    }

    /// One for the life of each kind of record, and one for each of `titles` that those leave out.
    pub async fn workflows(&mut self, server: &mut dyn Server, titles: &[String]) -> Vec<Workflow> {
        let map = self.map.clone().unwrap_or_default();
        let tracker = &mut Tracker::new(Walk::new(self, server, Probe::Story), map.clone());
        let (mut workflows, mut covered) = (Vec::new(), Vec::new());
        for (at, kind) in map.kinds.iter().enumerate() {
            if let Ok(claims) = tracker.live_through(at).await {
                covered.extend(
                    tracker
                        .walk
                        .steps
                        .iter()
                        .filter(|it| it.answer.is_real)
                        .map(|it| it.plan.operation.clone()),
                );
                let maker = kind.maker().title();
                let is_only_one = map
                    .kinds
                    .iter()
                    .filter(|it| it.maker().title() == maker)
                    .count()
                    == 1;
                let what = if is_only_one {
                    "what".to_owned()
                } else {
                    format!("the {} that", kind.name)
                };
                workflows.push(tracker.workflow(
                    format!("{what} {maker} makes can be used"),
                    maker,
                    &claims,
                ));
            }
        }
        for title in titles.iter().filter(|it| !covered.contains(it)) {
            if tracker.begin().await.is_ok()
                && tracker.walk.provide(title, &mut Scope::new()).await.is_ok()
            {
                workflows.push(tracker.workflow(format!("{title} answers"), title, &[]));
            }
        }
        workflows
    }
}

/// The last and the first text of one change, since a fault may spare whichever is sent.
fn text_changes(kind: &Kind) -> Vec<(&Use, &Field)> {
    let is_text = |it: &&Field| matches!(it.fill, Fill::Text(_));
    let mut changers = kind.with_role(Role::Change).map(|(_, it)| it);
    let Some(change) = changers.find(|it| it.fields.iter().any(|it| is_text(&it))) else {
        return Vec::new();
    };
    let mut texts = change.fields.iter().filter(is_text);
    let ends = [texts.next_back(), texts.next()];
    ends.into_iter().flatten().map(|it| (change, it)).collect()
}

impl Tracker<'_> {
    async fn begin(&mut self) -> Result<(), Stop> {
        self.forget();
        if self.walk.is_out_of_time() {
            return Err(Stop::OutOfTime);
        }
        if self.walk.explorer.is_sandboxed {
            self.walk.server.start_afresh().await?;
        }
        Ok(())
    }

    /// Make, read, change, read, remove, and look for it in vain. Gives what held, by step.
    async fn live_through(&mut self, kind: usize) -> Result<Vec<(usize, Claim)>, Stop> {
        self.begin().await?;
        let known = self.map.kinds[kind].clone();
        let record = self
            .make(kind, &self.rich_recipe(kind), Scope::new())
            .await?;
        // Without a sandbox, the records of earlier runs will fill a list.
        let is_sandboxed = self.walk.explorer.is_sandboxed;
        let is_kept = |it: &Sight| it.record == record && (is_sandboxed || it.role != Role::List);
        let mut claims = Vec::new();
        let mut note =
            |step: usize, own: Vec<Claim>| claims.extend(own.into_iter().map(|it| (step, it)));
        for sight in self
            .look(&[record], &[])
            .await?
            .iter()
            .filter(|it| is_kept(it) && it.entry.is_some())
        {
            note(sight.step, sight.is_there());
        }
        for (change, field) in text_changes(&known) {
            if self.has_lost_its_key(record) {
                break;
            }
            let plan = self
                .aim(&self.with_field(&change.call, field), record)
                .await?;
            if attempt(self.walk.accepted(&plan).await)?.is_none() {
                continue;
            }
            for own in change
                .fields
                .iter()
                .filter(|it| plan.values.contains_key(&it.parameter))
            {
                self.set(
                    record,
                    &own.name,
                    written(&own.fill, &plan.values[&own.parameter]),
                );
            }
            self.store.records[record].has_lost_key = change.has(Habit::ChangesKey);
            // Those that the call did not mention must stay too.
            let values = self.store.records[record].values.values();
            let markers =
                Vec::from_iter(values.filter_map(|it| marker::first_in(it.value.as_str()?)));
            for sight in self
                .look(&[], &[record])
                .await?
                .iter()
                .filter(|it| is_kept(it))
            {
                let shown = markers.iter().filter(|it| sight.answer.shows(it));
                note(
                    sight.step,
                    shown.map(|it| Claim::Shows(pattern::sign(it))).collect(),
                );
            }
        }
        if let Some((_, remover)) = known.with_role(Role::Remove).next()
            && !self.has_lost_its_key(record)
        {
            let plan = self.aim(&remover.call, record).await?;
            if attempt(self.walk.accepted(&plan).await)?.is_some() {
                let after = self.look(&[], &[record]).await?;
                for sight in after
                    .iter()
                    .filter(|it| it.entry.is_none() && !known.uses[it.view].has(Habit::Varies))
                {
                    note(sight.step, sight.is_gone());
                }
            }
        }
        Ok(claims)
    }

    fn workflow(&mut self, name: String, title: &str, claims: &[(usize, Claim)]) -> Workflow {
        let mut acts = Vec::new();
        for (at, step) in self.walk.steps.iter().enumerate() {
            let Some(mut call) = step.call.clone() else {
                continue;
            };
            call.premises
                .extend(step.answer.is_real.then_some(Claim::Accepted));
            let own = claims
                .iter()
                .filter(|(its, claim)| *its == at && *claim != Claim::Accepted);
            call.premises.extend(own.map(|(_, it)| it.clone()));
            // A refusal that nothing is claimed of was only a try.
            if !call.premises.is_empty() {
                acts.push(Act::Call(call));
            }
        }
        let all = json!(acts).to_string();
        for call in acts.iter_mut().flat_map(Act::moves_mut) {
            call.captures
                .retain(|(name, _)| all.contains(&format!("{{{{{name}")));
        }
        if !self.walk.explorer.is_sandboxed {
            // The records of this walk are still there.
            acts = self.walk.renewed(acts);
        }
        Workflow {
            name,
            tool: self.walk.operation(title).id.clone(),
            acts,
        }
    }
}
