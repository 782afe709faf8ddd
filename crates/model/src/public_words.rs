//! Tells redaction what the traffic shows: the secrets in it, the values that we made up, and the words
//! that a server is known by, so that a password that is one of them renames nothing.

use mcprove_base::{json, redact};
use serde_json::Value;

use crate::{ItemKind, rpc};

/// A frame whose arguments we made up.
pub fn in_probe(text: &str) {
    let message = json::try_parse(text).unwrap_or_default();
    redact::note_invented(&message["params"]["arguments"]);
    publish_names_in(text);
}

/// Any other frame.
pub fn in_frame(text: &str) {
    redact::note_secrets_in(text);
    publish_names_in(text);
}

fn publish_names_in(text: &str) {
    if !redact::holds_guessable(text) {
        return;
    }
    let message = json::try_parse(text).unwrap_or_default();
    let (params, result) = (&message["params"], &message["result"]);
    let names = [
        &message["method"],
        &params["name"],
        &params["protocolVersion"],
        &params["_meta"][rpc::META_VERSION],
        &result["serverInfo"]["name"],
        &result["_meta"][rpc::META_SERVER_INFO]["name"],
        &result["resultType"],
    ];
    for name in names {
        redact::publish_name(json::text(name));
    }
    for part in [&message, params, &params["arguments"], result] {
        json::members(part).for_each(|(key, _)| redact::publish_name(key));
    }
    in_definitions(result);
}

/// For a contract, or the result of a list.
pub fn in_definitions(holder: &Value) {
    redact::publish_name(json::text(&holder["info"]["name"]));
    for kind in ItemKind::ALL {
        for item in json::items(&holder[kind.member()]) {
            if matches!(kind, ItemKind::Tool | ItemKind::Prompt) {
                redact::publish_name(kind.id_of(item));
            }
            for schema in ["inputSchema", "outputSchema"] {
                let parameters = json::members(&item[schema]["properties"]);
                parameters.for_each(|(name, _)| redact::publish_name(name));
            }
            json::each_string(item, &mut redact::publish_prose);
        }
    }
}
