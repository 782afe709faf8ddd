//! Reads skills, extensions and packages from folders and archives. Nothing that it reads is run.

mod allowance;
mod archive;
mod folder;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use mcprove_base::{Limits, files};
use mcprove_doc::{DocError, Source};
use mcprove_model::{
    Gate,
    report::{SkipCause, Skipped},
};

use crate::{
    Artifacts, Content, Profile, Tree, Wanted, is_client_config, is_client_settings, is_for_tests,
    is_manifest_name,
};

/// Whether a path is for gates 6 to 8, and not a contract or a transcript.
pub fn is_meant(path: &Path, limits: &Limits) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() || archive::is_archive(path) {
        return true;
    }
    let says = |mark| Source::read(path, limits).is_ok_and(|it| it.text.contains(mark));
    if name == "marketplace.json" || (name.ends_with(".toml") && says("mcp_servers")) {
        return true;
    }
    let is_json = [".json", ".jsonc"]
        .iter()
        .any(|ending| name.to_lowercase().ends_with(ending));
    match Some(path)
        .filter(|path| is_json && path.is_file())
        .and_then(|path| Source::read(path, limits).ok())
    {
        Some(source)
            if source.text.contains("\"mcpdesc\"") || source.text.contains("\"serverInfo\"") =>
        {
            false
        }
        Some(source) if !is_manifest_name(&name) => {
            let is_said = source.text.contains("\"mcpServers\"");
            is_said
                || is_client_settings(&files::portable(path))
                || is_client_config(
                    &name,
                    &source.without_json_comments().value().unwrap_or_default(),
                )
        }
        _ => is_manifest_name(&name) || is_client_config(&name, &Default::default()),
    }
}

/// Each path comes with the gate that the user said it is for.
pub fn all(
    paths: &[(PathBuf, Option<Gate>)],
    profile: Option<Profile>,
    limits: &Limits,
) -> Result<Artifacts, DocError> {
    let mut artifacts = Artifacts::default();
    for (path, gate) in paths {
        let (tree, file) = load(path, limits)?;
        note_what_was_not_read(&tree, file.is_none(), &mut artifacts);
        if artifacts.add_from(
            tree,
            &Wanted {
                gate: *gate,
                file,
                profile,
            },
        ) == 0
        {
            artifacts.skipped.push(nothing_found(&shown(path)));
        }
    }
    Ok(artifacts)
}

/// The skip that leaves a run without a verdict.
pub fn nothing_found(path: &str) -> Skipped {
    let reason = "no skill, extension or package was found in it for these gates";
    Skipped::new(SkipCause::NothingFound, path, reason, None)
}

/// A path as a report names it.
pub fn shown(path: &Path) -> String {
    Some(files::portable(path))
        .filter(|shown| !shown.is_empty())
        .unwrap_or(".".into())
}

/// The tree around a path, and the file in it that the path names, if it names one.
fn load(path: &Path, limits: &Limits) -> Result<(Tree, Option<String>), DocError> {
    let about = path
        .metadata()
        .map_err(|error| DocError::new(path, format!("cannot read it: {error}")))?;
    if !about.is_file() && !about.is_dir() {
        return Err(DocError::new(path, "it is a pipe or a device, not a file"));
    }
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let holder = |path: &Path| {
        path.parent()
            .filter(|it| !it.as_os_str().is_empty())
            .unwrap_or(Path::new("."))
            .to_owned()
    };
    if path.is_dir() && name.ends_with(".dist-info") {
        return Ok((read_installed(path, &holder(path), limits)?, None));
    } else if path.is_dir() {
        return Ok((folder::read(path, &|_| true, limits)?, None));
    } else if archive::is_archive(path) {
        return Ok((archive::read(path, limits)?, None));
    }
    let folder = holder(path);
    let is_in_plugin = name == "plugin.json"
        && folder
            .canonicalize()
            .is_ok_and(|it| it.ends_with(".claude-plugin"));
    let (root, file) = match is_in_plugin {
        true if folder.ends_with(".claude-plugin") => {
            (holder(&folder), format!(".claude-plugin/{name}"))
        }
        true => (folder.join(".."), format!(".claude-plugin/{name}")),
        false => (folder, name.clone()),
    };
    // These two may lie in any folder, such as the home folder, which has nothing to do with them.
    let takes = |path: &str| match name.as_str() {
        "server.json" => {
            !path.contains('/')
                && (is_manifest_name(path)
                    || path.to_lowercase().starts_with("readme")
                    || path == "Dockerfile")
        }
        name => is_manifest_name(name) || path == name,
    };
    let mut tree = folder::read(&root, &takes, limits)?;
    if !tree.files.contains_key(&file) {
        // It is a link to somewhere else, but the user has named it.
        let text = Source::read(path, limits)?.text;
        tree.hazards.retain(|hazard| hazard.path != file);
        tree.add(tree.file(&file, Ok(text.as_bytes()), limits));
    }
    Ok((tree, Some(file)))
}

/// An installed Python package is the files that its RECORD lists, among those of many others.
fn read_installed(dist_info: &Path, site: &Path, limits: &Limits) -> Result<Tree, DocError> {
    let record = Source::read(&dist_info.join("RECORD"), limits)?.text;
    let paths = record
        .lines()
        .filter_map(|line| Some(line.rsplitn(3, ',').nth(2)?.trim_matches('"')));
    let own: HashSet<&str> = paths
        .flat_map(|path| {
            path.match_indices('/')
                .map(|(end, _)| &path[..end])
                .chain([path])
        })
        .collect();
    let tree = folder::read(site, &|path| own.contains(path), limits)?;
    Ok(Tree {
        is_packed: true,
        unopened: Default::default(),
        ..tree
    })
}

fn note_what_was_not_read(tree: &Tree, is_whole: bool, artifacts: &mut Artifacts) {
    for file in tree.files.values() {
        if let Content::Unread(reason) = &file.content {
            artifacts.skip(file.start().file, reason, None);
        } else if is_whole && archive::is_archive(file.path.as_ref()) && !is_for_tests(&file.path) {
            let way_in = if tree.is_packed {
                None
            } else {
                Some("it as PATH")
            };
            artifacts.skip(
                file.start().file,
                "an archive is not opened from inside a folder or another archive",
                way_in,
            );
        }
    }
    for path in tree
        .unopened
        .iter()
        .filter(|path| is_whole && path.ends_with("node_modules"))
    {
        artifacts.skip(
            format!("{}{path}", tree.prefix),
            "it is other people's code",
            None,
        );
    }
}
