//! Lets us reach a server that listens in the sandbox: the same port outside leads to it. Connections
//! only go in.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use mcprove_model::{Endpoint, SandboxKind, target::Launch};
use tokio::{
    io::{copy, copy_bidirectional},
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
};

use crate::{
    Host, Tree, run_command,
    sandbox::{Isolation, WayIn},
};

impl Host {
    /// Gives the work that carries connections, for as long as it is kept going. There is none outside the sandbox.
    pub async fn bridge(self: &Arc<Self>) -> io::Result<Option<impl Future<Output = ()> + use<>>> {
        // On macOS it listens on the machine's own loopback.
        let is_apart = self
            .sandbox_kind()
            .is_some_and(|it| it != SandboxKind::Seatbelt);
        let (true, Endpoint::Url(remote)) = (is_apart, self.endpoint()) else {
            return Ok(None);
        };
        let port = remote.url.port_or_known_default().unwrap_or_default();
        let name = remote
            .url
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let addresses: Vec<SocketAddr> = match name.parse::<IpAddr>() {
            Ok(host) => vec![(host, port).into()],
            Err(_) => vec![
                (Ipv4Addr::LOCALHOST, port).into(),
                (Ipv6Addr::LOCALHOST, port).into(),
            ],
        };
        let (listener, host) = (TcpListener::bind(addresses[0]).await?, self.clone());
        Ok(Some(async move {
            let mut connections = JoinSet::new();
            loop {
                match listener.accept().await {
                    Ok((outside, _)) => {
                        drop(connections.spawn(carry(outside, host.clone(), addresses.clone())))
                    }
                    // Usually there are no descriptors left, until a connection ends.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
                while connections.try_join_next().is_some() {}
            }
        }))
    }
}

async fn carry(
    mut outside: TcpStream,
    host: Arc<Host>,
    addresses: Vec<SocketAddr>,
) -> io::Result<()> {
    let sandbox = host.sandbox().ok_or(io::ErrorKind::Unsupported)?;
    outside.set_nodelay(true)?;
    for address in addresses {
        match sandbox.way_in(address)? {
            WayIn::Socket(socket, address) => {
                if let Ok(mut inside) = connect(socket, address).await {
                    return copy_bidirectional(&mut outside, &mut inside)
                        .await
                        .map(drop);
                }
            }
            WayIn::Relay(relay) => return carry_through(outside, &relay).await,
        }
    }
    Ok(())
}

async fn connect(socket: std::net::TcpStream, address: SocketAddr) -> io::Result<TcpStream> {
    socket.set_nonblocking(true)?;
    let inside = TcpSocket::from_std_stream(socket).connect(address).await?;
    inside.set_nodelay(true)?;
    Ok(inside)
}

/// Until either side closes.
async fn carry_through(mut outside: TcpStream, relay: &Launch) -> io::Result<()> {
    let mut tree = Tree::spawn(relay, false, &[], None)?;
    let pipes = tree.child.stdin().take().zip(tree.child.stdout().take());
    let (mut stdin, mut stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut from_us, mut to_us) = outside.split();
    tokio::select! {
        carried = copy(&mut from_us, &mut stdin) => carried.map(drop),
        carried = copy(&mut stdout, &mut to_us) => carried.map(drop),
    }
}

/// Whether anything in a sandbox takes connections at this address.
pub(crate) async fn is_listened_to(sandbox: &dyn Isolation, address: SocketAddr) -> bool {
    const PATIENCE: Duration = Duration::from_secs(10);
    match sandbox.way_in(address) {
        Ok(WayIn::Socket(socket, address)) => connect(socket, address).await.is_ok(),
        Ok(WayIn::Relay(relay)) => run_command(&relay, b"", PATIENCE).await.is_ok(),
        Err(_) => false,
    }
}
