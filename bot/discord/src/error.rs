//! Why the surface cannot run. Each of these needs a person; everything else is retried.

use std::path::PathBuf;

/// A fault that stops the Discord surface, worded with its fix.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DiscordError {
    /// A file named in the config cannot be used.
    #[error("cannot use discord.{key} ({}): {why}", path.display())]
    File {
        /// The config key.
        key: &'static str,
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The token could not even be sent.
    #[error(
        "the Discord token has spaces or characters that no token has: copy it again from the developer \
         portal's Bot page, with nothing around it"
    )]
    MalformedToken,
    /// Discord does not know the token.
    #[error(
        "Discord refused the token (401, or close code 4004): reset it on the developer portal's Bot page and \
         use the new one. The client secret and the public key are not the token"
    )]
    BadToken,
    /// Discord will not give the bot its events.
    #[error(
        "Discord refused the bot's intents (close code {0}), even without Message Content: update Threadwright, \
         and look for a notice on the developer portal's Bot page"
    )]
    Intents(u16),
    /// The bot would need several gateway connections.
    #[error(
        "the bot is in too many servers for one connection (close code 4011): give Threadwright an application \
         of its own, with Public Bot switched off"
    )]
    TooManyGuilds,
    /// Discord has retired the API version.
    #[error("Discord no longer serves API version 10 (close code 4012): update Threadwright")]
    ApiVersion,
    /// The HTTP client could not be built.
    #[error("cannot set up the connection to Discord: {0}")]
    Setup(String),
}

impl From<DiscordError> for threadwright_host::Error {
    fn from(error: DiscordError) -> Self {
        Self::Start(error.to_string())
    }
}
