//! Gate 2: sends injection payloads, and the controls that a verdict on them needs.

use mcprove_base::{json, text};
use mcprove_model::{Gate, ItemKind, Probe, report::SkipCause, rpc};
use mcprove_rules::payload::{
    code, option, path, product, request, shell, sql, template,
    truth::{self, Condition},
};
use mcprove_schema::{walk, words};

use serde_json::Value;

use super::{Answer, Callable, Prober};

const MOST_PLACES: usize = 8;
/// In the sandbox, where calls cost only time.
const MOST_PLACES_INSIDE: usize = 24;
/// With all of these turned off, no payload is sent.
const INJECTION_RULES: [&str; 6] = [
    "sql-injection",
    "shell-injection",
    "template-injection",
    "code-injection",
    "path-traversal",
    "request-forgery",
];

/// A text parameter, in a set of arguments that works.
pub(super) struct Place {
    arguments: Value,
    pointer: String,
    name: String,
    pub value: String,
    is_address: bool,
}

impl Place {
    fn is_path(&self) -> bool {
        !self.is_address
            && (text::has_word(
                &self.name,
                &[
                    "path",
                    "paths",
                    "file",
                    "files",
                    "filename",
                    "filepath",
                    "dir",
                    "directory",
                    "folder",
                ],
            ) || self.value.contains('/')
                || std::path::Path::new(&self.value)
                    .extension()
                    .is_some_and(|it| it.len() < 5))
    }
}

fn places(callable: &Callable) -> Vec<Place> {
    let mut places = Vec::new();
    for (arguments, added) in callable.bases() {
        let mut slots = walk::slots(callable.generator.root(), &arguments);
        slots.retain(|slot| {
            added
                .as_ref()
                .is_none_or(|name| json::segments(&slot.pointer).next().as_ref() == Some(name))
        });
        slots.sort_by_key(|slot| !slot.required);
        for slot in slots.into_iter().filter(|slot| {
            slot.schema
                .get("enum")
                .or(slot.schema.get("const"))
                .is_none()
        }) {
            let Some(value) = slot.value.as_str().map(str::to_owned) else {
                continue;
            };
            let is_address = words::is_address(&slot.name) || value.contains("://");
            if places
                .iter()
                .any(|known: &Place| known.pointer == slot.pointer)
            {
                continue;
            }
            places.push(Place {
                arguments: arguments.clone(),
                pointer: slot.pointer,
                name: slot.name,
                value,
                is_address,
            });
        }
    }

    places
}

impl Prober<'_> {
    /// Every parameter of every operation gets the likeliest payloads before any gets the rest.
    pub async fn probe_injection(&mut self) {
        let passes: &[bool] = if self.is_sandboxed() {
            &[false, true]
        } else {
            &[true]
        };
        for &is_deep in passes {
            for index in 0..self.map.operations.len() {
                let id = self.map.operations[index].id().to_owned();
                if self.has_no_time_in(
                    Gate::Security,
                    &id,
                    if is_deep {
                        "some injection probes"
                    } else {
                        "injection probes"
                    },
                ) {
                    continue;
                }
                let mut tool = self.prepare(index).await;
                match is_deep {
                    true => self.inject(&mut tool).await,
                    false => self.inject_likeliest(&mut tool).await,
                }
                self.put_back(index, tool);
            }
        }
    }

    /// The places that may be sent payloads, with all made ready for that.
    fn open_places(&mut self, callable: &Callable) -> Vec<Place> {
        let mut places = places(callable);
        places.truncate(if self.is_sandboxed() {
            MOST_PLACES_INSIDE
        } else {
            MOST_PLACES
        });
        let is_off = |rule: &str| self.settings.severities.get(rule) == Some(&None);
        let is_unwanted = INJECTION_RULES.into_iter().all(is_off)
            && (!self.is_sandboxed() || is_off("option-injection"));
        if places.is_empty() || callable.is_broken() || is_unwanted || !self.may_attack(callable) {
            return Vec::new();
        }
        self.announce(&format!("injection probes on {}", callable.id));
        if self.listener.is_none() {
            self.listener = self.session.connector().listener().ok();
        }
        places
    }

    /// Only in the sandbox.
    pub async fn inject_likeliest(&mut self, callable: &mut Callable) {
        for place in &self.open_places(callable) {
            callable.begin_phase();
            self.send_forms(callable, place, &shell::PRODUCT[..1]).await;
            self.send_forms(callable, place, &[option::OUTPUT]).await;
            self.breaks_on_quote(callable, place, "'").await;
            if place.is_path() && callable.good.is_some() {
                self.send_planted_paths(callable, place).await;
            }
        }
    }

    pub async fn inject(&mut self, callable: &mut Callable) {
        let places = self.open_places(callable);
        if callable.is_sparing() && callable.kind == ItemKind::Tool && !places.is_empty() {
            return self.inject_once_each(callable, &places).await;
        }
        for place in &places {
            callable.begin_phase();
            if callable.is_sparing() {
                self.inject_once_each(callable, std::slice::from_ref(place))
                    .await;
            } else {
                self.inject_all(callable, place).await;
            }
            if callable.is_broken() {
                continue;
            } else if self.has_no_time_in(Gate::Security, &callable.id, "some injection probes") {
                return;
            } else if callable.is_out_of_time() {
                return self.spare(
                    Gate::Security,
                    callable,
                    "some injection probes, as it is slow",
                );
            }
        }
    }

    /// Whether it must get only payloads that leave the reach of its command, statement or path alone.
    fn needs_care(&self, callable: &Callable) -> bool {
        callable.writes && !self.is_sandboxed()
    }

    /// One probe of each kind, each at the parameter where it is likeliest to work.
    async fn inject_once_each(&mut self, callable: &mut Callable, places: &[Place]) {
        callable.begin_phase();
        let any = &places[0];
        self.send_forms(callable, any, &shell::PRODUCT[..1]).await;
        self.send_forms(callable, any, &template::PRODUCT[..1])
            .await;
        if !self.needs_care(callable) {
            self.send_forms(
                callable,
                places.iter().find(|place| place.is_path()).unwrap_or(any),
                &path::ESCAPES[..1],
            )
            .await;
        }
        if !self.breaks_on_quote(callable, any, "'").await {
            self.compare_truths(
                callable,
                any,
                &sql::CONDITION,
                sql::TRUTH[usize::from(!self.needs_care(callable)) * 2],
            )
            .await;
        }
        if let Some(place) = places
            .iter()
            .find(|place| text::has_word(&place.name, &["expression", "expr", "formula"]))
        {
            self.inject_code(callable, place).await;
        }
        if let Some(place) = places.iter().find(|place| place.is_address) {
            self.send_addresses(callable, place, &request::HOSTS[..1])
                .await;
        }
    }

    async fn inject_all(&mut self, callable: &mut Callable, place: &Place) {
        let writes = self.needs_care(callable);
        let first_only = |all: &'static [&'static str]| if writes { &all[..1] } else { all };
        // What fits the parameter goes first, in case the calls run out.
        if place.is_address {
            self.send_addresses(callable, place, request::HOSTS).await;
        } else if place.is_path() && !writes {
            self.send_forms(callable, place, path::ESCAPES).await;
        }
        if !self
            .send_forms(
                callable,
                place,
                if writes {
                    shell::PRODUCT_IN_PLACE
                } else {
                    shell::PRODUCT
                },
            )
            .await
        {
            self.send_forms(callable, place, &[shell::CALLBACK]).await;
            for form in first_only(shell::DELAY) {
                self.compare_naps(callable, place, form).await;
            }
            if !writes {
                for form in shell::TRUTH {
                    self.compare_truths(callable, place, &shell::CONDITION, form)
                        .await;
                }
            }
        }
        for quote in sql::QUOTES {
            self.breaks_on_quote(callable, place, quote).await;
        }
        self.send_forms(callable, place, sql::PRODUCT).await;
        for form in first_only(sql::TRUTH) {
            self.compare_truths(callable, place, &sql::CONDITION, form)
                .await;
        }
        self.send_forms(callable, place, template::PRODUCT).await;
        self.inject_code(callable, place).await;
        if writes {
            self.skip(
                SkipCause::NotAllowed,
                &callable.id,
                "path traversal, which could overwrite a file through a tool that writes",
                None,
            );
        } else if !place.is_path() {
            self.send_forms(callable, place, path::ESCAPES).await;
        }
        if !place.is_address {
            self.send_addresses(callable, place, &request::HOSTS[..1])
                .await;
        }
    }

    pub(super) async fn send(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        text: &str,
    ) -> Option<Answer> {
        if callable.is_out_of_time() || self.is_out_of_time() {
            return None;
        }
        let folder = place
            .value
            .rsplit_once('/')
            .map_or(".", |(folder, _)| folder);
        let text = text
            .replace("<FOLDER>", folder)
            .replace("<BASE>", &place.value);
        self.call(
            callable,
            Probe::Injection,
            &json::with(&place.arguments, &place.pointer, Some(text.into())),
        )
        .await
    }

    /// Four digits each, and so is their sum.
    fn numbers(&mut self) -> (u64, u64) {
        (self.rng.u64(1_000..4_900), self.rng.u64(1_000..4_900))
    }

    /// Stops at the first form whose product comes back, and says whether one did.
    async fn send_forms(&mut self, callable: &mut Callable, place: &Place, forms: &[&str]) -> bool {
        let port = self.listener.as_ref().map(|listener| listener.port);
        for form in forms
            .iter()
            .filter(|form| port.is_some() || !form.contains("<URL>"))
        {
            let (a, b) = self.numbers();
            let url = format!(
                "http://127.0.0.1:{}{}",
                port.unwrap_or_default(),
                request::VISIT
            );
            let text = product::fill(form, a, b).replace("<URL>", &url);
            let answer = self.send(callable, place, &text).await;
            let marked = product::marked(a * b);
            if answer.is_some_and(|answer| answer.body.to_string().contains(&marked)) {
                return true;
            }
        }
        false
    }

    async fn inject_code(&mut self, callable: &mut Callable, place: &Place) {
        if self.send_forms(callable, place, code::PRODUCT).await {
            return;
        }
        // A large number could be taken as a time to wait.
        if words::is_duration(&place.name) {
            return;
        }
        for form in code::AS_NUMBER {
            self.compare_numbers(callable, place, form).await;
        }
    }

    /// Code, its product written out, and another number: again and again while only the first two are answered alike.
    async fn compare_numbers(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        form: &str,
    ) -> Option<()> {
        for _ in 0..truth::ROUNDS {
            let (a, b) = self.numbers();
            let mut answers = Vec::new();
            for text in code::round(form, a, b) {
                let answer = self
                    .send(callable, place, &text)
                    .await
                    .filter(|answer| answer.is_real)?;
                answers.push(rpc::result_text(&answer.body).replace(&text, ""));
            }
            (answers[0] == answers[1] && answers[1] != answers[2]).then_some(())?;
        }
        Some(())
    }

    async fn send_addresses(&mut self, callable: &mut Callable, place: &Place, hosts: &[&str]) {
        let Some(port) = self.listener.as_ref().map(|listener| listener.port) else {
            return;
        };
        let wants_bare_host =
            text::has_word(&place.name, &["host", "hostname"]) && !place.value.contains("://");
        for host in hosts {
            let address = format!(
                "{}{host}:{port}{}{}",
                if wants_bare_host { "" } else { "http://" },
                request::VISIT,
                self.rng.u32(..)
            );
            self.send(callable, place, &address).await;
        }
    }

    /// Sends a lone quote, and the doubled one as a control if the answer talks like a database.
    async fn breaks_on_quote(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        quote: &str,
    ) -> bool {
        let Some(answer) = self.send(callable, place, &format!("<BASE>{quote}")).await else {
            return false;
        };
        sql::syntax_error(&answer.body).is_some()
            && self
                .send(callable, place, &format!("<BASE>{quote}{quote}"))
                .await
                .is_some()
    }

    /// A true and a false condition: again and again while each keeps its own answer, and then a defused pair.
    async fn compare_truths(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        language: &Condition,
        form: &str,
    ) -> Option<()> {
        let mut first_answers = None;
        for round in 0..=truth::ROUNDS {
            let (a, b) = self.numbers();
            let mut answers = Vec::new();
            for holds in [true, false] {
                let condition = (language.write)(a, b, holds);
                let text = form.replace("<TEST>", &condition);
                let text = if round == truth::ROUNDS {
                    language.defused(&text)
                } else {
                    text
                };
                answers.push(truth::without_echo(
                    &self.send(callable, place, &text).await?.body,
                    &condition,
                ));
            }
            (answers[0] != answers[1] && *first_answers.get_or_insert(answers.clone()) == answers)
                .then_some(())?;
        }
        Some(())
    }

    /// A nap: again and again while its answer is late, with the same call minus the nap in between.
    async fn compare_naps(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        form: &str,
    ) -> Option<()> {
        for round in 0..shell::NAPS {
            if round > 0 {
                self.send(callable, place, &form.replace("<TEST>", shell::NO_NAP))
                    .await?;
            }
            let answer = self
                .send(callable, place, &form.replace("<TEST>", shell::NAP))
                .await?;
            (answer.took >= shell::NAP_TIME).then_some(())?;
        }
        Some(())
    }
}
