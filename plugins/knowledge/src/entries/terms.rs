//! The words by which a text is indexed and searched. They are letters and digits alone, so none is query syntax.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

static COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after all also an and any are as at be because been before but by can could did do does for from had \
     has have how i if in into is it its me my of on or our out please s should so some t than that the their them \
     then there these they this those to too up us was we were what when where which while who why will with would \
     you your"
        .split_whitespace()
        .collect()
});

/// Chinese, Japanese and Thai put no spaces between words, and Korean none before endings.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// In lower case and in order, without the commonest English words. `parseDate` also gives `parse` and `date`,
/// and a script without spaces gives overlapping pairs of characters.
pub(crate) fn of(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        let word: Vec<char> = word.chars().collect();
        for run in word.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            let parts: Vec<&[char]> = match is_unspaced(run[0]) {
                true => run.windows(run.len().min(2)).collect(),
                false => {
                    let humps: Vec<_> =
                        run.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase())).collect();
                    (humps.len() > 1).then_some(run).into_iter().chain(humps).collect()
                }
            };
            terms.extend(parts.into_iter().map(|part| part.iter().collect::<String>().to_lowercase()));
        }
    }
    terms.retain(|term| !COMMON.contains(term.as_str()));
    terms
}

/// The share of their terms that two texts have in common, from 0 to 1. Texts that differ in a number or a
/// negation have nothing in common, however alike they look.
pub(crate) fn likeness(one: &str, other: &str) -> f64 {
    let set = |text: &str| of(&text.replace("n't", " not")).into_iter().collect::<BTreeSet<_>>();
    let left = set(one);
    let right = set(other);
    let is_decisive = |term: &String| {
        ["no", "not", "never", "cannot", "without"].contains(&term.as_str())
            || term.contains(char::is_numeric)
    };
    match left.union(&right).count() {
        0 => f64::from(one == other),
        _ if left.symmetric_difference(&right).any(is_decisive) => 0.0,
        all => left.intersection(&right).count() as f64 / all as f64,
    }
}
