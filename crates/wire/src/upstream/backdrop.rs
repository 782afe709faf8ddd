//! What answers for the upstream when no test or probe does: the API's description, or standing stubs.

use std::sync::Arc;

use mcprove_base::Limits;
use mcprove_model::{
    ServerSpec,
    server::SandboxMode,
    upstream::{Described, Reply, Request},
};
use mcprove_openapi::{Api, Description, Mode};

/// Stubs that hold for a whole run, whose requests nobody could foresee.
pub trait StandingStubs: Send + Sync {
    /// From a stub that matches the request.
    fn reply(&self, request: &Request) -> Option<Reply>;

    /// From a stub for another request to the same endpoint.
    fn nearest_reply(&self, request: &Request) -> Option<Reply>;
}

pub struct Backdrop {
    pub api: Option<Api>,
    stubs: Option<Arc<dyn StandingStubs>>,
}

impl Backdrop {
    /// None if there is neither. The error is a fault in the description.
    pub(crate) fn of(
        spec: &ServerSpec,
        stubs: Option<Arc<dyn StandingStubs>>,
        limits: &Limits,
    ) -> Result<Option<Arc<Self>>, String> {
        let load = |path| Description::load(path, limits).map_err(|error| error.to_string());
        let api = spec.openapi.as_deref().map(load).transpose()?.map(Api::new);
        Ok((api.is_some() || stubs.is_some()).then(|| Arc::new(Self { api, stubs })))
    }

    /// Makes the API forget what was written to it.
    pub fn start_afresh(&self, mode: Mode) {
        if let Some(api) = &self.api {
            api.start_afresh(mode);
        }
    }

    pub(super) fn answer(&self, request: &Request) -> (Reply, Described) {
        let stubs = self.stubs.as_deref();
        let told = Described {
            is_sign_in: request.is_sign_in(),
            ..Described::default()
        };
        if let Some(reply) = stubs.and_then(|it| it.reply(request)) {
            return (reply, told);
        }
        if let Some(api) = &self.api {
            return api.answer(request);
        }
        let nearest = stubs.and_then(|it| it.nearest_reply(request));
        let token = told.is_sign_in.then(Reply::token);
        (nearest.or(token).unwrap_or_else(super::no_stub), told)
    }
}

/// The spec of a server whose requests must all end at the stand-in. The error says why they cannot.
pub(crate) fn kept_to_stand_in(spec: &ServerSpec) -> Result<ServerSpec, String> {
    let mut kept = spec.clone();
    kept.stand_in = true;
    if !spec.is_ours_to_start() {
        return Err(
            "mcprove can stand in only for the API of a server that it starts; \
            give the server's command, or --start"
                .into(),
        );
    }
    if spec.mentions_upstream() {
        Ok(kept)
    } else if spec.sandbox == Some(SandboxMode::Off) {
        Err(
            "with no sandbox the server would reach the real API; leave the sandbox on, \
            or give the server {{upstream}} as its base URL"
                .into(),
        )
    } else {
        Ok(kept.with_sandbox(SandboxMode::Require))
    }
}
