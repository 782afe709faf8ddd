//! `ModelSpec`: all that a user can say about the model to ask.

use std::{
    collections::HashSet,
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
    /// Where several may be asked, they are parted by commas, and each may begin with `PROVIDER:`.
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

    /// One for each model that it names, with an equal share of the budget.
    pub fn each(&self) -> Vec<Self> {
        let (None, Some(names)) = (&self.command, &self.name) else {
            return vec![self.clone()];
        };
        let mut names: Vec<&str> = names.split(',').map(str::trim).collect();
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(*name));
        let one = |given: &&str| {
            let prefixed = given.split_once(':');
            let prefixed = prefixed.and_then(|(api, name)| Some((Some(api.parse().ok()?), name)));
            let (provider, name) = prefixed.unwrap_or((self.provider, given));
            // Another provider's key must not go to this one's address.
            let is_own = provider == self.provider;
            Self {
                provider,
                name: Some(name.to_owned()).filter(|it| !it.is_empty()),
                base_url: self.base_url.clone().filter(|_| is_own),
                key: self.key.clone().filter(|_| is_own),
                budget: self.budget / names.len(),
                ..self.clone()
            }
        };
        names.iter().map(one).collect()
    }

    pub fn is_given(&self) -> bool {
        self.command.is_some() || self.provider.is_some() || self.name.is_some()
    }

    /// The variable that holds its key, which the server under test must not inherit.
    pub fn key_variable(&self) -> Option<String> {
        self.provider.map(|it| it.key_variable().to_owned())
    }

    /// The same, for each model that it names.
    pub fn key_variables(&self) -> Vec<String> {
        self.each().iter().filter_map(Self::key_variable).collect()
    }

    pub fn save_transcript(&self, model: &Model) -> std::io::Result<()> {
        self.save_transcripts([model])
    }

    pub fn save_transcripts<'m>(
        &self,
        models: impl IntoIterator<Item = &'m Model>,
    ) -> std::io::Result<()> {
        match &self.transcript {
            Some(path) => {
                files::write_atomic(path, &String::from_iter(models.into_iter().map(Model::log)))
            }
            None => Ok(()),
        }
    }
}
