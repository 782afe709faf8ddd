//! Finds the artifacts in a tree.

use std::{collections::HashSet, sync::Arc};

use mcprove_model::Gate;
use serde_json::Value;

use crate::{
    Artifact, Artifacts, Document, File, Folder, Kind, Part, Profile, Tree, ignore::IgnoreFiles,
    parent,
};

/// What the user said about a path.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// They said outright that it is for this gate.
    pub gate: Option<Gate>,
    /// They named this one file.
    pub file: Option<String>,
    pub profile: Option<Profile>,
}

const PLUGIN: &str = ".claude-plugin/plugin.json";
const CONFIG_NAMES: [&str; 4] = [
    ".mcp.json",
    "mcp.json",
    "mcp_config.json",
    "claude_desktop_config.json",
];

const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
/// Files that hold much else, each with the text that shows that it has servers too.
const SETTINGS: [(&str, &str); 7] = [
    ("/settings.json", "\"mcpServers\""),
    ("/settings.local.json", "\"mcpServers\""),
    ("/gemini-extension.json", "\"mcpServers\""),
    ("/.zed/settings.json", "\"context_servers\""),
    ("/opencode.json", "\"mcp\""),
    ("/opencode.jsonc", "\"mcp\""),
    ("/.codex/config.toml", "mcp_servers"),
];

/// Why a manifest is left alone, if its rules are another's than those that we know.
fn foreign(file: &File, top: &Folder, is_insisted: bool) -> Option<&'static str> {
    let path = file.start().file.replace('\\', "/");
    let holder = parent(&path).trim_end_matches('/');
    let folder = holder.rsplit('/').next().unwrap_or_default();
    // A manifest that stands alone may be a copy of Claude Code's.
    let is_among_components =
        || !top.has(".claude-plugin") && ["skills", "agents"].iter().any(|it| top.has(it));
    match file.name() {
        "marketplace.json" => Some("it lists plugins, and mcprove does not judge marketplaces"),
        "plugin.json" if folder == ".claude-plugin" => None,
        "plugin.json"
            if (folder.starts_with('.') && folder.ends_with("-plugin"))
                || folder == ".plugin"
                || holder.ends_with(".github/plugin") =>
        {
            Some("it is another vendor's plugin, and mcprove knows only Claude Code's rules")
        }
        "plugin.json"
            if parent(&file.path) == top.root && !is_insisted && is_among_components() =>
        {
            Some(
                "a plugin.json at the top is Copilot's; Claude Code's is .claude-plugin/plugin.json",
            )
        }
        _ => None,
    }
}

pub fn is_manifest_name(name: &str) -> bool {
    [
        "manifest.json",
        "plugin.json",
        "server.json",
        "package.json",
        "pyproject.toml",
        "Cargo.toml",
    ]
    .contains(&name)
        || name.eq_ignore_ascii_case("skill.md")
}

/// Whether this is where a client keeps its settings, which need not name a server.
pub fn is_client_settings(path: &str) -> bool {
    let path = format!("/{path}");
    SETTINGS.iter().any(|(ending, _)| path.ends_with(ending))
}

pub fn is_client_config(name: &str, value: &Value) -> bool {
    CONFIG_NAMES.contains(&name) || !crate::clients::server_maps(value, false).is_empty()
}

/// Whether a file is part of a project's tests, where things are broken or made up on purpose.
pub fn is_for_tests(path: &str) -> bool {
    let (folders, name) = path.split_at(parent(path).len());
    folders.split('/').any(|folder| {
        let folder = folder.trim_matches('_');
        ["test", "tests", "testdata"].contains(&folder) || folder.ends_with("fixtures")
    }) || name.starts_with("test_")
        || [".test.", ".spec.", "_test."]
            .iter()
            .any(|mark| name.contains(mark))
}

impl Artifacts {
    /// Gives how many it found, counting those that an earlier tree had too.
    pub fn add_from(&mut self, tree: Tree, wanted: &Wanted) -> usize {
        let tree = Arc::new(tree);
        let top = Folder {
            root: top_of(&tree),
            tree: tree.clone(),
        };
        let mut found = match wanted.file.as_ref().and_then(|path| tree.files.get(path)) {
            Some(file) => self.named(file, &top, wanted),
            None => self.search(&top, wanted),
        };
        found.extend(stand_in(&found, &top, wanted));
        let plugins: Vec<String> = found
            .iter()
            .filter(|it| it.kind == Kind::Plugin)
            .map(|it| it.folder.root.clone())
            .collect();
        for skill in found
            .iter_mut()
            .filter(|artifact| artifact.kind == Kind::Skill)
        {
            let root = &skill.folder.root;
            let is_claudes = tree.surroundings.in_claude_code
                || root.split('/').any(|folder| folder == ".claude")
                || plugins.iter().any(|plugin| root.starts_with(plugin))
                || skill
                    .folder
                    .ancestors()
                    .any(|folder| folder.get(PLUGIN).is_some());
            skill.profile = wanted.profile.unwrap_or(if is_claudes {
                Profile::ClaudeCode
            } else {
                Profile::AgentSkills
            });
        }
        // A plugin's skills are part of the plugin.
        let is_in_plugin = |it: &Artifact| {
            it.kind == Kind::Skill && plugins.iter().any(|root| it.folder.root.starts_with(root))
        };
        found.retain(|it| {
            wanted.gate.is_none_or(|gate| {
                gate == it.kind.gate() || (gate == Gate::Extensions && is_in_plugin(it))
            })
        });
        leave_nested_files_to_their_owners(&mut found);
        let count = found.len();
        let path_of = |artifact: &Artifact| artifact.manifest.document.file.start().file;
        let known: HashSet<String> = self.all.iter().map(path_of).collect();
        self.all.extend(
            found
                .into_iter()
                .filter(|artifact| !known.contains(&path_of(artifact))),
        );
        self.trees.push(tree);
        count
    }

    /// With what belongs to it: a plugin's skills, or the package that a `server.json` lists.
    fn named(&mut self, file: &Arc<File>, top: &Folder, wanted: &Wanted) -> Vec<Artifact> {
        if let Some(reason) = foreign(file, top, true) {
            self.skip(file.start().file, reason, None);
            return Vec::new();
        }
        let own = recognise(file, top, true).unwrap_or_else(|| {
            Artifact::new(
                Kind::ClientConfig,
                top.clone(),
                Document::settings(file.clone()),
            )
        });
        let mut found = if matches!(own.kind, Kind::Plugin | Kind::ServerJson) {
            self.search(top, wanted)
        } else {
            Vec::new()
        };
        found.retain(|other| {
            if own.kind == Kind::Plugin {
                other.kind == Kind::Skill
            } else {
                other.package.is_some()
            }
        });
        found.insert(0, own);
        found
    }

    fn search(&mut self, top: &Folder, wanted: &Wanted) -> Vec<Artifact> {
        let (mut found, ignores) = (Vec::new(), IgnoreFiles::of_git(top));
        for (path, file) in top
            .tree
            .files
            .iter()
            .filter(|(_, file)| may_be_manifest(file))
        {
            let is_on_top = parent(path) == top.root;
            let is_insisted = is_on_top && (wanted.gate.is_some() || is_bundle_archive(&top.tree));
            if let Some(reason) = foreign(file, top, is_insisted) {
                self.skip(file.start().file, reason, None);
                continue;
            }
            let Some(artifact) = recognise(file, top, is_insisted) else {
                continue;
            };
            let shown = file.start().file;
            if is_for_tests(path.strip_prefix(&top.root).unwrap_or(path)) {
                self.skip(shown, "it is among the tests", Some("it as PATH"));
            } else if !is_on_top
                && !top.tree.is_packed
                && artifact.kind != Kind::ClientConfig
                && ignores.ignores(top, file)
            {
                self.skip(shown, "git ignores it", Some("it as PATH"));
            } else if artifact
                .package
                .as_ref()
                .is_some_and(|package| package.is_private)
                && !is_insisted
            {
                self.skip(
                    shown,
                    "it is marked as not for publishing",
                    Some("--package-path"),
                );
            } else {
                found.push(artifact);
            }
        }
        let extensions: Vec<&Artifact> = found
            .iter()
            .filter(|it| it.kind.gate() < Gate::Packages && it.kind != Kind::ClientConfig)
            .collect();
        let is_part_of_another = |it: &Artifact| match it.kind {
            Kind::ClientConfig => extensions
                .iter()
                .flat_map(|other| &other.server_maps)
                .any(|map| map.document.file.path == it.manifest.document.file.path),
            // It only lists what the extension's own code needs.
            Kind::Npm | Kind::Python | Kind::Cargo if wanted.gate != Some(Gate::Packages) => {
                extensions.iter().any(|other| {
                    it.folder.root.starts_with(&other.folder.root)
                        && (other.folder.root != top.root
                            || other.kind != Kind::Plugin && !it.folder.has("server.json"))
                })
            }
            _ => false,
        };
        let keeps: Vec<bool> = found
            .iter()
            .map(|artifact| !is_part_of_another(artifact))
            .collect();
        found
            .into_iter()
            .zip(keeps)
            .filter(|(_, keeps)| *keeps)
            .map(|(artifact, _)| artifact)
            .collect()
    }
}

/// Most archives wrap everything in one folder.
fn top_of(tree: &Tree) -> String {
    let first = tree
        .files
        .keys()
        .next()
        .and_then(|path| path.split_once('/'))
        .map(|(folder, _)| format!("{folder}/"));
    let wraps = |folder: &String| {
        tree.files.keys().all(|path| path.starts_with(folder)) && !folder.starts_with('.')
    };
    first
        .filter(|folder| tree.is_packed && !is_bundle_archive(tree) && wraps(folder))
        .unwrap_or_default()
}

fn is_bundle_archive(tree: &Tree) -> bool {
    tree.is_packed
        && [".mcpb!/", ".dxt!/"]
            .iter()
            .any(|ending| tree.prefix.to_lowercase().ends_with(ending))
}

fn may_be_manifest(file: &File) -> bool {
    let name = file.name();
    is_manifest_name(name)
        || CONFIG_NAMES.contains(&name)
        || name == "METADATA"
        || file.path.ends_with(MARKETPLACE)
        || SETTINGS.iter().any(|(ending, mark)| {
            format!("/{}", file.path).ends_with(ending) && file.text().contains(mark)
        })
}

/// Several of these names are used by other formats too. `is_insisted` takes the user's word for it.
fn recognise(file: &Arc<File>, top: &Folder, is_insisted: bool) -> Option<Artifact> {
    let (holder, text) = (parent(&file.path), file.text());
    let is_on_top = holder == top.root;
    let says = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
    let json = || Document::json(file.clone());
    let unless_other = |manifest: Part, is_ours: &dyn Fn(&Value) -> bool| {
        let is_broken_on_top = is_on_top && manifest.document.problem.is_some();
        (is_insisted || is_broken_on_top || is_ours(manifest.value())).then_some(manifest)
    };
    let (kind, root, manifest) = match file.name() {
        name if name.eq_ignore_ascii_case("skill.md") => {
            // In a folder of documents, skill.md is just a page about skills.
            let manifest = Document::frontmatter(file.clone());
            let is_twin =
                name != "SKILL.md" && top.tree.files.contains_key(&format!("{holder}SKILL.md"));
            (is_insisted
                || name == "SKILL.md"
                || (!is_twin && (is_on_top || manifest.get("name").exists())))
            .then_some((Kind::Skill, holder, manifest))?
        }
        "manifest.json"
            if is_insisted || says(&["\"dxt_version\"", "\"mcp_config\"", "\"entry_point\""]) =>
        {
            (Kind::Bundle, holder, json())
        }
        "manifest.json" => (
            Kind::Bundle,
            holder,
            Some(json()).filter(|it| it.get("manifest_version").text().starts_with("0."))?,
        ),
        "plugin.json" if file.path.ends_with(PLUGIN) => (Kind::Plugin, parent(holder), json()),
        "plugin.json" if is_on_top && (is_insisted || !top.has(PLUGIN)) => {
            (Kind::Plugin, holder, json())
        }
        "server.json" => {
            let is_ours = |it: &Value| {
                says(&["modelcontextprotocol"])
                    || it.get("packages").or(it.get("remotes")).is_some()
                    || (is_on_top && it.get("name").is_some())
            };
            (Kind::ServerJson, holder, unless_other(json(), &is_ours)?)
        }
        "package.json" => (
            Kind::Npm,
            holder,
            unless_other(json(), &|it| {
                it.get("name").is_some() && (is_on_top || it.get("version").is_some())
            })?,
        ),
        "pyproject.toml" if top.tree.is_packed && top.has("PKG-INFO") && !is_on_top => return None,
        "pyproject.toml" => {
            let is_ours = |it: &Value| it.get("project").or(it.pointer("/tool/poetry")).is_some();
            (
                Kind::Python,
                holder,
                unless_other(Document::toml(file.clone()), &is_ours)?,
            )
        }
        "METADATA" if holder.ends_with(".dist-info/") && parent(holder).is_empty() => {
            (Kind::Python, "", Document::headers(file.clone()))
        }
        "Cargo.toml" => (
            Kind::Cargo,
            holder,
            unless_other(Document::toml(file.clone()), &|it| {
                it.get("package").is_some()
            })?,
        ),
        name if name.ends_with(".toml") && says(&["mcp_servers"]) => {
            (Kind::ClientConfig, holder, Document::toml(file.clone()))
        }
        name if (name.ends_with(".json") || name.ends_with(".jsonc"))
            && !is_manifest_name(name) =>
        {
            // Below the top, a file may be called mcp.json and be about something else.
            let settings = Document::settings(file.clone());
            let is_other = !is_insisted
                && !is_on_top
                && name == "mcp.json"
                && settings.document.problem.is_none()
                && !holder.split('/').any(|folder| folder.starts_with('.'))
                && crate::clients::server_maps(settings.value(), false).is_empty();
            if is_other {
                return None;
            }
            (Kind::ClientConfig, holder, settings)
        }
        _ => return None,
    };
    // The root of a workspace is no package, whatever the user said.
    if kind == Kind::Cargo
        && manifest.get("workspace").exists()
        && !manifest.get("package").exists()
    {
        return None;
    }
    Some(Artifact::new(
        kind,
        Folder {
            tree: top.tree.clone(),
            root: root.to_owned(),
        },
        manifest,
    ))
}

/// What the path was said to be, although its manifest is missing.
fn stand_in(found: &[Artifact], top: &Folder, wanted: &Wanted) -> Option<Artifact> {
    let lacks = |kind: Kind| found.iter().all(|artifact| artifact.kind != kind);
    let (kind, manifest) = match wanted.gate {
        _ if wanted.file.is_some() => return None,
        _ if is_bundle_archive(&top.tree) && top.get("manifest.json").is_none() => {
            (Kind::Bundle, "manifest.json")
        }
        Some(Gate::Skills) if lacks(Kind::Skill) => (Kind::Skill, "SKILL.md"),
        // A plugin needs no manifest.
        _ if lacks(Kind::Plugin) && lacks(Kind::Bundle) => {
            let said_so = wanted.gate == Some(Gate::Extensions)
                && ["commands", "agents", "skills"]
                    .iter()
                    .any(|part| top.has(part));
            (said_so || top.get("hooks/hooks.json").is_some()).then_some((Kind::Plugin, PLUGIN))?
        }
        _ => return None,
    };
    Some(Artifact::new(
        kind,
        top.clone(),
        Document::json(top.expected(manifest)),
    ))
}

/// So that one secret in one file is one finding, however many things hold the file.
fn leave_nested_files_to_their_owners(found: &mut [Artifact]) {
    let mut innermost_first: Vec<&mut Artifact> = found.iter_mut().collect();
    innermost_first.sort_by_key(|it| (std::cmp::Reverse(it.folder.root.len()), it.shipped.len()));
    let mut taken = HashSet::new();
    for artifact in innermost_first
        .into_iter()
        .filter(|artifact| artifact.kind.gate() < Gate::Packages)
    {
        artifact
            .shipped
            .retain(|file| taken.insert(file.path.clone()));
    }
}
