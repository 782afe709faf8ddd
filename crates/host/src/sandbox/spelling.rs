//! Turns the user's paths into those of a confined copy, and back.
//!
//! The copy of `/home/ann/notes` is at `ROOT/home/ann/notes`. What we send is turned one way and
//! what comes back the other, so tests, transcripts and reports hold only the user's own paths.
//! This is a convenience and no wall: a path that is missed leads to the original, which is read-only.

use std::{borrow::Cow, path::Path};

use mcprove_model::effect::planted;

pub struct Spelling {
    root: String,
    /// What has been copied: as the user may write it, and with its links resolved. The longest is first.
    copied: Vec<(String, String)>,
    /// Folders that the copy has without their contents. Only what is new in them belongs to it.
    surrounding: Vec<String>,
}

impl Spelling {
    pub(super) fn new(
        root: String,
        mut copied: Vec<(String, String)>,
        surrounding: Vec<String>,
    ) -> Self {
        copied.sort_by_key(|(written, _)| std::cmp::Reverse(written.len()));
        Self {
            root,
            copied,
            surrounding,
        }
    }

    /// For a word of a command line, or a message in JSON.
    pub fn for_server<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let (mut respelt, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices('/') {
            if at < done || !may_start_a_path(&text[..at]) {
                continue;
            }
            if let Some((length, real)) = self.start_in_copy(&text[at..]) {
                respelt.extend([&text[done..at], &self.root, real]);
                done = at + length;
            }
        }
        match respelt.is_empty() {
            true => text.into(),
            false => (respelt + &text[done..]).into(),
        }
    }

    pub fn for_us(&self, text: String) -> String {
        match text.contains(&self.root) {
            true => text
                .replace(&format!("{}/", self.root), "/")
                .replace(&self.root, "/"),
            false => text,
        }
    }

    /// If the text starts with a path that the copy has: how much of it to replace, and with what.
    fn start_in_copy(&self, text: &str) -> Option<(usize, &str)> {
        // The root lies in a folder of our own.
        if Path::new(&self.root)
            .parent()
            .is_some_and(|ours| Path::new(text).starts_with(ours))
        {
            return None;
        }
        let names_whole = |written: &str| {
            let rest = text.strip_prefix(written);
            rest.is_some_and(|rest| !rest.starts_with(is_in_a_name))
        };
        if let Some((written, real)) = self.copied.iter().find(|(it, _)| names_whole(it)) {
            return Some((written.len(), real));
        }
        let is_new_in = |folder: &&String| {
            let rest = text.strip_prefix(folder.trim_end_matches('/'));
            let mut names = rest
                .and_then(|it| it.strip_prefix('/'))
                .unwrap_or_default()
                .split(|c| !is_in_a_name(c));
            let name = names.next().unwrap_or_default();
            // Much that starts with a slash is no file at all.
            let may_be_a_file = *folder != "/" || name.contains(planted::OUTSIDE);
            !name.is_empty()
                && may_be_a_file
                && Path::new(folder).join(name).symlink_metadata().is_err()
        };
        self.surrounding.iter().find(is_new_in).map(|_| (0, ""))
    }
}

fn is_in_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || "._-~@+".contains(letter)
}

/// Not in the middle of a path or of a URL, but after `file://`.
fn may_start_a_path(before: &str) -> bool {
    before.ends_with("://")
        || before.ends_with(":///")
        || !before.ends_with(|c| is_in_a_name(c) || c == '/')
}

#[test]
fn only_what_the_copy_has_is_respelt() {
    let copied = [
        ("/srv/my notes", "/srv/my notes"),
        ("/link", "/srv/my notes"),
    ];
    let copied = copied.map(|(written, real)| (written.into(), real.into()));
    let spelling = Spelling::new(
        "/t/R".into(),
        copied.into(),
        vec!["/srv".into(), "/".into()],
    );
    for (ours, theirs) in [
        (
            r#"{"a":"/srv/my notes/x"}"#,
            r#"{"a":"/t/R/srv/my notes/x"}"#,
        ),
        (
            "--db=sqlite:////srv/new.db",
            "--db=sqlite:////t/R/srv/new.db",
        ),
        ("file:///srv/my notes", "file:///t/R/srv/my notes"),
        ("/mcprove-outside-1/x", "/t/R/mcprove-outside-1/x"),
        (
            "tools/call /users/1 http://h/srv/x ../srv/x /linked",
            "tools/call /users/1 http://h/srv/x ../srv/x /linked",
        ),
    ] {
        assert_eq!(spelling.for_server(ours), theirs);
        assert_eq!(spelling.for_us(theirs.into()), ours);
    }
    assert_eq!(spelling.for_server("/link/x"), "/t/R/srv/my notes/x");
}
