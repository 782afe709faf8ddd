//! What the server's operations have been seen to yield.

use mcprove_base::json;
use mcprove_schema::walk;
use mcprove_state::name::{self, Name};
use serde_json::Value;

use crate::found::{self, Found, Source};

const MOST_FROM_ONE_CALL: usize = 80;
/// Each guess looks at all of them.
const MOST_OFFERS: usize = 3_000;

#[derive(Clone, Default)]
pub struct Pool {
    offers: Vec<Offer>,
}

#[derive(Clone)]
pub struct Offer {
    /// The operation that yields it. There is none for a value that the server suggested.
    pub from: Option<String>,
    /// Its source made it, so that calling that again gives another of the kind.
    pub is_made: bool,
    pub found: Found,
    around: Name,
}

impl Pool {
    pub fn add(&mut self, from: &str, source_name: &Name, is_made: bool, all: &[Found]) {
        let mut added = 0;
        for found in all {
            let is_known =
                |offer: &Offer| offer.from.as_deref() == Some(from) && offer.found.key == found.key;
            if added < MOST_FROM_ONE_CALL
                && self.offers.len() < MOST_OFFERS
                && !self.offers.iter().any(is_known)
            {
                added += 1;
                self.offers.push(Offer {
                    from: Some(from.to_owned()),
                    is_made,
                    around: source_name.and(&found.holder),
                    found: found.clone(),
                });
            }
        }
    }

    /// A value that the server itself named for a parameter.
    pub fn suggest(&mut self, name: &str, value: &Value) {
        let (name, is_known) = (Name::of(name), |offer: &Offer| {
            offer.from.is_none() && offer.found.value == *value
        });
        if found::may_travel(value) && !self.offers.iter().any(is_known) {
            self.offers.push(Offer {
                from: None,
                is_made: false,
                around: Name::default(),
                found: Found {
                    key: String::new(),
                    name,
                    holder: Name::default(),
                    value: value.clone(),
                    source: Source::Argument(value.clone()),
                    beside: None,
                },
            });
        }
    }

    /// What might suit a parameter, with its affinity, the best first.
    pub fn ranked(&self, name: &Name, around: &Name, schema: &Value) -> Vec<(u8, &Offer)> {
        let score =
            |offer: &Offer| name::affinity((name, around), (&offer.found.name, &offer.around));
        let mut ranked: Vec<(u8, &Offer)> = self
            .offers
            .iter()
            .map(|offer| (score(offer), offer))
            .collect();
        ranked.retain(|(score, offer)| *score > 0 && fitted(&offer.found.value, schema).is_some());
        ranked.sort_by_key(|(score, offer)| {
            (
                std::cmp::Reverse(score + u8::from(offer.is_made)),
                !offer.is_made,
            )
        });
        ranked
    }
}

/// The value in the type that the schema wants, if it can have that type.
pub fn fitted(value: &Value, schema: &Value) -> Option<Value> {
    let types = walk::types(schema);
    let takes_numbers = types.contains(&"integer") || types.contains(&"number");
    let number = json::try_parse(&json::plain(value)).filter(json::is_integer);
    match number.filter(|_| takes_numbers) {
        None if types.is_empty() || types.contains(&"string") => Some(json::plain(value).into()),
        number => number,
    }
}
