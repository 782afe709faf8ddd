//! What a line of the shell asks for.

use mcprove_base::text;
use mcprove_model::{rpc, target::split_command};
use mcprove_suite::sequence::action::Action;
use serde_json::{Value, json};

use crate::cli::connection::json_object;

/// The name, the arguments and the use of each. They begin with a slash, so that no tool's name is taken.
pub const COMMANDS: [(&str, &str, &str); 12] = [
    (
        "/list",
        "[NAME]",
        "Show what the server offers, or one thing in full",
    ),
    ("/read", "URI", "Read a resource"),
    ("/prompt", "NAME [KEY=VALUE…]", "Get a prompt"),
    ("/subscribe", "URI", "Be told when a resource changes"),
    ("/unsubscribe", "URI", "Stop that"),
    ("/level", "LEVEL", "Be sent log messages from this level up"),
    ("/request", "METHOD [JSON]", "Send any request"),
    ("/restart", "", "Start the server again, on the same state"),
    ("/save", "FILE [NAME]", "Write what has been done as a test"),
    (
        "/forget",
        "",
        "Leave what has been done so far out of that test",
    ),
    ("/help", "", "Show this"),
    ("/exit", "", "Leave, as Ctrl-D does"),
];

pub enum Line {
    Empty,
    /// The pairs have no types yet.
    Call {
        tool: String,
        args: Value,
        pairs: Vec<(String, String)>,
    },
    Step(Action),
    List(Option<String>),
    Restart,
    Save {
        file: String,
        name: Option<String>,
    },
    Forget,
    Help,
    Exit,
}

impl Line {
    pub fn parse(line: &str) -> Result<Self, String> {
        let (first, rest) = first_word(line);
        if first.is_empty() || first.starts_with('#') {
            return Ok(Self::Empty);
        }
        if !first.starts_with('/') {
            let (args, pairs) = if rest.starts_with('{') {
                (json_object(rest)?, Vec::new())
            } else {
                (json!({}), pairs(&split_command(rest)?)?)
            };
            return Ok(Self::Call {
                tool: first.to_owned(),
                args,
                pairs,
            });
        }
        if let ("/request", (method, params)) = (first, first_word(rest))
            && !method.is_empty()
        {
            let params = if params.is_empty() {
                json!({})
            } else {
                json_object(params)?
            };
            return Ok(Self::Step(Action::Request {
                method: method.to_owned(),
                params,
            }));
        }
        Ok(match (first, &split_command(rest)?[..]) {
            ("/list", []) => Self::List(None),
            ("/list", [name]) => Self::List(Some(name.clone())),
            ("/read", [uri]) => Self::Step(Action::Read(uri.clone())),
            ("/prompt", [name, words @ ..]) => Self::Step(Action::GetPrompt {
                name: name.clone(),
                args: pairs(words)?.into_iter().collect(),
            }),
            ("/subscribe", [uri]) => Self::Step(Action::Subscribe(uri.clone())),
            ("/unsubscribe", [uri]) => Self::Step(Action::Unsubscribe(uri.clone())),
            ("/level", [level]) => Self::Step(Action::SetLevel(rpc::parse_log_level(level)?)),
            ("/restart", []) => Self::Restart,
            ("/save", [file, name @ ..]) => Self::Save {
                file: file.clone(),
                name: (!name.is_empty()).then(|| name.join(" ")),
            },
            ("/forget", []) => Self::Forget,
            ("/help", _) => Self::Help,
            ("/exit" | "/quit", []) => Self::Exit,
            _ => {
                return Err(match COMMANDS.iter().find(|(name, ..)| *name == first) {
                    Some((name, takes, _)) => format!("usage: {name} {takes}"),
                    None => format!(
                        "there is no command `{first}`{}",
                        text::did_you_mean(first, COMMANDS.map(|(name, ..)| name))
                    ),
                });
            }
        })
    }
}

fn first_word(line: &str) -> (&str, &str) {
    let (first, rest) = line
        .trim()
        .split_once(char::is_whitespace)
        .unwrap_or((line.trim(), ""));
    (first, rest.trim())
}

fn pairs(words: &[String]) -> Result<Vec<(String, String)>, String> {
    let pair = |word: &String| {
        let (key, value) = word
            .split_once('=')
            .ok_or_else(|| format!("`{word}` is not KEY=VALUE; quote a value that has spaces"))?;
        Ok((key.to_owned(), value.to_owned()))
    };
    words.iter().map(pair).collect()
}

pub fn help() -> String {
    let calls = [
        (
            "TOOL",
            "[KEY=VALUE…]",
            "Call a tool. Tab completes names and parameters",
        ),
        ("TOOL", "{JSON}", "The same, with the arguments as JSON"),
    ];
    let row = |(name, takes, does): &(&str, &str, &str)| {
        format!("  {:28}{does}\n", format!("{name} {takes}"))
    };
    calls.iter().chain(&COMMANDS).map(row).collect()
}
