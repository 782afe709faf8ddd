//! What users have stored must open in every later build. The samples in `tests/formats` are never edited: a new
//! version of a format gets a folder and tests of its own.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
};

use serde_json::Value;

use crate::support::{Project, Run};

const SNAPSHOT: &str = "__snapshots__/suite/greets-ce4f34.snap";
const CONVERSATION: &str = "__conversations__/adds-a-note-0308db.json";

fn version_1() -> Project {
    let (project, samples) = (
        Project::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1"),
    );
    let files = fs::read_dir(&samples)
        .unwrap()
        .map(|entry| entry.unwrap())
        .filter(|entry| entry.path().is_file());
    for name in files
        .map(|entry| entry.file_name().into_string().unwrap())
        .chain([SNAPSHOT.into()])
    {
        project.write(&name, fs::read(samples.join(&name)).unwrap());
    }
    project
}

/// Later versions may add members, but must keep each that was there.
#[track_caller]
fn assert_keeps(saved: &Value, opened: &Value, place: &str) {
    match (saved, opened) {
        (Value::Object(members), _) => members.iter().for_each(|(key, member)| {
            assert_keeps(member, &opened[key], &format!("{place}/{key}"))
        }),
        (Value::Array(items), Value::Array(now)) if items.len() == now.len() => items
            .iter()
            .zip(now)
            .for_each(|(item, now)| assert_keeps(item, now, place)),
        _ => assert_eq!(saved, opened, "{place}"),
    }
}

#[test]
fn reports_open_whole() {
    let project = version_1();
    for (file, code) in [
        ("check-report.json", 1),
        ("test-report.json", 1),
        ("bench-report.json", 0),
    ] {
        let mut saved: Value = serde_json::from_str(&project.read(file)).unwrap();
        // `report` compares with the baseline that it is given, not with an earlier run's.
        saved.as_object_mut().unwrap().remove("baseline");
        assert_keeps(
            &saved,
            &project
                .run(&format!("report {file} --format json"))
                .exits(code)
                .json(),
            file,
        );
    }
}

#[test]
fn the_largest_counts_in_a_report_do_not_overflow() {
    let project = version_1();
    for (file, pointer) in [
        ("check", "/findings/0/count"),
        ("test", "/mutation/caught"),
        ("bench", "/load/validated"),
    ] {
        let mut saved: Value =
            serde_json::from_str(&project.read(&format!("{file}-report.json"))).unwrap();
        *saved.pointer_mut(pointer).unwrap() = u64::MAX.into();
        project.write("r.json", saved.to_string());
        let merged =
            project.run("report r.json r.json --format json --report r.html --report r.txt");
        assert_eq!(
            merged.json().pointer(pointer),
            Some(&u64::MAX.into()),
            "{}",
            merged.stderr
        );
    }
}

#[test]
fn a_suite_runs_against_its_snapshot_and_baseline() {
    let project = version_1();
    let line = "test suite.yaml --baseline baseline.json --fail-on-regression --server NOTES";
    project.run(line).exits(0).says("2 tests passed");
    project
        .run(&format!("{line} --env PREFIX=x"))
        .exits(1)
        .says("-  text: héllo")
        .says("greets: passed, now fails");
}

#[test]
fn a_baseline_still_knows_its_findings() {
    let project = version_1();
    project
        .run("check --demo --baseline check-baseline.json --fail-on-regression")
        .exits(0);
    project
        .run("check --demo --baseline baseline.json --fail-on-regression")
        .exits(1)
        .says("2 new errors");
}

#[test]
fn a_transcript_is_judged_and_replayed() {
    let project = version_1();
    assert_eq!(
        project
            .run("check transcript.jsonl --format json")
            .exits(0)
            .column("servers", "name"),
        ["notes"]
    );
    assert_eq!(
        project
            .run("call echo text=héllo -- MCPROVE mock transcript.jsonl --strict")
            .exits(0)
            .stdout,
        "héllo\n"
    );
}

#[test]
fn a_review_still_stands() {
    version_1()
        .run("check contract.yaml --gates 5 --db-dir .")
        .exits(1)
        .says("rejected by Reviewer: Needs a time zone.");
}

#[test]
fn a_stored_token_is_used() {
    let project = version_1();
    let mut mock =
        project.command("mock contract.yaml --port 0 --require-token sample-access-token");
    let (mut mock, mut url) = (mock.stdout(Stdio::piped()).spawn().unwrap(), String::new());
    BufReader::new(mock.stdout.take().unwrap())
        .read_line(&mut url)
        .unwrap();
    let origin = url.trim().trim_end_matches("/mcp");
    project.write(
        "moved.json",
        project
            .read("tokens.json")
            .replace("http://127.0.0.1:3000", origin),
    );
    let call = |store| {
        Run::of(
            project
                .command(&format!("call hours {url}"))
                .env("MCPROVE_TOKEN_STORE", store),
        )
    };
    let (with_token, without) = (call("moved.json"), call("tokens.json"));
    mock.kill().and_then(|()| mock.wait()).unwrap();
    with_token.exits(0).says("nine to five");
    without.exits(3);
}

#[test]
fn a_newer_version_is_refused_by_name_and_left_as_it_is() {
    let test = "test suite.yaml --server NOTES";
    for (file, key, line, name) in [
        (
            "transcript.jsonl",
            "\"mcprove_transcript\":",
            "mock transcript.jsonl",
            "transcript format 91",
        ),
        (
            "transcript.jsonl",
            "\"mcprove_transcript\":",
            "record -o transcript.jsonl -- NOTES",
            "transcript format 91",
        ),
        (
            "check-report.json",
            "\"schema_version\": ",
            "report check-report.json",
            "report format 91",
        ),
        (
            "baseline.json",
            "\"schema_version\": ",
            &format!("{test} --baseline baseline.json"),
            "report format 91",
        ),
        (
            "baseline.json",
            "\"schema_version\": ",
            &format!("{test} --save-baseline baseline.json"),
            "report format 91",
        ),
        (
            SNAPSHOT,
            "mcprove_snapshot: ",
            &format!("{test} --update-snapshots"),
            "snapshot format 91",
        ),
        (
            "map.yaml",
            "mcprove_map: ",
            "map --map map.yaml -- NOTES",
            "map format 91",
        ),
        (
            "tokens.json",
            "\"mcprove_tokens\": ",
            "login http://127.0.0.1:3000/mcp --forget",
            "tokens.json: format 91",
        ),
    ] {
        let project = version_1();
        let newer = project.read(file).replacen(key, &format!("{key}9"), 1);
        project.write(file, &newer);
        let run = Run::of(
            project
                .command(line)
                .env("MCPROVE_TOKEN_STORE", "tokens.json"),
        )
        .says(&format!("{name} is newer"));
        assert!(run.code != 0 && project.read(file) == newer, "{line}");
    }
    let project = version_1();
    let mut database = fs::read(project.path("reviews.db")).unwrap();
    const USER_VERSION_LOW_BYTE: usize = 63;
    database[USER_VERSION_LOW_BYTE] = 91;
    project.write("reviews.db", &database);
    project
        .run("check contract.yaml --gates 5 --db-dir .")
        .exits(2)
        .says("review database format 91 is newer");
    assert!(fs::read(project.path("reviews.db")).unwrap() == database);
}

#[test]
fn a_recorded_conversation_is_replayed_and_a_newer_one_is_refused() {
    let project = version_1();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/formats/v1")
        .join(CONVERSATION);
    let sample = fs::read_to_string(sample).unwrap();
    let test = "test eval.yaml --sandbox=off --allow add_note -- NOTES";
    project.write(CONVERSATION, &sample);
    project.run(test).exits(0).says("(replay)");
    assert_eq!(project.read("calls"), "add_note\nlist_notes\n");
    let key = "\"mcprove_conversations\": ";
    project.write(CONVERSATION, sample.replace(key, &format!("{key}9")));
    project.run(test).exits(2).says("newer");
}
