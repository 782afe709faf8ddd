//! A model's guesses. Like names, they only choose what is tried.

use mcprove_state::{map::Role, name::Name};

use crate::Explorer;

impl Explorer {
    /// Has the next survey take a tool for one that does this to a record, unless it knows better.
    pub fn suggest_role(&mut self, tool: &str, role: Role) {
        let verb = match role {
            Role::Make => "create",
            Role::Read => "get",
            Role::Change => "update",
            Role::Remove => "delete",
            _ => return,
        };
        let mut uses = self
            .map
            .iter()
            .flat_map(|it| &it.kinds)
            .flat_map(|it| &it.uses);
        let is_mapped = uses.any(|it| it.title() == tool && it.role != Role::Move);
        let operation = self.operations.iter_mut().find(|it| it.title == tool);
        // The name of a writer decides which records it may be given where there is no sandbox.
        if let Some(operation) = operation
            && !is_mapped
            && self.is_sandboxed
        {
            operation.name = Name::of(verb).and(&operation.name);
            operation.is_role_guessed = true;
            self.doubt_map();
        }
    }

    /// The survey is made again, unless the map is the user's.
    pub(crate) fn doubt_map(&mut self) {
        if !self.is_map_given {
            self.map = None;
        }
    }
}
