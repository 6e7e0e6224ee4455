//! Reading one line of a script.

use serde_json::{Map, Value, json};
use threadwright_host::Person;

use crate::session::{Ask, MAIN, Origin};
use crate::stdio::Line;

const EXAMPLE: &str = r#"Send one object a line, such as {"command":"help"}."#;
const LONGEST_NAME: usize = 200;

type Fields = Map<String, Value>;

pub(super) struct Request {
    pub origin: Origin,
    /// What the line asks, or why it cannot be acted on.
    pub ask: Result<Ask, String>,
    /// The fields by which a script knows a refusal of this line.
    pub echo: Fields,
}

impl Request {
    pub(super) fn read(line: &Line) -> Self {
        let (mut fields, unreadable) = match serde_json::from_str(&line.text) {
            Ok(Value::Object(fields)) => (fields, None),
            Ok(_) => (Fields::new(), Some(format!("The line is not a JSON object. {EXAMPLE}"))),
            Err(error) => {
                let cause = error.to_string().replace(" at line 1 ", " at ");
                (Fields::new(), Some(format!("The line is not JSON ({cause}). {EXAMPLE}")))
            }
        };
        fields.retain(|_, value| !value.is_null());

        let user = name(&fields, "user");
        let place = name(&fields, "place");
        let roles = roles(&fields);
        let wrong_origin = [user.as_ref().err(), place.as_ref().err(), roles.as_ref().err()];
        let wrong_origin = wrong_origin.into_iter().flatten().next().cloned();
        let problem = line.flaw.clone().or(unreadable).or(wrong_origin);
        let user = user.ok().flatten().unwrap_or_else(|| Person::LOCAL.to_owned());
        let place = place.ok().flatten().unwrap_or_else(|| MAIN.to_owned());

        let mut echo = Fields::from_iter([("user".to_owned(), json!(user))]);
        echo.extend(fields.get("id").map(|id| ("id".to_owned(), id.clone())));
        let request = Value::Object(echo.clone()).to_string();
        echo.insert("place".to_owned(), json!(place));
        echo.insert("line".to_owned(), json!(line.number));
        let subject = ["command", "card", "button"].into_iter().find_map(|key| fields.get_key_value(key));
        echo.extend(subject.map(|(key, value)| {
            (key.clone(), if value.is_string() { value.clone() } else { json!(value.to_string()) })
        }));

        let origin = Origin { person: Person::new(&user, &user, roles.unwrap_or_default()), place, request };
        Self { origin, ask: problem.map_or_else(|| ask(fields), Err), echo }
    }
}

fn ask(mut fields: Fields) -> Result<Ask, String> {
    let files = fields.remove("files").map(serde_json::from_value::<Vec<_>>).transpose();
    let files =
        files.map_err(|_| r#"`files` must be a list of paths, such as ["shot.png"]."#)?.unwrap_or_default();
    if let Some(command) = name(&fields, "command")? {
        let args = fields.remove("args").unwrap_or_default();
        return Ok(Ask::Command { name: command.trim_start_matches('/').to_owned(), args, files });
    }
    let note = text(&fields, "note")?;
    if let Some(card) = name(&fields, "card")? {
        let choice =
            text(&fields, "choice")?.ok_or("`choice` is missing. Give one of the card's `choices`.")?;
        let card = card.parse().map_err(|error: threadwright_host::Error| error.to_string())?;
        return Ok(Ask::Answer { card, choice, note });
    }
    if let Some(button) = name(&fields, "button")? {
        return Ok(Ask::Press { button, note });
    }
    match text(&fields, "text")? {
        text if !files.is_empty() => Ok(Ask::Say { text: text.unwrap_or_default(), files }),
        Some(text) if text.trim().is_empty() => Err("`text` is blank. Give the words to say.".into()),
        Some(text) => Ok(Ask::Say { text, files }),
        None => Err(format!("The line has none of `command`, `text`, `card` and `button`. {EXAMPLE}")),
    }
}

fn text(fields: &Fields, key: &str) -> Result<Option<String>, String> {
    fields.get(key).map(|value| plain(value).ok_or_else(|| format!("`{key}` must be a string."))).transpose()
}

fn name(fields: &Fields, key: &str) -> Result<Option<String>, String> {
    let wrong = || format!("`{key}` must be a string of 1 to {LONGEST_NAME} characters, or a whole number.");
    let fits = |name: &String| (1..=LONGEST_NAME).contains(&name.chars().count());
    let read = |value| plain(value).map(|name| name.trim().to_owned()).filter(fits).ok_or_else(wrong);
    fields.get(key).map(read).transpose()
}

fn roles(fields: &Fields) -> Result<Vec<String>, String> {
    let Some(roles) = fields.get("roles") else { return Ok(Vec::new()) };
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
