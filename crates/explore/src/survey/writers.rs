//! Finds out what each other operation does to a record, by what the views show afterwards.

use mcprove_model::ItemKind;
use mcprove_state::{
    habits::Habit,
    map::{Fill, Origin, Recipe, Role, Use},
    name::Name,
};

use super::{MOST_FIELDS, Survey, experiment::Experiment};
use crate::{Operation, Standing, Stop, operation::Parameter, server::attempt, values};

const MOST_AIMS: usize = 3;
const FIELDS_IN_ALL_VIEWS: usize = 2;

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
            if let Some(recipe) = self.unaimed(kind, operation)
                && may_read
            {
                if self.is_harmless(records[0], &recipe).await? {
                    self.harmless.insert(operation.title.clone());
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
            aims.retain(|(key, it)| {
                !self.names_a_part(kind, it) && !self.names_another_place(kind, key, it)
            });
            aims.dedup_by(|a, b| a.1 == b.1);
            for (pointer, recipe) in aims.into_iter().take(MOST_AIMS) {
                let recipe = self.with_own_amounts(kind, operation, recipe);
                let recipe = self.without_false_links(recipe, &pointer).await?;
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

    /// A writer that must be sent a path which the records do not have stores what it is sent there, and not in them.
    fn names_another_place(&self, kind: usize, key: &str, recipe: &Recipe) -> bool {
        let (walk, maker) = (
            &self.tracker.walk,
            &self.tracker.map.kinds[kind].maker().call,
        );
        let is_path = |call: &Recipe, pointer: &str| {
            walk.operation(&call.operation)
                .parameter(pointer)
                .is_some_and(|it| it.name.is_path())
        };
        let is_old_path = |(pointer, fill): (&String, &Fill)| {
            pointer != key && is_path(recipe, pointer) && !matches!(fill, Fill::Text(_))
        };
        recipe.arguments.iter().any(is_old_path)
            && !maker.arguments.keys().any(|it| is_path(maker, it))
    }

    /// An amount that was copied from a record's field may have worked by chance. It names nothing, so it is free to vary.
    fn with_own_amounts(&self, kind: usize, operation: &Operation, mut recipe: Recipe) -> Recipe {
        let fields = &self.tracker.map.kinds[kind].maker().fields;
        for parameter in &operation.parameters {
            let is_amount = fields
                .iter()
                .any(|it| it.fill == Fill::Number && Name::of(&it.name) == parameter.name);
            if let Some(fill @ Fill::Link { .. }) = recipe.arguments.get_mut(&parameter.pointer)
                && is_amount
            {
                *fill = Fill::Value(parameter.sample.clone());
            }
        }
        recipe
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

    /// Whether a call that names the older of two records takes that one away, and not the newer.
    async fn tells_records_apart(&mut self, sibling: usize, aimed: &Recipe) -> Result<bool, Stop> {
        let rich = self
            .tracker
            .rich_recipe(self.tracker.store.records[sibling].kind);
        let older = self.make_beside(sibling, &rich).await?;
        let newer = self.make_beside(sibling, &rich).await?;
        let Some(experiment) = attempt(self.experiment(older, aimed, &[], &[]).await)? else {
            return Ok(false);
        };
        let is_gone = experiment.pairs().any(|(_, after)| after.entry.is_none());
        let sights = self.tracker.look(&[], &[newer]).await?;
        Ok(is_gone
            && sights
                .iter()
                .any(|it| it.record == newer && it.entry.is_some()))
    }

    /// Adds the use that the recipe turns out to have. Says whether it was seen to reach the record.
    async fn try_writer(
        &mut self,
        kind: usize,
        key: &str,
        aimed: &Recipe,
        records: [usize; 2],
    ) -> Result<bool, Stop> {
        let (mut record, operation) = (
            records[1],
            self.tracker.walk.operation(&aimed.operation).clone(),
        );
        let known = operation.recipe.as_ref();
        let is_reached_so =
            known.is_some_and(|it| it.arguments.get(key) == aimed.arguments.get(key));
        if !is_reached_so && self.works_on_any_value(record, key, aimed).await? {
            // What it does with a key that nothing has may be the very fault.
            if !self.tells_records_apart(records[0], aimed).await? {
                return Ok(false);
            }
            record = self
                .make_beside(records[0], &self.tracker.rich_recipe(kind))
                .await?;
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
        let (least, mut bare) = self.call_bare(record, aimed, &needed).await?;
        let mut change = Use::new(Role::Change, least.clone(), operation.habits());
        let mut has_reached = false;
        if let Some(bare) = &mut bare {
            let is_renamed = self.is_renamed(kind, bare, &mut change).await?;
            if !is_renamed && self.is_removal(kind, key, &least, bare).await? {
                if !self.names_more_than_the_record(kind, &least) {
                    self.add_removal(kind, change, Origin::Experiment);
                }
                return Ok(true);
            }
            if self.is_copied(bare) || self.is_copied_under_new_key(bare).await? {
                self.makers
                    .retain(|(it, _)| it.operation != operation.title);
                self.tracker.map.kinds[kind].uses.push(Use {
                    role: Role::Copy,
                    ..change
                });
                return Ok(true);
            }
            has_reached = self.sort_out(kind, bare, &least, &mut change).await?
                || is_renamed
                || bare.has_changed();
        }
        let is_moved = bare.as_ref().is_some_and(|it| it.has_changed()) && change.fields.is_empty();
        for (nth, parameter) in optional.iter().take(MOST_FIELDS).enumerate() {
            if self.tracker.store.records[record].has_lost_key {
                record = self
                    .make_beside(record, &self.tracker.rich_recipe(kind))
                    .await?;
            }
            // The first few tell what each view does with a change, and the rest only which field they set.
            self.tracker.prefers_reads = nth >= FIELDS_IN_ALL_VIEWS;
            let is_seen = self.try_optional(record, parameter, &mut change).await;
            self.tracker.prefers_reads = false;
            has_reached |= is_seen?;
        }

        let is_named_so = self.is_named_after(kind, &operation);
        let is_maker = operation.title == self.tracker.map.kinds[kind].maker().title();
        let is_seen_to_set = change
            .fields
            .iter()
            .any(|it| it.known_from == Origin::Experiment);
        let origin = |is_seen| {
            if is_seen {
                Origin::Experiment
            } else {
                Origin::Wording
            }
        };
        if is_seen_to_set
            || (!change.fields.is_empty() && operation.name.sounds_like_updating() && is_named_so)
        {
            change.known_from = origin(is_seen_to_set);
            change
                .habits
                .extend(is_maker.then_some(Habit::ReplacesWhole));
            self.tracker.map.kinds[kind].uses.push(change);
            return Ok(has_reached);
        }
        change.fields.clear();
        let adds_parts = self
            .makers
            .iter()
            .any(|(it, name)| name.is_some() && *it == least);
        if bare.is_none() || adds_parts || is_maker {
            return Ok(has_reached);
        }
        let sends_text = least
            .arguments
            .values()
            .any(|it| matches!(it, Fill::Text(_)));
        if !has_reached && operation.name.sounds_like_removing() {
            let explorer = &self.tracker.walk.explorer;
            let maker = self.tracker.map.kinds[kind].maker().title();
            // One that also names a record which is not its owner may only take it out of that.
            let is_alone = least.links().all(|(_, from, _)| {
                explorer.needs(maker, from) || explorer.operation(from).is_quiet
            });
            // Whatever else it must be sent may say which part of the record is to go.
            let names_only_it = least.taken_from(maker).all(|(it, _)| it == key);
            // A flag might be what makes it do so.
            if is_named_so
                && names_only_it
                && is_alone
                && needed.is_empty()
                && optional.iter().all(|it| !it.sample.is_boolean())
            {
                self.add_removal(kind, change, Origin::Wording);
            }
        } else if !has_reached && operation.is_quiet {
            return Ok(self.try_view(kind, aimed, records).await?.is_some());
        } else if is_moved || ((is_named_so || is_reached_so) && !sends_text) {
            // An amount stays as small as it was, but a date must be new each time.
            let mut call = least;
            for (pointer, fill) in call
                .arguments
                .iter_mut()
                .filter(|(_, it)| **it == Fill::Number)
            {
                *fill = aimed.arguments[pointer].clone();
            }
            self.tracker.map.kinds[kind].uses.push(Use {
                role: Role::Move,
                known_from: origin(is_moved),
                call,
                ..change
            });
        }
        Ok(has_reached)
    }

    /// Calls it with no optional argument, and with new values in the others if it takes any.
    async fn call_bare(
        &mut self,
        record: usize,
        aimed: &Recipe,
        needed: &[&Parameter],
    ) -> Result<(Recipe, Option<Experiment>), Stop> {
        let operation = self.tracker.walk.operation(&aimed.operation).clone();
        let with_nth = |nth: usize| {
            let novel = needed.iter().filter_map(|it| {
                Some((
                    it,
                    self.new_values(record, &operation, it)
                        .into_iter()
                        .nth(nth)?,
                ))
            });
            novel.fold(aimed.clone(), |recipe, (it, fill)| {
                recipe.with(&it.pointer, fill)
            })
        };
        let mut recipes = vec![with_nth(0), with_nth(1), aimed.clone()];
        recipes.dedup();
        for recipe in &recipes {
            if let Some(experiment) = attempt(self.experiment(record, recipe, needed, &[]).await)? {
                return Ok((recipe.clone(), Some(experiment)));
            }
        }
        Ok((recipes.remove(0), None))
    }

    /// Says whether a new value for it was seen.
    async fn try_optional(
        &mut self,
        record: usize,
        parameter: &Parameter,
        change: &mut Use,
    ) -> Result<bool, Stop> {
        let (kind, operation) = (
            self.tracker.store.records[record].kind,
            self.tracker.walk.operation(change.title()),
        );
        for fill in self.new_values(record, operation, parameter) {
            let recipe = self
                .tracker
                .walk
                .explorer
                .with_part(&change.call, parameter, fill);
            if let Some(mut experiment) = attempt(
                self.experiment(record, &recipe, &[parameter], &change.fields)
                    .await,
            )? {
                let is_renamed = self.is_renamed(kind, &mut experiment, change).await?;
                return Ok(self.sort_out(kind, &experiment, &recipe, change).await? || is_renamed);
            }
        }
        Ok(false)
    }

    /// Whether its name has no noun that its maker's lacks.
    fn is_named_after(&self, kind: usize, operation: &Operation) -> bool {
        let maker = &self
            .tracker
            .walk
            .operation(self.tracker.map.kinds[kind].maker().title())
            .name;
        let described = Name::of(operation.description());
        let action = Name::of(operation.action.as_deref().unwrap_or_default());
        let mut others = operation.name.nouns().filter(|it| !maker.holds(it));
        let is_a_field = |word: &&String| {
            operation
                .parameters
                .iter()
                .any(|it| it.name.holds(word) && !it.is_identifier())
        };
        others.all(|it| {
            // The actions of one tool share its name, whatever each is about.
            let is_object_of_action = action.has_verb() && action.holds(it);
            let may_be_a_verb = !described.holds(it) && !is_object_of_action;
            may_be_a_verb && operation.name.shares_a_noun_with(maker)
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
        // A field that sounds like an id, such as a card's number, takes what the maker's does.
        let fields = self.tracker.kind_of(record).maker().fields.iter();
        let mut namesakes = fields.filter(|it| Name::of(&it.name) == parameter.name);
        if let Some(own) = namesakes.find(|it| fills.is_empty() && matches!(it.fill, Fill::Text(_)))
        {
            fills.push(own.fill.clone());
        }
        fills.truncate(2);
        fills
            .into_iter()
            .chain(unshown.cloned().map(Fill::Value))
            .collect()
    }

    fn add_removal(&mut self, kind: usize, change: Use, known_from: Origin) {
        self.tracker.map.kinds[kind].uses.push(Use {
            role: Role::Remove,
            known_from,
            ..change
        });
    }
}
