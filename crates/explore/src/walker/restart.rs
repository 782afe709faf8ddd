//! Restarts: once with everything, and at once after a write that did not seem to reach a file.
//!
//! The next write that is saved would hide one that was not, so the files are a view of their own.

use std::collections::{HashMap, HashSet};

use mcprove_base::json;
use mcprove_state::{
    judge::judge,
    map::Role,
    marker,
    store::{Did, Round},
};

use super::Walker;
use crate::{
    Stop,
    server::attempt,
    values::{FIRST_FOR_CHANGES, TEXTS},
};

#[derive(Default)]
pub struct Restarts {
    /// By kind, for those whose making writes a file: whether the file then holds its marker.
    saved: HashMap<usize, bool>,
    /// The operations that have been followed by one.
    followed: HashSet<String>,
}

impl Walker<'_> {
    pub(super) async fn restart_if_unsaved(&mut self, round: &Round) -> Result<(), Stop> {
        let walk = &self.tracker.walk;
        let records = match &round.did {
            Did::Made(records) | Did::Removed(records) => records.clone(),
            Did::Changed(changes) => changes.iter().map(|it| it.record).take(1).collect(),
            Did::Moved(record) => vec![*record],
            _ => return Ok(()),
        };
        if round.steps.len() > 1 || self.restarts.followed.contains(&round.operation) {
            return Ok(());
        }
        let step = &walk.steps[round.steps[0]];
        let stores = step.effects.iter().filter_map(|it| {
            it.data_path()
                .or(it.path().filter(|it| it.ends_with("-wal")))
        });
        let files: Vec<&str> = stores.collect();
        let new_signs: Vec<String> = match &round.did {
            Did::Made(_) => marker::all_in(&step.sent.to_string()).collect(),
            Did::Changed(changes) => changes
                .iter()
                .filter(|it| it.new.is_text())
                .filter_map(|it| it.new.sign())
                .collect(),
            _ => Vec::new(),
        };
        let contents = || {
            files
                .iter()
                .filter_map(|it| walk.server.read_file(it))
                .map(|it| String::from_utf8_lossy(&it).to_lowercase())
        };
        let holds_text = || {
            contents().any(|text| {
                new_signs
                    .iter()
                    .any(|it| text.contains(it) || files.iter().any(|path| path.contains(it)))
            })
        };
        if round.by == Some(0) && !files.is_empty() {
            self.restarts
                .saved
                .entry(round.kind)
                .or_insert_with(holds_text);
        }
        let owner = self.tracker.map.parent_of(round.kind).unwrap_or(round.kind);
        let Some(&is_readable) = self
            .restarts
            .saved
            .get(&round.kind)
            .or(self.restarts.saved.get(&owner))
        else {
            return Ok(());
        };
        let has_changed = round
            .after
            .iter()
            .zip(&round.before)
            .any(|(new, old)| !new.answer.is_like(&old.answer));
        let is_unsaved =
            files.is_empty() || (is_readable && !new_signs.is_empty() && !holds_text());
        if is_unsaved && (has_changed || round.by == Some(0)) {
            self.restarts.followed.insert(round.operation.clone());
            // A write that is lost leaves the record as it was just before, and not as it was made.
            for sight in round
                .before
                .iter()
                .filter(|it| records.contains(&it.record))
            {
                let earlier = &mut self.tracker.store.records[sight.record].first_entries;
                earlier.extend(sight.entry.clone().map(|it| (sight.view, it)));
            }
            let bystanders = self.around(round.kind, &records);
            let owners = self.tracker.store.records[records[0]].parent;
            attempt(
                self.restart(
                    round,
                    &records,
                    &[&bystanders[..], owners.as_slice()].concat(),
                )
                .await,
            )?;
        }
        Ok(())
    }

    /// Restarts with every record that there is, and then makes one more of each kind.
    pub(super) async fn restart_with_all(&mut self) -> Result<(), Stop> {
        let kinds = 0..self.tracker.map.kinds.len();
        let has_written = self
            .tracker
            .walk
            .steps
            .iter()
            .flat_map(|it| &it.effects)
            .any(|it| it.data_path().is_some());
        if kinds.is_empty()
            || (self.tracker.walk.explorer.is_sandboxed
                && !self.tracker.walk.explorer.data.has_services
                && self.restarts.saved.is_empty()
                && !has_written)
        {
            return Ok(());
        }
        self.bystander(0).await?;
        for kind in kinds.clone() {
            attempt(self.keep_awkward_texts(kind).await)?;
        }
        let mut removed = Vec::new();
        for kind in kinds.clone() {
            removed.extend(attempt(self.make_and_remove(kind).await)?.flatten());
        }
        let records: Vec<usize> = kinds
            .clone()
            .flat_map(|it| self.tracker.store.live(it))
            .collect();
        let round = Round {
            kind: 0,
            by: None,
            operation: self.kind(0).maker().title().to_owned(),
            steps: Vec::new(),
            sent: String::new(),
            answer: Default::default(),
            did: Did::Restarted,
            before: Vec::new(),
            after: Vec::new(),
        };
        self.restart(&round, &removed, &records).await?;
        for kind in kinds {
            self.bystander(kind).await?;
            attempt(self.new_target(kind).await)?;
        }
        Ok(())
    }

    /// A record that a restart must not bring back.
    async fn make_and_remove(&mut self, kind: usize) -> Result<Option<usize>, Stop> {
        let remover = self.kind(kind).with_role(Role::Remove).next();
        let Some(by) = remover.map(|(by, _)| by) else {
            return Ok(None);
        };
        self.bystander(kind).await?;
        let record = self.new_target(kind).await?;
        self.remove(by, &[record]).await?;
        Ok(Some(record))
    }

    /// Gives a kind records with the texts that are hardest to save, unless it still has them.
    async fn keep_awkward_texts(&mut self, kind: usize) -> Result<(), Stop> {
        for (nth, (_, text)) in TEXTS.iter().enumerate().skip(FIRST_FOR_CHANGES) {
            let store = &self.tracker.store;
            let mut values = store
                .live(kind)
                .flat_map(|it| store.records[it].values.values());
            let is_there = values.any(|it| json::text(&it.value).ends_with(text));
            drop(values);
            if !is_there {
                self.bystander(kind).await?;
                self.write_text(kind, 0, Some(nth)).await?;
            }
        }
        Ok(())
    }

    async fn restart(
        &mut self,
        last: &Round,
        targets: &[usize],
        bystanders: &[usize],
    ) -> Result<(), Stop> {
        let before = self.tracker.look(targets, bystanders).await?;
        let step = self.tracker.walk.restart().await?;
        // The write is part of the trial, though only the restart is judged.
        self.tracker.walk.steps[step].plan.needs = last.steps.clone();
        let after = self.tracker.look(targets, bystanders).await?;
        let has_survivor = after.iter().any(|it| it.entry.is_some());
        let round = Round {
            steps: vec![step],
            did: Did::Restarted,
            before,
            after,
            ..last.clone()
        };
        self.weigh(
            Some(round.kind),
            judge(&self.tracker.map, &self.tracker.store, &round),
        )
        .await?;
        if !has_survivor {
            self.forget();
            return Err(Stop::Interrupted);
        }
        Ok(())
    }
}
