use crate::support::Project;

const READ: &str = "- assert: {tool: list_notes, expect: {structured: {total: 1}}}\n";
const WRITE: &str = "- assert: {tool: add_note, args: {text: x}, expect: {structured: {id: 1}}}\n";

#[test]
fn readers_share_a_process_and_writers_get_their_own() {
    let project = Project::with_tests(&[READ, WRITE, READ, WRITE, READ].concat());
    project.run("test t.yaml").exits(0);
    assert_eq!(project.take_starts(), 3);
    project.run("test t.yaml --isolate --jobs 2").exits(0);
    assert_eq!(project.take_starts(), 5);
    project.run("test t.yaml --reuse-server").exits(1);
    assert_eq!(project.take_starts(), 1);
}

#[test]
fn a_failure_on_the_shared_process_is_tried_again_on_a_fresh_one() {
    let project = Project::with_tests(
        &"- assert: {tool: visits, expect: {structured: {visits: 1}}}\n".repeat(2),
    );
    project
        .run("test t.yaml")
        .exits(0)
        .says("passed on a fresh one");
    let run = project.run("test t.yaml --strict --format json").exits(1);
    assert_eq!(run.column("findings", "rule"), ["unsteady-test"]);
    project.run("test t.yaml --strict --isolate").exits(0);
}

#[test]
fn a_crash_shows_stderr_and_spoils_no_later_test() {
    let project =
        Project::with_tests(&["- assert: {tool: misbehave, args: {how: crash}}\n", READ].concat());
    let run = project
        .run("test t.yaml --reuse-server --format json")
        .exits(1)
        .says("out of ink");
    assert_eq!(run.column("cases", "status"), ["fail", "pass"]);
}

#[test]
fn each_writer_gets_a_copy_of_the_fixture() {
    let project = Project::with_tests(
        "
- assert:
    tool: write_file
    args: {path: '{{fixture}}/a.txt', text: new}
    expect: {file_contains: {'{{fixture}}/a.txt': new}, file_unchanged: ['{{fixture}}/b.txt'], file_not_exists: ['{{fixture}}/c']}
- assert: {tool: visits, expect: {file_not_contains: {'{{fixture}}/a.txt': new}}}
- assert: {tool: write_file, args: {path: '{{fixture}}/b.txt', text: new}, expect: {file_unchanged: ['{{fixture}}/b.txt']}}",
    );
    project.write("data/a.txt", "old");
    project.write("data/b.txt", "old");
    assert_eq!(
        project
            .run("test t.yaml --fixture data --format json")
            .column("cases", "status"),
        ["pass", "pass", "fail"]
    );
    assert_eq!(project.read("data/a.txt"), "old");
    project.run("test t.yaml").exits(2).says("no --fixture");
    project
        .run("test t.yaml --fixture nowhere")
        .exits(2)
        .says("does not exist");
}

#[test]
fn trials_and_revisions_repeat_each_test() {
    let project =
        Project::with_tests("- assert: {tool: visits, expect: {structured: {visits: 1}}}");
    project
        .run("test t.yaml --trials 3 --reuse-server")
        .exits(1)
        .says("pass@3 100%, pass^3 0%");
    project.run("test t.yaml --trials 0").exits(2);
    let run = project
        .run("test t.yaml --protocol all --format json")
        .exits(0);
    assert_eq!(
        run.column("cases", "status"),
        ["skip", "skip", "pass", "pass", "skip"]
    );
    assert_eq!(
        run.json()["differences"][0]["outcomes"]
            .as_object()
            .unwrap()
            .len(),
        2,
        "each process has its own id"
    );
}

#[test]
fn a_server_that_is_started_early_is_fresh_and_none_is_wasted() {
    let project = Project::with_tests(&[WRITE, READ, WRITE, WRITE, READ, WRITE].concat());
    project.write("data/a.txt", "old");
    project.run("test t.yaml --fixture data").exits(0);
    assert_eq!(project.take_starts(), 5);
}

#[test]
fn a_server_that_cannot_run_twice_passes_although_it_has_a_fixture() {
    let project = Project::with_tests(&[READ, WRITE, WRITE, READ, WRITE].concat());
    project.write("data/a.txt", "old");
    project
        .run("test t.yaml --fixture data -- NOTES one-at-a-time")
        .exits(0);
}
