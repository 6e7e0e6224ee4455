//! Reads one message as its writer means it, offers it to the host, and tells them what became of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use serenity::all::{Attachment, Message, MessageFlags, MessageType, RoleId};
use threadwright_host::{Error, Hearing, InboundMessage, Result, Text};

use super::feedback::{react, reply, show_words};
use super::mentions::Names;
use super::parcel::{Parcel, is_hidden, text_in};
use crate::bot::Bot;
use crate::directory::Room;
use crate::rest::persistently;

/// What a Discord client makes of text that is too long to send.
const PASTE: &str = "message.txt";
const LARGEST_PASTE: u32 = 256 << 10;
/// How long someone is not told again why their messages do nothing.
pub(super) const HINT_LASTS: Duration = Duration::from_mins(10);
const NO_CONTENT: &str = "Discord hides this message's text from the bot, so nothing was done. Mention the bot in \
                          it, or ask the operator to switch on the Message Content intent.";
const NO_ROLES: &str = "Nothing was done: roles do not count in a direct message, and the config does not name your \
                        id. Mention the bot in a server.";
const REPLIED_HIDDEN: &str = "The message that you replied to was not read: Discord hides it from the bot. Paste its \
                              text, or right-click it and look under Apps.";

pub(super) async fn hear(bot: &Arc<Bot>, message: &Message, roles: &[RoleId]) -> Result<()> {
    let host = &bot.host;
    let id = message.id.to_string();
    if let Some(guild) = message.guild_id.filter(|_| !bot.serves(message.guild_id)) {
        if !was_hinted(bot, message) {
            hint(bot, message, &super::welcome::not_served(guild));
        }
        return Ok(());
    }
    let room = match message.guild_id {
        Some(_) => {
            persistently(|| bot.directory.room(&bot.rest, message.channel_id)).await.map_err(Error::user)?
        }
        None => Room::default(),
    };
    let caller = room.caller(host, message.channel_id, &message.author, roles).await?;
    if host.has_heard(&caller, &id).await? {
        return Ok(());
    }
    let names = Names::for_messages(bot, message.guild_id, &[message]).await.map_err(Error::user)?;
    let is_addressed = message.guild_id.is_none()
        || names.is_addressed(message)
        || (forwards_from_here(message) && host.is_own_thread(&caller).await?);
    if message.mention_everyone && !is_addressed {
        return host.pass_over(&caller, &id, is_addressed).await;
    }
    // Asked only where it matters, since for a stranger it goes through every command.
    let attends = async || host.attends_to(&caller, is_addressed).await;
    let is_unknown_in_dm = async || Ok::<_, Error>(message.guild_id.is_none() && !attends().await?);
    if is_hidden(message) {
        if !was_hinted(bot, message) && attends().await? {
            hint(bot, message, NO_CONTENT);
        }
        return host.pass_over(&caller, &id, is_addressed).await;
    }

    let fetches = has_files(message) && attends().await?;
    let mut parcel = Parcel::new(bot, &names, fetches);
    let words = read(bot, message, &names, fetches, &mut parcel).await;
    let Parcel { pieces, files, problems, .. } = parcel;
    let has_quotes = !pieces.is_empty();
    let text = words.map(|words| [words, pieces].concat().join("\n\n").trim().to_owned());
    let Some(text) = text.filter(|text| !text.is_empty() || !files.is_empty()) else {
        if !problems.is_empty() && attends().await? {
            reply(bot, message, &problems.plain("Nothing was done with this message."));
        } else if !was_hinted(bot, message) && is_unknown_in_dm().await? {
            hint(bot, message, NO_ROLES);
        } else if is_addressed && !message.content.is_empty() {
            match host.admit(&caller, "help", &Value::Null).await {
                Ok(_) => return host.introduce(&caller, &id).await,
                Err(refusal) if !was_hinted(bot, message) => hint(bot, message, &refusal.to_string()),
                Err(_) => {}
            }
        }
        return host.pass_over(&caller, &id, is_addressed).await;
    };
    let mut letter = InboundMessage::default();
    letter.id = Some(id);
    letter.text = text;
    letter.is_addressed = is_addressed;
    letter.files = files;
    letter.has_quotes = has_quotes;
    let replied = message.message_reference.as_ref().filter(|_| message.kind == MessageType::InlineReply);
    letter.replies_to = replied.and_then(|replied| replied.message_id).map(|id| id.to_string());
    match host.hear_message(caller.clone(), letter).await {
        Ok(Hearing::Taken) => {
            react(bot, message);
            if !problems.is_empty() {
                reply(bot, message, &problems.plain("The rest of the message was taken."));
            }
        }
        Ok(Hearing::Ignored) if !was_hinted(bot, message) && is_unknown_in_dm().await? => {
            hint(bot, message, NO_ROLES)
        }
        Ok(_) => {}
        Err(error) => {
            if !matches!(error, Error::NotRunning) && attends().await? {
                let why = host.redactor().redact(&error.to_string());
                reply(
                    bot,
                    message,
                    &Text::from("Nothing was done with this message. ").then(Text::prose(&why)),
                );
            }
            return Err(error);
        }
    }
    Ok(())
}

fn was_hinted(bot: &Bot, message: &Message) -> bool {
    bot.hinted.get(&(message.channel_id, message.author.id)).is_some_and(|told| told.elapsed() <= HINT_LASTS)
}

fn hint(bot: &Arc<Bot>, message: &Message, why: &str) {
    bot.hinted.insert((message.channel_id, message.author.id), Instant::now());
    reply(bot, message, &Text::prose(why));
}

/// A forward has no text in which to mention the bot, and one to the place that it came from is for nobody else.
fn forwards_from_here(message: &Message) -> bool {
    !message.message_snapshots.is_empty()
        && message.message_reference.as_ref().is_some_and(|origin| origin.channel_id == message.channel_id)
}

fn has_files(message: &Message) -> bool {
    !message.attachments.is_empty()
        || message.message_snapshots.iter().any(|forward| !forward.attachments.is_empty())
        || message.referenced_message.as_deref().is_some_and(has_files)
}

/// The person's own words, with the rest put in the parcel. `None` if some of their own could not be had.
async fn read(
    bot: &Arc<Bot>,
    message: &Message,
    names: &Names<'_>,
    fetches: bool,
    parcel: &mut Parcel<'_>,
) -> Option<Vec<String>> {
    let mut words = vec![names.own_words(message)];
    let is_spoken = message.flags.is_some_and(|flags| flags.contains(MessageFlags::IS_VOICE_MESSAGE));
    for file in message.attachments.iter().filter(|_| fetches) {
        let more = if is_spoken {
            transcribe(bot, file, parcel).await.inspect(|words| show_words(bot, message, words))
        } else if file.filename == PASTE {
            paste(file, parcel).await
        } else {
            parcel.attach(file).await;
            continue;
        };
        words.push(more.map_err(|why| parcel.unread(file, &why)).ok()?);
    }
    let forward = "A forwarded message, in someone else's words";
    let is_forward = parcel.quote_forwards(forward, message).await;
    let says_something = is_forward || !parcel.files.is_empty() || words.iter().any(|it| !it.is_empty());
    // A bare mention hands over the message that it replies to, which a sticker or a failed file does not.
    if message.kind == MessageType::InlineReply && (says_something || !message.content.is_empty()) {
        match &message.referenced_message {
            Some(replied) if is_hidden(replied) => parcel.problem(REPLIED_HIDDEN),
            Some(replied) => {
                parcel
                    .quote(&format!("In reply to this message by {}", names.author(replied)), replied)
                    .await;
            }
            None => parcel.problem("The message that you replied to was not read: it is gone."),
        }
    }
    words.retain(|words| !words.trim().is_empty());
    Some(words)
}

async fn paste(file: &Attachment, parcel: &mut Parcel<'_>) -> Result<String, String> {
    if file.size > LARGEST_PASTE {
        let most = LARGEST_PASTE >> 10;
        return Err(format!("a message may have {most} KiB of text. Send it as a file of another name"));
    }
    text_in(parcel.download(file).await?).ok_or_else(|| "it is not text in UTF-8".into())
}

async fn transcribe(bot: &Bot, file: &Attachment, parcel: &mut Parcel<'_>) -> Result<String, String> {
    let transcriber = bot.transcriber.as_ref().ok_or(
        "this bot takes no voice notes. Type it, or ask the operator to set up `[discord.transcription]`",
    )?;
    let longest = transcriber.longest();
    if file.duration_secs.is_some_and(|seconds| seconds > longest.as_secs_f64()) {
        let longest = humantime_serde::re::humantime::format_duration(longest);
        return Err(format!("a voice note may last {longest}. Send a shorter one"));
    }
    let words = transcriber.words(&bot.host, &file.filename, &parcel.download(file).await?).await;
    words.map_err(|why| format!("{why}. Send it again, or type it"))
}
