use std::collections::BTreeSet;

use mcprove_model::contract::is_read_only;

use crate::{prelude::*, run::Listing};

pub const RULE: Rule = Rule {
    id: "stateless-lists",
    gate: Gate::Protocol,
    severity: Error,
    revisions: STATELESS,
    traits: &[],
    spec: "server/utilities/caching",
    explanation: "Clients cache lists, so a list must be the same on every connection, must not change because of a \
        call, and must keep one `cacheScope` across its pages. Tools should also keep their order, or a model's prompt cache is lost.",
    remedy: "Build lists from nothing but the request and its credentials, in a fixed order, with one \
        `cacheScope`.",
    passing: r#"
        @ stdio 2026-07-28
        > tools/list
        < {"tools":[],"cacheScope":"public","nextCursor":"2"}
        > tools/list {"cursor":"2"}
        < {"tools":[],"cacheScope":"public"}"#,
    failing: r#"
        @ stdio 2026-07-28
        > tools/list
        < {"tools":[],"cacheScope":"public","nextCursor":"2"}
        > tools/list {"cursor":"2"}
        < {"tools":[],"cacheScope":"private"}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let mut listings = run.listings();
    listings.retain(|listing| listing.pages[0].is_stateless());
    // Each user may be offered other things.
    listings.retain(|it| !run.traffic.connections[&it.pages[0].conn].is_other_user);
    for listing in &listings {
        let scope = |page: &Exchange| page.result().map(|result| result["cacheScope"].clone());
        if let Some(page) = listing
            .pages
            .iter()
            .find(|page| scope(page) != scope(listing.pages[0]))
        {
            out.on(
                page,
                format!("the pages of {} differ in cacheScope", page.method()),
            )
            .cause("scope");
        }
    }
    for kind in [ItemKind::Tool, ItemKind::Prompt, ItemKind::Resource] {
        let whole: Vec<&Listing> = listings
            .iter()
            .filter(|it| it.kind == kind && it.is_whole())
            .collect();
        compare(run, &whole, out);
    }
}

fn compare(run: &Run, listings: &[&Listing], out: &mut Findings) {
    let Some((first, others)) = listings.split_first() else {
        return;
    };
    let (kind, method, conn) = (first.kind, first.kind.list_method(), first.pages[0].conn);
    let ids = |listing: &Listing| {
        listing
            .items()
            .map(|item| kind.id_of(item).to_owned())
            .collect::<Vec<_>>()
    };
    let is_steady = others.iter().any(|it| it.pages[0].conn == conn)
        && others
            .iter()
            .all(|it| it.pages[0].conn != conn || ids(it) == ids(first));
    let may_have_written = run.calls().any(|(_, tool)| !is_read_only(tool.value));
    for later in others.iter().filter(|later| ids(later) != ids(first)) {
        let page = later.pages[0];
        let is_fresh = !run
            .uses()
            .any(|used| used.conn == page.conn && used.index < page.index);
        let is_elsewhere = page.conn != conn && page.transport == Transport::Stdio;
        if BTreeSet::from_iter(ids(later)) == BTreeSet::from_iter(ids(first)) {
            if kind == ItemKind::Tool {
                out.on(
                    page,
                    "tools/list gives the same tools in a different order each time",
                )
                .cause("order")
                .severity(Warning);
            }
            continue;
        }
        // Resources are often the server's data, which calls and time may rightly change for everyone.
        let is_fixed_data = is_steady && !may_have_written;
        if is_elsewhere && (is_fixed_data || (is_fresh && kind != ItemKind::Resource)) {
            let cause = if kind == ItemKind::Tool {
                "connection"
            } else {
                method
            };
            out.on(
                page,
                format!("{method} differs from one connection to the next"),
            )
            .cause(cause);
        } else if page.conn == conn && !is_fresh && kind != ItemKind::Resource {
            out.on(
                page,
                format!("{method} changed after calls on the same connection"),
            )
            .cause(&format!("{method} after calls"));
        }
    }
}
