//! The stand-in, a bot that can be stopped and started on it, and people to talk as.

use std::cell::RefCell;
use std::sync::Once;
use std::time::Duration;

use discord_standin::{Discord, GENERAL, Limits, Person};
use threadwright_host::{CardId, CardState, Config, Host, Message, NewCard, PlaceId, Result, Tx};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::plugin::Kit;

pub const PATIENCE: Duration = Duration::from_secs(90);
const TIERS: &str =
    "[tiers]\nowner = { users = [200, 201] }\nadmin = { roles = [300] }\nmember = { users = [400] }\n";

thread_local! {
    /// Each test has a thread, on which its whole runtime runs.
    static LOG: RefCell<Vec<u8>> = RefCell::default();
}

struct ThreadLog;

impl std::io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        print!("{}", String::from_utf8_lossy(bytes));
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn log() -> String {
    LOG.with_borrow(|log| String::from_utf8_lossy(log).into_owned())
}

pub fn forget_log() {
    LOG.take();
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("waited in vain for {what}"));
}

pub fn general() -> PlaceId {
    PlaceId::channel(GENERAL.to_string())
}

pub struct Stage {
    pub discord: Discord,
    pub kit: Kit,
    pub owner: Person,
    pub member: Person,
    pub stranger: Person,
    /// The `[discord]` section for the next start.
    pub config: String,
    pub folder: tempfile::TempDir,
    running: Option<(Host, CancellationToken, JoinHandle<Result<()>>)>,
}

impl Stage {
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// Starts with more keys under `[discord]`.
    pub async fn start_with(keys: &str) -> Self {
        let mut stage = Self::set();
        stage.config += keys;
        stage.connect().await;
        stage
    }

    /// Everything but the bot.
    pub fn set() -> Self {
        static LOGGING: Once = Once::new();
        LOGGING.call_once(|| {
            let filter = EnvFilter::new("info,serenity=trace");
            tracing_subscriber::fmt()
                .with_env_filter(filter)
                .with_ansi(false)
                .with_writer(|| ThreadLog)
                .init();
        });
        forget_log();
        // A loaded machine must not fail a test. That answers do not wait for work has tests of its own.
        let discord =
            Discord::start_with(Limits { answer_within: PATIENCE, patience: PATIENCE, ..Limits::default() });
        Self {
            kit: Kit::default(),
            owner: discord.person(200, "owner", &[]),
            member: discord.person(400, "member", &[]),
            stranger: discord.person(500, "stranger", &[]),
            config: format!("{}token_file = {:?}\n", discord.config(), discord.token_file()),
            folder: tempfile::tempdir().unwrap(),
            running: None,
            discord,
        }
    }

    pub fn launch(&mut self) {
        let text = format!("{TIERS}{}", self.config);
        let config = Config::from_text(&self.folder.path().join("config.toml"), &text).unwrap();
        let section = config.section("discord").unwrap();
        let (host, stop) = (Host::new(config, &[&self.kit]).unwrap(), CancellationToken::new());
        self.running = Some((host.clone(), stop.clone(), tokio::spawn(crate::serve(host, section, stop))));
    }

    pub async fn connect(&mut self) {
        let sessions = || log().matches("connected to Discord").count();
        let before = sessions();
        self.launch();
        until("the bot to connect", || sessions() > before).await;
    }

    /// Waits for the bot to end by itself.
    pub async fn ended(&mut self) -> Result<()> {
        let (host, _, task) = self.running.take().unwrap();
        let outcome = timeout(PATIENCE, task).await.expect("the bot to end").unwrap();
        assert!(host.is_stopping());
        outcome
    }

    pub async fn stop(&mut self) {
        self.running.as_ref().unwrap().1.cancel();
        self.ended().await.unwrap();
        self.discord.wait_until_disconnected().await;
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.connect().await;
    }

    pub fn host(&self) -> &Host {
        &self.running.as_ref().unwrap().0
    }

    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    ) -> T {
        self.host().write(change).await.unwrap()
    }

    pub async fn post(&self, place: &PlaceId, message: Message) {
        let place = place.clone();
        self.write(move |tx| tx.post(&place, message)).await;
    }

    pub async fn ask(&self, card: NewCard) -> CardId {
        self.write(move |tx| tx.open_card(card)).await
    }

    pub async fn settled(&self, card: CardId) -> CardState {
        timeout(PATIENCE, self.host().settled(card)).await.expect("the card to settle").unwrap()
    }

    /// Waits until the bot has said all that it has to say.
    pub async fn quiet(&self) {
        timeout(PATIENCE, self.host().idle()).await.expect("the outbox to empty").unwrap();
    }

    /// Starts the first job, and gives its place and its thread once its progress is up.
    pub async fn job(&self) -> (PlaceId, u64) {
        self.owner.run(GENERAL, "task", &[("repo", "acme/app"), ("task", "fix it")]).await;
        let thread = self.discord.wait_for_thread("acme/app").await;
        self.quiet().await;
        (PlaceId::channel("job"), thread)
    }

    pub async fn heard(&self, count: usize) -> Vec<String> {
        until("messages to be heard", || self.kit.heard.lock().len() >= count).await;
        self.kit.heard.lock().clone()
    }
}

/// Every conversation also checks that the bot kept Discord's rules, read its events and logged no token.
impl Drop for Stage {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.discord.assert_no_violations();
            let log = log();
            assert!(!log.contains(discord_standin::TOKEN) && !log.contains("interaction-token"));
            assert!(!log.contains("could not be read and was skipped"));
        }
    }
}

/// A card that asks about a command.
pub fn card(place: &PlaceId, command: &str) -> NewCard {
    let message = Message::new(threadwright_host::Text::new().block("sh", command)).title("Run this?");
    NewCard::new(command, "hold", place, message)
}
