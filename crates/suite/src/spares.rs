//! Servers that are started early, while other tests run, for the tests that need a fresh one.

use std::collections::HashMap;

use mcprove_model::{Revision, ServerSpec};
use mcprove_wire::{Client, Connector};
use tokio::task::JoinSet;

/// A server's settings, and the revision asked of it.
pub type Key = (ServerSpec, Option<Revision>);

/// More starts at once would mostly take processor time from the test that is running.
const MOST: usize = 2;

#[derive(Default)]
pub struct Spares {
    starting: HashMap<Key, JoinSet<Option<(Connector, Client)>>>,
    is_given_up: bool,
}

/// Whether each copy has data of its own. Otherwise an early one could miss what the running test writes.
pub fn can_start_early(server: &ServerSpec) -> bool {
    !server.is_over_http()
        && server.reset.is_empty()
        && (server.fixture.is_some() || server.requires_sandbox())
}

impl Spares {
    pub fn count(&self, key: &Key) -> usize {
        self.starting.get(key).map_or(0, JoinSet::len)
    }

    pub fn total(&self) -> usize {
        self.starting.values().map(JoinSet::len).sum()
    }

    pub fn has_room(&self) -> bool {
        !self.is_given_up && self.total() < MOST
    }

    pub fn start(&mut self, key: &Key, connector: Connector, revision: Revision) {
        self.starting
            .entry(key.clone())
            .or_default()
            .spawn(async move {
                let client = connector.connect_as(revision).await.ok()?;
                Some((connector, client))
            });
    }

    /// Without one, the caller starts a server as usual, and so learns why it does not start.
    pub async fn take(&mut self, key: &Key) -> Option<(Connector, Client)> {
        let started = self.starting.get_mut(key)?.join_next().await?;
        let spare = started
            .ok()
            .flatten()
            .filter(|(_, client)| client.is_open());
        if spare.is_none() {
            // Perhaps two copies cannot run at once.
            self.give_up().await;
        }
        spare
    }

    /// Ends those that there are, and starts no more.
    pub async fn give_up(&mut self) {
        self.is_given_up = true;
        for (_, mut starting) in self.starting.drain() {
            while let Some(started) = starting.join_next().await {
                if let Ok(Some((_connector, client))) = started {
                    client.close().await;
                }
            }
        }
    }
}
