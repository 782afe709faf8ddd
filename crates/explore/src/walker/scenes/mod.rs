//! Scenes: laws that hold whatever an operation is for, so that one with no role, or a wrong one, is tested too.
//!
//! A *scene* has one record of each kind that its writes need. A *question* is a reader that is
//! pointed at those, and a *picture* is the answer to every question. Each write is a *turn*, with
//! a picture before and after it. The laws compare pictures, and the store takes no part.

mod at_once;
mod copies;
mod kept;
mod life;
mod renaming;
mod repeats;
mod repertoire;
mod saving;
mod scene;
mod story;
mod totals;
mod traces;

use std::collections::{HashMap, HashSet};

use mcprove_model::trial::Fault;
use mcprove_state::{map::Role, verdict::Violation};

use self::{repertoire::Repertoire, scene::Scene};
use super::Walker;
use crate::{Stop, server::attempt};

/// What all scenes of a walk share.
struct Stage {
    repertoire: Repertoire,
    /// The files in which the server has been seen to keep its data.
    files: Vec<String>,
    /// The operations that a restart has followed.
    restarted_after: HashSet<String>,
    /// Those that have been seen only to take a text out of the views.
    takers: HashSet<String>,
    /// Those that make a copy, each with the value of its call that is the copy's key.
    copiers: HashMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Plot {
    Forwards,
    /// One write may shut others out, as closing a record does.
    Backwards,
    CopiesFirst,
    /// By the removal at this place among them all.
    Removal(usize),
    Totals(usize),
}

impl Walker<'_> {
    pub(super) async fn play_scenes(&mut self) -> Result<(), Stop> {
        if self.tracker.map.kinds.is_empty() {
            return Ok(());
        }
        self.tracker
            .walk
            .server
            .announce("checking what each write changes");
        let mut stage = Stage {
            repertoire: self.repertoire().await?,
            files: Vec::new(),
            restarted_after: HashSet::new(),
            takers: HashSet::new(),
            copiers: HashMap::new(),
        };
        // Lists that earlier tasks have filled would hide the new records.
        self.begin_again().await;
        let plots = [Plot::Forwards, Plot::Backwards, Plot::CopiesFirst];
        let mut removers = stage.repertoire.writes.clone();
        removers.retain(|it| it.kind_with(Role::Remove).is_some());
        let removals = (0..removers.len()).flat_map(|at| [Plot::Removal(at), Plot::Totals(at)]);
        let mut played = Vec::new();
        for plot in plots.into_iter().chain(removals) {
            // A plot that found a fault is played once more, without the operation at fault.
            for _ in 0..2 {
                let mut scene = Scene::default();
                stage.repertoire.drop_operations(|it| self.is_at_fault(it));
                let outcome = match plot {
                    Plot::Removal(at) => {
                        self.remove_from(&mut stage, &mut scene, &removers[at])
                            .await
                    }
                    Plot::Totals(at) => {
                        self.expect_totals_fresh(&mut stage, &mut scene, &removers[at])
                            .await
                    }
                    story => self.tell_story(&mut stage, &mut scene, story).await,
                };
                if outcome == Err(Stop::Interrupted) {
                    played.clear();
                    continue;
                }
                if let Plot::Removal(at) = plot {
                    self.tally.note_task(
                        removers[at].kind_with(Role::Remove),
                        Fault::Removal,
                        &outcome,
                    );
                }
                attempt(outcome)?;
                played.push(scene);
                break;
            }
        }
        if self.may_keep_data() {
            self.expect_saved(&mut played).await?;
        }
        Ok(())
    }

    /// Whether a fault of it that leaves wrong data has been reported. All that follows from that has one cause.
    fn is_at_fault(&self, title: &str) -> bool {
        let leaves_data_right = [Fault::AtOnce, Fault::Altered, Fault::Paging, Fault::Users];
        let mut confirmed = self.tracker.walk.explorer.confirmed.iter();
        confirmed
            .any(|(fault, operation, ..)| operation == title && !leaves_data_right.contains(fault))
    }

    /// Counts for the kind that the blamed operation is known to be about.
    async fn expect_in_scene(&mut self, violation: Violation) -> Result<(), Stop> {
        if self.is_at_fault(&violation.operation) {
            return Ok(());
        }
        let uses_it = |&kind: &usize| {
            let mut uses = self.kind(kind).uses.iter();
            uses.any(|it| it.title() == violation.operation && it.role != Role::Count)
        };
        let kind = (0..self.tracker.map.kinds.len()).find(uses_it);
        self.expect(kind, violation).await
    }
}
