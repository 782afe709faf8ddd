//! Puts a listener of ours wherever the server connects, for the stand-in upstream to answer on.
//!
//! Every address is routed to the sandbox's own loopback, and every name resolves to a made-up
//! address. `watch` holds each `connect` until something listens at its destination.

use std::{
    collections::HashSet,
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::{Arc, Mutex},
};

use mcprove_base::lock;
use tokio::sync::mpsc::UnboundedSender;

use super::{names::NameService, routes, sockets::Sockets};
use crate::sandbox::linux::MOST_DECOYS;

pub struct Decoys {
    sockets: Arc<Sockets>,
    name_service: NameService,
    listeners: UnboundedSender<TcpListener>,
    opened: Mutex<HashSet<SocketAddr>>,
    /// The server will listen on this one itself.
    reserved_port: Option<u16>,
}

impl Decoys {
    pub fn new(
        sockets: Arc<Sockets>,
        listeners: UnboundedSender<TcpListener>,
        reserved_port: Option<u16>,
    ) -> io::Result<Self> {
        routes::lead_all_to_loopback(&sockets)?;
        Ok(Self {
            name_service: NameService::start(&sockets)?,
            sockets,
            listeners,
            opened: Mutex::default(),
            reserved_port,
        })
    }

    pub fn is_open(&self, address: SocketAddr) -> bool {
        lock(&self.opened).contains(&address)
    }

    /// If this fails, the server's connection is refused.
    pub fn open(&self, address: SocketAddr) {
        let mut opened = lock(&self.opened);
        let is_own = address.ip().is_loopback() || address.ip().is_unspecified();
        if opened.contains(&address)
            || opened.len() >= MOST_DECOYS
            || (is_own && self.reserved_port == Some(address.port()))
        {
            return;
        }
        let host = if address.ip().is_unspecified() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            address.ip()
        };
        if let Ok(listener) = self.sockets.listener(SocketAddr::new(host, address.port())) {
            let _ = self.listeners.send(listener);
            opened.insert(address);
        }
    }

    /// By the name that the server looked up, if it did.
    pub fn describe(&self, address: SocketAddr) -> String {
        self.name_service.names.describe(address)
    }
}
