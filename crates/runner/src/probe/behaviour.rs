//! Gate 3: calls at the edge of a tool's schema, and just past it.

use mcprove_model::{Gate, Probe, report::SkipCause};
use mcprove_schema::edges;
use serde_json::Value;
use std::ops::Range;

use super::{Callable, Prober, Share};

const FIRST_EDGES: usize = 4;
const MOST_EDGES: usize = 200;
/// Of each side, for a tool that is slow or may cost money.
const FEW_EDGES: usize = 2;

impl Prober<'_> {
    /// Every operation gets a few edge cases, and is repeated, before any gets the rest of them.
    pub async fn probe_edges_and_stability(&mut self) {
        self.probe_all_edges(0..FIRST_EDGES).await;
        match self.settings.is_for_comparing {
            true => self.within(Share::OneIn(2)).vary_each_argument().await,
            false => self.within(Share::OneIn(2)).probe_stability().await,
        }
        self.probe_all_edges(FIRST_EDGES..MOST_EDGES).await;
    }

    async fn probe_all_edges(&mut self, cases: Range<usize>) {
        for index in 0..self.operations().len() {
            let operation = &self.operations()[index];
            let is_done = cases.start > 0 && self.caller.tools[self.tool_of(index)].is_sparing();
            if !is_done
                && !self
                    .caller
                    .has_no_time_for(&operation.id, "some edge cases")
            {
                let mut tool = self.prepare(index).await;
                self.probe_edges(&mut tool, cases.clone()).await;
                self.put_back(index, tool);
            }
        }
    }

    /// `cases` chooses among those on each side of the edge.
    pub async fn probe_edges(&mut self, tool: &mut Callable, cases: Range<usize>) {
        self.announce(&format!("edge cases of {}", tool.id));
        tool.begin_phase();
        let (mut valid, mut invalid): (Vec<Value>, Vec<Value>) = Default::default();
        for (base, added) in tool.bases() {
            let found = edges::around(&tool.generator, &base);
            let is_about_added = |case: &Value| {
                added
                    .as_ref()
                    .is_none_or(|name| case.get(name).is_some_and(|it| *it != base[name]))
            };
            valid.extend(found.valid.into_iter().filter(is_about_added));
            invalid.extend(found.invalid.into_iter().filter(is_about_added));
        }
        if tool.generator.schema().is_none() {
            // Without a schema that compiles, nothing says which side an edge is on.
            return self.skip(
                SkipCause::NotPossible,
                &tool.id,
                "edge cases, as its schema cannot be used",
                None,
            );
        }
        // Left out, a slow tool's duration falls back on a default that may be much longer.
        let most_valid = if tool.is_slow() {
            0
        } else if tool.is_sparing() {
            FEW_EDGES
        } else {
            MOST_EDGES
        };
        valid.truncate(most_valid);
        invalid.truncate(if tool.is_sparing() {
            FEW_EDGES
        } else {
            MOST_EDGES
        });
        for index in cases.start..valid.len().max(invalid.len()).min(cases.end) {
            for (probe, case) in [
                (Probe::Invalid, invalid.get(index)),
                (Probe::Boundary, valid.get(index)),
            ] {
                if tool.is_broken() || self.caller.has_no_time_for(&tool.id, "some edge cases") {
                    return;
                } else if tool.is_out_of_time() {
                    return self.caller.spare(
                        Gate::Behaviour,
                        tool,
                        "some edge cases, as it is slow",
                    );
                }
                if let Some(case) = case {
                    self.call(tool, probe, case).await;
                }
            }
        }
    }
}
