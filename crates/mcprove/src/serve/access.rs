//! Who may use MCP mode over HTTP, where any user of the machine can reach it.

use mcprove_wire::server::{HttpAnswer, HttpCall};
use serde_json::json;

use crate::token::is_same;

pub fn refusal(call: &HttpCall, token: &str) -> Option<HttpAnswer> {
    // `/messages` needs the random id of a session, which only a holder of the token can open.
    let is_open = call.verb == "OPTIONS" || ["/health", "/messages"].contains(&call.path);
    let in_url = call
        .query
        .split('&')
        .filter_map(|it| it.strip_prefix("token="));
    let mut shown = in_url.chain(call.authorization.strip_prefix("Bearer "));
    if is_open || shown.any(|given| is_same(given, token)) {
        return None;
    }
    Some(HttpAnswer {
        status: 401,
        header: None,
        body: json!({"error": "Use the whole URL that `mcprove serve` printed, or send its token as a bearer token."}),
    })
}
