//! Which facts of the map are sure enough to blame a server by.
//!
//! The survey tries every operation on every record. Among many tools, some then show or change one by
//! chance: a log that names it, a linter, a tool that takes any text. So on a large server, a violation that rests
//! on a role counts only if the names agree with the experiment. One with a control of its own needs no such help.

use mcprove_model::{ItemKind, trial::Fault};
use mcprove_state::{
    map::{Role, Use},
    name::Name,
    verdict::Violation,
};

use super::Walker;

/// Up to this many, each is most likely about the few kinds of record that there are.
const FEW_OPERATIONS: usize = 12;

impl Walker<'_> {
    /// The operation on whose role a violation rests, if nothing but an experiment says that it has that role.
    pub(super) fn unsure_operation(&self, kind: usize, violation: &Violation) -> Option<String> {
        let walk = &self.tracker.walk;
        let operations = walk.explorer.operations.iter();
        let are_few = operations.filter(|it| it.kind == ItemKind::Tool).count() <= FEW_OPERATIONS;
        if walk.explorer.is_map_given || are_few || self.needs_no_names(violation) {
            return None;
        }
        let witnesses = violation
            .conclusions
            .iter()
            .map(|(step, _)| &walk.steps[*step].plan.operation);
        let mut involved = witnesses.chain([&violation.operation]);
        involved.find(|it| !self.is_sure(kind, it)).cloned()
    }

    /// Whether the same calls have been seen to work with plain text, or in turn, or the fault needs no role.
    fn needs_no_names(&self, violation: &Violation) -> bool {
        match violation.fault {
            Fault::Refusal | Fault::Breakage | Fault::Annotation | Fault::Users => true,
            Fault::AtOnce => !self.unsure.contains(&violation.operation),
            _ => violation.has_control,
        }
    }

    /// A view of an owner also shows its parts, but a write must be about the very kind.
    fn is_sure(&self, kind: usize, title: &str) -> bool {
        let uses_in = |kind: usize| {
            let uses = self.kind(kind).uses.iter().filter(|it| it.title() == title);
            uses.map(move |it| (kind, it))
        };
        let related = self
            .tracker
            .map
            .parent_of(kind)
            .into_iter()
            .chain(self.tracker.map.children_of(kind));
        let mut uses: Vec<(usize, &Use)> = uses_in(kind).collect();
        if uses.iter().all(|(_, it)| !it.role.is_writer()) {
            uses.extend(related.flat_map(uses_in));
        }
        uses.iter()
            .any(|(kind, used)| self.is_named_for(*kind, used))
    }

    /// Whether its name has the kind's nouns and no others, and its verb suits its role.
    fn is_named_for(&self, kind: usize, used: &Use) -> bool {
        let walk = &self.tracker.walk;
        let (operation, maker) = (
            walk.operation(used.title()),
            walk.operation(self.kind(kind).maker().title()),
        );
        let (name, all) = (&operation.name, &walk.explorer.operations);
        let is_prefix =
            |word: &str| all.iter().filter(|it| it.name.holds(word)).count() * 2 > all.len();
        let is_field = |word: &str| used.fields.iter().any(|it| Name::of(&it.name).holds(word));
        let others = name
            .nouns()
            .filter(|it| !maker.name.holds(it) && !is_prefix(it) && !is_field(it));
        // As `close` in `close_issue`.
        let has_other_verb = !name.has_verb() && name.shares_a_noun_with(&maker.name);
        let suits_role = match used.role {
            Role::Make => !name.sounds_like_updating() || self.kind(kind).parent.is_none(),
            Role::Remove => name.sounds_like_removing(),
            Role::Read | Role::List | Role::Search | Role::Count => operation.seems_to_read(),
            Role::Change | Role::Move | Role::Copy => true,
        };
        suits_role && others.count() <= usize::from(has_other_verb)
    }
}
