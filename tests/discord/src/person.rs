//! What a person can do in a Discord client. Anything that a client would not allow panics.

use serde_json::{Value, json};

use crate::interaction::{AUTOCOMPLETE, COMMAND, PRESS};
use crate::message::{COMPONENTS_V2, VOICE, pings};
use crate::transcriber::OGG;
use crate::world::{Kind, World, items, text};
use crate::{Discord, File, Interaction, Message};

/// Someone who is a member of every guild.
#[derive(Clone)]
pub struct Person {
    pub(crate) discord: Discord,
    /// Their user id.
    pub id: u64,
}

/// A message with more than text.
#[derive(Clone, Default)]
pub struct Draft(Message);

impl Draft {
    /// A message with this text, which may be empty.
    pub fn new(text: &str) -> Self {
        Self(Message { content: text.to_owned(), ..Message::default() })
    }

    /// A message that is made of these newer components, as other bots send.
    pub fn of_components(components: Value) -> Self {
        Self(Message { rows: items(&components).to_vec(), flags: COMPONENTS_V2, ..Message::default() })
    }

    /// Adds an embed, however odd.
    pub fn embed(mut self, embed: Value) -> Self {
        self.0.embeds.push(embed);
        self
    }

    /// Attaches a file. Like a long paste, it has no content type.
    pub fn file(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.0.files.push(File { name: name.to_owned(), bytes: bytes.into(), id: 0 });
        self
    }

    /// Makes it a reply, which pings the other message's author.
    pub fn reply_to(mut self, message: &Message) -> Self {
        (self.0.kind, self.0.reply_to) = (19, Some(message.id));
        self.0.pings.insert(format!("<@{}>", message.author));
        self
    }

    /// Makes it a reply with the ping switched off.
    pub fn quiet_reply_to(mut self, message: &Message) -> Self {
        (self.0.kind, self.0.reply_to) = (19, Some(message.id));
        self
    }

    /// A voice note, in which a [`Transcriber`](crate::Transcriber) hears these words.
    pub fn voice(words: &str, seconds: u32) -> Self {
        let note = Self(Message { flags: VOICE, seconds: Some(seconds), ..Message::default() });
        note.file("voice-message.ogg", [OGG, words.as_bytes()].concat())
    }

    /// Makes it someone else's message, which the person forwards.
    pub fn forwarded(mut self) -> Self {
        (self.0.forwarded, self.0.flags) = (true, 1 << 14);
        self
    }

    /// A forward of this message's text.
    pub fn forward_of(message: &Message) -> Self {
        let mut draft = Self::new(&message.content).forwarded();
        draft.0.origin = Some((message.channel, message.id));
        draft
    }

    /// Sends it through a webhook that bears the person's id.
    pub fn through_webhook(mut self) -> Self {
        self.0.webhook = Some(901);
        self
    }

    /// Makes it a system message, such as 4 for a renamed thread.
    pub fn system(mut self, kind: u8) -> Self {
        self.0.kind = kind;
        self
    }
}

impl Person {
    /// Their DM channel with the bot.
    pub fn dm(&self) -> u64 {
        self.discord.shared.write(|world| world.direct_channel(self.id))
    }

    /// Writes a message, whether or not the bot is connected.
    pub fn say(&self, channel: u64, text: &str) -> Message {
        self.send(channel, Draft::new(text))
    }

    /// Writes a message with files, a reply or another kind.
    pub fn send(&self, channel: u64, Draft(mut message): Draft) -> Message {
        assert!(message.content.chars().count() <= 4000, "a client sends this much text as message.txt");
        self.discord.shared.write(|world| {
            assert!(!world.channel(channel).locked, "the thread is locked");
            let place = world.channel(channel);
            assert!(
                place.members.as_ref().is_none_or(|it| it.contains(&self.id)),
                "they are not in that thread"
            );
            let in_forum = place.parent.is_some_and(|parent| world.channel(parent).kind == Kind::Forum);
            // The first message of a forum post has the post's id.
            let id = if in_forum && place.messages.is_empty() { channel } else { world.new_id() };
            (message.id, message.channel, message.author) = (id, channel, self.id);
            message.pings.extend(pings(&message.content, &Value::Null));
            for file in &mut message.files {
                file.id = world.new_id();
            }
            world.add_message(message.clone());
            world.look_at(&message)
        })
    }

    /// Runs a slash command and waits for its reply.
    pub async fn run(&self, channel: u64, name: &str, args: &[(&str, &str)]) -> Message {
        self.command(channel, name, args).await.reply().await
    }

    /// Sends a slash command, once it is registered and the bot is connected. Values are written as typed.
    /// One that the client does not list is sent through `/more`, as a person would.
    pub async fn command(&self, channel: u64, name: &str, args: &[(&str, &str)]) -> Interaction {
        let find = |world: &World| {
            let named =
                |name: &str| world.offered(channel).into_iter().find(|it| it["name"] == name).cloned();
            named(name).or_else(|| named("more"))
        };
        let command = self.discord.wait(&format!("/{name} to be offered"), Some(channel), find).await;
        if command["name"] != name {
            return self.through_more(channel, &command, name, args).await;
        }
        for option in items(&command["options"]).iter().filter(|it| it["required"] == true) {
            assert!(args.iter().any(|it| option["name"] == it.0), "/{name} requires {}", option["name"]);
        }
        self.interact(COMMAND, channel, invocation(&command, args), None).await
    }

    /// With no arguments, a form that asks for nothing required is submitted as it is.
    async fn through_more(
        &self,
        channel: u64,
        more: &Value,
        name: &str,
        args: &[(&str, &str)],
    ) -> Interaction {
        let quoted = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"");
        let typed: Vec<_> =
            args.iter().map(|(name, value)| format!("{name}=\"{}\"", quoted(value))).collect();
        let data = invocation(more, &[("command", name), ("arguments", &typed.join(" "))]);
        let sent = self.interact(COMMAND, channel, data, None).await;
        if args.is_empty() && sent.answer().await["type"] == 9 {
            let form = sent.form().await;
            if form.is_complete() {
                return form.submit(&[]).await;
            }
        }
        sent
    }

    /// Sends a slash command with a file in its `attachment` option.
    pub async fn command_with_file(
        &self,
        channel: u64,
        name: &str,
        args: &[(&str, &str)],
        file: (&str, &[u8]),
    ) -> Interaction {
        let command = self.registered(channel, name).await;
        let (id, resolved) = self.discord.shared.write(|world| world.upload(channel, file));
        let mut data = invocation(&command, &[args, &[("attachment", &id)]].concat());
        data["resolved"] = resolved;
        self.interact(COMMAND, channel, data, None).await
    }

    /// Types into the last of `args` and returns the suggestions as (label, value).
    pub async fn autocomplete(
        &self,
        channel: u64,
        name: &str,
        args: &[(&str, &str)],
    ) -> Vec<(String, String)> {
        let command = self.registered(channel, name).await;
        let ((focused, typed), filled) = args.split_last().expect("an argument to type into");
        let option = option(&command, focused);
        assert_eq!(option["autocomplete"], true, "/{name} {focused} has no autocomplete");
        let mut data = invocation(&command, filled);
        let typing = json!({"name": focused, "type": option["type"], "value": typed, "focused": true});
        data["options"].as_array_mut().unwrap().push(typing);
        let answer = self.interact(AUTOCOMPLETE, channel, data, None).await.answer().await;
        let pair = |it: &Value| {
            let value = it["value"].as_str().map_or_else(|| it["value"].to_string(), String::from);
            (text(&it["name"]).to_owned(), value)
        };
        items(&answer["data"]["choices"]).iter().map(pair).collect()
    }

    /// Presses a button that the message has now.
    pub async fn press(&self, message: &Message, label: &str) -> Interaction {
        let now = self.discord.message(message).unwrap_or_else(|| panic!("this was deleted:\n{message}"));
        self.press_stale(&now, label).await
    }

    /// Presses a button that the message had when the test looked, as a client that missed an edit does.
    pub async fn press_stale(&self, message: &Message, label: &str) -> Interaction {
        assert!(message.private_to.is_none_or(|it| it == self.id), "they cannot see:\n{message}");
        let button = message.components().find(|it| it["label"] == label && it["disabled"] != true);
        let button = button.unwrap_or_else(|| panic!("there is no [{label}] on:\n{message}"));
        let data = json!({"custom_id": button["custom_id"], "component_type": 2});
        self.interact(PRESS, message.channel, data, Some(message.clone())).await
    }

    /// Picks an option from one of the message's menus.
    pub async fn choose(&self, message: &Message, label: &str) -> Interaction {
        let pick = |menu: &Value| {
            let option = items(&menu["options"]).iter().find(|it| it["label"] == label)?;
            Some(json!({"custom_id": menu["custom_id"], "component_type": 3, "values": [option["value"]]}))
        };
        let data = message.components().find_map(pick);
        let data = data.unwrap_or_else(|| panic!("no menu has {label:?} on:\n{message}"));
        self.interact(PRESS, message.channel, data, Some(message.clone())).await
    }

    /// Right-clicks a message and picks a command under Apps. Discord shows the bot that message whatever its intents.
    pub async fn right_click(&self, message: &Message, label: &str) -> Interaction {
        let (command, id) = (self.registered(message.channel, label).await, message.id.to_string());
        assert_eq!(command["type"], 3, "{label} is not offered on messages");
        let target = self.discord.shared.read(|world| world.message_json(message, true));
        let data = json!({"id": command["id"], "name": label, "type": 3, "target_id": id,
                          "resolved": {"messages": {&id: target}}});
        self.interact(COMMAND, message.channel, data, None).await
    }

    pub(crate) async fn interact(
        &self,
        kind: u8,
        channel: u64,
        data: Value,
        source: Option<Message>,
    ) -> Interaction {
        self.discord.wait_until_connected().await;
        let id =
            self.discord.shared.write(|world| world.begin(kind, self.id, channel, data, source.as_ref()));
        Interaction { person: self.clone(), id, channel, source }
    }

    async fn registered(&self, channel: u64, name: &str) -> Value {
        let find = |world: &World| world.offered(channel).into_iter().find(|it| it["name"] == name).cloned();
        self.discord.wait(&format!("/{name} to be offered"), Some(channel), find).await
    }
}

impl World {
    /// The commands that a client lists in a channel: the guild's own, and the global ones for its context.
    pub(crate) fn offered(&self, channel: u64) -> Vec<&Value> {
        let guild = self.channel(channel).guild;
        let context = json!(u8::from(guild.is_none()));
        let global = self.commands.get(&None).into_iter().flatten();
        let global =
            global.filter(|it| it["contexts"].is_null() || items(&it["contexts"]).contains(&context));
        guild.and_then(|_| self.commands.get(&guild)).into_iter().flatten().chain(global).collect()
    }
}

fn option<'a>(command: &'a Value, name: &str) -> &'a Value {
    let found = items(&command["options"]).iter().find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("/{} has no option {name:?}", text(&command["name"])))
}

fn invocation(command: &Value, args: &[(&str, &str)]) -> Value {
    let given = |(name, typed): &(&str, &str)| {
        let option = option(command, name);
        let value = match option["type"].as_u64() {
            Some(4) => json!(typed.parse::<i64>().expect("an integer")),
            Some(5) => json!(typed.parse::<bool>().expect("true or false")),
            Some(10) => json!(typed.parse::<f64>().expect("a number")),
            _ => json!(typed),
        };
        let most = option["max_length"].as_u64().unwrap_or(6000) as usize;
        assert!(typed.chars().count() <= most, "{name} takes {most} characters");
        let choices = items(&option["choices"]);
        assert!(choices.is_empty() || choices.iter().any(|it| it["value"] == value), "{typed} is no choice");
        json!({"name": name, "type": option["type"], "value": value})
    };
    let options: Vec<_> = args.iter().map(given).collect();
    json!({"id": command["id"], "name": command["name"], "type": 1, "options": options})
}
