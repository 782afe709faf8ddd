//! Makes the map. Names only choose what to try first: a marker is written, and the views decide.

mod aims;
mod experiment;
mod fate;
mod links;
mod lists;
mod paging;
mod views;
mod writers;

use std::collections::{HashSet, VecDeque};

use mcprove_model::{ItemKind, Probe, tested::Unfollowed};
use mcprove_schema::words;
use mcprove_state::{
    habits::Habit,
    map::{Field, Fill, Kind, Map, Origin, Recipe, Role, Use},
    name::Name,
    store::Sight,
};

use crate::{
    Explorer, Operation, Server, Standing, Stop,
    operation::Parameter,
    server::attempt,
    tracker::Tracker,
    walk::{Scope, Walk},
};

/// Of a maker's parameters that are tried one by one.
const MOST_FIELDS: usize = 12;

struct Survey<'w> {
    tracker: Tracker<'w>,
    /// Ways of calling that may make records, each with the name of what it adds, if that is known.
    makers: VecDeque<(Recipe, Option<String>)>,
    /// Each operation and parameter that has been seen to name a record.
    keys: HashSet<(String, String)>,
    /// The operations that are not known to read, but were seen to leave a record alone.
    harmless: HashSet<String>,
}

impl Explorer {
    /// The user's map, or else the one that this finds, within a part of the time.
    pub async fn survey(&mut self, server: &mut dyn Server, parts_of_time: u32) -> Map {
        if let Some(map) = &self.map {
            return map.clone();
        }
        let mut makers = self.titles(Operation::may_make);
        makers.sort_by_key(|it| {
            (
                self.chain(it).len(),
                !self.operation(it).name.sounds_like_making(),
            )
        });
        let makers = makers
            .iter()
            .map(|it| (self.best_recipe(it), None))
            .collect();
        let mut survey = Survey {
            tracker: Tracker::new(Walk::new(self, server, Probe::Story), Map::default()),
            keys: HashSet::new(),
            harmless: HashSet::new(),
            makers,
        };
        survey.run(parts_of_time).await;
        let mut map = survey.tracker.map;
        for kind in &mut map.kinds {
            kind.uses.retain(|it| {
                it.known_from != Origin::Wording || !self.operation(it.title()).is_role_guessed
            });
        }
        self.map = Some(map.clone());
        map
    }

    /// The values that would tell a parameter's value from all others, the likeliest first.
    fn novel_fills(&self, operation: &Operation, parameter: &Parameter) -> Vec<Fill> {
        if !parameter.is_open() || parameter.name.is_process_id() {
            return Vec::new();
        }
        let guesses = self.guesses(operation, parameter);
        let is_reference = matches!(guesses[0], Fill::Link { .. }) && parameter.is_identifier();
        if is_reference {
            return guesses[..1].to_vec();
        }
        if parameter.sample.is_number() {
            return if parameter.is_identifier() {
                Vec::new()
            } else {
                vec![Fill::Number]
            };
        }
        let is_dated = guesses.iter().take(3).any(|it| matches!(it, Fill::Date(_)));
        let mut novel = guesses;
        novel.retain(|it| {
            matches!(it, Fill::Text(_) | Fill::Drawn) || (is_dated && matches!(it, Fill::Date(_)))
        });
        if novel.is_empty() && parameter.schema.get("pattern").is_some() {
            novel.push(Fill::Drawn);
        }
        novel.truncate(3);
        novel
    }
}

impl Operation {
    fn may_make(&self) -> bool {
        self.kind == ItemKind::Tool
            && self.has_worked()
            && !self.only_reads()
            && !self.name.sounds_like_removing()
            && self.parameters.iter().any(Parameter::is_text)
    }
}

fn field_of(parameter: &Parameter, name: &str, fill: Fill, known_from: Origin) -> Field {
    Field {
        name: name.to_owned(),
        parameter: parameter.pointer.clone(),
        default: parameter.schema["default"].clone(),
        fill,
        known_from,
    }
}

impl Survey<'_> {
    async fn run(&mut self, parts_of_time: u32) {
        let (end, share) = (
            self.tracker.walk.until,
            self.tracker.walk.share_of_time(parts_of_time),
        );
        while let Some((recipe, name)) = self.makers.pop_front() {
            let title = recipe.operation.clone();
            let is_placed = |it: &Use| it.title() == title && it.role != Role::Move;
            if name.is_none()
                && self
                    .tracker
                    .map
                    .kinds
                    .iter()
                    .flat_map(|it| &it.uses)
                    .any(is_placed)
            {
                continue;
            }
            // One kind is worth finishing, however long it takes.
            self.tracker.walk.until = if self.tracker.map.kinds.is_empty() {
                end
            } else {
                share
            };
            self.tracker
                .walk
                .server
                .announce(&format!("following what {title} stores"));
            let count = self.tracker.map.kinds.len();
            // Its links may have been put right since it was queued.
            let recipe = if name.is_some() {
                recipe
            } else {
                self.tracker.walk.explorer.best_recipe(&title)
            };
            let outcome = match self.tracker.walk.standing(&title) {
                Standing::Free | Standing::Slow => self
                    .follow(recipe, name)
                    .await
                    .map_err(|it| self.recover(it)),
                Standing::Costly => {
                    Err("it may reach outside, where calls can cost money".to_owned())
                }
                Standing::Broken => Err("it hangs, or keeps crashing".to_owned()),
            };
            let has_views = self
                .tracker
                .map
                .kinds
                .get(count)
                .is_some_and(|it| it.views().next().is_some());
            if !has_views {
                self.tracker.map.kinds.truncate(count);
                self.tracker.store.forget_kind(count);
                let operation = self.tracker.walk.operation(&title);
                let uses = self.tracker.map.kinds.iter().flat_map(|it| &it.uses);
                let is_known = uses.into_iter().any(|it| it.title() == title);
                if (operation.name.sounds_like_making() || outcome.is_err()) && !is_known {
                    let reason = outcome
                        .err()
                        .unwrap_or("no view shows what it is sent".to_owned());
                    self.tracker.map.unfollowed.push(Unfollowed {
                        operation: title,
                        reason,
                        is_for_lack_of_time: self.tracker.walk.is_out_of_time(),
                    });
                }
            }
        }
        for kind in 0..self.tracker.map.kinds.len() {
            self.note_promised_removals(kind);
            if let Err(stop) = self.find_lists_that_need_parts(kind).await {
                self.recover(stop);
            }
        }
    }

    /// As in "deletes a list and its items".
    fn note_promised_removals(&mut self, kind: usize) {
        let map = &mut self.tracker.map;
        let parts: Vec<String> = map
            .children_of(kind)
            .map(|it| map.kinds[it].name.clone())
            .collect();
        for used in map.kinds[kind]
            .uses
            .iter_mut()
            .filter(|it| it.role == Role::Remove && !it.has(Habit::KeepsParts))
        {
            let said = Name::of(
                self.tracker
                    .walk
                    .explorer
                    .operation(used.title())
                    .description(),
            );
            used.also_removes = parts
                .iter()
                .filter(|it| said.holds(Name::of(it).last()))
                .cloned()
                .collect();
        }
    }

    fn recover(&mut self, stop: Stop) -> String {
        if stop == Stop::NoAnswer {
            self.tracker.forget();
        }
        stop.reason()
    }

    /// Adds a kind for what a recipe makes. It has no views if nothing shows that.
    async fn follow(&mut self, recipe: Recipe, name: Option<String>) -> Result<(), Stop> {
        let recipe = self.without_false_links(recipe, "").await?;
        let maker = self.maker_with_fields(recipe).await?;
        let has_sign = |it: &Field| matches!(it.fill, Fill::Text(_) | Fill::Date(_) | Fill::Drawn);
        if !maker.fields.iter().any(has_sign) {
            return Ok(());
        }
        let kinds = &self.tracker.map.kinds;
        let is_linked = |kind: &&Kind| {
            let source =
                |from: &str| from == kind.maker().title() || Some(from) == kind.id_from.as_deref();
            maker.call.links().any(|(_, from, _)| source(from))
        };
        let name = name.unwrap_or_else(|| self.name_of_what_is_made(maker.title()));
        let is_taken = kinds.iter().any(|it| it.name == name);
        let kind = kinds.len();
        self.tracker.map.kinds.push(Kind {
            name: if is_taken {
                format!("{name} of {}", maker.title())
            } else {
                name
            },
            parent: kinds.iter().find(is_linked).map(|it| it.name.clone()),
            id_from: None,
            uses: vec![maker],
        });
        let rich = self.tracker.rich_recipe(kind);
        let first = self.tracker.make(kind, &rich, Scope::new()).await?;
        let second = match attempt(self.make_beside(first, &rich).await)? {
            Some(second) => second,
            None => {
                self.tracker.solitary.insert(kind);
                self.make_beside(first, &rich).await?
            }
        };
        let records = self.find_views(kind, [first, second]).await?;
        let seen = self.tracker.look(&records[..1], &[]).await?;
        let is_kept = |it: &Sight| it.record == records[0] && it.entry.is_some();
        // Each call may only set one and the same thing.
        if !seen.is_empty() && !seen.iter().any(is_kept) {
            self.tracker.map.kinds[kind].uses.truncate(1);
            return Ok(());
        }
        self.find_writers(kind, records[1]).await?;
        self.study_lists(kind).await
    }

    fn name_of_what_is_made(&self, maker: &str) -> String {
        let explorer = &self.tracker.walk.explorer;
        let maker = explorer.operation(maker);
        let mut nouns: Vec<&str> = maker.name.nouns().map(String::as_str).collect();
        let others = explorer.operations.iter().filter(|it| it.id != maker.id);
        let is_shared = |noun: &&str| others.clone().any(|it| it.name.holds(noun));
        // A verb that we do not know is a word that no other tool has, or else most likely the first.
        if nouns.len() > 1 && !Name::of(&maker.title).has_verb() {
            nouns.remove(nouns.iter().position(|it| !is_shared(it)).unwrap_or(0));
        }
        match nouns.is_empty() {
            true => "record".to_owned(),
            false => nouns.join(" "),
        }
    }

    async fn make_beside(&mut self, sibling: usize, recipe: &Recipe) -> Result<usize, Stop> {
        let (kind, scope) = (
            self.tracker.store.records[sibling].kind,
            self.tracker.scope_beside(sibling),
        );
        self.tracker.make(kind, recipe, scope).await
    }

    /// A change that also adds a part may set what its owner was made with. Gives those parameters.
    fn fields_set_in_owner(&self, title: &str) -> Vec<String> {
        let mut parameters = Vec::new();
        for kind in &self.tracker.map.kinds {
            let changes = kind
                .with_role(Role::Change)
                .filter(|(_, it)| it.title() == title);
            let fields = changes.flat_map(|(_, it)| &it.fields);
            let own =
                fields.filter(|field| kind.maker().fields.iter().any(|it| it.name == field.name));
            parameters.extend(own.map(|it| it.parameter.clone()));
        }
        parameters
    }

    /// Finds out which parameters take values that tell records apart: all together, or else each alone.
    async fn maker_with_fields(&mut self, mut least: Recipe) -> Result<Use, Stop> {
        let of_owner = self.fields_set_in_owner(&least.operation);
        let walk = &mut self.tracker.walk;
        let operation = walk.operation(&least.operation).clone();
        let is_link =
            |it: &Parameter| matches!(least.arguments.get(&it.pointer), Some(Fill::Link { .. }));
        let parameters = operation
            .parameters
            .iter()
            .filter(|it| !of_owner.contains(&it.pointer));
        let parameters: Vec<&Parameter> = parameters
            .filter(|it| !it.is_set && !is_link(it) && !operation.is_for_other_actions(it))
            .collect();
        let mut wanted: Vec<(&Parameter, Vec<Fill>)> = Vec::new();
        for parameter in &parameters {
            let sent = least.arguments.get(&parameter.pointer);
            // A short time to live would take the record away.
            if matches!(sent, Some(Fill::Value(_)))
                || (sent.is_none() && !words::is_duration(&parameter.label))
            {
                wanted.push((parameter, walk.explorer.novel_fills(&operation, parameter)));
            }
        }
        wanted.retain(|(_, fills)| !fills.is_empty());
        wanted.truncate(MOST_FIELDS);
        let all = wanted.iter().fold(least.clone(), |recipe, (it, fills)| {
            walk.explorer.with_part(&recipe, it, fills[0].clone())
        });
        let mut rich = least.clone();
        if wanted.is_empty() || walk.accepts(&all).await? {
            rich = all;
        } else {
            for (parameter, fills) in &wanted {
                for fill in fills {
                    let richer = walk.explorer.with_part(&rich, parameter, fill.clone());
                    if walk.accepts(&richer).await? {
                        rich = richer;
                        break;
                    }
                }
            }
        }
        for (pointer, fill) in &mut least.arguments {
            *fill = rich.arguments[pointer].clone();
        }
        let mut maker = Use::new(Role::Make, least, operation.habits());
        for parameter in parameters {
            let is_common = !parameter.is_open() || parameter.sample.is_number();
            let unsent = is_common.then(|| Fill::Value(parameter.sample.clone()));
            let is_taken = maker.fields.iter().any(|it| it.name == parameter.label);
            let name = if is_taken {
                mcprove_base::json::dotted(&parameter.pointer)
            } else {
                parameter.label.clone()
            };
            let fill = rich.arguments.get(&parameter.pointer).cloned().or(unsent);
            maker
                .fields
                .extend(fill.map(|it| field_of(parameter, &name, it, Origin::Experiment)));
        }
        Ok(maker)
    }
}
