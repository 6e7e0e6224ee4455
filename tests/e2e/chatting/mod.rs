//! Talking to the bot in a channel, over the Discord stand-in.

mod agents;
mod authority;
mod channels;
mod files;
mod turns;

use discord_standin::{BOT, Message, Person};

/// Writes to the bot, with a mention.
fn tell(person: &Person, channel: u64, text: &str) -> Message {
    person.say(channel, &format!("<@{BOT}> {text}"))
}
