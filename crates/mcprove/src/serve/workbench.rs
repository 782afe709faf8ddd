//! The tools with which an assistant writes tests: each is an order to the one server that is kept running.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use mcprove_base::{files, json, redact, text};
use mcprove_model::ServerSpec;
use mcprove_runner::{
    Control,
    workbench::{self, Ask, Order},
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::requests::Work;
use crate::engine::{self, StopOnDrop};

pub const TOOLS: [&str; 3] = ["describe_server", "call_tool", "try_tests"];

#[derive(Default)]
pub struct Workbench {
    open: Option<Open>,
    /// Files that `try_tests` has written, and so may replace.
    saved: HashSet<PathBuf>,
}

struct Open {
    server: ServerSpec,
    orders: mpsc::Sender<Order>,
    _stop: StopOnDrop,
}

impl Workbench {
    /// The arguments have been checked against the tool's schema.
    pub async fn call(
        &mut self,
        work: &Arc<Work>,
        tool: &str,
        arguments: &Value,
    ) -> Result<Value, String> {
        let server = work.server(arguments)?;
        let answer = match tool {
            "describe_server" => {
                let tools = json::items(&arguments["tools"])
                    .iter()
                    .map(|it| json::text(it).to_owned());
                // Its code may have changed since it was started.
                if tools.len() == 0 {
                    self.open = None;
                }
                self.ask(work, &server, Ask::Describe(tools.collect()))
                    .await?
            }
            "call_tool" => {
                let call = Ask::Call {
                    tool: json::text(&arguments["tool"]).to_owned(),
                    arguments: arguments.get("arguments").cloned().unwrap_or(json!({})),
                };
                self.ask(work, &server, call).await?
            }
            _ => self.try_tests(work, &server, arguments).await?,
        };
        // What the server hid from people must not reach a model by way of us.
        Ok(json::map_strings(&answer, &text::escape_block))
    }

    async fn try_tests(
        &mut self,
        work: &Arc<Work>,
        server: &ServerSpec,
        arguments: &Value,
    ) -> Result<Value, String> {
        let tests = workbench::read_tests(json::text(&arguments["tests"]), &work.config.settings)?;
        let path = arguments["save_as"]
            .as_str()
            .map(|it| work.permissions.new_test_file(it))
            .transpose()?;
        if path
            .as_ref()
            .is_some_and(|it| it.symlink_metadata().is_ok() && !self.saved.contains(it))
        {
            return Err("That file exists already. Give another name.".into());
        }
        let mut answer = self.ask(work, server, Ask::Try(tests.clone())).await?;
        let Some(path) = path else {
            return Ok(answer);
        };
        // `mcprove test` makes calls as they are written, so one that we refused must not get into a file.
        if json::items(&answer["others"])
            .iter()
            .any(|it| it["status"] != "failed")
        {
            answer["not_saved"] =
                "Repair or leave out each test that was not run or cannot fail.".into();
            return Ok(answer);
        }
        let mut file = json!({"server": work.permissions.name_of(server).map_or_else(|| server.written(), Value::from)});
        if answer["sandboxed"] == true {
            file["sandbox"] = true.into();
        }
        file["tests"] = redact::value(&tests.into());
        files::write_atomic(&path, &mcprove_doc::to_yaml(&file))
            .map_err(|error| error.to_string())?;
        answer["saved"] = files::portable(&path).into();
        self.saved.insert(path);
        Ok(answer)
    }

    async fn ask(
        &mut self,
        work: &Arc<Work>,
        server: &ServerSpec,
        ask: Ask,
    ) -> Result<Value, String> {
        let open = match self.open.take().filter(|it| it.server == *server) {
            Some(open) => open,
            None => Open::start(work.clone(), server.clone())?,
        };
        let (reply, answer) = oneshot::channel();
        let _ = self.open.insert(open).orders.send((ask, reply)).await;
        answer.await.map_err(|_| {
            self.open = None;
            "The run did not finish.".to_owned()
        })?
    }
}

impl Open {
    fn start(work: Arc<Work>, server: ServerSpec) -> Result<Self, String> {
        let ((orders, waiting), control, own) =
            (mpsc::channel(1), Control::default(), server.clone());
        let stop = StopOnDrop(control.stop.clone());
        let attend = async move || {
            control
                .unless_stopped(workbench::attend(
                    &own,
                    &work.config.settings,
                    &control,
                    waiting,
                ))
                .await;
        };
        engine::spawn_apart(attend, oneshot::channel().0).map_err(|error| error.to_string())?;
        Ok(Self {
            server,
            orders,
            _stop: stop,
        })
    }
}
