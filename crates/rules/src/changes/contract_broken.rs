use mcprove_model::change::Weight;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "contract-broken",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "A definition has changed since the base in a way that breaks callers. `mcprove diff` finds the same.",
    remedy: "Undo the change, or accept it with the `ignore` line that the finding gives.",
    passing: "differs added get_order `note` was added",
    failing: "differs broken_contract get_order `id` was removed",
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    super::report(run, out, &RULE, Weight::BrokenContract, Error);
}
