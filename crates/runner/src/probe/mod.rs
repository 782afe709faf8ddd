//! Makes the traffic that `check`, `fuzz` and `init` need. Nothing here judges it.

mod arguments;
mod auth;
mod behaviour;
mod callable;
mod caller;
mod clients;
mod copies;
mod described;
mod exploring;
mod features;
mod http;
mod injection;
mod protocol;
mod stability;
mod upstream;
mod varied;

use std::{collections::HashSet, sync::Arc};

use fastrand::Rng;
use mcprove_base::{secrets, text};
use mcprove_explore::{Data, Explorer, Files, Known};
use mcprove_model::{
    Contract, Finding, Gate, ItemKind, Probe, Recorder, ServerSpec, report::SkipCause,
    traffic::Traffic,
};
use mcprove_suite::upstream::Standing;
use mcprove_wire::{Connector, Options, RequestError, Session, upstream::StandingStubs};

use crate::{Control, Settings, assess};

pub use auth::probe_the_door;
pub use callable::Callable;
pub use caller::{Answer, Caller, Share};
pub use upstream::{UpstreamLane, usual_reply};

/// Of each kind, for the explorer to use as views.
const MOST_RESOURCES: usize = 6;

pub struct Prober<'p> {
    pub settings: &'p Settings,
    control: &'p Control,
    pub caller: Caller<'p>,
    pub contract: Contract,
    pub rng: Rng,
    pub explorer: Explorer,
    /// Probes that hung or killed the server, which would only do so again.
    spent_probes: HashSet<Probe>,
    /// Its server has had only tests that read since it started.
    pub is_untouched: bool,
    has_searched: bool,
    has_read_features: bool,
    has_watched_memory: bool,
    is_fit: bool,
}

fn seeded(settings: &Settings) -> Rng {
    Rng::with_seed(settings.seed.unwrap_or(1))
}

impl<'p> Prober<'p> {
    /// What a prober talks through. The error is a fault in the spec.
    pub fn connector(
        server: &ServerSpec,
        settings: &Settings,
        recorder: &Recorder,
    ) -> Result<Connector, String> {
        let mut watched = server.with_sandbox(server.sandbox_or(settings.sandbox));
        server.endpoint(None)?;
        // Its name must not look secret, or it would be redacted before any rule could see it.
        let canary = format!(
            "{}{:016x}",
            secrets::CANARY_PREFIX,
            seeded(settings).u64(..)
        );
        // Docker's command line names each variable, and would no longer be the one that the user gave.
        if server.docker.is_none() {
            watched.env.insert("MCPROVE_CANARY".into(), canary);
        }
        let options = Options {
            keeps_notifications: false,
            is_patient: true,
            ..settings.wire.clone()
        };
        let load = |path| Standing::load(path, &options.limits).map_err(|error| error.to_string());
        let stubs = settings.stubs.as_deref().map(load).transpose()?;
        let stubs = stubs.map(|it| Arc::new(it) as Arc<dyn StandingStubs>);
        Connector::with_stubs(&watched, stubs, options, recorder.clone())
    }

    /// Connects and lists. The transcript says why, if that cannot be done.
    pub async fn start(
        connector: Connector,
        settings: &'p Settings,
        control: &'p Control,
    ) -> Option<Self> {
        control.progress("connecting");
        let mut session = Session::new(connector);
        let (contract, errors) = session.client().await?.contract().await;
        let caller = Caller::new(session, settings, control);
        let mut prober = Self::new(caller, contract, settings, control);
        prober.is_fit = !errors
            .iter()
            .any(|(_, error)| matches!(error, RequestError::Unanswered(_)));
        prober.choose_tools();
        Some(prober)
    }

    fn new(
        caller: Caller<'p>,
        contract: Contract,
        settings: &'p Settings,
        control: &'p Control,
    ) -> Self {
        Self {
            settings,
            control,
            caller,
            contract,
            rng: seeded(settings),
            explorer: Explorer::default(),
            spent_probes: HashSet::new(),
            is_untouched: false,
            has_searched: false,
            has_read_features: false,
            has_watched_memory: false,
            is_fit: true,
        }
    }

    /// Why a tool must get no generated call, if so.
    pub fn objection_to(&self, name: &str) -> Option<&'static str> {
        if self.is_sandboxed() || self.caller.is_disposable() {
            return None;
        }
        // A call goes by name, so one namesake that is not safe makes them all unsafe.
        let mut namesakes = self
            .contract
            .tools()
            .iter()
            .filter(|tool| ItemKind::Tool.id_of(tool) == name);
        namesakes.find_map(|tool| self.settings.objection_to(tool))
    }

    fn choose_tools(&mut self) {
        let (mut seen, mut chosen) = (HashSet::new(), Vec::new());
        let named = self
            .contract
            .tools()
            .iter()
            .filter(|tool| tool["name"].is_string() && seen.insert(ItemKind::Tool.id_of(tool)));
        for (place, tool) in named.enumerate() {
            let name = ItemKind::Tool.id_of(tool);
            if !self.settings.is_selected(place, name) {
                self.skip(
                    SkipCause::LeftOut,
                    name,
                    "left out by --tool or --shard",
                    None,
                );
            } else if let Some(objection) = self.objection_to(name) {
                self.skip(
                    SkipCause::NotAllowed,
                    name,
                    objection,
                    Some(&format!("--allow {}", text::shell_word(name))),
                );
            } else {
                chosen.push(tool.clone());
            }
        }
        self.use_tools(&chosen);
    }

    /// Makes calls by these definitions, in place of those that the server lists.
    pub fn use_tools(&mut self, chosen: &[serde_json::Value]) {
        let callable = |tool: &serde_json::Value| {
            let callable = Callable::new(ItemKind::Tool, tool);
            Callable {
                writes: !self.settings.is_read_only(tool),
                open_world: callable.open_world && !self.is_sandboxed(),
                ..callable
            }
        };
        let tools = chosen.iter().map(callable).collect();
        self.caller.set_tools(tools);
        self.explorer = self.explorer_of(chosen);
    }

    fn explorer_of(&self, tools: &[serde_json::Value]) -> Explorer {
        let (settings, host) = (self.settings, self.caller.session.connector().host());
        let mut items: Vec<_> = tools
            .iter()
            .map(|it| (ItemKind::Tool, it, settings.is_read_only(it)))
            .collect();
        for kind in [ItemKind::Template, ItemKind::Resource] {
            let resources = self.contract.items(kind).iter().take(MOST_RESOURCES);
            items.extend(resources.map(|it| (kind, it, true)));
        }
        let starts_clean = host.is_sandboxed()
            || host.fixture().is_some()
            || settings.seed.is_some()
            || host.has_reset()
            || (settings.allow.is_empty() && !host.is_disposable());
        let known = Known {
            arguments: settings.arguments.clone(),
            values: settings.values.clone(),
            files: Files::under(
                host.folders(),
                host.is_sandboxed(),
                host.fixture().is_some(),
            ),
            is_sandboxed: host.is_sandboxed(),
            data: Data {
                is_disposable: host.is_disposable(),
                has_reset: host.has_reset(),
                has_services: !host.spec().services.is_empty(),
            },
            has_stand_in: self.has_stand_in(),
            seed: settings.seed.unwrap_or(1),
            users: self.users_to_keep_apart(),
            is_only_for_users: !settings.has_gate(Gate::Behaviour)
                && !settings.has_gate(Gate::Judge)
                && !self.users_to_keep_apart().is_empty(),
            skipped_markers: if starts_clean {
                0
            } else {
                fastrand::u32(..60_000)
            },
        };
        Explorer::new(&items, &known)
    }

    /// The names of the identities, if there are several and gate 2 is wanted.
    pub fn users_to_keep_apart(&self) -> Vec<String> {
        let spec = self.caller.session.connector().host().spec();
        if spec.other_identities().is_empty() || !self.settings.has_gate(Gate::Security) {
            return Vec::new();
        }
        spec.identities.iter().map(|it| it.name.clone()).collect()
    }

    /// The error says that `--tool` matches nothing.
    pub fn has_chosen_tools(&self) -> Result<(), String> {
        let names: Vec<&str> = self.contract.ids(ItemKind::Tool).collect();
        let globs = &self.settings.tools;
        match globs.is_empty()
            || names
                .iter()
                .any(|name| globs.iter().any(|glob| glob.matches(name)))
        {
            true => Ok(()),
            false => Err(format!(
                "--tool matches none of the server's tools: {}",
                text::list(&names, 20)
            )),
        }
    }

    pub fn note_what_the_sandbox_hides(&self) {
        let kind = self.caller.session.connector().host().sandbox_kind();
        if let Some(kind) = kind.filter(|it| !it.sees(mcprove_model::effect::Kind::Connects)) {
            let subject = "the connections and programs of its tools, and a failing upstream";
            self.skip(
                SkipCause::NotPossible,
                subject,
                &format!("they cannot be seen in {kind}"),
                None,
            );
        }
    }

    pub fn is_sandboxed(&self) -> bool {
        self.caller.is_sandboxed()
    }

    /// Whether a description or stubs answer for its API in every call.
    fn has_stand_in(&self) -> bool {
        self.caller.session.connector().backdrop().is_some()
    }

    /// Whether the server got through its lists, so that there is any point in going on.
    pub fn is_fit(&self) -> bool {
        self.is_fit
    }

    pub fn recorder(&self) -> &Recorder {
        self.caller.recorder()
    }

    pub fn skip(&self, cause: SkipCause, subject: &str, reason: &str, flag: Option<&str>) {
        self.caller.skip(cause, subject, reason, flag);
    }

    pub fn announce(&self, activity: &str) {
        self.control.progress(activity);
    }

    pub fn note_plan(&self) {
        for tool in &self.caller.tools {
            let how_often = if tool.is_sparing() {
                "a few times"
            } else {
                "many times"
            };
            self.skip(
                SkipCause::NotPossible,
                &tool.id,
                &format!("a dry run; a real one would call it {how_often}"),
                None,
            );
        }
    }

    pub fn findings_so_far(&self) -> Vec<Finding> {
        assess::findings(
            &Traffic::of(&self.recorder().transcript()),
            &self.contract,
            self.settings,
        )
    }

    pub async fn probe_security(&mut self) {
        self.probe_origin_and_sessions().await;
        self.read_features().await;
        self.probe_injection().await;
    }

    pub async fn list_again(&mut self) {
        if let Some(client) = self.caller.session.client().await {
            client.contract().await;
        }
    }

    pub async fn finish(self) {
        self.announce("closing");
        self.caller.close().await;
    }
}
