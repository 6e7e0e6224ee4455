//! The card that lists discoveries, and the one on which a single discovery is sent another way.

use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_host::rusqlite::{self, params};
use threadwright_host::words::count_irregular;
use threadwright_host::{
    ButtonStyle, Caller, Card, CardId, CardState, ChannelInfo, Choice, Json, Message, NewCard, Person,
    PlaceId, Result, Text, Tone, Tx,
};

use super::{Discovery, Route, State, deciders, routing};
use crate::core::Core;

pub(super) const HANDLER: &str = "knowledge.discoveries";
const DECLINE: &str = "decline";
const CHANGE: &str = "change_";

#[derive(Serialize, Deserialize)]
struct Payload {
    /// What the card shows, each with the route that it suggests.
    shown: Vec<(i64, Route)>,
    /// What is asked about again afterwards.
    rest: Vec<i64>,
    venue: Option<ChannelInfo>,
}

/// Where a card is posted.
pub(super) struct Spot {
    pub place: PlaceId,
    /// What surrounds it, if a person asked for the card there. A job's thread has none.
    pub venue: Option<ChannelInfo>,
}

/// Asks about all that a job has found since it last ended, if anything.
pub(crate) async fn present(core: &Core, job: i64) -> Result<()> {
    let untold = "SELECT text, place FROM discovery_problems WHERE job = ? AND NOT is_told ORDER BY rowid";
    let read = core.host.read(move |sql| {
        let mut query = sql.prepare_cached(untold)?;
        let problems = query.query_map([job], |row| row.try_into())?;
        let problems: Vec<(String, PlaceId)> = problems.collect::<rusqlite::Result<_>>()?;
        Ok((Discovery::select(sql, "job = ? AND state = ?", params![job, Json(State::New)])?, problems))
    });
    let (mut found, problems) = read.await?;
    let Some(place) = found.first().map(|it| &it.source.thread).or(problems.first().map(|it| &it.1)).cloned()
    else {
        return Ok(());
    };
    for discovery in &mut found {
        discovery.suggested = Route::suggested_for(core, discovery).await?;
        discovery.state = State::Undecided;
    }
    let same = core.clone();
    let tell = core.host.write(move |tx| {
        let mut warnings = Text::new();
        for (problem, _) in &problems {
            tx.execute(
                "UPDATE discovery_problems SET is_told = 1 WHERE job = ? AND text = ?",
                params![job, problem],
            )?;
            warnings = warnings.line().plain("⚠ ").then(Text::prose(problem));
        }
        let Some(first) = found.first() else {
            let message =
                Message::new(warnings).title(format!("Job {job}: discoveries that could not be read"));
            return tx.post(&place, message.tone(Tone::Attention));
        };
        ask(
            &same,
            tx,
            &format!("found:{}", first.id),
            &Spot { place, venue: None },
            found,
            Vec::new(),
            warnings,
        )
        .map(drop)
    });
    tell.await
}

/// Voids the card with this tag, once nothing that it was the last to list is undecided.
pub(crate) fn void_if_spent(tx: &Tx<'_>, tag: Option<&str>, why: &str) -> Result<()> {
    let Some(tag) = tag else { return Ok(()) };
    let waiting =
        Discovery::select(tx, "state = ? AND record ->> 'card' = ?", params![Json(State::Undecided), tag])?;
    if waiting.is_empty() { tx.void_cards(tag, why) } else { Ok(()) }
}

fn choices(core: &Core, listed: &[Discovery]) -> Vec<Choice> {
    let ([accept, discard], others): (_, Vec<_>) = match listed {
        [only] => {
            let fits =
                |route: Route| ![only.suggested, Route::Discard].contains(&route) && route.suits(core, only);
            let routes = Route::ALL.into_iter().filter(|(route, ..)| fits(*route));
            (["Accept", "Discard"], routes.map(|(_, name, label)| Choice::new(name, label)).collect())
        }
        _ => {
            let change =
                |it: &Discovery| Choice::new(format!("{CHANGE}{}", it.id), format!("Change #{}", it.id));
            (["Accept all", "Discard all"], listed.iter().map(change).collect())
        }
    };
    // An Accept that discards would mislead.
    let accepts = listed.iter().any(|it| it.suggested != Route::Discard);
    let accept = accepts.then(|| Choice::new(Choice::APPROVE, accept).style(ButtonStyle::Go));
    accept.into_iter().chain(others).chain([Choice::new(DECLINE, discard).style(ButtonStyle::Stop)]).collect()
}

/// Opens a card about `listed`, which are of one repository, in place of any that is left with nothing to ask.
pub(super) fn ask(
    core: &Core,
    tx: &Tx<'_>,
    key: &str,
    spot: &Spot,
    mut listed: Vec<Discovery>,
    rest: Vec<i64>,
    warnings: Text,
) -> Result<Option<CardId>> {
    let Some(source) = listed.first().map(|it| it.source.clone()) else { return Ok(None) };
    let key = format!("knowledge:{key}");
    let is_one_job = listed.iter().all(|it| it.source.job == source.job);
    let mut text = Text::new();
    for discovery in &mut listed {
        let earlier = discovery.card.replace(key.clone()).filter(|earlier| *earlier != key);
        discovery.save(tx)?;
        void_if_spent(tx, earlier.as_deref(), "A newer card asks about this.")?;
        let job = if is_one_job { String::new() } else { format!(" · job {}", discovery.source.job) };
        text = text.line().then(discovery.shown(&format!("{job} → {}", discovery.suggested.label())));
    }
    if listed.iter().any(|it| it.source.is_untrusted) {
        text = text.line().plain("⚠ The job ran a stranger's code, which may have written this.");
    }
    if !warnings.is_empty() {
        text = text.line().then(warnings);
    }
    let by = if is_one_job { format!("Job {}: ", source.job) } else { String::new() };
    let message = Message::new(
        text.line().plain("These are a worker's words. No job sees them until you accept."),
    )
    .title(format!(
        "{by}{} · {}",
        count_irregular(listed.len(), "discovery", "discoveries"),
        source.repo.name
    ))
    .data(json!({
        "repo": source.repo.name, "discoveries": listed.iter().map(Discovery::data).collect::<Vec<_>>(),
    }))
    .tag(&key);
    let shown = listed.iter().map(|it| (it.id, it.suggested)).collect();
    let payload = Payload { shown, rest, venue: spot.venue.clone() };
    let card = NewCard::new(key, "discoveries", &spot.place, message).choices(choices(core, &listed));
    tx.open_card(card.approvers(deciders()).action(HANDLER, json!(payload))).map(Some)
}

/// Whoever pressed, where the card is, so that a job which is started from a private thread is private too.
async fn presser(core: &Core, card: &Card, venue: Option<ChannelInfo>, person: &Person) -> Result<Caller> {
    let mut caller = core.host.caller_in(person.clone(), &card.place).await?;
    let place = card.place.clone();
    if let Some(venue) = venue {
        caller.venue = venue;
        return Ok(caller);
    }
    // The host does not know a DM as such, but the job was only started where its repository may be seen.
    let repo = card.message.data["repo"].as_str().unwrap_or_default();
    caller.venue.is_private = core.host.write_retrying(move |tx| tx.is_private(&place)).await?
        || core.visible_repo(&caller, repo).await.is_err();
    Ok(caller)
}

pub(super) async fn on_settled(core: Core, card: Card) -> Result<()> {
    let CardState::Answered(answer) = &card.state else { return Ok(()) };
    let Payload { shown, rest, venue } = Payload::deserialize(&card.payload)?;
    let key = format!("card:{}", card.id);
    let ids = shown.iter().map(|(id, _)| *id);
    let changed: Option<i64> = answer.choice.strip_prefix(CHANGE).and_then(|id| id.parse().ok());
    let (routes, next, rest) = match (changed, answer.choice.as_str()) {
        (Some(changed), _) => (Vec::new(), vec![changed], ids.filter(|id| *id != changed).collect()),
        (_, Choice::APPROVE) => (shown, rest, Vec::new()),
        (_, name) => {
            (ids.map(|id| (id, Route::named(name).unwrap_or(Route::Discard))).collect(), rest, Vec::new())
        }
    };
    let by = presser(&core, &card, venue.clone(), &answer.by).await?;
    let decided = routing::decide(&core, &key, &by, routes).await?;
    // The card itself shows a discard.
    let is_quiet = decided.iter().all(|it| answer.choice == DECLINE && it.state == State::Routed);
    let same = core.clone();
    let place = card.place.clone();
    let tell = core.host.write_retrying(move |tx| {
        if tx.execute("INSERT OR IGNORE INTO discovery_answers VALUES (?)", [&key])? == 0 {
            return Ok(());
        }
        if !is_quiet {
            tx.post(&place, routing::outcomes(&key, &decided))?;
        }
        let spot = Spot { place, venue };
        for (ids, rest) in [(next, rest.clone()), (rest, Vec::new())] {
            let mut listed = Discovery::with_ids(tx, &ids)?;
            listed.retain(|it| it.state == State::Undecided);
            if ask(&same, tx, &key, &spot, listed, rest, Text::new())?.is_some() {
                break;
            }
        }
        Ok(())
    });
    tell.await
}
