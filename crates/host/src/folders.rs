//! The folders that a server is likely to work in, going by how it is started.

use std::{
    env,
    path::{Path, PathBuf},
};

use mcprove_model::target::Launch;

/// Where the process starts.
pub fn working(launch: &Launch) -> PathBuf {
    let here = env::current_dir().unwrap_or_default();
    launch
        .cwd
        .as_ref()
        .map_or(here.clone(), |cwd| here.join(cwd))
}

/// All that its command line and its own variables may name, whether it is there or not.
pub fn named(launch: &Launch) -> Vec<PathBuf> {
    let working = working(launch);
    // `env NAME=value command` sets a variable too.
    let is_assigned_search_path = |word: &&String| {
        word.split_once('=')
            .is_some_and(|(name, value)| is_search_path(name, value))
    };
    let values = launch
        .env
        .iter()
        .filter(|(name, value)| !is_search_path(name, value));
    let words = launch.args.iter().filter(|it| !is_assigned_search_path(it));
    let words = words.chain(values.map(|(_, value)| value));
    words.flat_map(|word| paths_in(word, &working)).collect()
}

/// The folders among those, and then its working folder.
pub fn served(launch: &Launch) -> Vec<PathBuf> {
    let (working, mut named) = (working(launch), named(launch));
    // A shell sets the server's variables as often as --env does. Those that lead into the working folder are its own.
    let inherited = env::vars_os().flat_map(|(name, value)| {
        if is_search_path(&name.to_string_lossy(), &value.to_string_lossy()) {
            None
        } else {
            Some(PathBuf::from(value))
        }
    });
    named.extend(inherited.filter(|path| path.starts_with(&working) && *path != working));
    named.push(working);
    distinct(named.into_iter().filter(|path| path.is_dir()))
}

/// Its folders hold programs or modules, and no data.
pub fn is_search_path(name: &str, value: &str) -> bool {
    let is_known = ["PATH", "PYTHONPATH", "NODE_PATH"].contains(&name);
    is_known || (name.ends_with("PATH") && value.contains(':') && !value.contains("://"))
}

/// Those that the sandbox must let it write to: the working, home and temporary folders, and the
/// nearest folder to whatever its command line and its environment name.
#[cfg(target_os = "linux")]
pub fn writable(launch: &Launch) -> Vec<PathBuf> {
    let working = working(launch);
    let inherited = env::vars_os().map(|(_, value)| value.to_string_lossy().into_owned());
    let values = inherited
        .chain(launch.env.values().cloned())
        .filter(|value| value.contains('/'));
    let words = values
        .chain(launch.args.iter().cloned())
        .chain([launch.program.clone()]);
    let mut paths: Vec<PathBuf> = words.flat_map(|word| paths_in(&word, &working)).collect();
    paths.extend([working, "/tmp".into(), "/var/tmp".into()]);
    paths.extend(env::home_dir());
    let nearest_folder =
        |path: &PathBuf| path.ancestors().find(|it| it.is_dir()).map(Path::to_owned);
    distinct(paths.iter().filter_map(nearest_folder))
}

/// Reads `/a`, `a/b`, `--root=/a`, `/a:/b` and `sqlite:///a` alike.
pub fn paths_in(word: &str, working: &Path) -> Vec<PathBuf> {
    let parts = std::iter::once(word).chain(word.split(['=', ':', ',']));
    parts
        .filter(|part| !part.is_empty())
        .map(|part| working.join(part))
        .collect()
}

/// With links resolved, in their order.
fn distinct(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in paths.filter_map(|path| path.canonicalize().ok()) {
        if !found.contains(&path) {
            found.push(path);
        }
    }
    found
}
