//! Fetches for `npx` and `npm exec`. npm gets the user's own command line, so that it alone decides
//! what to fetch, and a shell that does nothing, so that neither a script nor the server runs.

use std::{fs, io, path::Path};

use mcprove_base::json;
use tempfile::TempDir;

use super::{Fetched, Job, is_in_registry, not_in_registry, read_json, words};

const DOWNLOADS: &str = "_cacache";
/// The user's options that would undo ours. npm also takes each abbreviated.
const OURS: [&str; 8] = [
    "--script-shell",
    "--shell",
    "--ignore-scripts",
    "--no-ignore-scripts",
    "--git",
    "--allow-git",
    "--cache",
    "--yes",
];

pub(super) async fn fetch(job: &Job<'_>) -> Result<Fetched, String> {
    let packages = job.line.packages();
    let is_folder = |package: &&str| package.starts_with(['.', '/']) && !package.ends_with(".tgz");
    if packages.iter().all(is_folder) || is_own_program(job) {
        return Ok(Fetched::default());
    }
    let needs_building = |package: &&&str| {
        let is_ready = package.ends_with(".tgz") || package.contains("@npm:");
        !is_in_registry(package) && !is_ready && !is_folder(package)
    };
    if let Some(package) = packages.iter().find(needs_building) {
        return Ok(not_in_registry(package));
    }
    let settings = job.flags(|it| ["--cache", "--userconfig", "--globalconfig"].contains(&it.name));
    let ask = [words(&["config", "get", "cache"]), settings].concat();
    let cache = job.run(&job.beside("npm"), ask, &[]).await?;
    let cache = job.folder().join(cache.trim());
    if install(job, &cache, "--yes=false").await.is_ok() {
        return Ok(Fetched::default());
    }
    // Installed without its scripts, a package may be broken for good. So at first only the downloads are kept.
    let trial = cache_sharing_downloads(&cache).map_err(|error| error.to_string())?;
    install(job, trial.path(), "--yes").await?;
    if !is_complete_without_scripts(trial.path()) {
        return Ok(Fetched::not(
            "its install scripts run in the sandbox, at each start",
        ));
    }
    install(job, &cache, "--yes").await?;
    Ok(Fetched::default())
}

/// `npx NAME` runs a `bin` of the project that it is in, whatever the registry has of that name.
fn is_own_program(job: &Job) -> bool {
    let (Some((_, program)), true) = (job.line.operand, job.line.named_packages().is_empty())
    else {
        return false;
    };
    let folder = job.folder();
    let mut manifests = folder.ancestors().map(|it| it.join("package.json"));
    let Some(manifest) = manifests.find(|it| it.is_file()).map(|it| read_json(&it)) else {
        return false;
    };
    let unscoped = json::text(&manifest["name"]).rsplit('/').next();
    manifest["bin"].get(program).is_some()
        || (manifest["bin"].is_string() && unscoped == Some(program))
}

async fn install(job: &Job<'_>, cache: &Path, consent: &str) -> Result<(), String> {
    // By their whole paths, since a package's own programs come first in PATH.
    let program = |name| match which::which(name) {
        Ok(path) => Ok(path.to_string_lossy().into_owned()),
        Err(error) => Err(format!("{name}: {error}")),
    };
    let (no_shell, no_git) = (program("true")?, program("false")?);
    let mut args = words(&[
        "exec",
        consent,
        "--ignore-scripts=true",
        &format!("--script-shell={no_shell}"),
        // A dependency from a repository is built as it is fetched.
        &format!("--git={no_git}"),
        "--allow-git=none",
        "--fetch-retries=0",
        "--audit=false",
        "--loglevel=error",
        &format!("--cache={}", cache.display()),
    ]);
    let is_ours = |name: &str| name == "-y" || OURS.iter().any(|it| it.starts_with(name));
    args.extend(job.flags(|it| it.name == "--ca" || (!is_ours(it.name) && it.name != "-p")));
    // To `npm exec`, the `-p` of `npx` is another option.
    args.extend(
        job.line
            .values(&["-p"])
            .iter()
            .map(|it| format!("--package={it}")),
    );
    args.extend(
        job.line
            .operand
            .iter()
            .flat_map(|(_, it)| words(&["--", it])),
    );
    // These reach any other npm that this one starts.
    let env = [
        ("npm_config_ignore_scripts", "true"),
        ("npm_config_script_shell", &no_shell),
    ];
    job.run(&job.beside("npm"), args, &env).await.map(drop)
}

/// A temporary cache, whose folder of downloads is a link to the real one.
fn cache_sharing_downloads(real: &Path) -> io::Result<TempDir> {
    let (downloads, cache) = (real.join(DOWNLOADS), tempfile::tempdir()?);
    fs::create_dir_all(&downloads)?;
    #[cfg(unix)]
    std::os::unix::fs::symlink(downloads, cache.path().join(DOWNLOADS))?;
    Ok(cache)
}

fn is_complete_without_scripts(cache: &Path) -> bool {
    let installed = fs::read_dir(cache.join("_npx")).into_iter().flatten();
    installed.flatten().any(|entry| {
        let lock = read_json(&entry.path().join("package-lock.json"));
        let is_plain = |(path, package): (&String, &serde_json::Value)| {
            let is_native = entry.path().join(path).join("binding.gyp").exists();
            package["hasInstallScript"] != true && package["link"] != true && !is_native
        };
        lock["packages"].is_object() && json::members(&lock["packages"]).all(is_plain)
    })
}
