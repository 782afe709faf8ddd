//! Advice on a tool call that went wrong.

use mcprove_base::{json, text};
use mcprove_model::{Contract, ItemKind};
use mcprove_schema::{Schema, walk};
use serde_json::Value;

/// What may be wrong with a call itself, rather than with the server.
pub fn hint(tool: &str, args: &Value, contract: &Contract) -> Option<String> {
    let Some(definition) = contract.find(ItemKind::Tool, tool) else {
        let suggestion = text::did_you_mean(tool, contract.ids(ItemKind::Tool));
        return (!contract.tools().is_empty())
            .then(|| format!("the server lists no tool `{tool}`{suggestion}"));
    };
    let schema = &definition["inputSchema"];
    let flat = walk::flatten(schema, schema, &mut |_| None);
    let unused = || {
        json::members(&flat["properties"])
            .map(|(name, _)| name.as_str())
            .filter(|name| args.get(name).is_none())
    };
    let mut unknown =
        json::members(args).filter(|(name, _)| flat["properties"].get(name).is_none());
    let slip = unknown.find_map(|(name, _)| {
        Some(format!(
            "`{tool}` has no parameter `{name}`; did you mean `{}`?",
            text::nearest(name, unused())?
        ))
    });
    let violations = Schema::compile_any(schema)
        .map(|schema| schema.violations(args))
        .unwrap_or_default();
    let described: Vec<String> = violations.iter().map(ToString::to_string).collect();
    let mut unfilled = None;
    json::each_leaf(args, &mut |_, leaf: &Value| {
        unfilled = unfilled.or(leaf
            .as_str()
            .filter(|it| it.starts_with("{{") && it.ends_with("}}")))
    });
    slip.or_else(|| {
        unfilled.map(|name| format!("{name} was sent as written, as no step captured it"))
    })
    .or_else(|| {
        (!described.is_empty()).then(|| {
            format!(
                "the arguments break the tool's schema: {}",
                text::list(&described, 3)
            )
        })
    })
}
