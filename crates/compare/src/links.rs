//! Which values of a call came from an earlier answer, and what another server gave in their place.
//!
//! A transcript holds only the calls as they were sent. So a value counts as the server's if an
//! answer held it before we ever sent it.

use std::collections::{HashMap, HashSet};

use mcprove_base::json;
use mcprove_state::{marker, name::Name};
use serde_json::Value;

use crate::{
    Delta, Seen, Step,
    delta::Kind,
    words::{self, has_digit},
};

/// A shorter number may be a count as well as an id.
const TELLING_LENGTH: usize = 5;
/// Of a whole value, such as a cursor, that may be passed on.
const LONGEST_VALUE: usize = 2_000;

/// A text as a whole, and each of its words.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let whole = Some(text).filter(|it| (1..=LONGEST_VALUE).contains(&it.len()));
    whole.into_iter().chain(words::words(text))
}

fn is_short_number(piece: &str) -> bool {
    piece.len() < TELLING_LENGTH && piece.bytes().all(|it| it.is_ascii_digit())
}

/// Fills in each step's links and needs. Gives the words that we made up, with the step that first sent each.
pub(crate) fn find(steps: &mut [Step]) -> HashMap<String, usize> {
    let mut ours: HashMap<String, usize> = HashMap::new();
    let mut given: HashMap<String, usize> = HashMap::new();
    // By short number, the first write of each tool that answered with it.
    let mut numbered: HashMap<String, Vec<(Name, usize)>> = HashMap::new();
    for (at, step) in steps.iter_mut().enumerate() {
        let (tool, mut sent) = (Name::of(&step.call.subject), HashSet::new());
        json::each_leaf(
            &step.call.params[step.call.values_key()],
            &mut |pointer, value| {
                let text = json::plain(value);
                for marker in marker::all_in(&text) {
                    step.needs.insert(*ours.entry(marker).or_insert(at));
                }
                for piece in pieces(&text) {
                    let source = match is_short_number(piece) {
                        // Among other words, it is a number of our own.
                        true if text.contains(char::is_whitespace) => None,
                        true => numbered
                            .get(piece)
                            .and_then(|it| maker_for(pointer, &tool, it)),
                        false => given.get(piece).copied(),
                    };
                    match source {
                        Some(source) => {
                            step.links.push((piece.to_owned(), source));
                            // A plain word that an answer held, such as a status, is hardly an id.
                            step.needs
                                .extend((has_digit(piece) || piece.len() > 11).then_some(source));
                        }
                        None => drop(ours.entry(piece.to_owned()).or_insert(at)),
                    }
                    sent.insert(piece.to_owned());
                }
            },
        );
        step.needs.remove(&at);
        for piece in step.seen.texts().iter().flat_map(|it| pieces(it)) {
            if !is_short_number(piece) {
                if !ours.contains_key(piece) && !given.contains_key(piece) {
                    given.insert(piece.to_owned(), at);
                }
            } else if step.may_write && step.seen.is_real && !sent.contains(piece) {
                let makers = numbered.entry(piece.to_owned()).or_default();
                if makers.iter().all(|(known, _)| *known != tool) {
                    makers.push((tool.clone(), at));
                }
            }
        }
    }
    ours
}

/// Of the writes that gave a number, the one that a parameter most likely refers to.
fn maker_for(pointer: &str, user: &Name, makers: &[(Name, usize)]) -> Option<usize> {
    let label = json::segments(pointer).rfind(|it| it.parse::<usize>().is_err());
    // A URI has no label.
    let parameter = Name::of(label.as_deref().unwrap_or("id"));
    let fit = |(maker, _): &&(Name, usize)| {
        (
            maker.sounds_like_making(),
            maker.shares_a_noun_with(&parameter),
            maker.shares_a_noun_with(user),
        )
    };
    let (maker, at) = makers.iter().rev().max_by_key(fit)?;
    (parameter.is_identifier() || maker.shares_a_noun_with(&parameter)).then_some(*at)
}

/// For one run of a script: by step, the values that this server gave in place of the first one's.
#[derive(Default)]
pub struct Translation(HashMap<usize, HashMap<String, String>>);

impl Translation {
    pub fn learn(&mut self, at: usize, step: &Step, now: &Seen) {
        if step.seen.said == now.said
            && step.seen.parts[..] == now.parts[..step.seen.parts.len().min(now.parts.len())]
        {
            return;
        }
        let known = self.0.entry(at).or_default();
        let deltas = Delta::all_between(&step.seen, now);
        for delta in deltas
            .iter()
            .filter(|it| it.kind == Kind::Replaced && !it.is_of_outcome())
        {
            let [before, after] = &delta.lines;
            known.entry(before.clone()).or_insert(after.clone());
            add_pairs(known, before, after);
        }
        // The answer may have another shape, with the same values in it.
        add_pairs(known, &step.seen.said, &now.said);
    }

    /// The step's `params`, with this server's own ids.
    pub fn params_of(&self, step: &Step) -> Value {
        let own = |piece: &str| {
            let (_, source) = step.links.iter().find(|(linked, _)| linked == piece)?;
            self.0.get(source)?.get(piece).map(String::as_str)
        };
        let (mut params, key) = (step.call.params.clone(), step.call.values_key());
        json::each_leaf(&step.call.params[key], &mut |pointer, value| {
            let text = json::plain(value);
            let new = match own(&text) {
                Some(whole) => whole.to_owned(),
                None => words::tokens(&text)
                    .map(|it| own(it).unwrap_or(it))
                    .collect(),
            };
            if let Some(place) = params[key].pointer_mut(pointer).filter(|_| new != text) {
                *place = match json::try_parse(&new) {
                    Some(number) if value.is_number() && number.is_number() => number,
                    _ => new.into(),
                };
            }
        });
        params
    }
}

/// Pairs the words that only one text has with those that only the other has.
fn add_pairs(known: &mut HashMap<String, String>, before: &str, after: &str) {
    let [old, new] = [before, after].map(|it| Vec::from_iter(words::words(it)));
    let only_in = |own: &[&str], other: &[&str]| {
        let mut passed: HashSet<&str> = other.iter().copied().collect();
        Vec::from_iter(
            own.iter()
                .filter(|it| passed.insert(it))
                .map(|it| (*it).to_owned()),
        )
    };
    let (mut gone, mut come) = match old.len() == new.len() {
        true => (old.iter().zip(&new).filter(|(one, other)| one != other))
            .map(|(one, other)| ((*one).to_owned(), (*other).to_owned()))
            .unzip(),
        false => (only_in(&old, &new), only_in(&new, &old)),
    };
    if gone.len() != come.len() {
        gone.retain(|it| has_digit(it));
        come.retain(|it| has_digit(it));
    }
    for (one, other) in gone.into_iter().zip(come) {
        known.entry(one).or_insert(other);
    }
}
