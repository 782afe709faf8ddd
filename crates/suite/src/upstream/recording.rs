//! A file of what the real service answered: for each test by name, a list of stubs.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcprove_base::{Limits, json, redact};
use mcprove_doc::{DocError, Node, Parsed, Position, Source};
use mcprove_model::{
    target::Remote,
    upstream::{Exchange, Reply, Request, is_credential_header, is_credential_parameter},
};
use mcprove_wire::{Options, upstream};
use serde_json::{Value, json};

use super::{Stub, pattern};

const FORMAT_KEY: &str = "mcprove_upstream";
const FORMAT_VERSION: usize = 1;
/// The others differ from one request to the next, or may identify the account.
const KEPT_HEADERS: [&str; 6] = [
    "content-type",
    "link",
    "location",
    "etag",
    "retry-after",
    "last-modified",
];
const KEPT_HEADER_PARTS: [&str; 4] = ["page", "total", "cursor", "next"];

#[derive(Clone, Debug)]
pub struct Recording {
    pub at: Position,
    file: PathBuf,
    /// Where the service is that `{{upstream}}` stands for.
    from: Option<String>,
}

impl Recording {
    pub fn read(node: &Node) -> Parsed<Self> {
        let fields = node.fields(&["recording", "from"])?;
        let file = fields.require("recording")?;
        // A YAML file in a suite's folder would be taken for tests.
        if !file.str()?.ends_with(".json") {
            return Err(file.problem("a recording is a .json file"));
        }
        let from = fields.read("from", |url| {
            url.parse(|url| Remote::parse(url).map(|_| url.to_owned()))
        })?;
        Ok(Self {
            at: node.at,
            file: file.string()?.into(),
            from,
        })
    }

    pub fn path(&self, test_file: &Path) -> PathBuf {
        test_file.with_file_name(&self.file)
    }

    /// There are none until it has been recorded.
    pub fn stubs(
        &self,
        test_file: &Path,
        test: &str,
        limits: &Limits,
    ) -> Result<Vec<Stub>, DocError> {
        let recorded = |node: &Node| {
            Ok(Stub {
                at: self.at,
                ..recorded_stub(node)?
            })
        };
        let stubs = read_tests(&self.path(test_file), limits, |tests| {
            let own = tests.entries()?.iter().find(|(name, _)| name.key() == test);
            own.map_or(Ok(Vec::new()), |(_, stubs)| stubs.each(recorded))
        })?;
        Ok(stubs.unwrap_or_default())
    }

    pub(super) async fn forward(
        &self,
        request: &Request,
        options: &Options,
    ) -> Result<Reply, String> {
        let reply = upstream::forward(request, self.from.as_deref(), options).await?;
        if let Reply::Answered { body, .. } = &reply {
            // A service may hand out tokens, which the server then sends in any form.
            redact::protect_keyed(&String::from_utf8_lossy(body));
        }
        Ok(reply)
    }
}

fn recorded_stub(node: &Node) -> Parsed<Stub> {
    Ok(Stub {
        recorded: Some(node.open_fields()?.require("request")?.json()?),
        ..Stub::read(node)?
    })
}

pub(super) fn is_one(root: &Node) -> bool {
    root.open_fields()
        .is_ok_and(|it| it.get(FORMAT_KEY).is_some())
}

/// Those of all its tests.
pub(super) fn all_stubs(path: &Path, limits: &Limits) -> Result<Vec<Stub>, DocError> {
    let by_test = read_tests(path, limits, |tests| {
        let lists = tests
            .entries()?
            .iter()
            .map(|(_, it)| it.each(recorded_stub));
        lists.collect::<Parsed<Vec<_>>>()
    })?;
    Ok(by_test.unwrap_or_default().concat())
}

/// None if there is no such file.
fn read_tests<T>(
    path: &Path,
    limits: &Limits,
    read: impl FnOnce(&Node) -> Parsed<T>,
) -> Result<Option<T>, DocError> {
    if !path.exists() {
        return Ok(None);
    }
    let source = Source::read(path, limits)?;
    let open = |root: &Node| {
        let version = root.open_fields()?.require(FORMAT_KEY)?;
        if version.count()? > FORMAT_VERSION {
            return Err(version.problem(format!(
                "this format is newer than this mcprove reads ({FORMAT_VERSION})"
            )));
        }
        read(root.fields(&[FORMAT_KEY, "tests"])?.require("tests")?)
    };
    open(&source.document()?)
        .map(Some)
        .map_err(|problem| source.error(problem))
}

/// The file's new text, with these tests recorded anew and the others as they were.
pub fn updated(
    path: &Path,
    recorded: &[(&str, Vec<Exchange>)],
    limits: &Limits,
) -> Result<String, DocError> {
    let mut tests = read_tests(path, limits, Node::object)?.unwrap_or(json!({}));
    for (test, exchanges) in recorded {
        let mut stubs: Vec<Value> = exchanges.iter().filter_map(written).collect();
        // Equal requests get their answers in turn, and the last one repeats.
        for index in 0..stubs.len() {
            if stubs[index + 1..]
                .iter()
                .any(|later| later["request"] == stubs[index]["request"])
            {
                stubs[index]["times"] = 1.into();
            }
        }
        tests[*test] = stubs.into();
    }
    Ok(json::pretty(&json!({FORMAT_KEY: FORMAT_VERSION, "tests": tests})) + "\n")
}

/// A request as it is compared with a recorded one, where what was redacted stands for any text.
pub(super) fn view_beside(request: &Request, recorded: &Value) -> Value {
    let (live, mut view) = (pattern::view(request), redacted_view(request));
    for (part, matcher) in json::members(recorded) {
        let mut restored = matcher["$eq"].clone();
        redact::restore(&mut restored, &live[part]);
        if !restored.is_null() && restored == live[part] {
            view[part] = matcher["$eq"].clone();
        }
    }
    view
}

/// A request as a recording holds it, so that it matches whichever key is in use.
fn redacted_view(request: &Request) -> Value {
    let mut view = redact::value(&pattern::view(request));
    for part in ["query", "form", "json"] {
        let members = view
            .get_mut(part)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flatten();
        // In a body, `key` is as likely to be data.
        for (_, value) in members.filter(|(name, _)| {
            is_credential_parameter(name) && (part == "query" || *name != "key")
        }) {
            *value = redact::REDACTED.into();
        }
    }
    view
}

fn written(Exchange { request, reply, .. }: &Exchange) -> Option<Value> {
    let Reply::Answered {
        status,
        headers,
        body,
    } = reply
    else {
        return None;
    };
    let view = redacted_view(request);
    let mut pattern = json!({"method": view["method"], "host": view["host"], "path": {"$eq": view["path"]}, "query": {"$eq": view["query"]}});
    // The boundary of a multipart body is new each time.
    let is_multipart = request
        .header("content-type")
        .is_some_and(|kind| kind.starts_with("multipart/"));
    let sent = ["json", "form", "text"]
        .into_iter()
        .find(|part| view.get(part).is_some());
    if let Some(part) = sent.filter(|_| !request.body.is_empty() && !is_multipart) {
        pattern[part] = json!({"$eq": view[part]});
    }
    let is_kept = |name: &str| {
        KEPT_HEADERS.contains(&name)
            || (KEPT_HEADER_PARTS.iter().any(|part| name.contains(part))
                && !is_credential_header(name))
    };
    let headers: Value = headers
        .iter()
        .filter(|(name, _)| is_kept(name))
        .cloned()
        .collect();
    let mut stub =
        json!({"request": pattern, "status": status, "headers": redact::value(&headers)});
    match str::from_utf8(body) {
        Ok(text) => match json::try_parse(text).filter(|_| json::rounded_integer(text).is_none()) {
            Some(parsed) => stub["json"] = redact::value(&parsed),
            None => stub["text"] = redact::text(text).into(),
        },
        Err(_) => stub["base64"] = BASE64_STANDARD.encode(body).into(),
    }
    Some(stub)
}
