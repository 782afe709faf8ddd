//! The geometry of the HTML report's charts of load. The template draws it.

use mcprove_base::text;
use mcprove_model::load::{Histogram, Interval, Load, Run, show_millis, show_rate};

use crate::duration;

/// The plot is a square of this side, which the page stretches.
const SIDE: f64 = 100.0;

pub struct Chart {
    pub title: &'static str,
    /// From top to bottom, evenly spaced.
    pub y_labels: Vec<String>,
    /// Each with its distance from the left.
    pub x_labels: Vec<(f64, String)>,
    /// From where to where: the lead-in, and the wait for the last answers.
    pub unmeasured: Vec<(f64, f64)>,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: &'static str,
    pub class: &'static str,
    /// SVG path data. Merged runs each add a line to it.
    pub path: String,
}

/// A name, a class, and what to read off a stretch of the run.
type Reading = (&'static str, &'static str, fn(&Stretch) -> Option<f64>);

struct Stretch<'r> {
    interval: &'r Interval,
    seconds: f64,
    /// Load was offered for most of it, and it is long enough for a rate to mean something.
    is_under_load: bool,
}

fn end_of_load(run: &Run) -> f64 {
    run.ramp_ms + run.warmup_ms + run.duration_ms
}

fn stretches(run: &Run) -> impl Iterator<Item = Stretch<'_>> {
    let usual_ms = run.timeline.first().map_or(0.0, |it| it.end_ms);
    let starts = std::iter::once(0.0).chain(run.timeline.iter().map(|it| it.end_ms));
    run.timeline
        .iter()
        .zip(starts)
        .map(move |(interval, start)| {
            let length_ms = (interval.end_ms - start).max(1.0);
            Stretch {
                interval,
                seconds: length_ms / 1e3,
                is_under_load: start + length_ms / 2.0 < end_of_load(run)
                    && length_ms > usual_ms / 2.0,
            }
        })
}

pub fn of_load(load: &Load) -> Vec<Chart> {
    const MIB: f64 = 1048576.0;
    let answers: [Reading; 2] = [
        ("good answers", "info", |it| {
            it.is_under_load.then_some(it.interval.throughput)
        }),
        ("errors", "error", |it| {
            it.is_under_load
                .then(|| it.interval.errors as f64 / it.seconds)
        }),
    ];
    // The later ones are drawn on top, and each shows through the next.
    let latency: [Reading; 3] = [
        ("p50", "info", |it| it.interval.p50_ms),
        ("p95", "pass", |it| it.interval.p95_ms),
        ("p99", "warning dashed", |it| it.interval.p99_ms),
    ];
    let memory: [Reading; 1] = [("resident", "info", |it| {
        Some(it.interval.memory_bytes? as f64 / MIB)
    })];
    let charts = [
        over_time(load, "Throughput", &answers, show_rate),
        over_time(load, "Latency", &latency, show_millis),
        by_percentile(&load.total.histogram),
        over_time(load, "Server memory", &memory, |size| {
            text::bytes((size * MIB) as u64)
        }),
    ];
    charts.into_iter().flatten().collect()
}

fn over_time(
    load: &Load,
    title: &'static str,
    readings: &[Reading],
    show: fn(f64) -> String,
) -> Option<Chart> {
    let end_ms = load
        .runs
        .iter()
        .filter_map(|run| Some(run.timeline.last()?.end_ms))
        .fold(1.0, f64::max);
    let lines_of = |read: fn(&Stretch) -> Option<f64>| -> Vec<Vec<(f64, f64)>> {
        let point = |it: Stretch| Some((it.interval.end_ms / end_ms, read(&it)?));
        let line = |run| stretches(run).filter_map(point).collect();
        load.runs.iter().map(line).collect()
    };
    let drawn: Vec<_> = readings
        .iter()
        .map(|&(name, class, read)| (name, class, lines_of(read)))
        .collect();
    let x_labels = [0.0, 0.5, 1.0].map(|part| match part > 0.0 {
        true => (part * SIDE, text::duration(duration(end_ms * part))),
        false => (0.0, "0".into()),
    });
    let (run, at) = (load.runs.first()?, |millis: f64| {
        (millis / end_ms).min(1.0) * SIDE
    });
    let around = [
        (0.0, at(run.ramp_ms + run.warmup_ms)),
        (at(end_of_load(run)), SIDE),
    ];
    Some(Chart {
        unmeasured: around
            .into_iter()
            .filter(|(from, to)| to - from > 1.0)
            .collect(),
        ..plot(title, &drawn, x_labels.to_vec(), show)?
    })
}

/// Each step to the right is another nine, which gives the tail room.
fn by_percentile(histogram: &Histogram) -> Option<Chart> {
    let nines = (histogram.count() as f64).log10().ceil().clamp(2.0, 4.0);
    let point = |step: u8| {
        let part = f64::from(step) / 200.0;
        Some((
            part,
            histogram.percentile(100.0 - 100.0 * 10f64.powf(-nines * part))?,
        ))
    };
    let place = |percentile: f64| -(1.0 - percentile / 100.0).log10() / nines * SIDE;
    let labels = [50.0, 95.0, 99.0, 99.9, 99.99]
        .map(|percentile| (place(percentile), format!("p{percentile}")))
        .into_iter()
        .take(nines as usize + 1);
    let line = (
        "latency",
        "info",
        vec![(0..=200).filter_map(point).collect()],
    );
    plot(
        "Latency by percentile",
        &[line],
        labels.collect(),
        show_millis,
    )
}

/// A name, a class, and lines of points whose x runs from 0 to 1.
type Drawn = (&'static str, &'static str, Vec<Vec<(f64, f64)>>);

/// None if there is nothing to draw.
fn plot(
    title: &'static str,
    drawn: &[Drawn],
    x_labels: Vec<(f64, String)>,
    show: fn(f64) -> String,
) -> Option<Chart> {
    let highest =
        |lines: &[Vec<(f64, f64)>]| lines.iter().flatten().map(|(_, y)| *y).fold(0.0, f64::max);
    let most = Some(
        drawn
            .iter()
            .map(|(.., lines)| highest(lines))
            .fold(0.0, f64::max),
    )
    .filter(|most| *most > 0.0)?;
    let power = 10f64.powf(most.log10().floor());
    let top = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0]
        .into_iter()
        .map(|round| round * power)
        .find(|top| *top >= most)?;
    let path = |line: &Vec<(f64, f64)>| {
        let points: Vec<String> = line
            .iter()
            .map(|(x, y)| format!("{:.2} {:.2}", x * SIDE, SIDE - y / top * SIDE))
            .collect();
        if points.is_empty() {
            String::new()
        } else {
            format!("M{}", points.join("L"))
        }
    };
    let series = drawn.iter().filter(|(.., lines)| highest(lines) > 0.0);
    Some(Chart {
        title,
        y_labels: vec![show(top), show(top / 2.0), "0".into()],
        x_labels,
        unmeasured: Vec::new(),
        series: series
            .map(|(name, class, lines)| Series {
                name,
                class,
                path: lines.iter().map(path).collect(),
            })
            .collect(),
    })
}
