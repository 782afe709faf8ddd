//! `ModelSpec`: all that a user can say about the model to ask.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_base::{Limits, files};
use serde::{Deserialize, Serialize};

use super::{Dialect, Model, Options, Provider};

const HOW: &str = "no model is configured. Give one of:
  --llm-provider anthropic --llm-model NAME    with ANTHROPIC_API_KEY set
  --llm-provider openai --llm-model NAME       with OPENAI_API_KEY set, or --llm-base-url for a compatible API
  --llm-command 'PROGRAM ARGS'                 which reads a prompt on stdin, or in place of {prompt}";

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSpec {
    pub provider: Option<Dialect>,
    pub name: Option<String>,
    pub base_url: Option<String>,
    /// Without it, the provider's usual variable gives the key.
    pub key: Option<String>,
    /// A command line, in place of an API.
    pub command: Option<String>,
    /// Tokens in and out, over the whole run.
    pub budget: usize,
    /// Of one reply. Without them, these two go by how long the replies are.
    pub max_tokens: Option<NonZeroUsize>,
    #[serde(with = "mcprove_base::span::optional")]
    pub timeout: Option<Duration>,
    pub jobs: u8,
    pub cache: Option<PathBuf>,
    /// Where to save every question and reply.
    pub transcript: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Replies {
    Short,
    /// They hold tests.
    Long,
}

impl Default for ModelSpec {
    fn default() -> Self {
        Self {
            provider: None,
            name: None,
            base_url: None,
            key: None,
            command: None,
            budget: 500_000,
            max_tokens: None,
            timeout: None,
            jobs: 4,
            cache: None,
            transcript: None,
        }
    }
}

impl ModelSpec {
    pub fn model(
        &self,
        replies: Replies,
        limits: Limits,
        ca_cert: Option<&Path>,
    ) -> Result<Model, String> {
        let provider = match (&self.command, self.provider, &self.name) {
            (Some(line), ..) => Provider::command(line)?,
            (None, Some(dialect), Some(name)) => Provider::api(
                dialect,
                name,
                self.base_url.as_deref(),
                self.key.clone(),
                ca_cert,
            )?,
            (None, Some(_), None) => return Err("name the model, with --llm-model".into()),
            (None, None, _) => return Err(HOW.into()),
        };
        if let Some(folder) = &self.cache {
            std::fs::create_dir_all(folder)
                .map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
        }
        let (tokens, minutes) = match replies {
            Replies::Short => (4_096, 2),
            Replies::Long => (16_000, 10),
        };
        let options = Options {
            jobs: self.jobs.max(1).into(),
            budget: self.budget,
            most_tokens: self.max_tokens.map_or(tokens, NonZeroUsize::get),
            timeout: self.timeout.unwrap_or(Duration::from_secs(60 * minutes)),
            cache: self.cache.clone(),
            limits,
        };
        Ok(Model::new(provider, options))
    }

    /// The variable that holds its key, which the server under test must not inherit.
    pub fn key_variable(&self) -> Option<String> {
        self.provider.map(|it| it.key_variable().to_owned())
    }

    pub fn save_transcript(&self, model: &Model) -> std::io::Result<()> {
        match &self.transcript {
            Some(path) => files::write_atomic(path, &model.log()),
            None => Ok(()),
        }
    }
}
