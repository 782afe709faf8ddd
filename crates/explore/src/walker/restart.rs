//! A restart with every record that there is.

use mcprove_base::json;
use mcprove_state::{
    judge::judge,
    map::Role,
    store::{Did, Round},
};

use super::Walker;
use crate::{
    Stop,
    server::attempt,
    values::{FIRST_FOR_CHANGES, TEXTS},
};

impl Walker<'_> {
    /// Restarts with every record that there is, and then makes one more of each kind.
    pub(super) async fn restart_with_all(&mut self) -> Result<(), Stop> {
        let kinds = 0..self.tracker.map.kinds.len();
        if kinds.is_empty() {
            return Ok(());
        }
        // What a scene has seen a restart undo would be found again in the records that there are.
        let mut confirmed = self.tracker.walk.explorer.confirmed.iter();
        if confirmed.any(|(.., cause)| *cause == "restart") {
            self.begin_again().await;
        }
        self.bystander(0).await?;
        if !self.may_keep_data() {
            return Ok(());
        }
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
        self.restart(&removed, &records).await?;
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

    async fn restart(&mut self, targets: &[usize], bystanders: &[usize]) -> Result<(), Stop> {
        let before = self.tracker.look(targets, bystanders).await?;
        let step = self.tracker.walk.restart().await?;
        let after = self.tracker.look(targets, bystanders).await?;
        let has_survivor = after.iter().any(|it| it.entry.is_some());
        let round = Round {
            steps: vec![step],
            did: Did::Restarted,
            before,
            after,
            kind: 0,
            by: None,
            operation: self.kind(0).maker().title().to_owned(),
            sent: String::new(),
            answer: Default::default(),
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
