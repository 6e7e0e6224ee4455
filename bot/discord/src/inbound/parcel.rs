//! Gathers what comes with a person's words, within bounds: their files, and quotes of what others wrote.

use std::time::Duration;

use serenity::all::{Attachment, Embed, Message, User};
use threadwright_host::surface::escape_controls;
use threadwright_host::{Text, Upload};
use tokio::time::{Instant, timeout_at};

use super::mentions::Names;
use crate::bot::Bot;
use crate::render::one_line;
use crate::rest::persistently;

const MOST_FILES: usize = 20;
const LARGEST_FILE: usize = 25 << 20;
const ALL_FILES: usize = 50 << 20;
/// A text file up to this size is also given as text, while there is room.
const LARGEST_INLINED: usize = 16 << 10;
/// For quotes and inlined files together.
const ALL_TEXT: usize = 60_000;
/// For all downloads together.
const PATIENCE: Duration = Duration::from_mins(5);

pub(super) struct Parcel<'a> {
    bot: &'a Bot,
    names: &'a Names<'a>,
    /// Whether files are fetched.
    fetches: bool,
    deadline: Instant,
    downloaded: usize,
    pub pieces: Vec<String>,
    pub files: Vec<Upload>,
    /// What was left out, a line each.
    pub problems: Text,
}

impl<'a> Parcel<'a> {
    pub fn new(bot: &'a Bot, names: &'a Names<'a>, fetches: bool) -> Self {
        let deadline = Instant::now() + PATIENCE;
        let problems = Text::new();
        Self { bot, names, fetches, deadline, downloaded: 0, pieces: Vec::new(), files: Vec::new(), problems }
    }

    pub fn problem(&mut self, problem: impl Into<Text>) {
        self.problems = std::mem::take(&mut self.problems).then(problem.into()).plain("\n");
    }

    pub fn unread(&mut self, file: &Attachment, why: &str) {
        self.problem(
            Text::new().code(&file.filename).plain(" was not read: ").then(Text::prose(why)).plain("."),
        );
    }

    /// Bytes of text that still fit.
    pub fn room(&self) -> usize {
        ALL_TEXT.saturating_sub(self.pieces.iter().map(String::len).sum())
    }

    /// A file's bytes, or why not.
    pub async fn download(&mut self, file: &Attachment) -> Result<Vec<u8>, String> {
        let size = file.size as usize;
        if size > LARGEST_FILE {
            return Err(format!("a file may have {} MiB. Send the part that matters", LARGEST_FILE >> 20));
        }
        if self.files.len() == MOST_FILES || self.downloaded + size > ALL_FILES {
            return Err(format!("the bot takes {MOST_FILES} files and {} MiB at a time", ALL_FILES >> 20));
        }
        // Discord may serve a picture in a size other than the one that it lists.
        let limit = (2 * size + (64 << 10)).min(LARGEST_FILE);
        let download = persistently(|| self.bot.rest.download(&file.url, limit));
        let Ok(Ok(Some(bytes))) = timeout_at(self.deadline, download).await else {
            return Err("it could not be downloaded from Discord. Send it again".into());
        };
        self.downloaded += bytes.len();
        Ok(bytes)
    }

    /// Adds a file of the person's own.
    pub async fn attach(&mut self, file: &Attachment) {
        if let Some((name, Some(text))) = self.keep(file).await {
            self.pieces.push(format!("The attached file {name}:\n{text}"));
        }
    }

    /// Quotes a message under a heading, with what it forwards. False if nothing of it could be seen.
    pub async fn quote(&mut self, heading: &str, message: &Message) -> bool {
        let Message { content, mentions, embeds, attachments, .. } = message;
        let is_seen = self.set_apart(heading, content, mentions, embeds, attachments).await;
        self.quote_forwards(&format!("{heading}, forwarding someone else's words"), message).await || is_seen
    }

    /// Quotes what a message forwards. Discord does not say who wrote that.
    pub async fn quote_forwards(&mut self, heading: &str, message: &Message) -> bool {
        let Some(forward) = message.message_snapshots.first() else { return false };
        self.set_apart(heading, &forward.content, &forward.mentions, &forward.embeds, &forward.attachments)
            .await
    }

    async fn set_apart(
        &mut self,
        heading: &str,
        content: &str,
        mentions: &[User],
        embeds: &[Embed],
        files: &[Attachment],
    ) -> bool {
        let mut lines = vec![content.to_owned()];
        for embed in embeds {
            lines.extend(embed.title.iter().chain(&embed.url).chain(&embed.description).cloned());
            lines.extend(embed.fields.iter().map(|field| format!("{}: {}", field.name, field.value)));
        }
        lines.retain(|line| !line.trim().is_empty());
        let mut text = self.names.readable(&lines.join("\n"), mentions).replace('\u{200b}', "");
        for file in files {
            text += &match self.keep(file).await {
                Some((name, Some(inside))) if text.len() + inside.len() < self.room() => {
                    format!("\nThe attached file {name}:\n{inside}")
                }
                Some((name, _)) => format!("\n(attached: {name})"),
                None => format!("\n(attached, but not read: {})", one_line(&file.filename, 100)),
            };
        }
        let is_seen = !text.trim().is_empty();
        if is_seen {
            self.pieces.push(format!("{heading}:\n{}", Text::new().quote(escape_controls(text.trim()))));
        }
        is_seen
    }

    /// Makes an upload of a file. Gives its name, and its text if it is worth inlining.
    async fn keep(&mut self, file: &Attachment) -> Option<(String, Option<String>)> {
        if !self.fetches {
            return None;
        }
        // Every pasted picture is called image.png.
        let mut name = file.filename.clone();
        if self.files.iter().any(|kept| kept.name == name) {
            name = format!("{}-{name}", self.files.len() + 1);
        }
        let kept = async {
            let bytes = self.download(file).await?;
            let upload = self.bot.host.keep_upload(&name, &bytes).await;
            Ok((upload.map_err(|error| error.to_string())?, bytes))
        };
        let kept: Result<_, String> = kept.await;
        let (upload, bytes) = kept.map_err(|why| self.unread(file, why.trim_end_matches('.'))).ok()?;
        let name = upload.name.clone();
        self.files.push(upload);
        let is_small = bytes.len() <= LARGEST_INLINED.min(self.room());
        Some((name, is_small.then(|| text_in(bytes)).flatten()))
    }
}

pub(super) fn text_in(bytes: Vec<u8>) -> Option<String> {
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?;
    Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Whether a message is blank, as only Discord can make one: it does so when the bot lacks Message Content.
pub(super) fn is_hidden(message: &Message) -> bool {
    let mut forwards = message.message_snapshots.iter();
    message.content.is_empty()
        && message.attachments.is_empty()
        && message.embeds.is_empty()
        && message.sticker_items.is_empty()
        && message.poll.is_none()
        && forwards.all(|it| {
            it.content.is_empty()
                && it.attachments.is_empty()
                && it.embeds.is_empty()
                && it.sticker_items.is_empty()
        })
}
