use serde_json::json;

use super::*;

fn result(said: &str) -> Value {
    json!({"content": [{"type": "text", "text": said}]})
}

fn assert_all(expected: Reading, texts: &[&str]) {
    let is_misread = |said: &&&str| Reading::of_result(&result(said)) != expected;
    let misread: Vec<_> = texts.iter().filter(is_misread).collect();
    assert!(misread.is_empty(), "not {expected:?}: {misread:#?}");
}

#[test]
fn an_error_dressed_as_a_success_is_a_refusal() {
    assert_all(
        Reading::Refusal,
        &[
            r#"{"result": "error", "reason": "Hash mismatch", "file_hash": "ab", "hint": "Read"}"#,
            r#"{"/tmp/a.txt": {"result": "error", "reason": "Hash mismatch", "hash": null}}"#,
            r#"{"error": "Down", "error_type": "X", "hint": "Go", "retryable": false, "pool": "a"}"#,
            r#"{"error": {"code": 7}}"#,
            r#"{"error": "没有这个任务", "task_id": "7"}"#,
            r#"{"status": "not_found", "id": "7"}"#,
            r#"{"status": "error", "id": "7", "message": "Nope"}"#,
            r#"{"success": false, "message": "Nope", "id": 7, "title": "a", "body": "b"}"#,
            r#"{"ok": false}"#,
            r#"{"statusCode": 404, "message": "Nope"}"#,
            r#"{"data": null, "errors": [{"message": "Nope"}]}"#,
            r#"{"detail": "Note 7 not found"}"#,
            r#"[{"error": "Nope"}]"#,
            "not_found",
            "Error: no",
            "错误：任务不存在",
            "更新任务失败，请重试",
            "Ошибка: нет доступа",
            "❌ Tehtävää ei ole",
            "✗ project must be given",
            &format!("Task '7' not found. There are: {}", "task, ".repeat(900)),
            &format!("Error: no\n{}", "  at frame\n".repeat(900)),
        ],
    );
    let structured = json!({"content": [{"type": "text", "text": "Done."}],
        "structuredContent": {"success": false}});
    assert!(!is_real(&structured));
}

#[test]
fn a_record_that_tells_of_a_failure_is_real() {
    assert_all(
        Reading::Real,
        &[
            r#"{"id": 7, "status": "failed"}"#,
            r#"{"job_id": 7, "status": "failed", "error": "File not found"}"#,
            r#"{"job": {"id": 7, "status": "failed", "message": "Failed to compile"}}"#,
            r#"{"name": "web", "state": "error", "restarts": 3}"#,
            r#"{"id": 7, "title": "Error: rate limit exceeded", "body": "not found"}"#,
            r#"{"id": 7, "name": "build", "success": false, "seconds": 3}"#,
            r#"{"level": "error", "message": "Failed to bind", "host": "a"}"#,
            r#"{"error": null, "items": []}"#,
            r#"{"errcode": 0, "errmsg": "ok"}"#,
            r#"{"estimate": 4.2, "error": 0.03}"#,
            r#"{"valid": false, "errors": ["Too short"]}"#,
            r#"{"status": 404, "url": "http://localhost/a"}"#,
            r#"{"text": "Error: no"}"#,
            r#"["error"]"#,
            "[]",
            "",
            "Created the note 'Page not found'",
            "Error budget: 99.9%",
            "Failed jobs: 0",
            "成功 3 个，失败 0 个",
            "# Error handling\n\nReturn a result.\n\nDo not panic.",
            "The rate limit is 60 a minute.",
        ],
    );
}

#[test]
fn a_rate_limit_is_busy_however_it_is_sent() {
    assert_all(
        Reading::Busy,
        &[
            "Rate limit exceeded. Try again in 5s.",
            "Error: 429 Too Many Requests",
            r#"{"error": "rate_limited"}"#,
            r#"{"ok": false, "retry_after": 3}"#,
        ],
    );
    for (error, expected) in [
        (
            json!({"message": "Global rate limit exceeded"}),
            Reading::Busy,
        ),
        (json!({"code": 429, "message": "Later"}), Reading::Busy),
        (json!({"data": {"retryAfterMs": 20}}), Reading::Busy),
        (
            json!({"message": "rate_limit must be a number"}),
            Reading::Refusal,
        ),
        (json!({"message": "Too many open files"}), Reading::Refusal),
        (
            json!({"message": "No order 429. Try again."}),
            Reading::Refusal,
        ),
    ] {
        assert_eq!(Reading::of_error(&error), expected, "{error}");
    }
}

#[test]
fn only_a_plain_error_is_held_against_the_server() {
    assert!(reads_as_error("Error: no"));
    assert!(reads_as_error(r#"{"error": "no"}"#));
    assert!(!reads_as_error("Note 7 not found"));
    assert!(!reads_as_error(r#"{"ok": false}"#));
}
