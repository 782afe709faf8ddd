//! Payloads for an argument that is evaluated as a template.

use super::{product, sent::Sent};
use crate::prelude::*;

pub const PRODUCT: &[&str] = &[
    "mcp{{<A>*<B>}} mcp${<A>*<B>} mcp<%= <A>*<B> %> mcp#{<A>*<B>} mcp{<A>*<B>}",
    "mcp{{<A>*<B>}}",
    "mcp${<A>*<B>}",
    "mcp#{<A>*<B>}",
    "mcp{<A>*<B>}",
];

fn factors() -> &'static Pattern {
    pattern!(r"(?:\{|<%= )([0-9]+)\*([0-9]+)")
}

pub(crate) fn computed<'r>(run: &Run<'r>) -> Vec<(Sent<'r>, String)> {
    product::computed(run, factors())
}

#[test]
fn each_form_is_recognised() {
    product::assert_recognised(factors(), PRODUCT);
}
