//! Runs a tool call as a task, in the form that the client's era has.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::SystemTime,
};

use mcprove_base::{json, lock};
use mcprove_model::{
    Revision, rpc,
    task::{self, Support},
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::{
    Handler, Outcome, Peer, Server,
    peer::Line,
    task_state::{Ending, LIFETIME, Task},
};

const MOST_TASKS: usize = 10_000;

#[derive(Default)]
pub struct Tasks(Mutex<HashMap<String, Arc<Task>>>);

impl Task {
    /// For `tasks/result`.
    async fn result(&self, peer: &Peer<'_>) -> Outcome {
        let (mut outbox, mut changes) = (self.outbox.lock().await, self.state.subscribe());
        loop {
            tokio::select! {
                biased;
                Some(line) = outbox.recv() => drop(peer.line.out.send(line)),
                () = async { drop(changes.wait_for(|state| state.ending.is_some()).await) } => break,
                () = peer.until_gone() => return Outcome::Hang,
            }
        }
        match &self.state.borrow().ending {
            Some(Ending::With(Outcome::Result(result))) => {
                Outcome::Result(self.relate(&json!({"result": result}), "result")["result"].take())
            }
            Some(Ending::With(other)) => other.clone(),
            _ => Outcome::error(rpc::INTERNAL_ERROR, "The task was cancelled"),
        }
    }
}

impl<H: Handler> Server<H> {
    /// Adds to a server's capabilities what says that it has tasks.
    pub(super) fn declare_tasks(&self, mut capabilities: Value, revision: Revision) -> Value {
        if self.handler.has_tasks() && revision.is_stateless() {
            capabilities["extensions"][task::EXTENSION] = json!({});
        } else if self.handler.has_tasks() && revision == Revision::Nov2025 {
            capabilities["tasks"] =
                json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}});
        }
        capabilities
    }

    /// None for a request that has nothing to do with tasks.
    pub(super) async fn serve_tasks(
        &self,
        method: &str,
        params: &Value,
        peer: &Peer<'_>,
    ) -> Option<Outcome> {
        let is_stateless = peer.revision.is_stateless();
        let has_extension = || peer.capabilities()["extensions"][task::EXTENSION].is_object();
        match (method, is_stateless) {
            _ if peer.revision < Revision::Nov2025 => None,
            ("tools/call", true) => match self.handler.task_support(json::text(&params["name"])) {
                Support::Required if !has_extension() => Some(Outcome::Error(task::demand())),
                Support::Forbidden => None,
                _ if !has_extension() => None,
                _ => Some(
                    self.handler
                        .before_task(params, peer)
                        .unwrap_or_else(|| self.begin(params, peer)),
                ),
            },
            ("tools/call", false) => {
                let refuse = |message| Some(Outcome::error(rpc::METHOD_NOT_FOUND, message));
                match (
                    self.handler.task_support(json::text(&params["name"])),
                    params.get("task"),
                ) {
                    (Support::Required, None) => refuse("This tool must be called as a task"),
                    (Support::Forbidden, Some(_)) => refuse("This tool cannot be called as a task"),
                    (_, None) => None,
                    (_, Some(_)) => Some(self.begin(params, peer)),
                }
            }
            ("tasks/get" | "tasks/update" | "tasks/cancel", true) if !has_extension() => {
                Some(Outcome::Error(task::demand()))
            }
            ("tasks/list", false) => {
                let (own, all) = (
                    lock(&peer.session().state).tasks.clone(),
                    lock(&self.tasks.0),
                );
                let listed = own
                    .iter()
                    .filter_map(|id| Some(all.get(id)?.describe(peer.revision)));
                Some(Outcome::Result(json!({"tasks": listed.collect::<Value>()})))
            }
            ("tasks/get" | "tasks/cancel", _)
            | ("tasks/update", true)
            | ("tasks/result", false) => {
                let known = lock(&self.tasks.0)
                    .get(json::text(&params["taskId"]))
                    .cloned();
                Some(match known {
                    Some(task) => act_on(&task, method, params, peer).await,
                    None => Outcome::error(rpc::INVALID_PARAMS, "Unknown task"),
                })
            }
            _ => None,
        }
    }

    fn begin(&self, params: &Value, peer: &Peer<'_>) -> Outcome {
        let (out, outbox) = mpsc::unbounded_channel();
        let task = Arc::new(Task {
            id: crate::random_id(),
            created: SystemTime::now(),
            state: watch::Sender::default(),
            work: OnceLock::new(),
            outbox: outbox.into(),
        });
        let mut all = lock(&self.tasks.0);
        if all.len() >= MOST_TASKS {
            let expired =
                all.extract_if(|_, task| task.created.elapsed().is_ok_and(|age| age > LIFETIME));
            expired.for_each(|(_, task)| task.cancel());
        }
        let Some(server) = self.this.upgrade().filter(|_| all.len() < MOST_TASKS) else {
            return Outcome::error(rpc::INTERNAL_ERROR, "Too many tasks");
        };
        all.insert(task.id.clone(), task.clone());
        lock(&peer.session().state).tasks.push(task.id.clone());
        let mut handle = task.describe(peer.revision);

        let (line, params, revision) = (
            Line {
                out,
                ..peer.line.clone()
            },
            params.clone(),
            peer.revision,
        );
        let running = task.clone();
        let work = tokio::spawn(async move {
            let peer = Peer {
                revision,
                line: &line,
                meta: &params["_meta"],
                shared: &server.shared,
                task: Some(&running),
            };
            match server.handler.handle("tools/call", &params, &peer).await {
                Outcome::Exit => server.crashed.notify_one(),
                Outcome::Hang => {}
                outcome => running.change(|state| state.ending = Some(Ending::With(outcome))),
            }
        });
        task.work.get_or_init(|| work.abort_handle());
        if !revision.is_stateless() {
            return Outcome::Result(json!({"task": handle}));
        }
        handle["resultType"] = "task".into();
        Outcome::Result(handle)
    }
}

async fn act_on(task: &Task, method: &str, params: &Value, peer: &Peer<'_>) -> Outcome {
    let described = || Outcome::Result(task.describe(peer.revision));
    match (method, peer.revision.is_stateless()) {
        ("tasks/get", true) => return task.in_detail(peer.revision),
        ("tasks/get", false) => return described(),
        ("tasks/result", _) => return task.result(peer).await,
        ("tasks/update", _) => task.update(&params["inputResponses"]),
        (_, true) => task.cancel(),
        (_, false) if task.state.borrow().ending.is_some() => {
            return Outcome::error(rpc::INVALID_PARAMS, "The task has ended already");
        }
        (_, false) => {
            task.cancel();
            return described();
        }
    }
    Outcome::Result(json!({}))
}
