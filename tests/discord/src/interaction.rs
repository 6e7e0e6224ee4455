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
            "attachment_size_limit": self.limits.largest_upload, "context": u8::from(place.guild.is_none()),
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
    /// Each label, and its input.
    fn inputs(&self) -> impl Iterator<Item = (&str, &Value)> {
        items(&self.modal["components"]).iter().map(|label| (text(&label["label"]), &label["component"]))
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.inputs().all(|(_, input)| input["required"] == false || !preset(input).is_empty())
    }

    /// Fills in inputs and picks from menus by label, and submits. Panics where a client would refuse.
    pub async fn submit(&self, values: &[(&str, &str)]) -> Interaction {
        self.submit_with(values, None).await
    }

    /// The same, with a file's name and bytes for the input that takes files.
    pub async fn submit_with(&self, values: &[(&str, &str)], file: Option<(&str, &[u8])>) -> Interaction {
        for (label, _) in values {
            assert!(self.inputs().any(|it| it.0 == *label), "no input {label:?} in:\n{self}");
        }
        assert!(file.is_none() || self.inputs().any(|it| it.1["type"] == 19), "it takes no files:\n{self}");
        let Interaction { person, channel, source, .. } = &self.opened_by;
        let upload = file.map(|file| person.discord.shared.write(|world| world.upload(*channel, file)));
        let (file_id, resolved) = upload.unzip();
        let filled = |(label, input): (&str, &Value)| {
            let value = values.iter().find(|it| it.0 == label).map_or(preset(input), |it| it.1);
            assert!(input["required"] == false || !value.is_empty(), "{label} is required");
            assert!(value.chars().count() <= 4000, "{label} takes 4000 characters");
            let mut answer = json!({"type": input["type"], "custom_id": input["custom_id"]});
            match input["type"].as_u64() {
                Some(3) => {
                    let picked = items(&input["options"]).iter().find(|it| it["label"] == value);
                    assert!(picked.is_some() || value.is_empty(), "{label} does not offer {value}");
                    answer["values"] = picked.iter().map(|it| it["value"].clone()).collect();
                }
                Some(19) => answer["values"] = json!(file_id.as_slice()),
                _ => answer["value"] = value.into(),
            }
            json!({"type": 18, "component": answer})
        };
        let components: Vec<_> = self.inputs().map(filled).collect();
        let mut data = json!({"custom_id": self.modal["custom_id"], "components": components});
        if let Some(resolved) = resolved {
            data["resolved"] = resolved;
        }
        person.interact(SUBMIT, *channel, data, source.clone()).await
    }
}

/// What an input holds when the form opens.
fn preset(input: &Value) -> &str {
    let picked = items(&input["options"]).iter().find(|it| it["default"] == true);
    picked.map_or(text(&input["value"]), |it| text(&it["label"]))
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "form: {}", text(&self.modal["title"]))?;
        for (label, input) in self.inputs() {
            let optional = if input["required"] == false { " (optional)" } else { "" };
            let options: Vec<_> = items(&input["options"]).iter().map(|it| text(&it["label"])).collect();
            let shown = match input["type"].as_u64() {
                Some(3) => format!("{} ▾ {}", preset(input), options.join(" | ")),
                Some(19) => "Upload".to_owned(),
                _ => input["value"].as_str().unwrap_or(text(&input["placeholder"])).to_owned(),
            };
            write!(f, "\n  {label}{optional}: [{}]", shown.trim_start())?;
        }
        Ok(())
    }
}
