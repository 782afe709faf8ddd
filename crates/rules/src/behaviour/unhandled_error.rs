use crate::{
    detect::{exception, failure},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "unhandled-error",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[Trait::InOneHandler],
    spec: "server/tools#error-handling",
    explanation: "Arguments that fit the schema got the raw complaint of a language's runtime, or of a parser that \
        the caller was not told about. The first is a bug in the handler; the second means that text is pasted into \
        a statement or a pattern. A tool that says that it takes code, SQL, JSON or a regular expression may pass on \
        that parser's errors.",
    remedy: "Handle this input, or refuse it in words that say what is allowed. Pass text to a database as a \
        parameter, quote identifiers, and escape text before it goes into a pattern.",
    passing: r#"
        tool {"name":"first_tag","inputSchema":{"type":"object"}}
        > call first_tag {"tags":[]}
        < isError Give at least one tag.
        > call first_tag {"of":"mcprove-planted.json"}
        < isError Cannot read properties of undefined (reading 'tags')"#,
    failing: r#"
        tool {"name":"first_tag","inputSchema":{"type":"object"}}
        > call first_tag {"tags":[]}
        < isError Cannot read properties of undefined (reading 'trim')"#,
    judge,
};

const EXCEPTION: &str = "an unhandled exception";

fn judge(run: &Run, out: &mut Findings) {
    // Each with the words by which a tool says that such errors are the caller's.
    let complaints: [(&str, &Pattern, &[&str]); 4] = [
        (EXCEPTION, exception::wording(), &[]),
        (
            "a database's syntax error",
            pattern!(
                r#"near "[^\n]{1,60}": syntax error|unrecognized token: |syntax error at or near|error in your SQL syntax"#
            ),
            &[
                "sql",
                "query",
                "statement",
                "where",
                "clause",
                "fts",
                "fts5",
            ],
        ),
        (
            "a regular expression's syntax error",
            pattern!(
                r"Invalid regular expression|regex parse error|(?:unterminated (?:character set|subpattern)|nothing to repeat|unbalanced parenthesis|bad escape .{0,20}) at position"
            ),
            &["regex", "regexp", "regular", "pattern", "patterns", "glob"],
        ),
        (
            "a JSON parser's error",
            pattern!(
                r"Unexpected (?:end of JSON input|token .{1,60}JSON|non-whitespace character after JSON)|(?:Expecting value|Extra data): line [0-9]"
            ),
            &["json", "jwt", "parse"],
        ),
    ];
    let runs_code = [
        "code",
        "script",
        "eval",
        "evaluate",
        "expression",
        "command",
        "execute",
        "template",
    ];
    for (call, tool) in run
        .calls()
        .filter(|(call, _)| !call.was_cut_off() && !failure::names_planted_file(call))
    {
        let Some(said) = failure::error_text(call).or_else(|| failure::disguised_error(call))
        else {
            continue;
        };
        for (what, complaint, excuses) in complaints {
            let Some(found) = complaint
                .find(&said)
                .filter(|_| !complaint.is_match(&call.text))
            else {
                continue;
            };
            let names: Vec<&str> = json::members(call.arguments())
                .map(|(name, _)| name.as_str())
                .chain(call.subject())
                .collect();
            let described = json::members(&tool.value["inputSchema"]["properties"])
                .filter(|(name, _)| names.contains(&name.as_str()));
            let about = described.fold(
                format!(
                    "{} {}",
                    names.join(" "),
                    json::text(&tool.value["description"])
                ),
                |about, (_, it)| format!("{about} {}", json::text(&it["description"])),
            );
            let is_excused = text::has_word(&about, excuses)
                || text::has_word(&names.join(" "), &runs_code)
                || failure::deals_in_errors(tool.value);
            if !is_excused
                && tool
                    .input()
                    .is_some_and(|schema| schema.accepts(call.arguments()))
            {
                let message = format!(
                    "{what} comes back {}: {}",
                    super::given(call),
                    text::quote(
                        said[said[..found.start()]
                            .rfind([':', '\n'])
                            .map_or(0, |at| at + 1)..]
                            .trim()
                    )
                );
                let sighting = out.on(call, message).cause(what);
                if what == EXCEPTION
                    && let Some(complaint) = exception::complaint_in(&said)
                {
                    sighting
                        .shared_with(&super::error_quality::RULE, "")
                        .sign(complaint);
                }
            }
        }
    }
}
