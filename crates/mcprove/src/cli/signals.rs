//! What the system may send to end us.

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

#[cfg(unix)]
const ENDINGS: [SignalKind; 3] = [
    SignalKind::terminate(),
    SignalKind::hangup(),
    SignalKind::quit(),
];

/// Listens from the moment it is called, so that no child is started before we could clean it up.
#[cfg(unix)]
pub fn interruption() -> impl Future<Output = ()> {
    any_of(ENDINGS.into_iter().chain([SignalKind::interrupt()]))
}

/// The same but for Ctrl-C, which in the shell only ends a call.
#[cfg(unix)]
pub fn termination() -> impl Future<Output = ()> {
    any_of(ENDINGS)
}

/// Tokio's own listens only from its first poll, and so misses a key that is pressed at once.
#[cfg(unix)]
pub fn ctrl_c() -> impl Future<Output = ()> {
    any_of([SignalKind::interrupt()])
}

#[cfg(unix)]
fn any_of(kinds: impl IntoIterator<Item = SignalKind>) -> impl Future<Output = ()> {
    let mut signals: Vec<_> = kinds
        .into_iter()
        .filter_map(|kind| signal(kind).ok())
        .collect();
    std::future::poll_fn(move |context| {
        match signals
            .iter_mut()
            .any(|signal| signal.poll_recv(context).is_ready())
        {
            true => std::task::Poll::Ready(()),
            false => std::task::Poll::Pending,
        }
    })
}

#[cfg(windows)]
pub fn interruption() -> impl Future<Output = ()> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (mut c, mut other, mut close) = (ctrl_c().ok(), ctrl_break().ok(), ctrl_close().ok());
    std::future::poll_fn(move |context| {
        let has_come = c
            .as_mut()
            .is_some_and(|signal| signal.poll_recv(context).is_ready())
            || other
                .as_mut()
                .is_some_and(|signal| signal.poll_recv(context).is_ready())
            || close
                .as_mut()
                .is_some_and(|signal| signal.poll_recv(context).is_ready());
        if has_come {
            std::task::Poll::Ready(())
        } else {
            std::task::Poll::Pending
        }
    })
}

#[cfg(windows)]
pub fn ctrl_c() -> impl Future<Output = ()> {
    interruption()
}

#[cfg(windows)]
pub async fn termination() {
    match tokio::signal::windows::ctrl_close() {
        Ok(mut close) => drop(close.recv().await),
        Err(_) => std::future::pending().await,
    }
}

/// Makes a write past `ulimit -f` an error, as on a full disk. Unlike ignoring the signal, no child inherits this.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    {
        const SIGXFSZ: i32 = 25;
        let _ = signal(SignalKind::from_raw(SIGXFSZ));
    }
}
