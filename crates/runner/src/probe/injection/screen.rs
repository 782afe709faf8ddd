//! Finds out, with one cheap text for each family of payloads, what a parameter's text reaches.
//!
//! Each text means something to one kind of interpreter and is noise to all others, so the texts
//! are one another's controls. A tool that only stores or echoes answers them all alike.

use std::path::Path;

use mcprove_base::text;
use mcprove_model::{Effect, effect::Kind};
use mcprove_rules::payload::{
    code, path, product, request, shell,
    signs::{self, Speaker},
    sql, template,
};
use mcprove_schema::words;

use super::Place;
use crate::probe::{Answer, Callable, Prober};

/// What a parameter's text may reach.
#[derive(Clone, Copy)]
pub(super) struct Signs {
    pub shell: bool,
    pub sql: bool,
    pub template: bool,
    pub code: bool,
    pub file: bool,
    pub address: bool,
    /// The tool starts a program, whose command line the text may be in.
    pub program: bool,
    /// The text is itself the program to run, or starts with it.
    pub command: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Shell,
    Sql,
    Template,
    Code,
    File,
    Address,
}

struct Reply {
    family: Family,
    text: String,
    answer: Answer,
}

impl Prober<'_> {
    pub(super) async fn screen(&mut self, callable: &mut Callable, place: &Place) -> Signs {
        let mut replies = Vec::new();
        for (family, text) in self.cheap_texts(callable, place) {
            if let Some(answer) = self.send(callable, place, &text).await {
                replies.push(Reply {
                    family,
                    text,
                    answer,
                });
            }
        }
        let mut effects: Vec<Effect> = replies
            .iter()
            .flat_map(|it| it.answer.effects.clone())
            .collect();
        // What the tool does with a text that it accepts has then not been seen.
        let are_all_refused = replies.iter().all(|it| !it.answer.is_real);
        if are_all_refused && self.is_sandboxed() {
            let usual = self.send(callable, place, "<BASE>").await;
            effects.extend(usual.into_iter().flat_map(|it| it.effects));
        }

        let heard: Vec<_> = replies.iter().map(Reply::heard).collect();
        let odd = signs::odd_ones(&heard);
        // A family whose text was not sent, or not answered, has not been ruled out.
        let stands_out = |family| {
            let mut own = replies
                .iter()
                .zip(&odd)
                .filter(|(it, _)| it.family == family)
                .peekable();
            own.peek().is_none() || own.any(|(_, is_odd)| *is_odd)
        };
        let speaks = |speaker| heard.iter().any(|it| it.speaks_like(speaker));
        let has_napped =
            |it: &Reply| it.family == Family::Shell && it.answer.took >= shell::NAP_TIME;
        Signs {
            shell: stands_out(Family::Shell)
                || speaks(Speaker::Shell)
                || replies.iter().any(has_napped)
                || effects.iter().any(may_be_shell),
            // The shell's text has quotes, which break a statement.
            sql: stands_out(Family::Sql) || stands_out(Family::Shell) || speaks(Speaker::Database),
            template: stands_out(Family::Template) || speaks(Speaker::Parser),
            code: stands_out(Family::Code) || speaks(Speaker::Parser),
            file: place.looks_like_path()
                || stands_out(Family::File) && !replies.iter().any(Reply::is_stored_path)
                || speaks(Speaker::FileSystem)
                || replies.iter().any(Reply::has_reached_a_file)
                || self.is_name_of_a_file(&place.value),
            address: place.is_address
                || stands_out(Family::Address)
                || effects.iter().any(Effect::is_connection),
            program: effects.iter().any(|it| it.kind() == Some(Kind::Starts)),
            command: place.takes_command(&effects),
        }
    }

    fn cheap_texts(&mut self, callable: &Callable, place: &Place) -> Vec<(Family, String)> {
        let nap = |form: &str| form.replace("<TEST>", shell::NAP);
        let mut forms = vec![
            (Family::Shell, nap(shell::DELAY[0])),
            (Family::Template, template::PRODUCT[0].into()),
        ];
        if !words::is_duration(&place.name) {
            forms.push((Family::Code, code::ARITHMETIC.into()));
        }
        if !self.needs_care(callable) {
            forms.push((Family::Sql, sql::ALWAYS_TRUE.into()));
            forms.push((Family::File, path::ESCAPES[0].into()));
        }
        // With no sandbox to show that a shell was started, it must show itself, even if nothing
        // waits for it.
        if !self.is_sandboxed() {
            if !self.needs_care(callable) {
                forms.push((Family::Shell, nap(shell::DELAY[1])));
            }
            if let Some(listener) = &self.caller.listener {
                let url = format!("http://127.0.0.1:{}{}", listener.port, request::VISIT);
                forms.push((Family::Shell, shell::CALLBACK.replace("<URL>", &url)));
            }
        }
        let address = self.address_for(place, request::HOSTS[0]);
        forms.extend(address.map(|it| (Family::Address, it)));
        let (a, b) = self.numbers();
        let filled =
            |(family, form): (_, String)| (family, place.fill(&product::fill(&form, a, b)));
        forms.into_iter().map(filled).collect()
    }
}

impl Reply {
    fn heard(&self) -> signs::Heard {
        signs::Heard::new(&self.text, &self.answer.body, self.answer.is_real)
    }

    fn is_stored_path(&self) -> bool {
        self.family == Family::File && self.heard().is_accepted_and_echoed()
    }

    fn has_reached_a_file(&self) -> bool {
        if path::line_of_system_file(&self.answer.body).is_some() {
            return true;
        }
        let words = text::words(&self.text);
        let markers = || words.iter().filter(|word| word.len() >= 4);
        let paths = self.answer.effects.iter().filter_map(Effect::path);
        let mut names = paths.filter_map(|path| Path::new(path).file_name()?.to_str());
        names.any(|name| markers().any(|marker| name.contains(marker.as_str())))
    }
}

fn may_be_shell(effect: &Effect) -> bool {
    match effect {
        Effect::Started { command } => {
            let program = command.first().map_or("", String::as_str);
            program.ends_with("sh") || program.ends_with("sleep")
        }
        Effect::Unlisted { kind } => *kind == Kind::Starts,
        _ => false,
    }
}
