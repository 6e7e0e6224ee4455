//! What people do in a test. A refusal, which only that person would see, is a line that starts `refused:`.

use serde_json::Value;
use threadwright_host::{Caller, Person, Press, Refusal, typed};

use crate::{Bot, must, patiently, wait_until};

const REQUEST: &str = "request";

impl Bot {
    /// Has everyone speak at this address from now on. A thread's is `thread-` and its place's id.
    pub fn go_to(&self, address: &str) {
        address.clone_into(&mut self.place.lock());
    }

    /// Replaces someone's roles.
    pub fn set_roles(&self, who: &str, roles: &[&str]) {
        self.chat.roles.lock().insert(who.to_owned(), roles.iter().map(|role| (*role).to_owned()).collect());
    }

    /// Someone as the host sees them.
    pub async fn caller(&self, who: &str) -> Caller {
        let person = Person::new(who, who, self.chat.roles_of(who));
        let place = self.place.lock().clone();
        must(self.host.caller(person, &place).await)
    }

    /// Types a command, as at the terminal: `note_add buy milk`.
    pub async fn run(&self, who: &str, line: &str) -> String {
        let (name, rest) = typed::split(line);
        match self.host.command(name).map(|command| typed::read(command, rest)).transpose() {
            Ok(args) => self.call(who, name, args.unwrap_or_default().into()).await,
            Err(problem) => self.told(Err(Refusal::Invalid(problem))).await,
        }
    }

    /// Calls a command with a JSON object of arguments.
    pub async fn call(&self, who: &str, command: &str, args: Value) -> String {
        let caller = self.caller(who).await;
        let call = async { self.host.admit(&caller, command, &args).await?.run(REQUEST).await.map(drop) };
        self.told(patiently(command, call).await).await
    }

    /// Writes to the bot outside any command.
    pub async fn say(&self, who: &str, text: &str) -> String {
        let heard = self.host.hear(self.caller(who).await, None, text.to_owned());
        self.told(patiently("the listeners", heard).await.map(drop).map_err(Refusal::from)).await
    }

    /// Presses the latest button with this label.
    pub async fn press(&self, who: &str, label: &str) -> String {
        self.press_id(who, &self.chat.button(label)).await
    }

    /// Presses a button whose [id](crate::Chat::button) was taken earlier, as on an old message.
    pub async fn press_id(&self, who: &str, button: &str) -> String {
        self.pressed(who, button, None).await
    }

    /// Presses the latest button with this label, and fills its form with these words.
    pub async fn answer(&self, who: &str, label: &str, words: &str) -> String {
        self.pressed(who, &self.chat.button(label), Some(words)).await
    }

    async fn pressed(&self, who: &str, button: &str, words: Option<&str>) -> String {
        let caller = self.caller(who).await;
        let press = async {
            match self.host.press(&caller, button, words).await? {
                Press::Command(admitted) => admitted.run(REQUEST).await.map(drop),
                Press::Choice { card, choice } => {
                    self.host.answer(&caller, card, &choice.name, words).await.map(drop)
                }
                _ => Err(Refusal::StaleButton),
            }
        };
        self.told(patiently("a press", press).await).await
    }

    async fn told(&self, outcome: Result<(), Refusal>) -> String {
        let said = self.said().await;
        match outcome {
            Ok(()) => said,
            Err(refusal) => format!("refused: {refusal}\n{said}").trim_end().to_owned(),
        }
    }

    /// What has been said since the last look, once nothing more will come.
    pub async fn said(&self) -> String {
        must(patiently("the host to be idle", self.host.idle()).await);
        self.chat.take().join("\n")
    }

    /// Waits for words that come by the clock, or while a command is still running.
    pub async fn sees(&self, words: &str) {
        wait_until(words, || self.chat.shows(words)).await;
    }
}
