//! The gate that every command passes, however it came: first who may call it, then the hold rules.

mod hold;
mod invoke;
mod refusal;
mod resume;
mod run;
mod running;

use std::sync::Arc;

use serde_json::Value;

pub use hold::Hold;
pub(crate) use hold::{AGENT_RULE, COMMAND_RULE};
pub use invoke::{CallFinished, Invocation, Invoked, WorkEnded};
pub use refusal::Refusal;
pub(crate) use resume::{continue_held, recover_calls};
pub(crate) use run::HELD_CALL;
pub use run::{Admitted, Outcome};
pub(crate) use running::{RunningCalls, as_this_call};

use crate::error::{contain, nearest};
use crate::message::Action;
use crate::{
    Access, ArgKind, Args, Audience, Button, Call, Caller, CardId, Choice, Command, Host, Result, Suggestion,
    Tier,
};

const MOST_SUGGESTIONS: usize = 25;

/// What a pressed button asks for. The presser has been found allowed, and nothing has happened yet.
#[non_exhaustive]
pub enum Press {
    /// Run this command.
    Command(Box<Admitted>),
    /// Pass this to [`Host::answer`], after asking for its note if it takes one.
    Choice {
        /// The card.
        card: CardId,
        /// The choice.
        choice: Choice,
    },
}

impl Host {
    /// Checks that the caller may make this call and that its arguments, a JSON object, are right. It is
    /// quick and changes nothing, so a surface can refuse privately before it acknowledges.
    pub async fn admit(&self, caller: &Caller, command: &str, args: &Value) -> Result<Admitted, Refusal> {
        let command = self.find(command)?;
        let (args, problem) = Args::read(command, caller, args);
        let call = Call::new(self, command, caller, args);
        self.check_access(&call).await?;
        if let Some(problem) = problem {
            return Err(problem);
        }
        if self.is_stopping() {
            return Err(crate::Error::NotRunning.into());
        }
        if command.needs_disk {
            self.check_disk()?;
        }
        Ok(Admitted { call, approves: None, is_in_place: false })
    }

    /// Looks up the button with this [id](crate::Button::id) and checks that the caller may press it.
    ///
    /// `words` are the presser's own, and fill the text that a command button leaves out. Without them
    /// such a button gives [`Refusal::NeedsWords`].
    pub async fn press(&self, caller: &Caller, button: &str, words: Option<&str>) -> Result<Press, Refusal> {
        let Button { label, action, is_in_place, .. } =
            self.button(button).await?.ok_or(Refusal::StaleButton)?;
        match action {
            Action::Choice { card, choice } => {
                Ok(Press::Choice { card, choice: self.choice_for(caller, card, &choice).await? })
            }
            Action::Command { name, mut args, pins, approves } => {
                let blank = self.find(&name)?.args().iter().find(|arg| {
                    let is_text = matches!(arg.kind(), ArgKind::Text | ArgKind::LongText);
                    let is_left_out = args[arg.name()].is_null() && arg.implied_for(caller).is_none();
                    arg.is_required() && is_text && is_left_out
                });
                if let Some(blank) = blank.filter(|_| args.is_object() || args.is_null()) {
                    args[blank.name()] = words.into();
                }
                let Admitted { call, .. } = match (self.admit(caller, &name, &args).await, blank) {
                    (Err(Refusal::Missing { arg, .. }), Some(blank)) if arg == blank.name() => {
                        let prompt = blank.description().to_owned();
                        let is_long = blank.kind() == ArgKind::LongText;
                        return Err(Refusal::NeedsWords { label, prompt, is_long });
                    }
                    (admitted, _) => admitted?,
                };
                Ok(Press::Command(Box::new(Admitted { call: Call { pins, ..call }, approves, is_in_place })))
            }
        }
    }

    /// Whether the caller's tier or the config lets them make this call. Arguments may be missing.
    pub async fn permits(&self, caller: &Caller, command: &str, args: &Value) -> bool {
        let Ok(command) = self.find(command) else { return false };
        self.check_access(&Call::new(self, command, caller, Args::read(command, caller, args).0))
            .await
            .is_ok()
    }

    /// Whether this call would run with no card. For doing on a person's word what the command would do.
    pub async fn permits_unheld(&self, caller: &Caller, command: &str, args: &Value) -> bool {
        let Ok(command) = self.find(command) else { return false };
        let call = Call::new(self, command, caller, Args::read(command, caller, args).0);
        self.check_access(&call).await.is_ok()
            && hold::questions(&call).await.is_ok_and(|open| open.is_empty())
    }

    /// Up to 25 values for the argument being typed, given the others so far. Only values that the caller
    /// may use are offered.
    pub async fn complete(
        &self,
        caller: &Caller,
        command: &str,
        arg: &str,
        typed: &str,
        args: &Value,
    ) -> Vec<Suggestion> {
        let Ok(command) = self.find(command) else { return Vec::new() };
        let suggest =
            command.args().iter().find(|known| known.name() == arg).and_then(|arg| arg.suggest.as_ref());
        let mut others = Args::read(command, caller, args).0;
        others.0.remove(arg);
        let call = Call::new(self, command, caller, others.clone());
        let (Some(suggest), Ok(())) = (suggest, self.check_access(&call).await) else { return Vec::new() };
        let suggestions = contain(suggest((call, typed.trim().to_owned()))).await.unwrap_or_else(|error| {
            tracing::warn!(command = command.name(), %error, "no suggestions");
            Vec::new()
        });
        let mut allowed = Vec::new();
        for mut suggestion in suggestions {
            others.0.insert(arg.to_owned(), suggestion.value.clone().into());
            if self.permits(caller, command.name(), &Value::Object(others.0.clone())).await {
                suggestion.label = self.redactor().redact(&suggestion.label);
                allowed.push(suggestion);
            }
            if allowed.len() == MOST_SUGGESTIONS {
                break;
            }
        }
        allowed
    }

    /// The least tier for a command, after config's overrides.
    pub fn tier_for(&self, command: &Command) -> Tier {
        let snapshot = self.snapshot();
        snapshot.host.commands.get(command.name()).and_then(|settings| settings.tier).unwrap_or(command.tier)
    }

    pub(crate) fn free_disk(&self) -> Result<bytesize::ByteSize> {
        let folder = self.data_dir().ancestors().find(|folder| folder.exists()).unwrap_or(self.data_dir());
        Ok(bytesize::ByteSize::b(crate::store::free_bytes(folder)?))
    }

    /// Fails, saying so, if the data directory's disk has too little room for new work.
    pub fn check_disk(&self) -> Result<()> {
        let free = self.free_disk()?;
        let needed = self.snapshot().host.min_free_disk;
        if free < needed {
            return Err(crate::Error::user(format!(
                "The bot's disk is nearly full ({free} free, and `min_free_disk` is {needed}), so it takes no new \
                 work. Free some space there, or ship or discard old jobs."
            )));
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<&Arc<Command>, Refusal> {
        self.shared_command(name).ok_or_else(|| Refusal::UnknownCommand {
            name: name.chars().take(64).collect(),
            nearest: nearest(name, self.commands().map(Command::name)).map(str::to_owned),
        })
    }

    async fn check_access(&self, call: &Call) -> Result<(), Refusal> {
        let access = match &call.command.access {
            Some(decide) => contain(decide(call.clone())).await?,
            None => Access::Tier,
        };
        self.judge(call, access)
    }

    fn judge(&self, call: &Call, access: Access) -> Result<(), Refusal> {
        let person = &call.caller.person;
        let command = call.command().to_owned();
        let needed = self.tier_for(&call.command);
        match access {
            Access::Elsewhere(inner, place) => self.judge(call, *inner).and(Err(Refusal::Invalid(place))),
            Access::Only(audience) | Access::Also(audience) if self.includes(&audience, person) => Ok(()),
            Access::Only(audience) => Err(Refusal::NotListed { command, audience }),
            _ if self.includes(&Audience::tier(needed), person) => Ok(()),
            _ => Err(Refusal::Tier { command, needed, person: person.clone(), has: self.tier_of(person) }),
        }
    }
}
