//! Rules about how tools behave when they are called.

mod accepts_invalid;
mod annotation_untrue;
mod answer_varies;
mod concurrency;
mod content_encoding;
mod crash;
mod error_as_success;
mod error_quality;
mod garbled_text;
mod hang;
mod large_response;
mod memory_growth;
mod no_recovery;
mod optional_is_required;
mod output_schema;
mod promise_broken;
mod repeat_failure;
mod result_rejected;
mod slow_response;
mod stack_trace;
mod structured_without_text;
mod swallowed_exception;
mod unhandled_error;

use std::collections::BTreeMap;

use crate::prelude::*;

pub const RULES: &[crate::Rule] = &[
    crash::RULE,
    hang::RULE,
    accepts_invalid::RULE,
    annotation_untrue::RULE,
    promise_broken::RULE,
    output_schema::RULE,
    result_rejected::RULE,
    structured_without_text::RULE,
    content_encoding::RULE,
    error_as_success::RULE,
    stack_trace::RULE,
    error_quality::RULE,
    unhandled_error::RULE,
    swallowed_exception::RULE,
    garbled_text::RULE,
    optional_is_required::RULE,
    answer_varies::RULE,
    repeat_failure::RULE,
    concurrency::RULE,
    memory_growth::RULE,
    slow_response::RULE,
    large_response::RULE,
    no_recovery::RULE,
];

/// `given {"text":""}`, for a message.
fn given(call: &Exchange) -> String {
    match call.arguments() {
        Value::Null => format!("on {}", call.method()),
        arguments => format!("given {}", text::clip(&arguments.to_string(), 120)),
    }
}

/// What tells one uncaught exception from another: its message, or else the end of its trace.
fn last_complaint(stderr: &str) -> Option<&str> {
    let message = pattern!(r"\w*(?:Error|Exception): .{12,}")
        .find_iter(stderr)
        .last();
    message
        .map(|it| it.as_str())
        .or(Some(stderr).filter(|it| it.matches(" at ").count() > 5))
}

/// Whether an earlier, identical request failed in the same way.
fn failed_twice(run: &Run, call: &Exchange) -> bool {
    let kind = |exchange: &Exchange| exchange.failure.as_ref().map(std::mem::discriminant);
    let mut earlier = run.uses().take_while(|other| other.index < call.index);
    earlier.any(|other| {
        kind(other) == kind(call)
            && other.subject() == call.subject()
            && other.arguments() == call.arguments()
    })
}

/// Identical requests made in a row, by connection, method and subject.
fn repeats<'r>(run: &Run<'r>) -> BTreeMap<(u32, &'r str, Option<&'r str>), Vec<&'r Exchange>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for request in run.probes(Probe::Repeat) {
        groups
            .entry((request.conn, request.method(), request.subject()))
            .or_default()
            .push(request);
    }
    groups
}
