//! Small pages, joined, hold what one large page does, and each record once.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    map::{Field, Fill, Next, Paging},
    marker, pattern,
    store::Sight,
    verdict::Violation,
};

use super::Walker;
use crate::{Stop, server::attempt, walk::Plan};

const FEWEST_RECORDS: usize = 5;
/// With ids of two digits, and a last page that is not full.
const RECORDS: usize = 11;
const LEVEL_RECORDS: usize = 4;
const LARGEST_FIXED_PAGE: usize = 28;
const MOST_PAGES: usize = 14;

/// A list, as one large page gave it.
struct Whole {
    kind: usize,
    step: usize,
    /// One for each of its records that can be told from the others, in order.
    signs: Vec<String>,
    /// The markers of those that have the same dates and numbers.
    level: Vec<String>,
    /// It has no record besides.
    is_all_known: bool,
    /// Otherwise the step gave only the first of its pages.
    is_on_one_page: bool,
    /// All its records stand in one run on one page, and not in groups under headings.
    is_flat: bool,
    /// Of the small pages.
    size: usize,
}

fn shows(sign: &str) -> Claim {
    Claim::Shows(pattern::sign(sign))
}

/// Whether the lines that hold markers follow each other.
fn is_one_run(text: &str) -> bool {
    let lines = text.lines().skip_while(|it| !marker::is_in(it));
    text.lines().count() > FEWEST_RECORDS
        && !lines.skip_while(|it| marker::is_in(it)).any(marker::is_in)
}

impl Walker<'_> {
    pub(super) async fn turn_pages(&mut self, kind: usize, view: usize) -> Result<(), Stop> {
        let Some(Paging { limit, next }) = self.used(kind, view).paging else {
            return Ok(());
        };
        // The pages of a list of owners are counted in those, and are tried with that kind.
        if (self.tracker.map).lists_owners_of(kind, self.kind(kind).uses[view].title()) {
            return Ok(());
        }
        let whole = match limit {
            Some(_) => self.whole_list(kind, view).await?,
            None => self.more_than_a_page(kind, view).await?,
        };
        let (mut plan, mut pages) = (
            self.tracker.walk.steps[whole.step].plan.clone(),
            vec![whole.step],
        );
        if let Some(limit) = limit {
            plan = plan.with(&limit, whole.size);
            pages = vec![self.tracker.walk.look(&plan).await?];
            self.expect_full_page(&whole, pages[0]).await?;
        }
        let Some(next) = next else {
            return Ok(());
        };
        while let Some(following) = self.following(&plan, &next, &pages, whole.size) {
            if pages.len() == MOST_PAGES {
                return self.expect_each_once(&whole, &pages, false).await;
            }
            plan = following;
            pages.push(self.tracker.walk.look(&plan).await?);
            let [last, now] =
                [2, 1].map(|back| &self.tracker.walk.steps[pages[pages.len() - back]].answer);
            let is_empty = match now.is_json() {
                true => now.size() == 0,
                false => marker::is_in(&last.text) && !marker::is_in(&now.text),
            };
            if is_empty || !now.is_real || now.is_like(last) {
                break;
            }
        }
        self.expect_each_once(&whole, &pages, true).await?;
        self.expect_no_gaps(&whole, &pages).await
    }

    /// Each page is one stretch of the whole list, and is not sorted only after it was cut.
    async fn expect_no_gaps(&mut self, whole: &Whole, pages: &[usize]) -> Result<(), Stop> {
        if !whole.is_flat {
            return Ok(());
        }
        let mut rest = &whole.signs[..];
        for &page in pages {
            let held = self.on_page(whole, page);
            let due;
            (due, rest) = rest.split_at(held.len().min(rest.len()));
            let mut from_first = whole
                .signs
                .iter()
                .skip_while(|it| Some(*it) != held.first());
            let has_gap = from_first
                .by_ref()
                .take(held.len())
                .any(|it| !held.contains(it));
            let Some(missing) = due.iter().find(|it| has_gap && !held.contains(it)) else {
                continue;
            };
            let what = "the pages are not in the order of the whole list".to_owned();
            let violation = self
                .paging_violation(whole, "order", what)
                .given_accepted(self.makes_of(whole))
                .then(page, [shows(missing)]);
            return self.expect(Some(whole.kind), violation).await;
        }
        Ok(())
    }

    /// The steps that made its records, all of which must be there to fill the pages.
    fn makes_of(&self, whole: &Whole) -> Vec<usize> {
        let (steps, maker) = (
            &self.tracker.walk.steps,
            self.kind(whole.kind).maker().title(),
        );
        let is_listed =
            |sign: String| whole.signs.contains(&sign) || steps[whole.step].answer.shows(&sign);
        // The store does not follow every record that was made.
        let is_maker = |&at: &usize| {
            let step = &steps[at];
            step.plan.operation == maker
                && step.answer.is_real
                && marker::all_in(&step.sent.to_string()).any(is_listed)
        };
        let records = self.tracker.store.records.iter();
        let own = records.filter(|it| it.signs.iter().any(|it| whole.signs.contains(it)));
        own.map(|it| it.made_at)
            .chain((0..whole.step).filter(is_maker))
            .collect()
    }

    /// That a page holds a record. Those that are level with it may come in any order, so one of them will do.
    fn holds_one_like(&self, whole: &Whole, page: usize, sign: &String) -> Claim {
        let answer = &self.tracker.walk.steps[page].answer;
        if !whole.level.contains(sign) || whole.level.iter().any(|it| answer.shows(it)) {
            return shows(sign);
        }
        Claim::Shows(format!("(?i){}", whole.level.join("|")))
    }

    async fn expect_full_page(&mut self, whole: &Whole, page: usize) -> Result<(), Stop> {
        let held = self.on_page(whole, page);
        let too_many = held
            .get(whole.size)
            .map(|it| Claim::Lacks(pattern::sign(it)));
        let is_from_start = whole.is_all_known && held.first() == whole.signs.first();
        let too_few = is_from_start.then(|| shows(&whole.signs[whole.size - 1]));
        let violation = self.paging_violation(
            whole,
            "limit",
            format!("the first page holds {}", held.len()),
        );
        let violation = violation.given(page, [Claim::Accepted]);
        self.expect(
            Some(whole.kind),
            violation.then(page, too_many.into_iter().chain(too_few)),
        )
        .await
    }

    /// For pages of a fixed size: makes records until the first page cannot hold them all.
    async fn more_than_a_page(&mut self, kind: usize, view: usize) -> Result<Whole, Stop> {
        let bystander = self.bystander(kind).await?;
        for _ in 0..LARGEST_FIXED_PAGE {
            self.tracker
                .make(
                    kind,
                    &self.tracker.rich_recipe(kind),
                    self.shared_scope(kind),
                )
                .await?;
            let mut sights = self.tracker.look(&[], &[bystander]).await?;
            let records = &self.tracker.store.records;
            let is_full =
                |it: &Sight| records[it.record].values.len() >= records[bystander].values.len();
            sights.retain(|it| it.view == view && !records[it.record].may_be_hidden && is_full(it));
            sights.sort_by_key(|it| it.record);
            let shown = sights.iter().filter(|it| it.entry.is_some()).count();
            // With two more, the last page is seldom a full one.
            if shown > 0 && shown + 2 <= sights.len() {
                if sights[0].entry.is_none() {
                    sights.reverse();
                }
                let (step, signs) = (
                    sights[0].step,
                    sights.into_iter().map(|it| it.sign).collect(),
                );
                return Ok(Whole {
                    kind,
                    step,
                    signs,
                    size: shown,
                    level: Vec::new(),
                    is_all_known: false,
                    is_on_one_page: false,
                    is_flat: false,
                });
            }
        }
        Err(Stop::Lacking(self.used(kind, view).call.operation))
    }

    /// Gives more than a page of the records one date and one number, so that an order by those has ties.
    ///
    /// Gives their markers.
    fn make_level(&self, kind: usize, plans: &mut [Plan]) -> Vec<String> {
        let known = self.kind(kind);
        let is_level = |it: &&Field| {
            matches!(it.fill, Fill::Date(_) | Fill::Number) && !known.is_key(&it.name)
        };
        let fields: Vec<&Field> = known.maker().fields.iter().filter(is_level).collect();
        if fields.is_empty() || known.maker().first_text_field().is_none() {
            return Vec::new();
        }
        let (mut markers, first) = (Vec::new(), plans.first().cloned().unwrap_or_default());
        for plan in plans.iter_mut().take(LEVEL_RECORDS) {
            for field in &fields {
                if let Some(value) = first.values.get(&field.parameter) {
                    *plan = plan.with(&field.parameter, value.clone());
                }
            }
            markers.extend(
                plan.values
                    .values()
                    .filter_map(|it| marker::first_in(it.as_str()?)),
            );
        }
        markers
    }

    async fn whole_list(&mut self, kind: usize, view: usize) -> Result<Whole, Stop> {
        let bystander = self.bystander(kind).await?;
        let is_listed = |it: &Sight| it.view == view && it.entry.is_some();
        let listed = self.tracker.look(&[], &[bystander]).await?;
        let (recipe, mut plans) = (self.tracker.rich_recipe(kind), Vec::new());
        for _ in listed.into_iter().filter(is_listed).count()..RECORDS {
            let mut scope = self.shared_scope(kind);
            plans.extend(attempt(self.tracker.walk.plan(&recipe, &mut scope).await)?);
        }
        let level = self.make_level(kind, &mut plans);
        // Texts and dates rise in the order of their planning, so a sorted list is now not in that of their making.
        let (early, late) = plans.split_at(plans.len() / 2);
        for plan in late.iter().rev().chain(early) {
            match attempt(self.tracker.walk.accepted(plan).await)? {
                Some(step) => drop(self.tracker.note_made(kind, step, &[]).await?),
                None => drop(attempt(
                    self.tracker
                        .make(kind, &recipe, self.shared_scope(kind))
                        .await,
                )?),
            }
        }
        let mut ours: Vec<Sight> = self
            .tracker
            .look(&[], &[bystander])
            .await?
            .into_iter()
            .filter(is_listed)
            .collect();
        ours.sort_by_key(|it| it.answer.text.to_lowercase().find(&it.sign));
        if ours.len() < FEWEST_RECORDS {
            return Err(Stop::Lacking(self.used(kind, view).call.operation));
        }
        let (step, answer) = (ours[0].step, ours[0].answer.clone());
        let items = answer.item_signs().filter(|it| it.len() >= ours.len());
        Ok(Whole {
            level,
            is_all_known: items.is_some(),
            is_on_one_page: true,
            is_flat: items.is_some() || is_one_run(&answer.text),
            size: items
                .as_ref()
                .map_or(0, |it| it.len() / 8)
                .max(if ours.len() < RECORDS { 2 } else { 3 }),
            signs: items.unwrap_or(ours.into_iter().map(|it| it.sign).collect()),
            kind,
            step,
        })
    }

    fn on_page(&self, whole: &Whole, page: usize) -> Vec<String> {
        let answer = &self.tracker.walk.steps[page].answer;
        whole
            .signs
            .iter()
            .filter(|it| answer.shows(it))
            .cloned()
            .collect()
    }

    fn paging_violation(&self, whole: &Whole, cause: &'static str, what: String) -> Violation {
        let title = &self.tracker.walk.steps[whole.step].plan.operation;
        if !whole.is_on_one_page {
            return Violation::new(Fault::Paging, title, cause, what);
        }
        let violation = Violation::new(
            Fault::Paging,
            title,
            cause,
            format!("with a limit of {}, {what}", whole.size),
        );
        violation.given(whole.step, whole.signs.iter().map(|it| shows(it)))
    }

    async fn expect_each_once(
        &mut self,
        whole: &Whole,
        pages: &[usize],
        are_all: bool,
    ) -> Result<(), Stop> {
        let (name, mut latest) = (self.kind(whole.kind).name.clone(), pages[0]);
        for sign in &whole.signs {
            let holding = pages
                .iter()
                .copied()
                .filter(|&it| self.tracker.walk.steps[it].answer.shows(sign));
            let violation = match holding.collect::<Vec<_>>()[..] {
                [] if are_all => {
                    let is_full = self.on_page(whole, latest).len() >= whole.size;
                    let due = pages
                        .iter()
                        .copied()
                        .find(|&it| is_full && it > latest)
                        .unwrap_or(latest);
                    let skipped = self.paging_violation(
                        whole,
                        "pages",
                        format!("one {name} that is there stands on no page"),
                    );
                    let makes = self.makes_of(whole);
                    let earlier = pages.iter().filter(|&&it| it < due).chain(&makes);
                    skipped
                        .given_accepted(earlier.copied())
                        .then(due, [self.holds_one_like(whole, due, sign)])
                }
                [] => continue,
                [only] => {
                    latest = only;
                    self.tally.note_held(Some(whole.kind), Fault::Paging);
                    continue;
                }
                [first, second, ..] => self
                    .paging_violation(whole, "pages", format!("one {name} stands on two pages"))
                    .given(first, [shows(sign)])
                    .then(second, [Claim::Lacks(pattern::sign(sign))]),
            };
            return self.expect(Some(whole.kind), violation).await;
        }
        Ok(())
    }

    /// The call for the page after these, if the server offers one.
    pub(super) fn following(
        &mut self,
        plan: &Plan,
        next: &Next,
        pages: &[usize],
        size: usize,
    ) -> Option<Plan> {
        let last = *pages.last()?;
        match next {
            Next::Offset { parameter } => Some(plan.with(parameter, pages.len() * size)),
            Next::Page { parameter, first } => {
                Some(plan.with(parameter, first + pages.len() as u64))
            }
            Next::Cursor { parameter, take } => {
                let found = self.tracker.walk.steps[last]
                    .found()
                    .iter()
                    .rfind(|it| it.key == *take)?
                    .clone();
                let mut plan = plan.with(parameter, self.tracker.walk.refer_to(last, &found));
                plan.needs.push(last);
                Some(plan)
            }
        }
    }
}
