//! Reading one line of a script.

use serde_json::{Value, json};
use threadwright_host::Person;

use super::lines::{InputLine, Sender};
use crate::session::{Ask, MAIN, Origin};
use crate::stdio::Line;

const EXAMPLE: &str = r#"Send one object a line, such as {"command":"help"}."#;
const LONGEST_NAME: usize = 200;

pub(super) struct Request {
    pub origin: Origin,
    /// What the line asks, or why it cannot be acted on.
    pub ask: Result<Ask, String>,
    pub echo: Echo,
}

/// The fields by which a script knows a refusal of its line.
pub(super) struct Echo {
    pub sender: Sender,
    pub place: String,
    pub line: u64,
    pub subject: Option<Subject>,
}

/// What a line names, as it was written.
pub(super) enum Subject {
    Command(String),
    Card(String),
    Button(String),
}

impl Request {
    pub(super) fn read(line: &Line) -> Self {
        let (fields, unreadable) = match parse(&line.text) {
            Ok(fields) => (fields, None),
            Err(why) => (InputLine::default(), Some(why)),
        };
        let user = name(&fields.user, "user");
        let place = name(&fields.place, "place");
        let roles = roles(&fields);
        let wrong_origin = [user.as_ref().err(), place.as_ref().err(), roles.as_ref().err()];
        let wrong_origin = wrong_origin.into_iter().flatten().next().cloned();
        let problem = line.flaw.clone().or(unreadable).or(wrong_origin);
        let user = user.ok().flatten().unwrap_or_else(|| Person::LOCAL.to_owned());
        let place = place.ok().flatten().unwrap_or_else(|| MAIN.to_owned());

        let sender = Sender { user: Some(user.clone()), id: fields.id.clone() };
        let request = json!(sender).to_string();
        let echo = Echo { sender, place: place.clone(), line: line.number, subject: subject(&fields) };
        let origin = Origin { person: Person::new(&user, &user, roles.unwrap_or_default()), place, request };
        Self { origin, ask: problem.map_or_else(|| ask(fields), Err), echo }
    }
}

fn parse(text: &str) -> Result<InputLine, String> {
    let not_json = |error: serde_json::Error| {
        let cause = error.to_string().replace(" at line 1 ", " at ");
        format!("The line is not JSON ({cause}). {EXAMPLE}")
    };
    match serde_json::from_str(text).map_err(not_json)? {
        object @ Value::Object(_) => serde_json::from_value(object).map_err(not_json),
        _ => Err(format!("The line is not a JSON object. {EXAMPLE}")),
    }
}

fn subject(fields: &InputLine) -> Option<Subject> {
    let written = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let command = fields.command.as_ref().map(written).map(Subject::Command);
    let card = fields.card.as_ref().map(written).map(Subject::Card);
    let button = fields.button.as_ref().map(written).map(Subject::Button);
    command.or(card).or(button)
}

fn ask(fields: InputLine) -> Result<Ask, String> {
    let files = fields.files.map(serde_json::from_value::<Vec<_>>).transpose();
    let files =
        files.map_err(|_| r#"`files` must be a list of paths, such as ["shot.png"]."#)?.unwrap_or_default();
    if let Some(command) = name(&fields.command, "command")? {
        let args = fields.args.unwrap_or_default();
        return Ok(Ask::Command { name: command.trim_start_matches('/').to_owned(), args, files });
    }
    let note = text(&fields.note, "note")?;
    if let Some(card) = name(&fields.card, "card")? {
        let choice = text(&fields.choice, "choice")?
            .ok_or("`choice` is missing. Give one of the card's `choices`.")?;
        let card = card.parse().map_err(|error: threadwright_host::Error| error.to_string())?;
        return Ok(Ask::Answer { card, choice, note });
    }
    if let Some(button) = name(&fields.button, "button")? {
        return Ok(Ask::Press { button, note });
    }
    match text(&fields.text, "text")? {
        text if !files.is_empty() => Ok(Ask::Say { text: text.unwrap_or_default(), files }),
        Some(text) if text.trim().is_empty() => Err("`text` is blank. Give the words to say.".into()),
        Some(text) => Ok(Ask::Say { text, files }),
        None => Err(format!("The line has none of `command`, `text`, `card` and `button`. {EXAMPLE}")),
    }
}

fn text(field: &Option<Value>, key: &str) -> Result<Option<String>, String> {
    field.as_ref().map(|value| plain(value).ok_or_else(|| format!("`{key}` must be a string."))).transpose()
}

fn name(field: &Option<Value>, key: &str) -> Result<Option<String>, String> {
    let wrong = || format!("`{key}` must be a string of 1 to {LONGEST_NAME} characters, or a whole number.");
    let fits = |name: &String| (1..=LONGEST_NAME).contains(&name.chars().count());
    let read = |value| plain(value).map(|name| name.trim().to_owned()).filter(fits).ok_or_else(wrong);
    field.as_ref().map(read).transpose()
}

fn roles(fields: &InputLine) -> Result<Vec<String>, String> {
    let Some(roles) = &fields.roles else { return Ok(Vec::new()) };
    let ids = roles.as_array().and_then(|roles| roles.iter().map(plain).collect());
    ids.ok_or_else(|| r#"`roles` must be a list of ids, such as ["300"]."#.to_owned())
}

fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}
