//! What the name of a key says about its value.

use crate::{secrets, words::words};

/// Which values are hidden under a key. The plainer its name, the less is asked of the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    /// As `stripe_key`, which could also be an id: only a long, random value.
    Possible,
    /// As `pin`, which could also be a version or a wire: only four to twelve digits.
    Code,
    /// As `token`, which could also be a currency or a word: anything but a short word or a phrase.
    Likely,
    /// As `password`: any value.
    Certain,
}

/// Each name of a secret holds one of these, which is quick to test.
const STEMS: [&str; 14] = [
    "pin", "otp", "key", "token", "secret", "pass", "pwd", "cred", "auth", "cookie", "pat", "sig",
    "jwt", "bearer",
];
/// Before `key` or `token`, these make it a place in a list or the name of a record.
const OF_DATA: [&str; 27] = [
    "next",
    "prev",
    "previous",
    "page",
    "paging",
    "pagination",
    "continuation",
    "continue",
    "cursor",
    "sync",
    "resume",
    "delta",
    "progress",
    "start",
    "evaluated",
    "idempotency",
    "public",
    "publishable",
    "primary",
    "foreign",
    "sort",
    "partition",
    "row",
    "cache",
    "object",
    "issue",
    "project",
];
/// Before `key`, these make it a credential.
const OF_ACCESS: [&str; 9] = [
    "api",
    "secret",
    "private",
    "access",
    "signing",
    "encryption",
    "master",
    "license",
    "auth",
];
/// As its last word, these make a key one that tells about a secret, as `token_type` does.
const ABOUT: [&str; 21] = [
    "id",
    "ids",
    "uuid",
    "arn",
    "name",
    "names",
    "type",
    "format",
    "url",
    "uri",
    "address",
    "file",
    "path",
    "dir",
    "mode",
    "method",
    "version",
    "usage",
    "scope",
    "fingerprint",
    "at",
];

impl Secrecy {
    pub fn of(key: &str) -> Option<Self> {
        let lower = key.to_ascii_lowercase();
        if !STEMS.iter().any(|stem| lower.contains(stem)) {
            return None;
        }
        let words = words(key);
        let words: Vec<&str> = words
            .iter()
            .map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()))
            .filter(|word| !word.is_empty())
            .collect();
        let of_word = |at: usize| Self::of_word(words[at], &words[..at]);
        let last = words.len().checked_sub(1)?;
        if ABOUT.contains(&words[last]) {
            return None;
        }
        if ["pin", "passcode", "otp", "totp"].contains(&words[last]) {
            return Some(Self::Code);
        }
        of_word(last).or_else(|| (0..last).find_map(of_word).map(|_| Self::Possible))
    }

    fn of_word(word: &str, before: &[&str]) -> Option<Self> {
        const CERTAIN: [&str; 8] = [
            "password",
            "passwd",
            "passphrase",
            "secret",
            "apikey",
            "secretkey",
            "privatekey",
            "accesskey",
        ];
        if CERTAIN.iter().any(|ending| word.ends_with(ending)) {
            return Some(Self::Certain);
        }
        let previous = before.last().copied().unwrap_or_default();
        let is_of_data = OF_DATA.contains(&previous);
        match word {
            "key" if OF_ACCESS.contains(&previous) => Some(Self::Certain),
            "keys" if OF_ACCESS.contains(&previous) => Some(Self::Likely),
            "key" | "keys" if before.is_empty() || is_of_data => None,
            "token" | "tokens" if is_of_data && previous != "project" => None,
            "pass" | "pwd" | "passwords" | "authorization" | "credential" | "cookie" | "jwt"
            | "bearer" => Some(Self::Likely),
            "key" | "keys" | "tokens" | "secrets" | "credentials" | "creds" | "cookies"
            | "auth" | "pat" | "sig" => Some(Self::Possible),
            // Written as one word, as in `accesstoken`.
            _ => {
                let start = word.strip_suffix("token")?;
                let is_of_data = OF_DATA.iter().any(|it| start.ends_with(it));
                (!is_of_data).then_some(Self::Likely)
            }
        }
    }

    /// That of a member with no secret name of its own, in an object that has this secrecy.
    pub fn inherited_by(self, key: &str) -> Option<Self> {
        match words(key).last()?.as_str() {
            "value" => Some(self),
            last if ABOUT.contains(&last) => None,
            _ => Some(Self::Possible),
        }
    }

    pub fn hides(self, value: &str) -> bool {
        if stands_for_another(value) {
            return false;
        }
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        match self {
            Self::Certain => true,
            Self::Code => (4..=12).contains(&value.len()) && is_digits(value),
            // A list of cookies has spaces too.
            Self::Likely if value.contains(' ') => value.contains("; ") && value.contains('='),
            Self::Likely => value.len() >= if has_digit { 6 } else { 12 },
            Self::Possible => {
                let is_of_token = |c: char| c.is_ascii_alphanumeric() || "+/\\=_.~-".contains(c);
                value.len() >= 16 && value.chars().all(is_of_token) && secrets::looks_random(value)
            }
        }
    }
}

pub fn is_digits(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_digit())
}

/// A variable, a path, a placeholder, or a word that says what belongs there.
fn stands_for_another(value: &str) -> bool {
    const WORDS: [&str; 15] = [
        "string",
        "str",
        "true",
        "false",
        "null",
        "none",
        "undefined",
        "required",
        "optional",
        "missing",
        "invalid",
        "set",
        "unset",
        "hidden",
        "[masked]",
    ];
    const STARTS: [&str; 9] = [
        "${", "$.", "$[", "./", "../", "~/", "file:", "http://", "https://",
    ];
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    let is_path =
        value.starts_with('/') && (value.matches('/').count() > 2 || !secrets::looks_random(value));
    is_variable
        || is_path
        || !value.contains(char::is_alphanumeric)
        || value.contains("{{")
        || (value.starts_with('<') && value.ends_with('>'))
        || STARTS.iter().any(|start| value.starts_with(start))
        || WORDS.iter().any(|word| value.eq_ignore_ascii_case(word))
}
