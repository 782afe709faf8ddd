//! A loopback of the server's own. Whatever port it listens on, it gets a free one on the machine's,
//! and it can connect only to those, to ours, and to the stand-in's.

use std::{
    collections::HashMap,
    io::{self, Read},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::{Arc, Mutex, OnceLock},
};

use mcprove_base::lock;
use socket2::{Domain, Socket, Type};
use tokio::sync::mpsc::UnboundedSender;

use crate::sandbox::linux::{MOST_DECOYS, listening_sockets, names::Names};

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

#[derive(Default)]
pub struct Loopback {
    /// By the inode of each socket that the server has bound, the port that it asked for.
    bound: Mutex<HashMap<u64, u16>>,
    /// They are kept open, so that their ports cannot go to another program.
    ours: Mutex<Vec<TcpListener>>,
    /// The same, by the address that each stands for.
    decoys: Mutex<HashMap<SocketAddr, TcpListener>>,
    /// Who answers on decoys, and a port that the server will listen on itself.
    stand_in: OnceLock<(UnboundedSender<TcpListener>, Option<u16>)>,
    pub names: Arc<Names>,
}

impl Loopback {
    pub fn bind(&self, wanted: u16) -> io::Result<Socket> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&SocketAddr::from(ANY_PORT).into())?;
        lock(&self.bound).insert(rustix::fs::fstat(&socket)?.st_ino, wanted);
        Ok(socket)
    }

    pub fn has_bound(&self, inode: u64) -> bool {
        lock(&self.bound).contains_key(&inode)
    }

    /// Where the server really listens, by the port that it asked for or the one that it got.
    pub fn servers_listener(&self, port: u16) -> Option<SocketAddr> {
        let bound = lock(&self.bound);
        if bound.is_empty() {
            return None;
        }
        // The port of one that it has closed may be another program's by now.
        let mut listening = listening_sockets("/proc/self/net/tcp");
        let found = listening.find(|it| {
            bound
                .get(&it.inode)
                .is_some_and(|wanted| [*wanted, it.port].contains(&port))
        })?;
        Some((Ipv4Addr::LOCALHOST, found.port).into())
    }

    /// Where a connection leads that stays inside.
    pub fn own_listener(&self, address: SocketAddr) -> Option<SocketAddr> {
        if !is_local(address) {
            return None;
        }
        let ours = lock(&self.ours);
        let ours = ours
            .iter()
            .flat_map(TcpListener::local_addr)
            .find(|it| it.port() == address.port());
        ours.or_else(|| self.servers_listener(address.port()))
    }

    pub fn new_listener(&self) -> io::Result<TcpListener> {
        let listener = TcpListener::bind(ANY_PORT)?;
        lock(&self.ours).push(listener.try_clone()?);
        Ok(listener)
    }

    pub fn intercept(&self, listeners: UnboundedSender<TcpListener>, reserved_port: Option<u16>) {
        self.stand_in.get_or_init(|| (listeners, reserved_port));
    }

    pub fn has_stand_in(&self) -> bool {
        self.stand_in.get().is_some()
    }

    /// Where the stand-in answers for an address, if there is one.
    pub fn decoy(&self, address: SocketAddr) -> Option<SocketAddr> {
        let (stand_in, reserved_port) = self.stand_in.get()?;
        let mut decoys = lock(&self.decoys);
        let is_reserved = is_local(address) && *reserved_port == Some(address.port());
        if !decoys.contains_key(&address) && !is_reserved && decoys.len() < MOST_DECOYS {
            let listener = TcpListener::bind(ANY_PORT).ok()?;
            stand_in.send(listener.try_clone().ok()?).ok()?;
            decoys.insert(address, listener);
        }
        decoys.get(&address)?.local_addr().ok()
    }

    /// One end of a pair that carries whole messages, as UDP does, and leads nowhere else.
    pub fn line_to_name_server(&self) -> io::Result<Socket> {
        let (theirs, mut ours) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None)?;
        let names = self.names.clone();
        std::thread::Builder::new()
            .name("names".into())
            .spawn(move || {
                let mut query = [0; 1500];
                while let Ok(length @ 1..) = ours.read(&mut query) {
                    if let Some(answer) = names.answer(&query[..length]) {
                        let _ = ours.send_with_flags(&answer, libc::MSG_NOSIGNAL);
                    }
                }
            })?;
        Ok(theirs)
    }
}

pub fn is_local(address: SocketAddr) -> bool {
    address.ip().is_loopback() || address.ip().is_unspecified()
}
