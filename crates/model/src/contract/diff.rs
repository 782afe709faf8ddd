//! What changed between two contracts, and whether it breaks callers.

use std::collections::{BTreeMap, BTreeSet};

use mcprove_base::{json, text};
use mcprove_schema::compare;
use serde::Serialize;
use serde_json::Value;

use super::{Contract, ItemKind, applies_to, is_read_only};
use crate::Revision;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// Such as `tool search`, or `server`.
    pub subject: String,
    /// The name or URI in `subject`.
    #[serde(skip)]
    pub item: Option<String>,
    pub message: String,
    pub breaking: bool,
    /// The least version bump that it calls for.
    pub bump: Bump,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bump {
    #[default]
    None,
    Patch,
    Minor,
    Major,
}

#[derive(Default)]
struct Changes {
    all: Vec<Change>,
    subject: String,
    item: Option<String>,
}

impl Changes {
    fn add(&mut self, bump: Bump, message: String) {
        let change = Change {
            subject: self.subject.clone(),
            item: self.item.clone(),
            message: text::clip(&message, 400),
            breaking: bump == Bump::Major,
            bump,
        };
        if !self
            .all
            .iter()
            .rev()
            .take_while(|known| known.subject == change.subject)
            .any(|known| *known == change)
        {
            self.all.push(change);
        }
    }

    fn breaking_if(&mut self, breaks: bool, message: String) {
        self.add(if breaks { Bump::Major } else { Bump::Minor }, message);
    }
}

/// Breaking changes come first.
pub fn changes(before: &Contract, after: &Contract) -> Vec<Change> {
    let mut changes = Changes {
        subject: "server".into(),
        ..Changes::default()
    };
    for lost in before
        .revisions
        .iter()
        .filter(|it| !after.revisions.contains(it) && !after.revisions.is_empty())
    {
        changes.add(
            Bump::Major,
            format!("protocol revision {lost} is no longer offered"),
        );
    }
    for gained in after
        .revisions
        .iter()
        .filter(|it| !before.revisions.contains(it))
    {
        changes.add(
            Bump::Minor,
            format!("protocol revision {gained} is now offered"),
        );
    }
    if before.instructions != after.instructions {
        changes.add(Bump::Patch, "the instructions changed".into());
    }
    // Definitions may be scoped to a revision, so each shared revision is compared on its own.
    let mut views: Vec<Option<Revision>> = before
        .revisions
        .iter()
        .filter(|it| after.revisions.contains(it))
        .copied()
        .map(Some)
        .collect();
    views.extend(views.is_empty().then_some(None));
    let is_in = |view: Option<Revision>, item: &Value| {
        view.is_none_or(|revision| applies_to(item, revision))
    };
    for &view in &views {
        let offered = |contract: &Contract| {
            contract
                .capabilities
                .iter()
                .filter(|set| is_in(view, set))
                .flat_map(capability_names)
                .collect()
        };
        let (old, new): (BTreeSet<String>, BTreeSet<String>) = (offered(before), offered(after));
        old.difference(&new).for_each(|name| {
            changes.add(Bump::Major, format!("the capability `{name}` was dropped"))
        });
        new.difference(&old).for_each(|name| {
            changes.add(Bump::Minor, format!("the capability `{name}` was added"))
        });
    }
    for kind in ItemKind::ALL {
        let mut versions: BTreeMap<&str, [Vec<&Value>; 2]> = BTreeMap::new();
        for (side, contract) in [before, after].into_iter().enumerate() {
            contract
                .items(kind)
                .iter()
                .for_each(|item| versions.entry(kind.id_of(item)).or_default()[side].push(item));
        }
        for (id, sides) in versions {
            changes.subject = format!("{kind} {}", text::clip(id, 200));
            changes.item = Some(text::clip(id, 200));
            for &view in &views {
                match sides
                    .each_ref()
                    .map(|side| side.iter().find(|item| is_in(view, item)))
                {
                    [Some(old), Some(new)] => compare_item(old, new, &mut changes),
                    [Some(_), None] => changes.add(Bump::Major, "was removed".into()),
                    [None, Some(_)] => changes.add(Bump::Minor, "was added".into()),
                    [None, None] => {}
                }
            }
        }
    }
    changes.all.sort_by_key(|change| !change.breaking);
    changes.all
}

/// `tools`, `tools.listChanged` and so on, for all that is switched on.
fn capability_names(set: &Value) -> Vec<String> {
    let is_on = |value: &Value| !value.is_null() && *value != false;
    let mut names = Vec::new();
    for (name, details) in
        json::members(set).filter(|(name, details)| *name != "protocolVersions" && is_on(details))
    {
        // These two only hold others.
        names.extend(
            (!["experimental", "extensions"].contains(&name.as_str())).then(|| name.clone()),
        );
        names.extend(
            json::members(details)
                .filter(|(_, value)| is_on(value))
                .map(|(detail, _)| format!("{name}.{detail}")),
        );
    }
    names
}

fn compare_item(old: &Value, new: &Value, changes: &mut Changes) {
    let keys: BTreeSet<&String> = json::members(old)
        .chain(json::members(new))
        .map(|(key, _)| key)
        .collect();
    for key in keys
        .into_iter()
        .filter(|key| !json::same(&old[key], &new[key]))
    {
        let (was, is) = (&old[key], &new[key]);
        match key.as_str() {
            "outputSchema" if is.is_null() => {
                changes.add(Bump::Major, "no longer has an outputSchema".into())
            }
            "outputSchema" if was.is_null() => {
                changes.add(Bump::Minor, "now has an outputSchema".into())
            }
            "inputSchema" | "outputSchema" => {
                compare_schemas(was, is, key == "inputSchema", changes)
            }
            "arguments" => compare_arguments(was, is, changes),
            "annotations" if is_read_only(old) && !is_read_only(new) => {
                changes.add(Bump::Major, "is no longer read-only".into())
            }
            "annotations"
                if !is_read_only(new)
                    && was["destructiveHint"] == false
                    && is["destructiveHint"] != false =>
            {
                changes.add(Bump::Major, "may now be destructive".into());
            }
            "annotations"
                if was["idempotentHint"] == true
                    && is["idempotentHint"] != true
                    && !is_read_only(new) =>
            {
                changes.add(Bump::Major, "is no longer idempotent".into());
            }
            "execution" if is["taskSupport"] == "required" => {
                changes.add(Bump::Major, "can now only run as a task".into())
            }
            "mimeType" => changes.breaking_if(
                !was.is_null(),
                format!("its MIME type changed from {was} to {is}"),
            ),
            "deprecated" if *is == true => changes.add(Bump::Minor, "is now deprecated".into()),
            "protocolVersions" => {}
            _ => changes.add(Bump::Patch, format!("its `{key}` changed")),
        }
    }
}

/// Inputs may only widen, and outputs only narrow.
fn compare_schemas(old: &Value, new: &Value, is_input: bool, changes: &mut Changes) {
    let any_object = serde_json::json!({"type": "object"});
    let side = if is_input { "input" } else { "output" };
    if is_input && old["type"] == "object" && new["type"] != "object" {
        let what = "its input schema has lost the type \"object\", so clients refuse the tool";
        return changes.add(Bump::Major, what.into());
    }
    let differences = compare::differences(
        if old.is_null() { &any_object } else { old },
        if new.is_null() { &any_object } else { new },
    );
    if differences.is_empty() {
        changes.add(Bump::Patch, format!("its {side} schema was reworded"));
    }
    for difference in differences {
        let place = if difference.path.is_empty() {
            side.to_owned()
        } else {
            format!("{side} `{}`", difference.path)
        };
        changes.breaking_if(
            if is_input {
                difference.breaks_senders
            } else {
                difference.breaks_readers
            },
            format!("{place} {}", difference.what),
        );
    }
}

fn compare_arguments(old: &Value, new: &Value, changes: &mut Changes) {
    let namesake = |list: &Value, argument: &Value| {
        json::items(list)
            .iter()
            .find(|it| it["name"] == argument["name"])
            .cloned()
    };
    for argument in json::items(new) {
        let (name, required) = (json::text(&argument["name"]), argument["required"] == true);
        let status = if required { "required" } else { "optional" };
        match namesake(old, argument) {
            None => changes.breaking_if(
                required,
                format!("the {status} argument `{name}` was added"),
            ),
            Some(was) if (was["required"] == true) != required => {
                changes.breaking_if(required, format!("the argument `{name}` is now {status}"))
            }
            Some(was) if was != *argument => {
                changes.add(Bump::Patch, format!("the argument `{name}` was reworded"))
            }
            Some(_) => {}
        }
    }
    for gone in json::items(old)
        .iter()
        .filter(|argument| namesake(new, argument).is_none())
    {
        changes.add(
            Bump::Minor,
            format!("the argument `{}` was removed", json::text(&gone["name"])),
        );
    }
}
