use crate::{detect::failure, prelude::*};

pub const RULE: Rule = Rule {
    id: "optional-is-required",
    gate: Gate::Behaviour,
    severity: Info,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A call that worked failed once an optional parameter was left out. That is right if the tool \
        needs one of several, but the schema does not say so.",
    remedy: "List the parameter under `required`, give it a default, or say in its description when it is \
        needed.",
    passing: r#"
        tool {"name":"cite","inputSchema":{"type":"object","properties":{"style":{"type":"string"}}}}
        > (valid) call cite {"style":"apa"}
        < text done
        > (boundary) call cite {}
        < text done"#,
    failing: r#"
        tool {"name":"cite","inputSchema":{"type":"object","properties":{"style":{"type":"string"}}}}
        > (valid) call cite {"style":"apa"}
        < text done
        > (boundary) call cite {}
        < isError style is missing"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let worked: Vec<&Exchange> = run
        .probes(Probe::Valid)
        .filter(|call| call.success().is_some())
        .collect();
    for (call, tool) in run.calls().filter(|(call, _)| {
        call.is(Probe::Boundary) && call.reply.is_some() && call.success().is_none()
    }) {
        for good in worked
            .iter()
            .filter(|good| good.subject() == call.subject() && !failure::is_throttled(call))
        {
            let is_the_difference = |name: &&String| {
                json::with(good.arguments(), &json::child("", name), None) == *call.arguments()
            };
            let left_out = json::members(good.arguments())
                .map(|(name, _)| name)
                .find(is_the_difference);
            if let Some(name) = left_out
                && tool
                    .input()
                    .is_some_and(|schema| schema.accepts(call.arguments()))
            {
                out.on(
                    call,
                    format!("the call fails without the optional `{name}`"),
                )
                .place(name);
            }
        }
    }
}
