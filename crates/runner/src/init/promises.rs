//! `init --ai`: a model's tests as files, and only for the tools that have changed since the last time.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use mcprove_base::{Limits, json, text};
use mcprove_doc::Source;
use mcprove_model::{ItemKind, written::Written};
use serde_json::{Value, json};

use crate::{
    Control,
    init::evals,
    probe::Prober,
    written::{Drafts, Kept, Plan},
};

const FOLDER: &str = "promises";
/// In each file, the checksum of the definition that its tests were written for.
const WRITTEN_FOR: &str = "x-written-for";

/// What earlier runs have written.
#[derive(Default)]
pub struct Existing {
    /// Relative to the suite.
    files: HashSet<PathBuf>,
    definitions: HashSet<String>,
    /// Each with its tool.
    promises: HashSet<(String, String)>,
}

impl Existing {
    pub fn in_suite(suite: &Path, limits: &Limits) -> Result<Self, String> {
        let mut existing = Self::default();
        let evals = fs::read_dir(suite.join(evals::FOLDER))
            .into_iter()
            .flatten();
        let evals = evals
            .flatten()
            .map(|it| Path::new(evals::FOLDER).join(it.file_name()));
        existing.files.extend(evals);
        for entry in fs::read_dir(suite.join(FOLDER))
            .into_iter()
            .flatten()
            .flatten()
        {
            existing
                .files
                .insert(Path::new(FOLDER).join(entry.file_name()));
            if entry.path().extension().is_none_or(|it| it != "yaml") {
                continue;
            }
            let file = Source::read(&entry.path(), limits).and_then(|it| it.value());
            let file = file.map_err(|error| error.to_string())?;
            let (tool, checksum) = (
                json::text(&file[WRITTEN_FOR]["tool"]),
                json::text(&file[WRITTEN_FOR]["definition"]),
            );
            existing.definitions.insert(checksum.to_owned());
            let promises = json::items(&file["tests"])
                .iter()
                .map(|it| json::text(&it["description"]));
            existing
                .promises
                .extend(promises.map(|it| (tool.to_owned(), it.to_owned())));
        }
        Ok(existing)
    }

    fn free_name(&mut self, folder: &str, tool: &str) -> String {
        let stem = text::file_stem(tool).to_lowercase();
        let mut names = (1..).map(|nth| match nth {
            1 if stem != "mcprove" => format!("{folder}/{stem}.yaml"),
            _ => format!("{folder}/{stem}-{nth}.yaml"),
        });
        names
            .find(|it| self.files.insert(it.into()))
            .unwrap_or_default()
    }
}

/// One file, but for its server.
pub struct File {
    pub name: String,
    pub header: Value,
    pub tests: Vec<Value>,
}

/// All that the model wrote.
pub struct Writings {
    pub files: Vec<File>,
    /// They have not been tried yet.
    pub evals: File,
    pub summary: Written,
}

fn checksum(tool: &Value) -> String {
    json::checksum(&json::compact(tool))
}

pub async fn write(
    prober: &mut Prober<'_>,
    plan: &Plan,
    mut existing: Existing,
    control: &Control,
) -> Option<Writings> {
    let is_new = |tool: &Value| !existing.definitions.contains(&checksum(tool));
    if !prober.contract.tools().iter().any(is_new) {
        control.notice("No tool has changed, so the model was not asked.");
        return None;
    }
    let mut drafts = Drafts::write(prober, plan, is_new).await;
    let evals = File {
        name: existing.free_name(evals::FOLDER, "tasks"),
        header: json!({}),
        tests: std::mem::take(&mut drafts.evals),
    };
    let (mut kept, summary) = drafts.run_apart(prober).await;
    kept.retain(|it| {
        !existing
            .promises
            .contains(&(it.proposal.tool.clone(), it.proposal.promise.clone()))
    });
    for failure in kept
        .iter()
        .flat_map(|it| &it.failure)
        .filter(|it| it.ground.is_some())
    {
        control.notice(&mcprove_base::redact::text(&format!(
            "{} breaks a promise: {}",
            failure.subject, failure.cause
        )));
    }
    let mut files = Vec::new();
    for tool in prober.contract.tools() {
        let name = ItemKind::Tool.id_of(tool);
        let tests: Vec<Value> = kept
            .iter()
            .filter(|it| it.proposal.tool == name)
            .map(test_of)
            .collect();
        if !tests.is_empty() && existing.definitions.insert(checksum(tool)) {
            files.push(File {
                name: existing.free_name(FOLDER, name),
                header: json!({WRITTEN_FOR: {"tool": name, "definition": checksum(tool), "by": summary.model}}),
                tests,
            });
        }
    }
    Some(Writings {
        files,
        evals,
        summary,
    })
}

fn test_of(Kept { proposal, failure }: &Kept) -> Value {
    let mut test = json!({"name": proposal.name, "description": proposal.promise});
    if let Some(failure) = failure {
        test["skip"] = match failure.ground {
            Some(_) => format!("it fails until this is fixed: {}", failure.cause),
            None => format!("it fails today; is this meant? {}", failure.cause),
        }
        .into();
    }
    test["steps"] = proposal.steps.clone();
    test
}
