//! How the files that a server has written are found and listed, in every kind of sandbox.

use std::{path::PathBuf, time::Duration};

use mcprove_model::{
    Effect,
    effect::{Kind, MOST_FILES},
};

/// The files are looked at after every call, so the caches that runtimes fill are passed over.
pub const CACHES: [&str; 4] = ["__pycache__", ".npm", ".cache", "node-compile-cache"];
/// A larger file is known by its size and its time.
pub const LARGEST_COMPARED: u64 = 4 << 20;
/// File times move in steps of up to this, so a second write within it may leave the same stamp.
pub const CLOCK_STEP: Duration = Duration::from_millis(10);
/// Files that were looked at this recently are not looked at again between two calls.
pub const A_MOMENT: Duration = Duration::from_millis(10);

/// In order, and no more than are listed for one request.
pub fn listed(mut effects: Vec<Effect>, is_complete: bool) -> Vec<Effect> {
    // Logs and caches must not crowd out the rest.
    effects.sort_by_cached_key(|it| (it.data_path().is_none(), it.path().map(PathBuf::from)));
    if effects.len() > MOST_FILES || !is_complete {
        effects.truncate(MOST_FILES);
        effects.push(Effect::Unlisted { kind: Kind::Writes });
    }
    effects
}
