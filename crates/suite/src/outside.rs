//! Checks that look beyond the answer: at files, or through a command of the user's.

use std::{collections::HashMap, path::Path, time::Duration};

use mcprove_base::{json, text};
use mcprove_doc::variables::Variables;
use mcprove_host::Host;
use mcprove_model::target::Launch;
use serde_json::json;

use crate::sequence::{
    action::Observed,
    expect::{Check, Expectation, FileCheck, Miss, unless},
};

pub struct Surroundings<'s> {
    /// Files are seen, and commands run, where the server is.
    host: &'s Host,
    /// Commands run in the folder of the test's file.
    folder: &'s Path,
    patience: Duration,
    /// The files of `file_unchanged`, as they were before the step.
    files_before: HashMap<String, Option<Vec<u8>>>,
}

impl<'s> Surroundings<'s> {
    pub fn new(host: &'s Host, folder: &'s Path) -> Self {
        Self {
            host,
            folder,
            patience: Duration::ZERO,
            files_before: HashMap::new(),
        }
    }

    /// Reads the files that a step expects to stay as they are.
    pub fn note_before(
        &mut self,
        expectations: &[Expectation],
        variables: &Variables,
        patience: Duration,
    ) {
        self.patience = patience;
        for expectation in expectations {
            if let Check::File(path, FileCheck::Unchanged) = &expectation.check {
                let path = variables.text(path);
                let before = self.host.read_file(path.as_ref()).ok();
                self.files_before.insert(path, before);
            }
        }
    }

    pub fn verify_file(&self, path: &str, check: &FileCheck, variables: &Variables) -> Vec<Miss> {
        let path = variables.text(path);
        let now = self.host.read_file(path.as_ref());
        let contents = now.as_ref().map(|bytes| String::from_utf8_lossy(bytes));
        let actual = || {
            contents.as_ref().map_or_else(
                |error| format!("it cannot be read: {error}"),
                |it| text::clip(it, 600),
            )
        };
        let holds = |part: &str, wanted| {
            contents
                .as_ref()
                .is_ok_and(|contents| contents.contains(&variables.text(part)) == wanted)
        };
        match check {
            FileCheck::Contains(part) => unless(
                holds(part, true),
                format!("{path} containing {}", text::quote(&variables.text(part))),
                actual,
            ),
            FileCheck::Lacks(part) => unless(
                holds(part, false),
                format!("{path} without {}", text::quote(&variables.text(part))),
                actual,
            ),
            FileCheck::Absent => unless(
                !self.host.has_file(path.as_ref()),
                format!("nothing at {path}"),
                || "it exists".into(),
            ),
            FileCheck::Unchanged => match self.files_before.get(&path).and_then(Option::as_ref) {
                Some(before) => unless(
                    now.as_ref().ok() == Some(before),
                    format!("{path} unchanged"),
                    actual,
                ),
                None => unless(false, format!("{path} unchanged"), || {
                    "it could not be read before the call".into()
                }),
            },
        }
    }

    fn launch_of(&self, words: &[String]) -> Launch {
        let mut words = words.iter().cloned();
        Launch {
            program: words.next().unwrap_or_default(),
            args: words.collect(),
            cwd: Some(self.folder.to_owned()),
            ..Launch::default()
        }
    }

    /// For a `run` step: its stdout, or how it failed. The outer error says why it did not run to its end.
    pub async fn run(
        &self,
        words: &[String],
        patience: Duration,
    ) -> Result<Result<String, String>, String> {
        Ok(self
            .host
            .run_beside(&self.launch_of(words), b"", patience)
            .await?
            .success())
    }

    /// The command gets the result as JSON on stdin, and passes by exiting with 0.
    pub async fn verify_command(
        &self,
        words: &[String],
        seen: &Observed,
        variables: &Variables,
    ) -> Vec<Miss> {
        let words: Vec<String> = words.iter().map(|word| variables.text(word)).collect();
        let expected = format!("`{}` to exit with 0", words.join(" "));
        let env = [(
            "MCPROVE_DURATION_MS".to_owned(),
            seen.took.as_millis().to_string(),
        )]
        .into();
        let launch = Launch {
            env,
            ..self.launch_of(&words)
        };
        let input = seen
            .rpc_error
            .as_ref()
            .map_or_else(|| seen.result.clone(), |error| json!({"error": error}));
        let input = json::pretty(&input) + "\n";
        let ran = self
            .host
            .run_beside(&launch, input.as_bytes(), self.patience)
            .await;
        match ran.and_then(|output| output.success()) {
            Ok(_) => Vec::new(),
            Err(why) => unless(false, expected, || why),
        }
    }
}
