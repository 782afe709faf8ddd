//! Tells by its name a file that may hold secrets.

use std::path::Path;

use crate::words::words;

const WORDS: [&str; 22] = [
    "secret",
    "secrets",
    "credential",
    "credentials",
    "creds",
    "password",
    "passwords",
    "passwd",
    "shadow",
    "token",
    "tokens",
    "key",
    "keys",
    "apikey",
    "keyring",
    "keychain",
    "cookies",
    "auth",
    "oauth",
    "wallet",
    "kubeconfig",
    "serviceaccount",
];
/// Those of keys, and of files that hold a program's settings with its passwords.
const ENDINGS: [&str; 14] = [
    "env", "pem", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "gpg", "ovpn", "keytab",
    "tfstate", "tfvars",
];
const STARTS: [&[&str]; 6] = [
    &["id", "rsa"],
    &["id", "dsa"],
    &["id", "ecdsa"],
    &["id", "ed25519"],
    &["service", "account"],
    &["private"],
];

/// Whether a path, or a `file:` URL, names something that we must not open of our own accord: it
/// or a folder on the way is hidden, or is named as secrets are. So give the part below the folder
/// that the user chose. A name can hide what a file holds, and what is read must still be redacted.
pub fn looks_private(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref().to_string_lossy();
    path.split(['/', '\\']).any(is_private_name)
}

fn is_private_name(name: &str) -> bool {
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_hidden = name.starts_with('.') && !words.is_empty();
    let mut endings = name.split('.').skip(1);
    is_hidden
        || words.iter().any(|word| WORDS.contains(word))
        || STARTS.iter().any(|start| words.starts_with(start))
        || endings.any(|ending| ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

#[test]
fn private_files_are_told_from_ordinary_ones() {
    for path in [
        ".env",
        "app/prod.env",
        ".ssh/config",
        "credentials.json",
        "client_secret_12.json",
        "serviceAccountKey.json",
        "secrets/db.txt",
        "backup\\id_ed25519",
        "tls/server.key",
        "terraform.tfstate.backup",
        "file:///app/token.json",
    ] {
        assert!(looks_private(path), "{path}");
    }
    for path in [
        ".",
        "../notes.md",
        "./keyboard.txt",
        "authors.csv",
        "env/a.py",
    ] {
        assert!(!looks_private(path), "{path}");
    }
}
