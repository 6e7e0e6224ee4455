//! Money, and what a model's tokens cost.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Usage;

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;
const NANOS_PER_CENT: u64 = NANOS_PER_DOLLAR / 100;

/// An amount of US dollars. It is stored as a whole number of billionths, so sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Money(u64);

impl Money {
    /// That many billionths of a dollar.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// The nearest amount, if `dollars` is from zero to a million.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (0.0..=1e6).contains(&dollars).then(|| Self((dollars * NANOS_PER_DOLLAR as f64).round() as u64))
    }

    /// In billionths of a dollar.
    pub const fn nanos(self) -> u64 {
        self.0
    }
}

/// To the cent. Under a cent it has four places, and only nothing shows as nothing.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if (1..NANOS_PER_CENT).contains(&self.0) {
            return write!(f, "$0.{:04}", self.0.div_ceil(NANOS_PER_CENT / 100));
        }
        let cents = self.0.saturating_add(NANOS_PER_CENT / 2) / NANOS_PER_CENT;
        write!(f, "${}.{:02}", cents / 100, cents % 100)
    }
}

/// A model's rates, in dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// Input that is not cached.
    pub input: f64,
    /// Input read from the cache. Unset: the same share of `input` as in the catalogue, or else a tenth.
    pub cached: Option<f64>,
    /// Input written to the cache. Unset: the same share of `input` as in the catalogue, or else a quarter more.
    pub cache_write: Option<f64>,
    /// Output, reasoning included.
    pub output: f64,
    /// The rates of a whole call whose input is long.
    long: Option<LongPrice>,
}

/// The rates of a whole call whose input is `above` so many tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LongPrice {
    /// They apply above this many tokens of input.
    above: u64,
    /// Input that is not cached.
    input: f64,
    /// Input read from the cache. Unset: a tenth of `input`.
    cached: Option<f64>,
    /// Input written to the cache. Unset: a quarter more than `input`.
    cache_write: Option<f64>,
    /// Output, reasoning included.
    output: f64,
}

impl Price {
    /// Fills in unset cache rates, in the proportion to `input` that they have in the `listed` price.
    pub(crate) fn with_cache_rates_of(self, listed: Option<Self>) -> Self {
        let Some(listed) = listed else { return self };
        let scaled = |rate: Option<f64>| Some(rate? / listed.input * self.input);
        Self {
            cached: self.cached.or(scaled(listed.cached)),
            cache_write: self.cache_write.or(scaled(listed.cache_write)),
            ..self
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.rates(0).is_some() && self.rates(u64::MAX).is_some()
    }

    /// For input, cache reads, cache writes and output. `None` if one is no amount of money.
    fn rates(&self, input_tokens: u64) -> Option<[Money; 4]> {
        if let Some(LongPrice { above, input, cached, cache_write, output }) = self.long
            && input_tokens > above
        {
            return Self { input, cached, cache_write, output, long: None }.rates(input_tokens);
        }
        Some([
            Money::from_dollars(self.input)?,
            Money::from_dollars(self.cached.unwrap_or(self.input / 10.0))?,
            Money::from_dollars(self.cache_write.unwrap_or(self.input * 1.25))?,
            Money::from_dollars(self.output)?,
        ])
    }

    /// Rounded up. Unless the model is free, unknown usage has an unknown cost.
    pub(crate) fn cost(&self, usage: Option<Usage>) -> Option<Money> {
        let rates = self.rates(usage.map_or(0, |usage| usage.input))?;
        let usage = usage.or_else(|| (rates == [Money(0); 4]).then(Usage::default))?;
        let plain = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let tokens = [plain, usage.cache_read, usage.cache_write, usage.output];
        let sum: u128 =
            tokens.iter().zip(rates).map(|(&count, rate)| u128::from(count) * u128::from(rate.0)).sum();
        Some(Money(sum.div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)))
    }
}
