//! Rules about npm, Python and Cargo packages, and their listing in the MCP Registry.

mod files_disagree;
mod package_contents;
mod package_dependencies;
mod package_entry_point;
mod package_license;
mod package_metadata;
mod package_readme;
mod package_secret;
mod package_vulnerability;
mod registry_ownership;
mod server_json;
mod unsafe_path;

const PACKAGES: &str = "https://modelcontextprotocol.io/registry/package-types";
const REGISTRY: &str = "https://github.com/modelcontextprotocol/registry/blob/main/docs/reference/server-json/official-registry-requirements.md";

pub const RULES: &[crate::Rule] = &[
    package_metadata::RULE,
    package_license::RULE,
    package_readme::RULE,
    package_entry_point::RULE,
    package_secret::RULE,
    package_contents::RULE,
    package_dependencies::RULE,
    package_vulnerability::RULE,
    server_json::RULE,
    registry_ownership::RULE,
    files_disagree::RULE,
    unsafe_path::RULE,
];
