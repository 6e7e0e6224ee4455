//! A model's Markdown. It is untrusted: its HTML stays text, it loads no image, and it links only to web pages.

use askama::Template;
use askama::filters::HtmlSafe;
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream, html,
};
use url::Url;

use crate::words::{Ink, LONGEST_TEXT};

/// Deeper lists and quotes would push their text off a phone's screen.
const DEEPEST_NESTING: usize = 14;

#[derive(Template)]
#[template(ext = "html", source = r#"<blockquote class="worker markdown">{{ html|safe }}</blockquote>"#)]
pub(crate) struct Markdown {
    html: String,
}

impl HtmlSafe for Markdown {}

impl Markdown {
    pub fn new(text: &str, ink: &Ink) -> Self {
        let source = ink.redact(text.trim());
        let events = parse(&source).unwrap_or_else(|| as_typed(&source));
        let events = without_markup(events, ink).into_iter();
        // Text is redacted again here, since an entity or an escape may have hidden a secret until now.
        let events = TextMergeStream::new(events).map(|event| match event {
            Event::Text(text) => Event::InlineHtml(ink.words(&text).to_string().into()),
            Event::Code(text) => {
                Event::InlineHtml(format!(r#"<code class="code">{}</code>"#, ink.words(&text)).into())
            }
            other => other,
        });
        let mut html = String::new();
        html::push_html(&mut html, events);
        Self { html }
    }
}

/// Nothing, if the text is too long or too deep to lay out.
fn parse(source: &str) -> Option<Vec<Event<'_>>> {
    if source.len() > LONGEST_TEXT {
        return None;
    }
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let events: Vec<_> = Parser::new_ext(source, options).collect();
    let mut depth = 0;
    for event in &events {
        match event {
            Event::Start(_) if depth == DEEPEST_NESTING => return None,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    Some(events)
}

fn as_typed(source: &str) -> Vec<Event<'_>> {
    let start = Event::Start(Tag::CodeBlock(CodeBlockKind::Indented));
    vec![start, Event::Text(source.into()), Event::End(TagEnd::CodeBlock)]
}

/// Leaves the author no say in any tag or attribute but a link's address.
fn without_markup<'a>(events: Vec<Event<'a>>, ink: &Ink) -> Vec<Event<'a>> {
    let mut kept = Vec::new();
    // What closes each link or image that is open.
    let mut endings = Vec::new();
    for event in events {
        match event {
            Event::Html(text) | Event::InlineHtml(text) => kept.push(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => kept.push(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => kept.push(Event::End(TagEnd::Paragraph)),
            // Models end a line where they mean to.
            Event::SoftBreak => kept.push(Event::HardBreak),
            // The page's headings are the host's alone.
            Event::Start(Tag::Heading { .. }) => kept.extend([Tag::Paragraph, Tag::Strong].map(Event::Start)),
            Event::End(TagEnd::Heading(_)) => {
                kept.extend([TagEnd::Strong, TagEnd::Paragraph].map(Event::End))
            }
            Event::Start(Tag::CodeBlock(_)) => {
                kept.push(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)))
            }
            // Alignment is written as an inline style, which the content policy forbids.
            Event::Start(Tag::Table(columns)) => {
                kept.push(Event::Start(Tag::Table(vec![Alignment::None; columns.len()])));
            }
            Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => endings.push(Vec::new()),
            Event::Start(Tag::Link { dest_url, .. }) => match web_address(&ink.redact(&dest_url)) {
                Some(url) => {
                    kept.push(link_to(&url));
                    // A label can claim any site, so the real one follows it.
                    endings.push(vec![Event::End(TagEnd::Link), in_brackets(url.authority())]);
                }
                None => endings.push(vec![in_brackets(&dest_url)]),
            },
            Event::Start(Tag::Image { dest_url, .. }) => endings.push(vec![in_brackets(&dest_url)]),
            Event::End(TagEnd::Link | TagEnd::Image) => kept.extend(endings.pop().unwrap_or_default()),
            other => kept.push(other),
        }
    }
    kept
}

/// An address with a login is refused, since the login can pose as the site.
fn web_address(address: &str) -> Option<Url> {
    let url = Url::parse(address).ok()?;
    let is_web = ["http", "https"].contains(&url.scheme());
    (is_web && !url.authority().contains('@')).then_some(url)
}

fn link_to(url: &Url) -> Event<'static> {
    let dest_url = url.to_string().into();
    Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, title: "".into(), id: "".into() })
}

fn in_brackets(text: &str) -> Event<'static> {
    Event::Text(format!(" ({text})").into())
}
