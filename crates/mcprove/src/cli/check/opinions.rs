//! What asks a model or a person: `--ai`, and gates 4 and 5.

use std::path::PathBuf;

use mcprove_model::Gate;
use mcprove_runner::{
    Settings,
    engine::request::{Check, Judge, Review},
};

use crate::cli::{
    Usage,
    dashboard::ReviewFlags,
    llm::{self, AiFlags, LlmFlags},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct OpinionFlags {
    /// Make it an error if gate 4 scores anything lower, from 1 to 5. Without this, its findings are warnings
    #[arg(long, value_name = "SCORE", value_parser = llm::score)]
    pub llm_threshold: Option<f64>,
    /// Ask each question N times, and report pass@k, pass^k and agreement
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..=20))]
    pub trials: u8,
    /// Tasks of your own, each with the tool that it is meant for [default: the model writes one for each tool]
    #[arg(long, value_name = "FILE")]
    llm_tasks: Option<PathBuf>,
    #[command(flatten)]
    ai: AiFlags,
    #[command(flatten)]
    pub llm: LlmFlags,
    #[command(flatten)]
    pub review: ReviewFlags,
}

impl OpinionFlags {
    pub fn add_to(&self, job: &mut Check, settings: &Settings) -> Result<(), Usage> {
        job.ai = self.ai.request(&self.llm);
        let tunes_judge = (self.llm.model.names_a_model() && job.ai.is_none())
            || self.llm_threshold.is_some()
            || self.llm_tasks.is_some()
            || self.trials > 1;
        if tunes_judge && !settings.has_gate(Gate::Judge) {
            return Err(
                "a model is asked only by gate 4, as in --gates 1,2,3,4, or with --ai for tests"
                    .into(),
            );
        }
        job.judge = Judge {
            model: self.llm.spec(),
            threshold: self.llm_threshold,
            trials: self.trials,
            tasks: self.llm_tasks.clone(),
        };
        job.review = Review {
            db_dir: self.review.db_dir.clone(),
            auto_approve: self.review.auto_approve,
        };
        Ok(())
    }
}
