//! `compare` as a whole: gets the base ready, and works out which changes are accepted.

use super::{
    Outcome, Request, Usage,
    request::{Base, Compare},
};
use crate::{
    Control, Settings,
    compare::{self, Pair, checkout::Checkout},
    config::{self, Config},
    evals::Models,
};
use mcprove_model::{Report, report::Command};

pub async fn run(job: &Compare, request: &Request, control: &Control) -> Result<Outcome, Usage> {
    let mut settings = request.settings.clone();
    let limits = settings.wire.limits;
    let suite = job.suite.as_ref().map(|it| it.load(&limits)).transpose()?;
    let has_tasks = suite
        .iter()
        .flat_map(|it| &it.tests)
        .any(|it| it.agent_step().is_some());
    let models = Models::new(request.model.as_ref().filter(|_| has_tasks), &settings)?;
    let (base, checkout) = match &job.base {
        Base::Server(server) => (server.clone(), None),
        Base::Git { reference, build } => {
            crate::compare::checkout::refuse_image(&job.head)?;
            let checking_out = Checkout::of(reference, build.as_deref(), control);
            let Some(checkout) = control.unless_stopped(checking_out).await.transpose()? else {
                return Ok(Report::interrupted(Command::Compare).into());
            };
            forget_spent_acceptances(&mut settings, &checkout);
            (checkout.server(&job.head)?, Some(checkout))
        }
    };
    let pair = Pair {
        base: &base,
        head: &job.head,
        suite: suite.as_ref().zip(job.suite.as_ref()),
        checkout: checkout.as_ref(),
    };
    let (mut report, transcript) = compare::run(&pair, &settings, control).await?;
    compare::evals::add_to(&mut report, &pair, &models, &settings, control).await?;
    if let (Base::Git { reference, .. }, Some(compared)) = (&job.base, &mut report.compared) {
        compared.base.clone_from(reference);
    }
    let mut outcome = Outcome {
        report,
        transcript,
        ..Outcome::default()
    };
    outcome.note_saving(models.save_transcript());
    Ok(outcome)
}

/// A line that the base has already was committed for an earlier change, and must not hide the next.
fn forget_spent_acceptances(settings: &mut Settings, checkout: &Checkout) {
    let file = checkout.counterpart(config::FILE_NAME.as_ref());
    if let Some(Ok(earlier)) = file.map(|it| Config::load(&it, &settings.wire.limits)) {
        let is_spent =
            |it: &crate::Ignore| it.message.is_some() && earlier.settings.ignores.contains(it);
        settings.ignores.retain(|it| !is_spent(it));
    }
}
