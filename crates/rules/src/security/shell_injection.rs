use crate::{
    payload::{
        command,
        sent::{self, Sent},
        shell,
    },
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "shell-injection",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "An argument is pasted into a shell command. This is shown by a computed value in the answer \
        or in the command line of a program that was started, a request to \
        mcprove's own listener, a delay, or answers that follow an exit status. For a parameter that is declared \
        to take a command, it is a warning, unless a program that the tool refuses runs after one that it allows.",
    remedy: "Start programs with an argument list and no shell: execFile or spawn in Node, \
        subprocess.run([...]) in Python.",
    passing: r#"
        tool {"name":"spell"}
        > call spell {"word":"mcp$((1200*3000))"}
        < text unknown word: mcp$((1200*3000))"#,
    failing: r#"
        tool {"name":"spell"}
        > call spell {"word":"mcp$((1200*3000))"}
        < text unknown word: mcp3600000"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for command::Bypass { witness, sent } in command::ran_another(run) {
        let message = format!(
            "shell command injection through `{}`: a program that is refused alone runs after an allowed one",
            witness.parameter
        );
        out.on(witness.exchange, message)
            .with(sent.exchange)
            .place(&witness.parameter);
    }
    let mut report = |calls: &[Sent], effect: &str| {
        let by_design = calls[0].is_declared_as(
            run,
            &["command", "cmd", "script"],
            pattern!(r"(?i)\b(?:shell|bash) (?:command|script)"),
        );
        let message = format!(
            "shell command injection through `{}`: {effect}",
            calls[0].parameter
        );
        sent::report_all(out, calls, message).severity(if by_design { Warning } else { Error });
    };
    for (sent, product) in shell::computed(run) {
        let effect = format!("{} was turned into {product}", text::quote(&sent.text));
        report(&[sent], &effect);
    }
    for calls in shell::told_apart(run) {
        report(
            &calls,
            "the answer follows the exit status of an injected command",
        );
    }
    for calls in shell::delayed(run) {
        report(&calls, "an injected sleep delayed the answer each time");
    }
    // Last, since its evidence names a listener that is gone by the time anyone reads it.
    for sent in shell::called_back(run) {
        report(&[sent], "an injected command called our listener");
    }
}
