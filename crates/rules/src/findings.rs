//! Collects what a rule sees, and merges the sightings of one cause into one finding.

use mcprove_model::trial::Act;
use std::collections::HashMap;

use mcprove_artifacts::{Artifact, File, Part};
use mcprove_base::{json, redact, text};
use mcprove_doc::Location;
use mcprove_model::{
    Finding, Gate, Probe, Revision, Severity, answer,
    finding::{Call, Evidence, EvidenceKind, Step},
    inside::Raised,
    traffic::{Exchange, Frame},
    transcript::ConnectCause,
    written::Failure,
};

use crate::{Rule, Run, Trait, run::Item, steps};

const EVIDENCE_CHARS: usize = 1200;
const EXCHANGES_SHOWN: usize = 4;

#[derive(Default)]
pub struct Findings(Vec<Sighting>);

#[derive(Default)]
pub struct Sighting {
    message: String,
    /// Absent to take it from the first exchange.
    subject: Option<Option<String>>,
    /// Tells apart the kinds of fault that one rule finds.
    cause: String,
    /// Tells apart the places in one subject, such as parameters, where one cause shows.
    place: String,
    /// Evidence that is the same wherever this cause shows, and differs for any other.
    sign: Option<String>,
    /// The rule that reports this same fault, and the cause that it gives it.
    shared_with: Option<(&'static str, &'static str)>,
    /// Tells apart artifacts of one name.
    scope: String,
    severity: Option<Severity>,
    revision: Option<Revision>,
    exchanges: Vec<usize>,
    notes: Vec<(EvidenceKind, String)>,
    pointer: Option<String>,
    location: Option<Location>,
    gate: Option<Gate>,
    model: Option<String>,
    connect_cause: Option<ConnectCause>,
    remedy: Option<String>,
    unrepeatable: bool,
    trial: Vec<Act>,
    steps: Vec<Step>,
    failed_test: Option<Failure>,
}

impl Findings {
    /// Something about the server as a whole.
    pub fn add(&mut self, message: impl Into<String>) -> &mut Sighting {
        self.0.push_mut(Sighting {
            message: message.into(),
            ..Sighting::default()
        })
    }

    pub fn on(&mut self, exchange: &Exchange, message: impl Into<String>) -> &mut Sighting {
        let sighting = self.add(message).with(exchange);
        sighting.revision = exchange.revision;
        sighting
    }

    /// Its subject is that of the request in flight.
    pub fn in_frame(&mut self, frame: &Frame, message: impl Into<String>) -> &mut Sighting {
        let sighting = self.add(message);
        sighting.revision = frame.revision;
        sighting.exchanges.extend(frame.during);
        if frame.answers.is_none() {
            sighting.note(
                EvidenceKind::Received,
                &frame.text[..frame.text.ceil_char_boundary(16 * EVIDENCE_CHARS)],
            );
        }
        sighting
    }

    /// `pointer` leads from the item to the place concerned.
    pub fn about(
        &mut self,
        item: &Item,
        pointer: &str,
        message: impl Into<String>,
    ) -> &mut Sighting {
        let sighting = self.add(message).subject(Some(item.id));
        sighting.pointer = Some(format!("{}{pointer}", item.pointer));
        if let Some(part) = item.value.pointer(pointer) {
            sighting.note(EvidenceKind::Definition, &part.to_string());
        }
        sighting
    }

    /// At a value in one of an artifact's documents. No text is quoted as evidence, as a secret may stand beside it.
    pub fn at(
        &mut self,
        artifact: &Artifact,
        part: &Part,
        message: impl Into<String>,
    ) -> &mut Sighting {
        let cause = format!("{}{}", part.document.file.path, part.pointer);
        self.in_artifact(artifact, message)
            .cause(&cause)
            .location(part.location())
    }

    pub fn in_file(
        &mut self,
        artifact: &Artifact,
        file: &File,
        offset: usize,
        message: impl Into<String>,
    ) -> &mut Sighting {
        self.in_artifact(artifact, message)
            .cause(&file.path)
            .location(file.location(offset))
    }

    fn in_artifact(&mut self, artifact: &Artifact, message: impl Into<String>) -> &mut Sighting {
        let sighting = self.add(message).subject(Some(&artifact.name));
        sighting.scope = format!("\n{}", artifact.manifest.document.file.path);
        sighting
    }

    pub(crate) fn finish(self, rule: &Rule, run: &Run) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        let mut by_fingerprint: HashMap<String, (usize, (Severity, bool, bool))> = HashMap::new();
        for sighting in self.0.into_iter().filter(|it| {
            // A refusal of ours excuses what followed it, but not what a payload made the server try.
            let is_hindered = |&index: &usize| {
                run.traffic
                    .hindrance(&run.traffic.exchanges[index])
                    .is_some()
            };
            let is_excused = rule.gate != Gate::Security && it.exchanges.iter().any(is_hindered);
            !is_excused
                && it
                    .revision
                    .is_none_or(|revision| rule.revisions.contains(&revision))
        }) {
            let first = sighting
                .exchanges
                .first()
                .map(|&index| &run.traffic.exchanges[index]);
            let subject = sighting
                .subject
                .clone()
                .unwrap_or_else(|| first.and_then(|exchange| run.subject(exchange)));
            let fingerprint = json::checksum(&format!(
                "{}\n{}\n{}{}{}",
                rule.id,
                subject.as_deref().unwrap_or(""),
                sighting.cause,
                sighting.place,
                sighting.scope
            ));
            // The gravest sighting is the one shown, an ordinary call reads better than a payload,
            // and one whose set-up is known can be repeated.
            let rank = (
                sighting.severity.unwrap_or(rule.severity),
                first.is_none_or(is_plain),
                first.is_some_and(|it| it.set_up.is_some()),
            );
            let (index, best) = by_fingerprint
                .entry(fingerprint.clone())
                .or_insert((findings.len(), rank));
            let index = *index;
            match findings.get_mut(index) {
                None => findings.push(sighting.to_finding(rule, run, subject, fingerprint)),
                Some(known) if rank > *best => {
                    *best = rank;
                    let (count, revisions) = (known.count, std::mem::take(&mut known.revisions));
                    *known = Finding {
                        count,
                        revisions,
                        ..sighting.to_finding(rule, run, subject, fingerprint)
                    };
                }
                Some(_) => {}
            }
            let finding = &mut findings[index];
            finding.count += 1;
            if let Some((revision, Err(place))) = sighting
                .revision
                .map(|it| (it, finding.revisions.binary_search(&it)))
            {
                finding.revisions.insert(place, revision);
            }
        }
        findings
    }
}

impl Sighting {
    pub fn subject(&mut self, subject: Option<&str>) -> &mut Self {
        self.subject = Some(subject.map(str::to_owned));
        self
    }

    /// For a fault that no one tool is to blame for.
    pub fn server_wide(&mut self) -> &mut Self {
        self.subject(None)
    }

    pub fn cause(&mut self, cause: &str) -> &mut Self {
        self.cause = cause.to_owned();
        self
    }

    pub fn place(&mut self, place: &str) -> &mut Self {
        self.place = place.to_owned();
        self
    }

    /// Where an injection got in. Tools that share a parameter mostly share the code behind it.
    pub fn through(&mut self, parameter: &str) -> &mut Self {
        self.place(parameter).sign(parameter)
    }

    pub fn sign(&mut self, sign: &str) -> &mut Self {
        self.sign = Some(sign.to_owned());
        self
    }

    /// Where both rules report it, the two become one finding.
    pub fn shared_with(&mut self, rule: &Rule, cause: &'static str) -> &mut Self {
        self.shared_with = Some((rule.id, cause));
        self
    }

    pub fn severity(&mut self, severity: Severity) -> &mut Self {
        self.severity = Some(severity);
        self
    }

    pub fn location(&mut self, location: Location) -> &mut Self {
        self.location = Some(location);
        self
    }

    /// In place of the rule's own.
    pub fn gate(&mut self, gate: Gate) -> &mut Self {
        self.gate = Some(gate);
        self
    }

    pub fn connect_cause(&mut self, cause: ConnectCause) -> &mut Self {
        self.connect_cause = Some(cause);
        self
    }

    /// Where the rule's own would not fit this case.
    pub fn remedy(&mut self, remedy: &str) -> &mut Self {
        self.remedy = Some(remedy.to_owned());
        self
    }

    /// Its `fix`, if it has one, stands in for the rule's remedy.
    pub fn by_model(&mut self, model: &str, fix: &str) -> &mut Self {
        (self.model, self.remedy) = (
            Some(model.to_owned()),
            Some(fix.to_owned()).filter(|fix| !fix.trim().is_empty()),
        );
        self
    }

    pub fn with(&mut self, exchange: &Exchange) -> &mut Self {
        self.exchanges.push(exchange.index);
        self
    }

    pub fn note(&mut self, kind: EvidenceKind, text: &str) -> &mut Self {
        self.notes
            .extend((!text.is_empty()).then(|| (kind, text.to_owned())));
        self
    }

    pub fn trial(&mut self, acts: &[Act], steps: Vec<Step>) -> &mut Self {
        (self.trial, self.steps) = (acts.to_vec(), steps);
        self
    }

    pub fn failed_test(&mut self, failure: &Failure) -> &mut Self {
        (self.steps, self.failed_test) = (failure.steps.clone(), Some(failure.clone()));
        self
    }

    /// Making its calls one after another would not show it.
    pub fn unrepeatable(&mut self) -> &mut Self {
        self.unrepeatable = true;
        self
    }

    /// What the findings of one cause have in common, or nothing for one that stands alone.
    fn common_cause(&self, rule: &Rule, subject: Option<&str>) -> Option<String> {
        // A fault in a file comes with a fix of its own.
        if rule.gate.is_for_files() {
            return None;
        }
        // A model that is asked several questions about a tool objects to the same words in each.
        if self.model.is_some() {
            let (subject, quote) = subject.zip(self.sign.as_ref())?;
            return Some(json::checksum(&format!("{subject}\n{quote}")));
        }
        let is_in_one_handler = rule.has(Trait::InOneHandler) || !self.trial.is_empty();
        let (id, cause) = self.shared_with.unwrap_or((rule.id, &self.cause));
        let extent = match &self.sign {
            Some(sign) => sign,
            None if is_in_one_handler => subject.unwrap_or_default(),
            None => "",
        };
        Some(json::checksum(&format!("{id}\n{cause}\n{extent}")))
    }

    fn rests_on_traffic(&self) -> bool {
        !self.exchanges.is_empty()
            || !self.steps.is_empty()
            || self.failed_test.is_some()
            || self.revision.is_some()
            || self.connect_cause.is_some()
            || (self.notes.iter()).any(|(kind, _)| *kind != EvidenceKind::Definition)
    }

    fn to_finding(
        &self,
        rule: &Rule,
        run: &Run,
        subject: Option<String>,
        fingerprint: String,
    ) -> Finding {
        let exchanges = || {
            self.exchanges
                .iter()
                .map(|&index| &run.traffic.exchanges[index])
        };
        let call = |exchange: &Exchange| {
            if self.unrepeatable || exchange.method() != "tools/call" || !exchange.is_regular() {
                return None;
            }
            Some(Call {
                tool: exchange.subject()?.to_owned(),
                arguments: redact::value(exchange.arguments()),
            })
        };
        let calls: Vec<Call> = exchanges().filter_map(call).collect();
        // A fault of the protocol shows only on the wire.
        let is_a_story =
            rule.gate != Gate::Protocol && calls.len() > 1 && calls.len() == self.exchanges.len();
        let (trial, steps) = match exchanges().find_map(|it| it.set_up.as_ref()) {
            Some(set_up) if self.trial.is_empty() && !calls.is_empty() => {
                let own: Vec<&Exchange> = exchanges().collect();
                let steps = steps::after_set_up(set_up, &own, run.traffic);
                (set_up.followed_by(&calls), steps)
            }
            _ if self.steps.is_empty() && is_a_story => {
                (self.trial.clone(), steps::of_calls(exchanges()))
            }
            _ => (self.trial.clone(), self.steps.clone()),
        };
        // Steps tell every call, so only the one that went wrong is also given as it was on the wire.
        let shown = if steps.is_empty() { EXCHANGES_SHOWN } else { 1 };
        let left_out = self.exchanges.len().saturating_sub(shown);
        let gap = (left_out > 0 && steps.is_empty()).then(|| {
            let earlier = text::count(left_out, "earlier exchange");
            let note = format!("not shown here: {earlier}, which --save-transcript keeps");
            (EvidenceKind::Note, note)
        });
        let evidence = (gap.into_iter())
            .chain(exchanges().skip(left_out).flat_map(show))
            .chain(self.notes.iter().cloned());
        // An error that was caught on the way to a good answer has nothing to do with the finding.
        let failed = exchanges().rfind(|it| !it.result().is_some_and(answer::is_real));
        let raised = failed.and_then(|it| it.raised.last());
        Finding {
            rule: rule.id.to_owned(),
            gate: self.gate.unwrap_or(rule.gate),
            severity: self.severity.unwrap_or(rule.severity),
            cause: self.common_cause(rule, subject.as_deref()),
            subject: subject.map(|subject| text::clip(&subject, 300)),
            message: text::clip(&self.message, 600),
            remedy: self.remedy.as_deref().unwrap_or(rule.remedy).to_owned(),
            model: self.model.clone(),
            connect_cause: self.connect_cause,
            needs_apps: false,
            in_definition: Gate::FOR_SERVERS.contains(&rule.gate) && !self.rests_on_traffic(),
            needs_sandbox: exchanges().any(|exchange| run.traffic.is_sandboxed(exchange))
                || self.failed_test.as_ref().is_some_and(|it| it.is_sandboxed),
            test: self.failed_test.as_ref().map(|it| it.written_steps.clone()),
            count: 0,
            fingerprint,
            location: self.location.clone().or(raised.map(Raised::location)),
            revisions: Vec::new(),
            evidence: evidence
                .map(|(kind, text)| Evidence {
                    kind,
                    text: text::clip(&text, EVIDENCE_CHARS),
                })
                .collect(),
            calls,
            trial,
            steps,
            reproduce: None,
            parts: Vec::new(),
            pointer: self.pointer.clone(),
        }
    }
}

fn is_plain(exchange: &Exchange) -> bool {
    !exchange.is(Probe::Injection) && exchange.text.is_ascii() && exchange.text.len() < 500
}

fn show(exchange: &Exchange) -> Vec<(EvidenceKind, String)> {
    let head = exchange.http.as_ref().map_or(String::new(), |http| {
        let telling = http
            .headers
            .iter()
            .filter(|(name, _)| !["Content-Type", "Accept"].contains(&name.as_str()));
        format!(
            "{} [{}] ",
            http.method,
            telling
                .map(|(name, value)| format!("{name}: {value}"))
                .collect::<Vec<_>>()
                .join(", ")
        )
    });
    let status = exchange
        .status
        .map_or(String::new(), |status| format!("HTTP {status} "));
    let body = exchange
        .reply
        .as_ref()
        .map(ToString::to_string)
        .or(exchange.body.as_deref().map(str::to_owned));
    let received = format!("{status}{}", body.unwrap_or_default());
    let mut shown = vec![(EvidenceKind::Sent, format!("{head}{}", exchange.text))];
    shown.extend((!received.is_empty()).then_some((EvidenceKind::Received, received)));
    shown.extend(
        exchange
            .failure
            .as_ref()
            .map(|failure| (EvidenceKind::Note, failure.to_string())),
    );
    let effects: Vec<String> = exchange.effects.iter().map(ToString::to_string).collect();
    if !effects.is_empty() {
        shown.push((
            EvidenceKind::Note,
            format!("in the sandbox, it {}", text::list(&effects, 5)),
        ));
    }
    shown
}
