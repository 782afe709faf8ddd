//! A connection that comes back after the server has crashed.

use std::{sync::Arc, time::Duration};

use mcprove_model::Revision;

use crate::{Client, ConnectError, Connector, connect::TIME_TO_SAVE};

/// Long enough that even an interpreter on a busy machine has exited, if it means to.
const FAIR_WAIT: Duration = Duration::from_millis(4_200);
const HASTY_WAIT: Duration = Duration::from_millis(300);

pub struct Session {
    connector: Connector,
    client: Option<Arc<Client>>,
    /// Set while another revision than the server's newest is being probed.
    revision: Option<Revision>,
    /// Why the server could not be reached. It is not tried again.
    failure: Option<ConnectError>,
    has_waited_for_exit: bool,
}

impl Session {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            client: None,
            revision: None,
            failure: None,
            has_waited_for_exit: false,
        }
    }

    pub fn connector(&self) -> &Connector {
        &self.connector
    }

    /// The open connection, a new one if it has closed, or why the server is gone for good.
    pub async fn connected(&mut self) -> Result<Arc<Client>, ConnectError> {
        if let Some(client) = &self.client
            && client.is_open()
            && (self.revision.is_some() || !self.connector.falls_back_from(client))
        {
            return Ok(client.clone());
        }
        self.discard().await;
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let connected = match self.revision {
            Some(revision) => self.connector.connect_as(revision).await,
            None => self.connector.connect().await,
        };
        match connected {
            Ok(client) => Ok(self.client.insert(Arc::new(client)).clone()),
            Err(failure) => Err(self.failure.insert(failure).clone()),
        }
    }

    /// The connection, if there is one already.
    pub fn connected_now(&self) -> Option<&Client> {
        self.client.as_deref()
    }

    /// For a caller that leaves it to the transcript to say why there is no connection.
    pub async fn client(&mut self) -> Option<Arc<Client>> {
        self.connected().await.ok()
    }

    /// Ends the server and puts its state back, so that the next connection is to a new one.
    pub async fn start_afresh(&mut self) -> Result<(), ConnectError> {
        self.discard().await;
        if self.connector.host().is_sandboxed() {
            // It may only have failed on the state that is now thrown away.
            self.failure = None;
        }
        let outcome = self.connector.reset().await;
        // Calls on data that was half put back would only mislead.
        outcome.inspect_err(|failure| self.failure = Some(failure.clone()))
    }

    /// Leaves the server time to save its state, and starts it again on that.
    pub async fn restart(&mut self) -> Result<Arc<Client>, ConnectError> {
        if let Some(client) = self.client.take() {
            client.close_within(TIME_TO_SAVE).await;
        }
        self.connected().await
    }

    /// Makes later connections use this revision, or the server's newest again.
    pub async fn switch_to(&mut self, revision: Option<Revision>) {
        self.close().await;
        if self.revision.is_some() {
            // That it does not speak one revision says nothing about the next.
            self.failure = None;
        }
        self.revision = revision;
    }

    /// Goes on with a connection that is open already, and keeps to its revision.
    pub async fn adopt(&mut self, client: Client) {
        self.switch_to(Some(client.revision())).await;
        self.client = Some(Arc::new(client));
    }

    /// The first time, this waits long enough to learn whether the process exits by itself.
    pub async fn close(&mut self) {
        if let Some(client) = self.client.take() {
            let is_first =
                client.is_open() && !std::mem::replace(&mut self.has_waited_for_exit, true);
            client
                .close_within(if is_first { FAIR_WAIT } else { HASTY_WAIT })
                .await;
        }
    }

    /// Leaves the server the usual moment to save its state.
    pub async fn end(mut self) {
        if let Some(client) = self.client.take() {
            client.close().await;
        }
    }

    /// For a connection that may be stuck.
    pub async fn discard(&mut self) {
        if let Some(client) = self.client.take() {
            client.close_within(HASTY_WAIT).await;
        }
    }
}
