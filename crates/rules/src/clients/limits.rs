//! The known limits of clients and of the model APIs behind them. Each has its source, and none is a guess.
//!
//! A client puts the server's name before a tool's. The user chooses that name, so lengths here assume one letter.

use mcprove_model::client::{
    Client::{self, *},
    Consequence::{self, *},
};

use super::Bound::{self, *};

pub struct Limit {
    pub client: Client,
    pub by: &'static str,
    pub effect: Consequence,
    pub bound: Bound,
    pub source: &'static str,
    /// Of the source, or of the day on which it was read if it has none.
    pub date: &'static str,
}

const fn limit(
    client: Client,
    by: &'static str,
    effect: Consequence,
    bound: Bound,
    (source, date): Source,
) -> Limit {
    Limit {
        client,
        by,
        effect,
        bound,
        source,
        date,
    }
}

type Source = (&'static str, &'static str);

const CLAUDE_CODE_DOCS: Source = ("https://code.claude.com/docs/en/mcp", "2026-12-29");
const OPENAI_FUNCTIONS: Source = (
    "https://github.com/openai/openai-python/blob/e43b422/src/openai/types/shared_params/function_definition.py",
    "2026-08-21",
);
const VSCODE_NAMES: Source = (
    "https://github.com/microsoft/vscode/blob/0052d689f910e056718b44fdecc7a5e1ad2c3b66/src/vs/workbench/contrib/mcp/common/mcpServer.ts",
    "2026-12-29",
);
const VSCODE_SCHEMAS: Source = (
    "https://github.com/microsoft/vscode-copilot-chat/blob/1700547f76f4a154cb27130be5b522fb27906648/src/extension/tools/common/toolSchemaNormalizer.ts",
    "2026-12-29",
);
const GEMINI_CLI_NAMES: Source = (
    "https://github.com/google-gemini/gemini-cli/blob/5411f11/packages/core/src/tools/mcp-tool.ts",
    "2026-08-21",
);

const ANTHROPIC: &str = "the Anthropic API";
const OPENAI: &str = "the OpenAI API";
/// Gemini CLI sends its schemas in another field, which has none of these limits that is known.
const GEMINI_SCHEMAS: &str = "the Gemini API's `parameters`";

#[rustfmt::skip]
pub const LIMITS: &[Limit] = &[
    limit(Claude, ANTHROPIC, Refuses, NameCharacters("_-"), ("https://github.com/github/copilot-cli/issues/1879", "2026-03-06")),
    limit(Claude, "Claude Code", Refuses, NameLength(120), CLAUDE_CODE_DOCS),
    limit(Claude, "Claude Code", Cuts, DescriptionLength(4_096), CLAUDE_CODE_DOCS),
    limit(Claude, "Claude Code", Cuts, AtTopLevel(&["anyOf", "oneOf", "allOf"]), CLAUDE_CODE_DOCS),
    limit(Claude, ANTHROPIC, Refuses, ParameterNames, ("https://github.com/anthropics/claude-code/issues/79418", "2026-07-20")),

    limit(Chatgpt, "ChatGPT", Refuses, Stdio, ("https://developers.openai.com/api/docs/guides/developer-mode", "2026-12-29")),
    limit(Chatgpt, OPENAI, Refuses, NameCharacters("_-"), OPENAI_FUNCTIONS),
    limit(Chatgpt, OPENAI, Refuses, NameLength(64), OPENAI_FUNCTIONS),
    limit(Chatgpt, OPENAI, Refuses, ToolCount(128), ("https://github.com/0x4m4/hexstrike-ai/issues/119", "2025-12-18")),
    limit(Chatgpt, OPENAI, Refuses, AtTopLevel(&["anyOf", "oneOf", "allOf", "enum", "not"]), ("https://github.com/chatanywhere/GPT_API_free/issues/403", "2025-06-19")),
    limit(Chatgpt, OPENAI, Refuses, ArrayWithoutItems, ("https://github.com/ruvnet/ruflo/issues/1294", "2026-03-05")),
    limit(Chatgpt, OPENAI, Refuses, NoProperties, ("https://github.com/inboxapi/cli/issues/106", "2026-05-06")),

    limit(Cursor, "Cursor", Refuses, NameLength(58), ("https://github.com/ComposioHQ/composio/issues/2788", "2026-02-27")),

    limit(Vscode, "VS Code", Cuts, NameCharacters("_-"), VSCODE_NAMES),
    limit(Vscode, "VS Code", Cuts, NameLength(58), VSCODE_NAMES),
    limit(Vscode, "VS Code", Refuses, ArrayWithoutItems, VSCODE_SCHEMAS),
    limit(Vscode, "VS Code", Cuts, AtTopLevel(&["anyOf", "oneOf", "allOf", "not", "if"]), VSCODE_SCHEMAS),
    limit(Vscode, "VS Code", Refuses, OnlyStateless, ("https://github.com/microsoft/vscode/issues/329848", "2026-08-09")),

    limit(Gemini, "Gemini CLI", Cuts, NameCharacters("_.:-"), GEMINI_CLI_NAMES),
    limit(Gemini, "Gemini CLI", Cuts, NameLength(57), GEMINI_CLI_NAMES),
    limit(Gemini, "the Gemini API", Refuses, ToolCount(512), ("https://github.com/googleapis/python-genai/blob/6680718/google/genai/types.py", "2026-08-21")),
    limit(Gemini, GEMINI_SCHEMAS, Refuses, Anywhere(&["exclusiveMinimum", "exclusiveMaximum"]), ("https://github.com/modelcontextprotocol/servers/issues/1624", "2025-04-29")),
    limit(Gemini, GEMINI_SCHEMAS, Refuses, Anywhere(&["const"]), ("https://github.com/zed-extensions/mcp-server-brave-search/issues/12", "2025-11-20")),
    limit(Gemini, GEMINI_SCHEMAS, Refuses, EnumOfNonText, ("https://github.com/JetBrains/mcp-jetbrains/issues/71", "2026-05-15")),
];
