//! One method of one path: what it takes, and what it gives when all goes well.

use mcprove_base::json;
use mcprove_schema::Schema;
use serde_json::Value;

use crate::{
    dialect::{Direction, standalone},
    references::followed,
    sample::{Basis, Sample, Samples},
};

pub struct Operation {
    /// Such as `GET /tickets/{id}`.
    pub title: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub status: u16,
    pub content: Content,
    pub has_link_header: bool,
    /// For a request that breaks the description.
    pub refusal_status: u16,
}

pub struct Parameter {
    pub name: String,
    /// `path`, `query`, `header` or `cookie`.
    pub location: String,
    pub is_required: bool,
    pub schema: Value,
}

pub struct Body {
    pub is_required: bool,
    /// For JSON.
    pub json: Option<Schema>,
    /// For `application/x-www-form-urlencoded`.
    pub form: Option<Value>,
    pub member_names: Vec<String>,
}

pub enum Content {
    Nothing,
    Json {
        media_type: String,
        samples: Box<Samples>,
    },
    Text {
        media_type: String,
        text: String,
    },
}

impl Operation {
    pub fn read(root: &Value, template: &str, method: &str) -> Self {
        let item = followed(root, &root["paths"][template]);
        let written = &item[method];
        let responses = &written["responses"];
        let (status, response) = success_among(responses);
        let response = followed(root, response);
        let mut headers = json::members(&response["headers"]);
        Self {
            title: format!("{} {template}", method.to_uppercase()),
            parameters: parameters_of(root, item, written),
            body: written
                .get("requestBody")
                .map(|body| Body::read(root, followed(root, body))),
            status,
            content: Content::read(root, response),
            has_link_header: headers.any(|(name, _)| name.eq_ignore_ascii_case("link")),
            refusal_status: responses.get("422").map_or(400, |_| 422),
        }
    }

    pub fn sample(&self, basis: Basis) -> Option<&Sample> {
        match &self.content {
            Content::Json { samples, .. } => Some(samples.on(basis)),
            Content::Nothing | Content::Text { .. } => None,
        }
    }
}

/// The lowest status of success.
fn success_among(responses: &Value) -> (u16, &Value) {
    let numbered = json::members(responses)
        .filter_map(|(status, response)| Some((status.parse::<u16>().ok()?, response)))
        .filter(|(status, _)| (200..300).contains(status))
        .min_by_key(|(status, _)| *status);
    let general = ["2XX", "2xx", "default"]
        .iter()
        .find_map(|key| responses.get(key));
    numbered.unwrap_or((200, general.unwrap_or(&Value::Null)))
}

/// An operation's own replace those of its path.
fn parameters_of(root: &Value, item: &Value, operation: &Value) -> Vec<Parameter> {
    let mut all: Vec<Parameter> = Vec::new();
    for holder in [operation, item] {
        for written in json::items(&holder["parameters"]) {
            let written = followed(root, written);
            let (name, location) = (json::text(&written["name"]), json::text(&written["in"]));
            if !all
                .iter()
                .any(|it| it.name == name && it.location == location)
            {
                all.push(Parameter {
                    name: name.to_owned(),
                    location: location.to_owned(),
                    is_required: written["required"] == true,
                    schema: standalone(root, &written["schema"], Direction::Request),
                });
            }
        }
    }
    all
}

fn media_with<'d>(holder: &'d Value, part: &str) -> Option<(&'d String, &'d Value)> {
    let fitting = json::members(&holder["content"]).filter(|(name, _)| name.contains(part));
    fitting.min_by_key(|(name, _)| !name.starts_with("application/json"))
}

impl Body {
    fn read(root: &Value, written: &Value) -> Self {
        let schema_of = |part| {
            let (_, media) = media_with(written, part)?;
            Some(standalone(root, &media["schema"], Direction::Request))
        };
        let json = schema_of("json");
        let flat = json.as_ref().map(|it| crate::sample::flat(it, it));
        let members = json::members(flat.as_ref().map_or(&Value::Null, |it| &it["properties"]));
        Self {
            is_required: written["required"] == true,
            member_names: members.map(|(name, _)| name.clone()).collect(),
            json: json.and_then(|schema| Schema::compile(&schema).ok()),
            form: schema_of("x-www-form-urlencoded"),
        }
    }
}

impl Content {
    fn read(root: &Value, response: &Value) -> Self {
        let json = media_with(response, "json").or(media_with(response, "*/*"));
        let Some((media_type, media)) = json.or(media_with(response, "")) else {
            return Self::Nothing;
        };
        let named = json::members(&media["examples"]).map(|(_, it)| &followed(root, it)["value"]);
        let examples: Vec<&Value> = std::iter::once(&media["example"])
            .chain(named)
            .filter(|example| !example.is_null())
            .collect();
        let is_header_value = media_type.chars().all(|c| c == ' ' || c.is_ascii_graphic());
        let media_type = match is_header_value && !media_type.contains('*') {
            true => media_type.clone(),
            false => "application/json".to_owned(),
        };
        if json.is_none() {
            let example = examples.iter().find_map(|it| it.as_str());
            let text = example.unwrap_or("A short sample sentence.").to_owned();
            return Self::Text { media_type, text };
        }
        let schema = standalone(root, &media["schema"], Direction::Reply);
        let samples = Box::new(Samples::new(&schema, &examples));
        Self::Json {
            media_type,
            samples,
        }
    }
}
