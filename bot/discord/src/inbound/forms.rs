//! Forms, for a command's long text and a choice's note. Each carries all its state, so it outlives a restart.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serenity::all::{
    ActionRowComponent, CreateActionRow, CreateInputText, CreateModal, InputTextStyle, MessageId,
    ModalInteractionData,
};
use threadwright_host::{Arg, ArgKind, Caller, Choice, Command};

use crate::render::{one_line, width};

const COMMAND: &str = "command:";
const ABOUT: &str = "about:";
const NOTE: &str = "note:";
/// The id of the input that goes on where the one before it is full.
const CONTINUED: &str = "+";
const MOST_INPUTS: usize = 5;
const LONGEST_LABEL: usize = 45;
const LONGEST_VALUE: usize = 4000;

/// What a submitted form asks for.
pub(super) enum Submitted {
    Command { name: String, args: Value, about: Option<MessageId> },
    Note { button: String, note: String },
}

/// Whether a slash command may lack this argument, which a form then asks for.
pub(super) fn asks_for(arg: &Arg) -> bool {
    arg.kind() == ArgKind::LongText || arg.may_be_implied()
}

/// A form for what a call lacks, with its other arguments filled in, if one can hold them. `about` is the message
/// that was right-clicked. A form has no autocomplete, so `offers` has what that would have shown, by argument.
pub(super) fn for_command(
    command: &Command,
    caller: &Caller,
    given: &Map<String, Value>,
    offers: &HashMap<&str, Vec<String>>,
    about: Option<MessageId>,
) -> Option<CreateModal> {
    let offered = |arg: &Arg| offers.get(arg.name()).map_or(&[][..], Vec::as_slice);
    let typed = |arg: &Arg| {
        let value = given
            .get(arg.name())
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let only = offered(arg).first().filter(|_| offered(arg).len() == 1).cloned();
        let usual = || arg.implied_for(caller).or(only).filter(|_| arg.is_required());
        value.filter(|it| !it.trim().is_empty()).or_else(usual)
    };
    let asked: Vec<&Arg> =
        command.args().iter().filter(|arg| arg.is_required() || typed(arg).is_some()).collect();
    let mut spare = MOST_INPUTS.checked_sub(asked.len())?;
    let mut inputs = Vec::new();
    for arg in asked {
        let is_long = arg.kind() == ArgKind::LongText;
        let hint = match offered(arg) {
            [] => arg.description().to_owned(),
            values => format!("Such as {}", values.join(", ")),
        };
        let style = if is_long || arg.kind() == ArgKind::Json {
            InputTextStyle::Paragraph
        } else {
            InputTextStyle::Short
        };
        let label = arg.name()[..1].to_uppercase() + &arg.name()[1..].replace('_', " ");
        let input = CreateInputText::new(style, &label, arg.name())
            .placeholder(one_line(&hint, 100))
            .required(arg.is_required());
        match typed(arg) {
            Some(value) if width(&value) > LONGEST_VALUE => return None,
            Some(value) => inputs.push(input.value(value)),
            None if is_long && spare > 0 => {
                spare -= 1;
                inputs.extend([input, continuation(&format!("{label}, continued"), arg.name())]);
            }
            None => inputs.push(input),
        }
    }
    Some(match about.zip(command.message_label()) {
        Some((message, label)) => form(format!("{ABOUT}{message}:{}", command.name()), label, inputs),
        None => form(format!("{COMMAND}{}", command.name()), &format!("/{}", command.name()), inputs),
    })
}

/// A form for the note of the choice on this button.
pub(super) fn for_note(button: &str, choice: &Choice, prompt: &str) -> CreateModal {
    let input = CreateInputText::new(InputTextStyle::Paragraph, one_line(prompt, LONGEST_LABEL), "note");
    form(format!("{NOTE}{button}"), &choice.label, vec![input.required(choice.needs_note)])
}

/// A form for the long text that the command on this button lacks. The press is made again with it, so the
/// button's own arguments cannot be changed and a button retired meanwhile does nothing.
pub(super) fn for_words(button: &str, label: &str, prompt: &str) -> CreateModal {
    let input = CreateInputText::new(InputTextStyle::Paragraph, one_line(prompt, LONGEST_LABEL), "note");
    form(format!("{NOTE}{button}"), label, vec![input.required(true), continuation("Continued", "note")])
}

fn continuation(label: &str, name: &str) -> CreateInputText {
    CreateInputText::new(InputTextStyle::Paragraph, label, format!("{name}{CONTINUED}"))
        .placeholder("If the box above is full")
        .required(false)
}

fn form(id: String, title: &str, inputs: Vec<CreateInputText>) -> CreateModal {
    let rows = inputs.into_iter().map(CreateActionRow::InputText).collect();
    CreateModal::new(id, one_line(title, LONGEST_LABEL)).components(rows)
}

/// The text of each input by name, with continuations joined on.
fn values(data: &ModalInteractionData) -> Vec<(&str, String)> {
    let mut values: Vec<(&str, String)> = Vec::new();
    for component in data.components.iter().flat_map(|row| &row.components) {
        let ActionRowComponent::InputText(input) = component else { continue };
        let text = input.value.clone().unwrap_or_default();
        match values.last_mut() {
            Some((_, before)) if input.custom_id.ends_with(CONTINUED) => {
                // A full box was cut wherever it ran out, perhaps within a word.
                if width(before) < LONGEST_VALUE && !text.is_empty() {
                    before.push('\n');
                }
                *before += &text;
            }
            _ => values.push((&input.custom_id, text)),
        }
    }
    values
}

pub(super) fn read(data: &ModalInteractionData) -> Option<Submitted> {
    let mut values = values(data);
    if let Some(button) = data.custom_id.strip_prefix(NOTE) {
        let note = values.pop().map(|(_, note)| note).unwrap_or_default();
        return Some(Submitted::Note { button: button.to_owned(), note });
    }
    let (about, name) = match data.custom_id.strip_prefix(ABOUT).and_then(|rest| rest.split_once(':')) {
        Some((message, name)) => (Some(message.parse().ok()?), name),
        None => (None, data.custom_id.strip_prefix(COMMAND)?),
    };
    Some(Submitted::Command { name: name.to_owned(), args: values.into_iter().collect(), about })
}

/// The longest thing typed, if it would be a chore to type again.
pub(super) fn worth_keeping(data: &ModalInteractionData) -> Option<String> {
    values(data).into_iter().map(|(_, text)| text).max_by_key(String::len).filter(|text| text.len() > 200)
}
