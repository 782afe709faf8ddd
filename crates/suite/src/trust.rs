//! What a suite can touch besides its server's tools, for a caller that does not trust it.

use mcprove_doc::{DocError, variables::FIXTURE};
use mcprove_model::ServerSpec;

use super::{Plan, Test};
use crate::sequence::expect::Check;

/// A path that can only lead into the throwaway copy of the fixture.
fn is_in_fixture(path: &str) -> bool {
    path.strip_prefix("{{fixture}}").is_some_and(|rest| {
        (rest.is_empty() || rest.starts_with('/')) && !rest.contains("..") && !rest.contains("{{")
    })
}

impl Test {
    /// The server that it would start or reach, with `{{fixture}}` left as it is.
    pub fn server(&self, plan: &Plan) -> Result<Option<ServerSpec>, DocError> {
        plan.server_for(self)
    }

    /// What else it does that could reach beyond its folder and its fixture.
    pub fn reaches_outside(&self) -> Option<&'static str> {
        let checks = || {
            self.sequence
                .all_steps()
                .flat_map(|step| &step.expect)
                .map(|it| &it.check)
        };
        let mut captured = self.sequence.all_steps().flat_map(|step| &step.capture);
        let mut roots = self
            .server
            .iter()
            .flat_map(|server| server.client_capabilities.roots.iter().flatten());
        let reaches = [
            (
                checks().any(|check| matches!(check, Check::Exec(_))) || self.run_step().is_some(),
                "runs a command",
            ),
            (
                self.upstream
                    .as_ref()
                    .is_some_and(|it| it.recording.is_some()),
                "reads a recording",
            ),
            (
                self.server.as_ref().is_some_and(|it| it.openapi.is_some()),
                "reads an API's description",
            ),
            (
                checks().any(|check| matches!(check, Check::File(path, _) if !is_in_fixture(path))),
                "reads a file outside {{fixture}}",
            ),
            (
                self.trajectory
                    .as_ref()
                    .and_then(|it| it.log_path())
                    .is_some(),
                "reads an audit log",
            ),
            (
                roots.any(|root| !is_in_fixture(root)),
                "offers the server a folder outside {{fixture}}",
            ),
            (
                self.variables.get(FIXTURE).is_some() || captured.any(|it| it.variable == FIXTURE),
                "sets {{fixture}} itself",
            ),
        ];
        reaches
            .into_iter()
            .find(|(does, _)| *does)
            .map(|(_, what)| what)
    }
}
