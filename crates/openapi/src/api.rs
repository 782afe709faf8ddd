//! Answers requests as the described API might. Any id names a record, until that is removed.

use std::sync::{Arc, Mutex};

use mcprove_base::{json, lock, secrets, text};
use mcprove_model::upstream::{
    Breach, BreachKind, Change, Described, Headers, MADE_UP_TOKEN, Overflow, Reply, Request,
};
use serde_json::{Value, json};

use crate::{
    Description, breaches, changes,
    operation::{Content, Operation},
    paging::{self, Paging},
    records::{self, Copier, Memory},
    routes::Found,
    sample::{Basis, Sample},
};

/// How many records a list starts with, at least.
const FIRST_RECORDS: usize = 2;
/// Where neither the request nor the description gives a page's size.
const USUAL_PAGE: usize = 20;
const LARGEST_FILLED_PAGE: usize = 200;

/// How replies differ from the usual ones.
#[derive(Clone, Debug, Default)]
pub struct Mode {
    pub basis: Basis,
    pub variation: Variation,
}

#[derive(Clone, Debug, Default)]
pub enum Variation {
    #[default]
    None,
    Changed(Vec<Change>),
    /// The list of this operation has one record more than fits a page.
    SecondPage(String),
}

pub struct Api {
    description: Arc<Description>,
    state: Mutex<(Memory, Mode)>,
}

impl Api {
    pub fn new(description: Arc<Description>) -> Self {
        Self {
            description,
            state: Mutex::default(),
        }
    }

    /// Forgets what was written.
    pub fn start_afresh(&self, mode: Mode) {
        *lock(&self.state) = (Memory::default(), mode);
    }

    pub fn answer(&self, request: &Request) -> (Reply, Described) {
        let is_sign_in = request.is_sign_in() || self.description.is_token_url(request);
        let mut told = Described {
            is_sign_in,
            ..Described::default()
        };
        let (found, operation) = match self.find(request) {
            Ok(found) => found,
            Err(_) if is_sign_in => return (Reply::token(), told),
            Err(_) if request.path().contains("/.well-known/") => return discovery(request),
            Err((status, problem)) => {
                let breach = Breach::new(BreachKind::Undescribed, "the request".into(), &problem);
                return refusal(status, vec![breach], told);
            }
        };
        told.operation = Some(operation.title.clone());
        let breaches = breaches::of(request, &found, operation);
        if !breaches.is_empty() {
            return refusal(operation.refusal_status, breaches, told);
        }
        let (memory, mode) = &mut *lock(&self.state);
        if memory.is_gone(&found.path) && request.method != "PUT" {
            return (Reply::json(404, json!({"message": "Not Found"})), told);
        }
        let mut turn = Turn {
            key_below: self.description.routes.key_below(&found),
            request,
            found,
            operation,
            memory,
            mode,
            headers: Vec::new(),
            told,
        };
        (turn.reply(), turn.told)
    }

    /// The ways in which the reply to this request could differ, each of them alone.
    pub fn variations_of(
        &self,
        request: &Request,
        basis: Basis,
    ) -> (Vec<Change>, Option<Variation>) {
        let found = self.find(request).ok();
        let Some((operation, sample)) = found.and_then(|(_, it)| Some((it, it.sample(basis)?)))
        else {
            return (Vec::new(), None);
        };
        let given = given_in(request);
        let has_pages = paging::list_in(&sample.body).is_some()
            && Paging::of(operation, request, &given).tells_of_more(sample);
        (
            changes::possible(&operation.title, sample),
            has_pages.then(|| Variation::SecondPage(operation.title.clone())),
        )
    }

    /// The error has the status to refuse it with, and the reason.
    fn find(&self, request: &Request) -> Result<(Found<'_>, &Operation), (u16, String)> {
        let Description { root, routes } = &*self.description;
        let (mut status, mut problem) = (404, "the description has no such path".to_owned());
        for found in routes.find(request.path()) {
            if let Some(operation) = found.operation(root, &request.method) {
                return Ok((found, operation));
            }
            if status == 404 {
                let (method, path) = (&request.method, found.template());
                (status, problem) = (405, format!("the description has no {method} for {path}"));
            }
        }
        Err((status, problem))
    }
}

fn refusal(status: u16, breaches: Vec<Breach>, told: Described) -> (Reply, Described) {
    let said: Vec<String> = breaches.iter().map(Breach::to_string).collect();
    let reply = Reply::json(status, json!({"message": said.join("; ")}));
    (reply, Described { breaches, ..told })
}

/// For a server that looks up where to sign in.
fn discovery(request: &Request) -> (Reply, Described) {
    let origin = &request.origin;
    let metadata = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
    });
    let told = Described {
        is_sign_in: true,
        ..Described::default()
    };
    (Reply::json(200, metadata), told)
}

/// The members of a request's query and of its body.
fn given_in(request: &Request) -> Value {
    let mut given = body_of(request);
    for (name, value) in request.query() {
        given[name] = value.into();
    }
    given
}

/// An object, whatever was sent.
fn body_of(request: &Request) -> Value {
    let json = request.json().filter(Value::is_object);
    json.unwrap_or_else(|| request.form().into_iter().collect())
}

/// The making of one reply to a request that keeps to the description.
struct Turn<'t> {
    request: &'t Request,
    found: Found<'t>,
    operation: &'t Operation,
    /// The variable that names one record, if the path is that of a collection.
    key_below: Option<&'t str>,
    memory: &'t mut Memory,
    mode: &'t Mode,
    headers: Headers,
    told: Described,
}

impl Turn<'_> {
    fn reply(&mut self) -> Reply {
        let record = self.carry_out();
        let (media_type, body) = match &self.operation.content {
            Content::Nothing => (None, String::new()),
            Content::Text { media_type, text } => (Some(media_type), text.clone()),
            Content::Json {
                media_type,
                samples,
            } => {
                let sample = samples.on(self.mode.basis);
                (Some(media_type), self.body(sample, &record).to_string())
            }
        };
        if self.told.is_sign_in && ["", "{}"].contains(&body.as_str()) {
            return Reply::token();
        }
        let mut headers = std::mem::take(&mut self.headers);
        headers.extend(media_type.map(|it| ("content-type".to_owned(), it.clone())));
        Reply::Answered {
            status: self.operation.status,
            headers,
            body: body.into_bytes(),
        }
    }

    /// Changes the memory, and gives the members that the record in the reply is known to have.
    fn carry_out(&mut self) -> Value {
        let sent = body_of(self.request);
        let sent = sent.pointer(&records::place_in(&sent)).unwrap_or(&sent);
        let (path, is_record) = (&self.found.path, self.found.key().is_some());
        let before = self.memory.get(path).cloned();
        match self.request.method.as_str() {
            "DELETE" if is_record => self.memory.remove(path),
            "POST" if !is_record && self.key_below.is_some() => return self.create(sent),
            // An action on a record, such as closing it. What that does is not described.
            "POST" if !is_record => {
                let owner = self.memory.get(&path[..path.len().saturating_sub(1)]);
                return owner.unwrap_or(sent).clone();
            }
            "PUT" | "PATCH" | "POST" => self.memory.write(path, sent),
            _ => {}
        }
        self.memory
            .get(path)
            .cloned()
            .or(before)
            .unwrap_or_default()
    }

    fn create(&mut self, sent: &Value) -> Value {
        let place = self.memory.next_place();
        let mut record = match self.operation.sample(self.mode.basis) {
            Some(sample) => Copier::of(sample, &records::place_in(&sample.body)).marked(place),
            None => json!({}),
        };
        for (name, value) in json::members(sent) {
            record[name] = value.clone();
        }
        let member = records::key_member(&record, self.key_below.unwrap_or_default());
        let key = member.map_or(place.to_string(), |it| {
            json::plain(&record[it]).into_owned()
        });
        let segment = mcprove_model::uri_template::encode_path(&key);
        let location = format!("{}/{segment}", self.request.path().trim_end_matches('/'));
        self.headers.push(("location".into(), location));
        self.memory
            .write(&[&self.found.path[..], &[key]].concat(), &record);
        record
    }

    fn body(&mut self, sample: &Sample, record: &Value) -> Value {
        let given = given_in(self.request);
        let paging = Paging::of(self.operation, self.request, &given);
        let is_for_list = paging.can_turn()
            || (self.request.method == "GET"
                && (self.found.key().is_none() || sample.body.is_array()));
        let mut body = match paging::list_in(&sample.body) {
            Some(list) if is_for_list => self.list(sample, &list, &paging),
            _ => self.record(sample, record),
        };
        if let Variation::Changed(wanted) = &self.mode.variation {
            for change in wanted {
                if change.operation == self.operation.title
                    && changes::apply(change, sample, &mut body)
                {
                    self.told.changes.push(change.clone());
                }
            }
        }
        body
    }

    fn record(&self, sample: &Sample, known: &Value) -> Value {
        let (mut body, place) = (sample.body.clone(), records::place_in(&sample.body));
        let usual = sample.body.pointer(&place).unwrap_or(&Value::Null);
        if let Some((variable, key)) = self.found.key()
            && let Some(member) = records::key_member(usual, variable)
        {
            let key = json!({member: records::key_like(&usual[member], key)});
            sample.lay_over(&mut body, &place, &key);
        }
        sample.lay_over(&mut body, &place, known);
        if self.told.is_sign_in {
            // An example's token may stand in other replies too, and would be taken for a leak.
            let tokens = json::members(usual)
                .filter(|(name, _)| {
                    secrets::is_secret_name(name) && !text::has_word(name, &["type"])
                })
                .map(|(name, _)| (name, MADE_UP_TOKEN));
            sample.lay_over(&mut body, &place, &tokens.collect());
        }
        body
    }

    fn list(&mut self, sample: &Sample, list: &str, paging: &Paging) -> Value {
        let copier = Copier::of(sample, &format!("{list}/0"));
        let size = paging.size.unwrap_or(USUAL_PAGE);
        let overflows = matches!(&self.mode.variation, Variation::SecondPage(own) if *own == self.operation.title)
            && paging.can_turn()
            && size <= LARGEST_FILLED_PAGE;
        // The first page is full, since a client may rightly take a short one for the last.
        let all = match overflows {
            true => (0..=size).map(|place| copier.copy(place)).collect(),
            false => self.records(sample, list, &copier),
        };
        let size = match paging.can_turn() {
            true => size,
            false => paging.size.unwrap_or(all.len().max(1)),
        };
        let page = paging.page(&all, size);
        let mut shown = all[page.start..page.end()].to_vec();
        self.fit_filters(sample, list, &mut shown);
        let mut body = sample.body.clone();
        paging.describe(&page, sample, &mut body);
        let body = json::with(&body, list, Some(shown.into()));
        self.headers.extend(paging.headers(&page, list));
        if overflows && page.start == 0 {
            self.told.overflow = Some(Overflow {
                last_given: copier.marks(&all[size - 1]),
                held_back: copier.marks(&all[size]),
            });
        }
        body
    }

    /// Those that a list starts with and those that were written, as they are now.
    fn records(&self, sample: &Sample, list: &str, copier: &Copier) -> Vec<Value> {
        let mut all = json::items(sample.body.pointer(list).unwrap_or(&Value::Null)).to_vec();
        all.extend((all.len()..FIRST_RECORDS).map(|place| copier.copy(place)));
        let usual = all[0].clone();
        let Some(member) = records::key_member(&usual, self.key_below.unwrap_or_default()) else {
            return all;
        };
        let (collection, first) = (&self.found.path[..], format!("{list}/0"));
        let key_of = |record: &Value| json::plain(&record[member]).into_owned();
        all.retain(|it| !self.memory.is_gone(&[collection, &[key_of(it)]].concat()));
        for (key, written) in self.memory.in_collection(collection) {
            let known = all.iter().position(|it| key_of(it) == *key);
            let mut record = known.map_or(usual.clone(), |place| all.remove(place));
            if self.passes_filters(written) && record.is_object() {
                record[member] = records::key_like(&usual[member], key);
                let record = sample.laid_over(&first, record, written);
                all.insert(known.unwrap_or(all.len()), record);
            }
        }
        all
    }

    /// A query parameter that has the name of a member is taken to filter by it.
    fn passes_filters(&self, written: &Value) -> bool {
        let fits = |(name, wanted): &(String, String)| {
            wanted == "all" || written[name].as_str().is_none_or(|own| own == wanted)
        };
        self.request.query().iter().all(fits)
    }

    /// Records of our own making are made to pass the filters.
    fn fit_filters(&self, sample: &Sample, list: &str, shown: &mut [Value]) {
        let first = format!("{list}/0");
        for (name, wanted) in self.request.query() {
            let place = json::child(&first, &name);
            let is_choice = sample
                .slot(&place)
                .is_some_and(|it| it.schema["enum"].is_array());
            if is_choice && sample.change(&mut sample.body.clone(), &place, Some(json!(wanted))) {
                for record in shown.iter_mut().filter(|it| it.is_object()) {
                    record[&name] = json!(wanted);
                }
            }
        }
    }
}
