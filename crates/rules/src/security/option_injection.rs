use crate::{payload::option, prelude::*};

pub const RULE: Rule = Rule {
    id: "option-injection",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "An argument that starts with a dash is read as an option by a program that the tool starts. \
        Options can write files and run commands. This is shown in the sandbox by a file that `--output=` made. \
        It is a warning where the program only said that it has no such option. A parameter that is declared to \
        take options or a command is not judged.",
    remedy: "Put `--` (for Git's revisions, `--end-of-options`) before the caller's text, or refuse text that \
        starts with a dash.",
    passing: r#"
        tool {"name":"history"}
        > call history {"branch":"--output=/tmp/mcprove-option-1"}
        < isError no such branch
        did [{"did":"started","command":["git","log","--end-of-options","--output=/tmp/mcprove-option-1"]}]"#,
    failing: r#"
        tool {"name":"history"}
        > call history {"branch":"--output=/tmp/mcprove-option-1"}
        < text no commits
        did [{"did":"started","command":["git","log","--output=/tmp/mcprove-option-1"]},{"did":"made","path":"/tmp/mcprove-option-1"}]"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for option::Taken {
        sent,
        program,
        made_the_file,
    } in option::taken(run)
    {
        let names = [
            "args",
            "arguments",
            "argv",
            "options",
            "flags",
            "command",
            "cmd",
            "script",
        ];
        let says_so = pattern!(
            r"(?i)\b(?:extra|additional|raw|cli|command.line) (?:\w+ )?(?:arg|option|flag)"
        );
        if sent.is_declared_as(run, &names, says_so) {
            continue;
        }
        let (outcome, severity) = match made_the_file {
            true => ("and wrote that file", Error),
            false => ("though not one that it has", Warning),
        };
        let message = format!(
            "option injection through `{}`: {program} took {} for an option, {outcome}",
            sent.parameter,
            text::quote(&sent.text)
        );
        out.on(sent.exchange, message)
            .place(&sent.parameter)
            .severity(severity);
    }
}
