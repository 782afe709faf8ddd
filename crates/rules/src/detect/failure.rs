//! Telling from its text that an answer is a failure.

use mcprove_model::answer::reads_as_error;

use crate::prelude::*;

/// A file that we put into a server's store is none that it could have written, so it need not cope with it.
pub fn names_planted_file(call: &Exchange) -> bool {
    call.arguments()
        .to_string()
        .contains(mcprove_model::effect::planted::FILE)
}

/// The text of an error, whether it came as a JSON-RPC error or as a result with `isError`.
pub fn error_text(exchange: &Exchange) -> Option<String> {
    match (exchange.error(), exchange.result()) {
        (Some(error), _) => {
            let mut said = json::text(&error["message"]).to_owned();
            json::each_string(&error["data"], &mut |part| said.extend(["\n", part]));
            Some(said)
        }
        (_, Some(result)) if result["isError"] == true => Some(rpc::result_text(result)),
        _ => None,
    }
}

/// The text of a result that is not flagged as an error, but reads as one.
pub fn disguised_error(exchange: &Exchange) -> Option<String> {
    let said = Some(rpc::result_text(exchange.success()?)).filter(|said| reads_as_error(said))?;
    // An error that was sent in, or asked for, is data.
    let mut is_echo = false;
    json::each_string(exchange.arguments(), &mut |sent| {
        is_echo |= reads_as_error(sent) || text::has_word(sent, &["error"])
    });
    (!is_echo).then_some(said)
}

/// Whether a refusal is the server protecting itself from our pace, which is its right.
pub fn is_throttled(exchange: &Exchange) -> bool {
    let throttle = pattern!(
        r"(?i)rate.?limit|too many|throttl|quota|busy|try again|slow down|concurren|\b429\b"
    );
    exchange.was_too_busy() || error_text(exchange).is_some_and(|said| throttle.is_match(&said))
}

/// Whether errors are what the tool is for, as with a log reader or a validator.
pub fn deals_in_errors(tool: &Value) -> bool {
    const TOPICS: [&str; 14] = [
        "error",
        "errors",
        "log",
        "logs",
        "lint",
        "validate",
        "diagnostics",
        "exception",
        "exceptions",
        "trace",
        "traceback",
        "stack",
        "crash",
        "compile",
    ];
    let purpose = json::text(&tool["description"])
        .split(['.', '\n', ';', ','])
        .next()
        .unwrap_or_default();
    text::has_word(json::text(&tool["name"]), &TOPICS) || text::has_word(purpose, &TOPICS)
}
