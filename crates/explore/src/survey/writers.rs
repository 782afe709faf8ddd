//! Finds out what each other operation does to a record, by what the views show afterwards.

use mcprove_base::json;
use mcprove_model::ItemKind;
use mcprove_state::{
    habits::Habit,
    map::{Field, Fill, Origin, Recipe, Role, Use},
    name::Name,
    store::{Sight, Written},
};

use super::{MOST_FIELDS, Survey, field_of};
use crate::{
    Operation, Standing, Stop, operation::Parameter, server::attempt, tracker::written, values,
};

const MOST_AIMS: usize = 3;

/// One accepted call, with what the views showed around it.
struct Experiment {
    record: usize,
    before: Vec<Sight>,
    after: Vec<Sight>,
    /// The new values that it was sent.
    sent: Vec<(Parameter, Fill, Written)>,
}

/// What became of one new value.
enum Outcome {
    Sets(String, Origin),
    /// It stands beside those of earlier calls, so each is a record of its own.
    Adds,
    Unseen,
}

impl Experiment {
    /// A search goes by text that may just have changed, so it counts only if there is no other view.
    fn pairs(&self) -> impl Iterator<Item = (&Sight, &Sight)> {
        let has_other = self.before.iter().any(|it| it.role != Role::Search);
        let own =
            move |it: &&Sight| it.record == self.record && (it.role != Role::Search || !has_other);
        let before = self
            .before
            .iter()
            .filter(own)
            .filter(|it| it.entry.is_some());
        before.filter_map(|it| {
            Some((
                it,
                self.after
                    .iter()
                    .find(|other| other.record == it.record && other.view == it.view)?,
            ))
        })
    }

    fn is_gone_from(&self, role: Role) -> bool {
        self.pairs()
            .any(|(_, after)| after.role == role && after.entry.is_none())
    }

    fn has_changed(&self) -> bool {
        self.pairs()
            .any(|(before, after)| match (&before.entry, &after.entry) {
                (Some(old), Some(new)) => !old.is_like(new),
                _ => true,
            })
    }

    fn shows(&self, sign: &str) -> bool {
        self.pairs()
            .any(|(_, after)| after.answer.is_real && after.answer.shows(sign))
    }

    fn has_dropped(&self, sign: &str) -> bool {
        self.pairs().any(|(before, after)| {
            before.answer.shows(sign) && after.answer.is_real && !after.answer.shows(sign)
        })
    }
}

impl Survey<'_> {
    pub(super) async fn find_writers(&mut self, kind: usize, sibling: usize) -> Result<(), Stop> {
        let walk = &self.tracker.walk;
        let is_writer = |it: &&Operation| {
            let is_view = self.tracker.map.kinds[kind]
                .views()
                .any(|(_, view)| view.title() == it.title);
            let is_callable = matches!(walk.standing(&it.title), Standing::Free | Standing::Slow)
                && !it.was_cut_off;
            let others = self.tracker.map.kinds[..kind]
                .iter()
                .flat_map(|it| &it.uses);
            let is_placed = others
                .filter(|used| used.role != Role::Move)
                .any(|used| used.title() == it.title);
            it.kind == ItemKind::Tool
                && it.has_arguments
                && is_callable
                && !it.only_reads()
                && !is_view
                && !is_placed
        };
        let mut writers: Vec<Operation> = walk
            .explorer
            .operations
            .iter()
            .filter(is_writer)
            .cloned()
            .collect();
        // Those that may be views come first, since the others are known only through views.
        writers.sort_by_key(|it| (!it.is_quiet, it.parameters.len()));
        let rich = self.tracker.rich_recipe(kind);
        let mut records = [sibling, self.make_beside(sibling, &rich).await?];
        let handles = self.handles(records);
        for operation in &writers {
            let has_views = self.tracker.map.kinds[kind].views().next().is_some();
            let may_read = operation.is_quiet && !operation.name.sounds_like_writing();
            if let Some(recipe) = self.unaimed(kind, operation).filter(|_| may_read) {
                if self.is_harmless(records[0], &recipe).await? {
                    self.try_view(kind, &recipe, records).await?;
                } else {
                    records[0] = self.make_beside(records[0], &rich).await?;
                    records[1] = self.make_beside(records[0], &rich).await?;
                }
            }
            if !has_views && !may_read {
                continue;
            }
            let mut aims = self.aims(kind, operation, &handles);
            aims.retain(|(_, it)| !self.names_a_part(kind, it));
            aims.dedup_by(|a, b| a.1 == b.1);
            for (pointer, recipe) in aims.into_iter().take(MOST_AIMS) {
                let count = self.tracker.map.kinds[kind].uses.len() + self.makers.len();
                let last_write = self.tracker.walk.steps.len();
                let has_reached =
                    attempt(self.try_writer(kind, &pointer, &recipe, records).await)? == Some(true);
                let steps = &self.tracker.walk.steps[last_write..];
                if steps.iter().any(|it| !it.is_look && it.answer.is_real) {
                    self.tracker.store.retire(records[1]);
                    records[1] = self.make_beside(records[0], &rich).await?;
                }
                if has_reached {
                    self.note_aim(&pointer, &recipe);
                }
                if has_reached
                    || count < self.tracker.map.kinds[kind].uses.len() + self.makers.len()
                {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Whether a call leaves a record as it was.
    async fn is_harmless(&mut self, record: usize, recipe: &Recipe) -> Result<bool, Stop> {
        let experiment = attempt(self.experiment(record, recipe, &[], &[]).await)?;
        Ok(experiment.is_none_or(|it| !it.has_changed()))
    }

    /// Whether the record changes whatever the parameter holds, so that it is no key.
    async fn works_on_any_value(
        &mut self,
        record: usize,
        key: &str,
        aimed: &Recipe,
    ) -> Result<bool, Stop> {
        let plan = self.tracker.aim(aimed, record).await?;
        let walk = &self.tracker.walk;
        let (id, parameter) = (
            walk.value_in(&plan, key),
            walk.operation(&aimed.operation).parameter(key),
        );
        let Some(unknown) = parameter.and_then(|it| values::unknown_like(&id, it)) else {
            return Ok(false);
        };
        Ok(!self
            .is_harmless(record, &aimed.with(key, Fill::Value(unknown)))
            .await?)
    }

    /// Adds the uses that the recipe turns out to have. Says whether it was seen to reach the record.
    async fn try_writer(
        &mut self,
        kind: usize,
        key: &str,
        aimed: &Recipe,
        records: [usize; 2],
    ) -> Result<bool, Stop> {
        let (record, operation) = (
            records[1],
            self.tracker.walk.operation(&aimed.operation).clone(),
        );
        let is_reached_so = operation
            .recipe
            .as_ref()
            .is_some_and(|it| it.arguments.get(key) == aimed.arguments.get(key));
        if !is_reached_so && self.works_on_any_value(record, key, aimed).await? {
            return Ok(false);
        }
        let is_value = |it: &&Parameter| {
            !it.is_set
                && !matches!(aimed.arguments.get(&it.pointer), Some(Fill::Link { .. }))
                && !operation.is_for_other_actions(it)
        };
        let (needed, optional): (Vec<&Parameter>, Vec<&Parameter>) = operation
            .parameters
            .iter()
            .filter(is_value)
            .partition(|it| aimed.arguments.contains_key(&it.pointer));
        let (mut least, mut bare) = (aimed.clone(), None);
        for nth in 0..2 {
            let novel = needed.iter().filter_map(|it| {
                Some((
                    *it,
                    self.new_values(record, &operation, it)
                        .into_iter()
                        .nth(nth)?,
                ))
            });
            let novel: Vec<(&Parameter, Fill)> = novel.collect();
            least = novel.iter().fold(aimed.clone(), |recipe, (it, fill)| {
                recipe.with(&it.pointer, fill.clone())
            });
            bare = attempt(self.experiment(record, &least, &needed, &[]).await)?;
            if bare.is_some() || novel.is_empty() {
                break;
            }
        }
        let mut change = Use::new(Role::Change, least.clone(), operation.habits());
        let mut has_reached = false;
        if let Some(bare) = &mut bare {
            let is_renamed = self.is_renamed(kind, bare, &mut change).await?;
            if !is_renamed && self.is_removal(kind, &operation, bare) {
                self.add_removal(kind, change, Origin::Experiment);
                return Ok(true);
            }
            if self.is_copied(bare) {
                return Ok(true);
            }
            has_reached = self.sort_out(kind, bare, &least, &mut change).await?
                || is_renamed
                || bare.has_changed();
        }
        let is_moved = bare.as_ref().is_some_and(|it| it.has_changed()) && change.fields.is_empty();
        let adds = |survey: &Self| {
            survey
                .makers
                .iter()
                .any(|(it, name)| name.is_some() && *it == least)
        };
        for parameter in optional.iter().take(MOST_FIELDS) {
            for fill in self.new_values(record, &operation, parameter) {
                let recipe = self
                    .tracker
                    .walk
                    .explorer
                    .with_part(&least, parameter, fill);
                if let Some(mut experiment) = attempt(
                    self.experiment(record, &recipe, &[parameter], &change.fields)
                        .await,
                )? {
                    has_reached |= self.is_renamed(kind, &mut experiment, &mut change).await?;
                    has_reached |= self
                        .sort_out(kind, &experiment, &recipe, &mut change)
                        .await?;
                    break;
                }
            }
        }
        let is_seen_to_set = change
            .fields
            .iter()
            .any(|it| it.known_from == Origin::Experiment);
        let is_named_so = self.is_named_after(kind, &operation) || is_reached_so;
        if !is_seen_to_set
            && !(operation.name.sounds_like_updating() && self.is_named_after(kind, &operation))
        {
            change.fields.clear();
        }
        let sends_text = least
            .arguments
            .values()
            .any(|it| matches!(it, Fill::Text(_)));
        let is_plain = needed.is_empty() && optional.iter().all(|it| !it.sample.is_boolean());
        if !change.fields.is_empty() {
            change.known_from = if is_seen_to_set {
                Origin::Experiment
            } else {
                Origin::Wording
            };
            if operation.title == self.tracker.map.kinds[kind].maker().title() {
                change.habits.insert(Habit::ReplacesWhole);
            }
            self.tracker.map.kinds[kind].uses.push(change);
        } else if bare.is_none()
            || adds(self)
            || operation.title == self.tracker.map.kinds[kind].maker().title()
        {
        } else if !has_reached && operation.name.sounds_like_removing() {
            if is_plain && self.is_named_after(kind, &operation) {
                self.add_removal(kind, change, Origin::Wording);
            }
        } else if !has_reached
            && operation.is_quiet
            && self.try_view(kind, aimed, records).await?.is_some()
        {
            return Ok(true);
        } else if is_moved || (is_named_so && !operation.is_quiet && !sends_text) {
            let call = Recipe {
                arguments: aimed.arguments.clone(),
                ..least
            };
            let known_from = if is_moved {
                Origin::Experiment
            } else {
                Origin::Wording
            };
            self.tracker.map.kinds[kind].uses.push(Use {
                role: Role::Move,
                call,
                known_from,
                ..change
            });
        }
        Ok(has_reached)
    }

    /// Whether its name has no noun that its maker's lacks.
    fn is_named_after(&self, kind: usize, operation: &Operation) -> bool {
        let maker = &self
            .tracker
            .walk
            .operation(self.tracker.map.kinds[kind].maker().title())
            .name;
        let described = Name::of(operation.description());
        let mut others = operation.name.nouns().filter(|it| !maker.holds(it));
        let is_a_field = |word: &&String| {
            operation
                .parameters
                .iter()
                .any(|it| it.name.holds(word) && !it.is_identifier())
        };
        others.all(|it| {
            !described.holds(it) && operation.name.shares_a_noun_with(maker)
                || (is_a_field(&it) && operation.name.sounds_like_updating())
        })
    }

    /// Values for a parameter that the record does not show yet.
    fn new_values(&self, record: usize, operation: &Operation, parameter: &Parameter) -> Vec<Fill> {
        let views = self.tracker.kind_of(record).views();
        let entries: Vec<_> = views
            .filter_map(|(at, _)| self.tracker.store.latest(record, at)?.entry.as_ref())
            .collect();
        let is_shown = |value: &&serde_json::Value| {
            let mut cells = entries.iter().flat_map(|it| &it.cells);
            cells.any(|it| {
                it.holds(value) && (value.is_string() || it.name().is_like(&parameter.name))
            })
        };
        let flags = [true.into(), false.into()];
        let common = if parameter.sample.is_boolean() {
            &flags[..]
        } else {
            parameter.choices()
        };
        let unshown = common
            .iter()
            .filter(|it| !is_shown(it) && !it.is_null())
            .take(2);
        let mut fills = self.tracker.walk.explorer.novel_fills(operation, parameter);
        fills.retain(|it| !matches!(it, Fill::Link { .. }));
        fills.truncate(2);
        fills
            .into_iter()
            .chain(unshown.cloned().map(Fill::Value))
            .collect()
    }

    /// `new` are the parameters whose effect is to be seen, and `known` the fields that it is known to set.
    async fn experiment(
        &mut self,
        record: usize,
        recipe: &Recipe,
        new: &[&Parameter],
        known: &[Field],
    ) -> Result<Experiment, Stop> {
        let plan = self.tracker.aim(recipe, record).await?;
        let before = self.tracker.look(&[record], &[]).await?;
        self.tracker.walk.accepted(&plan).await?;
        let sent = new.iter().filter_map(|it| {
            let fill = recipe.arguments.get(&it.pointer)?;
            Some((
                (*it).clone(),
                fill.clone(),
                written(fill, plan.values.get(&it.pointer)?),
            ))
        });
        let sent: Vec<_> = sent.collect();
        for (pointer, value) in &plan.values {
            let fill = &recipe.arguments[pointer];
            match known.iter().find(|it| it.parameter == *pointer) {
                Some(field) => drop(self.tracker.set(record, &field.name, written(fill, value))),
                None if matches!(fill, Fill::Text(_)) => self.tracker.store.records[record]
                    .signs
                    .extend(written(fill, value).sign()),
                None => {}
            }
        }
        let after = self.tracker.look(&[record], &[]).await?;
        Ok(Experiment {
            record,
            before,
            after,
            sent,
        })
    }

    /// Whether a record that is no longer found by its key is found by one of the new texts.
    async fn is_renamed(
        &mut self,
        kind: usize,
        experiment: &mut Experiment,
        change: &mut Use,
    ) -> Result<bool, Stop> {
        let (known, record) = (&self.tracker.map.kinds[kind], experiment.record);
        let keys = known
            .maker()
            .fields
            .iter()
            .filter(|it| known.is_key(&it.name));
        let keys: Vec<String> = keys.map(|it| it.name.clone()).collect();
        if !experiment.is_gone_from(Role::Read) {
            return Ok(false);
        }
        for (at, key) in
            (0..experiment.sent.len()).flat_map(|at| keys.iter().map(move |key| (at, key)))
        {
            let (parameter, fill, new) = experiment.sent[at].clone();
            let Some(old) = new
                .is_text()
                .then(|| self.tracker.set(record, key, new))
                .flatten()
            else {
                continue;
            };
            let after = self.tracker.look(&[record], &[]).await?;
            if after
                .iter()
                .any(|it| it.record == record && it.role == Role::Read && it.entry.is_some())
            {
                change
                    .fields
                    .push(field_of(&parameter, key, fill, Origin::Experiment));
                experiment.sent.remove(at);
                experiment.after = after;
                return Ok(true);
            }
            self.tracker.set(record, key, old);
        }
        Ok(false)
    }

    fn is_removal(&self, kind: usize, operation: &Operation, experiment: &Experiment) -> bool {
        let has_reads = self.tracker.map.kinds[kind]
            .with_role(Role::Read)
            .next()
            .is_some();
        let is_gone = [Role::Read, Role::List, Role::Search]
            .into_iter()
            .any(|it| experiment.is_gone_from(it));
        let mut signs = experiment.sent.iter().filter_map(|(.., it)| it.sign());
        let says_so = operation.name.sounds_like_removing()
            || (!has_reads && operation.hint("destructiveHint") == Some(true));
        !signs.any(|it| experiment.shows(&it))
            && (experiment.is_gone_from(Role::Read) || (is_gone && says_so))
            && !operation.name.sounds_like_updating()
    }

    /// Two records with one marker could not be told apart.
    fn is_copied(&self, experiment: &Experiment) -> bool {
        let is_plain_list = |it: &Sight| it.role == Role::List && it.answer.size() > 0;
        let mut lists = experiment
            .pairs()
            .filter(|(before, _)| is_plain_list(before))
            .peekable();
        lists.peek().is_some()
            && lists.all(|(before, after)| {
                after.answer.times(&before.sign) > before.answer.times(&before.sign)
                    && after.answer.size() > before.answer.size()
            })
    }

    fn add_removal(&mut self, kind: usize, change: Use, known_from: Origin) {
        self.tracker.map.kinds[kind].uses.push(Use {
            role: Role::Remove,
            known_from,
            ..change
        });
    }

    /// Notes what became of each new value. Says whether any was seen.
    async fn sort_out(
        &mut self,
        kind: usize,
        experiment: &Experiment,
        recipe: &Recipe,
        change: &mut Use,
    ) -> Result<bool, Stop> {
        let (mut is_any_seen, mut outcomes) = (false, Vec::new());
        for (parameter, _, new) in &experiment.sent {
            outcomes.push(self.outcome(kind, experiment, parameter, new));
        }
        // A second call tells a field that had no value from a list that grows.
        let mut again = None;
        if outcomes.iter().any(|it| matches!(it, Outcome::Adds)) {
            again = attempt(
                self.experiment(experiment.record, recipe, &[], &change.fields)
                    .await,
            )?;
        }
        let mut added = None;
        for ((parameter, fill, new), outcome) in experiment.sent.iter().zip(outcomes) {
            let is_replaced = again
                .as_ref()
                .zip(new.sign())
                .is_some_and(|(it, sign)| it.has_dropped(&sign));
            let (name, origin) = match outcome {
                Outcome::Sets(name, origin) => (name, origin),
                Outcome::Adds if is_replaced => {
                    let mut fields = self.tracker.map.kinds[kind].maker().fields.iter();
                    let namesake = fields.find(|it| Name::of(&it.name).is_like(&parameter.name));
                    (
                        namesake.map_or(&parameter.label, |it| &it.name).clone(),
                        Origin::Experiment,
                    )
                }
                Outcome::Adds => {
                    is_any_seen = true;
                    added.get_or_insert(parameter.name.words().join(" "));
                    continue;
                }
                Outcome::Unseen => continue,
            };
            is_any_seen |= origin == Origin::Experiment;
            if origin == Origin::Experiment {
                let old = self.tracker.set(experiment.record, &name, new.clone());
                self.note_histories(
                    kind,
                    experiment,
                    old.and_then(|it| it.sign()).zip(new.sign()),
                );
            }
            change
                .fields
                .push(field_of(parameter, &name, fill.clone(), origin));
        }
        let operation = self.tracker.walk.operation(&recipe.operation);
        if let Some(label) = added.filter(|_| {
            again.is_some() && operation.title != self.tracker.map.kinds[kind].maker().title()
        }) {
            let owner = Name::of(&self.tracker.map.kinds[kind].name);
            let own = operation
                .name
                .nouns()
                .find(|it| !owner.holds(it) && !operation.name.sounds_like_updating());
            let is_whole_call = *recipe == change.call;
            let name = own.filter(|_| is_whole_call).cloned().unwrap_or(label);
            if is_whole_call
                || !self
                    .makers
                    .iter()
                    .any(|(it, name)| name.is_some() && *it == change.call)
            {
                self.makers.push_front((recipe.clone(), Some(name)));
            }
        }
        Ok(is_any_seen)
    }

    fn outcome(
        &self,
        kind: usize,
        experiment: &Experiment,
        parameter: &Parameter,
        new: &Written,
    ) -> Outcome {
        let (store, maker) = (&self.tracker.store, self.tracker.map.kinds[kind].maker());
        let values = &store.records[experiment.record].values;
        let is_namesake = |it: &&Field| Name::of(&it.name).is_like(&parameter.name);
        let namesake = maker
            .fields
            .iter()
            .find(is_namesake)
            .map(|it| it.name.clone());
        let own_name = namesake.clone().unwrap_or(parameter.label.clone());
        let shown = experiment.pairs().find_map(|(before, after)| {
            let cell = store.showing(after, &own_name, new).or_else(|| {
                let cells = &after.entry.as_ref()?.cells;
                cells
                    .iter()
                    .find(|it| new.value.as_f64() > Some(100.0) && it.holds(&new.value))
            })?;
            store
                .showing(before, &own_name, new)
                .is_none()
                .then_some((before, cell))
        });
        let Some((before, cell)) = shown else {
            let mut places = experiment.pairs().filter_map(|(before, after)| {
                store
                    .place(before, &own_name)
                    .zip(store.place(after, &own_name))
            });
            let is_text_shown = new.sign().is_some_and(|it| experiment.shows(&it));
            return match places.next() {
                _ if is_text_shown && new.is_text() => Outcome::Adds,
                // A number that was added to the old one is no new value for it.
                Some((old, now)) if old.value == now.value => {
                    Outcome::Sets(own_name, Origin::Wording)
                }
                _ => Outcome::Unseen,
            };
        };
        let is_dropped = |name: &&String| match values[*name].sign() {
            Some(sign) => experiment.has_dropped(&sign),
            None => store
                .showing(before, name, &values[*name])
                .is_some_and(|it| it.label == cell.label),
        };
        let dropped: Vec<&String> = values.keys().filter(is_dropped).collect();
        let in_its_place = dropped.iter().find(|it| {
            store
                .place(before, it)
                .is_some_and(|it| it.label == cell.label)
        });
        let is_unclaimed = |name: &&&String| {
            !experiment
                .sent
                .iter()
                .any(|(other, ..)| Name::of(name).is_like(&other.name))
        };
        let replaced = dropped
            .iter()
            .find(|it| Some(**it) == namesake.as_ref())
            .or(in_its_place);
        let replaced = replaced.or(dropped.iter().find(is_unclaimed).filter(|_| {
            namesake.is_none() && dropped.len() == 1 && new.is_text() && cell.lead.is_none()
        }));
        let was_zero = before
            .entry
            .as_ref()
            .and_then(|it| it.cell(&cell.label))
            .is_some_and(|it| it.number() == Some(0.0));
        match replaced {
            Some(name) => Outcome::Sets((*name).clone(), Origin::Experiment),
            None if new.is_text() => Outcome::Adds,
            // It may have been added to nothing, or be shown as one of the record's events.
            None if new.value.is_number()
                && (was_zero
                    || !cell.name().is_like(&parameter.name)
                    || before
                        .entry
                        .as_ref()
                        .is_some_and(|it| it.cell(&cell.label).is_none())) =>
            {
                Outcome::Unseen
            }
            None if json::text(&new.value).len() > 2
                && !cell.name().is_like(&parameter.name)
                && before.answer.is_json() =>
            {
                Outcome::Unseen
            }
            None => Outcome::Sets(own_name, Origin::Experiment),
        }
    }

    /// A view that shows a field's old text beside its new one tells of the past.
    fn note_histories(
        &mut self,
        kind: usize,
        experiment: &Experiment,
        signs: Option<(String, String)>,
    ) {
        let Some((old, new)) = signs else { return };
        for (_, after) in experiment
            .pairs()
            .filter(|(_, it)| it.answer.shows(&old) && it.answer.shows(&new))
        {
            self.tracker.map.kinds[kind].uses[after.view]
                .habits
                .insert(Habit::KeepsHistory);
        }
    }
}
