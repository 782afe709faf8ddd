//! JSON-RPC and MCP vocabulary.

use mcprove_base::{
    json::{self, object},
    numbers,
};
use serde_json::{Value, json};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const RESOURCE_NOT_FOUND: i64 = -32002;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
pub const URL_ELICITATION_REQUIRED: i64 = -32042;

pub const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const META_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const META_CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const META_SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const META_LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const META_SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
/// Ours, and never sent: see [`parse_requests`].
pub const META_EXACT_ARGUMENTS: &str = "mcprove/exactArguments";

pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
pub const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

pub fn parse_log_level(name: &str) -> Result<String, String> {
    LOG_LEVELS
        .contains(&name)
        .then(|| name.to_owned())
        .ok_or_else(|| format!("the log levels are {}", LOG_LEVELS.join(", ")))
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    object([
        ("jsonrpc", "2.0".into()),
        ("id", id.into()),
        ("method", method.into()),
        ("params", params),
    ])
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn success(id: &Value, result: Value) -> Value {
    object([
        ("jsonrpc", "2.0".into()),
        ("id", id.clone()),
        ("result", result),
    ])
}

pub fn failure(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// A frame is one message, or a batch of them.
pub fn messages_in(frame: &Value) -> &[Value] {
    frame
        .as_array()
        .map_or(std::slice::from_ref(frame), Vec::as_slice)
}

/// Parses a client's frame. Parsing rounds an integer of over 64 bits, so a call that has one also
/// gets its arguments in `_meta` with all their digits, by which it can be told from other calls.
pub fn parse_requests(text: &str, max_depth: usize) -> Result<Value, json::ParseError> {
    let mut frame = json::parse(text, max_depth)?;
    if !numbers::may_be_rounded(&frame) {
        return Ok(frame);
    }
    let exact = json::parse(&numbers::spell_out(text), max_depth).unwrap_or_default();
    let messages = match &mut frame {
        Value::Array(batch) => batch.as_mut_slice(),
        message => std::slice::from_mut(message),
    };
    for (message, exact) in messages.iter_mut().zip(messages_in(&exact)) {
        let (params, arguments) = (&message["params"], &exact["params"]["arguments"]);
        let has_room = params["_meta"].is_object() || params["_meta"].is_null();
        if has_room && params.is_object() && params["arguments"] != *arguments {
            message["params"]["_meta"][META_EXACT_ARGUMENTS] = arguments.clone();
        }
    }
    Ok(frame)
}

/// Lenient on purpose: an answer with neither `result` nor `error` is still somebody's answer.
pub fn is_response(message: &Value) -> bool {
    let has = |key| json::find(message, key).is_some();
    has("result") || has("error") || (has("id") && !has("method"))
}

pub fn is_request(message: &Value) -> bool {
    !is_response(message) && json::find(message, "id").is_some()
}

/// The `error` member, unless it is the `null` that some servers send beside a result.
pub fn error_of(reply: &Value) -> Option<&Value> {
    json::find(reply, "error").filter(|error| !error.is_null())
}

/// `-32602 "Unknown tool"`.
pub fn describe_error(error: &Value) -> String {
    format!(
        "{} {}",
        error["code"],
        mcprove_base::text::quote(error["message"].as_str().unwrap_or_default())
    )
}

/// The `params` member that names what a request acts on.
pub fn name_member(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        _ => None,
    }
}

/// The client capability that a request from the server depends on.
pub fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        "sampling/createMessage" => Some("sampling"),
        "elicitation/create" => Some("elicitation"),
        "roots/list" => Some("roots"),
        _ => None,
    }
}

pub fn is_input_required(result: &Value) -> bool {
    result["resultType"] == "input_required"
}

/// The text blocks of a tool result; its structured content if it has none.
pub fn result_text(result: &Value) -> String {
    let blocks = json::items(&result["content"])
        .iter()
        .filter(|block| block["type"] == "text");
    let texts: Vec<&str> = blocks.filter_map(|block| block["text"].as_str()).collect();
    match result.get("structuredContent") {
        Some(structured) if texts.is_empty() => structured.to_string(),
        _ => texts.join("\n"),
    }
}

/// Whether an error says that `initialize` must come first.
pub fn demands_handshake(error: &Value) -> bool {
    static SAID: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let said = r"(?i)^\W*initialize\W* (?:is )?required|(?:server|session) (?:is )?not initiali[sz]ed|before initiali[sz]|during session initiali[sz]ation";
        regex::Regex::new(said).expect("a valid pattern")
    });
    SAID.is_match(json::text(&error["message"]))
}
