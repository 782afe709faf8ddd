//! Holds a manifest to one of the schemas in this crate's `schemas` folder.

use mcprove_model::Severity;
use mcprove_schema::format::{Format, Problem};

use crate::prelude::*;

/// The schema in a file of that folder, compiled on first use.
macro_rules! schema {
    ($file:literal) => {{
        use mcprove_schema::format::Format;
        static COMPILED: std::sync::LazyLock<Format> = std::sync::LazyLock::new(|| {
            Format::parse(include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/schemas/",
                $file
            )))
        });
        &*COMPILED
    }};
}
pub(crate) use schema;

pub struct Flaw {
    pub part: Part,
    pub message: String,
    pub is_unknown_key: bool,
}

impl Flaw {
    /// Formats differ in how grave an unknown key is. Any other fault is an error.
    pub fn severity(&self, of_unknown_key: Severity) -> Severity {
        if self.is_unknown_key {
            of_unknown_key
        } else {
            Error
        }
    }

    /// Whether it is an unknown key at the top, which a wider format has.
    pub fn is_key_of(&self, wider: &Format) -> bool {
        let key = self.part.pointer.strip_prefix('/').unwrap_or_default();
        self.is_unknown_key && wider.schema()["properties"].get(key).is_some()
    }
}

pub fn faults(whole: &Part, format: &Format) -> Vec<Flaw> {
    let faults = format.faults(whole.value()).into_iter().map(|fault| {
        let part = whole.at(&fault.pointer);
        let name = if part.pointer.is_empty() {
            "the file".to_owned()
        } else {
            part.label()
        };
        Flaw {
            part,
            message: fault.problem.message(&name),
            is_unknown_key: matches!(fault.problem, Problem::UnknownKey { .. }),
        }
    });
    faults.collect()
}

/// A copy of a schema that knows only some of its keys.
pub fn narrowed(format: &Format, is_known: impl Fn(&str) -> bool) -> Value {
    let mut schema = format.schema().clone();
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|key, _| is_known(key));
    }
    schema
}
