//! Which ids and names belong to things that our own calls made. Outside the sandbox, no others are touched.

use std::collections::HashSet;

use mcprove_base::json;
use mcprove_state::{
    marker,
    name::{self, Name},
};
use serde_json::Value;

use crate::found::{Found, Source};

/// An id is of the right kind of thing only if their names say so. Both a note and a comment can be number 1.
const SURE: u8 = 8;

#[derive(Clone, Default)]
pub struct Ownership {
    /// Each id with its name, and that of the operation that gave it.
    ours: Vec<(String, Name, Name)>,
    seen: HashSet<String>,
}

impl Found {
    /// Whether it is what `source` calls its own things by, and not the id of something that they point to.
    pub fn is_own_id_of(&self, source: &Name) -> bool {
        let is_about_it = |word: &String| {
            source.has(&[word]) || ["data", "result", "item", "record"].contains(&word.as_str())
        };
        let qualifiers = self.name.words().iter().rev().skip(1);
        self.name.is_identifier() && qualifiers.chain(self.holder.words()).all(is_about_it)
    }

    /// Whether a parameter that is given this value surely names a thing of ours, if this is from its record.
    pub fn is_sure_to_be_ours(&self, source: &Name, wanted: (&Name, &Name)) -> bool {
        marker::first_in(json::text(&self.value)).is_some()
            || (self.is_own_id_of(source) && name::affinity(wanted, (&self.name, source)) >= SURE)
    }
}

impl Ownership {
    /// Notes what an operation answered.
    pub fn note(&mut self, source: &Name, all: &[Found], is_sandboxed: bool) {
        for found in all
            .iter()
            .filter(|it| matches!(it.source, Source::Answer(_)))
        {
            let value = json::plain(&found.value).into_owned();
            let is_new = source.sounds_like_making() && !found.key.contains('*');
            let is_ours = match found.name.is_process_id() {
                true => is_new,
                // Nothing asks whose a record is in the sandbox.
                false => {
                    !is_sandboxed
                        && (is_new || found.beside.is_some())
                        && found.is_own_id_of(source)
                }
            };
            let entry = (value.clone(), found.name.clone(), source.clone());
            if is_ours && !self.ours.contains(&entry) {
                self.ours.push(entry);
            }
            if !is_sandboxed && marker::first_in(&value).is_none() {
                self.seen.insert(value);
            }
        }
    }

    /// Whether a value in this parameter of this tool names something that our own calls made.
    pub fn is_ours(&self, parameter: &Name, tool: &Name, value: &Value) -> bool {
        let plain = json::plain(value);
        self.ours.iter().any(|(id, name, source)| {
            *id == plain && name::affinity((parameter, tool), (name, source)) >= SURE
        })
    }

    /// Whether the server has given this value, so that something may go by it.
    pub fn has_seen(&self, value: &Value) -> bool {
        self.seen.contains(&*json::plain(value))
    }
}

#[test]
fn an_id_is_ours_only_for_its_own_kind_of_thing() {
    use serde_json::json;
    let answer = json!({"structuredContent": {"id": 1, "project_id": 2, "text": "cedar10001"}});
    let mut ownership = Ownership::default();
    ownership.note(
        &Name::of("add_comment"),
        &crate::found::in_answer(&mcprove_state::answer::Answer::of_result(&answer)),
        false,
    );
    let is_ours = |parameter, tool, id: u8| {
        ownership.is_ours(&Name::of(parameter), &Name::of(tool), &id.into())
    };
    assert!(is_ours("id", "delete_comment", 1) && is_ours("comment_id", "hide", 1));
    assert!(!is_ours("id", "delete_issue", 1) && !is_ours("issue_id", "delete_issue", 1));
    assert!(!is_ours("project_id", "delete_project", 2));
}
