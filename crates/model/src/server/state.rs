//! What a spec says of its server's data: its services, and whether that data may be lost.

use mcprove_base::text::shell_word;

use super::{SandboxMode, ServerSpec, Service};
use crate::{Endpoint, target::Launch};

/// Those of `top` replace their namesakes.
pub(super) fn overlaid(own: &[Service], top: &[Service]) -> Vec<Service> {
    let is_kept = |own: &&Service| top.iter().all(|new| new.name() != own.name());
    own.iter().filter(is_kept).chain(top).cloned().collect()
}

impl ServerSpec {
    /// Without its services, a server would turn to the real ones.
    pub fn requires_sandbox(&self) -> bool {
        self.sandbox == Some(SandboxMode::Require) || !self.services.is_empty()
    }

    /// The mode that holds for a command whose own is `usual`.
    pub fn sandbox_or(&self, usual: SandboxMode) -> SandboxMode {
        match self.requires_sandbox() {
            true => SandboxMode::Require,
            false => self.sandbox.unwrap_or(usual),
        }
    }

    /// To give a `reset` is to say so too, since that throws the data away.
    pub fn is_disposable(&self) -> bool {
        self.disposable || !self.reset.is_empty()
    }

    /// The `reset` command, with the server's variables and folder.
    pub fn resetter(&self, copy: Option<&std::path::Path>) -> Option<Launch> {
        self.launch_of(&self.reset, copy)
    }

    /// Call it while this still names its own server.
    pub(super) fn overlay_state(&mut self, top: &Self) {
        // That one server's data may be lost says nothing of another's.
        if self.names_a_server() && top.names_a_server() {
            self.disposable = false;
            self.reset.clear();
        }
        self.disposable |= top.disposable;
        if !top.reset.is_empty() {
            self.reset.clone_from(&top.reset);
        }
        self.services = overlaid(&self.services, &top.services);
    }

    pub(super) fn check_services(&self) -> Result<(), &'static str> {
        if self.services.is_empty() {
            Ok(())
        } else if self.sandbox == Some(SandboxMode::Off) {
            Err(
                "services run only in the sandbox, so it cannot be off; to use the real ones, \
                 give a target that has no `services`",
            )
        } else if !self.is_ours_to_start() {
            Err("services need a server that mcprove starts; give its command, or `start`")
        } else {
            Ok(())
        }
    }

    /// The flags that say the same, as far as flags can.
    pub(super) fn state_arguments(&self) -> Vec<String> {
        let services = self.services.iter().filter_map(|it| it.as_flag());
        let mut words = Vec::from_iter(services.map(|it| format!("--service {}", shell_word(&it))));
        if let Some(resetter) = self.resetter(None) {
            let line = Endpoint::Command(resetter).to_string();
            words.push(format!("--reset {}", shell_word(&line)));
        } else if self.disposable {
            words.push("--disposable".to_owned());
        }
        words
    }
}
