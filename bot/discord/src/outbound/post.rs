//! Posting a message once: as an interaction's reply while that can be done, and otherwise in its channel.

use serenity::all::{Builder, ChannelId, CreateMessage, InteractionId, Message, MessageId, Nonce};
use threadwright_host::surface::{self, Delivery, Kind};

use super::channel_at;
use crate::bot::Bot;
use crate::exchange::Unsent;
use crate::history;
use crate::render::{self, Part, Purpose};
use crate::rest::{Failure, code};

/// The id of the last message posted; none for a private result that can no longer be shown.
pub(super) async fn post(bot: &Bot, delivery: &Delivery) -> Result<Option<MessageId>, surface::Failure> {
    let layout = |purpose| render::parts(delivery, purpose, &bot.guilds).map_err(surface::Failure::Refused);
    let parts = layout(Purpose::Post)?;
    let mut look_first = delivery.maybe_sent;
    if let Kind::Result { request, command, private, .. } = &delivery.kind {
        match reply(bot, request, &parts, *private).await? {
            Some(id) => return Ok(Some(id)),
            None if *private => {
                tracing::warn!(command, "a private result was dropped, as its interaction is gone");
                return Ok(None);
            }
            None => look_first |= parts.len() > 1,
        }
    }

    let channel = channel_at(&delivery.address)?;
    let failure = match send(bot, channel, delivery, &parts, look_first).await {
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

/// Answers the interaction that asked, or gives `None` if that way is closed.
async fn reply(
    bot: &Bot,
    request: &str,
    parts: &[Part],
    private: bool,
) -> Result<Option<MessageId>, Failure> {
    let waiting = request.parse::<InteractionId>().ok().and_then(|id| bot.awaiting_result.get(&id));
    let Some(exchange) = waiting.map(|it| it.clone()).filter(|it| it.is_alive()) else { return Ok(None) };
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
                let message = creation(part, format!("{}-{n}", delivery.nonce));
                let call = message.execute(&bot.rest.http, (channel, None));
                bot.rest.uploading(part.upload_size(), call).await?.id
            }
        });
    }
    Ok(last)
}

/// A post that Discord makes only once, however often it is sent within a few minutes.
pub(crate) fn creation(part: &Part, nonce: String) -> CreateMessage {
    CreateMessage::new()
        .content(&part.content)
        .embeds(part.embeds.clone())
        .components(part.rows.clone())
        .files(part.files.clone())
        .allowed_mentions(part.mentions.clone())
        .nonce(Nonce::String(nonce))
        .enforce_nonce(true)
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
        None => message.content == part.content && message.attachments.len() == part.files.len(),
    }
}
