//! Typed arguments, read leniently from what people and scripts send.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Call, Command};
use crate::error::nearest;
use crate::plugin::{Hook, hook};
use crate::{Caller, Refusal, Result};

const LONGEST_TEXT: usize = 2_000;
const LONGEST_LONG_TEXT: usize = 100_000;

type Implied = Arc<dyn Fn(&Caller) -> Option<String> + Send + Sync>;

/// An argument's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgKind {
    /// A word or a line, of up to 2,000 characters.
    Text,
    /// Up to 100,000 characters. A surface lets people leave it out, and then offers a form.
    LongText,
    /// A whole number.
    Integer,
    /// Yes or no.
    Flag,
    /// Any JSON value, which people type as text.
    Json,
}

/// A value to offer while someone types.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Suggestion {
    /// What is filled in. For an integer argument, its digits.
    pub value: String,
    /// What is shown, of any length.
    pub label: String,
}

impl Suggestion {
    /// A value and its label.
    pub fn new(value: impl Into<String>, label: impl Into<String>) -> Self {
        Self { value: value.into(), label: label.into() }
    }
}

/// One argument of a command. It is required unless made [optional](Self::optional).
#[derive(Clone)]
pub struct Arg {
    name: String,
    description: String,
    kind: ArgKind,
    required: bool,
    verbatim: bool,
    is_listed: bool,
    schema: Option<Value>,
    implied: Option<Implied>,
    pub(crate) redacted: bool,
    pub(crate) suggest: Option<Hook<(Call, String), Vec<Suggestion>>>,
}

impl Arg {
    fn new(name: &str, description: &str, kind: ArgKind) -> Self {
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            kind,
            required: true,
            verbatim: false,
            is_listed: false,
            schema: None,
            implied: None,
            redacted: false,
            suggest: None,
        }
    }

    /// A word or a line.
    pub fn text(name: &str, description: &str) -> Self {
        Self::new(name, description, ArgKind::Text)
    }

    /// Text that may run to pages.
    pub fn long_text(name: &str, description: &str) -> Self {
        Self::new(name, description, ArgKind::LongText)
    }

    /// A whole number.
    pub fn integer(name: &str, description: &str) -> Self {
        Self::new(name, description, ArgKind::Integer)
    }

    /// Yes or no; no if left out.
    pub fn flag(name: &str, description: &str) -> Self {
        Self::new(name, description, ArgKind::Flag).optional()
    }

    /// Any JSON value. `schema` tells agents its shape; checking that is up to the handler.
    pub fn json(name: &str, description: &str, schema: Value) -> Self {
        Self::new(name, description, ArgKind::Json).shaped(schema)
    }

    /// Tells agents this JSON Schema, in place of its bare type.
    #[must_use]
    pub fn shaped(self, schema: Value) -> Self {
        Self { schema: Some(schema).filter(Value::is_object), ..self }
    }

    /// Keeps text as it was sent, with its white space, and lets it be as long as long text.
    #[must_use]
    pub fn verbatim(self) -> Self {
        Self { verbatim: true, ..self }
    }

    /// Fills it in, when it is left out, from who is calling and where. It must be quick.
    #[must_use]
    pub fn implied(self, value: impl Fn(&Caller) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { implied: Some(Arc::new(value)), ..self }
    }

    /// Lets people leave it out.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Takes secrets out of its value before the call is stored or run. For prose, where people paste things.
    #[must_use]
    pub fn redacted(self) -> Self {
        Self { redacted: true, ..self }
    }

    /// Offers values for what has been typed so far. The host drops those that the caller may not use.
    #[must_use]
    pub fn suggest<F>(self, suggest: impl Fn(Call, String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Suggestion>>> + Send + 'static,
    {
        Self { suggest: Some(hook(move |(call, typed)| suggest(call, typed))), ..self }
    }

    /// Says that its [suggestions](Self::suggest) are all the values that it has, so a form can make them a menu.
    #[must_use]
    pub fn listed(self) -> Self {
        Self { is_listed: true, ..self }
    }

    /// Whether it is [listed](Self::listed).
    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for, in a line.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its type.
    pub fn kind(&self) -> ArgKind {
        self.kind
    }

    /// Whether a call needs it.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether some callers may leave it out, since it is [implied](Self::implied).
    pub fn may_be_implied(&self) -> bool {
        self.implied.is_some()
    }

    /// What it is for this caller, if they leave it out.
    pub fn implied_for(&self, caller: &Caller) -> Option<String> {
        let implied = self.implied.as_ref()?;
        catch_unwind(AssertUnwindSafe(|| implied(caller))).ok().flatten()
    }

    pub(super) fn schema(&self) -> Value {
        let mut schema = self.schema.clone().unwrap_or_else(|| match self.kind {
            ArgKind::Text | ArgKind::LongText => json!({ "type": "string" }),
            ArgKind::Integer => json!({ "type": "integer" }),
            ArgKind::Flag => json!({ "type": "boolean" }),
            ArgKind::Json => json!({}),
        });
        if schema["description"].is_null() {
            schema["description"] = self.description.clone().into();
        }
        schema
    }

    /// Whether it offers values while someone types.
    pub fn has_suggestions(&self) -> bool {
        self.suggest.is_some()
    }

    /// The value in this argument's type; `None` if it is blank.
    fn read(&self, value: &Value) -> Result<Option<Value>, String> {
        let name = &self.name;
        let text = match value {
            Value::Null => return Ok(None),
            Value::String(text) if self.verbatim => text.clone(),
            Value::String(text) => text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n"),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Array(_) | Value::Object(_) if self.kind == ArgKind::Json => value.to_string(),
            Value::Array(items) if items.iter().all(Value::is_string) && self.kind == ArgKind::Text => {
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
            }
            Value::Array(items) if items.iter().all(Value::is_string) && self.kind == ArgKind::LongText => {
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
            }
            Value::Array(_) | Value::Object(_) => {
                return Err(format!("`{name}` takes one value, not a list or an object."));
            }
        };
        let longest = if self.verbatim || matches!(self.kind, ArgKind::LongText | ArgKind::Json) {
            LONGEST_LONG_TEXT
        } else {
            LONGEST_TEXT
        };
        let length = text.chars().count();
        Ok(Some(match self.kind {
            _ if text.is_empty() => return Ok(None),
            _ if length > longest => {
                return Err(format!(
                    "`{name}` has {length} characters, and the most is {longest}. Shorten it."
                ));
            }
            _ if text.contains('\0') => {
                return Err(format!("`{name}` has a NUL character. Send it as plain text."));
            }
            ArgKind::Text | ArgKind::LongText => Value::String(text),
            ArgKind::Json => serde_json::from_str(&text).unwrap_or(Value::String(text)),
            ArgKind::Integer => match text.trim_start_matches('#').parse::<i64>() {
                Ok(number) => number.into(),
                Err(_) => return Err(format!("`{name}` takes a whole number, such as 12.")),
            },
            ArgKind::Flag => match text.to_lowercase().as_str() {
                "true" | "yes" | "y" | "on" | "1" => true.into(),
                "false" | "no" | "n" | "off" | "0" => false.into(),
                _ => return Err(format!("`{name}` takes yes or no.")),
            },
        }))
    }
}

/// A call's arguments, each of its declared type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Args(pub(crate) Map<String, Value>);

impl Args {
    /// A text argument, if given.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    /// An integer argument, if given.
    pub fn integer(&self, name: &str) -> Option<i64> {
        self.0.get(name)?.as_i64()
    }

    /// An argument of any type, if given.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// A flag; false if left out.
    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }

    /// The arguments that could be read, and the first problem with the rest.
    pub(crate) fn read(command: &Command, caller: &Caller, given: &Value) -> (Self, Option<Refusal>) {
        let mut args = Self::default();
        let mut problems = Vec::new();
        if !given.is_object() && !given.is_null() {
            problems.push("The arguments must be an object of names and values.".to_owned());
        }
        for (name, value) in given.as_object().into_iter().flatten() {
            match command.args.iter().find(|arg| arg.name == *name).map(|arg| arg.read(value)) {
                Some(Ok(value)) => args.0.extend(value.map(|value| (name.clone(), value))),
                Some(Err(problem)) => problems.push(problem),
                None => problems.push(match nearest(name, command.args.iter().map(Arg::name)) {
                    Some(right) => {
                        format!("`{}` has no argument `{name}`. Did you mean `{right}`?", command.name)
                    }
                    None => format!("There is no argument `{name}`. Usage: `{}`", command.usage()),
                }),
            }
        }
        for arg in &command.args {
            if let Some(value) = arg.implied_for(caller) {
                args.0.entry(arg.name.clone()).or_insert(value.into());
            }
        }
        let missing = command.args.iter().find(|arg| arg.required && !args.0.contains_key(&arg.name));
        let missing = missing.map(|arg| Refusal::Missing { arg: arg.name.clone(), usage: command.usage() });
        (args, problems.into_iter().next().map(Refusal::Invalid).or(missing))
    }
}
