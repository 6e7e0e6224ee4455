//! Lays buttons out in rows that suit a phone.

use serenity::all::{CreateActionRow, CreateButton};
use threadwright_host::{Button, ButtonStyle, Span};

use super::{one_line, width};

const ROWS: usize = 5;
const IN_A_ROW: usize = 5;
const LONGEST_LABEL: usize = 80;
/// About what a phone shows across, of one label or of a row's.
const PHONE_WIDTH: usize = 38;

/// The rows, and text for whatever their labels cannot show.
pub(super) fn rows(buttons: &[Button]) -> (Vec<CreateActionRow>, Vec<Span>) {
    let mut legend = Vec::new();
    let mut made = Vec::new();
    for (n, button) in buttons.iter().enumerate() {
        let mut label = one_line(&button.label, LONGEST_LABEL);
        if width(&button.label) > LONGEST_LABEL || label.ends_with('…') || n >= ROWS * IN_A_ROW {
            legend.extend([Span::Strong(format!("\n{}.", n + 1)), Span::Plain(format!(" {}", button.label))]);
            label = one_line(&format!("{}. {label}", n + 1), PHONE_WIDTH);
        }
        let style = match button.style {
            ButtonStyle::Go => serenity::all::ButtonStyle::Success,
            ButtonStyle::Stop => serenity::all::ButtonStyle::Danger,
            _ => serenity::all::ButtonStyle::Secondary,
        };
        made.push((width(&label), CreateButton::new(&button.id).label(label).style(style)));
    }
    if made.len() > ROWS * IN_A_ROW {
        made.truncate(ROWS * IN_A_ROW);
        legend.push(Span::Plain("\nDiscord shows 25 buttons. For a card's others, use /card_answer.".into()));
    }

    let mut rows: Vec<Vec<CreateButton>> = Vec::new();
    let (mut used, total) = (0, made.len());
    for (n, (label_width, button)) in made.into_iter().enumerate() {
        let rest_fits_below = total - n <= (ROWS - rows.len()) * IN_A_ROW;
        match rows.last_mut() {
            Some(row) if row.len() < IN_A_ROW && (used + label_width <= PHONE_WIDTH || !rest_fits_below) => {
                row.push(button);
                used += label_width;
            }
            _ => {
                rows.push(vec![button]);
                used = label_width;
            }
        }
    }
    (rows.into_iter().map(CreateActionRow::Buttons).collect(), legend)
}
