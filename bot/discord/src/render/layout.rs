//! Messages whose rows each have a button beside them, made of Discord's newer components.

use serde_json::{Value, json};
use threadwright_host::{Button, Message, Span};

use super::{Links, Part, buttons, colour, heading, menus, pages, shorten, width};

const CONTAINER: u8 = 17;
const SECTION: u8 = 9;
const TEXT_DISPLAY: u8 = 10;
/// A message has 40 components at most, and a row takes three.
const MOST_COMPONENTS: usize = 40;
/// Discord's 4000 for all text together, less room for the title.
const ALL_TEXT: usize = 3700;

/// The message in this form, if it asks for that and fits. Discord never turns such a message back into an ordinary
/// one, so one that is pinned, and changes for long, always has this form.
pub(super) fn part(message: &Message, links: &Links) -> Option<Part> {
    let spans = message.text.spans();
    let has_rows = spans.iter().any(|span| matches!(span, Span::Beside(_)));
    if !(has_rows || message.is_pinned) || !message.files.is_empty() || !message.pings.is_empty() {
        return None;
    }
    let links = &Links { has_short_places: true, ..links.clone() };
    let fits = |spans: &[Span]| {
        pages(spans, ALL_TEXT, links).iter().map(|page| width(page)).sum::<usize>() <= ALL_TEXT
    };
    let inside = match fits(spans) {
        true => components(message, spans, links),
        false if message.is_pinned => components(message, &shorten::shortened(spans, fits), links),
        false => return None,
    };
    let layout = json!([{ "type": CONTAINER, "accent_color": colour(message.tone), "components": inside }]);
    let content = crate::lenient::text_of(&layout);
    (count(&layout) <= MOST_COMPONENTS).then(|| Part { content, layout: Some(layout), ..Part::default() })
}

fn components(message: &Message, spans: &[Span], links: &Links) -> Vec<Value> {
    let display = |markdown: &str| json!({ "type": TEXT_DISPLAY, "content": markdown });
    let mut components = Vec::new();
    components.extend(message.title.as_deref().map(|title| display(&format!("### {}", heading(title).0))));
    let mut below: Vec<&Button> = message.buttons.iter().collect();
    for piece in spans.split_inclusive(|span| matches!(span, Span::Beside(_))) {
        let markdown = pages(piece, ALL_TEXT, links).join("\n");
        let beside = match piece.last() {
            Some(Span::Beside(n)) => message.buttons.get(*n),
            _ => None,
        };
        match beside {
            _ if markdown.is_empty() => {}
            Some(button) => {
                let (before, row) = markdown.rsplit_once("\n\n").unwrap_or(("", &markdown));
                components.extend((!before.is_empty()).then(|| display(before)));
                let accessory =
                    buttons::button(button, super::one_line(&button.label, buttons::LONGEST_LABEL));
                components
                    .push(json!({ "type": SECTION, "components": [display(row)], "accessory": accessory }));
                below.retain(|other| other.id != button.id);
            }
            None => components.push(display(&markdown)),
        }
    }
    components.extend(menus::rows(&below, &[]).0.iter().map(|row| json!(row)));
    components
}

fn count(components: &Value) -> usize {
    let with_children = |it: &Value| 1 + count(&it["components"]) + usize::from(it["accessory"].is_object());
    components.as_array().into_iter().flatten().map(with_children).sum()
}
