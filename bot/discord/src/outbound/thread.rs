//! Opening a job's thread once, and archiving it.

use serenity::all::{
    AutoArchiveDuration, Builder, Channel, ChannelId, ChannelType, CreateForumPost, CreateMessage,
    CreateThread, EditThread, GuildChannel,
};
use threadwright_host::Text;
use threadwright_host::surface::{self, Thread};

use super::channel_at;
use crate::bot::Bot;
use crate::history;
use crate::render::{Part, one_line};
use crate::rest::{Failure, Rest, code};

const LONGEST_NAME: usize = 100;
/// Edits do not count as activity, so a shorter time would archive the threads of quiet jobs.
const ARCHIVE_AFTER: AutoArchiveDuration = AutoArchiveDuration::OneWeek;

pub(super) async fn open(bot: &Bot, thread: &Thread) -> Result<ChannelId, surface::Failure> {
    let (rest, parent) = (&bot.rest, channel_at(&thread.parent)?);
    let refused = |why: &str| Err(surface::Failure::Refused(why.to_owned()));
    let Channel::Guild(parent) = rest.call(|| rest.http.get_channel(parent)).await? else {
        return refused("direct messages have no threads");
    };
    let name = one_line(&thread.title, LONGEST_NAME);
    if thread.maybe_open
        && let Some(found) = already_open(bot, &parent, &name, thread).await?
    {
        return Ok(found);
    }
    let opened = match parent.kind {
        ChannelType::Text | ChannelType::News => {
            let is_news = parent.kind == ChannelType::News;
            let kind = if is_news { ChannelType::NewsThread } else { ChannelType::PublicThread };
            let new = CreateThread::new(name).kind(kind).auto_archive_duration(ARCHIVE_AFTER);
            rest.once(new.execute(&rest.http, (parent.id, None))).await
        }
        ChannelType::Forum => {
            let first = Part::notice(&Text::from(name.as_str()));
            let first = CreateMessage::new().content(first.content).allowed_mentions(first.mentions);
            let new = CreateForumPost::new(name, first).auto_archive_duration(ARCHIVE_AFTER);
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

/// Opening a thread takes no nonce, so an earlier try is known by its name and its age.
async fn already_open(
    bot: &Bot,
    parent: &GuildChannel,
    name: &str,
    wanted: &Thread,
) -> Result<Option<ChannelId>, Failure> {
    let user = bot.user().await?;
    let active = bot.rest.call(|| bot.rest.http.get_guild_active_threads(parent.guild_id)).await?;
    let ours = active.threads.into_iter().filter(|thread| {
        (thread.parent_id, thread.owner_id, thread.name.as_str()) == (Some(parent.id), Some(user), name)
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
