//! Steps at once, restarts, and captures from prose.

use crate::support::Project;

#[test]
fn parallel_steps_are_all_sent_before_any_is_answered() {
    let project = Project::with_tests(
        "
- steps:
  - parallel:
    - {tool: echo, args: {text: a}, expect: {equals: a}, capture: {first: $}}
    - {tool: echo, args: {text: b}, expect: {equals: b}, capture: {second: $}}
  - parallel:
    - {tool: echo, args: {text: '{{first}}{{second}}'}, expect: {equals: ab}}
    - {name: the odd one, tool: echo, args: {text: c}, expect: {equals: d}}",
    );
    let run = project
        .run("test t.yaml --timeout 5s --format json -- NOTES in-pairs")
        .exits(1);
    let failures = &run.json()["cases"][0]["failures"];
    assert_eq!(failures.as_array().unwrap().len(), 1);
    assert_eq!(failures[0]["message"], "the odd one: equals");
}

#[test]
fn a_writer_inside_parallel_is_known_for_one() {
    let project = Project::with_tests(
        &"- steps: [{parallel: [{tool: add_note, args: {text: x}, expect: {json: {id: 1}}}]}]\n"
            .repeat(2),
    );
    let run = project.run("test t.yaml").exits(0);
    assert!(!run.stdout.contains("shared process"));
    project
        .run("bench --suite t.yaml --duration 100ms")
        .says("not marked read-only");
}

#[test]
fn a_restart_keeps_files_and_variables_but_not_memory() {
    let project = Project::with_tests(
        "
- steps:
  - {tool: add_note, args: {text: x}, capture: {id: $.id}}
  - {tool: write_file, args: {path: '{{fixture}}/a.txt', text: kept}}
  - restart: true
  - {tool: get_note, args: {id: '{{id}}'}, expect: {is_error: true, file_contains: {'{{fixture}}/a.txt': kept}}}
  - {tool: echo, args: {text: '{{id}}'}, expect: {equals: '1'}}
  teardown: [{tool: visits}]",
    );
    project.write("data/a.txt", "old");
    project
        .run("test t.yaml --fixture data -- NOTES one-at-a-time")
        .exits(0);
    assert_eq!(project.take_starts(), 2);
    assert!(project.read("calls").ends_with("visits\n"));
    project
        .run("test t.yaml --fixture data http://127.0.0.1:1/mcp")
        .exits(2)
        .says("t.yaml:6:")
        .says("a server at a URL cannot be restarted");
    project
        .run("bench --suite t.yaml --fixture data")
        .exits(2)
        .says("`weight: 0`");
}

#[test]
fn rules_see_what_came_before_a_restart() {
    Project::with_tests(
        "
- steps:
  - {tool: misbehave, args: {how: print}}
  - restart: true
  - {tool: visits, expect: {passes_rules: [stdout-not-json]}}",
    )
    .run("test t.yaml")
    .exits(1)
    .says("no finding of stdout-not-json");
}

#[test]
fn a_number_is_captured_from_prose() {
    let project = Project::with_tests(
        r"
- steps:
  - {tool: echo, args: {text: Created note 0 today}, capture: {id: {regex: 'note (\S+)'}}}
  - {tool: get_note, args: {id: '{{id}}'}, expect: {equals: first}}
- cases: [{id: '0'}]
  steps: [{tool: get_note, args: {id: '{{id}}'}, expect: {is_error: true}}]
- steps: [{tool: echo, args: {text: nothing}, capture: {id: {regex: 'note (\S+)'}}}]",
    );
    let run = project
        .run("test t.yaml --format json")
        .says("a value at /note");
    assert_eq!(run.column("cases", "status"), ["pass", "pass", "fail"]);
}

#[test]
fn steps_that_cannot_work_are_refused() {
    for (step, why) in [
        ("{parallel: []}", "has no steps"),
        ("{parallel: [{restart: true}]}", "takes only tool"),
        (
            "{parallel: [{tool: a, expect: {snapshot: true}}]}",
            "cannot have a snapshot",
        ),
        (
            "{parallel: [{tool: a}], expect: {equals: a}}",
            "takes no `expect`",
        ),
        ("{restart: false}", "does nothing"),
        ("{tool: a, capture: {id: {regex: note}}}", "in parentheses"),
    ] {
        Project::with_tests(&format!("- steps: [{step}]"))
            .run("test t.yaml")
            .exits(2)
            .says(why);
    }
}

#[test]
fn unique_is_one_value_within_a_test_and_another_in_the_next() {
    let project = Project::with_tests(
        r"
- cases: [{name: one}, {name: two}]
  steps:
  - {tool: echo, args: {text: 'n{{unique}}'}, expect: {equals: 'n{{unique}}', matches_regex: ['^n\d{8}$']}}
  - {tool: echo, args: {text: '{{unique}}'}, expect: {equals: never}}",
    );
    let report = project.run("test t.yaml --format json").exits(1).json();
    let failures = [0, 1].map(|nth| &report["cases"][nth]["failures"][0]);
    assert_eq!(failures.map(|it| &it["expected"]), ["never", "never"]);
    assert_ne!(failures[0]["actual"], failures[1]["actual"]);
}

#[test]
fn the_sandbox_takes_each_of_yamls_booleans() {
    for word in ["True", "TRUE", "yes", "False", "no"] {
        Project::with_tests(&format!("- {{sandbox: {word}, steps: [{{list: tools}}]}}"))
            .run("test t.yaml --list")
            .exits(0);
    }
}
