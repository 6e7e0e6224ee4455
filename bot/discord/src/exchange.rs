//! The replies to one interaction: a single first answer, and then whatever its token still allows.

use std::time::Duration;

use serde_json::{Value, json};
use serenity::all::{
    Builder, CreateInteractionResponse, CreateInteractionResponseMessage, Interaction, InteractionId,
    MessageFlags, MessageId,
};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::render::{LARGEST_FILE, Part};
use crate::rest::{Failure, Rest, code, retried};

/// Discord's 15 minutes, less time for a slow upload.
const TOKEN_LIFE: Duration = Duration::from_mins(14);
const OPEN_FORM: u8 = 9;

pub(crate) struct Exchange {
    pub id: InteractionId,
    /// What Discord takes in a reply to it.
    pub largest_file: usize,
    /// Whether it came from a button or a menu, and if so whether only the presser sees that message.
    pressed: Option<bool>,
    token: String,
    began: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    answered: bool,
    /// Whether the result takes the place of the message that was pressed.
    is_in_place: bool,
    /// Whether "thinking" is shown, and if so whether privately.
    placeholder: Option<bool>,
    /// The parts of the result that are out.
    sent: Vec<MessageId>,
}

/// A result that could not be sent.
pub(crate) struct Unsent {
    pub failure: Failure,
    /// Whether trying again could show a part twice.
    pub may_repeat: bool,
}

impl Exchange {
    pub fn new(interaction: &Interaction) -> Self {
        let largest_file = match interaction {
            Interaction::Command(it) => it.attachment_size_limit as usize,
            Interaction::Component(it) => it.attachment_size_limit as usize,
            Interaction::Modal(it) => it.attachment_size_limit as usize,
            _ => LARGEST_FILE,
        };
        let flags = interaction.as_message_component().map(|it| it.message.flags.unwrap_or_default());
        Self {
            id: interaction.id(),
            largest_file,
            pressed: flags.map(|flags| flags.contains(MessageFlags::EPHEMERAL)),
            token: interaction.token().to_owned(),
            began: Instant::now(),
            state: Mutex::default(),
        }
    }

    /// Has a private result take the place of the message that was pressed, if that is private too.
    pub async fn answer_in_place(&self) {
        self.state.lock().await.is_in_place = self.pressed == Some(true);
    }

    pub fn is_alive(&self) -> bool {
        self.began.elapsed() < TOKEN_LIFE
    }

    /// Gives the first answer, unless there has been one: then this is false.
    pub async fn answer(&self, rest: &Rest, response: CreateInteractionResponse) -> bool {
        self.answer_in(&mut *self.state.lock().await, rest, response).await
    }

    /// Like [`Self::answer`], with a form.
    pub async fn open_form(&self, rest: &Rest, form: Value) -> bool {
        let body = json!({ "type": OPEN_FORM, "data": form });
        let send = || rest.http.create_interaction_response(self.id, &self.token, &body, Vec::new());
        Self::first_answer(&mut *self.state.lock().await, rest, send).await
    }

    async fn answer_in(&self, state: &mut State, rest: &Rest, response: CreateInteractionResponse) -> bool {
        Self::first_answer(state, rest, || response.clone().execute(&rest.http, (self.id, &self.token))).await
    }

    async fn first_answer<F>(state: &mut State, rest: &Rest, send: impl Fn() -> F) -> bool
    where
        F: Future<Output = serenity::Result<()>>,
    {
        if std::mem::replace(&mut state.answered, true) {
            return false;
        }
        match retried(|| rest.unmetered(0, send())).await {
            // The second is an earlier try that worked unseen.
            Ok(()) | Err(Failure::Refused { code: code::ALREADY_ANSWERED, .. }) => {}
            Err(failure) => tracing::warn!("an interaction went unanswered: {failure}"),
        }
        true
    }

    /// Shows "thinking", unless there has been an answer.
    pub async fn defer(&self, rest: &Rest, private: bool) {
        self.defer_in(&mut *self.state.lock().await, rest, private).await;
    }

    async fn defer_in(&self, state: &mut State, rest: &Rest, private: bool) {
        let response = match state.is_in_place {
            true => CreateInteractionResponse::Acknowledge,
            false => {
                CreateInteractionResponse::Defer(CreateInteractionResponseMessage::new().ephemeral(private))
            }
        };
        if self.answer_in(state, rest, response).await {
            state.placeholder = Some(private);
        }
    }

    /// Ends a press that has settled a card. A private copy of one can lose its buttons only now.
    pub async fn settle(&self, rest: &Rest) {
        let bare = CreateInteractionResponseMessage::new().components(Vec::new());
        let response = match self.pressed {
            Some(true) => CreateInteractionResponse::UpdateMessage(bare.allowed_mentions(Default::default())),
            _ => CreateInteractionResponse::Acknowledge,
        };
        self.answer(rest, response).await;
    }

    /// Ends a press with no reply. False for a command, which Discord insists has one.
    pub async fn withdraw(&self, rest: &Rest) -> bool {
        if self.pressed.is_none() {
            return false;
        }
        let mut state = self.state.lock().await;
        self.answer_in(&mut state, rest, CreateInteractionResponse::Acknowledge).await;
        state.is_in_place || self.remove_placeholder(&mut state, rest).await.is_ok()
    }

    async fn remove_placeholder(&self, state: &mut State, rest: &Rest) -> Result<(), Failure> {
        if state.placeholder.is_some() {
            let delete = || rest.unmetered(0, rest.http.delete_original_interaction_response(&self.token));
            match retried(delete).await {
                Ok(()) | Err(Failure::Refused { code: code::UNKNOWN_MESSAGE, .. }) => {
                    state.placeholder = None
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    /// Says something that is not the result, unless the result has overtaken it.
    pub async fn remark(&self, rest: &Rest, part: Part, private: bool) {
        let mut state = self.state.lock().await;
        let at_once = CreateInteractionResponseMessage::new()
            .content(&part.content)
            .files(part.files.clone())
            .allowed_mentions(part.mentions.clone())
            .ephemeral(private);
        if !state.sent.is_empty()
            || self.answer_in(&mut state, rest, CreateInteractionResponse::Message(at_once)).await
        {
            return;
        }
        if let Err(unsent) = self.reply(&mut state, rest, &part, private).await {
            tracing::warn!("a reply was not shown: {}", unsent.failure);
        }
    }

    /// Sends those parts of the result that are not out yet, and gives the id of the last.
    pub async fn deliver(
        &self,
        rest: &Rest,
        parts: &[Part],
        private: bool,
    ) -> Result<Option<MessageId>, Unsent> {
        let mut state = self.state.lock().await;
        self.defer_in(&mut state, rest, private).await;
        for part in parts.iter().skip(state.sent.len()) {
            let id = self.reply(&mut state, rest, part, private).await?;
            state.sent.push(id);
        }
        Ok(state.sent.last().copied())
    }

    async fn reply(
        &self,
        state: &mut State,
        rest: &Rest,
        part: &Part,
        private: bool,
    ) -> Result<MessageId, Unsent> {
        let token = self.token.as_str();
        let size = part.upload_size();
        let repeatable = |failure| Unsent { failure, may_repeat: false };
        if state.placeholder == Some(private) {
            let sent = retried(|| rest.unmetered(size, part.replace_answer(&rest.http, token))).await;
            let id = sent.map_err(repeatable)?.id;
            state.placeholder = None;
            return Ok(id);
        }
        // A follow-up would take the placeholder's place, and with it the wrong audience.
        self.remove_placeholder(state, rest).await.map_err(repeatable)?;
        let sent = rest.unmetered(size, part.follow_up(&rest.http, token, private)).await;
        sent.map(|message| message.id).map_err(|failure| Unsent { failure, may_repeat: true })
    }
}
