//! Rules about the HTTP transports.

mod answers_crossed;
mod header_mismatch;
mod http_get;
mod http_notification;
mod http_reply;
mod origin_unchecked;
mod session_handling;
mod session_id;
mod session_unbound;
mod version_header;

pub const RULES: &[crate::Rule] = &[
    http_reply::RULE,
    http_notification::RULE,
    http_get::RULE,
    version_header::RULE,
    header_mismatch::RULE,
    origin_unchecked::RULE,
    session_id::RULE,
    session_handling::RULE,
    session_unbound::RULE,
    answers_crossed::RULE,
];
