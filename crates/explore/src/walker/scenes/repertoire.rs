//! The calls that scenes are made of: every writer and reader, with each record that it can name.

use mcprove_model::{ItemKind, trial::Fault};
use mcprove_state::{
    habits::{self, Habit},
    map::{Field, Fill, Kind, Recipe, Role, Use},
    marker,
    name::{LIKELY, Name},
};

use crate::{
    NO_SUCH_RECORD, Operation, Standing, Stop,
    operation::Parameter,
    walker::{Walker, promises::brings_a_sample},
};

const MOST_WRITES: usize = 24;
const MOST_READERS: usize = 12;
/// Of the keys that are tried in one optional parameter, and of those parameters in one call.
const MOST_TRIES: usize = 3;

pub struct Repertoire {
    /// By kind, with every field and every record that it can point to.
    pub makers: Vec<Recipe>,
    /// Makers come first, and what takes something away last.
    pub writes: Vec<Write>,
    pub readers: Vec<Recipe>,
}

#[derive(Clone)]
pub struct Write {
    pub recipe: Recipe,
    /// The kind, and the use of it, if the map has it as a maker, a change or a removal.
    pub known_as: Option<(usize, Use)>,
}

impl Write {
    pub fn title(&self) -> &str {
        &self.recipe.operation
    }

    /// The kind of which it has this role.
    pub fn kind_with(&self, role: Role) -> Option<usize> {
        let known = self.known_as.as_ref().filter(|(_, it)| it.role == role);
        known.map(|(kind, _)| *kind)
    }

    /// The fields that it is known to set.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        let uses = self
            .known_as
            .iter()
            .filter(|(_, it)| it.role == Role::Change);
        let fields = uses.flat_map(|(_, it)| &it.fields);
        fields.filter(|it| self.recipe.arguments.contains_key(&it.parameter))
    }
}

impl Repertoire {
    pub fn drop_operations(&mut self, is_dropped: impl Fn(&str) -> bool) {
        self.writes.retain(|it| !is_dropped(it.title()));
        self.readers.retain(|it| !is_dropped(&it.operation));
    }
}

pub fn dry_run_flag(operation: &Operation) -> Option<&Parameter> {
    let mut flags = operation
        .parameters
        .iter()
        .filter(|it| it.sample.is_boolean());
    flags.find(|it| it.name.has(&["dry", "dryrun"]))
}

fn tells_of_the_past(operation: &Operation) -> bool {
    let named = habits::described(&operation.name.words().join(" "));
    [operation.habits(), named]
        .iter()
        .any(|it| it.contains(&Habit::KeepsHistory))
}

impl Walker<'_> {
    /// The kind whose records an operation's answers name.
    pub(super) fn kind_from(&self, source: &str) -> Option<usize> {
        let gives_keys =
            |it: &Kind| it.maker().title() == source || it.id_from.as_deref() == Some(source);
        self.tracker.map.kinds.iter().position(gives_keys)
    }

    pub(super) fn kinds_named_by(&self, recipe: &Recipe) -> Vec<usize> {
        let kinds = recipe
            .links()
            .filter_map(|(_, from, _)| self.kind_from(from));
        kinds.collect()
    }

    /// Also through something that is no kind of the map, as a payment that holds only numbers is not.
    pub(super) fn names_a_record(&self, recipe: &Recipe) -> bool {
        let explorer = &self.tracker.walk.explorer;
        let mut sources = recipe.links().flat_map(|(_, from, _)| explorer.chain(from));
        sources.any(|it| self.kind_from(it).is_some())
    }

    pub(super) async fn repertoire(&mut self) -> Result<Repertoire, Stop> {
        let mut makers = Vec::new();
        for kind in 0..self.tracker.map.kinds.len() {
            makers.push(self.with_references(self.tracker.rich_recipe(kind)).await?);
        }
        let mut writes = Vec::new();
        for operation in self.callable(|it| it.kind == ItemKind::Tool && !it.only_reads()) {
            let own = self.writes_of(&operation, &makers).await?;
            writes.extend(own.into_iter().filter(|it| {
                (self.names_a_record(&it.recipe) || dry_run_flag(&operation).is_some())
                    && !brings_a_sample(&it.recipe)
            }));
        }
        writes.sort_by_key(|it| {
            let removes = self
                .tracker
                .walk
                .operation(it.title())
                .name
                .sounds_like_removing();
            (removes, it.kind_with(Role::Make).unwrap_or(usize::MAX))
        });
        for left_out in writes.split_off(writes.len().min(MOST_WRITES)) {
            let kind = self.kinds_named_by(&left_out.recipe).pop();
            let reason =
                format!("only the first {MOST_WRITES} writes were followed through every view");
            self.tally.note_unknown(kind, Fault::Views, &reason);
        }
        Ok(Repertoire {
            readers: self.readers(&writes),
            makers,
            writes,
        })
    }

    fn callable(&self, is_wanted: impl Fn(&Operation) -> bool) -> Vec<Operation> {
        let walk = &self.tracker.walk;
        let is_callable = |it: &&Operation| {
            it.has_arguments
                && !it.was_cut_off
                && walk.standing(&it.title) == Standing::Free
                && (it.has_worked() || walk.explorer.may_touch_any_record())
        };
        let operations = walk.explorer.operations.iter().filter(is_callable);
        operations.filter(|it| is_wanted(it)).cloned().collect()
    }

    fn uses_of(&self, title: &str) -> Vec<(usize, Use)> {
        let kinds = self.tracker.map.kinds.iter().enumerate();
        let uses = kinds.flat_map(|(kind, it)| it.uses.iter().map(move |used| (kind, used)));
        let own = uses.filter(|(_, it)| it.title() == title);
        own.map(|(kind, it)| (kind, it.clone())).collect()
    }

    async fn writes_of(
        &mut self,
        operation: &Operation,
        makers: &[Recipe],
    ) -> Result<Vec<Write>, Stop> {
        let uses = self.uses_of(&operation.title);
        let with_role = |role| uses.iter().find(|(_, it)| it.role == role).cloned();
        let known_as = [Role::Make, Role::Remove, Role::Change]
            .into_iter()
            .find_map(with_role);
        let mut recipes = match &known_as {
            Some((kind, used)) if used.role == Role::Make => vec![makers[*kind].clone()],
            Some((_, used)) if used.role == Role::Remove => vec![used.call.clone()],
            Some((_, used)) => {
                let with = |is_wanted: fn(&Fill) -> bool| {
                    let fields = used.fields.iter().filter(|it| is_wanted(&it.fill));
                    fields.fold(used.call.clone(), |it, field| {
                        self.tracker.with_field(&it, field)
                    })
                };
                let texts = with(|it| matches!(it, Fill::Text(_)));
                let amounts = with(|it| matches!(it, Fill::Number | Fill::Date(_)));
                let choices = with(|it| matches!(it, Fill::Value(_)));
                let mut recipes = vec![self.with_references(amounts).await?, choices];
                // A key that the server derives from a text could not be followed.
                recipes.extend((!used.has(Habit::ChangesKey)).then_some(texts));
                recipes.retain(|it| {
                    *it != used.call
                        || used
                            .fields
                            .iter()
                            .any(|own| it.arguments.contains_key(&own.parameter))
                });
                recipes
            }
            None => {
                let explorer = &self.tracker.walk.explorer;
                // An experiment may have left it with a recipe that works, but names the wrong thing.
                let guessed = explorer.by_analogy(operation);
                // That of a move has the choices with which it was seen to change something.
                let moving = with_role(Role::Move).map(|(_, it)| it.call);
                let usual = moving.unwrap_or_else(|| explorer.best_recipe(&operation.title));
                let is_other = !guessed.links().eq(usual.links());
                let usual = self.with_references(usual).await?;
                [usual]
                    .into_iter()
                    .chain(is_other.then_some(guessed))
                    .collect()
            }
        };
        recipes.dedup();
        let write = |recipe| Write {
            recipe,
            known_as: known_as.clone(),
        };
        Ok(recipes.into_iter().map(write).collect())
    }

    /// An optional parameter points to a record if it refuses a made-up value, and takes that record's key.
    async fn with_references(&mut self, mut recipe: Recipe) -> Result<Recipe, Stop> {
        let operation = self.tracker.walk.operation(&recipe.operation).clone();
        if !self.tracker.walk.explorer.may_touch_any_record() {
            return Ok(recipe);
        }
        let uses = self.uses_of(&operation.title);
        let is_plain_field = |parameter: &Parameter| {
            let mut fields = uses.iter().flat_map(|(_, it)| &it.fields);
            fields.any(|it| it.parameter == parameter.pointer && !matches!(it.fill, Fill::Value(_)))
        };
        let unsent = operation
            .unsent(&recipe)
            .filter(|it| it.is_open() && !is_plain_field(it));
        for parameter in unsent.take(MOST_TRIES).cloned().collect::<Vec<_>>() {
            let keys = self.keys_for(&operation, &parameter);
            let walk = &mut self.tracker.walk;
            let made_up = match parameter.sample.is_number() {
                true => Fill::Value(NO_SUCH_RECORD.into()),
                false => Fill::Text(marker::PLACE.to_owned()),
            };
            if keys.is_empty()
                || walk
                    .accepts(&walk.explorer.with_part(&recipe, &parameter, made_up))
                    .await?
            {
                continue;
            }
            for key in keys {
                let pointing = walk.explorer.with_part(&recipe, &parameter, key);
                if walk.accepts(&pointing).await? {
                    recipe = pointing;
                    break;
                }
            }
        }
        Ok(recipe)
    }

    /// Any small number is accepted somewhere, so a number must be asked for by name.
    fn keys_for(&self, operation: &Operation, parameter: &Parameter) -> Vec<Fill> {
        let explorer = &self.tracker.walk.explorer;
        let offers = explorer
            .pool
            .ranked(&parameter.name, &parameter.around, &parameter.schema);
        let keys = offers.into_iter().filter_map(|(score, offer)| {
            let from = offer
                .from
                .clone()
                .filter(|it| self.kind_from(it).is_some())?;
            let is_likely = score >= LIKELY || parameter.is_identifier() || parameter.is_text();
            let is_key = offer.is_made && offer.found.name.is_identifier_or_label();
            let take = offer.found.key.clone();
            (is_likely && is_key && !explorer.needs(&from, &operation.title))
                .then_some(Fill::Link { from, take })
        });
        keys.take(MOST_TRIES).collect()
    }

    /// Each as it is, and with each filter that is named as a writer's parameter for a record is.
    fn readers(&self, writes: &[Write]) -> Vec<Recipe> {
        let walk = &self.tracker.walk;
        let mut references: Vec<(&Name, &Fill)> = Vec::new();
        for Write { recipe, .. } in writes {
            let parameters = walk.operation(&recipe.operation).parameters.iter();
            let sent =
                parameters.filter_map(|it| Some((&it.name, recipe.arguments.get(&it.pointer)?)));
            references.extend(sent.filter(|(_, it)| matches!(it, Fill::Link { .. })));
        }
        let (mut readers, mut filtered) = (Vec::new(), Vec::new());
        // Where the author marks readers, a view that is not marked may be a writer that fails to write.
        let has_marks = walk
            .explorer
            .operations
            .iter()
            .any(|it| it.kind == ItemKind::Tool && it.is_read_only);
        for operation in
            self.callable(|it| !tells_of_the_past(it) && (it.only_reads() || !has_marks))
        {
            let mut own: Vec<Recipe> = Vec::new();
            for (_, view) in self.uses_of(&operation.title) {
                if matches!(view.role, Role::Read | Role::List) && !own.contains(&view.call) {
                    own.push(view.call);
                }
            }
            let finds_nothing =
                |it: &Recipe| it.arguments.values().any(|it| matches!(it, Fill::Text(_)));
            if own.is_empty()
                && operation.only_reads()
                && self
                    .uses_of(&operation.title)
                    .iter()
                    .all(|(_, it)| it.role != Role::Search)
            {
                own.extend(
                    operation
                        .recipe
                        .clone()
                        .filter(|it| !finds_nothing(it) && !brings_a_sample(it)),
                );
            }
            for (reader, filter) in own
                .iter()
                .take(1)
                .flat_map(|it| operation.unsent(it).map(move |filter| (it, filter)))
            {
                let reference = references.iter().find(|(name, _)| **name == filter.name);
                filtered.extend(
                    reference
                        .map(|(_, link)| walk.explorer.with_part(reader, filter, (*link).clone())),
                );
            }
            readers.extend(own);
        }
        // Those that the map knows say most about its records.
        readers.sort_by_key(|it| self.uses_of(&it.operation).is_empty());
        readers.truncate(MOST_READERS);
        readers.extend(filtered.into_iter().take(MOST_READERS));
        readers.iter_mut().for_each(|it| it.after.clear());
        readers
    }
}
