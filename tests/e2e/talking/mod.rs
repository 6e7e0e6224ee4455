//! Talking to a job's worker on Discord: steering, files, voice notes, right-clicks and private threads.

mod files;
mod private;
mod right_click;
mod steering;
mod voice;

use discord_standin::Message;

use crate::support::*;

/// The smallest thing that passes for a picture.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89";

/// Waits for the reaction that says a message was taken. Those before it in its channel are settled by then.
async fn taken(guild: &Guild, message: &Message) {
    until("the message is taken", || guild.discord.message(message).unwrap().reactions == ["👀"]).await;
}
