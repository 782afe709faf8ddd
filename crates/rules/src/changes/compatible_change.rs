use mcprove_model::change::Weight;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "compatible-change",
    gate: Gate::Behaviour,
    severity: Info,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "An answer or a definition has only gained something since the base, or says the same in other words.",
    remedy: "None is needed. Mention it in the release notes if callers may care.",
    passing: "differs changed get_order changed `total`",
    failing: "differs added get_order added `currency`",
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    super::report(run, out, &RULE, Weight::Added, Info);
    super::report(run, out, &RULE, Weight::Reworded, Info);
}
