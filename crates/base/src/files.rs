//! Writing files without ever leaving half of one.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

/// Replaces `path` in one step, creating its folder. The error names the path.
pub fn write_atomic(path: &Path, contents: &str) -> io::Result<()> {
    replace(path, contents.as_bytes(), false).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot write {}: {error}", path.display()),
        )
    })
}

/// The same, for a file that is its owner's alone from the start.
pub fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    replace(path, contents, true)
}

fn replace(path: &Path, contents: &[u8], is_private: bool) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        // A device or a pipe, such as /dev/stdout, must not be renamed over.
        return fs::write(path, contents);
    }
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut options = fs::File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_private { 0o600 } else { 0o666 });
    // Opened here, so that an error does not name a file that the user never sees.
    let mut temporary = tempfile::Builder::new()
        .prefix(".mcprove-")
        .make_in(folder, |path| options.open(path))?;
    let file = temporary.as_file_mut();
    if let Some(existing) = existing.filter(|_| !is_private) {
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(contents)?;
    file.sync_all()?;
    Ok(temporary.persist(path).map(drop)?)
}

/// A path from our working folder, if it lies in there.
pub fn from_here(path: &str) -> String {
    let (path, here) = (Path::new(path), std::env::current_dir().unwrap_or_default());
    let within = path.strip_prefix(here).ok().filter(|it| it != &"");
    portable(within.unwrap_or(path))
}

/// A path with forward slashes, so that reports from different platforms agree.
pub fn portable(path: &Path) -> String {
    let shown = path.strip_prefix(".").unwrap_or(path).to_string_lossy();
    if cfg!(windows) {
        shown.replace('\\', "/")
    } else {
        shown.into_owned()
    }
}
