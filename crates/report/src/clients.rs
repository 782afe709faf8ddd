//! What each of the best-known clients would refuse or cut.

use mcprove_base::text;
use mcprove_model::client::{Breach, Fit};

/// Labelled lines: one for each limit that is passed, and one for all the clients that have none.
pub fn measures(fits: &[Fit], names_shown: usize) -> Vec<(&'static str, String)> {
    let line = |breach: &Breach| match &breach.tools[..] {
        [] => breach.to_string(),
        tools => format!("{breach}: {}", text::list(tools, names_shown)),
    };
    let content: Vec<&str> = fits
        .iter()
        .filter(|fit| fit.breaches.is_empty())
        .map(|fit| fit.client.name())
        .collect();
    let within = (!content.is_empty()).then(|| {
        (
            "clients",
            format!(
                "the tools are within the known limits of {}",
                content.join(", ")
            ),
        )
    });
    let past = fits.iter().flat_map(|fit| {
        fit.breaches.iter().map(|breach| {
            let (name, line) = (fit.client.name(), line(breach));
            // The label has said it already.
            let rest = line
                .strip_prefix(&format!("{name} refuses"))
                .map(|rest| format!("refuses{rest}"));
            (name, rest.unwrap_or(line))
        })
    });
    within.into_iter().chain(past).collect()
}
