//! Decides which process each test gets, and keeps the shared ones warm.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use mcprove_doc::Position;
use mcprove_model::{
    Contract, ItemKind, Recorder, Revision, contract,
    transcript::{ConnectCause, EventKind},
};
use mcprove_wire::{Client, ConnectError, Connector, Options};

use super::{
    Isolation, Test,
    outside::Surroundings,
    spares::{self, Key, Spares},
};
use crate::{sequence::action::Action, upstream::Player};

pub struct Instance {
    /// A `restart` step replaces it.
    pub client: Arc<Client>,
    /// What the server's first process listed.
    pub contract: Arc<Contract>,
    /// No test has run on it yet.
    pub is_fresh: bool,
    pub connector: Connector,
    /// It answers for the upstream during the current test.
    pub player: Arc<Player>,
}

#[derive(Clone, Debug)]
pub struct StartFailure {
    pub message: String,
    pub stderr: String,
    /// The server runs, but not on the revision asked for.
    pub refused: bool,
    /// The step of the set-up that failed, if the server was not even started.
    pub at: Option<Position>,
    /// How long it was given, if that was the trouble.
    waited: Option<Duration>,
}

impl StartFailure {
    fn new(message: String) -> Self {
        Self {
            message,
            stderr: String::new(),
            refused: false,
            at: None,
            waited: None,
        }
    }
}

pub struct Pool<'p> {
    options: &'p Options,
    recorder: &'p Recorder,
    isolation: Isolation,
    lists_everything: bool,
    warm: HashMap<Key, Instance>,
    known: HashMap<Key, (Revision, Arc<Contract>)>,
    failed: HashMap<Key, StartFailure>,
    spares: Spares,
    spent_on_data: Duration,
}

impl<'p> Pool<'p> {
    pub fn new(
        options: &'p Options,
        recorder: &'p Recorder,
        isolation: Isolation,
        lists_everything: bool,
    ) -> Self {
        let (warm, known, failed) = Default::default();
        Self {
            options,
            recorder,
            isolation,
            lists_everything,
            warm,
            known,
            failed,
            spares: Spares::default(),
            spent_on_data: Duration::ZERO,
        }
    }

    pub fn reruns_failures(&self) -> bool {
        self.isolation == Isolation::Auto
    }

    fn may_share(&self, test: &Test, contract: &Contract) -> bool {
        let leaves_no_trace = |action: &Action| match action {
            // A tool that the server does not list cannot be known to be harmless.
            Action::Call { tool, .. } => contract
                .find(ItemKind::Tool, &test.variables.text(tool))
                .is_some_and(contract::is_read_only),
            Action::Subscribe(_)
            | Action::Unsubscribe(_)
            | Action::SetLevel(_)
            | Action::Restart
            | Action::Run(_)
            | Action::Agent(_)
            | Action::Request { .. } => false,
            _ => true,
        };
        match self.isolation {
            Isolation::Auto => {
                // A server may remember what its upstream said.
                !test.wants_stand_in()
                    && test.preparation.is_empty()
                    && !test.judges_by_rule()
                    && test
                        .sequence
                        .all_steps()
                        .all(|step| leaves_no_trace(&step.action))
            }
            fixed => fixed == Isolation::Never,
        }
    }

    /// Starts servers early for those of the coming tests that will each need their own.
    pub fn look_ahead<'t>(&mut self, coming: impl Iterator<Item = (Key, &'t Test)>) {
        let mut needed: HashMap<Key, usize> = HashMap::new();
        for (key, test) in coming.take_while(|(_, test)| !test.needs_quiet()) {
            let Some((revision, contract)) = self.known.get(&key) else {
                continue;
            };
            if !spares::can_start_early(&key.0)
                || !test.takes_a_spare()
                || self.may_share(test, contract)
            {
                continue;
            }
            let needed = needed.entry(key.clone()).or_default();
            *needed += 1;
            if self.spares.has_room() && self.spares.count(&key) < *needed {
                let options = Options {
                    revision: Some(*revision),
                    ..self.options.clone()
                };
                if let Ok(connector) = Connector::new(&key.0, options, self.recorder.clone()) {
                    self.spares.start(&key, connector, *revision);
                }
            }
        }
    }

    async fn take_spare(
        &mut self,
        key: &Key,
        test: &Test,
        player: &Arc<Player>,
    ) -> Option<Instance> {
        if !test.takes_a_spare() {
            return None;
        }
        let (connector, client) = self.spares.take(key).await?;
        self.prepare(&connector, test, player).await.ok()?;
        Some(Instance {
            client: Arc::new(client),
            contract: self.known.get(key)?.1.clone(),
            is_fresh: true,
            connector,
            player: player.clone(),
        })
    }

    pub async fn take(
        &mut self,
        key: &Key,
        test: &Test,
        player: &Arc<Player>,
    ) -> Result<Instance, StartFailure> {
        if test.judges_by_rule() {
            self.recorder.renew_room();
        }
        let is_usable =
            |warm: &Instance| warm.client.is_open() && self.may_share(test, &warm.contract);
        match self
            .warm
            .get(key)
            .is_some_and(is_usable)
            .then(|| self.warm.remove(key))
            .flatten()
        {
            Some(warm) => {
                self.prepare(&warm.connector, test, player).await?;
                Ok(Instance {
                    player: player.clone(),
                    ..warm
                })
            }
            None => self.start(key, test, player).await,
        }
    }

    pub async fn give_back(&mut self, key: &Key, test: &Test, instance: Instance) {
        let may_share = self.may_share(test, &instance.contract);
        let leaving = if instance.client.is_open() && may_share {
            self.warm.insert(
                key.clone(),
                Instance {
                    is_fresh: false,
                    ..instance
                },
            )
        } else {
            Some(instance)
        };
        if let Some(leaving) = leaving {
            leaving.client.close().await;
            let patience = self.options.start_timeout;
            if !may_share && let Err(error) = leaving.connector.run_reset(patience).await {
                // No later test may start from what this one left.
                self.close_all().await;
                self.failed
                    .insert(key.clone(), StartFailure::new(error.message));
            }
        }
    }

    /// A server that would not start is not tried again for each later test.
    pub async fn start(
        &mut self,
        key: &Key,
        test: &Test,
        player: &Arc<Player>,
    ) -> Result<Instance, StartFailure> {
        let patience = test.timeout.map_or(self.options.start_timeout, |budget| {
            budget.min(self.options.start_timeout)
        });
        if let Some(failure) = self
            .failed
            .get(key)
            .filter(|failure| failure.waited.is_none_or(|waited| patience <= waited))
        {
            return Err(failure.clone());
        }
        if let Some(spare) = self.take_spare(key, test, player).await {
            return Ok(spare);
        }
        let mut started = self.launch(key, test, player, patience).await;
        // Another copy may hold a port or a lock that it needs; or the listing, which is done once, killed it.
        let may_be_blocked = started.as_ref().is_err_and(|failure| failure.at.is_none())
            && (!self.warm.is_empty() || self.spares.total() > 0)
            && self.known.contains_key(key);
        if may_be_blocked
            || started
                .as_ref()
                .is_ok_and(|instance| !instance.client.is_open())
        {
            self.close_all().await;
            started = self.launch(key, test, player, patience).await;
        }
        // With other stubs or another set-up, it may start after all.
        if let Err(failure) = &started
            && !test.wants_stand_in()
            && test.preparation.is_empty()
        {
            self.failed.insert(key.clone(), failure.clone());
        }
        started
    }

    /// Hands the stand-in the test's stubs, and runs the commands that its set-up opens with.
    async fn prepare(
        &self,
        connector: &Connector,
        test: &Test,
        player: &Arc<Player>,
    ) -> Result<(), StartFailure> {
        let upstream = connector
            .prepare()
            .await
            .map_err(|error| StartFailure::new(error.message))?;
        let variables = test.variables_on(connector.host()).resolved();
        if let Some(upstream) = upstream {
            player.use_variables(&variables);
            upstream.answer_with(player.clone());
        }
        let surroundings = Surroundings::new(connector.host(), test.folder());
        for step in &test.preparation {
            let action = step.action.filled(&variables, &[]);
            if let Action::Run(words) = &action
                && let Err(why) = surroundings
                    .run(words, test.timeout.unwrap_or(self.options.timeout))
                    .await
                    .flatten()
            {
                return Err(StartFailure {
                    at: Some(step.at),
                    ..StartFailure::new(format!("{} failed: {why}", action.describe()))
                });
            }
        }
        Ok(())
    }

    async fn launch(
        &mut self,
        key: &Key,
        test: &Test,
        player: &Arc<Player>,
        patience: Duration,
    ) -> Result<Instance, StartFailure> {
        let own_fault = |message: String| {
            if key.0.requires_sandbox() {
                // The server has not been tested, which is not the same as having failed.
                let (message, cause) = (message.clone(), Some(ConnectCause::CannotStart));
                self.recorder.record(
                    0,
                    EventKind::ConnectFailed {
                        message,
                        cause,
                        refused: None,
                    },
                );
            }
            StartFailure::new(message)
        };
        let known = self.known.get(key).cloned();
        let revision = key
            .1
            .or(self.options.revision)
            .or(known.as_ref().map(|(revision, _)| *revision));
        let options = Options {
            revision,
            start_timeout: patience,

            ..self.options.clone()
        };
        let connector =
            Connector::new(&key.0, options, self.recorder.clone()).map_err(own_fault)?;
        self.ready_data(&connector, key)
            .await
            .map_err(|error| StartFailure::new(error.message))?;
        self.prepare(&connector, test, player).await?;
        let connected = match key.1 {
            Some(revision) => connector.connect_as(revision).await,
            None => connector.connect().await,
        };
        let client = connected.map_err(|error| StartFailure {
            waited: (error.cause == ConnectCause::TimedOut).then_some(patience),
            refused: error.cause == ConnectCause::Refused,
            message: error.message,
            stderr: error.stderr,
            at: None,
        })?;
        let contract = match known {
            Some((_, contract)) => contract,
            None => Arc::new(
                tokio::time::timeout(patience, self.survey(&client))
                    .await
                    .unwrap_or_default(),
            ),
        };
        self.known
            .insert(key.clone(), (client.revision(), contract.clone()));
        Ok(Instance {
            client: Arc::new(client),
            contract,
            is_fresh: true,
            connector,
            player: player.clone(),
        })
    }

    async fn ready_data(&mut self, connector: &Connector, key: &Key) -> Result<(), ConnectError> {
        let (began, patience) = (Instant::now(), self.options.start_timeout);
        // From then on, each test that writes is followed by one.
        if !self.known.contains_key(key) {
            connector.run_reset(patience).await?;
        }
        connector.start_services(patience).await?;
        self.spent_on_data += began.elapsed();
        Ok(())
    }

    /// What has gone to services and `reset` since this was last asked. It is no part of a test's own time.
    pub fn take_time_spent_on_data(&mut self) -> Duration {
        std::mem::take(&mut self.spent_on_data)
    }

    async fn survey(&self, client: &Client) -> Contract {
        if self.lists_everything {
            return client.contract().await.0;
        }
        let mut contract = Contract::default();
        if client.declares("tools") {
            *contract.items_mut(ItemKind::Tool) = client.list(ItemKind::Tool, None).await.0;
        }
        contract
    }

    pub async fn close_all(&mut self) {
        self.spares.give_up().await;
        for (_, instance) in self.warm.drain() {
            instance.client.close().await;
        }
    }
}
