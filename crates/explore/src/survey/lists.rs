//! Finds out which lists show everything, how they are paged and filtered, and what counts records.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use mcprove_base::json;
use mcprove_state::{
    answer::Answer,
    entry::{Entry, Layout},
    habits::Habit,
    map::{Field, Fill, Next, Origin, Paging, Recipe, Role, Use},
    marker,
    name::Name,
};
use serde_json::Value;

use super::{Survey, field_of};
use crate::{Operation, Stop, found::Source, operation::Parameter, server::attempt, walk::Plan};

/// Enough for three pages of two.
const RECORDS: usize = 5;
const LARGE_PAGE: f64 = 100.0;
const MOST_COUNTS: usize = 8;
const COUNTS: [&str; 4] = ["count", "total", "size", "length"];
/// Numbers that rise with each record and never fall.
const SERIALS: [&str; 7] = [
    "id", "next", "last", "version", "revision", "seq", "created",
];

impl Survey<'_> {
    pub(super) async fn study_lists(&mut self, kind: usize) -> Result<(), Stop> {
        if self.tracker.map.kinds[kind].views().next().is_none() {
            return Ok(());
        }
        let (rich, bare) = (
            self.tracker.rich_recipe(kind),
            self.tracker.map.kinds[kind].maker().call.clone(),
        );
        let first = self.tracker.make(kind, &rich, Vec::new()).await?;
        let mut readers = self.readers(kind);
        let is_new = |it: &&Operation| {
            self.harmless.contains(&it.title) && readers.iter().all(|other| other.title != it.title)
        };
        let others = self.tracker.walk.explorer.operations.iter().filter(is_new);
        readers.extend(others.cloned().collect::<Vec<_>>());
        let counting: Vec<Recipe> = readers
            .iter()
            .filter_map(|it| self.unaimed(kind, it))
            .take(MOST_COUNTS)
            .collect();
        let (mut records, mut summaries) =
            (vec![first], vec![self.summaries(&counting, first).await?]);
        for nth in 1..RECORDS {
            let Some(record) = attempt(
                self.make_beside(first, if nth < 3 { &rich } else { &bare })
                    .await,
            )?
            else {
                break;
            };
            records.push(record);
            if nth < 3 {
                summaries.push(self.summaries(&counting, first).await?);
            }
            if nth == 2 {
                summaries.push(self.summaries(&counting, first).await?);
            }
        }
        self.add_search_as_list(kind, [first, records[records.len().min(2) - 1]])
            .await?;
        for view in 0..self.tracker.map.kinds[kind].uses.len() {
            let used = self.tracker.map.kinds[kind].uses[view].clone();
            if matches!(used.role, Role::List | Role::Search) {
                self.tracker.map.kinds[kind].uses[view].fields = self.filters(kind, &used);
            }
            if used.role == Role::List {
                attempt(self.study_list(kind, view, &records).await)?;
            }
        }
        self.add_counts(kind, &counting, &summaries, &records);
        Ok(())
    }

    /// A search for what all markers share gives a list, whose pages can be tried too.
    async fn add_search_as_list(&mut self, kind: usize, records: [usize; 2]) -> Result<(), Stop> {
        let known = &self.tracker.map.kinds[kind];
        let is_unlisted = |it: &Use| {
            known
                .with_role(Role::List)
                .all(|(_, list)| list.title() != it.title())
        };
        let search = known
            .with_role(Role::Search)
            .map(|(_, it)| it)
            .find(|it| is_unlisted(it));
        let Some(search) = search else { return Ok(()) };
        let operation = self.tracker.walk.operation(search.title());
        let query = search.call.taken_from(known.maker().title()).next();
        if let Some((pointer, _)) = query
            && operation.parameters.iter().any(|it| it.sample.is_number())
        {
            let recipe = search.call.with(pointer, Fill::Value(marker::WORD.into()));
            self.try_view(kind, &recipe, records).await?;
        }
        Ok(())
    }

    async fn summaries(
        &mut self,
        recipes: &[Recipe],
        record: usize,
    ) -> Result<Vec<Option<Entry>>, Stop> {
        let mut summaries = Vec::new();
        for recipe in recipes {
            let plan = self.tracker.plan_look(recipe, record).await?;
            let answer = match plan {
                Some(plan) => self.answer_to(&plan).await?,
                None => None,
            };
            summaries.push(answer.map(|it| it.summary()));
        }
        Ok(summaries)
    }

    /// `summaries` are from before and after the second and the third of `records` were made, and once more.
    fn add_counts(
        &mut self,
        kind: usize,
        recipes: &[Recipe],
        summaries: &[Vec<Option<Entry>>],
        records: &[usize],
    ) {
        let [_, second, third, ..] = *records else {
            return;
        };
        let kinds = Name::of(&self.tracker.map.kinds[kind].name);
        let [second, third] = [second, third].map(|it| &self.tracker.store.records[it].values);
        let amounts = second.iter().filter_map(|(field, it)| {
            Some((it.value.as_f64()?, third.get(field)?.value.as_f64()?))
        });
        let amounts = amounts
            .filter(|(one, other)| one != other)
            .chain([(1.0, 1.0)]);
        let courses: Vec<_> = amounts
            .map(|(one, other)| [0.0, one, one + other, one + other].map(Some))
            .collect();
        for (at, recipe) in recipes.iter().enumerate() {
            let entries: Vec<&Entry> = summaries.iter().filter_map(|it| it[at].as_ref()).collect();
            let [first, ..] = entries[..] else { continue };
            let counts = first.cells.iter().enumerate().filter(|(place, cell)| {
                let rises = entries
                    .iter()
                    .map(|it| Some(it.cell(&cell.label)?.number()? - cell.number()?));
                // A number that rises by one and has another name may be the last that was given out.
                let is_named_as_count = first.layout != Layout::Json
                    || cell.name().has(&COUNTS)
                    || cell.name().holds(kinds.last());
                let mut courses = courses
                    .iter()
                    .filter(|it| is_named_as_count || it[1] != Some(1.0));
                courses.any(|it| rises.clone().eq(*it))
                    && (cell.lead.is_some() || *place == 0)
                    && !cell.label.contains('#')
                    && !cell.name().has(&SERIALS)
            });
            let mut count = Use::new(
                Role::Count,
                recipe.clone(),
                self.tracker.walk.operation(&recipe.operation).habits(),
            );
            count.counters = counts.map(|(_, it)| it.label.clone()).collect();
            if !count.counters.is_empty()
                && !count.has(Habit::KeepsHistory)
                && !count.has(Habit::ShowsRemoved)
            {
                self.tracker.map.kinds[kind].uses.push(count);
            }
        }
    }

    /// The optional parameters that are named as a field is.
    fn filters(&self, kind: usize, view: &Use) -> Vec<Field> {
        let operation = self.tracker.walk.operation(view.title());
        let writers = self.tracker.map.kinds[kind]
            .uses
            .iter()
            .filter(|it| matches!(it.role, Role::Make | Role::Change));
        let fields: Vec<&Field> = writers.flat_map(|it| &it.fields).collect();
        let filter = |parameter: &Parameter| {
            let field = fields
                .iter()
                .find(|it| Name::of(&it.name).is_like(&parameter.name))?;
            let is_exact = matches!(
                field.fill,
                Fill::Text(_) | Fill::Value(Value::String(_) | Value::Bool(_))
            ) || !parameter.choices().is_empty();
            // A path says where to look, and not what to look for.
            (is_exact && !parameter.name.is_path())
                .then(|| field_of(parameter, &field.name, field.fill.clone(), Origin::Wording))
        };
        operation.unsent(&view.call).filter_map(filter).collect()
    }

    async fn answer_to(&mut self, plan: &Plan) -> Result<Option<Arc<Answer>>, Stop> {
        let step = attempt(self.tracker.walk.look(plan).await)?;
        Ok(step
            .map(|it| self.tracker.walk.steps[it].answer.clone())
            .filter(|it| it.is_real))
    }

    /// The size of the answer for each of these values of a parameter.
    async fn sizes(
        &mut self,
        plan: &Plan,
        pointer: &str,
        values: [u64; 3],
    ) -> Result<Option<[usize; 3]>, Stop> {
        let mut sizes = [0; 3];
        for (size, value) in sizes.iter_mut().zip(values) {
            let Some(answer) = self.answer_to(&plan.with(pointer, value)).await? else {
                return Ok(None);
            };
            *size = answer.size();
        }
        Ok(Some(sizes))
    }

    async fn study_list(
        &mut self,
        kind: usize,
        view: usize,
        records: &[usize],
    ) -> Result<(), Stop> {
        let mut list = self.tracker.map.kinds[kind].uses[view].clone();
        let operation = self.tracker.walk.operation(list.title()).clone();
        let mut plan = self.tracker.aim(&list.call, records[0]).await?;
        // A number that is named after a field is a filter, however much it looks like a limit.
        let fields = self.tracker.map.kinds[kind]
            .uses
            .iter()
            .flat_map(|it| &it.fields);
        let field_words: Vec<Name> = fields.map(|it| Name::of(&it.name)).collect();
        let searches = self.tracker.map.kinds[kind]
            .with_role(Role::Search)
            .filter(|(_, it)| it.title() == list.title());
        let queries: Vec<String> = searches
            .flat_map(|(_, it)| it.call.links().map(|(pointer, ..)| pointer.to_owned()))
            .collect();
        let is_free = |it: &&Parameter| {
            it.is_open()
                && !matches!(
                    list.call.arguments.get(&it.pointer),
                    Some(Fill::Link { .. })
                )
                && !operation.is_for_other_actions(it)
                && !queries.contains(&it.pointer)
                && !field_words.iter().any(|field| it.name.holds(field.last()))
        };
        let free: Vec<&Parameter> = operation.parameters.iter().filter(is_free).collect();
        let numbers = || free.iter().copied().filter(|it| it.sample.is_number());
        // Its limit may count the records of another kind, in which these stand.
        let earlier = self.tracker.map.kinds[..kind]
            .iter()
            .flat_map(|it| it.with_role(Role::List));
        let lists_only_these = earlier
            .into_iter()
            .all(|(_, it)| it.title() != list.title());
        let mut limit = None;
        for parameter in numbers().take(4) {
            let Some([two, three, four]) = self.sizes(&plan, &parameter.pointer, [2, 3, 4]).await?
            else {
                continue;
            };
            let has_effect = two < three && three < four;
            let is_due = lists_only_these && limit.is_none() && sounds_like_limit(parameter);
            if has_effect || (two == four && is_due) {
                limit = Some(parameter);
            }
            if has_effect {
                break;
            }
        }
        if let Some(limit) = limit {
            let large = json::number(limit.bounds().1.min(LARGE_PAGE));
            if self
                .answer_to(&plan.with(&limit.pointer, large.clone()))
                .await?
                .is_some()
            {
                plan = plan.with(&limit.pointer, large.clone());
                list.call = list.call.with(&limit.pointer, Fill::Value(large));
            }
            let others: Vec<&Parameter> = free
                .iter()
                .copied()
                // The first page needs no cursor, so a query is none.
                .filter(|it| it.pointer != limit.pointer && !(it.is_required() && it.is_text()))
                .collect();
            let next = self.find_next(kind, &plan, limit, &others).await?;
            list.paging = Some(Paging {
                limit: Some(limit.pointer.clone()),
                next,
            });
        }
        let page =
            numbers().find(|it| it.name.words() == ["page"] && it.schema["default"].is_u64());
        if let Some(page) = page
            && list.paging.is_none()
        {
            let next = Next::Page {
                parameter: page.pointer.clone(),
                first: page.schema["default"].as_u64().unwrap_or(1),
            };
            list.paging = Some(Paging {
                limit: None,
                next: Some(next),
            });
        }
        self.tracker.map.kinds[kind].uses[view] = list;
        let sights = self.tracker.look(&[], records).await?;
        // One that was made with no text at all cannot be looked for.
        let is_listed = |record: &usize| {
            self.tracker.store.records[*record].signs.is_empty()
                || sights
                    .iter()
                    .any(|it| it.record == *record && it.view == view && it.entry.is_some())
        };
        // A summary shows a field of only some records, such as the earliest and the latest.
        let shown = sights
            .iter()
            .filter(|it| it.view == view && records.contains(&it.record));
        let mut by_field: HashMap<&String, HashSet<bool>> = HashMap::new();
        for sight in shown {
            let values = self.tracker.store.records[sight.record].values.iter();
            for (field, sign) in values
                .filter(|(_, it)| it.is_text())
                .filter_map(|(field, it)| Some((field, it.sign()?)))
            {
                by_field
                    .entry(field)
                    .or_default()
                    .insert(sight.answer.shows(&sign));
            }
        }
        let shows_all_alike = by_field.values().all(|it| it.len() == 1);
        if (records.len() == RECORDS && records.iter().all(is_listed) && shows_all_alike)
            || self.lists_everything(kind, &operation)
        {
            self.tracker.map.kinds[kind].uses[view]
                .habits
                .insert(Habit::ListsAll);
        }
        Ok(())
    }

    fn lists_everything(&self, kind: usize, operation: &Operation) -> bool {
        let said = Name::of(
            operation
                .description()
                .split('.')
                .next()
                .unwrap_or_default(),
        );
        let fields = &self.tracker.map.kinds[kind].maker().fields;
        let is_narrowed = said.has(&["that", "which", "whose", "only"])
            && fields
                .iter()
                .any(|it| said.holds(Name::of(&it.name).last()));
        self.is_plain_list(kind, operation) && !is_narrowed
    }

    /// How the page after the first is asked for.
    async fn find_next(
        &mut self,
        kind: usize,
        large: &Plan,
        limit: &Parameter,
        others: &[&Parameter],
    ) -> Result<Option<Next>, Stop> {
        let small = large.with(&limit.pointer, 2);
        let first = self.tracker.walk.look(&small).await?;
        let page = self.tracker.walk.steps[first].answer.clone();
        // The second page goes on where the first ends, give or take a record.
        let start = self
            .answer_to(&large.with(&limit.pointer, 5))
            .await?
            .unwrap_or_default();
        let is_another_page = |it: &Arc<Answer>| {
            marker::all_in(&it.text).any(|it| !page.shows(&it))
                && marker::all_in(&it.text).all(|it| start.shows(&it))
        };
        let mut given = self.tracker.walk.steps[first].found().to_vec();
        // What stands in a list is a record's, even if that has no marker.
        given.retain(|it| {
            it.beside.is_none() && !it.key.contains('*') && matches!(it.source, Source::Answer(_))
        });
        for parameter in others.iter().take(4) {
            let is_for_it = |it: &&crate::Found| {
                let shares_a_word = it
                    .name
                    .words()
                    .iter()
                    .any(|word| parameter.name.holds(word));
                match parameter.sample.is_number() {
                    true => (shares_a_word && it.name != parameter.name) || it.name.holds("next"),
                    false => shares_a_word || it.name.holds("next") || !it.value.is_number(),
                }
            };
            for found in given.iter().filter(is_for_it).take(3) {
                let value = self.tracker.walk.refer_to(first, found);
                let answer = self
                    .answer_to(&small.with(&parameter.pointer, value))
                    .await?;
                // A cursor moves on, as the number of pages does not.
                let moves_on = |it: &Answer| {
                    let mut later = crate::found_in(it).into_iter();
                    !later.any(|it| it.key == found.key && it.value == found.value)
                };
                // One that is plainly meant for it must work, whatever it does.
                let is_meant = found.name.holds(parameter.name.last())
                    && (found.name.holds("next") || !found.value.is_number());
                if answer.is_some_and(|it| is_meant || (is_another_page(&it) && moves_on(&it))) {
                    return Ok(Some(Next::Cursor {
                        parameter: parameter.pointer.clone(),
                        take: found.key.clone(),
                    }));
                }
            }
        }
        // The id of a page's last record may be what asks for the next.
        let ids = self.tracker.walk.steps[first].found().iter().rev();
        // One that they share, or that is named after something else, points to another record.
        let maker = self
            .tracker
            .walk
            .operation(self.tracker.map.kinds[kind].maker().title());
        let is_own = |it: &crate::Found| {
            let all = self.tracker.walk.steps[first].found().iter();
            let same = all.filter(|other| other.key == it.key && other.value == it.value);
            let mut qualifiers = it.name.words().iter().rev().skip(1);
            same.count() == 1 && qualifiers.all(|word| maker.name.holds(word))
        };
        let ids: Vec<crate::Found> = ids
            .filter(|it| it.beside.is_some() && it.name.is_identifier() && is_own(it))
            .take(2)
            .cloned()
            .collect();
        for (parameter, found) in others
            .iter()
            .take(4)
            .flat_map(|it| ids.iter().map(move |found| (it, found)))
        {
            if parameter.sample.is_number()
                && !parameter.is_identifier()
                && !parameter.name.has(&["after", "before", "cursor"])
            {
                continue;
            }
            let value = self.tracker.walk.refer_to(first, found);
            let answer = self
                .answer_to(&small.with(&parameter.pointer, value))
                .await?;
            if answer.is_some_and(|it| is_another_page(&it) && it.size() == page.size()) {
                return Ok(Some(Next::Cursor {
                    parameter: parameter.pointer.clone(),
                    take: found.key.clone(),
                }));
            }
        }
        for parameter in others
            .iter()
            .filter(|it| it.sample.is_number() && !it.is_identifier())
            .take(3)
        {
            let pointer = parameter.pointer.clone();
            let Some([one, two, three]) = self.sizes(large, &pointer, [1, 2, 3]).await? else {
                continue;
            };
            let second = self.answer_to(&small.with(&pointer, 2)).await?;
            let is_page = parameter.name.words() == ["page"]
                || (two < one && two == three && second.is_some_and(|it| is_another_page(&it)));
            if is_page {
                let first = parameter.schema["default"]
                    .as_u64()
                    .unwrap_or(parameter.bounds().0.clamp(0.0, 1.0) as u64);
                let is_sure = parameter.schema["default"].is_u64() || parameter.bounds().0 >= 0.0;
                return Ok(is_sure.then_some(Next::Page {
                    parameter: pointer,
                    first,
                }));
            }
            if (one > two && two > three) || parameter.name.has(&["offset", "skip"]) {
                let is_from_zero = parameter.bounds().0 <= 0.0 && parameter.schema["default"] != 1;
                return Ok(is_from_zero.then_some(Next::Offset { parameter: pointer }));
            }
        }
        Ok(None)
    }
}

/// For a parameter that has shown no effect at all.
fn sounds_like_limit(parameter: &Parameter) -> bool {
    let said = Name::of(
        parameter
            .description
            .split(['.', ';'])
            .next()
            .unwrap_or_default(),
    );
    let is_described = said.has(&["most", "max", "maximum", "many"])
        && said.has(&["return", "show", "list", "result", "page"]);
    let is_of_text = said.and(&parameter.name).has(&[
        "character",
        "char",
        "length",
        "line",
        "depth",
        "token",
        "byte",
        "day",
    ]);
    (parameter.name.words() == ["limit"] || is_described) && !is_of_text
}
