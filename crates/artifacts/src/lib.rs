//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Things that get published or installed, as files: skills, extensions and packages.

pub mod clients;
mod detect;
mod document;
mod ignore;
pub mod package;
mod plugin;
pub mod read;
mod tree;

use std::sync::Arc;

use mcprove_base::text;
use mcprove_model::{
    Gate,
    report::{SkipCause, Skipped},
};
use package::Package;

pub use detect::{Wanted, is_client_config, is_client_settings, is_for_tests, is_manifest_name};
pub use document::{Document, Part};
pub use mcprove_model::artifact::Kind;
pub use tree::{Content, File, Folder, Hazard, Surroundings, Tree, parent, resolve};

/// Whose rules a skill is held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    AgentSkills,
    ClaudeCode,
}

impl std::str::FromStr for Profile {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "agent-skills" => Ok(Self::AgentSkills),
            "claude-code" => Ok(Self::ClaudeCode),
            _ => Err("the profiles are agent-skills and claude-code".into()),
        }
    }
}

#[derive(Debug)]
pub struct Artifact {
    pub kind: Kind,
    pub name: String,
    pub folder: Folder,
    /// For a skill, its frontmatter. The file may be absent.
    pub manifest: Part,
    pub profile: Profile,
    /// The files that go to its users, but for those of another artifact inside it.
    pub shipped: Vec<Arc<File>>,
    /// The paths of all that goes to them, in order.
    paths: Vec<String>,
    /// Maps of a name to the settings of a server.
    pub server_maps: Vec<Part>,
    /// Maps of an event to its hooks.
    pub hook_maps: Vec<Part>,
    pub package: Option<Package>,
}

/// All that a run has found.
#[derive(Debug, Default)]
pub struct Artifacts {
    pub all: Vec<Artifact>,
    pub trees: Vec<Arc<Tree>>,
    pub skipped: Vec<Skipped>,
}

/// For a run that is about a server.
pub static NONE: Artifacts = Artifacts {
    all: Vec::new(),
    trees: Vec::new(),
    skipped: Vec::new(),
};

impl Artifact {
    fn new(kind: Kind, folder: Folder, manifest: Part) -> Self {
        let package = Package::read(kind, &folder, &manifest);
        let named = package
            .as_ref()
            .map_or_else(|| manifest.get("name"), |package| package.name.clone());
        let file = &manifest.document.file;
        let name = match (kind, named.text()) {
            (Kind::ClientConfig, _) => file.path.as_str(),
            (_, "") => Some(folder.name())
                .filter(|name| !name.is_empty())
                .unwrap_or(file.name()),
            (_, name) => name,
        };
        let shipped = match (kind, &package) {
            (Kind::ClientConfig | Kind::ServerJson, _) => vec![file.clone()],
            _ if folder.tree.is_packed => folder.files().map(|(_, file)| file.clone()).collect(),
            (_, Some(_)) => package::published(kind, &folder, &manifest),
            (Kind::Bundle, _) => ignore::bundled(&folder),
            _ => ignore::tracked(&folder),
        };
        let (server_maps, hook_maps) = plugin::components(kind, &folder, &manifest);
        let (profile, paths) = (
            Profile::AgentSkills,
            shipped.iter().map(|file| file.path.clone()).collect(),
        );
        Self {
            kind,
            name: text::clip(name, 120),
            profile,
            shipped,
            paths,
            server_maps,
            hook_maps,
            package,
            folder,
            manifest,
        }
    }

    pub fn relative<'f>(&self, file: &'f File) -> &'f str {
        file.path
            .strip_prefix(&self.folder.root)
            .unwrap_or(&file.path)
    }

    /// Counting the files of another artifact inside it.
    pub fn ships(&self, file: &File) -> bool {
        self.paths.binary_search(&file.path).is_ok()
    }

    /// Its manifest is there, and could be read.
    pub fn is_readable(&self) -> bool {
        self.manifest.value().is_object()
    }

    /// The settings of each server that it starts or reaches.
    pub fn servers(&self) -> Vec<Part> {
        let of_bundle = (self.kind == Kind::Bundle).then(|| self.manifest.at("/server/mcp_config"));
        let overrides = of_bundle
            .iter()
            .flat_map(|config| config.get("platform_overrides").members());
        let named = self
            .server_maps
            .iter()
            .flat_map(Part::members)
            .chain(overrides);
        of_bundle
            .iter()
            .cloned()
            .chain(named.map(|(_, server)| server))
            .filter(Part::exists)
            .collect()
    }

    /// Each hook's own settings, with its event.
    pub fn hooks(&self) -> Vec<(String, Part)> {
        let of_event = |(event, groups): (String, Part)| {
            groups
                .items()
                .flat_map(|group| group.get("hooks").items())
                .map(move |hook| (event.clone(), hook))
        };
        self.hook_maps
            .iter()
            .flat_map(Part::members)
            .flat_map(of_event)
            .collect()
    }
}

impl Artifacts {
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Artifact> {
        self.all
            .iter()
            .filter(move |artifact| artifact.kind == kind)
    }

    pub fn in_gate(&self, gate: Gate) -> impl Iterator<Item = &Artifact> {
        self.all
            .iter()
            .filter(move |artifact| artifact.kind.gate() == gate)
    }

    /// Those whose manifest could be read.
    pub fn packages(&self) -> impl Iterator<Item = (&Artifact, &Package)> {
        self.all
            .iter()
            .filter(|it| it.is_readable())
            .filter_map(|it| Some((it, it.package.as_ref()?)))
    }

    /// The package that an entry in a `server.json` stands for, if it is here. Of namesakes, the nearest.
    pub fn listed_by(&self, entry: &Part) -> Option<(&Artifact, &Package)> {
        let (kind, name) = (
            Kind::of_registry(entry.get("registryType").text())?,
            entry.get("identifier"),
        );
        let nearness = |(artifact, _): &(&Artifact, &Package)| {
            let [own, other] =
                [entry, &artifact.manifest].map(|it| it.document.file.source.path.components());
            let depth = std::cmp::Reverse(other.clone().count());
            (own.zip(other).take_while(|(a, b)| a == b).count(), depth)
        };
        self.packages()
            .filter(|(artifact, package)| {
                artifact.kind == kind && package.is_called(kind, name.text())
            })
            .max_by_key(nearness)
    }

    pub fn skip(&mut self, subject: String, reason: &str, flag: Option<&str>) {
        let skipped = Skipped::new(SkipCause::NotPossible, &subject, reason, flag);
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }
}
