//! RFC 6570 URI templates, as far as resource templates use them: string variables only.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const UNSAFE: &AsciiSet = &percent_encoding::CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct UriTemplate(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Expression {
        operator: Option<char>,
        names: Vec<String>,
        exploded: bool,
    },
}

pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Escapes what may not stand in a URI, and leaves its slashes alone.
pub fn encode_path(path: &str) -> String {
    const NOT_IN_PATH: &AsciiSet = &UNSAFE.add(b'[').add(b']').add(b'%').add(b'#');
    utf8_percent_encode(path, NOT_IN_PATH).to_string()
}

impl UriTemplate {
    pub fn parse(template: &str) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = template;
        while let Some((literal, after)) = rest.split_once('{') {
            let (expression, tail) = after.split_once('}').ok_or("a `{` is never closed")?;
            let operator = expression
                .chars()
                .next()
                .filter(|first| "+#./;?&".contains(*first));
            let specs = expression[operator.map_or(0, char::len_utf8)..].split(',');
            let names: Vec<String> = specs
                .map(|spec| spec.split([':', '*']).next().unwrap_or_default().to_owned())
                .collect();
            let is_name = |name: &String| {
                !name.is_empty()
                    && name
                        .chars()
                        .all(|c| c.is_alphanumeric() || "_.%-".contains(c))
            };
            if !names.iter().all(is_name) {
                return Err(format!(
                    "`{{{expression}}}` is not a list of variable names"
                ));
            }
            parts.extend([
                Part::Literal(literal.to_owned()),
                Part::Expression {
                    operator,
                    names,
                    exploded: expression.contains('*'),
                },
            ]);
            rest = tail;
        }
        parts.push(Part::Literal(rest.to_owned()));
        if parts
            .iter()
            .any(|part| matches!(part, Part::Literal(text) if text.contains('}')))
        {
            return Err("a `}` closes nothing".into());
        }
        Ok(Self(parts))
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .flat_map(|part| match part {
                Part::Literal(_) => [].iter(),
                Part::Expression { names, .. } => names.iter(),
            })
            .map(String::as_str)
    }

    pub fn expand(&self, values: &Variables) -> String {
        let mut uri = String::new();
        for part in &self.0 {
            match part {
                Part::Literal(text) => uri.push_str(text),
                Part::Expression {
                    operator, names, ..
                } => {
                    let given = names
                        .iter()
                        .filter_map(|name| Some((name, values.get(name)?)));
                    for (index, (name, value)) in given.enumerate() {
                        uri.extend(lead(*operator, index));
                        if matches!(operator, Some(';' | '?' | '&')) {
                            uri.extend([name, "="]);
                        }
                        uri.extend(utf8_percent_encode(
                            value,
                            if matches!(operator, Some('+' | '#')) {
                                UNSAFE
                            } else {
                                RESERVED
                            },
                        ));
                    }
                }
            }
        }
        uri
    }

    /// The variables that would expand to `uri`, if any would.
    pub fn read(&self, uri: &str) -> Option<Variables> {
        let mut pattern = String::from("^");
        for part in &self.0 {
            match part {
                // RFC 6570 encodes what may not stand in a URI, and many clients do not.
                Part::Literal(text) => pattern.extend(text.chars().map(either_spelling)),
                Part::Expression {
                    operator,
                    names,
                    exploded,
                } => {
                    for (index, name) in names.iter().enumerate() {
                        let lead = regex::escape(
                            &lead(*operator, index).map(String::from).unwrap_or_default(),
                        );
                        pattern.push_str(&match operator {
                            Some('?' | '&' | ';') => {
                                format!("(?:[?&;]{}=([^&;#]*))?", regex::escape(name))
                            }
                            _ if *exploded || matches!(operator, Some('+' | '#')) => {
                                format!("{lead}(.+?)")
                            }
                            _ => format!("{lead}([^/?#]+?)"),
                        });
                    }
                }
            }
        }
        let found = regex::Regex::new(&(pattern + "$")).ok()?.captures(uri)?;
        let values = self.variables().zip(found.iter().skip(1));
        Some(
            values
                .filter_map(|(name, value)| Some((name.to_owned(), decode(value?.as_str()))))
                .collect(),
        )
    }
}

/// A pattern for a character of a literal, as it is or percent-encoded.
fn either_spelling(character: char) -> String {
    let plain = character.to_string();
    let encoded = utf8_percent_encode(&plain, UNSAFE).to_string();
    match encoded == plain {
        true => regex::escape(&plain),
        false => format!("(?:{}|(?i:{encoded}))", regex::escape(&plain)),
    }
}

/// What stands before the `index`th value of an expression.
fn lead(operator: Option<char>, index: usize) -> Option<char> {
    match (operator, index) {
        (None | Some('+'), 0) => None,
        (None | Some('+' | '#'), 1..) => Some(','),
        (Some('?'), 1..) => Some('&'),
        _ => operator,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_expanded_is_read_back() {
        let template = UriTemplate::parse("lib://a.b/{id}/x{/part}{?q,page}").unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..50 {
            let mut word = || {
                (0..rng.usize(1..6))
                    .filter_map(|_| rng.choice("a/?& é%{.".chars().collect::<Vec<_>>()))
                    .collect()
            };
            let values: Variables = template
                .variables()
                .map(|name| (name.to_owned(), word()))
                .collect();
            assert_eq!(template.read(&template.expand(&values)), Some(values));
        }
        assert_eq!(
            template.read("lib://aXb/1/x/2"),
            None,
            "a dot is only a dot"
        );
    }

    #[test]
    fn a_literal_is_read_plain_or_encoded() {
        let template = UriTemplate::parse("file:///thé vert/{name}").unwrap();
        for folder in ["thé vert", "th%C3%A9%20vert", "th%c3%a9 vert"] {
            let read = template.read(&format!("file:///{folder}/a"));
            assert_eq!(read.unwrap()["name"], "a");
        }
    }

    #[test]
    fn broken_templates_are_refused() {
        for broken in ["a/{id", "a/id}", "a/{}", "a/{b c}"] {
            assert!(UriTemplate::parse(broken).is_err(), "{broken}");
        }
    }
}
