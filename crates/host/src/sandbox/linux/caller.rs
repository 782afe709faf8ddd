//! A thread that waits in a reported call, and what it has asked for.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    net::{IpAddr, SocketAddr},
    os::unix::{
        ffi::OsStringExt,
        fs::{FileExt, FileTypeExt},
    },
    path::{Path, PathBuf},
};

use libc::{c_int, c_long};
use mcprove_model::Effect;

const MOST_WORDS: u64 = 64;
const LONGEST_WORD: usize = 1024;

pub struct Caller {
    pub pid: u32,
    pub call: c_long,
    pub arguments: [u64; 6],
    memory: File,
}

pub enum Address {
    Internet(SocketAddr),
    /// Empty for an abstract one.
    Unix(String),
    Other,
}

impl Caller {
    pub fn of(report: &libc::seccomp_notif) -> io::Result<Self> {
        Ok(Self {
            pid: report.pid,
            call: report.data.nr.into(),
            arguments: report.data.args,
            memory: File::open(format!("/proc/{}/mem", report.pid))?,
        })
    }

    /// Fewer come where its memory ends.
    pub fn bytes(&self, address: u64, most: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; most];
        let length = self.memory.read_at(&mut bytes, address).ok()?;
        bytes.truncate(length);
        Some(bytes)
    }

    fn text(&self, address: u64) -> Option<String> {
        Some(text_in(&self.bytes(address, LONGEST_WORD)?))
    }

    pub fn path(&self, address: u64) -> Option<PathBuf> {
        let bytes = self.bytes(address, libc::PATH_MAX as usize)?;
        Some(OsString::from_vec(up_to_nul(&bytes).to_vec()).into())
    }

    /// How we reach one of its descriptors.
    pub fn descriptor(&self, number: c_int) -> PathBuf {
        format!("/proc/{}/fd/{number}", self.pid).into()
    }

    /// For `execve` and `execveat`. A search of PATH tries each folder in turn, so a program must be there.
    pub fn started(&self, is_there: impl Fn(&Path) -> bool) -> Option<Effect> {
        let first = usize::from(self.call == libc::SYS_execveat);
        let (program, words) = (self.text(self.arguments[first])?, self.arguments[first + 1]);
        if program.starts_with('/') && !is_there(Path::new(&program)) {
            return None;
        }
        let word = |index: u64| {
            let pointer = self.bytes(words.checked_add(8 * index)?, 8)?;
            self.text(u64::from_ne_bytes(pointer.try_into().ok()?))
        };
        let arguments = (1..MOST_WORDS).map_while(word);
        Some(Effect::Started {
            command: std::iter::once(program).chain(arguments).collect(),
        })
    }

    /// For `connect` and `bind`.
    pub fn address(&self) -> Option<Address> {
        let [_, address, length, ..] = self.arguments;
        let bytes = self.bytes(address, (length as usize).min(128))?;
        let (family, rest) = bytes.split_first_chunk()?;
        let host: IpAddr = match c_int::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => <[u8; 4]>::try_from(rest.get(2..6)?).ok()?.into(),
            libc::AF_INET6 => <[u8; 16]>::try_from(rest.get(6..22)?).ok()?.into(),
            libc::AF_UNIX => return Some(Address::Unix(text_in(rest))),
            _ => return Some(Address::Other),
        };
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        Some(Address::Internet(SocketAddr::new(
            host.to_canonical(),
            port,
        )))
    }

    /// That of the socket in its first argument, such as `TCPv6` or `UDP`. Empty if it cannot be told.
    pub fn protocol(&self) -> String {
        let (socket, mut name) = (self.descriptor(self.arguments[0] as c_int), [0; 32]);
        let _ = rustix::fs::getxattr(socket, "system.sockprotoname", &mut name);
        text_in(&name)
    }
}

fn up_to_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn text_in(bytes: &[u8]) -> String {
    String::from_utf8_lossy(up_to_nul(bytes)).into_owned()
}

/// Such as Docker's socket or a database's. The C library asks the others on any program's behalf.
pub fn is_service_of_the_machine(path: &str) -> bool {
    let is_for_everyone = ["/nscd/", "/systemd/", "/sss/", "/dev/log"]
        .iter()
        .any(|part| path.contains(part));
    !is_for_everyone
        && path.starts_with('/')
        && fs::metadata(path).is_ok_and(|it| it.file_type().is_socket())
}
