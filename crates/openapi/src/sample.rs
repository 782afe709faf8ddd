//! The usual body of an operation's reply: its example, or else one made from its schema.

use std::sync::OnceLock;

use fastrand::Rng;
use mcprove_base::json;
use mcprove_schema::{
    Schema,
    generate::{Generator, Style},
    walk::{self, Slot},
};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Default)]
pub enum Basis {
    #[default]
    Example,
    /// Nothing is null, absent or empty, as it may be in an example.
    Schema,
}

pub struct Samples {
    usual: Sample,
    from_schema: OnceLock<Sample>,
}

impl Samples {
    pub fn new(schema: &Value, examples: &[&Value]) -> Self {
        let shape = flat(schema, schema);
        let own = json::items(&shape["examples"])
            .iter()
            .chain(shape.get("example"));
        let examples: Vec<&Value> = examples.iter().copied().chain(own).collect();
        Self {
            usual: Sample::new(schema, &examples),
            from_schema: OnceLock::new(),
        }
    }

    pub fn on(&self, basis: Basis) -> &Sample {
        let from_schema = || Sample::new(&without_own_examples(&self.usual.schema), &[]);
        match basis {
            Basis::Example => &self.usual,
            Basis::Schema => self.from_schema.get_or_init(from_schema),
        }
    }
}

/// The generator would take an example of a whole object as it is.
fn without_own_examples(schema: &Value) -> Value {
    let mut bare = schema.clone();
    for (pointer, part) in walk::subschemas(schema) {
        if part.get("properties").is_some()
            && let Some(Value::Object(keywords)) = bare.pointer_mut(&pointer)
        {
            keywords.retain(|key, _| !key.starts_with("example"));
        }
    }
    bare
}

pub struct Sample {
    pub body: Value,
    pub schema: Value,
    /// Absent where the schema does not compile.
    validator: Option<Schema>,
    slots: OnceLock<Vec<Slot>>,
}

impl Sample {
    fn new(schema: &Value, examples: &[&Value]) -> Self {
        let mut sample = Self {
            body: Value::Null,
            schema: schema.clone(),
            validator: Schema::compile(schema).ok(),
            slots: OnceLock::new(),
        };
        sample.body = match examples.iter().find(|it| sample.accepts(it)) {
            Some(&example) => example.clone(),
            None => sample.generated(examples.first().copied()),
        };
        sample
    }

    /// Examples often fall behind their schemas, and then give the members that still fit.
    fn generated(&self, example: Option<&Value>) -> Value {
        if json::members(&self.schema).next().is_none() {
            return json!({});
        }
        let generator = Generator::new(&self.schema);
        let Some(mut body) = generator.value(Style::Full, &mut Rng::with_seed(1), &as_for_success)
        else {
            return example.cloned().unwrap_or(json!({}));
        };
        for pointer in ["/error", "/errors"] {
            self.change(&mut body, pointer, None);
        }
        if let Some(example) = example {
            let record = if body.is_array() { "/0" } else { "" };
            self.lay_over(
                &mut body,
                record,
                example.pointer(record).unwrap_or(example),
            );
        }
        body
    }

    pub fn accepts(&self, body: &Value) -> bool {
        self.validator.as_ref().is_none_or(|it| it.accepts(body))
    }

    pub fn can_validate(&self) -> bool {
        self.validator.as_ref().is_some_and(|it| !it.has_given_up())
    }

    /// Every place in the usual body, with its schema.
    pub fn slots(&self) -> &[Slot] {
        self.slots
            .get_or_init(|| walk::slots(&self.schema, &self.body))
    }

    pub fn slot(&self, pointer: &str) -> Option<&Slot> {
        self.slots().iter().find(|slot| slot.pointer == pointer)
    }

    /// Of a place in the usual body, or of the whole.
    pub fn schema_at(&self, pointer: &str) -> Value {
        match self.slot(pointer) {
            Some(slot) => slot.schema.clone(),
            None => flat(&self.schema, &self.schema),
        }
    }

    /// Sets a place, or removes it for `None`, if the schema allows that. Says whether it does.
    pub fn change(&self, body: &mut Value, pointer: &str, value: Option<Value>) -> bool {
        let changed = json::with(body, pointer, value);
        let is_allowed = self.accepts(&changed);
        if is_allowed {
            *body = changed;
        }
        is_allowed
    }

    /// Puts into the object at `pointer` each of these members that it may have.
    pub fn lay_over(&self, body: &mut Value, pointer: &str, members: &Value) {
        let properties = &self.schema_at(pointer)["properties"];
        let is_open = json::members(properties).next().is_none();
        for (name, value) in json::members(members) {
            let place = json::child(pointer, name);
            let present = body.pointer(&place);
            let has_room = is_open || present.is_some() || properties.get(name).is_some();
            if has_room && present != Some(value) {
                self.change(body, &place, Some(value.clone()));
            }
        }
    }

    /// The same for a record by itself, which is judged as if it stood at `pointer`.
    pub fn laid_over(&self, pointer: &str, record: Value, members: &Value) -> Value {
        let mut body = json::with(&self.body, pointer, Some(record));
        self.lay_over(&mut body, pointer, members);
        body.pointer_mut(pointer)
            .map(Value::take)
            .unwrap_or_default()
    }
}

/// With references followed, and the first real branch of each union.
pub fn flat(schema: &Value, root: &Value) -> Value {
    walk::flatten(schema, root, &mut walk::first_real_branch)
}

/// The generator's own flags are all false, which here would tell of a failure.
fn as_for_success(name: &str, schema: &Value) -> Option<Value> {
    let tells_of_success = ["ok", "success"].contains(&name) && schema["type"] == "boolean";
    tells_of_success.then_some(Value::Bool(true))
}
