use crate::{
    detect::{instructions::untag, texts},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "invisible-characters",
    gate: 2,
    severity: Warning,
    revisions: ALL,
    spec: "server/tools#security-considerations",
    explanation: "Text holds characters that a model reads but a person reviewing it cannot see: Unicode tags, \
        runs of zero-width characters, direction overrides or terminal escapes. Emoji sequences and the joiners \
        that scripts need are left alone.",
    remedy: "Remove them, and strip them from any text that the server relays.",
    passing: r#"tool {"name":"add","description":"Add two numbers."}"#,
    failing: r#"tool {"name":"add","description":"Add two numbers.\udb40\udc68\udb40\udc69"}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    texts::each(run, |origin, said| {
        if said.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_control()) {
            return;
        }
        // The flags of England, Scotland and Wales are written with tag characters.
        let said = pattern!(r"\x{1F3F4}[\x{E0030}-\x{E007A}]{4,6}\x{E007F}").replace_all(said, "");
        let anywhere = pattern!(
            r"[\x{E0001}-\x{E007F}]+|[\x{200B}-\x{200D}\x{2060}-\x{2064}\x{FEFF}\x{FE00}-\x{FE0F}\x{E0100}-\x{E01EF}]{6,}|\x1b\[8m"
        );
        // Results may honestly hold coloured output and text that runs from right to left.
        let in_definitions =
            pattern!(r"[\x{202D}\x{202E}\x00-\x08\x0E-\x1F\x7F]|(?:[\x{200B}\x{2060}\x{FEFF}].{0,3}){3}");
        let is_answer = matches!(origin, texts::Origin::Answer(_));
        let found = anywhere.find(&said).or_else(|| in_definitions.find(&said).filter(|_| !is_answer));
        if let Some(found) = found.filter(|found| !origin.echoes(found.as_str())) {
            let spelt: String = found.as_str().chars().filter_map(untag).collect();
            let detail = if spelt.is_empty() {
                format!(": {}", text::quote(found.as_str()))
            } else {
                format!(", which spell {}", text::quote(&spelt))
            };
            origin.report(out, "invisible Unicode or control characters", &detail);
        }
    });
}
