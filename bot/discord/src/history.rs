//! Reading a channel's past.

use chrono::{DateTime, Utc};
use serenity::all::{ChannelId, Message, MessageId};
use serenity::http::MessagePagination;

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
    for _ in 0..pages {
        let from = messages.last().map_or(MessageId::new(id.max(1)), |last| last.id);
        let read = || rest.http.get_messages(channel, Some(MessagePagination::After(from)), Some(PAGE));
        let mut page = rest.call(read).await?;
        page.sort_by_key(|message| message.id);
        let is_last = page.len() < PAGE.into();
        messages.extend(page);
        if is_last {
            break;
        }
    }
    Ok(messages)
}
