//! Commands, presses, forms and autocomplete. Each is authorised anew and answered within Discord's 3 s.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use serenity::all::{
    AutocompleteChoice, ChannelId, CommandData, CommandDataOptionValue, CommandInteraction,
    CommandOptionType, CreateAttachment, CreateAutocompleteResponse, CreateInteractionResponse, CreateModal,
    GuildId, Interaction, Member, ModalInteractionData, User,
};
use threadwright_host::{Admitted, ArgKind, Caller, Outcome, Press, Refusal, Suggestion, Text};
use tokio::time::timeout;

use super::forms::{self, Submitted};
use super::reading::person;
use crate::bot::Bot;
use crate::exchange::Exchange;
use crate::render::{Part, one_line, width};

/// When an answer is given even though the host has not decided, leaving half of the 3 s for the way there.
const ANSWER_BY: Duration = Duration::from_millis(1500);
/// How long a command may run before "thinking" is shown. It is stored by then, short of a stalled disk.
const THINK_AFTER: Duration = Duration::from_millis(750);
const LONGEST_SUGGESTION: usize = 100;
/// Discord's integers are those that JavaScript can hold.
const LARGEST_INTEGER: u64 = (1 << 53) - 1;

struct Asker<'a> {
    guild: Option<GuildId>,
    channel: ChannelId,
    user: &'a User,
    member: Option<&'a Member>,
}

impl Asker<'_> {
    async fn caller(&self, bot: &Bot) -> Result<Caller, Refusal> {
        if let Some(guild) = self.guild.filter(|_| !bot.serves(self.guild)) {
            return Err(Refusal::Invalid(format!(
                "This bot does not serve this server. Its operator can add `{guild}` to `guilds` under `[discord]`."
            )));
        }
        let roles = self.member.map_or(&[][..], |member| &member.roles);
        Ok(bot.host.caller(person(self.user, roles), &self.channel.to_string()).await?)
    }
}

/// serenity gives the three kinds of interaction the same fields, and no common type.
macro_rules! asker {
    ($it:expr) => {
        Asker {
            guild: $it.guild_id,
            channel: $it.channel_id,
            user: &$it.user,
            member: $it.member.as_ref().map(|member| -> &Member { member }),
        }
    };
}

pub(super) async fn handle(bot: Arc<Bot>, interaction: Interaction) {
    let exchange = Arc::new(Exchange::new(interaction.id(), interaction.token()));
    let turn = Turn { bot: &bot, exchange: &exchange };
    let work = async {
        match &interaction {
            Interaction::Command(it) => {
                turn.command(&asker!(it).caller(&bot).await?, &it.data.name, arguments(&it.data)).await
            }
            Interaction::Component(it) => {
                turn.press(&asker!(it).caller(&bot).await?, &it.data.custom_id, None).await
            }
            Interaction::Modal(it) => turn.submit(&asker!(it).caller(&bot).await?, &it.data).await,
            _ => Ok(()),
        }
    };
    let stall = async {
        match &interaction {
            Interaction::Command(_) => exchange.defer(&bot.rest, true).await,
            Interaction::Modal(it) if it.message.is_none() => exchange.defer(&bot.rest, true).await,
            _ => drop(exchange.answer(&bot.rest, CreateInteractionResponse::Acknowledge).await),
        }
    };
    if let Interaction::Autocomplete(it) = &interaction {
        let choices = timeout(ANSWER_BY, suggestions(&bot, it)).await.ok().flatten().unwrap_or_default();
        let response = CreateAutocompleteResponse::new().set_choices(choices);
        exchange.answer(&bot.rest, CreateInteractionResponse::Autocomplete(response)).await;
    } else if let Err(refusal) = if_slow(work, ANSWER_BY, stall).await {
        let mut notice = Part::notice(&match refusal {
            Refusal::NeedsWords { .. } => Text::from("The form was blank, so nothing was done."),
            refusal => refusal.text(),
        });
        let typed = interaction.as_modal_submit().and_then(|it| forms::worth_keeping(&it.data));
        let typed = typed.map(|text| bot.host.redactor().redact(&text));
        notice.files.extend(typed.map(|text| CreateAttachment::bytes(text, "what-you-wrote.txt")));
        exchange.remark(&bot.rest, notice, true).await;
    }
}

/// Runs `work`, and beside it `meanwhile` once `patience` has run out.
async fn if_slow<T>(
    work: impl Future<Output = T>,
    patience: Duration,
    meanwhile: impl Future<Output = ()>,
) -> T {
    let mut work = pin!(work);
    match timeout(patience, &mut work).await {
        Ok(done) => done,
        Err(_) => tokio::join!(work, meanwhile).0,
    }
}

struct Turn<'a> {
    bot: &'a Bot,
    exchange: &'a Arc<Exchange>,
}

impl Turn<'_> {
    async fn command(&self, caller: &Caller, name: &str, args: Map<String, Value>) -> Result<(), Refusal> {
        let refusal = match self.bot.host.admit(caller, name, &Value::Object(args.clone())).await {
            Ok(admitted) => return self.run(admitted).await,
            Err(refusal) => refusal,
        };
        let Refusal::Missing { arg, .. } = &refusal else { return Err(refusal) };
        let command = self.bot.host.commands().find(|command| {
            command.name() == name
                && command.args().iter().any(|it| it.name() == arg && it.kind() == ArgKind::LongText)
        });
        self.show(command.and_then(|command| forms::for_command(command, &args)).ok_or(refusal)?).await;
        Ok(())
    }

    /// `note` is `None` until the button's form has been submitted.
    async fn press(&self, caller: &Caller, button: &str, note: Option<&str>) -> Result<(), Refusal> {
        let press = match self.bot.host.press(caller, button, note).await {
            Err(Refusal::NeedsWords { label, prompt }) if note.is_none() => {
                self.show(forms::for_words(button, &label, &prompt)).await;
                return Ok(());
            }
            press => press?,
        };
        match press {
            Press::Command(admitted) => return self.run(*admitted).await,
            Press::Choice { card, choice } => match (&choice.note, note) {
                (Some(prompt), None) => self.show(forms::for_note(button, &choice, prompt)).await,
                _ => {
                    self.bot.host.answer(caller, card, &choice.name, note).await?;
                    self.exchange.answer(&self.bot.rest, CreateInteractionResponse::Acknowledge).await;
                }
            },
            _ => return Err(Refusal::StaleButton),
        }
        Ok(())
    }

    async fn submit(&self, caller: &Caller, data: &ModalInteractionData) -> Result<(), Refusal> {
        match forms::read(data).ok_or(Refusal::StaleButton)? {
            Submitted::Command { name, args } => {
                self.run(self.bot.host.admit(caller, &name, &args).await?).await
            }
            Submitted::Note { button, note } => self.press(caller, &button, Some(&note)).await,
        }
    }

    async fn show(&self, form: CreateModal) {
        if !self.exchange.answer(&self.bot.rest, CreateInteractionResponse::Modal(form)).await {
            let sorry =
                Text::from("The bot was too busy to open the form in time. Nothing was done: try again.");
            self.exchange.whisper(&self.bot.rest, &sorry).await;
        }
    }

    /// Starts the call before acknowledging it, so that a crash cannot lose what someone saw accepted.
    async fn run(&self, admitted: Admitted) -> Result<(), Refusal> {
        let Self { bot, exchange } = *self;
        let (private, command, request) =
            (admitted.is_private(), admitted.command().to_owned(), exchange.id.to_string());
        bot.awaiting_result.insert(exchange.id, exchange.clone());
        match if_slow(admitted.run(&request), THINK_AFTER, exchange.defer(&bot.rest, private)).await {
            Ok(Outcome::Held(card)) => {
                let waits = Text::new().code(command).plain(format!(" waits for an answer to card {card}."));
                exchange.remark(&bot.rest, Part::notice(&waits), private).await;
            }
            Ok(_) => exchange.defer(&bot.rest, private).await,
            Err(refusal) => {
                bot.awaiting_result.remove(&exchange.id);
                return Err(refusal);
            }
        }
        Ok(())
    }
}

fn arguments(data: &CommandData) -> Map<String, Value> {
    let value = |value: &CommandDataOptionValue| match value {
        CommandDataOptionValue::String(text) => Value::from(text.as_str()),
        CommandDataOptionValue::Integer(number) => Value::from(*number),
        CommandDataOptionValue::Boolean(flag) => Value::from(*flag),
        _ => Value::Null,
    };
    data.options.iter().map(|option| (option.name.clone(), value(&option.value))).collect()
}

async fn suggestions(bot: &Bot, typing: &CommandInteraction) -> Option<Vec<AutocompleteChoice>> {
    let focused = typing.data.autocomplete()?;
    let caller = asker!(typing).caller(bot).await.ok()?;
    let others = Value::Object(arguments(&typing.data));
    let found = bot.host.complete(&caller, &typing.data.name, focused.name, focused.value, &others).await;
    let choice = |Suggestion { value, label, .. }| {
        let label = one_line(if label.trim().is_empty() { &value } else { &label }, LONGEST_SUGGESTION);
        let value = match focused.kind {
            CommandOptionType::Integer => {
                Value::from(value.parse::<i64>().ok().filter(|it| it.unsigned_abs() <= LARGEST_INTEGER)?)
            }
            // Cut short, it would be another value.
            _ if width(&value) > LONGEST_SUGGESTION => return None,
            _ => Value::from(value),
        };
        Some(AutocompleteChoice::new(label, value))
    };
    Some(found.into_iter().filter_map(choice).collect())
}
