//! Finds out which parameters of a list are its limit, and its offset, page or cursor.

use std::sync::Arc;

use mcprove_base::json;
use mcprove_state::{
    answer::Answer,
    map::{Fill, Next, Paging, Role},
    marker,
    name::Name,
};

use super::Survey;
use crate::{Stop, found::Source, operation::Parameter, walk::Plan};

const LARGE_PAGE: f64 = 100.0;

impl Survey<'_> {
    /// `record` is one of several that the list shows.
    pub(super) async fn find_paging(
        &mut self,
        kind: usize,
        view: usize,
        record: usize,
    ) -> Result<(), Stop> {
        let mut list = self.tracker.map.kinds[kind].uses[view].clone();
        let operation = self.tracker.walk.operation(list.title()).clone();
        let mut plan = self.tracker.aim(&list.call, record).await?;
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
        Ok(())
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
