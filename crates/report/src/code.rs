//! Which of the server's lines ran: in a sentence, and as LCOV.

use std::{fmt::Write, path::Path};

use mcprove_base::text;
use mcprove_model::{Report, inside::CodeCoverage, report::percent};

const MOST_NAMED: usize = 3;

pub fn measure(coverage: &CodeCoverage) -> (&'static str, String) {
    let CodeCoverage { covered, total, .. } = *coverage;
    let gaps = coverage.gaps();
    let places = gaps
        .iter()
        .map(|(it, gap)| format!("{}:{gap}", brief_name(&it.file)));
    let rest = match gaps.is_empty() {
        true => String::new(),
        false => format!("; not {}", text::list(&Vec::from_iter(places), MOST_NAMED)),
    };
    let share = percent(covered, total);
    (
        "lines",
        format!("{covered} of {total} ran ({share}%){rest}"),
    )
}

/// The path of a file outside the working folder would fill the line. The other formats have it.
fn brief_name(file: &str) -> &str {
    let path = Path::new(file);
    let name = path.file_name().filter(|_| path.is_absolute());
    name.and_then(|it| it.to_str()).unwrap_or(file)
}

/// Only whether a line ran is known, so each count is 1 or 0.
pub fn lcov(report: &Report) -> String {
    let mut page = String::new();
    for file in report.code_coverage.iter().flat_map(|it| &it.files) {
        let _ = writeln!(page, "SF:{}", text::escape_line(&file.file));
        for line in file.ran.0.union(&file.missed.0) {
            let _ = writeln!(page, "DA:{line},{}", u8::from(file.ran.0.contains(line)));
        }
        let (total, ran) = (file.total(), file.ran.0.len());
        let _ = writeln!(page, "LF:{total}\nLH:{ran}\nend_of_record");
    }
    page
}
