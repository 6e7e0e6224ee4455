//! What a surface needs when it first meets people, and when it comes back after a gap.

use chrono::{DateTime, Utc};
use rusqlite::{OptionalExtension, params};
use serde_json::json;

use crate::{Audience, Button, ButtonStyle, Command, Host, Mention, Message, Result, Text, Tier};

impl Host {
    /// How to begin: the first steps, with a button for the very first.
    pub fn introduction(&self) -> Message {
        let commands: Vec<&Command> = self.commands().collect();
        let text = crate::help::first_steps(&commands).line().then(Text::prose("`help` shows all commands."));
        let message = Message::new(text).title("How to begin");
        let steps = commands.iter().filter(|command| command.step.is_some());
        match steps.min_by_key(|command| &command.step) {
            Some(first) => {
                let button = Button::command(first.description(), first.name(), json!({}));
                message.button(button.style(ButtonStyle::Go))
            }
            None => message,
        }
    }

    /// The people and roles that the config gives this tier or a higher one.
    pub fn holders_of(&self, tier: Tier) -> Vec<Mention> {
        self.snapshot().host.tiers.mentions(&Audience::tier(tier))
    }

    /// Posts at an address of the surface, unless something has been posted under this name before.
    pub async fn post_once(&self, name: &str, address: &str, message: Message) -> Result<()> {
        let place = self.place_at(address).await?;
        let name = name.to_owned();
        let insert = "INSERT OR IGNORE INTO marks VALUES (?, ?)";
        self.write(move |tx| match tx.execute(insert, params![name, Utc::now()])? {
            0 => Ok(()),
            _ => tx.post(&place, message),
        })
        .await
    }

    /// The moment that was last stored under this name, or at which it was [posted](Self::post_once).
    pub async fn mark(&self, name: &str) -> Result<Option<DateTime<Utc>>> {
        let name = name.to_owned();
        let query = "SELECT at FROM marks WHERE name = ?";
        self.read(move |sql| Ok(sql.query_row(query, [name], |row| row.get(0)).optional()?)).await
    }

    /// Stores a moment under a name.
    pub async fn set_mark(&self, name: &str, at: DateTime<Utc>) -> Result<()> {
        let name = name.to_owned();
        let replace = "INSERT OR REPLACE INTO marks VALUES (?, ?)";
        self.write(move |tx| Ok(tx.execute(replace, params![name, at]).map(drop)?)).await
    }
}
