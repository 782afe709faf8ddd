//! A map for people to read.

use mcprove_base::json;
use mcprove_model::Report;
use mcprove_report::{
    summary,
    terminal::{BOLD, Page, View, YELLOW, paint, safe},
};
use mcprove_state::map::{Field, Kind, Map, Next, Origin, Paging, Role, Use};
use serde_json::json;

const INDENT: usize = 13;

pub fn page(map: &Map, report: &Report, view: &View) -> String {
    let mut page = Page::new(view);
    if let Some(opening) = summary::opening(report) {
        page.line(paint(YELLOW, opening));
    }
    if map.kinds.is_empty() {
        page.line("No kind of record was found: no view showed what a tool was sent.\n");
    }
    for kind in &map.kinds {
        write_kind(&mut page, kind);
    }
    for it in &map.unfollowed {
        let line = format!("{}: {}", it.operation, it.reason);
        page.prose(INDENT, "not followed", &line);
    }
    for line in summary::not_checked(report, 6) {
        page.prose(INDENT, "not checked", &line);
    }
    page.text
}

fn write_kind(page: &mut Page, kind: &Kind) {
    page.line(paint(BOLD, safe(&kind.name)));
    if let Some(parent) = &kind.parent {
        page.prose(INDENT, "  part of", parent);
    }
    page.prose(INDENT, "  key", &key(kind));
    for used in &kind.uses {
        let role = format!("  {}", json::text(&json!(used.role)));
        let line = format!("{} ({})", used.title(), origin(used.known_from));
        page.prose(INDENT, &role, &line);
        for detail in details(used) {
            page.prose(INDENT + 2, "", &detail);
        }
    }
    page.line("");
}

/// What the operations that name one record take from its making.
fn key(kind: &Kind) -> String {
    let maker = kind.maker();
    let sources = [Some(maker.title()), kind.id_from.as_deref()];
    let names_one =
        |it: &&Use| [Role::Read, Role::Change, Role::Move, Role::Remove].contains(&it.role);
    let mut keys = Vec::new();
    for (_, from, take) in kind
        .uses
        .iter()
        .filter(names_one)
        .flat_map(|it| it.call.links())
    {
        let key = match take.strip_prefix(&mcprove_state::map::sent("")) {
            Some(pointer) => format!("{}, as sent to {from}", parameter(pointer)),
            None => format!("{take}, from the answer of {from}"),
        };
        if sources.contains(&Some(from)) && !keys.contains(&key) {
            keys.push(key);
        }
    }
    match keys.is_empty() {
        true => "none: no operation names one record".to_owned(),
        false => keys.join("; "),
    }
}

fn details(used: &Use) -> Vec<String> {
    let field = |it: &Field| match it.known_from == used.known_from {
        true => it.name.clone(),
        false => format!("{} ({})", it.name, origin(it.known_from)),
    };
    let verb = match used.role {
        Role::List | Role::Search | Role::Count => "filters by",
        _ => "fields",
    };
    let habit = |it| json::text(&json!(it)).replace('_', " ");
    let lists: [(&str, Vec<String>); 6] = [
        (verb, used.fields.iter().map(field).collect()),
        ("paging", used.paging.iter().flat_map(paging).collect()),
        ("counts", used.counters.clone()),
        ("also removes", used.also_removes.clone()),
        ("only after", used.call.after.clone()),
        ("habits", used.habits.iter().map(habit).collect()),
    ];
    let given = lists.into_iter().filter(|(_, items)| !items.is_empty());
    given
        .map(|(label, items)| format!("{label}: {}", items.join(", ")))
        .collect()
}

fn paging(paging: &Paging) -> Vec<String> {
    let size = (paging.limit.iter()).map(|it| format!("`{}` is the size", parameter(it)));
    let next = paging.next.iter().map(|next| {
        let name = parameter(next.parameter());
        match next {
            Next::Offset { .. } => format!("`{name}` skips records"),
            Next::Page { first, .. } => format!("`{name}` counts pages from {first}"),
            Next::Cursor { take, .. } => format!("`{name}` takes {take} of the page before"),
        }
    });
    size.chain(next).collect()
}

fn parameter(pointer: &str) -> String {
    Vec::from_iter(json::segments(pointer)).join(".")
}

fn origin(origin: Origin) -> &'static str {
    match origin {
        Origin::Experiment => "seen in an experiment",
        Origin::Wording => "by its wording only",
        Origin::User => "as you said",
    }
}
