//! Further copies of the server, each in a sandbox of its own, for work that goes on side by side.

use mcprove_wire::{Connector, Session};

use super::Prober;

impl Prober<'_> {
    pub(super) fn other_sandbox(&self) -> Option<Connector> {
        self.is_sandboxed()
            .then(|| self.session.connector().fork().ok())?
    }

    /// A prober that knows what this one does, with a fresh server in a sandbox of its own.
    pub fn fork(&self) -> Option<Self> {
        let session = Session::new(self.other_sandbox()?);
        Some(Self {
            tools: self.tools.clone(),
            explorer: self.explorer.clone(),
            places: self.places.clone(),
            ownership: self.ownership.clone(),
            deadline: self.deadline,
            ..Self::new(session, self.contract.clone(), self.settings, self.control)
        })
    }

    /// Ends a prober that was not the first, whose way of closing tells nothing new.
    pub async fn dismiss(mut self) {
        self.session.discard().await;
        self.stalled.join_all().await;
    }
}
