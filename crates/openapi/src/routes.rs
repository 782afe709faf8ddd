//! Finds the operation that a request is for. Its host is not compared, as servers take a base URL.

use std::{cmp::Reverse, sync::OnceLock};

use mcprove_base::{json, text};
use mcprove_model::uri_template::decode;
use serde_json::Value;

use crate::{description::Flaw, operation::Operation, references::followed};

const METHODS: [&str; 8] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace",
];

pub struct Routes {
    all: Vec<Route>,
    /// The paths of the description's `servers`.
    bases: Vec<Vec<Segment>>,
}

pub struct Route {
    template: String,
    segments: Vec<Segment>,
    operations: Vec<(&'static str, OnceLock<Operation>)>,
}

/// A part of a path between two slashes, such as `tickets`, `{id}` or `{id}.json`.
#[derive(PartialEq)]
enum Segment {
    Fixed(String),
    Variable {
        before: String,
        name: String,
        after: String,
    },
}

pub struct Found<'d> {
    route: &'d Route,
    /// Decoded, and without the base.
    pub path: Vec<String>,
    /// By name.
    pub variables: Vec<(&'d str, String)>,
}

impl Routes {
    pub fn of(root: &Value) -> Result<Self, Flaw> {
        let (mut all, mut bases) = (Vec::new(), Vec::new());
        add_bases(&mut bases, root);
        for (template, item) in json::members(&root["paths"]) {
            if template.starts_with("x-") {
                continue;
            }
            if !template.starts_with('/') {
                let message = format!("the path {} must start with /", text::quote(template));
                return Err(Flaw::new(&json::child("/paths", template), message));
            }
            let item = followed(root, item);
            add_bases(&mut bases, item);
            let mut operations = Vec::new();
            for (key, operation) in json::members(item) {
                if let Some(method) = METHODS.into_iter().find(|method| method == key) {
                    add_bases(&mut bases, operation);
                    operations.push((method, OnceLock::new()));
                }
            }
            all.push(Route {
                template: template.clone(),
                segments: segments_of(template),
                operations,
            });
        }
        if all.iter().all(|route| route.operations.is_empty()) {
            let message = "the description has no operation under `paths`";
            return Err(Flaw::new("/paths", message));
        }
        Ok(Self { all, bases })
    }

    /// The routes that fit a path, the most specific first.
    pub fn find(&self, path: &str) -> Vec<Found<'_>> {
        let parts: Vec<String> = parts_of(path).map(decode).collect();
        let mut found: Vec<Found> = (0..=parts.len())
            .filter(|&length| self.is_base(&parts[..length]))
            .flat_map(|length| {
                let rest = &parts[length..];
                self.all.iter().filter_map(|route| route.fit(rest))
            })
            .collect();
        found.sort_by_cached_key(|it| {
            let is_fixed = |segment: &Segment| matches!(segment, Segment::Fixed(_));
            let fixed: Vec<bool> = it.route.segments.iter().map(is_fixed).collect();
            let swallowed = it.path.len().saturating_sub(fixed.len());
            (swallowed, it.variables.len(), Reverse(fixed))
        });
        found
    }

    /// A base URL may hold all of a declared base, its end, or a version of the user's choosing.
    fn is_base(&self, parts: &[String]) -> bool {
        let is_version = |part: &String| {
            let number = part.strip_prefix('v').unwrap_or_default();
            part == "api" || number.starts_with(|c: char| c.is_ascii_digit())
        };
        let ends_with_parts = |base: &Vec<Segment>| {
            let mut pairs = base.iter().rev().zip(parts.iter().rev());
            base.len() >= parts.len() && pairs.all(|(own, part)| own.read(part).is_some())
        };
        parts.iter().all(is_version) || self.bases.iter().any(ends_with_parts)
    }

    /// The name of the variable that picks one record of a collection, if any path does that.
    pub fn key_below(&self, collection: &Found) -> Option<&str> {
        let own = &collection.route.segments;
        self.all.iter().find_map(|route| {
            let (last, above) = route.segments.split_last()?;
            let is_same = |(one, other): (&Segment, &Segment)| {
                one == other || one.name().and(other.name()).is_some()
            };
            let is_below = above.len() == own.len() && above.iter().zip(own).all(is_same);
            if is_below { last.name() } else { None }
        })
    }
}

impl Route {
    fn fit(&self, parts: &[String]) -> Option<Found<'_>> {
        let own = self.segments.len();
        // A file's path or a git reference is sent with its slashes, which OpenAPI cannot say.
        let takes_rest = || {
            let last = self.segments.last().and_then(Segment::name);
            last.is_some_and(|it| it.ends_with(['+', '*']) || text::has_word(it, &["path", "ref"]))
        };
        if parts.len() != own && !(parts.len() > own && takes_rest()) {
            return None;
        }
        let mut variables = Vec::new();
        for (segment, part) in self.segments.iter().zip(parts) {
            let value = segment.read(part)?;
            variables.extend(segment.name().map(|name| (name, value.to_owned())));
        }
        if let Some((_, last)) = variables.last_mut() {
            last.extend(parts[own..].iter().flat_map(|part| ["/", part]));
        }
        Some(Found {
            route: self,
            path: parts.to_vec(),
            variables,
        })
    }
}

impl<'d> Found<'d> {
    pub fn operation(&self, root: &Value, method: &str) -> Option<&'d Operation> {
        let mut operations = self.route.operations.iter();
        let (method, cell) = operations.find(|(own, _)| own.eq_ignore_ascii_case(method))?;
        Some(cell.get_or_init(|| Operation::read(root, &self.route.template, method)))
    }

    pub fn template(&self) -> &str {
        &self.route.template
    }

    /// The last variable with its value, if the path ends in it and so names one record.
    pub fn key(&self) -> Option<&(&'d str, String)> {
        self.route.segments.last()?.name()?;
        self.variables.last()
    }
}

impl Segment {
    fn of(written: &str) -> Self {
        let parts = written.split_once('{').zip(written.rsplit_once('}'));
        match parts {
            Some(((before, rest), (_, after))) => Self::Variable {
                before: before.to_owned(),
                name: rest.rsplit_once('}').unwrap_or_default().0.to_owned(),
                after: after.to_owned(),
            },
            None => Self::Fixed(decode(written)),
        }
    }

    fn name(&self) -> Option<&str> {
        match self {
            Self::Fixed(_) => None,
            Self::Variable { name, .. } => Some(name),
        }
    }

    /// What a request's part holds in place of the variable, if the part fits.
    fn read<'p>(&self, part: &'p str) -> Option<&'p str> {
        match self {
            Self::Fixed(own) => (own == part).then_some(part),
            Self::Variable { before, after, .. } => part.strip_prefix(before)?.strip_suffix(after),
        }
    }
}

fn parts_of(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty())
}

/// Some descriptions tell two operations of one path apart by a query or a fragment.
fn segments_of(template: &str) -> Vec<Segment> {
    let path = template.split(['?', '#']).next().unwrap_or_default();
    parts_of(path).map(Segment::of).collect()
}

/// Of a URL that may be relative, or hold variables.
pub fn path_of(url: &str) -> &str {
    match url.split_once("//") {
        Some((_, rest)) => rest.find('/').map_or("", |at| &rest[at..]),
        None => url,
    }
}

fn add_bases(bases: &mut Vec<Vec<Segment>>, holder: &Value) {
    for server in json::items(json::get(holder, "servers")) {
        let written = json::text(&server["url"]);
        let usual = json::members(&server["variables"])
            .fold(written.to_owned(), |url, (name, it)| {
                url.replace(&format!("{{{name}}}"), &json::plain(&it["default"]))
            });
        for base in [written, &usual].map(|url| segments_of(path_of(url))) {
            if !bases.contains(&base) {
                bases.push(base);
            }
        }
    }
}
