//! The requests that put a part on Discord. serenity has no builders for a layout, so that goes as plain JSON.

use serde_json::{Value, json};
use serenity::all::{
    Builder, ChannelId, CreateInteractionResponseFollowup, CreateMessage, EditInteractionResponse,
    EditMessage, Http, Message, MessageFlags, MessageId, Nonce,
};

use crate::render::Part;

const IS_COMPONENTS_V2: u64 = 1 << 15;

impl Part {
    fn layout_body(&self, flags: MessageFlags) -> Option<Value> {
        let flags = flags.bits() | IS_COMPONENTS_V2;
        Some(
            json!({ "components": self.layout.as_ref()?, "flags": flags, "allowed_mentions": self.mentions }),
        )
    }

    /// A post that Discord makes only once, however often it is sent within a few minutes.
    pub fn creation(&self, nonce: String) -> CreateMessage {
        CreateMessage::new()
            .content(&self.content)
            .embeds(self.embeds.clone())
            .components(self.rows.clone())
            .files(self.files.clone())
            .allowed_mentions(self.mentions.clone())
            .nonce(Nonce::String(nonce))
            .enforce_nonce(true)
    }

    pub async fn post(&self, http: &Http, channel: ChannelId, nonce: String) -> serenity::Result<Message> {
        let Some(mut body) = self.layout_body(MessageFlags::empty()) else {
            return self.creation(nonce).execute(http, (channel, None)).await;
        };
        body["nonce"] = nonce.into();
        body["enforce_nonce"] = true.into();
        http.send_message(channel, Vec::new(), &body).await
    }

    pub async fn edit(
        &self,
        http: &Http,
        channel: ChannelId,
        message: MessageId,
    ) -> serenity::Result<Message> {
        if let Some(mut body) = self.layout_body(MessageFlags::empty()) {
            // The message may have been an ordinary one so far.
            body["content"] = Value::Null;
            body["embeds"] = json!([]);
            return http.edit_message(channel, message, &body, Vec::new()).await;
        }
        let edit = EditMessage::new()
            .content(&self.content)
            .embeds(self.embeds.clone())
            .components(self.rows.clone())
            .allowed_mentions(self.mentions.clone());
        edit.execute(http, (channel, message, None)).await
    }

    /// Takes the place of an interaction's first answer.
    pub async fn replace_answer(&self, http: &Http, token: &str) -> serenity::Result<Message> {
        if let Some(body) = self.layout_body(MessageFlags::empty()) {
            return http.edit_original_interaction_response(token, &body, Vec::new()).await;
        }
        let edit = EditInteractionResponse::new()
            .content(&self.content)
            .embeds(self.embeds.clone())
            .components(self.rows.clone())
            .allowed_mentions(self.mentions.clone())
            .clear_attachments();
        self.files
            .iter()
            .cloned()
            .fold(edit, EditInteractionResponse::new_attachment)
            .execute(http, token)
            .await
    }

    pub async fn follow_up(&self, http: &Http, token: &str, private: bool) -> serenity::Result<Message> {
        let flags = if private { MessageFlags::EPHEMERAL } else { MessageFlags::empty() };
        if let Some(body) = self.layout_body(flags) {
            return http.create_followup_message(token, &body, Vec::new()).await;
        }
        let follow_up = CreateInteractionResponseFollowup::new()
            .content(&self.content)
            .embeds(self.embeds.clone())
            .components(self.rows.clone())
            .files(self.files.clone())
            .allowed_mentions(self.mentions.clone())
            .ephemeral(private);
        follow_up.execute(http, (None, token)).await
    }
}
