//! What a write adds each time in turn, a text or an amount, it adds each time at once.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{facts::Fact, map::Fill, marker, pattern, verdict::Violation};

use super::{
    Stage,
    repertoire::Write,
    scene::{Scene, Turn},
};
use crate::{Stop, server::attempt, walker::Walker};

const AT_ONCE: usize = 4;

/// How the answer to a question grows with each call.
enum Growth {
    /// It shows the text that was sent in this argument.
    Text(String),
    /// A number moves by a step, times the number in an argument if one is named.
    Amount(Fact, f64, Option<String>),
}

impl Walker<'_> {
    /// `turns` are the same write, several times in a row.
    pub(super) async fn expect_same_at_once(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        write: &Write,
        turns: &[Turn],
    ) -> Result<(), Stop> {
        let Some(last) = turns.last() else {
            return Ok(());
        };
        let growths = last.after.keys().flat_map(|&question| {
            let both = [
                self.text_added(write, turns, question),
                self.amount_added(write, turns, question),
            ];
            both.into_iter().flatten().map(move |it| (question, it))
        });
        let growths: Vec<(usize, Growth)> = growths.collect();
        if growths.is_empty() {
            return Ok(());
        }
        let mut plans = Vec::new();
        for _ in 0..AT_ONCE {
            plans.push(self.plan_write_in(stage, scene, write).await?);
        }
        let steps = self.tracker.walk.send_at_once(&plans).await?;
        let after = self.picture(scene).await?;
        for (question, growth) in growths {
            let Some(&look) = after.get(&question) else {
                continue;
            };
            let opening = format!(
                "{AT_ONCE} calls of {} at once were all accepted, but {}",
                write.title(),
                self.title_at(look)
            );
            let mut violation = Violation::new(Fault::AtOnce, write.title(), "at once", opening)
                .given_accepted(steps.iter().copied().chain([look]));
            match growth {
                Growth::Text(pointer) => {
                    let signs = steps
                        .iter()
                        .filter_map(|&it| self.marker_sent(it, &pointer));
                    violation =
                        violation.then(look, signs.map(|it| Claim::Shows(pattern::sign(&it))));
                    violation.message += " does not show the text of each";
                    violation.needs_few_records = true;
                }
                Growth::Amount(fact, step, pointer) => {
                    let weights = steps
                        .iter()
                        .filter_map(|&it| self.weight_of(it, pointer.as_deref()));
                    let due = fact.amount().unwrap_or_default() + step * weights.sum::<f64>();
                    if self
                        .amount_in(&after, question, &fact)
                        .is_none_or(|it| (it - due).abs() < 0.5)
                    {
                        continue;
                    }
                    let decimals = fact.cell.value.split('.').nth(1).map_or(0, str::len);
                    let due = format!("{due:.decimals$}");
                    violation = violation
                        .given_accepted(self.causes(scene, question, &fact))
                        .given(last.after[&question], [fact.is_shown()])
                        .then(look, [Claim::Shows(fact.pattern_with(&due))]);
                    violation.message += &format!(
                        " does not go from {} to {due}, as it would with the same calls in turn",
                        fact.labelled()
                    );
                    // One more in turn shows that the number has not merely reached a limit.
                    let turn = attempt(self.play_once(stage, scene, write).await)?;
                    if turn
                        .and_then(|it| self.rise_in(&it, question, &fact))
                        .is_none_or(|it| it == 0.0)
                    {
                        return Ok(());
                    }
                }
            }
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }

    fn marker_sent(&self, step: usize, pointer: &str) -> Option<String> {
        marker::first_in(
            self.tracker.walk.steps[step]
                .sent
                .pointer(pointer)?
                .as_str()?,
        )
    }

    fn weight_of(&self, step: usize, pointer: Option<&str>) -> Option<f64> {
        pointer.map_or(Some(1.0), |it| {
            self.tracker.walk.steps[step].sent.pointer(it)?.as_f64()
        })
    }

    /// The texts of the map's makers are sent at once elsewhere.
    fn text_added(&self, write: &Write, turns: &[Turn], question: usize) -> Option<Growth> {
        let answer = self.answer(*turns.last()?.after.get(&question)?);
        let is_kept = |pointer: &String| {
            let mut signs = turns.iter().map(|it| self.marker_sent(it.step, pointer));
            signs.all(|sign| sign.is_some_and(|it| answer.shows(&it)))
        };
        let mut arguments = write.recipe.arguments.iter();
        let (pointer, _) = arguments.find(|(pointer, fill)| {
            matches!(fill, Fill::Text(_)) && write.known_as.is_none() && is_kept(pointer)
        })?;
        Some(Growth::Text(pointer.clone()))
    }

    fn amount_added(&self, write: &Write, turns: &[Turn], question: usize) -> Option<Growth> {
        let numbers = write
            .recipe
            .arguments
            .iter()
            .filter(|(_, it)| **it == Fill::Number);
        let pointers: Vec<Option<String>> = numbers
            .map(|(it, _)| Some(it.clone()))
            .chain([None])
            .collect();
        let differences = self.differences_in(turns.last()?, question);
        differences
            .into_iter()
            .filter_map(|it| it.now)
            .find_map(|fact| {
                pointers.iter().find_map(|pointer| {
                    let step_of = |turn: &Turn| {
                        Some(
                            self.rise_in(turn, question, &fact)?
                                / self.weight_of(turn.step, pointer.as_deref())?,
                        )
                    };
                    // Sums of fractions are rounded in many ways.
                    let step = step_of(&turns[0]).filter(|it| *it != 0.0 && it.fract() == 0.0)?;
                    let is_steady = turns.iter().all(|it| step_of(it) == Some(step));
                    is_steady.then(|| Growth::Amount(fact.clone(), step, pointer.clone()))
                })
            })
    }
}
