//! A forum post's tag, which shows how its job stands.

use serde_json::json;
use serenity::all::{Channel, ChannelId, ForumTag, ForumTagId};

use super::thread::set_archived;
use crate::bot::Bot;
use crate::rest::Failure;

/// The tags that the bot sets and clears, where a forum has them. It leaves all others alone.
const STATES: [&str; 5] = ["Needs you", "Ready", "Working", "Shipped", "Closed"];
const MOST_TAGS: usize = 5;

pub(super) fn named(tags: &[ForumTag], name: &str) -> Option<ForumTagId> {
    tags.iter().find(|tag| tag.name.trim().eq_ignore_ascii_case(name)).map(|tag| tag.id)
}

pub(super) async fn set(bot: &Bot, post: ChannelId, state: &str) -> Result<(), Failure> {
    let rest = &bot.rest;
    let Some(forum) = bot.directory.room(rest, post).await?.parent else { return Ok(()) };
    let available = bot.directory.room(rest, forum).await?.tags;
    let states: Vec<_> = STATES.iter().filter_map(|state| named(&available, state)).collect();
    if states.is_empty() {
        return Ok(());
    }
    let Channel::Guild(now) = rest.call(|| rest.http.get_channel(post)).await? else { return Ok(()) };
    let others = now.applied_tags.iter().copied().filter(|tag| !states.contains(tag));
    let wanted: Vec<_> = others.chain(named(&available, state)).take(MOST_TAGS).collect();
    if wanted == now.applied_tags {
        return Ok(());
    }
    // An archived post takes no other change.
    let change = json!({ "applied_tags": wanted, "archived": false });
    rest.call(|| rest.http.edit_thread(post, &change, None)).await?;
    match now.thread_metadata.is_some_and(|thread| thread.archived) {
        true => set_archived(rest, post, true).await,
        false => Ok(()),
    }
}
