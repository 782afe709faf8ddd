//! The flags that say which model to ask, for `--ai`, gate 4 and `agent` steps.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use mcprove_ai::llm::{Dialect, ModelSpec};
use mcprove_base::text::parse_duration;
use mcprove_runner::engine::request::Ai;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct LlmFlags {
    #[command(flatten)]
    pub model: ModelFlags,
    /// Questions to the model at a time
    #[arg(long, value_name = "N", default_value = "4", value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
}

// For a command that has a `--jobs` of its own.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The API to speak. Its key comes from ANTHROPIC_API_KEY or OPENAI_API_KEY
    #[arg(long, value_name = "anthropic|openai", env = "MCPROVE_LLM_PROVIDER")]
    pub llm_provider: Option<Dialect>,
    /// The model's name there. `test` and `compare` take several, parted by commas
    #[arg(long, value_name = "NAME", env = "MCPROVE_LLM_MODEL")]
    pub llm_model: Option<String>,
    /// Another server with that API, such as http://localhost:11434/v1
    #[arg(
        long,
        value_name = "URL",
        env = "MCPROVE_LLM_BASE_URL",
        hide_env_values = true
    )]
    pub llm_base_url: Option<String>,
    /// In place of an API: a program that gets the prompt on stdin, or as the argument {prompt}
    #[arg(long, value_name = "COMMAND")]
    llm_command: Option<String>,
    /// The most tokens that the run may use, in and out
    #[arg(long, value_name = "N", default_value = "500000")]
    llm_budget: usize,
    /// The most tokens in one reply [default: 4096, or 16000 for tests]
    #[arg(long, value_name = "N", hide_short_help = true)]
    pub llm_max_tokens: Option<NonZeroUsize>,
    /// For each reply [default: 2m, or 10m for tests]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, hide_short_help = true)]
    llm_timeout: Option<Duration>,
    /// Keep answers in this folder, and reuse one when its question comes again
    #[arg(long, value_name = "DIR")]
    llm_cache: Option<PathBuf>,
    /// Save every question and reply, redacted, as JSONL
    #[arg(long, value_name = "FILE")]
    llm_transcript: Option<PathBuf>,
    /// From a configuration file. There is no flag, since a process list would show it.
    #[arg(skip)]
    pub key: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct AiFlags {
    /// Have a model write tests from the server's descriptions, and run them
    #[arg(long)]
    ai: bool,
    /// Show the model this file too, such as the README or the source (repeatable)
    #[arg(long, value_name = "FILE", requires = "ai")]
    ai_source: Vec<PathBuf>,
}

impl AiFlags {
    pub fn request(&self, llm: &LlmFlags) -> Option<Ai> {
        self.ai.then(|| Ai {
            model: llm.spec(),
            sources: self.ai_source.clone(),
        })
    }
}

impl LlmFlags {
    pub fn spec(&self) -> ModelSpec {
        self.model.spec(self.jobs.into())
    }
}

impl ModelFlags {
    /// On the command line, that is: a variable that happens to be set asks for nothing.
    pub fn names_a_model(&self) -> bool {
        self.llm_command.is_some()
            || (self.llm_provider.is_some() && std::env::var_os("MCPROVE_LLM_PROVIDER").is_none())
    }

    pub fn spec(&self, jobs: usize) -> ModelSpec {
        ModelSpec {
            provider: self.llm_provider,
            name: self.llm_model.clone(),
            base_url: self.llm_base_url.clone(),
            key: self.key.clone(),
            command: self.llm_command.clone(),
            budget: self.llm_budget,
            max_tokens: self.llm_max_tokens,
            timeout: self.llm_timeout,
            jobs: jobs.try_into().unwrap_or(u8::MAX),
            cache: self.llm_cache.clone(),
            transcript: self.llm_transcript.clone(),
        }
    }
}

pub fn score(given: &str) -> Result<f64, String> {
    given
        .parse()
        .ok()
        .filter(|score| (1.0..=5.0).contains(score))
        .ok_or_else(|| "expected a score from 1 to 5".into())
}
