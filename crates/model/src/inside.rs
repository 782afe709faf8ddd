//! What was seen inside a server: the programming errors that it raised, and the lines that it ran.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use mcprove_doc::Location;
use serde::{Deserialize, Serialize};

/// No source file is longer. It bounds what a range in someone else's file can ask for.
const LAST_LINE: u32 = 1_000_000;

/// An error that the language raised in the server's own code, such as a `TypeError`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Raised {
    pub kind: String,
    pub message: String,
    pub file: String,
    pub line: usize,
}

impl Raised {
    pub fn location(&self) -> Location {
        Location {
            file: self.file.clone(),
            line: self.line.max(1),
            column: 1,
        }
    }
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => f.write_str(&self.kind),
            message => write!(f, "{}: {message}", self.kind),
        }
    }
}

/// Numbers of lines, written as in `1-4,9`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Lines(pub BTreeSet<u32>);

impl From<Lines> for String {
    fn from(lines: Lines) -> Self {
        let numbers = Vec::from_iter(lines.0);
        let ranges = numbers.chunk_by(|line, next| line + 1 == *next);
        let written = ranges.map(|range| span(range[0], range[range.len() - 1]));
        written.collect::<Vec<_>>().join(",")
    }
}

impl TryFrom<String> for Lines {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let (mut lines, mut last) = (BTreeSet::new(), 0);
        for range in written.split_terminator(',') {
            let (from, to) = range.split_once('-').unwrap_or((range, range));
            match (from.parse::<u32>(), to.parse()) {
                (Ok(from), Ok(to)) if last < from && from <= to && to <= LAST_LINE => {
                    lines.extend(from..=to);
                    last = to;
                }
                _ => return Err("expected rising line numbers, as in 1-4,9".into()),
            }
        }
        Ok(Self(lines))
    }
}

impl Lines {
    /// Leaves out numbers that no line has.
    pub fn add(&mut self, numbers: impl IntoIterator<Item = u32>) {
        let numbers = numbers.into_iter();
        self.0
            .extend(numbers.filter(|it| (1..=LAST_LINE).contains(it)));
    }
}

fn span(from: u32, to: u32) -> String {
    match from == to {
        true => from.to_string(),
        false => format!("{from}-{to}"),
    }
}

/// The lines of code in one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileCoverage {
    pub file: String,
    pub ran: Lines,
    pub missed: Lines,
    /// The first line of a gap, by its number. A transcript has none of these.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub excerpts: BTreeMap<u32, String>,
}

/// Lines that did not run, with none between them that did.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub from: u32,
    pub to: u32,
    /// How many of them hold code.
    pub size: usize,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&span(self.from, self.to))
    }
}

impl FileCoverage {
    pub fn gaps(&self) -> Vec<Gap> {
        let missed = Vec::from_iter(self.missed.0.iter().copied());
        let runs = missed.chunk_by(|line, next| self.ran.0.range(line..next).next().is_none());
        runs.map(|run| Gap {
            from: run[0],
            to: run[run.len() - 1],
            size: run.len(),
        })
        .collect()
    }

    pub fn total(&self) -> usize {
        self.ran.0.len() + self.missed.0.len()
    }
}

/// Which lines ran, in those of the server's own files that it loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeCoverage {
    pub covered: usize,
    pub total: usize,
    /// In the order of their names.
    pub files: Vec<FileCoverage>,
}

impl CodeCoverage {
    /// A line that ran anywhere has run.
    pub fn add(&mut self, files: impl IntoIterator<Item = FileCoverage>) {
        for more in files {
            let at = self.files.partition_point(|it| it.file < more.file);
            match self.files.get_mut(at).filter(|it| it.file == more.file) {
                Some(known) => {
                    known.ran.0.extend(more.ran.0);
                    known.missed.0.extend(more.missed.0);
                    known.excerpts.extend(more.excerpts);
                }
                None => self.files.insert(at, more),
            }
            let FileCoverage { ran, missed, .. } = &mut self.files[at];
            missed.0.retain(|line| !ran.0.contains(line));
        }
        self.covered = self.files.iter().map(|it| it.ran.0.len()).sum();
        self.total = self.files.iter().map(FileCoverage::total).sum();
    }

    /// Each with its file, the largest first.
    pub fn gaps(&self) -> Vec<(&FileCoverage, Gap)> {
        let mut all = Vec::new();
        for file in &self.files {
            all.extend(file.gaps().into_iter().map(|gap| (file, gap)));
        }
        all.sort_by_key(|(_, gap)| std::cmp::Reverse(gap.size));
        all
    }
}

#[test]
fn a_line_that_ran_once_splits_a_gap() {
    let file = |ran: &str, missed: &str| FileCoverage {
        file: "a.py".into(),
        ran: ran.to_owned().try_into().unwrap(),
        missed: missed.to_owned().try_into().unwrap(),
        ..FileCoverage::default()
    };
    let mut coverage = CodeCoverage::default();
    coverage.add([file("1-2", "4,6-9"), file("1,7", "2,4,6,8-9")]);
    assert_eq!((coverage.covered, coverage.total), (3, 7));
    let gaps = coverage.files[0].gaps();
    assert_eq!(
        Vec::from_iter(gaps.iter().map(Gap::to_string)),
        ["4-6", "8-9"]
    );
    assert!(Lines::try_from("1-4000000000".to_owned()).is_err());
}
