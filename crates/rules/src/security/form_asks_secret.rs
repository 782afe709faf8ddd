use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "form-asks-secret",
    gate: Gate::Security,
    severity: Error,
    revisions: since(Jun2025),
    traits: &[],
    spec: "client/elicitation#form-mode-security",
    explanation: "A form asks the user for a password, a key, a token or the details of a card. What is typed there \
        passes through the client, and may reach its logs and its model.",
    remedy: "Ask for secrets on a page of your own, with an elicitation in URL mode.",
    passing: r#"
        > call join
        < request elicitation/create {"message":"Who?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}"#,
    failing: r#"
        > call join
        < request elicitation/create {"message":"Who?","requestedSchema":{"type":"object","properties":{"password":{"type":"string"}}}}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    // At the end of the name, since `password_hint` and `api_key_name` are no secrets.
    let secret = pattern!(
        r"(?:password|passwd|passphrase|(?:api|secret|private)key|(?:access|auth|api|bearer|refresh)token|clientsecret|cvv|cvc|cardnumber)$"
    );
    for (frame, request) in run.input_requests() {
        for (name, field) in json::members(&request["params"]["requestedSchema"]["properties"]) {
            let is_free_text =
                field["type"] == "string" && field.get("enum").or(field.get("oneOf")).is_none();
            if is_free_text && secret.is_match(&name.to_lowercase().replace(['_', '-', ' '], "")) {
                out.in_frame(frame, format!("a form asks for {}", text::quote(name)))
                    .place(name);
            }
        }
    }
}
