//! Finds the credentials in what a user gave us, by the names that they go under, and protects them.
//! It also knows where ours are kept.

use std::path::PathBuf;

use serde_json::Value;

use crate::{encodings, json, redact, secrets};

/// The one in use comes first: that of `MCPROVE_TOKEN_STORE`, then the one in the user's folder for settings.
pub fn token_stores() -> impl Iterator<Item = PathBuf> {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let settings = variable("XDG_CONFIG_HOME")
        .or_else(|| variable("APPDATA"))
        .or_else(|| Some(variable("HOME")?.join(".config")));
    let usual = settings.map(|folder| folder.join("mcprove/tokens.json"));
    variable("MCPROVE_TOKEN_STORE").into_iter().chain(usual)
}

pub fn in_environment() {
    for (name, value) in std::env::vars_os() {
        in_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
}

/// A variable, option or parameter. Its value may be a credential, or hold some.
pub fn in_variable(name: &str, value: &str) {
    if name != "MCPROVE_TOKEN_STORE" {
        named(name, value);
    }
    // As in DATABASE_URL, or a JSON object of headers.
    if value.contains("://") || value.starts_with('{') {
        in_text(value);
    }
}

fn named(name: &str, value: &str) {
    let is_setting = value.len() < 8 || value.bytes().all(|byte| byte.is_ascii_digit());
    if !is_setting && secrets::is_secret_name(name) {
        redact::protect(value);
        redact::protect(&encodings::from_percent(value));
        in_scheme(value);
    }
}

/// What follows `Bearer`, `Basic`, `Token` and the like.
fn in_scheme(value: &str) {
    let Some((scheme, token)) = value.split_once(' ') else {
        return;
    };
    let schemes = ["bearer", "basic", "token", "apikey", "bot"];
    if schemes.iter().any(|it| it.eq_ignore_ascii_case(scheme)) {
        redact::protect(token.trim());
    }
    if scheme.eq_ignore_ascii_case("basic")
        && let Some((_, password)) = encodings::from_base64(token.trim())
            .as_deref()
            .and_then(|pair| pair.split_once(':'))
    {
        redact::protect(password);
    }
}

/// Those that say how to talk, and never who is talking.
pub fn is_ordinary_header(name: &str) -> bool {
    const STARTS: [&str; 4] = ["accept", "content-", "mcp-", "sec-"];
    const NAMES: [&str; 8] = [
        "user-agent",
        "origin",
        "host",
        "connection",
        "cache-control",
        "pragma",
        "last-event-id",
        "traceparent",
    ];
    let name = name.to_ascii_lowercase();
    !secrets::is_secret_name(&name)
        && (NAMES.contains(&name.as_str()) || STARTS.iter().any(|start| name.starts_with(start)))
}

pub fn in_header(name: &str, value: &str) {
    if secrets::is_secret_name(name) {
        value.rsplit(' ').take(1).for_each(redact::protect);
        in_scheme(value);
    }
    if name.eq_ignore_ascii_case("cookie") {
        let values = value
            .split(';')
            .filter_map(|pair| Some(pair.split_once('=')?.1));
        values
            .filter(|it| secrets::looks_random(it))
            .for_each(redact::protect);
    }
    if value.len() >= 8 && !is_ordinary_header(name) {
        redact::protect(value);
    }
}

/// The arguments of a server's command.
pub fn in_arguments(arguments: &[String]) {
    for (at, argument) in arguments.iter().enumerate() {
        let before = arguments[..at].last().map_or("", String::as_str);
        let (flag, value) = match argument.split_once('=') {
            Some(pair) if argument.starts_with('-') => pair,
            _ if before.starts_with('-') && !before.contains('=') => (before, argument.as_str()),
            _ => ("", argument.as_str()),
        };
        // After a switch such as `--no-auth` comes the next flag, which is no value.
        if !value.starts_with("--") {
            named(flag, value);
        }
        let takes_header = flag == "-H" || flag.trim_end_matches('s').ends_with("header");
        let is_header = |name: &str, rest: &str| {
            is_token(name)
                && (takes_header || (secrets::is_secret_name(name) && rest.starts_with(' ')))
        };
        match value.split_once(':') {
            Some((name, rest)) if is_header(name, rest) => in_header(name, rest.trim()),
            Some((_, password)) if flag == "--user" => named("password", password),
            _ => {}
        }
        in_text(value);
    }
}

fn is_token(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// A URL, a connection string, `NAME=value`, a shell's line, or JSON.
pub fn in_text(text: &str) {
    if let Some(object) = json::try_parse(text).filter(Value::is_object) {
        return json::each_leaf(&object, &mut |pointer, leaf| {
            let name = json::segments(pointer).next_back().unwrap_or_default();
            in_variable(&name, json::text(leaf));
        });
    }
    for url in text.split("://").skip(1) {
        let authority = url.split(['/', '?', ' ']).next().unwrap_or_default();
        if let Some((user, _)) = authority.rsplit_once('@')
            && let Some((_, password)) = user.split_once(':')
        {
            redact::protect(password);
            redact::protect(&encodings::from_percent(password));
        }
    }
    if let Some((name, value)) = text.split_once('=').filter(|(name, _)| is_token(name)) {
        named(name, value);
    }
    let pairs = text.split(['?', '&', ';', '#', ' ', ',']);
    for (name, value) in pairs.filter_map(|pair| pair.split_once('=')) {
        let name = if name.eq_ignore_ascii_case("pwd") || name == "sig" {
            "secret"
        } else {
            name
        };
        if is_token(name) {
            named(name, value.trim_matches(['"', '\'']));
        }
    }
}
