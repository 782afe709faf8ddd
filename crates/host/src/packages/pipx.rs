//! Fetches for `pipx run`. pip cannot install from its cache alone, so the wheels go into a folder.

use mcprove_model::target::split_command;

use super::{Fetched, Job, is_in_registry, not_in_registry, variables, words};

/// Those of `--pip-args` that say where packages come from, each with a value.
const OF_FETCHING: [&str; 6] = [
    "--index-url",
    "-i",
    "--extra-index-url",
    "--find-links",
    "-f",
    "--trusted-host",
];

/// Runs pip so that it can start no program, and so build nothing. `--only-binary` is not enough:
/// it does not cover a dependency that a wheel names by URL. musl's loader is asked for its version.
const PIP_WITHOUT_BUILDS: &str = "
import runpy, sys
def refuse(event, args):
    if event == 'subprocess.Popen' and not str(args[0]).startswith('/lib/ld-musl-'):
        raise PermissionError('mcprove builds no package outside the sandbox')
sys.addaudithook(refuse)
runpy.run_module('pip', run_name='__main__', alter_sys=True)
";

pub(super) async fn fetch(job: &Job<'_>) -> Result<Fetched, String> {
    if job.line.has(&["--path", "--pypackages"]) {
        return Ok(Fetched::default());
    }
    let packages = [job.line.packages(), job.line.values(&["--with"])].concat();
    if let Some(package) = packages.iter().find(|it| !is_in_registry(it)) {
        return Ok(not_in_registry(package));
    }
    let sources = job.flags(|it| ["--index-url", "-i"].contains(&it.name));
    let sources = [sources, pip_options(job)?].concat();
    let asked = [sources, words(&packages)].concat();
    let wheels = job.kept_folder("wheels", &asked)?;
    let wheels = wheels.to_string_lossy();
    let python = match job.line.values(&["--python"]).pop() {
        Some(version) if version.starts_with(|c: char| c.is_ascii_digit()) => {
            format!("python{version}")
        }
        Some(program) => program.to_owned(),
        None => job
            .variable("PIPX_DEFAULT_PYTHON")
            .unwrap_or("python3".into()),
    };
    let download = async |what: Vec<String>| {
        let pip = words(&[
            "-I",
            "-c",
            PIP_WITHOUT_BUILDS,
            "download",
            "--quiet",
            "--only-binary=:all:",
        ]);
        let args = [pip, words(&["--dest", &wheels]), what].concat();
        job.run(&python, args, &[("PIP_NO_BINARY", "")]).await
    };
    download(asked).await?;
    // pipx renews its own pip now and then. If this fails, the one that it has may do.
    let _ = download(words(&["pip"])).await;
    let env = [
        ("PIP_NO_INDEX", "1"),
        ("PIP_FIND_LINKS", &wheels),
        ("UV_FIND_LINKS", &wheels),
    ];
    Ok(Fetched {
        env: variables(&env).into_iter().collect(),
        ..Fetched::default()
    })
}

fn pip_options(job: &Job) -> Result<Vec<String>, String> {
    let mut kept = Vec::new();
    for line in job.line.values(&["--pip-args"]) {
        let mut given = split_command(line)?.into_iter();
        while let Some(word) = given.next() {
            let name = word.split('=').next().unwrap_or_default();
            if OF_FETCHING.contains(&word.as_str()) {
                kept.push(word);
                kept.extend(given.next());
            } else if OF_FETCHING.contains(&name) || word == "--pre" {
                kept.push(word);
            }
        }
    }
    Ok(kept)
}
