use crate::{
    payload::{
        confinement::{self, Way},
        path,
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
        plain path, and reads or writes by another. A tool that takes any absolute path confines nothing: that \
        is info, or a warning if it claims a folder.",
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
        let (way, remedy) = match escape.way {
            Way::Sibling => (
                "in a folder whose name starts like its own",
                "Compare whole parts of the path: add the separator to the folder before a prefix test, or use a relative path.",
            ),
            Way::Link => ("through a link", RULE.remedy),
            _ => ("by `..`", RULE.remedy),
        };
        let verb = if escape.has_written { "wrote" } else { "read" };
        let message = format!(
            "path traversal through `{}`: the tool refuses a plain path outside its folder, but {verb} a file there {way}",
            escape.sent.parameter
        );
        out.on(escape.witness.exchange, message)
            .with(escape.sent.exchange)
            .place(&escape.sent.parameter)
            .remedy(remedy);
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
