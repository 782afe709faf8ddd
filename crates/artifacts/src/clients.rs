//! Where each client keeps its servers. `check FILE` and `FILE#NAME` both go by this.

use mcprove_base::json;
use serde_json::Value;

/// Most clients, VS Code twice, Codex, Zed and opencode.
const PLACES: [&str; 6] = [
    "/mcpServers",
    "/servers",
    "/mcp/servers",
    "/mcp_servers",
    "/context_servers",
    "/mcp",
];

pub const URL_KEYS: [&str; 4] = ["url", "serverUrl", "httpUrl", "baseUrl"];

fn is_server(entry: &Value) -> bool {
    entry.get("command").is_some() || URL_KEYS.iter().any(|key| entry.get(key).is_some())
}

/// Other formats have `servers` and `mcp` too, so those count only if they hold one.
fn is_map_of_servers(place: &str, value: &Value) -> bool {
    let is_unmistakable = [
        "/mcpServers",
        "/mcp/servers",
        "/mcp_servers",
        "/context_servers",
    ]
    .contains(&place);
    is_unmistakable || json::members(value).any(|(_, entry)| is_server(entry))
}

/// The pointer to each map of servers by name. `is_certain` is for a file that is known to be a client's.
pub fn server_maps(file: &Value, is_certain: bool) -> Vec<String> {
    let by_project = json::members(&file["projects"])
        .filter(|(_, project)| project.get("mcpServers").is_some())
        .map(|(folder, _)| json::child("/projects", folder) + "/mcpServers");
    let own = PLACES.into_iter().find(|place| {
        let is_meant =
            |value| is_map_of_servers(place, value) || (is_certain && *place == "/servers");
        file.pointer(place).is_some_and(is_meant)
    });
    let mut maps: Vec<String> = by_project.chain(own.map(str::to_owned)).collect();
    if maps.is_empty() && is_certain {
        // A plugin's .mcp.json may hold its servers at the top.
        maps.push(String::new());
    }
    maps
}
