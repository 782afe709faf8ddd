//! The arguments that both versions take. Others would be refused by one, and show nothing else.

use mcprove_base::json;
use serde_json::Value;

/// The base's tool without the optional parameters that the head forbids, and requiring what the head requires.
///
/// Both break the contract. A parameter that an open schema has lost does not, so only calls can show its loss.
pub fn common_tool(base: &Value, head: &Value) -> Value {
    let (own, theirs) = (&base["inputSchema"], &head["inputSchema"]);
    let requires =
        |schema: &Value, name: &str| json::items(&schema["required"]).iter().any(|it| it == name);
    let (mut tool, mut required) = (base.clone(), json::items(&own["required"]).to_vec());
    for (name, _) in json::members(&own["properties"]).filter(|(name, _)| !requires(own, name)) {
        if requires(theirs, name) {
            required.push(name.as_str().into());
            tool["inputSchema"]["required"] = required.clone().into();
        } else if theirs["additionalProperties"] == false
            && theirs["properties"].get(name).is_none()
        {
            tool = json::with(&tool, &json::child("/inputSchema/properties", name), None);
        }
    }
    tool
}
