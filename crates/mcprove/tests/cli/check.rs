use crate::support::Project;

const DEMO_FAULTS: [&str; 3] = ["crash", "output-schema", "error-as-success"];

#[test]
fn the_demo_has_its_three_faults_live_and_from_its_transcript() {
    let project = Project::new();
    let live = project
        .run("check --demo --format json --save-transcript run.jsonl")
        .exits(1);
    assert_eq!(live.faults(), DEMO_FAULTS);
    let offline = project.run("check run.jsonl --format json").exits(1);
    assert_eq!(
        offline.column("findings", "fingerprint"),
        live.column("findings", "fingerprint")
    );

    let whole = project.read("run.jsonl");
    project.write("cut.jsonl", &whole[..whole.len() - 20]);
    assert_eq!(
        project.run("check cut.jsonl --format json").faults(),
        DEMO_FAULTS
    );
    project.write(
        "newer.jsonl",
        whole.replacen("\"mcprove_transcript\":1", "\"mcprove_transcript\":2", 1),
    );
    project
        .run("check newer.jsonl")
        .exits(2)
        .says("transcript format 2 is newer");
}

#[test]
fn outside_the_sandbox_only_read_only_tools_are_called() {
    let project = Project::new();
    project
        .run("check --strict --sandbox off -- NOTES")
        .exits(0)
        .says("add_note, write_file, misbehave: not marked read-only");
    let calls = project.read("calls");
    assert!(
        calls.contains("get_note")
            && !["add_note", "write_file", "misbehave"]
                .iter()
                .any(|tool| calls.contains(tool))
    );
    project
        .run("check --sandbox off --gates behaviour --allow add_* -- NOTES")
        .exits(0);
    assert!(
        project.read("calls").contains("add_note") && !project.read("calls").contains("write_file")
    );
}

#[test]
fn a_server_that_allows_one_copy_of_itself_is_not_blamed_for_it() {
    let run = Project::new()
        .run("check --strict --gates protocol --format json -- NOTES one-at-a-time")
        .exits(0);
    assert_eq!(
        run.json()["servers"][0]["revisions"],
        serde_json::json!(["2025-06-18", "2025-11-25"])
    );
}

#[test]
fn a_dry_run_calls_nothing() {
    let project = Project::new();
    project
        .run("check --dry-run -- NOTES")
        .exits(0)
        .says("would call it many times");
    assert_eq!(project.read("calls"), "");
}

#[test]
fn gates_select_rules_and_strict_mode_stops_at_the_first_failure() {
    let project = Project::new();
    project.run("check --demo --gates 1,security").exits(0);
    project
        .run("check --demo --gates 99")
        .exits(2)
        .says("the gates are");
    let stopped = project
        .run("check --demo --mode strict --format json")
        .exits(1);
    assert_eq!(
        stopped.column("gates", "status"),
        ["pass", "pass", "fail", "skip", "skip"]
    );
    assert!(
        stopped
            .column("skipped", "reason")
            .contains(&"gate 3 failed".to_owned())
    );
}

#[test]
fn the_configuration_changes_severities_and_ignores_with_a_reason() {
    let project = Project::new();
    project.write(
        "mcprove.yaml",
        "gates: [3]\nseverities: {output-schema: warning}\nignore: [{rule: crash, subject: read_*, reason: known}]",
    );
    let run = project.run("check --demo --format json").exits(0);
    assert_eq!(run.column("ignored", "reason"), ["known"]);
    project.run("check --demo --strict").exits(1);
    project.write("mcprove.yaml", "ignore:\n  - rule: crush\n    reason: x");
    project
        .run("check --demo")
        .exits(2)
        .says("mcprove.yaml:2:11")
        .says("did you mean `crash`?");
}

#[test]
fn a_contract_is_judged_with_line_numbers() {
    let project = Project::new();
    let tool = "  - name: get\n    description: Get one thing by its id.\n    inputSchema:\n      type: object\n      properties:\n        id:\n          type: int\n";
    project.write(
        "c.yaml",
        format!("mcpdesc: 0.8.0\ninfo: {{name: a, version: '1'}}\nprotocolVersions: ['2025-11-25']\ntools:\n{tool}"),
    );
    project
        .run("check c.yaml")
        .exits(1)
        .says("schema-invalid")
        .says("c.yaml:11:11");
}

#[test]
fn fuzzing_shrinks_a_failure_and_writes_a_test_that_shows_it() {
    let project = Project::new();
    let run = project
        .run("fuzz --seed 7 --runs 60 --tool read_note --format json --emit-tests found -- MCPROVE demo-server")
        .exits(1);
    assert_eq!(run.json()["seed"], 7);
    assert_eq!(run.faults(), ["crash", "error-as-success"]);
    let shrunk = run.json()["findings"][1]["calls"][0]["arguments"]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(shrunk.chars().count(), 1, "the empty name crashes instead");
    assert_eq!(
        project
            .run("test found --format json")
            .exits(1)
            .column("cases", "status"),
        ["fail", "fail"]
    );
    project
        .run("fuzz --sandbox off --tool delete_note -- MCPROVE demo-server")
        .exits(3)
        .says("--allow");
}

#[test]
fn a_pass_with_no_call_says_so() {
    let project = Project::new();
    project.write("c.yaml", "mcpdesc: 0.8.0\ninfo: {name: a, version: '1'}\ntools: [{name: add, description: Adds a note., inputSchema: {type: object}}]");
    project
        .run("check --sandbox off -- MCPROVE mock c.yaml")
        .exits(0)
        .says("no tool was called")
        .says("readOnlyHint: true");
    project
        .run("check --env DB={{fixture}}/a.db -- NOTES")
        .exits(2)
        .says("{{fixture}}");
}

#[test]
fn a_division_by_zero_is_a_slip_unless_a_number_was_sent() {
    for (kind, faults) in [
        ("string", &["nothing-tested", "error-quality"][..]),
        ("integer", &["nothing-tested"]),
    ] {
        let project = Project::new();
        let input = format!(
            "{{type: object, properties: {{of: {{type: {kind}, description: Any.}}}}, required: [of]}}"
        );
        let tool = format!(
            "{{name: mean, description: Gives a mean., annotations: {{readOnlyHint: true}}, inputSchema: {input}}}"
        );
        project.write(
            "c.yaml",
            format!("mcpdesc: 0.8.0\ninfo: {{name: a, version: '1'}}\ntools: [{tool}]"),
        );
        project.write(
            "s.yaml",
            "stubs: [{tool: mean, is_error: true, text: 'Error calling tool: division by zero'}]",
        );
        assert_eq!(
            project
                .run("check --gates 3 --format json -- MCPROVE mock c.yaml --stubs s.yaml")
                .faults(),
            faults
        );
    }
}
