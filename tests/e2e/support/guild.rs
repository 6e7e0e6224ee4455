//! The real binary on the Discord stand-in.

use std::fs::File;
use std::path::PathBuf;
use std::process::Child;

use discord_standin::{Discord, GENERAL, Message, Person};
use regex::Regex;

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
        Self::new(config).await.add_app().await
    }

    /// Like [`Self::with_app`], with more commands as slash commands of their own.
    pub async fn listing(commands: &str, config: &str) -> Self {
        let guild = Self::new(config).await;
        guild
            .world
            .configure(&format!("{config}\n{}slash_commands = [{commands:?}]", guild.discord.config()));
        guild.add_app().await
    }

    /// Like [`Self::with_app`], with a `results_channel`, which it returns too.
    pub async fn with_results_channel() -> (Self, u64) {
        let guild = Self::new("").await;
        let results = guild.discord.add_channel("results");
        guild.world.configure(&format!("results_channel = {results}\n{}", guild.discord.config()));
        (guild.add_app().await, results)
    }

    async fn add_app(mut self) -> Self {
        self.start().await;
        self.ada.command(GENERAL, "repo_add", &[("source", APP)]).await.reply_with("Added").await;
        self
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

    /// The message that a job's thread starts from changes as the job goes on, so it is only named.
    pub fn show(&self, channel: u64) -> String {
        let at_first = r"bot: (?:\| )?Job (\d+) on \S+ is under way.*";
        let later = r"bot:\n  \| # Job (\d+) · \S+\n  \| [^@].*\n  \| \*\*.*\*\*\n  \| -# #.*";
        let opening = Regex::new(&format!("{at_first}|{later}")).unwrap();
        stable(opening.replace_all(&self.discord.show(channel), "bot: <how job $1$2 stands>"))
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
