//! The one shrinker: the simplest version of a failing thing that still fails.

use futures_util::future::BoxFuture;

pub trait Shrinkable: Send {
    type Item: Send + Sync;

    /// Simpler versions, the boldest first.
    fn simpler(&self, item: &Self::Item) -> Vec<Self::Item>;

    fn has_time(&self) -> bool;

    fn still_fails<'f>(&'f mut self, item: &'f Self::Item) -> BoxFuture<'f, bool>;
}

pub async fn shrunk<S: Shrinkable>(subject: &mut S, mut best: S::Item) -> S::Item {
    'simpler: loop {
        for candidate in subject.simpler(&best) {
            if !subject.has_time() {
                break;
            }
            if subject.still_fails(&candidate).await {
                best = candidate;
                continue 'simpler;
            }
        }
        return best;
    }
}
