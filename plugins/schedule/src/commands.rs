//! The commands that add, start and cancel schedules.

use chrono::Utc;
use serde_json::{Value, json};
use threadwright_host::rusqlite::Connection;
use threadwright_host::{
    Access, Arg, Audience, Button, Call, Caller, Command, Error, Message, Refusal, Registry, Reply, Result,
    Share, Suggestion, Text, Tier, Via, typed,
};

use crate::rule::{Plan, Rule};
use crate::schedule::{Run, Schedule};
use crate::unquoted::{self, Regrouped};
use crate::zone::Zone;
use crate::{Core, list, phrase};

pub(crate) const CANCELLED: &str = "Its schedule was cancelled.";
const ADD: &str = "schedule_add";
const RUN: &str = "schedule_run";
const ROUTINE_PIN: &str = "schedule.is_routine";
const SLOTS_SHOWN: usize = 3;
const HOW: &str = "`command` is a command's name and its arguments, in order or as name=\"value\", as in: \
                   repo_run acme/app message=\"Update dependencies\" npm update. \
                   Long text comes last and needs no quotes.";

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    let previewer = core.clone();
    let when = Arg::text("when", "Such as: in 2h, tomorrow 9am, every monday 9:00, or a cron pattern")
        .suggest(move |call, typed| std::future::ready(Ok(preview(&previewer, &call, &typed))));
    let zone = Arg::text("zone", "The time zone, such as Europe/Berlin").suggest(async |_, typed| {
        Ok(Zone::names_like(&typed).map(|name| Suggestion::new(name, name)).collect())
    });
    let add = Command::new(ADD, "Run a command later, once or regularly", Tier::Admin, core.with(add))
        .details(HOW)
        .arg(when)
        .arg(Arg::long_text(
            "command",
            "The command with its arguments, such as: repo_run acme/app npm update",
        ))
        .arg(zone.optional())
        .prepare(core.with(prepare))
        .routine_if(|call| call.pinned(ROUTINE_PIN) == Some(&Value::Bool(true)));
    registry.command(add.repeatable());

    let which = || Arg::integer("schedule", "The schedule's number").suggest(list::suggest);
    let list = Command::new("schedule_list", "Show schedules and their next runs", Tier::Admin, list::list);
    let cancel = Command::new("schedule_cancel", "End a schedule", Tier::Admin, cancel);
    for command in [list.lookup(), cancel.arg(which()).urgent()] {
        registry.command(command.access(also_creators).repeatable());
    }
    let run = Command::new(
        RUN,
        "Run a schedule of yours now, and resume it if it is paused",
        Tier::Admin,
        core.with(run),
    );
    registry.command(run.arg(which()).access(also_creators).repeatable());
}

/// Whatever their tier, people may look after their own schedules. Each run passes the gate for itself.
async fn also_creators(call: Call) -> Result<Access> {
    let has_one = call.host().read(Schedule::standing).await?.iter().any(|it| it.is_of(call.caller()));
    Ok(if has_one { Access::Also(Audience::user(&call.caller().person.id)) } else { Access::Tier })
}

fn zone_of(core: &Core, call: &Call) -> Result<Zone> {
    Zone::named(call.args().text("zone").unwrap_or(&core.settings.get().zone)).map_err(Error::User)
}

/// Shows how the words so far would be read.
fn preview(core: &Core, call: &Call, typed: &str) -> Vec<Suggestion> {
    let (Ok(zone), now) = (zone_of(core, call), Utc::now()) else { return Vec::new() };
    let offer = |words: &str| {
        let first = phrase::read(words, zone, now).ok()?.after(now, zone)?;
        Some(Suggestion::new(words, format!("{words} · first run {}", zone.show(first, "%a %-d %b %Y, %R"))))
    };
    match offer(typed) {
        Some(understood) => vec![understood],
        None => phrase::EXAMPLES.into_iter().filter_map(offer).collect(),
    }
}

pub(crate) fn check_schedulable(command: &Command) -> Result<()> {
    match command.name() {
        ADD | RUN => Err(Error::user("A schedule cannot add or start schedules.")),
        name if command.is_private() => Err(Error::user(format!(
            "`{name}` answers only the person who types it, so it cannot be scheduled."
        ))),
        _ => Ok(()),
    }
}

fn check_present(caller: &Caller) -> Result<()> {
    match caller.via {
        Via::Live | Via::Agent => Ok(()),
        _ => Err(Error::user("A schedule can be added or started only when a person asks for it directly.")),
    }
}

/// The schedule that a call asks for.
struct Draft {
    schedule: Schedule,
    /// Whether its runs would be held as things stand.
    is_held: bool,
    is_routine: bool,
}

/// An agent needs a card to schedule what it would need one to run.
async fn prepare(core: Core, call: Call) -> Result<Call> {
    let is_routine = draft(&core, &call).await?.is_routine;
    Ok(call.pin(ROUTINE_PIN, is_routine))
}

async fn draft(core: &Core, call: &Call) -> Result<Draft> {
    let host = &core.host;
    let caller = call.caller();
    let now = Utc::now();
    check_present(caller)?;
    let is_command = |word: &str| host.command(&word.trim_start_matches('/').to_lowercase()).is_some();
    let Regrouped { when, zone, line } =
        unquoted::regroup(call.required("when")?, call.required("command")?, is_command);
    let when = when.as_str();
    let zone = match zone {
        Some(name) => Zone::named(name).map_err(Error::User)?,
        None => zone_of(core, call)?,
    };
    if host.redactor().redact_typed(line) != line {
        return Err(Error::user(
            "The command has a secret in it, which a schedule would keep and show. Leave it out.",
        ));
    }
    let rule = phrase::read(when, zone, now).map_err(|why| match is_command(typed::split(line).0) {
        true => Error::User(why),
        false => Error::user(format!(
            "{why} No command's name follows it either. Put the time in quotes, as in \
             `schedule_add \"every monday 9am\" repo_list`."
        )),
    })?;
    let shortest = core.settings.get().shortest_interval;
    if rule.shortest_gap(now).is_some_and(|gap| gap < shortest) {
        return Err(Error::user(format!(
            "Runs must be at least {} apart, as `shortest_interval` under `[schedule]` says.",
            humantime::format_duration(shortest)
        )));
    }

    let (name, rest) = typed::split(line);
    let name = name.to_lowercase();
    let mut args = typed::Given::new();
    let mut line = line.trim_start_matches('/').to_owned();
    if let Some(command) = host.command(&name) {
        check_schedulable(command)?;
        let spelt_out = typed::with_implied(host, caller, command, rest).await;
        args = typed::read(command, spelt_out.as_deref().unwrap_or(rest)).map_err(Error::User)?;
        line = spelt_out.map_or(line, |rest| format!("{name} {rest}").trim_end().to_owned());
        // Fixed now, so that binding the channel to something else does not turn the schedule on that.
        for (arg, value) in command.args().iter().filter_map(|arg| Some((arg, arg.implied_for(caller)?))) {
            args.entry(arg.name()).or_insert(value.into());
        }
    }
    let args = Value::from(args);
    let admitted = host.admit(&caller.acting(Via::Schedule, ""), &name, &args).await;
    let admitted = admitted.map_err(|refusal| match refusal {
        Refusal::Failed(error) => error,
        refusal => Error::user(format!("Nothing was scheduled. {refusal}")),
    })?;
    let is_routine = admitted.is_routine();
    let is_held = admitted.rehearse().await?;
    let schedule = Schedule {
        id: 0,
        creator: caller.clone(),
        line,
        command: name,
        args,
        when: when.to_owned(),
        plan: Plan::new(&rule, zone, now),
        rule,
        zone: zone.name().to_owned(),
        state: Default::default(),
    };
    Ok(Draft { schedule, is_held, is_routine })
}

async fn add(core: Core, call: Call) -> Result<Reply> {
    let Draft { mut schedule, is_held, .. } = draft(&core, &call).await?;
    let most = core.settings.get().per_person;
    let reply = call.commit(move |tx| {
        if Schedule::standing(tx)?.iter().filter(|other| other.is_of(&schedule.creator)).count() >= most {
            return Err(Error::user(format!(
                "One person can have {most} schedules. Cancel one, or raise `per_person` under `[schedule]`."
            )));
        }
        schedule.insert(tx)?;
        let facts = list::facts(&schedule);
        tx.audit(Some(&schedule.creator.person), "schedule.added", facts.clone())?;
        Ok(Reply::new(added(&schedule, is_held).data(facts)))
    });
    reply.await.inspect(|_| core.changed.notify_one())
}

fn added(schedule: &Schedule, is_held: bool) -> Message {
    let first = schedule.plan.next;
    let later = first.into_iter().flat_map(|first| schedule.rule.slots(first, schedule.tz()));
    let mut text = Text::new().block("", &schedule.line).then(list::timing(schedule)).line();
    text = text.plain(if matches!(schedule.rule, Rule::Once(_)) { "Runs once:" } else { "Next runs:" });
    text = first.into_iter().chain(later).take(SLOTS_SHOWN).fold(text, |text, slot| text.line().time(slot));
    if is_held {
        text = text.line().plain("Each run will wait for a card.");
    }
    let cancel = Button::command("Cancel", "schedule_cancel", json!({ "schedule": schedule.id }));
    Message::new(text).title(format!("Schedule {} added", schedule.id)).button(cancel).tag(schedule.tag())
}

fn named(sql: &Connection, call: &Call) -> Result<Schedule> {
    let id = call.args().integer("schedule").unwrap_or_default();
    let found = Schedule::find(sql, id)?.filter(|schedule| !schedule.state.is_cancelled);
    found.ok_or_else(|| {
        Error::user(format!("There is no schedule {id}, or it is over. `schedule_list` shows them."))
    })
}

async fn cancel(call: Call) -> Result<Reply> {
    let asked = call.clone();
    call.commit(move |tx| {
        let mut schedule = named(tx, &asked)?;
        let id = schedule.id;
        if !list::manages(&asked, &schedule) {
            return Err(Error::user(format!(
                "Schedule {id} is someone else's. They or an owner can cancel it."
            )));
        }
        schedule.state.is_cancelled = true;
        schedule.save(tx)?;
        tx.withdraw(&schedule.key(), CANCELLED)?;
        tx.retire(&schedule.tag(), "It has been cancelled.")?;
        tx.audit(Some(&asked.caller().person), "schedule.cancelled", json!({ "schedule": id }))?;
        let rest = match schedule.state.run {
            Some(Run::Lasting { job: Some(job), .. }) => {
                format!(" Job {job} goes on; `job_cancel` stops it.")
            }
            Some(Run::Lasting { .. }) => " The work that it has started goes on.".to_owned(),
            _ => String::new(),
        };
        let text = Text::prose(&format!("Schedule {id} is cancelled.{rest}"));
        Ok(Reply::new(Message::new(text).data(json!({ "schedule": id }))))
    })
    .await
}

async fn run(core: Core, call: Call) -> Result<Reply> {
    check_present(call.caller())?;
    let asked = call.clone();
    let reply = call.commit(move |tx| {
        let mut schedule = named(tx, &asked)?;
        let now = Utc::now();
        let id = schedule.id;
        let obstacle = match schedule.state.run {
            _ if !schedule.is_of(asked.caller()) => Some("runs as its creator, so only they can start it"),
            _ if !tx.is_reachable(&schedule.creator.place)? => {
                Some("was made on another surface. Start it there")
            }
            Some(_) => Some("is running already, and never overlaps itself"),
            None => None,
        };
        if let Some(obstacle) = obstacle {
            return Err(Error::user(format!("Schedule {id} {obstacle}.")));
        }
        let mut text = format!("Schedule {id} runs now.");
        if std::mem::take(&mut schedule.state.is_paused) {
            schedule.plan = Plan::new(&schedule.rule, schedule.tz(), now);
            schedule.state.failures = 0;
            text.push_str(" It is no longer paused.");
        }
        if matches!(schedule.rule, Rule::Once(_)) {
            schedule.plan.next = None;
            text.push_str(" That is its one run.");
        }
        schedule.begin_run(now);
        schedule.save(tx)?;
        Ok(Reply::new(Message::new(text).data(json!({ "schedule": id }))))
    });
    reply.await.inspect(|_| core.changed.notify_one())
}
