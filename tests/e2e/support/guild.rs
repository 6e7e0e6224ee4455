//! The real binary on the Discord stand-in.

use std::fs::File;
use std::path::PathBuf;
use std::process::Child;

use discord_standin::{Discord, GENERAL, Message, Person};

use super::{APP, World, stable};

pub struct Guild {
    pub world: World,
    pub discord: Discord,
    /// An owner.
    pub ada: Person,
    /// The binary to start, which is the stock one unless a test has built its own.
    pub program: PathBuf,
    bot: Option<Child>,
}

impl Guild {
    /// `config` is as for [`World::new`]. The bot is not started.
    pub async fn new(config: &str) -> Self {
        let discord = Discord::start();
        let mut world = World::new(&format!("{config}\n{}", discord.config())).await;
        world.env.push(("DISCORD_TOKEN".into(), discord_standin::TOKEN.into()));
        let program = crate::program();
        Self { world, ada: discord.person(200, "ada", &[]), discord, program, bot: None }
    }

    pub async fn with_app(config: &str) -> Self {
        let mut guild = Self::new(config).await;
        guild.start().await;
        guild.ada.command(GENERAL, "repo_add", &[("source", APP)]).await.reply_with("Added").await;
        guild
    }

    pub fn spawn(&mut self) {
        let log = File::options().create(true).append(true).open(self.world.path("bot.log")).unwrap();
        self.bot = Some(self.world.command_of(&self.program, &["serve"]).stderr(log).spawn().unwrap());
    }

    pub async fn start(&mut self) {
        self.spawn();
        self.discord.wait_until_connected().await;
    }

    pub async fn kill(&mut self) {
        self.end();
        self.discord.wait_until_disconnected().await;
    }

    fn end(&mut self) {
        if let Some(mut bot) = self.bot.take() {
            bot.kill().unwrap();
            bot.wait().unwrap();
        }
    }

    /// Has Ada give a task in `#general`, and returns its thread.
    pub async fn task(&self, task: &str) -> u64 {
        self.ada.run(GENERAL, "repo_task", &[("repo", APP), ("task", task)]).await;
        self.discord.wait_for_thread(task).await
    }

    /// The first message with these words that has this button.
    pub async fn offering(&self, channel: u64, words: &str, button: &str) -> Message {
        let offers = |message: &Message| message.contains(words) && message.buttons().contains(&button);
        self.discord.wait_for_match(channel, words, offers).await
    }

    /// The last message of a job that is done: its report, if it has commits.
    pub async fn ended(&self, channel: u64, job: i64) -> Message {
        let titles = [format!("Job {job} done"), format!("· job {job} ·")];
        let is_last = |message: &Message| titles.iter().any(|title| message.contains(title));
        self.discord.wait_for_match(channel, &format!("the end of job {job}"), is_last).await
    }

    pub fn show(&self, channel: u64) -> String {
        stable(self.discord.show(channel))
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.world.path("bot.log")).unwrap_or_default()
    }
}

impl Drop for Guild {
    fn drop(&mut self) {
        self.end();
        if std::thread::panicking() {
            return eprintln!("{}\n{}", self.discord.show_all(), self.log());
        }
        assert!(!self.log().contains("panicked"), "{}", self.log());
        self.discord.assert_no_violations();
        self.world.model.assert_no_violations();
    }
}
