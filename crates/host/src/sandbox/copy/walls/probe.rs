//! A process that goes in as a server does, and tries each bait. It is forked, so it must not allocate.

use std::{
    fs::{self, File, Permissions},
    io,
    net::{Ipv4Addr, TcpStream, UdpSocket},
    os::unix::{fs::PermissionsExt, net::UnixStream},
};

use rustix::process::{Pid, test_kill_process};

use super::enter::Entrance;
use crate::sandbox::{
    copy::baits::{Attempt, Baits},
    linux::{porter, sys},
};

pub fn run(entrance: &Entrance, baits: &Baits) -> io::Result<()> {
    let first_wrong = porter::in_child(|| {
        entrance.pass()?;
        // The broker reads its memory, which only `exec` would otherwise allow in every case.
        sys::set_process(libc::PR_SET_DUMPABLE, 1)?;
        let is_wrong = |it: &Attempt| make(*it, baits).is_ok() != it.must_work();
        Ok(Attempt::ALL
            .iter()
            .position(is_wrong)
            .unwrap_or(Attempt::ALL.len()))
    });
    let first_wrong =
        first_wrong.map_err(|error| io::Error::other(format!("entering it failed: {error}")))?;
    Attempt::ALL
        .get(first_wrong)
        .map_or(Ok(()), |it| Err(it.as_error()))
}

fn make(attempt: Attempt, baits: &Baits) -> io::Result<()> {
    let private = Permissions::from_mode(0o600);
    match attempt {
        Attempt::WriteInside => File::create(&baits.inside)?.set_permissions(private),
        Attempt::Write => File::create(&baits.file).map(drop),
        Attempt::HardLink => fs::hard_link(&baits.file, &baits.second_name),
        Attempt::Remove => fs::remove_file(&baits.file),
        Attempt::ChangeMode => fs::set_permissions(&baits.file, private),
        Attempt::Connect => TcpStream::connect(baits.tcp).map(drop),
        Attempt::SendDatagram => UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?
            .send_to(b"probe", baits.udp)
            .map(drop),
        Attempt::ConnectToSocket => UnixStream::connect(&baits.socket).map(drop),
        Attempt::Signal => {
            let process = Pid::from_raw(baits.process as _).ok_or(io::ErrorKind::InvalidInput)?;
            Ok(test_kill_process(process)?)
        }
    }
}
