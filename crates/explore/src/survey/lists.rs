//! Finds out which lists show everything, how they are filtered, and what counts records.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use mcprove_state::{
    answer::Answer,
    entry::{Entry, Layout},
    habits::Habit,
    map::{Field, Fill, Origin, Recipe, Role, Use},
    marker,
    name::Name,
};
use serde_json::Value;

use super::{Survey, field_of};
use crate::{Operation, Stop, operation::Parameter, server::attempt, walk::Plan};

/// Enough for three pages of two.
const RECORDS: usize = 5;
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

    pub(super) async fn answer_to(&mut self, plan: &Plan) -> Result<Option<Arc<Answer>>, Stop> {
        let step = attempt(self.tracker.walk.look(plan).await)?;
        Ok(step
            .map(|it| self.tracker.walk.steps[it].answer.clone())
            .filter(|it| it.is_real))
    }

    async fn study_list(
        &mut self,
        kind: usize,
        view: usize,
        records: &[usize],
    ) -> Result<(), Stop> {
        self.find_paging(kind, view, records[0]).await?;
        let list = &self.tracker.map.kinds[kind].uses[view];
        let operation = self.tracker.walk.operation(list.title()).clone();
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
}
