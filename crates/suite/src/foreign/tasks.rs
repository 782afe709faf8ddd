//! The file of `--llm-tasks`: requests, each with the tool that it is meant for.

use std::sync::Arc;

use mcprove_doc::{Node, Parsed, Source, variables::Variables};

use super::{agent_step, name_from, with_distinct_names};
use crate::{
    Test,
    agent::checks::{self, CallPattern, Demand},
    sequence::action::Action,
};

pub fn is_one(root: &Node) -> bool {
    root.open_fields()
        .is_ok_and(|it| it.entry("tasks").is_some())
}

pub fn read(source: &Arc<Source>, root: &Node) -> Parsed<Vec<Test>> {
    let fields = root.fields(&["version", "tasks"])?;
    fields.require_version_one()?;
    let tests = fields.require("tasks")?.each(|node| {
        let fields = node.fields(&["task", "tool"])?;
        let (task, tool) = (fields.require("task")?, fields.require("tool")?);
        let wanted = Demand::Calls(vec![CallPattern::of_tool(tool.str()?)]);
        let step = agent_step(node.at, task.str()?, "tool", wanted.into());
        Ok(Test::of_steps(
            source,
            node.at,
            name_from(task.str()?),
            vec![step],
        ))
    })?;
    Ok(with_distinct_names(tests))
}

impl Test {
    /// Its first task, and the first tool that this must lead to.
    pub fn task_and_tool(&self) -> Option<(String, String)> {
        let step = self.agent_step()?;
        let tool = checks::of_step(step).find_map(|it| match &it.demand {
            Demand::Calls(patterns) => patterns.first()?.tool_name(&Variables::default()),
            _ => None,
        })?;
        match &step.action {
            Action::Agent(task) => Some((task.clone(), tool)),
            _ => None,
        }
    }
}
