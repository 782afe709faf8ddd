//! How a request breaks its operation's description. What that does not forbid is allowed.

use mcprove_base::json;
use mcprove_model::upstream::{Breach, BreachKind, Request};
use mcprove_schema::{Schema, Violation, walk};
use serde_json::{Value, json};

use crate::{
    operation::{Body, Operation, Parameter},
    routes::Found,
    sample::flat,
};

/// OpenAPI says that a parameter of one of these names is to be ignored.
const IGNORED_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];

pub fn of(request: &Request, found: &Found, operation: &Operation) -> Vec<Breach> {
    let query = request.query();
    let mut breaches = Vec::new();
    for parameter in &operation.parameters {
        let name = parameter.name.trim_end_matches("[]");
        let lower = name.to_lowercase();
        let sent: Vec<&str> = match parameter.location.as_str() {
            "path" => (found.variables.iter())
                .filter(|(own, _)| *own == name)
                .map(|(_, value)| value.as_str())
                .collect(),
            "query" => values_of(&query, name),
            "header" if !IGNORED_HEADERS.contains(&lower.as_str()) => {
                Vec::from_iter(request.header(&lower))
            }
            _ => continue,
        };
        breaches.extend(of_parameter(parameter, &sent));
    }
    breaches.extend(
        operation
            .body
            .iter()
            .flat_map(|body| of_body(body, request)),
    );
    breaches
}

/// `ids[]` and `ids[0]` count as `ids`.
fn values_of<'p>(pairs: &'p [(String, String)], name: &str) -> Vec<&'p str> {
    let own = pairs
        .iter()
        .filter(|(key, _)| key == name || key.split('[').next() == Some(name));
    own.map(|(_, value)| value.as_str()).collect()
}

fn of_parameter(parameter: &Parameter, sent: &[&str]) -> Option<Breach> {
    let shape = flat(&parameter.schema, &parameter.schema);
    // An object's members are spread over the query in several ways.
    if walk::types(&shape).contains(&"object") {
        return None;
    }
    let place = format!("the {} parameter `{}`", parameter.location, parameter.name);
    if sent.iter().all(|text| text.is_empty()) {
        let is_needed = parameter.is_required && parameter.location != "path";
        let is_missing = is_needed && sent.is_empty() && shape.get("default").is_none();
        return is_missing.then(|| Breach::new(BreachKind::Missing, place, "it is required"));
    }
    let schema = Schema::compile(&parameter.schema).ok()?;
    let readings = readings(sent);
    if readings.iter().any(|it| schema.accepts(it)) {
        return None;
    }
    let violations = readings.iter().flat_map(|it| schema.violations(it));
    let nearest = violations.min_by_key(Violation::is_about_type)?;
    Some(Breach {
        value: sent.join(",").into(),
        ..Breach::new(BreachKind::Value, place, &nearest.message)
    })
}

/// The values that the texts of a URL or a form may stand for.
fn readings(sent: &[&str]) -> Vec<Value> {
    let typed = |text: &str| json::try_parse(&text.to_lowercase()).unwrap_or_else(|| text.into());
    let split: Vec<&str> = sent
        .iter()
        .flat_map(|it| it.split([',', ' ', '|']))
        .collect();
    let mut all = Vec::new();
    if let Some(&last) = sent.last() {
        all.extend([last.into(), typed(last)]);
        all.extend(
            ["0", "1"]
                .contains(&last)
                .then_some(Value::Bool(last == "1")),
        );
    }
    for items in [sent, &split] {
        all.extend([items.into(), items.iter().map(|it| typed(it)).collect()]);
    }
    all
}

fn of_body(body: &Body, request: &Request) -> Vec<Breach> {
    let media_type = request.header("content-type").unwrap_or_default();
    if let Some(form) = &body.form
        && request.is_form()
    {
        return of_form(form, request);
    }
    let Some(schema) = &body.json else {
        return Vec::new();
    };
    let sent = match request.json() {
        Some(sent) => sent,
        None if request.body.is_empty() && body.is_required => json!({}),
        None if !request.body.is_empty() && media_type.contains("json") => {
            return vec![Breach::new(
                BreachKind::Value,
                "the body".into(),
                "it is not JSON",
            )];
        }
        None => return Vec::new(),
    };
    if request.body.is_empty() && schema.accepts(&Value::Null) {
        return Vec::new();
    }
    let violations = schema.violations(&sent);
    violations
        .iter()
        .map(|it| of_violation(it, &sent))
        .collect()
}

fn of_violation(violation: &Violation, body: &Value) -> Breach {
    let place = match violation.pointer.as_str() {
        "" => "the body".to_owned(),
        pointer => format!("`{}` in the body", json::dotted(pointer)),
    };
    let kind = match violation.keyword.as_str() {
        "required" => BreachKind::Missing,
        "additionalProperties" => BreachKind::Unexpected,
        _ => BreachKind::Value,
    };
    Breach {
        value: body
            .pointer(&violation.pointer)
            .cloned()
            .unwrap_or_default(),
        ..Breach::new(kind, place, &violation.message)
    }
}

/// Each field is held to its schema as a query parameter is.
fn of_form(schema: &Value, request: &Request) -> Vec<Breach> {
    let (shape, fields) = (flat(schema, schema), request.form());
    let mut breaches = Vec::new();
    for (name, property) in json::members(&shape["properties"]) {
        let is_nested = |key: &str| key.strip_prefix(name).is_some_and(|it| it.starts_with('['));
        if fields.iter().any(|(key, _)| is_nested(key)) {
            continue;
        }
        let field = Parameter {
            name: name.clone(),
            location: "form".to_owned(),
            is_required: walk::required(&shape).any(|it| it == name),
            schema: json!({"allOf": [property], "$defs": schema.get("$defs").unwrap_or(&json!({}))}),
        };
        breaches.extend(of_parameter(&field, &values_of(&fields, name)));
    }
    breaches
}
