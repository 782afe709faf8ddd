//! Rules about how a server treats the web API that it wraps, as the stand-in for that API saw it.

mod upstream_blocks;
mod upstream_crash;
mod upstream_error_as_success;
mod upstream_host_injection;
mod upstream_key_leak;
mod upstream_page_dropped;
mod upstream_path_injection;
mod upstream_reply_fails;
mod upstream_request_invalid;
mod upstream_write_repeated;

use mcprove_model::upstream::{self, Reply};

use crate::{findings::Sighting, prelude::*};

pub const RULES: &[crate::Rule] = &[
    upstream_key_leak::RULE,
    upstream_path_injection::RULE,
    upstream_host_injection::RULE,
    upstream_crash::RULE,
    upstream_error_as_success::RULE,
    upstream_write_repeated::RULE,
    upstream_blocks::RULE,
    upstream_request_invalid::RULE,
    upstream_reply_fails::RULE,
    upstream_page_dropped::RULE,
];

/// The calls that were made to see how the upstream is treated.
fn calls<'r>(run: &Run<'r>) -> impl Iterator<Item = &'r Exchange> + use<'r> {
    run.probes(Probe::Upstream)
        .filter(|call| call.method() == "tools/call")
}

/// The calls that were made to see how replies within the API's description are treated.
fn described_calls<'r>(run: &Run<'r>) -> impl Iterator<Item = &'r Exchange> + use<'r> {
    run.probes(Probe::Described)
}

/// What a call asked of the upstream, apart from signing in.
fn asked(call: &Exchange) -> impl Iterator<Item = &upstream::Exchange> {
    call.upstream.iter().filter(|it| !it.is_sign_in())
}

/// `HTTP 500`, for a message.
fn named(reply: &Reply) -> String {
    match reply {
        Reply::Answered { status: 200, .. } => "a body that is not JSON".into(),
        Reply::Answered { status, .. } => format!("HTTP {status}"),
        other => other.to_string(),
    }
}

fn report<'f>(out: &'f mut Findings, call: &Exchange, message: String) -> &'f mut Sighting {
    let sighting = out.on(call, message).subject(call.subject());
    for upstream::Exchange { request, reply, .. } in asked(call).take(2) {
        sighting.note(
            EvidenceKind::Note,
            &format!("upstream, {request} got {reply}"),
        );
    }
    sighting
}
