//! Words from a forge that carry no authority become a card, on which an owner sees all that a worker would get.

use chrono::{TimeDelta, Utc};
use serde_json::json;
use threadwright_host::{Card, CardState, Choice, Message, NewCard, PlaceId, Result, Text, Tx};

use super::ask::Ask;
use super::call::PendingCall;
use super::store::{self, State};
use crate::context::Core;
use crate::model::Job;
use crate::words;

pub(super) const HANDLER: &str = "coding.forge_request";
/// Accounts on a forge are free, so a limit for each would not be enough.
const MOST_IN_AN_HOUR: usize = 5;

pub(super) enum Doubt {
    /// Its author is not linked to anyone who may start jobs there.
    Stranger,
    /// Its author may not have seen the text as it stands.
    Edited,
}

pub(super) fn raise(
    core: &Core,
    tx: &Tx<'_>,
    channel: &PlaceId,
    ask: &Ask,
    doubt: Doubt,
    job: Option<&Job>,
) -> Result<()> {
    let facts = json!({ "repo": ask.repo, "url": ask.url, "author": ask.by });
    let (state, why) = match doubt {
        Doubt::Stranger if is_one_too_many(core, tx, ask)? => {
            tx.audit(None, "forge.request_dropped", facts)?;
            return store::add(tx, ask, State::Dropped, None);
        }
        Doubt::Stranger => (State::Requested, ", and is not linked to anyone who may start jobs there."),
        Doubt::Edited => (State::Doubted, ", but the text may have been edited since."),
    };
    store::add(tx, ask, state, None)?;
    let (title, whole) = match job.zip(ask.note()) {
        Some((job, note)) => (format!("Pass this on to job {}?", job.id), note),
        None => {
            let parts: Vec<_> = [Some(ask.task()), ask.material.clone()].into_iter().flatten().collect();
            (format!("Start a job on {}?", ask.repo), parts.join("\n\n"))
        }
    };
    let text = Text::new().code(&ask.by).plain(" asked on ").link(ask.name(), &ask.url).plain(why);
    let mut message = words::show_whole(Message::new(text), "", &whole, "task.txt");
    message.text = message.text.line().plain("If you approve, it goes to a worker as your own words.");
    let card = NewCard::new(&ask.key, "request", channel, message.title(title).data(facts));
    tx.open_card(card.action(HANDLER, json!(ask))).map(drop)
}

fn is_one_too_many(core: &Core, tx: &Tx<'_>, ask: &Ask) -> Result<bool> {
    let cooldown = TimeDelta::from_std(core.config().request_cooldown).unwrap_or(TimeDelta::MAX);
    let requests = store::requests(tx, &ask.repo)?;
    let is_too_soon = requests.iter().any(|(author, at)| *author == ask.by && Utc::now() - *at < cooldown);
    let this_hour = requests.iter().filter(|(_, at)| Utc::now() - *at < TimeDelta::hours(1));
    Ok(is_too_soon || this_hour.count() >= MOST_IN_AN_HOUR)
}

/// The job is the approver's: they pay for it and answer its questions.
pub(super) async fn on_settled(core: Core, card: Card) -> Result<()> {
    let CardState::Answered(answer) = card.state else { return Ok(()) };
    if answer.choice != Choice::APPROVE {
        return Ok(());
    }
    let ask: Ask = serde_json::from_value(card.payload)?;
    let pending = PendingCall::new(ask, core.host.caller_in(answer.by, &card.place).await?);
    core.host.write_retrying(move |tx| store::approve(tx, &pending)).await
}
