use std::{collections::BTreeSet, fs};

use mcprove_runner::config;
use serde_json::Value;

use crate::support::{Project, repository};

#[test]
fn the_rules_page_is_current() {
    let page = fs::read_to_string(repository().join("docs/rules.md"))
        .unwrap_or_default()
        .replace("\r\n", "\n");
    assert!(
        Project::new().run("rules --format markdown").stdout == page,
        "run: cargo run -- rules --format markdown > docs/rules.md"
    );
}

#[test]
fn each_command_has_the_same_summary_in_its_own_help_as_in_the_list() {
    let list = Project::new().run("--help").stdout;
    let commands = list
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.starts_with("  help"));
    for (command, summary) in commands.map(|line| line.trim().split_once(' ').unwrap()) {
        assert_eq!(
            Project::new()
                .run(&format!("{command} -h"))
                .stdout
                .lines()
                .next(),
            Some(summary.trim())
        );
    }
}

#[test]
fn the_short_help_fits_a_screen_and_the_long_one_has_the_rare_flags() {
    let project = Project::new();
    for command in [
        "check", "test", "init", "call", "fuzz", "bench", "mock", "record",
    ] {
        let help = project
            .run(&format!("{command} -h"))
            .says("Examples:")
            .says("--help")
            .stdout;
        assert!(help.lines().count() <= 40, "{help}");
    }
    assert!(!project.run("check -h").stdout.contains("--max-depth"));
    project.run("check --help").says("--max-depth");
}

#[test]
fn the_published_schemas_know_the_keys_that_the_parsers_do() {
    for (file, pointer, keys) in [
        ("suite", "/$defs/test", &mcprove_suite::TEST_KEYS[..]),
        (
            "suite",
            "/$defs/step",
            &mcprove_suite::sequence::step::STEP_KEYS,
        ),
        ("suite", "/$defs/server", &mcprove_model::server::KEYS),
        (
            "suite",
            "/$defs/expect",
            &mcprove_suite::sequence::expect::KEYS,
        ),
        ("config", "", &config::KEYS),
    ] {
        let schema: Value = serde_json::from_slice(
            &fs::read(repository().join(format!("schemas/{file}.json"))).unwrap(),
        )
        .unwrap();
        let published = schema
            .pointer(&format!("{pointer}/properties"))
            .unwrap()
            .as_object()
            .unwrap()
            .keys();
        assert_eq!(
            published.map(String::as_str).collect::<BTreeSet<_>>(),
            keys.iter().copied().collect(),
            "{file}{pointer}"
        );
    }
}
