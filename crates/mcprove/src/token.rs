//! The token that keeps a listener of ours from the machine's other users.

use mcprove_base::json;

const SHORTEST: usize = 16;

/// The one that this variable sets, or else a new one.
pub fn from_variable(name: &str) -> Result<String, String> {
    let token = std::env::var(name).unwrap_or_else(|_| mcprove_wire::random_id());
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if token.len() < SHORTEST || !token.bytes().all(is_legal) {
        return Err(format!(
            "{name} must be {SHORTEST} or more letters, digits, hyphens, dots or underscores"
        ));
    }
    Ok(token)
}

/// Comparing digests takes the same time wherever two texts differ.
pub fn is_same(given: &str, secret: &str) -> bool {
    json::sha256(given) == json::sha256(secret)
}
