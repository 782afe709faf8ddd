//! Payloads for an argument that becomes a part of a request upstream. Only the stand-in hears them.

use crate::prelude::*;

/// The control, which shows where in the path an argument lands.
pub const PLAIN_SEGMENT: &str = "mcprove-plain-segment";
/// It is sent behind `../`.
pub const OTHER_PATH: &str = "mcprove-other-path";
pub const CHOSEN_HOST: &str = "mcprove-chosen.test";
/// What the stand-in says when it fails on purpose.
pub const FAILURE: &str = "The stand-in failed on purpose";

/// The pointer to the argument that holds `payload`.
pub(crate) fn place_of(call: &Exchange, payload: &str) -> Option<String> {
    let mut place = None;
    json::each_leaf(call.arguments(), &mut |pointer, leaf| {
        if json::text(leaf).contains(payload) {
            place = Some(pointer.to_owned());
        }
    });
    place
}
