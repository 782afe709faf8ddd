//! A server's process and everything that it starts.

use std::{
    ffi::OsString,
    io,
    process::{ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::SystemTime,
};

use mcprove_base::lock;
use mcprove_model::target::Launch;
use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use sysinfo::{Pid, ProcessRefreshKind, UpdateKind};

use crate::{
    folders,
    inside::Scratch,
    orphans,
    process_table::{family, snapshot},
    sandbox::{Admission, Isolation},
};

/// What a program needs to run at all, kept under `--clean-env`.
const ESSENTIAL_VARIABLES: [&str; 16] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "LANG",
    "TMPDIR",
    "TEMP",
    "PATHEXT",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "COMSPEC",
    "APPDATA",
    "LOCALAPPDATA",
    "USERPROFILE",
];

/// With this, a server could approve itself.
pub(crate) const DASHBOARD_TOKEN: &str = "MCPROVE_DASHBOARD_TOKEN";

/// Marks every process of a tree, so that one which left the group and lost its parent is still found.
pub(crate) const MARK: &str = "MCPROVE_PROCESS_TREE";

/// A process group on Unix, a job object on Windows. Dropping it kills all of it.
pub struct Tree {
    pub child: Box<dyn ChildWrapper>,
    pub pid: u32,
    /// Descendants with their start times, since one that left the group would outlive it.
    descendants: Vec<(Pid, u64)>,
    mark: String,
    leader_ended: bool,
    killed: bool,
    /// Holds the scripts that watch it.
    pub(crate) scratch: Option<Arc<Scratch>>,
    on_end: Option<Box<dyn FnOnce(bool) + Send + Sync>>,
}

impl Tree {
    pub(crate) fn spawn(
        launch: &Launch,
        clean_env: bool,
        withheld: &[String],
        sandbox: Option<&dyn Isolation>,
    ) -> io::Result<Self> {
        static TREES: AtomicU64 = AtomicU64::new(0);
        // Process ids repeat across containers that share a process list, so the time is part of it.
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        let mark = format!(
            "{}-{}-{now}",
            std::process::id(),
            TREES.fetch_add(1, Relaxed)
        );
        let Admission { launch, on_end } = match sandbox {
            Some(sandbox) => sandbox.admit(launch)?,
            None => Admission::of(launch.clone()),
        };
        let folder = folders::working(&launch);
        let search_path = launch
            .env
            .get("PATH")
            .map(OsString::from)
            .or_else(|| std::env::var_os("PATH"));
        // This finds `npx.cmd` for `npx`. Where it finds nothing, the system's own error says more.
        let program = which::which_in(&launch.program, search_path, &folder)
            .unwrap_or_else(|_| launch.program.clone().into());
        let mut command = CommandWrap::with_new(program, |command| {
            if clean_env {
                let kept = ESSENTIAL_VARIABLES
                    .iter()
                    .filter_map(|name| Some((name, std::env::var_os(name)?)));
                command.env_clear().envs(kept);
            } else if sandbox.is_some() {
                // A confined copy must see them all, to lead them to its own files.
                command.envs(std::env::vars_os());
            }
            command.env_remove(DASHBOARD_TOKEN);
            for name in withheld {
                command.env_remove(name);
            }
            command
                .args(&launch.args)
                .envs(&launch.env)
                .env(MARK, &mark)
                .current_dir(&folder);
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
        });
        if let Some(sandbox) = sandbox {
            sandbox.confine(command.command_mut().as_std_mut(), &folder)?;
        }
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let mut leaders = lock(&orphans::LEADERS);
        let child = command.wrap(KillOnDrop).spawn()?;
        leaders.extend(child.id());
        Ok(Self {
            pid: child.id().unwrap_or_default(),
            child,
            descendants: Vec::new(),
            mark,
            leader_ended: false,
            killed: false,
            scratch: None,
            on_end,
        })
    }

    /// Waits for the process that we started, not for its children.
    pub async fn wait(&mut self) -> String {
        let status = self.child.inner_mut().wait().await;
        self.leader_ended = true;
        status.map_or_else(|error| error.to_string(), describe)
    }

    /// What `wait` would give, if that process has ended.
    pub(crate) fn status(&mut self) -> Option<String> {
        let status = self.child.inner_mut().try_wait().ok()??;
        self.leader_ended = true;
        Some(describe(status))
    }

    /// Whether what `wait` gave is a normal end.
    pub fn is_success(status: &str) -> bool {
        status == describe(ExitStatus::default())
    }

    /// Must be called while the leader lives: orphans cannot be traced to it.
    pub fn note_descendants(&mut self) {
        if !self.leader_ended
            && let Some(system) = snapshot(ProcessRefreshKind::nothing())
        {
            let below = family(&system, self.pid).into_iter().skip(1);
            self.descendants
                .extend(below.map(|process| (process.pid(), process.start_time())));
        }
    }

    /// Asks politely where the platform can.
    pub async fn terminate(&mut self) {
        if let Some(scratch) = &self.scratch {
            scratch.give_notice().await;
        }
        #[cfg(unix)]
        {
            const SIGTERM: i32 = 15;
            let _ = self.child.signal(SIGTERM);
        }
        #[cfg(not(unix))]
        self.kill();
    }

    pub fn kill(&mut self) {
        if std::mem::replace(&mut self.killed, true) {
            return;
        }
        if let Some(on_end) = self.on_end.take() {
            on_end(self.leader_ended);
        }
        self.note_descendants();
        let _ = self.child.start_kill();
        let Some(system) = snapshot(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always))
        else {
            return;
        };
        let mark = OsString::from(format!("{MARK}={}", self.mark));
        for process in system.processes().values() {
            // The start time guards against a number that has since gone to another process.
            if self
                .descendants
                .contains(&(process.pid(), process.start_time()))
                || process.environ().contains(&mark)
            {
                process.kill();
            }
        }
        orphans::reap(&system);
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
        lock(&orphans::LEADERS).remove(&self.pid);
    }
}

fn describe(status: ExitStatus) -> String {
    status
        .code()
        .map_or_else(|| status.to_string(), |code| format!("exit status {code}"))
}
