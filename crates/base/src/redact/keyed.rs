//! Finds the values that stand under the key of a secret.
//!
//! It reads text, not a tree, so that one reader serves JSON, JSON inside a JSON string, a piece of
//! either, forms, queries, headers, `.env`, YAML and XML, and so that all else stays as it was written.

use std::ops::Range;

use super::keys::{Secrecy, is_digits};
use crate::encodings;

const LONGEST_KEY: usize = 80;
/// How far an object under a secret's key is followed.
const LARGEST_HOLDER: usize = 8192;
/// No further key is looked for inside a longer word, since each would read it to its end.
const LONGEST_REREAD: usize = 512;
/// A shorter number is more likely a count or a flag.
pub const SHORTEST_NUMBER: usize = 4;
const QUOTES: [char; 2] = ['"', '\''];

/// In order and not overlapping. In JSON, each lies inside a string or is a whole number.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = in_plain(text);
    found.extend(in_percent_encoded(text));
    found.sort_by_key(|place| place.start);
    found.dedup_by(|later, earlier| later.start < earlier.end);
    found
}

fn in_plain(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    // The object that we are in, if it stands under a secret's key: its end, and that key's secrecy.
    let mut holder: Option<(usize, Secrecy)> = None;
    let mut resume = 0;
    for (at, separator) in text.bytes().enumerate() {
        let is_read = || at < resume || found.last().is_some_and(|it| at < it.end);
        if !matches!(separator, b':' | b'=' | b'>') || is_read() {
            continue;
        }
        let Some(key) = Key::before(text, at) else {
            continue;
        };
        holder = holder.filter(|(end, _)| at < *end);
        let inherited = || holder?.1.inherited_by(key.name);
        let own = key.secrecy(text);
        let Some(secrecy) = own.or_else(inherited) else {
            continue;
        };
        let start = value_start(text, at);
        let hidden = |place: Range<usize>, secrecy: Secrecy| {
            let place = without_scheme(text, place);
            secrecy.hides(&text[place.clone()]).then_some(place)
        };
        if separator == b'>' {
            found.extend(element(text, &key, start).and_then(|it| hidden(it, secrecy)));
        } else if let Some(place) = quoted(text, start) {
            found.extend(hidden(place, secrecy));
        } else if key.is_quoted
            && let Some(place) = number(text, start)
        {
            found.extend(hidden(place, secrecy));
        } else if opens_holder(&text[start..]) {
            let items = strings_of_list(text, start).into_iter();
            found.extend(items.filter_map(|it| hidden(it, secrecy.min(Secrecy::Likely))));
            if holder.is_none() {
                holder = Some((holder_end(text, start), secrecy));
            }
        } else if let Some(word) = bare(text, &key, at, start) {
            if word.len() > LONGEST_REREAD {
                resume = word.end;
            }
            found.extend(as_value(text, &key, at, word).and_then(|it| hidden(it, secrecy)));
        }
    }
    found
}

/// A form's field may hold JSON, or another form. If that holds a secret, all of it is one.
fn in_percent_encoded(text: &str) -> Vec<Range<usize>> {
    let is_outside = |c: char| !c.is_ascii_alphanumeric() && !"%._~+*-".contains(c);
    let mut found = Vec::new();
    let mut done = 0;
    for (at, _) in text.match_indices("%3") {
        if at >= done {
            let start = text[..at].trim_end_matches(|c| !is_outside(c)).len();
            done = text[at..].find(is_outside).map_or(text.len(), |it| at + it);
            let start = past_escape(text, start).min(at);
            let decoded = encodings::from_percent(&text[start..done].replace('+', " "));
            if !in_plain(&decoded).is_empty() {
                found.push(start..done);
            }
        }
    }
    found
}

struct Key<'t> {
    name: &'t str,
    start: usize,
    is_quoted: bool,
}

impl<'t> Key<'t> {
    /// As in `name`, `"name"`, `\"name\"`, `**name**` and `user[name]`.
    fn before(text: &'t str, end: usize) -> Option<Self> {
        let spaced = text[..end].trim_end_matches(' ');
        let head = spaced.trim_end_matches(['"', '\'', '\\', ']', '*', '`']);
        let head = head.strip_suffix("%5D").unwrap_or(head);
        let start_of = |head: &str| {
            let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
            let name = head.bytes().rev().take(LONGEST_KEY).take_while(is_of_name);
            past_escape(text, head.len() - name.count()).min(head.len())
        };
        let mut start = start_of(head);
        if head[..start].ends_with('%') && head[start..].starts_with("5B") {
            start += 2;
        }
        // These take their meaning from the word before them: `API key`, `next token`.
        let needs_more = |word: &&str| head[start..].eq_ignore_ascii_case(word);
        if ["key", "token"].iter().any(needs_more)
            && let Some(earlier) = head[..start].strip_suffix(' ')
        {
            start = start_of(earlier);
        }
        (start < head.len()).then(|| Self {
            name: &head[start..],
            start,
            is_quoted: spaced.ends_with(QUOTES),
        })
    }

    fn secrecy(&self, text: &'t str) -> Option<Secrecy> {
        if self.name == "key" && text[..self.start].ends_with(['?', '&']) {
            Some(Secrecy::Possible)
        } else if self.name.eq_ignore_ascii_case("value") {
            Secrecy::of(self.named_beside(text)?)
        } else {
            Secrecy::of(self.name)
        }
    }

    /// For the `value` of `{"name": "DB_PASSWORD", "value": "…"}`.
    fn named_beside(&self, text: &'t str) -> Option<&'t str> {
        let earlier = without_gap_at_end(text[..self.start].trim_end_matches(['"', '\'', '\\']));
        let given = Self::before(text, earlier.strip_suffix(',').unwrap_or(earlier).len())?;
        let head = text[..given.start].trim_end_matches(['"', '\'', '\\', ' ']);
        let label = Self::before(text, head.strip_suffix([':', '='])?.len())?;
        let is_label = |word: &&str| label.name.trim().eq_ignore_ascii_case(word);
        ["name", "key"].iter().any(is_label).then_some(given.name)
    }

    fn starts_line(&self, text: &str) -> bool {
        let before = text[..self.start].trim_end_matches([' ', '-']);
        before.is_empty() || before.ends_with(['\n', '"']) || before.ends_with("\\n")
    }
}

/// A word that seems to start at `at` may begin with the rest of an escape: `\npassword`.
fn past_escape(text: &str, at: usize) -> usize {
    match text.as_bytes().get(at) {
        _ if !text[..at].ends_with('\\') => at,
        Some(b'u') => text.ceil_char_boundary(at + 5),
        Some(b'n' | b'r' | b't' | b'b' | b'f') => at + 1,
        _ => at,
    }
}

/// White space, also as JSON writes it inside a string.
fn without_gap_at_end(text: &str) -> &str {
    let text = text.trim_end();
    let escaped = text.strip_suffix("\\n");
    escaped.map_or(text, |rest| rest.trim_end_matches('\\'))
}

fn past_gap(text: &str, at: usize) -> usize {
    let rest = text[at..].trim_start();
    let after_break = rest.trim_start_matches('\\').strip_prefix('n');
    let rest = match after_break {
        Some(after) if rest.starts_with('\\') => after.trim_start(),
        _ => rest,
    };
    text.len() - rest.len()
}

fn value_start(text: &str, separator: usize) -> usize {
    let rest = &text[separator + 1..];
    let rest = ["> ", "** "]
        .iter()
        .find_map(|more| rest.strip_prefix(more))
        .unwrap_or(rest);
    text.len() - rest.trim_start_matches([' ', '\t', '`']).len()
}

/// The inside of the string that opens at `start`. Each time that JSON is put into a JSON string,
/// its quotes gain backslashes: 0, 1, 3, 7.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = text[start..].trim_start_matches('\\');
    let depth = text.len() - rest.len() - start;
    let quote = *rest.as_bytes().first().filter(|it| b"\"'".contains(it))?;
    let inside = start + depth + 1;
    // That quote closed the string which the key is in.
    let next = text[inside..].trim_start_matches(' ');
    if quote == b'"' && next.starts_with([',', ':', '}', ']']) {
        return Some(inside..inside);
    }
    let mut backslashes = 0;
    for (at, byte) in text.bytes().enumerate().skip(inside) {
        let is_outer_end = match quote {
            b'"' => backslashes < depth || (depth > 0 && backslashes % 2 == 0),
            _ => backslashes % 2 == 0,
        };
        if byte == b'\n' || (byte == b'"' && is_outer_end) || (byte == quote && quote == b'\'') {
            return Some(inside..at - backslashes);
        } else if byte == quote && backslashes % (2 * depth + 2) == depth {
            return Some(inside..at - depth);
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    Some(inside..text.len())
}

/// Whether a value that was found is a number of JSON, and so no place for text.
pub fn is_number(text: &str, place: &Range<usize>) -> bool {
    number(text, place.start).as_ref() == Some(place)
}

/// The integer at `start`, as in `"pin": 1234`.
fn number(text: &str, start: usize) -> Option<Range<usize>> {
    let head = text[..start]
        .trim_end_matches([' ', '\t'])
        .strip_suffix(':')?;
    let rest = &text[start..];
    let is_of_word = |c: char| c.is_alphanumeric() || ".-_".contains(c);
    let word = &rest[..rest.len() - rest.trim_start_matches(is_of_word).len()];
    let is_after_key = head.trim_end_matches(' ').ends_with(QUOTES);
    (is_after_key && word.len() >= SHORTEST_NUMBER && is_digits(word))
        .then_some(start..start + word.len())
}

/// The word that follows a key, with no quotes around it.
fn bare(text: &str, key: &Key, separator: usize, start: usize) -> Option<Range<usize>> {
    let is_colon = text.as_bytes()[separator] == b':';
    // The first is a number or a constant of JSON, and the second `a == b` or `a::b`.
    if (key.is_quoted && is_colon) || text[start..].starts_with(['=', ':']) {
        return None;
    }
    let start = without_scheme(text, start..text.len()).start;
    let rest = &text[start..];
    let mut length = 0;
    while let Some(next) = rest[length..].chars().next() {
        let ahead = &rest[length..];
        length += match next {
            '[' => super::marker_at_start(ahead).map_or(1, str::len),
            '\\' if ahead.starts_with("\\/") => 2,
            '&' | ';' | ',' if starts_pair(&ahead[1..]) => break,
            '"' | '\'' | '\\' | '<' | '`' => break,
            _ if next.is_whitespace() => break,
            _ => next.len_utf8(),
        };
    }
    Some(start..start + length)
}

fn as_value(text: &str, key: &Key, separator: usize, word: Range<usize>) -> Option<Range<usize>> {
    let is_colon = text.as_bytes()[separator] == b':';
    let (start, after) = (word.start, &text[word.end..]);
    let value = text[word].trim_end_matches([',', ';', '&', ')', '}', '.']);
    // After a colon a sentence may go on: `invalid password: too short`.
    let ends_line = after.is_empty() || after.starts_with(['\n', '\r', '"', '\\']);
    let is_whole_line = key.starts_line(text) && ends_line;
    let is_no_word = value.contains(|c: char| c.is_ascii_digit());
    let is_assigned = !is_colon && text.as_bytes()[separator + 1..].first() != Some(&b' ');
    let is_value = is_assigned || (value.len() >= 6 && (is_whole_line || is_no_word));
    is_value.then_some(start..start + value.len())
}

/// Whether the next field of a form, or of a connection string, begins here.
fn starts_pair(text: &str) -> bool {
    let text = text.strip_prefix("amp;").unwrap_or(text);
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "_.-%[] ".contains(c);
    text.trim_start_matches(is_of_name).starts_with('=')
}

/// The text of `<password>…</password>`.
fn element(text: &str, key: &Key, start: usize) -> Option<Range<usize>> {
    if !text[..key.start].ends_with('<') {
        return None;
    }
    let end = start + text[start..].find(['<', '"', '\n'])?;
    text[end..].starts_with("</").then_some(start..end)
}

/// `Bearer` is no secret, and says what was there.
fn without_scheme(text: &str, place: Range<usize>) -> Range<usize> {
    let value = &text[place.clone()];
    let is_there = |scheme: &&str| {
        let start = value.get(..scheme.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    let scheme = ["Bearer ", "Basic ", "Token "].into_iter().find(is_there);
    place.start + scheme.map_or(0, str::len)..place.end
}

fn opens_holder(rest: &str) -> bool {
    rest.starts_with(['{', '[']) && super::marker_at_start(rest).is_none()
}

fn strings_of_list(text: &str, start: usize) -> Vec<Range<usize>> {
    let mut items = Vec::new();
    let mut at = start;
    while text[at..].starts_with(['[', ',']) {
        let Some(item) = quoted(text, past_gap(text, at + 1)) else {
            break;
        };
        let rest = text[item.end..].trim_start_matches('\\');
        at = text.len() - rest.strip_prefix(QUOTES).unwrap_or_default().len();
        items.push(item);
    }
    items
}

fn holder_end(text: &str, start: usize) -> usize {
    let mut depth = 0;
    let is_end = |byte: u8| {
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        depth == 0
    };
    let length = text[start..].bytes().take(LARGEST_HOLDER).position(is_end);
    start + length.unwrap_or(LARGEST_HOLDER)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{json, redact};

    /// The text itself, in a message, and in JSON in a message.
    fn wrappings(text: &str) -> [String; 3] {
        let once = json!({"text": text, "n": 1}).to_string();
        let twice = json!({"text": once, "n": 2}).to_string();
        [text.to_owned(), once, twice]
    }

    #[test]
    fn a_value_under_the_key_of_a_secret_is_hidden_however_it_is_written() {
        let random = "Zq81mVx0Lr5TnB7wKd3Y";
        for (written, secret) in [
            (r#"{"a": {"db_password": "§", "port": 1}}"#, "two words"),
            (r#"{"password": "§", "b": "c"}"#, r#"a\"b\\"#),
            (r#"{"token":"§"}"#, "ya29.a0Af"),
            (r#"{"refreshToken": "§"}"#, "1//0gq7-Zm"),
            (r#"{"stripe_key": "§"}"#, random),
            (
                r#"{"credentials": {"live": {"x": "§"}}, "next": "1"}"#,
                random,
            ),
            (r#"{"secret": {"value": "§"}}"#, "plain"),
            ("{\"api_keys\": [\n \"§\",\n \"§\"\n]}", "abc123"),
            ("[{\"name\": \"DB_PASSWORD\",\n \"value\": \"§\"}]", "plain"),
            ("{'client_secret': '§', 'a': 1}", "plain"),
            ("grant_type=x&client_secret=§&scope=a", "p%40ss"),
            ("user%5Bpassword%5D=§&a=1", "plain"),
            ("a=1&payload=§&b=2", "%7B%22password%22%3A+%22plain%22%7D"),
            ("https://a.test/b?key=§&c=1", random),
            (r#"{"card_pin": "§"}"#, "0042"),
            ("A=1\ntoken=§\nB=2", "abc&123"),
            ("db:\n  password: §\n  port: 1", "swordfish"),
            ("Your API key: § (keep it safe)", "abc123"),
            ("Server=a;Pwd=§;User Id=b", "abc123"),
            ("Authorization: Basic §", "dXNlcjpwYXNz"),
            ("<a><password>§</password></a>", "plain"),
        ] {
            let given = wrappings(&written.replace('§', secret));
            let wanted = wrappings(&written.replace('§', redact::REDACTED));
            for (given, wanted) in given.iter().zip(wanted) {
                assert_eq!(redact::text(given), wanted);
                assert_eq!(redact::text(&wanted), wanted);
                if let Some(tree) = json::try_parse(given) {
                    assert_eq!(Some(redact::value(&tree)), json::try_parse(&wanted));
                }
            }
        }
    }

    #[test]
    fn a_long_run_of_keys_is_read_once() {
        let text = "a_key=".repeat(100_000);
        assert!(super::find(&text).is_empty());
    }

    #[test]
    fn what_only_speaks_of_a_secret_is_kept() {
        for text in [
            r#"{"nextPageToken": "Zq81mVx0Lr5TnB7wKd3Y", "progressToken": "abc123"}"#,
            r#"{"key": "Zq81mVx0Lr5TnB7wKd3Y", "token": "USDC", "token_type": "bearer1"}"#,
            r#"{"password": {"type": "string", "pattern": "^[A-Za-z0-9]{8,64}$"}}"#,
            r#"{"max_tokens": 4096, "password": null, "secret": true, "api_key": ""}"#,
            r#"{"token": "$.token", "password": "{{password}}", "api_key": "${KEY}"}"#,
            r#"{"auth": {"a": 1}, "commit": "3f786850e387550fdab836ed7e6dc881de23001b"}"#,
            r#"["Enter the password:", 12, "password=", "next"]"#,
            r#"{"pin": 13, "version_pin": "1.2.3", "secret": 1, "token": 4096, "ping": 12345}"#,
            "Invalid password: must have 8 characters",
            "api_key: required",
            "PWD=/home/ada",
            "if password == other",
        ] {
            for text in wrappings(text) {
                assert_eq!(redact::text(&text), text);
            }
        }
    }
}

#[test]
fn any_mix_of_keys_and_punctuation_is_read_and_json_stays_json() {
    const PIECES: [&str; 27] = [
        "password",
        "key",
        "token",
        "value",
        "name",
        "Bearer ",
        "abc12345",
        "é",
        "\"",
        "'",
        "\\",
        "\n",
        ":",
        "=",
        ">",
        "<",
        "</",
        "{",
        "}",
        "[",
        "]",
        ",",
        " ",
        "&",
        "%3D",
        "u",
        "[REDACTED]",
    ];
    let mut state = 1u64;
    let mut text = || {
        let mut piece = || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            PIECES[(state >> 33) as usize % PIECES.len()]
        };
        String::from_iter((0..9).map(|_| piece()))
    };
    for _ in 0..10_000 {
        let (key, said) = (text(), text());
        super::without_keyed(&said);
        let message = serde_json::json!({key: [said, 1], "password": {"a": text()}}).to_string();
        let safe = super::without_keyed(&message);
        assert!(crate::json::try_parse(&safe).is_some(), "{message}\n{safe}");
    }
}
