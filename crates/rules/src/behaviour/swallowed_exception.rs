use mcprove_model::{answer, inside::Raised};

use crate::{
    detect::{exception, failure},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "swallowed-exception",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[Trait::InOneHandler, Trait::NamesTheLine],
    spec: "server/tools#error-handling",
    explanation: "A valid call ran into a programming error in the server's own code, such as a TypeError, and \
        failed. The error was seen inside the server or on its stderr, so a general message does not hide it. One \
        that the code throws itself, or catches by name, is on purpose. Where the call got a real answer all the \
        same, this is info.",
    remedy: "Mend the line: handle the value that it did not expect, or refuse the call in words that say what to change.",
    passing: r#"
        tool {"name":"get_order","inputSchema":{"type":"object"}}
        > call get_order {"id":2}
        < isError There is no order 2."#,
    failing: r#"
        tool {"name":"get_order","inputSchema":{"type":"object"}}
        > call get_order {"id":2}
        < isError Something went wrong.
        raised {"kind":"TypeError","message":"Cannot read properties of null","file":"orders.js","line":7}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for call in run
        .uses()
        .filter(|call| call.reply.is_some() && !call.was_cut_off())
    {
        let Some(raised) = call.raised.iter().rfind(|it| !is_callers_doing(it, call)) else {
            continue;
        };
        let is_valid = !call.is(Probe::Invalid)
            && !call.is(Probe::MissingPromptArgument)
            && (run.tool_of(call).and_then(|tool| tool.input()))
                .is_none_or(|schema| schema.accepts(call.arguments()));
        let said = failure::error_text(call).or(call.result().map(rpc::result_text));
        let said = said.unwrap_or_default();
        // `unhandled-error` reports what comes back in the runtime's own words.
        if !is_valid || exception::wording().is_match(&said) || is_explained(&said, raised, call) {
            continue;
        }
        let (given, place) = (
            super::given(call),
            format!("{}:{}", raised.file, raised.line),
        );
        let (severity, outcome) = match call.result().is_some_and(answer::is_real) {
            true => (Info, "is caught, and the call is answered".to_owned()),
            false => (
                Warning,
                format!("makes the call fail with {}", text::quote(&said)),
            ),
        };
        out.on(
            call,
            format!("{raised}, raised at {place} {given}, {outcome}"),
        )
        .cause(&raised.kind)
        .sign(&place)
        .location(raised.location())
        .severity(severity);
    }
}

/// To look up a key that the caller made up, or to reckon with its numbers, is a way of checking them.
fn is_callers_doing(raised: &Raised, call: &Exchange) -> bool {
    let mut has_number = false;
    json::each_leaf(call.arguments(), &mut |_, sent| {
        has_number |= sent.is_number()
    });
    let key = raised.message.trim_matches(['\'', '"']);
    match raised.kind.as_str() {
        "KeyError" => key.contains('\\') || call.params().to_string().contains(key),
        "IndexError" | "ZeroDivisionError" => has_number || call.text.contains(['/', '%']),
        _ => false,
    }
}

/// A refusal that names a parameter, in words of its own, is the code's way of validating it.
fn is_explained(said: &str, raised: &Raised, call: &Exchange) -> bool {
    let is_named = |name: &String| {
        ['\'', '"', '`']
            .iter()
            .any(|mark| said.contains(&format!("{mark}{name}{mark}")))
            || (text::has_word(said, &["invalid", "must", "expected"]) && said.contains(name))
    };
    !said.contains(&raised.message)
        && json::members(call.arguments()).any(|(name, _)| is_named(name))
}
