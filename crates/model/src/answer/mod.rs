//! What counts as a real answer. Probes, rules and reports all ask here.

mod members;
mod prose;

use mcprove_base::json;
use serde_json::Value;

use crate::rpc;

/// Longer text is data, and is not parsed to look for an error in it.
const LONGEST_ERROR: usize = 64 * 1024;

/// What a tool's result, or a JSON-RPC error, says of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The tool did its job.
    Real,
    /// It did not: an error, flagged or dressed as a success.
    Refusal,
    /// A rate limit kept the call out, so the answer says nothing about it.
    Busy,
    /// The server wants input before it answers.
    Unfinished,
}

impl Reading {
    pub fn of_result(result: &Value) -> Self {
        if rpc::is_input_required(result) {
            return Self::Unfinished;
        }
        let (said, data) = (rpc::result_text(result), &result["structuredContent"]);
        let is_refusal = result["isError"] == true
            || sign_in_text(&said).is_some()
            || members::sign_in(data).is_some();
        if !is_refusal {
            Self::Real
        } else if prose::names_rate_limit(&said) || members::names_rate_limit(data) {
            Self::Busy
        } else {
            Self::Refusal
        }
    }

    /// Of the `error` member of a JSON-RPC response.
    pub fn of_error(error: &Value) -> Self {
        if members::names_rate_limit(error) || members::names_rate_limit(&error["data"]) {
            Self::Busy
        } else {
            Self::Refusal
        }
    }

    /// Of a whole JSON-RPC response.
    pub fn of_reply(reply: &Value) -> Self {
        match rpc::error_of(reply) {
            Some(error) => Self::of_error(error),
            None => Self::of_result(&reply["result"]),
        }
    }
}

/// Whether a tool's result shows that it did its job.
pub fn is_real(result: &Value) -> bool {
    Reading::of_result(result) == Reading::Real
}

/// Whether a whole JSON-RPC response is [`Reading::Busy`]. This is quick enough for every frame.
pub fn is_busy(reply: &Value) -> bool {
    let result = json::get(reply, "result");
    let may_be = rpc::error_of(reply).is_some()
        || members::names_rate_limit(json::get(result, "structuredContent"))
        || (json::items(json::get(result, "content")).first())
            .is_some_and(|block| prose::names_rate_limit(json::text(&block["text"])));
    may_be && Reading::of_reply(reply) == Reading::Busy
}

/// Whether a text plainly reports an error, and so should have come with `isError`. Fewer texts do
/// than are refusals: "not found" is no fault in a result, but neither is it an answer to build on.
pub fn reads_as_error(said: &str) -> bool {
    sign_in_text(said) == Some(Sign::Error)
}

/// How an answer with no `isError` shows that the call did not do its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sign {
    Error,
    /// Too weak to blame the server for, such as `"ok": false`, or a long text's first words.
    Declined,
}

fn sign_in_text(said: &str) -> Option<Sign> {
    if said.len() <= LONGEST_ERROR
        && let Some(data) = json::try_parse(said)
    {
        return members::sign_in(&data);
    }
    prose::sign_in(said)
}

#[cfg(test)]
mod tests;
