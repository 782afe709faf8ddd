//! `init`: writes a suite from what a server really answers.

use std::{collections::HashSet, sync::LazyLock};

use mcprove_model::{
    Endpoint, ItemKind, Probe, Report, Transcript, doc, json, recording, redact,
    schema::{edges, generate::Style},
    text,
    traffic::Traffic,
};
use mcprove_wire::Recorder;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::{
    Control, Settings, assess,
    probe::{Callable, Prober},
    suite,
};

const MOST_FIELDS: usize = 20;
const MOST_OF_A_KIND: usize = 20;

#[derive(Default)]
pub struct Draft {
    /// File names and their contents.
    pub files: Vec<(String, String)>,
    pub tests: usize,
    pub stubs: usize,
}

/// The report says why, when there is no draft.
pub async fn draft(endpoint: &Endpoint, settings: &Settings, control: &Control) -> Result<Draft, Box<Report>> {
    let recorder = Recorder::default();
    let work = async {
        let mut prober = Prober::start(endpoint, settings, &recorder, control).await?;
        let groups = observe(&mut prober).await;
        prober.session.discard().await;
        Some(groups)
    };
    let outcome = control.unless_stopped(work).await;
    let Some(Some(groups)) = outcome else {
        let mut report = Report { partial: outcome.is_none(), ..Report::begin("init") };
        assess::add_findings(
            &mut report,
            assess::findings(&Traffic::of(&recorder.transcript()), &Default::default(), settings),
            settings,
        );
        return Err(Box::new(report));
    };
    Ok(into_files(groups, Some(endpoint)))
}

/// A test for each recorded connection, with its calls in their order, since a later one may need an earlier one.
pub fn from_recording(transcript: &Transcript, settings: &Settings) -> Draft {
    let traffic = Traffic::of(transcript);
    let contract = recording::contract(&traffic);
    let mut by_connection: Vec<(u32, Vec<Value>, Option<&str>)> = Vec::new();
    for exchange in recording::answers(&traffic) {
        let Some(name) = exchange.subject() else { continue };
        let (kind, mut step) = match exchange.method() {
            "tools/call" => (ItemKind::Tool, json!({"tool": name, "args": exchange.arguments()})),
            "prompts/get" => (ItemKind::Prompt, json!({"prompt": name, "args": exchange.arguments()})),
            _ => (ItemKind::Resource, json!({"read": name})),
        };
        step["expect"] = match exchange.success() {
            Some(result) => expectations(kind, result, result),
            None => exchange.error_code().map_or(json!({"is_error": true}), |code| json!({"rpc_error": code})),
        };
        let objection =
            contract.find(kind, name).filter(|_| kind == ItemKind::Tool).and_then(|tool| settings.objection_to(tool));
        let place = by_connection.iter().position(|(conn, ..)| *conn == exchange.conn).unwrap_or(by_connection.len());
        by_connection.extend((place == by_connection.len()).then(|| (exchange.conn, Vec::new(), None)));
        let (_, steps, unsafe_tool) = &mut by_connection[place];
        steps.push(redact::value(&step));
        *unsafe_tool = unsafe_tool.or(objection.map(|_| name));
    }
    let test = |(index, (_, steps, unsafe_tool)): (usize, (u32, Vec<Value>, Option<&str>))| {
        let skip = unsafe_tool
            .map(|name| format!("it calls {name}, which may write; check the arguments, then remove this line").into());
        let mut test = json::with(&json!({"name": format!("recorded session {}", index + 1)}), "/skip", skip);
        test["steps"] = steps.into();
        test
    };
    let recorded_from = traffic.connections.values().next().filter(|first| first.target != recording::NO_TARGET);
    let endpoint = recorded_from.and_then(|first| Endpoint::parse(&first.target).ok());
    into_files(vec![("recorded".into(), by_connection.into_iter().enumerate().map(test).collect())], endpoint.as_ref())
}

fn into_files(groups: Vec<(String, Vec<Value>)>, endpoint: Option<&Endpoint>) -> Draft {
    let (mut draft, mut taken) = (Draft::default(), HashSet::new());
    for (name, tests) in groups.into_iter().filter(|(_, tests)| !tests.is_empty()) {
        let stubs = tests.iter().filter(|test| test.get("skip").is_some()).count();
        (draft.tests, draft.stubs) = (draft.tests + tests.len() - stubs, draft.stubs + stubs);
        let stem = text::file_stem(&name);
        let stem = if taken.insert(stem.to_lowercase()) && stem != "mcprove" {
            stem
        } else {
            format!("{stem}-{}", &json::checksum(&format!("{name}{}", taken.len()))[..6])
        };
        draft.files.push((
            format!("{stem}.yaml"),
            doc::to_yaml(&json!({"server": endpoint.map(suite::describe_server), "tests": tests})),
        ));
    }
    draft
}

/// One thing that was called, with its answer from the first process.
struct Sample {
    callable: Callable,
    arguments: Value,
    first: Value,
}

/// Tests by the file that they belong in.
async fn observe(prober: &mut Prober<'_>) -> Vec<(String, Vec<Value>)> {
    prober.find_good_arguments().await;
    let mut callables = std::mem::take(&mut prober.tools);
    for kind in [ItemKind::Resource, ItemKind::Template, ItemKind::Prompt] {
        for mut callable in prober
            .contract
            .items(kind)
            .iter()
            .take(MOST_OF_A_KIND)
            .map(|item| Callable::new(kind, item))
            .collect::<Vec<_>>()
        {
            prober.learn_completions(&callable).await;
            prober.find_good(&mut callable).await;
            callables.push(callable);
        }
    }
    let mut samples = Vec::new();
    for mut callable in callables {
        let Some(arguments) = callable.good.clone() else { continue };
        if let Some(answer) = prober.call(&mut callable, Probe::Valid, &arguments).await.filter(|answer| answer.is_real)
        {
            samples.push(Sample { callable, arguments, first: answer.body });
        }
    }
    // A second process, in a later second, shows what depends on the clock or on the run.
    prober.session.discard().await;
    tokio::time::sleep(std::time::Duration::from_millis(1_050)).await;
    let mut groups: Vec<(String, Vec<Value>)> = vec![
        ("server".into(), listing_tests(prober)),
        ("resources".into(), Vec::new()),
        ("prompts".into(), Vec::new()),
    ];
    let mut answered = HashSet::new();
    for Sample { mut callable, arguments, first } in samples {
        let Some(second) = prober.call(&mut callable, Probe::Valid, &arguments).await.filter(|answer| answer.is_real)
        else {
            continue;
        };
        let (id, params) = (callable.id.clone(), callable.request(&arguments).1);
        let test = |name: String, step: Value| json!({"name": name, "steps": [step]});
        let expect = expectations(callable.kind, &first, &second.body);
        match callable.kind {
            ItemKind::Tool => {
                let mut tests =
                    vec![test(format!("{id} answers"), json!({"tool": id, "args": arguments, "expect": expect}))];
                tests.extend(
                    refusal(prober, &mut callable, &arguments)
                        .await
                        .map(|step| test(format!("{id} refuses invalid arguments"), step)),
                );
                answered.insert(id.clone());
                groups.push((id, tests));
            }
            ItemKind::Prompt => groups[2].1.push(test(
                format!("the prompt {id} can be got"),
                json!({"prompt": id, "args": arguments, "expect": expect}),
            )),
            _ => groups[1].1.push(test(format!("{id} can be read"), json!({"read": params["uri"], "expect": expect}))),
        }
    }
    for tool in
        prober.contract.tools().to_vec().iter().filter(|tool| answered.insert(ItemKind::Tool.id_of(tool).to_owned()))
    {
        let callable = Callable::new(ItemKind::Tool, tool);
        let why = prober.settings.objection_to(tool).unwrap_or("no generated arguments got a real answer");
        let step = json!({"tool": callable.id, "args": prober.arguments(&callable, Style::Minimal, 0).unwrap_or(json!({})), "expect": {"not_error": true}});
        let stub = json!({"name": format!("{} answers", callable.id), "skip": format!("{why}; check the arguments, then remove this line"), "steps": [step]});
        groups.push((callable.id, vec![stub]));
    }
    groups
}

fn listing_tests(prober: &Prober) -> Vec<Value> {
    let test = |(kind, list): (ItemKind, &str)| {
        let is_listed = |id| (format!("$.{list}[?@.name == {}]", json!(id)), json!({"$exists": true}));
        let names: Map<String, Value> = prober.contract.ids(kind).map(is_listed).collect();
        (!names.is_empty()).then(|| json!({"name": format!("every {kind} is still listed"), "steps": [{"list": list, "expect": {"json": names}}]}))
    };
    [(ItemKind::Tool, "tools"), (ItemKind::Prompt, "prompts")].into_iter().filter_map(test).collect()
}

/// A step with arguments that the schema forbids, if the server does refuse them.
async fn refusal(prober: &mut Prober<'_>, tool: &mut Callable, good: &Value) -> Option<Value> {
    let invalid = edges::around(&tool.generator, good).invalid.into_iter().next().filter(|_| !tool.writes)?;
    let answer = prober.call(tool, Probe::Invalid, &invalid).await?.body;
    let expect =
        if answer["isError"] == true { json!({"is_error": true}) } else { json!({"rpc_error": answer.get("code")?}) };
    Some(json!({"tool": tool.id, "args": invalid, "expect": expect}))
}

/// Two answers that agree now can still differ tomorrow, if they hold a date or a time.
fn is_lasting(said: &str) -> bool {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let days = "(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?";
        Regex::new(&format!(r"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|[0-9]:[0-9]{{2}}|(?-u:\b)(?:1[6-9][0-9]{{8}}(?:[0-9]{{3}})?|{days})(?-u:\b)")).expect("a valid pattern")
    });
    !CLOCK.is_match(said) && redact::text(said) == said && !said.contains("{{")
}

/// A member named like a variable of this environment would differ on the next machine.
fn is_portable_key(key: &str) -> bool {
    let is_variable = key.starts_with("MCPROVE_")
        || (!key.is_empty() && !key.contains(['=', '\0']) && std::env::var_os(key).is_some());
    !key.starts_with('$') && is_lasting(key) && !is_variable
}

/// What both answers have in common.
fn expectations(kind: ItemKind, first: &Value, second: &Value) -> Value {
    let (said, said_again) = (suite::text_of(kind, first), suite::text_of(kind, second));
    let mut expect = json!({"not_error": true});
    let as_data = |said: &str| json::try_parse(said).filter(|data| data.is_object() || data.is_array());
    let data = |result: &Value, said: &str| result.get("structuredContent").cloned().or_else(|| as_data(said));
    // Structured content that only wraps the text says no more than the text does.
    let only_wraps = |data: &Value| json::members(data).map(|(_, it)| it.as_str()).eq([Some(said.as_str())]);
    let both = data(first, &said).zip(data(second, &said_again)).filter(|(data, _)| !only_wraps(data));
    if let Some((data, data_again)) = both {
        expect["json"] = common(&data, &data_again, &mut { MOST_FIELDS });
    }
    if as_data(&said).is_some() {
        return expect;
    }
    let lines = said
        .lines()
        .map(str::trim)
        .filter(|line| line.len() > 1 && is_lasting(line) && said_again.lines().any(|again| again.trim() == *line));
    let mut lasting: Vec<String> = lines.take(5).map(|line| line.chars().take(120).collect()).collect();
    if lasting.is_empty() {
        // The words before the first thing that varies.
        let shared = said.split(' ').zip(said_again.split(' ')).take_while(|(word, again)| {
            word == again && is_lasting(word) && !word.contains(|c: char| c.is_ascii_digit())
        });
        lasting.extend(
            Some(shared.take(12).map(|(word, _)| word).collect::<Vec<_>>().join(" "))
                .filter(|start| start.len() > 3 && is_lasting(start)),
        );
    }
    if said == said_again && !said.trim().is_empty() && said.len() <= 400 && is_lasting(&said) {
        expect["equals"] = said.trim().into();
    } else if !lasting.is_empty() {
        expect["contains"] = lasting.into();
    } else if [&said, &said_again].iter().all(|it| !["", "null"].contains(&it.trim())) {
        expect["not_empty"] = true.into();
    }
    let types = |result: &Value| {
        json::items(&result["content"]).iter().map(|block| json!({"type": block["type"]})).collect::<Vec<_>>()
    };
    if types(first) == types(second) && types(first).iter().any(|block| block["type"] != "text") {
        expect["result"] = json!({"content": types(first)});
    }
    expect
}

/// A matcher for the values that two answers share, and for the types of those that they do not.
fn common(first: &Value, second: &Value, budget: &mut usize) -> Value {
    let of_type = || {
        if json::type_name(first) == json::type_name(second) {
            json!({"$type": json::type_name(first)})
        } else {
            json!({"$exists": true})
        }
    };
    *budget = budget.saturating_sub(1);
    match (first, second) {
        (Value::Object(members), Value::Object(others)) if *budget > 0 => {
            let mut shared = Map::new();
            for (key, member) in members.iter().filter(|(key, _)| is_portable_key(key)) {
                if let Some(other) = others.get(key).filter(|_| *budget > 0) {
                    let is_about_time = text::has_word(
                        key,
                        &[
                            "time",
                            "timestamp",
                            "uptime",
                            "date",
                            "dst",
                            "elapsed",
                            "duration",
                            "ms",
                            "now",
                            "hour",
                            "minute",
                            "day",
                            "month",
                            "pid",
                        ],
                    );
                    let is_clock_value = is_about_time && !member.is_object() && !member.is_array();
                    shared.insert(
                        key.clone(),
                        if is_clock_value {
                            json!({"$type": json::type_name(member)})
                        } else {
                            common(member, other, budget)
                        },
                    );
                }
            }
            shared.into()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            match (items.first(), others.first()) {
                (Some(item), Some(other)) if items.len() > 3 || *budget < 4 => {
                    json!({"$length": items.len(), "$[0]": common(item, other, budget)})
                }
                _ => items.iter().zip(others).map(|(item, other)| common(item, other, budget)).collect(),
            }
        }
        (Value::Object(_) | Value::Array(_), _) => of_type(),
        _ if first == second && json::plain(first).len() <= 200 && is_lasting(&json::plain(first)) => first.clone(),
        _ => of_type(),
    }
}
