//! A stored message: its form on the wire, and who it pings.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::BOT;
use crate::world::{World, id_of, items, text, timestamp};

pub(crate) const EPHEMERAL: u64 = 1 << 6;
pub(crate) const VOICE: u64 = 1 << 13;
pub(crate) const LOADING: u64 = 1 << 7;
pub(crate) const COMPONENTS_V2: u64 = 1 << 15;

/// A message as it was when the test looked. `Display` gives the text that people see.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// Its snowflake.
    pub id: u64,
    /// The channel or thread that holds it.
    pub channel: u64,
    /// Who wrote it.
    pub author: u64,
    /// The raw Markdown.
    pub content: String,
    /// The embeds as sent.
    pub embeds: Vec<Value>,
    /// Its attachments.
    pub files: Vec<File>,
    /// Everyone whom it or any edit of it pinged: `@everyone`, `@here`, `<@user>` or `<@&role>`.
    pub pings: BTreeSet<String>,
    /// The only person who sees it, if it is ephemeral.
    pub private_to: Option<u64>,
    /// How often it was edited.
    pub edits: usize,
    /// The message flags.
    pub flags: u64,
    /// The bot's reactions.
    pub reactions: Vec<String>,
    /// Whether it is pinned in its channel.
    pub is_pinned: bool,
    /// Its components as sent.
    pub rows: Vec<Value>,
    pub(crate) kind: u8,
    pub(crate) nonce: Option<Value>,
    pub(crate) webhook: Option<u64>,
    pub(crate) reply_to: Option<u64>,
    pub(crate) forwarded: bool,
    /// The channel and id of the message that it forwards, if that is one of the stand-in's.
    pub(crate) origin: Option<(u64, u64)>,
    pub(crate) old: bool,
    /// How long it lasts, if it is a voice note.
    pub(crate) seconds: Option<u32>,
    pub(crate) shown: String,
}

/// An attachment.
#[derive(Clone, Debug, Default)]
pub struct File {
    /// The file's name.
    pub name: String,
    /// What it holds.
    pub bytes: Vec<u8>,
    pub(crate) id: u64,
}

impl File {
    /// The contents as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

impl Message {
    /// The labels of the buttons that can be pressed.
    pub fn buttons(&self) -> Vec<&str> {
        let buttons = self.components().filter(|it| it["type"] == 2 && it["disabled"] != true);
        buttons.map(|it| text(&it["label"])).collect()
    }

    /// The labels in its menus.
    pub fn options(&self) -> Vec<&str> {
        self.components().flat_map(|it| items(&it["options"])).map(|it| text(&it["label"])).collect()
    }

    /// Whether what people see includes `needle`.
    pub fn contains(&self, needle: &str) -> bool {
        self.shown.contains(needle)
    }

    pub(crate) fn components(&self) -> impl Iterator<Item = &Value> {
        nested(&self.rows).into_iter()
    }

    pub(crate) fn is_loading(&self) -> bool {
        self.flags & LOADING != 0
    }
}

impl std::fmt::Display for Message {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.shown)
    }
}

/// These components and all within them, in the order that they are read.
pub(crate) fn nested(components: &[Value]) -> Vec<&Value> {
    let mut all = Vec::new();
    for component in components {
        all.push(component);
        all.extend(nested(items(&component["components"])));
        all.extend(component.get("accessory"));
    }
    all
}

/// Who `content` pings under `allowed` (null allows all). Mentions inside code count too, to be safe.
pub(crate) fn pings(content: &str, allowed: &Value) -> BTreeSet<String> {
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"@everyone|@here|<@([!&]?)(\d+)>").unwrap());
    let parses = |kind: &str| allowed.is_null() || items(&allowed["parse"]).iter().any(|it| it == kind);
    let mut pinged = BTreeSet::new();
    for found in MENTION.captures_iter(content) {
        let kind = match found.get(1).map(|it| it.as_str()) {
            None => "everyone",
            Some("&") => "roles",
            Some(_) => "users",
        };
        let id = found.get(2).and_then(|it| it.as_str().parse().ok());
        if parses(kind) || items(&allowed[kind]).iter().any(|it| id_of(it) == id) {
            pinged.insert(found[0].replace('!', ""));
        }
    }
    pinged
}

impl World {
    /// Keeps a file for an interaction. Gives its id, and the interaction's `resolved`.
    pub(crate) fn upload(&mut self, channel: u64, (name, bytes): (&str, &[u8])) -> (String, Value) {
        let file = File { name: name.to_owned(), bytes: bytes.to_vec(), id: self.new_id() };
        let id = file.id.to_string();
        let resolved =
            json!({"attachments": {&id: file_json(&Message { channel, ..Message::default() }, &file)}});
        self.uploads.push(file);
        (id, resolved)
    }

    /// A message as the bot receives it; without Message Content, most of other people's are blank.
    pub(crate) fn message_json(&self, message: &Message, with_content: bool) -> Value {
        let channel = self.channel(message.channel);
        let replied = message.reply_to.and_then(|id| channel.messages.get(&id));
        let mentions_bot = message.pings.contains(&format!("<@{BOT}>"));
        let readable = with_content || message.author == BOT || channel.guild.is_none() || mentions_bot;
        let pinged = |prefix: &str| -> Vec<u64> {
            let id = |it: &String| it.strip_prefix(prefix)?.strip_suffix('>')?.parse().ok();
            message.pings.iter().filter_map(id).collect()
        };
        let users = pinged("<@").into_iter().filter(|id| self.users.contains_key(id));
        let mut value = json!({
            "id": message.id.to_string(), "channel_id": message.channel.to_string(),
            "author": self.user_json(message.author), "timestamp": timestamp(message.id), "tts": false,
            "mention_everyone": message.pings.iter().any(|it| it.starts_with('@')),
            "mentions": users.map(|id| self.user_json(id)).collect::<Vec<_>>(),
            "mention_roles": pinged("<@&").iter().filter(|id| **id != 0).map(u64::to_string).collect::<Vec<_>>(),
            "content": "", "attachments": [], "embeds": [], "components": [],
            "pinned": message.is_pinned, "type": message.kind, "flags": message.flags,
        });
        if readable {
            value["content"] = message.content.clone().into();
            value["embeds"] = message.embeds.clone().into();
            value["components"] = message.rows.clone().into();
            value["attachments"] = message.files.iter().map(|file| file_json(message, file)).collect();
        }
        if message.forwarded {
            let mut snapshot = value.clone();
            snapshot.as_object_mut().unwrap().remove("author");
            value["message_snapshots"] = json!([{"message": snapshot}]);
            (value["content"], value["attachments"]) = (json!(""), json!([]));
        }
        if let Some((channel, id)) = message.origin {
            value["message_reference"] =
                json!({"type": 1, "message_id": id.to_string(), "channel_id": channel.to_string()});
        }
        if let Some(thread) = self.channels.get(&message.id).filter(|it| it.id != message.channel) {
            (value["thread"], value["flags"]) = (self.channel_json(thread), json!(message.flags | 1 << 5));
        }
        if let Some(webhook) = message.webhook {
            value["webhook_id"] = webhook.to_string().into();
        }
        if let Some(replied) = replied {
            value["message_reference"] = json!({"type": 0, "message_id": replied.id.to_string(), "channel_id": channel.id.to_string()});
            let replied = Message { reply_to: None, ..replied.clone() };
            value["referenced_message"] = self.message_json(&replied, with_content);
        }
        value
    }
}

fn file_json(message: &Message, file: &File) -> Value {
    let expiry = chrono::Utc::now().timestamp() + 86_400;
    let url = format!(
        "https://cdn.discordapp.com/attachments/{}/{}/{}?ex={expiry:x}&is=0&hm=0",
        message.channel, file.id, file.name
    );
    let mut value = json!({"id": file.id.to_string(), "filename": file.name, "size": file.bytes.len(), "url": url,
                           "proxy_url": url});
    if let Some(seconds) = message.seconds {
        (value["duration_secs"], value["content_type"]) = (json!(f64::from(seconds)), json!("audio/ogg"));
        value["waveform"] = "AAAA".into();
    }
    value
}
