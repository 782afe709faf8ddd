//! Finds the fewest calls, with the plainest arguments, that still show a finding.

use std::time::Duration;

use futures_util::future::BoxFuture;
use mcprove_explore::{Stop, shrink::Shrinkable};
use mcprove_model::{Contract, Finding, Gate, ItemKind, Probe, contract, finding::Call};
use mcprove_rules::{Trait, has_trait};
use mcprove_schema::{generate::Generator, shrink};

use crate::probe::{Prober, Share};

const TIME_TO_SHRINK: Duration = Duration::from_secs(20);

/// Gives the findings in the traffic since it was last asked.
type Judge<'j> = &'j mut (dyn FnMut() -> Vec<Finding> + Send);

struct Shrinking<'s, 'p> {
    prober: &'s mut Prober<'p>,
    judge: Judge<'s>,
    /// As the simplest calls so far have shown it.
    finding: Finding,
}

pub async fn shrunk(prober: &mut Prober<'_>, finding: Finding, judge: Judge<'_>) -> Finding {
    // An injection's payload is as small as it can be, and each try at a hang costs a time-out.
    let is_futile = finding.gate == Gate::Security || has_trait(&finding, Trait::TimesOut);
    let Some(last) = finding.calls.last() else {
        return finding;
    };
    if is_futile {
        return finding;
    }
    prober.announce(&format!("shrinking a failure of {}", last.tool));
    let (count, calls) = (finding.count, finding.calls.clone());
    let mut prober = prober.within(Share::AtMost(TIME_TO_SHRINK));
    let mut shrinking = Shrinking {
        prober: &mut prober,
        judge,
        finding,
    };
    mcprove_explore::shrink::shrunk(&mut shrinking, calls).await;
    Finding {
        count,
        ..shrinking.finding
    }
}

impl Shrinkable for Shrinking<'_, '_> {
    type Item = Vec<Call>;

    fn simpler(&self, calls: &Vec<Call>) -> Vec<Vec<Call>> {
        simpler(calls, &self.prober.contract)
    }

    fn has_time(&self) -> bool {
        !self.prober.caller.is_out_of_time()
    }

    fn still_fails<'f>(&'f mut self, calls: &'f Vec<Call>) -> BoxFuture<'f, bool> {
        Box::pin(async move {
            if replay(self.prober, calls).await == Err(Stop::NoAnswer) {
                // The connection may be stuck.
                self.prober.caller.session.discard().await;
            }
            let is_same = |it: &Finding| {
                it.fingerprint == self.finding.fingerprint && it.severity == self.finding.severity
            };
            let Some(same) = (self.judge)().into_iter().find(is_same) else {
                return false;
            };
            self.finding = same;
            true
        })
    }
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
async fn replay(prober: &mut Prober<'_>, calls: &[Call]) -> Result<(), Stop> {
    let only_reads = |call: &Call| {
        prober
            .contract
            .find(ItemKind::Tool, &call.tool)
            .is_some_and(contract::is_read_only)
    };
    if !calls.iter().all(only_reads) {
        prober
            .caller
            .session
            .start_afresh()
            .await
            .or(Err(Stop::NoAnswer))?;
    }
    let caller = &mut prober.caller;
    let patience = caller.session.connector().options().timeout;
    for call in calls {
        let tool = caller.tool(&call.tool).cloned().ok_or(Stop::NotAllowed)?;
        caller
            .provoke(&tool, Probe::Boundary, &call.arguments, patience)
            .await?;
    }
    Ok(())
}
