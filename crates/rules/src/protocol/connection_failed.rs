use crate::{
    detect::startup::{self, Diagnosis},
    prelude::*,
};
use mcprove_model::{Effect, server::Service, transcript::ConnectCause};

pub const RULE: Rule = Rule {
    id: "connection-failed",
    gate: Gate::Protocol,
    severity: Error,
    revisions: ALL,
    traits: &[Trait::NoConnection],
    spec: "basic/lifecycle",
    explanation: "The server could not be started or reached, or did not finish its opening exchange. Nothing \
        further can be tested. Where its output shows a usual cause, the finding names that and its fix.",
    remedy: "Run the same command, or open the same URL, by hand. The server's last lines on stderr usually \
        name the cause.",
    passing: r#"@ stdio 2025-11-25"#,
    failing: r#"
        @ stdio
        > initialize
        ! exit
        ! {"event":"connect_failed","message":"the server exited before it answered"}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let mut failures = run.traffic.connect_failures.iter();
    if let Some((cause, message)) = failures.find(|(it, _)| *it == ConnectCause::Surroundings) {
        out.add(message.clone()).connect_cause(*cause).remedy(
            "Correct the service, its seed or the `reset` command. The server cannot be judged without them.",
        );
        return;
    }
    // A server that went down under a call has had its crash reported already.
    let went_down = run
        .crashes()
        .iter()
        .any(|(culprit, _)| culprit.revision.is_some() && culprit.transport != Transport::Stdio);
    let last = run
        .traffic
        .connections
        .iter()
        .rfind(|(_, connection)| connection.revision.is_none());
    if went_down {
        return;
    }
    let was_reached = run.exchanges().next().is_some();
    for (cause, message) in &run.traffic.connect_failures {
        if was_reached && *cause == ConnectCause::Busy {
            continue;
        }

        let conn = last.map(|(&conn, _)| conn);
        let (message, fix) = match conn.and_then(|conn| diagnose(run, conn, *cause)) {
            Some(found) => (format!("{message}: {}", found.cause), Some(found.fix)),
            None => (message.clone(), None),
        };
        let sighting = out.add(message);
        sighting.remedy(&remedy(
            *cause,
            fix,
            run.traffic.refused_at_start.as_deref(),
        ));
        sighting.connect_cause(*cause).note(
            EvidenceKind::Stderr,
            &conn.map(|conn| run.stderr(conn)).unwrap_or_default(),
        );
    }
}

/// `refused` is what the sandbox kept from the server, if it was started in one.
fn remedy(cause: ConnectCause, diagnosed: Option<String>, refused: Option<&[Effect]>) -> String {
    const WITHOUT_NETWORK: &str = "The sandbox has no network, and a run never leaves it. Start what \
        the server needs beside it, with --service or `services`; or answer for a web API with --openapi, \
        or `upstream` stubs in a test; or pass --sandbox off, which runs it on your real files and services.";
    const IF_ONLY_INSIDE: &str = "If it fails only in the sandbox, --sandbox off runs it on your \
        real files and services.";
    let wanted_network = refused.is_some_and(|all| all.iter().any(Effect::is_connection));
    let mut all = refused.unwrap_or_default().iter();
    let without_network = match all.find_map(Service::wanted_by) {
        Some(service) => format!(
            "A run never leaves its sandbox, so add --service {service}, which starts one inside."
        ),
        None => WITHOUT_NETWORK.to_owned(),
    };
    match (cause, diagnosed) {
        (ConnectCause::Busy, _) => {
            "Try again later, or lift the server's rate limit for this client.".into()
        }
        (ConnectCause::CannotStart, _) => "Install the program, or give its full path. A script \
            needs its runtime before it, as in `python server.py`."
            .into(),
        (_, Some(fix)) if wanted_network => {
            format!("{without_network} If that is not the cause: {fix}")
        }
        (_, None) if wanted_network => without_network,
        (_, fix) => {
            let fix = fix.unwrap_or_else(|| RULE.remedy.into());
            match (cause, refused) {
                (ConnectCause::Exited | ConnectCause::TimedOut, Some(_)) => {
                    format!("{fix} {IF_ONLY_INSIDE}")
                }
                _ => fix,
            }
        }
    }
}

fn diagnose(run: &Run, conn: u32, cause: ConnectCause) -> Option<Diagnosis> {
    const READ: usize = 16 << 10;
    let connection = &run.traffic.connections[&conn];
    let left_a_log = cause == ConnectCause::Exited && !connection.stderr.trim().is_empty();
    if connection.transport != Transport::Stdio && !left_a_log {
        return None;
    }
    // A server that does not take stdout for its transport logs there too.
    let frames = run.traffic.frames.iter().filter(|it| it.conn == conn);
    let mut output = String::new();
    for part in frames
        .map(|it| &*it.text)
        .take(200)
        .chain([connection.stderr.as_str()])
    {
        output.push_str(&part[part.ceil_char_boundary(part.len().saturating_sub(READ))..]);
        output.push('\n');
    }
    let output = pattern!(r"\x1b\[[0-9;]*m").replace_all(&output, "");
    match cause {
        ConnectCause::Exited if output.trim().is_empty() => Some(Diagnosis {
            cause: "it wrote nothing at all".into(),
            fix: "Check that this file starts the server, and does not only define it: it must call `run()` \
                or connect a stdio transport. `docker run` needs `-i`.".into(),
        }),
        ConnectCause::Exited => startup::of_exit(&output),
        ConnectCause::TimedOut => startup::of_silence(&output),
        _ => None,
    }
}
