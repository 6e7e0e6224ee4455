//! Reads one message with its files, offers it to the host, and tells the writer what became of it.

use std::sync::Arc;
use std::time::Duration;

use serenity::all::{
    Attachment, Builder, CreateMessage, Message, MessageReference, ReactionType, RoleId, User,
};
use threadwright_host::{Error, Hearing, Person, Result, Text};

use super::inbox::Letter;
use crate::bot::Bot;
use crate::outbound::creation;
use crate::render::Part;
use crate::rest::{code, persistently};

/// What a Discord client makes of text that is too long to send.
const PASTE: &str = "message.txt";
/// For all the files of one message together.
const MOST_BYTES: usize = 256 << 10;
const DOWNLOAD_PATIENCE: Duration = Duration::from_mins(2);
const TAKEN: char = '👀';
const NO_CONTENT: &str = "Discord hides this message's text from the bot, so nothing was done. Mention the bot in \
                          it, or ask the operator to switch on the Message Content intent.";

pub(super) fn person(user: &User, roles: &[RoleId]) -> Person {
    Person::new(user.id.to_string(), user.display_name(), roles.iter().map(RoleId::to_string).collect())
}

pub(super) async fn hear(bot: &Arc<Bot>, Letter { message, roles }: &Letter) -> Result<()> {
    let caller = bot.host.caller(person(&message.author, roles), &message.channel_id.to_string()).await?;
    let user = bot.user.get();
    let for_the_bot = message.guild_id.is_none()
        || user.is_some_and(|user| message.mentions_user_id(user))
        || bot.host.is_own_thread(&caller).await?;
    let deserves_reply = for_the_bot && bot.host.tier_of(&caller.person).is_some();
    let tell = |text: Text| {
        if deserves_reply {
            reply(bot, message, &text);
        }
    };

    let mention = user.and_then(|user| message.content.strip_prefix(&format!("<@{user}>")));
    let mut pieces = vec![mention.unwrap_or(&message.content).trim().to_owned()];
    let forwards = &message.message_snapshots;
    for forward in forwards.iter().filter(|forward| !forward.content.trim().is_empty()) {
        pieces.push(format!(
            "A forwarded message, in someone else's words:\n{}",
            Text::new().quote(&forward.content)
        ));
    }
    let (mut problems, mut room, mut whole) = (Text::new(), MOST_BYTES, true);
    let own = message.attachments.iter().map(|file| (file, false));
    let forwarded = forwards.iter().flat_map(|forward| &forward.attachments).map(|file| (file, true));
    for (file, is_forwarded) in own.chain(forwarded).filter(|_| for_the_bot) {
        match text_of(bot, file, &mut room).await {
            Ok(text) if is_forwarded => pieces.push(format!(
                "The forwarded file {}, in someone else's words:\n{}",
                file.filename,
                Text::new().quote(text)
            )),
            Ok(text) if file.filename == PASTE => pieces.push(text),
            Ok(text) => pieces.push(format!("The attached file {}:\n{text}", file.filename)),
            Err(why) => {
                whole &= file.filename != PASTE;
                problems = problems.code(&file.filename).plain(format!(" was not read: {why}.\n"));
            }
        }
    }
    pieces.retain(|piece| !piece.trim().is_empty());

    if !whole || pieces.is_empty() {
        let has_something = !message.attachments.is_empty() || !message.sticker_items.is_empty();
        if !problems.is_empty() {
            tell(problems.plain("Nothing was done with this message."));
        } else if message.content.is_empty() && !has_something && message.poll.is_none() {
            tell(Text::from(NO_CONTENT));
        }
        return Ok(());
    }
    match bot.host.hear(caller, Some(message.id.to_string()), pieces.join("\n\n")).await {
        Ok(Hearing::Taken) => {
            react(bot, message);
            if !problems.is_empty() {
                reply(bot, message, &problems.plain("The rest of the message was taken."));
            }
        }
        Ok(_) => {}
        Err(Error::NotRunning) => return Err(Error::NotRunning),
        Err(error) => {
            let why = bot.host.redactor().redact(&error.to_string());
            tell(Text::from("Nothing was done with this message. ").then(Text::prose(&why)));
            return Err(error);
        }
    }
    Ok(())
}

async fn text_of(bot: &Bot, file: &Attachment, room: &mut usize) -> Result<String, String> {
    const NOT_TEXT: &str = "the bot reads only text files, in UTF-8";
    let too_large =
        || format!("one message may carry {} KiB of text. Send the part that matters", MOST_BYTES >> 10);
    let kind = file.content_type.as_deref().unwrap_or_default();
    if ["image/", "audio/", "video/"].iter().any(|media| kind.starts_with(media)) {
        return Err(NOT_TEXT.into());
    }
    let limit = *room;
    if file.size as usize > limit {
        return Err(too_large());
    }
    let download = persistently(|| bot.rest.download(&file.url, limit));
    let Ok(Ok(bytes)) = tokio::time::timeout(DOWNLOAD_PATIENCE, download).await else {
        return Err("Discord would not hand it over. Send it again".into());
    };
    let text = String::from_utf8(bytes.ok_or_else(too_large)?).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or(NOT_TEXT)?;
    *room -= text.len();
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn react(bot: &Arc<Bot>, message: &Message) {
    let (owner, channel, id) = (bot.clone(), message.channel_id, message.id);
    bot.spawn(async move {
        let (rest, emoji) = (&owner.rest, ReactionType::from(TAKEN));
        if let Err(failure) =
            persistently(|| rest.minor(rest.http.create_reaction(channel, id, &emoji))).await
        {
            tracing::debug!("no reaction was added: {failure}");
        }
    });
}

fn reply(bot: &Arc<Bot>, message: &Message, text: &Text) {
    let (owner, channel) = (bot.clone(), message.channel_id);
    let reference = MessageReference::from((channel, message.id)).fail_if_not_exists(false);
    let plain = creation(&Part::notice(text), format!("re{}", message.id));
    bot.spawn(async move {
        let rest = &owner.rest;
        let send = |post: CreateMessage| {
            persistently(move || rest.minor(post.clone().execute(&rest.http, (channel, None))))
        };
        let sent = match send(plain.clone().reference_message(reference)).await {
            Err(failure) if failure.code() == Some(code::REPLY_NEEDS_HISTORY) => send(plain).await,
            sent => sent,
        };
        if let Err(failure) = sent {
            tracing::warn!("a reply was not shown: {failure}");
        }
    });
}
