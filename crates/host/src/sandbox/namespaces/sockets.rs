//! Sockets of ours on the sandbox's network. A socket stays in the namespace in which it was made,
//! so a short-lived child goes in, makes some, and hands them back.
#![expect(unsafe_code, reason = "the child may make only raw system calls")]

use std::{
    collections::HashMap,
    io,
    net::{SocketAddr, TcpListener},
    os::fd::OwnedFd,
    sync::Mutex,
};

use libc::c_int;
use mcprove_base::lock;
use socket2::{Domain, Socket, Type};

use super::build::{self, Network};
use crate::sandbox::linux::sys;

/// One fork makes this many.
const BATCH: usize = 8;

pub struct Sockets {
    namespaces: [OwnedFd; 2],
    spare: Mutex<HashMap<(c_int, c_int), Vec<OwnedFd>>>,
}

impl Sockets {
    pub fn new(network: &Network) -> io::Result<Self> {
        Ok(Self {
            namespaces: [network.users.try_clone()?, network.namespace.try_clone()?],
            spare: Mutex::default(),
        })
    }

    pub fn make(&self, family: Domain, kind: Type) -> io::Result<Socket> {
        let (family, kind): (c_int, c_int) = (family.into(), kind.into());
        let mut spare = lock(&self.spare);
        let spare = spare.entry((family, kind)).or_default();
        if spare.is_empty() {
            spare.extend(
                build::from_child(|parent| {
                    self.namespaces.iter().try_for_each(sys::join)?;
                    // SAFETY: it takes no pointer.
                    let one = || sys::descriptor(unsafe { libc::socket(family, kind, 0) });
                    let batch: [OwnedFd; BATCH] = [
                        one()?,
                        one()?,
                        one()?,
                        one()?,
                        one()?,
                        one()?,
                        one()?,
                        one()?,
                    ];
                    build::hand_over(parent, batch.each_ref())
                })
                .map(|batch: [OwnedFd; BATCH]| batch)?,
            );
        }
        spare
            .pop()
            .map(Socket::from)
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    pub fn bound(&self, address: SocketAddr, kind: Type) -> io::Result<Socket> {
        let socket = self.make(Domain::for_address(address), kind)?;
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            // Unlike IPv4, it takes no address that only a route makes local.
            socket.set_freebind_v6(true)?;
        }
        socket.bind(&address.into())?;
        Ok(socket)
    }

    pub fn listener(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.bound(address, Type::STREAM)?;
        socket.listen(1024)?;
        Ok(socket.into())
    }
}
