//! How a writer learns what became of their message: a reaction, or a reply.

use std::sync::Arc;

use serenity::all::{Builder, CreateAttachment, CreateMessage, Message, MessageReference, ReactionType};
use threadwright_host::Text;

use crate::bot::Bot;
use crate::render::{Part, width};
use crate::rest::{code, persistently};

const TAKEN: char = '👀';
const TRANSCRIPT: &str = "Your voice note, as heard:";
/// Beyond this, a reply may have to be shortened.
const LONGEST_SHOWN: usize = 1500;

pub(super) fn react(bot: &Arc<Bot>, message: &Message) {
    let owner = bot.clone();
    let channel = message.channel_id;
    let id = message.id;
    bot.spawn(async move {
        let rest = &owner.rest;
        let emoji = ReactionType::from(TAKEN);
        if let Err(failure) =
            persistently(|| rest.minor(rest.http.create_reaction(channel, id, &emoji))).await
        {
            tracing::debug!("no reaction was added: {failure}");
        }
    });
}

pub(super) fn reply(bot: &Arc<Bot>, message: &Message, text: &Text) {
    bot.spawn(send(bot.clone(), message, &bot.notice(message.channel_id, text), "re"));
}

/// Shows what was heard in a voice note.
pub(super) fn show_words(bot: &Arc<Bot>, message: &Message, words: &str) {
    let words = bot.host.redactor().redact(words);
    let mut part = bot.notice(message.channel_id, &Text::from(TRANSCRIPT).quote(&words));
    let is_long = width(&words) > LONGEST_SHOWN;
    part.files.extend(is_long.then(|| CreateAttachment::bytes(words, "transcript.txt")));
    bot.spawn(send(bot.clone(), message, &part, "tr"));
}

/// Whether a reply of the bot's says that it has dealt with the message.
pub(super) fn is_verdict(reply: &Message) -> bool {
    !reply.content.starts_with(TRANSCRIPT)
}

fn send(bot: Arc<Bot>, to: &Message, part: &Part, sort: &str) -> impl Future<Output = ()> + use<> {
    let channel = to.channel_id;
    let reference = MessageReference::from((channel, to.id)).fail_if_not_exists(false);
    let plain = part.creation(format!("{sort}{}", to.id));
    async move {
        let rest = &bot.rest;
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
    }
}
