use std::{collections::BTreeSet, fs};

use mcprove_runner::{config, suite};
use serde_json::Value;

use crate::support::{Project, repository};

#[test]
fn the_rules_page_is_current() {
    let page = fs::read_to_string(repository().join("docs/rules.md")).unwrap_or_default().replace("\r\n", "\n");
    assert!(
        Project::new().run("rules --format markdown").stdout == page,
        "run: cargo run -- rules --format markdown > docs/rules.md"
    );
}

#[test]
fn the_published_schemas_know_the_keys_that_the_parsers_do() {
    for (file, pointer, keys) in [
        ("suite", "/$defs/test", &suite::TEST_KEYS[..]),
        ("suite", "/$defs/step", &suite::STEP_KEYS),
        ("suite", "/$defs/server", &suite::SERVER_KEYS),
        ("suite", "/$defs/expect", &suite::EXPECTATION_KEYS),
        ("config", "", &config::KEYS),
    ] {
        let schema: Value =
            serde_json::from_slice(&fs::read(repository().join(format!("schemas/{file}.json"))).unwrap()).unwrap();
        let published = schema.pointer(&format!("{pointer}/properties")).unwrap().as_object().unwrap().keys();
        assert_eq!(
            published.map(String::as_str).collect::<BTreeSet<_>>(),
            keys.iter().copied().collect(),
            "{file}{pointer}"
        );
    }
}
