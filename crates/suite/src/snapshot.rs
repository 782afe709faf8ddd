//! Snapshots: an answer kept in a file beside the test, to compare later answers with.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use mcprove_base::{Limits, files, json, numbers, redact, text};
use mcprove_doc::{
    DocError, Position, Source,
    variables::{FIXTURE, Variables},
};
use regex::Regex;
use serde_json::{Map, Value, json};
use similar::TextDiff;

use super::{SNAPSHOT_FOLDER, Suite, Test};
use crate::sequence::{
    action::{Action, Observed},
    expect::Check,
    mask::{MASKED, Mask},
    step::Step,
};

const FORMAT_KEY: &str = "mcprove_snapshot";
/// Holds a checksum of what was redacted from each value.
const SECRETS_KEY: &str = "mcprove_redacted";
const FORMAT_VERSION: u64 = 1;
const MCP_ASSERT_FILE: &str = ".snapshots.json";
/// A file to write once the whole run has passed.
pub type Update = (PathBuf, String);

pub struct Snapshots {
    updating: bool,
    /// No test asks for a snapshot, so asking to update them means one for every test.
    covers_every_test: bool,
    covers_every_call: bool,
    /// By test name.
    from_mcp_assert: HashMap<String, Value>,
    limits: Limits,
}

pub struct Snapshot {
    pub at: Position,
    path: PathBuf,
    masks: Vec<Mask>,
    fixture: Option<String>,
    saved: Saved,
}

enum Saved {
    Nothing,
    Ours(Value),
    McpAssert(Value),
}

impl Snapshots {
    pub fn new(
        suite: &Suite,
        updating: bool,
        covers_every_call: bool,
        limits: Limits,
    ) -> Result<Self, DocError> {
        let folder = if suite.path.is_dir() {
            &suite.path
        } else {
            suite.path.parent().unwrap_or(Path::new(""))
        };
        let old_file = Some(folder.join(MCP_ASSERT_FILE)).filter(|file| file.exists());
        let old = old_file
            .map(|file| Source::read(&file, &limits)?.value())
            .transpose()?
            .unwrap_or_default();
        let entry = |entry: &Value| (json::text(&entry["name"]).to_owned(), entry.clone());
        let asks = |test: &Test| {
            test.sequence
                .steps
                .iter()
                .flat_map(|step| &step.expect)
                .any(|it| matches!(it.check, Check::Snapshot(Some(_))))
        };
        let covers_every_test = updating && !suite.tests.iter().any(asks);
        Ok(Self {
            updating,
            covers_every_test,
            covers_every_call,
            from_mcp_assert: json::items(&old["snapshots"]).iter().map(entry).collect(),
            limits,
        })
    }

    pub fn is_updating(&self) -> bool {
        self.updating
    }

    /// The snapshot that a step asks for, or that exists for it already.
    pub fn open(
        &self,
        test: &Test,
        step: &Step,
        index: usize,
        variables: &Variables,
    ) -> Result<Option<Snapshot>, String> {
        let asked = step.expect.iter().find_map(|it| {
            if let Check::Snapshot(masks) = &it.check {
                Some((it.at, masks))
            } else {
                None
            }
        });
        let (path, is_last) = (path_of(test, index), index + 1 == test.sequence.steps.len());
        let is_covered = self.covers_every_test
            || (self.covers_every_call && matches!(step.action, Action::Call { .. }));
        let saved = match self.from_mcp_assert.get(&test.name).filter(|_| is_last) {
            _ if matches!(asked, Some((_, None))) => return Ok(None),
            _ if path.exists() => match self.read(&path) {
                Ok(saved) => Saved::Ours(saved),
                Err(error) => return Err(error.headline()),
            },
            Some(entry) => Saved::McpAssert(entry.clone()),
            None if asked.is_some() || (is_covered && is_last) => Saved::Nothing,
            None => return Ok(None),
        };
        let masks = asked
            .and_then(|(_, masks)| masks.clone())
            .unwrap_or_default();
        let fixture = variables
            .get(FIXTURE)
            .map(|path| json::text(path).to_owned());
        Ok(Some(Snapshot {
            at: asked.map_or(step.at, |(at, _)| at),
            path,
            masks,
            fixture,
            saved,
        }))
    }

    fn read(&self, path: &Path) -> Result<Value, DocError> {
        let saved = Source::read(path, &self.limits)?.value()?;
        match saved[FORMAT_KEY].as_u64() {
            Some(..=FORMAT_VERSION) => Ok(json::with(&saved, &json::child("", FORMAT_KEY), None)),
            Some(version) => Err(DocError::new(
                path,
                format!(
                    "snapshot format {version} is newer than this mcprove reads ({FORMAT_VERSION})"
                ),
            )),
            None => Err(DocError::new(
                path,
                "not a snapshot; delete it, and run with --update-snapshots",
            )),
        }
    }
}

/// The checksum keeps apart names that differ only in case or in punctuation.
fn path_of(test: &Test, index: usize) -> PathBuf {
    let file = &test.source.path;
    let step = if index == 0 {
        String::new()
    } else {
        format!(".{}", index + 1)
    };
    let name = format!(
        "{}-{}{step}.snap",
        text::file_stem(&test.name).to_lowercase(),
        &json::checksum(&test.name)[..6]
    );
    file.with_file_name(SNAPSHOT_FOLDER)
        .join(file.file_stem().unwrap_or_default())
        .join(name)
}

impl Snapshot {
    pub fn shown_path(&self) -> String {
        if matches!(self.saved, Saved::McpAssert(_)) {
            MCP_ASSERT_FILE.to_owned()
        } else {
            files::portable(&self.path)
        }
    }

    /// What to write, unless the file holds it already.
    pub fn update(&mut self, seen: &Observed) -> Option<Update> {
        let mut now = self.view(seen);
        // One that shows a secret is written anew, although it matches.
        let is_current = matches!(&self.saved, Saved::Ours(saved) if json::same(&self.bare(saved), &now))
            && self.difference(seen).is_none();
        let secrets = self.secrets(seen);
        if !secrets.is_empty() && now.is_object() {
            now[SECRETS_KEY] = secrets.into();
        }
        let members = json::members(&now).map(|(key, value)| (key.clone(), value.clone()));
        let contents = mcprove_doc::to_yaml(
            &std::iter::once((FORMAT_KEY.to_owned(), FORMAT_VERSION.into()))
                .chain(members)
                .collect(),
        );
        self.saved = Saved::Ours(now);
        (!is_current).then(|| (self.path.clone(), contents))
    }

    /// A diff, if the answer is not the one that was saved.
    pub fn difference(&self, seen: &Observed) -> Option<String> {
        let (saved, now) = match &self.saved {
            Saved::Nothing => return Some("there is no snapshot yet".into()),
            // Masks are applied to both sides, so that adding one needs no update.
            Saved::Ours(saved) => {
                let (before, answer) = (self.bare(saved), self.masked(&laid_out(seen)));
                let (mut now, mut changed_secret) = (self.view(seen), None);
                json::each_leaf(&before, &mut |pointer, leaf| {
                    let live = answer.pointer(pointer);
                    let Some(live) = live.filter(|it| json::type_name(it) == json::type_name(leaf))
                    else {
                        return;
                    };
                    let (stored, live) = (json::plain(leaf), json::plain(live));
                    // What is known to be secret may differ between two runs, so the saved markers decide.
                    let Some(hidden) = redact::behind_markers(&stored, &live) else {
                        return;
                    };
                    let saved_sum = saved[SECRETS_KEY].get(pointer).and_then(Value::as_str);
                    if hidden.is_empty() || saved_sum.is_some_and(|sum| is_sum_of(sum, &hidden)) {
                        now.pointer_mut(pointer)
                            .into_iter()
                            .for_each(|it| *it = leaf.clone());
                    } else if saved_sum.is_some() {
                        changed_secret.get_or_insert(json::dotted(pointer));
                    }
                });
                if json::same(&before, &now) {
                    // Two secrets look the same once they are redacted.
                    return changed_secret.map(|place| {
                        format!("the redacted value at {place} is another than the saved one")
                    });
                }
                (before, now)
            }
            Saved::McpAssert(entry) => {
                static OLD_FIXTURE: LazyLock<Regex> = LazyLock::new(|| {
                    Regex::new(r#"(?:/[^\s"/]+)*/mcp-assert-fixture-[0-9]+/[^\s"/]+"#)
                        .expect("a valid pattern")
                });
                if entry["checksum"] == json::checksum(&seen.text)
                    && (entry["is_error"] == true) == seen.is_error()
                {
                    return None;
                }
                let old_text = OLD_FIXTURE.replace_all(json::text(&entry["text"]), "{{fixture}}");
                let view = |said: &str, is_error: bool| {
                    self.masked(&json!({"isError": is_error, "text": said}))
                };
                let is_excusable = old_text != json::text(&entry["text"]) || !self.masks.is_empty();
                let (saved, now) = (
                    view(&old_text, entry["is_error"] == true),
                    view(&seen.text, seen.is_error()),
                );
                if saved == now && !is_excusable {
                    return Some("the text no longer has the saved checksum".into());
                }
                (saved, now)
            }
        };
        let [before, after] = [&saved, &now].map(|it| mcprove_doc::to_yaml(&redact::value(it)));
        let diff = || {
            TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&before, &after)
                .unified_diff()
                .header("snapshot", "answer")
                .to_string()
        };
        if json::same(&saved, &now) {
            None
        } else if before == after {
            Some("a redacted value is another than the saved one".into())
        } else {
            Some(text::clip(&diff(), 4_000))
        }
    }

    fn bare(&self, saved: &Value) -> Value {
        self.masked(&json::with(saved, &json::child("", SECRETS_KEY), None))
    }

    fn secrets(&self, seen: &Observed) -> Map<String, Value> {
        let (answer, mut sums) = (self.masked(&laid_out(seen)), Map::new());
        json::each_leaf(&self.view(seen), &mut |pointer, leaf| {
            let live = answer.pointer(pointer).map(json::plain);
            let hidden = live
                .as_ref()
                .and_then(|live| redact::behind_markers(&json::plain(leaf), live));
            if let Some(hidden) = hidden.filter(|pieces| !pieces.is_empty()) {
                sums.insert(pointer.to_owned(), sum_of(&hidden).into());
            }
        });
        sums
    }

    fn view(&self, seen: &Observed) -> Value {
        self.masked(&redact::value(&laid_out(seen)))
    }

    fn masked(&self, view: &Value) -> Value {
        let mut view = json::map_strings(view, &|said| {
            let said = self
                .fixture
                .as_ref()
                .map_or(said.to_owned(), |path| said.replace(path, "{{fixture}}"));
            self.masks.iter().fold(said, |said, mask| match mask {
                // Masking what is masked already must change nothing.
                Mask::Text(pattern) => said
                    .split(MASKED)
                    .map(|part| pattern.replace_all(part, MASKED))
                    .collect::<Vec<_>>()
                    .join(MASKED),
                Mask::Path(_) => said,
            })
        });
        let in_blocks = ["content", "contents"].into_iter().flat_map(|list| {
            (0..json::items(&view[list]).len()).map(move |at| format!("/{list}/{at}/json"))
        });
        for root in in_blocks
            .chain(["/structuredContent".to_owned(), String::new()])
            .collect::<Vec<_>>()
        {
            for path in self.masks.iter().filter_map(|mask| {
                if let Mask::Path(path) = mask {
                    Some(path)
                } else {
                    None
                }
            }) {
                for pointer in view
                    .pointer(&root)
                    .map(|data| path.pointers(data))
                    .unwrap_or_default()
                {
                    view.pointer_mut(&format!("{root}{pointer}"))
                        .into_iter()
                        .for_each(|value| *value = MASKED.into());
                }
            }
        }
        view
    }
}

/// Enough to notice a change, and too little to confirm a guess.
fn sum_of(hidden: &[&str]) -> String {
    json::checksum(&hidden.join("\n"))[..4].to_owned()
}

/// A saved sum may also have taken the protected values first.
fn is_sum_of(sum: &str, hidden: &[&str]) -> bool {
    let mut protected_first = hidden.to_vec();
    protected_first.sort_by_key(|piece| redact::known(piece) == *piece);
    sum == sum_of(hidden) || sum == sum_of(&protected_first)
}

/// The answer without what the transport adds, and with JSON text laid out as data.
fn laid_out(seen: &Observed) -> Value {
    let incidental = ["_meta", "resultType", "ttlMs", "cacheScope"];
    let mut view = seen
        .rpc_error
        .as_ref()
        .map_or_else(|| seen.result.clone(), |error| json!({"error": error}));
    if let Some(members) = view.as_object_mut() {
        members.retain(|key, value| {
            !(incidental.contains(&key.as_str()) || (key == "isError" && *value == false))
        });
    }
    for list in ["content", "contents"] {
        for block in view
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            if let Some(data) = block
                .get("text")
                .and_then(|said| json::try_parse(&numbers::spell_out(said.as_str()?)))
                .filter(|it| it.is_object() || it.is_array())
            {
                block.shift_remove("text");
                block.insert("json".into(), data);
            }
            for binary in block
                .iter_mut()
                .filter(|(key, _)| ["data", "blob"].contains(&key.as_str()))
                .map(|(_, value)| value)
            {
                *binary = format!(
                    "{} characters, checksum {}",
                    json::text(binary).len(),
                    json::checksum(json::text(binary))
                )
                .into();
            }
        }
    }
    view
}
