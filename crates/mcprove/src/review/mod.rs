//! Gate 5: people approve a server's surface, in a dashboard, and `check` asks whether they have.

mod access;
pub mod dashboard;
mod pages;
pub mod store;

use mcprove_model::{
    Finding, Report,
    judgement::Standing,
    report::{Gate, Status},
    text,
};
use store::Store;

/// Submits a run, which must be redacted already, and adds where it stands.
pub fn add_to(report: &mut Report, store: &mut Store, auto_approve: Option<f64>) -> Result<(), store::Error> {
    let review = match store.submit(report, "check", auto_approve) {
        // The report says already why there is nothing to review.
        Err(store::Error::Unfit(_)) => None,
        other => Some(other?),
    };
    let status = match review.as_ref().map(|review| review.status) {
        Some(Standing::Approved) => Status::Pass,
        Some(Standing::Rejected) => Status::Fail,
        _ => Status::Skip,
    };
    if let Some(review) = review.as_ref().filter(|_| status == Status::Fail) {
        let [reviewer, comment] =
            [&review.reviewer, &review.comment].map(|it| text::clip(it.as_deref().unwrap_or_default(), 400));
        let remedy = "Change what the reviewer asks for, which starts a new review, or have them approve this one.";
        report.findings.insert(
            0,
            Finding {
                gate: 5,
                ..Finding::about_run("review-rejected", &format!("rejected by {reviewer}: {comment}"), remedy)
            },
        );
    }
    report.gates.push(Gate { number: 5, name: "review".into(), status });
    report.gates.sort_by_key(|gate| gate.number);
    report.review = review;
    Ok(())
}
