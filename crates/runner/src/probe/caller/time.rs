//! The budget, and the one way of giving some work a share of it.

use std::{
    ops::{Deref, DerefMut},
    time::{Duration, Instant},
};

use mcprove_model::{
    Gate,
    report::{SkipCause, Skipped},
};

use super::Caller;
use crate::probe::Prober;

/// Of the time that is left. No share is more than all of it.
#[derive(Clone, Copy)]
pub enum Share {
    All,
    /// One of this many equal parts.
    OneIn(u32),
    AtMost(Duration),
    Until(Instant),
}

/// A prober that is held to a share of its time until this is dropped.
pub struct Within<'w, 'p> {
    prober: &'w mut Prober<'p>,
    outer: Option<Instant>,
}

impl<'p> Prober<'p> {
    pub fn within(&mut self, share: Share) -> Within<'_, 'p> {
        let (now, outer) = (Instant::now(), self.caller.deadline);
        let end = match share {
            Share::All => None,
            Share::OneIn(parts) => outer.map(|it| now + it.saturating_duration_since(now) / parts),
            Share::AtMost(time) => now.checked_add(time),
            Share::Until(end) => Some(end),
        };
        self.caller.deadline = outer.into_iter().chain(end).min();
        Within {
            prober: self,
            outer,
        }
    }
}

impl<'p> Deref for Within<'_, 'p> {
    type Target = Prober<'p>;

    fn deref(&self) -> &Self::Target {
        self.prober
    }
}

impl DerefMut for Within<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.prober
    }
}

impl Drop for Within<'_, '_> {
    fn drop(&mut self) {
        self.prober.caller.deadline = self.outer;
    }
}

impl Caller<'_> {
    pub fn is_out_of_time(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() > deadline)
    }

    /// Notes that the budget left no time for some of a tool's probes of behaviour, if so.
    pub fn has_no_time_for(&self, subject: &str, probes: &str) -> bool {
        self.has_no_time_in(Gate::Behaviour, subject, probes)
    }

    pub fn has_no_time_in(&self, gate: Gate, subject: &str, probes: &str) -> bool {
        let is_out_of_time = self.is_out_of_time();
        if is_out_of_time {
            let reason = match self.session.connector().was_held_back() {
                true => format!("{probes}, for lack of time after waiting out a rate limit"),
                false => format!("{probes}, for lack of time"),
            };
            let remedy = Some("a larger --budget");
            self.skip_in(
                gate,
                Skipped::new(SkipCause::Limit, subject, &reason, remedy),
            );
        }
        is_out_of_time
    }
}
