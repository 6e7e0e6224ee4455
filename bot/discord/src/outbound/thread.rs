//! Opening a job's thread once, and archiving it.

use serenity::all::{
    AutoArchiveDuration, Builder, Channel, ChannelId, ChannelType, CreateForumPost, CreateMessage,
    CreateThread, EditThread, GuildId, MessageId,
};
use threadwright_host::Text;
use threadwright_host::surface::{self, Thread};

use super::{channel_at, tags};
use crate::bot::Bot;
use crate::history;
use crate::render::one_line;
use crate::rest::{Failure, Rest, code};

const LONGEST_NAME: usize = 100;

/// Edits do not count as activity, so a shorter time would archive the threads of quiet jobs.
const ARCHIVE_AFTER: AutoArchiveDuration = AutoArchiveDuration::OneWeek;

pub(super) async fn open(bot: &Bot, thread: &Thread) -> Result<ChannelId, surface::Failure> {
    let rest = &bot.rest;
    let parent = channel_at(&thread.parent)?;
    if let Some(guest) = &thread.guest {
        return open_privately(bot, thread, parent, guest).await;
    }
    let opened = open_publicly(bot, thread, parent).await?;
    if let Some(asker) = thread.asker.as_ref().and_then(|id| id.parse().ok())
        && let Err(failure) = rest.call(|| rest.http.add_thread_channel_member(opened, asker)).await
    {
        tracing::warn!("whoever asked for a thread was not added to it: {failure}");
    }
    Ok(opened)
}

async fn open_publicly(bot: &Bot, thread: &Thread, parent: ChannelId) -> Result<ChannelId, surface::Failure> {
    let rest = &bot.rest;
    let Channel::Guild(parent) = rest.call(|| rest.http.get_channel(parent)).await? else {
        return refused("direct messages have no threads");
    };
    let name = one_line(&thread.title, LONGEST_NAME);
    if thread.maybe_open
        && let Some(found) = already_open(bot, parent.guild_id, parent.id, &name, thread).await?
    {
        return Ok(found);
    }
    let opened = match parent.kind {
        ChannelType::Text | ChannelType::News => {
            if let Some(starter) = thread.starter.as_ref().and_then(|id| id.parse().ok())
                && let Some(opened) = start_from(rest, parent.id, starter, &name).await?
            {
                return Ok(opened);
            }
            let is_news = parent.kind == ChannelType::News;
            let kind = if is_news { ChannelType::NewsThread } else { ChannelType::PublicThread };
            let new = CreateThread::new(name).kind(kind).auto_archive_duration(ARCHIVE_AFTER);
            rest.once(new.execute(&rest.http, (parent.id, None))).await
        }
        ChannelType::Forum => {
            let first = bot.notice(parent.id, &Text::from(name.as_str()));
            let first = CreateMessage::new().content(first.content).allowed_mentions(first.mentions);
            let new = CreateForumPost::new(name, first).auto_archive_duration(ARCHIVE_AFTER);
            let new = new.set_applied_tags(tags::named(&parent.available_tags, "Working"));
            rest.once(new.execute(&rest.http, parent.id)).await
        }
        _ if parent.thread_metadata.is_some() => return refused("this is a thread already"),
        _ => return refused("this kind of channel has no threads"),
    };
    match opened {
        Err(Failure::Refused { code: code::MISSING_PERMISSION, .. }) => {
            refused("the bot lacks the Create Public Threads permission")
        }
        opened => Ok(opened?.id),
    }
}

/// `None` if Discord will not start one there, as when the message was deleted.
async fn start_from(
    rest: &Rest,
    channel: ChannelId,
    message: MessageId,
    name: &str,
) -> Result<Option<ChannelId>, Failure> {
    let new = CreateThread::new(name).auto_archive_duration(ARCHIVE_AFTER);
    match rest.once(new.execute(&rest.http, (channel, Some(message)))).await {
        // Such a thread has its message's id.
        Ok(_) | Err(Failure::Refused { code: code::HAS_THREAD, .. }) => {
            Ok(Some(ChannelId::new(message.get())))
        }
        Err(failure) if failure.is_final() => Ok(None),
        Err(failure) => Err(failure),
    }
}

fn refused(why: &str) -> Result<ChannelId, surface::Failure> {
    Err(surface::Failure::Refused(why.to_owned()))
}

/// Threads do not nest, so this one goes beside the private thread where it was asked for.
async fn open_privately(
    bot: &Bot,
    thread: &Thread,
    asked_in: ChannelId,
    guest: &str,
) -> Result<ChannelId, surface::Failure> {
    let rest = &bot.rest;
    let name = one_line(&thread.title, LONGEST_NAME);
    let room = bot.directory.room(rest, asked_in).await?;
    let (Some(guild), Some(channel), Ok(guest)) = (room.guild, room.parent, guest.parse()) else {
        return refused("this is no longer a thread");
    };
    let found =
        if thread.maybe_open { already_open(bot, guild, channel, &name, thread).await? } else { None };
    let new = CreateThread::new(name).kind(ChannelType::PrivateThread).auto_archive_duration(ARCHIVE_AFTER);
    let opened = match found {
        Some(found) => found,
        None => match rest.once(new.execute(&rest.http, (channel, None))).await {
            Err(Failure::Refused { code: code::MISSING_PERMISSION, .. }) => {
                return refused("the bot lacks the Create Private Threads permission");
            }
            opened => opened?.id,
        },
    };
    rest.call(|| rest.http.add_thread_channel_member(opened, guest)).await?;
    Ok(opened)
}

/// Opening a thread takes no nonce, so an earlier try is known by its name and its age.
async fn already_open(
    bot: &Bot,
    guild: GuildId,
    parent: ChannelId,
    name: &str,
    wanted: &Thread,
) -> Result<Option<ChannelId>, Failure> {
    let user = bot.user().await?;
    let active = bot.rest.call(|| bot.rest.http.get_guild_active_threads(guild)).await?;
    let ours = active.threads.into_iter().filter(|thread| {
        (thread.parent_id, thread.owner_id, thread.name.as_str()) == (Some(parent), Some(user), name)
            && (thread.kind == ChannelType::PrivateThread) == wanted.guest.is_some()
            && thread.id.get() > history::id_before(wanted.created_at)
    });
    Ok(ours.map(|thread| thread.id).max())
}

pub(super) async fn set_archived(rest: &Rest, thread: ChannelId, archived: bool) -> Result<(), Failure> {
    match rest.call(|| EditThread::new().archived(archived).execute(&rest.http, thread)).await {
        Err(Failure::Refused { code: code::ARCHIVED, .. }) if archived => Ok(()),
        outcome => outcome.map(drop),
    }
}
