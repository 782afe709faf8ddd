//! Tells from the members of a JSON answer whether it is about a failed call, or is a record.
//!
//! A job or a service may rightly be reported as failed. What sets such a record apart is that it
//! says which thing it is, and has more to say than why something went wrong.

use mcprove_base::json;
use serde_json::{Map, Value};

use super::{Sign, prose};

/// What a member is for, going by its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Holds an error if it holds anything.
    Error,
    /// A list of errors, which is also what a validator gives when it works.
    Errors,
    /// True or false for the call.
    Success,
    /// A word or a number for how the call went, or for the state of a record.
    Status,
    Message,
    /// Comes with errors and records alike, and so tells nothing.
    Aside,
    Identity,
    Data,
}

fn role_of(name: &str) -> Role {
    match plain(name).as_str() {
        "error" | "err" | "iserror" | "errormessage" | "errormsg" | "errmsg" | "exception" => {
            Role::Error
        }
        "errors" => Role::Errors,
        "ok" | "success" | "succeeded" | "successful" => Role::Success,
        "status" | "state" | "result" | "outcome" | "code" | "statuscode" => Role::Status,
        "message" | "msg" | "reason" | "detail" | "details" => Role::Message,
        "hint" | "suggestion" | "timestamp" | "requestid" | "traceid" | "correlationid" => {
            Role::Aside
        }
        other if other.starts_with("err") || other.starts_with("retry") => Role::Aside,
        "id" | "uuid" | "key" | "name" | "title" => Role::Identity,
        _ if ["_id", "Id", "ID"].iter().any(|end| name.ends_with(end)) => Role::Identity,
        _ => Role::Data,
    }
}

/// So that `NOT_FOUND`, `notFound` and `not found` are one word.
fn plain(word: &str) -> String {
    let letters = word.chars().filter(|c| c.is_alphanumeric());
    letters.take(40).flat_map(char::to_lowercase).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Good,
    /// Said of records as often as of calls.
    Failed,
    Error,
    /// Said only of calls.
    Refused,
    Other,
}

fn status_of(value: &Value) -> Status {
    if let Some(code) = value.as_i64() {
        return match code {
            400..=599 | -32768..=-32000 => Status::Error,
            _ => Status::Other,
        };
    }
    match plain(json::text(value)).as_str() {
        "ok" | "success" | "succeeded" => Status::Good,
        "failed" | "failure" | "fail" | "rejected" | "denied" | "invalid" => Status::Failed,
        "error" | "err" => Status::Error,
        "notfound" | "badrequest" | "unauthorized" | "forbidden" | "ratelimited" => Status::Refused,
        other if other.ends_with("notfound") || other.ends_with("error") => Status::Error,
        _ => Status::Other,
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A number may be a count or a measurement, and some APIs write "ok" for no error.
fn holds_error(value: &Value) -> bool {
    match value {
        Value::Bool(is_error) => *is_error,
        Value::Number(_) => status_of(value) == Status::Error,
        Value::String(text) => status_of(value) != Status::Good && plain(text) != "none",
        _ => true,
    }
}

/// The members of one object that hold something.
struct Members<'m>(Vec<(Role, &'m Value)>);

impl<'m> Members<'m> {
    fn of(object: &'m Map<String, Value>) -> Self {
        let filled = object.iter().filter(|(_, value)| !is_empty(value));
        let with_role = |(name, value): (&String, &'m Value)| match role_of(name) {
            Role::Status if value.is_object() || value.is_array() => (Role::Data, value),
            role => (role, value),
        };
        Self(filled.map(with_role).collect())
    }

    fn with(&self, role: Role) -> impl Iterator<Item = &'m Value> {
        let matching = self.0.iter().filter(move |(own, _)| *own == role);
        matching.map(|(_, value)| *value)
    }

    fn has(&self, role: Role) -> bool {
        self.with(role).next().is_some()
    }

    fn has_status(&self, status: Status) -> bool {
        self.with(Role::Status).any(|it| status_of(it) == status)
    }

    fn sign(&self) -> Option<Sign> {
        if self.with(Role::Success).any(|it| it == true) || self.has_status(Status::Good) {
            return None;
        }
        let has_error = self.with(Role::Error).any(holds_error);
        let is_unsuccessful = self.with(Role::Success).any(|it| it == false);
        let gives_reason = has_error || self.has(Role::Message);
        let is_bare = !self.has(Role::Data);
        let message_refuses = self
            .with(Role::Message)
            .any(|it| prose::sign_in(json::text(it)).is_some());
        let blames_call = (is_unsuccessful && gives_reason)
            || (self.has_status(Status::Error) && gives_reason && is_bare)
            || self.has_status(Status::Refused);

        if self.has(Role::Identity) {
            // A refusal often repeats the id that it was asked for, but has little else to say.
            let has_state = self.has_status(Status::Failed) || self.has_status(Status::Other);
            let details = self.with(Role::Data).count() + self.with(Role::Identity).count();
            let is_record = has_state || details > 2;
            let refuses = blames_call || (!is_record && (has_error || is_unsuccessful));
            return refuses.then_some(match has_error && !is_record {
                true => Sign::Error,
                false => Sign::Declined,
            });
        }
        if has_error || (blames_call && message_refuses) {
            return Some(Sign::Error);
        }
        let has_bad_status = self.has_status(Status::Failed) || self.has_status(Status::Error);
        let lists_errors = self.with(Role::Errors).any(Value::is_array);
        let refuses = blames_call
            || is_unsuccessful
            || (has_bad_status && (gives_reason || is_bare))
            || (is_bare && (lists_errors || message_refuses));
        refuses.then_some(Sign::Declined)
    }
}

pub(super) fn sign_in(data: &Value) -> Option<Sign> {
    // What is found inside a wrapper may be the only item of a real list, so it blames nobody.
    let inside = |inner| sign_in(inner).and(Some(Sign::Declined));
    match data {
        Value::String(said) => prose::sign_in(said).and(Some(Sign::Declined)),
        Value::Array(items) => match items.as_slice() {
            [only] if only.is_object() => inside(only),
            _ => None,
        },
        Value::Object(object) => Members::of(object).sign().or_else(|| {
            let (name, only) = object.iter().next()?;
            let is_wrapper = object.len() == 1 && (only.is_object() || name == "result");
            if is_wrapper { inside(only) } else { None }
        }),
        _ => None,
    }
}

/// Of an object that is known to be a refusal.
pub(super) fn names_rate_limit(refusal: &Value) -> bool {
    let says_so = |said: &Value| prose::names_rate_limit(json::text(said));
    says_so(refusal)
        || json::members(refusal).any(|(name, value)| match role_of(name) {
            Role::Status => value == 429 || says_so(value),
            Role::Error | Role::Message => says_so(value),
            _ => plain(name).starts_with("retryafter") && !is_empty(value),
        })
}
