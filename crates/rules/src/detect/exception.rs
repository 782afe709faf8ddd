//! The words in which a language's runtime reports a programming error.

use crate::prelude::*;

pub fn wording() -> &'static Pattern {
    pattern!(
        r"(?x) Cannot\ (?:read|set)\ propert(?:y|ies)\ .{0,40}(?:undefined|null)
        | [\w)]\ is\ not\ (?:a\ function|iterable)\b | Maximum\ call\ stack
        | object\ has\ no\ attribute | object\ is\ not\ (?:subscriptable|iterable|callable)
        | (?:list|tuple|string)\ index\ out\ of\ range | unsupported\ operand\ type
        | cannot\ access\ local\ variable | nil\ pointer\ dereference | NullPointerException"
    )
}

/// The runtime's complaint without what a server puts before it, such as the tool's name.
pub fn complaint_in(said: &str) -> Option<&str> {
    said[wording().find(said)?.start()..].lines().next()
}
