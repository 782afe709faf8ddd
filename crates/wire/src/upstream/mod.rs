//! The stand-in for the web API that a server wraps. It answers on the listeners that the host gives it.

mod authority;
mod backdrop;
mod forward;
mod serve;

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::BoxFuture;
use mcprove_base::{lock, redact};
use mcprove_host::Host;
use mcprove_model::{
    Recorder,
    upstream::{Exchange, Reply, Request},
};
use serde_json::json;
use tokio::task::JoinSet;

pub(crate) use backdrop::kept_to_stand_in;
pub use backdrop::{Backdrop, StandingStubs};
pub use forward::forward;

/// Between two takings of the log.
const MOST_LOGGED: usize = 1_000;
const LARGEST_LOGGED_BODY: usize = 1 << 20;

/// Decides what each request gets.
pub trait Answerer: Send + Sync {
    /// The reply, and how long to hold it back.
    fn answer<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, (Reply, Duration)>;

    /// Where there is a backdrop, that answers the requests which this does not take.
    fn takes(&self, request: &Request) -> bool;

    /// Is told of each request that the backdrop has answered.
    fn overhear(&self, _exchange: &Exchange) {}
}

/// Stops when dropped.
pub struct Upstream {
    desk: Arc<Desk>,
    _accepting: JoinSet<()>,
}

/// What the connections share.
struct Desk {
    answerer: Mutex<Option<Arc<dyn Answerer>>>,
    backdrop: Option<Arc<Backdrop>>,
    log: Mutex<Vec<Exchange>>,
    recorder: Recorder,
    /// It listens on the machine's own loopback, where others could call it too.
    is_exposed: bool,
    largest_body: usize,
}

impl Upstream {
    pub(crate) fn start(
        host: &Host,
        backdrop: Option<Arc<Backdrop>>,
        recorder: Recorder,
        largest_body: usize,
    ) -> io::Result<Self> {
        let listeners = host.upstream_listeners(&authority::certificate()?)?;
        let desk = Arc::new(Desk {
            answerer: Mutex::default(),
            backdrop,
            log: Mutex::default(),
            recorder,
            is_exposed: !host.is_sandboxed(),
            largest_body,
        });
        let mut accepting = JoinSet::new();
        accepting.spawn(serve::all(listeners, desk.clone()));
        Ok(Self {
            desk,
            _accepting: accepting,
        })
    }

    pub fn answer_with(&self, answerer: Arc<dyn Answerer>) {
        *lock(&self.desk.answerer) = Some(answerer);
    }

    /// What has been asked since this was last called.
    pub(crate) fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut lock(&self.desk.log))
    }
}

/// For a request that nobody has an answer to. Clients do not try again after a 501.
pub fn no_stub() -> Reply {
    Reply::json(
        501,
        json!({"error": "mcprove stands in for this service, and has no stub for the request"}),
    )
}

impl Desk {
    async fn answer(&self, request: Request) -> Reply {
        let has_room = lock(&self.log).len() < MOST_LOGGED;
        if has_room {
            request
                .credentials()
                .iter()
                .for_each(|(_, value)| redact::protect(value));
        }
        let (mut exchange, delay) = self.decide(request).await;
        let reply = exchange.reply.clone();
        if has_room {
            exchange.request.body.truncate(LARGEST_LOGGED_BODY);
            if let Reply::Answered { body, .. } = &mut exchange.reply {
                body.truncate(LARGEST_LOGGED_BODY);
            }
            lock(&self.log).push(exchange);
        }
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        reply
    }

    async fn decide(&self, request: Request) -> (Exchange, Duration) {
        let answerer = lock(&self.answerer).clone();
        if let Some(backdrop) = self.backdrop.clone()
            && !answerer.as_ref().is_some_and(|it| it.takes(&request))
        {
            // An operation's first use compiles its schemas, which must not hold up other connections.
            let asked = request.clone();
            let answered = tokio::task::spawn_blocking(move || backdrop.answer(&asked)).await;
            let (reply, told) = answered.unwrap_or_else(|_| (no_stub(), Default::default()));
            let exchange = Exchange {
                described: Some(told),
                ..Exchange::new(request, reply)
            };
            answerer.inspect(|it| it.overhear(&exchange));
            return (exchange, Duration::ZERO);
        }
        let (reply, delay) = match answerer {
            Some(answerer) => answerer.answer(&request).await,
            None => (no_stub(), Duration::ZERO),
        };
        (Exchange::new(request, reply), delay)
    }
}
