//! Cuts a list into pages. OpenAPI cannot say how an API pages, so that is read from the names of
//! its parameters and of the members beside the list.

use mcprove_base::{json, text};
use mcprove_model::upstream::{PagingRole as Role, Request};
use mcprove_schema::walk::{self, Slot};
use serde_json::Value;

use crate::{
    operation::Operation,
    records,
    sample::{Sample, flat},
};

const CURSOR: &str = "mcprove-from-";

/// The pointer to the list of records, if that is what a body is for.
pub fn list_in(body: &Value) -> Option<String> {
    let is_list = |value: &Value| value.get(0).is_some_and(Value::is_object);
    if is_list(body) {
        return Some(String::new());
    }
    let pointer = records::place_in(body);
    [("", body), (&pointer, body.pointer(&pointer)?)]
        .into_iter()
        .find_map(|(above, holder)| {
            let is_record = holder.get("id").is_some();
            let mut lists = json::members(holder).filter(|(_, it)| is_list(it) && !is_record);
            lists.next().map(|(name, _)| json::child(above, name))
        })
}

/// How an operation pages, and which page a request asks for.
pub struct Paging<'p> {
    operation: &'p Operation,
    request: &'p Request,
    /// The members of the request's query and body.
    given: &'p Value,
    /// The name of the parameter that moves through the list.
    turner: Option<(&'p str, Role)>,
    /// As the request or the description's default has it.
    pub size: Option<usize>,
    first_page: usize,
}

/// A part of a list.
pub struct Page {
    pub start: usize,
    pub size: usize,
    pub total: usize,
}

impl Page {
    pub fn end(&self) -> usize {
        self.start.saturating_add(self.size).min(self.total)
    }

    fn has_next(&self) -> bool {
        self.end() < self.total
    }
}

impl<'p> Paging<'p> {
    pub fn of(operation: &'p Operation, request: &'p Request, given: &'p Value) -> Self {
        let in_query = operation
            .parameters
            .iter()
            .filter(|it| it.location == "query");
        let in_body = operation.body.iter().flat_map(|body| &body.member_names);
        let mut roles: Vec<(&str, Role)> = (in_query.map(|it| &it.name).chain(in_body))
            .filter_map(|name| Some((name.as_str(), Role::of(name)?)))
            .collect();
        roles.sort_by_key(|(name, role)| (given.get(name).is_none(), *role));
        let schema_of = |name: &str| {
            let parameter = operation.parameters.iter().find(|it| it.name == name);
            parameter.map_or(Value::Null, |it| flat(&it.schema, &it.schema))
        };
        let mut sizes = roles.iter().filter(|(_, role)| *role == Role::Size);
        let size = sizes.find_map(|(name, _)| {
            count(&given[name]).or_else(|| count(&schema_of(name)["default"]))
        });
        let turner = roles.iter().copied().find(|(_, role)| *role != Role::Size);
        let turner_schema = turner.map_or(Value::Null, |(name, _)| schema_of(name));
        let counts_from_zero = turner_schema["default"] == 0
            || (turner_schema["minimum"] == 0 && turner_schema["default"].is_null());
        Self {
            operation,
            request,
            given,
            turner,
            size: size.filter(|size| *size > 0),
            first_page: usize::from(!counts_from_zero),
        }
    }

    pub fn can_turn(&self) -> bool {
        self.turner.is_some()
    }

    /// A cursor is one of ours, or the id of the last record that the server has seen.
    pub fn page(&self, records: &[Value], size: usize) -> Page {
        let asked = self.turner.map(|(name, role)| (&self.given[name], role));
        let start = asked.and_then(|(asked, role)| {
            let text = json::plain(asked);
            if let Some(start) = text.strip_prefix(CURSOR) {
                return start.parse().ok();
            }
            let is_named = |it: &Value| !asked.is_null() && json::plain(&it["id"]) == text;
            match role {
                Role::Page => {
                    let pages_before = count(asked)?.saturating_sub(self.first_page);
                    Some(pages_before.saturating_mul(size))
                }
                Role::Cursor if records.iter().any(is_named) => {
                    records.iter().position(is_named).map(|place| place + 1)
                }
                Role::Cursor | Role::Offset | Role::Size => count(asked),
            }
        });
        let total = records.len();
        Page {
            start: start.unwrap_or(0).min(total),
            size,
            total,
        }
    }

    /// What to send for the next page.
    fn next_value(&self, page: &Page) -> Option<Value> {
        Some(match self.turner?.1 {
            Role::Page => (self.number_of(page) + 1).into(),
            Role::Cursor => format!("{CURSOR}{}", page.end()).into(),
            Role::Offset | Role::Size => page.end().into(),
        })
    }

    fn number_of(&self, page: &Page) -> usize {
        page.start / page.size + self.first_page
    }

    fn next_url(&self, page: &Page) -> Option<String> {
        let ((name, _), value) = (self.turner?, self.next_value(page)?);
        let others = self
            .request
            .query()
            .into_iter()
            .filter(|(own, _)| own != name);
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(others)
            .append_pair(name, &json::plain(&value))
            .finish();
        Some(format!(
            "{}{}?{query}",
            self.request.origin,
            self.request.path()
        ))
    }

    /// The headers that tell of a further page. A bare list has no other way to.
    pub fn headers(&self, page: &Page, list: &str) -> Vec<(String, String)> {
        let has_link = page.has_next() && (self.operation.has_link_header || list.is_empty());
        match self.next_url(page) {
            Some(url) if has_link => vec![("link".into(), format!("<{url}>; rel=\"next\""))],
            _ => Vec::new(),
        }
    }

    /// Makes the members beside the list tell the truth about this page.
    pub fn describe(&self, page: &Page, sample: &Sample, body: &mut Value) {
        for slot in sample.slots() {
            let Some(member) = Member::of(slot) else {
                continue;
            };
            let choices = self.choices_for(member, slot, page);
            // The first that the schema allows is taken.
            for choice in choices {
                if sample.change(body, &slot.pointer, choice) {
                    break;
                }
            }
        }
    }

    /// `None` leaves the member out.
    fn choices_for(&self, member: Member, slot: &Slot, page: &Page) -> Vec<Option<Value>> {
        let is_text = slot.value.is_string() || walk::types(&slot.schema).contains(&"string");
        let numbers = |number: usize| vec![Some(number.into()), Some(number.to_string().into())];
        match member {
            Member::HasMore => vec![Some(page.has_next().into())],
            Member::IsLast => vec![Some((!page.has_next()).into())],
            Member::Total => numbers(page.total),
            Member::Pages => numbers(page.total.div_ceil(page.size).max(1)),
            Member::Asked(Role::Page) => numbers(self.number_of(page)),
            Member::Asked(Role::Offset) => numbers(page.start),
            Member::Asked(_) => numbers(page.size),
            Member::Next if page.has_next() && is_text && is_url(slot) => {
                vec![self.next_url(page).map(Value::from)]
            }
            Member::Next if page.has_next() => match self.next_value(page) {
                Some(value) if is_text => vec![Some(json::plain(&value).into())],
                value => vec![value, Some(page.end().into())],
            },
            Member::Next | Member::Previous => {
                vec![Some(Value::Null), None, Some("".into()), Some(0.into())]
            }
        }
    }

    /// Whether a reply would let a client know of a further page.
    pub fn tells_of_more(&self, sample: &Sample) -> bool {
        let tells = |it| !matches!(it, Member::Asked(_) | Member::Previous);
        let mut members = sample.slots().iter().filter_map(Member::of);
        self.can_turn() && (self.operation.has_link_header || members.any(tells))
    }
}

/// What a member beside a list says.
#[derive(Clone, Copy)]
enum Member {
    Next,
    Previous,
    HasMore,
    IsLast,
    Total,
    Pages,
    /// It repeats a parameter.
    Asked(Role),
}

impl Member {
    fn of(slot: &Slot) -> Option<Self> {
        let is_in_list = json::segments(&slot.pointer).any(|step| step == "0");
        if is_in_list || slot.value.is_array() {
            return None;
        }
        let has = |words: &[&str]| text::has_word(&slot.name, words);
        let is_flag = slot.value.is_boolean();
        let role = Role::of(&slot.name);
        if has(&["prev", "previous", "before"]) {
            Some(Self::Previous)
        } else if is_flag && has(&["more", "next"]) {
            Some(Self::HasMore)
        } else if is_flag {
            has(&["last"]).then_some(Self::IsLast)
        } else if has(&["next"]) || role == Some(Role::Cursor) {
            Some(Self::Next)
        } else if slot.value.is_object() {
            None
        } else if has(&["pages"]) || (has(&["page"]) && has(&["last", "count"])) {
            Some(Self::Pages)
        } else if has(&["total", "count"]) {
            Some(Self::Total)
        } else {
            role.map(Self::Asked)
        }
    }
}

fn is_url(slot: &Slot) -> bool {
    json::text(&slot.value).contains('/')
        || json::text(&slot.schema["format"]).starts_with("ur")
        || text::has_word(&slot.pointer, &["url", "link", "links", "href"])
}

fn count(value: &Value) -> Option<usize> {
    json::plain(value).parse().ok()
}
