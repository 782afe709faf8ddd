use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "prompt-errors",
    gate: Gate::Prompts,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/prompts#error-handling",
    explanation: "An unknown prompt, or a missing required argument, should get error -32602. Serving it anyway \
        sends the model a prompt with a hole in it. An error with another code is info.",
    remedy: "Check the name and the required arguments, and answer with error -32602.",
    passing: r#"
        > (missing-prompt-argument) prompts/get {"name":"review"}
        < error -32602 note is required"#,
    failing: r#"
        > (missing-prompt-argument) prompts/get {"name":"review"}
        < {"messages":[]}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (probe, what) in [
        (Probe::UnknownPrompt, "an unknown prompt"),
        (Probe::MissingPromptArgument, "a missing required argument"),
    ] {
        for get in run
            .probes(probe)
            .filter(|get| get.reply.is_some() && get.error_code() != Some(rpc::INVALID_PARAMS))
        {
            let severity = if get.error().is_some() { Info } else { Warning };
            out.on(
                get,
                format!("{what} got {}, not error -32602", describe(get)),
            )
            .cause(what)
            .severity(severity);
        }
    }
}
