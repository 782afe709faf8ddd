//! What must hold of an accepted write, whatever it is for.

use mcprove_base::{json, text};
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    answer::Answer,
    facts::{Difference, Fact},
    habits::Habit,
    map::{self, Fill, Kind, Role},
    marker, pattern,
    verdict::Violation,
};

use super::{
    Stage,
    repertoire::Write,
    scene::{Looks, Picture, Question, Scene, Turn},
};
use crate::{Stop, operation::Parameter, walk::Plan, walker::Walker};

/// Of the values that a call was sent or answered.
const MOST_KEYS: usize = 2;
/// Unlike any id or count in a scene.
const AMOUNTS: [f64; 2] = [73.0, 86.0];

fn labels_of<'a>(answer: &'a Answer, owner: &Option<String>) -> Vec<&'a str> {
    let own = answer.facts().iter().filter(|it| it.owner == *owner);
    own.map(|it| it.cell.label.as_str()).collect()
}

impl Walker<'_> {
    fn markers_sent(&self, step: usize) -> Vec<String> {
        marker::all_in(&self.tracker.walk.steps[step].sent.to_string()).collect()
    }

    /// A write has made a copy if it left a record alone, and gave a key by which that one's text is read too.
    pub(super) async fn watch_for_copy(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let sent = self.markers_sent(turn.step);
        for looks in turn.looks() {
            let (walk, question) = (&self.tracker.walk, &scene.questions[looks.question]);
            let (asked, original) = (
                walk.steps[looks.after].plan.clone(),
                self.answer(looks.after),
            );
            let is_named = |it: &usize| walk.steps[turn.step].plan.needs.contains(it);
            let [(pointer, _, take)] = question.reader.links().collect::<Vec<_>>()[..] else {
                continue;
            };
            if !asked.needs.iter().all(is_named)
                || !self.differences(looks).is_empty()
                || question.of_copy.is_some()
            {
                continue;
            }
            let (pointer, own) = (
                pointer.to_owned(),
                json::plain(&walk.value_in(&asked, pointer)).into_owned(),
            );
            let mut keys = walk.steps[turn.step].found().to_vec();
            keys.retain(|it| {
                json::plain(&it.value) != own
                    && (it.key == take || it.name.is_identifier_or_label())
            });
            keys.sort_by_key(|it| it.key != take);
            let reader = question.reader.clone();
            for key in keys.iter().take(MOST_KEYS) {
                let plan = Plan {
                    needs: vec![turn.step],
                    ..asked.with(&pointer, self.tracker.walk.refer_to(turn.step, key))
                };
                let look = self.tracker.walk.look(&plan).await?;
                let copy = self.answer(look);
                let is_taken_over = |it: &Fact| {
                    let mut copied = copy.facts().iter();
                    it.marker().is_some_and(|it| !sent.contains(&it))
                        && copied.any(|other| other.cell == it.cell)
                };
                // The copy of a record with no parts yet may show nothing of it.
                let is_known =
                    stage.copiers.get(&self.title_at(turn.step)) == Some(&key.key) && copy.is_real;
                if (is_known || original.facts().iter().any(is_taken_over))
                    && !copy.is_like(&original)
                {
                    stage
                        .copiers
                        .insert(self.title_at(turn.step), key.key.clone());
                    scene.questions.push(Question {
                        scope: asked.needs.clone(),
                        of_copy: Some(plan),
                        is_over: false,
                        reader,
                    });
                    break;
                }
            }
        }
        Ok(())
    }

    /// What the original is given later does not show in its copy.
    pub(super) async fn expect_copies_apart(
        &mut self,
        scene: &Scene,
        turn: &Turn,
    ) -> Result<(), Stop> {
        for looks in turn.looks() {
            let Some(plan) = &scene.questions[looks.question].of_copy else {
                continue;
            };
            let (before, after) = (self.answer(looks.before), self.answer(looks.after));
            // A text that takes the place of another may be that of a record which both point to.
            let has_lost_none = marker::all_in(&before.text).all(|it| after.shows(&it));
            let needs = &self.tracker.walk.steps[turn.step].plan.needs;
            let is_about_original = scene.questions[looks.question]
                .scope
                .iter()
                .all(|it| needs.contains(it));
            let is_copying = self.title_at(turn.step) == self.title_at(plan.needs[0]);
            let new = marker::all_in(&after.text).find(|it| !before.shows(it));
            let given = new
                .filter(|_| has_lost_none)
                .map(|it| Claim::Lacks(pattern::sign(&it)));
            // A number may be a total over both.
            let own = before.facts().iter().find_map(|it| it.owner.clone());
            let is_state = |it: &&Difference| {
                it.sides().is_some_and(|(was, now)| {
                    was.owner == own
                        && [was, now].iter().all(|it| {
                            it.is_repeatable() && it.marker().is_none() && it.amount().is_none()
                        })
                })
            };
            let differences = self.differences(looks);
            let claim = given.or(differences
                .iter()
                .find(is_state)
                .map(Difference::is_as_it_was));
            let Some(claim) = claim.filter(|_| is_about_original && !is_copying) else {
                continue;
            };
            let message = format!(
                "the copy shares its parts with the original: {} shows it with what {} gave only to the original",
                plan.operation,
                self.title_at(turn.step),
            );
            let violation = Violation::new(
                Fault::Update,
                &self.title_at(plan.needs[0]),
                "shared",
                message,
            )
            .given_accepted([turn.step, looks.after])
            .given(looks.before, [claim.clone()])
            .then(looks.after, [claim]);
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }

    /// After a change of a record's text, even of its key, a question about it still shows all else that it did.
    pub(super) async fn expect_others_kept(
        &mut self,
        scene: &Scene,
        write: &Write,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let Some((kind, used)) = write
            .known_as
            .as_ref()
            .filter(|_| write.fields().next().is_some())
        else {
            return Ok(());
        };
        let is_text_only = write.fields().all(|it| matches!(it.fill, Fill::Text(_)));
        let record = scene
            .cast
            .get(kind)
            .map(|&it| self.tracker.store.records[it].clone());
        let Some(record) = record.filter(|_| is_text_only && !used.has(Habit::ReplacesWhole))
        else {
            return Ok(());
        };
        // Only a maker's text is sure to be another record's, and no field of this one.
        let others = self
            .tracker
            .store
            .records
            .iter()
            .filter(|it| it.kind != *kind);
        let others: Vec<_> = others
            .flat_map(|it| it.signs.iter().map(|sign| (it.kind, sign.clone())))
            .collect();
        for looks in turn.looks() {
            let (before, after) = (self.answer(looks.before), self.answer(looks.after));
            let is_lost = |(part, it): &&(usize, String)| {
                // What was appended to a text goes with that.
                let has_one_field = matches!(&self.kind(*part).maker().fields[..], [own] if write.fields().any(|it| it.name == own.name && !self.kind(*kind).is_key(&it.name)));
                let is_appended = has_one_field
                    || record
                        .signs
                        .iter()
                        .any(|old| marker::runs_on(&before.text, old, it));
                marker::is_in(it) && before.shows(it) && !after.shows(it) && !is_appended
            };
            let is_about_it = scene.questions[looks.question]
                .scope
                .contains(&record.made_at);
            let Some((part, sign)) = others
                .iter()
                .find(is_lost)
                .filter(|_| is_about_it && after.is_real)
            else {
                continue;
            };
            let message = format!(
                "after {} gave the {} new text, {} no longer shows its {}",
                write.title(),
                self.kind(*kind).name,
                self.title_at(looks.after),
                self.kind(*part).name,
            );
            let shown = [Claim::Shows(pattern::sign(sign))];
            let joined = before
                .facts()
                .iter()
                .find(|it| it.marker().as_ref() == Some(sign));
            let violation = Violation::new(Fault::Update, write.title(), "parts", message)
                .given_accepted(
                    joined
                        .into_iter()
                        .flat_map(|it| self.causes(scene, looks.question, it)),
                )
                .given_accepted([turn.step, looks.after])
                .given(looks.before, shown.clone());
            self.expect_in_scene(violation.then(looks.after, shown))
                .await?;
        }
        Ok(())
    }

    /// Once one view has a record's new key in place of its old one, no other still names it by the old.
    pub(super) async fn expect_old_key_gone(
        &mut self,
        scene: &Scene,
        write: &Write,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let Some(kind) = write.kind_with(Role::Change) else {
            return Ok(());
        };
        let (maker, sent) = (
            self.kind(kind).maker(),
            &self.tracker.walk.steps[turn.step].sent,
        );
        let marker_at = |pointer: &str| marker::first_in(json::text(sent.pointer(pointer)?));
        let renaming = write.fields().find_map(|field| {
            let own = maker.fields.iter().find(|it| it.name == field.name)?;
            let mut links = write.recipe.taken_from(maker.title());
            let (key, _) = links.find(|(_, take)| *take == map::sent(&own.parameter))?;
            marker_at(key).zip(marker_at(&field.parameter))
        });
        let Some((old, new)) = renaming else {
            return Ok(());
        };
        let shows = |looks: &Looks| [&old, &new].map(|it| self.answer(looks.after).shows(it));
        let all = turn.looks();
        let stale = all
            .iter()
            .find(|it| self.answer(it.after).is_real && shows(it) == [true, false]);
        let Some((fresh, stale)) = all.iter().find(|it| shows(it) == [false, true]).zip(stale)
        else {
            return Ok(());
        };
        let message = format!(
            "after {} renamed the {}, {} still names it by a key that nothing has",
            write.title(),
            self.kind(kind).name,
            self.title_at(stale.after),
        );
        let answer = self.answer(stale.after);
        let naming = answer
            .facts()
            .iter()
            .filter(|it| it.marker().as_ref() == Some(&old));
        let violation = Violation::new(Fault::Views, write.title(), "stale", message)
            .given_accepted(naming.flat_map(|it| self.causes(scene, stale.question, it)))
            .given_accepted([turn.step, stale.after])
            .given(fresh.after, [Claim::Lacks(pattern::sign(&old))]);
        self.expect_in_scene(violation.then(stale.after, [Claim::Lacks(pattern::sign(&old))]))
            .await
    }

    /// A call that is sent only a key, and answers with the record in a new state, has put it in that state.
    pub(super) async fn expect_answer_kept(
        &mut self,
        scene: &Scene,
        write: &Write,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(write.title());
        let is_sent_only_keys = write.recipe.links().count() == write.recipe.arguments.len();
        if !is_sent_only_keys || operation.seems_to_read() || self.has_changed(turn) {
            return Ok(());
        }
        let own = self.answer(turn.step);
        for looks in turn.looks() {
            if !self
                .tracker
                .walk
                .operation(&self.title_at(looks.after))
                .only_reads()
            {
                continue;
            }
            let shown = self.answer(looks.after);
            let is_same_record = |it: &Difference| {
                let Some((said, kept)) = it.sides() else {
                    return false;
                };
                let labels = labels_of(&own, &said.owner);
                said.is_repeatable()
                    && said.cell.lead.is_some()
                    && own.in_place_of(said).is_some()
                    && labels.len() > 2
                    && labels == labels_of(&shown, &kept.owner)
            };
            let differences = own.differences(&shown);
            let Some((said, kept)) = differences
                .iter()
                .find(|it| is_same_record(it))
                .and_then(Difference::sides)
            else {
                continue;
            };
            // A sentence about the record is no copy of it.
            if differences.iter().any(|it| {
                it.fact().owner == said.owner
                    && it.fact().amount().is_none()
                    && !shown.is_json()
                    && !it.fact().is_in_place_of(said)
            }) {
                continue;
            }
            let message = format!(
                "its own answer shows {}, but {} still shows {}",
                said.labelled(),
                self.title_at(looks.after),
                text::quote(&kept.cell.value),
            );
            let violation = Violation::new(Fault::Update, write.title(), "stale", message)
                .given_accepted(self.causes(scene, looks.question, kept))
                .given(turn.step, [Claim::Accepted, said.is_shown()])
                .then(
                    looks.after,
                    [Claim::Shows(kept.pattern_with(&said.cell.value))],
                );
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }

    /// A number that the first of three like calls left alone is not twice and three times itself after the others.
    pub(super) async fn expect_nothing_multiplied(
        &mut self,
        scene: &Scene,
        turns: &[Turn],
    ) -> Result<(), Stop> {
        let [first, second, third] = turns else {
            return Ok(());
        };
        for looks in second.looks() {
            let amount_in = |picture: &Picture, fact: &Fact| {
                let answer = self.answer(*picture.get(&looks.question)?);
                answer.in_place_of(fact)?.amount()
            };
            let differences = self.differences(looks);
            let is_multiplied = |it: &&Difference| {
                let course = [&first.before, &first.after, &second.after, &third.after];
                let number = it.fact().amount().filter(|it| *it >= 1.0);
                number.is_some_and(|number| {
                    course.map(|picture| amount_in(picture, it.fact()))
                        == [1.0, 1.0, 2.0, 3.0].map(|it| Some(it * number))
                })
            };
            let Some(difference) = differences.iter().find(is_multiplied) else {
                continue;
            };
            let message = format!(
                "one call of {} leaves a number alone, but each further one multiplies it: it {}",
                self.title_at(first.step),
                difference.told(),
            );
            let violation =
                Violation::new(Fault::Views, &self.title_at(looks.after), "count", message)
                    .given_accepted([first.step, second.step]);
            self.expect_in_scene(self.then_as_before(violation, scene, looks, difference))
                .await?;
        }
        Ok(())
    }

    /// A list of records does not come to show one twice, with its id and all else alike.
    pub(super) async fn expect_each_listed_once(
        &mut self,
        scene: &Scene,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let all = turn.looks();
        for (looks, (&kind, &record)) in all
            .iter()
            .flat_map(|it| scene.cast.iter().map(move |cast| (*it, cast)))
        {
            let (before, after, title) = (
                self.answer(looks.before),
                self.answer(looks.after),
                self.title_at(looks.after),
            );
            let lists_it = |kind: &Kind| {
                kind.with_role(Role::List)
                    .any(|(_, it)| it.title() == title)
            };
            let kinds = self.tracker.map.kinds.iter();
            if !lists_it(self.kind(kind)) || kinds.filter(|it| lists_it(it)).count() > 1 {
                continue;
            }
            let (texts, ids): (Vec<String>, Vec<String>) = self
                .names_of(record)
                .into_iter()
                .partition(|it| marker::is_in(it));
            let row: Vec<&Fact> = after
                .facts()
                .iter()
                .filter(|it| it.owner.as_ref().is_some_and(|it| texts.contains(it)))
                .collect();
            let is_doubled = |fact: &&Fact| row.iter().filter(|it| it.is_same(fact)).count() > 1;
            let has_id = row.iter().any(|it| ids.contains(&it.cell.value));
            let sign = texts
                .iter()
                .find(|it| before.shows(it) && after.times(it) > before.times(it));
            let Some(sign) = sign.filter(|_| has_id && row.iter().all(is_doubled)) else {
                continue;
            };
            let message = format!(
                "after a second call of {}, it shows one {} twice",
                self.title_at(turn.step),
                self.kind(kind).name
            );
            let once = [Claim::Lacks(pattern::times(sign, before.times(sign) + 1))];
            let alike = scene
                .turns
                .iter()
                .filter(|it| self.title_at(it.step) == self.title_at(turn.step));
            let violation = Violation::new(Fault::Views, &title, "twice", message)
                .given_accepted(alike.map(|it| it.step).filter(|&it| it <= turn.step))
                .given(looks.before, once.clone());
            self.expect_in_scene(violation.then(looks.after, once))
                .await?;
        }
        Ok(())
    }

    /// A view that shows the text of each call in turn does so for calls at once.
    pub(super) async fn expect_all_added_at_once(
        &mut self,
        stage: &Stage,
        scene: &mut Scene,
        write: &Write,
        turns: &[Turn],
    ) -> Result<(), Stop> {
        let pointers = write
            .recipe
            .arguments
            .iter()
            .filter(|(_, it)| matches!(it, Fill::Text(_)));
        let pointers: Vec<&String> = pointers.map(|(it, _)| it).collect();
        // The map's makers are sent at once elsewhere.
        let Some(last) = turns.last().filter(|_| write.known_as.is_none()) else {
            return Ok(());
        };
        let sign = |walker: &Self, step: usize, pointer: &str| {
            let sent = walker.tracker.walk.steps[step].sent.pointer(pointer);
            sent.map(json::text)
                .and_then(marker::first_in)
                .unwrap_or_default()
        };
        let mut places = last
            .after
            .iter()
            .flat_map(|look| pointers.iter().map(move |it| (look, *it)));
        let Some(((&question, _), pointer)) = places.find(|((_, look), pointer)| {
            turns
                .iter()
                .all(|it| self.answer(**look).shows(&sign(self, it.step, pointer)))
        }) else {
            return Ok(());
        };
        let mut plans = Vec::new();
        for _ in turns {
            plans.push(self.plan_write_in(stage, scene, write).await?);
        }
        let steps = self.tracker.walk.send_at_once(&plans).await?;
        let look = self.put(&scene.questions[question]).await?;
        let message = format!(
            "{} calls of {} at once were all accepted, but {} does not show the text of each",
            steps.len(),
            write.title(),
            self.title_at(look),
        );
        let shown = steps
            .iter()
            .map(|&it| Claim::Shows(pattern::sign(&sign(self, it, pointer))));
        let mut violation = Violation::new(Fault::AtOnce, write.title(), "at once", message)
            .given_accepted(steps.iter().copied().chain([look]))
            .then(look, shown);
        violation.needs_few_records = true;
        self.expect_in_scene(violation).await
    }

    /// Where a view shows each amount that a write is sent, it shows 0 too.
    pub(super) async fn expect_zero_kept(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        write: &Write,
    ) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(write.title()).clone();
        let is_amount = |it: &&Parameter| {
            let said = format!("{} {}", it.description, operation.description());
            matches!(
                write.recipe.arguments.get(&it.pointer),
                Some(Fill::Value(_) | Fill::Number)
            ) && it.is_open()
                && it.bounds().0 == 0.0
                && it.bounds().1 >= AMOUNTS[1]
                && !text::has_word(&said, &["0", "zero"])
        };
        let amount = operation.parameters.iter().find(is_amount);
        let Some(amount) = amount.filter(|_| write.known_as.is_none()) else {
            return Ok(());
        };
        let mut turns = Vec::new();
        for number in AMOUNTS.into_iter().chain([0.0]) {
            let plan = self.plan_write_in(stage, scene, write).await?;
            turns.push(
                self.play(
                    stage,
                    scene,
                    write,
                    &plan.with(&amount.pointer, json::number(number)),
                )
                .await?,
            );
        }
        for looks in turns[1].looks() {
            let (question, after) = (looks.question, looks.after);
            let is_set = |it: &Difference| {
                it.sides()
                    .is_some_and(|(was, now)| [was, now].map(Fact::amount) == AMOUNTS.map(Some))
            };
            let set = self
                .differences(looks)
                .into_iter()
                .filter(is_set)
                .filter_map(|it| it.now);
            let Some(&last) = turns[2].after.get(&question) else {
                continue;
            };
            let Some(fact) = set.into_iter().find(|it| self.answer(last).has(it)) else {
                continue;
            };
            let message = format!(
                "{} shows the `{}` that {} was sent, unless that is 0",
                self.title_at(last),
                amount.label,
                write.title(),
            );
            let violation = Violation::new(Fault::Altered, write.title(), "value", message)
                .given_accepted([turns[1].step, turns[2].step])
                .given(after, [fact.is_shown()])
                .then(last, [Claim::Shows(fact.pattern_with("0"))]);
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }
}
