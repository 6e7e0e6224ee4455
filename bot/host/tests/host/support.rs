//! A host on a temporary folder, and the people who talk to it.

use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;
use threadwright_host::surface::Failure;
use threadwright_host::{
    CardId, Command, Config, Message, NewCard, PlaceId, Plugin, Registry, Reply, Result, Tier, Tx,
};
pub use threadwright_testkit::wait_until;

/// Olga and Omar are owners, Ada is an admin by her role, Max is a member, and Nia is nobody.
pub const TIERS: &str = r#"
[tiers]
owner = { users = ["olga", "omar"] }
admin = { roles = ["staff"] }
member = { users = ["max"] }
"#;

pub const STORE: &str = "data/threadwright.db";

pub type Register = fn(&mut Registry) -> Result<()>;

pub struct Named(pub &'static str, pub Register);

impl Plugin for Named {
    fn name(&self) -> &str {
        self.0
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        self.1(registry)
    }
}

pub fn nothing(_: &mut Registry) -> Result<()> {
    Ok(())
}

/// A command that only says that it ran.
pub fn command(name: &str, tier: Tier) -> Command {
    Command::new(name, "A command", tier, async |call| Ok(reply(format!("Ran {}.", call.command()))))
}

pub fn reply(text: impl Into<String>) -> Reply {
    Reply::new(Message::new(text.into()))
}

pub fn lobby() -> PlaceId {
    PlaceId::channel("lobby")
}

pub fn card(key: &str, place: &PlaceId) -> NewCard {
    NewCard::new(key, "question", place, Message::new("Go on?").title("A question").tag(key))
}

pub fn config(folder: &Path, text: &str) -> Config {
    Config::from_text(&folder.join("bot.toml"), text).unwrap()
}

pub fn outage() -> Failure {
    Failure::Retry { why: "The chat is down.".into(), after: None }
}

pub fn forbidden() -> Failure {
    Failure::Refused("Missing permission.".into())
}

/// The test kit's bot, with the people above and a plugin that is one function.
pub struct Bot(threadwright_testkit::Bot);

impl std::ops::Deref for Bot {
    type Target = threadwright_testkit::Bot;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Bot {
    pub async fn start(register: Register) -> Self {
        Self::start_in(Arc::new(tempfile::tempdir().unwrap()), register).await.unwrap()
    }

    pub async fn start_in(folder: Arc<TempDir>, register: Register) -> Result<Self> {
        let bot = threadwright_testkit::Bot::with(Named("test", register)).config(TIERS).folder(folder);
        let bot = bot.start().await?;
        bot.set_roles("ada", &["staff"]);
        Ok(Self(bot))
    }

    pub async fn crash(self) -> Self {
        Self(self.0.crash().await)
    }

    pub async fn crash_and(self, sql: &str) -> Self {
        Self(self.0.crash_and(sql).await)
    }

    /// Crashes, and comes back to find its cards older by this much.
    pub async fn hours_later(self, hours: u32) -> Self {
        let earlier = |column| format!("{column} = datetime({column}, '-{hours} hours') || '+00:00'");
        Self(
            self.0
                .crash_and(&format!("UPDATE cards SET {}, {}", earlier("remind_at"), earlier("expires_at")))
                .await,
        )
    }

    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    ) -> T {
        self.host.write(change).await.unwrap()
    }

    pub async fn open(&self, card: NewCard) -> CardId {
        self.write(move |tx| tx.open_card(card)).await
    }
}
