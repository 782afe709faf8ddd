//! `Host`: the one owner of a server under test, for every command.

use std::{
    fs, io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mcprove_model::{
    Effect, Endpoint, SandboxKind, ServerSpec, server::SandboxMode, target::Launch,
};

use mcprove_doc::variables::{PORT, UPSTREAM};
use tokio::sync::{
    OnceCell,
    mpsc::{UnboundedReceiver, unbounded_channel},
};

use crate::{
    command::{self, Output},
    fixture::FixtureCopy,
    folders,
    inside::Inside,
    own_secrets,
    packages::{self, Fetched},
    ports::Port,
    process::Tree,
    sandbox::{self, Isolation, NoSandbox, Spelling, Wish},
    services::Services,
};

/// How many of a server's folders get planted files.
pub(crate) const MOST_FOLDERS: usize = 3;

/// Holds a server's state, and starts processes on it. A restart is another `launch`, which finds
/// the state as the last process left it. Dropping the host throws the state away.
pub struct Host {
    spec: ServerSpec,
    endpoint: Endpoint,
    /// Absent for a server that is not ours to start.
    process: Option<Launch>,
    /// By name, what each identity but the first starts or reaches.
    others: Vec<(String, Endpoint)>,
    _port: Option<Port>,
    /// Where `{{upstream}}` leads, if a stand-in is wanted.
    upstream: Option<TcpListener>,
    services: Services,
    /// The spec's `reset`, where there is no sandbox to do its work.
    resetter: Option<Launch>,
    /// Before the fixture, so that it lets go of the copy first.
    sandbox: Option<Box<dyn Isolation>>,
    no_sandbox: Option<NoSandbox>,
    fixture: Option<Arc<FixtureCopy>>,
    folders: Vec<PathBuf>,
    /// Set once a launcher is to start the server from its cache alone.
    packages: OnceCell<Fetched>,
    inside: Inside,
    resets: AtomicUsize,
}

impl Host {
    /// Starts nothing yet. The error is a fault in the spec, and none of the server's.
    pub fn new(spec: &ServerSpec) -> Result<Self, String> {
        let fixture = match &spec.fixture {
            Some(folder) => Some(FixtureCopy::of(folder).map_err(|error| {
                format!(
                    "cannot copy the --fixture folder {}: {error}",
                    folder.display()
                )
            })?),
            // The server would fail on the placeholder, and be blamed for it.
            None if spec.mentions_fixture() => {
                return Err(
                    "the server names {{fixture}}, but no --fixture folder was given".into(),
                );
            }
            None => None,
        };
        Self::on(fixture.map(Arc::new), spec, None)
    }

    /// For another copy of this server, which is sandboxed if this one is.
    pub fn beside(&self, mut spec: ServerSpec) -> Result<Self, String> {
        if !self.is_sandboxed() {
            return Self::new(&spec);
        }
        // The caller goes on calling tools as it did here, so `auto` must not lose the sandbox now.
        spec.sandbox = Some(SandboxMode::Require);
        // No write reaches the fixture's copy, so they can share it, and a path that works here works there.
        Self::on(self.fixture.clone(), &spec, self.sandbox_kind())
    }

    /// With `kind`, no other kind of sandbox will do.
    fn on(
        fixture: Option<Arc<FixtureCopy>>,
        spec: &ServerSpec,
        kind: Option<SandboxKind>,
    ) -> Result<Self, String> {
        let copy = fixture.as_deref().map(FixtureCopy::path);
        let mut filled = spec.clone();
        let port = (spec.mentions_port() && !spec.start.is_empty())
            .then(Port::pick)
            .transpose();
        let port = port.map_err(|error| format!("no port is free for the server: {error}"))?;
        if let Some(Port(number)) = &port {
            filled = filled.with_address(PORT, &number.to_string());
        }
        let services = Services::plan(spec, process_of(&filled, copy).unwrap_or_default())?;
        let (sandbox, no_sandbox) = match spec.sandbox_or(SandboxMode::Off) {
            SandboxMode::Off => (None, None),
            mode => {
                let (endpoint, process) = (filled.endpoint(copy)?, process_of(&filled, copy));
                let wish = Wish {
                    endpoint: &endpoint,
                    process: process.as_ref(),
                    directions: services.directions(),
                    is_required: mode == SandboxMode::Require,
                    kind,
                    has_services: !spec.services.is_empty(),
                    withheld: &spec.withheld,
                };
                match sandbox::choose(&wish) {
                    Ok(sandbox) => (Some(sandbox), None),
                    Err(NoSandbox { reason, remedy }) if wish.is_required => {
                        return Err(format!(
                            "the sandbox is required, but {reason}; to get one, {remedy}"
                        ));
                    }
                    Err(why) => (None, Some(why)),
                }
            }
        };
        let listen = || match &sandbox {
            Some(sandbox) => sandbox.new_listener(),
            None => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
        };
        let upstream = (spec.stand_in || spec.mentions_upstream())
            .then(listen)
            .transpose();
        let upstream =
            upstream.map_err(|error| format!("the stand-in upstream cannot listen: {error}"))?;
        if let Some(url) = upstream.as_ref().and_then(url_of) {
            filled = filled.with_address(UPSTREAM, &url);
        }
        filled.protect_secrets();
        let process = process_of(&filled, copy);
        let mounted = sandbox.as_ref().and_then(|it| it.folders());
        let mut folders = mounted
            .or_else(|| process.as_ref().map(folders::served))
            .unwrap_or_default();
        folders.truncate(MOST_FOLDERS);
        let mut others = Vec::new();
        for identity in filled.other_identities() {
            let endpoint = filled.reached_by(identity).endpoint(copy)?;
            others.push((identity.name.clone(), endpoint));
        }
        Ok(Self {
            spec: spec.clone(),
            endpoint: filled.endpoint(copy)?,
            process,
            others,
            _port: port,
            upstream,
            services,
            resetter: if sandbox.is_some() {
                None
            } else {
                filled.resetter(copy)
            },
            sandbox,
            no_sandbox,
            fixture,
            folders,
            packages: OnceCell::new(),
            inside: Inside::default(),
            resets: AtomicUsize::new(0),
        })
    }

    pub fn spec(&self) -> &ServerSpec {
        &self.spec
    }

    /// With the fixture's copy in place of `{{fixture}}`.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The same for an identity. With no name, it is the first one's.
    pub fn endpoint_of(&self, user: Option<&str>) -> &Endpoint {
        let other = self.others.iter().find(|(name, _)| Some(&**name) == user);
        other.map_or(&self.endpoint, |(_, endpoint)| endpoint)
    }

    /// The copy that the server works on. Its path stays the same for as long as the host lives.
    pub fn fixture(&self) -> Option<&Path> {
        self.fixture.as_deref().map(FixtureCopy::path)
    }

    /// The folders that the server is likely to work in, the likeliest first.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// If so, every process that `launch` gives is inside.
    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    pub fn sandbox_kind(&self) -> Option<SandboxKind> {
        self.sandbox().map(Isolation::kind)
    }

    /// How paths must be written for the server, if it has its files under other names.
    pub fn spelling(&self) -> Option<Arc<Spelling>> {
        self.sandbox()?.spelling()
    }

    pub fn why_no_sandbox(&self) -> Option<&NoSandbox> {
        self.no_sandbox.as_ref()
    }

    /// What `launch` starts: the server's command, or the `start` of one that listens.
    pub fn process(&self) -> Option<&Launch> {
        self.process.as_ref()
    }

    pub fn launch(&self) -> io::Result<Tree> {
        self.launch_as(None)
    }

    /// On stdio each identity has a process of its own, and they all share the state.
    pub fn launch_as(&self, user: Option<&str>) -> io::Result<Tree> {
        let process = match self.endpoint_of(user) {
            Endpoint::Command(own) if user.is_some() => Some(own),
            _ => self.process.as_ref(),
        };
        let Some(launch) = process else {
            return Err(io::Error::other("a server at a URL is not ours to start"));
        };
        let offline = self.packages.get().map(|it| packages::offline(launch, it));
        let mut launch =
            offline.unwrap_or_else(|| with_installed_engine(launch.clone(), &self.spec));
        let scratch = (self.inside).prepare(&mut launch, self.spec.clean_env, self.sandbox());
        let withheld = [self.spec.withheld.clone(), own_secrets::variables()].concat();
        let mut tree = Tree::spawn(&launch, self.spec.clean_env, &withheld, self.sandbox())?;
        tree.scratch = scratch;
        Ok(tree)
    }

    pub fn inside(&self) -> &Inside {
        &self.inside
    }

    /// How often the state has been put back.
    pub fn resets(&self) -> usize {
        self.resets.load(Relaxed)
    }

    /// The value of `{{upstream}}`. There is none unless the spec wants a stand-in.
    pub fn upstream_url(&self) -> Option<String> {
        self.upstream.as_ref().and_then(url_of)
    }

    /// Gives the listeners that the stand-in is to answer on: that of `{{upstream}}`, and in the sandbox
    /// one wherever the server turns. There the server also trusts `authority`, a certificate in PEM.
    pub fn upstream_listeners(
        &self,
        authority: &str,
    ) -> io::Result<UnboundedReceiver<TcpListener>> {
        let (sender, listeners) = unbounded_channel();
        if let Some(listener) = &self.upstream {
            let _ = sender.send(listener.try_clone()?);
        }
        let own_port = match &self.endpoint {
            Endpoint::Url(remote) => remote.url.port_or_known_default(),
            Endpoint::Command(_) => None,
        };
        // Naming `{{upstream}}` is enough where no more can be had.
        let is_needed =
            |it: &&dyn Isolation| it.kind().intercepts() || !self.spec.mentions_upstream();
        if let Some(sandbox) = self.sandbox().filter(is_needed) {
            sandbox.intercept(sender, authority, own_port)?;
        }
        Ok(listeners)
    }

    pub(crate) fn sandbox(&self) -> Option<&dyn Isolation> {
        self.sandbox.as_deref()
    }

    /// Runs a program of the user's to its end, on the files that the server sees. It inherits our
    /// credentials, with which it may have to seed or inspect the server.
    pub async fn run_beside(
        &self,
        launch: &Launch,
        input: &[u8],
        patience: Duration,
    ) -> Result<Output, String> {
        command::capture_in(self.sandbox(), &[], launch, input, patience).await
    }

    /// Fetches what a launcher such as `npx` could not in the sandbox. Call it before the first launch.
    pub async fn fetch_packages(&self, patience: Duration) -> io::Result<()> {
        let (Some(sandbox), Some(launch)) = (&self.sandbox, self.launcher()) else {
            return Ok(());
        };
        let fetch = async || {
            let fetched = packages::fetch(launch, patience).await;
            // A layer need not show what has changed below it since it was laid.
            sandbox.reset().map(|()| fetched)
        };
        self.packages.get_or_try_init(fetch).await.map(drop)
    }

    /// Leaves a launcher to what its cache holds, in the sandbox or not. Call it before `fetch_packages`.
    pub fn forgo_fetching(&self, reason: &str) {
        if self.launcher().is_some() {
            let _ = self.packages.set(Fetched::not(reason));
        }
    }

    /// Why a launcher may have been unable to start the server.
    pub fn launcher_obstacle(&self) -> Option<&str> {
        self.packages.get()?.obstacle.as_deref()
    }

    fn launcher(&self) -> Option<&Launch> {
        self.process.as_ref().filter(|it| packages::is_launcher(it))
    }

    /// Puts the state back as it was at the start, as far as it is ours. No process may be running.
    pub async fn reset(&self, patience: Duration) -> Result<(), String> {
        self.resets.fetch_add(1, Relaxed);
        self.services.stop().await;
        let renewed = self.renew_files();
        renewed.map_err(|error| format!("the server's files cannot be put back: {error}"))?;
        self.run_reset(patience).await
    }

    /// Whether real data may be lost, by the user's word.
    pub fn is_disposable(&self) -> bool {
        !self.is_sandboxed() && self.spec.is_disposable()
    }

    /// Whether its data is put back by the user's `reset`.
    pub fn has_reset(&self) -> bool {
        self.resetter.is_some()
    }

    /// Runs the user's `reset`, if it has one.
    pub async fn run_reset(&self, patience: Duration) -> Result<(), String> {
        let Some(resetter) = &self.resetter else {
            return Ok(());
        };
        let output = self.run_beside(resetter, b"", patience).await;
        let outcome = output.and_then(Output::success).map(drop);
        outcome.map_err(|why| format!("the `reset` command failed: {why}"))
    }

    /// Starts those that do not run yet. Call it before each launch.
    pub async fn start_services(&self, patience: Duration) -> Result<(), String> {
        match &self.sandbox {
            Some(sandbox) => Box::pin(self.services.start(&**sandbox, patience)).await,
            None => Ok(()),
        }
    }

    /// Says how a service has died, if one has.
    pub fn service_failure(&self) -> Option<String> {
        self.services.failure()
    }

    fn renew_files(&self) -> io::Result<()> {
        match (&self.sandbox, &self.fixture) {
            // No write has reached the copy of the fixture.
            (Some(sandbox), _) => sandbox.reset(),
            (None, Some(fixture)) => fixture.renew(),
            (None, None) => Ok(()),
        }
    }

    /// What the server has done since this was last asked. Only the sandbox can tell.
    pub fn take_effects(&self) -> Vec<Effect> {
        self.sandbox()
            .map(Isolation::take_effects)
            .unwrap_or_default()
    }

    /// For between two calls. If the second follows at once, the files are not read again, and a
    /// write in that moment shows after it.
    pub fn take_effects_in_passing(&self) -> Vec<Effect> {
        self.sandbox()
            .map(Isolation::take_effects_in_passing)
            .unwrap_or_default()
    }

    /// The connections that the latest process was refused, and any bound that ended it.
    pub fn refused_since_launch(&self) -> Option<Vec<Effect>> {
        self.sandbox().map(Isolation::refused_since_launch)
    }

    /// In the sandbox, lays out any planted files that a request names, until the effects are next taken.
    pub fn plant_for(&self, request: &str) {
        if let Some(sandbox) = &self.sandbox {
            sandbox.plant_for(request, &self.folders);
        }
    }

    /// A file as the server sees it. A relative path starts from our own folder.
    pub fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        match &self.sandbox {
            Some(sandbox) => sandbox.read(&std::path::absolute(path)?),
            None => fs::read(path),
        }
    }

    pub fn has_file(&self, path: &Path) -> bool {
        match &self.sandbox {
            Some(sandbox) => std::path::absolute(path).is_ok_and(|path| sandbox.has(&path)),
            None => fs::symlink_metadata(path).is_ok(),
        }
    }

    /// A socket that the server can reach on its loopback.
    pub fn listener(&self) -> io::Result<TcpListener> {
        match &self.sandbox {
            Some(sandbox) => sandbox.listener(),
            None => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
        }
    }
}

fn process_of(spec: &ServerSpec, copy: Option<&Path>) -> Option<Launch> {
    match spec.endpoint(copy).ok()? {
        Endpoint::Command(launch) => Some(with_installed_engine(launch, spec)),
        Endpoint::Url(_) => spec.starter(copy),
    }
}

/// `docker: IMAGE` means podman on a machine that has only that.
fn with_installed_engine(mut launch: Launch, spec: &ServerSpec) -> Launch {
    if spec.docker.is_some() && which::which("docker").is_err() && which::which("podman").is_ok() {
        launch.program = "podman".into();
    }
    launch
}

fn url_of(listener: &TcpListener) -> Option<String> {
    Some(format!("http://{}", listener.local_addr().ok()?))
}
