//! What a run's calls have left on a server whose data nothing put back.

use std::fmt;

use mcprove_base::text;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LeftBehind {
    /// One that may write.
    pub tool: String,
    /// Those that it accepted.
    pub calls: usize,
    /// Of what it made, less what a later call removed.
    pub ids: Vec<String>,
    /// One of the words of ours that it was sent, to search for.
    pub marker: Option<String>,
}

impl fmt::Display for LeftBehind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} accepted {}",
            self.tool,
            text::count(self.calls, "call")
        )?;
        if !self.ids.is_empty() {
            write!(f, ", and made {}", text::list(&self.ids, 6))?;
        }
        match &self.marker {
            Some(marker) => write!(f, " (its texts have words like {marker})"),
            None => Ok(()),
        }
    }
}
