//! Badges: `passing`, a score where a run passed with less than all, or `failing`.

use mcprove_model::{
    Report,
    report::{Status, Verdict},
};
use serde_json::json;

/// The message, its shields.io colour, and that colour in hex.
fn standing(report: &Report) -> (String, &'static str, &'static str) {
    let has_failures = report.cases_with(Status::Fail) > 0
        || (report.cases.is_empty() && !report.gates.is_empty() && report.score() < 100.0);
    let ran_nothing =
        !report.cases.is_empty() && report.cases_with(Status::Skip) == report.cases.len();
    match report.verdict {
        Verdict::Passed if has_failures => {
            (format!("{}%", report.score().floor()), "yellow", "#9a6700")
        }
        Verdict::Passed if !ran_nothing => ("passing".into(), "brightgreen", "#1a7f37"),
        Verdict::Failed => ("failing".into(), "red", "#cf222e"),
        Verdict::Passed | Verdict::Untested => ("not tested".into(), "lightgrey", "#6e7781"),
    }
}

pub fn shields(report: &Report) -> String {
    let (message, color, _) = standing(report);
    format!(
        "{}\n",
        json!({"schemaVersion": 1, "label": "mcprove", "message": message, "color": color})
    )
}

pub fn svg(report: &Report) -> String {
    const LEFT: usize = 60;
    let (message, _, color) = standing(report);
    let right = 7 * message.len() + 14;
    let (width, middle) = (LEFT + right, LEFT + right / 2);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" aria-label="mcprove: {message}">
  <rect width="{width}" height="20" rx="3" fill="{color}"/>
  <path d="M3 0h57v20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3z" fill="#444"/>
  <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">
    <text x="30" y="14">mcprove</text>
    <text x="{middle}" y="14">{message}</text>
  </g>
</svg>
"##
    )
}
