//! `agents --install`: sets a coding assistant up to test a server.

use std::path::Path;

use mcprove_base::{Limits, files, json};
use mcprove_doc::Source;
use mcprove_model::ServerSpec;
use serde_json::json;

use super::{Outcome, console};

const SKILL: &str = include_str!("../../../../skills/mcp-server-tests/SKILL.md");
const SKILL_FILE: &str = ".claude/skills/mcp-server-tests/SKILL.md";
const CONFIG_FILE: &str = ".mcp.json";

pub fn install(server: &str) -> Outcome {
    ServerSpec::parse(server)?;
    let (config_file, skill_file) = (Path::new(CONFIG_FILE), Path::new(SKILL_FILE));
    let mut config = match config_file.exists() {
        true => Source::read(config_file, &Limits::default())?.json()?,
        false => json!({}),
    };
    let servers = &config["mcpServers"];
    if !config.is_object() || !(servers.is_object() || servers.is_null()) {
        return Err(format!("{CONFIG_FILE} is no object with `mcpServers`").into());
    }
    let entry = json!({"command": "mcprove", "args": ["serve", "--allow-dir", ".", "--allow-server", server]});
    if servers.get("mcprove").is_some_and(|it| *it != entry) {
        return Err(
            format!("{CONFIG_FILE} has another entry for mcprove; remove that first").into(),
        );
    }
    config["mcpServers"]["mcprove"] = entry;
    files::write_atomic(config_file, &(json::pretty(&config) + "\n"))?;
    // The user may have added to it.
    if !skill_file.exists() {
        files::write_atomic(skill_file, SKILL)?;
    }
    console::out(&format!(
        "{CONFIG_FILE} has mcprove, and {SKILL_FILE} the skill.\nStart the assistant here, and ask it to write tests for the server.\n"
    ))?;
    Ok(0)
}
