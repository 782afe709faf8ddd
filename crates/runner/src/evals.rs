//! `agent` steps with the user's settings: which models are asked, and which of their calls are made.

use std::sync::Arc;

use mcprove_ai::llm::{Model, ModelSpec, Replies};
use mcprove_base::{json, text};
use mcprove_host::Host;
use mcprove_model::{
    Report, contract,
    conversation::{StopCause, ToolCall},
    report::Status,
};
use mcprove_state::name::Name;
use mcprove_suite::agent::{Agents, Policy, Speaker};
use serde_json::Value;

use crate::{Settings, written::leads_outside};

/// With none, recorded conversations are replayed.
#[derive(Default)]
pub struct Models {
    all: Vec<Arc<Model>>,
    spec: ModelSpec,
}

impl Models {
    pub fn new(spec: Option<&ModelSpec>, settings: &Settings) -> Result<Self, String> {
        let Some(spec) = spec.filter(|it| it.is_given()) else {
            return Ok(Self::default());
        };
        if spec.base_url.is_some() && spec.provider.is_none() && spec.command.is_none() {
            return Err("say with --llm-provider which API is at --llm-base-url".into());
        }
        let (limits, ca_cert) = (settings.wire.limits, settings.wire.ca_cert.as_deref());
        let model = |it: &ModelSpec| it.model(Replies::Short, limits, ca_cert).map(Arc::new);
        Ok(Self {
            all: spec.each().iter().map(model).collect::<Result<_, _>>()?,
            spec: spec.clone(),
        })
    }

    /// One that is in use already, with its budget.
    pub(crate) fn only(model: &Arc<Model>) -> Self {
        Self {
            all: vec![model.clone()],
            spec: ModelSpec::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(crate) fn speakers(&self) -> Vec<&dyn Speaker> {
        self.all.iter().map(|it| &**it as &dyn Speaker).collect()
    }

    pub(crate) fn agents<'a>(&'a self, policy: &'a Policy, settings: &Settings) -> Agents<'a> {
        Agents {
            models: self.speakers(),
            policy,
            sandbox: settings.sandbox,
            withheld: self.spec.key_variables(),
        }
    }

    pub(crate) fn save_transcript(&self) -> std::io::Result<()> {
        self.spec.save_transcripts(self.all.iter().map(Arc::as_ref))
    }
}

/// A model's calls are generated calls, whose values nobody has vetted. The error says why one is not made.
pub(crate) fn permit(
    settings: &Settings,
    host: &Host,
    tools: &[Value],
    call: &ToolCall,
) -> Result<(), String> {
    if host.is_sandboxed() || settings.allows(&call.tool) {
        return Ok(());
    }
    // A call goes by name, so one namesake that is not safe makes them all unsafe.
    let namesakes = || tools.iter().filter(|it| it["name"] == call.tool);
    let objection = namesakes().find_map(|it| settings.objection_to(it));
    let stays_inside = host.endpoint().is_local() && namesakes().all(contract::is_closed_world);
    let mut reaches_machine = false;
    json::each_leaf(&call.arguments, &mut |pointer, value| {
        let mut labels = json::segments(pointer).map(|it| Name::of(&it));
        // Only the server's records are disposable, and not the machine that it runs on.
        let acts_on_machine = objection.is_some()
            && labels.any(|it| it.is_path() || it.is_command() || it.is_process_id());
        reaches_machine |= acts_on_machine || leads_outside(json::text(value), host);
    });
    let (why, flags) = match objection.filter(|_| !host.is_disposable()) {
        Some(objection) => (format!("is {objection}"), "--allow"),
        None if !stays_inside && !settings.active => (
            "may reach outside this machine".into(),
            "--active or --allow",
        ),
        None if reaches_machine => (
            "was given a path, an address or a command".into(),
            "--allow",
        ),
        None => return Ok(()),
    };
    Err(format!(
        "there is no sandbox, and {} {why} (use {flags})",
        text::quote(&call.tool)
    ))
}

/// If a test has no verdict because its task could not be run: what to do about that.
pub(crate) fn remedy_for_not_run(report: &Report) -> Option<&'static str> {
    let undecided = report.cases.iter().filter(|it| it.status == Status::Skip);
    let undecided = Vec::from_iter(undecided.map(|it| (&it.name, &it.file)));
    let runs = report.evals.as_ref()?.runs.iter();
    let runs = runs.filter(|run| undecided.contains(&(&run.test, &run.file)));
    let mut stops = runs.filter_map(|run| run.conversations.last()?.stop.as_ref());
    Some(match stops.find(|it| !it.cause.is_a_failure())?.cause {
        StopCause::Recording => {
            "Name a model with --llm-provider and --llm-model, or --llm-command. \
             Add --record-conversations, and later runs need none."
        }
        StopCause::NotAllowed => {
            "Run the server in the sandbox, or name the tools that may really be called with --allow."
        }
        _ => "See why beside each test. --llm-transcript FILE keeps the model's replies.",
    })
}
