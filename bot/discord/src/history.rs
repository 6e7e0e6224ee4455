//! Reading a channel's past.

use chrono::{DateTime, Utc};
use serde_json::Value;
use serenity::all::{ChannelId, Message, MessageId};
use serenity::http::{LightMethod, Request, Route};

use crate::lenient;
use crate::rest::{Failure, Rest};

const PAGE: u8 = 100;
const MOST_PAGES: usize = 50;
const DISCORD_EPOCH_MS: i64 = 1_420_070_400_000;
/// How far this machine's clock may be ahead of Discord's.
const CLOCK_SKEW_MS: i64 = 5_000;

/// An id below that of anything Discord has made since this moment.
pub(crate) fn id_before(moment: DateTime<Utc>) -> u64 {
    u64::try_from(moment.timestamp_millis() - DISCORD_EPOCH_MS - CLOCK_SKEW_MS).unwrap_or(0) << 22
}

/// The messages after an id, oldest first, up to 5000.
pub(crate) async fn after(rest: &Rest, channel: ChannelId, id: u64) -> Result<Vec<Message>, Failure> {
    pages_after(rest, channel, id, MOST_PAGES).await
}

/// The messages after an id, oldest first, up to 100 for each page.
pub(crate) async fn pages_after(
    rest: &Rest,
    channel: ChannelId,
    id: u64,
    pages: usize,
) -> Result<Vec<Message>, Failure> {
    let mut messages: Vec<Message> = Vec::new();
    let mut from = id.max(1);
    for _ in 0..pages {
        let query = vec![("limit", PAGE.to_string()), ("after", from.to_string())];
        let request = Request::new(Route::ChannelMessages { channel_id: channel }, LightMethod::Get);
        let request = request.params(Some(query));
        let page: Vec<Value> = rest.call(|| rest.http.fire(request.clone())).await?;
        let is_last = page.len() < PAGE.into();
        for raw in page {
            let id = raw["id"].as_str().and_then(|id| id.parse().ok()).unwrap_or(from);
            from = from.max(id);
            match lenient::parse(raw) {
                Ok(message) => messages.push(message),
                Err(_) => {
                    tracing::error!("the message {id} cannot be read, and is left out: update Threadwright")
                }
            }
        }
        if is_last {
            break;
        }
    }
    messages.sort_by_key(|message| message.id);
    Ok(messages)
}

pub(crate) async fn message(rest: &Rest, channel: ChannelId, id: MessageId) -> Result<Message, Failure> {
    let request =
        Request::new(Route::ChannelMessage { channel_id: channel, message_id: id }, LightMethod::Get);
    let raw: Value = rest.call(|| rest.http.fire(request.clone())).await?;
    lenient::parse(raw).map_err(|_| Failure::unreadable())
}
