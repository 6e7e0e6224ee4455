//! Discoveries: what workers propose, from collection through a card to a route.

mod card;
mod collect;
mod commands;
mod finding;
mod issue;
mod route;
mod routing;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use threadwright_host::rusqlite::{self, Connection, Params, params};
use threadwright_host::{
    Approvers, Audience, Caller, Json, Person, PlaceId, Registry, Result, Share, Text, Tier,
};
use threadwright_jobs::Task;

pub(crate) use card::{present, void_if_spent};
pub(crate) use collect::{FOLDER, collect, record};
pub(crate) use commands::{review_button, undecided};
pub(crate) use finding::{Category, Finding};
use route::Route;

use crate::core::Core;
use crate::entries::Repo;

const DECIDERS: &str = "knowledge.deciders";

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    commands::all(core).into_iter().for_each(|command| registry.command(command));
    let host = core.host.clone();
    registry.audience(DECIDERS, move |_| {
        Audience::tier(host.command(commands::ROUTE).map_or(Tier::Owner, |command| host.tier_for(command)))
    });
    registry.card_handler(card::HANDLER, core.with(card::on_settled));
    registry.on_event(core.with(routing::on_call_finished));
}

/// Those who may route a discovery by command may answer its card.
pub(crate) fn deciders() -> Approvers {
    Approvers::named(DECIDERS, "")
}

/// The job that proposed something.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub job: i64,
    pub repo: Repo,
    pub asker: Person,
    pub thread: PlaceId,
    /// Where the job was asked for.
    pub origin: Option<PlaceId>,
    pub is_untrusted: bool,
}

impl Source {
    /// `None` for an assignment that only reads, which has no end at which to ask anyone.
    pub fn of(core: &Core, task: &Task) -> Result<Option<Self>> {
        let Some(thread) = task.place.clone().filter(|_| !task.is_read_only) else { return Ok(None) };
        let asker = task.asker.clone();
        let origin = task.origin.clone();
        let is_untrusted = task.is_untrusted;
        Ok(Some(Self { job: task.job, repo: core.repo(&task.repo)?, asker, thread, origin, is_untrusted }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// Its job is still at work.
    New,
    Undecided,
    /// It is decided, and its route is being run.
    Routing,
    /// The job that its route starts waits for a card.
    Held,
    Routed,
    /// Another says the same.
    Merged,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Discovery {
    #[serde(skip)]
    pub id: i64,
    pub source: Source,
    /// Never changes once it has been shown.
    pub finding: Finding,
    pub state: State,
    suggested: Route,
    /// The other jobs that found it.
    pub also_in: Vec<i64>,
    /// The tag of the last card that listed it.
    pub card: Option<String>,
    decision: Option<Decision>,
    /// What last came of it.
    pub outcome: Text,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Decision {
    /// Names the card or call, so that going through that again after a crash decides nothing twice.
    key: String,
    route: Route,
    by: Caller,
    /// Whether the forge may have been sent an issue.
    is_sent: bool,
    /// What the route made, for scripts.
    made: Value,
}

impl Discovery {
    pub fn select(sql: &Connection, condition: &str, values: impl Params) -> Result<Vec<Self>> {
        let mut query =
            sql.prepare_cached(&format!("SELECT id, record FROM discoveries WHERE {condition} ORDER BY id"))?;
        let rows =
            query.query_map(values, |row| Ok(Self { id: row.get(0)?, ..row.get::<_, Json<Self>>(1)?.0 }))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn with_ids(sql: &Connection, ids: &[i64]) -> Result<Vec<Self>> {
        Self::select(sql, "id IN (SELECT value FROM json_each(?))", [Json(ids)])
    }

    pub fn in_state(sql: &Connection, state: State) -> Result<Vec<Self>> {
        Self::select(sql, "state = ?", [Json(state)])
    }

    /// One with the id 0 is stored anew.
    pub fn save(&self, sql: &Connection) -> Result<()> {
        let row = params![self.id, self.source.job, Json(self.state), Json(self)];
        Ok(sql.execute("INSERT OR REPLACE INTO discoveries VALUES (nullif(?, 0), ?, ?, ?)", row).map(drop)?)
    }

    /// All that a route would keep or send, after a line that ends with `tail`.
    fn shown(&self, tail: &str) -> Text {
        let Finding { category, severity, summary, .. } = &self.finding;
        let severity = severity.as_ref().map(|word| format!(" · {word}")).unwrap_or_default();
        let jobs: Vec<_> = self.also_in.iter().map(i64::to_string).collect();
        let also =
            if jobs.is_empty() { String::new() } else { format!(" · also in job {}", jobs.join(", ")) };
        let text = Text::new().strong(format!("#{} {}", self.id, category.name()));
        let text = text.plain(format!("{severity}{also}{tail}")).line().plain(summary);
        match self.finding.particulars() {
            particulars if particulars.is_empty() => text,
            particulars => text.block("", particulars),
        }
    }

    pub fn data(&self) -> Value {
        let Finding { category, severity, summary, detail, source, issue } = &self.finding;
        let decision = self.decision.as_ref();
        json!({
            "discovery": self.id, "source_job": self.source.job, "repo": self.source.repo.name, "category": category,
            "severity": severity, "summary": summary, "detail": detail, "source": source, "issue": issue,
            "suggested": self.suggested, "standing": self.state, "route": decision.map(|it| it.route),
            "made": decision.map(|it| &it.made),
        })
    }
}
