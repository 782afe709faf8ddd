//! Rules about Agent Skills.

mod skill_description;
mod skill_frontmatter;
mod skill_hidden_instructions;
mod skill_length;
mod skill_name;
mod skill_references;
mod skill_scripts;
mod skill_secret;
mod skill_structure;

const SPEC: &str = "https://agentskills.io/specification";

pub const RULES: &[crate::Rule] = &[
    skill_structure::RULE,
    skill_frontmatter::RULE,
    skill_name::RULE,
    skill_description::RULE,
    skill_length::RULE,
    skill_references::RULE,
    skill_scripts::RULE,
    skill_hidden_instructions::RULE,
    skill_secret::RULE,
];
