//! `compare`: makes the same calls on two versions of a server, and reports how they differ.
//!
//! 1. The base is explored as `check` would explore it, and the suite is run on it. That gives scripts.
//! 2. `replay` runs each script on the head. Where anything differs, it runs on the base again, which shows the noise.
//! 3. `inquiry` makes what is left show again, shrinks it, and puts it down to a cause.

pub mod checkout;
pub mod evals;
mod inquiry;
mod replay;
mod spelling;

use std::time::Instant;

use mcprove_compare::{Script, common_tool};
use mcprove_model::{
    Contract, Gate, ItemKind, Recorder, Report, ServerSpec, Transcript,
    change::{Change, Compared, Weight},
    contract::diff,
    effect::planted,
    report::{Command, SkipCause, Skipped, millis},
    server::SandboxMode,
    traffic::{Exchange, Traffic},
    transcript::EventKind,
};
use mcprove_rules::{Run, Trait, has_trait};
use mcprove_suite::{Isolation, Plan, Suite};

use crate::{
    Control, Settings, activity, assess, locate, map_file::GivenMap, probe::Prober, schedule,
    suites,
};
use inquiry::Inquiry;
use replay::Versions;
use spelling::Spelling;

/// The two versions, and the tests to run on them besides the generated calls.
pub struct Pair<'p> {
    pub base: &'p ServerSpec,
    pub head: &'p ServerSpec,
    pub suite: Option<(&'p Suite, &'p Plan)>,
    /// Where the base is one.
    pub checkout: Option<&'p checkout::Checkout>,
}

/// Each version has a transcript of its own.
struct Recorders {
    base: Recorder,
    head: Recorder,
}

/// The error is a fault in a spec or in the suite.
pub(crate) async fn run(
    pair: &Pair<'_>,
    settings: &Settings,
    control: &Control,
) -> Result<(Report, Transcript), String> {
    let (mut report, began) = (Report::begin(Command::Compare), Instant::now());
    let mut settings = Settings {
        gates: vec![
            Gate::Security,
            Gate::Behaviour,
            Gate::Resources,
            Gate::Prompts,
        ],
        stop_at_failed_gate: false,
        is_for_comparing: true,
        ..settings.clone()
    };
    (settings.wire.budget, settings.wire.sees_inside) =
        (Some(settings.budget), settings.instrument);
    let whole = Recorder::default();
    let recorders = Recorders {
        base: whole.branch(),
        head: whole.branch(),
    };
    let work = Box::pin(compare(pair, &recorders, &mut report, &settings, control));
    let outcome = control.unless_stopped(work).await.transpose()?;
    report.partial = outcome.is_none();
    add_findings(&mut report, &recorders, &settings);
    locate::in_server_source(&mut report, pair.head);
    (report.target, report.seed) = (Some(pair.head.to_string()), settings.seed);
    report.duration_ms = millis(began.elapsed());
    Ok((report, whole.transcript()))
}

async fn compare(
    pair: &Pair<'_>,
    recorders: &Recorders,
    report: &mut Report,
    settings: &Settings,
    control: &Control,
) -> Result<(), String> {
    let (began, given_map) = (Instant::now(), GivenMap::load(settings)?);
    let base = Prober::connector(&as_first_user(pair.base), settings, &recorders.base)?;
    let head = Prober::connector(&as_first_user(pair.head), settings, &recorders.head)?;
    report.real_calls = !(base.host().is_sandboxed() && head.host().is_sandboxed());
    // The head goes first and is closed again, as the two may want the same port.
    let Some(mut head) = Prober::start(head, settings, control)
        .await
        .filter(Prober::is_fit)
    else {
        return Ok(());
    };
    let first_client = head.caller.session.client().await;
    head.caller.session.discard().await;
    let Some(mut base) = Prober::start(base, settings, control)
        .await
        .filter(Prober::is_fit)
    else {
        return Ok(());
    };
    // Its first process shows whose code it runs, and nothing more is wanted of its inside.
    base.caller
        .session
        .connector()
        .host()
        .inside()
        .set_on(false);
    base.has_chosen_tools()?;
    keep_to_common_arguments(&mut base, &head.contract);
    given_map.give_to(&mut base.explorer)?;
    schedule::run_gates(&mut base, began, &mut Vec::new()).await;
    base.caller.session.discard().await;
    base.caller.reset_after_calls().await;
    // Exploring may have shown that the base needs a handshake after all. Like is compared with like.
    if let Some(client) = &first_client {
        let of_base = base.caller.session.connector();
        (head.caller.session.connector()).follow_era_of(of_base, client);
    }
    let mut traffics = vec![Traffic::of(&recorders.base.transcript())];
    if let Some(checkout) = pair.checkout {
        checkout.has_run_alone(&traffics[0])?;
    }
    activity::add_to(report, &traffics[0], &base.contract, settings);
    keep_only_reach(report);
    if let Some(suite) = pair.suite {
        traffics.extend(run_suite(suite, &base, report, control).await?);
    }
    let versions = Versions::new(&base, &head, Spelling::between(pair.base, pair.head));
    let scripts: Vec<Script> = traffics
        .iter()
        .flat_map(|it| scripts_in(it, &versions))
        .collect();
    let mut inquiry = Inquiry::new(&versions, &scripts, control, began + 2 * settings.budget);
    let changes = inquiry.run().await;
    for change in steady_contract_changes(&versions)
        .await
        .into_iter()
        .chain(changes)
    {
        recorders
            .head
            .record(0, EventKind::Changed(Box::new(change)));
    }
    report.skipped.extend(inquiry.skipped());
    report.skipped.extend(other_users(pair.head));
    report.compared = Some(Compared {
        base: pair.base.to_string(),
        ..inquiry.compared()
    });
    Ok(())
}

/// The contract's changes are reported by themselves, and must not keep the rest from being compared.
fn keep_to_common_arguments(base: &mut Prober, head: &Contract) {
    let in_common = |name: &str| {
        let own = base.contract.find(ItemKind::Tool, name)?;
        Some(common_tool(
            own,
            head.find(ItemKind::Tool, name).unwrap_or(own),
        ))
    };
    let tools = Vec::from_iter(base.caller.tools.iter().filter_map(|it| in_common(&it.id)));
    base.use_tools(&tools);
}

/// A script has one connection at a time.
fn as_first_user(server: &ServerSpec) -> ServerSpec {
    let mut server = server.clone();
    server.identities.truncate(1);
    server
}

fn other_users(server: &ServerSpec) -> Option<Skipped> {
    let [first, _, ..] = &server.identities[..] else {
        return None;
    };
    Some(Skipped::new(
        SkipCause::NotPossible,
        "keeping users apart",
        &format!("every call was made as {}", first.name),
        Some("mcprove check"),
    ))
}

/// What exploring says of the base's state, annotations and probes is not what was asked.
fn keep_only_reach(report: &mut Report) {
    report.tested = None;
    for tool in &mut report.tools {
        (tool.effects, tool.earned_annotations) = Default::default();
    }
    let was_cut_short = report.skipped.iter().any(|it| it.cause == SkipCause::Limit);
    let causes = [
        SkipCause::NotAllowed,
        SkipCause::LeftOut,
        SkipCause::NoSandbox,
        SkipCause::NoAnswer,
        SkipCause::Busy,
    ];
    report
        .skipped
        .retain(|it| causes.contains(&it.cause) && it.flag.as_deref() != Some("--active"));
    if was_cut_short {
        let reason = "there was no time to find more";
        report.skipped.push(Skipped::new(
            SkipCause::Limit,
            "further calls",
            reason,
            Some("a larger --budget"),
        ));
    }
}

/// Its traffic on the base. Whether its tests pass there does not matter.
async fn run_suite(
    (suite, plan): (&Suite, &Plan),
    base: &Prober<'_>,
    report: &mut Report,
    control: &Control,
) -> Result<Option<Traffic>, String> {
    if report.real_calls {
        let reason = "its calls would be made many times, and there is no sandbox";
        report.skipped.push(Skipped::new(
            SkipCause::NotAllowed,
            "the suite",
            reason,
            Some("mcprove test"),
        ));
        return Ok(None);
    }
    let plan = Plan {
        server: base
            .caller
            .session
            .connector()
            .host()
            .spec()
            .with_sandbox(SandboxMode::Require),
        isolation: Isolation::Auto,
        trials: 1,
        jobs: 1,
        ..plan.clone()
    };
    control.progress("running the suite on the base");
    let ran = suites::run(
        suite,
        &plan,
        &Default::default(),
        base.settings,
        &Control::default(),
    )
    .await;
    let (_, transcript) = ran.map_err(|error| error.to_string())?;
    Ok(Some(Traffic::of(&transcript)))
}

/// A tool that the head lacks is reported once, with the contract.
fn scripts_in(traffic: &Traffic, versions: &Versions) -> Vec<Script> {
    let (base, head, plants_alike) = (versions.base, versions.head, versions.plants_alike());
    let run = Run::new(traffic, &base.contract, base.settings.thresholds);
    Script::all_in(traffic, |call: &Exchange| {
        if !plants_alike && planted::is_named_in(&call.text) {
            return None;
        }
        let name = call.subject()?;
        match call.method() {
            "tools/call" => {
                head.contract.find(ItemKind::Tool, name)?;
                Some((name.to_owned(), base.caller.tool(name)?.writes))
            }
            _ => Some((run.subject(call)?, false)),
        }
    })
}

/// Without those that the base shows against itself, as when a description lists a set in any order.
async fn steady_contract_changes(versions: &Versions<'_>) -> Vec<Change> {
    let base = &versions.base.contract;
    let mut changes = contract_changes(base, &versions.head.contract);
    if !changes.is_empty()
        && let Some(again) = versions.contract_of_fresh_base().await
    {
        let noise = contract_changes(base, &again);
        changes.retain(|change| {
            let is_alike = |it: &Change| it.subject == change.subject && it.phrase == change.phrase;
            !noise.iter().any(is_alike)
        });
    }
    changes
}

fn contract_changes(base: &Contract, head: &Contract) -> Vec<Change> {
    // A live server shows only the revision that was agreed, not all that it speaks.
    let (mut base, mut head) = (base.clone(), head.clone());
    base.revisions.clear();
    head.revisions.clear();
    let told = |change: diff::Change| Change {
        weight: match change.bump {
            diff::Bump::Major => Weight::BrokenContract,
            diff::Bump::Minor => Weight::Added,
            _ => Weight::Reworded,
        },
        subject: change.item,
        story: format!("in its definition, {}", change.message),
        phrase: change.message,
        steps: Vec::new(),
        raised: None,
    };
    diff::changes(&base, &head).into_iter().map(told).collect()
}

/// The changes, or else why one of the versions could not be reached.
fn add_findings(report: &mut Report, recorders: &Recorders, settings: &Settings) {
    let [base, head] = [&recorders.base, &recorders.head].map(|it| Traffic::of(&it.transcript()));
    let contract = Contract::seen_in(&head);
    let only_changes = Traffic {
        changes: head.changes.clone(),
        ..Traffic::default()
    };
    let mut findings = assess::findings(&only_changes, &Contract::default(), settings);
    if report.compared.is_some() {
        report.servers = vec![assess::server_of(&contract, &head)];
        report.add_code_coverage(head.code_coverage.clone());
    } else {
        for (traffic, which) in [(&base, "the base: "), (&head, "")] {
            let mut failures = assess::findings(traffic, &Contract::default(), settings);
            failures.retain(|it| has_trait(it, Trait::NoConnection));
            failures
                .iter_mut()
                .for_each(|it| it.message.insert_str(0, which));
            findings.extend(failures);
        }
    }
    // The head may lack the sandbox, or forbid a call, that the base has.
    let is_gap = |it: &&Skipped| matches!(it.cause, SkipCause::NoSandbox | SkipCause::NotAllowed);
    // A difference that a rate limit kept from showing again is not reported.
    let both = base.skipped.iter().chain(&head.skipped);
    let held_back = both.filter(|it| it.cause == SkipCause::Busy);
    for skipped in head.skipped.iter().filter(is_gap).chain(held_back) {
        if !report.skipped.contains(skipped) {
            report.skipped.push(skipped.clone());
        }
    }
    assess::add_findings(report, findings, settings);
}
