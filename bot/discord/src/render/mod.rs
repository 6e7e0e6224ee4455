//! How the host's messages look on Discord. Nothing here does I/O.
//!
//! Cards, progress and anything with a title or buttons are *framed* in an embed, which no text can imitate.
//! What may be edited later is always one Discord message; the rest may run to a few.

mod buttons;
mod layout;
mod links;
mod markdown;
mod menus;
mod pages;
mod shorten;

use std::num::NonZeroU64;

use serde_json::Value;
use serenity::all::{CreateActionRow, CreateAllowedMentions, CreateAttachment, CreateEmbed, Timestamp};
use threadwright_host::surface::escape_controls;
use threadwright_host::surface::{Delivery, Kind};
use threadwright_host::{CardState, Mention, Span, Text, Tone};

pub(crate) use links::{Links, MORE, gist};
pub(crate) use pages::pages;

const CONTENT: usize = 2000;
const DESCRIPTION: usize = 4096;
const TITLE: usize = 256;
/// Discord's 6000 for all of a message's embeds, less the title.
const ALL_DESCRIPTIONS: usize = 6000 - TITLE;
const MOST_PARTS: usize = 4;
const MOST_PINGS: usize = 30;
/// Discord takes 10 files, of 10 MiB unless it says otherwise, and 25 MiB in all. Room is kept for [`FULL_TEXT`].
const MOST_FILES: usize = 9;
pub(crate) const LARGEST_FILE: usize = 10 << 20;
const ALL_FILES: usize = 24 << 20;
const FULL_TEXT: &str = "full-text.txt";

/// One Discord message.
#[derive(Clone, Default)]
pub(crate) struct Part {
    pub content: String,
    pub embeds: Vec<CreateEmbed>,
    pub rows: Vec<CreateActionRow>,
    /// Components that take the place of all the above. `content` then has their text.
    pub layout: Option<Value>,
    pub files: Vec<CreateAttachment>,
    /// Nobody, by default.
    pub mentions: CreateAllowedMentions,
    /// The time on its frame, by which it can be found in history.
    pub stamp: Option<Timestamp>,
}

impl Part {
    /// A short remark of the surface's own.
    pub fn notice(text: &Text, links: &Links) -> Self {
        let fits = |spans: &[Span]| pages(spans, CONTENT, links).len() <= 1;
        let spans =
            if fits(text.spans()) { text.spans().to_vec() } else { shorten::shortened(text.spans(), fits) };
        Self { content: pages(&spans, CONTENT, links).concat(), ..Self::default() }
    }

    pub fn upload_size(&self) -> usize {
        self.files.iter().map(|file| file.data.len()).sum()
    }
}

/// What a layout is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose<'a> {
    Post,
    /// A post where Discord would not take the message's files, for this reason.
    PostWithoutFiles(&'a str),
    Edit,
}

/// Where a message is shown.
pub(crate) struct Setting<'a> {
    pub guilds: &'a [NonZeroU64],
    pub links: Links,
    pub largest_file: usize,
}

/// The Discord messages for a delivery, of which an edit has one; or why it cannot be shown.
pub(crate) fn parts(delivery: &Delivery, purpose: Purpose, setting: &Setting) -> Result<Vec<Part>, String> {
    let message = &delivery.message;
    let links = &setting.links;
    if let Some(part) = layout::part(message, links) {
        return Ok(vec![part]);
    }
    let kind = &delivery.kind;
    let asks = matches!(kind, Kind::Card { state: CardState::Open, .. });
    let editable = purpose == Purpose::Edit
        || !message.buttons.is_empty()
        || matches!(kind, Kind::Card { .. } | Kind::Progress);
    let framed = editable || message.title.is_some() || message.text.is_empty();

    let mut spans = Vec::new();
    let title = message.title.as_deref().map(|title| {
        let (shown, whole) = heading(title);
        spans.extend((!whole).then(|| Span::Strong(format!("{title}\n"))));
        shown
    });
    spans.extend_from_slice(message.text.spans());
    let (rows, legend) = menus::rows(&message.buttons.iter().collect::<Vec<_>>(), &delivery.choices);
    append(&mut spans, legend);
    let (mut files, left_out) = attachments(delivery, purpose, setting.largest_file);
    if let Some(why) = left_out.first().filter(|_| asks) {
        return Err(format!("{why}, and a card must show all that it approves"));
    }
    append(&mut spans, left_out.iter().map(|why| Span::Plain(format!("\nNot attached: {why}."))).collect());

    let (pings, mentions) = pings(&message.pings, setting.guilds);
    let limit = if framed { DESCRIPTION } else { CONTENT - pings.len() - usize::from(!pings.is_empty()) };
    let fits_one = |spans: &[Span]| {
        let pages = pages(spans, limit, links);
        pages.len() <= if framed { 3 } else { 1 }
            && pages.iter().map(|page| width(page)).sum::<usize>() <= ALL_DESCRIPTIONS
    };
    let several = !editable && is_modest(&spans) && pages(&spans, limit, links).len() <= MOST_PARTS;
    let fits = several || (is_modest(&spans) && fits_one(&spans));
    if !fits {
        let attach = purpose != Purpose::Edit && *kind != Kind::Progress;
        let warning = [Span::Strong(match (asks, attach) {
            (true, _) => format!("Too long to show. Read {FULL_TEXT} before you answer.\n"),
            (_, true) => format!("Shortened. All of it is in {FULL_TEXT}.\n"),
            _ => "Shortened to fit.\n".to_owned(),
        })];
        if attach {
            files.insert(0, full_text(delivery)?);
        }
        let kept = shorten::shortened(&spans, |spans| fits_one(&[&warning, spans].concat()));
        spans = [&warning, &kept[..]].concat();
    }

    let mut pages = pages(&spans, limit, links);
    if pages.is_empty() {
        pages.push(markdown::GUARD.to_owned());
    }
    let groups = pages.chunks(if several { 1 } else { pages.len() }).enumerate();
    let mut parts: Vec<Part> = groups
        .map(|(n, pages)| match framed {
            true => frame(pages, title.as_deref().filter(|_| n == 0), message.tone, stamp(delivery, n)),
            false => Part { content: pages.concat(), ..Part::default() },
        })
        .collect();
    if let Some(first) = parts.first_mut().filter(|_| !pings.is_empty()) {
        // A notification shows nothing of a frame.
        let first_line = || heading(message.text.to_string().lines().next().unwrap_or_default()).0;
        first.content = match framed {
            true => format!("{pings} {}", title.clone().unwrap_or_else(first_line)),
            false => format!("{pings}\n{}", first.content),
        };
        if purpose != Purpose::Edit {
            first.mentions = mentions;
        }
    }
    if let Some(last) = parts.last_mut() {
        last.rows = rows;
        last.files = files;
    }
    Ok(parts)
}

/// Length as UTF-16 counts it, which is never less than Discord's count.
pub(crate) fn width(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

/// Text for a label or a name, which Discord shows without markup and will not take empty.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let text = threadwright_host::words::one_line(&escape_controls(text));
    if !text.is_empty() && width(&text) <= limit {
        return text;
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|c| {
        used += c.len_utf16();
        used < limit
    });
    fitting.chain(['…']).collect()
}

/// A title as Markdown, and whether all of it is there.
fn heading(title: &str) -> (String, bool) {
    let escape = |text: &str| markdown::escaped(text).concat();
    let whole = escape(&one_line(title, usize::MAX));
    if width(&whole) <= TITLE { (whole, true) } else { (escape(&one_line(title, 60)), false) }
}

/// Adds lines that each begin with a break, which a block before them has already supplied.
fn append(spans: &mut Vec<Span>, mut lines: Vec<Span>) {
    if let (None | Some(Span::Block { .. } | Span::Quote(_)), Some(Span::Plain(text) | Span::Strong(text))) =
        (spans.last(), lines.first_mut())
    {
        text.remove(0);
    }
    spans.extend(lines);
}

/// Whether the text is worth laying out in full.
fn is_modest(spans: &[Span]) -> bool {
    let size = |span: &Span| match span {
        Span::Plain(text) | Span::Code(text) | Span::Quote(text) | Span::Block { text, .. } => text.len(),
        _ => 1,
    };
    spans.iter().map(size).sum::<usize>() <= 4 * MOST_PARTS * DESCRIPTION
}

fn colour(tone: Tone) -> u32 {
    match tone {
        Tone::Working => 0x5865f2,
        Tone::Good => 0x23a55a,
        Tone::Attention => 0xf0b232,
        Tone::Bad => 0xda373c,
        _ => 0x80848e,
    }
}

fn frame(pages: &[String], title: Option<&str>, tone: Tone, stamp: Option<Timestamp>) -> Part {
    let embed = |(n, page): (usize, &String)| {
        let mut embed = CreateEmbed::new().colour(colour(tone)).description(page);
        if let Some(title) = title.filter(|_| n == 0) {
            embed = embed.title(title);
        }
        match stamp {
            Some(stamp) if n + 1 == pages.len() => embed.timestamp(stamp),
            _ => embed,
        }
    };
    Part { embeds: pages.iter().enumerate().map(embed).collect(), stamp, ..Part::default() }
}

/// History keeps no nonces, so the milliseconds of a frame's time, which nobody sees, stand in for one.
fn stamp(delivery: &Delivery, part: usize) -> Option<Timestamp> {
    let millis = delivery.nonce.bytes().fold(0, |hash, byte| (hash * 37 + usize::from(byte)) % 997) + part;
    Timestamp::parse(&format!("{}.{millis:03}Z", delivery.created_at.format("%Y-%m-%dT%H:%M:%S"))).ok()
}

/// The line that pings, and the permission for exactly those pings.
fn pings(wanted: &[Mention], guilds: &[NonZeroU64]) -> (String, CreateAllowedMentions) {
    let mut line = Vec::new();
    let mut users = Vec::new();
    let mut roles = Vec::new();
    for mention in wanted.iter().take(MOST_PINGS) {
        let (Mention::User(id) | Mention::Role(id)) = mention;
        let (sigil, ids) =
            if let Mention::User(_) = mention { ("@", &mut users) } else { ("@&", &mut roles) };
        // A server's id is also the id of its @everyone role.
        if let Some(id) = id.parse().ok().filter(|id| !guilds.contains(id) && !ids.contains(&id.get())) {
            line.push(format!("<{sigil}{id}>"));
            ids.push(id.get());
        }
    }
    (line.join(" "), CreateAllowedMentions::new().users(users).roles(roles))
}

/// The files that can be attached, and a reason for each that cannot.
fn attachments(
    delivery: &Delivery,
    purpose: Purpose,
    largest: usize,
) -> (Vec<CreateAttachment>, Vec<String>) {
    let mut files = Vec::new();
    let mut left_out = Vec::new();
    let mut total = 0;
    for file in &delivery.message.files {
        let plain = |c: char| if c.is_ascii_alphanumeric() || ".-_".contains(c) { c } else { '_' };
        let name: String = one_line(&file.name, 100).chars().map(plain).collect();
        let size = file.bytes.len();
        match purpose {
            Purpose::Edit => {}
            Purpose::PostWithoutFiles(why) => left_out.push(format!("{name}, since {why}")),
            _ if size > largest => left_out.push(too_large(&name, size, largest)),
            _ if files.len() == MOST_FILES || total + size > ALL_FILES => {
                left_out.push(format!("{name} is more than one Discord message can carry"));
            }
            _ => {
                total += size;
                files.push(CreateAttachment::bytes(file.bytes.clone(), name));
            }
        }
    }
    (files, left_out)
}

fn too_large(name: &str, size: usize, largest: usize) -> String {
    format!("{name} is {} MiB, over Discord's limit of {} MiB", size.div_ceil(1 << 20), largest >> 20)
}

fn full_text(delivery: &Delivery) -> Result<CreateAttachment, String> {
    let message = &delivery.message;
    let mut text = message.title.as_ref().map(|title| format!("{title}\n\n")).unwrap_or_default();
    text += &format!("{}\n", message.text);
    for (n, button) in message.buttons.iter().enumerate() {
        text += &format!("\nButton {}: {}", n + 1, button.label);
    }
    let text = escape_controls(&text);
    if text.len() > LARGEST_FILE {
        return Err(too_large("its text", text.len(), LARGEST_FILE));
    }
    Ok(CreateAttachment::bytes(text, FULL_TEXT))
}
