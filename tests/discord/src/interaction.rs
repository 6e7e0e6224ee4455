//! An interaction under way, as Discord records it and as the person who began it sees it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::world::{World, items, text};
use crate::{BOT, Message, Person};

pub(crate) const COMMAND: u8 = 2;
pub(crate) const PRESS: u8 = 3;
pub(crate) const AUTOCOMPLETE: u8 = 4;
pub(crate) const SUBMIT: u8 = 5;

#[derive(Clone)]
pub(crate) struct Exchange {
    pub id: u64,
    pub token: String,
    pub kind: u8,
    pub user: u64,
    pub channel: u64,
    pub started: Instant,
    /// The message whose button began it.
    pub source: Option<u64>,
    pub answer: Option<Value>,
    pub original: Option<u64>,
    pub replies: Vec<u64>,
    pub expired: bool,
    /// A fault touched it, so a late, missing or second answer is not the bot's doing.
    pub excused: bool,
}

impl World {
    pub(crate) fn begin(
        &mut self,
        kind: u8,
        user: u64,
        channel: u64,
        data: Value,
        source: Option<&Message>,
    ) -> u64 {
        assert!(!self.channel(channel).locked, "a client sends no interaction from a locked thread");
        if self.channel(channel).archived {
            self.change_thread(channel, |thread| thread.archived = false);
        }
        let id = self.new_id();
        let token = format!("interaction-token-{id}");
        let place = self.channel(channel);
        let mut event = json!({
            "id": id.to_string(), "application_id": BOT.to_string(), "type": kind, "data": data, "token": token,
            "channel_id": channel.to_string(), "channel": self.channel_json(place), "version": 1,
            "app_permissions": self.permissions(place).to_string(), "locale": "en-US", "entitlements": [],
            "attachment_size_limit": 10 << 20, "context": u8::from(place.guild.is_none()),
        });
        match place.guild {
            Some(guild) => {
                event["guild_id"] = guild.to_string().into();
                event["member"] = self.member_json(user);
                event["member"]["permissions"] = "2147486720".into();
            }
            None => event["user"] = self.user_json(user),
        }
        if let Some(message) = source {
            event["message"] = self.message_json(message, true);
        }
        let exchange = Exchange {
            id,
            token,
            kind,
            user,
            channel,
            started: Instant::now(),
            source: source.map(|it| it.id),
            answer: None,
            original: None,
            replies: Vec::new(),
            expired: false,
            excused: !self.gateway.connected() || self.gateway.holding,
        };
        self.exchanges.insert(id, exchange);
        self.emit("INTERACTION_CREATE", event);
        id
    }

    fn replies(&self, id: u64) -> Vec<Message> {
        let exchange = &self.exchanges[&id];
        let find = |id| self.channels.get(&exchange.channel)?.messages.get(id);
        exchange
            .replies
            .iter()
            .filter_map(find)
            .filter(|it| !it.is_loading())
            .map(|it| self.look_at(it))
            .collect()
    }
}

/// A command, press or form that a person sent.
#[derive(Clone)]
pub struct Interaction {
    pub(crate) person: Person,
    pub(crate) id: u64,
    pub(crate) channel: u64,
    pub(crate) source: Option<Message>,
}

impl Interaction {
    /// Whether the bot answered in time. Under faults it may rightly not have.
    pub async fn acknowledged(&self) -> bool {
        let discord = &self.person.discord;
        // The margin covers an answer that arrived in time and is still being checked.
        let within = discord.shared.read(|world| world.limits.answer_within) + Duration::from_secs(2);
        discord.try_wait(within, |world| world.exchanges[&self.id].answer.clone()).await.is_some()
    }

    pub(crate) async fn answer(&self) -> Value {
        let answer = |world: &World| world.exchanges[&self.id].answer.clone();
        self.person.discord.wait("the interaction's answer", Some(self.channel), answer).await
    }

    /// Waits for the first reply that is more than "thinking".
    pub async fn reply(&self) -> Message {
        self.reply_with("").await
    }

    /// Waits for a reply or follow-up that shows `needle`.
    pub async fn reply_with(&self, needle: &str) -> Message {
        let found = |world: &World| world.replies(self.id).into_iter().find(|it| it.contains(needle));
        self.person.discord.wait(&format!("a reply that shows {needle:?}"), Some(self.channel), found).await
    }

    /// The replies and follow-ups so far.
    pub fn replies(&self) -> Vec<Message> {
        self.person.discord.shared.read(|world| world.replies(self.id))
    }

    /// Waits for the form that the bot answers with.
    pub async fn form(&self) -> Form {
        let answer = self.answer().await;
        assert_eq!(answer["type"], 9, "expected a form, but the answer was {answer}");
        Form { opened_by: self.clone(), modal: answer["data"].clone() }
    }
}

/// An open form. `Display` gives its title and inputs.
pub struct Form {
    opened_by: Interaction,
    modal: Value,
}

impl Form {
    fn inputs(&self) -> impl Iterator<Item = &Value> {
        items(&self.modal["components"]).iter().map(|row| &row["components"][0])
    }

    /// Fills in inputs by label and submits. Panics where a client would refuse.
    pub async fn submit(&self, values: &[(&str, &str)]) -> Interaction {
        for (label, _) in values {
            assert!(self.inputs().any(|it| it["label"] == *label), "no input {label:?} in:\n{self}");
        }
        let row = |input: &Value| {
            let typed = values.iter().find(|it| input["label"] == it.0);
            let value = typed.map_or(text(&input["value"]), |it| it.1);
            assert!(input["required"] == false || !value.is_empty(), "{} is required", input["label"]);
            let most = input["max_length"].as_u64().unwrap_or(4000) as usize;
            assert!(value.chars().count() <= most, "{} takes {most} characters", input["label"]);
            json!({"type": 1, "components": [{"type": 4, "custom_id": input["custom_id"], "value": value}]})
        };
        let rows: Vec<_> = self.inputs().map(row).collect();
        let data = json!({"custom_id": self.modal["custom_id"], "components": rows});
        let Interaction { person, channel, source, .. } = &self.opened_by;
        person.interact(SUBMIT, *channel, data, source.clone()).await
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "form: {}", text(&self.modal["title"]))?;
        for input in self.inputs() {
            let optional = if input["required"] == false { " (optional)" } else { "" };
            let hint = input["value"].as_str().unwrap_or(text(&input["placeholder"]));
            write!(f, "\n  {}{optional}: [{hint}]", text(&input["label"]))?;
        }
        Ok(())
    }
}
