//! Rules about what a server stores and gives back. Each judges the trials that were made for its fault.

mod call_breaks_server;
mod data_altered;
mod data_lost;
mod paging_wrong;
mod parameter_wrong;
mod refusal_changes_state;
mod removal_wrong;
mod update_wrong;
mod views_disagree;
mod writes_collide;

pub const RULES: &[crate::Rule] = &[
    data_lost::RULE,
    data_altered::RULE,
    update_wrong::RULE,
    removal_wrong::RULE,
    paging_wrong::RULE,
    views_disagree::RULE,
    parameter_wrong::RULE,
    writes_collide::RULE,
    refusal_changes_state::RULE,
    call_breaks_server::RULE,
];
