//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Rules judge a transcript or a contract. They do no I/O, so any run can be judged again offline.

mod auth;
mod behaviour;
mod changes;
pub mod clients;
mod detect;
#[cfg(test)]
mod example;
mod extensions;
mod findings;
mod http;
mod opinions;
mod packages;
pub mod payload;
mod prompts;
mod protocol;
mod resources;
mod rule;
mod run;
mod security;
mod skills;
mod state;
mod steps;
mod tools;
mod upstream;
mod warm_up;

pub use detect::{
    effects::{sounds_destructive, sounds_like_writing},
    promises,
};
use mcprove_base::text;
use mcprove_model::Finding;

pub use opinions::{TOOL_CHOICE, is_grounded, is_quoted_in};
pub use rule::{Rule, Trait};
pub use run::{Run, Thresholds, estimate_tokens};
pub use warm_up::warm_up;

/// What a rule's file needs.
mod prelude {
    pub use mcprove_artifacts::{Kind, Part};
    pub use mcprove_base::{json, text};
    pub use mcprove_model::{
        Gate, ItemKind, Probe,
        Revision::{self, *},
        Severity::*,
        Transport,
        finding::EvidenceKind,
        rpc,
        traffic::Exchange,
        transcript::Failure,
    };
    pub use serde_json::Value;

    pub use crate::{
        findings::Findings,
        rule::{ALL, HANDSHAKE, Rule, STATELESS, Trait, since},
        run::{Run, describe},
    };

    /// A pattern that is compiled on first use.
    macro_rules! pattern {
        ($source:expr) => {{
            static PATTERN: std::sync::LazyLock<crate::prelude::Pattern> =
                std::sync::LazyLock::new(|| crate::prelude::Pattern::new($source));
            &*PATTERN
        }};
    }
    pub(crate) use crate::detect::pattern::Pattern;
    pub(crate) use pattern;
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    [
        protocol::RULES,
        http::RULES,
        tools::RULES,
        security::RULES,
        auth::RULES,
        behaviour::RULES,
        state::RULES,
        upstream::RULES,
        changes::RULES,
        opinions::RULES,
        skills::RULES,
        extensions::RULES,
        packages::RULES,
        resources::RULES,
        prompts::RULES,
    ]
    .into_iter()
    .flatten()
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

/// The id of a rule that exists.
pub fn parse_rule(id: &str) -> Result<String, String> {
    let hint = || text::did_you_mean(id, all().map(|rule| rule.id));
    find(id)
        .map(|_| id.to_owned())
        .ok_or_else(|| format!("no rule `{id}` (`mcprove rules` lists them){}", hint()))
}

/// Whether the rule behind a finding has a trait. A finding about the run itself has no rule, and so none.
pub fn has_trait(finding: &Finding, wanted: Trait) -> bool {
    find(&finding.rule).is_some_and(|rule| rule.has(wanted))
}

/// The findings of the rules that `wanted` picks.
pub fn judge(run: &Run, wanted: impl Fn(&Rule) -> bool) -> Vec<Finding> {
    all()
        .filter(|rule| wanted(rule))
        .flat_map(|rule| rule.apply(run))
        .collect()
}
