//! One server, kept running for a coding assistant that writes its tests: `serve`'s side of `--ai`.
//!
//! The assistant is a model too, so its calls and tests pass the same policy.

use std::sync::Arc;

use mcprove_base::{json, redact, text};
use mcprove_doc::{DocError, Source};
use mcprove_model::{ItemKind, Probe, Recorder, ServerSpec, traffic::Traffic};
use mcprove_suite::{
    Test,
    sequence::action::Action,
    untrusted::{self, Flaw},
};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::{
    Control, Settings,
    probe::Prober,
    written::{
        brief::{self, Brief},
        trying::Ending,
    },
};

const MOST_TESTS: usize = 100;
const ANSWER_CHARS: usize = 8_000;

pub enum Ask {
    /// With no names, the first tools that fit one answer.
    Describe(Vec<String>),
    Call {
        tool: String,
        arguments: Value,
    },
    /// Tests that `read_tests` gave.
    Try(Vec<Value>),
}

pub type Order = (Ask, oneshot::Sender<Result<Value, String>>);

struct Workbench<'w> {
    /// Its server holds what `Ask::Call` has done.
    prober: Prober<'w>,
    brief: Option<Brief>,
}

/// Answers until no more orders can come.
pub async fn attend(
    server: &ServerSpec,
    settings: &Settings,
    control: &Control,
    mut orders: mpsc::Receiver<Order>,
) {
    let mut workbench = None;
    while let Some((ask, mut reply)) = orders.recv().await {
        let work = async {
            let open = match &mut workbench {
                Some(open) => open,
                empty => empty.insert(Workbench::open(server, settings, control).await?),
            };
            open.answer(ask).await
        };
        let answer = tokio::select! {
            answer = work => answer,
            () = reply.closed() => continue,
        };
        let _ = reply.send(answer.map(|it| redact::value(&it)));
    }
}

/// The tests in a text, in any of the forms that a file may have. The error names the first flaw.
pub fn read_tests(yaml: &str, settings: &Settings) -> Result<Vec<Value>, String> {
    let (source, mut tests) = (
        Source::new("tests", yaml).within(&settings.wire.limits),
        Vec::new(),
    );
    for document in source.documents().map_err(|it| it.to_string())? {
        let mut value = document
            .json()
            .map_err(|it| DocError::to_string(&source.error(it)))?;
        if json::members(&value).count() == 1 && value["tests"].is_array() {
            value = value["tests"].take();
        }
        match value {
            Value::Array(listed) => tests.extend(listed),
            one => tests.push(one),
        }
    }
    if !(1..=MOST_TESTS).contains(&tests.len()) {
        return Err(format!("Give from 1 to {MOST_TESTS} tests."));
    }
    let mut names = std::collections::HashSet::new();
    for test in &tests {
        read_test(test, settings)?;
        if !test["name"].is_string() || !names.insert(&test["name"]) {
            return Err("Give each test a `name` of its own.".into());
        }
    }
    Ok(tests)
}

fn read_test(written: &Value, settings: &Settings) -> Result<Test, String> {
    let name = text::quote(json::text(&written["name"]));
    untrusted::read(written, &settings.wire.limits).map_err(|flaw| match flaw {
        Flaw::Malformed(why) => format!("The test {name} cannot be read: {why}"),
        Flaw::Forbidden(why) => format!("The test {name} is not allowed: {why}"),
    })
}

impl<'w> Workbench<'w> {
    async fn open(
        server: &ServerSpec,
        settings: &'w Settings,
        control: &'w Control,
    ) -> Result<Self, String> {
        let recorder = Recorder::default();
        let connector = Prober::connector(server, settings, &recorder)?;
        match Prober::start(connector, settings, control)
            .await
            .filter(Prober::is_fit)
        {
            Some(prober) => Ok(Self {
                prober,
                brief: None,
            }),
            None => {
                let failures = Traffic::of(&recorder.transcript()).connect_failures;
                let why = failures
                    .last()
                    .map_or("it did not list its tools", |(_, why)| why);
                Err(format!("The server cannot be used: {why}"))
            }
        }
    }

    async fn answer(&mut self, ask: Ask) -> Result<Value, String> {
        let mut answer = match ask {
            Ask::Describe(tools) => self.describe(tools).await?,
            Ask::Call { tool, arguments } => self.call(tool, arguments).await?,
            Ask::Try(tests) => self.try_tests(&tests).await?,
        };
        answer["sandboxed"] = self.prober.is_sandboxed().into();
        Ok(answer)
    }

    async fn describe(&mut self, mut tools: Vec<String>) -> Result<Value, String> {
        let brief = match &mut self.brief {
            Some(brief) => brief,
            empty => empty.insert(match self.prober.fork() {
                Some(mut copy) => {
                    let brief = copy.brief(&json!({})).await;
                    self.prober.caller.tools = copy.caller.tools.clone();
                    copy.caller.dismiss().await;
                    brief
                }
                None => self.prober.brief(&json!({})).await,
            }),
        };
        let names = || brief.tools().map(|it| ItemKind::Tool.id_of(it));
        if let Some(unknown) = tools.iter().find(|it| !names().any(|name| name == *it)) {
            let hint = text::did_you_mean(unknown, names());
            return Err(format!(
                "{} is no tool that a test may call{hint}",
                text::quote(unknown)
            ));
        }
        if tools.is_empty() {
            tools = brief.parts(|_| true).into_iter().next().unwrap_or_default();
        }
        let others: Vec<&str> = names()
            .filter(|name| !tools.iter().any(|it| it == name))
            .collect();
        Ok(
            json!({"brief": brief.for_part(&tools), "other_tools": others, "syntax": untrusted::SYNTAX}),
        )
    }

    async fn call(&mut self, tool: String, arguments: Value) -> Result<Value, String> {
        let prober = &mut self.prober;
        let variables = mcprove_doc::variables::Variables::with_fixture(
            prober.caller.session.connector().host().fixture(),
        );
        let arguments = variables.value(&arguments);
        prober.permit_written(&Action::Call {
            tool: tool.clone(),
            args: arguments.clone(),
        })?;
        let mut callable = prober.caller.tools[prober.caller.place_of(&tool)].clone();
        let answer = prober
            .caller
            .call(&mut callable, Probe::Valid, &arguments)
            .await;
        let answer = answer
            .map_err(|stop| format!("{}; the server starts again for the next.", stop.reason()))?;
        prober.caller.note_answer(&tool, &answer.body, None);
        let said = match answer.body["message"].as_str() {
            Some(message) => message.to_owned(),
            None => brief::shown(&answer.body),
        };
        Ok(
            json!({"answer": text::clip(&said, ANSWER_CHARS), "refused": !answer.is_real, "effects": answer.effects}),
        )
    }

    async fn try_tests(&mut self, tests: &[Value]) -> Result<Value, String> {
        let Some(mut copy) = self.prober.fork() else {
            return run_all(&mut self.prober, tests).await;
        };
        copy.caller.keep_spares_in(Arc::new(Semaphore::new(1)));
        let results = run_all(&mut copy, tests).await;
        copy.caller.dismiss().await;
        results
    }
}

async fn run_all(prober: &mut Prober<'_>, tests: &[Value]) -> Result<Value, String> {
    let (mut passed, mut others) = (0, Vec::new());
    for written in tests {
        let run = prober
            .run_written(&read_test(written, prober.settings)?)
            .await;
        let (status, why) = match run.ending {
            Ending::Passed => {
                passed += 1;
                continue;
            }
            Ending::Failed(_) => ("failed", None),
            Ending::NoAnswer => ("failed", Some("the server crashed".to_owned())),
            Ending::CannotFail => (
                "cannot_fail",
                Some("it would pass whatever the answers held; expect more of them".to_owned()),
            ),
            Ending::NotRun(why) => ("not_run", Some(why)),
        };
        let mut result = json!({"name": written["name"], "status": status, "calls": mcprove_report::steps::lines(&run.steps)});
        if let Some(why) = why {
            result["why"] = why.into();
        }
        others.push(result);
    }
    Ok(json!({"passed": passed, "others": others}))
}
