//! How one generated store names things, writes its answers, and what habits it has.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::store::Row;

const WORDS: [&str; 17] = [
    "create", "get", "list", "search", "update", "delete", "note", "id", "title", "body", "stock",
    "level", "query", "limit", "offset", "items", "stamp",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Number,
    Prefixed,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Json,
    Table,
    Lines,
    Blocks,
}

#[derive(Clone, Debug)]
pub struct Style {
    /// Made-up words in place of the English ones, or none.
    pub words: HashMap<&'static str, String>,
    pub key: Key,
    pub shape: Shape,
    pub is_newest_first: bool,
    pub lowers_titles: bool,
    pub replaces_whole: bool,
    pub forgives_unknown_removal: bool,
    pub is_saved: bool,
    pub largest_page: usize,
}

impl Style {
    pub fn of(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let is_made_up = rng.bool();
        let mut word = || -> String {
            let syllable = |_| {
                format!(
                    "{}{}",
                    *rng.choice(b"bdfgkmnprtvz").unwrap() as char,
                    *rng.choice(b"aeiou").unwrap() as char
                )
            };
            (0..3).map(syllable).collect()
        };
        Self {
            words: WORDS
                .into_iter()
                .filter(|_| is_made_up)
                .map(|it| (it, word()))
                .collect(),
            key: rng
                .choice([Key::Number, Key::Prefixed, Key::Random])
                .unwrap(),
            shape: rng
                .choice([Shape::Json, Shape::Table, Shape::Lines, Shape::Blocks])
                .unwrap(),
            is_newest_first: rng.bool(),
            lowers_titles: rng.bool(),
            replaces_whole: rng.u8(..4) == 0,
            forgives_unknown_removal: rng.bool(),
            is_saved: rng.bool(),
            largest_page: rng.choice([20, 50, 1_000]).unwrap(),
        }
    }

    pub fn word(&self, english: &str) -> String {
        self.words
            .get(english)
            .cloned()
            .unwrap_or(english.to_owned())
    }

    pub fn tool(&self, verb: &str) -> String {
        format!("{}_{}", self.word(verb), self.word("note"))
    }

    pub fn tools(&self) -> Vec<Value> {
        let schema = |name: &str| match name {
            "id" if self.key == Key::Number => {
                json!({"type": "integer", "description": "Id of the note"})
            }
            "id" => json!({"type": "string", "description": "Id of the note"}),
            "stock" | "offset" => json!({"type": "integer", "minimum": 0}),
            "limit" => {
                json!({"type": "integer", "minimum": 1, "description": "Most notes to return"})
            }
            "level" => json!({"type": "string", "enum": ["low", "normal", "high"]}),
            _ => json!({"type": "string"}),
        };
        let tool = |verb, description: &str, parameters: &[&str], required: usize| {
            let properties: Value = parameters
                .iter()
                .map(|it| (self.word(it), schema(it)))
                .collect();
            let required: Value = parameters[..required]
                .iter()
                .map(|it| self.word(it))
                .collect();
            let input = json!({"type": "object", "properties": properties, "required": required});
            json!({"name": self.tool(verb), "description": description, "inputSchema": input})
        };
        let update = match self.replaces_whole {
            true => "Updates a note. This is a full replace: a body that is left out is emptied.",
            false => "Updates the given fields of a note.",
        };
        vec![
            tool(
                "create",
                "Creates a note.",
                &["title", "body", "stock", "level"],
                1,
            ),
            tool("get", "Shows one note.", &["id"], 1),
            tool("list", "Lists the notes.", &["level", "limit", "offset"], 0),
            tool("search", "Finds notes by their text.", &["query"], 1),
            tool(
                "update",
                update,
                &["id", "title", "body", "stock", "level"],
                1,
            ),
            tool("delete", "Deletes a note.", &["id"], 1),
        ]
    }

    fn cells(&self, row: &Row, is_whole: bool) -> Vec<(String, Value)> {
        let id = if self.key == Key::Number {
            json!(row.id.parse::<u64>().unwrap())
        } else {
            json!(row.id)
        };
        let body = if is_whole {
            row.body.clone()
        } else {
            row.body.chars().take(24).collect()
        };
        let cells = [
            ("id", id),
            ("title", json!(row.title)),
            ("body", json!(body)),
            ("stock", json!(row.stock)),
            ("level", json!(row.level)),
            (
                "stamp",
                json!(format!(
                    "10:{:02}:{:02}",
                    row.stamp / 60 % 60,
                    row.stamp % 60
                )),
            ),
        ];
        cells.map(|(name, value)| (self.word(name), value)).into()
    }

    pub fn one(&self, row: &Row) -> String {
        let cells = self.cells(row, true).into_iter();
        match self.shape {
            Shape::Json => cells.collect::<Value>().to_string(),
            _ => cells
                .map(|(name, value)| format!("{name}: {}\n", plain(&value)))
                .collect(),
        }
    }

    pub fn many(&self, rows: &[&Row]) -> String {
        let on_one_line = |value: &Value| plain(value).replace(['\n', '|'], " ");
        let all = rows.iter().map(|it| self.cells(it, false));
        let joined = |cells: Vec<(String, Value)>, between| {
            let parts: Vec<String> = cells
                .iter()
                .map(|(name, value)| format!("{name}: {}", on_one_line(value)))
                .collect();
            parts.join(between)
        };
        match self.shape {
            Shape::Json => json!({self.word("items"): all.map(|it| it.into_iter().collect::<Value>()).collect::<Value>()}).to_string(),
            _ if rows.is_empty() => "There are none.".to_owned(),
            Shape::Lines => all.map(|it| format!("- {}\n", joined(it, ", "))).collect(),
            Shape::Blocks => all.map(|it| format!("{}\n\n", joined(it, "\n"))).collect(),
            Shape::Table => {
                let heading: Vec<String> = self.cells(rows[0], false).into_iter().map(|(name, _)| name).collect();
                let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
                let lines = all.map(|it| line(it.iter().map(|(_, value)| on_one_line(value)).collect()));
                line(heading) + &line(vec!["---".to_owned(); 6]) + &lines.collect::<String>()
            }
        }
    }
}

pub fn plain(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), str::to_owned)
}
