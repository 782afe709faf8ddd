//! Reads the system's list of processes.

use std::collections::HashMap;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The resident memory of a process and its descendants.
pub fn resident_bytes(pid: u32) -> Option<u64> {
    let system = snapshot(ProcessRefreshKind::nothing().with_memory())?;
    Some(
        family(&system, pid)
            .iter()
            .map(|process| process.memory())
            .sum(),
    )
    .filter(|bytes| *bytes > 0)
}

pub(crate) fn snapshot(details: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
    Some(system)
}

/// The process itself comes first.
pub(crate) fn family(system: &System, pid: u32) -> Vec<&sysinfo::Process> {
    let mut children: HashMap<Pid, Vec<&sysinfo::Process>> = HashMap::new();
    for process in system.processes().values() {
        process
            .parent()
            .into_iter()
            .for_each(|parent| children.entry(parent).or_default().push(process));
    }
    let mut found: Vec<_> = system.process(Pid::from_u32(pid)).into_iter().collect();
    let mut next = 0;
    while let Some(parent) = found.get(next).copied() {
        // Windows keeps a dead parent's number, so an older process is no child of this one.
        let born_later = children
            .remove(&parent.pid())
            .into_iter()
            .flatten()
            .filter(|it| it.start_time() >= parent.start_time());
        found.extend(born_later);
        next += 1;
    }
    found
}
