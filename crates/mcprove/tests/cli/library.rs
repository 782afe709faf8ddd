use std::time::Duration;

use mcprove::{ErrorKind, Format, Server, Severity, Status, Suite, Tests, json};

use crate::support::{MCPROVE, Project};

fn demo() -> Server {
    Server::command(MCPROVE, ["demo-server"])
}

#[tokio::test]
async fn a_client_calls_asserts_and_gives_typed_errors() {
    let client = demo().connect().await.unwrap();
    assert_eq!(client.tools().await.unwrap().len(), 3);
    let answer = client
        .call("read_note", json!({"name": "shopping"}))
        .await
        .unwrap();
    assert!(
        answer
            .assert("it is timed", |it| it.duration() > Duration::ZERO
                && it.text().starts_with("Milk"))
            .is_ok()
    );
    let wrong = answer
        .assert("it is about tea", |it| it.text().contains("tea"))
        .unwrap_err();
    assert!(wrong.code() == "ASSERTION_FAILED" && wrong.to_string().contains("Milk"));
    assert_eq!(
        client
            .call("nothing", json!({}))
            .await
            .unwrap_err()
            .rpc_code(),
        Some(-32602)
    );
    assert_eq!(
        client
            .call("read_note", json!({"name": ""}))
            .await
            .unwrap_err()
            .code(),
        "CONNECTION_ERROR"
    );
    assert_eq!(Server::url("ftp://x").unwrap_err().code(), "INVALID_CONFIG");
    // The demo may answer before even a timer of zero has fired.
    assert_eq!(
        Server::command("sleep", ["5"])
            .start_timeout(Duration::ZERO)
            .connect()
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Timeout
    );
}

#[tokio::test]
async fn tests_in_rust_make_a_report_and_outlive_a_crash() {
    let report = Tests::new(&demo())
        .tool("crashes", "read_note", json!({"name": ""}), |_| true)
        .custom("counts", async |client| {
            client
                .call("count_words", json!({"name": "ideas"}))
                .await?
                .assert("six", |it| it.json()["words"] == "6")
                .map(drop)
        })
        .run()
        .await;
    assert_eq!(
        report
            .cases()
            .iter()
            .map(|case| case.status)
            .collect::<Vec<_>>(),
        [Status::Fail, Status::Pass]
    );
    assert!(report.exit_code() == 1 && report.render(Format::Junit).contains("failures=\"1\""));
}

#[tokio::test]
async fn a_check_and_a_suite_can_be_run() {
    let report = demo().check().await;
    assert_eq!(
        (
            report.passed(),
            report.findings()[0].rule.as_str(),
            report.findings()[0].severity
        ),
        (false, "crash", Severity::Error)
    );
    let project = Project::new();
    project.write("t.yaml", "assert: {tool: count_words, args: {name: ideas}}");
    let report = Suite::new(project.path("t.yaml"))
        .server(&demo())
        .run()
        .await
        .unwrap();
    assert!(report.passed() && !report.strict().passed());
    assert_eq!(
        Suite::new(project.path("none.yaml"))
            .run()
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Config
    );
}

#[tokio::test]
async fn each_identity_has_a_connection_of_its_own() {
    let server = demo()
        .identity_env("ann", "ACCOUNT", "ann")
        .identity_env("ben", "ACCOUNT", "ben");
    let ann = server.connect().await.unwrap();
    let ben = ann.as_user("ben").await.unwrap();
    assert_eq!(ben.tools().await.unwrap().len(), 3);
    let unknown = ann.as_user("bob").await.unwrap_err();
    assert!(unknown.to_string().contains("no identity"));
    ann.close().await;
    assert!(ben.tools().await.is_err());
}
