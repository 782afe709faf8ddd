//! Which of a server's tools, parameters, resources and prompts a suite's traffic touched.

use std::collections::{HashMap, HashSet};

use mcprove_base::{json, text};
use mcprove_model::{
    Contract, ItemKind, report::Coverage, traffic::Traffic, uri_template::UriTemplate,
};

pub fn add(coverage: &mut Coverage, traffic: &Traffic, contract: &Contract) {
    let mut used: HashMap<(&str, &str), HashSet<&str>> = HashMap::new();
    for exchange in traffic
        .exchanges
        .iter()
        .filter(|exchange| exchange.reply.is_some())
    {
        let Some(name) = exchange.subject() else {
            continue;
        };
        used.entry((exchange.method(), name))
            .or_default()
            .extend(json::members(exchange.arguments()).map(|(key, _)| key.as_str()));
    }
    let shown = |name: &str| text::clip(name, 300);
    for tool in contract.tools() {
        let name = ItemKind::Tool.id_of(tool);
        let sent = used.get(&("tools/call", name));
        coverage.tools.note(shown(name), sent.is_some());
        for (parameter, _) in json::members(&tool["inputSchema"]["properties"]) {
            coverage.parameters.note(
                shown(&format!("{name}.{parameter}")),
                sent.is_some_and(|sent| sent.contains(parameter.as_str())),
            );
        }
    }
    for name in contract.ids(ItemKind::Prompt) {
        coverage
            .prompts
            .note(shown(name), used.contains_key(&("prompts/get", name)));
    }
    for uri in contract.ids(ItemKind::Resource) {
        coverage
            .resources
            .note(shown(uri), used.contains_key(&("resources/read", uri)));
    }
    for id in contract.ids(ItemKind::Template) {
        let mut read = used
            .keys()
            .filter(|(method, _)| *method == "resources/read");
        coverage.resources.note(
            shown(id),
            UriTemplate::parse(id)
                .is_ok_and(|template| read.any(|(_, uri)| template.read(uri).is_some())),
        );
    }
}
