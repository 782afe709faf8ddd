//! Fetches for `pnpm dlx` and `bunx`, by adding the packages to an empty project of ours. That leaves
//! them no installation of their own which lacks its scripts.

use std::{fs, io, path::Path};

use mcprove_base::json;

use super::{Fetched, Job, is_in_registry, not_in_registry, read_json, variables, words};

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
    // Only the store is kept. pnpm has one for each file system, so this goes beside its cache.
    let project = tempfile::tempdir_in(job.cache_home()?).map_err(|error| error.to_string())?;
    set_up(job, project.path()).map_err(|error| error.to_string())?;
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
    let asked = [
        job.flags(|it| OF_FETCHING.contains(&it.name)),
        words(&[package]),
    ]
    .concat();
    // bunx asks the registry whatever its cache holds, so it is given this installation instead.
    let project = job.kept_folder("bun", &asked)?;
    set_up(job, &project).map_err(|error| error.to_string())?;
    let add = words(&[
        "add",
        "--ignore-scripts",
        "--cwd",
        &project.to_string_lossy(),
    ]);
    job.run(&job.beside("bun"), [add, asked].concat(), &[])
        .await?;
    let program = match job.line.operand {
        Some((_, program)) if program != package => program.to_owned(),
        _ => program_in(&project).ok_or("the package has no program")?,
    };
    let programs = project.join("node_modules/.bin");
    let path = format!(
        "{}:{}",
        programs.display(),
        job.variable("PATH").unwrap_or_default()
    );
    Ok(Fetched {
        program: Some(program),
        env: variables(&[("PATH", &path)]).into_iter().collect(),
        obstacle: None,
    })
}

/// That of the project's one dependency: the one that is named as it is, or else its first.
fn program_in(project: &Path) -> Option<String> {
    let manifest = read_json(&project.join("package.json"));
    let (name, _) = json::members(&manifest["dependencies"]).next()?;
    let package = read_json(&project.join("node_modules").join(name).join("package.json"));
    let unscoped = name.rsplit('/').next()?;
    if package["bin"].is_string() || package["bin"].get(unscoped).is_some() {
        return Some(unscoped.to_owned());
    }
    json::members(&package["bin"])
        .next()
        .map(|(program, _)| program.clone())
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

fn set_up(job: &Job, project: &Path) -> io::Result<()> {
    fs::create_dir_all(project)?;
    #[cfg(unix)]
    for name in SETTINGS_FILES {
        let (own, link) = (job.folder().join(name), project.join(name));
        if own.exists() && !link.exists() {
            std::os::unix::fs::symlink(own, link)?;
        }
    }
    fs::write(project.join("package.json"), "{}")
}
