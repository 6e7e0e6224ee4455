//! Renders messages as the plain text that people see, with names for ids so that snapshots are stable.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::Message;
use crate::world::{World, items, text};

impl World {
    /// A copy of the message that knows how it looks.
    pub(crate) fn look_at(&self, message: &Message) -> Message {
        Message { shown: self.render(message), ..message.clone() }
    }

    pub(crate) fn render_channel(&self, id: u64) -> String {
        let Some(channel) = self.channels.get(&id) else { return format!("(there is no channel {id})") };
        channel.messages.values().map(|it| self.render(it)).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn render_everything(&self) -> String {
        let one = |(id, channel): (&u64, &crate::world::Channel)| {
            format!("--- #{} ---\n{}\n", channel.name, self.render_channel(*id))
        };
        self.channels.iter().map(one).collect()
    }

    fn render(&self, message: &Message) -> String {
        let mut lines: Vec<String> = self.as_seen(&message.content).lines().map(String::from).collect();
        if message.is_loading() {
            lines.push("(thinking)".into());
        }
        for embed in &message.embeds {
            lines.extend(self.render_embed(embed).lines().map(|line| format!("| {line}")));
        }
        lines.extend(message.files.iter().map(|file| format!("(file {})", file.name)));
        lines.extend(message.rows.iter().flat_map(|component| self.render_component(component)));
        if !message.reactions.is_empty() {
            lines.push(format!("(reactions {})", message.reactions.join(" ")));
        }

        let mut shown = self.users[&message.author].name.clone();
        if let Some(user) = message.private_to {
            shown += &format!(" (only to {})", self.users[&user].name);
        }
        if !message.pings.is_empty() {
            let pinged: Vec<_> = message.pings.iter().map(|it| self.as_seen(it)).collect();
            shown += &format!(" (pings {})", pinged.join(", "));
        }
        shown.push(':');
        let separator = if lines.len() == 1 { " " } else { "\n  " };
        for line in lines {
            shown += format!("{separator}{line}").trim_end_matches(' ');
        }
        shown
    }

    fn render_component(&self, component: &Value) -> Vec<String> {
        let inside = items(&component["components"]).iter().flat_map(|it| self.render_component(it));
        let state = if component["disabled"] == true { " (disabled)" } else { "" };
        match component["type"].as_u64() {
            Some(1) => vec![inside.collect::<Vec<_>>().join(" ")],
            Some(2) => vec![format!("[{}{state}]", text(&component["label"]))],
            Some(3) => {
                let options: Vec<_> =
                    items(&component["options"]).iter().map(|it| text(&it["label"])).collect();
                vec![format!("[{}{state} ▾ {}]", text(&component["placeholder"]), options.join(" | "))]
            }
            Some(9) => {
                let mut lines: Vec<String> = inside.collect();
                let beside = self.render_component(&component["accessory"]).concat();
                *lines.last_mut().unwrap() += &format!("  {beside}");
                lines
            }
            Some(10) => self.as_seen(text(&component["content"])).lines().map(String::from).collect(),
            _ => inside.map(|line| format!("| {line}")).collect(),
        }
    }

    fn render_embed(&self, embed: &Value) -> String {
        let mut parts = vec![text(&embed["author"]["name"]).to_owned()];
        if let Some(title) = embed["title"].as_str() {
            parts.push(format!("# {}", self.as_seen(title)));
        }
        parts.push(self.as_seen(text(&embed["description"]).trim()));
        for field in items(&embed["fields"]) {
            let value = self.as_seen(text(&field["value"]).trim());
            let gap = if value.contains('\n') { "\n" } else { " " };
            parts.push(format!("{}:{gap}{value}", self.as_seen(text(&field["name"]))));
        }
        parts.push(text(&embed["footer"]["text"]).to_owned());
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    /// Resolves escapes, mentions and times outside code, as a client does. Other Markdown stays visible.
    fn as_seen(&self, markdown: &str) -> String {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let code = r"(?s)\\([[:punct:]])|```.+?```|``.+?``|`[^`]+`";
            let link = r"https://discord\.com/channels/(?:@me|\d+)/";
            Regex::new(&format!(r"{code}|(<(?:@&|@!?|#|t:|/[\w-]+:)|{link})(\d+)((?::\w)?>|/\d+|\))"))
                .unwrap()
        });
        let resolve = |found: &Captures| {
            if let Some(escaped) = found.get(1) {
                return escaped.as_str().to_owned();
            }
            let Some(kind) = found.get(2) else { return found[0].to_owned() };
            let id = found[3].parse().unwrap_or(0);
            let channel = self.channels.get(&id).map_or("unknown", |it| &it.name);
            match kind.as_str() {
                "<t:" => "<time>".to_owned(),
                "<@&" => format!("@role-{id}"),
                "<#" => format!("#{channel}"),
                _ if &found[4] == ")" => format!("#{channel})"),
                link if link.starts_with("https") => format!("#{channel} › message"),
                command if command.starts_with("</") => command[1..].trim_end_matches(':').to_owned(),
                _ => self.users.get(&id).map_or(format!("@user-{id}"), |it| format!("@{}", it.name)),
            }
        };
        TOKEN.replace_all(markdown, resolve).replace('\u{200b}', "")
    }
}
