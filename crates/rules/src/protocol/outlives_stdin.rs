use mcprove_model::transcript::Ending;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "outlives-stdin",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "basic/lifecycle#shutdown",
    explanation: "The server keeps running after its stdin closes. Each time a client quits without killing it, a \
        process is left behind.",
    remedy: "Exit when stdin reaches its end: stop timers and background threads, or exit from the \
        transport's close handler.",
    passing: r#"! {"event":"exit","status":"exit status 0","ending":"stdin_closed","waited_ms":20}"#,
    failing: r#"! {"event":"exit","status":"signal: 15","ending":"terminated","waited_ms":5000}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    // Most connections are closed in haste, which shows nothing.
    const FAIR_WAIT_MS: u64 = 4_000;
    let idle = run.traffic.connections.iter().filter(|(conn, _)| {
        !run.exchanges()
            .any(|sent| sent.conn == **conn && sent.timed_out())
    });
    // An engine's client ends only once the container has been taken down, which may take as long.
    for exit in idle
        .filter(|(_, connection)| connection.sandbox.is_none_or(|it| it.shows_process()))
        .filter_map(|(_, connection)| connection.exit.as_ref())
        .filter(|exit| exit.waited_ms >= FAIR_WAIT_MS)
    {
        let needed = match exit.ending {
            Ending::Terminated => "SIGTERM",
            Ending::Killed => "SIGKILL, having ignored SIGTERM",
            Ending::Unasked | Ending::StdinClosed => continue,
        };
        out.add(format!(
            "the server did not exit within {} s of stdin closing, and needed {needed}",
            exit.waited_ms / 1000
        ));
    }
}
