//! The programs that a server has started and the connections that it has tried.

use mcprove_model::{Effect, effect::Kind};

/// Of each kind, between two takings.
const MOST_HEARD: usize = 100;

#[derive(Default)]
pub struct Heard {
    since_taken: Vec<Effect>,
    /// Outlasts a taking, to say why a start failed.
    refused_since_launch: Vec<Effect>,
}

impl Heard {
    pub fn add(&mut self, effect: Effect) {
        if matches!(
            effect,
            Effect::Connected { .. } | Effect::Exceeded { .. } | Effect::Refused { .. }
        ) {
            add_bounded(&mut self.refused_since_launch, effect.clone());
        }
        add_bounded(&mut self.since_taken, effect);
    }

    pub fn take(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.since_taken)
    }

    pub fn begin_launch(&mut self) {
        self.refused_since_launch.clear();
    }

    pub fn refused_since_launch(&self) -> Vec<Effect> {
        self.refused_since_launch.clone()
    }
}

fn add_bounded(effects: &mut Vec<Effect>, effect: Effect) {
    if effects.contains(&effect) {
        return;
    }
    let is_full = |kind: Kind| {
        let same_kind = effects.iter().filter(|it| it.kind() == Some(kind));
        same_kind.count() >= MOST_HEARD
    };
    let entry = match effect.kind() {
        Some(kind) if is_full(kind) => Effect::Unlisted { kind },
        _ => effect,
    };
    if !effects.contains(&entry) {
        effects.push(entry);
    }
}
