//! `bench`: puts a server under load, and measures it.

mod drive;
pub mod judge;
mod mix;
mod operation;
mod pace;
mod policy;
mod tally;

use std::time::Instant;

use drive::Session;
use futures_util::future::join_all;
use mcprove_base::text;
use mcprove_model::{
    Recorder, Report, ServerSpec,
    load::{Bounds, Load},
    report::{Command, SkipCause, millis},
};
use mcprove_rules::{Trait, has_trait};
use mcprove_wire::{Client, Connector, RequestError};
use operation::{Checking, Operation};
use policy::Policy;

use crate::{Control, Settings, suites};

pub use mix::{Source, Workload};
pub use pace::Pace;

/// How often an operation may fail its first try before it is taken to be wrong, rather than unlucky.
const TRIALS: usize = 3;
const MOST_SESSIONS: usize = 1_000;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    pub pace: Pace,
    pub bounds: Bounds,
    /// The process to watch, for a server that we did not start.
    pub pid: Option<u32>,
}

impl Plan {
    fn check(&self, server: &ServerSpec) -> Result<(), String> {
        let is_local = server.endpoint(None)?.is_local();
        match self.pace.rate {
            None if !is_local => return Err(
                "this server is on another machine, so say how much load it may get, with --rate"
                    .into(),
            ),
            Some(rate) if rate <= 0.0 || rate > 1e6 => {
                return Err("--rate must be above 0, and a million at most".into());
            }
            _ => {}
        }
        if !(1..=100_000).contains(&self.pace.concurrency) {
            return Err("--concurrency must be from 1 to 100000".into());
        }
        if !(1..=MOST_SESSIONS).contains(&self.pace.sessions) {
            return Err(format!("--sessions must be from 1 to {MOST_SESSIONS}"));
        }
        if self.pace.sessions > 1 && !server.is_over_http() {
            return Err(
                "--sessions needs a server on HTTP: one on stdio has a single client".into(),
            );
        }
        if self.pace.duration.is_zero() {
            return Err("--duration must be above 0".into());
        }
        if let Some(pid) = self.pid
            && mcprove_host::resident_bytes(pid).is_none()
        {
            return Err(format!("--pid {pid}: there is no such process"));
        }
        if self.bounds.max_memory_bytes.is_some()
            && self.pid.is_none()
            && !server.is_ours_to_start()
        {
            return Err("--max-memory needs --pid, as mcprove did not start this server".into());
        }
        Ok(())
    }
}

/// The error is a fault in what the user asked for.
pub async fn run(
    workload: &Workload,
    plan: &Plan,
    settings: &Settings,
    control: &Control,
) -> Result<Report, String> {
    let (mut report, began) = (Report::begin(Command::Bench), Instant::now());
    plan.check(&workload.server)?;
    let recorder = Recorder::default();
    let connector = Connector::new(&workload.server, settings.wire.clone(), recorder.clone())?;
    control.progress("connecting");
    let player = workload.player(&settings.wire.limits)?;
    let connect = async {
        if let Ok(Some(upstream)) = connector.prepare().await {
            upstream.answer_with(player);
        }
        connector.connect().await
    };
    if let Some(Ok(client)) = control.unless_stopped(connect).await {
        let start_ms = millis(began.elapsed());
        report.real_calls = !connector.host().is_sandboxed();
        let loaded = load(&client, workload, plan, settings, control, &connector).await;
        client.close().await;
        report.load = loaded?.map(|mut load| {
            load.runs.iter_mut().for_each(|run| run.start_ms = start_ms);
            Load {
                bounds: plan.bounds,
                ..load
            }
        });
    }
    report.partial = control.is_stopped();
    suites::judge_traffic(&mut report, &recorder, false, settings);
    // Single calls before the load say nothing that the load does not say better.
    report.timings.clear();
    report
        .findings
        .retain(|finding| !has_trait(finding, Trait::TimesCalls));
    (report.target, report.seed) = (Some(workload.server.to_string()), settings.seed);
    report.duration_ms = millis(began.elapsed());
    Ok(report)
}

/// None if it was stopped before the load began.
async fn load(
    client: &Client,
    workload: &Workload,
    plan: &Plan,
    settings: &Settings,
    control: &Control,
    connector: &Connector,
) -> Result<Option<Load>, String> {
    let (recorder, fixture) = (connector.recorder(), connector.host().fixture());
    let Some((contract, errors)) = control.unless_stopped(client.contract()).await else {
        return Ok(None);
    };
    if let Some((kind, error)) = errors
        .iter()
        .find(|(_, error)| matches!(error, RequestError::Unanswered(_)))
    {
        return Ok(Some(Load {
            cut_short: Some(format!("{} failed: {error}", kind.list_method())),
            ..Load::default()
        }));
    }
    let policy = Policy {
        settings,
        is_unbounded: plan.pace.rate.is_none() && !connector.host().is_sandboxed(),
    };
    let operations = workload.operations(fixture, &contract, &policy, recorder)?;
    let mut sessions = vec![Session { client, operations }];
    let opening = open_others(connector, plan.pace.sessions - 1);
    let Some((others, refusal)) = control.unless_stopped(opening).await else {
        return Ok(None);
    };
    for client in &others {
        // What was left out is on record already.
        let operations = workload.operations(fixture, &contract, &policy, &Recorder::default())?;
        sessions.push(Session { client, operations });
    }
    let rehearsal = async {
        refusal.map_or(Ok(()), Err)?;
        for session in &mut sessions {
            rehearse(&mut session.operations, session.client).await?;
        }
        Ok(())
    };
    let load = match control.unless_stopped(rehearsal).await {
        None => None,
        Some(Err(reason)) => Some(Load {
            cut_short: Some(reason),
            ..Load::default()
        }),
        Some(Ok(())) => {
            Some(drive::drive(&sessions, plan, settings.seed.unwrap_or(1), control).await)
        }
    };
    if load.is_some() {
        for session in &sessions {
            tear_down(session, control, recorder).await;
        }
    }
    join_all(others.iter().map(Client::close)).await;
    Ok(load)
}

/// Gives the sessions that could be opened, and why there are not more.
async fn open_others(connector: &Connector, count: usize) -> (Vec<Client>, Option<String>) {
    let mut clients = Vec::new();
    while clients.len() < count {
        match connector.connect().await {
            Ok(client) => clients.push(client),
            Err(error) => {
                let refusal = format!("session {} could not be opened: {error}", clients.len() + 2);
                return (clients, Some(refusal));
            }
        }
    }
    (clients, None)
}

async fn tear_down(session: &Session<'_>, control: &Control, recorder: &Recorder) {
    for operation in &session.operations {
        if session.client.is_open()
            && let Some(Err(fault)) = control
                .unless_stopped(operation.tear_down(session.client))
                .await
        {
            recorder.skip(
                SkipCause::EarlierFailure,
                &operation.name,
                &format!("its teardown failed: {}", fault.detail),
                None,
            );
        }
    }
}

/// Runs each set-up, and each operation until it has worked once. Load on a call that only fails measures nothing.
async fn rehearse(operations: &mut [Operation], client: &Client) -> Result<(), String> {
    if operations.is_empty() {
        return Err("there is nothing that may be called".into());
    }
    for operation in operations {
        let name = text::quote(&operation.name);
        operation
            .set_up(client)
            .await
            .map_err(|fault| format!("the set-up of {name} failed: {}", fault.detail))?;
        for trial in 1..=TRIALS {
            match operation
                .run(client, client.options().timeout, &Checking::always())
                .await
            {
                Ok(_) => break,
                Err(fault) if trial == TRIALS || fault.is_timeout || !client.is_open() => {
                    return Err(format!("{name} fails without any load: {}", fault.detail));
                }
                Err(_) => {}
            }
        }
    }
    Ok(())
}
