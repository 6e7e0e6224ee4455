//! Commands, presses, forms and autocomplete. Each is authorised anew and answered within Discord's 3 s.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use serenity::all::{
    ChannelId, CommandData, CommandDataOptionValue, CommandInteraction, ComponentInteractionDataKind,
    CreateAttachment, CreateAutocompleteResponse, CreateInteractionResponse, CreateModal, GuildId,
    Interaction, Member, MessageId, ModalInteractionData, PartialChannel, ResolvedTarget, User,
};
use threadwright_host::{Admitted, Caller, Command, Error, Outcome, Press, Refusal, Text};
use tokio::time::timeout;

use super::forms::{self, Submitted};
use super::{clicked, suggestions};
use crate::bot::Bot;
use crate::directory::Room;
use crate::exchange::Exchange;
use crate::render::Part;

/// When an answer is given even though the host has not decided, leaving half of the 3 s for the way there.
const ANSWER_BY: Duration = Duration::from_millis(1500);
/// How long a command may run before "thinking" is shown. It is stored by then, short of a stalled disk.
const THINK_AFTER: Duration = Duration::from_millis(750);

struct Asker<'a> {
    guild: Option<GuildId>,
    channel: ChannelId,
    described: Option<&'a PartialChannel>,
    user: &'a User,
    member: Option<&'a Member>,
}

impl<'a> Asker<'a> {
    async fn caller(&self, bot: &Bot) -> Result<Caller, Refusal> {
        if let Some(guild) = self.guild.filter(|_| !bot.serves(self.guild)) {
            return Err(Refusal::Invalid(format!(
                "This bot does not serve this server. Its operator can add `{guild}` to `guilds` under `[discord]`."
            )));
        }
        let roles = self.member.map_or(&[][..], |member| &member.roles);
        if let Some((guild, channel)) = self.guild.zip(self.described) {
            bot.directory.learn_partial(guild, channel);
        }
        let room = match self.guild {
            Some(_) => bot.directory.room(&bot.rest, self.channel).await.map_err(Error::user)?,
            None => Room::default(),
        };
        Ok(room.caller(&bot.host, self.channel, self.user, roles).await?)
    }

    fn of(interaction: &'a Interaction) -> Option<Self> {
        // serenity gives the kinds of interaction the same fields, and no common type.
        macro_rules! asker {
            ($it:expr) => {
                Self {
                    guild: $it.guild_id,
                    channel: $it.channel_id,
                    described: $it.channel.as_ref(),
                    user: &$it.user,
                    member: $it.member.as_ref().map(|member| -> &Member { member }),
                }
            };
        }
        Some(match interaction {
            Interaction::Command(it) | Interaction::Autocomplete(it) => asker!(it),
            Interaction::Component(it) => asker!(it),
            Interaction::Modal(it) => asker!(it),
            _ => return None,
        })
    }
}

pub(super) async fn handle(bot: Arc<Bot>, interaction: Interaction) {
    let Some(asker) = Asker::of(&interaction) else { return };
    let exchange = Arc::new(Exchange::new(interaction.id(), interaction.token()));
    let work = async {
        let turn = Turn { bot: &bot, exchange: &exchange, asker: &asker, caller: &asker.caller(&bot).await? };
        match &interaction {
            Interaction::Command(it) => turn.command(it).await,
            Interaction::Component(it) => match &it.data.kind {
                ComponentInteractionDataKind::StringSelect { values } => {
                    turn.press(values.first().ok_or(Refusal::StaleButton)?, None).await
                }
                _ => turn.press(&it.data.custom_id, None).await,
            },
            Interaction::Modal(it) => turn.submit(&it.data).await,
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
        let found =
            async { suggestions::while_typing(&bot.host, &asker.caller(&bot).await.ok()?, &it.data).await };
        let choices = timeout(ANSWER_BY, found).await.ok().flatten().unwrap_or_default();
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

#[derive(Clone, Copy)]
struct Turn<'a> {
    bot: &'a Bot,
    exchange: &'a Arc<Exchange>,
    asker: &'a Asker<'a>,
    caller: &'a Caller,
}

impl Turn<'_> {
    async fn command(&self, used: &CommandInteraction) -> Result<(), Refusal> {
        let host = &self.bot.host;
        let args = arguments(&used.data);
        let (name, about) = match used.data.target() {
            Some(ResolvedTarget::Message(message)) => {
                let has_label =
                    |it: &&Command| it.message_label().map(str::trim) == Some(used.data.name.as_str());
                (host.commands().find(has_label).ok_or(Refusal::StaleButton)?.name(), Some(message))
            }
            _ => (used.data.name.as_str(), None),
        };
        let admitted = host.admit(self.caller, name, &Value::Object(args.clone())).await;
        if let (Ok(_) | Err(Refusal::Missing { .. }), Some(message)) = (&admitted, about) {
            clicked::remember(self.bot, message);
        }
        let about = about.map(|message| message.id);
        let refusal = match admitted {
            Ok(admitted) => return self.run_about(admitted, about).await,
            Err(refusal) => refusal,
        };
        let (Refusal::Missing { arg, .. }, Some(command)) = (&refusal, host.command(name)) else {
            return Err(refusal);
        };
        if about.is_none() && !command.args().iter().any(|it| it.name() == arg && forms::asks_for(it)) {
            return Err(refusal);
        }
        let offers = suggestions::for_form(host, self.caller, command, &args).await;
        self.show(forms::for_command(command, self.caller, &args, &offers, about).ok_or(refusal)?).await;
        Ok(())
    }

    /// `note` is `None` until the button's form has been submitted.
    async fn press(&self, button: &str, note: Option<&str>) -> Result<(), Refusal> {
        let press = match self.bot.host.press(self.caller, button, note).await {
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
                    self.bot.host.answer(self.caller, card, &choice.name, note).await?;
                    self.exchange.answer(&self.bot.rest, CreateInteractionResponse::Acknowledge).await;
                }
            },
            _ => return Err(Refusal::StaleButton),
        }
        Ok(())
    }

    async fn submit(&self, data: &ModalInteractionData) -> Result<(), Refusal> {
        match forms::read(data).ok_or(Refusal::StaleButton)? {
            Submitted::Command { name, args, about } => {
                self.run_about(self.bot.host.admit(self.caller, &name, &args).await?, about).await
            }
            Submitted::Note { button, note } => self.press(&button, Some(&note)).await,
        }
    }

    async fn show(&self, form: CreateModal) {
        if !self.exchange.answer(&self.bot.rest, CreateInteractionResponse::Modal(form)).await {
            let sorry =
                Text::from("The bot was too busy to open the form in time. Nothing was done: try again.");
            self.exchange.whisper(&self.bot.rest, &sorry).await;
        }
    }

    /// Runs a call, with the message that was right-clicked for it as its material.
    async fn run_about(&self, admitted: Admitted, about: Option<MessageId>) -> Result<(), Refusal> {
        let (Some(message), Self { bot, exchange, asker, .. }) = (about, *self) else {
            return self.run(admitted).await;
        };
        let reading = clicked::material(bot, asker.guild, asker.channel, message);
        let (material, missing) =
            if_slow(reading, THINK_AFTER, exchange.defer(&bot.rest, admitted.is_private())).await?;
        if !missing.is_empty() {
            exchange.whisper(&bot.rest, &missing.plain("The rest was taken.")).await;
        }
        self.run(admitted.with_material(material)).await
    }

    /// Starts the call before acknowledging it, so that a crash cannot lose what someone saw accepted.
    async fn run(&self, admitted: Admitted) -> Result<(), Refusal> {
        let Self { bot, exchange, .. } = *self;
        let private = admitted.is_private();
        let command = admitted.command().to_owned();
        let request = exchange.id.to_string();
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

pub(super) fn arguments(data: &CommandData) -> Map<String, Value> {
    let value = |value: &CommandDataOptionValue| match value {
        CommandDataOptionValue::String(text) => Value::from(text.as_str()),
        CommandDataOptionValue::Integer(number) => Value::from(*number),
        CommandDataOptionValue::Boolean(flag) => Value::from(*flag),
        _ => Value::Null,
    };
    data.options.iter().map(|option| (option.name.clone(), value(&option.value))).collect()
}
