//! What names propose: of a value, a parameter and a tool, and how well two of them go together.
//!
//! A name gives a guess, and an experiment decides. Where an experiment shows no effect at all, the
//! name says which effect was due.

use mcprove_base::text;

const IDENTIFIERS: [&str; 16] = [
    "id",
    "uid",
    "no",
    "nr",
    "num",
    "uuid",
    "guid",
    "key",
    "ref",
    "slug",
    "handle",
    "code",
    "number",
    "token",
    "identifier",
    "sku",
];
const LABELS: [&str; 3] = ["name", "title", "label"];
const TEXTS: [&str; 5] = ["text", "content", "body", "string", "value"];
const FOLDERS: [&str; 8] = [
    "dir",
    "directory",
    "folder",
    "cwd",
    "repo",
    "repository",
    "root",
    "workspace",
];
const FILES: [&str; 4] = ["file", "filename", "filepath", "path"];
const MAKING: [&str; 14] = [
    "create", "add", "new", "make", "write", "save", "put", "set", "insert", "register", "store",
    "append", "init", "start",
];
const READING: [&str; 13] = [
    "get", "read", "list", "show", "search", "find", "view", "describe", "fetch", "lookup",
    "query", "browse", "inspect",
];
const UPDATING: [&str; 8] = [
    "change", "update", "edit", "modify", "patch", "rename", "amend", "revise",
];
const REMOVING: [&str; 10] = [
    "delete", "remove", "destroy", "erase", "drop", "forget", "discard", "purge", "del", "rm",
];

/// From this affinity up, a value is likely the one that a parameter wants.
pub const LIKELY: u8 = 6;

/// The words of a name, each in the singular.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name(Vec<String>);

impl Name {
    pub fn of(name: &str) -> Self {
        Self(
            text::words(name)
                .iter()
                .map(|word| singular(word))
                .collect(),
        )
    }

    pub fn and(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0[..]].concat())
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    pub fn has(&self, wanted: &[&str]) -> bool {
        self.0.iter().any(|word| wanted.contains(&word.as_str()))
    }

    pub fn holds(&self, word: &str) -> bool {
        self.has(&[word])
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// All words but the last: `issue` of `issue_id`.
    fn qualifiers(&self) -> &[String] {
        &self.0[..self.0.len().saturating_sub(1)]
    }

    pub fn is_identifier(&self) -> bool {
        IDENTIFIERS.contains(&self.last())
    }

    /// Whether a thing could go by it.
    pub fn is_identifier_or_label(&self) -> bool {
        self.is_identifier() || LABELS.contains(&self.last())
    }

    pub fn is_process_id(&self) -> bool {
        self.holds("pid") || (self.holds("process") && self.last() == "id")
    }

    pub fn is_command(&self) -> bool {
        ["command", "cmd", "cmdline"].contains(&self.last())
    }

    pub fn is_search(&self) -> bool {
        self.has(&[
            "query", "q", "search", "term", "keyword", "needle", "phrase", "contain",
        ])
    }

    /// Whether two names may stand for one field, as `title` and `new_title` do.
    pub fn is_like(&self, other: &Self) -> bool {
        let own = |name: &'_ Self| -> Vec<String> {
            let words = name
                .0
                .iter()
                .filter(|it| !["new", "is"].contains(&it.as_str()));
            words.cloned().collect()
        };
        !self.0.is_empty() && own(self) == own(other)
    }

    pub fn is_folder(&self) -> bool {
        self.has(&FOLDERS) && self.is_path()
    }

    pub fn is_path(&self) -> bool {
        FILES.contains(&self.last()) || FOLDERS.contains(&self.last()) || self.0 == ["file", "name"]
    }

    /// With the verb that a description opens with, where the name has none that we know.
    pub fn or_verb_of(self, description: &str) -> Self {
        let opening = Self::of(description.split_whitespace().next().unwrap_or_default());
        if !self.has_verb() && opening.0.iter().all(|word| is_verb(word)) {
            opening.and(&self)
        } else {
            self
        }
    }

    pub fn has_verb(&self) -> bool {
        self.0.iter().any(|word| is_verb(word))
    }

    /// The first word that is a verb we know. Later ones are nouns, as in `get_start_date`.
    fn has_verb_among(&self, verbs: &[&str]) -> bool {
        self.0
            .iter()
            .find(|word| is_verb(word))
            .is_some_and(|verb| verbs.contains(&verb.as_str()))
    }

    pub fn sounds_like_making(&self) -> bool {
        self.has_verb_among(&MAKING)
    }

    pub fn sounds_like_reading(&self) -> bool {
        // As in `get_or_create`.
        let joins_two_verbs =
            self.has(&["or", "and"]) && self.0.iter().filter(|word| is_verb(word)).count() > 1;
        self.has_verb_among(&READING) && !joins_two_verbs
    }

    pub fn sounds_like_removing(&self) -> bool {
        self.has_verb_among(&REMOVING)
    }

    pub fn sounds_like_updating(&self) -> bool {
        self.has_verb_among(&UPDATING) || self.has_verb_among(&["set"])
    }

    pub fn sounds_like_writing(&self) -> bool {
        self.sounds_like_making() || self.sounds_like_updating() || self.sounds_like_removing()
    }

    /// The words of a tool's name that are not verbs that we know.
    pub fn nouns(&self) -> impl Iterator<Item = &String> {
        self.0
            .iter()
            .filter(|word| !is_verb(word) && *word != "all")
    }

    pub fn shares_a_noun_with(&self, other: &Self) -> bool {
        self.nouns().any(|noun| other.holds(noun))
    }
}

fn is_verb(word: &str) -> bool {
    [&MAKING[..], &READING, &UPDATING, &REMOVING]
        .iter()
        .any(|verbs| verbs.contains(&word))
}

fn singular(word: &str) -> String {
    let is_sibilant = ["sses", "xes", "ches", "shes"]
        .iter()
        .any(|ending| word.ends_with(ending));
    match word.strip_suffix("ies") {
        Some(stem) if stem.len() > 2 => format!("{stem}y"),
        _ if word.len() > 5 && word.ends_with("lves") => format!("{}f", &word[..word.len() - 3]),
        _ if is_sibilant => word[..word.len() - 2].to_owned(),
        _ if word.len() < 3 || word.ends_with("ss") || word.ends_with("us") => word.to_owned(),
        _ => word.strip_suffix('s').unwrap_or(word).to_owned(),
    }
}

/// How well a value suits a parameter, from 0 to 10. Each comes with the names around it: its tool's, and
/// that of the object that holds it.
pub fn affinity(wanted: (&Name, &Name), offered: (&Name, &Name)) -> u8 {
    let ((parameter, user), (value, source)) = (wanted, offered);
    let is_about = |word: &String| value.holds(word) || source.holds(word);
    let is_related = user.shares_a_noun_with(source) || user.shares_a_noun_with(value);
    let bonus = u8::from(is_related);
    let is_qualified = !parameter.qualifiers().is_empty();
    // A `warehouse_id` in an item's record is not the item's id.
    let is_of_another = !value.qualifiers().is_empty()
        && !value
            .qualifiers()
            .iter()
            .any(|word| parameter.holds(word) || (!is_qualified && user.holds(word)));
    if parameter.is_process_id() || value.is_process_id() {
        return if parameter.is_process_id() == value.is_process_id() {
            10
        } else {
            0
        };
    }
    if parameter.is_path() && value.is_path() {
        return if parameter.is_folder() == value.is_folder() {
            7 + u8::from(parameter == value)
        } else {
            2
        };
    }
    if parameter == value {
        // The `deck` that `new_deck` answers with is that deck's id.
        let is_own = is_related || (!value.is_identifier_or_label() && source.holds(value.last()));
        return if is_qualified {
            10
        } else {
            7 + 2 * u8::from(is_own)
        };
    }
    let is_same_sort =
        parameter.last() == value.last() || (parameter.is_identifier() && value.is_identifier());
    let inexact = u8::from(parameter.last() != value.last());
    match is_same_sort {
        true if is_of_another => 1,
        true if parameter.qualifiers().iter().any(is_about) => 9 - 2 * inexact,
        true if !is_qualified => 5 + 2 * bonus - inexact,
        true => 3,
        // `project` wants a project's name or id.
        false
            if value.is_identifier_or_label()
                && !is_of_another
                && parameter.0.iter().any(is_about) =>
        {
            if parameter.is_identifier_or_label() {
                5
            } else {
                7 + u8::from(value.is_identifier())
            }
        }
        false
            if parameter
                .qualifiers()
                .iter()
                .any(|word| value.last() == word)
                && parameter.is_identifier_or_label() =>
        {
            7
        }
        false if TEXTS.contains(&parameter.last()) && TEXTS.contains(&value.last()) => 3,
        false => {
            u8::from(value.is_identifier_or_label() || value.is_path() || parameter.is_identifier())
        }
    }
}

#[test]
fn an_id_goes_to_the_parameter_that_is_about_its_thing() {
    let score = |parameter, user, value, source| {
        affinity(
            (&Name::of(parameter), &Name::of(user)),
            (&Name::of(value), &Name::of(source)),
        )
    };
    assert!(score("shelfId", "addBook", "id", "shelves") >= LIKELY);
    assert!(score("entityNames", "drop", "name", "entities") >= LIKELY);
    assert!(score("project", "scan", "name", "register_project") >= LIKELY);
    assert!(score("book_id", "lend", "shelf_id", "add_book") < LIKELY);
    assert!(score("book_id", "lend", "id", "add_shelf") < LIKELY);
    assert!(score("id", "get_book", "id", "add_book") > score("id", "get_book", "id", "add_shelf"));
    assert_eq!(score("pid", "stop", "id", "add_book"), 0);
}
