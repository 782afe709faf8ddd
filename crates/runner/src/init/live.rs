//! Tests from calling a live server.

use mcprove_model::{ItemKind, Probe, effect::planted};
use mcprove_schema::edges;
use serde_json::{Map, Value, json};

use super::{Group, expectations::expectations, stateful};
use crate::probe::{Callable, Prober, Share};

const MOST_OF_A_KIND: usize = 20;

/// One thing that was called, with its answer from the first process.
struct Sample {
    callable: Callable,
    arguments: Value,
    first: Value,
}

pub(super) async fn observe(prober: &mut Prober<'_>) -> Vec<Group> {
    let (mut groups, in_stories) = record_answers(prober).await;
    stateful::add_tests(prober, &in_stories, &mut groups).await;
    groups
}

/// Also gives the operations that need a story.
async fn record_answers(prober: &mut Prober<'_>) -> (Vec<Group>, Vec<String>) {
    let budget = Share::AtMost(prober.settings.budget);
    prober.within(budget).reach().await;
    let (mut callables, in_stories) = lone_calls(prober).await;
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
    // Those that leave no trace come first, and share a process.
    callables.sort_by_key(|callable| leaves_a_trace(prober, callable));
    let mut samples = Vec::new();
    for mut callable in callables {
        let Some(arguments) = callable.good.clone() else {
            continue;
        };
        clear_for(prober, &callable).await;
        if let Some(answer) = prober
            .call(&mut callable, Probe::Valid, &arguments)
            .await
            .filter(|answer| answer.is_real)
        {
            samples.push(Sample {
                callable,
                arguments,
                first: answer.body,
            });
        }
    }
    // Where the store outlives the process, what these writes change differs between the answers.
    let half = Share::AtMost(prober.settings.budget / 2);
    prober.within(half).probe_state(false).await;
    // A second process, in a later second, shows what depends on the clock or on the run.
    prober.caller.session.discard().await;
    start_afresh(prober).await;
    tokio::time::sleep(std::time::Duration::from_millis(1_050)).await;
    let mut groups = vec![
        Group::new("server", listing_tests(prober)),
        Group::new("resources", Vec::new()),
        Group::new("prompts", Vec::new()),
    ];
    for Sample {
        mut callable,
        arguments,
        first,
    } in samples
    {
        clear_for(prober, &callable).await;
        let Some(second) = prober
            .call(&mut callable, Probe::Valid, &arguments)
            .await
            .filter(|answer| answer.is_real)
        else {
            continue;
        };
        let (id, params) = (callable.id.clone(), callable.request(&arguments).1);
        let test = |name: String, step: Value| json!({"name": name, "steps": [step]});
        let expect = expectations(callable.kind, &first, &second.body);
        match callable.kind {
            ItemKind::Tool => {
                let mut tests = vec![test(
                    format!("{id} answers"),
                    json!({"tool": id, "args": arguments, "expect": expect}),
                )];
                tests.extend(
                    refusal(prober, &mut callable, &arguments)
                        .await
                        .map(|step| test(format!("{id} refuses invalid arguments"), step)),
                );
                groups.push(Group::of_tool(&id, tests));
            }
            ItemKind::Prompt => groups[2].tests.push(test(
                format!("the prompt {id} can be got"),
                json!({"prompt": id, "args": arguments, "expect": expect}),
            )),
            _ => groups[1].tests.push(test(
                format!("{id} can be read"),
                json!({"read": params["uri"], "expect": expect}),
            )),
        }
    }
    (groups, in_stories)
}

/// It may write, or it names a sample file, which the sandbox then keeps.
fn leaves_a_trace(prober: &Prober, callable: &Callable) -> bool {
    let mut own = prober.operations().iter().filter(|it| it.id == callable.id);
    let may_write = callable.kind == ItemKind::Tool && own.any(|it| !it.only_reads());
    may_write
        || callable
            .good
            .iter()
            .any(|good| good.to_string().contains(planted::SAMPLE))
}

/// A test of such a call gets a server of its own, so its answer must come from one too.
async fn clear_for(prober: &mut Prober<'_>, callable: &Callable) {
    if leaves_a_trace(prober, callable) {
        start_afresh(prober).await;
    }
}

async fn start_afresh(prober: &mut Prober<'_>) {
    if prober.caller.can_put_data_back() {
        // If it cannot, the two answers differ, and less is expected of them.
        let _ = prober.caller.session.start_afresh().await;
    }
}

/// The tools whose answers can be recorded as they are, and the operations that need a story instead.
async fn lone_calls(prober: &mut Prober<'_>) -> (Vec<Callable>, Vec<String>) {
    let (mut callables, mut in_stories) = (Vec::<Callable>::new(), Vec::new());
    for index in 0..prober.operations().len() {
        let operation = &prober.operations()[index];
        let tool = &prober.caller.tools[prober.tool_of(index)];
        let is_first_of_tool = callables.iter().all(|known| known.id != tool.id);
        if is_first_of_tool && prober.explorer.stands_alone(&operation.title) {
            let mut callable = tool.clone();
            callable.good = operation.example.clone();
            callables.push(callable);
        } else if operation.has_worked() {
            in_stories.push(operation.title.clone());
        }
    }
    // The tests will not find what exploring has made.
    if prober.caller.can_put_data_back() && prober.caller.session.start_afresh().await.is_err() {
        callables.clear();
    }
    (callables, in_stories)
}

fn listing_tests(prober: &Prober) -> Vec<Value> {
    let test = |(kind, list): (ItemKind, &str)| {
        let is_listed = |id| {
            (
                format!("$.{list}[?@.name == {}]", json!(id)),
                json!({"$exists": true}),
            )
        };
        let names: Map<String, Value> = prober.contract.ids(kind).map(is_listed).collect();
        (!names.is_empty()).then(|| json!({"name": format!("every {kind} is still listed"), "steps": [{"list": list, "expect": {"json": names}}]}))
    };
    [(ItemKind::Tool, "tools"), (ItemKind::Prompt, "prompts")]
        .into_iter()
        .filter_map(test)
        .collect()
}

/// A step with arguments that the schema forbids, if the server does refuse them.
async fn refusal(prober: &mut Prober<'_>, tool: &mut Callable, good: &Value) -> Option<Value> {
    let invalid = edges::around(&tool.generator, good)
        .invalid
        .into_iter()
        .next()
        .filter(|_| !tool.writes)?;
    let answer = prober.call(tool, Probe::Invalid, &invalid).await?.body;
    let expect = if answer["isError"] == true {
        json!({"is_error": true})
    } else {
        json!({"rpc_error": answer.get("code")?})
    };
    Some(json!({"tool": tool.id, "args": invalid, "expect": expect}))
}
