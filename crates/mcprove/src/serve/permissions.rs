//! What the user has allowed. A model may be misled, so nothing that it says widens this.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mcprove_base::text;
use mcprove_model::{Endpoint, ServerSpec};
use mcprove_suite::{Plan, Suite};

pub struct Permissions {
    /// Those from `mcprove.yaml` have a name.
    pub servers: Vec<(Option<String>, ServerSpec)>,
    /// The default target of `mcprove.yaml`.
    pub default: Option<ServerSpec>,
    /// With every link resolved.
    pub folders: Vec<PathBuf>,
    pub trusts_suites: bool,
}

impl Permissions {
    pub fn describe(&self) -> String {
        let servers: Vec<String> = self
            .servers
            .iter()
            .map(|(name, server)| name.clone().unwrap_or_else(|| server.to_string()))
            .collect();
        let folders: Vec<String> = self
            .folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        let listed = |all: &[String]| {
            if all.is_empty() {
                "none".to_owned()
            } else {
                text::list(all, 20)
            }
        };
        format!(
            "Allowed servers: {}. Allowed folders: {}.",
            listed(&servers),
            listed(&folders)
        )
    }

    fn refusal(&self, what: &str, flag: &str, key: &str) -> String {
        format!(
            "That {what} is not allowed. Only the user can allow it: by starting `mcprove serve` with {flag}, or under \
             `{key}` in mcprove.yaml. {}",
            self.describe()
        )
    }

    fn refuse_server(&self) -> String {
        self.refusal("server", "--allow-server 'COMMAND or URL'", "targets")
    }

    /// By its name, or written out exactly as it was allowed. It gets the allowed one's environment and headers.
    pub fn server(&self, asked: &str) -> Result<ServerSpec, String> {
        let written = Endpoint::parse(asked).ok();
        let is_same = |allowed: &ServerSpec| match (allowed.endpoint(None), &written) {
            (Ok(Endpoint::Command(own)), Some(Endpoint::Command(other))) => {
                (&own.program, &own.args) == (&other.program, &other.args)
            }
            (Ok(Endpoint::Url(own)), Some(Endpoint::Url(other))) => own.url == other.url,
            _ => false,
        };
        let found = self
            .servers
            .iter()
            .find(|(name, allowed)| name.as_deref() == Some(asked) || is_same(allowed));
        found
            .map(|(_, server)| server.clone())
            .ok_or_else(|| self.refuse_server())
    }

    pub fn name_of(&self, server: &ServerSpec) -> Option<String> {
        let is_same = |it: &ServerSpec| {
            ServerSpec {
                fixture: server.fixture.clone(),
                ..it.clone()
            } == *server
        };
        self.servers.iter().find(|(_, it)| is_same(it))?.0.clone()
    }

    /// Where tests may be saved: in an allowed folder, and where nothing else would take them for its settings.
    pub fn new_test_file(&self, asked: &str) -> Result<PathBuf, String> {
        let refused = || self.refusal("path", "--allow-dir FOLDER", "serve.folders");
        let path = self.folders.first().ok_or_else(refused)?.join(asked);
        let holder = path
            .ancestors()
            .skip(1)
            .find(|it| it.symlink_metadata().is_ok())
            .ok_or_else(refused)?;
        let real = self
            .real(holder)
            .ok_or_else(refused)?
            .join(path.strip_prefix(holder).map_err(|_| refused())?);
        let inner = self
            .folders
            .iter()
            .find_map(|it| real.strip_prefix(it).ok())
            .ok_or_else(refused)?;
        let is_hidden = inner.iter().any(|it| it.to_string_lossy().starts_with('.'));
        let is_config = real
            .file_name()
            .is_some_and(|it| it.eq_ignore_ascii_case(mcprove_suite::CONFIG_FILE_NAME));
        if is_hidden || is_config || real.extension().is_none_or(|it| it != "yaml") {
            return Err(
                "Give a name such as mcp-tests/notes.yaml, with no part that starts with a dot."
                    .into(),
            );
        }
        Ok(real)
    }

    /// The refusal is the same whether or not something is there, outside the allowed folders.
    pub fn path(&self, asked: &str) -> Result<PathBuf, String> {
        let as_given = Path::new(asked);
        let is_usable = as_given.exists() && self.real(as_given).is_some();
        let path = match self.folders.first() {
            Some(base) if !is_usable => base.join(asked),
            _ => as_given.to_owned(),
        };
        let refused = || self.refusal("path", "--allow-dir FOLDER", "serve.folders");
        let Some(real) = self.real(&path) else {
            let nearest = path.ancestors().find(|holder| holder.exists());
            if asked.contains("..") || nearest.and_then(|it| self.real(it)).is_none() {
                return Err(refused());
            }
            return Err("There is nothing at that path. Give one that exists.".into());
        };
        // These two are judged with the folder above them.
        let above = real.ancestors().take(2).find(|it| {
            it.ends_with(".claude-plugin") || it.extension().is_some_and(|it| it == "dist-info")
        });
        above
            .and_then(Path::parent)
            .map_or(Some(real.clone()), |above| {
                self.real(above).and(Some(real.clone()))
            })
            .ok_or_else(refused)
    }

    fn real(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize()
            .ok()
            .filter(|real| self.folders.iter().any(|folder| real.starts_with(folder)))
    }

    /// A suite is read through links, and an error would quote a line of what it found there.
    pub fn check_links(&self, suite: &Path) -> Result<(), String> {
        let snapshots = suite.with_file_name("__snapshots__");
        let (mut waiting, mut seen) = (
            vec![suite.to_owned(), snapshots],
            std::collections::HashSet::new(),
        );
        while let Some(path) = waiting.pop() {
            match self.real(&path) {
                None if path.is_symlink() && path.exists() => {
                    return Err(self.refusal(
                        "link in the suite",
                        "--allow-dir FOLDER",
                        "serve.folders",
                    ));
                }
                Some(real) if seen.insert(real.clone()) => {
                    let entries = fs::read_dir(real).into_iter().flatten().flatten();
                    let is_read = |name: &str| !name.starts_with('.') && name != "node_modules";
                    waiting.extend(
                        entries
                            .filter(|it| is_read(&it.file_name().to_string_lossy()))
                            .map(|it| it.path()),
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A model can write a suite, so a suite may do no more than a tool's arguments could.
    pub fn check_suite(&self, suite: &Suite, plan: &Plan) -> Result<(), String> {
        if self.trusts_suites {
            return Ok(());
        }
        for test in plan.select(suite) {
            let server = test.server(plan).map_err(|error| error.to_string())?;
            // The process behind a URL has a command and variables too.
            let reach = |server: &ServerSpec| {
                let others = server.other_identities().to_vec();
                let beside = (server.services.clone(), server.resetter(None));
                (server.endpoint(None), server.starter(None), beside, others)
            };
            let is_allowed = server.is_none_or(|server| {
                self.servers
                    .iter()
                    .any(|(_, allowed)| reach(allowed) == reach(&server))
            });
            let what = test.reaches_outside().or((!is_allowed)
                .then_some("has a server, or settings for it, that the user has not allowed"));
            if let Some(what) = what {
                return Err(format!(
                    "The test {} {what}. Only the user can allow that: by starting `mcprove serve` with --trust-suites, \
                     or for a server with --allow-server. {}",
                    text::quote(&test.name),
                    self.describe()
                ));
            }
        }
        Ok(())
    }
}
