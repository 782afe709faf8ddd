//! A place for a database's own programs. Each runs in a container of the database's image, and
//! they share their data through the /dev/shm of an idle one.

use std::{
    fs,
    io::{self, Read},
    path::Path,
    process::Command,
    sync::Arc,
};

use mcprove_model::{Effect, SandboxKind, target::Launch};

use super::{
    as_engines_client,
    engine::{self, Container, Recipe},
};
use crate::{
    sandbox::{Admission, DatabaseAnnex, Isolation},
    services::Contents,
};

/// Every usual image has this user.
const NOBODY: &str = "--user=65534:65534";
const SEEDS: &str = "/dev/shm/mcprove-seeds";

pub struct Database {
    image: String,
    network: Arc<Container>,
    memory: Arc<Container>,
}

impl Database {
    pub fn new(image: &str, network: Arc<Container>) -> io::Result<Self> {
        let recipe = Recipe {
            options: vec!["--ipc=shareable".into(), "--shm-size=1g".into()],
            image: image.to_owned(),
            ..Recipe::default()
        };
        Ok(Self {
            memory: Container::idle(&network.engine, recipe, Vec::new())?,
            image: image.to_owned(),
            network,
        })
    }

    fn tar(&self, words: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let exec = ["exec", "--interactive", NOBODY, &self.memory.id, "tar"];
        engine::finish(&self.memory.engine.launch(&[&exec, words].concat()), input)
    }

    /// psql is told of a seed by its path on this machine.
    fn with_seed_inside(&self, word: &str) -> io::Result<String> {
        let Some(seed) = word.strip_prefix("--file=").map(Path::new) else {
            return Ok(word.to_owned());
        };
        let name = seed.file_name().unwrap_or_default();
        self.write_folder(SEEDS.as_ref(), &vec![(name.into(), Some(fs::read(seed)?))])?;
        Ok(format!("--file={SEEDS}/{}", name.display()))
    }
}

impl Isolation for Database {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Container
    }

    fn reset(&self) -> io::Result<()> {
        Err(self.lacks("way to put a database back"))
    }

    fn admit(&self, launch: &Launch) -> io::Result<Admission> {
        let mut program = launch.clone();
        program.args = launch
            .args
            .iter()
            .map(|it| self.with_seed_inside(it))
            .collect::<Result<_, _>>()?;
        let recipe = Recipe {
            options: vec![NOBODY.into(), format!("--ipc=container:{}", self.memory.id)],
            image: self.image.clone(),
            ..Recipe::default()
        };
        let joined = vec![self.network.clone(), self.memory.clone()];
        let container = Container::create(&self.memory.engine, &recipe.running(&program), joined)?;
        Ok(Admission {
            launch: container.starter(),
            on_end: Some(Box::new(move |_| drop(container))),
        })
    }

    fn confine(&self, command: &mut Command, _: &Path) -> io::Result<()> {
        as_engines_client(command, &self.memory.engine);
        Ok(())
    }

    fn take_effects(&self) -> Vec<Effect> {
        Vec::new()
    }

    fn take_effects_in_passing(&self) -> Vec<Effect> {
        Vec::new()
    }

    fn plant_for(&self, _: &str, _: &[std::path::PathBuf]) {}

    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn has(&self, _: &Path) -> bool {
        false
    }

    fn way_in(&self, _: std::net::SocketAddr) -> io::Result<crate::sandbox::WayIn> {
        Err(self.lacks("way in"))
    }
}

impl DatabaseAnnex for Database {
    fn read_folder(&self, path: &Path) -> io::Result<Contents> {
        let packed = self.tar(&["-c", "-f", "-", "-C", &path.to_string_lossy(), "."], b"")?;
        let mut contents = Contents::new();
        for entry in tar::Archive::new(&packed[..]).entries()? {
            let mut entry = entry?;
            let (inner, kind) = (
                entry.path()?.components().skip(1).collect(),
                entry.header().entry_type(),
            );
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            if inner != Path::new("") && (kind.is_file() || kind.is_dir()) {
                contents.push((inner, kind.is_file().then_some(bytes)));
            }
        }
        Ok(contents)
    }

    fn write_folder(&self, path: &Path, contents: &Contents) -> io::Result<()> {
        let (above, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::ErrorKind::InvalidInput)?;
        let mut archive = tar::Builder::new(Vec::new());
        for (inner, bytes) in [&Default::default()].into_iter().chain(contents) {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(if bytes.is_some() {
                tar::EntryType::Regular
            } else {
                tar::EntryType::Directory
            });
            header.set_mode(if bytes.is_some() { 0o600 } else { 0o700 });
            let bytes = bytes.as_deref().unwrap_or_default();
            header.set_size(bytes.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, Path::new(name).join(inner), bytes)?;
        }
        let packed = archive.into_inner()?;
        self.tar(
            &["-x", "-m", "-f", "-", "-C", &above.to_string_lossy()],
            &packed,
        )
        .map(drop)
    }
}
