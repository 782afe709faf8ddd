//! The ways of catching a server in contradiction with itself.
//!
//! Each oracle tells a story that starts with a control, which shows the server's habits. It ends
//! without a word as soon as a premise fails, so `None` is its usual outcome.

mod altered;
mod annotations;
mod at_once;
mod lost;
mod paging;
mod refusal;
mod removal;
mod update;
mod wander;

use mcprove_model::{
    Probe,
    trial::{Claim, Fault},
};

use super::{
    operation::Operation,
    story::Story,
    survey::{Kind, Scope, View},
    things::Thing,
    trial::Charge,
};
use crate::probe::Prober;

#[derive(Clone, Copy)]
enum Oracle {
    Paging,
    Altered,
    Update,
    Removal,
    AtOnce,
    Lost,
    Annotations,
    Refusal,
}

fn new_story() -> Story {
    Story::new(Probe::Story)
}

/// A pattern for a value that follows its field's name, as in JSON and in `Name: value`.
fn named_value(name: &super::Name, value: &serde_json::Value) -> String {
    let words: Vec<String> = name
        .words()
        .iter()
        .map(|word| format!("{}s?", regex::escape(word)))
        .collect();
    format!(
        r"\b{}[^\w-]{{1,8}}{}\b",
        words.join("[ _-]?"),
        regex::escape(&mcprove_base::json::plain(value))
    )
}

impl View {
    /// A pattern for a field's value as the view shows it for this thing, and for none of its siblings.
    fn pattern(
        &self,
        story: &Story,
        thing: &Thing,
        name: &super::Name,
        value: &serde_json::Value,
    ) -> Option<String> {
        if let Some(marker) = value.as_str().and_then(super::marker::first_in) {
            return Some(format!("(?i){marker}"));
        }
        let named = named_value(name, value);
        if self.scope != Scope::All {
            return Some(format!("(?i){named}"));
        }
        let own = self.shown.iter().find_map(|&at| thing.marker(story, at))?;
        let is_json = story
            .calls
            .iter()
            .any(|call| call.plan.operation == self.operation && call.data.is_some());
        let between = if is_json { "[^{}]*" } else { r"[^\n]*" };
        Some(format!("(?i){own}{between}{named}|{named}{between}{own}"))
    }
}

impl Prober<'_> {
    /// Gate 3: what the server stores and gives back, and whether its annotations are true.
    pub async fn probe_state(&mut self) {
        let spared: Vec<bool> = self.tools.iter().map(|tool| tool.open_world).collect();
        // Few servers say whether they reach outside, so there the user's --allow decides.
        let is_allowed =
            |it: &Operation| !it.is_read_only && it.hint("openWorldHint") != Some(true);
        if self.map.operations.iter().any(is_allowed) {
            for operation in self
                .map
                .operations
                .iter()
                .filter(|it| it.hint("openWorldHint").is_none())
            {
                self.tools[operation.tool].open_world = false;
            }
        }
        self.tell_stories().await;
        self.tools
            .iter_mut()
            .zip(spared)
            .for_each(|(tool, was)| tool.open_world = was);
    }

    async fn tell_stories(&mut self) {
        let end = self.deadline;
        self.deadline = self.share_of_time(4);
        self.probe_promises().await;
        self.deadline = end;
        self.deadline = self.share_of_time(4);
        for index in 0..self.map.operations.len() {
            self.learn_extras(index).await;
        }
        self.deadline = end;
        let mut makers: Vec<usize> = (0..self.map.operations.len())
            .filter(|&index| self.may_store(index))
            .collect();
        makers.sort_by_key(|&index| {
            (
                self.map.sources(index).len(),
                !self.map.operations[index].name.sounds_like_making(),
            )
        });
        let mut kinds = Vec::new();
        let survey_ends = self.share_of_time(3);
        for maker in makers {
            self.deadline = if kinds.is_empty() { end } else { survey_ends };
            if !self.has_no_time_for(self.map.operations[maker].id(), "following what it stores") {
                self.announce(&format!(
                    "following what {} stores",
                    self.map.operations[maker].title()
                ));
                kinds.extend(self.survey(maker).await);
            }
        }
        self.deadline = end;
        for kind in &kinds {
            for of_child in &kinds {
                self.check_childless(kind, of_child).await;
            }
        }
        // Lists are paged while they are short, and each oracle has every kind before the next has any.
        for oracle in [
            Oracle::Paging,
            Oracle::Lost,
            Oracle::Removal,
            Oracle::AtOnce,
            Oracle::Update,
            Oracle::Altered,
            Oracle::Annotations,
            Oracle::Refusal,
        ] {
            for kind in &kinds {
                if !self.has_no_time_for(
                    self.map.operations[kind.maker].id(),
                    "some checks of what it stores",
                ) {
                    self.announce(&format!(
                        "checking what {} stores",
                        self.map.operations[kind.maker].title()
                    ));
                    self.make_room(kind).await;
                    self.consult(oracle, kind).await;
                }
            }
        }
        self.check_restart(&kinds).await;
        self.map.kinds = kinds;
    }

    async fn consult(&mut self, oracle: Oracle, kind: &Kind) {
        match oracle {
            Oracle::Paging => self.check_paging(kind).await,
            Oracle::Altered => self.check_values(kind).await,
            Oracle::Update => self.check_updates(kind).await,
            Oracle::Removal => self.check_removals(kind).await,
            Oracle::AtOnce => {
                self.check_at_once(kind).await;
                self.check_counts_at_once(kind).await;
            }
            Oracle::Lost => self.check_losses(kind).await,
            Oracle::Annotations => self.check_annotations(kind).await,
            Oracle::Refusal => self.check_refusals(kind).await,
        }
    }

    /// Starts afresh if a new thing would no longer be seen, as when earlier stories have filled a list's first page.
    async fn make_room(&mut self, kind: &Kind) -> Option<()> {
        let story = &mut new_story();
        let is_seen = async {
            let thing = self.make(story, kind.maker, None).await?;
            for view in kind.views.iter().filter(|view| view.scope == Scope::All) {
                self.sees(story, view, &thing).await?;
            }
            Some(())
        };
        match is_seen.await {
            None if self.is_sandboxed() && !self.is_out_of_time() => {
                self.session.start_afresh().await.ok()
            }
            seen => seen,
        }
    }

    /// The operations that may change a thing of this kind, its maker among them.
    pub(super) async fn changers(&mut self, kind: &Kind) -> Vec<usize> {
        let (story, mut changers) = (&mut new_story(), Vec::new());
        let Some(thing) = self.make(story, kind.maker, None).await else {
            return changers;
        };
        let sibling = self
            .make(story, kind.maker, Some(&thing))
            .await
            .filter(|_| kind.piles_up);
        for index in 0..self.map.operations.len() {
            let operation = &self.map.operations[index];
            if operation.is_quiet
                || self.tools[operation.tool].open_world
                || self.tools[operation.tool].is_broken()
            {
                continue;
            }
            let mut keys = Vec::new();
            for it in [Some(&thing), sibling.as_ref()].into_iter().flatten() {
                if let Some(aimed) = self
                    .aim(story, index, it)
                    .await
                    .filter(|aimed| !aimed.keys.is_empty())
                {
                    let sent = self.arguments_of(story, &aimed.plan);
                    let fields = &self.map.operations[index].fields;
                    keys.push(
                        aimed
                            .keys
                            .iter()
                            .map(|&at| sent.pointer(&fields[at].pointer).cloned())
                            .collect::<Vec<_>>(),
                    );
                }
            }
            // One that is sent the same for both is about what they belong to.
            if keys.len() == 2 && keys[0] != keys[1] {
                changers.push(index);
            }
        }
        changers
    }

    /// A view has refused since `culprit` was called. That is a fault if nothing can be made any more either.
    async fn check_breakage(
        &mut self,
        story: &mut Story,
        kind: &Kind,
        refused: usize,
        culprit: usize,
    ) -> Option<()> {
        if story.calls[refused].is_real {
            return Some(());
        }
        let is_working = self
            .make(&mut new_story(), kind.maker, None)
            .await
            .is_some();
        if is_working || self.is_out_of_time() {
            return Some(());
        }
        story.contradicts(refused, Claim::Accepted)?;
        let operations = &self.map.operations;
        let said = format!(
            "after a call of {} that was accepted, {} fails with {}, and so does {}",
            operations[culprit].title(),
            operations[story.calls[refused].plan.operation].title(),
            mcprove_base::text::quote(&story.calls[refused].text),
            operations[kind.maker].title(),
        );
        self.accuse(
            story,
            Charge {
                fault: Fault::Breakage,
                operation: culprit,
                cause: "later calls",
                story: said,
            },
        )
        .await
    }

    /// Looks twice with each view, and keeps those that answer alike, with the claim that they still do.
    async fn steady_views<'k>(
        &mut self,
        story: &mut Story,
        views: &[&'k View],
        thing: &Thing,
    ) -> Vec<(&'k View, usize, Claim)> {
        let mut steady = Vec::new();
        for &view in views {
            if let Some(first) = self.look(story, view, thing).await
                && let Some(second) = self.look(story, view, thing).await
                && story.calls[first].is_real
                && story.calls[first].text == story.calls[second].text
            {
                let same = story.repeats(first);
                steady.push((view, second, same));
            }
        }
        steady
    }

    /// The first of these views that no longer answers as it did, apart from the time of day.
    async fn changed_view(
        &mut self,
        story: &mut Story,
        steady: Vec<(&View, usize, Claim)>,
        thing: &Thing,
    ) -> Option<String> {
        static TIME: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(
                r"[0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?|[0-9]{10}[0-9.]*|[0-9.]+ ?(?:ms|s|seconds?)\b",
            )
            .expect("a valid pattern")
        });
        for (view, control, same) in steady {
            let after = self.look(story, view, thing).await?;
            if TIME.replace_all(&story.calls[control].text, "")
                != TIME.replace_all(&story.calls[after].text, "")
            {
                story.given(control, same.clone())?;
                story.contradicts(after, same)?;
                return Some(self.title(view.operation));
            }
        }
        None
    }

    fn title(&self, operation: usize) -> String {
        self.map.operations[operation].title()
    }
}
