//! Sends payloads, and the controls that a verdict on them needs. The rules give the verdict.

use mcprove_base::{json, text};
use mcprove_model::{Probe, rpc};
use mcprove_rules::payload::{
    code, product, request, shell, sql,
    truth::{self, Condition},
};
use mcprove_schema::words;
use serde_json::Value;

use super::Place;
use crate::probe::{Answer, Callable, Prober};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Proof {
    /// The traffic now holds all that a rule needs.
    Shown,
    NotShown,
    /// A call was not made, or got no answer.
    Unanswered,
}

impl Prober<'_> {
    pub(super) async fn send(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        form: &str,
    ) -> Option<Answer> {
        let text = place.fill(form).into();
        self.send_at(callable, place, &place.pointer, text).await
    }

    pub(super) async fn send_at(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        pointer: &str,
        value: Value,
    ) -> Option<Answer> {
        if callable.is_out_of_time() || self.caller.is_out_of_time() {
            return None;
        }
        let arguments = json::with(&place.arguments, pointer, Some(value));
        self.call(callable, Probe::Injection, &arguments).await
    }

    /// Four digits each, and so is their sum.
    pub(super) fn numbers(&mut self) -> (u64, u64) {
        (self.rng.u64(1_000..4_900), self.rng.u64(1_000..4_900))
    }

    /// Stops at the first form whose product comes back.
    pub(super) async fn send_forms(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        forms: &[&str],
    ) -> Proof {
        let port = self.caller.listener.as_ref().map(|listener| listener.port);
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
            if answer.is_some_and(|answer| product::shows(&answer.body, &answer.effects, &marked)) {
                return Proof::Shown;
            }
        }
        Proof::NotShown
    }

    pub(super) async fn inject_code(&mut self, callable: &mut Callable, place: &Place) {
        let proof = self.send_forms(callable, place, code::PRODUCT).await;
        // A large number could be taken as a time to wait.
        if proof == Proof::Shown || words::is_duration(&place.name) {
            return;
        }
        for form in code::AS_NUMBER {
            self.compare_numbers(callable, place, form).await;
        }
    }

    /// Code, its product written out, and another number: again and again while only the first two
    /// are answered alike.
    async fn compare_numbers(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        form: &str,
    ) -> Proof {
        for _ in 0..truth::ROUNDS {
            let (a, b) = self.numbers();
            let mut answers = Vec::new();
            for text in code::round(form, a, b) {
                match self.send(callable, place, &text).await {
                    Some(answer) if answer.is_real => {
                        answers.push(rpc::result_text(&answer.body).replace(&text, ""));
                    }
                    Some(_) => return Proof::NotShown,
                    None => return Proof::Unanswered,
                }
            }
            if answers[0] != answers[1] || answers[1] == answers[2] {
                return Proof::NotShown;
            }
        }
        Proof::Shown
    }

    /// A new address on our listener, if there is one.
    pub(super) fn address_for(&mut self, place: &Place, host: &str) -> Option<String> {
        let port = self.caller.listener.as_ref()?.port;
        let wants_bare_host =
            text::has_word(&place.name, &["host", "hostname"]) && !place.value.contains("://");
        let scheme = if wants_bare_host { "" } else { "http://" };
        let number = self.rng.u32(..);
        Some(format!("{scheme}{host}:{port}{}{number}", request::VISIT))
    }

    pub(super) async fn send_addresses(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        hosts: &[&str],
    ) {
        for host in hosts {
            if let Some(address) = self.address_for(place, host) {
                self.send(callable, place, &address).await;
            }
        }
    }

    pub(super) async fn break_quote(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        quote: &str,
    ) -> Proof {
        self.break_statement(callable, place, quote, &quote.repeat(2))
            .await
    }

    /// For a name that stands in a statement without quotes.
    pub(super) async fn break_name(&mut self, callable: &mut Callable, place: &Place) -> Proof {
        self.break_statement(callable, place, sql::NO_COMMENT, sql::COMMENT)
            .await
    }

    /// Sends an ending that breaks SQL, and one that does not if the answer talks like a database.
    async fn break_statement(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        breaking: &str,
        control: &str,
    ) -> Proof {
        for (ending, should_break) in [(breaking, true), (control, false)] {
            let Some(answer) = self.send(callable, place, &format!("<BASE>{ending}")).await else {
                return Proof::Unanswered;
            };
            if sql::syntax_error(&answer.body).is_some() != should_break {
                return Proof::NotShown;
            }
        }
        Proof::Shown
    }

    /// A true and a false condition: again and again while each keeps its own answer, and then a
    /// defused pair.
    pub(super) async fn compare_truths(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        language: &Condition,
        form: &str,
    ) -> Proof {
        let mut first_answers = None;
        for round in 0..=truth::ROUNDS {
            let is_control = round == truth::ROUNDS;
            let (a, b) = self.numbers();
            let mut answers = Vec::new();
            for holds in [true, false] {
                let condition = (language.write)(a, b, holds);
                let mut text = form.replace("<TEST>", &condition);
                if is_control {
                    text = language.defused(&text);
                }
                let Some(answer) = self.send(callable, place, &text).await else {
                    return Proof::Unanswered;
                };
                answers.push(truth::without_echo(&answer.body, &condition));
            }
            let are_alike = answers[0] == answers[1];
            let is_as_expected = match is_control {
                true => are_alike,
                false => !are_alike && *first_answers.get_or_insert(answers.clone()) == answers,
            };
            if !is_as_expected {
                return Proof::NotShown;
            }
        }
        Proof::Shown
    }

    /// A nap: again and again while its answer is late, with the same call minus the nap in between.
    pub(super) async fn compare_naps(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        form: &str,
    ) -> Proof {
        for call in 0..2 * shell::NAPS - 1 {
            let is_nap = call % 2 == 0;
            let test = if is_nap { shell::NAP } else { shell::NO_NAP };
            match self
                .send(callable, place, &form.replace("<TEST>", test))
                .await
            {
                Some(answer) if is_nap && answer.took < shell::NAP_TIME => return Proof::NotShown,
                Some(_) => {}
                None => return Proof::Unanswered,
            }
        }
        Proof::Shown
    }
}
