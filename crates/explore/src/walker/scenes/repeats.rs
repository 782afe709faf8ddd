//! What the same write must come to when it is made several times.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    facts::{Difference, Fact},
    map::{Fill, Kind, Role},
    marker, pattern,
    verdict::Violation,
};

use super::{
    Stage,
    repertoire::Write,
    scene::{Picture, Scene, Turn},
};
use crate::{Stop, walker::Walker};

impl Walker<'_> {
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
}
