//! The replies to one interaction: a single first answer, and then whatever its token still allows.

use std::time::Duration;

use serenity::all::{
    Builder, CreateInteractionResponse, CreateInteractionResponseFollowup, CreateInteractionResponseMessage,
    EditInteractionResponse, InteractionId, MessageId,
};
use threadwright_host::Text;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::render::Part;
use crate::rest::{Failure, Rest, code, retried};

/// Discord's 15 minutes, less time for a slow upload.
const TOKEN_LIFE: Duration = Duration::from_mins(14);

pub(crate) struct Exchange {
    pub id: InteractionId,
    token: String,
    began: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    answered: bool,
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
    pub fn new(id: InteractionId, token: &str) -> Self {
        Self { id, token: token.to_owned(), began: Instant::now(), state: Mutex::default() }
    }

    pub fn is_alive(&self) -> bool {
        self.began.elapsed() < TOKEN_LIFE
    }

    /// Gives the first answer, unless there has been one: then this is false.
    pub async fn answer(&self, rest: &Rest, response: CreateInteractionResponse) -> bool {
        self.answer_in(&mut *self.state.lock().await, rest, response).await
    }

    async fn answer_in(&self, state: &mut State, rest: &Rest, response: CreateInteractionResponse) -> bool {
        if std::mem::replace(&mut state.answered, true) {
            return false;
        }
        match retried(|| rest.unmetered(0, response.clone().execute(&rest.http, (self.id, &self.token))))
            .await
        {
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
        let thinking = CreateInteractionResponseMessage::new().ephemeral(private);
        if self.answer_in(state, rest, CreateInteractionResponse::Defer(thinking)).await {
            state.placeholder = Some(private);
        }
    }

    /// Says something to that person alone.
    pub async fn whisper(&self, rest: &Rest, text: &Text) {
        self.remark(rest, Part::notice(text), true).await;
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
            let edit = EditInteractionResponse::new()
                .content(&part.content)
                .embeds(part.embeds.clone())
                .components(part.rows.clone())
                .allowed_mentions(part.mentions.clone())
                .clear_attachments();
            let edit = part.files.iter().cloned().fold(edit, EditInteractionResponse::new_attachment);
            let sent = retried(|| rest.unmetered(size, edit.clone().execute(&rest.http, token))).await;
            let id = sent.map_err(repeatable)?.id;
            state.placeholder = None;
            return Ok(id);
        }
        // A follow-up would take the placeholder's place, and with it the wrong audience.
        if state.placeholder.is_some() {
            match retried(|| rest.unmetered(0, rest.http.delete_original_interaction_response(token))).await {
                Ok(()) | Err(Failure::Refused { code: code::UNKNOWN_MESSAGE, .. }) => {
                    state.placeholder = None
                }
                Err(failure) => return Err(repeatable(failure)),
            }
        }
        let follow_up = CreateInteractionResponseFollowup::new()
            .content(&part.content)
            .embeds(part.embeds.clone())
            .components(part.rows.clone())
            .files(part.files.clone())
            .allowed_mentions(part.mentions.clone())
            .ephemeral(private);
        let sent = rest.unmetered(size, follow_up.execute(&rest.http, (None, token))).await;
        sent.map(|message| message.id).map_err(|failure| Unsent { failure, may_repeat: true })
    }
}
