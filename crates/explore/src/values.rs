//! New values to write: plain ones that can be told from all others, and awkward ones.

use std::collections::HashSet;

use fastrand::Rng;
use mcprove_base::json;
use mcprove_schema::{
    generate::{Generator, Style},
    walk, words,
};
use mcprove_state::{
    map::Fill,
    marker::{self, Markers},
    store::Sort,
};
use serde_json::Value;

use crate::{NO_SUCH_RECORD, operation::Parameter};

/// Far enough ahead to be no overdue task, and no booking in the past.
pub const FUTURE: &str = "2041";
/// The dates that we make run on for nine years.
pub const PAST: &str = "2012";
/// From here up, a number is unlikely to be a count or an id too.
pub const TELLING: f64 = 100.0;

#[derive(Clone, Default)]
pub struct Values {
    pub markers: Markers,
    numbers: u32,
    days: u32,
    /// Of the call that is being planned.
    hours: u32,
    drawn: HashSet<String>,
}

impl Values {
    pub fn after(skipped: u32) -> Self {
        Self {
            markers: Markers::after(skipped),
            days: skipped,
            ..Self::default()
        }
    }

    /// Within one call, numbers and dates rise, as a start and an end would.
    pub fn begin_call(&mut self) {
        self.numbers %= 110;
        self.days %= 3_000;
        self.hours = 0;
    }

    /// There is none for a link.
    pub fn of(&mut self, fill: &Fill, parameter: &Parameter, rng: &mut Rng) -> Option<Value> {
        match fill {
            Fill::Value(value) => Some(value.clone()),
            Fill::Text(text) => Some(text.replace(marker::PLACE, &self.markers.make()).into()),
            Fill::Date(form) => Some(self.date(form).into()),
            Fill::Number => Some(self.number(parameter)),
            Fill::Drawn => self.drawn(parameter, rng),
            Fill::Link { .. } => None,
        }
    }

    /// One that has not been sent before, unless the schema allows only a few.
    fn drawn(&mut self, parameter: &Parameter, rng: &mut Rng) -> Option<Value> {
        const TRIES: usize = 6;
        let (generator, mut value) = (Generator::new(&parameter.schema), None);
        for _ in 0..TRIES {
            value = generator.value(Style::Random, rng, &|_, _| None);
            let is_new = |it: &Value| *it != parameter.sample && self.drawn.insert(it.to_string());
            if value.as_ref().is_none_or(is_new) {
                break;
            }
        }
        value
    }

    fn number(&mut self, parameter: &Parameter) -> Value {
        self.numbers += 1;
        let (low, high) = parameter.bounds();
        let wanted = f64::from(104 + 7 * self.numbers);
        // A server may wait for as long as it is told.
        let high = if words::is_duration(&parameter.label) {
            high.min(low.max(1.0) + 2.0)
        } else {
            high
        };
        let low = low.max(1.0_f64.min(high)).ceil();
        json::number(match (low..=high).contains(&wanted) {
            true => wanted,
            false if high - low > 1_000.0 => low + wanted,
            // Downwards, so that it does not keep pace with an id.
            false => high.floor() - f64::from(self.numbers) % (high.floor() - low + 1.0).max(1.0),
        })
    }

    /// `form` is a date, a date with a time, or a time alone.
    fn date(&mut self, form: &str) -> String {
        let year = form.get(..4).and_then(|it| it.parse::<u32>().ok());
        self.hours += u32::from(form.contains(':'));
        let hour = format!("{:02}", 9 + self.hours % 12);
        let (Some(year), Some(time)) = (year, form.get(10..)) else {
            return format!("{hour}{}", form.get(2..).unwrap_or_default());
        };
        // The two ends of a meeting are on one day.
        self.days += u32::from(time.is_empty() || self.hours == 1);
        let (month, day) = (self.days / 28, 1 + self.days % 28);
        let time = time
            .get(..1)
            .zip(time.get(3..))
            .map(|(start, end)| format!("{start}{hour}{end}"));
        format!(
            "{}-{:02}-{day:02}{}",
            year + month / 12,
            1 + month % 12,
            time.unwrap_or_default()
        )
    }
}

/// What follows the marker in a text that is hard to store, or to search for.
pub const TEXTS: [(Sort, &str); 11] = [
    (Sort::Mild, " plain text! just as long as any"),
    (Sort::Awkward, " two words"),
    (Sort::Awkward, "-well-known"),
    (Sort::Awkward, " c++ (a) [b] 5% a_b? end"),
    (Sort::Awkward, "BigOWL"),
    (Sort::Awkward, " $$5 $& $15,000 {0} %s end"),
    (Sort::Awkward, " it's \"so\" a\\b end"),
    (Sort::Awkward, " a, b; c: d|e #f <g> & end"),
    (Sort::Awkward, " a=b=c /d ~e ^f *g* `h` @i end"),
    (Sort::Awkward, " a\nb\n---\nc: d\n\n# e\nend"),
    (Sort::Awkward, " Émile 語🙂 end"),
];

/// The texts before this one are about searching, for which new records are enough.
pub const FIRST_FOR_CHANGES: usize = 4;

/// All of those in two texts, for where one call must do. Many servers refuse the line breaks of the second.
pub fn awkward_texts() -> [String; 2] {
    let all = TEXTS[FIRST_FOR_CHANGES..]
        .iter()
        .map(|(_, it)| *it)
        .filter(|it| it.starts_with(' '));
    let (in_lines, in_one_line): (String, String) = all.partition(|it| it.contains('\n'));
    [in_one_line, in_lines]
}

/// A text that starts with a marker and fills the parameter, up to `most` characters.
pub fn long_text(parameter: &Parameter, letter: char, most: usize) -> Option<String> {
    let room = parameter.schema["maxLength"]
        .as_u64()
        .map_or(most, |it| most.min(it as usize));
    let run = letter
        .to_string()
        .repeat(room.checked_sub(15).filter(|&it| it > 45)?);
    Some(format!("{} {run} end", marker::PLACE))
}

/// Values that code is apt to take for "not given", or to round, and each of a few choices.
pub fn edges(parameter: &Parameter) -> Vec<(Sort, Value)> {
    let (low, high) = parameter.bounds();
    let mut edges = Vec::new();
    if parameter.is_open() && parameter.sample.is_number() && low <= 0.0 {
        edges.push((Sort::Empty, 0.into()));
    }
    if walk::types(&parameter.schema).contains(&"number") && !words::is_duration(&parameter.label) {
        // A hundred times any of these is just short of a whole number.
        let fraction = [19.99, 4.35, 0.57]
            .into_iter()
            .find(|it| (low..=high).contains(it));
        edges.extend(fraction.map(|it| (Sort::Common, it.into())));
    }
    if parameter.sample.is_boolean() {
        edges.extend([(Sort::Common, true.into()), (Sort::Empty, false.into())]);
    }
    let choices = parameter
        .choices()
        .iter()
        .take(6)
        .filter(|it| !it.is_null());
    edges.extend(choices.map(|it| (Sort::Common, it.clone())));
    edges
}

/// An id of the same shape as this one, that nothing has.
pub fn unknown_like(id: &Value, parameter: &Parameter) -> Option<Value> {
    let text = json::plain(id);
    let flip = |c: char| match c {
        '0'..='9' => char::from(b'9' - (c as u8 - b'0')),
        'a'..='f' => char::from(b'f' - (c as u8 - b'a')),
        other => other,
    };
    let head = text.floor_char_boundary(text.len().saturating_sub(4));
    let flipped: String = text[..head]
        .chars()
        .chain(text[head..].chars().map(flip))
        .collect();
    let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_counted =
        stem.len() < text.len() && !stem.ends_with(char::is_alphanumeric) && stem.len() < 12;
    let candidates: Vec<Value> = match id {
        _ if marker::is_in(&text) => vec![marker::unwritten(&text).into()],
        _ if parameter.sample.is_number() => vec![NO_SUCH_RECORD.into(), 9_871.into()],
        _ if is_counted => vec![format!("{stem}{NO_SUCH_RECORD}").into(), flipped.into()],
        _ if text.len() < 5 => vec![format!("{text}9871").into(), flipped.into()],
        _ => vec![flipped.into()],
    };
    candidates
        .into_iter()
        .find(|it| it != id && parameter.accepts(it))
}

#[test]
fn dates_keep_their_form_and_rise_within_a_call() {
    let mut values = Values::default();
    assert_eq!(values.date("2041-01-15"), "2041-01-02");
    assert_eq!(values.date("2041-01-15"), "2041-01-03");
    values.begin_call();
    assert_eq!(values.date("2041-01-15T12:00:00Z"), "2041-01-04T10:00:00Z");
    assert_eq!(values.date("2041-01-15T12:00:00Z"), "2041-01-04T11:00:00Z");
    assert_eq!(values.date("08:30"), "12:30");
}
