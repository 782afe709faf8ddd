//! What the same write must come to when it is made several times.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    facts::{Difference, Fact},
    map::{Kind, Role},
    marker, pattern,
    verdict::Violation,
};

use super::scene::{Scene, Turn};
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
            let differences = self.differences(looks);
            let is_multiplied = |it: &&Difference| {
                let course = [&first.before, &first.after, &second.after, &third.after];
                let number = it.fact().amount().filter(|it| *it >= 1.0);
                number.is_some_and(|number| {
                    course.map(|picture| self.amount_in(picture, looks.question, it.fact()))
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
            if !has_id || !row.iter().all(is_doubled) {
                continue;
            }
            let Some(sign) = sign else {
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
}
