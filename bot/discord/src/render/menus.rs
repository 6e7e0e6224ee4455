//! A card's choices as menus, when they are too many for a row of buttons.

use serenity::all::{CreateActionRow, CreateSelectMenu, CreateSelectMenuKind, CreateSelectMenuOption};
use threadwright_host::{Button, ButtonStyle, Choice, Span};

use super::buttons::{self, IN_A_ROW, ROWS};

const IN_A_MENU: usize = 25;
const LONGEST_LABEL: usize = 100;

/// The rows, and text for whatever their labels cannot show. `None` where buttons will do.
pub(super) fn rows(all: &[Button], choices: &[Choice]) -> Option<(Vec<CreateActionRow>, Vec<Span>)> {
    if choices.len() <= IN_A_ROW {
        return None;
    }
    // A choice that opens a form stays a button: were the form closed, a menu would look answered.
    // So does a coloured one, which is the usual answer and should take one press.
    let stays =
        |n: usize| choices.get(n).is_none_or(|it| it.note.is_some() || it.style != ButtonStyle::Plain);
    let few_do = (0..all.len()).filter(|n| stays(*n)).count() <= IN_A_ROW;
    let mut legend = Vec::new();
    let mut options = Vec::new();
    let mut beside = Vec::new();
    let room = (ROWS - 1) * IN_A_MENU;
    for (n, button) in all.iter().enumerate() {
        if few_do && stays(n) {
            beside.push(buttons::button(
                button,
                buttons::label(n, button, buttons::LONGEST_LABEL, &mut legend),
            ));
        } else if options.len() < room {
            options.push(CreateSelectMenuOption::new(
                buttons::label(n, button, LONGEST_LABEL, &mut legend),
                &button.id,
            ));
        } else {
            legend.push(Span::Plain(format!("\nNot in the menus, so use /card_answer: {}", button.label)));
        }
    }
    let menu = |(n, options): (usize, &[CreateSelectMenuOption])| {
        let menu = CreateSelectMenu::new(
            format!("menu{n}"),
            CreateSelectMenuKind::String { options: options.to_vec() },
        );
        CreateActionRow::SelectMenu(menu.placeholder(if n == 0 { "Choose one" } else { "More choices" }))
    };
    let mut rows: Vec<_> = options.chunks(IN_A_MENU).enumerate().map(menu).collect();
    rows.extend((!beside.is_empty()).then_some(CreateActionRow::Buttons(beside)));
    Some((rows, legend))
}
