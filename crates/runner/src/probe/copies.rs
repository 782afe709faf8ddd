//! Further copies of the server, each in a sandbox of its own, for work that goes on side by side.

use mcprove_wire::Connector;

use super::Prober;

impl Prober<'_> {
    /// A prober that knows what this one does, with a fresh server in a sandbox of its own.
    pub fn fork(&self) -> Option<Self> {
        Some(self.through(self.caller.other_sandbox()?))
    }

    pub(super) fn through(&self, connector: Connector) -> Self {
        let caller = self.caller.through(connector);
        Self {
            explorer: self.explorer.clone(),
            has_searched: self.has_searched,
            ..Self::new(caller, self.contract.clone(), self.settings, self.control)
        }
    }
}
