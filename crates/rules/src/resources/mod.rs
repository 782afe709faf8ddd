//! Rules about resources and their templates.

mod app_blocked;
mod app_metadata;
mod app_page;
mod resource_description;
mod resource_unreadable;
mod resource_uri;
mod unknown_resource;

pub const RULES: &[crate::Rule] = &[
    resource_uri::RULE,
    resource_description::RULE,
    resource_unreadable::RULE,
    unknown_resource::RULE,
    app_page::RULE,
    app_metadata::RULE,
    app_blocked::RULE,
];
