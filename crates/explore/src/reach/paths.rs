//! The values to try for a parameter that names a file or a folder.

use mcprove_base::text;
use mcprove_schema::words;
use mcprove_state::{map::Fill, marker};
use serde_json::Value;

use crate::{
    Explorer, files,
    operation::{Operation, Parameter},
};

pub fn fixed(values: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Fill> {
    values
        .into_iter()
        .map(|value| Fill::Value(value.into()))
        .collect()
}

pub fn fresh(template: &str) -> Fill {
    Fill::Text(template.replace("{}", marker::PLACE))
}

impl Explorer {
    /// There are none if it does not seem to take a path.
    pub(super) fn paths(&self, operation: &Operation, parameter: &Parameter) -> Option<Vec<Fill>> {
        let is_said_to_be = text::has_word(
            parameter.description.as_str().split('.').next()?,
            &["path", "filename"],
        ) && !parameter.name.has(&["pattern", "glob", "content", "text"]);
        let is_end_of_move = parameter
            .name
            .has(&["source", "destination", "src", "dest"])
            && operation.name.has(&["file", "directory"]);
        if !(parameter.name.is_path() || is_said_to_be || is_end_of_move)
            || words::is_address(&parameter.label)
        {
            return None;
        }
        let is_about_folders = [
            "directory",
            "folder",
            "dir",
            "repository",
            "project",
            "tree",
            "search",
            "list",
        ];
        // In "a path inside the notes folder", the folder is only where it is.
        let place_words = ["in", "inside", "within", "under", "relative", "from"];
        let said = text::words(parameter.description.as_str())
            .into_iter()
            .take_while(|word| !place_words.contains(&word.as_str()))
            .collect::<Vec<_>>()
            .join(" ");
        let is_folder = parameter.name.is_folder()
            || (!parameter.name.has(&["file", "filename", "filepath"])
                && (operation.name.has(&is_about_folders)
                    || text::has_word(&said, &is_about_folders[..5]))
                && !text::has_word(&said, &["file"]));
        let about = format!(
            "{} {} {} {}",
            parameter.label,
            parameter.description.as_str(),
            operation.id,
            operation.description().lines().next().unwrap_or_default()
        );
        let kinds = files::kinds_in(&about);
        let ending = match is_folder {
            true => String::new(),
            false => format!(".{}", kinds.first().unwrap_or(&"txt")),
        };
        let whole = self
            .files
            .roots
            .first()
            .map(|root| fresh(&format!("{}/{{}}{ending}", root.display())));
        let mut new: Vec<Fill> = whole
            .into_iter()
            .chain([fresh(&format!("{{}}{ending}"))])
            .collect();
        let (mut files, mut folders) = (
            fixed(self.files.existing(&kinds)),
            fixed(self.files.folders()),
        );
        let wants_relative = text::has_word(parameter.description.as_str(), &["relative"])
            && !text::has_word(parameter.description.as_str(), &["absolute"]);
        if wants_relative || parameter.name.has(&["name", "filename"]) {
            for list in [&mut new, &mut files, &mut folders] {
                list.sort_by_key(|fill| matches!(fill, Fill::Value(Value::String(path)) | Fill::Text(path) if path.starts_with('/')));
            }
        }
        let existing = if is_folder {
            [folders, files]
        } else {
            [files, folders]
        };
        let existing = [
            &existing[0][..existing[0].len().min(3)],
            &existing[1][..existing[1].len().min(1)],
            &existing.concat(),
        ]
        .concat();
        // Even where its records may be lost, a path could name any file of the machine.
        Some(if !self.is_sandboxed && !operation.is_read_only {
            new
        } else if is_new_path(operation, parameter) {
            [new, existing].concat()
        } else if operation.name.sounds_like_making() {
            // It may make the file, or something in it.
            let (first, rest) = existing.split_at(existing.len().min(2));
            [first, &new, rest].concat()
        } else {
            [existing, fixed([parameter.sample.clone()]), new].concat()
        })
    }
}

pub fn is_new_path(operation: &Operation, parameter: &Parameter) -> bool {
    let is_only_path = operation
        .parameters
        .iter()
        .filter(|it| it.name.is_path() && it.part.is_empty())
        .count()
        <= 1;
    let is_about_it = operation.name.nouns().all(|noun| {
        ["file", "directory", "folder", "attachment", "document"].contains(&noun.as_str())
            || !files::kinds_in(noun).is_empty()
    });
    parameter
        .name
        .has(&["destination", "dest", "output", "out", "new", "target"])
        && !operation.seems_to_read()
        || (operation.name.sounds_like_making() && is_only_path && is_about_it)
}
