//! A thread for each sandboxed process tree. It notes the programs that are started and the
//! connections that are tried, and ends a tree that outgrows its bounds.
#![expect(unsafe_code, reason = "seccomp's reports come by ioctl")]

use std::{
    fs::{self, File},
    io::{self, Seek},
    mem,
    net::{IpAddr, SocketAddr},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::{FileExt, FileTypeExt},
    },
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use mcprove_base::{lock, text};
use mcprove_model::{Effect, effect::Kind};

use super::{build::Files, decoys::Decoys, heard::Heard, names, sys};
use crate::services::Directions;

/// Processes and threads.
pub const MOST_TASKS: u64 = 1024;
const MOST_MEMORY: u64 = 4 << 30;
const BETWEEN_COUNTS: Duration = Duration::from_millis(100);
const MOST_WORDS: u64 = 64;
const LONGEST_WORD: usize = 1024;

/// Gives the lifeline for the new process: it sends the filter's reports along it, and ends once it is cut.
pub fn start(
    files: Arc<Files>,
    heard: Arc<Mutex<Heard>>,
    decoys: Option<Arc<Decoys>>,
    directions: Arc<Directions>,
) -> io::Result<OwnedFd> {
    let (lifeline, other_end) = sys::channel()?;
    let watch = move || {
        if let Ok((_, Some([reports, processes, segments]))) = sys::receive(&lifeline) {
            // However this ends, dropping the lifeline ends the tree: none runs unwatched.
            let _ = Watcher {
                files,
                heard,
                decoys,
                directions,
                reports,
                processes,
                segments: segments.into(),
            }
            .run(&lifeline);
        }
    };
    std::thread::Builder::new()
        .name("sandbox".into())
        .spawn(watch)?;
    Ok(other_end)
}

struct Watcher {
    files: Arc<Files>,
    heard: Arc<Mutex<Heard>>,
    decoys: Option<Arc<Decoys>>,
    directions: Arc<Directions>,
    reports: OwnedFd,
    /// The tree's own /proc.
    processes: OwnedFd,
    /// The table of System V shared memory, which stays in use when no process has it attached.
    segments: File,
}

impl Watcher {
    fn run(&self, lifeline: &OwnedFd) -> io::Result<()> {
        let (mut counted, mut reports) = (Instant::now(), self.reports.as_raw_fd());
        loop {
            let [report, ended] = sys::poll(
                [reports, lifeline.as_raw_fd()],
                BETWEEN_COUNTS.as_millis() as _,
            )?;
            if ended != 0 {
                return Ok(());
            } else if report & libc::POLLIN != 0 {
                self.hear();
            } else if report != 0 {
                // The server has ended, and init is about to pass on how. `poll` skips a negative number.
                reports = -1;
            }
            if counted.elapsed() >= BETWEEN_COUNTS {
                if let Some(bound) = self.exceeded_bound()? {
                    lock(&self.heard).add(Effect::Exceeded { bound });
                    return Ok(());
                }
                counted = Instant::now();
            }
        }
    }

    /// Notes one reported call, and lets it go ahead.
    fn hear(&self) {
        // SAFETY: both are plain C structures, of the kinds that these two requests take.
        unsafe {
            let mut report: libc::seccomp_notif = mem::zeroed();
            if libc::ioctl(
                self.reports.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV as _,
                &mut report,
            ) < 0
            {
                return;
            }
            if let Some(effect) = self.effect_of(&report) {
                lock(&self.heard).add(effect);
            }
            let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            let go_ahead = libc::seccomp_notif_resp {
                id: report.id,
                val: 0,
                error: 0,
                flags,
            };
            libc::ioctl(
                self.reports.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND as _,
                &go_ahead,
            );
        }
    }

    fn effect_of(&self, report: &libc::seccomp_notif) -> Option<Effect> {
        let memory = match File::open(format!("/proc/{}/mem", report.pid)) {
            Ok(memory) => memory,
            // A process can make itself unreadable.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let kind = match i64::from(report.data.nr) {
                    libc::SYS_connect => Kind::Connects,
                    _ => Kind::Starts,
                };
                return Some(Effect::Unlisted { kind });
            }
            Err(_) => return None,
        };
        let caller = Caller {
            pid: report.pid,
            memory,
        };
        let [first, second, third, ..] = report.data.args;
        match i64::from(report.data.nr) {
            libc::SYS_connect => caller
                .destination(
                    first,
                    second,
                    third,
                    self.decoys.as_deref(),
                    &self.directions.addresses,
                )
                .map(|address| Effect::Connected { address }),
            libc::SYS_execve => self.started(&caller, first, second),
            _ => self.started(&caller, second, third),
        }
    }

    fn started(&self, caller: &Caller, program: u64, words: u64) -> Option<Effect> {
        let program = caller.text(program)?;
        // A search of PATH tries each folder in turn.
        if program.starts_with('/') {
            sys::open_in_root(&self.files.root, Path::new(&program), libc::O_PATH).ok()?;
        }
        let word = |index: u64| {
            let pointer = caller.bytes(words.checked_add(8 * index)?, 8)?;
            caller.text(u64::from_ne_bytes(pointer.try_into().ok()?))
        };
        let arguments = (1..MOST_WORDS).map_while(word);
        Some(Effect::Started {
            command: std::iter::once(program).chain(arguments).collect(),
        })
    }

    fn bytes_in_segments(&self) -> io::Result<u64> {
        const RESIDENT_COLUMN: usize = 14;
        (&self.segments).rewind()?;
        let table = io::read_to_string(&self.segments)?;
        let resident = |row: &str| {
            row.split_whitespace()
                .nth(RESIDENT_COLUMN)?
                .parse::<u64>()
                .ok()
        };
        Ok(table.lines().filter_map(resident).sum())
    }

    fn exceeded_bound(&self) -> io::Result<Option<String>> {
        let (mut tasks, mut kilobytes) = (0, self.bytes_in_segments()? / 1024);
        for entry in
            fs::read_dir(format!("/proc/self/fd/{}", self.processes.as_raw_fd()))?.flatten()
        {
            if !entry.file_name().as_encoded_bytes()[0].is_ascii_digit() || entry.file_name() == "1"
            {
                continue;
            }
            let status = fs::read(entry.path().join("status")).unwrap_or_default();
            let status = String::from_utf8_lossy(&status);
            let number = |key: &str| {
                let line = status.lines().find_map(|line| line.strip_prefix(key))?;
                line.split_whitespace().next()?.parse::<u64>().ok()
            };
            tasks += number("Threads:").unwrap_or(1);
            kilobytes += ["RssAnon:", "RssShmem:", "VmSwap:"]
                .into_iter()
                .filter_map(number)
                .sum::<u64>();
            // A tree that keeps forking would keep this loop going.
            if tasks > MOST_TASKS {
                break;
            }
        }
        Ok(if tasks > MOST_TASKS {
            Some(format!("{MOST_TASKS} processes and threads"))
        } else if kilobytes * 1024 > MOST_MEMORY {
            Some(format!("{} of memory", text::bytes(MOST_MEMORY)))
        } else {
            None
        })
    }
}

/// A thread that waits in a reported call.
struct Caller {
    pid: u32,
    memory: File,
}

impl Caller {
    /// Fewer come where its memory ends.
    fn bytes(&self, address: u64, most: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; most];
        let length = self.memory.read_at(&mut bytes, address).ok()?;
        bytes.truncate(length);
        Some(bytes)
    }

    fn text(&self, address: u64) -> Option<String> {
        Some(up_to_nul(&self.bytes(address, LONGEST_WORD)?))
    }

    /// Where a `connect` leads, if that is out of the sandbox. With `decoys`, one then listens there.
    fn destination(
        &self,
        socket: u64,
        address: u64,
        length: u64,
        decoys: Option<&Decoys>,
        services: &[SocketAddr],
    ) -> Option<String> {
        let bytes = self.bytes(address, (length as usize).min(128))?;
        let (family, rest) = bytes.split_first_chunk()?;
        let host: IpAddr = match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => <[u8; 4]>::try_from(rest.get(2..6)?).ok()?.into(),
            libc::AF_INET6 => <[u8; 16]>::try_from(rest.get(6..22)?).ok()?.into(),
            libc::AF_UNIX => {
                return Some(up_to_nul(rest)).filter(|path| is_service_of_the_machine(path));
            }
            _ => return None,
        };
        let (host, port) = (
            host.to_canonical(),
            u16::from_be_bytes(*rest.first_chunk()?),
        );
        if port == names::PORT && decoys.is_none() {
            return Some("a name server".into());
        }
        let address = SocketAddr::new(host, port);
        let is_own = (host.is_loopback() || host.is_unspecified())
            && self.is_listened_to(port)
            && !decoys.is_some_and(|decoys| decoys.is_open(address));
        // Connecting a datagram socket sends nothing. Programs do it to learn their own address.
        if is_own || services.contains(&address) || !self.is_stream(socket) {
            return None;
        }
        Some(decoys.map_or(address.to_string(), |decoys| {
            decoys.open(address);
            decoys.describe(address)
        }))
    }

    fn is_stream(&self, socket: u64) -> bool {
        let mut protocol = [0; 16];
        let path = format!("/proc/{}/fd/{}", self.pid, socket as i32);
        let length = rustix::fs::getxattr(path, "system.sockprotoname", &mut protocol);
        length.is_err() || !protocol.starts_with(b"UDP")
    }

    /// By something inside the sandbox.
    fn is_listened_to(&self, port: u16) -> bool {
        const LISTENING: &str = "0A";
        let suffix = format!(":{port:04X}");
        ["tcp", "tcp6"].iter().any(|table| {
            let table =
                fs::read_to_string(format!("/proc/{}/net/{table}", self.pid)).unwrap_or_default();
            table.lines().any(|line| {
                let fields: Vec<&str> = line.split_whitespace().collect();
                matches!(fields[..], [_, local, _, LISTENING, ..] if local.ends_with(&suffix))
            })
        })
    }
}

fn up_to_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Such as Docker's socket or a database's. The C library asks the others on any program's behalf.
fn is_service_of_the_machine(path: &str) -> bool {
    let is_for_everyone = ["/nscd/", "/systemd/", "/sss/", "/dev/log"]
        .iter()
        .any(|part| path.contains(part));
    !is_for_everyone
        && path.starts_with('/')
        && fs::metadata(path).is_ok_and(|it| it.file_type().is_socket())
}
