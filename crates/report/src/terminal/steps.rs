//! A finding's numbered calls, with the wrong answer marked.

use mcprove_base::text;
use mcprove_model::finding::Step;

use super::{DIM, GREEN, Page, RED, View, paint, safe};
use crate::steps::{Numbered, numbered};

const INDENT: usize = 12;
/// Without `--verbose`, a long story shows its start, and what leads up to the first wrong answer.
const AT_THE_START: usize = 3;
const BEFORE_THE_FAULT: usize = 4;

pub fn write(page: &mut Page, steps: &[Step], view: &View) {
    let fault = steps.iter().position(|it| it.is_wrong).unwrap_or(0) + 1;
    let is_shown = |it: &Numbered| {
        view.verbose
            || steps.len() <= AT_THE_START + BEFORE_THE_FAULT + 3
            || it.number <= AT_THE_START
            || (fault.saturating_sub(BEFORE_THE_FAULT)..=fault).contains(&it.number)
    };
    for run in numbered(steps).chunk_by(|a, b| is_shown(a) == is_shown(b)) {
        match run {
            [first, .., last] if !is_shown(first) => {
                let (first, last) = (first.number, last.number);
                aside(page, &format!("… --verbose shows {first} to {last}"));
            }
            _ => run.iter().for_each(|it| write_one(page, it, view)),
        }
    }
}

fn aside(page: &mut Page, said: &str) {
    page.line(paint(DIM, format!("{:8}{said}", "")));
}

fn write_one(page: &mut Page, it: &Numbered, view: &View) {
    let line = view.width.saturating_sub(INDENT + 3).clamp(30, 200);
    let room = match (view.verbose, it.step.is_wrong) {
        (true, _) => 10_000,
        (false, true) => 4 * line,
        (false, false) => line,
    };
    let fitted = |said: &str| text::clip(&safe(said), room);
    if let Some(heading) = it.heading() {
        aside(page, &heading);
    }
    let number = format!("{:>1$}.", it.number, INDENT - 2);
    page.line(format!("{} {}", paint(DIM, number), fitted(&it.sent())));
    match it.answer().map(|said| fitted(&said)) {
        Some(said) if let Some(before) = &it.step.before => {
            page.line(format!(
                "{:INDENT$}{} {}",
                "",
                paint(GREEN, "before"),
                fitted(before)
            ));
            page.line(format!("{:INDENT$}{}  {said}", "", paint(RED, "after")));
        }
        Some(said) if it.step.is_wrong => {
            page.line(format!("{:INDENT$}{} {said}", "", paint(RED, "✗")));
        }
        Some(said) => page.line(paint(DIM, format!("{:INDENT$}→ {said}", ""))),
        None => {}
    }
    for expected in &it.step.expected {
        page.prose(INDENT + 2, "", &format!("expected {expected}"));
    }
}
