//! Tokens and money, added up.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;
use threadwright_host::rusqlite::{self, Row};
use threadwright_worker::agent::{Money, Spend};

/// The columns that hold a total, in the order of [`Total::values`].
pub(crate) const COLUMNS: [&str; 9] =
    ["calls", "input", "cached", "cache_write", "output", "cost", "unpriced", "estimated", "weighed"];
/// What a call counts as when nothing at all is known of its size.
const UNMEASURED_CALL: u64 = 50_000;
/// Far above any real call, and low enough that no sum overflows.
const MOST_IN_A_CALL: u64 = 1 << 44;

/// Tokens and money. It displays as a few words, and serializes for scripts.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Total {
    /// How many model calls were made.
    pub calls: u64,
    /// All input tokens, cached or not.
    pub input: u64,
    /// The part of `input` that was read from a cache.
    pub cached: u64,
    /// The part of `input` that was written to a cache.
    pub cache_write: u64,
    /// Output tokens.
    pub output: u64,
    /// What the calls with a known price cost.
    pub cost: Money,
    /// The tokens of the other calls.
    pub unpriced: u64,
    /// How many calls' tokens are a guess, since the provider did not count them.
    pub estimated: u64,
    /// `unpriced`, with each token weighed by what its kind usually costs beside one of plain input.
    pub(crate) weighed: u64,
}

impl Total {
    /// Whether no model was called.
    pub fn is_empty(&self) -> bool {
        self.calls == 0
    }

    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input + self.output
    }

    pub(crate) fn of(spend: &Spend) -> Self {
        let mut total = Self {
            calls: 1,
            input: UNMEASURED_CALL,
            estimated: spend.usage.is_none().into(),
            ..Self::default()
        };
        if let Some(used) = spend.usage.or(spend.estimate) {
            total.input = used.input;
            total.output = used.output;
            total.cached = used.cache_read;
            total.cache_write = used.cache_write;
        }
        match spend.cost {
            Some(cost) => total.cost = cost,
            None => {
                total.unpriced = total.input.saturating_add(total.output).max(1);
                total.weighed = total.weigh().max(1);
            }
        }
        total
    }

    fn weigh(&self) -> u64 {
        let uncached = self.input.saturating_sub(self.cached);
        let kinds = [uncached, self.cached / 10, self.cache_write / 4, self.output.saturating_mul(5)];
        kinds.into_iter().fold(0, u64::saturating_add)
    }

    /// One call's, for the store.
    pub(crate) fn values(&self) -> [i64; 9] {
        let Self { calls, input, cached, cache_write, output, cost, unpriced, estimated, weighed } = *self;
        [calls, input, cached, cache_write, output, cost.nanos(), unpriced, estimated, weighed]
            .map(|it| it.min(MOST_IN_A_CALL).cast_signed())
    }

    /// From a row that starts with [`COLUMNS`].
    pub(crate) fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let at = |column| row.get::<_, i64>(column).map(i64::cast_unsigned);
        Ok(Self {
            calls: at(0)?,
            input: at(1)?,
            cached: at(2)?,
            cache_write: at(3)?,
            output: at(4)?,
            cost: Money::from_nanos(at(5)?),
            unpriced: at(6)?,
            estimated: at(7)?,
            weighed: at(8)?,
        })
    }

    /// For a line in a list.
    pub(crate) fn brief(&self) -> String {
        format!("{}, {}", self.size(), self.money())
    }

    fn size(&self) -> String {
        format!("{}{} tokens", if self.estimated > 0 { "about " } else { "" }, count(self.tokens()))
    }

    fn money(&self) -> String {
        match self.unpriced {
            0 => self.cost.to_string(),
            all if all >= self.tokens() => "price unknown".to_owned(),
            some => format!("{} plus {} at an unknown price", self.cost, count(some)),
        }
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [input, cached, output] = [self.input, self.cached, self.output].map(count);
        write!(f, "{} ({input} in, {cached} cached, {output} out), {}", self.size(), self.money())
    }
}

impl Serialize for Total {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shown = json!({
            "calls": self.calls, "tokens": self.tokens(), "input": self.input, "cached": self.cached,
            "cache_write": self.cache_write, "output": self.output,
            "dollars": (self.unpriced == 0).then(|| dollars(self.cost)), "known_nanodollars": self.cost,
            "unpriced_tokens": self.unpriced, "estimated_calls": self.estimated,
        });
        shown.serialize(serializer)
    }
}

pub(crate) fn dollars(money: Money) -> f64 {
    money.nanos() as f64 / 1e9
}

pub(crate) fn count(tokens: u64) -> String {
    match tokens {
        ..1_000 => tokens.to_string(),
        1_000..999_950 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}
