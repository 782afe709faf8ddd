//! The walker against generated stores, with no process: it clears each correct one, and finds each
//! planted mutation. `MCPROVE_SEEDS=200 cargo test simulated` tries more of them.

mod store;
mod style;

use futures_util::FutureExt;
use mcprove_explore::{Explorer, Known};
use mcprove_model::{
    ItemKind,
    trial::{Fault, Trial},
};
use store::{Mutation, Store};
use style::Style;

fn seeds(usual: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("MCPROVE_SEEDS")
        .ok()
        .and_then(|it| it.parse().ok());
    0..asked.unwrap_or(usual)
}

fn trials(style: &Style, mutation: Option<Mutation>) -> Vec<Trial> {
    let tools = style.tools();
    let items: Vec<_> = tools.iter().map(|it| (ItemKind::Tool, it, false)).collect();
    let known = Known {
        is_sandboxed: true,
        seed: 1,
        ..Known::default()
    };
    let (mut explorer, mut store) = (
        Explorer::new(&items, &known),
        Store::new(style.clone(), mutation),
    );
    let work = async {
        explorer.reach(&mut store, false).await;
        explorer.walk(&mut store, false).await
    };
    let tested = work.now_or_never().expect("nothing in a simulation waits");
    assert_eq!(tested.kinds.len(), 1, "{style:?}: {tested:?}");
    store.trials.into_inner().expect("no panic")
}

#[test]
fn a_correct_store_is_cleared() {
    for seed in seeds(12) {
        let style = Style::of(seed);
        let stories: Vec<String> = trials(&style, None)
            .into_iter()
            .map(|it| it.story)
            .collect();
        assert!(stories.is_empty(), "seed {seed}, {style:?}: {stories:#?}");
    }
}

#[test]
fn each_mutation_is_found_and_called_what_it_is() {
    use Mutation::*;
    let expected = [
        (UpdateIgnoresTitle, Fault::Update),
        (UpdateDropsBody, Fault::Update),
        (UpdateIgnoresZero, Fault::Update),
        (UpdateHasNoWhere, Fault::Update),
        (ListIsStale, Fault::Views),
        (SearchIsStale, Fault::Views),
        (SearchKeepsRemoved, Fault::Removal),
        (RemoveTakesNext, Fault::Removal),
        (UnknownIdRemovesLast, Fault::Removal),
        (BareIsNotListed, Fault::Lost),
        (UpdateIsNotSaved, Fault::Lost),
        (QuotesAreDoubled, Fault::Altered),
        (PagesSkip, Fault::Paging),
        (LimitIsIgnored, Fault::Paging),
        (FilterIsIgnored, Fault::Paging),
        (FilterSticks, Fault::Paging),
        (RefusalWrites, Fault::Refusal),
        (WritesCollide, Fault::AtOnce),
    ];
    let mut missed = Vec::new();
    for (round, (nth, (mutation, fault))) in
        seeds(1).flat_map(|it| expected.into_iter().enumerate().map(move |own| (it, own)))
    {
        let seed = 1_000 + round * 100 + nth as u64;
        // No server both states that it replaces the whole record and is wrong to do so.
        let style = Style {
            replaces_whole: false,
            is_saved: true,
            ..Style::of(seed)
        };
        let found = trials(&style, Some(mutation));
        if found.iter().all(|it| it.fault != fault) {
            let stories: Vec<&String> = found.iter().map(|it| &it.story).collect();
            missed.push(format!(
                "{mutation:?} with seed {seed}, {style:?}: {stories:?}"
            ));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}
