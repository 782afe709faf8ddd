//! `rules`: the reference, for the terminal and as Markdown.

use std::fmt::Write;

use mcprove_base::json;
use mcprove_model::Gate;
use mcprove_report::terminal::{BOLD, DIM, Page, paint};
use mcprove_rules::{Rule, parse_rule};
use serde_json::{Value, json};

use super::{Outcome, console};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcprove rules\n  mcprove rules sql-injection")]
pub struct Args {
    /// The rule to explain
    #[arg(value_parser = parse_rule)]
    id: Option<String>,
    /// `markdown` gives the reference page
    #[arg(long, value_enum, default_value = "text")]
    format: Style,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Text,
    Json,
    Markdown,
}

pub fn run(args: &Args) -> Outcome {
    let mut rules: Vec<&Rule> = mcprove_rules::all()
        .filter(|rule| args.id.as_ref().is_none_or(|id| id == rule.id))
        .collect();
    rules.sort_by_key(|rule| rule.gate);
    console::out(&match (args.format, &rules[..]) {
        (Style::Json, _) => json::pretty(&rules.iter().copied().map(as_json).collect()) + "\n",
        (Style::Markdown, _) => reference_page(&rules),
        (Style::Text, [only]) => explained(only),
        (Style::Text, _) => listed(&rules),
    })?;
    Ok(0)
}

fn revisions(rule: &Rule) -> String {
    match (rule.revisions.start(), rule.revisions.end()) {
        _ if rule.gate.is_for_files() => "files".to_owned(),
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first} to {last}"),
    }
}

fn example(script: &str) -> String {
    script
        .trim()
        .lines()
        .map(str::trim)
        .collect::<Vec<_>>()
        .join("\n")
}

fn as_json(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "gate": rule.gate,
        "severity": rule.severity,
        "revisions": mcprove_model::Revision::ALL.iter().filter(|it| rule.revisions.contains(it)).collect::<Vec<_>>(),
        "explanation": rule.explanation,
        "remedy": rule.remedy,
        "spec": rule.link(),
    })
}

fn gates_of(rules: &[&Rule]) -> Vec<Gate> {
    Gate::ALL
        .into_iter()
        .filter(|&gate| rules.iter().any(|rule| rule.gate == gate))
        .collect()
}

fn listed(rules: &[&Rule]) -> String {
    let mut page = Page::new(&console::view(false));
    for gate in gates_of(rules) {
        page.line(paint(BOLD, format!("\nGate {}: {}", gate, gate.name())));
        for rule in rules.iter().filter(|rule| rule.gate == gate) {
            page.prose(
                40,
                &format!("  {:29} {}", rule.id, rule.severity),
                rule.summary(),
            );
        }
    }
    page.line(paint(DIM, "\n`mcprove rules ID` explains one."));
    page.text
}

fn explained(rule: &Rule) -> String {
    let mut page = Page::new(&console::view(false));
    page.line(format!(
        "{}  gate {} · up to {} · {}\n",
        paint(BOLD, rule.id),
        rule.gate,
        rule.severity,
        revisions(rule)
    ));
    page.prose(8, "what", rule.explanation);
    page.prose(8, "fix", rule.remedy);
    page.prose(8, "spec", &rule.link());
    for (label, script) in [("fails", rule.failing), ("passes", rule.passing)] {
        page.line("");
        page.block(8, label, &example(script), usize::MAX);
    }
    page.text
}

fn reference_page(rules: &[&Rule]) -> String {
    let mut page = include_str!("../../templates/rules-intro.md").to_owned();
    for gate in gates_of(rules) {
        let _ = writeln!(page, "\n## Gate {}: {}", gate, gate.name());
        for rule in rules.iter().filter(|rule| rule.gate == gate) {
            let _ = writeln!(
                page,
                "\n### {}\n\nUp to **{}** · {} · [specification]({})\n",
                rule.id,
                rule.severity,
                revisions(rule),
                rule.link()
            );
            let _ = writeln!(page, "{}\n\n**Fix:** {}\n", rule.explanation, rule.remedy);
            let _ = writeln!(
                page,
                "```text\n# fails\n{}\n\n# passes\n{}\n```",
                example(rule.failing),
                example(rule.passing)
            );
        }
    }
    page
}
