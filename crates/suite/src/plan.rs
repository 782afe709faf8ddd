//! Which tests of a suite are run, on which servers, and how.

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use globset::Glob;
use mcprove_base::files;
use mcprove_doc::{
    DocError, Problem,
    variables::{FIXTURE, mentions},
};
use mcprove_model::{ServerSpec, server::SandboxMode};
use serde::{Deserialize, Serialize};

use super::{Suite, Test};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// A file, or a folder of them.
    pub suite: PathBuf,
    /// Its tests, where the caller has read them already.
    #[serde(skip)]
    pub loaded: Option<Suite>,
    /// Laid over the server of every test. If it has a command or a URL, that replaces theirs.
    pub server: ServerSpec,
    /// For tests that name no server.
    pub default_server: Option<ServerSpec>,
    /// Those that a test may name as its `server`.
    pub targets: Vec<(String, ServerSpec)>,
    /// A test is run if its name or file holds, or matches as a glob, any of these.
    pub filters: Vec<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub shard: Option<Shard>,
    pub isolation: Isolation,
    /// Zero counts as one.
    pub jobs: usize,
    /// Zero leaves it to each test.
    pub trials: usize,
    pub every_revision: bool,
    pub update_snapshots: bool,
    /// Requests that no written stub matches go to the real upstream, and into the tests' recordings.
    pub record_upstream: bool,
    /// The conversations of the tests that pass are kept, to be replayed.
    pub record_conversations: bool,
    /// A tool's answer that has no snapshot fails, although its test asks for none.
    pub require_snapshots: bool,
    pub coverage: bool,
    pub mutate: bool,
    /// The tests are only listed.
    pub list: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// Tests that only read share a process; any other gets its own.
    #[default]
    Auto,
    Always,
    Never,
}

/// One of several equal parts of the work, written `2/4`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: usize,
    total: usize,
}

impl Shard {
    /// Whether the item at this place in a list, counted from 0, belongs to it.
    pub fn has(self, place: usize) -> bool {
        place % self.total + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let parsed = given.split_once('/').and_then(|(index, total)| {
            Some(Self {
                index: index.parse().ok()?,
                total: total.parse().ok()?,
            })
        });
        parsed
            .filter(|shard| (1..=shard.total).contains(&shard.index))
            .ok_or_else(|| "expected I/N with I from 1 to N, such as 2/4".into())
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        given.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.total)
    }
}

impl Plan {
    pub fn load(&self, limits: &mcprove_base::Limits) -> Result<Suite, DocError> {
        match &self.loaded {
            Some(suite) => Ok(suite.clone()),
            None => Suite::load(&self.suite, self.fixture(), limits),
        }
    }

    pub fn fixture(&self) -> Option<&Path> {
        self.server.fixture.as_deref()
    }

    /// The server that a test asks for.
    fn own_server(&self, test: &Test) -> ServerSpec {
        let own = test.server.clone().unwrap_or_default();
        match self
            .targets
            .iter()
            .find(|(name, _)| Some(name) == test.server_name.as_ref())
        {
            Some((_, target)) => target.clone().overlaid(&ServerSpec {
                command: None,
                args: Vec::new(),
                ..own
            }),
            None => own,
        }
    }

    fn spec_of(&self, test: &Test) -> ServerSpec {
        let mut own = self.own_server(test);
        own.find_openapi_beside(&test.source.path);
        let names_none = !own.names_a_server() && own.docker.is_none();
        let mut server = match self.default_server.as_ref().filter(|_| names_none) {
            Some(default) if self.server.names_a_server() => {
                own.overlaid(&self.server).in_place_of(default)
            }
            Some(default) => own.overlaid(default).overlaid(&self.server),
            None => own.overlaid(&self.server),
        };
        server.stand_in |= test.wants_stand_in() || server.openapi.is_some();
        // Outside the sandbox, a server that is not told of the stand-in would reach the real service.
        if test.expects_effects() || (server.stand_in && !server.mentions_upstream()) {
            return server.with_sandbox(SandboxMode::Require);
        }
        server
    }

    pub fn select<'s>(&self, suite: &'s Suite) -> Vec<&'s Test> {
        let is_named = |test: &Test, filter: &String| {
            let labels = [test.name.clone(), files::portable(&test.source.path)];
            labels.iter().any(|label| {
                label.contains(filter)
                    || Glob::new(filter).is_ok_and(|glob| glob.compile_matcher().is_match(label))
            })
        };
        let has_any = |test: &Test, tags: &[String]| tags.iter().any(|tag| test.tags.contains(tag));
        let wanted = suite.tests.iter().filter(|test| {
            (self.filters.is_empty() || self.filters.iter().any(|filter| is_named(test, filter)))
                && (self.tags.is_empty() || has_any(test, &self.tags))
                && !has_any(test, &self.skip_tags)
        });
        let in_shard =
            |(index, _): &(usize, &Test)| self.shard.is_none_or(|shard| shard.has(*index));
        wanted
            .enumerate()
            .filter(in_shard)
            .map(|(_, test)| test)
            .collect()
    }

    /// The files that the servers' commands name.
    pub fn server_files(&self, suite: &Suite) -> BTreeSet<PathBuf> {
        let servers = suite.tests.iter().map(|test| self.spec_of(test));
        let scripts = servers.flat_map(|server| {
            server
                .command
                .into_iter()
                .chain(server.args.into_iter().take(2))
                .chain(server.start.into_iter().take(3))
        });
        scripts
            .map(PathBuf::from)
            .filter(|path| path.is_file())
            .collect()
    }

    /// The server of a test that will run, or what about the test makes running it pointless.
    pub fn server_for(&self, test: &Test) -> Result<Option<ServerSpec>, DocError> {
        if test.why_skipped().is_some() {
            return Ok(None);
        }
        let refuse = |message: String| {
            test.source.error(Problem {
                at: test.at,
                message,
            })
        };
        if test.trajectory.as_ref().is_some_and(|it| !it.has_calls()) {
            return Err(refuse(
                "`trajectory` needs a `trace` or an `audit_log` to check".into(),
            ));
        }
        let server = (!test.sequence.steps.is_empty()).then(|| self.spec_of(test));
        if let Some(server) = &server {
            server.endpoint(None).map_err(refuse)?;
            for step in test.sequence.all_steps() {
                if let Some(Err(message)) = step.user.as_ref().map(|name| server.identity(name)) {
                    return Err(test.source.error(Problem {
                        at: step.at,
                        message,
                    }));
                }
            }
        }
        let is_elsewhere = server.as_ref().is_some_and(|it| !it.is_ours_to_start());
        if is_elsewhere && let Some(restart) = test.sequence.restart() {
            return Err(test.source.error(Problem {
                at: restart.at,
                message: "a server at a URL cannot be restarted; give its command, or `start`"
                    .into(),
            }));
        }
        if is_elsewhere && test.wants_stand_in() {
            return Err(refuse(
                "`upstream` needs a server that mcprove starts; give its command, or `start`"
                    .into(),
            ));
        }
        let in_steps = test
            .preparation
            .iter()
            .chain(test.sequence.all_steps())
            .any(|step| step.uses_fixture);
        let in_log = test
            .trajectory
            .as_ref()
            .and_then(|it| it.log_path())
            .is_some_and(|path| mentions(path, FIXTURE));
        let is_given = self.fixture().is_some() || test.variables.get(FIXTURE).is_some();
        if !is_given
            && (in_steps || in_log || server.as_ref().is_some_and(ServerSpec::mentions_fixture))
        {
            return Err(refuse(
                "this test uses {{fixture}}, but no --fixture folder was given".into(),
            ));
        }
        Ok(server)
    }
}
