//! `start`, and the addresses that are known only once a server is about to run.

use std::path::Path;

use mcprove_doc::variables::{PORT, UPSTREAM, Variables, mentions};

use super::ServerSpec;
use crate::target::Launch;

impl ServerSpec {
    /// Whether its process is ours, so that it can be restarted, measured and sandboxed.
    pub fn is_ours_to_start(&self) -> bool {
        !self.is_over_http() || !self.start.is_empty()
    }

    /// The process behind `url`. `copy` is the copy of the fixture.
    pub fn starter(&self, copy: Option<&Path>) -> Option<Launch> {
        self.launch_of(&self.start, copy)
    }

    pub fn mentions_port(&self) -> bool {
        self.url.as_ref().is_some_and(|url| mentions(url, PORT))
    }

    /// If so, only one copy of it can run at a time.
    pub fn has_fixed_port(&self) -> bool {
        !self.start.is_empty() && !self.mentions_port()
    }

    pub fn mentions_upstream(&self) -> bool {
        self.is_ours_to_start() && self.tells_process(UPSTREAM)
    }

    /// With `{{port}}` or `{{upstream}}` filled in.
    pub fn with_address(mut self, placeholder: &str, value: &str) -> Self {
        // Most servers look for it there.
        if placeholder == PORT && !self.tells_process(PORT) {
            self.env.entry("PORT".into()).or_insert(value.to_owned());
        }
        let mut variables = Variables::default();
        variables.set(placeholder, value.into());
        let words = self
            .command
            .iter_mut()
            .chain(&mut self.args)
            .chain(&mut self.start)
            .chain(&mut self.reset);
        let headers = self.headers.iter_mut().map(|(_, value)| value);
        for text in words
            .chain(self.env.values_mut())
            .chain(&mut self.url)
            .chain(headers)
        {
            *text = variables.text(text);
        }
        self
    }

    pub(super) fn check_start(&self) -> Result<(), &'static str> {
        if self.start.is_empty() {
            if self.is_over_http() && self.mentions_port() {
                return Err(
                    "the URL has {{port}}, which needs `start` (or --start): the command that runs the server",
                );
            }
            Ok(())
        } else if self.command.is_some() || self.docker.is_some() {
            Err(
                "`start` is for a server that listens at `url`; it does not go with a command for stdio, or with `docker`",
            )
        } else if !self.is_over_http() {
            Err(
                "`start` needs the URL at which the server will listen, such as http://127.0.0.1:{{port}}/mcp",
            )
        } else {
            Ok(())
        }
    }
}
