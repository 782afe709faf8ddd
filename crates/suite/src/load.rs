//! Finds a suite's files and reads their tests.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use mcprove_base::{Limits, json};
use mcprove_doc::{
    DocError, Fields, Node, Parsed, Source,
    variables::{LISTENER_PORT, Variables, mentions},
};
use mcprove_model::ServerSpec;

use super::{CONFIG_FILE_NAME, SNAPSHOT_FOLDER, Test, blocks, trajectory::Trajectory};
use crate::{
    agent::Manner,
    foreign::{mcp_builder, mcpjam, tasks},
    sequence::{Sequence, action::Action, expect::Check, step::Step},
    upstream::Stubs,
};

/// Keys that the tests of a file inherit.
const SHARED_KEYS: [&str; 13] = [
    "version",
    "name",
    "server",
    "sandbox",
    "upstream",
    "timeout",
    "skip",
    "skip_unless_env",
    "tags",
    "trials",
    "pass_rate",
    "setup",
    "teardown",
];
pub const TEST_KEYS: [&str; 27] = [
    "version",
    "name",
    "description",
    "server",
    "sandbox",
    "upstream",
    "timeout",
    "skip",
    "skip_unless_env",
    "tags",
    "weight",
    "trials",
    "pass_rate",
    "setup",
    "teardown",
    "steps",
    "cases",
    "assert",
    "assert_resources",
    "assert_prompts",
    "assert_completion",
    "assert_sampling",
    "assert_logging",
    "assert_notifications",
    "trajectory",
    "trace",
    "audit_log",
];

#[derive(Clone, Debug)]
pub struct Suite {
    pub path: PathBuf,
    pub tests: Vec<Test>,
}

impl Suite {
    /// A file, or every file of tests below a folder, in byte order of their names. `fixture` is passed over.
    pub fn load(path: &Path, fixture: Option<&Path>, limits: &Limits) -> Result<Self, DocError> {
        let mut files = Vec::new();
        let mut visited = fixture
            .and_then(|fixture| fixture.canonicalize().ok())
            .into_iter()
            .filter(|it| Some(it) != path.canonicalize().ok().as_ref())
            .collect();
        find_files(path, limits, &mut visited, &mut files)?;
        let mut tests = Vec::new();
        for file in files {
            tests.extend(Self::read(Source::read(&file, limits)?)?.tests);
        }
        Ok(Self {
            path: path.to_owned(),
            tests,
        })
    }

    /// One file, in any of the formats.
    pub fn read(source: Source) -> Result<Self, DocError> {
        let source = Arc::new(source);
        let tests = if mcp_builder::is_xml(&source.path) {
            mcp_builder::read(&source)
        } else {
            match &source.documents()?[..] {
                [only] if mcpjam::is_one(only) => mcpjam::read(&source, only),
                [only] if tasks::is_one(only) => tasks::read(&source, only),
                documents => read_file(&source, documents),
            }
        };
        Ok(Self {
            path: source.path.clone(),
            tests: tests.map_err(|problem| source.error(problem))?,
        })
    }
}

fn find_files(
    path: &Path,
    limits: &Limits,
    visited: &mut HashSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<(), DocError> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let unreadable = |error| DocError::new(path, format!("cannot read it: {error}"));
    // A link may lead back to a folder above it.
    if !visited.insert(path.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    let mut entries = fs::read_dir(path)
        .and_then(|entries| {
            entries
                .map(|it| Ok(it?.path()))
                .collect::<Result<Vec<_>, _>>()
        })
        .map_err(unreadable)?;
    entries.sort();
    for entry in entries {
        let name = entry
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let is_passed_over = name.starts_with('.')
            || ["node_modules", SNAPSHOT_FOLDER, CONFIG_FILE_NAME].contains(&name.as_str());
        let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
        if !is_passed_over
            && (entry.is_dir() || is_yaml || mcp_builder::holds_evals(&entry, limits))
        {
            find_files(&entry, limits, visited, files)?;
        }
    }
    Ok(())
}

pub(crate) fn read_file(source: &Arc<Source>, documents: &[Node]) -> Parsed<Vec<Test>> {
    let file_name = source
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let mut written: Vec<(&Node, Option<Fields>)> = Vec::new();
    for document in documents {
        match document.open_fields()?.entry("tests") {
            None => written.push((document, None)),
            Some((_, list)) => {
                let shared =
                    document.fields(&[&SHARED_KEYS[..], &["description", "tests"]].concat())?;
                shared.require_version_one()?;
                written.extend(list.list()?.iter().map(|test| (test, Some(shared))));
            }
        }
    }
    let (mut tests, mut names) = (Vec::new(), HashSet::new());
    let wants_listener = mentions(&source.text, LISTENER_PORT);
    for (index, (node, shared)) in written.iter().enumerate() {
        let fields = node.fields(
            &[
                &TEST_KEYS[..],
                if shared.is_none() { &["tests"] } else { &[] },
            ]
            .concat(),
        )?;
        let unnamed = if index == 0 {
            file_name.to_string()
        } else {
            format!("{file_name} #{}", index + 1)
        };
        let test = Test {
            wants_listener,
            ..read_test(source, node, fields, *shared, unnamed)?
        };
        for test in with_cases(test, fields)? {
            if !names.insert(test.name.clone()) {
                return Err(node.problem(format!(
                    "two tests here are called `{}`; a baseline could not tell them apart",
                    test.name
                )));
            }
            tests.push(test);
        }
    }
    Ok(tests)
}

fn read_test(
    source: &Arc<Source>,
    node: &Node,
    own: Fields,
    shared: Option<Fields>,
    unnamed: String,
) -> Parsed<Test> {
    own.require_version_one()?;
    let nearest = |key| own.get(key).or_else(|| shared?.get(key));
    let both = |key| {
        shared
            .and_then(|shared| shared.get(key))
            .into_iter()
            .chain(own.get(key))
    };
    let steps_of = |lists: &mut dyn Iterator<Item = &Node>| {
        lists
            .map(|list| list.each(Step::read))
            .collect::<Parsed<Vec<_>>>()
            .map(|all| all.concat())
    };
    let blocks = blocks::read(own)?;
    let mut server = nearest("server").map(ServerSpec::read).transpose()?;
    if let Some(sampling) = blocks.sampling {
        server
            .get_or_insert_default()
            .client_capabilities
            .sampling
            .get_or_insert(sampling);
    }
    // The strictest counts, so that a test with a server of its own keeps the file's sandbox.
    let mut sandbox = server.as_ref().and_then(|server| server.sandbox);
    for mode in both("sandbox") {
        sandbox = sandbox.max(Some(mode.parse(str::parse)?));
    }
    if sandbox.is_some() {
        server.get_or_insert_default().sandbox = sandbox;
    }
    let skip = nearest("skip").map(|skip| match skip.boolean() {
        Ok(skipped) => Ok(skipped.then(|| "marked `skip`".to_owned())),
        Err(_) => skip
            .string()
            .map(|reason| Some(reason).filter(|reason| !["", "0"].contains(&reason.as_str()))),
    });
    let mut setup = steps_of(&mut both("setup"))?;
    let is_plain_run = |step: &&Step| {
        let only_succeeds = step
            .expect
            .iter()
            .all(|it| matches!(it.check, Check::IsError(false)));
        matches!(step.action, Action::Run(_)) && only_succeeds && step.capture.is_empty()
    };
    let preparation = setup
        .drain(..setup.iter().take_while(is_plain_run).count())
        .collect();
    let test = Test {
        name: own
            .read("name", Node::string)?
            .filter(|name| !name.is_empty())
            .unwrap_or(unnamed),
        source: source.clone(),
        at: node.at,
        tags: both("tags")
            .map(Node::strings)
            .collect::<Parsed<Vec<_>>>()?
            .concat(),
        weight: own.read("weight", Node::count)?.unwrap_or(1),
        skip: skip.transpose()?.flatten(),
        skip_unless_env: nearest("skip_unless_env")
            .map(Node::string)
            .transpose()?
            .filter(|name| !name.is_empty()),
        timeout: nearest("timeout")
            .map(Node::duration)
            .transpose()?
            .filter(|timeout| !timeout.is_zero()),
        server,
        server_name: nearest("server").and_then(|it| it.string().ok()),
        variables: Variables::default(),
        wants_listener: false,
        trajectory: Trajectory::read(own)?,
        preparation,
        upstream: Stubs::read(both("upstream").rev())?,
        trials: nearest("trials").map(read_trials).transpose()?,
        pass_rate: nearest("pass_rate").map(read_pass_rate).transpose()?,
        manner: Manner::default(),
        sequence: Sequence {
            setup: [blocks.first, setup].concat(),
            steps: [steps_of(&mut own.get("steps").into_iter())?, blocks.steps].concat(),
            teardown: steps_of(&mut both("teardown").rev())?,
        },
    };
    if test.sequence.steps.is_empty() && test.trajectory.is_none() && test.skip.is_none() {
        return Err(
            node.problem("this test does nothing: give it `assert`, `steps` or another block")
        );
    }
    Ok(test)
}

pub(crate) fn read_trials(node: &Node) -> Parsed<usize> {
    match node.count()? {
        count @ 1..=1000 => Ok(count),
        _ => Err(node.problem("expected a number from 1 to 1000")),
    }
}

pub(crate) fn read_pass_rate(node: &Node) -> Parsed<f64> {
    match node.json()?.as_f64() {
        Some(share @ 0.0..=1.0) => Ok(share),
        _ => Err(node.problem("expected a share from 0 to 1, such as 0.8")),
    }
}

/// One test for each row of `cases`, with the row's values as variables.
fn with_cases(test: Test, fields: Fields) -> Parsed<Vec<Test>> {
    let Some(rows) = fields.get("cases") else {
        return Ok(vec![test]);
    };
    if rows.list()?.is_empty() {
        return Err(rows.problem("`cases` is empty, so this test would never run"));
    }
    rows.each(|row| {
        let (values, mut variables) = (row.object()?, Variables::default());
        json::members(&values).for_each(|(name, value)| variables.set(name, value.clone()));
        let name = Some(variables.text(&test.name))
            .filter(|name| *name != test.name)
            .unwrap_or_else(|| {
                let label = json::members(&values)
                    .map(|(name, value)| format!("{name}={}", json::plain(value)))
                    .collect::<Vec<_>>()
                    .join(", ");
                format!(
                    "{} [{}]",
                    test.name,
                    values["name"].as_str().unwrap_or(&label)
                )
            });
        Ok(Test {
            name,
            variables,
            at: row.at,
            ..test.clone()
        })
    })
}
