//! Everything that a mock serves, read from its files and checked.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use mcprove_base::{Limits, json};
use mcprove_doc::{DocError, Problem, Source};
use mcprove_model::{
    Contract, ItemKind, Revision, contract::applies_to, shape, task::Support,
    uri_template::UriTemplate,
};
use mcprove_schema::{
    Defect, Schema,
    generate::Generator,
    headers::{self, Mirrored},
};
use mcprove_wire::server::Identity;
use serde_json::{Value, json};

use crate::{
    overrides::{self, Overrides},
    replay::{Reader, Replay},
    stub_index::StubIndex,
    stubs::{self, Stub},
};

#[derive(Clone, Debug, Default)]
pub struct Files {
    /// At most one contract, and any number of recordings.
    pub sources: Vec<PathBuf>,
    pub stubs: Vec<PathBuf>,
    pub data: Option<PathBuf>,
}

impl Files {
    /// Differs whenever one of the files does.
    pub(crate) fn stamp(&self) -> Vec<(PathBuf, Option<(u64, SystemTime)>)> {
        let data = self
            .data
            .iter()
            .flat_map(|folder| overrides::files_in(folder));
        let stamp = |path: PathBuf| {
            (
                path.clone(),
                path.metadata()
                    .ok()
                    .and_then(|it| Some((it.len(), it.modified().ok()?))),
            )
        };
        self.sources
            .iter()
            .chain(&self.stubs)
            .cloned()
            .chain(data)
            .map(stamp)
            .collect()
    }
}

/// What the files hold. It outlives the stubs that are added at run time.
pub struct Given {
    /// Absent where the stubs alone say what there is.
    contract: Option<Contract>,
    /// The contract is a file's, and not what a recording listed.
    pub is_described: bool,
    pub replay: Replay,
    stubs: Vec<Source>,
    pub overrides: Overrides,
}

pub struct Catalog {
    pub given: Arc<Given>,
    pub contract: Contract,
    pub identity: Arc<Identity>,
    pub stubs: StubIndex,
    /// The stubs that were added at run time, oldest first.
    pub added: Vec<Source>,
    pub has_tasks: bool,
    pub has_request_stubs: bool,
    pub templates: Vec<(UriTemplate, usize)>,
    /// Where each id is in the contract; more than once if it is scoped to revisions.
    places: [HashMap<String, Vec<usize>>; 4],
    /// By the tool's place.
    pub schemas: Vec<Schemas>,
}

/// Kept only from their first use.
#[derive(Default)]
pub struct Schemas {
    input: OnceLock<Option<Schema>>,
    output: OnceLock<Option<Generator>>,
    pub mirrored: Vec<Mirrored>,
}

impl Given {
    fn load(files: &Files, limits: &Limits) -> Result<Self, DocError> {
        let (mut described, mut recordings) = (None, Reader::default());
        for path in &files.sources {
            match recordings.add(Source::read(path, limits)?)? {
                None => {}
                Some(source) if source.text.trim().is_empty() => {
                    return Err(DocError::new(path, "the file is empty"));
                }
                Some(_) if described.is_some() => {
                    return Err(DocError::new(
                        path,
                        "a mock serves one contract, and this is a second",
                    ));
                }
                Some(source) => described = Some(usable_contract(&source)?),
            }
        }
        let (replay, recorded) = recordings.finish();
        let stubs = files
            .stubs
            .iter()
            .map(|path| Source::read(path, limits))
            .collect::<Result<Vec<_>, _>>()?;
        let mut given = Self {
            is_described: described.is_some(),
            contract: described.or(recorded),
            replay,
            stubs,
            overrides: Overrides::default(),
        };
        if let Some(folder) = &files.data {
            given.overrides = Overrides::load(folder, &given.contract_with(&[])?, limits)?;
        }
        Ok(given)
    }

    fn contract_with(&self, added: &[Source]) -> Result<Contract, DocError> {
        match &self.contract {
            Some(contract) => Ok(contract.clone()),
            None => stubs::contract_of(self.stubs.iter().chain(added)),
        }
    }
}

/// The calls of a recording, as stubs.
pub fn stubs_from(recording: &Path, limits: &Limits) -> Result<Vec<Value>, DocError> {
    let mut reader = Reader::default();
    if reader.add(Source::read(recording, limits)?)?.is_some() {
        return Err(DocError::new(recording, "not a recording"));
    }
    let (replay, contract) = reader.finish();
    Ok(replay.as_stubs(&contract.unwrap_or_default()))
}

impl Catalog {
    pub fn load(files: &Files, limits: &Limits) -> Result<Self, DocError> {
        Self::of(Given::load(files, limits)?.into(), Vec::new())
    }

    pub fn of(given: Arc<Given>, added: Vec<Source>) -> Result<Self, DocError> {
        let contract = given.contract_with(&added)?;
        let mut places: [HashMap<String, Vec<usize>>; 4] = Default::default();
        for kind in ItemKind::ALL {
            contract.ids(kind).enumerate().for_each(|(place, id)| {
                places[kind as usize]
                    .entry(id.to_owned())
                    .or_default()
                    .push(place)
            });
        }
        let schemas = |tool: &Value| Schemas {
            mirrored: headers::mirrored(&tool["inputSchema"]).unwrap_or_default(),
            ..Schemas::default()
        };
        let (mut stubs, mut count) = (Vec::new(), 0);
        for (place, source) in given.stubs.iter().chain(&added).enumerate() {
            let batch = Stub::load(source, &contract, given.contract.is_none(), count)?;
            count += batch.len();
            // A test's own stubs come before all that were there.
            let at = if place < given.stubs.len() {
                stubs.len()
            } else {
                0
            };
            stubs.splice(at..at, batch);
        }
        let runs_as_task = |tool: &Value| {
            Support::of(tool) != Support::Forbidden
                || given.replay.ran_as_task(ItemKind::Tool.id_of(tool))
        };
        Ok(Self {
            identity: identity(&contract).into(),
            has_tasks: contract.tools().iter().any(runs_as_task),
            has_request_stubs: stubs.iter().any(Stub::is_for_request),
            stubs: StubIndex::new(stubs),
            added,
            given,
            templates: contract
                .ids(ItemKind::Template)
                .enumerate()
                .filter_map(|(place, id)| Some((UriTemplate::parse(id).ok()?, place)))
                .collect(),
            schemas: contract.tools().iter().map(schemas).collect(),
            places,
            contract,
        })
    }

    /// An item's place and definition, for a client of this revision.
    pub fn find(&self, kind: ItemKind, id: &str, revision: Revision) -> Option<(usize, &Value)> {
        let mut versions = self.places[kind as usize]
            .get(id)?
            .iter()
            .map(|&place| (place, &self.contract.items(kind)[place]));
        versions.find(|(_, item)| self.is_offered(item, revision))
    }

    /// Only tools have schemas.
    fn schemas_of(&self, kind: ItemKind, place: usize) -> Option<&Schemas> {
        match kind {
            ItemKind::Tool => self.schemas.get(place),
            _ => None,
        }
    }

    pub fn input_schema(&self, kind: ItemKind, place: usize) -> Option<&Schema> {
        let compile = || Schema::compile_any(self.contract.tools()[place].get("inputSchema")?).ok();
        self.schemas_of(kind, place)?
            .input
            .get_or_init(compile)
            .as_ref()
    }

    pub fn output_generator(&self, kind: ItemKind, place: usize) -> Option<&Generator> {
        let compile = || {
            self.contract.tools()[place]
                .get("outputSchema")
                .filter(|it| it.is_object())
                .map(Generator::new)
        };
        self.schemas_of(kind, place)?
            .output
            .get_or_init(compile)
            .as_ref()
    }

    /// A client of a revision that the contract does not name gets the view of the nearest one that it does.
    pub fn is_offered(&self, item: &Value, revision: Revision) -> bool {
        let nearest = self
            .contract
            .revisions
            .iter()
            .min_by_key(|named| (**named as usize).abs_diff(revision as usize));
        applies_to(item, nearest.copied().unwrap_or(revision))
    }
}

fn identity(contract: &Contract) -> Identity {
    let mut info = json!({"name": "mcprove-mock", "version": "0"});
    for key in ["name", "version", "title", "description", "websiteUrl"]
        .into_iter()
        .filter(|key| contract.info[key].is_string())
    {
        info[key] = contract.info[key].clone();
    }
    let mut capabilities = json!({"logging": {}, "completions": {}});
    for kind in ItemKind::ALL {
        if !contract.items(kind).is_empty()
            || contract
                .capabilities
                .iter()
                .any(|set| set[kind.capability()].is_object())
        {
            let subscribe = (kind.capability() == "resources").then_some(true.into());
            capabilities[kind.capability()] =
                json::with(&json!({"listChanged": true}), "/subscribe", subscribe);
        }
    }
    Identity {
        info,
        capabilities,
        instructions: contract.instructions.clone(),
    }
}

/// Refuses a definition that clients would refuse.
fn usable_contract(source: &Source) -> Result<Contract, DocError> {
    let contract = Contract::load(source)?;
    for kind in ItemKind::ALL {
        for (place, item) in contract.items(kind).iter().enumerate() {
            let mut flaws = shape::item(kind, item, Revision::LATEST).into_iter();
            let misshapen = flaws
                .find(|flaw| flaw.pointer != "/inputSchema" || item.get("inputSchema").is_some());
            let invalid = ["inputSchema", "outputSchema"]
                .into_iter()
                .find_map(
                    |member| match Schema::compile_any(item.get(member)?).err()? {
                        Defect::Invalid { pointer, message } => {
                            Some((format!("/{member}{pointer}"), message))
                        }
                        dangling @ Defect::DanglingRef(_) => {
                            Some((format!("/{member}"), dangling.to_string()))
                        }
                        _ => None,
                    },
                );
            if let Some((pointer, message)) = misshapen
                .map(|flaw| (flaw.pointer.clone(), flaw.to_string()))
                .or(invalid)
            {
                let at = source
                    .document()?
                    .locate(&format!("/{}/{place}{pointer}", kind.member()));
                return Err(source.error(Problem { at, message }));
            }
        }
    }
    Ok(contract)
}
