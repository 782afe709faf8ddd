//! Reads a folder into a tree. It follows no link that leaves the folder, and opens nothing but plain files.

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use mcprove_base::{Limits, files};
use mcprove_doc::DocError;

use super::allowance::Allowance;
use crate::{File, Hazard, Surroundings, Tree};

/// Other people's code and tools' own data, which no one publishes as theirs.
const PASSED_OVER: [&str; 4] = ["node_modules", ".git", "__pycache__", "site-packages"];
/// A folder with one of these is a virtual environment or a cache, such as Cargo's `target`.
const MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

/// `takes` is asked about each path, folders included.
pub fn read(root: &Path, takes: &dyn Fn(&str) -> bool, limits: &Limits) -> Result<Tree, DocError> {
    let unreadable = |error: io::Error| DocError::new(root, format!("cannot read it: {error}"));
    let real = root.canonicalize().map_err(unreadable)?;
    let shown = files::portable(root);
    let mut tree = Tree {
        prefix: if shown.is_empty() {
            shown
        } else {
            format!("{}/", shown.trim_end_matches('/'))
        },
        name: real
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        surroundings: surroundings(&real),
        ..Tree::default()
    };
    let (mut allowance, mut waiting) = (
        Allowance::new(root, limits),
        vec![(String::new(), real.clone())],
    );
    while let Some((folder, on_disk)) = waiting.pop() {
        let entries = match fs::read_dir(&on_disk).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Ok(entries) => entries,
            Err(error) if folder.is_empty() => return Err(unreadable(error)),
            Err(error) => {
                tree.add(tree.file(folder.trim_end_matches('/'), Err(error.to_string()), limits));
                continue;
            }
        };
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let (path, kind) = (
                format!("{folder}{name}"),
                entry.file_type().map_err(unreadable)?,
            );
            allowance.take_entry()?;
            let is_foreign = || {
                PASSED_OVER.contains(&name.as_str())
                    || MARKS.iter().any(|it| entry.path().join(it).exists())
            };
            if !takes(&path) || (!kind.is_file() && is_foreign()) {
                tree.unopened.insert(path);
            } else if kind.is_dir() {
                waiting.push((path + "/", entry.path()));
            } else if kind.is_file() {
                tree.add(read_file(&tree, &path, &entry.path(), &mut allowance)?);
            } else if kind.is_symlink() {
                add_link(&mut tree, &path, &entry.path(), &real, &mut allowance)?;
            }
        }
    }
    tree.hazards.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(tree)
}

fn read_file(
    tree: &Tree,
    path: &str,
    on_disk: &Path,
    allowance: &mut Allowance,
) -> Result<File, DocError> {
    let opened = fs::File::open(on_disk).and_then(|file| Ok((file.metadata()?, file)));
    let (about, mut opened) = match opened {
        Ok(opened) => opened,
        Err(error) => return Ok(tree.file(path, Err(error.to_string()), allowance.limits)),
    };
    let mut head = Vec::new();
    let file = match (&mut opened).take(File::HEAD as u64).read_to_end(&mut head) {
        Err(error) => tree.file(path, Err(error.to_string()), allowance.limits),
        Ok(_) if File::is_binary(&head) => tree.file(path, Ok(&head), allowance.limits),
        Ok(_) if about.len() > allowance.limits.document_bytes as u64 => {
            tree.file(path, Err(allowance.too_large()), allowance.limits)
        }
        Ok(_) => allowance.read(tree, path, head.chain(opened))?,
    };
    #[cfg(unix)]
    let file = File {
        is_executable: Some(std::os::unix::fs::MetadataExt::mode(&about) & 0o111 != 0),
        ..file
    };
    Ok(file)
}

fn add_link(
    tree: &mut Tree,
    path: &str,
    link: &Path,
    root: &Path,
    allowance: &mut Allowance,
) -> Result<(), DocError> {
    let problem = match link.canonicalize() {
        Ok(target) if !target.starts_with(root) => {
            "the link leads out of the folder, so it was not followed"
        }
        Ok(target) if target.is_file() => {
            tree.add(File {
                is_link: true,
                ..read_file(tree, path, &target, allowance)?
            });
            return Ok(());
        }
        Ok(target) if link.starts_with(&target) => {
            "the link is a loop: it leads to a folder that holds it"
        }
        // What it leads to is read where it really is.
        Ok(_) => "",
        Err(error) if error.kind() == io::ErrorKind::NotFound => "the link leads nowhere",
        Err(_) => "the link is a loop",
    };
    tree.unopened.insert(path.to_owned());
    tree.hazards.extend((!problem.is_empty()).then(|| Hazard {
        path: path.to_owned(),
        problem: problem.into(),
        escapes: false,
    }));
    Ok(())
}

fn surroundings(root: &Path) -> Surroundings {
    let repository = root.ancestors().find(|folder| folder.join(".git").exists());
    let above = root
        .ancestors()
        .skip(1)
        .filter(|folder| repository.is_some_and(|top| folder.starts_with(top)));
    let ignore = |folder: &Path| {
        let file = Some(folder.join(".gitignore")).filter(|file| file.is_file())?;
        Some((
            format!("{}/", files::portable(root.strip_prefix(folder).ok()?)),
            fs::read_to_string(file).ok()?,
        ))
    };
    let is_claudes = |folder: &Path| {
        folder.ends_with(".claude") || folder.join(".claude-plugin/plugin.json").exists()
    };
    Surroundings {
        in_git: repository.is_some(),
        in_claude_code: root.ancestors().any(is_claudes),
        ignores: above.filter_map(ignore).collect(),
    }
}
