//! Sees inside Node and Python servers, with no change to them.
//!
//! Each launch gets a folder with a script for either language, and variables that make the runtime
//! load its own. The script adds one JSON object a line to the log that `MCPROVE_INSIDE` names:
//!
//! | Record | Says |
//! |---|---|
//! | `{"watching": true}` | The script is at work |
//! | `{"raised": {kind, message, file, line}}` | The server's own code ran into a programming error |
//! | `{"lines": {file, all, ran}}` | Which lines of a file hold code, and some that have run |
//! | `{"too_large": FILE}` | Its lines were not counted |
//! | `{"failed": WHY}` | The script could not do its work |
//!
//! Node tells its lines once, at its end. Until then it keeps the file `waiting`, and we announce an end
//! of our making with the file `ending`.
//!
//! For other languages, `traces` reads what the server prints.

mod traces;

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use mcprove_base::{files, lock, text};
use mcprove_model::{
    inside::{FileCoverage, Raised},
    target::Launch,
};
use serde::Deserialize;
use tokio::time::{sleep, timeout};

pub use traces::raised_in_traces;

use crate::{
    fixture::TemporaryFolder,
    packages,
    sandbox::{Isolation, Spelling},
};

const PRELOAD: &str = "mcprove-preload.cjs";
const LOG: &str = "log";
/// For a server to tell its lines.
const TIME_TO_TELL: Duration = Duration::from_secs(2);
/// Of one launch. The server can write to the log too.
const LARGEST_LOG: u64 = 64 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Watching(bool),
    Raised(Raised),
    Lines {
        file: String,
        #[serde(default)]
        all: Vec<u32>,
        #[serde(default)]
        ran: Vec<u32>,
    },
    TooLarge(String),
    Failed(String),
}

/// A folder that the server can read and write, and whose changes are no effects of its own.
pub(crate) struct Scratch {
    /// How we reach it.
    pub ours: PathBuf,
    pub theirs: PathBuf,
    /// What keeps it there.
    pub _owner: Box<dyn Send + Sync>,
}

impl Scratch {
    /// Lets a script that waits for it tell its lines, before its process is signalled.
    pub async fn give_notice(&self) {
        let is_waiting = || self.ours.join("waiting").symlink_metadata().is_ok();
        if is_waiting() && File::create_new(self.ours.join("ending")).is_ok() {
            let until_told = async {
                while is_waiting() {
                    sleep(Duration::from_millis(5)).await;
                }
            };
            let _ = timeout(TIME_TO_TELL, until_told).await;
        }
    }
}

struct Log {
    /// The process tree holds it too, for as long as it runs.
    scratch: Arc<Scratch>,
    reader: io::Take<File>,
    unfinished_line: Vec<u8>,
    is_listed: bool,
}

/// What has been seen of one server, over all of its launches.
#[derive(Default)]
pub struct Inside(Mutex<State>);

#[derive(Default)]
struct State {
    is_on: bool,
    /// The command looks as if it starts Node or Python.
    is_expected: bool,
    has_begun: bool,
    logs: Vec<Log>,
    spelling: Option<Arc<Spelling>>,
    raised: Vec<Raised>,
    files: BTreeMap<String, FileCoverage>,
    /// Some of the server's code is not installed. What is installed is then only its framework.
    has_local_code: bool,
    /// Each is a thing that was not seen, and why.
    blind_spots: Vec<(String, String)>,
}

const ALL_OF_IT: &str = "the server's exceptions and lines";

impl Inside {
    /// For the launches from now on.
    pub fn set_on(&self, is_on: bool) {
        lock(&self.0).is_on = is_on;
    }

    pub fn is_on(&self) -> bool {
        lock(&self.0).is_on
    }

    /// Whether a script of ours has been at work.
    pub fn has_begun(&self) -> bool {
        lock(&self.0).has_begun
    }

    /// For a server that failed to start, with its stderr. Turns watching off if that was the cause.
    pub fn gives_way(&self, stderr: &str) -> bool {
        let mut state = lock(&self.0);
        let is_to_blame =
            state.is_on && (stderr.contains(PRELOAD) || stderr.contains("NODE_OPTIONS"));
        if is_to_blame {
            (state.is_on, state.is_expected) = (false, false);
            state.note_blind_spot(
                ALL_OF_IT,
                "its Node refuses to load the script that watches",
            );
        }
        is_to_blame
    }

    /// Sets the variables that make a launch watched. The process must keep the folder.
    pub(crate) fn prepare(
        &self,
        launch: &mut Launch,
        is_clean: bool,
        sandbox: Option<&dyn Isolation>,
    ) -> Option<Arc<Scratch>> {
        let mut state = lock(&self.0);
        if !state.is_on {
            return None;
        }
        if let Some(kind) = sandbox.map(Isolation::kind).filter(|it| !it.shows_inside()) {
            state.note_blind_spot(ALL_OF_IT, &format!("they are not watched in {kind}"));
            return None;
        }
        state.spelling = sandbox.and_then(Isolation::spelling);
        match Log::new(sandbox) {
            Ok(log) => {
                let scratch = log.scratch.clone();
                state.is_expected = starts_node_or_python(launch);
                state.logs.push(log);
                add_variables(launch, &scratch.theirs, is_clean);
                Some(scratch)
            }
            Err(error) => {
                state.note_blind_spot(ALL_OF_IT, &format!("no log could be made ({error})"));
                None
            }
        }
    }

    /// The server is about to get a call, so a program that starts from now on is not the server.
    pub fn admit_no_more(&self) {
        for log in &mut lock(&self.0).logs {
            if std::mem::take(&mut log.is_listed) {
                let _ = fs::remove_file(log.scratch.ours.join(LOG));
            }
        }
    }

    /// The programming errors since this was last asked.
    pub fn take_raised(&self) -> Vec<Raised> {
        let mut state = lock(&self.0);
        state.read_logs();
        let mut raised = std::mem::take(&mut state.raised);
        raised.retain(|it| state.is_own(&it.file));
        for it in &mut raised {
            it.file = shown(&it.file);
        }
        raised
    }

    /// The lines that have been told of since this was last asked. Node tells of them when it exits.
    pub fn take_lines(&self) -> Vec<FileCoverage> {
        let mut state = lock(&self.0);
        state.read_logs();
        let mut own = Vec::new();
        for (file, mut lines) in std::mem::take(&mut state.files) {
            if state.is_own(&file) && lines.total() > 0 {
                lines.missed.0.retain(|it| !lines.ran.0.contains(it));
                lines.file = shown(&file);
                own.push(lines);
            }
        }
        own
    }

    /// For a server that has answered: each thing that could not be seen, and why.
    pub fn take_blind_spots(&self) -> Vec<(String, String)> {
        let mut state = lock(&self.0);
        if state.is_expected && !state.has_begun {
            state.note_blind_spot(ALL_OF_IT, "it did not load the script that watches");
        }
        std::mem::take(&mut state.blind_spots)
    }
}

impl State {
    fn is_own(&self, file: &str) -> bool {
        !self.has_local_code || !is_installed(file)
    }

    fn note_blind_spot(&mut self, what: &str, why: &str) {
        let spot = (what.to_owned(), text::clip(why, 200));
        if !self.blind_spots.contains(&spot) && self.blind_spots.len() < 20 {
            self.blind_spots.push(spot);
        }
    }

    fn read_logs(&mut self) {
        let mut records = Vec::new();
        self.logs.retain_mut(|log| {
            let is_running = Arc::strong_count(&log.scratch) > 1;
            records.extend(log.read(self.spelling.as_deref()));
            is_running
        });
        for record in records {
            match record {
                Record::Watching(has_begun) => self.has_begun |= has_begun,
                Record::Raised(raised) => self.raised.push(Raised {
                    kind: text::clip(&raised.kind, 60),
                    message: text::clip(&raised.message, 300),
                    ..raised
                }),
                Record::Lines { file, all, ran } => {
                    self.has_local_code |= !is_installed(&file);
                    let lines = self.files.entry(file).or_default();
                    lines.missed.add(all);
                    lines.ran.add(ran);
                }
                Record::TooLarge(file) => self.note_blind_spot(
                    &format!("the lines of {}", shown(&file)),
                    "it is too large, as a bundle is",
                ),
                Record::Failed(why) => {
                    self.note_blind_spot(ALL_OF_IT, &format!("watching failed: {why}"))
                }
            }
        }
    }
}

impl Log {
    fn new(sandbox: Option<&dyn Isolation>) -> io::Result<Self> {
        let scratch = match sandbox {
            Some(sandbox) => sandbox.scratch()?,
            None => {
                let holder = TemporaryFolder::new("mcprove-inside-")?;
                Scratch {
                    ours: holder.path().to_owned(),
                    theirs: holder.path().to_owned(),
                    _owner: Box::new(holder),
                }
            }
        };
        for (name, script) in [
            (PRELOAD, include_str!("preload.cjs")),
            ("sitecustomize.py", include_str!("sitecustomize.py")),
        ] {
            File::create_new(scratch.ours.join(name))?.write_all(script.as_bytes())?;
        }
        Ok(Self {
            reader: File::create_new(scratch.ours.join(LOG))?.take(LARGEST_LOG),
            scratch: Arc::new(scratch),
            unfinished_line: Vec::new(),
            is_listed: true,
        })
    }

    fn read(&mut self, spelling: Option<&Spelling>) -> Vec<Record> {
        let _ = self.reader.read_to_end(&mut self.unfinished_line);
        let last_break = self.unfinished_line.iter().rposition(|&byte| byte == b'\n');
        let whole: Vec<u8> = (self.unfinished_line.drain(..last_break.unwrap_or(0))).collect();
        let mut whole = String::from_utf8_lossy(&whole).into_owned();
        if let Some(spelling) = spelling {
            whole = spelling.for_us(whole);
        }
        whole
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

/// Ours go before what the server would get anyway.
fn add_variables(launch: &mut Launch, folder: &Path, is_clean: bool) {
    let [log, preload] = [LOG, PRELOAD].map(|name| folder.join(name).display().to_string());
    let path_separator = if cfg!(windows) { ";" } else { ":" };
    for (name, ours, separator) in [
        (
            "NODE_OPTIONS",
            format!("--require {}", serde_json::json!(preload)),
            " ",
        ),
        ("PYTHONPATH", folder.display().to_string(), path_separator),
    ] {
        let inherited = if is_clean { None } else { env::var(name).ok() };
        let value = match launch.env.remove(name).or(inherited) {
            Some(own) if !own.is_empty() => [ours, own].join(separator),
            _ => ours,
        };
        launch.env.insert(name.to_owned(), value);
    }
    launch.env.insert("MCPROVE_INSIDE".to_owned(), log);
}

/// A launcher may start a program in any language, so it is not among these.
fn starts_node_or_python(launch: &Launch) -> bool {
    let program = Path::new(&launch.program).file_stem().unwrap_or_default();
    let program = program.to_string_lossy();
    !packages::is_launcher(launch) && (program == "node" || program.starts_with("python"))
}

fn is_installed(file: &str) -> bool {
    let folders = ["node_modules", "site-packages", "dist-packages"];
    Path::new(file)
        .iter()
        .any(|part| folders.iter().any(|it| part == *it))
}

fn shown(file: &str) -> String {
    text::clip(&files::from_here(file), 1_000)
}
