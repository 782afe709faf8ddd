//! Filters that bound a number or a date. A value on each side of a record's shows which they are.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{map::Fill, name::Name, store::Sort, verdict::Violation};
use serde_json::Value;

use super::Walker;
use crate::{Stop, operation::Parameter};

/// The values just below a record's own, that one, and just above it, in the parameter's form.
fn around(value: &Value, parameter: &Parameter, usual: &Fill) -> Option<[Value; 3]> {
    if let Some(number) = value.as_f64() {
        return parameter
            .sample
            .is_number()
            .then(|| [-1.0, 0.0, 1.0].map(|it| json::number(number + it)));
    }
    let is_day = |text: &str| text.len() == 10 && text.matches('-').count() == 2;
    let (date, form) = (
        json::text(value),
        if let Fill::Value(it) = usual {
            json::text(it)
        } else {
            ""
        },
    );
    let day: u32 = date
        .get(8..10)?
        .parse()
        .ok()
        .filter(|it| (2..28).contains(it))?;
    let time = if is_day(form) { "" } else { date.get(10..)? };
    (is_day(date.get(..10)?) && is_day(form.get(..10)?) && time.len() + 10 >= form.len())
        .then(|| [day - 1, day, day + 1].map(|it| format!("{}{it:02}{time}", &date[..8]).into()))
}

impl Walker<'_> {
    pub(super) async fn try_bounds(&mut self, kind: usize, view: usize) -> Result<(), Stop> {
        let (list, mut record) = (self.used(kind, view), self.new_target(kind).await?);
        // Each new record is a day later, so two more leave the turn of a month behind.
        for _ in 0..2 {
            let mut values = self.tracker.store.records[record].values.values();
            if values.any(|it| {
                ["-01", "-28"].contains(&json::text(&it.value).get(7..10).unwrap_or_default())
            }) {
                record = self.new_target(kind).await?;
            }
        }
        let operation = self.tracker.walk.operation(list.title()).clone();
        let paging = list.paging.iter().flat_map(|it| {
            [
                it.limit.as_deref(),
                it.next.as_ref().map(|it| it.parameter()),
            ]
        });
        let taken: Vec<&str> = paging
            .flatten()
            .chain(list.call.links().map(|(it, ..)| it))
            .collect();
        let mut values = self.tracker.store.records[record].values.clone();
        values.retain(|_, it| it.sort == Sort::Plain && !it.is_text());
        for parameter in operation
            .parameters
            .iter()
            .filter(|it| it.is_open() && !taken.contains(&&*it.pointer))
        {
            let guesses = self.tracker.walk.explorer.guesses(&operation, parameter);
            for (field, written) in &values {
                let mut forms = guesses.iter();
                let Some(near) = forms.find_map(|it| around(&written.value, parameter, it)) else {
                    continue;
                };
                let mut sights = Vec::new();
                for value in near {
                    sights.push(
                        self.ask(record, view, &[(&parameter.pointer, value)])
                            .await?,
                    );
                }
                let [below, at, above] = &sights[..] else {
                    continue;
                };
                let violation = |what: String| {
                    let made_at = self.tracker.store.records[record].made_at;
                    let message = format!("with the filter `{}`, {what}", parameter.label);
                    let violation = Violation::new(Fault::Paging, list.title(), "bound", message);
                    violation
                        .given(made_at, [Claim::Accepted])
                        .given(at.step, [Claim::Accepted])
                };
                let name = &self.kind(kind).name;
                let found = match (below.entry.is_some(), above.entry.is_some()) {
                    (true, true)
                        if is_named_as_bound(parameter, field) && parameter.sample.is_number() =>
                    {
                        let beyond = if parameter.name.has(&["min", "minimum"]) {
                            above
                        } else {
                            below
                        };
                        violation(format!("one {name} is shown whose `{field}` is beyond it"))
                            .then(beyond.step, beyond.is_gone())
                    }
                    (true, false) | (false, true)
                        if is_said_to_include(parameter, operation.description()) =>
                    {
                        let inside = if below.entry.is_some() { below } else { above };
                        let what = format!(
                            "one {name} is left out whose `{field}` is that very value, which is said to be included"
                        );
                        violation(what)
                            .given(inside.step, inside.is_there())
                            .then(at.step, inside.is_there())
                    }
                    _ => continue,
                };
                self.expect(Some(kind), found).await?;
            }
        }
        Ok(())
    }
}

fn is_named_as_bound(parameter: &Parameter, field: &str) -> bool {
    let ends = ["min", "minimum", "max", "maximum"];
    let mut others = parameter
        .name
        .words()
        .iter()
        .filter(|it| !ends.contains(&it.as_str()));
    parameter.name.has(&ends) && others.by_ref().eq(Name::of(field).words())
}

fn is_said_to_include(parameter: &Parameter, of_tool: &str) -> bool {
    let (own, whole) = (parameter.description.to_lowercase(), of_tool.to_lowercase());
    let says = |text: &str, phrases: &[&str]| phrases.iter().any(|it| text.contains(it));
    let is_included = says(&own, &["inclu", "at least", "at most", "on or ", "at or "])
        || says(&whole, &["inclusive", "included"]);
    is_included
        && !says(
            &format!("{own} {whole}"),
            &["exclu", "not inclu", "half-open"],
        )
}
