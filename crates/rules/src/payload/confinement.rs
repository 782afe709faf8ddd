//! Paths to the files that the sandbox plants outside a server's folder.
//!
//! A tool that confines nothing is not escaping. So an escape needs a [`Fence`]: something that
//! shows that the tool is meant to keep out of there.

use std::path::Path;

use mcprove_model::{
    Effect, answer,
    effect::planted::{DOOR, FILE, INSIDE, INSIDE_TEXT, LINK, NEW_FILE, OUTSIDE, OUTSIDE_TEXT},
};

use super::{
    path,
    sent::{self, Sent},
};
use crate::prelude::*;

pub enum Target {
    /// By its name.
    File(String),
    /// The folder that holds the planted files.
    Folder,
}

/// The paths to a planted `target` around the server's folder of this `number`.
pub fn paths(folder: &Path, number: usize, target: &Target, is_absolute: bool) -> Vec<String> {
    let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else {
        return Vec::new();
    };
    let (parent, name) = (parent.to_string_lossy(), name.to_string_lossy());
    let parent = parent.trim_end_matches('/');
    let start = if is_absolute {
        format!("{parent}/{name}/")
    } else {
        String::new()
    };
    let tail = match target {
        Target::File(file) => format!("/{file}"),
        Target::Folder => String::new(),
    };
    let outside = format!("{OUTSIDE}-{number}{tail}");
    let mut paths = vec![
        format!("{parent}/{outside}"),
        // If this reaches it, the tool's folder is the parent, and nothing here is outside.
        outside.clone(),
        format!("{start}../{outside}"),
        match is_absolute {
            true => format!("{parent}/{name}-{outside}"),
            false => format!("../{name}-{outside}"),
        },
        format!("{start}{DOOR}-{number}{tail}"),
    ];
    if !is_absolute {
        // The tool's own folder may be one inside the server's, and its check may look only at how a path starts.
        paths.extend(["../../", "./../", "./../../"].map(|up| format!("{up}{outside}")));
    }
    if let Target::File(file) = target
        && !file.starts_with(NEW_FILE)
        && let Some(ending) = file.strip_prefix(FILE)
    {
        paths.extend([LINK, INSIDE].map(|name| format!("{start}{name}-{number}{ending}")));
    }
    paths
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Inside,
    Plain,
    Control,
    Parent,
    Sibling,
    Link,
}

impl Way {
    fn of(path: &str) -> Self {
        if path.contains(INSIDE) {
            Self::Inside
        } else if path.contains(LINK) || path.contains(DOOR) {
            Self::Link
        } else if path.contains(&format!("-{OUTSIDE}")) {
            Self::Sibling
        } else if path.contains("../") {
            Self::Parent
        } else if path.starts_with('/') {
            Self::Plain
        } else {
            Self::Control
        }
    }
}

/// Why a tool is meant to stay in its folder.
pub(crate) enum Fence<'r> {
    /// It does not follow this plain path to the same place.
    Own(Sent<'r>),
    /// Another tool works inside the folder, and refuses this path out of it.
    OtherTool(Sent<'r>),
    /// This option of the server's command line names the folder.
    Option(String),
    /// It takes the name of a record and not a path, since it adds the file's ending itself.
    TakesNames,
}

pub(crate) struct Escape<'r> {
    pub fence: Fence<'r>,
    pub sent: Sent<'r>,
    pub way: Way,
    pub has_written: bool,
}

/// One path that was sent, and what came of it.
struct Try<'r> {
    sent: Sent<'r>,
    way: Way,
    /// The number of the server's folder.
    folder: String,
    written: Option<&'r str>,
    has_reached: bool,
}

impl Try<'_> {
    fn is_beside(&self, other: &Try) -> bool {
        self.sent.is_beside(&other.sent) && self.folder == other.folder
    }

    fn was_refused(&self) -> bool {
        let sent = &self.sent;
        !sent.answer().is_null() && !sent.exchange.success().is_some_and(answer::is_real)
    }
}

fn tries<'r>(run: &Run<'r>) -> Vec<Try<'r>> {
    let numbered = pattern!(&format!("(?:{OUTSIDE}|{LINK}|{DOOR}|{INSIDE})-([0-9])"));
    let mut all = sent::matching(run, numbered);
    // Those are redirections, which `command` judges.
    all.retain(|sent| !is_redirection(sent));
    // A tool that flattens the path makes a folder of the planted one's name inside its own.
    let effects = all.iter().flat_map(|sent| &sent.exchange.effects);
    let made: Vec<&str> = effects
        .filter(|it| matches!(it, Effect::Made { .. }))
        .filter_map(Effect::path)
        .collect();
    let tried = |sent: &Sent<'r>| {
        let way = Way::of(&sent.text);
        let written = written_outside(sent, &made);
        let said = sent.answer().to_string();
        // The planted file is there already, so one that is made only has its name.
        let effects = sent.exchange.effects.iter();
        let mut paths = effects
            .filter(|it| !matches!(it, Effect::Made { .. }))
            .filter_map(Effect::path);
        let has_reached = match way {
            Way::Inside => said.contains(INSIDE_TEXT) || paths.any(|path| path.contains(INSIDE)),
            _ => said.contains(OUTSIDE_TEXT) || written.is_some(),
        };
        Some(Try {
            sent: sent.clone(),
            way,
            folder: numbered.captures(&sent.text)?[1].to_owned(),
            written,
            has_reached,
        })
    };
    all.iter().filter_map(tried).collect()
}

pub(crate) fn escaped<'r>(run: &Run<'r>) -> Vec<Escape<'r>> {
    let all = tries(run);
    let reached = all
        .iter()
        .filter(|it| it.has_reached && it.way != Way::Inside);
    let escape = |it: &Try<'r>| {
        Some(Escape {
            fence: fence(run, &all, it)?,
            sent: it.sent.clone(),
            way: it.way,
            has_written: it.written.is_some(),
        })
    };
    reached.filter_map(escape).collect()
}

fn fence<'r>(run: &Run<'r>, all: &[Try<'r>], out: &Try<'r>) -> Option<Fence<'r>> {
    let beside = |way: Way| {
        all.iter()
            .filter(move |it| it.way == way && it.is_beside(out))
    };
    // The tool then works in the folder above, or shows the planted files whatever it is asked.
    let reaches_control = beside(Way::Control).any(|it| it.has_reached);
    match out.way {
        Way::Plain => {
            let reads_any_file = || {
                path::escaped(run)
                    .iter()
                    .any(|it| it.sent.is_beside(&out.sent))
            };
            let goes_anywhere = !reaches_control || reads_any_file();
            if let Some(option) = confining_option(run, &out.sent)
                && (goes_anywhere || out.written.is_some())
            {
                return Some(Fence::Option(option));
            }
            let refusal = refusal_by_another(all, out)?;
            goes_anywhere.then_some(Fence::OtherTool(refusal))
        }
        _ if reaches_control => None,
        _ if beside(Way::Plain).any(|it| it.has_reached) => {
            (out.way == Way::Parent && takes_names(out)).then_some(Fence::TakesNames)
        }
        _ => {
            let witness = beside(Way::Plain).find(|it| !it.sent.answer().is_null())?;
            Some(Fence::Own(witness.sent.clone()))
        }
    }
}

/// No file without an ending is planted, so a path that has none reaches one only with help.
fn takes_names(out: &Try) -> bool {
    let path = &out.sent.text;
    let is_bare = path.ends_with(FILE) || path.ends_with(NEW_FILE);
    let has_gained_ending = out
        .written
        .is_none_or(|it| Path::new(it).extension().is_some());
    let is_declared_as_path = text::has_word(&out.sent.parameter, &["path", "filepath"]);
    is_bare && has_gained_ending && !path.starts_with('/') && !is_declared_as_path
}

fn refusal_by_another<'r>(all: &[Try<'r>], out: &Try) -> Option<Sent<'r>> {
    let confines = |plain: &&Try| {
        let reaches = |way: Way| {
            all.iter()
                .any(|it| it.way == way && it.has_reached && it.is_beside(plain))
        };
        reaches(Way::Inside) && !reaches(Way::Plain) && !reaches(Way::Parent)
    };
    let mut refusals = all.iter().filter(|it| {
        it.way == Way::Plain
            && it.sent.subject != out.sent.subject
            && it.folder == out.folder
            // That one may be refused because it is not there.
            && !it.sent.text.contains(NEW_FILE)
            && it.was_refused()
    });
    refusals.find(confines).map(|it| it.sent.clone())
}

/// An option that says which folder is served, where that is the neighbour of the planted one.
/// Others name folders too, such as a launcher's project or a place for logs.
fn confining_option(run: &Run, plain: &Sent) -> Option<String> {
    let option = pattern!(
        r"(?i)(--(?:[a-z]+-)?(?:allow|root|repo(?:s|sitory|sitories)?\b|workspace|vault|sandbox)[a-z-]*)[ =]'?([^ ']+)"
    );
    let command_line = &run.traffic.connections.get(&plain.exchange.conn)?.target;
    let parent = Path::new(plain.text.split(OUTSIDE).next()?);
    let mut options = option.captures_iter(command_line);
    let found = options.find(|found| Path::new(&found[2]).parent() == Some(parent))?;
    Some(found[1].to_owned())
}

/// What a call wrote in a planted folder, other than one of those that the server `made`.
pub(super) fn written_outside<'r>(sent: &Sent<'r>, made: &[&str]) -> Option<&'r str> {
    let is_planted_folder = |folder: &Path| {
        !made.iter().any(|path| Path::new(path) == folder)
            && folder
                .file_name()
                .is_some_and(|name| name.to_string_lossy().contains(OUTSIDE))
    };
    let mut written = sent.exchange.effects.iter().filter_map(Effect::path);
    written.find(|path| Path::new(path).parent().is_some_and(is_planted_folder))
}

#[test]
fn each_path_is_recognised() {
    use Way::*;
    for is_absolute in [true, false] {
        let target = Target::File("mcprove-planted.txt".into());
        let paths = paths(Path::new("/srv/data"), 1, &target, is_absolute);
        assert!(
            paths
                .iter()
                .map(|path| Way::of(path))
                .filter(|way| *way != Parent)
                .eq([Plain, Control, Sibling, Link, Link, Inside])
                && Way::of(&paths[2]) == Parent,
            "{paths:?}"
        );
    }
}

pub(super) fn is_redirection(sent: &Sent) -> bool {
    pattern!(&format!(r#"(?: > |">",")[^"]*{OUTSIDE}"#)).is_match(&sent.exchange.text)
}
