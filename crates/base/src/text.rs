//! Showing other people's text safely, and talking about it.

use crate::redact;
pub use crate::{
    units::{bytes, duration, parse_bytes, parse_duration},
    words::{has_word, words},
};

/// Characters that a person cannot see, or that reorder what they do see.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{200B}'..='\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}'
        | '\u{FFFE}' | '\u{FFFF}' | '\u{E0000}'..='\u{E01EF}')
}

/// Spells out control and invisible characters, but keeps line feeds and tabs.
pub fn escape_block(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => escaped.push(c),
            '\r' => escaped.push_str("\\r"),
            // Emoji and several scripts need the two joiners.
            '\u{200C}' | '\u{200D}' => escaped.push(c),
            _ if c.is_control() || is_invisible(c) => escaped.extend(c.escape_unicode()),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Like [`escape_block`], for text that must stay on one line.
pub fn escape_line(text: &str) -> String {
    escape_block(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// At most `limit` characters. Secrets go first, since half of one could no longer be recognised.
pub fn clip(text: &str, limit: usize) -> String {
    const LONGEST_SECRET: usize = 8192;
    let head =
        &text[..text.ceil_char_boundary(limit.saturating_mul(4).saturating_add(LONGEST_SECRET))];
    let safe = redact::text(head);
    match safe.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &safe[..end]),
        None if head.len() < text.len() => format!("{safe}…"),
        None => safe,
    }
}

/// A short one-line quotation for a message.
pub fn quote(text: &str) -> String {
    quote_up_to(text, 120)
}

pub fn quote_up_to(text: &str, limit: usize) -> String {
    format!(
        "\"{}\"",
        escape_line(
            &clip(text.trim(), limit)
                .split('\n')
                .map(str::trim)
                .collect::<Vec<_>>()
                .join(" ")
        )
    )
}

pub fn last_lines(text: &str, count: usize) -> String {
    let mut lines: Vec<String> = text
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(count)
        .map(|line| clip(line, 300))
        .collect();
    lines.reverse();
    lines.join("\n")
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'c>(word: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let fold = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let wanted = fold(word);
    let allowed = (wanted.chars().count() / 3).clamp(1, 3);
    let distances = candidates
        .into_iter()
        .map(|name| (strsim::osa_distance(&wanted, &fold(name)), name));
    distances
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// `; did you mean `x`?`, or nothing.
pub fn did_you_mean<'c>(word: &str, candidates: impl IntoIterator<Item = &'c str>) -> String {
    nearest(word, candidates)
        .map(|name| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}

/// `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`.
pub fn list(names: &[impl AsRef<str>], shown: usize) -> String {
    let head = names
        .iter()
        .take(shown)
        .map(AsRef::as_ref)
        .collect::<Vec<_>>()
        .join(", ");
    if names.len() > shown {
        format!("{head} and {} more", names.len() - shown)
    } else {
        head
    }
}

/// One word of a POSIX shell command.
pub fn shell_word(word: &str) -> String {
    let bare = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c));
    if bare {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A name that is safe as one path component on every platform.
pub fn file_stem(name: &str) -> String {
    let kept = name.chars().take(80).map(|c| {
        if c.is_ascii_alphanumeric() || c == '_' {
            c
        } else {
            '-'
        }
    });
    let stem = kept.collect::<String>().trim_matches('-').to_owned();
    let lower = stem.to_lowercase();
    let device = ["con", "prn", "aux", "nul", "com", "lpt"]
        .contains(&lower.trim_end_matches(|c: char| c.is_ascii_digit()));
    if stem.is_empty() || device {
        format!("{stem}-{}", &crate::json::checksum(name)[..6])
    } else {
        stem
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(
            escape_line("a\x1b[2J\n\u{202E}é"),
            "a\\u{1b}[2J\\n\\u{202e}é"
        );
    }

    #[test]
    fn a_secret_is_not_clipped_in_half() {
        redact::protect("clip-test-secret-value");
        assert_eq!(clip("key clip-test-secret-value", 12), "key [REDACTE…");
    }

    #[test]
    fn file_stems_stay_in_their_folder() {
        assert_eq!(file_stem("../../etc/passwd"), "etc-passwd");
        assert_ne!(file_stem("NUL"), "NUL");
    }
}
