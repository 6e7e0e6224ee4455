//! The `usage` command.

use chrono::{Days, NaiveDate};
use serde_json::{Map, Value, json};
use threadwright_host::rusqlite::{Connection, params};
use threadwright_host::{
    Arg, Call, Command, Error, Message, Person, Reply, Result, Settings, Suggestion, Text, Tier,
};

use crate::bill::work_name;
use crate::config::{Budgets, Limit};
use crate::scope::Scope;
use crate::standing::Standing;
use crate::total::COLUMNS;
use crate::{Total, Work, store};

/// The ways to split a total: what people type, the heading and the column.
const SPLITS: [(&str, &str, &str); 6] = [
    ("day", "By day", "day"),
    ("person", "By person", "person"),
    ("repo", "By repository", "repo"),
    ("job", "By job", "work"),
    ("run", "By workflow run", "run"),
    ("model", "By model", "model"),
];
const MOST_DAYS: i64 = 3660;
/// Rows of a split: among others, on its own, and for scripts.
const FEW_ROWS: usize = 3;
const MANY_ROWS: usize = 15;
const MOST_ROWS: usize = 1000;

pub(crate) fn command(budgets: Settings<Budgets>) -> Command {
    let splits = |_, typed: String| async move {
        let names = SPLITS.iter().map(|(name, ..)| *name).filter(|name| name.starts_with(&typed));
        Ok(names.map(|name| Suggestion::new(name, name)).collect())
    };
    let run = move |call: Call| {
        let budgets = budgets.get();
        async move {
            let filter = Filter::of(&call, &budgets)?;
            call.host().read(move |sql| report(sql, &filter, &budgets)).await.map(Reply::new)
        }
    };
    Command::new("usage", "Show the tokens and money that models have used", Tier::Member, run)
        .arg(Arg::integer("days", "How many days back, today included (7)").optional())
        .arg(Arg::text("by", "Split by day, person, repo, job, run or model").optional().suggest(splits))
        .arg(Arg::text("person", "Only this person, by id or mention").optional())
        .arg(Arg::text("repo", "Only this repository").optional())
        .arg(Arg::integer("job", "Only this job").optional())
        .private()
        .repeatable()
}

struct Filter {
    /// `None` is all time.
    days: Option<u64>,
    from: NaiveDate,
    by: Option<String>,
    person: Option<Person>,
    repo: Option<String>,
    job: Option<Work>,
}

impl Filter {
    fn of(call: &Call, budgets: &Budgets) -> Result<Self> {
        let args = call.args();
        let caller = &call.caller().person;
        let is_owner = call.host().tier_of(caller) == Some(Tier::Owner);
        let person = match args.text("person").map(|it| it.trim_matches(['<', '@', '!', '>', ' '])) {
            None if is_owner => None,
            Some(id) if id != caller.id && is_owner => Some(Person::new(id, id, Vec::new())),
            Some(id) if id != caller.id => {
                return Err(Error::user(
                    "Only owners see what others have used. Leave out `person` to see your own.",
                ));
            }
            _ => Some(caller.clone()),
        };
        let by = args.text("by").map(str::to_lowercase);
        if by.as_ref().is_some_and(|by| SPLITS.iter().all(|(name, ..)| name != by)) {
            return Err(Error::user("`by` takes day, person, repo, job, run or model."));
        }
        let job = args.integer("job").map(Work::Job);
        let days = match args.integer("days") {
            None => job.is_none().then_some(7),
            Some(days @ 1..=MOST_DAYS) => Some(days.cast_unsigned()),
            Some(_) => return Err(Error::user(format!("`days` must be from 1 to {MOST_DAYS}."))),
        };
        let from =
            days.and_then(|days| budgets.today().checked_sub_days(Days::new(days - 1))).unwrap_or_default();
        Ok(Self { days, from, by, person, repo: args.text("repo").map(str::to_lowercase), job })
    }

    /// The totals for each value of a column, each with that value and a person's name.
    fn split(&self, sql: &Connection, column: &'static str) -> Result<Vec<(Total, String, String)>> {
        let sums = COLUMNS.map(|column| format!("sum({column})")).join(", ");
        let order =
            if column == "day" { "day DESC" } else { "sum(cost) DESC, sum(input + output) DESC, split" };
        let mut query = sql.prepare_cached(&format!(
            "SELECT {sums}, {column} AS split, max(person_name) AS name FROM usage_lines
             WHERE day >= ?1 AND (?2 IS NULL OR person = ?2) AND (?3 IS NULL OR repo = ?3) AND (?4 IS NULL OR work = ?4)
               AND {column} != ''
             GROUP BY split ORDER BY {order} LIMIT {MOST_ROWS}"
        ))?;
        let person = self.person.as_ref().map(|person| &person.id);
        let job = self.job.as_ref().map(Work::key);
        let rows = query.query_map(params![self.from, person, self.repo, job], |row| {
            Ok((Total::read(row)?, row.get("split")?, row.get("name")?))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn heading(&self) -> Text {
        let mut text =
            self.person.as_ref().map_or_else(|| "Everyone".into(), |person| Text::new().person(person));
        for part in self.repo.iter().cloned().chain(self.job.iter().map(|job| work_name(&job.key()))) {
            text = text.plain(format!(", {part}"));
        }
        text.plain(match self.days {
            None => ": ".to_owned(),
            Some(1) => ", today: ".to_owned(),
            Some(days) => format!(", last {days} days: "),
        })
    }

    /// The budget over exactly what is shown, if there is one.
    fn scope(&self, budgets: &Budgets) -> Option<Scope> {
        let scope = match (&self.person, &self.repo, &self.job) {
            (None, None, None) => Scope::day(budgets),
            (Some(person), None, None) => Scope::person(person, budgets),
            (None, Some(repo), None) => Scope::repo(repo, budgets),
            (None, None, Some(job)) => Scope::work(job, budgets),
            _ => return None,
        };
        (scope.limit != Limit::default()).then_some(scope)
    }
}

fn report(sql: &Connection, filter: &Filter, budgets: &Budgets) -> Result<Message> {
    let total = filter.split(sql, "'all'")?.pop().map(|(total, ..)| total).unwrap_or_default();
    let mut text =
        filter.heading().plain(if total.is_empty() { "no model calls.".into() } else { total.to_string() });
    let standing = filter.scope(budgets).map(|scope| Standing::load(sql, scope)).transpose()?;
    if let Some(standing) = &standing {
        let Limit { money, tokens, .. } = standing.limit();
        let used = &standing.used;
        let tokens = tokens.filter(|_| used.unpriced > 0 || money.is_none());
        let money = money.filter(|_| used.cost.nanos() > 0 || tokens.is_none());
        let share = format!(": {}", standing.share(Limit::new(money, tokens)));
        text = text.line().plain("Budget for ").then(standing.scope.name.clone()).plain(share);
    }
    let mut splits = Map::new();
    let is_chosen = filter.by.is_some();
    for (name, heading, column) in
        SPLITS.into_iter().filter(|(name, ..)| filter.by.as_ref().is_none_or(|by| by == name))
    {
        let rows = filter.split(sql, column)?;
        let for_scripts = rows.iter().map(|(total, key, _)| json!({ "key": key, "usage": total }));
        splits.insert(name.to_owned(), for_scripts.collect::<Value>());
        // A single row that is the whole total tells a phone's reader little.
        if rows.iter().all(|(part, ..)| *part == total && !is_chosen) {
            continue;
        }
        text = text.line().strong(heading);
        let most = if is_chosen { MANY_ROWS } else { FEW_ROWS };
        for (part, key, person_name) in rows.iter().take(most) {
            let label = match name {
                "person" => Text::new().person(&Person::new(key, person_name, Vec::new())),
                "job" | "run" => store::name_of(sql, key)?.into(),
                _ => key.as_str().into(),
            };
            text = text
                .line()
                .then(label)
                .plain(format!(": {}", if is_chosen { part.to_string() } else { part.brief() }));
        }
        if rows.len() > most {
            let hint = if is_chosen { String::new() } else { format!(": use `by` `{name}`") };
            let more =
                if rows.len() == MOST_ROWS { "many".to_owned() } else { (rows.len() - most).to_string() };
            text = text.line().then(Text::prose(&format!("and {more} more{hint}")));
        }
    }
    let data = json!({
        "from": filter.days.map(|_| filter.from), "to": budgets.today(), "time_zone": budgets.time_zone.iana_name(),
        "usage": total, "by": splits, "budget": standing.as_ref().map(Standing::data),
    });
    Ok(Message::new(text).title("Usage").data(data))
}
