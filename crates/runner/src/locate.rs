//! Ties a report to the server's source: the line of each finding, and the lines that did not run.

use std::{collections::HashMap, path::Path};

use mcprove_base::{Limits, text};
use mcprove_doc::{Location, Position, Source};
use mcprove_model::{Report, ServerSpec, inside::CodeCoverage};

const SCRIPTS: [&str; 11] = [
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "rb", "go",
];
const MOST_FILES: usize = 2_000;
const MOST_EXCERPTS: usize = 200;

pub fn is_script(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    SCRIPTS.iter().any(|known| ending == *known)
}

/// A server names its own files, so only what looks like source is read.
fn read(path: &Path) -> Option<Source> {
    let is_source = is_script(path) && path.is_file();
    is_source.then(|| Source::read(path, &Limits::default()).ok())?
}

/// A finding that has no place yet gets the handler of its subject, or else the top of the server's script.
pub fn in_server_source(report: &mut Report, server: &ServerSpec) {
    let words = (server.args.iter().chain(&server.command)).chain(server.start.iter().rev());
    let script = words.map(Path::new).find_map(read);
    let top = (script.as_ref()).map(|it| it.location(Position { line: 1, column: 1 }));
    let loaded = report.code_coverage.iter().flat_map(|it| &it.files);
    let loaded = loaded
        .take(MOST_FILES)
        .filter_map(|it| read(it.file.as_ref()));
    let mut sources: Vec<Source> = loaded.collect();
    if let Some(coverage) = &mut report.code_coverage {
        add_excerpts(coverage, &sources);
    }
    sources.extend(script);
    let mut handlers: HashMap<String, Option<Location>> = HashMap::new();
    for finding in report
        .findings
        .iter_mut()
        .filter(|it| it.location.is_none())
    {
        let handler = finding.subject.clone().and_then(|name| {
            let known = handlers.entry(name);
            known
                .or_insert_with_key(|name| handler_of(name, &sources))
                .clone()
        });
        finding.location = handler.or(top.clone());
    }
}

/// Of the lines that name a tool, the one that is likeliest to begin its code.
fn handler_of(name: &str, sources: &[Source]) -> Option<Location> {
    let mut mentions = Vec::new();
    for source in sources {
        for (at, _) in source.text.match_indices(name).take(100) {
            let (before, after) = (&source.text[..at], &source.text[at + name.len()..]);
            mentions.extend(rank_of_mention(before, after).map(|rank| (rank, source, at)));
        }
    }
    let (_, source, at) = mentions.into_iter().min_by_key(|(rank, ..)| *rank)?;
    Some(source.location(source.position_of(at)))
}

/// The lower the likelier. A name in the midst of a comment or a sentence has none.
fn rank_of_mention(before: &str, after: &str) -> Option<u8> {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    if (before.ends_with("def ") || before.ends_with("function ")) && after.starts_with('(') {
        return Some(0);
    }
    after.strip_prefix(QUOTES)?;
    let lead = before.strip_suffix(QUOTES)?.trim_end();
    let is_after = |endings: &[&str]| endings.iter().any(|it| lead.ends_with(it));
    Some(match () {
        // It is registered with its handler, or a dispatcher branches on it.
        () if is_after(&["ool(", "case", "=="]) => 1,
        () if is_after(&["name=", "name:", "name ="]) => 2,
        () => 3,
    })
}

fn add_excerpts(coverage: &mut CodeCoverage, sources: &[Source]) {
    let largest = coverage.gaps().into_iter().take(MOST_EXCERPTS);
    let largest: Vec<(String, u32)> = largest
        .map(|(it, gap)| (it.file.clone(), gap.from))
        .collect();
    for (file, line) in largest {
        let source = sources.iter().find(|it| it.path == Path::new(&file));
        let code = source.and_then(|it| it.text.lines().nth(line as usize - 1));
        let own = coverage.files.iter_mut().find(|it| it.file == file);
        if let Some((own, code)) = own.zip(code) {
            own.excerpts.insert(line, text::clip(code.trim(), 120));
        }
    }
}
