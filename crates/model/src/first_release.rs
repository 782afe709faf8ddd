//! Reads the causes that the first release stored only in words. Its sentences here never change.

use crate::{Report, connect_cause::ConnectCause, report::SkipCause};

pub(crate) fn connect_cause(message: &str) -> ConnectCause {
    if message.starts_with("the server wants credentials (HTTP 401)") {
        ConnectCause::NotSignedIn
    } else {
        ConnectCause::Other
    }
}

pub fn with_causes(mut report: Report) -> Report {
    for finding in &mut report.findings {
        if finding.rule == "connection-failed" && finding.connect_cause.is_none() {
            finding.connect_cause = Some(connect_cause(&finding.message));
        }
    }
    for skipped in &mut report.skipped {
        if skipped.reason == "no skill, extension or package was found in it for these gates" {
            skipped.cause = SkipCause::NothingFound;
        }
    }
    report
}
