//! The material of a call: its files, the message that was right-clicked, or the whole thread that this starts.

use std::time::{Duration, Instant};

use serenity::all::{Attachment, ChannelId, GuildId, Message, MessageFlags, MessageId, MessageType};
use threadwright_host::{Error, Material, Refusal, Text};

use super::mentions::Names;
use super::parcel::{Parcel, is_hidden};
use crate::bot::Bot;
use crate::history;
use crate::rest::{Failure, code};

/// How long a message is kept for its form. After that, or after a restart, Discord is asked for it.
pub(super) const KEPT_FOR: Duration = Duration::from_hours(1);
const MOST_MESSAGES: usize = 200;

pub(super) fn remember(bot: &Bot, message: &Message) {
    bot.clicked.insert(message.id, (Instant::now(), message.clone()));
}

/// The files as material. A task about a screenshot makes no sense without it, so each must be read.
pub(super) async fn files(bot: &Bot, attachments: &[Attachment]) -> Result<Material, Refusal> {
    let names = Names::for_messages(bot, None, &[]).await.map_err(Error::user)?;
    let mut parcel = Parcel::new(bot, &names, true);
    for file in attachments {
        parcel.attach(file).await;
    }
    match parcel.problems.is_empty() {
        true => Ok(Material::new("", parcel.files)),
        false => {
            Err(Refusal::Invalid(format!("{}\nNothing was done.", parcel.problems.to_string().trim_end())))
        }
    }
}

/// The material, and what is missing from it.
pub(super) async fn material(
    bot: &Bot,
    guild: Option<GuildId>,
    channel: ChannelId,
    id: MessageId,
) -> Result<(Material, Text), Refusal> {
    let unread = |failure: Failure| {
        let why = match failure.code() {
            Some(code::UNKNOWN_MESSAGE) => "it was deleted".to_owned(),
            _ => failure.to_string(),
        };
        Refusal::Invalid(format!("The message could not be read ({why}), so nothing was done."))
    };
    let rest = &bot.rest;
    let clicked = match bot.clicked.get(&id).map(|kept| kept.1.clone()) {
        Some(message) => message,
        None => history::message(rest, channel, id).await.map_err(unread)?,
    };
    // Within a thread, the message that started it is shown by one that points to it.
    let first = match &clicked.referenced_message {
        Some(first) if clicked.kind == MessageType::ThreadStarterMessage => first,
        _ => &clicked,
    };
    if is_hidden(first) {
        return Err(Refusal::Invalid(
            "Discord no longer shows the bot that message, so nothing was done. Right-click it again.".into(),
        ));
    }
    // A thread has the id of the message that starts it, be that in its channel or, in a forum, within it.
    let starts_thread = first.id.get() == channel.get()
        || first.thread.is_some()
        || first.flags.is_some_and(|flags| flags.contains(MessageFlags::HAS_THREAD));
    let history = match starts_thread {
        true => {
            history::pages_after(
                rest,
                ChannelId::new(first.id.get()),
                first.id.get(),
                MOST_MESSAGES / 100 + 1,
            )
            .await
        }
        false => Ok(Vec::new()),
    };
    let is_said = |it: &&Message| matches!(it.kind, MessageType::Regular | MessageType::InlineReply);
    let later: Vec<&Message> = history.iter().flatten().filter(is_said).collect();

    let names = Names::for_messages(bot, guild, &[&[first][..], &later].concat()).await.map_err(unread)?;
    let mut parcel = Parcel::new(bot, &names, true);
    parcel.quote(&names.author(first), first).await;
    let mut hidden = 0;
    for (n, message) in later.iter().enumerate() {
        if n == MOST_MESSAGES || parcel.room() == 0 {
            parcel.problem(format!("The thread is long, so only its first {} messages were read.", n + 1));
            parcel.pieces.push("(The rest of the thread is left out.)".into());
            break;
        }
        hidden += usize::from(is_hidden(message));
        parcel.quote(&names.author(message), message).await;
    }
    let has_messages = first.thread.as_ref().is_some_and(|thread| thread.message_count > Some(0));
    match &history {
        Err(failure) => parcel.problem(format!("Its thread was not read: {failure}.")),
        Ok(all) if all.is_empty() && has_messages => {
            parcel.problem("Its thread was not read: the bot lacks the Read Message History permission.");
        }
        Ok(_) if hidden > 0 => parcel.problem(format!(
            "Discord hides {hidden} of the thread's messages from the bot. The operator can switch on the Message \
             Content intent."
        )),
        Ok(_) => {}
    }
    if parcel.pieces.is_empty() {
        return Err(Refusal::Invalid("That message has no text or files, so nothing was done.".into()));
    }
    Ok((Material::new(parcel.pieces.join("\n\n"), parcel.files), parcel.problems))
}
