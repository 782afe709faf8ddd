//! The review database. Rows are only ever added, so the audit trail is the data itself.

use std::{
    collections::BTreeSet,
    path::Path,
    time::{Duration, SystemTime},
};

use mcprove_base::text;
use mcprove_model::{
    Gate, Report, Severity,
    judgement::{Review, Standing},
    report::SkipCause,
};
use mcprove_runner::recheck;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior::Immediate, params};

pub const FILE_NAME: &str = "reviews.db";

/// Each takes the database from the version of its place to the next. Add to the end, and change none.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE reviews (id INTEGER PRIMARY KEY, server TEXT NOT NULL, contract_hash TEXT NOT NULL, UNIQUE (server, contract_hash));
    CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        review INTEGER NOT NULL REFERENCES reviews,
        at TEXT NOT NULL,
        actor TEXT NOT NULL,
        action TEXT NOT NULL CHECK (action IN ('submitted', 'approved', 'rejected', 'escalated')),
        comment TEXT NOT NULL,
        report TEXT
    );
    CREATE INDEX events_by_review ON events (review, id);
    CREATE TRIGGER events_stay BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
    CREATE TRIGGER events_last BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
    CREATE TRIGGER reviews_stay BEFORE UPDATE ON reviews BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
    CREATE TRIGGER reviews_last BEFORE DELETE ON reviews BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
    -- REPLACE deletes without firing the triggers above.
    CREATE TRIGGER events_once BEFORE INSERT ON events WHEN EXISTS (SELECT 1 FROM events WHERE id = NEW.id)
        BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
    CREATE TRIGGER reviews_once BEFORE INSERT ON reviews
        WHEN EXISTS (SELECT 1 FROM reviews WHERE id = NEW.id OR (server = NEW.server AND contract_hash = NEW.contract_hash))
        BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
"];

/// Stands as the reviewer of an automatic approval. No person may use it.
pub const AUTOMATIC: &str = "mcprove";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the review database failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("{0}")]
    Unusable(String),
    /// The report cannot be reviewed.
    #[error("{0}")]
    Unfit(&'static str),
    #[error("there is no such review")]
    NotFound,
    #[error("this review has changed since the page was opened")]
    Outdated,
}

type Result<T> = std::result::Result<T, Error>;

pub struct Store(Connection);

/// One surface of one server, as it stands.
pub struct Entry {
    pub review: Review,
    pub server: String,
    /// Of the latest run.
    pub submitted_at: String,
    pub summary: String,
    /// The latest event. A decision must name it, to show that its maker saw all there is.
    pub version: i64,
    /// It stands approved, and a run since then has an error that the approver did not see.
    pub has_new_error: bool,
}

pub struct Event {
    pub id: i64,
    pub review: i64,
    pub server: String,
    pub at: String,
    pub actor: String,
    pub action: String,
    pub comment: String,
}

const ENTRIES: &str = "
    SELECT reviews.id, server, contract_hash, decision.action, decision.actor, decision.comment, run.at, run.comment,
        (SELECT max(id) FROM events WHERE review = reviews.id)
    FROM reviews
    JOIN events run ON run.id = (SELECT max(id) FROM events WHERE review = reviews.id AND action = 'submitted')
    LEFT JOIN events decision ON decision.id = (SELECT max(id) FROM events WHERE review = reviews.id AND action <> 'submitted')";

fn entry_of(row: &Row) -> rusqlite::Result<Entry> {
    let action: Option<String> = row.get(3)?;
    let status = Standing::ALL
        .into_iter()
        .find(|it| Some(it.as_str()) == action.as_deref())
        .unwrap_or(Standing::Pending);
    let review = Review {
        id: row.get(0)?,
        status,
        contract_hash: row.get(2)?,
        reviewer: row.get(4)?,
        comment: row.get(5)?,
    };
    Ok(Entry {
        review,
        server: row.get(1)?,
        submitted_at: row.get(6)?,
        summary: row.get(7)?,
        version: row.get(8)?,
        has_new_error: false,
    })
}

fn entry(db: &Connection, id: i64) -> Result<Entry> {
    let found = db.query_row(&format!("{ENTRIES} WHERE reviews.id = ?"), [id], entry_of);
    with_later_errors(db, found.optional()?.ok_or(Error::NotFound)?)
}

fn with_later_errors(db: &Connection, mut entry: Entry) -> Result<Entry> {
    let id = entry.review.id;
    let approval = latest_decision(db, id)?.filter(|it| *it < entry.version);
    if let (Standing::Approved, Some(approval)) = (entry.review.status, approval) {
        let both = latest_report(db, id)?.zip(report_before(db, id, approval)?);
        entry.has_new_error = both.is_some_and(|(now, then)| has_new_error(&now, &then));
    }
    Ok(entry)
}

/// The number of its event.
fn latest_decision(db: &Connection, id: i64) -> Result<Option<i64>> {
    let query = "SELECT max(id) FROM events WHERE review = ? AND action <> 'submitted'";
    Ok(db.query_row(query, [id], |row| row.get(0))?)
}

fn latest_report(db: &Connection, id: i64) -> Result<Option<Report>> {
    report_before(db, id, i64::MAX)
}

fn report_before(db: &Connection, id: i64, event: i64) -> Result<Option<Report>> {
    let query = "SELECT report FROM events WHERE review = ? AND id < ? AND action = 'submitted' ORDER BY id DESC LIMIT 1";
    let stored: Option<String> = db
        .query_row(query, [id, event], |row| row.get(0))
        .optional()?;
    let read = |stored: String| {
        mcprove_runner::baseline::from_value(
            mcprove_base::json::try_parse(&stored).unwrap_or_default(),
        )
    };
    stored.map(read).transpose().map_err(Error::Unusable)
}

fn append(
    db: &Connection,
    review: i64,
    actor: &str,
    action: &str,
    comment: &str,
    report: Option<&Report>,
) -> Result<()> {
    let at = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let report = report.map(|report| serde_json::json!(report).to_string());
    let statement =
        "INSERT INTO events (review, at, actor, action, comment, report) VALUES (?, ?, ?, ?, ?, ?)";
    Ok(db
        .execute(
            statement,
            params![review, at, actor, action, comment, report],
        )
        .map(drop)?)
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let unusable = |why: &dyn std::fmt::Display| {
            Error::Unusable(format!("cannot use {}: {why}", path.display()))
        };
        std::fs::create_dir_all(folder).map_err(|error| unusable(&error))?;
        let mut store = Self(Connection::open(&path).map_err(|error| unusable(&error))?);
        match store.migrate().map_err(|error| unusable(&error))? {
            version if version > MIGRATIONS.len() => Err(unusable(&format!(
                "review database format {version} is newer than this mcprove reads ({})",
                MIGRATIONS.len()
            ))),
            _ => Ok(store),
        }
    }

    /// Gives the version that it found.
    fn migrate(&mut self) -> rusqlite::Result<usize> {
        self.0.busy_timeout(Duration::from_secs(30))?;
        // A decision is acknowledged only once it is on the disk.
        self.0.pragma_update(None, "synchronous", "EXTRA")?;
        let version = |db: &Connection| {
            db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
                .map(|it| it as usize)
        };
        if version(&self.0)? < MIGRATIONS.len() {
            let change = self.0.transaction_with_behavior(Immediate)?;
            for (place, migration) in MIGRATIONS.iter().enumerate().skip(version(&change)?) {
                change.execute_batch(migration)?;
                change.pragma_update(None, "user_version", place as u32 + 1)?;
            }
            change.commit()?;
        }
        version(&self.0)
    }

    /// Queues a run, unless the same surface is there with the same evidence or more.
    pub fn submit(
        &mut self,
        report: &Report,
        actor: &str,
        auto_approve: Option<f64>,
    ) -> Result<Review> {
        let is_whole = report.surface.is_some() && !report.partial;
        let (true, Some(hash), Some(server)) =
            (is_whole, &report.surface_hash, report.servers.first())
        else {
            return Err(Error::Unfit(
                "only a whole report of `mcprove check` on a server can be reviewed, as only that holds its surface",
            ));
        };
        let key = params![server.name, hash];
        let change = self.0.transaction_with_behavior(Immediate)?;
        let known = change.query_row(
            "SELECT id FROM reviews WHERE server = ? AND contract_hash = ?",
            key,
            |row| row.get(0),
        );
        let add = || {
            change.query_row(
                "INSERT INTO reviews (server, contract_hash) VALUES (?, ?) RETURNING id",
                key,
                |row| row.get(0),
            )
        };
        let id = known.optional()?.map_or_else(add, Ok)?;
        let known = latest_report(&change, id)?;
        let is_as_wide = (known.iter()).all(|it| gates_run(report).is_superset(&gates_run(it)));
        let whole = known
            .as_ref()
            .map(|known| recheck::with_unchecked(report, known));
        let report = whole.as_ref().unwrap_or(report);
        // A run of gate 5 alone must not push aside the evidence of a full one.
        let tells_more =
            |known| (is_as_wide && differs(report, known)) || has_new_error(report, known);
        if known.as_ref().is_none_or(tells_more) {
            let is_rejected =
                known.is_some() && entry(&change, id)?.review.status == Standing::Rejected;
            let mended = known
                .iter()
                .filter(|known| is_rejected && !has_new_error(report, known))
                .map(|known| faults(known).difference(&faults(report)).count())
                .sum();
            append(
                &change,
                id,
                actor,
                "submitted",
                &summary(report),
                Some(report),
            )?;
            if mended > 0 {
                let why = format!(
                    "A run since the rejection has {} fewer.",
                    text::count(mended, "finding")
                );
                append(&change, id, AUTOMATIC, "escalated", &why, None)?;
            }
        }
        // No score overrules a person, and none is judged on less evidence than is on file.
        if let Some(least) = auto_approve
            && entry(&change, id)?.review.status == Standing::Pending
            && let Some(reason) =
                latest_report(&change, id)?.and_then(|on_file| earns_approval(&on_file, least))
        {
            append(&change, id, AUTOMATIC, "approved", &reason, None)?;
        }
        let review = entry(&change, id)?.review;
        change.commit()?;
        Ok(review)
    }

    pub fn decide(
        &mut self,
        id: i64,
        version: i64,
        status: Standing,
        reviewer: &str,
        comment: &str,
    ) -> Result<()> {
        let change = self.0.transaction_with_behavior(Immediate)?;
        if entry(&change, id)?.version != version {
            return Err(Error::Outdated);
        }
        append(&change, id, reviewer, status.as_str(), comment, None)?;
        Ok(change.commit()?)
    }

    /// Whether just this decision is the latest thing that happened to a review.
    pub fn was_last(
        &self,
        id: i64,
        status: Standing,
        reviewer: &str,
        comment: &str,
    ) -> Result<bool> {
        let latest = self.events(Some(id), i64::MAX, 1)?;
        Ok(latest.iter().any(|it| {
            (&*it.action, &*it.actor, &*it.comment) == (status.as_str(), reviewer, comment)
        }))
    }

    /// Newest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut query = self.0.prepare(&format!("{ENTRIES} ORDER BY run.id DESC"))?;
        let all = query.query_map([], entry_of)?;
        all.map(|entry| with_later_errors(&self.0, entry?))
            .collect()
    }

    /// The entry comes first, so that a run which arrives in between makes a decision outdated, and not blind.
    pub fn review(&self, id: i64) -> Result<(Entry, Report)> {
        Ok((
            entry(&self.0, id)?,
            latest_report(&self.0, id)?.ok_or(Error::NotFound)?,
        ))
    }

    /// The other surface of the same server that was approved last, and still is.
    pub fn last_approved(&self, beside: &Entry) -> Result<Option<(Entry, Report)>> {
        let query = format!(
            "{ENTRIES} WHERE server = ? AND reviews.id <> ? AND decision.action = 'approved' AND decision.id < ? ORDER BY decision.id DESC"
        );
        // What is decided is compared with what was approved before it, and not with its successors.
        let decision = latest_decision(&self.0, beside.review.id)?;
        let before = decision
            .filter(|_| !beside.review.status.is_open())
            .unwrap_or(i64::MAX);
        let found = self
            .0
            .query_row(
                &query,
                params![beside.server, beside.review.id, before],
                entry_of,
            )
            .optional()?;
        found.map(|entry| self.review(entry.review.id)).transpose()
    }

    /// Newest first, from before the event `before`.
    pub fn events(&self, review: Option<i64>, before: i64, most: u32) -> Result<Vec<Event>> {
        let query = "SELECT events.id, review, server, at, actor, action, comment FROM events JOIN reviews ON reviews.id = review
            WHERE (?1 IS NULL OR review = ?1) AND events.id < ?2 ORDER BY events.id DESC LIMIT ?3";
        let event = |row: &Row| {
            let (id, review, server, at) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Event {
                id,
                review,
                server,
                at,
                actor: row.get(4)?,
                action: row.get(5)?,
                comment: row.get(6)?,
            })
        };
        Ok(self
            .0
            .prepare(query)?
            .query_map(params![review, before, most], event)?
            .collect::<rusqlite::Result<_>>()?)
    }
}

fn gates_run(report: &Report) -> BTreeSet<Gate> {
    report
        .gates
        .iter()
        .filter(|gate| gate.has_judged() && gate.number != Gate::Review)
        .map(|gate| gate.number)
        .collect()
}

/// "0 errors" would mislead where nothing looked for any.
pub fn summary(report: &Report) -> String {
    if gates_run(report).is_empty() {
        "no other gate ran".into()
    } else {
        mcprove_report::summary::counts(report)
    }
}

fn faults(report: &Report) -> BTreeSet<(String, Severity)> {
    let serious = report
        .findings
        .iter()
        .flat_map(mcprove_model::Finding::each)
        .filter(|it| it.severity > Severity::Info);
    serious
        .map(|it| (it.fingerprint.clone(), it.severity))
        .collect()
}

fn has_new_error(new: &Report, known: &Report) -> bool {
    faults(new)
        .difference(&faults(known))
        .any(|(_, severity)| *severity == Severity::Error)
}

fn differs(new: &Report, known: &Report) -> bool {
    let score = |report: &Report| {
        report
            .judgement
            .as_ref()
            .map(|judgement| (judgement.score, judgement.unanswered))
    };
    gates_run(new) != gates_run(known)
        || faults(new) != faults(known)
        || score(new) != score(known)
        || (is_thorough(new) && !is_thorough(known))
}

/// Whether a run got to all that it could have.
fn is_thorough(report: &Report) -> bool {
    let left_tools_out = (report.skipped.iter()).any(|it| it.cause == SkipCause::LeftOut);
    !left_tools_out && !report.was_cut_short() && !report.has_no_real_answer()
}

/// "No errors" means something only if the gates that find them have run.
fn earns_approval(report: &Report, least: f64) -> Option<String> {
    let judgement = report
        .judgement
        .as_ref()
        .filter(|judgement| judgement.unanswered == 0)?;
    let score = judgement.score.filter(|score| *score >= least)?;
    // Text that steers a model is only a warning, and may be what earned the score.
    let is_suspect = report
        .findings_of(Severity::Warning)
        .any(|finding| finding.gate == Gate::Security);
    let is_clean = report.findings_of(Severity::Error).next().is_none()
        && !is_suspect
        && is_thorough(report)
        && gates_run(report).is_superset(&[Gate::Protocol, Gate::Security, Gate::Behaviour].into());
    is_clean.then(|| {
        format!(
            "No errors, and {} scored it {score}, at or over {least}.",
            text::clip(&judgement.model, 100)
        )
    })
}
