//! `compare`: its flags, as a request for the engine.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_base::text::parse_duration;
use mcprove_model::{ServerSpec, target::split_command};
use mcprove_runner::{
    Glob,
    config::Config,
    engine::{
        Job, Target,
        request::{Base, Compare},
    },
};
use mcprove_suite::Plan;

use super::{
    Outcome, Usage,
    connection::{self, Calls, Connection, sandbox_by_default},
    llm::LlmFlags,
    reporting::{Reporting, SaveTranscript},
    test::USUAL_FOLDERS,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove compare --base-ref origin/main -- python server.py
  mcprove compare --base-ref origin/main --base-build 'npm run build' -- node dist/index.js
  mcprove compare --base 'npx -y my-server@1.4.0' --report changes.md -- node server.js")]
#[command(mut_arg("sandbox", sandbox_by_default))]
#[command(mut_args(super::help::everyday(
    "base base-ref base-build suite budget env report verbose"
)))]
#[command(group = clap::ArgGroup::new("earlier").required(true).args(["base", "base_ref"]))]
pub struct Args {
    /// The new version: a URL, a target in mcprove.yaml, or FILE#NAME in a client's configuration
    target: Option<String>,
    /// The earlier version: a command, a URL or a target in mcprove.yaml
    #[arg(long, value_name = "COMMAND|URL")]
    base: Option<String>,
    /// The earlier version: the same command, in a checkout of this Git ref
    #[arg(long, value_name = "REF")]
    base_ref: Option<String>,
    /// A shell command that builds that checkout
    #[arg(long, value_name = "COMMAND", conflicts_with = "base")]
    base_build: Option<String>,
    /// Tests whose calls are compared too [default: mcp-tests or evals, if there is one]
    #[arg(long, value_name = "PATH")]
    suite: Option<PathBuf>,
    /// Look for calls to compare for this long. Making them again takes about as long [default: 40s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    budget: Option<Duration>,
    /// Call only tools that match (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = Glob::parse)]
    tool: Vec<Glob>,
    /// With a model, run each of the suite's evals N times on each version
    #[arg(long, value_name = "N")]
    trials: Option<NonZeroUsize>,
    #[command(flatten)]
    llm: LlmFlags,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    transcript: SaveTranscript,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Outcome {
    let mut config = args.connection.config()?;
    args.calls.clone().apply(&mut config);
    // So that the whole takes less than twice what `check` does.
    config.settings.budget = args.budget.unwrap_or(config.settings.budget * 2 / 3);
    config.settings.tools.clone_from(&args.tool);
    let mut head = args.connection.server(args.target.as_deref(), &config)?;
    let model = args.llm.spec();
    head.withheld.extend(model.key_variables());
    let base = match &args.base {
        Some(line) => {
            let mut base = args.base_server(line, &head, &config)?;
            base.withheld.extend(model.key_variables());
            Base::Server(base)
        }
        None => Base::Git {
            reference: args.base_ref.clone().unwrap_or_default(),
            build: args.base_build.clone().or(config.base_build.clone()),
        },
    };
    let usual = USUAL_FOLDERS.iter().map(Path::new).find(|it| it.is_dir());
    let suite = args.suite.as_deref().or(usual).map(|suite| Plan {
        suite: suite.to_owned(),
        server: head.clone(),
        targets: config.targets.clone(),
        trials: args.trials.map_or(0, NonZeroUsize::get),
        jobs: model.jobs.into(),
        ..Plan::default()
    });
    let job = Job::Compare(Box::new(Compare { base, head, suite }));
    let mut request = args.reporting.request(job, config);
    request.model = Some(model);
    request.save.transcript = args.transcript.save_transcript;
    Ok(args.reporting.run(&request).await?.exit_code())
}

impl Args {
    /// A command or a URL gets the surroundings of the new version: its variables, fixture and so on.
    fn base_server(
        &self,
        line: &str,
        head: &ServerSpec,
        config: &Config,
    ) -> Result<ServerSpec, Usage> {
        if let Some((_, named)) = config.targets.iter().find(|(name, _)| name == line) {
            return connection::live(
                self.connection
                    .with_flags(Target::Server(named.clone()), config)?,
            );
        }
        let named = ServerSpec::parse(line)?;
        let mut base = head.clone();
        if named.url.is_none() && !head.start.is_empty() {
            base.start = split_command(line)?;
        } else {
            base = base.overlaid(&named);
            // The file's credentials were for one origin, and those of the flags are for both.
            if base.url.is_some() && base.headers.is_empty() {
                base.headers = self.connection.server_flags(config)?.headers;
            }
        }
        base.protect_secrets();
        Ok(base)
    }
}
