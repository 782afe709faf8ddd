//! In the sandbox: tries to get past the allow-list of a tool that runs commands.

use mcprove_base::text;
use mcprove_model::Effect;
use mcprove_rules::payload::{command, product};
use serde_json::Value;

use super::Place;
use crate::probe::{Answer, Callable, Prober};

impl Place {
    /// Whether its first word was seen to run as a program, or its name says that it would.
    pub(super) fn takes_command(&self, effects: &[Effect]) -> bool {
        let first_word = self.value.split_whitespace().next();
        let is_run = |effect: &Effect| {
            let Effect::Started { command } = effect else {
                return false;
            };
            let line = match command.as_slice() {
                [_shell, flag, line, ..] if flag == "-c" => line,
                [program, ..] => program,
                [] => return false,
            };
            let program = line.split_whitespace().next().unwrap_or_default();
            program.rsplit('/').next() == first_word
        };
        let is_first = self.list().is_none() || self.pointer.ends_with("/0");
        let is_named = text::has_word(&self.name, &["command", "cmd", "argv"]);
        is_first && (is_named || effects.iter().any(is_run))
    }
}

impl Prober<'_> {
    pub(super) async fn send_commands(&mut self, callable: &mut Callable, place: &Place) {
        let (a, b) = self.numbers();
        let unlisted = product::fill(command::ALONE, a, b);
        let answer = self.send_command(callable, place, &unlisted).await;
        // A tool that runs anything has no list to get past.
        if answer.is_none_or(|it| it.is_real) {
            return;
        }
        let Some(allowed) = self.allowed_command(callable, place).await else {
            return;
        };
        let folders = self.caller.session.connector().host().folders().to_vec();
        let chained = command::chained().map(|form| product::fill(&form, a, b));
        for ending in chained.chain(command::redirections(&folders)) {
            callable.begin_phase();
            self.send_command(callable, place, &format!("{allowed} {ending}"))
                .await;
        }
    }

    async fn allowed_command(&mut self, callable: &mut Callable, place: &Place) -> Option<String> {
        for line in command::OFTEN_ALLOWED
            .into_iter()
            .chain([place.value.as_str()])
        {
            if self.send_command(callable, place, line).await?.is_real {
                return Some(line.to_owned());
            }
        }
        None
    }

    /// As one text or as a list of words, whichever the tool takes.
    async fn send_command(
        &mut self,
        callable: &mut Callable,
        place: &Place,
        line: &str,
    ) -> Option<Answer> {
        let takes_lines = callable.good.is_some() && place.value.contains(' ');
        let (pointer, value) = match place.list() {
            Some(list) if !takes_lines => (list, line.split(' ').collect::<Value>()),
            _ => (place.pointer.as_str(), line.into()),
        };
        self.send_at(callable, place, pointer, value).await
    }
}
