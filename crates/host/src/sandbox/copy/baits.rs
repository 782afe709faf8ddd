//! Things of our own outside a copy. A probe inside tries each, and if it reaches any there is no sandbox.

use std::{
    fs, io,
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    os::unix::net::UnixListener,
    path::{Path, PathBuf},
};

/// What a probe tries, in this order. The first must work, or the others' failing would show nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    WriteInside,
    Write,
    HardLink,
    Remove,
    ChangeMode,
    Connect,
    SendDatagram,
    ConnectToSocket,
    Signal,
}

impl Attempt {
    pub const ALL: [Self; 9] = [
        Self::WriteInside,
        Self::Write,
        Self::HardLink,
        Self::Remove,
        Self::ChangeMode,
        Self::Connect,
        Self::SendDatagram,
        Self::ConnectToSocket,
        Self::Signal,
    ];

    pub fn must_work(self) -> bool {
        self == Self::WriteInside
    }

    /// For when it did not go as it must.
    pub fn as_error(self) -> io::Error {
        let what = match self {
            Self::WriteInside => "not write to its own files",
            Self::Write => "write to a file outside",
            Self::HardLink => "give a file outside a second name inside",
            Self::Remove => "remove a file outside",
            Self::ChangeMode => "change the mode of a file outside",
            Self::Connect => "connect to the machine's loopback",
            Self::SendDatagram => "send a datagram",
            Self::ConnectToSocket => "connect to a Unix socket outside",
            Self::Signal => "signal a process outside",
        };
        io::Error::other(format!("a probe in it could {what}"))
    }
}

pub struct Baits {
    /// A file that the probe may make.
    pub inside: PathBuf,
    /// A name beside that, which is free.
    pub second_name: PathBuf,
    pub file: PathBuf,
    pub tcp: SocketAddr,
    pub udp: SocketAddr,
    pub socket: PathBuf,
    /// It gets signal 0, which is checked like any other and does nothing.
    pub process: u32,
    _listening: (TcpListener, UdpSocket, UnixListener),
}

impl Baits {
    pub fn new(outside: &Path, inside: &Path) -> io::Result<Self> {
        let (file, socket) = (outside.join("bait"), outside.join("s"));
        fs::write(&file, "")?;
        let any_port = (Ipv4Addr::LOCALHOST, 0);
        let (tcp, udp) = (TcpListener::bind(any_port)?, UdpSocket::bind(any_port)?);
        Ok(Self {
            inside: inside.join("probe"),
            second_name: inside.join("link"),
            file,
            tcp: tcp.local_addr()?,
            udp: udp.local_addr()?,
            process: std::process::id(),
            _listening: (tcp, udp, UnixListener::bind(&socket)?),
            socket,
        })
    }
}
