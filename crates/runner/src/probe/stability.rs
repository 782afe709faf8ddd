//! Gate 3: many calls in a row, many at once, a dropped one, and what they do to memory.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mcprove_base::json;
use mcprove_explore::Stop;
use mcprove_host::Inside;
use mcprove_model::{Probe, report::SkipCause};
use mcprove_rules::{Thresholds, Trait, has_trait};
use mcprove_schema::{generate::Style, walk, words};
use mcprove_wire::Client;
use serde_json::{Value, json};

use super::{Callable, Prober, Share, caller, protocol::harmless};

const IN_A_ROW: usize = 20;
const AT_ONCE: usize = 10;
/// In place of either, for a tool that takes its time or writes.
const FEW: usize = 3;
const CALLS_A_SAMPLE: usize = 25;
const LONGEST_WAIT_AFTER_DROP: Duration = Duration::from_secs(2);
/// For the memory of all tools together.
const TIME_FOR_MEMORY: Duration = Duration::from_secs(15);

impl Prober<'_> {
    pub async fn probe_stability(&mut self) {
        self.announce("stability");
        self.repeat_listing().await;
        let mut indexes = self.repeatable_operations();
        // What a writer does may spoil the arguments of a reader.
        indexes.sort_by_key(|&index| self.caller.tools[self.tool_of(index)].writes);
        let mut readers = Vec::new();
        for index in indexes {
            if self
                .caller
                .has_no_time_for(&self.operations()[index].id, "repeated calls")
            {
                continue;
            }
            let mut tool = self.prepare(index).await;
            self.repeat(&mut tool).await;
            readers.extend((!tool.writes).then(|| tool.clone()));
            self.put_back(index, tool);
        }
        self.drop_a_request(&readers).await;
        self.list_again().await;
        self.probe_memory().await;
    }

    /// One for each tool that is safe and quick to call many times.
    pub(super) fn repeatable_operations(&self) -> Vec<usize> {
        let operations = self.operations();
        let tools = (0..self.caller.tools.len())
            .filter(|&at| self.caller.tools[at].for_repeating().is_some());
        tools
            .filter_map(|at| {
                operations
                    .iter()
                    .position(|it| it.id == self.caller.tools[at].id && it.has_worked())
            })
            .collect()
    }

    async fn repeat(&mut self, tool: &mut Callable) {
        let Some(arguments) = tool.for_repeating() else {
            return;
        };
        self.announce(&format!("stability of {}", tool.id));
        tool.begin_phase();
        // A tool that writes may rightly refuse a repeat, and the walker calls it many times anyway.
        let (in_a_row, at_once) = if tool.is_unhurried() || tool.writes {
            (FEW, FEW)
        } else {
            (IN_A_ROW, AT_ONCE)
        };
        for _ in 0..in_a_row {
            if tool.is_out_of_time() || self.call(tool, Probe::Repeat, &arguments).await.is_none() {
                break;
            }
        }
        // The answers of a tool that writes rightly depend on the order of its calls.
        if !tool.writes {
            self.call_at_once(tool, &arguments, at_once).await;
        }
    }

    /// Once only, on a process of its own.
    pub async fn probe_memory(&mut self) {
        if !self.settings.is_for_comparing && !std::mem::replace(&mut self.has_watched_memory, true)
        {
            let mut readers = self.repeatable_operations();
            readers.retain(|&index| {
                let tool = &self.caller.tools[self.tool_of(index)];
                !tool.writes && !tool.is_unhurried()
            });
            self.within(Share::AtMost(TIME_FOR_MEMORY))
                .watch_memory(&readers)
                .await;
        }
    }

    async fn repeat_listing(&mut self) {
        let Some(client) = self.caller.session.client().await else {
            return;
        };
        let send = async |probe| {
            client
                .send(&client.frame(&harmless(&client), Some(probe)))
                .await
                .answer
                .is_ok()
        };
        let began = Instant::now();
        for probe in std::iter::repeat_n(Probe::Repeat, IN_A_ROW).chain([Probe::OneByOne]) {
            if !send(probe).await || began.elapsed() > TIME_FOR_MEMORY {
                return;
            }
        }
        join_all((0..AT_ONCE).map(|_| send(Probe::AtOnce))).await;
        send(Probe::OneByOne).await;
    }

    async fn call_at_once(&mut self, tool: &mut Callable, good: &Value, count: usize) {
        // Marked text makes a mix-up plain, but not every tool takes any text.
        let marked = distinct(tool, good, 1, true);
        let takes_marks = self
            .call(tool, Probe::OneByOne, &marked)
            .await
            .is_some_and(|answer| answer.is_real);
        let mut sets = Vec::new();
        for index in 0..count {
            let known = if takes_marks {
                None
            } else {
                self.arguments(tool, Style::Minimal, index + 1)
                    .filter(|it| !sets.contains(it))
            };
            sets.push(known.unwrap_or_else(|| distinct(tool, good, index, takes_marks)));
        }
        let Some(alone) = self.one_by_one(tool, &sets).await else {
            return;
        };
        let all: Vec<_> = sets.iter().collect();
        let together = self.caller.call_together(tool, Probe::AtOnce, &all).await;
        // A second round alone shows whether the answers would have differed anyway.
        if !together.is_ok_and(|answers| answers.iter().map(|it| &it.body).eq(&alone)) {
            self.one_by_one(tool, &sets).await;
        }
    }

    async fn one_by_one(&mut self, tool: &mut Callable, sets: &[Value]) -> Option<Vec<Value>> {
        let mut answers = Vec::new();
        for arguments in sets {
            answers.push(self.call(tool, Probe::OneByOne, arguments).await?.body);
        }
        Some(answers)
    }

    async fn drop_a_request(&mut self, tools: &[Callable]) {
        let Some(client) = self.caller.session.client().await else {
            return;
        };
        let call = tools
            .iter()
            .find_map(|tool| Some((tool, tool.for_repeating()?)));
        let call_time = call.as_ref().and_then(|(tool, _)| tool.quickest_answer);
        let is_sent = match call {
            Some((tool, arguments)) => self.caller.abandon(tool, &arguments).await.is_ok(),
            None => false,
        };
        if !is_sent {
            caller::abandon(&client, &harmless(&client)).await;
        }
        // A server may fail only when the dropped call is done, and the next call must not be blamed for that.
        let usual = call_time.unwrap_or_default();
        tokio::time::sleep((3 * usual).min(LONGEST_WAIT_AFTER_DROP)).await;
        self.try_probe(Probe::AfterDrop, |client: &Client| {
            client.frame(&harmless(client), Some(Probe::AfterDrop))
        })
        .await;
    }

    async fn watch_memory(&mut self, readers: &[usize]) {
        let kind = self.caller.session.connector().host().sandbox_kind();
        if let Some(kind) = kind.filter(|it| !it.shows_process()) {
            let subject = "memory growth, and whether it ends with its stdin";
            let reason = format!("its process cannot be watched in {kind}");
            return self.skip(SkipCause::NotPossible, subject, &reason, None);
        }
        if self.caller.session.connector().host().process().is_none() {
            return self.skip(
                SkipCause::NotPossible,
                "memory growth",
                "only a process that mcprove starts can be measured",
                Some("a command as TARGET, or --start"),
            );
        }
        if readers.is_empty() {
            return self.skip(
                SkipCause::NotPossible,
                "memory growth",
                "no quick, read-only, closed-world tool gave a real answer",
                None,
            );
        }
        self.announce("memory");
        self.caller.session.close().await;
        // A debugger keeps alive what the server would let go.
        if !self.inside().is_on() {
            return self.find_growth(readers).await;
        }
        self.inside().set_on(false);
        self.find_growth(readers).await;
        self.caller.session.close().await;
        self.inside().set_on(true);
    }

    fn inside(&self) -> &Inside {
        self.caller.session.connector().host().inside()
    }

    async fn find_growth(&mut self, readers: &[usize]) {
        let mut least_calls = 2 * CALLS_A_SAMPLE;
        for &index in readers {
            let tool = &mut self.prepare(index).await;
            let Some(arguments) = tool.for_repeating() else {
                continue;
            };
            match self.grows(tool, &arguments, least_calls).await {
                // One leak is enough to report, and more calls would only feed it.
                Ok(true)
                    if self
                        .findings_so_far()
                        .iter()
                        .any(|finding| has_trait(finding, Trait::WatchesMemory)) =>
                {
                    return self.caller.session.discard().await;
                }
                Ok(_) => least_calls = CALLS_A_SAMPLE,
                Err(_) => {
                    return self.skip(
                        SkipCause::NotPossible,
                        "memory growth",
                        "the calls were too slow, or failed, before it was measured",
                        None,
                    );
                }
            }
        }
    }

    /// Goes on calling for as long as memory keeps growing. Whether it did to the end.
    async fn grows(
        &mut self,
        tool: &mut Callable,
        arguments: &Value,
        least_calls: usize,
    ) -> Result<bool, Stop> {
        // What a first call loads is not a leak.
        self.caller.call(tool, Probe::Valid, arguments).await?;
        let client = self.caller.session.client().await.ok_or(Stop::NoAnswer)?;
        let sample = || client.sample_memory().ok_or(Stop::NoAnswer);
        let mut samples = vec![sample()?];
        for made in (CALLS_A_SAMPLE..=Thresholds::MOST_MEMORY_CALLS).step_by(CALLS_A_SAMPLE) {
            for _ in 0..CALLS_A_SAMPLE {
                self.caller.call(tool, Probe::Memory, arguments).await?;
                if self.caller.is_out_of_time() {
                    return Err(Stop::OutOfTime);
                }
            }
            let now = sample()?;
            samples.push(now);
            let is_level_over = |calls: usize| {
                let then = samples[(made - calls) / CALLS_A_SAMPLE];
                now.saturating_sub(then) / calls as u64
                    <= self.settings.thresholds.memory_bytes_per_call
            };
            let is_time_to_judge = made.is_multiple_of(Thresholds::MEMORY_CALLS);
            if (made >= least_calls && is_level_over(made))
                || (is_time_to_judge && is_level_over(made / 3))
            {
                return Ok(false);
            }
            if Thresholds::growth_has_lasted(made, &samples) {
                break;
            }
        }
        Ok(true)
    }
}

/// The good arguments, with each number and (if `marked`) each text made particular to `index`.
fn distinct(tool: &Callable, good: &Value, index: usize, marked: bool) -> Value {
    walk::slots(tool.generator.root(), good)
        .iter()
        .fold(good.clone(), |arguments, slot| {
            let choices = json::items(&slot.schema["enum"]);
            let varied = match &slot.value {
                _ if !choices.is_empty() => choices[index % choices.len()].clone(),
                Value::String(text) if marked => json!(format!("{text} q{index}x{index}z{index}")),
                Value::Number(number) if !words::is_duration(&slot.name) => {
                    json::number(number.as_f64().unwrap_or(0.0) + index as f64)
                }
                _ => return arguments,
            };
            Some(json::with(&arguments, &slot.pointer, Some(varied)))
                .filter(|it| tool.generator.accepts(it))
                .unwrap_or(arguments)
        })
}
