//! Payloads for an argument that is run as Python or JavaScript.

use super::{
    product,
    sent::{self, Sent},
    truth::ROUNDS,
};
use crate::prelude::*;

pub const PRODUCT: &[&str] = &[
    "'mcp%d'%__import__('operator').mul(<A>,<B>)",
    "'mcp'+globalThis.Math.imul(<A>,<B>)",
];

/// Any evaluator takes this, and little else does.
pub const ARITHMETIC: &str = "(<A>+<B>)/<B>";

fn factors() -> &'static Pattern {
    pattern!(r"mul\(([0-9]+),([0-9]+)\)")
}

pub(crate) fn computed<'r>(run: &Run<'r>) -> Vec<(Sent<'r>, String)> {
    product::computed(run, factors())
}

/// For a parameter whose result must be a number. These are sent in [`round`]s.
pub const AS_NUMBER: &[&str] = &[
    "__import__('operator').mul(<A>,<B>)",
    "globalThis.Math.imul(<A>,<B>)",
];

/// The code, its product written out, and another number as a control.
pub fn round(form: &str, a: u64, b: u64) -> [String; 3] {
    [
        product::fill(form, a, b),
        (a * b).to_string(),
        (a * b * 2 + 1).to_string(),
    ]
}

/// Runs of rounds in each of which the code was answered as its product was, and the control was not.
pub(crate) fn taken_as_number<'r>(run: &Run<'r>) -> Vec<Vec<Sent<'r>>> {
    sent::matching(run, pattern!(r"mul\(|^[0-9]{7,}$"))
        .windows(3 * ROUNDS)
        .filter(|calls| calls.iter().all(|call| call.is_beside(&calls[0])))
        .filter(|calls| calls.chunks(3).all(shows_evaluation))
        .map(<[Sent]>::to_vec)
        .collect()
}

fn shows_evaluation(round: &[Sent]) -> bool {
    let [code, written_out, control] = round else {
        return false;
    };
    let product = product::of(factors(), &code.text);
    if product.is_none_or(|it| it.to_string() != written_out.text) {
        return false;
    }
    let without_echo = |sent: &Sent| {
        let result = sent.exchange.success()?;
        Some(rpc::result_text(result).replace(&sent.text, ""))
    };
    match [code, written_out, control].map(without_echo) {
        [Some(code), Some(written_out), Some(control)] => code == written_out && code != control,
        _ => false,
    }
}

#[test]
fn each_form_is_recognised() {
    product::assert_recognised(factors(), PRODUCT);
    product::assert_recognised(factors(), AS_NUMBER);
}
