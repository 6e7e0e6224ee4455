//! Hold rules. The strictest wins: one denial refuses the call, and every rule that asks gets its own answer.

use serde_json::json;

use crate::error::contain;
use crate::{Approvers, Call, Error, Material, Message, Result, Text, Tier};

/// The rule behind [`Command::hold`](crate::Command::hold) and `hold = true` in config.
pub(crate) const COMMAND_RULE: &str = "command";
/// The rule that holds what an agent asks, unless that is [routine](crate::Command::routine).
pub(crate) const AGENT_RULE: &str = "host.agent";

/// What a hold rule has against a call.
#[derive(Clone, Debug)]
pub struct Hold(pub(super) Verdict);

#[derive(Clone, Debug)]
pub(super) enum Verdict {
    Deny(String),
    Ask(Box<Question>),
}

#[derive(Clone, Debug)]
pub(super) struct Question {
    pub kind: String,
    pub message: Message,
    pub approvers: Approvers,
}

impl Hold {
    /// Refuses the call, with a reason that says what to do instead.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self(Verdict::Deny(reason.into()))
    }

    /// Asks an owner, on a card that shows the call and this reason.
    pub fn ask(call: &Call, reason: &str) -> Self {
        Self::ask_of(Approvers::tier(Tier::Owner), call, reason)
    }

    fn ask_of(approvers: Approvers, call: &Call, reason: &str) -> Self {
        let mut text =
            Text::new().person(&call.caller.person).plain(" asks to run ").code(call.command()).plain(".");
        for arg in call.command.args() {
            let Some(value) = call.args.0.get(arg.name()) else { continue };
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            text = text.line().plain(format!("{}: ", arg.name()));
            text = if value.contains('\n') || value.len() > 80 {
                text.block("", value)
            } else {
                text.code(value)
            };
        }
        let Material { quoted, files } = call.material();
        if !quoted.is_empty() {
            text = text.line().plain("It quotes:").block("", quoted);
        }
        for file in files {
            text = text.line().plain("Attached: ").code(file.name);
        }
        let message = Message::new(text.line().then(Text::prose(reason)))
            .title(format!("Allow {}?", call.command()))
            .data(json!({ "command": call.command(), "args": call.args }));
        Self::card("hold", message, approvers)
    }

    /// Asks on a card of the rule's own making.
    pub fn card(kind: &str, message: Message, approvers: Approvers) -> Self {
        Self(Verdict::Ask(Box::new(Question { kind: kind.to_owned(), message, approvers })))
    }
}

/// The questions that the rules have about a call, by rule. A denial, or a rule that fails, is an error.
pub(super) async fn questions(call: &Call) -> Result<Vec<(String, Question)>> {
    let configured =
        call.host.snapshot().host.commands.get(call.command()).is_some_and(|settings| settings.hold);
    let own =
        call.command.hold.as_deref().or(configured.then_some("The config holds this command for an owner."));
    let mut holds: Vec<_> =
        own.map(|reason| (COMMAND_RULE.to_owned(), Hold::ask(call, reason))).into_iter().collect();
    for (name, rule) in &call.host.plugins().hold_rules {
        holds.extend(contain(rule(call.clone())).await?.map(|hold| (name.clone(), hold)));
    }
    // One card is enough to put the call before a person.
    if holds.is_empty() && call.approved.is_empty() {
        holds.extend(hold_agent(call).map(|hold| (AGENT_RULE.to_owned(), hold)));
    }
    let questions = holds.into_iter().map(|(name, Hold(verdict))| match verdict {
        Verdict::Deny(reason) => Err(Error::User(reason)),
        Verdict::Ask(question) => Ok((name, *question)),
    });
    questions.collect()
}

/// The speaker may answer, since they could have typed the command themselves.
fn hold_agent(call: &Call) -> Option<Hold> {
    let is_at_stake = call.caller.is_agent() && !call.command.is_routine(call);
    let reason = "Their agent made this call, which may destroy work or loosen a safeguard.";
    is_at_stake.then(|| Hold::ask_of(Approvers::person_or_owner(&call.caller.person), call, reason))
}
