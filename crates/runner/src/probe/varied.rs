//! For `compare`: ordinary calls with many different values, since any of them may be answered differently.

use mcprove_base::json;
use mcprove_model::Probe;
use mcprove_schema::generate::Style;

use super::Prober;

/// For each parameter of an operation.
const ROUNDS: usize = 5;

impl Prober<'_> {
    /// `check` leaves these out, as it could not tell which answers are right.
    pub async fn try_combinations(&mut self) {
        if self.settings.is_for_comparing {
            self.announce("combinations of writes");
            self.explorer.try_combinations(&mut self.caller).await;
        }
    }

    /// Each call changes one argument of a call that works, so that most of them work too.
    pub async fn vary_each_argument(&mut self) {
        for index in 0..self.operations().len() {
            if self.caller.is_out_of_time() {
                return;
            }
            let mut tool = self.prepare(index).await;
            let rounds = if tool.is_sparing() { 0 } else { ROUNDS };
            let (bases, mut sent) = (tool.bases(), Vec::new());
            tool.begin_phase();
            for round in 0..rounds {
                let style = if round % 2 == 0 {
                    Style::Full
                } else {
                    Style::Random
                };
                let drawn = self.arguments(&tool, style, round).unwrap_or_default();
                let mut calls = vec![drawn.clone(), tool.full.clone()];
                for (name, value) in json::members(&drawn) {
                    calls.push(json::with(
                        &bases[0].0,
                        &json::child("", name),
                        Some(value.clone()),
                    ));
                }
                for call in calls.into_iter().filter(|it| it.is_object()) {
                    if !tool.is_out_of_time()
                        && !self.caller.is_out_of_time()
                        && !sent.contains(&call)
                    {
                        self.call(&mut tool, Probe::Boundary, &call).await;
                        sent.push(call);
                    }
                }
            }
            self.put_back(index, tool);
        }
    }
}
