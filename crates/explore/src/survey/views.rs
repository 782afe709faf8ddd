//! Finds the operations that show a kind's records.

use std::{collections::HashSet, sync::LazyLock};

use mcprove_base::json;
use mcprove_model::ItemKind;
use mcprove_state::{
    answer::Answer,
    habits::Habit,
    map::{self, Fill, Kind, Recipe, Role, Use},
    marker,
    name::Name,
};
use regex::Regex;
use serde_json::Value;

use super::{Survey, aims::Handle};
use crate::{Operation, Standing, Stop, server::attempt, values, walk::Plan};

/// Each is called after every write.
const MOST_VIEWS: usize = 7;
/// Leaves room for the views that name one record.
const MOST_LISTS: usize = 4;
const MOST_AIMS: usize = 8;
const MOST_RESOURCES: usize = 12;

impl Survey<'_> {
    pub(super) fn readers(&self, kind: usize) -> Vec<Operation> {
        let walk = &self.tracker.walk;
        let maker = &walk
            .operation(self.tracker.map.kinds[kind].maker().title())
            .name;
        let is_reader = |it: &&Operation| {
            // An experiment may have shown what its name does not say.
            let mut views = self.tracker.map.kinds.iter().flat_map(Kind::views);
            let may_read = it.only_reads()
                || (it.seems_to_read() && !it.has_worked())
                || views.any(|(_, view)| view.title() == it.title);
            may_read
                && it.has_arguments
                && !it.was_cut_off
                && walk.standing(&it.title) == Standing::Free
        };
        let (mut tools, resources): (Vec<_>, Vec<_>) = walk
            .explorer
            .operations
            .iter()
            .filter(is_reader)
            .partition(|it| it.kind == ItemKind::Tool);
        tools.sort_by_key(|it| !it.name.shares_a_noun_with(maker));
        tools
            .into_iter()
            .chain(resources.into_iter().take(MOST_RESOURCES))
            .cloned()
            .collect()
    }

    /// Gives two records that can be named in every way that was found.
    pub(super) async fn find_views(
        &mut self,
        kind: usize,
        mut records: [usize; 2],
    ) -> Result<[usize; 2], Stop> {
        let readers = self.readers(kind);
        for operation in &readers {
            if let Some(recipe) = self.unaimed(kind, operation) {
                self.try_view(kind, &recipe, records).await?;
            }
        }
        let has_id = self.handles(records).iter().any(Handle::is_id);
        let first_list = self.tracker.map.kinds[kind].with_role(Role::List).next();
        let listing = first_list.map(|(_, it)| it.title().to_owned());
        let is_taken_from = |list: &String| {
            self.tracker
                .walk
                .explorer
                .operations
                .iter()
                .flat_map(|it| &it.recipe)
                .any(|it| it.taken_from(list).next().is_some())
        };
        if let Some(listing) = listing.filter(|it| !has_id || is_taken_from(it)) {
            let maker = self.tracker.map.kinds[kind].maker().title().to_owned();
            self.tracker.map.kinds[kind].id_from = Some(listing.clone());
            let rich = self.tracker.rich_recipe(kind);
            records = [
                self.make_beside(records[1], &rich).await?,
                self.make_beside(records[1], &rich).await?,
            ];
            self.link_to_maker_where_possible(&listing, records);
            if self.handles(records).iter().any(|it| it.from == listing) {
                self.tracker
                    .walk
                    .explorer
                    .operation_mut(&listing)
                    .filled_by
                    .get_or_insert(maker);
            } else {
                self.tracker.map.kinds[kind].id_from = None;
            }
        }
        let handles = self.handles(records);
        for operation in &readers {
            let mut found: Vec<String> = Vec::new();
            for (pointer, recipe) in self
                .aims(kind, operation, &handles)
                .into_iter()
                .take(MOST_AIMS)
            {
                // A search is tried with a second field too, since each may have an index of its own.
                if found.iter().filter(|it| **it == pointer).count() == 2 {
                    continue;
                }
                match self.try_view(kind, &recipe, records).await? {
                    Some(Role::Search) => found.push(pointer),
                    Some(_) => {
                        self.note_aim(&pointer, &recipe);
                        break;
                    }
                    None => {}
                }
            }
        }
        Ok(records)
    }

    /// An id that the maker gives too need not be looked up in a list each time.
    fn link_to_maker_where_possible(&mut self, listing: &str, records: [usize; 2]) {
        let Some(&listed) = self.tracker.scope_of(records[1]).last() else {
            return;
        };
        let found = self.tracker.walk.steps[listed].found().to_vec();
        for handle in self.handles(records).iter().filter(|it| it.from != listing) {
            let own = Fill::Link {
                from: handle.from.clone(),
                take: handle.found.key.clone(),
            };
            let same = found.iter().filter(|it| {
                json::plain(&it.value) == json::plain(&handle.found.value) && it.beside.is_some()
            });
            let links: Vec<Fill> = same
                .map(|it| Fill::Link {
                    from: listing.to_owned(),
                    take: it.key.clone(),
                })
                .collect();
            let recipes = self
                .tracker
                .walk
                .explorer
                .operations
                .iter_mut()
                .flat_map(|it| &mut it.recipe);
            recipes
                .flat_map(|it| it.arguments.values_mut())
                .filter(|it| links.contains(it))
                .for_each(|it| *it = own.clone());
        }
    }

    /// The operation's recipe, if that names no record of this kind, nor one that does not own it.
    pub(super) fn unaimed(&self, kind: usize, operation: &Operation) -> Option<Recipe> {
        let explorer = &self.tracker.walk.explorer;
        let rich = self.tracker.rich_recipe(kind);
        let is_owner = |from: &str| {
            rich.links()
                .any(|(_, source, _)| explorer.needs(source, from))
        };
        let mut recipe = explorer.best_recipe(&operation.title);
        let has_other_links = recipe
            .links()
            .any(|(_, from, _)| !is_owner(from) && !explorer.operation(from).is_quiet);
        recipe.after.clear();
        // A list that another kind has filled must be asked for as large a page.
        let uses = self.tracker.map.kinds[..kind]
            .iter()
            .flat_map(|it| &it.uses);
        for list in uses.filter(|it| it.title() == operation.title) {
            let limit = list.paging.as_ref().and_then(|it| it.limit.as_ref());
            if let Some((pointer, large)) =
                limit.and_then(|it| list.call.arguments.get_key_value(it))
            {
                recipe = recipe.with(pointer, large.clone());
            }
        }
        (!has_other_links && !self.names_own(kind, &recipe)).then_some(recipe)
    }

    /// Adds a view if the recipe shows the second record, and gives its role.
    pub(super) async fn try_view(
        &mut self,
        kind: usize,
        recipe: &Recipe,
        [first, second]: [usize; 2],
    ) -> Result<Option<Role>, Stop> {
        let known = &self.tracker.map.kinds[kind];
        let is_known = known.views().any(|(_, it)| it.call == *recipe);
        let is_keyed = self.names_own(kind, recipe);
        let has_enough_lists = !is_keyed && known.with_role(Role::List).count() >= MOST_LISTS;
        // What answers a new text with old records ranks them by likeness, and may leave any out.
        let is_by_likeness =
            !is_keyed && (recipe.arguments.values()).any(|it| matches!(it, Fill::Text(_)));
        if known.views().count() >= MOST_VIEWS
            || is_by_likeness
            || has_enough_lists
            || is_known
            || (is_keyed && self.shows_one_place(recipe))
        {
            return Ok(None);
        }
        let Some(plan) = self.tracker.plan_look(recipe, second).await? else {
            return Ok(None);
        };
        let Some(step) = attempt(self.tracker.walk.look(&plan).await)? else {
            return Ok(None);
        };
        let (sent, answer) = (
            self.tracker.walk.steps[step].sent.clone(),
            self.tracker.walk.steps[step].answer.clone(),
        );
        if holds_a_marker_twice(&sent)
            && marker::all_in(&answer.text).all(|it| sent.to_string().contains(&it))
        {
            return Ok(None);
        }
        let records = &self.tracker.store.records;
        let shows = |record: usize| {
            records[record]
                .telling_signs()
                .iter()
                .any(|it| answer.shows(it))
        };
        let is_solitary = self.tracker.solitary.contains(&kind) && recipe.links().next().is_some();
        if !answer.is_real || !shows(second) || (shows(first) == is_keyed && !is_solitary) {
            return Ok(None);
        }
        if self.is_found_by_chance(recipe, &plan, second).await? {
            return Ok(None);
        }
        let operation = self.tracker.walk.operation(&recipe.operation).clone();
        let mut view = Use::new(
            if is_keyed { Role::Read } else { Role::List },
            recipe.clone(),
            operation.habits(),
        );
        let maker = self.tracker.map.kinds[kind].maker().clone();
        // The records themselves may be a log, and one record's history hides nothing of its present.
        let reads = self
            .tracker
            .map
            .kinds
            .iter()
            .flat_map(|it| it.with_role(Role::Read));
        let is_a_read = reads.into_iter().any(|(_, it)| it.title() == view.title());
        if maker.has(Habit::KeepsHistory) || is_keyed || is_a_read {
            view.habits.remove(&Habit::KeepsHistory);
        }
        let text_keys = recipe.links().filter(|(pointer, ..)| {
            is_keyed
                && plan.values.contains_key(*pointer)
                && sent
                    .pointer(pointer)
                    .is_some_and(|it| self.is_sign_of(second, it))
        });
        // One that comes back may be all that the answer shows.
        let is_repeated = |pointer: &str| {
            marker::first_in(sent.pointer(pointer).map_or("", json::text))
                .is_some_and(|it| answer.shows(&it))
        };
        let text_key = text_keys.min_by_key(|(pointer, ..)| !is_repeated(pointer));
        if let Some((pointer, _, take)) = text_key
            && let Some(parameter) = operation.parameter(pointer)
        {
            let field = maker
                .fields
                .iter()
                .find(|it| map::sent(&it.parameter) == take);
            let is_named_so =
                field.is_some_and(|it| Name::of(&it.name).last() == parameter.name.last());
            let (is_derived, is_needed) = (
                field.is_none(),
                operation.action.is_some() || parameter.is_required(),
            );
            let own = sent.pointer(pointer).cloned().unwrap_or_default();
            let other = values::unknown_like(&own, parameter).unwrap_or("2099-12-28".into());
            let Some(miss) = attempt(
                self.tracker
                    .walk
                    .look(&plan.with(pointer, other.clone()))
                    .await,
            )?
            else {
                return Ok(None);
            };
            let miss = self.tracker.walk.steps[miss].answer.clone();
            if miss.shows(&json::plain(&other).to_lowercase()) {
                view.when_missing = words_of_a_miss(&miss, &answer);
                // It gives back whatever it is sent.
                if view.when_missing.is_none() {
                    return Ok(None);
                }
            }
            // A search finds a slug only for the text that is in it.
            if miss.is_real && is_derived && !parameter.is_identifier() && !parameter.name.is_path()
            {
                return Ok(None);
            }
            if miss.is_real && !is_derived && !(is_named_so && is_needed && !answer.is_a_list()) {
                view.role = Role::Search;
            } else if is_derived || !is_named_so {
                view.habits.insert(Habit::DerivedKey);
            }
        }
        let again = self.tracker.walk.look(&plan).await?;
        let again = &self.tracker.walk.steps[again].answer;
        // It uses up what it shows.
        if !again.is_real {
            return Ok(None);
        }
        if !again.is_like(&answer) {
            view.habits.insert(Habit::Varies);
        }
        let role = view.role;
        self.tracker.map.kinds[kind].uses.push(view);
        Ok(Some(role))
    }

    /// A read that must be told a line or a slide shows only that part of a record, whatever stands there.
    fn shows_one_place(&self, recipe: &Recipe) -> bool {
        let operation = self.tracker.walk.operation(&recipe.operation);
        operation.parameters.iter().any(|it| {
            let is_key = matches!(recipe.arguments.get(&it.pointer), Some(Fill::Link { .. }))
                && !it.is_place();
            it.is_required()
                && it.is_open()
                && it.sample.is_number()
                && !it.is_identifier()
                && !is_key
        })
    }

    /// A search for the id 2 finds a marker that holds a 2. It then finds that marker's own digits too, as no read would.
    async fn is_found_by_chance(
        &mut self,
        recipe: &Recipe,
        plan: &Plan,
        record: usize,
    ) -> Result<bool, Stop> {
        let signs = self.tracker.store.records[record].signs.clone();
        for (pointer, ..) in recipe.links() {
            let key = self.tracker.walk.value_in(plan, pointer);
            let key = key.as_str().filter(|it| !marker::is_in(it));
            let is_hit = |sign: &&String| key.is_some_and(|it| sign.contains(it));
            for sign in signs.iter().filter(|it| marker::is_in(it)).filter(is_hit) {
                let digits = plan.with(pointer, &sign[marker::WORD.len()..]);
                let step = self.tracker.walk.look(&digits).await?;
                if self.tracker.walk.steps[step].answer.shows(sign) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn is_sign_of(&self, record: usize, value: &Value) -> bool {
        let text = json::text(value).to_lowercase();
        self.tracker.store.records[record]
            .signs
            .iter()
            .any(|it| text.contains(it))
    }

    /// A list that joins a kind to its parts shows a record only once it has some.
    pub(super) async fn find_lists_that_need_parts(&mut self, kind: usize) -> Result<(), Stop> {
        let map = &self.tracker.map;
        let children: Vec<usize> = map.children_of(kind).collect();
        let is_unused = |it: &Operation| {
            map.kinds
                .iter()
                .flat_map(|it| &it.uses)
                .all(|used| used.title() != it.title || used.role == Role::Count)
        };
        let mut lists = self.readers(kind);
        lists.retain(|it| is_unused(it) && self.is_plain_list(kind, it));
        let is_search = |title: &str| {
            map.kinds[kind]
                .with_role(Role::Search)
                .any(|(_, it)| it.title() == title)
        };
        let has_list = map.kinds[kind].with_role(Role::List).any(|(_, it)| {
            !is_search(it.title())
                && self.is_plain_list(kind, self.tracker.walk.operation(it.title()))
        });
        if children.is_empty() || lists.is_empty() || has_list {
            return Ok(());
        }
        let rich = self.tracker.rich_recipe(kind);
        let first = self.tracker.make(kind, &rich, Vec::new()).await?;
        let records = [first, self.make_beside(first, &rich).await?];
        for (&child, record) in children
            .iter()
            .flat_map(|it| records.map(|record| (it, record)))
        {
            let (recipe, scope) = (
                self.tracker.rich_recipe(child),
                self.tracker.scope_of(record),
            );
            self.tracker.make(child, &recipe, scope).await?;
        }
        for recipe in lists
            .iter()
            .filter_map(|it| self.unaimed(kind, it))
            .collect::<Vec<_>>()
        {
            if self.try_view(kind, &recipe, records).await?.is_some()
                && let Some(list) = self.tracker.map.kinds[kind].uses.last_mut()
            {
                list.habits.insert(Habit::ListsAll);
            }
        }
        Ok(())
    }

    /// Whether nothing in its name narrows it, as `overdue` would.
    pub(super) fn is_plain_list(&self, kind: usize, operation: &Operation) -> bool {
        let maker = &self
            .tracker
            .walk
            .operation(self.tracker.map.kinds[kind].maker().title())
            .name;
        let described = Name::of(operation.description());
        let others: Vec<&String> = operation
            .name
            .nouns()
            .filter(|it| !maker.holds(it))
            .collect();
        // A word that its own description does not use is a verb that we do not know.
        let is_only_a_verb = matches!(others[..], [word] if !described.holds(word));
        let takes_nothing = self.unaimed(kind, operation).is_some_and(|it| {
            it.arguments.iter().all(|(pointer, fill)| {
                matches!(fill, Fill::Link { .. })
                    || operation.parameter(pointer).is_some_and(|it| it.is_set)
            })
        });
        takes_nothing
            && operation.name.shares_a_noun_with(maker)
            && (others.is_empty() || is_only_a_verb)
    }
}

/// Such a call names one record twice, so its answer may only repeat an argument.
fn holds_a_marker_twice(arguments: &Value) -> bool {
    let markers: Vec<String> = marker::all_in(&arguments.to_string()).collect();
    HashSet::<&String>::from_iter(&markers).len() < markers.len()
}

/// The longest run of an answer that found nothing which is not in one that found something.
fn words_of_a_miss(miss: &Answer, hit: &Answer) -> Option<String> {
    let text = marker::replaced(&miss.text, "0");
    // A word with a digit in it is a count or an id, which the next answer need not share.
    static WITH_DIGIT: LazyLock<Regex> = LazyLock::new(|| mcprove_state::regex(r"\w*[0-9]\w*"));
    let text = WITH_DIGIT.replace_all(&text, "\n");
    let pieces = text.lines();
    let own = pieces
        .map(str::trim)
        .filter(|it| it.len() > 1 && !hit.text.contains(it));
    let counted = || {
        ["0 ", " 0", ":0"]
            .into_iter()
            .find(|it| miss.text.contains(it) && !hit.text.contains(it))
    };
    own.max_by_key(|it| it.len())
        .or_else(counted)
        .map(str::to_owned)
}
