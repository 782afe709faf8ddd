//! Turns a tool call into a request for the engine, within what the user has allowed.

use mcprove_base::json;
use mcprove_model::{Gate, ServerSpec};
use mcprove_runner::{
    config::Config,
    engine::{Job, Request, Target, request::Check},
};
use mcprove_suite::Plan;
use serde_json::Value;

use super::Permissions;

pub struct Work {
    pub permissions: Permissions,
    pub config: Config,
}

impl Work {
    /// The arguments have been checked against the tool's schema. It may read files.
    pub fn request(&self, tool: &str, arguments: &Value) -> Result<Request, String> {
        let mut settings = self.config.settings.clone();
        let job = match tool {
            "validate_mcp_server" => {
                if let Some(asked) = arguments["gates"].as_array() {
                    let is_asked = |gate: &Gate| {
                        asked
                            .iter()
                            .any(|it| it.as_f64() == Some(gate.number().into()))
                    };
                    settings.gates = Gate::ALL.into_iter().filter(is_asked).collect();
                }
                if let Some(mode) = arguments["mode"].as_str() {
                    settings.stop_at_failed_gate = mode == "strict";
                }
                // A model must not set off questions to another model, or to a person.
                settings
                    .gates
                    .retain(|gate| Gate::FOR_SERVERS.contains(gate));
                Job::Check(Check {
                    target: Some(Target::Server(self.server(arguments)?)),
                    ..Check::default()
                })
            }
            "run_tests" => Job::Test(self.plan(arguments)?),
            _ => {
                settings.gates = Gate::FOR_FILES.to_vec();
                Job::Check(self.check_of_files(tool, arguments)?)
            }
        };
        let mut request = Request::new(job, settings);
        request.policy.strict = self.config.strict;
        Ok(request)
    }

    pub fn server(&self, arguments: &Value) -> Result<ServerSpec, String> {
        let permissions = &self.permissions;
        let server = match (arguments["server"].as_str(), &permissions.servers[..]) {
            (None, _) if let Some(default) = &permissions.default => default.clone(),
            (None, [(_, only)]) => only.clone(),
            (None, [_, _, ..]) => {
                return Err(format!("Say which `server`. {}", permissions.describe()));
            }
            (asked, _) => permissions.server(asked.unwrap_or_default())?,
        };
        Ok(ServerSpec {
            fixture: self.config.fixture.clone(),
            ..server
        })
    }

    fn check_of_files(&self, tool: &str, arguments: &Value) -> Result<Check, String> {
        let path = self.permissions.path(json::text(&arguments["path"]))?;
        let profile = arguments["profile"]
            .as_str()
            .and_then(|name| name.parse().ok());
        let mut check = Check {
            profile,
            ..Check::default()
        };
        match tool {
            "validate_skill" => check.skill_paths.push(path),
            "validate_extension" => check.extension_paths.push(path),
            _ => check.package_paths.push(path),
        }
        Ok(check)
    }

    fn plan(&self, arguments: &Value) -> Result<Plan, String> {
        let permissions = &self.permissions;
        let mut plan = Plan {
            suite: permissions.path(json::text(&arguments["suite"]))?,
            ..Plan::default()
        };
        permissions.check_links(&plan.suite)?;
        if let Some(asked) = arguments["server"].as_str() {
            plan.server = permissions.server(asked)?;
        }
        if let [(_, only)] = &permissions.servers[..] {
            plan.default_server = Some(only.clone());
        }
        plan.targets = self.config.targets.clone();
        plan.server.fixture = match arguments["fixture"].as_str() {
            Some(asked) => Some(permissions.path(asked)?),
            None => self.config.fixture.clone(),
        };
        plan.filters
            .extend(arguments["filter"].as_str().map(str::to_owned));
        let limits = &self.config.settings.wire.limits;
        let suite = plan.load(limits).map_err(|error| error.to_string())?;
        permissions.check_suite(&suite, &plan)?;
        // What runs must be what was vetted, whatever happens to the files meanwhile.
        plan.loaded = Some(suite);
        Ok(plan)
    }
}
