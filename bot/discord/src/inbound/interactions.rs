//! Commands, presses, forms and autocomplete. Each is authorised anew and answered within Discord's 3 s.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use serenity::all::{
    Attachment, ChannelId, CommandData, CommandDataOptionValue, ComponentInteractionDataKind,
    CreateAttachment, CreateAutocompleteResponse, CreateInteractionResponse, GuildId, Interaction, Member,
    PartialChannel, ResolvedTarget, User,
};
use threadwright_host::{Admitted, Caller, Command, Error, Outcome, Press, Refusal, Text};
use tokio::time::timeout;

use super::forms::{self, About, Draft, Submitted};
use super::{clicked, more, suggestions, welcome};
use crate::bot::Bot;
use crate::directory::Room;
use crate::exchange::Exchange;
use crate::render::MORE;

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
            return Err(Refusal::Invalid(welcome::not_served(guild)));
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

/// `data` is the interaction's own, as Discord sent it.
pub(super) async fn handle(bot: Arc<Bot>, interaction: Interaction, data: Value) {
    let Some(asker) = Asker::of(&interaction) else { return };
    let exchange = Arc::new(Exchange::new(&interaction));
    let work = Box::pin(async {
        let turn = Turn { bot: &bot, exchange: &exchange, asker: &asker, caller: &asker.caller(&bot).await? };
        match &interaction {
            Interaction::Command(it) => Box::pin(turn.command(&it.data)).await,
            Interaction::Component(it) => match &it.data.kind {
                ComponentInteractionDataKind::StringSelect { values } => {
                    turn.press(values.first().ok_or(Refusal::StaleButton)?, None).await
                }
                _ => turn.press(&it.data.custom_id, None).await,
            },
            Interaction::Modal(_) => Box::pin(turn.submit(&data)).await,
            _ => Ok(()),
        }
    });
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
        let mut notice = bot.notice(
            asker.channel,
            &match refusal {
                Refusal::NeedsWords { .. } => Text::from("The form was blank, so nothing was done."),
                refusal => refusal.text(),
            },
        );
        let typed = interaction.as_modal_submit().and_then(|_| forms::worth_keeping(&data));
        let typed = typed.map(|text| bot.host.redactor().redact(&text));
        notice.files.extend(typed.map(|text| CreateAttachment::bytes(text, "what-you-wrote.txt")));
        exchange.remark(&bot.rest, notice, true).await;
    }
}

/// Runs `work`, and beside it `meanwhile` once `patience` has run out. It is boxed since these nest, and an
/// unoptimised build would copy each onto the stack.
async fn if_slow<T>(
    mut work: Pin<Box<impl Future<Output = T>>>,
    patience: Duration,
    meanwhile: impl Future<Output = ()>,
) -> T {
    match timeout(patience, &mut work).await {
        Ok(done) => done,
        Err(_) => tokio::join!(work, Box::pin(meanwhile)).0,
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
    async fn command(&self, used: &CommandData) -> Result<(), Refusal> {
        let host = &self.bot.host;
        let (name, given) = match used.target() {
            Some(ResolvedTarget::Message(_)) => {
                let has_label = |it: &&Command| it.message_label().map(str::trim) == Some(used.name.as_str());
                let command = host.commands().find(has_label).ok_or(Refusal::StaleButton)?;
                (command.name().to_owned(), Some(Map::new()))
            }
            _ if used.name == MORE => more::read(host, self.caller, used).await?,
            _ => (used.name.clone(), Some(arguments(used))),
        };
        let is_blank = given.is_none();
        let given = given.unwrap_or_default();
        let admitted = host.admit(self.caller, &name, &Value::Object(given.clone())).await;
        let (Ok(_) | Err(Refusal::Missing { .. }), Some(command)) = (&admitted, host.command(&name)) else {
            return admitted.map(drop);
        };
        let about = self.remember_material(used);
        if admitted.is_err() || (is_blank && !command.args().is_empty()) {
            let offers = suggestions::for_form(host, self.caller, command, &given).await;
            let draft = Draft { command, caller: self.caller, given: &given, offers, about, is_blank };
            if let Some(form) = draft.form() {
                self.show(form).await;
                return Ok(());
            }
        }
        self.run_about(admitted?, about, Vec::new()).await
    }

    fn remember_material(&self, used: &CommandData) -> Option<About> {
        if let Some(ResolvedTarget::Message(message)) = used.target() {
            clicked::remember(self.bot, message);
            return Some(About::Message(message.id));
        }
        let files: Vec<Attachment> = used.resolved.attachments.values().cloned().collect();
        (!files.is_empty()).then(|| {
            self.bot.attached.insert(self.exchange.id, (Instant::now(), files));
            About::Attachment(self.exchange.id)
        })
    }

    /// `note` is `None` until the button's form has been submitted.
    async fn press(&self, button: &str, note: Option<&str>) -> Result<(), Refusal> {
        let press = match self.bot.host.press(self.caller, button, note).await {
            Err(Refusal::NeedsWords { label, prompt, is_long }) if note.is_none() => {
                self.show(forms::for_words(button, &label, &prompt, is_long)).await;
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
                    self.exchange.settle(&self.bot.rest).await;
                }
            },
            _ => return Err(Refusal::StaleButton),
        }
        Ok(())
    }

    async fn submit(&self, data: &Value) -> Result<(), Refusal> {
        match forms::read(data).ok_or(Refusal::StaleButton)? {
            Submitted::Command { name, args, about, files } => {
                self.run_about(self.bot.host.admit(self.caller, &name, &args).await?, about, files).await
            }
            Submitted::Note { button, note } => self.press(&button, Some(&note)).await,
        }
    }

    async fn show(&self, form: Value) {
        if !self.exchange.open_form(&self.bot.rest, form).await {
            self.whisper(&Text::from(
                "The bot was too busy to open the form in time. Nothing was done: try again.",
            ))
            .await;
        }
    }

    /// Says something to that person alone.
    async fn whisper(&self, text: &Text) {
        self.exchange.remark(&self.bot.rest, self.bot.notice(self.asker.channel, text), true).await;
    }

    /// Runs a call with its material.
    async fn run_about(
        &self,
        admitted: Admitted,
        about: Option<About>,
        files: Vec<Attachment>,
    ) -> Result<(), Refusal> {
        let Self { bot, exchange, asker, .. } = *self;
        let reading = Box::pin(async {
            let files = match about {
                Some(About::Message(message)) => {
                    return clicked::material(bot, asker.guild, asker.channel, message).await;
                }
                Some(About::Attachment(id)) => {
                    bot.attached.get(&id).map(|kept| kept.1.clone()).ok_or_else(|| {
                        Refusal::Invalid(
                            "The bot no longer has the file, so nothing was done. Attach it again.".into(),
                        )
                    })?
                }
                None => files,
            };
            Ok((clicked::files(bot, &files).await?, Text::new()))
        });
        let (material, missing) =
            if_slow(reading, THINK_AFTER, exchange.defer(&bot.rest, admitted.is_private())).await?;
        if !missing.is_empty() {
            self.whisper(&missing.plain("The rest was taken.")).await;
        }
        self.run(admitted.with_material(material)).await
    }

    /// Starts the call before acknowledging it, so that a crash cannot lose what someone saw accepted.
    async fn run(&self, admitted: Admitted) -> Result<(), Refusal> {
        let Self { bot, exchange, .. } = *self;
        let private = admitted.is_private();
        let command = admitted.command().to_owned();
        let request = exchange.id.to_string();
        if private && admitted.is_in_place() {
            exchange.answer_in_place().await;
        }
        bot.awaiting_result.insert(exchange.id, exchange.clone());
        match if_slow(Box::pin(admitted.run(&request)), THINK_AFTER, exchange.defer(&bot.rest, private)).await
        {
            Ok(Outcome::Held(card)) => {
                let waits = Text::new().code(command).plain(format!(" waits for an answer to card {card}."));
                exchange.remark(&bot.rest, bot.notice(self.asker.channel, &waits), private).await;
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
    let typed = data.options.iter().filter(|option| option.value.as_attachment_id().is_none());
    typed.map(|option| (option.name.clone(), value(&option.value))).collect()
}
