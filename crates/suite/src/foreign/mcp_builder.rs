//! The XML of Anthropic's `mcp-builder` skill: questions, each with the exact answer.

use std::{path::Path, sync::Arc};

use mcprove_base::Limits;
use mcprove_doc::{Parsed, Position, Problem, Source};
use quick_xml::{Reader, escape::unescape, events::Event};

use super::{agent_step, name_from, with_distinct_names};
use crate::{
    Test,
    agent::{Manner, checks::Demand},
};

/// Its answers are compared exactly, so the model must be told their form.
const ROLE: &str = "You are an assistant with tools. Use them to answer the user's question. End your reply with the \
    answer between <response> and </response>, and put nothing else there: only the number, the id, or the exact name \
    or text that was asked for. If you cannot find it, end with <response>NOT_FOUND</response>.";
/// Its questions are meant to take dozens.
const MOST_CALLS: usize = 100;

pub fn is_xml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("xml"))
}

/// For a file in a suite's folder, where XML is as likely to be a report or data.
pub fn holds_evals(path: &Path, limits: &Limits) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_xml(path)
        && Source::read(path, limits)
            .map_or(name.contains("eval"), |it| it.text.contains("<qa_pair"))
}

struct Pair {
    at: Position,
    question: Option<String>,
    answer: Option<String>,
}

pub fn read(source: &Arc<Source>) -> Parsed<Vec<Test>> {
    let test = |Pair {
                    at,
                    question,
                    answer,
                }| {
        let part = |text: Option<String>, name: &str| {
            let text = text.map(|it| it.replace("\r\n", "\n").trim().to_owned());
            text.filter(|it| !it.is_empty()).ok_or_else(|| Problem {
                at,
                message: format!("this <qa_pair> has no <{name}>, or an empty one"),
            })
        };
        let (question, answer) = (part(question, "question")?, part(answer, "answer")?);
        let step = agent_step(at, &question, "answer", Demand::Response(answer).into());
        Ok(Test {
            manner: Manner {
                role: Some(ROLE.to_owned()),
                most_calls: Some(MOST_CALLS),
                restraint: None,
            },
            ..Test::of_steps(source, at, name_from(&question), vec![step])
        })
    };
    let tests = pairs(source)?.into_iter().map(test);
    let tests = tests.collect::<Parsed<Vec<_>>>()?;
    if tests.is_empty() {
        return Err(Problem {
            at: Position::START,
            message: "there is no <qa_pair> here; evals in XML are those of mcp-builder, \
                      each with a <question> and an <answer>"
                .into(),
        });
    }
    Ok(with_distinct_names(tests))
}

fn pairs(source: &Source) -> Parsed<Vec<Pair>> {
    let place = |offset: u64| source.position_of(source.text.floor_char_boundary(offset as usize));
    let invalid = |offset, why: String| Problem {
        at: place(offset),
        message: format!("not valid XML: {why}"),
    };
    let mut reader = Reader::from_str(&source.text);
    let (mut pairs, mut open) = (Vec::<Pair>::new(), Vec::<String>::new());
    loop {
        let offset = reader.buffer_position();
        let event = reader.read_event();
        let text = match event.map_err(|it| invalid(reader.error_position(), it.to_string()))? {
            Event::Start(element) => {
                open.push(String::from_utf8_lossy(element.name().as_ref()).into_owned());
                if element.name().as_ref() == b"qa_pair" {
                    pairs.push(Pair {
                        at: place(offset),
                        question: None,
                        answer: None,
                    });
                }
                continue;
            }
            Event::End(_) => {
                open.pop();
                continue;
            }
            Event::Eof => {
                return match open.last() {
                    Some(name) => Err(invalid(offset, format!("<{name}> is never closed"))),
                    None => Ok(pairs),
                };
            }
            Event::Text(text) => String::from_utf8_lossy(&text).into_owned(),
            Event::CData(text) => String::from_utf8_lossy(&text).into_owned(),
            Event::GeneralRef(name) => unescape(&format!("&{};", String::from_utf8_lossy(&name)))
                .map_err(|error| invalid(offset, error.to_string()))?
                .into_owned(),
            _ => continue,
        };
        let mut inside = open.iter().skip_while(|it| *it != "qa_pair");
        let part = match (inside.nth(1).map(String::as_str), pairs.last_mut()) {
            (Some("question"), Some(pair)) => &mut pair.question,
            (Some("answer"), Some(pair)) => &mut pair.answer,
            _ => continue,
        };
        part.get_or_insert_default().push_str(&text);
    }
}
