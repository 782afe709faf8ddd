//! `shell`: calls a server by hand, on one connection.

mod completion;
mod editor;
mod line;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use editor::Editor;
use line::Line;
use mcprove_base::{files, json, redact, text};
use mcprove_model::{ItemKind, Recorder, report::Verdict, rpc};
use mcprove_report::terminal::{Page, View, safe};
use mcprove_runner::by_hand::Conversation;
use mcprove_suite::sequence::action::Action;
use mcprove_wire::{Client, ConnectError, Connector};
use rustyline::error::ReadlineError;

use super::{Outcome, call, connection::Connection, console, list, signals};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove shell -- node server.js
  mcprove shell --start 'npm start' 'http://127.0.0.1:{{port}}/mcp'")]
#[command(mut_args(super::help::everyday("env header auth fixture sandbox")))]
pub struct Args {
    /// A URL, a target in mcprove.yaml, or FILE#NAME in a client's configuration
    target: Option<String>,
    /// Keep the history of lines in this file
    #[arg(long, value_name = "FILE", env = "MCPROVE_HISTORY")]
    history: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

struct Shell {
    conversation: Conversation,
    client: Arc<Client>,
    editor: Editor,
    /// How many of the connection's notifications have been shown.
    shown: usize,
    /// Files that `/save` has written, and so may replace.
    saved: Vec<String>,
}

pub async fn run(args: Args) -> Outcome {
    let config = args.connection.config()?;
    let server = args.connection.server(args.target.as_deref(), &config)?;
    let editor = Editor::start(args.history)?;
    let (interrupted, mut terminated) = (signals::interruption(), pin!(signals::termination()));
    let mut conversation = Conversation::new(Connector::new(
        &server,
        config.settings.wire,
        Recorder::default(),
    )?);
    let connected = tokio::select! {
        connected = conversation.client() => connected.map_err(with_log),
        () = interrupted => Err("interrupted".into()),
    };
    let client = match connected {
        Ok(client) => client,
        Err(why) => {
            console::error(&why);
            return Ok(Verdict::Untested.exit_code());
        }
    };
    let is_typed = io::stdin().is_terminal();
    if is_typed {
        console::note(&format!(
            "{}. Tab completes, /help lists the commands.\n",
            list::headline(&conversation.contract)
        ));
    }
    let mut shell = Shell {
        conversation,
        client,
        editor,
        shown: 0,
        saved: Vec::new(),
    };
    let mut has_failed = false;
    while let Some(typed) = shell.read_line(terminated.as_mut()).await? {
        let done = match Line::parse(&typed) {
            Ok(Line::Exit) => break,
            Ok(line) => tokio::select! {
                done = shell.obey(line) => done,
                () = signals::ctrl_c() => Err("interrupted".into()),
                () = &mut terminated => break,
            },
            Err(why) => Err(why),
        };
        if let Err(why) = done {
            console::error(&why);
            has_failed = true;
        }
    }
    shell.conversation.end().await;
    // A person has seen each failure, and a script has not.
    Ok(u8::from(has_failed && !is_typed))
}

fn with_log(error: ConnectError) -> String {
    format!("{error}\n{}", error.stderr).trim().to_owned()
}

impl Shell {
    /// Shows notifications meanwhile. None at the end of input.
    async fn read_line(
        &mut self,
        mut terminated: Pin<&mut impl Future>,
    ) -> io::Result<Option<String>> {
        let mut typed = self.editor.ask(&self.conversation.contract);
        let mut interrupted = pin!(signals::ctrl_c());
        let mut is_open = self.client.is_open();
        loop {
            tokio::select! {
                typed = &mut typed => return match typed {
                    Ok(Ok(line)) => Ok(Some(line)),
                    Ok(Err(ReadlineError::Interrupted)) => Ok(Some(String::new())),
                    Ok(Err(ReadlineError::Eof)) | Err(_) => Ok(None),
                    Ok(Err(error)) => Err(io::Error::other(format!("cannot read a line: {error}"))),
                },
                () = news(&self.client, self.shown), if is_open => {
                    is_open = self.client.is_open();
                    let mut news = self.take_notifications().await;
                    if !is_open {
                        news += "The server has gone. The next line connects again.\n";
                    }
                    self.editor.aside(news);
                }
                // On a terminal the editor gets this instead.
                _ = &mut interrupted, if !io::stdin().is_terminal() => return Ok(None),
                _ = &mut terminated => break,
            }
        }
        self.editor.interrupt(typed).await;
        Ok(None)
    }

    /// Those that have not been shown yet, a line each.
    async fn take_notifications(&mut self) -> String {
        let notes = self.client.notifications(self.shown);
        self.shown += notes.len();
        if notes
            .iter()
            .any(|note| json::text(&note["method"]).ends_with("/list_changed"))
        {
            self.conversation.contract = self.client.contract().await.0;
        }
        notes
            .iter()
            .filter(|note| note["method"] != rpc::ACKNOWLEDGED)
            .map(|note| notification(note))
            .collect()
    }

    /// The error is for the user to read.
    async fn obey(&mut self, line: Line) -> Result<(), String> {
        let said = match line {
            Line::Empty | Line::Exit => String::new(),
            Line::Help => line::help(),
            Line::List(name) => self.list(name.as_deref())?,
            Line::Call { tool, args, pairs } => {
                self.perform(self.conversation.call_of(&tool, args, &pairs)?)
                    .await?
            }
            Line::Step(action) => self.perform(action).await?,
            Line::Restart => {
                (self.client, self.shown) =
                    (self.conversation.restart().await.map_err(with_log)?, 0);
                list::headline(&self.conversation.contract) + "\n"
            }
            Line::Save { file, name } => self.save(file, name)?,
            Line::Forget => {
                self.conversation.forget_steps();
                String::new()
            }
        };
        console::out(&said).map_err(|error| error.to_string())
    }

    async fn perform(&mut self, action: Action) -> Result<String, String> {
        let client = self.conversation.client().await.map_err(with_log)?;
        if client.conn() != self.client.conn() {
            (self.client, self.shown) = (client.clone(), 0);
        }
        let outcome = {
            let mut performing = pin!(self.conversation.perform(&client, action.clone()));
            // Changed lists are left for the prompt, as the conversation is busy.
            let mut shown = self.shown;
            loop {
                let outcome = tokio::select! {
                    outcome = &mut performing => Some(outcome),
                    () = news(&client, shown), if client.is_open() => None,
                };
                for note in client.notifications(shown) {
                    shown += 1;
                    if note["method"] != rpc::ACKNOWLEDGED {
                        console::note(&notification(&note));
                    }
                }
                if let Some(outcome) = outcome {
                    break outcome;
                }
            }
        };
        self.take_notifications().await;
        let hint = self
            .conversation
            .hint(&action)
            .map(|hint| format!("\nhint: {hint}"))
            .unwrap_or_default();
        let seen = outcome.map_err(|error| {
            format!("{error}\n{}", text::last_lines(&client.stderr(), 12))
                .trim()
                .to_owned()
        })?;
        let said = match action {
            Action::Call { .. } => call::shown(&seen.result),
            Action::Read(_) | Action::GetPrompt { .. } => {
                text::escape_block(&redact::known(seen.text.trim_end())) + "\n"
            }
            Action::Request { .. } => {
                text::escape_block(&redact::known(&json::pretty(&seen.result))) + "\n"
            }
            _ => String::new(),
        };
        match &seen.rpc_error {
            Some(error) => Err(format!(
                "JSON-RPC error {}{hint}",
                rpc::describe_error(error)
            )),
            None if seen.is_error() => Err(format!("{}{hint}", said.trim_end())),
            None => Ok(said),
        }
    }

    fn list(&self, name: Option<&str>) -> Result<String, String> {
        let (contract, view) = (&self.conversation.contract, console::view(false));
        let Some(name) = name else {
            return Ok(list::overview(contract, &view));
        };
        let mut page = Page::new(&view);
        for kind in ItemKind::ALL {
            if let Some(item) = contract.find(kind, name) {
                list::item(
                    &mut page,
                    kind,
                    item,
                    &View {
                        verbose: true,
                        ..view
                    },
                );
            }
        }
        if page.text.is_empty() {
            let names = ItemKind::ALL
                .into_iter()
                .flat_map(|kind| contract.ids(kind));
            return Err(format!(
                "the server lists no `{name}`{}",
                text::did_you_mean(name, names)
            ));
        }
        Ok(page.text)
    }

    fn save(&mut self, file: String, name: Option<String>) -> Result<String, String> {
        let (path, steps) = (Path::new(&file), self.conversation.steps_taken());
        if steps == 0 {
            return Err("nothing has been done yet".into());
        } else if path.exists() && !self.saved.contains(&file) {
            return Err(format!("{file} exists already; name another file"));
        }
        let name = name.unwrap_or(
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
        );
        files::write_atomic(path, &self.conversation.as_test(&name))
            .map_err(|error| error.to_string())?;
        let said = format!(
            "Wrote a test of {}. Run it with: mcprove test {}\n",
            text::count(steps, "step"),
            text::shell_word(&file)
        );
        self.saved.push(file);
        Ok(said)
    }
}

/// Ends when there are more than `shown` notifications, or the connection closes.
async fn news(client: &Client, shown: usize) {
    while client.is_open() && client.notification_count() <= shown {
        client
            .await_notifications(shown, Duration::from_secs(1), |new| !new.is_empty())
            .await;
    }
}

fn notification(note: &serde_json::Value) -> String {
    let method = json::text(&note["method"]).trim_start_matches("notifications/");
    let params = json::with(&note["params"], "/_meta", None);
    let details = if json::members(&params).next().is_some() {
        params.to_string()
    } else {
        String::new()
    };
    format!(
        "< {}\n",
        text::clip(&safe(&format!("{method} {details}")), 400)
    )
}
