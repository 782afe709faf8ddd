//! Habits: what a correct server may do that would otherwise look like a fault.
//!
//! A description can only excuse. The exceptions are a few plain promises, which are marked.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Habit {
    /// A field that is left out is emptied.
    ReplacesWhole,
    /// It may take the place of a record with the same key.
    Overwrites,
    /// It changes a record's key, and may then take the place of another.
    ReplacesOthers,
    /// It changes text before storing it, by more than trimming it or changing its case.
    RewritesText,
    CutsText,
    /// It changes other fields than those that it is sent.
    ChangesOthers,
    /// It takes an id that nothing has without complaint.
    IgnoresUnknown,
    /// A part of a key will do for the whole.
    MatchesPart,
    /// Punctuation in its query has a meaning.
    QuerySyntax,
    /// It shows what was, and not only what is.
    KeepsHistory,
    ShowsRemoved,
    /// It leaves a removed record's parts alone, or refuses while there are any.
    KeepsParts,
    /// It reaches the records of other users on purpose.
    Shares,
    /// A promise: its query may be in any case.
    IgnoresCase,
    /// Seen, never read: it lists every record, and no chosen few.
    ListsAll,
    /// Seen, never read: it takes a key that the server derives from a field.
    DerivedKey,
    /// Seen, never read: a new text gives the record another such key.
    ChangesKey,
    /// Seen, never read: it answers otherwise each time.
    Varies,
}

const WORDING: [(Habit, &str); 14] = [
    (
        Habit::Shares,
        r"\b(any|every) ?(one|body)('s|s)?\b( [^e]| e[^l]|[^ ]|$)|\b(any|all|every) (\w+ )?(user|member|account|tenant|author|owner|colleague)|\bwho ?ever\b|\bpublic|\bshared (by|among|across|between)\b|\b(whole|entire) (team|workspace|organi|company)|\bteam('s|mate|.wide)",
    ),
    (
        Habit::IgnoresCase,
        r"case.insensitiv|(any|ignor\w+|regardless of) (letter )?case",
    ),
    (
        Habit::ReplacesOthers,
        r"overwrit|merge|replac\w+ (an|any|the) (existing|other)",
    ),
    (
        Habit::ReplacesWhole,
        r"(full\w*|whole|entire\w*|complete\w*)\W+(\w+\W+){0,2}(replac|overwrit)|(replac|overwrit)\w*\W+(\w+\W+){0,2}(whole|entire|all)\b|(left out|leav\w+ \w+ out|omit\w*|not (given|sent|provided|supplied)|missing)\W+(\w+\W+){0,4}(empt|clear|reset|default|remov|lost)",
    ),
    (
        Habit::Overwrites,
        r"(already|exists?)\b[^.;]*\b(add|increas|increment|combin|rais)|overwrit|replac|upsert|merge|updat|in place|\b(set|put|write|save|store)s?\b",
    ),
    (
        Habit::RewritesText,
        r"saniti[sz]|normali[sz]|stripp|collaps|escap|comma.separated|separated by|pars(ed|es)\b|render|convert",
    ),
    (
        Habit::CutsText,
        r"truncat|\bcut\b|shorten|preview|excerpt|snippet|\b[0-9][0-9,]+ (char|byte)",
    ),
    (
        Habit::ChangesOthers,
        r"\b(reset|clear|revert|remov|empt|wipe|anonymi|redact|un(set|assign|link))|back to",
    ),
    (
        Habit::IgnoresUnknown,
        r"not an error|no error|idempotent|\bif (it|they|any|one|present|there)\b|ignor|silently|no-?op|nothing|skip",
    ),
    (
        Habit::MatchesPart,
        r"prefix|partial|abbreviat|fuzzy|substring|part of|short|closest",
    ),
    (
        Habit::QuerySyntax,
        r"regex|regular expr|pattern|glob|wildcard|syntax|operator|fts|\bsql|boolean|comma|separated|fuzzy|semantic",
    ),
    (
        Habit::KeepsHistory,
        r"history|audit|\blog\b|\bever\b|all.time",
    ),
    (
        Habit::ShowsRemoved,
        r"includ\w+\W+(\w+\W+){0,2}(deleted|removed|archived|trash)|\beven\W+(\w+\W+){0,3}(deleted|removed)",
    ),
    (
        Habit::KeepsParts,
        r"\b(kept|keeps?|remains?|stays?|refus\w+|fails?|not|no|cannot|only|unless|mov\w+|un\w+ed|leaves?|left)\b",
    ),
];

/// The habits that a description owns up to.
pub fn described(text: &str) -> BTreeSet<Habit> {
    static ALL: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = WORDING.map(|(_, pattern)| pattern);
        let set = RegexSetBuilder::new(patterns).unicode(false).build();
        set.expect("valid patterns")
    });
    let matched = ALL.matches(text.to_lowercase().as_bytes());
    matched.into_iter().map(|at| WORDING[at].0).collect()
}
