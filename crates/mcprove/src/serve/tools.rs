//! The tools' definitions.

use mcprove_model::Gate;
use serde_json::{Value, json};

/// `may_write` is whether `allow` in `mcprove.yaml` lets a check call tools that are not read-only.
pub fn definitions(may_write: bool) -> Vec<Value> {
    let text = |description: &str| json!({"type": "string", "description": description, "minLength": 1, "maxLength": 4096});
    let server = text(
        "An allowed server: its name, its URL, or its whole command line. Leave it out for the default.",
    );
    let path = |what: &str| json!({"path": text(&format!("{what}, inside an allowed folder."))});
    let reads = json!({"readOnlyHint": true, "openWorldHint": false});
    let starts = |destroys| json!({"readOnlyHint": false, "destructiveHint": destroys, "idempotentHint": false, "openWorldHint": true});
    let tool = |name: &str,
                description: &str,
                properties: Value,
                required: &[&str],
                annotations: &Value| {
        let input = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let output = output_schema(name);
        json!({"name": name, "description": description, "inputSchema": input, "outputSchema": output, "annotations": annotations})
    };
    let gates = json!({
        "type": "array", "items": {"type": "integer", "enum": Gate::FOR_SERVERS}, "minItems": 1, "maxItems": 5,
        "description": "1 protocol, 2 security, 3 behaviour, 9 resources, 10 prompts. All by default.",
    });
    let mode = json!({"type": "string", "enum": ["lenient", "strict"], "description": "strict stops at the first gate that fails."});
    let profile = json!({"type": "string", "enum": ["agent-skills", "claude-code"], "description": "Whose rules apply. Detected by default."});
    let offset = json!({"type": "integer", "minimum": 0, "maximum": 1_000_000, "description": "The `next_offset` of the last page."});
    let gate = json!({"type": "integer", "enum": [1, 2, 3, 4, 6, 7, 8, 9, 10], "description": "Only the rules of this gate."});
    vec![
        tool(
            "validate_mcp_server",
            "Start or reach an MCP server, and audit it for protocol faults, crashes and security holes. It calls the \
             server's read-only tools, and takes from seconds to minutes. Returns a verdict, and findings with fixes.",
            json!({"server": server, "gates": gates, "mode": mode}),
            &[],
            &starts(may_write),
        ),
        tool(
            "validate_skill",
            "Check an Agent Skill, or a folder of skills, against the format's rules. Returns findings with a file, a line and a fix.",
            json!({"path": path("A SKILL.md, a folder or an archive")["path"], "profile": profile}),
            &["path"],
            &reads,
        ),
        tool(
            "validate_extension",
            "Check an MCP bundle, a Claude Code plugin or a client's mcpServers file. Returns findings with a file, a line and a fix.",
            path("A manifest, a folder or an .mcpb archive"),
            &["path"],
            &reads,
        ),
        tool(
            "validate_package",
            "Check an npm, Python or Cargo package and its server.json before publishing. Returns findings with a file, a line and a fix.",
            path("A manifest, a folder or an archive"),
            &["path"],
            &reads,
        ),
        tool(
            "run_tests",
            "Run a YAML test suite against an MCP server. The suite's calls are made as written, so they may change or \
             delete the server's data. Returns a verdict, and each failed test with what was expected.",
            json!({
                "suite": text("A YAML file or a folder of them, inside an allowed folder."),
                "server": text("An allowed server to use in place of the one that the suite names."),
                "fixture": text("A folder, inside an allowed one, that the server gets a copy of."),
                "filter": text("Only tests whose name or file contains this."),
            }),
            &["suite"],
            &starts(true),
        ),
        tool(
            "describe_server",
            "Explore an MCP server in order to write tests for it. Returns its definitions, calls that work with their \
             real answers, and the syntax of tests. Without `tools` it starts the server anew, and may take a minute.",
            json!({"server": server, "tools": {
                "type": "array", "items": text("A tool's name."), "maxItems": 20,
                "description": "The tools to describe in full. The first few by default.",
            }}),
            &[],
            &starts(may_write),
        ),
        tool(
            "call_tool",
            "Call one tool of an MCP server in a sandbox, and see its answer. State is kept between calls, and thrown \
             away in the end. With no sandbox, only the tools that the user has allowed are called.",
            json!({
                "tool": text("The tool's name."),
                "arguments": {"type": "object", "description": "The tool's arguments."},
                "server": server,
            }),
            &["tool"],
            &starts(may_write),
        ),
        tool(
            "try_tests",
            "Run tests that you wrote, each on a fresh server in a sandbox, and save them if asked. Returns how many \
             passed, and the calls and answers of the others. describe_server gives the syntax.",
            json!({
                "tests": {"type": "string", "minLength": 1, "maxLength": 500_000, "description": "YAML: one test, or a list of them."},
                "save_as": text("A new .yaml file inside an allowed folder, such as mcp-tests/notes.yaml."),
                "server": server,
            }),
            &["tests"],
            &starts(may_write),
        ),
        tool(
            "get_report",
            "Get more of an earlier result: every finding, info included, with its evidence, a page at a time. The last 20 results are kept.",
            json!({"report_id": text("From an earlier result. The latest by default."), "offset": offset}),
            &[],
            &reads,
        ),
        tool(
            "list_validators",
            "List the rules that mcprove checks, or explain one with its fix.",
            json!({"gate": gate, "rule": text("A rule's id, as in a finding, to have it explained.")}),
            &[],
            &reads,
        ),
    ]
}

fn list_of(properties: Value) -> Value {
    json!({"type": "array", "items": {"type": "object", "properties": properties}})
}

fn output_schema(tool: &str) -> Value {
    let (text, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
    let texts = json!({"type": "array", "items": text});
    let properties = match tool {
        "list_validators" => return rules_schema(),
        "describe_server" => {
            json!({"brief": {"type": "object"}, "other_tools": texts, "syntax": text, "sandboxed": flag})
        }
        "call_tool" => {
            json!({"answer": text, "refused": flag, "effects": {"type": "array"}, "sandboxed": flag})
        }
        "try_tests" => json!({
            "passed": {"type": "integer"},
            "others": list_of(json!({"name": text, "status": {"type": "string", "enum": ["failed", "cannot_fail", "not_run"]}, "why": text, "calls": texts})),
            "saved": text,
            "not_saved": text,
            "sandboxed": flag,
        }),
        _ => return result_schema(),
    };
    json!({"type": "object", "properties": properties, "required": ["sandboxed"]})
}

fn result_schema() -> Value {
    let (text, texts) = (
        json!({"type": "string"}),
        json!({"type": "array", "items": {"type": "string"}}),
    );
    json!({
        "type": "object",
        "properties": {
            "report_id": text,
            "verdict": {"type": "string", "enum": ["passed", "failed", "untested"]},
            "summary": text,
            "findings": list_of(json!({"rule": text, "severity": text, "subject": text, "location": text, "message": text, "remedy": text, "evidence": texts})),
            "failed_tests": list_of(json!({"name": text, "failures": texts})),
            "not_checked": texts,
            "next_offset": {"type": "integer", "description": "There is more: pass this to get_report."},
        },
        "required": ["report_id", "verdict", "summary", "findings"],
    })
}

fn rules_schema() -> Value {
    let text = json!({"type": "string"});
    let rule = json!({"id": text, "gate": {"type": "integer"}, "severity": text, "explanation": text, "remedy": text});
    json!({"type": "object", "properties": {"rules": list_of(rule)}, "required": ["rules"]})
}
