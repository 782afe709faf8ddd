//! Scripts: the calls of a transcript, sorted by the fresh server that had them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use mcprove_base::json;
use mcprove_model::{
    ItemKind, Probe,
    traffic::{Exchange, Traffic},
    upstream,
};
use serde_json::{Value, json};

use crate::{links, seen::Seen, words};

/// A larger answer is left out, since each run of its script would hold it again.
const LARGEST_ANSWER: usize = 256 << 10;

/// Some of a script's steps, by their places.
pub type Steps = BTreeSet<usize>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// A tool, a prompt or a resource.
    pub kind: ItemKind,
    /// What a finding is about. For a URI that was made from a template, the template.
    pub subject: String,
    /// The name or the URI, with the arguments.
    pub params: Value,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub call: Call,
    /// The server was stopped before it, and started again on the same files.
    pub follows_restart: bool,
    /// It was sent before the step before it had been answered.
    pub is_with_previous: bool,
    pub may_write: bool,
    /// What the stand-in upstream was asked and answered, so that it can do so again.
    pub upstream: Vec<upstream::Exchange>,
    pub took: Duration,
    /// When the call was first made.
    pub seen: Seen,
    /// Each value that it takes from an earlier answer, with that step.
    pub(crate) links: Vec<(String, usize)>,
    /// The steps that made what it names.
    pub(crate) needs: Steps,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// The words that we made up, each with the step that first sent it.
    pub(crate) ours: HashMap<String, usize>,
    /// By subject, the arguments that every call with a real answer had.
    required: HashMap<String, BTreeSet<String>>,
}

impl Call {
    pub(crate) fn of(exchange: &Exchange, subject: String) -> Option<Self> {
        let params = exchange.params();
        let named = json!({"name": params["name"], "arguments": params.get("arguments").unwrap_or(&json!({}))});
        let (kind, params) = match exchange.method() {
            "tools/call" => (ItemKind::Tool, named),
            "prompts/get" => (ItemKind::Prompt, named),
            "resources/read" => (ItemKind::Resource, json!({"uri": params["uri"]})),
            _ => return None,
        };
        Some(Self {
            kind,
            subject,
            params,
        })
    }

    pub fn method(&self) -> &'static str {
        match self.kind {
            ItemKind::Tool => "tools/call",
            ItemKind::Prompt => "prompts/get",
            ItemKind::Resource | ItemKind::Template => "resources/read",
        }
    }

    /// Those of its name and of its values.
    pub(crate) fn words(&self) -> HashSet<String> {
        let mut all = HashSet::new();
        json::each_leaf(&self.params, &mut |_, value| {
            all.extend(words::words(json::text(value)).map(str::to_owned));
        });
        all
    }

    fn argument_names(&self) -> BTreeSet<String> {
        let arguments = json::members(&self.params["arguments"]);
        arguments.map(|(name, _)| name.clone()).collect()
    }

    /// The part of `params` that holds values.
    pub(crate) fn values_key(&self) -> &'static str {
        if self.kind == ItemKind::Resource {
            "uri"
        } else {
            "arguments"
        }
    }
}

impl Script {
    /// `describe` gives the subject of each call that is wanted, and whether it may write.
    pub fn all_in(
        traffic: &Traffic,
        describe: impl Fn(&Exchange) -> Option<(String, bool)>,
    ) -> Vec<Self> {
        let mut lives: Vec<Vec<&Exchange>> = Vec::new();
        let mut life_of_connection = HashMap::new();
        for exchange in traffic.exchanges.iter().filter(|it| is_repeatable(it)) {
            let mut first = exchange.conn;
            while let Some(earlier) = traffic.connections[&first].resumes
                && earlier < first
                && traffic.connections.contains_key(&earlier)
            {
                first = earlier;
            }
            let life = *life_of_connection.entry(first).or_insert(lives.len());
            match lives.get_mut(life) {
                Some(life) => life.push(exchange),
                None => lives.push(vec![exchange]),
            }
        }
        let scripts = lives.iter().map(|life| Self::of_life(life, &describe));
        scripts.filter(|it| !it.steps.is_empty()).collect()
    }

    fn of_life(life: &[&Exchange], describe: impl Fn(&Exchange) -> Option<(String, bool)>) -> Self {
        let (mut steps, mut previous): (Vec<Step>, Option<&Exchange>) = Default::default();
        // The readings since the last write, which would only get the same answers again.
        let mut readings = HashSet::new();
        for &exchange in life {
            let Some(mut step) = describe(exchange).and_then(|it| Step::of(exchange, it)) else {
                continue;
            };
            step.follows_restart = previous.is_some_and(|it| it.conn != exchange.conn);
            step.is_with_previous = !step.follows_restart
                && previous.is_some_and(|it| it.ended_us.is_some_and(|end| end > exchange.sent_us));
            if step.may_write || step.follows_restart || !step.upstream.is_empty() {
                readings.clear();
            }
            if step.may_write || readings.insert(step.call.clone()) {
                steps.push(step);
                previous = Some(exchange);
            }
        }
        let ours = links::find(&mut steps);
        let mut required: HashMap<String, BTreeSet<String>> = HashMap::new();
        for call in steps.iter().filter(|it| it.seen.is_real).map(|it| &it.call) {
            let names = call.argument_names();
            let known = required
                .entry(call.subject.clone())
                .or_insert(names.clone());
            known.retain(|it| names.contains(it));
        }
        Self {
            steps,
            ours,
            required,
        }
    }

    pub(crate) fn options_at(&self, at: usize) -> BTreeSet<String> {
        let call = &self.steps[at].call;
        let required = self.required.get(&call.subject);
        required.map_or_else(BTreeSet::new, |it| &call.argument_names() - it)
    }

    pub fn all_steps(&self) -> Steps {
        (0..self.steps.len()).collect()
    }

    pub fn wants_stand_in(&self) -> bool {
        self.steps.iter().any(|it| !it.upstream.is_empty())
    }

    /// Whether a text holds something that we made up, so that it is no id or time of the server's.
    pub(crate) fn is_ours(&self, text: &str) -> bool {
        words::words(text)
            .any(|it| it.len() > 3 && words::has_digit(it) && self.ours.contains_key(it))
            || mcprove_state::marker::is_in(text)
    }

    /// These steps, with those that they need and those that were sent together with them.
    pub fn with_all_needed(&self, mut chosen: Steps) -> Steps {
        for at in (0..self.steps.len()).rev() {
            if chosen.contains(&at) {
                chosen.extend(self.together_with(at));
                for together in self.together_with(at) {
                    chosen.extend(&self.steps[together].needs);
                }
            }
        }
        chosen
    }

    /// The step, and those that were under way with it.
    pub fn together_with(&self, at: usize) -> std::ops::Range<usize> {
        let first = (0..=at).rfind(|&it| !self.steps[it].is_with_previous);
        let end = (at + 1..self.steps.len()).find(|&it| !self.steps[it].is_with_previous);
        first.unwrap_or(0)..end.unwrap_or(self.steps.len())
    }

    /// The step `last`, the making of what it and `shown` name, and the writes that touched those.
    pub fn story_of(&self, last: usize, shown: &str) -> Steps {
        let makers = words::markers(shown).into_iter();
        let makers = makers.filter_map(|it| self.ours.get(&it).copied().filter(|&at| at < last));
        let named = self.with_all_needed(makers.chain([last]).collect());
        // What only owns the named records has other parts too, which are no part of their story.
        let is_owner = |at: &usize| {
            let is_made_under = |it: &&usize| **it != last && self.steps[**it].needs.contains(at);
            named.iter().any(|it| is_made_under(&it)) && !self.steps[last].needs.contains(at)
        };
        let records: Steps = named.iter().copied().filter(|it| !is_owner(it)).collect();
        let touches =
            |&at: &usize| self.steps[at].may_write && !self.steps[at].needs.is_disjoint(&records);
        self.with_all_needed(
            (0..last)
                .filter(touches)
                .chain(named.iter().copied())
                .collect(),
        )
    }

    /// The step `last`, and every write before it.
    pub fn writes_up_to(&self, last: usize) -> Steps {
        let writes = (0..last).filter(|&at| self.steps[at].may_write);
        self.with_all_needed(writes.chain([last]).collect())
    }

    /// Shorter versions that still end with `last`: without a half of the rest, then a quarter, and so on.
    pub fn shorter(&self, steps: &Steps, last: usize) -> Vec<Steps> {
        let core = self.with_all_needed([last].into());
        let spare = Vec::from_iter(steps.difference(&core).copied());
        let sizes = [1, 2, 4, 8].map(|parts| spare.len().div_ceil(parts).max(1));
        let mut candidates = Vec::new();
        for dropped in sizes.iter().flat_map(|&size| spare.chunks(size)) {
            let kept = self.without(steps, |at| dropped.contains(&at));
            if !candidates.contains(&kept) {
                candidates.push(kept);
            }
        }
        candidates
    }

    /// These steps but for some, and for all that need those.
    pub fn without(&self, steps: &Steps, is_dropped: impl Fn(usize) -> bool) -> Steps {
        let mut kept = Steps::new();
        for &at in steps {
            if !is_dropped(at) && self.steps[at].needs.is_subset(&kept) {
                kept.insert(at);
            }
        }
        kept
    }
}

impl Step {
    fn of(exchange: &Exchange, (subject, may_write): (String, bool)) -> Option<Self> {
        let seen = Seen::of_exchange(exchange).filter(|it| it.said.len() <= LARGEST_ANSWER)?;
        Some(Self {
            call: Call::of(exchange, subject)?,
            follows_restart: false,
            is_with_previous: false,
            may_write: may_write || seen.has_written(),
            upstream: exchange.upstream.clone(),
            took: exchange.duration().unwrap_or_default(),
            links: Vec::new(),
            needs: Steps::new(),
            seen,
        })
    }
}

/// A trial only repeats calls of a walk.
fn is_repeatable(exchange: &Exchange) -> bool {
    (exchange.is_regular() || exchange.is(Probe::Upstream) || exchange.is(Probe::Described))
        && exchange.subject().is_some()
        && !exchange.is(Probe::Trial)
}
