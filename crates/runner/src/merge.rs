//! Joins saved reports, such as those of a suite's shards.

use mcprove_model::{
    Report,
    evals::Evals,
    judgement::Standing,
    report::{Command, SkipCause, Skipped, Status, Timing},
};

use crate::{Settings, assess, bench};

pub fn merge(reports: Vec<Report>) -> Report {
    let shards: Vec<String> = reports
        .iter()
        .filter_map(|report| report.shard.clone())
        .collect();
    // Of several servers, a report has no one surface.
    let surface = agreed(reports.iter().filter_map(|report| report.surface.as_ref()));
    let surface_hash = agreed(
        reports
            .iter()
            .filter_map(|report| report.surface_hash.as_ref()),
    );
    let mut merged = Report {
        surface,
        surface_hash,
        ..reports.into_iter().reduce(join).unwrap_or_default()
    };
    merged
        .cases
        .sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    merged.gates.sort_by_key(|gate| gate.number);
    merged.trials = mcprove_suite::summarise_trials(&merged.cases);
    (merged.shard, merged.baseline) = (None, None);
    // A shard whose job died must not make the whole look like a pass.
    let total = shards
        .first()
        .and_then(|shard| shard.split_once('/')?.1.parse().ok())
        .unwrap_or(0usize)
        .min(10_000);
    for missing in (1..=total)
        .map(|index| format!("{index}/{total}"))
        .filter(|shard| !shards.contains(shard))
    {
        merged.partial = true;
        let subject = format!("shard {missing}");
        merged.skipped.push(Skipped::new(
            SkipCause::NotPossible,
            &subject,
            "its report was not given",
            None,
        ));
    }
    merged
}

fn join(mut all: Report, next: Report) -> Report {
    if all.command != next.command {
        all.command = Command::Report;
    }
    all.target = all
        .target
        .filter(|target| next.target.as_ref() == Some(target));
    all.started_at = all.started_at.min(next.started_at);
    all.duration_ms += next.duration_ms;
    all.partial |= next.partial;
    all.left_behind.extend(next.left_behind);
    all.real_calls |= next.real_calls;
    all.judgement = all.judgement.or(next.judgement);
    all.compared = all.compared.or(next.compared);
    all.evals = Evals::joined(all.evals, next.evals);
    all.written = all.written.or(next.written);
    // It stands as its least approved server does.
    all.review = [all.review, next.review]
        .into_iter()
        .flatten()
        .max_by_key(|it| (it.status == Standing::Rejected, it.status.is_open()));
    all.artifacts.extend(next.artifacts);
    all.seed = all.seed.or(next.seed);
    all.cases.extend(next.cases);
    all.ignored.extend(next.ignored);
    for fit in next.clients {
        match all
            .clients
            .iter_mut()
            .find(|known| known.client == fit.client)
        {
            Some(known) => {
                let unseen: Vec<_> = fit
                    .breaches
                    .into_iter()
                    .filter(|it| !known.breaches.contains(it))
                    .collect();
                known.breaches.extend(unseen);
            }
            None => all.clients.push(fit),
        }
    }
    all.differences.extend(next.differences);
    all.tools.extend(next.tools);
    all.add_code_coverage(next.code_coverage);
    if let Some(tested) = next.tested {
        all.add_tested(tested);
    }
    let unseen: Vec<Skipped> = next
        .skipped
        .into_iter()
        .filter(|skipped| !all.skipped.contains(skipped))
        .collect();
    all.skipped.extend(unseen);
    next.servers
        .into_iter()
        .for_each(|server| assess::add_server(&mut all, server));
    assess::add_findings(&mut all, next.findings, &Settings::default());
    for gate in next.gates {
        match all
            .gates
            .iter_mut()
            .find(|known| known.number == gate.number)
        {
            Some(known) if !known.has_judged() || gate.status == Status::Fail => *known = gate,
            Some(_) => {}
            None => all.gates.push(gate),
        }
    }
    for timing in next.timings {
        match all
            .timings
            .iter_mut()
            .find(|known| known.name == timing.name)
        {
            Some(known) => *known = pool(known, &timing),
            None => all.timings.push(timing),
        }
    }
    all.load = all
        .load
        .into_iter()
        .chain(next.load)
        .reduce(bench::judge::join);
    if let Some(mutation) = next.mutation {
        all.mutation
            .get_or_insert_default()
            .add(mutation.caught, mutation.survivors);
    }
    if let Some(coverage) = next.coverage {
        let whole = all.coverage.get_or_insert_default();
        for (into, (_, part)) in [
            &mut whole.tools,
            &mut whole.parameters,
            &mut whole.resources,
            &mut whole.prompts,
        ]
        .into_iter()
        .zip(coverage.parts())
        {
            part.covered
                .iter()
                .chain(&part.uncovered)
                .for_each(|name| into.note(name.clone(), part.covered.contains(name)));
        }
    }
    all
}

/// What the timing of both sets of samples together would have been.
fn pool(a: &Timing, b: &Timing) -> Timing {
    let count = a.count.saturating_add(b.count).max(1);
    let weighted = |of: &dyn Fn(&Timing) -> f64| {
        (of(a) * a.count as f64 + of(b) * b.count as f64) / count as f64
    };
    let mean_ms = weighted(&|part| part.mean_ms);
    let variance = weighted(&|part| part.variance + (part.mean_ms - mean_ms).powi(2));
    Timing {
        name: a.name.clone(),
        count,
        min_ms: a.min_ms.min(b.min_ms),
        max_ms: a.max_ms.max(b.max_ms),
        mean_ms,
        variance,
    }
}

fn agreed<'t, T: PartialEq + Clone + 't>(mut all: impl Iterator<Item = &'t T>) -> Option<T> {
    let first = all.next()?;
    all.all(|other| other == first).then(|| first.clone())
}

#[test]
fn a_surface_is_kept_only_if_all_that_have_one_agree() {
    let merged = |hashes: [Option<&str>; 3]| {
        merge(
            hashes
                .map(|hash| Report {
                    surface_hash: hash.map(Into::into),
                    ..Report::default()
                })
                .into(),
        )
        .surface_hash
    };
    assert_eq!(merged([Some("a"), Some("b"), Some("c")]), None);
    assert_eq!(merged([None, Some("a"), Some("a")]).as_deref(), Some("a"));
}
