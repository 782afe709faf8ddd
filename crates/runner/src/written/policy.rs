//! Which of a model's calls may be made.
//!
//! Nobody has vetted the values that a model writes, so with no sandbox they count as attack payloads.

use mcprove_base::{json, text};
use mcprove_host::Host;
use mcprove_model::ItemKind;
use mcprove_suite::sequence::action::Action;
use serde_json::{Value, json};

use crate::probe::{Callable, Prober};

impl Prober<'_> {
    pub fn may_be_tested(&self, tool: &str) -> bool {
        let callable = self.caller.tool(tool);
        callable.is_some_and(|it| {
            self.caller
                .objection_to_attack(it, &self.contract)
                .is_none()
        })
    }

    /// The error says why not.
    pub fn permit_written(&self, action: &Action) -> Result<(), String> {
        let (callable, arguments) = match action {
            Action::Call { tool, args } => match self.caller.tool(tool) {
                Some(callable) => (callable.clone(), args),
                None => return Err(self.why_not_called(tool)),
            },
            Action::Read(uri) => (
                Callable::new(ItemKind::Resource, &json!({"uri": uri})),
                &Value::Null,
            ),
            Action::GetPrompt { name, args } => (
                Callable::new(ItemKind::Prompt, &json!({"name": name})),
                args,
            ),
            _ => return Ok(()),
        };
        let name = text::quote(&callable.id);
        if let Some(objection) = self.caller.objection_to_attack(&callable, &self.contract) {
            return Err(format!(
                "a model's values are not sent to {name} without --active, as {objection}"
            ));
        }
        let mut leads_outside = false;
        json::each_string(arguments, &mut |it| leads_outside |= self.leads_outside(it));
        if self.caller.permit(&callable, arguments).is_err()
            || (leads_outside && !self.is_sandboxed())
        {
            return Err(format!(
                "this call of {name} could touch something that is not the test's own"
            ));
        }
        Ok(())
    }

    fn why_not_called(&self, tool: &str) -> String {
        match self.contract.find(ItemKind::Tool, tool) {
            Some(_) => format!(
                "{} is not among the tools that may be called; see --allow",
                text::quote(tool)
            ),
            None => {
                let hint = text::did_you_mean(tool, self.contract.ids(ItemKind::Tool));
                format!("the server has no tool {}{hint}", text::quote(tool))
            }
        }
    }

    pub(super) fn leads_outside(&self, value: &str) -> bool {
        leads_outside(value, self.caller.session.connector().host())
    }
}

/// Whether a text is an address, or a path that may lead out of the server's folders.
pub fn leads_outside(value: &str, host: &Host) -> bool {
    let path = std::path::Path::new(value);
    let is_elsewhere = path.has_root() && !host.folders().iter().any(|it| path.starts_with(it));
    is_elsewhere
        || value.starts_with('~')
        || value.contains("://")
        || value.split(['/', '\\']).any(|it| it == "..")
}
