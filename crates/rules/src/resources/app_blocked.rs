use mcprove_model::apps;
use url::Url;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "app-blocked",
    gate: Gate::Resources,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "https://modelcontextprotocol.io/extensions/apps/overview",
    explanation: "The page of an MCP App loads a script, a style sheet, an image or a frame from an origin that its \
        `csp` does not list. Hosts block that, so the page stays blank or broken.",
    remedy: "Add the origin to `_meta.ui.csp` of the page's contents, or put the file into the page.",
    passing: r#"
        > resources/read {"uri":"ui://chart"}
        < {"contents":[{"uri":"ui://chart","text":"<script src='https://cdn.example.com/a.js'></script>","_meta":{"ui":{"csp":{"resourceDomains":["https://*.example.com"]}}}}]}"#,
    failing: r#"
        > resources/read {"uri":"ui://chart"}
        < {"contents":[{"uri":"ui://chart","text":"<script src='https://cdn.example.com/a.js'></script>"}]}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for read in run.uses().filter(|it| it.method() == "resources/read") {
        let Some((uri, result)) = read.subject().zip(read.success()) else {
            continue;
        };
        if !uri.starts_with(apps::SCHEME) {
            continue;
        }
        let listed = run.items(ItemKind::Resource).find(|it| it.id == uri);
        for page in json::items(&result["contents"]) {
            // What the contents say wins over what the list says.
            let policy = [Some(page), listed.as_ref().map(|it| it.value)]
                .into_iter()
                .find_map(|it| it?.pointer("/_meta/ui/csp"))
                .unwrap_or(&Value::Null);
            for (list, url) in loaded_by(json::text(&page["text"])) {
                let mut sources = json::items(&policy[list]).iter().map(json::text);
                if !sources.any(|source| admits(source, &url)) {
                    let origin = url.origin().ascii_serialization();
                    let said = format!("the page loads from {origin}, which `csp.{list}` lacks");
                    out.on(read, &said).cause(&said);
                }
            }
        }
    }
}

/// What the page's own tags fetch, each with the list that must allow it. What a script may fetch cannot be told.
fn loaded_by(html: &str) -> Vec<(&'static str, Url)> {
    // Comments and the bodies of scripts are matched only to pass over them.
    let tags = pattern!(
        r"(?is)<!--.*?-->|<(script)\b([^>]*)>.*?</script|<(link|img|iframe|video|audio|source)\b([^>]*)>"
    );
    let address = pattern!(r#"(?i)\s(?:src|href)\s*=\s*["']?(https?://[^\s"'>]+)"#);
    let is_style_sheet = pattern!(r#"(?i)\srel\s*=\s*["']?stylesheet"#);
    let loaded = tags.captures_iter(html).filter_map(|tag| {
        let name = tag.get(1).or(tag.get(3))?.as_str().to_lowercase();
        let attributes = tag.get(2).or(tag.get(4))?.as_str();
        let list = match name.as_str() {
            "link" if !is_style_sheet.is_match(attributes) => return None,
            "iframe" => "frameDomains",
            _ => "resourceDomains",
        };
        Some((list, Url::parse(&address.captures(attributes)?[1]).ok()?))
    });
    loaded.collect()
}

/// Goes by the host alone, since hosts differ in what they make of a source's port and path.
fn admits(source: &str, url: &Url) -> bool {
    let source = source.to_lowercase();
    let place = source.split_once("://").map_or(&*source, |(_, rest)| rest);
    let named = place.split(['/', ':']).next().unwrap_or_default();
    let host = url.host_str().unwrap_or_default();
    source.strip_suffix(':') == Some(url.scheme())
        || named
            .strip_prefix('*')
            .map_or(named == host, |ending| host.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_browser_fetches_counts() {
        let html = r#"<!-- <img src="https://old.test/a.png"> --><a href="https://link.test">a</a>
            <link rel="preconnect" href="https://hint.test"><LINK href=https://style.test/a.css rel=stylesheet>
            <script>show('<img src="https://maybe.test/a.png">')</script><img data-src="https://lazy.test/a">
            <iframe src='https://frame.test/'></iframe>"#;
        let loaded = loaded_by(html);
        let hosts: Vec<_> = loaded
            .iter()
            .map(|(it, url)| (*it, url.host_str()))
            .collect();
        assert_eq!(
            hosts,
            [
                ("resourceDomains", Some("style.test")),
                ("frameDomains", Some("frame.test"))
            ]
        );
    }

    #[test]
    fn a_source_admits_its_host() {
        let url = Url::parse("https://cdn.example.com/a.js").unwrap();
        for source in ["*", "https:", "cdn.example.com", "https://*.example.com/"] {
            assert!(admits(source, &url), "{source}");
        }
        for source in ["", "https://example.com", "https://*.cdn.example.com"] {
            assert!(!admits(source, &url), "{source}");
        }
    }
}
