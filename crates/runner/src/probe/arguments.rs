//! Arguments from the generator and from values seen so far, for prompts, templates and fuzzing.

use mcprove_base::json;
use mcprove_model::{Effect, Probe, report::SkipCause, server::Service};
use mcprove_schema::generate::Style;
use serde_json::Value;

use super::{Answer, Callable, Prober};

const ROUNDS: usize = 6;

impl Prober<'_> {
    /// Arguments that fit the schema. Round 0 trusts the schema's own samples; later rounds use known values.
    pub fn arguments(&mut self, callable: &Callable, style: Style, round: usize) -> Option<Value> {
        let (settings, explorer) = (self.settings, &self.explorer);
        let hint = |name: &str, schema: &Value| {
            let known = || explorer.known_value(round.checked_sub(1)?, &callable.id, name, schema);
            settings.values.get(name).cloned().or_else(known)
        };
        let mut arguments = callable
            .generator
            .value(style, &mut self.rng, &hint)
            .filter(Value::is_object);
        for (name, value) in json::members(&settings.arguments[&callable.id]) {
            arguments.get_or_insert_default()[name] = value.clone();
        }
        arguments.or_else(|| {
            callable
                .generator
                .root()
                .is_null()
                .then(|| serde_json::json!({}))
        })
    }

    /// Makes a probe's call. The transcript says why, if there is no answer.
    pub async fn call(
        &mut self,
        callable: &mut Callable,
        probe: Probe,
        arguments: &Value,
    ) -> Option<Answer> {
        let arguments = self.with_new_markers(callable, probe, arguments);
        self.caller.call(callable, probe, &arguments).await.ok()
    }

    /// A tool that makes things would refuse each probe after the first for naming one that exists.
    fn with_new_markers(&mut self, callable: &Callable, probe: Probe, arguments: &Value) -> Value {
        let mut arguments = arguments.clone();
        if matches!(
            probe,
            Probe::Injection | Probe::Boundary | Probe::Invalid | Probe::Repeat
        ) {
            for pointer in &callable.fresh {
                let prepared = callable.full.pointer(pointer);
                if let Some(place) = arguments
                    .pointer_mut(pointer)
                    .filter(|it| it.is_string() && Some(&**it) == prepared)
                {
                    *place = self.explorer.with_new_markers(json::text(place)).into();
                }
            }
        }
        arguments
    }

    /// For a prompt, a resource or a template.
    pub async fn find_good(&mut self, callable: &mut Callable) {
        self.announce(&format!("calling {}", callable.id));
        callable.begin_phase();
        let (mut tried, mut was_cut_off) = (Vec::new(), false);
        for (round, style) in
            (0..ROUNDS).flat_map(|round| [(round, Style::Full), (round, Style::Minimal)])
        {
            if callable.good.is_some() || callable.is_out_of_time() {
                break;
            }
            let Some(arguments) = self
                .arguments(callable, style, round)
                .filter(|it| !tried.contains(it))
            else {
                continue;
            };
            if tried.is_empty() {
                callable.full = arguments.clone();
            }
            tried.push(arguments.clone());
            if let Some(answer) = self.call(callable, Probe::Valid, &arguments).await {
                was_cut_off |= answer.effects.iter().any(Effect::is_connection);
                callable.good = answer.is_real.then_some(arguments);
            }
        }
        if was_cut_off && callable.good.is_none() && !self.has_stand_in() {
            self.skip_for_want_of_network(&callable.id);
        }
    }

    pub fn skip_for_want_of_network(&self, subject: &str) {
        let refused = self
            .caller
            .session
            .connector()
            .host()
            .refused_since_launch();
        if let Some(service) = refused.iter().flatten().find_map(Service::wanted_by) {
            let reason = "it needs a database, which the sandbox does not have";
            let flag = format!("--service {service}");
            return self.skip(SkipCause::NoAnswer, subject, reason, Some(&flag));
        }
        self.skip(
            SkipCause::NoAnswer,
            subject,
            "it needs the network, which the sandbox does not have",
            Some("--openapi FILE, `upstream` stubs in a test, or --sandbox off to call the real service"),
        );
    }
}
