use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "unknown-tool",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "Calling a tool that does not exist, or naming none, is a protocol error. Success tells a model \
        that its mistake worked. A refusal of another kind is info, since the official SDKs send those.",
    remedy: "Answer with JSON-RPC error -32602.",
    passing: r#"
        > (unknown-tool) call no_such_tool
        < error -32602 Unknown tool"#,
    failing: r#"
        > (unknown-tool) call no_such_tool
        < text done"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (probe, what) in [
        (Probe::UnknownTool, "an unknown tool"),
        (Probe::NamelessCall, "tools/call without a name"),
    ] {
        let fitting = [
            rpc::INVALID_PARAMS,
            rpc::METHOD_NOT_FOUND,
            rpc::INVALID_REQUEST,
        ];
        for call in run.probes(probe).filter(|call| {
            call.reply.is_some()
                && !call
                    .error_code()
                    .is_some_and(|code| fitting.contains(&code))
        }) {
            let is_taken_for_done = call.success().is_some_and(|result| {
                !mcprove_model::answer::reads_as_error(&rpc::result_text(result))
            });
            let severity = if is_taken_for_done { Warning } else { Info };
            let got = call
                .error_code()
                .map_or_else(|| describe(call), |code| format!("error {code}"));
            out.on(call, format!("{what} got {got}, not error -32602"))
                .cause(&probe.name())
                .severity(severity)
                .unrepeatable();
        }
    }
}
