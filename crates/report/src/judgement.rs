//! Gates 4 and 5 as labelled lines. They are plain text, still to be escaped.

use mcprove_base::text::{self, count};
use mcprove_model::judgement::{Judgement, Review, Usage};

pub fn measures(judgement: &Judgement, names_shown: usize) -> Vec<(&'static str, String)> {
    let Judgement {
        model,
        choice,
        usage,
        ..
    } = judgement;
    let score = judgement.score.map_or("gave no score".to_owned(), |score| {
        format!(
            "scores it {score} of 5, over {}; this is a model's opinion",
            count(judgement.evaluations.len(), "evaluation")
        )
    });
    let mut lines = vec![("judge", format!("{model} {score}"))];
    lines.extend(
        judgement
            .ranked
            .iter()
            .zip(1..)
            .map(|(fix, rank)| ("its advice", format!("{rank}. {fix}"))),
    );
    if judgement.dropped > 0 {
        lines.push((
            "dropped",
            format!(
                "{} with a quote that is not in the transcript",
                count(judgement.dropped, "objection")
            ),
        ));
    }
    lines.extend(judgement.trials.iter().map(|it| {
        (
            "trials",
            format!(
                "pass@{k} {}%, pass^{k} {}%, agreement {}%",
                it.pass_at_k,
                it.pass_all_k,
                it.agreement,
                k = it.k
            ),
        )
    }));
    if choice.asked > 0 {
        let (right, tasks) = (choice.right_tool, count(choice.asked, "task"));
        lines.push((
            "tool choice",
            format!(
                "right in {right} of {tasks}, {} of those with valid arguments",
                choice.valid_arguments
            ),
        ));
    }
    let confusions: Vec<String> = choice
        .confusions
        .iter()
        .map(|it| {
            format!(
                "{} for {} ({}×)",
                text::quote(&it.chosen),
                it.wanted,
                it.count
            )
        })
        .collect();
    lines.extend(
        (!confusions.is_empty()).then(|| ("confused", text::list(&confusions, names_shown))),
    );
    lines.push(tokens(usage));
    lines
}

pub fn tokens(usage: &Usage) -> (&'static str, String) {
    let about = if usage.estimated { "about " } else { "" };
    let requests = count(usage.requests, "request");
    let cached = match usage.cached {
        0 => String::new(),
        cached => format!("; {cached} from the cache"),
    };
    let (input, output) = (usage.input_tokens, usage.output_tokens);
    (
        "tokens",
        format!("{about}{input} in and {output} out, in {requests}{cached}"),
    )
}

pub fn of_review(review: &Review) -> (&'static str, String) {
    let by = review
        .reviewer
        .as_ref()
        .map_or(String::new(), |reviewer| format!(" by {reviewer}"));
    let hash = &review.contract_hash[..review.contract_hash.floor_char_boundary(12)];
    (
        "review",
        format!(
            "number {}, of contract {hash}: {}{by}",
            review.id,
            review.status.as_str()
        ),
    )
}
