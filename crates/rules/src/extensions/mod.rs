//! Rules about MCP bundles, Claude Code plugins and clients' lists of servers.

mod bundle_files;
mod bundle_manifest;
mod config_plain_http;
mod config_secret;
mod config_server;
mod config_unpinned;
mod extension_hidden_instructions;
mod extension_permissions;
mod extension_risky_code;
mod extension_secret;
mod extension_variables;
mod plugin_hooks;
mod plugin_manifest;
mod plugin_paths;

use mcprove_artifacts::{Artifact, clients::URL_KEYS};

use crate::prelude::*;

const BUNDLES: &str = "https://github.com/modelcontextprotocol/mcpb/blob/main/MANIFEST.md";
const PLUGINS: &str = "https://code.claude.com/docs/en/plugins/manifest-reference";
const CONFIGS: &str = "https://code.claude.com/docs/en/mcp";

pub const RULES: &[crate::Rule] = &[
    bundle_manifest::RULE,
    bundle_files::RULE,
    plugin_manifest::RULE,
    plugin_paths::RULE,
    plugin_hooks::RULE,
    extension_variables::RULE,
    extension_permissions::RULE,
    extension_risky_code::RULE,
    extension_hidden_instructions::RULE,
    extension_secret::RULE,
    config_server::RULE,
    config_secret::RULE,
    config_unpinned::RULE,
    config_plain_http::RULE,
];

fn user_options(owner: &Artifact) -> Vec<(String, Part)> {
    let of_channels = owner
        .manifest
        .get("channels")
        .items()
        .map(|channel| channel.get("userConfig"));
    of_channels
        .chain([owner.manifest.either(&["/user_config", "/userConfig"])])
        .flat_map(|it| it.members())
        .collect()
}

/// Clients disagree on the key.
fn url_of(server: &Part) -> Part {
    let mut urls = URL_KEYS.iter().map(|key| server.get(key));
    urls.find(|it| it.exists()).unwrap_or(server.get("url"))
}

fn command_words(settings: &Part) -> Vec<String> {
    let words = [settings.get("command"), settings.get("args")]
        .into_iter()
        .flat_map(|it| it.strings());
    words.map(|word| word.text().to_owned()).collect()
}
