//! `init`: writes a suite from what a server really answers.

mod clock;
mod expectations;
mod live;
mod recorded;
mod stateful;

use std::collections::HashSet;

use mcprove_base::{json, redact, text};
use mcprove_model::{Recorder, ServerSpec, Transcript, server::SandboxMode};
use serde_json::{Value, json};

use crate::{Control, Settings, probe::Prober};

pub(crate) use expectations::expectations;
pub use recorded::from_recording;

const FIXTURE: &str = "{{fixture}}";

#[derive(Default)]
pub struct Draft {
    /// File names and their contents.
    pub files: Vec<(String, String)>,
    pub tests: usize,
    pub stubs: usize,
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
pub async fn draft(
    server: &ServerSpec,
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
        prober.caller.session.discard().await;
        Ok::<_, String>(groups)
    };
    let Some(mut groups) = control.unless_stopped(work).await.transpose()?.flatten() else {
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
    Ok(Ok(into_files(groups, Some(server), is_sandboxed)))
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

/// Calls that were made in the sandbox are known to be harmless only there, so their tests ask for it.
fn into_files(groups: Vec<Group>, server: Option<&ServerSpec>, is_sandboxed: bool) -> Draft {
    let (mut draft, mut taken) = (Draft::default(), HashSet::new());
    let server = server.map(|server| match is_sandboxed {
        true => server.with_sandbox(SandboxMode::Require),
        false => server.clone(),
    });
    for Group { name, tests, .. } in groups.into_iter().filter(|group| !group.tests.is_empty()) {
        let tests: Vec<Value> = tests.iter().map(without_secrets).collect();
        let stubs = tests
            .iter()
            .filter(|test| test.get("skip").is_some())
            .count();
        (draft.tests, draft.stubs) = (draft.tests + tests.len() - stubs, draft.stubs + stubs);
        let stem = text::file_stem(&name);
        let stem = if taken.insert(stem.to_lowercase()) && stem != "mcprove" {
            stem
        } else {
            format!(
                "{stem}-{}",
                &json::checksum(&format!("{name}{}", taken.len()))[..6]
            )
        };
        let mut file = json!({"server": server.as_ref().map(ServerSpec::written)});
        if is_sandboxed && server.is_none() {
            file["sandbox"] = true.into();
        }
        file["tests"] = tests.into();
        draft
            .files
            .push((format!("{stem}.yaml"), mcprove_doc::to_yaml(&file)));
    }
    draft
}
