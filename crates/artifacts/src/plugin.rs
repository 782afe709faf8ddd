//! Where servers and hooks are defined: in a manifest, in files that it names, or in the usual places.

use crate::{Document, Folder, Kind, Part};

/// The maps of servers, and the maps of hooks. One whose file cannot be read is there, but null.
pub fn components(kind: Kind, folder: &Folder, manifest: &Part) -> (Vec<Part>, Vec<Part>) {
    match kind {
        Kind::Plugin => {
            let unwrapped = |file: Part| {
                Some(file.get("mcpServers"))
                    .filter(Part::exists)
                    .unwrap_or(file)
            };
            (
                gather(folder, &manifest.get("mcpServers"), ".mcp.json", unwrapped),
                gather(folder, &manifest.get("hooks"), "hooks/hooks.json", |file| {
                    file.get("hooks")
                }),
            )
        }
        Kind::ClientConfig => {
            let has_only_servers = !crate::is_client_settings(&manifest.document.file.path);
            let maps = crate::clients::server_maps(manifest.value(), has_only_servers);
            (
                maps.iter().map(|pointer| manifest.at(pointer)).collect(),
                Vec::new(),
            )
        }
        Kind::Skill => (
            Vec::new(),
            Some(manifest.get("hooks"))
                .filter(Part::exists)
                .into_iter()
                .collect(),
        ),
        _ => Default::default(),
    }
}

fn gather(
    folder: &Folder,
    declared: &Part,
    usual: &str,
    in_file: impl Fn(Part) -> Part,
) -> Vec<Part> {
    let (inline, named): (Vec<Part>, Vec<Part>) = declared
        .one_or_many()
        .partition(|it| it.value().is_object());
    let paths = named
        .iter()
        .map(Part::text)
        .filter(|path| path.ends_with(".json"))
        .chain([usual]);
    let mut files: Vec<_> = paths.filter_map(|path| folder.get(path)).collect();
    files.sort_by_key(|file| &file.path);
    files.dedup_by_key(|file| &file.path);
    inline
        .into_iter()
        .chain(
            files
                .into_iter()
                .map(|file| in_file(Document::json(file.clone()))),
        )
        .collect()
}
