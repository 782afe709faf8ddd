//! Stands for the sandbox on systems that have none.

use std::{
    io,
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
};

use mcprove_model::{Effect, target::Launch};
use tokio::sync::mpsc::UnboundedSender;

use crate::services::{Contents, Directions};

/// There can be no value of this type.
pub enum Sandbox {}

impl Sandbox {
    pub fn new(_: &Launch, _: Directions) -> io::Result<Self> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "it needs Linux on x86-64 or Arm64",
        ))
    }

    pub(crate) fn annex(&self) -> io::Result<Self> {
        match *self {}
    }

    pub(crate) fn unprivileged_annex(&self) -> io::Result<Self> {
        match *self {}
    }

    pub(crate) fn read_folder(&self, _: &Path) -> io::Result<Contents> {
        match *self {}
    }

    pub(crate) fn write_folder(&self, _: &Path, _: &Contents) -> io::Result<()> {
        match *self {}
    }

    pub fn reset(&self) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn confine(&self, _: &mut std::process::Command, _: &Path) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn scratch(&self) -> io::Result<crate::inside::Scratch> {
        match *self {}
    }

    pub fn take_effects(&self) -> Vec<Effect> {
        match *self {}
    }

    pub fn take_effects_in_passing(&self) -> Vec<Effect> {
        match *self {}
    }

    pub(crate) fn refused_since_launch(&self) -> Vec<Effect> {
        match *self {}
    }

    pub(crate) fn plant_for(&self, _: &str, _: &[PathBuf]) {
        match *self {}
    }

    pub(crate) fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        match *self {}
    }

    pub(crate) fn has(&self, _: &Path) -> bool {
        match *self {}
    }

    pub(crate) fn new_listener(&self) -> io::Result<TcpListener> {
        match *self {}
    }

    pub(crate) fn socket_for(&self, _: SocketAddr) -> io::Result<TcpStream> {
        match *self {}
    }

    pub(crate) fn intercept(
        &self,
        _: UnboundedSender<TcpListener>,
        _: &str,
        _: Option<u16>,
    ) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn listener(&self) -> io::Result<TcpListener> {
        match *self {}
    }
}
