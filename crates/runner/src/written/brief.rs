//! What a model is told of a server, so that it can write tests for it.

use std::{collections::HashMap, path::PathBuf};

use mcprove_base::{Limits, files, json, looks_private, redact, text};
use mcprove_doc::Source;
use mcprove_model::{
    ItemKind, Probe, answer, rpc,
    traffic::{Exchange, Traffic},
};
use mcprove_state::map::{Kind, Use};
use serde_json::{Value, json};

use crate::probe::Prober;

/// For one question, so that the reply has room for each.
const MOST_TOOLS: usize = 7;
/// Of the definitions that one question is about, and again of the others that it shows whole.
const MOST_BYTES: usize = 24_000;
const MOST_SOURCE_BYTES: usize = 200_000;
const ANSWER_CHARS: usize = 900;
/// Of the answer of a tool that is only there to set things up.
const SHORT_ANSWER_CHARS: usize = 300;
const MOST_NAMED: usize = 25;

/// The README or the code that the user has named, by path.
pub fn read_sources(paths: &[PathBuf], limits: &Limits) -> Result<Value, String> {
    let (mut sources, mut size) = (json!({}), 0);
    for path in paths {
        if looks_private(path.file_name().unwrap_or_default()) {
            return Err(format!(
                "{} looks like a private file, so no model is shown it",
                path.display()
            ));
        }
        let source = Source::read(path, limits).map_err(|error| error.to_string())?;
        size += source.text.len();
        sources[files::portable(path)] = source.text.to_string().into();
    }
    if size > MOST_SOURCE_BYTES {
        let [size, most] = [size, MOST_SOURCE_BYTES].map(|it| text::bytes(it as u64));
        return Err(format!(
            "the sources for the model are {size}, and each question can carry {most}; name fewer"
        ));
    }
    Ok(sources)
}

/// One call that was made.
struct Sample {
    arguments: Value,
    answer: String,
    is_real: bool,
}

pub struct Brief {
    /// What every part repeats.
    surroundings: Value,
    /// The server's instructions, and the sources.
    prose: Value,
    /// Of the tools that a test may call.
    definitions: Vec<Value>,
    samples: HashMap<String, Sample>,
    fixture: Option<String>,
}

impl Brief {
    pub fn of(prober: &Prober, sources: &Value) -> Self {
        let (contract, host) = (&prober.contract, prober.caller.session.connector().host());
        let definitions = contract
            .tools()
            .iter()
            .filter(|it| prober.may_be_tested(ItemKind::Tool.id_of(it)));
        let others = |kind| {
            Value::from(
                contract
                    .items(kind)
                    .iter()
                    .take(MOST_NAMED)
                    .cloned()
                    .collect::<Vec<_>>(),
            )
        };
        let spec = host.spec().written();
        let traffic = Traffic::of(&prober.recorder().transcript());
        let gaps = traffic.code_coverage.iter().flat_map(|it| it.gaps());
        let gaps = gaps
            .take(MOST_NAMED)
            .map(|(it, gap)| format!("{}:{gap}", it.file));
        let mut surroundings = json!({
            "lines_not_run": gaps.collect::<Vec<_>>(),
            "server": contract.info,
            "configuration": spec,
            "folders": host.folders(),
            "files": prober.explorer.files().some_names(MOST_NAMED),
            "resources": others(ItemKind::Resource),
            "resource_templates": others(ItemKind::Template),
            "prompts": others(ItemKind::Prompt),
            "map": prober.explorer.map().map(|it| it.kinds.iter().map(kind_in_short).collect::<Vec<_>>()),
        });
        if let Some(members) = surroundings.as_object_mut() {
            members.retain(|_, it| !it.is_null() && *it != json!([]));
        }
        Self {
            surroundings,
            prose: json!({"instructions": contract.instructions, "sources": sources}),
            definitions: definitions.cloned().collect(),
            samples: samples(&traffic),
            fixture: host.fixture().map(|it| it.to_string_lossy().into_owned()),
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = &Value> {
        self.definitions.iter()
    }

    /// The names of the wanted tools, in groups that each fit one question.
    pub fn parts(&self, is_wanted: impl Fn(&Value) -> bool) -> Vec<Vec<String>> {
        let wanted: Vec<&Value> = self.tools().filter(|it| is_wanted(it)).collect();
        let even_share = wanted
            .len()
            .div_ceil(wanted.len().div_ceil(MOST_TOOLS).max(1));
        let (mut parts, mut size): (Vec<Vec<String>>, _) = (Vec::new(), 0);
        for tool in wanted {
            let (name, own) = (
                ItemKind::Tool.id_of(tool).to_owned(),
                tool.to_string().len(),
            );
            match parts.last_mut() {
                Some(part) if part.len() < even_share && size + own <= MOST_BYTES => {
                    part.push(name)
                }
                _ => {
                    size = 0;
                    parts.push(vec![name]);
                }
            }
            size += own;
        }
        parts
    }

    /// All that the server and its author have said, and that a quote may come from.
    pub fn own_text(&self) -> Value {
        let of = |key: &str| &self.surroundings[key];
        redact::value(&json!([
            self.prose,
            self.definitions,
            of("resources"),
            of("resource_templates"),
            of("prompts")
        ]))
    }

    /// What of a part's brief stays the same from run to run.
    pub fn lasting(&self, part: &[String]) -> Value {
        json!([part, self.own_text(), self.surroundings["configuration"]])
    }

    /// With secrets redacted.
    pub fn for_part(&self, part: &[String]) -> Value {
        let (mut tools, mut calls, mut unreached, mut room) =
            (Vec::new(), Vec::new(), Vec::new(), MOST_BYTES);
        for tool in self.tools() {
            let name = ItemKind::Tool.id_of(tool);
            let is_own = part.iter().any(|it| it == name);
            let left = room.checked_sub(tool.to_string().len());
            tools.push(match left {
                _ if is_own => tool.clone(),
                Some(left) => {
                    room = left;
                    tool.clone()
                }
                None => json!({"name": name, "description": text::clip(json::text(&tool["description"]), 120)}),
            });
            let most = if is_own {
                ANSWER_CHARS
            } else {
                SHORT_ANSWER_CHARS
            };
            let sample = self.samples.get(name);
            let call = sample.map(|it| json!({"tool": name, "args": it.arguments, "answer": text::clip(&it.answer, most)}));
            match sample.is_some_and(|it| it.is_real) {
                true => calls.extend(call),
                false if is_own => unreached.push(call.unwrap_or(json!({"tool": name}))),
                false => {}
            }
        }
        let mut brief = self.surroundings.clone();
        brief["instructions"] = self.prose["instructions"].clone();
        brief["sources"] = self.prose["sources"].clone();
        (brief["tools"], brief["calls"], brief["unreached"]) =
            (tools.into(), calls.into(), unreached.into());
        brief["test_these"] = part.into();
        self.portable(&brief)
    }

    /// Redacted, and with the variable in place of this run's copy of the fixture.
    pub fn portable(&self, value: &Value) -> Value {
        let value = redact::value(value);
        match &self.fixture {
            Some(copy) => json::map_strings(&value, &|said| said.replace(copy, "{{fixture}}")),
            None => value,
        }
    }
}

fn kind_in_short(kind: &Kind) -> Value {
    let role = |it: &Use| format!("{}: {}", json::plain(&json!(it.role)), it.title());
    let mut roles: Vec<String> = kind.uses.iter().map(role).collect();
    roles.dedup();
    json!({"kind": kind.name, "part_of": kind.parent, "roles": roles})
}

/// For each tool, the call that shows most of the shape of its answers.
fn samples(traffic: &Traffic) -> HashMap<String, Sample> {
    let is_ordinary = |it: &&Exchange| {
        it.method() == "tools/call" && (it.is(Probe::Valid) || it.is(Probe::Story))
    };
    // An empty list shows no record, and a long one shows no more than a short one.
    let worth = |it: &Sample| {
        (
            it.is_real,
            it.is_real && it.answer.len() <= ANSWER_CHARS,
            if it.is_real {
                it.answer.len().min(ANSWER_CHARS)
            } else {
                0
            },
        )
    };
    let mut best: HashMap<String, Sample> = HashMap::new();
    for call in traffic.exchanges.iter().filter(is_ordinary) {
        let said = match (call.result(), call.error()) {
            (Some(result), _) => shown(result),
            (_, Some(error)) => json::text(&error["message"]).to_owned(),
            _ => continue,
        };
        let sample = Sample {
            arguments: call.arguments().clone(),
            answer: said,
            is_real: call.result().is_some_and(answer::is_real),
        };
        let name = call.subject().unwrap_or_default();
        if best
            .get(name)
            .is_none_or(|known| worth(&sample) > worth(known))
        {
            best.insert(name.to_owned(), sample);
        }
    }
    best
}

/// A result's text, and its `structuredContent` where that says something else.
pub fn shown(result: &Value) -> String {
    let said = rpc::result_text(result);
    let parsed = json::try_parse(&said);
    let is_repeated =
        |data: &Value| parsed.as_ref() == Some(data) || *data == json!({"result": said});
    match result
        .get("structuredContent")
        .filter(|it| !is_repeated(it))
    {
        Some(data) => format!("structuredContent: {data}\ntext: {said}"),
        None => said,
    }
}
