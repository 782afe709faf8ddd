use mcprove_model::launcher::{Invocation, Launcher};

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "config-unpinned",
    gate: Gate::Extensions,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: super::CONFIGS,
    explanation: "A server is started from a package or image with no exact version, so each start may run new code \
        that nobody has looked at.",
    remedy: "Name the version, as in `npx -y notes-server@1.2.3`, `uvx notes-server==1.2.3` or `docker run \
        notes:1.2.3`.",
    passing: r#"
        == .mcp.json
        {"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes-server@1.2.3"]}}}"#,
    failing: r#"
        == .mcp.json
        {"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes-server@latest"]}}}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for owner in run.artifacts.in_gate(Gate::Extensions) {
        for server in owner.servers() {
            let words = super::command_words(&server);
            if let Some(package) = unpinned(&words) {
                out.at(
                    owner,
                    &server.either(&["/args", "/command"]),
                    format!("{} has no exact version", text::quote(package)),
                );
            }
        }
    }
}

fn unpinned(words: &[String]) -> Option<&str> {
    let (program, args) = words.split_first()?;
    let name = program.rsplit(['/', '\\']).next()?.trim_end_matches(".exe");
    match (name, args.first()?.as_str()) {
        ("cmd", "/c" | "/C") => unpinned(&args[1..]),
        ("docker" | "podman", "run") => image(&args[1..]).filter(|it| is_unpinned_image(it)),
        _ => {
            let line = Invocation::read(program, args).filter(|it| !it.installs_nothing())?;
            let mut packages = line.packages().into_iter();
            packages.find(|package| is_unpinned_package(package, line.launcher))
        }
    }
}

fn is_unpinned_package(package: &str, launcher: Launcher) -> bool {
    let is_local = package.starts_with(['.', '/', '~'])
        || package.contains('$')
        || package.starts_with("file:");
    // To Python's launchers `name@1` is one version, and to npm a range.
    let is_pinned = pattern!(r".(?:@v?[0-9]+\.[0-9]+\.[0-9]|==[0-9][^*]*$|[@#][0-9a-f]{7,40}\b)")
        .is_match(package)
        || (matches!(launcher, Launcher::UvTool | Launcher::Pipx)
            && pattern!(r".@v?[0-9]").is_match(package));
    !is_local && !is_pinned
}

fn is_unpinned_image(image: &str) -> bool {
    let name = image.rsplit('/').next().unwrap_or_default();
    name.split_once(':').is_none_or(|(_, tag)| tag == "latest") && !image.contains('$')
}

/// The first word of `docker run` that is neither a flag nor a flag's value.
fn image(words: &[String]) -> Option<&str> {
    let is_whole = pattern!("=|^-[itd]+$|^--(rm|init|interactive|tty|privileged|read-only)$");
    let mut words = words.iter();
    loop {
        let word = words.next()?;
        if !word.starts_with('-') {
            return Some(word);
        } else if !is_whole.is_match(word) {
            words.next();
        }
    }
}

#[test]
fn the_package_is_told_from_flags_and_arguments() {
    for (line, expected) in [
        ("npx -y @scope/notes serve@1.2.3", Some("@scope/notes")),
        ("npx -y @scope/notes@1.2.3", None),
        ("npx notes@^1.2.3", Some("notes@^1.2.3")),
        ("cmd /c npx.cmd --package=notes@1 run", Some("notes@1")),
        ("npx ./local", None),
        ("uvx --python 3.12 notes", Some("notes")),
        ("uvx --from notes==1.2 serve", None),
        ("uvx notes@2026.1", None),
        ("uvx --no-progress notes==1.2 serve", None),
        ("npx --loglevel warn notes@1.2.3", None),
        ("npm exec -- notes", Some("notes")),
        ("pnpm dlx notes@1", Some("notes@1")),
        (
            "docker run -i --rm -e TOKEN -v a:b host:5000/notes",
            Some("host:5000/notes"),
        ),
        ("docker run -it notes:1.2", None),
        ("node notes.js", None),
    ] {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        assert_eq!(unpinned(&words), expected, "{line}");
    }
}
