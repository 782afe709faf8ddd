//! Reads a ZIP or a gzipped tar into a tree. Nothing is written to disk, so no entry can land anywhere.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, BufReader, Read, Seek},
    path::Path,
};

use mcprove_base::{Limits, files};
use mcprove_doc::DocError;

use super::allowance::Allowance;
use crate::{File, Hazard, Tree, resolve};

const ENDINGS: [&str; 8] = [
    ".mcpb", ".dxt", ".zip", ".skill", ".whl", ".tgz", ".tar.gz", ".crate",
];
const LONGEST_SIGNATURE: u64 = 1 << 20;
const LONGEST_LINK: u64 = 4096;

pub fn is_archive(path: &Path) -> bool {
    ENDINGS
        .iter()
        .any(|ending| path.to_string_lossy().to_lowercase().ends_with(ending))
}

enum Kind {
    Folder,
    File { mode: Option<u32> },
    Link(String),
}

pub fn read(path: &Path, limits: &Limits) -> Result<Tree, DocError> {
    let broken = |error: &dyn std::fmt::Display| {
        DocError::new(path, format!("cannot read this archive: {error}"))
    };
    let mut tree = Tree {
        prefix: format!("{}!/", files::portable(path)),
        is_packed: true,
        ..Tree::default()
    };
    let (mut allowance, mut links, mut magic) =
        (Allowance::new(path, limits), BTreeMap::new(), [0; 2]);
    let mut file = BufReader::new(fs::File::open(path).map_err(|error| broken(&error))?);
    file.read_exact(&mut magic)
        .and_then(|()| file.rewind())
        .map_err(|_| broken(&"it is empty"))?;
    match &magic {
        b"PK" => {
            let length = unsigned_length(&mut file).map_err(|error| broken(&error))?;
            let mut zip =
                zip::ZipArchive::new(file.take(length)).map_err(|error| broken(&error))?;
            for index in 0..zip.len() {
                let mut entry = zip.by_index(index).map_err(|error| broken(&error))?;
                let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
                let kind = match entry.is_symlink() {
                    true => Kind::Link(
                        io::read_to_string((&mut entry).take(LONGEST_LINK))
                            .map_err(|error| broken(&error))?,
                    ),
                    false if entry.is_dir() => Kind::Folder,
                    false => Kind::File {
                        mode: entry.unix_mode(),
                    },
                };
                add(&mut tree, &mut links, &name, kind, entry, &mut allowance)?;
            }
        }
        [0x1f, 0x8b] => {
            // Headers and long names are unpacked too, without passing through an entry.
            let most = (limits.unpacked_bytes as u64)
                .saturating_add((limits.items as u64).saturating_mul(2048));
            let mut tar = tar::Archive::new(flate2::bufread::MultiGzDecoder::new(file).take(most));
            let walked = (|| {
                for entry in tar.entries().map_err(|error| broken(&error))? {
                    let entry = entry.map_err(|error| broken(&error))?;
                    let (name, header) = (
                        String::from_utf8_lossy(&entry.path_bytes()).into_owned(),
                        entry.header(),
                    );
                    let kind = match entry
                        .link_name_bytes()
                        .map(|target| String::from_utf8_lossy(&target).into_owned())
                    {
                        // A hard link's target is given from the root.
                        Some(target)
                            if header.entry_type().is_hard_link() && !target.starts_with('/') =>
                        {
                            Kind::Link(
                                "../".repeat(
                                    resolve("", &name).unwrap_or_default().matches('/').count(),
                                ) + &target,
                            )
                        }
                        Some(target) => Kind::Link(target),
                        None if header.entry_type().is_file() => Kind::File {
                            mode: header.mode().ok(),
                        },
                        None => Kind::Folder,
                    };
                    add(&mut tree, &mut links, &name, kind, entry, &mut allowance)?;
                }
                Ok(())
            })();
            // Only at its very end does gzip say whether all of it was there.
            let mut rest = tar.into_inner();
            let whole = walked.and_then(|()| {
                io::copy(&mut rest, &mut io::sink()).map_err(|error| broken(&error))
            });
            if rest.limit() == 0 {
                return Err(allowance.exhausted());
            }
            whole?;
        }
        _ => return Err(broken(&"it is neither a ZIP nor a gzipped tar")),
    }
    tree.add_links(&links);
    Ok(tree)
}

/// A signed bundle has its signature after the ZIP.
fn unsigned_length(file: &mut (impl Read + Seek)) -> io::Result<u64> {
    const MARK: &[u8] = b"MCPB_SIG_V1";
    let (length, mut tail) = (file.seek(io::SeekFrom::End(0))?, Vec::new());
    let from = file.seek(io::SeekFrom::Start(
        length.saturating_sub(LONGEST_SIGNATURE),
    ))?;
    file.read_to_end(&mut tail)?;
    file.rewind()?;
    let start = tail
        .ends_with(b"MCPB_SIG_END")
        .then(|| tail.windows(MARK.len()).rposition(|it| it == MARK))
        .flatten();
    Ok(start.map_or(length, |start| from + start as u64))
}

fn add(
    tree: &mut Tree,
    links: &mut BTreeMap<String, String>,
    name: &str,
    kind: Kind,
    content: impl Read,
    allowance: &mut Allowance,
) -> Result<(), DocError> {
    allowance.take_entry()?;
    let path = resolve("", name);
    let mut hazard = |problem: &str, escapes| {
        let path = mcprove_base::text::clip(name, 300);
        tree.hazards.push(Hazard {
            path,
            problem: problem.into(),
            escapes,
        });
    };
    let Some(path) = path else {
        hazard("this entry would be unpacked outside the folder", true);
        return allowance.pass_over(content);
    };
    if matches!(kind, Kind::File { .. }) && tree.files.contains_key(&path) {
        hazard(
            "the archive has this entry twice, and only the last was read",
            false,
        );
    }
    match (kind, path.find("node_modules/")) {
        (Kind::Link(target), _) => drop(links.insert(path, target)),
        (Kind::File { .. }, Some(at)) if at == 0 || path[..at].ends_with('/') => {
            tree.unopened.insert(format!("{}node_modules", &path[..at]));
            allowance.pass_over(content)?;
        }
        (Kind::File { mode }, _) => {
            let file = allowance.read(tree, &path, content)?;
            tree.add(File {
                is_executable: mode.map(|mode| mode & 0o111 != 0),
                ..file
            });
        }
        (Kind::Folder, _) => {}
    }
    Ok(())
}
