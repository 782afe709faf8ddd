//! What there is to do on a server, the likeliest to find a fault first.

use mcprove_model::{ItemKind, trial::Fault};
use mcprove_state::map::{Fill, Role};

use super::Walker;
use crate::{
    Stop,
    values::{FIRST_FOR_CHANGES, TEXTS},
};

/// A number is the place of a use in its kind, and a text is an operation's title.
#[derive(Clone, Debug)]
pub enum Task {
    /// A record with every field, and one with no optional field.
    Make,
    /// Two items in a list, and two parts of one record.
    Parts,
    /// Each field by itself.
    Change(usize),
    /// More changes of one record than one digit can count.
    ManyChanges(usize),
    Move,
    Remove(usize),
    /// Listing parts by their owner.
    Owners,
    /// Putting records of another kind into one of this, and taking them out.
    Members,
    /// A record whose values another has too.
    Twin(usize),
    /// One of the awkward texts.
    Text(usize, usize),
    LongText(usize),
    Edges(usize),
    /// Values that may be refused.
    Strain(usize),
    /// Another record's key.
    Collide(usize),
    UnknownIds(usize),
    AtOnce(usize),
    /// More calls at once than a record has room for.
    Overfill(usize),
    Repeat(usize),
    Pages(usize),
    Filters(usize),
    Bounds(usize),
    Options(usize),
    Wildcards(usize),
    /// A search with a limit of one.
    FirstMatch(usize),
    Count(usize),
    CountAtOnce(usize),
    ReadOnly,
    Scenes,
    Restart,
    Promises(String),
    Choices(String),
}

impl Task {
    /// What goes unchecked if it cannot be done.
    pub fn fault(&self) -> Fault {
        match self {
            Self::Make | Self::Parts | Self::Collide(_) | Self::Restart => Fault::Lost,
            Self::Change(_) | Self::ManyChanges(_) | Self::Move | Self::Twin(_) => Fault::Update,
            Self::Remove(_) => Fault::Removal,
            Self::Text(..) | Self::LongText(_) | Self::Edges(_) => Fault::Altered,
            Self::Strain(_) => Fault::Refusal,
            Self::UnknownIds(_) | Self::Choices(_) => Fault::Parameter,
            Self::AtOnce(_) | Self::Overfill(_) | Self::CountAtOnce(_) => Fault::AtOnce,
            Self::Repeat(_) | Self::ReadOnly | Self::Promises(_) => Fault::Annotation,
            Self::Pages(_)
            | Self::Filters(_)
            | Self::Bounds(_)
            | Self::Options(_)
            | Self::Wildcards(_)
            | Self::FirstMatch(_) => Fault::Paging,
            Self::Count(_) | Self::Owners | Self::Members | Self::Scenes => Fault::Views,
        }
    }
}

impl Walker<'_> {
    /// Each task with its kind. Every kind has the tasks of one rank before any has those of the next.
    pub(super) fn agenda(&mut self, is_shuffled: bool) -> Vec<(Option<usize>, Task)> {
        let mut ranked: Vec<(u8, Option<usize>, Task)> =
            vec![(4, None, Task::Scenes), (6, None, Task::Restart)];
        for kind in 0..self.tracker.map.kinds.len() {
            ranked.extend(
                self.tasks_of(kind)
                    .into_iter()
                    .map(|(rank, task)| (rank, Some(kind), task)),
            );
        }
        let explorer = &mut *self.tracker.walk.explorer;
        for operation in explorer
            .operations
            .iter()
            .filter(|it| it.kind == ItemKind::Tool && it.was_called)
        {
            ranked.push((5, None, Task::Promises(operation.title.clone())));
            ranked.push((5, None, Task::Choices(operation.title.clone())));
        }
        explorer.rng.shuffle(&mut ranked);
        if !is_shuffled {
            ranked.sort_by_key(|(rank, kind, _)| (*rank, kind.unwrap_or(usize::MAX)));
        }
        ranked
            .into_iter()
            .map(|(_, kind, task)| (kind, task))
            .collect()
    }

    fn tasks_of(&self, kind: usize) -> Vec<(u8, Task)> {
        let known = self.kind(kind);
        let mut tasks = vec![(0, Task::Make), (4, Task::Parts), (4, Task::Members)];
        tasks.extend(known.with_role(Role::Move).next().map(|_| (1, Task::Move)));
        tasks.extend(known.parent.as_ref().map(|_| (4, Task::Owners)));
        let explorer = &self.tracker.walk.explorer;
        if explorer
            .operations
            .iter()
            .any(|it| it.hint("readOnlyHint") == Some(true))
        {
            tasks.push((4, Task::ReadOnly));
        }
        for (by, used) in known.uses.iter().enumerate() {
            let is_writer = used.role.is_writer();
            if is_writer {
                tasks.extend([(2, Task::AtOnce(by)), (4, Task::Strain(by))]);
            }
            if matches!(used.role, Role::Make | Role::Move) && used.call.links().next().is_some() {
                tasks.push((5, Task::Overfill(by)));
            }
            if matches!(used.role, Role::Change | Role::Move | Role::Remove) {
                tasks.push((4, Task::Twin(by)));
            }
            if (is_writer || used.role == Role::Read) && used.call.links().next().is_some() {
                tasks.push((4, Task::UnknownIds(by)));
            }
            if matches!(used.role, Role::Make | Role::Change) {
                let rank = if used.role == Role::Make { 3 } else { 7 };
                if used
                    .fields
                    .iter()
                    .any(|it| matches!(it.fill, Fill::Text(_)))
                {
                    tasks.extend(
                        (if by == 0 { 1 } else { FIRST_FOR_CHANGES }..TEXTS.len())
                            .map(|nth| (rank, Task::Text(by, nth))),
                    );
                    tasks.extend([(5, Task::LongText(by)), (5, Task::Collide(by))]);
                }
                tasks.push((4, Task::Edges(by)));
                if explorer.operation(used.title()).hint("idempotentHint") == Some(true) {
                    tasks.push((4, Task::Repeat(by)));
                }
            }
            if used.role == Role::List {
                tasks.extend([(4, Task::Bounds(by)), (4, Task::Options(by))]);
            }
            match used.role {
                Role::Change => tasks.extend([(1, Task::Change(by)), (5, Task::ManyChanges(by))]),
                Role::Remove => tasks.push((0, Task::Remove(by))),
                Role::Search => tasks.extend([(4, Task::Wildcards(by)), (4, Task::FirstMatch(by))]),
                Role::Count => tasks.extend([(4, Task::Count(by)), (5, Task::CountAtOnce(by))]),
                Role::List if used.paging.is_some() => tasks.push((3, Task::Pages(by))),
                _ => {}
            }
            if matches!(used.role, Role::List | Role::Search) && !used.fields.is_empty() {
                tasks.push((3, Task::Filters(by)));
            }
        }
        tasks
    }

    pub(super) async fn work_on(&mut self, kind: Option<usize>, task: &Task) -> Result<(), Stop> {
        if self.tracker.walk.is_out_of_time() {
            return Err(Stop::OutOfTime);
        }
        let Some(kind) = kind else {
            return match task {
                Task::Promises(title) => self.check_promises(title).await,
                Task::Choices(title) => self.try_choices(title).await,
                Task::Scenes => self.play_scenes().await,
                _ => self.restart_with_all().await,
            };
        };
        self.tracker.walk.server.announce(&format!(
            "checking what {} stores",
            self.kind(kind).maker().title()
        ));
        self.make_room(kind).await?;
        self.bystander(kind).await?;
        match *task {
            Task::Make => self.make_rich_and_bare(kind).await,
            Task::Change(by) => self.change_each_field(kind, by).await,
            Task::ManyChanges(by) => self.change_many_times(kind, by).await,
            Task::Twin(by) => self.write_to_twins(kind, by).await,
            Task::Move => self.move_through_states(kind).await,
            Task::Remove(by) => self.remove_and_make(kind, by).await,
            Task::Members => self.follow_members(kind).await,
            Task::Owners => self.follow_owners(kind).await,
            Task::Text(by, nth) => self.write_text(kind, by, Some(nth)).await,
            Task::LongText(by) => self.write_long_text(kind, by).await,
            Task::Edges(by) => self.write_edges(kind, by).await,
            Task::Strain(by) => self.strain(kind, by).await,
            Task::Collide(by) => self.collide(kind, by).await,
            Task::UnknownIds(by) => self.send_unknown_ids(kind, by).await,
            Task::AtOnce(by) => self.write_at_once(kind, by).await,
            Task::Overfill(by) => self.overfill(kind, by).await,
            Task::Repeat(by) => self.repeat(kind, by).await,
            Task::Pages(by) => self.turn_pages(kind, by).await,
            Task::Filters(by) => self.filter(kind, by).await,
            Task::Bounds(by) => self.try_bounds(kind, by).await,
            Task::Options(by) => self.try_options(kind, by).await,
            Task::Parts => self.give_two_of_each(kind).await,
            Task::Wildcards(by) => self.search_for_near_misses(kind, by).await,
            Task::FirstMatch(by) => self.search_with_limit(kind, by).await,
            Task::Count(by) => self.count(kind, by).await,
            Task::CountAtOnce(by) => self.count_at_once(kind, by).await,
            Task::ReadOnly => self.call_read_only_tools(kind).await,
            Task::Scenes | Task::Restart | Task::Promises(_) | Task::Choices(_) => Ok(()),
        }
    }
}
