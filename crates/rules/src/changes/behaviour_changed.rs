use mcprove_model::change::Weight;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "behaviour-changed",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "The same calls get another answer, write other files or send other requests upstream than \
        they did on the base. Where both versions refuse a call, but for different reasons, this is a warning.",
    remedy: "Undo the change, or accept it with the `ignore` line that the finding gives.",
    passing: "differs added get_order added `currency`",
    failing: "differs changed get_order changed `total`",
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    super::report(run, out, &RULE, Weight::Changed, Error);
    super::report(run, out, &RULE, Weight::OtherReason, Warning);
}
