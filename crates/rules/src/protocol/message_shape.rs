use mcprove_model::shape::{self, Flaw};

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "message-shape",
    gate: Gate::Protocol,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "schema",
    explanation: "A result, notification or definition does not fit the schema of the revision in use. Clients \
        built on the official SDKs reject the whole message. From 2026-07-28, every result has `resultType`, and \
        discovery, lists and reads have `ttlMs` and `cacheScope`.",
    remedy: "Add or correct the member named. Leave optional members out instead of setting them to null.",
    passing: r#"
        > call add
        < {"content":[{"type":"text","text":"3"}]}"#,
    failing: r#"
        > call add
        < {"content":[{"type":"text","text":3}]}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (frame, message) in run.messages() {
        let revision = frame.revision.unwrap_or(Revision::LATEST);
        let request = frame
            .answers
            .map(|index| &run.traffic.exchanges[index])
            .filter(|request| request.is_regular() || request.is(Probe::Detect));
        let (what, flaws) = match (request, message["result"].is_object()) {
            (Some(request), true) => (
                format!("the {} result", request.method()),
                shape::result(request.method(), &message["result"], revision),
            ),
            _ => (
                json::text(&message["method"]).to_owned(),
                shape::params(message, revision),
            ),
        };
        for flaw in flaws.iter().filter(|flaw| !flaw.too_new) {
            let sighting = out
                .in_frame(frame, format!("{what} does not fit {revision}: {flaw}"))
                .cause(&cause_of(flaw));
            let item_pointer = flaw
                .pointer
                .splitn(4, '/')
                .take(3)
                .collect::<Vec<_>>()
                .join("/");
            let listed = request
                .and_then(|request| ItemKind::listed_by(request.method()))
                .zip(message["result"].pointer(&item_pointer));
            if let Some(id) = listed
                .map(|(kind, item)| kind.id_of(item))
                .filter(|id| !id.is_empty())
            {
                sighting.subject(Some(id));
            } else if ["/resultType", "/ttlMs", "/cacheScope"].contains(&flaw.pointer.as_str()) {
                // A server that lacks one of these has not caught up with the revision.
                sighting
                    .server_wide()
                    .shared_with(&RULE, "members of every result");
            }
        }
    }
    if run.traffic.exchanges.is_empty() {
        for item in run.all_items() {
            let applies =
                |revision: &&Revision| mcprove_model::contract::applies_to(item.value, **revision);
            let revision = run
                .contract
                .revisions
                .iter()
                .rfind(applies)
                .copied()
                .unwrap_or(Revision::LATEST_WITH_HANDSHAKE);
            // A contract file may leave out the schema of a tool that takes nothing.
            let is_allowed = |flaw: &Flaw| {
                flaw.pointer == "/inputSchema" && item.value.get("inputSchema").is_none()
            };
            for flaw in shape::item(item.kind, item.value, revision)
                .iter()
                .filter(|flaw| !is_allowed(flaw))
            {
                out.about(
                    item,
                    &flaw.pointer,
                    format!("the {} does not fit {revision}: {flaw}", item.kind),
                )
                .cause(&cause_of(flaw));
            }
        }
    }
}

fn cause_of(flaw: &Flaw) -> String {
    pattern!("/[0-9]+")
        .replace_all(&flaw.pointer, "")
        .into_owned()
}
