//! Tests written in Rust, and suites written in YAML.

use std::{
    path::{Path, PathBuf},
    pin::Pin,
    time::Instant,
};

use mcprove_base::text;
use mcprove_model::{
    Recorder,
    report::{Case, Command, Mismatch, Status, millis},
};
use mcprove_runner::{
    engine::{self, Job},
    suites,
};
use mcprove_wire::Session;
use serde_json::Value;

use super::{Answer, Client, Error, Report, Request, Result, Server};

type Body = Box<dyn for<'c> FnOnce(&'c Client) -> Pin<Box<dyn Future<Output = Result<()>> + 'c>>>;

/// Tests written in Rust, run in order on one connection. After a crash, the server is started again.
///
/// ```no_run
/// use mcprove::{Server, Tests, json};
///
/// # async fn example() {
/// let report = Tests::new(&Server::command("node", ["server.js"]))
///     .tool("add gives the sum", "add", json!({"a": 1, "b": 2}), |answer| answer.json()["sum"] == 3)
///     .custom("a note can be read back", async |client| {
///         let id = client.call("add_note", json!({"text": "milk"})).await?.json()["id"].take();
///         client.call("get_note", json!({"id": id})).await?.assert("it says milk", |it| it.text() == "milk")?;
///         Ok(())
///     })
///     .run()
///     .await;
/// assert!(report.passed(), "{report}");
/// # }
/// ```
#[must_use]
pub struct Tests {
    server: Server,
    tests: Vec<(String, Body)>,
}

impl Tests {
    /// No tests yet.
    pub fn new(server: &Server) -> Self {
        Self {
            server: server.clone(),
            tests: Vec::new(),
        }
    }

    /// Calls a tool, and passes if `holds` does.
    pub fn tool(
        self,
        name: &str,
        tool: &str,
        arguments: Value,
        holds: impl FnOnce(&Answer) -> bool + 'static,
    ) -> Self {
        let (claim, tool) = (name.to_owned(), tool.to_owned());
        self.custom(name, async move |client| {
            client
                .call(&tool, arguments)
                .await?
                .assert(&claim, holds)
                .map(drop)
        })
    }

    /// Does anything with the connection, and passes by returning `Ok`.
    pub fn custom(
        mut self,
        name: &str,
        test: impl AsyncFnOnce(&Client) -> Result<()> + 'static,
    ) -> Self {
        self.tests
            .push((name.to_owned(), Box::new(|client| Box::pin(test(client)))));
        self
    }

    /// Runs every test. The rules judge their traffic too, but only the tests decide the verdict.
    pub async fn run(self) -> Report {
        let (mut report, recorder, began) = (
            mcprove_model::Report::begin(Command::Test),
            Recorder::default(),
            Instant::now(),
        );
        let mut session = match self.server.connector(recorder.clone()) {
            Ok(connector) => Session::new(connector),
            Err(error) => return Report::not_started(Command::Test, &error),
        };
        for (name, test) in self.tests {
            let connected = session
                .connected()
                .await
                .map(Client)
                .map_err(Error::of_connecting);
            let (started, client) = (Instant::now(), connected.as_ref().ok());
            let failure = match &connected {
                Ok(client) => test(client).await.err(),
                Err(error) => Some(error.clone()),
            };
            report.cases.push(Case {
                name,
                status: if failure.is_none() {
                    Status::Pass
                } else {
                    Status::Fail
                },
                duration_ms: millis(started.elapsed()),
                transport: client.map(|client| client.0.transport()),
                revision: client.map(|client| client.0.revision()),
                stderr: client
                    .map(|client| text::last_lines(&client.0.stderr(), 10))
                    .filter(|it| failure.is_some() && !it.is_empty()),
                failures: failure
                    .iter()
                    .map(|error| Mismatch {
                        message: error.to_string(),
                        ..Mismatch::default()
                    })
                    .collect(),
                ..Case::default()
            });
        }
        session.end().await;
        suites::judge_traffic(&mut report, &recorder, false, &self.server.settings);
        report.duration_ms = millis(began.elapsed());
        Report::judged(report)
    }
}

/// YAML tests, as `mcprove test` runs them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Suite {
    path: PathBuf,
    fixture: Option<PathBuf>,
    server: Option<Server>,
}

impl Suite {
    /// A file, or a folder of them. Nothing is read until it runs.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            fixture: None,
            server: None,
        }
    }

    /// The folder whose copy `{{fixture}}` names.
    pub fn fixture(self, folder: impl AsRef<Path>) -> Self {
        Self {
            fixture: Some(folder.as_ref().to_owned()),
            ..self
        }
    }

    /// Replaces the server that the files name.
    pub fn server(self, server: &Server) -> Self {
        Self {
            server: Some(server.clone()),
            ..self
        }
    }

    /// Fails only if the suite itself is not valid. Failed tests are in the report.
    pub async fn run(&self) -> Result<Report> {
        let (mut server, settings) = match self.server.clone() {
            Some(server) => (server.spec, server.settings),
            None => Default::default(),
        };
        server.fixture = self.fixture.clone().or(server.fixture);
        let plan = mcprove_suite::Plan {
            suite: self.path.clone(),
            server,
            ..mcprove_suite::Plan::default()
        };
        super::run(
            Request(engine::Request::new(Job::Test(plan), settings)),
            drop,
        )
        .await
    }
}
