//! Fetches for `pnpm dlx` and `bunx`, by adding the packages to a project that is then thrown away.
//! That fills their stores, and leaves no installation that lacks its scripts.

use std::{fs, io};

use mcprove_base::json;
use tempfile::TempDir;

use super::{Fetched, Job, is_in_registry, not_in_registry, read_json, words};

/// They say where packages come from.
const SETTINGS_FILES: [&str; 2] = [".npmrc", "bunfig.toml"];

pub(super) async fn fetch_for_pnpm(job: &Job<'_>) -> Result<Fetched, String> {
    const OF_RUNNING: [&str; 6] = [
        "--package",
        "--allow-build",
        "--shell-mode",
        "-c",
        "--dir",
        "-C",
    ];
    let packages = job.line.packages();
    if let Some(package) = packages.iter().find(|it| !is_in_registry(it)) {
        return Ok(not_in_registry(package));
    }
    let project = project(job)?;
    let args = [
        words(&["add", "--dir", &project.path().to_string_lossy()]),
        job.flags(|it| !OF_RUNNING.contains(&it.name) && !it.name.contains("script")),
        words(&["--ignore-scripts", "--ignore-workspace"]),
        words(&packages),
    ];
    job.run(&job.beside("pnpm"), args.concat(), &[]).await?;
    Ok(Fetched::default())
}

pub(super) async fn fetch_for_bun(job: &Job<'_>) -> Result<Fetched, String> {
    const OF_FETCHING: [&str; 4] = ["--registry", "--ca", "--cafile", "--minimum-release-age"];
    let [package] = job.line.packages()[..] else {
        return Ok(Fetched::default());
    };
    if !is_in_registry(package) {
        return Ok(not_in_registry(package));
    } else if is_installed(job, package) {
        return Ok(Fetched::default());
    }
    let project = project(job)?;
    let args = [
        words(&["add", "--cwd", &project.path().to_string_lossy()]),
        job.flags(|it| OF_FETCHING.contains(&it.name)),
        words(&["--ignore-scripts", "--exact", "--force", package]),
    ];
    job.run(&job.beside("bun"), args.concat(), &[]).await?;
    // bunx asks the registry what a name or a tag stands for, whatever its cache holds.
    let manifest = read_json(&project.path().join("package.json"));
    let (name, version) = json::members(&manifest["dependencies"])
        .next()
        .ok_or("bun added no package")?;
    let place = job.launch.args.iter().enumerate().find_map(|(at, word)| {
        let flag = word.strip_suffix(package)?;
        (flag.is_empty() || flag.ends_with('=')).then_some((at, flag))
    });
    let pinned = |(at, flag)| (at, format!("{flag}{name}@{}", json::text(version)));
    Ok(Fetched {
        replaced: place.map(pinned).into_iter().collect(),
        ..Fetched::default()
    })
}

/// Unless a version is asked for, bunx takes a program of the project or of PATH.
fn is_installed(job: &Job, package: &str) -> bool {
    let Some((_, program)) = job.line.operand else {
        return false;
    };
    let folder = job.folder();
    let has_version = package.trim_start_matches('@').contains('@');
    let in_project = folder.ancestors().any(|it| {
        let modules = it.join("node_modules");
        modules.join(".bin").join(program).exists() || modules.join(package).exists()
    });
    !has_version && (in_project || which::which_in(program, job.variable("PATH"), &folder).is_ok())
}

/// Beside the caches, since pnpm keeps a store for each file system.
fn project(job: &Job) -> Result<TempDir, String> {
    let parent = job.cache_home()?;
    let make = || -> io::Result<TempDir> {
        let project = tempfile::tempdir_in(parent)?;
        fs::write(project.path().join("package.json"), "{}")?;
        #[cfg(unix)]
        for name in SETTINGS_FILES
            .iter()
            .filter(|it| job.folder().join(it).exists())
        {
            std::os::unix::fs::symlink(job.folder().join(name), project.path().join(name))?;
        }
        Ok(project)
    };
    make().map_err(|error| error.to_string())
}
