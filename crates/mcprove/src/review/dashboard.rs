//! The dashboard's routes.

use std::{path::PathBuf, sync::Arc};

use hyper::http::{HeaderValue, StatusCode, request::Parts};
use mcprove_base::{Limits, json};
use mcprove_model::{Gate, Report, judgement::Standing};
use mcprove_runner::{baseline, verdict};
use mcprove_wire::server::{Request, Response, read_body};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{
    access::{self, Access, Visitor, parameter},
    pages::{self, Draft},
    store::{AUTOMATIC, Error, Store},
};

const LONGEST_NAME: usize = 100;
const LONGEST_COMMENT: usize = 4_000;
/// Each request that is at work holds a thread and opens the database.
static TURNS: Semaphore = Semaphore::const_new(8);

pub struct Dashboard {
    folder: PathBuf,
    access: Access,
    auto_approve: Option<f64>,
    limits: Limits,
}

enum Reply {
    Page(u16, String),
    Json(u16, Value),
    Redirect(String),
    /// A page that leads on to this path by itself.
    Onward(String),
}

impl Dashboard {
    pub fn new(
        folder: PathBuf,
        token: String,
        auto_approve: Option<f64>,
        limits: Limits,
    ) -> Arc<Self> {
        Arc::new(Self {
            folder,
            access: Access::new(token),
            auto_approve,
            limits,
        })
    }

    pub async fn respond(self: Arc<Self>, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let (visitor, path) = (self.access.visitor(&head), head.uri.path().to_owned());
        let refuse = |status, message: &str| refusal(&path, status, message);
        let cookie =
            matches!(visitor, Visitor::Newcomer).then(|| self.access.cookie(&head.headers));
        let reply = match visitor {
            _ if access::is_from_elsewhere(&head.headers) => {
                refuse(403, "Another site may not use the dashboard.")
            }
            // The token leaves the address bar.
            Visitor::Newcomer => {
                let place = format!("/{}", path.trim_start_matches(['/', '\\']));
                match head.headers.get("sec-fetch-site") {
                    // A redirect would still count as coming from that site, and go without the cookie.
                    Some(site) if site == "cross-site" => Reply::Onward(place),
                    _ => Reply::Redirect(place),
                }
            }
            // A restart makes a new token, which must not cost a reviewer what they have typed.
            Visitor::Stranger if head.method == "POST" && path.starts_with("/review/") => {
                let form = read_body(body, 16 * LONGEST_COMMENT, "a shorter comment")
                    .await
                    .unwrap_or_default();
                let comment =
                    parameter(&String::from_utf8_lossy(&form), "comment").unwrap_or_default();
                refuse(
                    401,
                    &format!(
                        "Nothing was saved. Open the link that `mcprove dashboard` printed last. You wrote: {comment}"
                    ),
                )
            }
            Visitor::Stranger => refuse(
                401,
                "Open the link that `mcprove dashboard` printed, or send its token as a bearer token.",
            ),
            Visitor::Browser if path.starts_with("/api/") => {
                refuse(401, "Send the token as a bearer token.")
            }
            Visitor::Browser | Visitor::Program => {
                match read_body(body, self.limits.document_bytes, "--max-document-size").await {
                    Err((status, why)) => refuse(status, &format!("{why}.")),
                    Ok(body) => {
                        let _turn = TURNS.acquire().await;
                        let is_browser = matches!(visitor, Visitor::Browser);
                        let routed = tokio::task::spawn_blocking(move || {
                            self.route(&head, &String::from_utf8_lossy(&body), is_browser)
                        });
                        match routed.await {
                            Ok(Ok(reply)) => reply,
                            Ok(Err(error @ Error::NotFound)) => refuse(404, &error.to_string()),
                            Ok(Err(error @ Error::Unfit(_))) => refuse(422, &error.to_string()),
                            Ok(Err(error)) => refuse(500, &error.to_string()),
                            Err(_) => refuse(500, "The request was not finished."),
                        }
                    }
                }
            }
        };
        response(reply, cookie)
    }

    fn route(&self, head: &Parts, body: &str, is_browser: bool) -> Result<Reply, Error> {
        let (mut store, query) = (
            Store::open(&self.folder)?,
            head.uri.query().unwrap_or_default(),
        );
        let (path, number) = (head.uri.path(), |id: &str| {
            id.parse::<i64>().map_err(|_| Error::NotFound)
        });
        Ok(
            match (
                head.method.as_str(),
                &path.split('/').skip(1).collect::<Vec<_>>()[..],
            ) {
                ("GET", [""]) => Reply::Page(
                    200,
                    pages::queue(&store, parameter(query, "status").as_deref())?,
                ),
                ("GET", ["audit"]) => Reply::Page(
                    200,
                    pages::audit(
                        &store,
                        parameter(query, "before").and_then(|it| it.parse().ok()),
                    )?,
                ),
                ("GET", ["review", id]) => Reply::Page(
                    200,
                    pages::review(&store, number(id)?, &self.access.csrf, &Draft::default())?,
                ),
                ("POST", ["review", ..])
                    if is_browser
                        && !crate::token::is_same(
                            &parameter(body, "csrf").unwrap_or_default(),
                            &self.access.csrf,
                        ) =>
                {
                    let comment = parameter(body, "comment").unwrap_or_default();
                    refusal(
                        path,
                        403,
                        &format!(
                            "This form did not come from the dashboard as it runs now. Open the review again. You wrote: {comment}"
                        ),
                    )
                }
                ("POST", ["review", id, "approve"]) => self.decide(
                    &mut store,
                    number(id)?,
                    Standing::Approved,
                    body,
                    is_browser,
                )?,
                ("POST", ["review", id, "reject"]) => self.decide(
                    &mut store,
                    number(id)?,
                    Standing::Rejected,
                    body,
                    is_browser,
                )?,
                ("POST", ["review", id, "escalate"]) => self.decide(
                    &mut store,
                    number(id)?,
                    Standing::Escalated,
                    body,
                    is_browser,
                )?,
                ("GET", ["api", "reviews"]) => {
                    let listed = |it: super::store::Entry| {
                        json::with(
                            &json::with(&json!(it.review), "/server", Some(it.server.into())),
                            "/version",
                            Some(it.version.into()),
                        )
                    };
                    Reply::Json(200, store.entries()?.into_iter().map(listed).collect())
                }
                ("POST", ["api", "reviews"]) => {
                    let parsed =
                        json::parse(body.trim_start_matches('\u{FEFF}'), self.limits.depth)
                            .map_err(|error| format!("not a JSON report: {error}"));
                    match parsed.and_then(baseline::from_value) {
                        Ok(mut report) => {
                            forget_review(&mut report);
                            Reply::Json(
                                200,
                                json!(store.submit(
                                    &mcprove_report::redacted(&report),
                                    "API",
                                    self.auto_approve
                                )?),
                            )
                        }
                        Err(why) => refusal(path, 400, &why),
                    }
                }
                _ => refusal(path, 404, "There is no such page."),
            },
        )
    }

    /// A decision that is refused comes back with what was typed.
    fn decide(
        &self,
        store: &mut Store,
        id: i64,
        status: Standing,
        form: &str,
        is_browser: bool,
    ) -> Result<Reply, Error> {
        let [reviewer, comment, version] = ["reviewer", "comment", "version"]
            .map(|name| parameter(form, name).unwrap_or_default());
        let (reviewer, comment) = (
            reviewer.trim().to_owned(),
            comment.trim().replace("\r\n", "\n"),
        );
        let (code, notice) = match () {
            () if reviewer.is_empty() || reviewer.eq_ignore_ascii_case(AUTOMATIC) => (400, "Give your name.".into()),
            () if comment.is_empty() && status != Standing::Approved => (400, "Say why, so that the author can act on it.".into()),
            () if reviewer.chars().count() > LONGEST_NAME || comment.chars().count() > LONGEST_COMMENT => {
                (400, format!("A name may have {LONGEST_NAME} characters, and a comment {LONGEST_COMMENT}."))
            }
            () => match store.decide(id, version.parse().unwrap_or_default(), status, &reviewer, &comment) {
                // The second of a double click.
                Err(Error::Outdated) if is_browser && store.was_last(id, status, &reviewer, &comment)? => {
                    return Ok(Reply::Redirect(format!("/review/{id}")));
                }
                Err(Error::Outdated) => (409, "Nothing was saved: this review changed while you had it open. Read its history, then decide again.".into()),
                other => return other.map(|()| Reply::Redirect(format!("/review/{id}"))),
            },
        };
        Ok(Reply::Page(
            code,
            pages::review(
                store,
                id,
                &self.access.csrf,
                &Draft {
                    reviewer,
                    comment,
                    notice,
                },
            )?,
        ))
    }
}

fn refusal(path: &str, status: u16, message: &str) -> Reply {
    if path.starts_with("/api/") {
        Reply::Json(status, json!({"error": message}))
    } else {
        Reply::Page(status, pages::notice(message))
    }
}

fn response(reply: Reply, cookie: Option<String>) -> Response {
    let (status, own, body) = match reply {
        Reply::Page(status, page) => (
            status,
            ("content-type", "text/html; charset=utf-8".into()),
            page,
        ),
        Reply::Json(status, value) => (
            status,
            ("content-type", "application/json".into()),
            json::pretty(&value) + "\n",
        ),
        Reply::Onward(path) => (
            200,
            ("refresh", format!("0; url={path}")),
            pages::notice("Opening the dashboard."),
        ),
        Reply::Redirect(path) => (303, ("location", path), String::new()),
    };
    let mut response = Response::new(body.into());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    let fixed = [
        ("content-type", "text/html; charset=utf-8"),
        (
            "content-security-policy",
            "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
        ),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    let headers = fixed
        .map(|(name, value)| (name, value.to_owned()))
        .into_iter()
        .chain([own])
        .chain(cookie.map(|it| ("set-cookie", it)));
    for (name, value) in
        headers.filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)))
    {
        response.headers_mut().insert(name, value);
    }
    response
}

/// What an earlier gate 5 said is no evidence about the server, so the run is judged without it.
fn forget_review(report: &mut Report) {
    report.findings.retain(|it| it.gate != Gate::Review);
    report.gates.retain(|it| it.number != Gate::Review);
    if report.review.take().is_some() {
        let policy = verdict::Policy {
            strict: report.strict,
            ..Default::default()
        };
        verdict::decide(report, &policy);
    }
    report
        .findings
        .retain(|it| it.rule != verdict::NOTHING_TESTED);
}
