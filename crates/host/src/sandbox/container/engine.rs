//! Docker's or podman's command line, and the containers that we have made with it.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, LazyLock, Mutex, PoisonError, RwLock},
    time::SystemTime,
};

use mcprove_base::{lock, text};
use mcprove_model::target::Launch;
use serde_json::Value;

use crate::{
    folders, orphans,
    sandbox::{MOST_MEMORY, MOST_TASKS, copies::tree::HOLDER_PREFIX},
};

/// Every container of this process has it.
static LABEL: LazyLock<String> = LazyLock::new(|| {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("mcprove.run={}-{}", std::process::id(), now.as_nanos())
});
/// Each waits for its stdin to close, which it does however we end.
static JANITORS: Mutex<Vec<(Engine, Child)>> = Mutex::new(Vec::new());
/// It is held for reading while a container is being made.
static IS_CLOSED: RwLock<bool> = RwLock::new(false);

/// For a program that is about to exit, and will not wait for the tasks that still own a container.
pub fn remove_containers() {
    *IS_CLOSED.write().unwrap_or_else(PoisonError::into_inner) = true;
    for (engine, _) in lock(&JANITORS).iter() {
        let filter = format!("label={}", *LABEL);
        // One that another has joined goes only in a later round.
        for _ in 0..3 {
            let left = engine.run(&["ps", "--all", "--quiet", "--filter", &filter]);
            match left.unwrap_or_default().trim() {
                "" => break,
                ids => ids.lines().for_each(|id| engine.remove(id)),
            }
        }
    }
}

/// An engine's program, and the variables that say which engine that reaches.
type Address = (String, BTreeMap<String, String>);

/// Its program, variables and folder are those of the server's command.
pub struct Engine(pub Launch);

impl Engine {
    pub fn is_podman(&self) -> bool {
        Path::new(&self.0.program)
            .file_stem()
            .is_some_and(|it| it == "podman")
    }

    pub fn launch(&self, words: &[&str]) -> Launch {
        Launch {
            args: words.iter().map(|&it| it.to_owned()).collect(),
            ..self.0.clone()
        }
    }

    pub fn run(&self, words: &[&str]) -> io::Result<String> {
        let printed = finish(&self.launch(words), b"")?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }

    /// `kind` is `container`, `image` or `volume`.
    pub fn inspect(&self, kind: &str, name: &str) -> io::Result<Value> {
        let mut all: Value = serde_json::from_str(&self.run(&[kind, "inspect", name])?)?;
        Ok(all.get_mut(0).map(Value::take).unwrap_or_default())
    }

    /// The folders that an image declares as volumes.
    pub fn volumes_of(&self, image: &str) -> io::Result<Vec<String>> {
        static KNOWN: Mutex<BTreeMap<(Address, String), Vec<String>>> = Mutex::new(BTreeMap::new());
        let key = (self.address(), image.to_owned());
        if let Some(volumes) = lock(&KNOWN).get(&key) {
            return Ok(volumes.clone());
        }
        let facts = self.inspect("image", image)?;
        let volumes = facts["Config"]["Volumes"].as_object().into_iter();
        let volumes = Vec::from_iter(volumes.flat_map(|it| it.keys().cloned()));
        lock(&KNOWN).insert(key, volumes.clone());
        Ok(volumes)
    }

    fn address(&self) -> Address {
        let mut variables = self.0.env.clone();
        variables.retain(|name, _| name.starts_with("DOCKER_") || name.starts_with("CONTAINER"));
        (self.0.program.clone(), variables)
    }

    /// Never with `--volumes`: podman would remove a volume of the user's that was once made with no name.
    fn remove(&self, id: &str) {
        let _ = self.run(&["rm", "--force", id]);
    }

    fn start_janitor(&self) -> io::Result<()> {
        let mut janitors = lock(&JANITORS);
        if janitors
            .iter()
            .any(|(it, _)| it.address() == self.address())
        {
            return Ok(());
        }
        // It goes round again for a container that was being made, or that another had joined.
        let (shell, flag, script) = match cfg!(windows) {
            false => (
                "/bin/sh",
                "-c",
                r#"read _; for round in 1 2 3; do
                "$ENGINE" rm --force $("$ENGINE" ps --all --quiet --filter "label=$LABEL"); sleep 1; done"#,
            ),
            true => (
                "powershell",
                "-Command",
                "[Console]::In.ReadToEnd(); 1..3 | ForEach-Object { \
                & $env:ENGINE rm --force (& $env:ENGINE ps --all --quiet --filter label=$env:LABEL); Start-Sleep 1 }",
            ),
        };
        let mut janitor = command(&Launch {
            program: shell.into(),
            ..self.launch(&[flag, script])
        });
        janitor.env("ENGINE", &self.0.program).env("LABEL", &*LABEL);
        let janitor = janitor
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        // The server's folder may be a copy that is gone by the end.
        let lasting = Launch {
            cwd: None,
            ..self.0.clone()
        };
        janitors.push((Self(lasting), janitor));
        Ok(())
    }
}

fn command(launch: &Launch) -> Command {
    let mut command = Command::new(&launch.program);
    command
        .args(&launch.args)
        .envs(&launch.env)
        .current_dir(folders::working(launch));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // Ctrl-C must not stop it half-way.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// Runs the engine to its end, and gives what it printed. The error has its own words.
pub fn finish(launch: &Launch, input: &[u8]) -> io::Result<Vec<u8>> {
    let mut leaders = lock(&orphans::LEADERS);
    let mut child = command(launch).spawn()?;
    let pid = child.id();
    leaders.insert(pid);
    drop(leaders);
    // If it does not take its input, its status says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    let output = child.wait_with_output();
    lock(&orphans::LEADERS).remove(&pid);
    let output = output?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let verb = launch.args.first().map_or("", String::as_str);
    let why = text::clip(text::last_lines(&said, 3).trim(), 400);
    Err(io::Error::other(format!(
        "`{} {verb}` failed: {why}",
        launch.program
    )))
}

/// What a container is made from.
#[derive(Clone, Default, PartialEq)]
pub struct Recipe {
    pub options: Vec<String>,
    /// Where those mount something.
    pub targets: Vec<String>,
    /// For the engine, from which `--env NAME` takes them. No process list shows them there.
    pub variables: BTreeMap<String, String>,
    pub image: String,
    pub command: Vec<String>,
}

impl Recipe {
    /// To run a program of the image in place of its entry point.
    pub fn running(mut self, program: &Launch) -> Self {
        self.options
            .push(format!("--entrypoint={}", program.program));
        self.options
            .extend(program.env.keys().map(|name| format!("--env={name}")));
        self.variables.extend(program.env.clone());
        self.command.clone_from(&program.args);
        self
    }
}

/// It is removed when dropped.
pub struct Container {
    pub id: String,
    /// What the engine says of it.
    pub facts: Value,
    pub engine: Arc<Engine>,
    /// Those whose network or memory it shares must be removed after it.
    _joined: Vec<Arc<Container>>,
}

impl Container {
    /// It has the network of the first of `joined`, or else none.
    pub fn create(
        engine: &Arc<Engine>,
        recipe: &Recipe,
        joined: Vec<Arc<Container>>,
    ) -> io::Result<Self> {
        let is_closed = IS_CLOSED.read().unwrap_or_else(PoisonError::into_inner);
        if *is_closed {
            return Err(io::Error::other("the run is ending"));
        }
        engine.start_janitor()?;
        let network = joined
            .first()
            .map_or("none".into(), |it| format!("container:{}", it.id));
        let mut launch = engine.launch(&[
            "create",
            "--interactive",
            "--pull=never",
            "--no-healthcheck",
            "--log-driver=none",
            "--stop-timeout=0",
            "--security-opt=no-new-privileges",
            "--cap-drop=MKNOD",
            &format!("--pids-limit={MOST_TASKS}"),
            &format!("--memory={MOST_MEMORY}"),
        ]);
        launch.args.extend(recipe.options.iter().cloned());
        // The engine would make a volume for each, and we remove none.
        for folder in engine.volumes_of(&recipe.image)? {
            if !recipe.targets.iter().any(|it| Path::new(it) == &folder) {
                launch.args.push(format!("--tmpfs={folder}"));
            }
        }
        launch.args.extend([
            format!("--network={network}"),
            format!("--label={}", *LABEL),
            recipe.image.clone(),
        ]);
        launch.args.extend(recipe.command.iter().cloned());
        launch.env.extend(recipe.variables.clone());
        let id = String::from_utf8_lossy(&finish(&launch, b"")?)
            .trim()
            .to_owned();
        let mut container = Self {
            id,
            facts: Value::Null,
            engine: engine.clone(),
            _joined: joined,
        };
        container.facts = engine.inspect("container", &container.id)?;
        match container.way_out(&network) {
            Some(way) => Err(io::Error::other(format!(
                "the engine gave its container {way}"
            ))),
            None => Ok(container),
        }
    }

    /// One that only stays, so that others can share its network or its memory.
    pub fn idle(
        engine: &Arc<Engine>,
        mut recipe: Recipe,
        joined: Vec<Arc<Container>>,
    ) -> io::Result<Arc<Self>> {
        recipe.options.push("--entrypoint=sleep".into());
        recipe.command = vec![i32::MAX.to_string()];
        let container = Self::create(engine, &recipe, joined)?;
        engine.run(&["start", &container.id])?;
        Ok(Arc::new(container))
    }

    /// An engine's own settings can add to what we asked for.
    fn way_out(&self, network: &str) -> Option<String> {
        let settings = &self.facts["HostConfig"];
        if settings["NetworkMode"] != network {
            return Some(format!("the network {}", settings["NetworkMode"]));
        }
        if settings["Privileged"] == true
            || settings["PidMode"] == "host"
            || settings["IpcMode"] == "host"
        {
            return Some("the machine's privileges, processes or shared memory".into());
        }
        let is_the_users = |mount: &&Value| {
            let is_copy = mount["Source"]
                .as_str()
                .is_some_and(|it| it.contains(HOLDER_PREFIX));
            mount["Type"] != "tmpfs" && mount["RW"] != false && !is_copy
        };
        let mount = self.facts["Mounts"].as_array()?.iter().find(is_the_users)?;
        Some(format!("the right to write to {}", mount["Source"]))
    }

    /// The process that stands for it: it has the container's pipes, passes signals on, and ends with it.
    pub fn starter(&self) -> Launch {
        self.engine
            .launch(&["start", "--attach", "--interactive", &self.id])
    }

    pub fn stop(&self) {
        let _ = self.engine.run(&["stop", "-t", "0", &self.id]);
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.engine.remove(&self.id);
    }
}
