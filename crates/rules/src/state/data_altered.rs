use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "data-altered",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "Awkward text or a number comes back changed from every tool that shows it, although a plain value is \
        kept. Trimming, a change of case, escaping for display and shortened previews do not count.",
    remedy: "Store the value as data: never use it as a replacement pattern or a format, and cut text by \
        characters, not bytes. If it cannot be kept, refuse it.",
    passing: r#"
        > (trial) call put {"key":"fee","value":"$$5"}
        < text saved
        given accepted
        > (trial) call get {"key":"fee"}
        < text $$5
        then shows \$\$5
        trial altered"#,
    failing: r#"
        > (trial) call put {"key":"fee","value":"$$5"}
        < text saved
        given accepted
        > (trial) call get {"key":"fee"}
        < text $5
        then shows \$\$5
        trial altered"#,
    judge: |run, out| trials::judge(run, out, Fault::Altered),
};
