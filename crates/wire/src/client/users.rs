//! The connections of a server's other users. They share the first user's server, and end with that
//! user's connection, so that whatever restarts or resets the server need not know of them.

use std::{sync::Arc, time::Duration};

use mcprove_base::text;
use mcprove_model::transcript::ConnectCause;
use tokio::sync::OnceCell;

use super::Client;
use crate::{ConnectError, Connector};

pub(crate) struct User {
    name: String,
    /// Absent for the connection's own user.
    connector: Option<Connector>,
    /// Opened when it is first needed.
    client: OnceCell<Arc<Client>>,
}

impl User {
    pub fn new(name: &str, connector: Option<Connector>) -> Self {
        Self {
            name: name.to_owned(),
            connector,
            client: OnceCell::new(),
        }
    }
}

impl Client {
    fn user(&self, name: &str) -> Option<&User> {
        self.users.iter().find(|it| it.name == name)
    }

    /// The connection of this identity to the same server. With no name, it is this one.
    pub async fn as_user(self: &Arc<Self>, name: Option<&str>) -> Result<Arc<Self>, ConnectError> {
        match name {
            Some(name) => Ok(self.connect_user(name).await?.unwrap_or(self).clone()),
            None => Ok(self.clone()),
        }
    }

    /// Connects as this identity, unless that has been done. Gives nothing for its own user.
    pub async fn connect_user(&self, name: &str) -> Result<Option<&Arc<Self>>, ConnectError> {
        let Some(user) = self.user(name) else {
            let message = format!("the server has no identity {}", text::quote(name));
            return Err(ConnectError::new(ConnectCause::Other, message));
        };
        let Some(connector) = &user.connector else {
            return Ok(None);
        };
        let connect = async || match Box::pin(connector.connect_as(self.revision)).await {
            Ok(client) => {
                if self.link.inbox.is_under_load() {
                    client.begin_load();
                }
                Ok(Arc::new(client))
            }
            Err(error) => Err(ConnectError {
                message: format!("as {}: {}", text::quote(name), error.message),
                ..error
            }),
        };
        user.client.get_or_try_init(connect).await.map(Some)
    }

    /// The connection that [`Self::connect_user`] has opened, or else this one.
    pub fn of_user(&self, name: Option<&str>) -> &Self {
        let opened = name.and_then(|name| self.user(name)?.client.get());
        opened.map_or(self, Arc::as_ref)
    }

    pub(super) async fn close_users(&self, patience: Duration) {
        for client in self.users.iter().filter_map(|it| it.client.get()) {
            client.link.close(patience).await;
        }
    }
}
