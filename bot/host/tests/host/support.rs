//! A host on a temporary folder, and the people who talk to it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use threadwright_host::rusqlite::Connection;
use threadwright_host::{
    Caller, CardId, Command, Config, Host, Message, NewCard, Outcome, Person, PlaceId, Plugin, Press,
    Refusal, Registry, Reply, Result, Tier, Tx, audit,
};

use crate::chat::Chat;

/// Olga and Omar are owners, Ada is an admin by her role, Max is a member, and Nia is nobody.
pub const TIERS: &str = r#"
[tiers]
owner = { users = ["olga", "omar"] }
admin = { roles = ["staff"] }
member = { users = ["max"] }
"#;

pub const STORE: &str = "data/threadwright.db";
const PATIENCE: Duration = Duration::from_secs(60);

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

pub async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub async fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let polling = async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    patiently(what, polling).await;
}

pub struct Bot {
    pub host: Host,
    pub chat: Arc<Chat>,
    pub folder: Arc<TempDir>,
    register: Register,
}

impl Bot {
    pub async fn start(register: Register) -> Self {
        Self::start_in(Arc::new(tempfile::tempdir().unwrap()), register).await.unwrap()
    }

    pub async fn start_in(folder: Arc<TempDir>, register: Register) -> Result<Self> {
        let host = Host::new(config(folder.path(), TIERS), &[&Named("test", register)])?;
        let chat = Arc::<Chat>::default();
        host.start(chat.clone()).await?;
        Ok(Self { host, chat, folder, register })
    }

    /// What `kill -9` would leave at this moment: all that is committed, with no winding down.
    pub fn remains(&self) -> Arc<TempDir> {
        let copy = tempfile::tempdir().unwrap();
        std::fs::create_dir(copy.path().join("data")).unwrap();
        let store = Connection::open(self.folder.path().join(STORE)).unwrap();
        store.execute("VACUUM INTO ?", [copy.path().join(STORE).to_str().unwrap()]).unwrap();
        Arc::new(copy)
    }

    pub async fn crash(self) -> Self {
        Self::start_in(self.remains(), self.register).await.unwrap()
    }

    /// Crashes, and comes back to find its cards older by this much.
    pub async fn hours_later(self, hours: u32) -> Self {
        let remains = self.remains();
        let earlier = |column| format!("{column} = datetime({column}, '-{hours} hours') || '+00:00'");
        let update = format!("UPDATE cards SET {}, {}", earlier("remind_at"), earlier("expires_at"));
        Connection::open(remains.path().join(STORE)).unwrap().execute_batch(&update).unwrap();
        Self::start_in(remains, self.register).await.unwrap()
    }

    pub fn configure(&self, text: &str) {
        self.host.reconfigure(config(self.folder.path(), text)).unwrap();
    }

    pub async fn caller(&self, name: &str) -> Caller {
        let roles = if name == "ada" { vec!["staff".to_owned()] } else { Vec::new() };
        self.host.caller(Person::new(name, name, roles), "lobby").await.unwrap()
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

    pub async fn call(&self, who: &str, command: &str, args: Value) -> Result<Outcome, Refusal> {
        self.host.admit(&self.caller(who).await, command, &args).await?.run("request").await
    }

    /// Runs a command, and gives what follows.
    pub async fn run(&self, who: &str, command: &str) -> String {
        self.run_with(who, command, json!({})).await
    }

    pub async fn run_with(&self, who: &str, command: &str, args: Value) -> String {
        self.told(self.call(who, command, args).await.map(drop)).await
    }

    /// Presses the latest button with this label, and gives what follows.
    pub async fn press(&self, who: &str, label: &str) -> String {
        self.press_id(who, &self.chat.button(label)).await
    }

    pub async fn press_id(&self, who: &str, button: &str) -> String {
        let caller = self.caller(who).await;
        let pressing = async {
            match self.host.press(&caller, button, None).await? {
                Press::Command(admitted) => admitted.run("request").await.map(drop),
                Press::Choice { card, choice } => {
                    self.host.answer(&caller, card, &choice.name, None).await.map(drop)
                }
                _ => unreachable!(),
            }
        };
        self.told(pressing.await).await
    }

    async fn told(&self, outcome: Result<(), Refusal>) -> String {
        let said = self.said().await;
        outcome.map_or_else(
            |refusal| format!("refused: {refusal}\n{said}").trim_end().to_owned(),
            |()| said.clone(),
        )
    }

    /// What the chat has been shown since the last look, once nothing more will come. Results do not queue
    /// with the rest, so they are put last.
    pub async fn said(&self) -> String {
        patiently("the host to be idle", self.host.idle()).await.unwrap();
        let mut lines = self.chat.take();
        lines.sort_by_key(|line| line.contains(": ✗") || line.contains(": Ran "));
        lines.join("\n")
    }

    /// Waits for words that come by the clock, or while a command is still running.
    pub async fn sees(&self, words: &str) {
        wait_until(words, || self.chat.shows(words)).await;
    }

    pub fn audit(&self) -> String {
        let mut lines = Vec::new();
        let note = |mut entry: audit::Entry| {
            entry.detail.sort_all_objects();
            lines.push(format!("{} {} {}", entry.user.as_deref().unwrap_or("-"), entry.action, entry.detail));
            Ok(())
        };
        audit::read(self.host.data_dir(), note).unwrap();
        lines.join("\n")
    }
}
