//! Rules about security.

mod broad_permissions;
mod code_injection;
mod dangerous_pattern;
mod form_asks_secret;
mod hidden_instructions;
mod invisible_characters;
mod option_injection;
mod path_traversal;
mod request_forgery;
mod secret_exposed;
mod shell_injection;
mod sql_injection;
mod surface_changed;
mod template_injection;
mod unbounded_input;
mod unsafe_icon;
mod user_isolation;
mod write_safeguards;

pub const RULES: &[crate::Rule] = &[
    hidden_instructions::RULE,
    invisible_characters::RULE,
    secret_exposed::RULE,
    surface_changed::RULE,
    sql_injection::RULE,
    shell_injection::RULE,
    option_injection::RULE,
    template_injection::RULE,
    code_injection::RULE,
    path_traversal::RULE,
    request_forgery::RULE,
    user_isolation::RULE,
    broad_permissions::RULE,
    dangerous_pattern::RULE,
    unbounded_input::RULE,
    write_safeguards::RULE,
    unsafe_icon::RULE,
    form_asks_secret::RULE,
];
