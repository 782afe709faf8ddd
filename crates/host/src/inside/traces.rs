//! Finds programming errors in the stack traces that a server prints.

use std::sync::LazyLock;

use mcprove_base::text;
use mcprove_model::inside::Raised;
use regex::{Captures, Regex};

/// One for each language. Each names the error's `kind` and `message`, and its `file` and `line`.
const TRACES: [&str; 7] = [
    // Python
    r#"File "(?<file>[^"\n]+)", line (?<line>[0-9]+), in .*\n(?:    .*\n)*(?<kind>(?:Type|Attribute|Name|UnboundLocal|Key|Index|ZeroDivision)Error): (?<message>.*)"#,
    // JavaScript
    r"(?<kind>TypeError|ReferenceError): (?<message>.*)\n\s+at (?:.* \()?(?:file://)?(?<file>/[^():\n]+):(?<line>[0-9]+)",
    // Go, where the frames of a recovery come before those of the panic
    r"(?<kind>runtime error): (?<message>.*)(?:(?s:.*?)\npanic\(.*\n\t.*\n|(?s:.*?)\[running\]:\n)(?:runtime\..*\n\t.*\n)*.*\n\t(?<file>\S+\.go):(?<line>[0-9]+)",
    // Java and Kotlin
    r"(?<kind>(?:NullPointer|ClassCast|[A-Za-z]*IndexOutOfBounds)Exception)(?:: (?<message>.*))?\r?\n(?:\s+at java\..*\n)*\s+at .*\((?<file>[^:()\n]+):(?<line>[0-9]+)\)",
    // .NET
    r"(?<kind>(?:NullReference|IndexOutOfRange|InvalidCast|KeyNotFound)Exception): (?<message>.*)\n(?:\s+at .*\n)*?\s+at .* in (?<file>.+):line (?<line>[0-9]+)",
    // Rust
    r"(?<kind>panic)ked at (?<file>\S+\.rs):(?<line>[0-9]+):[0-9]+:\n(?<message>.*)",
    // Ruby
    r"(?<file>\S+\.rb):(?<line>[0-9]+):in .*?: (?<message>.*) \((?<kind>NoMethodError|NameError|TypeError)\)",
];

/// Leaves out what a dependency raised, and what a `raise` statement did.
pub fn raised_in_traces(printed: &str) -> Vec<Raised> {
    static PATTERNS: LazyLock<[Regex; TRACES.len()]> =
        LazyLock::new(|| TRACES.map(|it| Regex::new(it).expect("a valid pattern")));
    // Most servers print no trace, and are spared the compiling.
    if !["Error", "Exception", "panic"]
        .iter()
        .any(|it| printed.contains(it))
    {
        return Vec::new();
    }
    let is_own_slip =
        |trace: &Captures| !super::is_installed(&trace["file"]) && !trace[0].contains("    raise ");
    let raised = |trace: Captures| Raised {
        kind: trace["kind"].to_owned(),
        message: text::clip(
            trace.name("message").map_or("", |it| it.as_str().trim()),
            300,
        ),
        file: super::shown(&trace["file"]),
        line: trace["line"].parse().unwrap_or(1),
    };
    let traces = PATTERNS.iter().flat_map(|it| it.captures_iter(printed));
    traces.filter(is_own_slip).map(raised).collect()
}

#[test]
fn each_language_gives_the_place_in_the_servers_code() {
    for (printed, expected) in [
        (
            "Traceback (most recent call last):\n  File \"/a/mini.py\", line 3, in call\n    run()\n  \
             File \"/a/orders.py\", line 7, in run\n    o[\"x\"]\n    ~^^^\nTypeError: not subscriptable\n",
            "TypeError: not subscriptable at /a/orders.py:7",
        ),
        (
            "failed TypeError: o.f is not a function\n    at run (file:///a/orders.js:7:3)\n",
            "TypeError: o.f is not a function at /a/orders.js:7",
        ),
        (
            "recovered: runtime error: index out of range [0]\ngoroutine 6 [running]:\n\
             runtime/debug.Stack()\n\t/go/stack.go:26 +0x5e\npanic({0x1})\n\t/go/panic.go:79 +0x1\n\
             main.first(...)\n\t/a/orders.go:7 +0x1\n",
            "runtime error: index out of range [0] at /a/orders.go:7",
        ),
        (
            "java.lang.NullPointerException\n\tat java.base/java.util.Objects.need(Objects.java:9)\n\
             \tat shop.Orders.get(Orders.java:7)\n",
            "NullPointerException at Orders.java:7",
        ),
        (
            "System.NullReferenceException: Not set.\n   at Shop.Get() in /a/Orders.cs:line 7\n",
            "NullReferenceException: Not set. at /a/Orders.cs:7",
        ),
        (
            "thread 'main' panicked at src/orders.rs:7:5:\nno first item\n",
            "panic: no first item at src/orders.rs:7",
        ),
        (
            "/a/orders.rb:7:in 'get': undefined method 'id' for nil (NoMethodError)\n",
            "NoMethodError: undefined method 'id' for nil at /a/orders.rb:7",
        ),
        (
            "  File \"/a/orders.py\", line 7, in run\n    raise TypeError(\"no\")\nTypeError: no\n",
            "",
        ),
    ] {
        let found = raised_in_traces(printed);
        let told = found
            .iter()
            .map(|it| format!("{it} at {}:{}", it.file, it.line));
        assert_eq!(told.collect::<String>(), expected);
    }
}
