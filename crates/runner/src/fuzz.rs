//! `fuzz`: the generator and rules of `check`, with a budget, and failures shrunk.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use fastrand::Rng;
use mcprove_base::json;
use mcprove_model::{
    Contract, Finding, Gate, Probe, Recorder, Report, ServerSpec, Transcript,
    report::{Command, SkipCause, millis},
    traffic::Traffic,
    transcript::{Event, EventKind},
};
use mcprove_rules::{Trait, has_trait};
use mcprove_schema::{edges, generate::Style, walk, words};
use serde_json::Value;

use crate::{
    Control, Glob, Settings, assess,
    probe::{Callable, Prober, Share},
    shrink,
};

const DEFAULT_RUNS: usize = 300;
const OPEN_WORLD_RUNS: usize = 10;
/// Traffic is judged and let go after this many calls, so that a long run holds little.
const BATCH: usize = 300;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Calls of each tool, not counting those that shrink a failure.
    pub runs: Option<usize>,
    #[serde(with = "mcprove_base::span::optional")]
    pub duration: Option<Duration>,
    /// All that the policy allows, if empty.
    pub tools: Vec<Glob>,
    pub keep_transcript: bool,
}

/// The error is a fault in the spec, or a `--tool` that matches nothing.
pub async fn run(
    server: &ServerSpec,
    settings: &Settings,
    budget: &Budget,
    control: &Control,
) -> Result<(Report, Transcript), String> {
    let began = Instant::now();
    let settings = &Settings {
        tools: [&settings.tools[..], &budget.tools].concat(),
        ..settings.clone()
    };
    let mut tally = Tally {
        report: Report::begin(Command::Fuzz),
        kept: Transcript::default(),
        openings: Vec::new(),
        recorder: Recorder::default(),
        budget,
    };
    let recorder = tally.recorder.clone();
    let given_map = crate::map_file::GivenMap::load(settings)?;
    let connector = Prober::connector(server, settings, &recorder)?;
    let mut contract = Contract::default();
    let work = async {
        let Some(mut prober) = Prober::start(connector, settings, control).await else {
            return Ok(());
        };
        contract = prober.contract.clone();
        prober.has_chosen_tools()?;
        if prober.is_fit() {
            given_map.give_to(&mut prober.explorer)?;
        }
        tally.report.real_calls = !prober.is_sandboxed();
        tally.report.servers = vec![assess::server_of(
            &contract,
            &Traffic::of(&recorder.transcript()),
        )];
        fuzz_tools(
            &mut prober,
            &mut tally,
            budget.duration.map(|duration| began + duration),
        )
        .await;
        prober.finish().await;
        Ok::<(), String>(())
    };
    let outcome = control.unless_stopped(work).await;
    let findings = tally.judge(&contract, settings, true);
    let Tally {
        mut report, kept, ..
    } = tally;
    report.partial = outcome.transpose()?.is_none();
    assess::add_findings(&mut report, findings, settings);
    crate::left_behind::settle(&mut report, server);
    assess::add_gates(&mut report, &Gate::FOR_SERVERS, |gate| {
        gate == Gate::Security || gate == Gate::Behaviour
    });
    assess::add_reproductions(&mut report, server);
    crate::locate::in_server_source(&mut report, server);
    (report.target, report.seed, report.duration_ms) = (
        Some(server.to_string()),
        settings.seed,
        millis(began.elapsed()),
    );
    Ok((report, kept))
}

struct Tally<'t> {
    report: Report,
    kept: Transcript,
    /// What each later batch needs in order to make sense on its own.
    openings: Vec<Event>,
    recorder: Recorder,
    budget: &'t Budget,
}

impl Tally<'_> {
    /// The answer to a request that we gave up may come in a later batch, and is no stray there.
    fn keep_open_requests(&mut self, fresh: &[Event], traffic: &Traffic) {
        let open: HashSet<(u32, &str)> = (traffic.exchanges.iter())
            .filter(|sent| sent.is_request() && sent.reply.is_none())
            .map(|sent| (sent.conn, &*sent.text))
            .collect();
        let is_open = |event: &Event| matches!(&event.kind, EventKind::Send { text, .. } if open.contains(&(event.conn, text)));
        self.openings
            .retain(|event| !matches!(event.kind, EventKind::Send { .. }) || is_open(event));
        for mut event in fresh.iter().filter(|event| is_open(event)).cloned() {
            // So that it is neither counted nor judged again.
            if let EventKind::Send { probe, .. } = &mut event.kind {
                *probe = Some(Probe::Abandoned);
            }
            self.openings.push(event);
        }
    }

    /// Judges the traffic since the last time.
    fn judge(&mut self, contract: &Contract, settings: &Settings, counts: bool) -> Vec<Finding> {
        let fresh = self.recorder.drain();
        let traffic = Traffic::of(&Transcript {
            events: self.openings.iter().chain(&fresh).cloned().collect(),
        });
        self.openings.extend(
            fresh
                .iter()
                .filter(|it| matches!(it.kind, EventKind::Open { .. } | EventKind::Ready { .. }))
                .cloned(),
        );
        self.keep_open_requests(&fresh, &traffic);
        self.openings.retain(|event| {
            traffic
                .connections
                .get(&event.conn)
                .is_some_and(|connection| connection.exit.is_none())
        });
        if self.budget.keep_transcript {
            self.kept.events.extend(fresh);
        }
        if counts {
            crate::activity::add_to(&mut self.report, &traffic, contract, settings);
        }
        let mut findings = assess::findings(&traffic, contract, settings);
        // A batch may lack the opening exchange that these need, and `check` covers them.
        findings.retain(|it| {
            assess::is_about_behaviour(it)
                && it.pointer.is_none()
                && !has_trait(it, Trait::NeedsOpening)
        });
        findings
    }
}

/// Calls that may reach outside can cost money, so only `--runs` gives such a tool many.
fn allot_calls(prober: &mut Prober<'_>, runs: usize, budget: &Budget) {
    let mut spared = Vec::new();
    for tool in &mut prober.caller.tools {
        tool.allowance = runs;
        if std::mem::take(&mut tool.open_world) && budget.runs.is_none() {
            tool.allowance = OPEN_WORLD_RUNS;
            spared.push(tool.id.clone());
        }
    }
    for tool in spared {
        let reason = "few calls, as there is no sandbox and it is not marked openWorldHint: false";
        prober.skip(SkipCause::NotAllowed, &tool, reason, Some("--runs"));
    }
}

async fn fuzz_tools(prober: &mut Prober<'_>, tally: &mut Tally<'_>, deadline: Option<Instant>) {
    let runs = tally.budget.runs.unwrap_or(if deadline.is_some() {
        usize::MAX
    } else {
        DEFAULT_RUNS
    });
    let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
    allot_calls(prober, runs, tally.budget);
    prober.reach().await;
    fuzz_sequences(&mut prober.within(deadline.map_or(Share::All, Share::Until))).await;
    judge_and_shrink(prober, tally).await;
    let mut is_first_round = true;
    let is_open = |prober: &Prober, index: usize| {
        let tool = &prober.caller.tools[prober.tool_of(index)];
        tool.allowance > 0 && !tool.is_broken()
    };
    let count = prober.operations().len();
    while has_time()
        && prober.caller.session.client().await.is_some()
        && (0..count).any(|index| is_open(prober, index))
    {
        let share = deadline
            .map(|deadline| deadline.saturating_duration_since(Instant::now()) / count as u32);
        for index in 0..count {
            let turn_ends = share.map(|share| Instant::now() + share);
            let mut tool = prober.prepare(index).await;
            // The tool's later actions keep their share of its calls.
            let operations = prober.operations();
            let sharing = operations[index..]
                .iter()
                .filter(|it| it.id == operations[index].id)
                .count();
            let kept = tool.allowance - tool.allowance / sharing;
            tool.allowance -= kept;
            let turn = fuzz_tool(prober, &mut tool, is_first_round);
            match turn_ends {
                Some(end) => drop(tokio::time::timeout_at(end.into(), turn).await),
                None => turn.await,
            }
            tool.allowance += kept;
            prober.put_back(index, tool);
            judge_and_shrink(prober, tally).await;
        }
        is_first_round = false;
    }
}

/// Follows what the server stores, in the usual order and then in one of the seed's. This gets up
/// to half of the calls and of the time.
async fn fuzz_sequences(prober: &mut Prober<'_>) {
    let kept: Vec<usize> = prober
        .caller
        .tools
        .iter()
        .map(|tool| tool.allowance / 2)
        .collect();
    prober
        .caller
        .tools
        .iter_mut()
        .zip(&kept)
        .for_each(|(tool, kept)| tool.allowance -= kept);
    {
        let mut half = prober.within(Share::OneIn(2));
        half.probe_state(false).await;
        half.probe_state(true).await;
    }
    prober
        .caller
        .tools
        .iter_mut()
        .zip(&kept)
        .for_each(|(tool, kept)| tool.allowance += kept);
}

async fn judge_and_shrink(prober: &mut Prober<'_>, tally: &mut Tally<'_>) {
    let (contract, settings) = (prober.contract.clone(), prober.settings);
    for mut finding in tally.judge(&contract, settings, true) {
        let is_known = tally
            .report
            .findings
            .iter()
            .any(|known| known.fingerprint == finding.fingerprint);
        // A trial has been shrunk already.
        if !is_known && finding.trial.is_empty() {
            finding = shrink::shrunk(prober, finding, &mut || {
                tally.judge(&contract, settings, false)
            })
            .await;
        }
        assess::add_findings(&mut tally.report, vec![finding], settings);
    }
}

async fn fuzz_tool(prober: &mut Prober<'_>, tool: &mut Callable, is_first_round: bool) {
    tool.received_bytes = 0;
    if is_first_round {
        // The planned probes get up to a third of the budget each, and chance gets the rest.
        let third = tool.allowance / 3;
        let rest = tool.allowance - 2 * third;
        tool.allowance = third;
        prober.probe_edges(tool, 0..usize::MAX).await;
        tool.allowance += third;
        prober.inject(tool).await;
        tool.allowance += rest;
    }
    prober.announce(&format!("fuzzing {}", tool.id));
    if tool.is_slow() && tool.allowance > 5 {
        tool.allowance = 5;
    }
    for _ in 0..BATCH.min(tool.allowance) {
        if prober.caller.has_heard_enough(tool) {
            break;
        }
        let round = prober.rng.usize(..4);
        let generated = if prober.rng.bool() {
            prober.arguments(tool, Style::Random, round)
        } else {
            tool.good.clone()
        };
        let mut arguments = generated.unwrap_or_else(|| tool.full.clone());
        for _ in 0..prober.rng.usize(..3) {
            arguments = mutated(tool, &arguments, &mut prober.rng);
        }
        let probe = if tool.generator.accepts(&arguments) {
            Probe::Boundary
        } else {
            Probe::Invalid
        };
        if prober.caller.permit(tool, &arguments).is_err() {
            // It still counts, or a tool that may be sent nothing would be tried for ever.
            tool.allowance = tool.allowance.saturating_sub(1);
        }
        prober.call(tool, probe, &arguments).await;
    }
}

/// One place changed: to an edge of its schema, or to something arbitrary of its own type.
fn mutated(tool: &Callable, arguments: &Value, rng: &mut Rng) -> Value {
    const PIECES: [&str; 28] = [
        "a", "Z", "0", "7", " ", "\n", "\t", "\0", "'", "\"", "\\", "/", ".", "..", ",", ":", "%",
        "%s", "{", "}", "(", "[", "*", "-", "é", "日", "🙂", "\u{202E}",
    ];
    const NUMBERS: [f64; 8] = [
        255.0,
        256.0,
        65_536.0,
        2_147_483_648.0,
        -2_147_483_649.0,
        9_007_199_254_740_992.0,
        1e-9,
        1e300,
    ];
    let Some(slot) = rng.choice(walk::slots(tool.generator.root(), arguments)) else {
        return arguments.clone();
    };
    let bound = |key, otherwise| {
        slot.schema[key]
            .as_f64()
            .filter(|bound| bound.abs() < 1e9)
            .unwrap_or(otherwise)
    };
    let replacement = match &slot.value {
        // Arbitrary text could name any file, so a tool that writes gets only the planned edges.
        Value::String(text) if rng.bool() && !tool.writes => {
            let noise: String = (0..1 << rng.usize(..9))
                .map(|_| PIECES[rng.usize(..PIECES.len())])
                .collect();
            Some(
                if rng.bool() {
                    noise
                } else {
                    format!("{text}{noise}")
                }
                .into(),
            )
        }
        Value::Number(_) if rng.bool() && !words::is_duration(&slot.name) && !tool.is_slow() => {
            let (low, high) = (bound("minimum", -1_000.0), bound("maximum", 1_000.0));
            Some(json::number(if rng.u8(..4) == 0 {
                NUMBERS[rng.usize(..NUMBERS.len())]
            } else {
                (low + rng.f64() * (high - low)).round()
            }))
        }
        _ => rng.choice(edges::replacements(&slot)).flatten(),
    };
    json::with(arguments, &slot.pointer, replacement)
}
