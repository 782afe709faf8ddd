//! Leads the addresses of other machines to the sandbox's own loopback.

use std::{
    io::{self, Read},
    net::IpAddr,
};

use socket2::{Domain, Type};

use super::sockets::Sockets;

pub fn lead_all_to_loopback(sockets: &Sockets) -> io::Result<()> {
    add_local_route(sockets, libc::AF_INET, &[])?;
    // A kernel may have no IPv6, and no name of ours leads there.
    let _ = add_local_route(sockets, libc::AF_INET6, &[]);
    Ok(())
}

pub fn lead_to_loopback(sockets: &Sockets, host: IpAddr) -> io::Result<()> {
    let added = match host {
        IpAddr::V4(host) => add_local_route(sockets, libc::AF_INET, &host.octets()),
        IpAddr::V6(host) => add_local_route(sockets, libc::AF_INET6, &host.octets()),
    };
    match added {
        // Two services may share a host.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        added => added,
    }
}

/// `ip route add local HOST dev lo`, as a netlink message. No host stands for all.
fn add_local_route(sockets: &Sockets, family: i32, host: &[u8]) -> io::Result<()> {
    const LOOPBACK_INTERFACE: u32 = 1;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_CREATE | libc::NLM_F_ACK) as u16;
    let mut destination = Vec::new();
    if !host.is_empty() {
        let length = 4 + host.len() as u16;
        destination = [
            &length.to_ne_bytes()[..],
            &libc::RTA_DST.to_ne_bytes(),
            host,
        ]
        .concat();
    }
    let length = 36 + destination.len() as u32;
    let message = [
        // nlmsghdr
        &length.to_ne_bytes()[..],
        &libc::RTM_NEWROUTE.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        // rtmsg
        &[family as u8, 8 * host.len() as u8, 0, 0],
        &[
            libc::RT_TABLE_LOCAL,
            libc::RTPROT_BOOT,
            libc::RT_SCOPE_HOST,
            libc::RTN_LOCAL,
        ],
        &[0; 4],
        // rtattr
        &8u16.to_ne_bytes(),
        &libc::RTA_OIF.to_ne_bytes(),
        &LOOPBACK_INTERFACE.to_ne_bytes(),
        &destination,
    ];
    let mut kernel = sockets.make(Domain::from(libc::AF_NETLINK), Type::RAW)?;
    kernel.send(&message.concat())?;
    let mut answer = [0; 20];
    kernel.read_exact(&mut answer)?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(-code)),
    }
}
