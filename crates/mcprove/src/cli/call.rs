//! `call`: its flags as a request for the engine, and the answer as text.

use mcprove_base::{json, numbers, redact, text};
use mcprove_model::{Effect, rpc, target::is_url, traffic::Traffic};
use mcprove_report::terminal::{self, Page};
use mcprove_runner::engine::{Answer, Job, Product, Request, request::Call};
use mcprove_wire::RequestError;
use serde_json::Value;

use super::{
    Outcome, Usage,
    connection::{Connection, json_object},
    console,
    reporting::{Finished, SaveTranscript, Stdout},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove call add a=1 b=2 -- node server.js
  mcprove call search --args '{\"tags\": [\"new\"]}' http://localhost:3000/mcp")]
#[command(mut_args(super::help::everyday("args format verbose env header auth timeout")))]
pub struct Args {
    /// The tool's name
    tool: String,
    /// Arguments, typed as the tool's schema says; then the TARGET, unless it follows `--`
    #[arg(value_name = "KEY=VALUE")]
    words: Vec<String>,
    /// Arguments as a JSON object. KEY=VALUE adds to it
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    args: Option<Value>,
    /// `json` prints the whole result
    #[arg(long, value_enum, default_value_t, env = "MCPROVE_FORMAT")]
    format: Stdout,
    /// Also show notifications, effects in the sandbox, and the evidence of findings
    #[arg(long, short)]
    verbose: bool,
    /// Show nothing but the result
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    transcript: SaveTranscript,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(mut args: Args) -> Outcome {
    let config = args.connection.config()?;
    let is_target = |word: &mut String| {
        is_url(word) || (!word.contains('=') && !args.connection.names_a_server())
    };
    let target = args.words.pop_if(is_target);
    let mut job = Call {
        tool: args.tool.clone(),
        ..Call::default()
    };
    for word in &args.words {
        let (key, value) = word
            .split_once('=')
            .ok_or_else(|| Usage(format!("`{word}` is not KEY=VALUE")))?;
        job.typed.push((key.to_owned(), value.to_owned()));
    }
    if let Some(Value::Object(arguments)) = args.args.take() {
        job.arguments = arguments;
    }
    job.server = args.connection.server(target.as_deref(), &config)?;
    let mut request = Request::new(Job::Call(job), config.settings);
    request.save.transcript = args.transcript.save_transcript.clone();
    let mut finished = console::run(&request, args.quiet).await?;
    if let Some(unsaved) = finished.unsaved.take() {
        return Err(unsaved);
    }
    let Some(Product::Answer(answer)) = &finished.product else {
        return Ok(console::explain_failure(&finished.report));
    };
    let exact = |written: String| match &answer.unrounded {
        Some(frame) => numbers::unround(&written, frame),
        None => written,
    };
    match (args.format, &answer.result, answer.to_json()) {
        // It is then the structured content that is shown.
        (Stdout::Text, Ok(result), _) if json::items(&result["content"]).is_empty() => {
            console::out(&exact(shown(result)))?
        }
        (Stdout::Text, Ok(result), _) => console::out(&shown(result))?,
        (Stdout::Json, _, Some(whole)) => {
            let safe = json::map_strings(&whole, &redact::known);
            console::out(&exact(format!("{safe:#}\n")))?
        }
        _ => {}
    }
    match &answer.result {
        Err(error) => console::error(&error.to_string()),
        Ok(result) if result["isError"] == true && !args.quiet => {
            console::error("the tool reported an error (isError)")
        }
        Ok(_) => {}
    }
    if !args.quiet {
        console::note(&asides(answer, &finished, args.verbose));
    }
    Ok(finished.exit_code())
}

/// What is worth knowing besides the answer.
fn asides(answer: &Answer, finished: &Finished, verbose: bool) -> String {
    let view = console::view(verbose);
    let mut page = Page::new(&view);
    if let Some(hint) = &answer.hint
        && finished.exit_code() != 0
    {
        page.prose(7, "hint", hint);
    }
    let traffic = Traffic::of(&finished.transcript);
    for effect in traffic.exchanges.iter().flat_map(|call| &call.effects) {
        let explains_failure = matches!(
            effect,
            Effect::Connected { .. } | Effect::Exceeded { .. } | Effect::Refused { .. }
        );
        if verbose || (explains_failure && finished.exit_code() != 0) {
            page.prose(7, "effect", &redact::text(&format!("it {effect}")));
        }
    }
    if verbose {
        for note in traffic
            .frames
            .iter()
            .filter(|frame| frame.answers.is_none())
        {
            page.block(10, "received", &text::clip(&note.text, 400), 1);
        }
    }
    let is_unexplained = finished.report.findings.is_empty()
        && matches!(answer.result, Err(RequestError::Unanswered(_)));
    if is_unexplained && !answer.stderr.is_empty() {
        page.block(7, "stderr", &answer.stderr, 12);
    }
    terminal::findings(&mut page, &finished.report, &view);
    page.text
}

pub fn shown(result: &Value) -> String {
    let block = |block: &Value| match json::text(&block["type"]) {
        "text" => json::text(&block["text"]).to_owned(),
        "resource" if block["resource"]["text"].is_string() => {
            json::text(&block["resource"]["text"]).to_owned()
        }
        kind => {
            let about = [&block["uri"], &block["resource"]["uri"], &block["mimeType"]]
                .into_iter()
                .find_map(Value::as_str);
            format!("[{kind} {}]", about.unwrap_or_default())
        }
    };
    let blocks: Vec<String> = json::items(&result["content"]).iter().map(block).collect();
    let said = if blocks.is_empty() {
        rpc::result_text(result)
    } else {
        blocks.join("\n")
    };
    text::escape_block(&redact::known(
        said.replace("\r\n", "\n").trim_end_matches('\n'),
    )) + "\n"
}
