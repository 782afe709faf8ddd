//! Fetches for `uvx`, `uv tool run` and `uv run --with`, by unpacking wheels into a folder that is
//! then thrown away. `uvx` itself would start Python among them, which runs their `.pth` files.

use std::path::{Path, PathBuf};

use mcprove_base::{Limits, json};
use mcprove_doc::Source;
use mcprove_model::launcher::Launcher;

use super::{Fetched, Job, variables, words};

/// The options that say what is fetched and from where. `uv pip install` takes the same.
const OF_FETCHING: &str = "--constraints --constraint -c --overrides --override --python-platform \
    --torch-backend --index --default-index --index-url -i --extra-index-url --find-links -f \
    --no-index --index-strategy --keyring-provider --resolution --prerelease --prerelease-package \
    --pre --fork-strategy --exclude-newer --exclude-newer-package --no-sources --cache-dir \
    --refresh --refresh-package --python -p --python-preference --managed-python \
    --no-managed-python --no-python-downloads --native-tls --system-certs --allow-insecure-host \
    --trusted-host --directory --config-file --no-config";

pub(super) async fn fetch(job: &Job<'_>) -> Result<Fetched, String> {
    let mut wanted = Vec::new();
    let mut for_building = Vec::new();
    let extras = job.line.values(&["--with", "-w", "--with-editable"]);
    let extras = extras.into_iter().flat_map(separated);
    for package in job.line.packages().into_iter().chain(extras) {
        match project_file(job, package) {
            // A folder is built in the sandbox, which takes its dependencies and its build backend.
            Some(file) => {
                for_building.extend(build_requirements(&file));
                wanted.extend(words(&["-r", &file.to_string_lossy()]));
            }
            None => wanted.push(requirement(package)),
        }
    }
    for file in job.line.values(&["--with-requirements"]) {
        wanted.extend(words(&["-r", file]));
    }
    if !is_installed_tool(job).await {
        for group in [wanted, for_building] {
            if !group.is_empty() {
                download(job, group).await?;
            }
        }
    }
    Ok(Fetched {
        env: variables(&[("UV_NO_CACHE", "0")]).into_iter().collect(),
        ..Fetched::default()
    })
}

async fn download(job: &Job<'_>, requirements: Vec<String>) -> Result<(), String> {
    let scratch = tempfile::tempdir().map_err(|error| error.to_string())?;
    let folder = scratch.path().to_string_lossy();
    let mut args = words(&[
        "pip",
        "install",
        "--quiet",
        "--no-build",
        "--target",
        &folder,
    ]);
    if job.line.launcher == Launcher::UvTool {
        // A tool takes neither the settings nor the Python of the project that it is started in.
        args.extend(words(&["--system", "--project", &folder]));
    }
    args.extend(job.flags(|flag| OF_FETCHING.split(' ').any(|it| it == flag.name)));
    args.extend(requirements);
    let env = [("UV_NO_CACHE", "0"), ("UV_COMPILE_BYTECODE", "0")];
    job.run(&job.beside("uv"), args, &env).await.map(drop)
}

/// `uvx NAME` runs what `uv tool install` has put there, whatever the index has of that name.
async fn is_installed_tool(job: &Job<'_>) -> bool {
    const ASK_FOR_MORE: [&str; 4] = ["--isolated", "--with", "-w", "--with-requirements"];
    let [package] = job.line.packages()[..] else {
        return false;
    };
    let is_name = package.starts_with(char::is_alphanumeric) && !package.contains('/');
    if !is_name || job.line.has(&ASK_FOR_MORE) {
        return false;
    }
    let name = package.to_lowercase().replace(['_', '.'], "-");
    let tools = job
        .run(&job.beside("uv"), words(&["tool", "dir"]), &[])
        .await;
    tools.is_ok_and(|folder| Path::new(folder.trim()).join(name).is_dir())
}

/// `--with a,b` names two packages, while `a[b,c]` and `a>1,<2` name one.
fn separated(list: &str) -> Vec<&str> {
    let (mut packages, mut start) = (Vec::new(), 0);
    for (at, _) in list.match_indices(',') {
        let is_in_brackets = list[..at].matches('[').count() > list[..at].matches(']').count();
        if !is_in_brackets
            && !list[at + 1..]
                .trim_start()
                .starts_with(['<', '>', '=', '!', '~'])
        {
            packages.push(&list[start..at]);
            start = at + 1;
        }
    }
    packages.push(&list[start..]);
    packages
}

/// `name@1.2` and `name@latest` are uvx's own ways to write one.
fn requirement(package: &str) -> String {
    match package.split_once('@') {
        Some((name, "latest")) => name.to_owned(),
        Some((name, version)) if !package.contains(['/', ':']) => format!("{name}=={version}"),
        _ => package.to_owned(),
    }
}

fn project_file(job: &Job, package: &str) -> Option<PathBuf> {
    let is_path = package.starts_with('.') || package.contains('/');
    let start = job.line.values(&["--directory"]).pop().unwrap_or_default();
    let folder = package.split('[').next()?;
    let file = job.folder().join(start).join(folder).join("pyproject.toml");
    (is_path && file.is_file()).then_some(file)
}

fn build_requirements(project_file: &Path) -> Vec<String> {
    let source = Source::read(project_file, &Limits::default()).ok();
    let project = source.and_then(|it| it.toml().ok()?.json().ok());
    match project.unwrap_or_default()["build-system"]["requires"].as_array() {
        Some(all) => {
            let named = all.iter().map(json::text).filter(|it| !it.starts_with('-'));
            named.map(str::to_owned).collect()
        }
        None => words(&["setuptools"]),
    }
}
