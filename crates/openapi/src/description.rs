//! Reads an OpenAPI description. Only its paths are indexed, so that a large one loads quickly.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use mcprove_base::{Limits, json, lock, text};
use mcprove_doc::{DocError, Problem, Source};
use mcprove_model::upstream::Request;
use serde_json::Value;

use crate::{references, routes::Routes};

pub struct Description {
    pub(crate) root: Value,
    pub(crate) routes: Routes,
}

/// Why a description cannot be used, and the pointer to where that shows.
pub(crate) struct Flaw {
    pub pointer: String,
    pub message: String,
}

impl Flaw {
    pub fn new(pointer: &str, message: impl Into<String>) -> Self {
        Self {
            pointer: pointer.to_owned(),
            message: message.into(),
        }
    }
}

type Loaded = (Option<SystemTime>, Arc<Description>);

impl Description {
    /// Every copy of a server and every test shares one reading, until the file changes.
    pub fn load(path: &Path, limits: &Limits) -> Result<Arc<Self>, DocError> {
        static LOADED: Mutex<BTreeMap<PathBuf, Loaded>> = Mutex::new(BTreeMap::new());
        let changed = path.metadata().and_then(|file| file.modified()).ok();
        let mut loaded = lock(&LOADED);
        if let Some((when, known)) = loaded.get(path)
            && *when == changed
        {
            return Ok(known.clone());
        }
        if mcprove_model::target::is_url(&path.to_string_lossy()) {
            let message = "mcprove fetches no description; download it, and give the file";
            return Err(DocError::new(path, message));
        }
        let source = Source::read(path, limits)?;
        let read = Self::of(source.value()?).map_err(|flaw| located(flaw, &source));
        let description = Arc::new(read?);
        loaded.insert(path.to_owned(), (changed, description.clone()));
        Ok(description)
    }

    fn of(root: Value) -> Result<Self, Flaw> {
        check_version(&root)?;
        references::check(&root)?;
        let routes = Routes::of(&root)?;
        Ok(Self { root, routes })
    }

    /// Whether the description names this as where tokens are handed out.
    pub(crate) fn is_token_url(&self, request: &Request) -> bool {
        let schemes = json::members(&self.root["components"]["securitySchemes"]);
        let flows = schemes.flat_map(|(_, scheme)| json::members(&scheme["flows"]));
        flows
            .flat_map(|(_, flow)| [&flow["tokenUrl"], &flow["refreshUrl"]])
            .map(|url| crate::routes::path_of(json::text(url)))
            .any(|path| path.len() > 1 && request.path().ends_with(path))
    }
}

fn check_version(root: &Value) -> Result<(), Flaw> {
    let version = json::plain(&root["openapi"]);
    if root.get("swagger").is_some() {
        let message = "this is Swagger 2; convert it to OpenAPI 3, as `swagger2openapi` does";
        Err(Flaw::new("/swagger", message))
    } else if root["openapi"].is_null() {
        let message = "this is not an OpenAPI description: it has no `openapi` key";
        Err(Flaw::new("", message))
    } else if version.split('.').next() == Some("3") {
        Ok(())
    } else {
        let message = format!("mcprove reads OpenAPI 3, not {}", text::quote(&version));
        Err(Flaw::new("/openapi", message))
    }
}

fn located(Flaw { pointer, message }: Flaw, source: &Source) -> DocError {
    match source.document() {
        Ok(tree) => source.error(Problem {
            at: tree.locate(&pointer),
            message,
        }),
        Err(_) => DocError::new(&source.path, message),
    }
}
