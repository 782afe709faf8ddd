//! The last word on whether a generated call may be sent.

use std::fmt;

use mcprove_base::json;
use mcprove_explore::{NO_SUCH_RECORD, Stop};
use mcprove_model::{Contract, ItemKind, contract, report::SkipCause};
use mcprove_state::name::Name;
use serde_json::Value;

use super::{Callable, Caller};

/// Process ids up to this may be in use, and 0 and those below it stand for groups of processes.
const LARGEST_PROCESS_ID: f64 = 4_194_304.0;

/// Why something gets no attack payload.
#[derive(Clone, Copy)]
pub enum Objection {
    Remote,
    /// Neither a resource nor a prompt has an annotation that could say that it stays within the server.
    NoTool,
    OpenWorld,
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Remote => "the server is not on this machine",
            Self::NoTool => "there is no sandbox, and they may reach outside the server",
            Self::OpenWorld => "there is no sandbox and it is not marked openWorldHint: false",
        })
    }
}

impl Caller<'_> {
    /// Every generated call passes here before it is sent.
    pub fn permit(&self, callable: &Callable, arguments: &Value) -> Result<(), Stop> {
        match callable.is_private_file() || self.could_harm(callable, arguments) {
            true => Err(Stop::NotAllowed),
            false => Ok(()),
        }
    }

    /// Whether it may be sent attack payloads. If not, the report says why.
    pub fn may_attack(&self, callable: &Callable, contract: &Contract) -> bool {
        let Some(objection) = self.objection_to_attack(callable, contract) else {
            return true;
        };
        let (subject, reason) = match objection {
            Objection::Remote => ("injection probes", objection.to_string()),
            Objection::NoTool => (
                "injection probes on resources and prompts",
                objection.to_string(),
            ),
            Objection::OpenWorld => (
                callable.id.as_str(),
                format!("injection probes, as {objection}"),
            ),
        };
        self.skip(SkipCause::NotAllowed, subject, &reason, Some("--active"));
        false
    }

    pub fn objection_to_attack(
        &self,
        callable: &Callable,
        contract: &Contract,
    ) -> Option<Objection> {
        if self.is_sandboxed() || self.settings.active {
            None
        } else if !self.session.connector().endpoint().is_local() {
            Some(Objection::Remote)
        } else if callable.kind != ItemKind::Tool {
            Some(Objection::NoTool)
        } else {
            may_be_open_world(callable, contract).then_some(Objection::OpenWorld)
        }
    }

    /// Tells the policy which records a call of a model's has made. A text with `unique` in it is ours already.
    pub fn note_answer(&mut self, tool: &str, result: &Value, unique: Option<&str>) {
        let mut found =
            mcprove_explore::found_in(&mcprove_state::answer::Answer::of_result(result));
        found.retain(|it| unique.is_none_or(|unique| !json::text(&it.value).contains(unique)));
        self.ownership
            .note(&Name::of(tool), &found, self.is_sandboxed());
    }

    /// Whether a call could end a process or, outside the sandbox, touch something that we did not make.
    fn could_harm(&self, callable: &Callable, arguments: &Value) -> bool {
        if callable.kind != ItemKind::Tool || !callable.writes {
            return false;
        }
        let mut could_harm = false;
        let (tool, mut adds_to_ours) = (Name::of(&callable.id), false);
        json::each_leaf(arguments, &mut |pointer, value| {
            let mut names = json::segments(pointer).filter(|step| step.parse::<usize>().is_err());
            let label = names.next_back().unwrap_or_default();
            let is_from_user = self.settings.arguments[&callable.id].pointer(pointer)
                == Some(value)
                || self.settings.values.get(&label) == Some(value);
            let name = Name::of(&label);
            let ownership = &self.ownership;
            let is_ours = ownership.is_ours(&name, &tool, value);
            // A new line of our own order only points to the product that it names.
            let only_refers =
                adds_to_ours && !name.shares_a_noun_with(&tool) && ownership.has_seen(value);
            adds_to_ours |= is_ours && tool.sounds_like_making() && name.shares_a_noun_with(&tool);
            if !is_from_user && !is_ours && (!only_refers || name.is_process_id()) {
                // In the sandbox it could only end the server, but that would be reported as a crash.
                could_harm |= name.is_process_id()
                    && number_in(value).is_some_and(|pid| pid <= LARGEST_PROCESS_ID);
                let names_what_exists =
                    (name.is_identifier_or_label() || name.is_path()) && ownership.has_seen(value);
                // Only the server's records are disposable, and not the machine that it runs on.
                let may_be_lost = self.is_sandboxed()
                    || (self.is_disposable() && !name.is_path() && !name.is_command());
                could_harm |= !may_be_lost && (names_what_exists || reaches_others(&name, value));
            }
        });
        could_harm
    }
}

/// A call goes by name, so one namesake that may reach outside is enough.
fn may_be_open_world(callable: &Callable, contract: &Contract) -> bool {
    let mut tools = contract.tools().iter();
    tools.any(|tool| ItemKind::Tool.id_of(tool) == callable.id && !contract::is_closed_world(tool))
}

/// As a lenient server would read it: from its leading digits, and `true` or an empty text as a number too.
fn number_in(value: &Value) -> Option<f64> {
    match value {
        Value::String(text) if text.trim().is_empty() => Some(0.0),
        Value::String(text) => {
            let is_numeric = |c: char| c.is_ascii_digit() || c == '-';
            text.trim().split(|c| !is_numeric(c)).next()?.parse().ok()
        }
        Value::Bool(flag) => Some(f64::from(*flag)),
        _ => value.as_f64(),
    }
}

fn reaches_others(name: &Name, value: &Value) -> bool {
    let text = json::text(value).trim();
    let is_wildcard =
        !text.is_empty() && text.chars().all(|c| "*%?./".contains(c)) || text.starts_with("*.");
    let is_likely_id = name.is_identifier()
        && number_in(value).is_some_and(|id| id >= 1.0 && id < f64::from(NO_SUCH_RECORD));
    (name.is_command() && value.is_string()) || is_wildcard || is_likely_id
}

#[test]
fn what_could_name_the_things_of_others_is_recognised() {
    use serde_json::json;
    for (name, value) in [
        ("command", json!("test")),
        ("pattern", json!("*")),
        ("note_id", json!(1)),
        ("id", json!("1' --")),
    ] {
        assert!(reaches_others(&Name::of(name), &value), "{name} {value}");
    }
    for (name, value) in [
        ("title", json!("1")),
        ("id", json!(NO_SUCH_RECORD)),
        ("count", json!(1)),
    ] {
        assert!(!reaches_others(&Name::of(name), &value), "{name} {value}");
    }
}
