//! `effects`: all that a step may do to its surroundings, as the sandbox sees it.

use std::path::{Path, PathBuf};

use mcprove_base::text;
use mcprove_doc::{
    Node, Parsed, Position,
    variables::{FIXTURE, Variables},
};
use mcprove_model::{Effect, SandboxKind, effect::Kind};

use super::{Check, Miss, effect_pattern::Pattern};

const KINDS: [(&str, Kind); 3] = [
    ("writes", Kind::Writes),
    ("connects", Kind::Connects),
    ("starts", Kind::Starts),
];

/// Each pattern must match an effect of this kind, and each effect a pattern.
#[derive(Clone, Debug)]
pub struct Effects {
    kind: Kind,
    patterns: Vec<String>,
}

pub fn read(node: &Node) -> Parsed<Vec<(Position, Check)>> {
    let fields = node.fields(&KINDS.map(|(key, _)| key))?;
    let mut checks = Vec::new();
    for (key, kind) in KINDS {
        if let Some((label, list)) = fields.entry(key) {
            if list.is_null() {
                return Err(
                    label.problem(format!("`{key}` has no value; for none at all, write []"))
                );
            }
            let patterns = list.strings()?;
            checks.push((label.at, Check::Effects(Effects { kind, patterns })));
        }
    }
    if checks.is_empty() {
        return Err(node.problem("`effects` needs `writes`, `connects` or `starts`"));
    }
    Ok(checks)
}

impl Effects {
    pub fn verify(
        &self,
        effects: &[Effect],
        sandbox: Option<SandboxKind>,
        variables: &Variables,
    ) -> Vec<Miss> {
        let pattern = |written: &String| match self.kind {
            Kind::Writes => Pattern::of_files(&variables.text(written)),
            Kind::Connects | Kind::Starts => Pattern::of_names(&variables.text(written)),
        };
        let patterns: Vec<Pattern> = self.patterns.iter().map(pattern).collect();
        let seen: Vec<(&Effect, String)> = effects
            .iter()
            .filter_map(|effect| Some((effect, self.subject(effect)?)))
            .collect();
        let is_named = |subject: &str| patterns.iter().any(|pattern| pattern.matches(subject));
        // Making a file takes making the folders above it.
        let leads_to_named = |effect: &Effect| match effect {
            Effect::Made { path } => seen
                .iter()
                .any(|(_, below)| Path::new(below).starts_with(path) && is_named(below)),
            _ => false,
        };
        let mut actuals: Vec<String> = seen
            .iter()
            .filter(|(effect, subject)| {
                !is_named(subject) && !leads_to_named(effect) && !is_by_product(effect, variables)
            })
            .map(|(effect, _)| format!("it {effect}"))
            .collect();
        let unlisted = Effect::Unlisted { kind: self.kind };
        if let Some(sandbox) = sandbox.filter(|it| !it.sees(self.kind)) {
            actuals.insert(0, format!("that cannot be seen in {sandbox}"));
        } else if effects.contains(&unlisted) {
            actuals.insert(0, format!("it {unlisted}"));
        } else {
            let unmet = patterns
                .iter()
                .filter(|pattern| !seen.iter().any(|(_, subject)| pattern.matches(subject)));
            actuals.extend(unmet.map(|pattern| format!("nothing matched {pattern}")));
        }
        super::unless(actuals.is_empty(), self.expected(&patterns), || {
            actuals.join("\n")
        })
    }

    /// What the patterns are matched with.
    fn subject(&self, effect: &Effect) -> Option<String> {
        match (self.kind, effect) {
            (Kind::Writes, Effect::Refused { path }) => Some(path.clone()),
            (Kind::Writes, _) => effect.path().map(str::to_owned),
            (Kind::Connects, Effect::Connected { address }) => Some(address.clone()),
            (Kind::Starts, Effect::Started { command }) => Some(
                Path::new(command.first()?)
                    .file_name()?
                    .to_string_lossy()
                    .into_owned(),
            ),
            _ => None,
        }
    }

    fn expected(&self, patterns: &[Pattern]) -> String {
        let patterns: Vec<String> = patterns.iter().map(Pattern::to_string).collect();
        let (none, only) = match self.kind {
            Kind::Writes => ("no file written", "writes to exactly"),
            Kind::Connects => ("no connection", "connections to exactly"),
            Kind::Starts => ("no program started", "starts of exactly"),
        };
        match patterns[..] {
            [] => none.to_owned(),
            _ => format!("{only} {}", text::list(&patterns, 10)),
        }
    }
}

/// The folders above the project's own say nothing, or in `/var/cache/ci` no write would count.
fn is_by_product(effect: &Effect, variables: &Variables) -> bool {
    let Some(path) = effect.path() else {
        return false;
    };
    let fixture = variables
        .get(FIXTURE)
        .and_then(|it| it.as_str())
        .map(PathBuf::from);
    let mut tops = fixture.into_iter().chain(std::env::current_dir());
    let below = tops.find_map(|top| Path::new(path).strip_prefix(top).ok());
    effect.is_by_product(below.unwrap_or(Path::new(path)))
}
