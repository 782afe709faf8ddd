//! Finds the fewest calls, with the plainest arguments, that still show a finding.

use std::{
    borrow::Cow,
    time::{Duration, Instant},
};

use mcprove_model::{Contract, Finding, Gate, ItemKind, Probe, contract, finding::Call};
use mcprove_rules::{Trait, has_trait};
use mcprove_schema::{generate::Generator, shrink};
use mcprove_suite::sequence::{Executor, Sequence};

use crate::probe::Prober;

const TIME_TO_SHRINK: Duration = Duration::from_secs(20);

/// `judge` gives the findings in the traffic since it was last asked.
pub async fn shrunk(
    prober: &mut Prober<'_>,
    mut finding: Finding,
    judge: &mut dyn FnMut() -> Vec<Finding>,
) -> Finding {
    // An injection's payload is as small as it can be, and each try at a hang costs a time-out.
    let is_futile = finding.gate == Gate::Security || has_trait(&finding, Trait::TimesOut);
    let Some(last) = finding.calls.last() else {
        return finding;
    };
    if is_futile {
        return finding;
    }
    prober.announce(&format!("shrinking a failure of {}", last.tool));
    let (count, deadline) = (finding.count, Instant::now() + TIME_TO_SHRINK);
    let mut calls = finding.calls.clone();
    'simpler: loop {
        for candidate in simpler(&calls, &prober.contract) {
            if Instant::now() > deadline {
                break 'simpler;
            }
            replay(prober, &candidate).await;
            let is_same = |it: &Finding| {
                it.fingerprint == finding.fingerprint && it.severity == finding.severity
            };
            if let Some(same) = judge().into_iter().find(is_same) {
                (finding, calls) = (same, candidate);
                continue 'simpler;
            }
        }
        break;
    }
    Finding { count, ..finding }
}

/// Each with one call fewer, then each with one call's arguments made plainer.
fn simpler(calls: &[Call], contract: &Contract) -> Vec<Vec<Call>> {
    let mut candidates = Vec::new();
    for index in 0..calls.len().saturating_sub(1) {
        candidates.push([&calls[..index], &calls[index + 1..]].concat());
    }
    for (index, call) in calls.iter().enumerate() {
        let Some(tool) = contract.find(ItemKind::Tool, &call.tool) else {
            continue;
        };
        let generator = Generator::new(&tool["inputSchema"]);
        // Input that was valid stays valid, or the failure could turn into a lesser one.
        let was_valid = generator.accepts(&call.arguments);
        for arguments in shrink::simpler(&call.arguments) {
            if !was_valid || generator.accepts(&arguments) {
                let mut candidate = calls.to_vec();
                candidate[index].arguments = arguments;
                candidates.push(candidate);
            }
        }
    }
    candidates
}

/// Calls that write start from a fresh server, so that no try builds on the one before.
async fn replay(prober: &mut Prober<'_>, calls: &[Call]) -> Option<()> {
    let only_reads = |call: &Call| {
        prober
            .contract
            .find(ItemKind::Tool, &call.tool)
            .is_some_and(contract::is_read_only)
    };
    if !calls.iter().all(only_reads) {
        prober.session.start_afresh().await.ok()?;
    }
    let client = prober.session.client().await?;
    let mut executor = Executor::new(&client, prober.contract.tools(), Cow::default());
    executor.probe = Some(Probe::Boundary);
    if executor
        .run(&Sequence::of_calls(calls).steps, &mut ())
        .await
        .is_err()
    {
        // It got no answer, so the connection may be stuck.
        prober.session.discard().await;
    }
    Some(())
}
