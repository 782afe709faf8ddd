//! `map`: finds out what a server stores, and which operation does what to it.

use mcprove_model::{
    Recorder, Report, ServerSpec,
    report::{Command, Verdict},
    traffic::Traffic,
};

use super::{Outcome, Product, Usage, ending};
use crate::{
    Control, Settings, assess,
    map_file::GivenMap,
    probe::{Prober, Share},
};

pub async fn run(
    server: &ServerSpec,
    settings: &Settings,
    control: &Control,
) -> Result<Outcome, Usage> {
    let (mut report, recorder) = (Report::begin(Command::Map), Recorder::default());
    let given = GivenMap::load(settings)?;
    let connector = Prober::connector(server, settings, &recorder)?;
    report.real_calls = !connector.host().is_sandboxed();
    let work = async {
        let started = Prober::start(connector, settings, control).await;
        let Some(mut prober) = started.filter(Prober::is_fit) else {
            return Ok(None);
        };
        given.give_to(&mut prober.explorer)?;
        let mut prober = prober.within(Share::AtMost(settings.budget));
        // A map that was given needs no call.
        if prober.explorer.map().is_none() {
            prober.reach().await;
        }
        let map = prober.survey_state().await;
        prober.caller.session.discard().await;
        prober.caller.reset_after_calls().await;
        Ok::<_, String>(Some(map))
    };
    let map = control.unless_stopped(work).await.transpose()?.flatten();
    let transcript = recorder.transcript();
    let traffic = Traffic::of(&transcript);
    report.real_calls &= traffic
        .exchanges
        .iter()
        .any(|it| it.method() == "tools/call");
    let Some(map) = map else {
        report.partial = control.is_stopped();
        return Ok(ending::untested(report, transcript, settings));
    };
    assess::add_skipped(&mut report, &traffic);
    Ok(Outcome {
        transcript,
        ..Outcome::of_product(Product::Map(map), Verdict::Passed, report)
    })
}
