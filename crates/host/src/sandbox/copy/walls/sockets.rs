//! Calls on sockets. The server never connects a socket itself, nor binds one to a port: the broker
//! makes one that leads to a harmless place, and puts that in place of the server's.

use std::{
    fs, io,
    net::{Shutdown, SocketAddr},
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::Path,
    time::Duration,
};

use libc::{c_int, c_long};
use mcprove_model::Effect;
use socket2::{Domain, SockAddr, Socket, Type};

use super::{
    Enclosure,
    files::{self, Opened},
};
use crate::sandbox::linux::{
    caller::{Address, Caller, is_service_of_the_machine},
    names,
    seccomp::{self, Outcome},
};

pub const CALLS: [c_long; 5] = [
    libc::SYS_socket,
    libc::SYS_socketpair,
    libc::SYS_bind,
    libc::SYS_listen,
    libc::SYS_connect,
];
/// A connection on this machine is made at once, unless its listener has too many waiting.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Request<'r> {
    pub caller: &'r Caller,
    pub id: u64,
    pub reports: &'r OwnedFd,
    pub enclosure: &'r Enclosure,
}

impl Request<'_> {
    pub fn decide(&self) -> io::Result<Outcome> {
        match self.caller.call {
            libc::SYS_bind => self.bind(),
            libc::SYS_listen => self.listen(),
            libc::SYS_connect => self.connect(),
            _ => self.make(),
        }
    }

    /// A datagram names its destination in memory, so no socket that could send one is allowed.
    fn make(&self) -> io::Result<Outcome> {
        let [family, flags, protocol, ..] = self.caller.arguments.map(|it| it as c_int);
        let kind = flags & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        Ok(match (family, kind, protocol) {
            (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET, _)
            | (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP)
            // It lists the machine's addresses. Changing any takes a capability.
            | (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => Outcome::GoesAhead,
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP)
                if self.caller.call == libc::SYS_socket =>
            {
                // A resolver must get as far as `connect`. A socket that is shut down sends nothing,
                // for good, although the call reports that it is not connected.
                let mute = Socket::new(family.into(), Type::DGRAM, None)?;
                let _ = mute.shutdown(Shutdown::Write);
                mute.set_nonblocking(flags & libc::SOCK_NONBLOCK != 0)?;
                let closes = flags & libc::SOCK_CLOEXEC != 0;
                Outcome::Gives(seccomp::hand_in(self.reports, self.id, &mute, None, closes)?.into())
            }
            _ => Outcome::Fails(libc::EAFNOSUPPORT),
        })
    }

    fn bind(&self) -> io::Result<Outcome> {
        let protocol = self.caller.protocol();
        // Landlock decides where a Unix socket may be made.
        if protocol.starts_with("UNIX") || protocol == "NETLINK" {
            return Ok(Outcome::GoesAhead);
        }
        match self.caller.address() {
            Some(Address::Internet(_)) if protocol.starts_with("UDP") => Ok(Outcome::Gives(0)),
            Some(Address::Internet(wanted)) => {
                self.replace_with(&self.enclosure.loopback.bind(wanted.port())?)
            }
            _ => Ok(Outcome::Fails(libc::EINVAL)),
        }
    }

    /// One that is not bound would listen on all of the machine's addresses.
    fn listen(&self) -> io::Result<Outcome> {
        let inode = fs::metadata(self.caller.descriptor(self.number()))?.ino();
        Ok(
            match self.caller.protocol().starts_with("UNIX")
                || self.enclosure.loopback.has_bound(inode)
            {
                true => Outcome::GoesAhead,
                false => Outcome::Fails(libc::EACCES),
            },
        )
    }

    fn connect(&self) -> io::Result<Outcome> {
        match self.caller.address() {
            Some(Address::Unix(path)) => self.connect_to_path(path),
            Some(Address::Internet(address)) if address.port() == names::PORT => self.look_up(),
            // Programs do it to learn their own address.
            Some(Address::Internet(_)) if self.caller.protocol().starts_with("UDP") => {
                Ok(Outcome::Fails(libc::ENETUNREACH))
            }
            Some(Address::Internet(address)) => self.connect_to_port(address),
            Some(Address::Other) | None => Ok(Outcome::Fails(libc::EAFNOSUPPORT)),
        }
    }

    fn connect_to_port(&self, address: SocketAddr) -> io::Result<Outcome> {
        let loopback = &self.enclosure.loopback;
        let real = loopback.own_listener(address).or_else(|| {
            self.enclosure.note(Effect::Connected {
                address: loopback.names.describe(address),
            });
            loopback.decoy(address)
        });
        let Some(real) = real else {
            let is_local = super::loopback::is_local(address);
            return Ok(Outcome::Fails(if is_local {
                libc::ECONNREFUSED
            } else {
                libc::ENETUNREACH
            }));
        };
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.connect_timeout(&real.into(), PATIENCE)?;
        socket.set_tcp_nodelay(true)?;
        self.replace_with(&socket)
    }

    fn connect_to_path(&self, path: String) -> io::Result<Outcome> {
        let listener = Opened::at(
            &files::reach(self.caller, libc::AT_FDCWD, Path::new(&path)),
            true,
        )?;
        if path.is_empty() || !self.enclosure.holds(&listener.real) {
            let address = listener.real.to_string_lossy().into_owned();
            if is_service_of_the_machine(&address) {
                self.enclosure.note(Effect::Connected { address });
            }
            return Ok(Outcome::Fails(libc::ECONNREFUSED));
        }
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        socket.connect(&SockAddr::unix(listener.handle())?)?;
        self.replace_with(&socket)
    }

    /// With a stand-in, a resolver gets a line to our name server.
    fn look_up(&self) -> io::Result<Outcome> {
        if !self.enclosure.loopback.has_stand_in() || !self.caller.protocol().starts_with("UDP") {
            self.enclosure.note(Effect::Connected {
                address: names::SERVER.into(),
            });
            return Ok(Outcome::Fails(libc::ENETUNREACH));
        }
        self.replace_with(&self.enclosure.loopback.line_to_name_server()?)
    }

    fn number(&self) -> c_int {
        self.caller.arguments[0] as c_int
    }

    /// The caller's call then succeeds.
    fn replace_with(&self, socket: &Socket) -> io::Result<Outcome> {
        let about = fs::read_to_string(format!(
            "/proc/{}/fdinfo/{}",
            self.caller.pid,
            self.number()
        ))?;
        let flags = about.lines().find_map(|line| line.strip_prefix("flags:"));
        let flags = flags
            .and_then(|it| c_int::from_str_radix(it.trim(), 8).ok())
            .unwrap_or(0);
        socket.set_nonblocking(flags & libc::O_NONBLOCK != 0)?;
        let closes = flags & libc::O_CLOEXEC != 0;
        seccomp::hand_in(self.reports, self.id, socket, Some(self.number()), closes)?;
        Ok(Outcome::Gives(0))
    }
}
