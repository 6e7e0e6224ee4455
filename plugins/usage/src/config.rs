//! The `[budgets]` section.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta, Utc};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use threadwright_host::{Config, ConfigError};
use threadwright_worker::agent::Money;

/// Unless config says otherwise, a dollar of budget allows a million weighed tokens of unknown price.
const NANOS_PER_UNPRICED_TOKEN: u64 = 1000;

/// The most that may be spent. Calls count against one cap or the other, by whether their price is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub money: Option<Money>,
    pub tokens: Option<u64>,
    /// Whether `tokens` stands in for `money`, and so counts tokens by what their kind costs. Only the config says so.
    #[serde(skip)]
    pub is_weighed: bool,
}

impl Limit {
    pub fn new(money: Option<Money>, tokens: Option<u64>) -> Self {
        Self { money, tokens, is_weighed: false }
    }

    fn of(money: Money) -> Self {
        Self {
            money: Some(money),
            tokens: Some(money.nanos().div_ceil(NANOS_PER_UNPRICED_TOKEN)),
            is_weighed: true,
        }
    }

    fn parse(written: &Value, usual: Self) -> Option<Self> {
        let money =
            |it: &Value| Money::from_dollars(it.as_f64()?).filter(|money| money.nanos() > 0).map(Self::of);
        let Some(caps) = written.as_object() else {
            return if written == "none" { Some(Self::default()) } else { money(written) };
        };
        let mut limit = caps.get("dollars").map_or(Some(usual), money)?;
        if let Some(tokens) = caps.get("tokens") {
            limit.tokens = Some(tokens.as_u64().filter(|&tokens| tokens > 0)?);
            limit.is_weighed = false;
        }
        (!caps.is_empty() && caps.keys().all(|key| key == "dollars" || key == "tokens")).then_some(limit)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    job: Option<Value>,
    chat_turn: Option<Value>,
    run: Option<Value>,
    person: Option<Value>,
    repo: Option<Value>,
    day: Option<Value>,
    people: BTreeMap<String, Value>,
    repos: BTreeMap<String, Value>,
    warn_percent: Option<u64>,
    #[serde(deserialize_with = "zone")]
    time_zone: Option<TimeZone>,
}

fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TimeZone>, D::Error> {
    match TimeZone::get(&String::deserialize(deserializer)?) {
        Ok(zone) if !zone.is_unknown() => Ok(Some(zone)),
        _ => Err(D::Error::custom("`time_zone` must be a name such as \"Europe/Berlin\" or \"UTC\"")),
    }
}

pub(crate) struct Budgets {
    pub job: Limit,
    pub chat_turn: Limit,
    pub run: Limit,
    pub day: Limit,
    pub warn_percent: u64,
    pub time_zone: TimeZone,
    person: Limit,
    repo: Limit,
    people: BTreeMap<String, Limit>,
    repos: BTreeMap<String, Limit>,
}

impl Budgets {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let written: Written = config.section("budgets")?;
        let parse = |keys: &[&str], value: &Value, usual| {
            let problem = "A budget is dollars above zero, such as 20, or { dollars = 20, tokens = 5_000_000 }, or \"none\".";
            Limit::parse(value, usual).ok_or_else(|| config.error_at(&[&["budgets"], keys].concat(), problem))
        };
        let limit = |key, value: &Option<Value>, dollars: Option<f64>| {
            let usual = dollars.and_then(Money::from_dollars).map(Limit::of).unwrap_or_default();
            value.as_ref().map_or(Ok(usual), |value| parse(&[key], value, usual))
        };
        let person = limit("person", &written.person, None)?;
        let repo = limit("repo", &written.repo, None)?;
        let exceptions = |key, values: &BTreeMap<String, Value>, usual| {
            let each = values
                .iter()
                .map(|(name, value)| Ok((name.to_lowercase(), parse(&[key, name], value, usual)?)));
            each.collect::<Result<_, ConfigError>>()
        };
        if let Some(name) = written.repos.keys().find(|name| !name.contains('/')) {
            return Err(config.error_at(&["budgets", "repos", name], "Name the repository as owner/name."));
        }
        let warn_percent = written.warn_percent.unwrap_or(80);
        if !(1..=100).contains(&warn_percent) {
            return Err(
                config.error_at(&["budgets", "warn_percent"], "`warn_percent` must be from 1 to 100.")
            );
        }
        Ok(Self {
            job: limit("job", &written.job, Some(20.0))?,
            chat_turn: limit("chat_turn", &written.chat_turn, Some(2.0))?,
            run: limit("run", &written.run, Some(50.0))?,
            day: limit("day", &written.day, Some(100.0))?,
            warn_percent,
            time_zone: written.time_zone.unwrap_or(TimeZone::UTC),
            people: exceptions("people", &written.people, person)?,
            repos: exceptions("repos", &written.repos, repo)?,
            person,
            repo,
        })
    }

    pub fn person(&self, id: &str) -> Limit {
        self.people.get(&id.to_lowercase()).copied().unwrap_or(self.person)
    }

    pub fn repo(&self, name: &str) -> Limit {
        self.repos.get(name).copied().unwrap_or(self.repo)
    }

    pub fn today(&self) -> NaiveDate {
        let offset = self.time_zone.to_offset(Timestamp::now());
        (Utc::now() + TimeDelta::seconds(offset.seconds().into())).date_naive()
    }
}
