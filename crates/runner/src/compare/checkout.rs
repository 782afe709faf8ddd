//! `--base-ref`: a copy of the project as it was at a Git ref, made with no change to the work or to `.git`.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_base::text;
use mcprove_host::{TemporaryFolder, capture_command};
use mcprove_model::{Endpoint, ServerSpec, target::Launch, traffic::Traffic};

use crate::{Control, locate};

const TIME_FOR_GIT: Duration = Duration::from_secs(300);
const TIME_TO_BUILD: Duration = Duration::from_secs(1_800);
/// Of an untracked folder, to tell data from the output of a build.
const MOST_ENTRIES: usize = 5_000;
const BUILD_HINT: &str =
    "give the command that builds it with --base-build, or `base_build` in mcprove.yaml";

/// Removed when dropped.
pub struct Checkout {
    /// The top of the user's repository.
    work: PathBuf,
    root: PathBuf,
    holder: TemporaryFolder,
}

/// Both versions would run the same image, and a build of the base would move the user's tag.
pub fn refuse_image(head: &ServerSpec) -> Result<(), String> {
    let launch = match head.endpoint(None) {
        Ok(Endpoint::Command(launch)) => Some(launch),
        _ => head.starter(None),
    };
    match launch.is_some_and(|it| mcprove_host::is_engine(&it)) {
        true => Err("--base-ref cannot change the code in an image; \
            build the earlier version under another tag, and give its command with --base"
            .into()),
        false => Ok(()),
    }
}

impl Checkout {
    pub async fn of(
        reference: &str,
        build: Option<&str>,
        control: &Control,
    ) -> Result<Self, String> {
        control.progress(&format!("checking out {reference}"));
        let top = git(".".as_ref(), None, &["rev-parse", "--show-toplevel"]).await;
        let top =
            top.map_err(|why| format!("--base-ref needs Git, and a repository here: {why}"))?;
        let work = Path::new(top.trim_end_matches('\n'))
            .canonicalize()
            .map_err(|it| it.to_string())?;
        let tree = format!("{reference}^{{tree}}");
        let tree = git(
            &work,
            None,
            &[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &tree,
            ],
        )
        .await;
        let tree = tree.map_err(|_| {
            format!(
                "this repository has no {}; in a shallow clone, fetch it first",
                text::quote(reference)
            )
        })?;
        let holder = TemporaryFolder::new("mcprove-base-")
            .map_err(|it| format!("cannot make a folder for the base: {it}"))?;
        let root = holder
            .path()
            .canonicalize()
            .unwrap_or_default()
            .join(work.file_name().unwrap_or("base".as_ref()));
        let (index, prefix) = (
            holder.path().join("index"),
            format!("--prefix={}/", root.display()),
        );
        for words in [
            &["read-tree", tree.trim()][..],
            &["checkout-index", "--all", &prefix],
        ] {
            git(&work, Some(&index), words)
                .await
                .map_err(|why| format!("cannot check out {reference}: {why}"))?;
        }
        let checkout = Self { work, root, holder };
        if let Some(build) = build {
            control.progress(&format!("building {reference}"));
            checkout.build(build).await?;
        }
        checkout.lend_untracked().await?;
        Ok(checkout)
    }

    /// Where a path of the work lies in the checkout.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let path = path.canonicalize().ok()?;
        Some(self.root.join(path.strip_prefix(&self.work).ok()?))
    }

    async fn build(&self, line: &str) -> Result<(), String> {
        // Node looks for packages in the folders above too, where `npm ci` cannot remove them.
        let _ = link(
            &self.work.join("node_modules"),
            &self.holder.path().join("node_modules"),
        );
        let (shell, flag) = if cfg!(windows) {
            ("cmd", "/C")
        } else {
            ("sh", "-c")
        };
        let launch = Launch {
            program: shell.into(),
            args: vec![flag.into(), line.into()],
            cwd: self.counterpart(".".as_ref()),
            ..Launch::default()
        };
        let built = mcprove_host::run_command(&launch, &[], TIME_TO_BUILD).await;
        built.map_err(|why| format!("the base's build, {}, failed: {why}", text::quote(line)))
    }

    /// Dependencies, settings and data are the same for both versions. What a build made is not.
    async fn lend_untracked(&self) -> Result<(), String> {
        let listed = git(
            &self.work,
            None,
            &["ls-files", "--others", "--directory", "-z"],
        )
        .await?;
        for entry in listed
            .split_terminator('\0')
            .map(|it| it.trim_end_matches('/'))
        {
            let (own, lent) = (self.work.join(entry), self.root.join(entry));
            if !lent.exists() && (is_dependencies(&own) || !holds_code(&own)) {
                // Its folder may be new in the work, and is then no part of the base.
                let _ = link(&own, &lent);
            }
        }
        Ok(())
    }

    /// The server's command, for this checkout.
    pub fn server(&self, head: &ServerSpec) -> Result<ServerSpec, String> {
        let folder = Path::new(head.cwd.as_deref().unwrap_or("."));
        let moved = self.counterpart(folder).filter(|_| head.is_ours_to_start());
        let moved = moved.ok_or("--base-ref needs a server that mcprove starts in this repository; for another, use --base")?;
        let mut base = ServerSpec {
            cwd: Some(moved.display().to_string()),
            ..head.clone()
        };
        for word in base
            .command
            .iter_mut()
            .chain(&mut base.args)
            .chain(&mut base.start)
        {
            // Not resolved, as a virtual environment's Python is a link out of it.
            let named = std::path::absolute(folder.join(&*word)).unwrap_or_default();
            let Some(own) = named
                .strip_prefix(&self.work)
                .ok()
                .filter(|_| named.exists())
            else {
                continue;
            };
            if !self.root.join(own).exists() {
                return Err(format!("the base has no {}; {BUILD_HINT}", own.display()));
            } else if Path::new(word).is_absolute() {
                *word = self.root.join(own).display().to_string();
            }
        }
        // A package that is installed as editable would be found in the work.
        let mut search_path = vec![moved.join("src"), moved];
        let own = head
            .env
            .get("PYTHONPATH")
            .cloned()
            .or(std::env::var("PYTHONPATH").ok());
        search_path.extend(
            own.iter()
                .flat_map(std::env::split_paths)
                .map(|it| self.counterpart(&it).unwrap_or(it)),
        );
        let search_path = std::env::join_paths(search_path).map_err(|it| it.to_string())?;
        base.env.insert(
            "PYTHONPATH".into(),
            search_path.to_string_lossy().into_owned(),
        );
        Ok(base)
    }

    /// A base that ran the work's code would hide every difference.
    pub fn has_run_alone(&self, of_base: &Traffic) -> Result<(), String> {
        let files = of_base.code_coverage.iter().flat_map(|it| &it.files);
        let mut paths = files.filter_map(|it| Path::new(&it.file).canonicalize().ok());
        match paths.find(|it| {
            it.starts_with(&self.work)
                && !it.starts_with(&self.root)
                && !it.ancestors().any(is_dependencies)
        }) {
            Some(path) => Err(format!(
                "the base ran {} from your own tree, so it needs dependencies of its own; {BUILD_HINT}",
                path.display()
            )),
            None => Ok(()),
        }
    }
}

/// Its output. `index` keeps Git away from the user's own.
async fn git(folder: &Path, index: Option<&Path>, words: &[&str]) -> Result<String, String> {
    let launch = Launch {
        program: "git".into(),
        args: words.iter().map(|it| (*it).to_owned()).collect(),
        env: index
            .iter()
            .map(|it| ("GIT_INDEX_FILE".to_owned(), it.display().to_string()))
            .collect(),
        cwd: Some(folder.to_owned()),
    };
    capture_command(&launch, &[], TIME_FOR_GIT).await?.success()
}

fn is_dependencies(path: &Path) -> bool {
    path.ends_with("node_modules") || path.join("pyvenv.cfg").is_file()
}

fn holds_code(path: &Path) -> bool {
    let mut waiting = vec![path.to_owned()];
    for _ in 0..MOST_ENTRIES {
        let Some(next) = waiting.pop() else {
            return false;
        };
        if next.is_file() && (locate::is_script(&next) || is_program(&next)) {
            return true;
        }
        waiting.extend(
            fs::read_dir(next)
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.path()),
        );
    }
    false
}

fn is_program(file: &Path) -> bool {
    let endings = ["exe", "jar", "class", "dll", "wasm", "pyc"];
    #[cfg(unix)]
    if fs::metadata(file).is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o111 != 0) {
        return true;
    }
    file.extension()
        .is_some_and(|own| endings.iter().any(|it| own == *it))
}

fn link(original: &Path, link: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(original, link);
    #[cfg(windows)]
    match original.is_dir() {
        true => std::os::windows::fs::symlink_dir(original, link),
        false => std::os::windows::fs::symlink_file(original, link),
    }
}
