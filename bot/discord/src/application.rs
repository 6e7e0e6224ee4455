//! What Discord says of the application that a token belongs to.

use serenity::all::{ApplicationFlags, CurrentApplicationInfo, Permissions};
use threadwright_host::{Error, Result};

use crate::rest::{Failure, Rest};
use crate::{DiscordConfig, DiscordError};

/// What the bot needs in a channel.
pub(crate) const PERMISSIONS: [(Permissions, &str); 9] = [
    (Permissions::VIEW_CHANNEL, "View Channel"),
    (Permissions::SEND_MESSAGES, "Send Messages"),
    (Permissions::SEND_MESSAGES_IN_THREADS, "Send Messages in Threads"),
    (Permissions::CREATE_PUBLIC_THREADS, "Create Public Threads"),
    (Permissions::CREATE_PRIVATE_THREADS, "Create Private Threads"),
    (Permissions::EMBED_LINKS, "Embed Links"),
    (Permissions::ATTACH_FILES, "Attach Files"),
    (Permissions::READ_MESSAGE_HISTORY, "Read Message History"),
    (Permissions::ADD_REACTIONS, "Add Reactions"),
];

/// Only pinned boards need it, so nothing fails without it.
const PIN_MESSAGES: u64 = 1 << 51;

/// A person or a server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Named {
    /// Its id.
    pub id: u64,
    /// Its name, which is someone else's text.
    pub name: String,
}

/// The application behind a bot's token.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Application {
    /// Its name.
    pub name: String,
    /// The person who owns it, or who owns its team.
    pub owner: Option<Named>,
    /// The servers that the bot is in, up to 200.
    pub guilds: Vec<Named>,
    /// Invites the bot to a server, with the least permissions that it needs.
    pub invite_link: String,
    pub(crate) reads_messages: bool,
    pub(crate) is_public: bool,
    pub(crate) needs_code_grant: bool,
    pub(crate) has_endpoint: bool,
}

impl Application {
    /// Asks Discord. `config.ca_file` must be absolute, or start at the current folder.
    pub async fn find(config: &DiscordConfig, token: &str) -> Result<Self> {
        Self::ask(&Rest::new(config, token)?).await
    }

    pub(crate) async fn ask(rest: &Rest) -> Result<Self> {
        let info = rest.call(|| rest.http.get_current_application_info()).await.map_err(explained)?;
        let guilds = rest.call(|| rest.http.get_guilds(None, None)).await.map_err(explained)?;
        // A team's application names a stand-in for the team as its owner, whom nobody can speak as.
        let owner = match &info.team {
            Some(team) => {
                team.members.iter().map(|member| &member.user).find(|user| user.id == team.owner_user_id)
            }
            None => info.owner.as_ref(),
        };
        Ok(Self {
            owner: owner.map(|user| Named { id: user.id.get(), name: user.name.clone() }),
            guilds: guilds.into_iter().map(|guild| Named { id: guild.id.get(), name: guild.name }).collect(),
            invite_link: invite_link(info.id.get()),
            reads_messages: reads_messages(&info),
            is_public: info.bot_public,
            needs_code_grant: info.bot_require_code_grant,
            has_endpoint: info.interactions_endpoint_url.as_ref().is_some_and(|url| !url.is_empty()),
            name: info.name,
        })
    }
}

fn explained(failure: Failure) -> Error {
    match failure {
        Failure::Refused { status: 401, .. } => DiscordError::BadToken.into(),
        failure => {
            Error::user(format!("{failure}. Check that this machine can reach discord.com, then try again."))
        }
    }
}

pub(crate) fn reads_messages(info: &CurrentApplicationInfo) -> bool {
    let switched_on =
        ApplicationFlags::GATEWAY_MESSAGE_CONTENT | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED;
    info.flags.is_none_or(|flags| flags.intersects(switched_on))
}

pub(crate) fn invite_link(application: u64) -> String {
    let permissions: u64 = PERMISSIONS.iter().map(|(permission, _)| permission.bits()).sum();
    let permissions = permissions | PIN_MESSAGES;
    format!(
        "https://discord.com/oauth2/authorize?client_id={application}&scope=bot%20applications.commands\
         &permissions={permissions}"
    )
}
