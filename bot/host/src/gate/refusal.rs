//! Every way in which the gate says no, and the words for each.

use std::fmt;

use crate::{Audience, Error, Person, Text, Tier};

/// Why a command or a press was not taken. A surface shows [`Self::text`] to that person alone.
#[derive(Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// No command has that name.
    UnknownCommand {
        /// What was asked for.
        name: String,
        /// The closest command.
        nearest: Option<String>,
    },
    /// The caller's tier is too low.
    Tier {
        /// The command.
        command: String,
        /// The tier that it needs.
        needed: Tier,
        /// Who asked.
        person: Person,
        /// The tier that they have.
        has: Option<Tier>,
    },
    /// Config keeps this call for other people.
    NotListed {
        /// The command.
        command: String,
        /// Who may.
        audience: Audience,
    },
    /// A required argument was left out. The caller may otherwise make the call, so a form can ask for it.
    Missing {
        /// The argument's name.
        arg: String,
        /// How the command is typed.
        usage: String,
    },
    /// A button or a choice needs the person's own words, and came without.
    NeedsWords {
        /// Its label.
        label: String,
        /// What to ask them for.
        prompt: String,
        /// Whether it may run to pages.
        is_long: bool,
    },
    /// An argument or a choice is wrong.
    Invalid(String),
    /// The card is for other people.
    NotAnApprover(Audience),
    /// The card is for anyone but this person.
    NeedsSecondPerson,
    /// The card was settled before; this says how.
    Settled(Text),
    /// The button no longer does anything.
    StaleButton,
    /// The host could not take it.
    Failed(Error),
}

impl Refusal {
    /// What to tell the person.
    pub fn text(&self) -> Text {
        let sentence = match self {
            Self::UnknownCommand { name, nearest: Some(right) } => {
                format!("There is no command `{name}`. Did you mean `{right}`?")
            }
            Self::UnknownCommand { name, nearest: None } => {
                format!("There is no command `{name}`. Try `help`.")
            }
            Self::Tier { command, needed, person, has } => format!(
                "`{command}` is for {needed}s, and {}. An owner can add your id, `{}`, under `[tiers]` in the config.",
                has.map_or("you have no tier".to_owned(), |tier| format!("your tier is {tier}")),
                person.id
            ),
            Self::NotListed { command, audience } => {
                let lead = Text::prose(&format!("The config allows this use of `{command}` only for "));
                return lead.then(audience.describe()).plain(".");
            }
            Self::Missing { arg, usage } => format!("`{arg}` is missing. Usage: `{usage}`"),
            Self::NeedsWords { label, .. } => {
                return Text::new()
                    .code(label)
                    .plain(" needs your words: give them as ")
                    .code("note")
                    .plain(".");
            }
            Self::Invalid(problem) => problem.clone(),
            Self::NotAnApprover(audience) => {
                return Text::from("Only ").then(audience.describe()).plain(" can answer this card.");
            }
            Self::NeedsSecondPerson => {
                "This needs a second person: someone other than you must answer.".into()
            }
            Self::Settled(outcome) => {
                return Text::from("This card is already settled. ").then(outcome.clone());
            }
            Self::StaleButton => "That button no longer applies, so nothing was done.".into(),
            Self::Failed(error) => error.to_string(),
        };
        Text::prose(&sentence)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl std::error::Error for Refusal {}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
