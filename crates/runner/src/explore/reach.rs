//! Finds, for each operation, a call that gets a real answer.

use std::time::Instant;

use mcprove_base::json;
use mcprove_model::{Effect, Probe, report::SkipCause, transcript::EventKind};

use super::{
    found::{Found, Origin},
    marker,
    operation::{Fill, Operation, Recipe},
    repair::Search,
    story::Story,
};
use crate::probe::Prober;

/// In each round. The first is short, so that every operation has had a turn before any has a long one.
const TRIES: [usize; 4] = [3, 6, 10, 4];
/// In all, for a tool whose calls may cost money.
const FEW_TRIES: usize = 3;
/// A tool that gives the same refusal to this many different calls is not waiting for better arguments.
const SAME_REFUSALS: usize = 4;
/// With this many, time may run out after the first round.
const MANY_OPERATIONS: usize = 20;
const MOST_EXTRAS: usize = 8;

impl Prober<'_> {
    /// Every operation has a turn if there is any time, and further turns get a part of it.
    pub async fn reach(&mut self) {
        let (end, later_turns_end) = (self.deadline, self.share_of_time(3));
        let mut story = Story::new(Probe::Valid);
        let mut order: Vec<usize> = (0..self.map.operations.len()).collect();
        order.sort_by_key(|&index| turn_of(&self.map.operations[index]));
        let mut tried: Vec<Vec<(Recipe, String)>> = vec![Vec::new(); order.len()];
        for &index in &order {
            self.map.operations[index].best_try = Search::new(&self.map, index).recipe;
        }
        self.first_round(&mut story, &order, &mut tried).await;
        for (round, tries) in TRIES.into_iter().enumerate().skip(1) {
            self.deadline = if round == 1 && self.map.operations.len() < MANY_OPERATIONS {
                end
            } else {
                later_turns_end
            };
            for &index in &order {
                if self.map.operations[index].recipe.is_none() && self.has_turn(index, round) {
                    self.search(&mut story, index, tries, &mut tried[index])
                        .await;
                }
                if round == 2
                    && self.map.operations[index].recipe.is_none()
                    && self.has_turn(index, round)
                {
                    self.try_after_others(&mut story, index).await;
                }
            }
        }
        self.deadline = end;
        for index in order {
            self.choose_unsent_fills(index);
        }
        self.note_reach();
    }

    /// If it falls behind, the operations that are left get one call each in other sandboxes.
    async fn first_round(
        &mut self,
        story: &mut Story,
        order: &[usize],
        tried: &mut [Vec<(Recipe, String)>],
    ) {
        let began = Instant::now();
        let mut may_glance_after = self
            .share_of_time(6)
            .filter(|_| order.len() >= MANY_OPERATIONS);
        for (done, &index) in order.iter().enumerate() {
            if may_glance_after.is_some_and(|after| Instant::now() > after) {
                let left = &order[done..];
                let work = began.elapsed() * left.len() as u32 / done.max(1) as u32;
                if Some(Instant::now() + work) > self.share_of_time(2) {
                    may_glance_after = None;
                    if self.glance_at(left, work).await {
                        self.deadline = self.share_of_time(2);
                    }
                }
            }
            if self.map.operations[index].recipe.is_none() && self.has_turn(index, 0) {
                self.search(story, index, TRIES[0], &mut tried[index]).await;
            }
        }
    }

    fn has_turn(&self, index: usize, round: usize) -> bool {
        let operation = &self.map.operations[index];
        let is_hopeless = !operation.has_arguments
            || operation.was_cut_off
            || self.tools[operation.tool].is_broken();
        // One that removes may well accept a name that nothing has, and would then never be given a real one.
        let must_wait = round == 0
            && operation.name.sounds_like_removing()
            && self.map.operations.len() < MANY_OPERATIONS;
        !self.is_out_of_time() && !is_hopeless && !must_wait
    }

    /// `tried` holds the earlier tries with their refusals, which are not sent again.
    async fn search(
        &mut self,
        story: &mut Story,
        index: usize,
        mut tries: usize,
        tried: &mut Vec<(Recipe, String)>,
    ) {
        let operation = self.map.operations[index].clone();
        self.announce(&format!("calling {}", operation.title()));
        if self.tools[operation.tool].open_world {
            tries = tries.min(FEW_TRIES.saturating_sub(tried.len()));
        }
        let mut search = Search::new(&self.map, index);
        self.map.operations[index].best_try = search.recipe.clone();
        let first_fills = search.recipe.fills.clone();
        let mut refusals: Vec<String> = Vec::new();
        while tries > 0 {
            let recipe = search.recipe.clone();
            let (mut sent, mut refusal) = (serde_json::Value::Null, String::new());
            if let Some(plan) = self.plan(story, index, &recipe).await {
                sent = self.arguments_of(story, &plan);
                match tried
                    .iter()
                    .find(|(known, _)| is_same_call(&operation, known, &recipe))
                {
                    Some((_, known)) => refusal = known.clone(),
                    None => {
                        tries -= 1;
                        let Some(call) = self.play(story, &plan).await else {
                            return;
                        };
                        if story.calls[call].is_real {
                            for (at, field) in operation.fields.iter().enumerate() {
                                if recipe.fills[at] != first_fills[at]
                                    && !matches!(recipe.fills[at], Fill::Fresh(_))
                                {
                                    self.map
                                        .worked
                                        .insert(field.label.clone(), recipe.fills[at].clone());
                                }
                            }
                            return self.adopt(story, recipe, call).await;
                        }
                        refusal = story.calls[call].text.clone();
                        tried.push((recipe, refusal.clone()));
                    }
                }
            }
            refusals.push(refusal.clone());
            let is_adamant = refusals.iter().filter(|it| **it == refusal).count()
                >= SAME_REFUSALS + operation.fields.len().min(4);
            if is_adamant
                || self.map.operations[index].was_cut_off
                || !search.repair(&self.map, index, &sent, &refusal)
            {
                return;
            }
        }
    }

    async fn try_after_others(&mut self, story: &mut Story, index: usize) -> Option<()> {
        let mut recipe = self.map.operations[index].best_try.clone();
        let plan = self.plan(story, index, &recipe).await?;
        let mut call = self.play(story, &plan).await?;
        if !story.calls[call].is_real {
            let enabler;
            (enabler, call) = self.seek_enabler(story, &plan).await?;
            recipe.after.push(enabler);
        }
        self.adopt(story, recipe, call).await;
        Some(())
    }

    /// Keeps a recipe that has worked, and learns what its call yields.
    async fn adopt(&mut self, story: &mut Story, recipe: Recipe, call: usize) {
        let plan = story.calls[call].plan.clone();
        let index = plan.operation;
        let is_quiet = self.is_quiet(story, &recipe, call).await;
        let operation = &mut self.map.operations[index];
        (operation.recipe, operation.is_quiet) = (Some(recipe), is_quiet);
        let tool = &mut self.tools[operation.tool];
        tool.good.get_or_insert(story.calls[call].sent.clone());
        // A first call often pays for loading things.
        if tool.is_slow() && !tool.open_world && is_quiet {
            self.play(story, &plan).await;
        }
        self.learn_from(story, call);
        let operation = &self.map.operations[index];
        if is_quiet {
            story.scope.push(call);
        } else if operation.name.sounds_like_making()
            || (self.map.sources(index).is_empty() && !operation.name.sounds_like_removing())
        {
            story.scope.push(call);
            self.look_for_new_thing(story, call).await;
        } else {
            self.look_for_new_thing(story, call).await;
            // It may have used up or removed what it was given.
            story.scope.clear();
        }
    }

    /// A reader that is the first to be called often sets up the store, and so writes just that once.
    async fn writes_each_time(&mut self, story: &mut Story, call: usize) -> bool {
        let writes = |story: &Story, call: usize| {
            story.calls[call]
                .effects
                .iter()
                .any(Effect::is_on_users_data)
        };
        let plan = story.calls[call].plan.clone();
        let operation = &self.map.operations[plan.operation];
        if !writes(story, call) {
            return false;
        }
        if operation.is_read_only
            || !operation.seems_to_read()
            || self.tools[operation.tool].open_world
        {
            return true;
        }
        let again = self.accepted(story, &plan).await;
        again.is_none_or(|again| writes(story, again))
    }

    async fn is_quiet(&mut self, story: &mut Story, recipe: &Recipe, call: usize) -> bool {
        let writes = self.writes_each_time(story, call).await;
        let operation = &self.map.operations[story.calls[call].plan.operation];
        let sends_new_text = operation
            .fields
            .iter()
            .zip(&recipe.fills)
            .any(|(field, fill)| {
                recipe.sends(field)
                    && matches!(fill, Fill::Fresh(_) | Fill::Drawn)
                    && !field.name.is_search()
            });
        if operation.is_read_only || (operation.seems_to_read() && !writes) {
            return true;
        }
        let is_said_to_write = operation.hint("readOnlyHint") == Some(false)
            || operation.name.sounds_like_removing()
            || operation.name.sounds_like_making()
            || operation.name.sounds_like_updating()
            || mcprove_rules::sounds_like_writing(
                operation.action.as_deref().unwrap_or(operation.id()),
            );
        if writes || is_said_to_write || sends_new_text || self.tools[operation.tool].open_world {
            return false;
        }
        let plan = story.calls[call].plan.clone();
        let again = self.accepted(story, &plan).await;
        again.is_some_and(|again| story.calls[again].text == story.calls[call].text)
    }

    fn learn_from(&mut self, story: &Story, call: usize) {
        let played = &story.calls[call];
        let index = played.plan.operation;
        let operation = &self.map.operations[index];
        if operation.name.sounds_like_removing() {
            return;
        }
        let is_link = |sent: &Found| {
            let fills = operation.recipe.iter().flat_map(|recipe| &recipe.fills);
            let mut linked = operation
                .fields
                .iter()
                .zip(fills)
                .filter(|(_, fill)| matches!(fill, Fill::Linked { .. }));
            linked.any(|(field, _)| {
                played
                    .sent
                    .pointer(&field.pointer)
                    .is_some_and(|it| json::plain(it) == json::plain(&sent.value))
                    && (field.name == sent.name
                        || sent.value.is_string()
                            && marker::first_in(json::text(&sent.value)).is_some())
            })
        };
        // What it took from another operation is that one's to offer, and what a reader was sent is no thing.
        let is_own = |found: &&Found| {
            let is_sent_to_reader = operation.is_quiet
                && marker::first_in(json::text(&found.value))
                    .is_some_and(|it| played.sent.to_string().contains(&it));
            !is_link(found) && !is_sent_to_reader
        };
        let is_made = |found: &Found| match (&found.origin, operation.is_quiet) {
            (Origin::Argument(_), is_quiet) => {
                !is_quiet && marker::first_in(json::text(&found.value)).is_some()
            }
            (Origin::Answer(_), true) => found.beside.is_some(),
            (Origin::Answer(_), false) => {
                operation.name.sounds_like_making()
                    || marker::first_in(&played.sent.to_string()).is_some()
            }
        };
        let (made, others): (Vec<Found>, Vec<Found>) = played
            .found
            .iter()
            .filter(is_own)
            .cloned()
            .partition(is_made);
        let name = operation.name.clone();
        self.map.pool.add(index, &name, true, &made);
        self.map.pool.add(index, &name, false, &others);
    }

    /// A list that was empty may now show the new thing, and with it an id that its maker did not give.
    async fn look_for_new_thing(&mut self, story: &mut Story, call: usize) {
        let maker = story.calls[call].plan.operation;
        let markers: Vec<String> = marker::all_in(&story.calls[call].sent.to_string()).collect();
        for index in 0..self.map.operations.len() {
            let operation = &self.map.operations[index];
            let is_related = operation
                .name
                .shares_a_noun_with(&self.map.operations[maker].name)
                || self.map.operations.len() <= 16;
            let is_list = operation.is_quiet
                && operation.filled_by.is_none()
                && !self.tools[operation.tool].is_sparing();
            let Some(recipe) = operation.recipe.clone().filter(|_| {
                is_list && is_related && !markers.is_empty() && !self.map.needs(maker, index)
            }) else {
                continue;
            };
            if let Some(plan) = self.plan(story, index, &recipe).await
                && let Some(listing) = self.accepted(story, &plan).await
                && markers.iter().any(|it| {
                    story.calls[listing].text.to_lowercase().contains(it)
                        && !story.calls[listing].sent.to_string().contains(it)
                })
            {
                self.map.operations[index].filled_by = Some(maker);
                story.scope.push(listing);
                self.learn_from(story, listing);
            }
        }
    }

    /// The pool has grown since a recipe's unsent fields were chosen.
    fn choose_unsent_fills(&mut self, index: usize) {
        let guessed = Search::new(&self.map, index).recipe;
        let Operation {
            fields,
            recipe: Some(recipe),
            ..
        } = &mut self.map.operations[index]
        else {
            return;
        };
        for (at, fill) in guessed.fills.into_iter().enumerate() {
            if !recipe.sends(&fields[at]) {
                recipe.fills[at] = fill;
            }
        }
    }

    /// Finds out which optional parts an operation that writes takes: all together, or else one by one.
    pub(super) async fn learn_extras(&mut self, index: usize) -> Option<()> {
        let (story, operation) = (
            &mut Story::new(Probe::Story),
            self.map.operations[index].clone(),
        );
        let recipe = operation
            .recipe
            .clone()
            .filter(|_| !operation.is_quiet && !self.tools[operation.tool].is_sparing())?;
        let others = operation.other_parts(&recipe);
        let takes_text = |part: &&String| {
            operation
                .fields
                .iter()
                .zip(&recipe.fills)
                .any(|(field, fill)| field.part == **part && matches!(fill, Fill::Fresh(_)))
        };
        (operation.name.sounds_like_making()
            || operation.name.sounds_like_updating()
            || others.iter().any(|it| takes_text(&it)))
        .then_some(())?;
        let singles = others
            .iter()
            .filter(|part| others.len() > 1 && (others.len() <= MOST_EXTRAS || takes_text(part)))
            .take(MOST_EXTRAS)
            .map(|part| vec![part.clone()]);
        for parts in std::iter::once(others.clone())
            .chain(singles)
            .filter(|parts| !parts.is_empty())
        {
            let mut richer = self.map.operations[index].rich_recipe()?;
            richer.parts.extend(parts.clone());
            if !operation.name.sounds_like_making() {
                story.scope.clear();
            }
            if let Some(plan) = self.plan(story, index, &richer).await
                && self.accepted(story, &plan).await.is_some()
            {
                self.map.operations[index].extras.extend(parts.clone());
                if parts == others {
                    break;
                }
            }
        }
        Some(())
    }

    fn note_reach(&mut self) {
        for at in 0..self.tools.len() {
            let mut operations = self
                .map
                .operations
                .iter()
                .filter(|it| it.tool == at)
                .peekable();
            let only_reads = operations.peek().is_some()
                && operations.all(|it| it.is_quiet && it.seems_to_read());
            if self.map.is_sandboxed && only_reads && self.tools[at].writes {
                self.tools[at].writes = false;
                self.recorder().record(
                    0,
                    EventKind::OnlyReads {
                        tool: self.tools[at].id.clone(),
                    },
                );
            }
        }
        for (at, tool) in self.tools.iter().enumerate() {
            if tool.good.is_none() && !tool.is_broken() {
                let (reason, remedy) = if self
                    .map
                    .operations
                    .iter()
                    .any(|it| it.tool == at && !it.has_arguments)
                {
                    (
                        "its inputSchema is too costly to make arguments for",
                        "`arguments` in mcprove.yaml",
                    )
                } else if self.was_cut_off(at) {
                    self.skip_for_want_of_network(&tool.id);
                    continue;
                } else {
                    (
                        "no generated arguments got a real answer",
                        "--verbose to see why, and `arguments` in mcprove.yaml",
                    )
                };
                self.skip(SkipCause::NoAnswer, &tool.id, reason, Some(remedy));
            }
            if let Some(reason) = tool.why_spared() {
                self.skip(SkipCause::Spared, &tool.id, reason, Some("mcprove fuzz"));
            }
        }
    }

    /// Whether a tool got no answer for want of the network.
    pub fn was_cut_off(&self, tool: usize) -> bool {
        self.tools[tool].good.is_none()
            && self
                .map
                .operations
                .iter()
                .any(|it| it.tool == tool && it.was_cut_off)
    }
}

/// Readers that need nothing go first, since their answers hold what others need, and then the makers.
fn turn_of(operation: &Operation) -> (u8, usize) {
    let needed = operation
        .fields
        .iter()
        .filter(|field| field.part.is_empty() && !field.is_set);
    let references = needed
        .clone()
        .filter(|field| field.name.is_identifier())
        .count();
    let rank = match operation.name.sounds_like_removing() {
        true => 4,
        false if operation.seems_to_read() && needed.count() == 0 => 0,
        false if operation.name.sounds_like_making() && !operation.is_read_only => 1,
        false if operation.seems_to_read() && references == 0 => 2,
        false => 3,
    };
    (rank, references)
}

fn is_same_call(operation: &Operation, one: &Recipe, other: &Recipe) -> bool {
    let is_same = |(at, field)| {
        one.sends(field) == other.sends(field)
            && (!one.sends(field) || one.fills.get(at) == other.fills.get(at))
    };
    one.after == other.after
        && operation
            .fields
            .iter()
            .enumerate()
            .all(|(at, field): (usize, _)| is_same((at, field)))
}
