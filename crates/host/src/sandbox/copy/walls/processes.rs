//! Calls that are aimed at a process. They go ahead only for the server's own, and for any other
//! they fail as if it were not there. The process is named in a register, which cannot change.

use std::{fs, path::PathBuf};

use libc::{c_long, pid_t};

use crate::sandbox::linux::{Status, caller::Caller, seccomp::Outcome};

/// Each names the process in its first argument, where 0 is the caller or its group.
const AIMED: [c_long; 10] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
/// Numbers that are given out again could make a chain of parents endless.
const MOST_GENERATIONS: usize = 1024;

pub fn calls() -> impl Iterator<Item = c_long> {
    AIMED.into_iter().chain([libc::SYS_setpriority])
}

/// All that descends from a porter.
pub struct Family {
    pub porter: pid_t,
}

impl Family {
    /// None for a call of another kind.
    pub fn decide(&self, caller: &Caller) -> Option<Outcome> {
        let [first, second, ..] = caller.arguments.map(|it| it as pid_t);
        let is_own = match caller.call {
            // It can also be aimed at a group, or at all of a user's processes.
            libc::SYS_setpriority => first == libc::PRIO_PROCESS as pid_t && self.has(second),
            libc::SYS_kill if first < -1 => self.has_group(first.unsigned_abs()),
            call if AIMED.contains(&call) => self.has(first),
            _ => return None,
        };
        Some(match is_own {
            true => Outcome::GoesAhead,
            false => Outcome::Fails(libc::ESRCH),
        })
    }

    /// A process or a thread.
    fn has(&self, task: pid_t) -> bool {
        let parent = |task: &pid_t| Some(Status::of(&folder_of(*task)).number("PPid")? as pid_t);
        let ancestors = std::iter::successors(parent(&task), parent);
        task == 0 || ancestors.take(MOST_GENERATIONS).any(|it| it == self.porter)
    }

    /// A group lies within one session, and the server's sessions hold no one else.
    fn has_group(&self, group: u32) -> bool {
        self.members()
            .any(|it| Status::of(&it).number("NSpgid") == Some(group.into()))
    }

    /// Their folders in /proc.
    pub fn members(&self) -> impl Iterator<Item = PathBuf> {
        let mut waiting = children_of(self.porter);
        std::iter::from_fn(move || {
            let next = waiting.pop()?;
            waiting.extend(children_of(next));
            Some(folder_of(next))
        })
    }
}

fn folder_of(task: pid_t) -> PathBuf {
    format!("/proc/{task}").into()
}

fn children_of(process: pid_t) -> Vec<pid_t> {
    let threads = fs::read_dir(folder_of(process).join("task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .flat_map(|it| fs::read_to_string(it.path().join("children")))
        .collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}
