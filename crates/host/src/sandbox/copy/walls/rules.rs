//! What Landlock allows in a confined copy.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use mcprove_base::credentials;

use crate::sandbox::linux::{
    landlock::{self, CHANGE, MAKE_DEVICE, READ_FILE, Ruleset, WRITE_FILE},
    sys,
};

/// Writing only to `writable`, and reading all but devices and our token stores.
pub fn for_copy(writable: &[PathBuf]) -> io::Result<Ruleset> {
    // The broker refuses these too. Where the kernel can, it is a second wall.
    let since = |first: i64, rights: u64| {
        if landlock::version() >= first {
            rights
        } else {
            0
        }
    };
    let rules = Ruleset::refusing(
        CHANGE | MAKE_DEVICE | READ_FILE,
        since(landlock::FIRST_WITH_TCP, landlock::BIND_AND_CONNECT),
        since(
            landlock::FIRST_WITH_SCOPES,
            landlock::ABSTRACT_SOCKETS_AND_SIGNALS,
        ),
    )?;
    for folder in writable {
        allow(&rules, folder, CHANGE | READ_FILE)?;
    }
    allow(&rules, "/dev/null".as_ref(), READ_FILE | WRITE_FILE)?;
    for device in ["/dev/zero", "/dev/random", "/dev/urandom"] {
        let _ = allow(&rules, device.as_ref(), READ_FILE);
    }
    // To read a terminal is to take its input away.
    let stores = credentials::token_stores().filter_map(|it| it.canonicalize().ok());
    let hidden: Vec<PathBuf> = stores.chain(["/dev".into()]).collect();
    allow_reading_around(&rules, &hidden);
    Ok(rules)
}

/// Landlock can only allow, so each neighbour of each folder above a hidden path gets a rule.
fn allow_reading_around(rules: &Ruleset, hidden: &[PathBuf]) {
    let leads_to_hidden = |path: &Path| hidden.iter().any(|it| it.starts_with(path));
    let mut above: Vec<&Path> = hidden
        .iter()
        .flat_map(|it| it.ancestors().skip(1))
        .collect();
    above.sort();
    above.dedup();
    for entry in above.into_iter().flat_map(fs::read_dir).flatten().flatten() {
        let is_plain = entry
            .file_type()
            .is_ok_and(|it| it.is_dir() || it.is_file());
        if is_plain && !leads_to_hidden(&entry.path()) {
            // What we cannot open, the server could not either.
            let _ = allow(rules, &entry.path(), READ_FILE);
        }
    }
}

fn allow(rules: &Ruleset, path: &Path, rights: u64) -> io::Result<()> {
    let place = sys::open(&sys::c_path(path)?, libc::O_PATH | libc::O_NOFOLLOW, 0)?;
    rules.allow(&place, rights)
}
