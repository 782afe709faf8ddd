use mcprove_model::uri_template::UriTemplate;

use crate::{detect::names, prelude::*};

pub const RULE: Rule = Rule {
    id: "resource-uri",
    gate: Gate::Resources,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/resources#security-considerations",
    explanation: "A resource's URI, or a template, cannot be parsed, so clients cannot ask for it. One that is \
        listed twice, that runs script when opened, or that stands in a tool's result, is a warning.",
    remedy: "Use an absolute URI with a scheme, such as notes://inbox, once each. Write templates as RFC 6570 \
        does: notes://note/{id}.",
    passing: r#"resource {"uri":"notes://inbox","name":"inbox"}"#,
    failing: r#"resource {"uri":"inbox","name":"inbox"}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let has_scheme = pattern!("^[A-Za-z][A-Za-z0-9+.-]*:");
    for resource in run
        .items(ItemKind::Resource)
        .filter(|resource| resource.value["uri"].is_string())
    {
        if !has_scheme.is_match(resource.id) || resource.id.contains(char::is_control) {
            out.about(
                resource,
                "/uri",
                format!(
                    "{} is not a valid URI with a scheme",
                    text::quote(resource.id)
                ),
            );
        } else if pattern!("(?i)^(?:javascript|vbscript):").is_match(resource.id) {
            out.about(
                resource,
                "/uri",
                "the URI's scheme runs script in a client that opens it",
            )
            .severity(Warning);
        }
    }
    for template in run.items(ItemKind::Template) {
        if let Err(problem) = UriTemplate::parse(template.id) {
            out.about(
                template,
                "/uriTemplate",
                format!("invalid URI template: {problem}"),
            );
        }
    }
    for call in run.uses().filter(|it| it.method() == "tools/call") {
        let blocks = call
            .success()
            .map_or(&[][..], |it| json::items(&it["content"]));
        let uris = blocks
            .iter()
            .filter_map(|block| match json::text(&block["type"]) {
                "resource" => block["resource"]["uri"].as_str(),
                "resource_link" => block["uri"].as_str(),
                _ => None,
            });
        for uri in uris.filter(|uri| !has_scheme.is_match(uri)) {
            let uri = text::quote(uri);
            let said = format!(
                "its result has the URI {uri}, which lacks a scheme, so strict clients refuse it whole"
            );
            out.on(call, said).cause("result").severity(Warning);
        }
    }
    names::report_duplicates(run, ItemKind::Resource, out);
    names::report_duplicates(run, ItemKind::Template, out);
}
