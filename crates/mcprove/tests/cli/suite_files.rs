use crate::support::{Project, Run, notes_server};

#[test]
fn slips_are_refused_with_their_place_and_a_suggestion() {
    let project = Project::new();
    for (yaml, place, hint) in [
        (
            "assert:\n  tool: a\n  expect:\n    contain: [x]",
            "t.yaml:4:5",
            "did you mean `contains`?",
        ),
        ("assert: {tool: a}\ntimeout: 5", "t.yaml:2:10", "`5s`"),
        (
            "assert: {tool: a, expect: {contains: x}}",
            "t.yaml:1:38",
            "expected a list",
        ),
        (
            "assert: {tool: a, expect: {matches_regex: ['(']}}",
            "t.yaml:1:44",
            "unclosed group",
        ),
        (
            "assert: {tool: a, expect: {json: {n: {$gtt: 1}}}}",
            "t.yaml:1:39",
            "did you mean `$gt`?",
        ),
        ("name: a\n  b: [", "t.yaml:2:", "not valid YAML"),
        ("name: nothing", "t.yaml:1:1", "does nothing"),
        (
            "assert: {tool: a}",
            "t.yaml:1:1",
            "a default target in mcprove.yaml",
        ),
        (
            "tests: [{name: a, assert: {tool: a}}, {name: a, assert: {tool: b}}]",
            "t.yaml:1:39",
            "two tests",
        ),
    ] {
        project.write("t.yaml", yaml);
        let run = project.run("test t.yaml").exits(2).says(hint);
        assert!(run.stderr.contains(place), "{}", run.stderr);
    }
}

#[test]
fn every_folder_document_and_block_counts() {
    let project = Project::new();
    project.write(
        "s/b.yaml",
        "assert: {tool: visits}\n---\nassert: {tool: visits}\nassert_sampling: {tool: nothing}",
    );
    project.write("s/a/deep/er.yml", "assert: {tool: visits}");
    let run = project.run("test s --format json -- NOTES").exits(1);
    assert_eq!(
        run.column("cases", "name"),
        ["er.yml", "b.yaml", "b.yaml #2"]
    );
    assert_eq!(run.column("cases", "status"), ["pass", "pass", "fail"]);
}

#[test]
fn files_are_read_however_an_editor_saved_them() {
    let project = Project::new();
    let yaml = "assert:\r\n  tool: echo\r\n  args: {text: né}\r\n\r\n  expect: {equals: né}";
    let utf16: Vec<u8> = format!("\u{FEFF}{yaml}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    project.write("my tësts/a.yaml", format!("\u{FEFF}{yaml}"));
    project.write("my tësts/b.yaml", utf16);
    project
        .run("test 'my tësts' -- NOTES")
        .exits(0)
        .says("2 tests passed");
    project.write("latin.yaml", b"name: n\xe9");
    project
        .run("test latin.yaml")
        .exits(2)
        .says("latin.yaml:1:8: this is not UTF-8");
}

#[test]
fn tests_are_selected_by_name_tag_and_skip_rules() {
    let project = Project::with_tests(
        "
- {name: quick one, tags: [quick], assert: {tool: visits}}
- {name: 'says {{word}}', cases: [{word: a}, {word: b}], assert: {tool: echo, args: {text: '{{word}}'}, expect: {equals: '{{word}}'}}}
- {name: paid, skip_unless_env: MCPROVE_TEST_PAID, assert: {tool: visits}}",
    );
    let names = |flags: &str| {
        project
            .run(&format!("test t.yaml --list --format json {flags}"))
            .column("cases", "name")
    };
    assert_eq!(names("--filter says"), ["says a", "says b"]);
    assert_eq!(names("--tag quick"), ["quick one"]);
    assert_eq!(names("--skip-tag quick --shard 1/2"), ["says a", "paid"]);
    assert_eq!(project.take_starts(), 0);
    project
        .run("test t.yaml --filter paid")
        .exits(3)
        .says("MCPROVE_TEST_PAID is not set");
    Run::of(
        project
            .command("test t.yaml --filter paid")
            .env("MCPROVE_TEST_PAID", "1"),
    )
    .says("1 test passed");
    assert_eq!(
        project
            .run("test t.yaml --filter none --format json")
            .exits(3)
            .faults(),
        ["nothing-tested"]
    );
}

#[test]
fn environment_values_expand_with_defaults() {
    let project = Project::new();
    let server = format!(
        "server: {{command: '{}', env: {{PREFIX: '${{MCPROVE_TEST_UNSET:-x}}$WORD'}}}}",
        notes_server()
    );
    project.write(
        "t.yaml",
        format!("{server}\nassert: {{tool: echo, args: {{text: z}}, expect: {{equals: xyz}}}}"),
    );
    Run::of(project.command("test t.yaml").env("WORD", "y")).exits(0);
}

#[test]
fn init_writes_a_suite_that_passes_and_notices_a_change() {
    let project = Project::new();
    project
        .run("init --sandbox off -- NOTES")
        .exits(0)
        .says("and 3 skipped");
    project.run("test --coverage").exits(0).says("4 of 7 tools");
    assert!(!project.read("calls").contains("add_note"));
    project
        .run("test --env PREFIX=new")
        .exits(1)
        .says("FAIL  echo answers");
    project.write("mcp-tests/echo.yaml", "# mine");
    project.run("init -- NOTES").exits(0).says("--force");
    assert_eq!(project.read("mcp-tests/echo.yaml"), "# mine");
}

#[test]
#[cfg(unix)]
fn init_names_a_configured_target_so_that_its_tests_get_that_ones_secrets() {
    let project = Project::new();
    let script = r#"test "$SHOP_TOKEN" = made-up-token && exec "$0" demo-server"#;
    let target = serde_json::json!({
        "command": "sh",
        "args": ["-c", script, env!("CARGO_BIN_EXE_mcprove")],
        "env": {"SHOP_TOKEN": "made-up-token"},
    });
    let config = serde_json::json!({"targets": {"shop": target}});
    project.write("mcprove.yaml", config.to_string());
    project.run("init").exits(0);
    let written = project.read("mcp-tests/server.yaml");
    assert!(written.starts_with("server: shop\n"), "{written}");
    project.run("test").exits(0);
}

#[test]
fn init_names_the_secret_that_its_tests_leave_to_the_environment() {
    let project = Project::new();
    project
        .run("init --sandbox off --env SHOP_TOKEN=made-up-token -- NOTES")
        .exits(0)
        .says("set SHOP_TOKEN in the environment");
    assert!(
        !project
            .read("mcp-tests/server.yaml")
            .contains("made-up-token")
    );
}
