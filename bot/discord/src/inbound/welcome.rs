//! What the bot says when it finds itself in a server.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use serde_json::json;
use serenity::all::{ChannelType, Guild, GuildId, Permissions, PrivateChannel, UserId};
use threadwright_host::{Error, Mention, Message, Result, Text, Tier, Tone};

use crate::bot::Bot;
use crate::rest::{Failure, persistently};

/// A server that the bot has been in for longer needs no greeting.
const NEW_FOR: TimeDelta = TimeDelta::days(30);

pub(super) fn not_served(guild: GuildId) -> String {
    format!(
        "This bot does not serve this server. Its operator can add `{guild}` to `guilds` under `[discord]`."
    )
}

/// Greets a server, or tells the owners of one that is not in the config. Each happens once.
pub(super) async fn arrive(bot: Arc<Bot>, guild: Guild) {
    super::logged(match bot.serves(Some(guild.id)) {
        true => greet(&bot, &guild).await,
        false => tell_owners(&bot, &guild).await,
    });
}

async fn greet(bot: &Bot, guild: &Guild) -> Result<()> {
    let is_new = Utc::now().timestamp() - guild.joined_at.unix_timestamp() < NEW_FOR.num_seconds();
    let user = bot.user().await.map_err(Error::user)?;
    let Some(member) = guild.members.get(&user).filter(|_| is_new) else { return Ok(()) };
    let needed = Permissions::VIEW_CHANNEL | Permissions::SEND_MESSAGES | Permissions::EMBED_LINKS;
    let open = guild.channels.values().filter(|channel| {
        channel.kind == ChannelType::Text && guild.user_permissions_in(channel, member).contains(needed)
    });
    let first = open.min_by_key(|it| (Some(it.id) != guild.system_channel_id, it.position, it.id));
    let Some(channel) = first else { return Ok(()) };
    let name = format!("discord:greeted:{}", guild.id);
    bot.host.post_once(&name, &channel.id.to_string(), bot.host.introduction()).await
}

async fn tell_owners(bot: &Bot, guild: &Guild) -> Result<()> {
    let advice = format!("To serve it, add `{}` to `guilds` under `[discord]`, and restart.", guild.id);
    tracing::warn!("the bot is in the server {}, which is not in the config. {advice}", guild.id);
    let text =
        Text::from("The bot is in the server ").strong(&guild.name).plain(", and does nothing there. ");
    let message = Message::new(text.then(Text::prose(&advice))).title("A server is not in the config");
    for owner in users_of(bot, Tier::Owner) {
        let name = format!("discord:unlisted:{}:{owner}", guild.id);
        if bot.host.mark(&name).await?.is_none()
            && let Ok(channel) = direct_channel(bot, owner).await
        {
            bot.host.post_once(&name, &channel.id.to_string(), message.clone().tone(Tone::Attention)).await?;
        }
    }
    Ok(())
}

/// Those whom the config names by id, with this tier or a higher one.
pub(super) fn users_of(bot: &Bot, tier: Tier) -> Vec<UserId> {
    let id = |holder| if let Mention::User(id) = holder { id.parse().ok() } else { None };
    bot.host.holders_of(tier).into_iter().filter_map(id).collect()
}

pub(super) async fn direct_channel(bot: &Bot, user: UserId) -> Result<PrivateChannel, Failure> {
    let body = json!({ "recipient_id": user });
    persistently(|| bot.rest.minor(bot.rest.http.create_private_channel(&body))).await
}
