//! The `[budgets]` section.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta, Utc};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use threadwright_host::{Config, ConfigError};
use threadwright_worker::agent::Money;

/// Unless config says otherwise, a dollar of budget allows a million weighted tokens of unknown price.
const NANOS_PER_UNPRICED_TOKEN: u64 = 1000;
const JOB_DOLLARS: u32 = 20;
const CHAT_TURN_DOLLARS: u32 = 2;
const RUN_DOLLARS: u32 = 50;
const DAY_DOLLARS: u32 = 100;
const WARN_PERCENT: u64 = 80;
const TIME_ZONE: TimeZone = TimeZone::UTC;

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

/// Limits on what models may cost. At a limit, the work pauses and an owner gets a card. A budget is dollars, `{
/// dollars = 20, tokens = 5_000_000 }`, or `"none"`. Calls with a known price count against `dollars`, and the others
/// against `tokens`. With no `tokens`, each dollar allows a million weighted tokens: input counts as 1, a cache read as
/// 0.1, a cache write as 1.25 and output as 5.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Written {
    /// For a job in all its turns, a question about a repository, or one agent of a workflow.
    #[schemars(with = "BudgetSchema", extend("default" = JOB_DOLLARS))]
    job: Option<Value>,
    /// For one answer in a conversation.
    #[schemars(with = "BudgetSchema", extend("default" = CHAT_TURN_DOLLARS))]
    chat_turn: Option<Value>,
    /// For one run of a workflow, with all its agents.
    #[schemars(with = "BudgetSchema", extend("default" = RUN_DOLLARS))]
    run: Option<Value>,
    /// For each person's day. Unset: no limit.
    #[schemars(with = "BudgetSchema")]
    person: Option<Value>,
    /// For each repository's day. Unset: no limit.
    #[schemars(with = "BudgetSchema")]
    repo: Option<Value>,
    /// For everyone's day.
    #[schemars(with = "BudgetSchema", extend("default" = DAY_DOLLARS))]
    day: Option<Value>,
    /// Exceptions to `person`, by user id, such as `{ 400 = 5 }`.
    #[schemars(with = "BTreeMap<String, BudgetSchema>")]
    people: BTreeMap<String, Value>,
    /// Exceptions to `repo`, such as `{ "acme/app" = 40 }`.
    #[schemars(with = "BTreeMap<String, BudgetSchema>")]
    repos: BTreeMap<String, Value>,
    /// One warning comes when this much of a budget is used. From 1 to 100.
    #[schemars(extend("default" = WARN_PERCENT))]
    warn_percent: Option<u64>,
    /// Where days begin, such as `"Europe/Berlin"`.
    #[serde(deserialize_with = "zone")]
    #[schemars(with = "String", extend("default" = TIME_ZONE.iana_name()))]
    time_zone: Option<TimeZone>,
}

/// The forms that [`Limit::parse`] takes.
struct BudgetSchema;

impl JsonSchema for BudgetSchema {
    fn schema_name() -> Cow<'static, str> {
        "budget".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let dollars = json!({ "type": "number", "exclusiveMinimum": 0 });
        let caps = json!({
            "type": "object",
            "properties": { "dollars": dollars, "tokens": { "type": "integer", "minimum": 1 } },
            "additionalProperties": false,
            "minProperties": 1,
        });
        json_schema!({ "title": "budget", "anyOf": [dollars, caps, { "const": "none" }] })
    }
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
        let limit = |key, value: &Option<Value>, dollars: Option<u32>| {
            let usual =
                dollars.map(f64::from).and_then(Money::from_dollars).map(Limit::of).unwrap_or_default();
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
        let warn_percent = written.warn_percent.unwrap_or(WARN_PERCENT);
        if !(1..=100).contains(&warn_percent) {
            return Err(
                config.error_at(&["budgets", "warn_percent"], "`warn_percent` must be from 1 to 100.")
            );
        }
        Ok(Self {
            job: limit("job", &written.job, Some(JOB_DOLLARS))?,
            chat_turn: limit("chat_turn", &written.chat_turn, Some(CHAT_TURN_DOLLARS))?,
            run: limit("run", &written.run, Some(RUN_DOLLARS))?,
            day: limit("day", &written.day, Some(DAY_DOLLARS))?,
            warn_percent,
            time_zone: written.time_zone.unwrap_or(TIME_ZONE),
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
