//! Posting a message once: as an interaction's reply while that can be done, and otherwise in its channel.

use std::borrow::Cow;
use std::sync::Arc;

use serenity::all::{ChannelId, InteractionId, Message, MessageId};
use threadwright_host::surface::{self, Delivery, Kind};
use threadwright_host::{Mention, Text};

use super::{channel_at, setting};
use crate::bot::Bot;
use crate::directory::{ALLOW_MENTIONS, unpingable};
use crate::exchange::{Exchange, Unsent};
use crate::history;
use crate::render::{self, Part, Purpose, Setting, gist};
use crate::rest::{Failure, code};

const NOT_PINNED: &str =
    "The bot may not pin this. Pin it yourself, or give the bot the Pin Messages permission.";

/// The id of the last message posted; none for a result that is not shown.
pub(super) async fn post(bot: &Bot, delivery: &Delivery) -> Result<Option<MessageId>, surface::Failure> {
    let channel = channel_at(&delivery.address)?;
    let delivery = &*with_unpingable_roles(bot, channel, delivery).await;
    bot.await_commands(channel, &delivery.message.text).await;
    let setting = setting(bot, channel, delivery);
    let layout = |purpose| render::parts(delivery, purpose, &setting).map_err(surface::Failure::Refused);
    let parts = layout(Purpose::Post)?;
    let mut look_first = delivery.maybe_sent;
    if let Kind::Result { request, command, private, .. } = &delivery.kind {
        if let Some(exchange) = waiting_for(bot, request) {
            if delivery.message.is_repetition && exchange.withdraw(&bot.rest).await {
                bot.awaiting_result.remove(&exchange.id);
                return Ok(None);
            }
            let roomier =
                Setting { largest_file: exchange.largest_file, ..super::setting(bot, channel, delivery) };
            let parts =
                render::parts(delivery, Purpose::Post, &roomier).map_err(surface::Failure::Refused)?;
            if let Some(id) = reply(bot, &exchange, &parts, *private).await? {
                return Ok(Some(id));
            }
        }
        if *private {
            tracing::warn!(command, "a private result was dropped, as its interaction is gone");
            return Ok(None);
        }
        look_first |= parts.len() > 1;
    }

    let failure = match send(bot, channel, delivery, &parts, look_first).await {
        Ok(Some(id)) if delivery.message.is_pinned => {
            pin(bot, channel, id).await?;
            return Ok(Some(id));
        }
        Ok(id) => return Ok(id),
        Err(failure) => failure,
    };
    let why = match failure.code() {
        _ if delivery.message.files.is_empty() || matches!(delivery.kind, Kind::Card { .. }) => None,
        Some(code::MISSING_PERMISSION) => Some("the bot lacks the Attach Files permission here"),
        Some(code::REQUEST_TOO_LARGE | code::FILE_TOO_LARGE) => Some("Discord found it too large"),
        _ => None,
    };
    let parts = layout(Purpose::PostWithoutFiles(why.ok_or(failure)?))?;
    Ok(send(bot, channel, delivery, &parts, true).await?)
}

/// Says on a message which of its pings notify nobody, since otherwise a card would expire unseen.
async fn with_unpingable_roles<'a>(
    bot: &Bot,
    channel: ChannelId,
    delivery: &'a Delivery,
) -> Cow<'a, Delivery> {
    let pings = &delivery.message.pings;
    let look = async {
        pings.iter().find(|ping| matches!(ping, Mention::Role(_)))?;
        let guild = bot.directory.room(&bot.rest, channel).await.ok()?.guild?;
        Some((guild, bot.directory.roles(&bot.rest, guild).await.ok()?, bot.user().await.ok()?))
    };
    let mut delivery = Cow::Borrowed(delivery);
    if let Some((guild, roles, user)) = look.await {
        for role in unpingable(&roles, guild, user, pings) {
            let message = &mut delivery.to_mut().message;
            let note = format!("The role {} gets no ping: {ALLOW_MENTIONS}.", role.name);
            message.text = std::mem::take(&mut message.text).small().plain(note);
        }
    }
    delivery
}

async fn pin(bot: &Bot, channel: ChannelId, message: MessageId) -> Result<(), Failure> {
    let rest = &bot.rest;
    match rest.call(|| rest.http.pin_message(channel, message, None)).await {
        Err(failure) if failure.is_final() => {
            let notice = bot.notice(channel, &Text::from(NOT_PINNED));
            let _best_effort = rest.once(notice.post(&rest.http, channel, format!("pin{message}"))).await;
            Ok(())
        }
        pinned => pinned,
    }
}

fn waiting_for(bot: &Bot, request: &str) -> Option<Arc<Exchange>> {
    let exchange = bot.awaiting_result.get(&request.parse::<InteractionId>().ok()?)?.clone();
    exchange.is_alive().then_some(exchange)
}

/// Answers the interaction that asked, or gives `None` if that way is closed.
async fn reply(
    bot: &Bot,
    exchange: &Exchange,
    parts: &[Part],
    private: bool,
) -> Result<Option<MessageId>, Failure> {
    let outcome = match exchange.deliver(&bot.rest, parts, private).await {
        Ok(id) => Ok(id),
        Err(Unsent { failure, .. }) if failure.is_final() => Ok(None),
        // A follow-up has no nonce, so the next try goes by way of the channel and its history.
        Err(Unsent { failure, may_repeat: true }) if !private => Err(failure),
        Err(Unsent { failure, .. }) => return Err(failure),
    };
    bot.awaiting_result.remove(&exchange.id);
    outcome
}

async fn send(
    bot: &Bot,
    channel: ChannelId,
    delivery: &Delivery,
    parts: &[Part],
    look_first: bool,
) -> Result<Option<MessageId>, Failure> {
    let earlier = if look_first { earlier_tries(bot, channel, delivery).await? } else { Vec::new() };
    let mut last = None;
    for (n, part) in parts.iter().enumerate() {
        let found = earlier.iter().find(|message| Some(message.id) > last && shows(message, part));
        last = Some(match found {
            Some(message) => message.id,
            None => {
                let call = part.post(&bot.rest.http, channel, format!("{}-{n}", delivery.nonce));
                bot.rest.uploading(part.upload_size(), call).await?.id
            }
        });
    }
    Ok(last)
}

/// The bot's messages that could be an earlier try of this delivery.
async fn earlier_tries(bot: &Bot, channel: ChannelId, delivery: &Delivery) -> Result<Vec<Message>, Failure> {
    let request = match &delivery.kind {
        Kind::Result { request, .. } => request.parse().ok(),
        _ => None,
    };
    let previous = delivery.after.as_ref().and_then(|receipt| receipt.parse().ok()).unwrap_or(0);
    // A reply takes the place of "thinking", which is older than the result.
    let from = request.unwrap_or(history::id_before(delivery.created_at).max(previous));
    let user = bot.user().await?;
    let mut messages = match history::after(&bot.rest, channel, from).await {
        Err(failure) if failure.is_final() => Vec::new(),
        outcome => outcome?,
    };
    messages
        .retain(|message| message.author.id == user && (request.is_some() || message.webhook_id.is_none()));
    Ok(messages)
}

fn shows(message: &Message, part: &Part) -> bool {
    match part.stamp {
        Some(stamp) => message.embeds.iter().any(|embed| embed.timestamp == Some(stamp)),
        None => {
            gist(&message.content) == gist(&part.content) && message.attachments.len() == part.files.len()
        }
    }
}
