//! What to hide in an answer before comparing it with another.

use std::sync::LazyLock;

use mcprove_doc::{Node, Parsed, matcher};
use regex::Regex;

pub const MASKED: &str = "[masked]";
pub const TIMESTAMP: &str =
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?";
pub const UUID: &str = "(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})";

const NAMED_ID: &str = r#"(?:\b(?i:id)|_id|[a-z]Id)\b["':= ]+[\w-]+|#\d+"#;

/// Text without the times and ids that differ between any two runs.
pub fn without_volatile(said: &str) -> String {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("{TIMESTAMP}|{UUID}|{NAMED_ID}")).expect("a valid pattern")
    });
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Za-z0-9]{8,}").expect("a valid pattern"));
    let masked = VOLATILE.replace_all(said, MASKED);
    let unless_generated = |found: &regex::Captures| {
        if looks_generated(&found[0]) {
            MASKED
        } else {
            &found[0]
        }
        .to_owned()
    };
    TOKEN.replace_all(&masked, unless_generated).into_owned()
}

/// Whether a long word is a hash, a random suffix or a Unix time.
pub fn looks_generated(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    digits >= 10 || (digits > 0 && digits < word.len())
}

/// A value that differs from run to run.
#[derive(Clone, Debug)]
pub enum Mask {
    Path(matcher::Path),
    Text(Regex),
}

impl Mask {
    pub fn read(node: &Node) -> Parsed<Self> {
        let pattern = match node.str()? {
            "timestamp" => TIMESTAMP,
            "uuid" => UUID,
            path if path.starts_with('$') => {
                return node.parse(matcher::Path::parse).map(Self::Path);
            }
            pattern => pattern,
        };
        matcher::regex(pattern)
            .map(Self::Text)
            .map_err(|message| node.problem(message))
    }
}

#[test]
fn generated_ids_are_no_difference_and_other_values_are() {
    let same = |a, b| without_volatile(a) == without_volatile(b);
    assert!(same(
        r#"{"id": 1, "noteId": "n-1"}"#,
        r#"{"id": 2, "noteId": "n-2"}"#
    ));
    assert!(same("Made #4, note_9f3a01bc", "Made #5, note_77aa02cd"));
    assert!(!same(r#"{"total": 1}"#, r#"{"total": 2}"#) && !same("paid 1", "paid 2"));
}
