//! The name server on the sandbox's network.

use std::{
    fs, io,
    net::{Ipv4Addr, Shutdown, SocketAddr, UdpSocket},
    sync::Arc,
};

use socket2::{Socket, Type};

use super::sockets::Sockets;
use crate::sandbox::linux::names::{Names, PORT};

/// Stops when dropped.
pub struct NameService {
    socket: Socket,
    pub names: Arc<Names>,
}

impl NameService {
    /// It listens where the machine's own first name server does, so the server's files need no change.
    pub fn start(sockets: &Sockets) -> io::Result<Self> {
        let settings = fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
        let named = |line: &str| {
            line.strip_prefix("nameserver")?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        };
        let host = settings
            .lines()
            .find_map(named)
            .unwrap_or(Ipv4Addr::LOCALHOST.into());
        let socket = sockets.bound(SocketAddr::new(host, PORT), Type::DGRAM)?;
        let names = Arc::<Names>::default();
        let (listening, known) = (UdpSocket::from(socket.try_clone()?), names.clone());
        std::thread::Builder::new()
            .name("names".into())
            .spawn(move || {
                let mut query = [0; 1500];
                // After the shutdown a read has no sender, at which `recv_from` can panic. `peek` asks for none.
                while let Ok(1..) = listening.peek(&mut query)
                    && let Ok((length, asker)) = listening.recv_from(&mut query)
                {
                    if let Some(answer) = known.answer(&query[..length]) {
                        let _ = listening.send_to(&answer, asker);
                    }
                }
            })?;
        Ok(Self { socket, names })
    }
}

impl Drop for NameService {
    fn drop(&mut self) {
        // This wakes the thread, although it reports that the socket is not connected.
        let _ = self.socket.shutdown(Shutdown::Read);
    }
}
