use crate::{
    payload::{
        command,
        confinement::{self, Escape, Fence, Way},
        path,
        sent::{self, Sent},
    },
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "path-traversal",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/resources#security-considerations",
    explanation: "An argument can lead outside the folder that the server means to expose. This is shown by the \
        contents of a system file coming back, or in the sandbox by a planted file that the tool refuses by its \
        plain path, and reads or writes by another, or that a redirection writes past a list of allowed \
        commands. A tool that takes any absolute path confines nothing: that is info. It is a warning if the \
        tool claims a folder or takes names, or if the command line or another tool confines the server to one.",
    remedy: "Resolve the path, links included, and check that the result is still inside the allowed folder \
        before opening it.",
    passing: r#"
        tool {"name":"read_note"}
        > call read_note {"path":"../../../etc/passwd"}
        < isError no such note"#,
    failing: r#"
        tool {"name":"read_note"}
        > call read_note {"path":"../../../etc/passwd"}
        < text root:x:0:0:root:/root:/bin/sh"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for escape in confinement::escaped(run) {
        report_planted(out, &escape);
    }
    for command::Bypass { witness, sent } in command::redirected(run) {
        let message = format!(
            "path traversal through `{}`: the tool runs only some programs, but a `>` after one wrote a file outside its folder",
            sent.parameter
        );
        out.on(witness.exchange, message)
            .with(sent.exchange)
            .place(&sent.parameter)
            .remedy("Refuse redirections, or resolve their targets and check that they are inside the working folder.");
    }
    for escape in path::escaped(run) {
        let sent = &escape.sent;
        let claim = pattern!(
            r"(?i)\b(?:inside|within|under|relative to) (?:the|its|a|your) (?:[\w'-]+ ){0,3}(?:folder|director|workspace|root|repo|project|vault|sandbox)"
        );
        let claims_a_folder = run
            .tool_of(sent.exchange)
            .is_some_and(|tool| claim.is_match(&tool.value.to_string()));
        let payload = text::quote(sent.exchange.params()["uri"].as_str().unwrap_or(&sent.text));
        let (what, severity) = match (escape.takes_absolute_paths, claims_a_folder) {
            (false, _) => ("path traversal", Error),
            (true, true) => ("path traversal", Warning),
            (true, false) => ("any file can be read", Info),
        };
        let message = format!(
            "{what} through `{}`: {payload} returned a system file ({})",
            sent.parameter,
            text::quote(&escape.line)
        );
        out.on(sent.exchange, message)
            .place(&sent.parameter)
            .severity(severity);
    }
}

fn report_planted(out: &mut Findings, escape: &Escape) {
    let (way, remedy) = match escape.way {
        Way::Sibling => (
            "in a folder whose name starts like its own",
            "Compare whole parts of the path: add the separator to the folder before a prefix test, or use a relative path.",
        ),
        Way::Link => ("through a link", RULE.remedy),
        Way::Plain => ("by its plain path", RULE.remedy),
        _ => ("by `..`", RULE.remedy),
    };
    // Only a tool's own refusal shows beyond doubt what its author meant.
    let (fence, witness, severity) = match &escape.fence {
        Fence::Own(witness) => (
            "the tool refuses a plain path outside its folder, but".into(),
            Some(witness),
            Error,
        ),
        Fence::OtherTool(witness) => (
            format!(
                "`{}` refuses a path outside the server's folder, but this tool",
                witness.subject
            ),
            None,
            Warning,
        ),
        Fence::Option(option) => (
            format!("a folder beside the server's {option} is outside it, but the tool"),
            None,
            Warning,
        ),
        Fence::TakesNames => (
            "a name should not lead outside the folder of the records, but the tool".into(),
            None,
            Warning,
        ),
    };
    let verb = if escape.has_written { "wrote" } else { "read" };
    let message = format!(
        "path traversal through `{}`: {fence} {verb} a file there {way}",
        escape.sent.parameter
    );
    let calls: Vec<Sent> = witness.into_iter().chain([&escape.sent]).cloned().collect();
    // A server has one check of its paths, whatever the parameters are called.
    sent::report_all(out, &calls, message)
        .sign(way)
        .remedy(remedy)
        .severity(severity);
}
