//! What mcprove holds for its own use, and keeps from the programs that it starts.

use std::env;

/// Those of our own variables that hold a credential, lead to one, or may have one in a URL or command.
pub fn variables() -> Vec<String> {
    const NAMES: [&str; 8] = [
        "MCPROVE_AUTH",
        "MCPROVE_CLIENT_SECRET",
        "MCPROVE_CLIENT_KEY_FILE",
        "MCPROVE_TOKEN_STORE",
        "MCPROVE_SERVE_TOKEN",
        "MCPROVE_SERVER",
        "MCPROVE_START",
        "MCPROVE_LLM_BASE_URL",
    ];
    let set = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let inputs = set.filter(|name| name.starts_with("MCPROVE_INPUT_"));
    inputs.chain(NAMES.map(str::to_owned)).collect()
}
