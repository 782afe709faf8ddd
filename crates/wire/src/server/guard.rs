//! Keeps web pages away from a listener that is meant for this machine.

use axum::http::HeaderMap;
use mcprove_model::target::is_loopback;
use url::Url;

/// Whether both Host and Origin, where given, name this machine. DNS rebinding can forge neither.
pub fn is_local(headers: &HeaderMap) -> bool {
    [("host", "http://"), ("origin", "")].into_iter().all(|(name, scheme)| {
        headers.get(name).is_none_or(|value| {
            Url::parse(&format!("{scheme}{}", value.to_str().unwrap_or_default())).is_ok_and(|url| is_loopback(&url))
        })
    })
}
