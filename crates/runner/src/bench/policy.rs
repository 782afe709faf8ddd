//! Which tools may be put under load.

use mcprove_base::{json, text};
use mcprove_model::contract;
use serde_json::Value;

use crate::Settings;

pub struct Policy<'s> {
    pub settings: &'s Settings,
    /// The calls are real, and as many are made as the server can answer.
    pub is_unbounded: bool,
}

/// Of a call's arguments.
#[derive(Clone, Copy)]
pub enum Author {
    User,
    Generator,
}

impl Policy<'_> {
    /// Why not, and the flags that would allow it.
    pub fn objection_to(&self, tool: &Value, author: Author) -> Option<(&'static str, String)> {
        let name = json::text(&tool["name"]);
        let allow = format!("--allow {}", text::shell_word(name));
        if let Some(reason) = self.settings.objection_to(tool) {
            return Some((reason, allow));
        }
        if !self.is_unbounded || self.settings.allows(name) || contract::is_closed_world(tool) {
            return None;
        }
        // Each call may cost money, or get the user's key blocked.
        let reason = match author {
            _ if tool["annotations"]["openWorldHint"] == true => "marked as reaching outside",
            Author::Generator => "not marked openWorldHint: false",
            Author::User => return None,
        };
        Some((reason, format!("--rate N or {allow}")))
    }
}
