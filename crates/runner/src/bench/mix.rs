//! Which server is loaded, and with what: its lists, chosen tools or the tests of a suite.

use std::{path::Path, sync::Arc};

use mcprove_base::{Limits, json, text};
use mcprove_doc::variables::Variables;
use mcprove_model::{Contract, ItemKind, Recorder, ServerSpec, report::SkipCause};
use mcprove_schema::generate::{Generator, Style};
use mcprove_suite::{
    Suite, Test,
    sequence::{action::Action, expect::Check, step::Step},
    upstream::Player,
};
use serde_json::{Value, json};

use super::{
    operation::Operation,
    policy::{Author, Policy},
};

pub enum Source {
    /// The first page of each list that the server declares.
    Discovery,
    /// Without arguments, a tool gets those of `mcprove.yaml`, or else generated ones.
    Tools(Vec<(String, Option<Value>)>),
    Tests(Vec<Test>),
}

pub struct Workload {
    pub server: ServerSpec,
    pub source: Source,
}

impl Workload {
    pub fn of_suite(suite: &Suite, plan: &mcprove_suite::Plan) -> Result<Self, String> {
        let (mut server, mut tests) = (None, Vec::new());
        for test in plan
            .select(suite)
            .into_iter()
            .filter(|test| test.weight > 0)
        {
            let Some(own) = plan.server_for(test).map_err(|error| error.to_string())? else {
                continue;
            };
            if *server.get_or_insert_with(|| own.clone()) != own {
                let place = test.source.location(test.at);
                return Err(format!(
                    "{place}: this test has another server than those before it; choose with --filter"
                ));
            }
            if let Some(restart) = test.sequence.restart() {
                let place = test.source.location(restart.at);
                return Err(format!(
                    "{place}: a server under load cannot be restarted; give this test `weight: 0`"
                ));
            }
            if let Some(step) = test.run_step() {
                let place = test.source.location(step.at);
                return Err(format!(
                    "{place}: load runs no commands; give this test `weight: 0`"
                ));
            }
            if let Some(step) = test.agent_step() {
                let place = test.source.location(step.at);
                return Err(format!(
                    "{place}: load asks no model; give this test `weight: 0`"
                ));
            }
            tests.push(test.clone());
        }
        let server = server.ok_or("the suite has no test to make load from")?;
        Ok(Self {
            server,
            source: Source::Tests(tests),
        })
    }

    /// Answers for the upstream from the stubs of all its tests.
    pub(super) fn player(&self, limits: &Limits) -> Result<Arc<Player>, String> {
        let mut stubs = Vec::new();
        if let Source::Tests(tests) = &self.source {
            for test in tests {
                stubs.extend(
                    test.stubs(false, limits)
                        .map_err(|error| error.to_string())?,
                );
            }
        }
        Ok(Player::new(stubs, Variables::default(), None))
    }

    /// What the call policy allows. Whatever is left out is noted with the recorder.
    pub(super) fn operations(
        &self,
        fixture: Option<&Path>,
        contract: &Contract,
        policy: &Policy,
        recorder: &Recorder,
    ) -> Result<Vec<Operation>, String> {
        match &self.source {
            Source::Discovery => Ok(discovery(contract)),
            Source::Tools(tools) => tools
                .iter()
                .map(|(name, given)| tool_call(name, given.as_ref(), contract, policy))
                .collect(),
            Source::Tests(tests) => {
                let usable = tests
                    .iter()
                    .filter_map(|test| Self::of_test(test, fixture, contract, policy, recorder));
                Ok(usable.collect())
            }
        }
    }

    fn of_test(
        test: &Test,
        fixture: Option<&Path>,
        contract: &Contract,
        policy: &Policy,
        recorder: &Recorder,
    ) -> Option<Operation> {
        let mut variables = test.variables.clone();
        variables.set_fixture(fixture);
        mcprove_suite::sequence::unique::draw(&mut variables);
        let variables = variables.resolved();
        let mut objections = test
            .sequence
            .steps
            .iter()
            .flat_map(Step::parts)
            .filter_map(|step| objection(&step.action, &variables, contract, policy));
        if let Some((reason, flag)) = objections.next() {
            recorder.skip(SkipCause::NotAllowed, &test.name, &reason, flag.as_deref());
            return None;
        }
        let needs_more = |check: &Check| {
            use Check::*;
            matches!(
                check,
                File(..)
                    | Exec(_)
                    | Effects(_)
                    | Upstream(_)
                    | Snapshot(_)
                    | PassesRule(_)
                    | Notified(_)
                    | MaxDuration(_)
            )
        };
        let mut test = test.clone();
        for step in test
            .sequence
            .setup
            .iter_mut()
            .chain(&mut test.sequence.steps)
            .chain(&mut test.sequence.teardown)
            .flat_map(Step::parts_mut)
        {
            if step
                .expect
                .extract_if(.., |it| needs_more(&it.check))
                .count()
                > 0
            {
                recorder.skip(
                    SkipCause::NotPossible,
                    &test.name,
                    "under load, only expectations about the answer itself are checked",
                    None,
                );
            }
        }
        let mut operation = Operation::new(&test.name, test.sequence, variables, contract);
        operation.weight = test.weight;
        Some(operation)
    }
}

/// Why a step may not be repeated, and the flag that would allow it.
fn objection(
    action: &Action,
    variables: &Variables,
    contract: &Contract,
    policy: &Policy,
) -> Option<(String, Option<String>)> {
    match action {
        Action::Call { tool, .. } => {
            let name = variables.text(tool);
            let unlisted = json!({"name": name});
            let tool = contract.find(ItemKind::Tool, &name).unwrap_or(&unlisted);
            let (reason, flag) = policy.objection_to(tool, Author::User)?;
            Some((format!("calls a tool that is {reason}"), Some(flag)))
        }
        Action::Read(_) | Action::GetPrompt { .. } | Action::List { .. } | Action::Complete(_) => {
            None
        }
        Action::Request { method, .. }
            if method == "ping" || ItemKind::listed_by(method).is_some() =>
        {
            None
        }
        _ => Some((
            "subscribes, sets a log level, waits or sends a raw request, which load cannot repeat"
                .into(),
            None,
        )),
    }
}

fn discovery(contract: &Contract) -> Vec<Operation> {
    let listed = ItemKind::ALL
        .into_iter()
        .filter(|&kind| !contract.items(kind).is_empty());
    let mut methods: Vec<&str> = listed.map(ItemKind::list_method).collect();
    if methods.is_empty() {
        let is_stateless = contract
            .revisions
            .iter()
            .any(|revision| revision.is_stateless());
        methods.push(if is_stateless {
            "server/discover"
        } else {
            "ping"
        });
    }
    let request = |method: &str| Action::Request {
        method: method.to_owned(),
        params: json!({}),
    };
    methods
        .into_iter()
        .map(|method| Operation::single(method, request(method), contract))
        .collect()
}

fn tool_call(
    name: &str,
    given: Option<&Value>,
    contract: &Contract,
    policy: &Policy,
) -> Result<Operation, String> {
    let tool = contract.find(ItemKind::Tool, name).ok_or_else(|| {
        format!(
            "the server lists no tool `{name}`{}",
            text::did_you_mean(name, contract.ids(ItemKind::Tool))
        )
    })?;
    let settings = policy.settings;
    let given = given.or(settings.arguments.get(name));
    let author = given.map_or(Author::Generator, |_| Author::User);
    if let Some((reason, flag)) = policy.objection_to(tool, author) {
        return Err(format!(
            "`{name}` is {reason}, and load would call it thousands of times; to do so, add {flag}"
        ));
    }
    let generated = || {
        let mut rng = fastrand::Rng::with_seed(settings.seed.unwrap_or(1));
        let configured = |parameter: &str, _: &Value| settings.values.get(parameter).cloned();
        Generator::new(&tool["inputSchema"]).value(Style::Minimal, &mut rng, &configured)
    };
    let args = given.cloned().or_else(generated);
    let args = args.ok_or_else(|| {
        format!("no arguments could be made up for `{name}`; give them with --args")
    })?;
    let shown = match json::members(&args).next() {
        Some(_) => format!("{name} {}", text::clip(&args.to_string(), 60)),
        None => name.to_owned(),
    };
    Ok(Operation::single(
        &shown,
        Action::Call {
            tool: name.to_owned(),
            args,
        },
        contract,
    ))
}
