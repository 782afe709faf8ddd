//! A map as a file: `mcprove map --output` writes it, and `--map` gives it back.

use std::path::{Path, PathBuf};

use mcprove_base::{Limits, json, redact};
use mcprove_doc::{DocError, Problem, Source};
use mcprove_explore::Explorer;
use mcprove_state::map::{Kind, Map, Use};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Settings;

const VERSION_MEMBER: &str = "mcprove_map";
const VERSION: u64 = 1;

/// With its version first, and with secrets redacted.
pub fn written(map: &Map) -> Value {
    let mut file = json!({VERSION_MEMBER: VERSION});
    for (name, member) in json::members(&json!(map)) {
        file[name] = json::map_strings(member, &redact::text);
    }
    file
}

/// The map that the user gave, if any. It is read before the server starts.
pub struct GivenMap(Option<(PathBuf, Map)>);

impl GivenMap {
    pub fn load(settings: &Settings) -> Result<Self, String> {
        let Some(path) = &settings.map else {
            return Ok(Self(None));
        };
        let map = read(path, &settings.wire.limits).map_err(|error| error.to_string())?;
        Ok(Self(Some((path.clone(), map))))
    }

    /// The error says what the map names that the server does not have.
    pub fn give_to(self, explorer: &mut Explorer) -> Result<(), String> {
        let Some((path, map)) = self.0 else {
            return Ok(());
        };
        let in_file = |fault: String| DocError::new(&path, fault).to_string();
        explorer.set_map(map).map_err(in_file)
    }
}

fn read(path: &Path, limits: &Limits) -> Result<Map, DocError> {
    let source = Source::read(path, limits)?;
    let mut file = source.value()?;
    let version = file
        .as_object_mut()
        .and_then(|it| it.remove(VERSION_MEMBER));
    match version.and_then(|it| it.as_u64()) {
        Some(VERSION) => {}
        Some(newer) if newer > VERSION => {
            let why = format!("map format {newer} is newer than this mcprove reads ({VERSION})");
            return Err(DocError::new(path, why));
        }
        _ => {
            let why = "not a map, as it lacks `mcprove_map: 1`; `mcprove map --output` writes one";
            return Err(DocError::new(path, why));
        }
    }
    let root = source.document()?;
    Map::deserialize(&file).map_err(|error| {
        let (pointer, error) = innermost_fault(&file).unwrap_or((String::new(), error));
        source.error(Problem {
            at: root.locate(&pointer),
            message: format!("not a valid map: {error}"),
        })
    })
}

/// The first use or kind that cannot be read, with its JSON pointer, which serde does not give.
fn innermost_fault(file: &Value) -> Option<(String, serde_json::Error)> {
    for (at, kind) in json::items(&file["kinds"]).iter().enumerate() {
        for (place, used) in json::items(&kind["uses"]).iter().enumerate() {
            if let Err(error) = Use::deserialize(used) {
                return Some((format!("/kinds/{at}/uses/{place}"), error));
            }
        }
        if let Err(error) = Kind::deserialize(kind) {
            return Some((format!("/kinds/{at}"), error));
        }
    }
    None
}
