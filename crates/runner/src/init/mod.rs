//! `init`: writes a suite from what a server really answers.

mod clock;
mod evals;
mod expectations;
mod live;
mod promises;
mod recorded;
mod stateful;

use std::collections::HashSet;

use mcprove_base::{json, redact, text};
use mcprove_model::{
    Recorder, ServerSpec, Transcript,
    report::{SkipCause, Skipped},
    server::SandboxMode,
    traffic::Traffic,
    written::Written,
};
use serde_json::{Value, json};

use crate::{Control, Settings, evals::Models, probe::Prober, written};

pub(crate) use expectations::expectations;
pub(crate) use promises::Existing;
pub use recorded::from_recording;

const FIXTURE: &str = "{{fixture}}";

#[derive(Default)]
pub struct Draft {
    /// File names and their contents.
    pub files: Vec<(String, String)>,
    pub tests: usize,
    pub stubs: usize,
    /// With what it left unchecked, where a model was asked for tests.
    pub written: Option<(Written, Vec<Skipped>)>,
}

/// The tests of one file.
struct Group {
    name: String,
    tests: Vec<Value>,
    is_of_tool: bool,
}

impl Group {
    fn new(name: &str, tests: Vec<Value>) -> Self {
        Self {
            name: name.to_owned(),
            tests,
            is_of_tool: false,
        }
    }

    fn of_tool(name: &str, tests: Vec<Value>) -> Self {
        Self {
            is_of_tool: true,
            ..Self::new(name, tests)
        }
    }
}

/// The error is a fault in the spec. The inner one is the traffic that shows why there is no draft.
pub(crate) async fn draft(
    server: &ServerSpec,
    target_name: Option<&str>,
    writer: Option<(&written::Plan, Existing)>,
    settings: &Settings,
    control: &Control,
) -> Result<Result<Draft, Transcript>, String> {
    let recorder = Recorder::default();
    let given_map = crate::map_file::GivenMap::load(settings)?;
    let connector = Prober::connector(server, settings, &recorder)?;
    let is_sandboxed = connector.host().is_sandboxed();
    let copy = connector
        .host()
        .fixture()
        .map(|copy| copy.to_string_lossy().into_owned());
    let work = async {
        let Some(mut prober) = Prober::start(connector, settings, control).await else {
            return Ok(None);
        };
        let groups = if prober.is_fit() {
            given_map.give_to(&mut prober.explorer)?;
            Some(live::observe(&mut prober).await)
        } else {
            None
        };
        let model = writer.as_ref().map(|(plan, _)| plan.model.clone());
        let (mut promises, mut recordings) = (None, Vec::new());
        if let Some((plan, existing)) = writer.filter(|_| groups.is_some()) {
            promises = promises::write(&mut prober, plan, existing, control).await;
        }
        prober.caller.session.discard().await;
        prober.caller.reset_after_calls().await;
        if let (Some(written), Some(model)) = (&mut promises, model) {
            let models = Models::only(&model);
            let trying = evals::Trying {
                server,
                is_sandboxed,
                models,
                settings,
                control,
            };
            recordings = trying.run(&mut written.evals).await?;
            written.summary.usage = model.usage();
        }
        Ok::<_, String>(groups.map(|it| (it, promises, recordings)))
    };
    let Some((mut groups, promises, recordings)) =
        control.unless_stopped(work).await.transpose()?.flatten()
    else {
        return Ok(Err(recorder.transcript()));
    };
    if let Some(copy) = &copy {
        for test in groups.iter_mut().flat_map(|group| &mut group.tests) {
            *test = json::map_strings(test, &|said| said.replace(copy, FIXTURE));
        }
    }
    if !is_sandboxed {
        control.notice(mcprove_report::summary::REAL_CALLS);
    }
    let opening = match target_name {
        Some(name) => opening_with(name.into(), is_sandboxed),
        None => opening_for(Some(server), is_sandboxed),
    };
    let mut draft = into_files(groups, &opening);
    draft.files.extend(recordings);
    if let Some(promises::Writings {
        files,
        evals,
        summary: written,
    }) = promises
    {
        for file in files
            .into_iter()
            .chain([evals])
            .filter(|it| !it.tests.is_empty())
        {
            draft.add(file.name, file.header, &file.tests, &opening);
        }
        let mut skipped = Traffic::of(&recorder.transcript()).skipped;
        skipped.retain(|it| it.cause == SkipCause::NotPossible && it.gate.is_some());
        draft.written = Some((written, skipped));
    }
    Ok(Ok(draft))
}

/// A test that needs a secret cannot pass without it.
fn without_secrets(test: &Value) -> Value {
    let mut safe = redact::value(test);
    if safe != *test && safe.get("skip").is_none() {
        safe["skip"] =
            "it needs a secret, which is not written here; put a test value in its place".into();
    }
    safe
}

/// The keys that say where a file's tests run.
type Opening = Vec<(&'static str, Value)>;

/// Calls that were made in the sandbox are known to be harmless only there, so their tests ask for it.
fn opening_for(server: Option<&ServerSpec>, is_sandboxed: bool) -> Opening {
    match server {
        Some(server) if is_sandboxed => {
            opening_with(server.with_sandbox(SandboxMode::Require).written(), false)
        }
        other => opening_with(other.map(ServerSpec::written).into(), is_sandboxed),
    }
}

fn opening_with(server: Value, asks_for_sandbox: bool) -> Opening {
    let sandbox = asks_for_sandbox.then_some(("sandbox", true.into()));
    std::iter::once(("server", server)).chain(sandbox).collect()
}

impl Draft {
    fn add(&mut self, name: String, mut file: Value, tests: &[Value], opening: &Opening) {
        let tests: Vec<Value> = tests.iter().map(without_secrets).collect();
        let stubs = tests
            .iter()
            .filter(|test| test.get("skip").is_some())
            .count();
        (self.tests, self.stubs) = (self.tests + tests.len() - stubs, self.stubs + stubs);
        for (key, value) in opening {
            file[key] = value.clone();
        }
        file["tests"] = tests.into();
        self.files.push((name, mcprove_doc::to_yaml(&file)));
    }
}

fn into_files(groups: Vec<Group>, opening: &Opening) -> Draft {
    let (mut draft, mut taken) = (Draft::default(), HashSet::new());
    for Group { name, tests, .. } in groups.into_iter().filter(|group| !group.tests.is_empty()) {
        let stem = text::file_stem(&name);
        let stem = if taken.insert(stem.to_lowercase()) && stem != "mcprove" {
            stem
        } else {
            format!(
                "{stem}-{}",
                &json::checksum(&format!("{name}{}", taken.len()))[..6]
            )
        };
        draft.add(format!("{stem}.yaml"), json!({}), &tests, opening);
    }
    draft
}
