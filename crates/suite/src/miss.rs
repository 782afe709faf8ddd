//! What was expected, beside what came.

use mcprove_base::text;

/// How many characters of a value a failure quotes.
pub const SHOWN: usize = 600;

#[derive(Clone, Debug)]
pub struct Miss {
    pub expected: String,
    pub actual: String,
}

pub fn unless(
    holds: bool,
    expected: impl Into<String>,
    actual: impl FnOnce() -> String,
) -> Vec<Miss> {
    if holds {
        Vec::new()
    } else {
        vec![Miss {
            expected: text::clip(&expected.into(), SHOWN),
            actual: text::clip(&actual(), 4 * SHOWN),
        }]
    }
}
