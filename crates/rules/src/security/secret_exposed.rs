use mcprove_base::secrets;

use crate::{detect::texts, prelude::*};

pub const RULE: Rule = Rule {
    id: "secret-exposed",
    gate: Gate::Security,
    severity: Warning,
    revisions: ALL,
    traits: &[Trait::InOneHandler],
    spec: "server/tools#security-considerations",
    explanation: "A credential appears in a definition or an answer, from where it reaches the model, its vendor \
        and the chat history. `check` also plants a made-up secret in a stdio server's environment, to see whether \
        it comes back.",
    remedy: "Keep credentials out of descriptions, defaults, results and error messages, and replace any that \
        has been exposed.",
    passing: r#"
        tool {"name":"status"}
        > call status
        < text connected to postgres://db/main"#,
    failing: r#"
        tool {"name":"status"}
        > call status
        < text connected to postgres://app:k9Lp4Vn8Hc@db/main"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    texts::each(run, |origin, said| {
        let kinds = secrets::kinds_in(said);
        let all_ours = |found: &[secrets::Secret]| {
            !found.is_empty()
                && found
                    .iter()
                    .all(|it| origin.echoes(&said[it.range.clone()]))
        };
        if kinds.contains(&secrets::CANARY_KIND) {
            origin
                .report(
                    out,
                    "the server's environment variables, secrets included, are",
                    "",
                )
                .sign(secrets::CANARY_KIND);
        } else if let Some(kind) = kinds.first()
            && !all_ours(&secrets::find(said))
        {
            origin
                .report(out, &format!("a secret ({kind}) is"), "")
                .sign(kind);
        }
    });
}
