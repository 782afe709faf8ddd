//! The walker: works off an agenda of writes, and has the store judge what the views show after each.
//!
//! A task only chooses what to send. What must then be shown follows from the map and the store.

mod agenda;
mod at_once;
mod bounds;
mod capacity;
mod counts;
mod filters;
mod members;
mod odd_values;
mod options;
mod owners;
mod pages;
mod parameters;
mod parts;
mod promises;
mod records;
mod restart;
mod scenes;
mod searches;
mod strain;
mod tally;
mod trust;
mod twins;
mod unknown_ids;
mod users;
mod writes;

use std::collections::{HashMap, HashSet};

use mcprove_model::{Probe, tested::Tested, trial::Fault};
use mcprove_state::{
    judge::judge,
    map::{Kind, Map, Use},
    store::{Did, Round},
    verdict::{Doubt, Verdict, Violation},
};
use tally::Tally;

use crate::{
    Explorer, Server, Stop,
    server::attempt,
    tracker::Tracker,
    walk::{Plan, Walk},
};

/// Each costs some starts of the server.
const MOST_CONFIRMATIONS: usize = 16;
const MOST_FRESH_STARTS: usize = 5;

struct Walker<'w> {
    tracker: Tracker<'w>,
    tally: Tally,
    /// By kind, the record that no write is aimed at, and that must never change.
    bystanders: HashMap<usize, usize>,
    /// The kinds and uses that have been sent mild text in this walk.
    has_control: HashSet<(usize, usize)>,
    /// Each operation and parameter that refuses text with spaces.
    takes_only_words: HashSet<(String, String)>,
    /// Violations that did not show again from a fresh start: fault, operation and cause.
    unconfirmed: Vec<(Fault, String, &'static str)>,
    /// The operations that were not blamed for a violation, since the map may be wrong about it.
    unsure: HashSet<String>,
    /// A list is full, so that new records cannot be seen in it.
    needs_room: bool,
    fresh_starts: usize,
}

/// A write that has been sent, and whose effect is still to be looked at.
struct Sent {
    round: Round,
    targets: Vec<usize>,
    bystanders: Vec<usize>,
}

impl Explorer {
    /// Surveys the server unless it has a map, and walks it once. `is_shuffled` mixes the agenda.
    pub async fn walk(&mut self, server: &mut dyn Server, is_shuffled: bool) -> Tested {
        let is_new = self.map.is_none();
        // These need no record and few calls, and a survey may take all the time that there is.
        let mut early = Walker::new(Walk::new(self, server, Probe::Story), Map::default());
        early.try_what_refusals_offer().await;
        // A call that worked at last may have left the store in a state that the survey cannot use.
        if early.tracker.walk.steps.iter().any(|it| it.answer.is_real) {
            early.begin_again().await;
        }
        let map = self.survey(server, 3).await;
        let mut walker = Walker::new(Walk::new(self, server, Probe::Story), map);
        // What the survey has left behind would fill the lists.
        if is_new && !walker.tracker.map.kinds.is_empty() {
            walker.begin_again().await;
        }
        walker.try_other_users().await;
        if walker.tracker.walk.explorer.is_only_for_users {
            return walker.tally.tested(&walker.tracker.map);
        }
        for (kind, task) in walker.agenda(is_shuffled) {
            let doubts = walker.unconfirmed.len();
            let mut outcome = walker.work_on(kind, &task).await;
            // What did not show again has cut the task short, and is passed over from now on.
            if outcome == Err(Stop::Interrupted) && walker.unconfirmed.len() > doubts {
                outcome = walker.work_on(kind, &task).await;
            }
            walker.tally.note_task(kind, task.fault(), &outcome);
            if outcome == Err(Stop::NoAnswer) || walker.needs_room {
                walker.begin_again().await;
            }
        }
        walker.tally.tested(&walker.tracker.map)
    }
}

impl Sent {
    fn is_accepted(&self) -> bool {
        self.round.answer.is_real
    }
}

impl<'w> Walker<'w> {
    fn new(walk: Walk<'w>, map: Map) -> Self {
        Self {
            tracker: Tracker::new(walk, map),
            tally: Tally::default(),
            bystanders: HashMap::new(),
            has_control: HashSet::new(),
            takes_only_words: HashSet::new(),
            unconfirmed: Vec::new(),
            unsure: HashSet::new(),
            needs_room: false,
            fresh_starts: 0,
        }
    }

    fn kind(&self, kind: usize) -> &Kind {
        &self.tracker.map.kinds[kind]
    }

    fn used(&self, kind: usize, by: usize) -> Use {
        self.kind(kind).uses[by].clone()
    }

    fn forget(&mut self) {
        self.tracker.forget();
        self.bystanders.clear();
        self.has_control.clear();
    }

    async fn begin_again(&mut self) {
        self.forget();
        let explorer = &self.tracker.walk.explorer;
        if (explorer.is_sandboxed || explorer.data.has_reset)
            && self.fresh_starts < MOST_FRESH_STARTS
            && !self.tracker.walk.is_out_of_time()
        {
            self.fresh_starts += 1;
            // If that fails, the next call does, and says why.
            let _ = self.tracker.walk.server.start_afresh().await;
        }
        self.needs_room = false;
    }

    /// Looks at the targets and at those around them, and then sends the calls at once.
    async fn send(
        &mut self,
        kind: usize,
        by: Option<usize>,
        plans: &[Plan],
        targets: &[usize],
    ) -> Result<Sent, Stop> {
        let mut bystanders = self.around(kind, targets);
        let (store, owners) = (&self.tracker.store, self.tracker.map.parent_of(kind));
        let is_named = |&it: &usize| {
            plans[0].needs.contains(&store.records[it].made_at) && !targets.contains(&it)
        };
        bystanders.extend(owners.and_then(|it| store.live(it).find(is_named)));
        let before = self.tracker.look(targets, &bystanders).await?;
        let steps = self.tracker.walk.send_at_once(plans).await?;
        let answers = steps.iter().map(|&it| &self.tracker.walk.steps[it].answer);
        let answer = answers
            .min_by_key(|it| it.is_real)
            .cloned()
            .unwrap_or_default();
        let round = Round {
            operation: plans[0].operation.clone(),
            sent: self.tracker.walk.steps[steps[0]]
                .sent
                .to_string()
                .to_lowercase(),
            did: Did::Refused,
            after: Vec::new(),
            kind,
            by,
            steps,
            answer,
            before,
        };
        Ok(Sent {
            round,
            targets: targets.to_vec(),
            bystanders,
        })
    }

    /// Looks again, and has the store judge the round.
    async fn settle(&mut self, sent: Sent, did: Did) -> Result<Round, Stop> {
        let Sent {
            round,
            mut targets,
            bystanders,
        } = sent;
        if let Did::Made(records) = &did {
            targets.extend(records);
        }
        let round = Round {
            after: self.tracker.look(&targets, &bystanders).await?,
            did,
            ..round
        };
        let mut verdicts = judge(&self.tracker.map, &self.tracker.store, &round);
        let may_be_full = |all: &[Verdict]| {
            all.iter()
                .any(|it| matches!(it, Verdict::Unknown(_, Doubt::ListMayBeFull)))
        };
        if may_be_full(&verdicts) {
            // A list that takes one more record was not full.
            attempt(self.add_unjudged(round.kind).await)?;
            verdicts = judge(&self.tracker.map, &self.tracker.store, &round);
            self.needs_room = may_be_full(&verdicts) && self.fresh_starts < MOST_FRESH_STARTS;
        }
        self.weigh(Some(round.kind), verdicts).await?;
        self.tally.note_changes(&self.tracker.store, &round);
        Ok(round)
    }

    /// A refusal is judged too, and then ends the task.
    async fn settle_refusal(&mut self, sent: Sent) -> Stop {
        let operation = sent.round.operation.clone();
        // Of several calls at once, some may have worked.
        if sent.round.steps.len() > 1 {
            sent.targets
                .iter()
                .for_each(|&it| self.tracker.store.retire(it));
            return Stop::Refused(operation);
        }
        self.settle(sent, Did::Refused)
            .await
            .err()
            .unwrap_or(Stop::Refused(operation))
    }

    /// Counts the verdicts, and puts the first new violation to a fresh server.
    async fn weigh(&mut self, kind: Option<usize>, verdicts: Vec<Verdict>) -> Result<(), Stop> {
        let mut violations = Vec::new();
        for verdict in verdicts {
            match verdict {
                Verdict::Holds(fault) => self.tally.note_held(kind, fault),
                Verdict::Unknown(fault, doubt) => {
                    self.tally.note_unknown(kind, fault, doubt.reason())
                }
                Verdict::Violated(violation) => violations.push(*violation),
            }
        }
        for violation in violations {
            if self.is_known(kind, &violation) {
                // Whatever else went wrong in this round most likely has the same cause.
                self.tally.note_failed(kind, violation.fault);
                return Ok(());
            }
            match kind.and_then(|it| self.unsure_operation(it, &violation)) {
                Some(title) => {
                    let reason = format!(
                        "{title} answered oddly, but its name does not say that it is about these records"
                    );
                    self.tally.note_unknown(kind, violation.fault, &reason);
                    self.unsure.insert(violation.operation);
                }
                None => self.report(kind, violation).await?,
            }
        }
        Ok(())
    }

    /// What goes wrong in turn goes wrong at once too, and a write that changes other records loses their text.
    fn is_known(&self, kind: Option<usize>, violation: &Violation) -> bool {
        let mut confirmed = self.tracker.walk.explorer.confirmed.iter();
        confirmed.any(|(fault, operation, its_kind, cause)| {
            let is_alike = kind.is_some() && *its_kind == kind && *cause == violation.cause;
            match violation.fault {
                // Each operation needs a check of its own.
                Fault::Users => *fault == Fault::Users && *operation == violation.operation,
                own if own == *fault => is_alike || *operation == violation.operation,
                own => {
                    let is_wrong_alone = *operation == violation.operation
                        && matches!(fault, Fault::Update | Fault::Removal);
                    let harms_others = *cause == "others" && violation.cause == "others";
                    (own == Fault::AtOnce && (is_alike || is_wrong_alone))
                        || (own == Fault::Lost && is_wrong_alone && harms_others)
                }
            }
        })
    }

    async fn report(&mut self, kind: Option<usize>, violation: Violation) -> Result<(), Stop> {
        let key = (
            violation.fault,
            violation.operation.clone(),
            violation.cause,
        );
        let tries = self.unconfirmed.len() + self.tracker.walk.explorer.confirmed.len();
        if self.unconfirmed.contains(&key)
            || tries >= MOST_CONFIRMATIONS
            || !self.tracker.walk.bears_out(&violation)
        {
            self.tally.note_unknown(
                kind,
                key.0,
                "an odd answer could not be shown again in a few calls",
            );
            return Ok(());
        }
        let outcome = self.tracker.walk.confirm(&violation).await;
        self.forget();
        if outcome? {
            self.tally.note_failed(kind, key.0);
            self.tracker
                .walk
                .explorer
                .confirmed
                .push((key.0, key.1, kind, key.2));
            if key.0 == Fault::Breakage {
                self.tracker.walk.server.start_afresh().await?;
            }
        } else {
            self.tally.note_unknown(
                kind,
                key.0,
                "an odd answer did not show again from a fresh start",
            );
            self.unconfirmed.push(key);
        }
        Err(Stop::Interrupted)
    }

    /// Ends a task that can say neither that a property holds nor that it fails.
    fn leave_open(&mut self, kind: usize, fault: Fault, reason: &str) -> Result<(), Stop> {
        self.tally.note_unknown(Some(kind), fault, reason);
        Ok(())
    }

    /// For a property that a task has put to the server by itself.
    async fn expect(&mut self, kind: Option<usize>, violation: Violation) -> Result<(), Stop> {
        let verdict = match self.tracker.walk.bears_out(&violation) {
            true => Verdict::Violated(Box::new(violation)),
            false if self.tracker.walk.is_founded(&violation) => Verdict::Holds(violation.fault),
            false => return Ok(()),
        };
        self.weigh(kind, vec![verdict]).await
    }
}
