//! The strings that were sent in a run, each with the answer that it got.

use mcprove_model::uri_template;
use mcprove_schema::walk;

use crate::prelude::*;

/// One string that we sent to a tool, a prompt or a resource.
#[derive(Clone)]
pub struct Sent<'r> {
    pub exchange: &'r Exchange,
    pub subject: String,
    pub parameter: String,
    pub text: String,
}

impl Sent<'_> {
    pub fn answer(&self) -> &Value {
        self.exchange
            .result()
            .or(self.exchange.error())
            .unwrap_or(&Value::Null)
    }

    pub fn is_beside(&self, other: &Sent) -> bool {
        self.subject == other.subject && self.parameter == other.parameter
    }

    /// Whether the parameter says that it takes this language, so that running it is the tool's job.
    pub fn is_declared_as(&self, run: &Run, names: &[&str], phrase: &Pattern) -> bool {
        let Some(tool) = run.tool_of(self.exchange) else {
            return false;
        };
        let slots = walk::slots(&tool.value["inputSchema"], self.exchange.arguments());
        slots
            .iter()
            .filter(|slot| json::dotted(&slot.pointer) == self.parameter)
            .any(|slot| {
                let is_the_query =
                    slot.name == "query" && phrase.is_match(json::text(&tool.value["description"]));
                names.contains(&slot.name.as_str())
                    || phrase.is_match(json::text(&slot.schema["description"]))
                    || is_the_query
            })
    }
}

/// Every string sent in which `pattern` occurs.
pub fn matching<'r>(run: &Run<'r>, pattern: &Pattern) -> Vec<Sent<'r>> {
    let mut found = Vec::new();
    for exchange in run.all_uses() {
        let mut consider = |parameter: String, text: &str| {
            if pattern.is_match(text) {
                found.push(Sent {
                    exchange,
                    subject: run.subject(exchange).unwrap_or_default(),
                    parameter,
                    text: text.to_owned(),
                });
            }
        };
        json::each_leaf(exchange.arguments(), &mut |pointer, leaf| {
            consider(json::dotted(pointer), json::text(leaf))
        });
        if let Some(uri) = exchange.params()["uri"].as_str() {
            consider("uri".into(), &uri_template::decode(uri));
        }
    }
    // Several tools may be probed at once, and each one's calls must stay together.
    found.sort_by(|one, other| one.subject.cmp(&other.subject));
    found
}

/// The first text in an answer that `pattern` matches.
pub fn find_in(answer: &Value, pattern: &Pattern) -> Option<String> {
    let mut found = None;
    json::each_string(answer, &mut |said| {
        if found.is_none() {
            found = pattern.find(said).map(|it| it.as_str().to_owned());
        }
    });
    found
}

/// One sighting, with all of these calls as its evidence.
pub fn report_all<'f>(
    out: &'f mut Findings,
    calls: &[Sent],
    message: String,
) -> &'f mut crate::findings::Sighting {
    let sighting = out.add(message);
    for sent in calls {
        sighting.with(sent.exchange).through(&sent.parameter);
    }
    sighting
}
