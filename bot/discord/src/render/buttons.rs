//! Lays buttons out in rows that suit a phone.

use serenity::all::{CreateActionRow, CreateButton};
use threadwright_host::{Button, ButtonStyle, Span};

use super::{one_line, width};

pub(super) const ROWS: usize = 5;
pub(super) const IN_A_ROW: usize = 5;
pub(super) const LONGEST_LABEL: usize = 80;
/// About what a phone shows across, of one label or of a row's.
const PHONE_WIDTH: usize = 38;
/// The room around a label, in characters.
const PADDING: usize = 4;

/// At most `room` rows, and text for whatever their labels cannot show.
pub(super) fn rows(buttons: &[&Button], room: usize) -> (Vec<CreateActionRow>, Vec<Span>) {
    let mut legend = Vec::new();
    let mut made = Vec::new();
    for (n, one) in buttons.iter().enumerate() {
        let longest = if n < room * IN_A_ROW { LONGEST_LABEL } else { 0 };
        let label = label(n, one, longest, &mut legend);
        made.push((width(&label) + PADDING, button(one, label)));
    }
    if made.len() > room * IN_A_ROW {
        made.truncate(room * IN_A_ROW);
        legend.push(Span::Plain(format!("\nDiscord shows only {} buttons.", made.len())));
    }

    let mut rows: Vec<Vec<CreateButton>> = Vec::new();
    let mut used = 0;
    let total = made.len();
    for (n, (label_width, button)) in made.into_iter().enumerate() {
        let rest_fits_below = total - n <= (room - rows.len()) * IN_A_ROW;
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

/// The label of the `n`th button. One that does not fit is numbered, and given whole in the legend.
pub(super) fn label(n: usize, button: &Button, longest: usize, legend: &mut Vec<Span>) -> String {
    let label = one_line(&button.label, longest.max(LONGEST_LABEL));
    if width(&button.label) <= longest && label == one_line(&button.label, usize::MAX) && label != "…" {
        return label;
    }
    legend.extend([Span::Strong(format!("\n{}.", n + 1)), Span::Plain(format!(" {}", button.label))]);
    one_line(&format!("{}. {label}", n + 1), PHONE_WIDTH)
}

pub(super) fn button(button: &Button, label: String) -> CreateButton {
    let style = match button.style {
        ButtonStyle::Go => serenity::all::ButtonStyle::Success,
        ButtonStyle::Stop => serenity::all::ButtonStyle::Danger,
        _ => serenity::all::ButtonStyle::Secondary,
    };
    CreateButton::new(&button.id).label(label).style(style)
}
