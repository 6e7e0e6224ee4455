//! Which versions of a toolchain will do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A set of versions, written as npm, Python, Poetry or Bundler would write it.
///
/// A bare `22` or `3.12` is a prefix. `*` is any version. It is stored and shown as the text that it was read from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Requirement {
    text: String,
    /// A version fits if it is within every bound of any one alternative.
    alternatives: Vec<Vec<Bound>>,
}

/// Text that is no version requirement.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a version. Write one such as \"22\", \"3.12\" or \">=1.80\", or \"*\" for any")]
pub struct BadRequirement(String);

type Numbers = Vec<u32>;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Bound {
    Prefix(Numbers),
    NotPrefix(Numbers),
    AtLeast(Numbers),
    Below(Numbers),
}

const LONGEST: usize = 400;
const OPERATORS: [&str; 12] = ["===", "==", ">=", "<=", "!=", "~=", "~>", ">", "<", "=", "^", "~"];

impl Requirement {
    /// Any version at all.
    pub fn any() -> Self {
        Self { text: "*".into(), alternatives: vec![Vec::new()] }
    }

    /// Whether every version fits.
    pub fn is_any(&self) -> bool {
        self.alternatives.iter().any(Vec::is_empty)
    }

    /// Whether a version such as `22.11.0`, `v22.11.0` or `3.13.0rc1` fits. What follows the numbers is ignored.
    pub fn fits(&self, version: &str) -> bool {
        let Some(version) = numbers(version.trim()) else { return self.is_any() };
        self.alternatives.iter().any(|bounds| bounds.iter().all(|bound| bound.admits(&version)))
    }

    /// The one version that is meant, such as `9.15.0` or `4.0.0-rc.1`, if all three of its numbers are given.
    pub fn pinned(&self) -> Option<&str> {
        let [bounds] = self.alternatives.as_slice() else { return None };
        let is_whole = matches!(bounds.as_slice(), [Bound::Prefix(prefix)] if prefix.len() >= 3);
        is_whole.then(|| self.text.trim_start_matches(['=', 'v', ' ']))
    }

    /// The version part of a conda match spec: `22.*`, `>=3.10,<4`, `20.*|>=22` or `*`.
    pub fn conda_spec(&self) -> String {
        self.write("|", ",", |bound| match bound {
            Bound::Prefix(prefix) => format!("{}.*", dotted(prefix)),
            Bound::NotPrefix(prefix) => format!("!={}.*", dotted(prefix)),
            Bound::AtLeast(least) => format!(">={}", dotted(least)),
            Bound::Below(limit) => format!("<{}", dotted(limit)),
        })
    }

    /// The same as a range for npm, which cannot leave single versions out.
    pub fn npm_range(&self) -> String {
        if let Some(version) = self.pinned() {
            return version.to_owned();
        }
        self.write(" || ", " ", |bound| match bound {
            Bound::Prefix(prefix) => dotted(prefix),
            Bound::NotPrefix(_) => "*".into(),
            Bound::AtLeast(least) => format!(">={}", dotted(least)),
            Bound::Below(limit) => format!("<{}", dotted(limit)),
        })
    }

    /// What follows a package's name for pip: `==1.8.*`, `>=2,<3` or nothing. pip takes only the last alternative.
    pub fn pip_spec(&self) -> String {
        let bounds = self.alternatives.last().into_iter().flatten().map(|bound| match bound {
            Bound::Prefix(prefix) => format!("=={}.*", dotted(prefix)),
            Bound::NotPrefix(prefix) => format!("!={}.*", dotted(prefix)),
            Bound::AtLeast(least) => format!(">={}", dotted(least)),
            Bound::Below(limit) => format!("<{}", dotted(limit)),
        });
        bounds.collect::<Vec<_>>().join(",")
    }

    /// The versions that fit both, in the fewest words, or `None` if there are none.
    pub(crate) fn intersect(&self, other: &Self) -> Option<Self> {
        let mut spans = Vec::new();
        for ours in &self.alternatives {
            for theirs in &other.alternatives {
                spans.extend(
                    ours.iter().chain(theirs).fold(vec![Span::ALL], |spans, bound| bound.cut(&spans)),
                );
            }
        }
        spans.sort_by_key(|span| padded(&span.least));
        let mut merged: Vec<Span> = Vec::new();
        for span in spans {
            match merged.last_mut() {
                Some(last) if padded(&span.least) <= last.end() => {
                    if span.end() > last.end() {
                        last.limit = span.limit;
                    }
                }
                _ => merged.push(span),
            }
        }
        merged.iter().map(Span::to_string).collect::<Vec<_>>().join(" || ").parse().ok()
    }

    fn write(&self, or: &str, and: &str, word: impl Fn(&Bound) -> String) -> String {
        if self.is_any() {
            return "*".into();
        }
        let all = |bounds: &Vec<Bound>| bounds.iter().map(&word).collect::<Vec<_>>().join(and);
        self.alternatives.iter().map(all).collect::<Vec<_>>().join(or)
    }
}

/// The versions from `least` up to but not including `limit`.
struct Span {
    least: Numbers,
    limit: Option<Numbers>,
}

impl Span {
    const ALL: Self = Self { least: Vec::new(), limit: None };

    fn end(&self) -> [u32; 4] {
        self.limit.as_deref().map_or([u32::MAX; 4], padded)
    }

    fn overlap(&self, other: &Self) -> Option<Self> {
        let later = if padded(&self.least) >= padded(&other.least) { self } else { other };
        let earlier = if self.end() <= other.end() { self } else { other };
        let overlap = Self { least: later.least.clone(), limit: earlier.limit.clone() };
        (padded(&overlap.least) < overlap.end()).then_some(overlap)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let least = dotted(&self.least);
        match &self.limit {
            None if least.is_empty() => write!(formatter, "*"),
            None => write!(formatter, ">={least}"),
            Some(limit) if least.is_empty() => write!(formatter, "<{}", dotted(limit)),
            Some(limit) if *limit == after(&self.least, self.least.len()) => write!(formatter, "{least}"),
            Some(limit) => write!(formatter, ">={least} <{}", dotted(limit)),
        }
    }
}

fn padded(version: &[u32]) -> [u32; 4] {
    std::array::from_fn(|place| version.get(place).copied().unwrap_or(0))
}

impl Bound {
    /// The parts of `spans` that are within this bound.
    fn cut(&self, spans: &[Span]) -> Vec<Span> {
        let from = |least: Numbers| Span { least, limit: None };
        let below = |limit: &Numbers| Span { least: Vec::new(), limit: Some(limit.clone()) };
        let own = match self {
            Self::Prefix(prefix) => {
                vec![Span { least: prefix.clone(), limit: Some(after(prefix, prefix.len())) }]
            }
            Self::NotPrefix(prefix) => vec![below(prefix), from(after(prefix, prefix.len()))],
            Self::AtLeast(least) => vec![from(least.clone())],
            Self::Below(limit) => vec![below(limit)],
        };
        spans.iter().flat_map(|span| own.iter().filter_map(|part| span.overlap(part))).collect()
    }

    fn admits(&self, version: &[u32]) -> bool {
        // Missing numbers count as zeros.
        let cut_to = |bound: &Numbers| -> Numbers {
            (0..bound.len()).map(|place| version.get(place).copied().unwrap_or(0)).collect()
        };
        match self {
            Self::Prefix(prefix) => cut_to(prefix) == *prefix,
            Self::NotPrefix(prefix) => cut_to(prefix) != *prefix,
            Self::AtLeast(least) => cut_to(least) >= *least,
            Self::Below(limit) => cut_to(limit) < *limit,
        }
    }
}

/// The numbers that a version starts with.
pub(crate) fn numbers(version: &str) -> Option<Numbers> {
    let version = version.strip_prefix('v').unwrap_or(version);
    let digits = version.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
    digits.trim_end_matches('.').split('.').map(|number| number.parse().ok()).collect()
}

pub(crate) fn dotted(numbers: &[u32]) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
}

/// The first version that does not share the first `kept` numbers.
fn after(version: &[u32], kept: usize) -> Numbers {
    let mut next: Numbers = version.iter().copied().take(kept.max(1)).collect();
    if let Some(last) = next.last_mut() {
        *last = last.saturating_add(1);
    }
    next
}

fn bounds(operator: &str, word: &str) -> Option<Vec<Bound>> {
    if ["*", "x", "X"].contains(&word) {
        return Some(Vec::new());
    }
    if !word.chars().all(|letter| letter.is_ascii_alphanumeric() || ".*-+".contains(letter)) {
        return None;
    }
    let version = numbers(word)?;
    let up_to = |kept| vec![Bound::AtLeast(version.clone()), Bound::Below(after(&version, kept))];
    Some(match operator {
        ">=" => vec![Bound::AtLeast(version)],
        ">" => vec![Bound::AtLeast(after(&version, version.len()))],
        "<=" => vec![Bound::Below(after(&version, version.len()))],
        "<" => vec![Bound::Below(version)],
        "!=" => vec![Bound::NotPrefix(version)],
        "^" => up_to(version.iter().position(|number| *number > 0).map_or(version.len(), |place| place + 1)),
        "~" => up_to(2),
        "~=" | "~>" => up_to(version.len() - 1),
        _ => vec![Bound::Prefix(version)],
    })
}

fn alternative(text: &str) -> Option<Vec<Bound>> {
    if let Some((least, most)) = text.split_once(" - ") {
        return Some([bounds(">=", least.trim())?, bounds("<=", most.trim())?].concat());
    }
    let mut all = Vec::new();
    let mut rest = text.trim();
    loop {
        let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator)).unwrap_or("");
        rest = rest[operator.len()..].trim_start();
        let (word, tail) = rest.split_at(rest.find([' ', ',', '<', '>']).unwrap_or(rest.len()));
        all.extend(bounds(operator, word)?);
        rest = tail.trim_start_matches([' ', ',']);
        if rest.is_empty() {
            return Some(all);
        }
    }
}

impl FromStr for Requirement {
    type Err = BadRequirement;

    fn from_str(text: &str) -> Result<Self, BadRequirement> {
        let alternatives: Option<_> = text.replace("||", "|").split('|').map(alternative).collect();
        let alternatives = alternatives.filter(|_| text.len() <= LONGEST);
        let alternatives = alternatives.ok_or_else(|| BadRequirement(text.to_owned()))?;
        Ok(Self { text: text.trim().to_owned(), alternatives })
    }
}

impl TryFrom<String> for Requirement {
    type Error = BadRequirement;

    fn try_from(text: String) -> Result<Self, BadRequirement> {
        text.parse()
    }
}

impl From<Requirement> for String {
    fn from(requirement: Requirement) -> Self {
        requirement.text
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
