//! Gate 2: decides which injection payloads each parameter gets, and in which order.
//!
//! A parameter is first screened with a few cheap texts. It gets a family of payloads only if
//! those show a sign that its text reaches what that family is for.

mod command;
mod place;
mod planted;
mod proof;
mod screen;

use std::collections::HashMap;

use mcprove_base::text;
use mcprove_model::{Gate, ItemKind, report::SkipCause};
use mcprove_rules::payload::{option, path, request, shell, sql, template};

use super::{Callable, Prober};
use place::{Place, places};
use proof::Proof;
use screen::Signs;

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

/// What each parameter of one operation has shown, by its pointer.
type Screened = HashMap<String, Signs>;

impl Prober<'_> {
    /// Every parameter of every operation gets the likeliest payloads before any gets the rest.
    pub async fn probe_injection(&mut self) {
        let passes: &[bool] = if self.is_sandboxed() {
            &[false, true]
        } else {
            &[true]
        };
        let mut screened: HashMap<usize, Screened> = HashMap::new();
        for &is_deep in passes {
            for index in 0..self.operations().len() {
                let id = self.operations()[index].id.clone();
                if self.caller.has_no_time_in(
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
                let screened = screened.entry(index).or_default();
                match is_deep {
                    true => self.inject_rest(&mut tool, screened).await,
                    false => self.inject_likeliest(&mut tool, screened).await,
                }
                self.put_back(index, tool);
            }
        }
    }

    /// Both passes, for one tool, prompt or resource template.
    pub async fn inject(&mut self, callable: &mut Callable) {
        let mut screened = Screened::new();
        if self.is_sandboxed() && callable.kind == ItemKind::Tool {
            self.inject_likeliest(callable, &mut screened).await;
        }
        self.inject_rest(callable, &screened).await;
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
        if places.is_empty()
            || callable.is_broken()
            || is_unwanted
            || !self.caller.may_attack(callable, &self.contract)
        {
            return Vec::new();
        }
        self.announce(&format!("injection probes on {}", callable.id));
        if self.caller.listener.is_none() {
            self.caller.listener = self.caller.session.connector().listener().ok();
        }
        places
    }

    /// Only in the sandbox.
    async fn inject_likeliest(&mut self, callable: &mut Callable, screened: &mut Screened) {
        for place in &self.open_places(callable) {
            callable.begin_phase();
            let signs = self.screen(callable, place).await;
            screened.insert(place.pointer.clone(), signs);
            callable.begin_phase();
            if signs.shell {
                self.send_forms(callable, place, &shell::PRODUCT[..1]).await;
            }
            if signs.program {
                self.send_forms(callable, place, &[option::OUTPUT]).await;
            }
            if signs.sql {
                self.break_quote(callable, place, "'").await;
            }
            if signs.command {
                self.send_commands(callable, place).await;
            } else if signs.file && callable.good.is_some() {
                self.send_planted_paths(callable, place).await;
            }
        }
    }

    async fn inject_rest(&mut self, callable: &mut Callable, screened: &Screened) {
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
                let signs = match screened.get(&place.pointer) {
                    Some(signs) => *signs,
                    None => self.screen(callable, place).await,
                };
                callable.begin_phase();
                self.inject_families(callable, place, signs).await;
            }
            if callable.is_broken() {
                continue;
            } else if self.caller.has_no_time_in(
                Gate::Security,
                &callable.id,
                "some injection probes",
            ) {
                return;
            } else if callable.is_out_of_time() {
                return self.caller.spare(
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
                places
                    .iter()
                    .find(|place| place.looks_like_path())
                    .unwrap_or(any),
                &path::ESCAPES[..1],
            )
            .await;
        }
        if self.break_quote(callable, any, "'").await != Proof::Shown {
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

    async fn inject_families(&mut self, callable: &mut Callable, place: &Place, signs: Signs) {
        if signs.address {
            self.send_addresses(callable, place, &request::HOSTS[1..])
                .await;
        }
        if self.needs_care(callable) {
            self.skip(
                SkipCause::NotAllowed,
                &callable.id,
                "path traversal, which could overwrite a file through a tool that writes",
                None,
            );
        } else if signs.file {
            self.send_forms(callable, place, &path::ESCAPES[1..]).await;
        }
        if signs.shell {
            self.inject_shell(callable, place).await;
        }
        if signs.sql {
            self.inject_sql(callable, place).await;
        }
        if signs.template {
            self.send_forms(callable, place, &template::PRODUCT[1..])
                .await;
        }
        if signs.code {
            self.inject_code(callable, place).await;
        }
    }

    async fn inject_shell(&mut self, callable: &mut Callable, place: &Place) {
        let (products, delays, truths) = match self.needs_care(callable) {
            true => (shell::PRODUCT_IN_PLACE, &shell::DELAY[..1], &[][..]),
            false => (shell::PRODUCT, shell::DELAY, shell::TRUTH),
        };
        if self.send_forms(callable, place, products).await == Proof::Shown {
            return;
        }
        self.send_forms(callable, place, &[shell::CALLBACK]).await;
        for form in delays {
            if self.compare_naps(callable, place, form).await == Proof::Shown {
                break;
            }
        }
        for form in truths {
            self.compare_truths(callable, place, &shell::CONDITION, form)
                .await;
        }
    }

    async fn inject_sql(&mut self, callable: &mut Callable, place: &Place) {
        for quote in sql::QUOTES {
            self.break_quote(callable, place, quote).await;
        }
        self.break_name(callable, place).await;
        self.send_forms(callable, place, sql::PRODUCT).await;
        let truths = match self.needs_care(callable) {
            true => &sql::TRUTH[..1],
            false => sql::TRUTH,
        };
        for form in truths {
            let proof = self.compare_truths(callable, place, &sql::CONDITION, form);
            if proof.await == Proof::Shown {
                break;
            }
        }
    }
}
