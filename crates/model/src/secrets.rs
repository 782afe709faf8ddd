//! What credentials look like. One table both finds and redacts them.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

/// Starts the value of a variable that `check` plants in a server's environment.
pub const CANARY_PREFIX: &str = "mcprove_canary_";
pub const CANARY_KIND: &str = "environment variable";

/// The first group, where there is one, is the secret part.
const SHAPES: &[(&str, &str)] = &[
    ("AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{50,})"),
    ("GitLab token", r"\bglpat-[A-Za-z0-9_-]{20,}"),
    ("Slack token", r"\bxox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
    ("Slack webhook", r"hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/([A-Za-z0-9]{20,})"),
    ("Stripe key", r"\b[sr]k_live_[A-Za-z0-9]{16,}"),
    ("Anthropic key", r"\bsk-ant-[A-Za-z0-9_-]{24,}"),
    ("OpenAI key", r"\bsk-(?:(?:proj|svcacct|admin)-[A-Za-z0-9_-]{24,}|[A-Za-z0-9]{32,})"),
    ("Google API key", r"\bAIza[A-Za-z0-9_-]{35}"),
    ("npm token", r"\bnpm_[A-Za-z0-9]{36}\b"),
    ("PyPI token", r"\bpypi-AgE[A-Za-z0-9_-]{50,}"),
    ("Hugging Face token", r"\bhf_[A-Za-z0-9]{34,}\b"),
    ("SendGrid key", r"\bSG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}"),
    ("JSON Web Token", r"\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}"),
    ("private key", r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s|\\+[nr])*((?:[A-Za-z0-9+/=]{16,}(?:\s|\\+[nr])*)+)"),
    ("password in a URL", r#"\b[a-z][a-z0-9+]{1,20}://[^ \t\n/:@"\\]*:([^ \t\n/@"\\]{6,})@[A-Za-z0-9]"#),
    ("bearer token", r"(?i:authorization)[\\\x22':= ]{1,8}Bearer ([A-Za-z0-9._~+/-]{20,})"),
    (
        "credential",
        r"(?i:api[_-]?key|secret[_-]?(?:access[_-]?)?key|(?:client|api|app|jwt|signing)[_-]?secret|(?:access|auth|api|refresh)[_-]?token|passw(?:or)?d)[\\\x22']{0,4} ?[:=] ?[\\\x22']{0,4}([A-Za-z0-9+/_!#%*-]{12,})",
    ),
    (CANARY_KIND, r"mcprove_canary_[a-z0-9]{16}"),
];

static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    // An ASCII word boundary keeps the fast engines in use on text that is not ASCII.
    let compile = |pattern: &str| Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the table is tested");
    SHAPES.iter().map(|(kind, pattern)| (*kind, compile(pattern))).collect()
});

#[derive(Debug, PartialEq, Eq)]
pub struct Secret {
    pub kind: &'static str,
    pub range: Range<usize>,
}

/// The secrets in a text, in order and not overlapping.
pub fn find(text: &str) -> Vec<Secret> {
    const SHORTEST: usize = 14;
    let mut found: Vec<Secret> = Vec::new();
    if text.len() < SHORTEST {
        return found;
    }
    for (kind, pattern) in PATTERNS.iter() {
        for captures in pattern.captures_iter(text) {
            let secret = captures.get(1).unwrap_or_else(|| captures.get_match());
            let named_only = matches!(*kind, "credential" | "bearer token");
            if !is_placeholder(secret.as_str()) && (!named_only || looks_random(secret.as_str())) {
                found.push(Secret { kind, range: secret.range() });
            }
        }
    }
    found.sort_by_key(|secret| secret.range.start);
    found.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    found
}

/// What stands in for a secret. Rules recognise it, so a saved transcript gets the same verdict.
pub fn marker(kind: &str) -> String {
    format!("[REDACTED {kind}]")
}

/// The kinds of secret that a text holds, or held before it was redacted.
pub fn kinds_in(text: &str) -> Vec<&'static str> {
    let mut kinds: Vec<_> = find(text).into_iter().map(|secret| secret.kind).collect();
    if text.contains("[REDACTED ") {
        kinds.extend(SHAPES.iter().map(|(kind, _)| *kind).filter(|kind| text.contains(&marker(kind))));
    }
    kinds
}

fn is_placeholder(secret: &str) -> bool {
    const MARKS: [&str; 13] = [
        "example",
        "xxxx",
        "****",
        "your",
        "placeholder",
        "changeme",
        "redacted",
        "<",
        "${",
        "{{",
        "...",
        "00000000",
        "dummy",
    ];
    let lower = secret.to_lowercase();
    MARKS.iter().any(|mark| lower.contains(mark))
        || lower.starts_with(['$', '{', '['])
        || ["password", "passwd", "secret", "mypassword"].contains(&lower.as_str())
}

/// A name such as `api_key` proves nothing unless its value mixes letters and digits without a pattern.
fn looks_random(value: &str) -> bool {
    let mut distinct: Vec<u8> = value.bytes().collect();
    distinct.sort_unstable();
    distinct.dedup();
    distinct.len() >= 9 && distinct.iter().any(u8::is_ascii_digit) && distinct.iter().any(u8::is_ascii_alphabetic)
}

/// Whether a variable, flag or parameter of this name probably holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 14] = [
        "key",
        "apikey",
        "token",
        "secret",
        "password",
        "passwd",
        "pass",
        "passphrase",
        "credential",
        "credentials",
        "auth",
        "authorization",
        "cookie",
        "pat",
    ];
    const ABOUT_ONE: [&str; 8] = ["file", "path", "dir", "sock", "url", "type", "mode", "method"];
    let words = crate::text::words(name);
    words.iter().any(|word| WORDS.contains(&word.as_str()) || word.ends_with("password"))
        && words.last().is_some_and(|last| !ABOUT_ONE.contains(&last.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_found() {
        let random = "q7Zm3Xw5Rt2Bk9Lp4Vn8Hc6Jd1Fs0GyAe2Ui";
        for (text, kind) in [
            (format!("id={}{}", "AKIA", "Q7ZM3XW5RT2BK9LP"), "AWS access key"),
            (format!("ghp_{random}"), "GitHub token"),
            (format!(r#"{{\"api_key\": \"{random}\"}}"#), "credential"),
            (format!("postgres://app:{}@db/main", &random[..10]), "password in a URL"),
            (format!("-----BEGIN RSA PRIVATE KEY-----\n{random}\n"), "private key"),
        ] {
            assert_eq!(kinds_in(&text), [kind], "{text}");
            assert_eq!(kinds_in(&crate::redact::text(&text)), [kind], "after redaction: {text}");
        }
    }

    #[test]
    fn hashes_identifiers_and_placeholders_are_not() {
        for text in [
            "commit 3f786850e387550fdab836ed7e6dc881de23001b",
            "Send a Bearer token in the Authorization header",
            r#"{"next_token": "c2hlbHZlcztvZmZzZXQ9Mg=="}"#,
            "api_key=YOUR_API_KEY_GOES_HERE_123",
            "password: required_for_this_call",
            "postgres://user:password@localhost/db",
            "https://host.test:8080/a@b",
        ] {
            assert_eq!(find(text), [], "{text}");
        }
    }
}
