//! Menus: those that a message asks for, and a card's choices when they are too many for a row of buttons.

use serenity::all::{CreateActionRow, CreateSelectMenu, CreateSelectMenuKind, CreateSelectMenuOption};
use threadwright_host::{Button, ButtonStyle, Choice, Span};

use super::buttons::{self, IN_A_ROW, ROWS};
use super::one_line;

const IN_A_MENU: usize = 25;
const LONGEST_LABEL: usize = 100;
/// Room is left for two rows of buttons.
const MOST_MENUS: usize = ROWS - 2;

/// The menus and then the buttons, and text for whatever their labels cannot show.
pub(super) fn rows(all: &[&Button], choices: &[Choice]) -> (Vec<CreateActionRow>, Vec<Span>) {
    if let Some(of_a_card) = card_rows(all, choices) {
        return of_a_card;
    }
    let (entries, others): (Vec<&Button>, Vec<&Button>) =
        all.iter().partition(|button| button.menu.is_some());
    let menus = entries.chunk_by(|a, b| a.menu == b.menu).flat_map(|entries| entries.chunks(IN_A_MENU));
    let mut rows = Vec::new();
    for (n, entries) in menus.take(MOST_MENUS).enumerate() {
        let option =
            |entry: &&Button| CreateSelectMenuOption::new(one_line(&entry.label, LONGEST_LABEL), &entry.id);
        let heading = entries[0].menu.as_deref().unwrap_or_default();
        rows.push(menu(n, &one_line(heading, LONGEST_LABEL), entries.iter().map(option).collect()));
    }
    let (below, legend) = buttons::rows(&others, ROWS - rows.len());
    rows.extend(below);
    (rows, legend)
}

fn menu(n: usize, heading: &str, options: Vec<CreateSelectMenuOption>) -> CreateActionRow {
    let menu = CreateSelectMenu::new(format!("menu{n}"), CreateSelectMenuKind::String { options });
    CreateActionRow::SelectMenu(menu.placeholder(heading))
}

/// `None` where buttons will do.
fn card_rows(all: &[&Button], choices: &[Choice]) -> Option<(Vec<CreateActionRow>, Vec<Span>)> {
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
            legend.push(Span::Plain(format!("\nNot in the menus, so use card_answer: {}", button.label)));
        }
    }
    let heading = |n| if n == 0 { "Choose one" } else { "More choices" };
    let chunks = options.chunks(IN_A_MENU).enumerate();
    let mut rows: Vec<_> = chunks.map(|(n, options)| menu(n, heading(n), options.to_vec())).collect();
    rows.extend((!beside.is_empty()).then_some(CreateActionRow::Buttons(beside)));
    Some((rows, legend))
}
