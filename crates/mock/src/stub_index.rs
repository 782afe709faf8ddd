//! Finds the few stubs that could take a call, so that a large file costs no more for each call than a small one.

use std::collections::HashMap;

use mcprove_base::json;
use serde_json::Value;

use crate::{stubs::Stub, usage::Use};

/// An argument's name, and its value as text.
type Argument = (String, String);

#[derive(Default)]
pub struct StubIndex {
    /// In the order in which they are tried. The other fields hold places in this.
    all: Vec<Stub>,
    /// Those whose name is a glob, or that of a request.
    for_any_name: Vec<usize>,
    by_name: HashMap<String, Named>,
}

#[derive(Default)]
struct Named {
    for_any_arguments: Vec<usize>,
    /// Each stub is under one of the arguments that it demands.
    by_argument: HashMap<Argument, Vec<usize>>,
}

/// Values that match each other have the same key, as 1 and 1.0 do. Lists and objects have none.
fn key_of(name: &str, value: &Value) -> Option<Argument> {
    let text = match value {
        Value::String(text) => text.clone(),
        // Adding zero turns -0 into 0.
        Value::Number(number) => (number.as_f64()? + 0.0).to_string(),
        _ => return None,
    };
    Some((name.to_owned(), text))
}

impl StubIndex {
    pub fn new(all: Vec<Stub>) -> Self {
        let mut index = Self::default();
        for (place, stub) in all.iter().enumerate() {
            let Some(name) = stub.only_name() else {
                index.for_any_name.push(place);
                continue;
            };
            let named = index.by_name.entry(name.to_owned()).or_default();
            let keys = stub.demanded_arguments().into_iter();
            let rarest = keys
                .filter_map(|(name, value)| key_of(name, value))
                .min_by_key(|key| named.by_argument.get(key).map_or(0, Vec::len));
            match rarest {
                Some(key) => named.by_argument.entry(key).or_default().push(place),
                None => named.for_any_arguments.push(place),
            }
        }
        Self { all, ..index }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// In order. No other stub matches the call.
    pub fn candidates(&self, used: &Use) -> impl Iterator<Item = &Stub> {
        let template = used.defined.map(|(_, item)| used.kind.id_of(item));
        let names = [Some(used.name), template.filter(|it| *it != used.name)];
        let mut places = self.for_any_name.clone();
        for named in names.into_iter().filter_map(|it| self.by_name.get(it?)) {
            places.extend(&named.for_any_arguments);
            for (name, value) in json::members(&used.arguments) {
                let own = key_of(name, value).and_then(|key| named.by_argument.get(&key));
                places.extend(own.into_iter().flatten());
            }
        }
        places.sort_unstable();
        places.into_iter().map(|place| &self.all[place])
    }
}
