//! The map of a server: its kinds of record, and what each operation does to them.
//!
//! It is plain data. `mcprove map` saves it, and a user can correct it and give it back.

use std::collections::{BTreeMap, BTreeSet};

use mcprove_model::tested::Unfollowed;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::habits::Habit;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Map {
    pub kinds: Vec<Kind>,
    /// Operations that may store something which could not be followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfollowed: Vec<Unfollowed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    pub name: String,
    /// The kind that each of its records belongs to, which stands earlier in the map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The view that gives a record's id, where its making does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_from: Option<String>,
    /// The first one makes its records.
    pub uses: Vec<Use>,
}

/// One way of using an operation on a kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Use {
    pub role: Role,
    pub call: Recipe,
    #[serde(default)]
    pub known_from: Origin,
    /// The fields that it writes or, for a list, by which it filters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub habits: BTreeSet<Habit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paging: Option<Paging>,
    /// For a view that repeats its query: words that stand only in an answer that found nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_missing: Option<String>,
    /// For a count, the labels of the numbers that rise with each record: by one, or by an amount of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<String>,
    /// For a removal, the kinds that its description says go too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_removes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Make,
    /// Shows the one record whose key it is given.
    Read,
    List,
    /// Shows the records that hold a text.
    Search,
    Count,
    /// Sets fields to the values that it is given.
    Change,
    /// Changes a record in a way of its own, such as closing it or adding to its stock.
    Move,
    /// Makes a second record that holds what the first does.
    Copy,
    Remove,
}

impl Role {
    pub fn is_writer(self) -> bool {
        matches!(self, Self::Make | Self::Change | Self::Move | Self::Remove)
    }
}

/// Where a fact came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A marker was written, and a view showed the effect.
    Experiment,
    /// Only names and descriptions say so, and the experiment showed no effect at all.
    Wording,
    #[default]
    User,
}

/// A way of calling an operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub operation: String,
    /// By JSON pointer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, Fill>,
    /// Operations that must come first, though nothing is taken from them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

/// Where an argument's value comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Fill {
    Value(Value),
    /// With a new marker each time.
    Text(String),
    /// A new date or time of day each time, near this one and written as it is.
    Date(String),
    /// A new number each time.
    Number,
    /// A new value from the schema each time, where that leaves no room for a marker.
    Drawn,
    /// What another operation was sent, or answered.
    Link {
        from: String,
        take: String,
    },
}

/// A parameter that stands for a field of a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    /// A JSON pointer into the arguments.
    pub parameter: String,
    pub fill: Fill,
    #[serde(default)]
    pub known_from: Origin,
    /// What the schema says is stored if it is left out.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub default: Value,
}

/// How a list is taken in pages. Each parameter is a JSON pointer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Next>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Next {
    /// How many records to skip.
    Offset {
        parameter: String,
    },
    Page {
        parameter: String,
        first: u64,
    },
    /// Something that the page before gave.
    Cursor {
        parameter: String,
        take: String,
    },
}

impl Next {
    pub fn parameter(&self) -> &str {
        let (Self::Offset { parameter }
        | Self::Page { parameter, .. }
        | Self::Cursor { parameter, .. }) = self;
        parameter
    }
}

impl Map {
    /// Whether a list is also one of the owners of a kind, so that it counts and filters those.
    pub fn lists_owners_of(&self, kind: usize, title: &str) -> bool {
        self.parent_of(kind).is_some_and(|owners| {
            let mut lists = self.kinds[owners].with_role(Role::List);
            lists.any(|(_, it)| it.title() == title)
        })
    }

    pub fn parent_of(&self, kind: usize) -> Option<usize> {
        let parent = self.kinds[kind].parent.as_ref()?;
        self.kinds[..kind].iter().position(|it| it.name == *parent)
    }

    pub fn children_of(&self, kind: usize) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(move |&other| self.parent_of(other) == Some(kind))
    }
}

impl Kind {
    pub fn maker(&self) -> &Use {
        &self.uses[0]
    }

    /// Each with its place among the uses.
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = (usize, &Use)> {
        let uses = self.uses.iter().enumerate();
        uses.filter(move |(_, it)| it.role == role)
    }

    pub fn views(&self) -> impl Iterator<Item = (usize, &Use)> {
        [Role::Read, Role::List, Role::Search]
            .into_iter()
            .flat_map(|role| self.with_role(role))
    }

    /// Whether a view finds a record by this field.
    pub fn is_key(&self, field: &str) -> bool {
        let fields = self.maker().fields.iter();
        let mut own = fields.filter(|it| it.name == field);
        let take = own.next().map(|it| sent(&it.parameter));
        self.with_role(Role::Read)
            .flat_map(|(_, view)| view.call.taken_from(&self.maker().call.operation))
            .any(|(_, it)| Some(it) == take.as_deref())
    }
}

impl Use {
    pub fn new(role: Role, call: Recipe, habits: BTreeSet<Habit>) -> Self {
        Self {
            role,
            call,
            habits,
            known_from: Origin::Experiment,
            fields: Vec::new(),
            paging: None,
            when_missing: None,
            counters: Vec::new(),
            also_removes: Vec::new(),
        }
    }

    pub fn has(&self, habit: Habit) -> bool {
        self.habits.contains(&habit)
    }

    pub fn first_text_field(&self) -> Option<&Field> {
        self.fields
            .iter()
            .find(|it| matches!(it.fill, Fill::Text(_)))
    }

    pub fn title(&self) -> &str {
        &self.call.operation
    }
}

impl Recipe {
    /// Each parameter that is linked to another operation, with that operation and what it takes.
    pub fn links(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.arguments
            .iter()
            .filter_map(|(pointer, fill)| match fill {
                Fill::Link { from, take } => Some((pointer.as_str(), from.as_str(), take.as_str())),
                _ => None,
            })
    }

    /// Each parameter that is linked to this operation, with what it takes.
    pub fn taken_from(&self, source: &str) -> impl Iterator<Item = (&str, &str)> {
        let links = self.links().filter(move |(_, from, _)| *from == source);
        links.map(|(pointer, _, take)| (pointer, take))
    }

    pub fn with(&self, pointer: &str, fill: Fill) -> Self {
        let mut recipe = self.clone();
        recipe.arguments.insert(pointer.to_owned(), fill);
        recipe
    }
}

/// What a link takes to get the argument that its operation was sent.
pub fn sent(pointer: &str) -> String {
    format!("sent {pointer}")
}
