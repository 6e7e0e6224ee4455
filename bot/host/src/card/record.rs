//! Cards in the store, and how each state of one is shown.

use chrono::Utc;
use rusqlite::{Connection, Params, params};
use serde_json::json;

use super::{Card, CardId, CardState, NewCard};
use crate::message::Action;
use crate::surface::Kind;
use crate::{Button, ButtonStyle, Error, Host, Json, Message, Person, Result, Text, Tone, Tx};

impl Card {
    pub(super) fn select(
        sql: &Connection,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached(&format!("SELECT * FROM cards WHERE {condition} ORDER BY +id"))?;
        let cards = query.query_map(values, |row| {
            Ok(Self {
                id: CardId(row.get("id")?),
                kind: row.get("kind")?,
                place: row.get("place")?,
                message: row.get::<_, Json<_>>("message")?.0,
                choices: row.get::<_, Json<_>>("choices")?.0,
                state: row.get::<_, Json<_>>("state")?.0,
                payload: row.get::<_, Json<_>>("payload")?.0,
                expires_at: row.get("expires_at")?,
                approvers: row.get::<_, Json<_>>("approvers")?.0,
                handler: row.get("handler")?,
            })
        })?;
        Ok(cards.collect::<Result<_, _>>()?)
    }

    pub(crate) fn load(sql: &Connection, id: CardId) -> Result<Option<Self>> {
        Ok(Self::select(sql, "id = ?", [id.0])?.pop())
    }

    /// How it was settled, in a line.
    pub(crate) fn outcome(&self) -> Text {
        match &self.state {
            CardState::Open => Text::from("Waiting for an answer."),
            CardState::Expired => Text::from("Expired with no answer, which counts as no."),
            CardState::Void { why } => Text::new().strong("Void.").plain(" ").then(Text::prose(why)),
            CardState::Answered(answer) => {
                let label = self.choices.iter().find(|choice| choice.name == answer.choice);
                let text = match answer.choice.as_str() {
                    "approve" => Text::new().strong("Approved").plain(" by "),
                    "decline" => Text::new().strong("Declined").plain(" by "),
                    "answer" => Text::new().strong("Answered").plain(" by "),
                    name => {
                        Text::new().strong(label.map_or(name, |choice| &choice.label)).plain(", chosen by ")
                    }
                };
                match &answer.note {
                    Some(note) => text.person(&answer.by).plain(":").quote(note),
                    None => text.person(&answer.by).plain("."),
                }
            }
        }
    }

    fn shown(&self) -> Message {
        let mut message = self.message.clone();
        if self.state == CardState::Open {
            message.tone = Tone::Attention;
            let footer = Text::from(format!("Card {}, open until ", self.id)).time(self.expires_at);
            message.text = message.text.line().then(footer);
            let buttons = self.choices.iter().map(|choice| {
                let action = Action::Choice { card: self.id, choice: choice.name.clone() };
                Button::new(choice.label.clone(), action).style(choice.style)
            });
            message.buttons = buttons.collect();
        } else {
            let chosen =
                |answer: &super::Answer| self.choices.iter().find(|choice| choice.name == answer.choice);
            message.tone = match &self.state {
                CardState::Answered(answer) => match chosen(answer).map(|choice| choice.style) {
                    Some(ButtonStyle::Stop) => Tone::Bad,
                    _ => Tone::Good,
                },
                _ => Tone::Neutral,
            };
            message.text = message.text.line().then(self.outcome());
            message.pings.clear();
        }
        message
    }
}

impl Tx<'_> {
    /// Opens a card and pings who may answer, unless one with its key and its [action](NewCard::new) exists: then
    /// that one's id is returned.
    pub fn open_card(&self, mut new: NewCard) -> Result<CardId> {
        let key = new.bound_key();
        if let Some(id) = new.find_earlier(self, &key)? {
            return Ok(id);
        }
        self.ensure_channel(&new.place)?;
        let redactor = self.host.redactor();
        redactor.redact_message(&mut new.message);
        new.choices.iter_mut().for_each(|choice| choice.label = redactor.redact(&choice.label));
        let now = Utc::now();
        let wait = self.host.snapshot().host.cards.wait;
        self.execute(
            "INSERT INTO cards (key, kind, place, tag, message, choices, approvers, handler, handled, payload, state,
                                remind_at, expires_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8 IS NULL, ?9, ?10, ?11, ?12)",
            params![
                key,
                new.kind,
                new.place,
                new.message.tag,
                Json(&new.message),
                Json(&new.choices),
                Json(&new.approvers),
                new.handler,
                Json(&new.payload),
                Json(CardState::Open),
                now + wait / 2,
                now + wait,
            ],
        )?;
        let id = CardId(self.last_insert_rowid());
        let mut card = Card::load(self, id)?.ok_or_else(|| Error::fault("a new card vanished"))?;
        card.message.files = new.message.files;
        card.message.pings = self.host.mentions_for(&card.approvers);
        card.message.pings.retain(|ping| Some(ping) != new.present.as_ref());
        self.note_shown(&card.place, None, &card.message)?;
        self.show(&card)?;
        Ok(id)
    }

    /// Voids the open cards with this tag. `why` is a sentence, shown on each.
    pub fn void_cards(&self, tag: &str, why: &str) -> Result<()> {
        for card in Card::select(self, "open AND tag = ?", [tag])? {
            self.settle(card.id, &CardState::Void { why: self.host.redactor().redact(why) })?;
        }
        Ok(())
    }

    /// Settles the open cards with this tag as answered by a message that this person wrote. They must be questions
    /// that take any words as an answer, since nobody's right to answer is checked.
    pub fn answer_in_words(&self, tag: &str, by: &Person) -> Result<()> {
        for card in Card::select(self, "open AND tag = ?", [tag])? {
            if let Some(choice) = card.choices.iter().find(|choice| choice.needs_note) {
                let answer = super::Answer { choice: choice.name.clone(), by: by.clone(), note: None };
                self.settle(card.id, &CardState::Answered(answer))?;
            }
        }
        Ok(())
    }

    /// Has the settled cards with this tag answer nothing from now on, for when their keys will be used again.
    pub fn forget_cards(&self, tag: &str) -> Result<()> {
        self.execute("UPDATE cards SET key = 'forgotten ' || id WHERE tag = ? AND NOT open", [tag])?;
        Ok(())
    }

    /// Voids one card, if it is open. `why` is a sentence, shown on it.
    pub fn void_card(&self, id: CardId, why: &str) -> Result<()> {
        self.settle(id, &CardState::Void { why: self.host.redactor().redact(why) }).map(drop)
    }

    /// The one update that settles a card. It does nothing to a card that is no longer open.
    pub(crate) fn settle(&self, id: CardId, state: &CardState) -> Result<Option<Card>> {
        if self.execute(
            "UPDATE cards SET open = 0, state = ? WHERE id = ? AND open",
            params![Json(state), id.0],
        )? == 0
        {
            return Ok(None);
        }
        let card = Card::load(self, id)?.ok_or_else(|| Error::fault("a settled card vanished"))?;
        let mut detail = json!({
            "card": id, "kind": card.kind, "place": card.place, "title": card.message.title,
            "about": card.message.data,
        });
        let (who, action) = match state {
            CardState::Answered(answer) => {
                (detail["choice"], detail["note"]) = (json!(answer.choice), json!(answer.note));
                (Some(&answer.by), "card.answered")
            }
            CardState::Void { why } => {
                detail["why"] = json!(why);
                (None, "card.void")
            }
            CardState::Open | CardState::Expired => (None, "card.expired"),
        };
        self.audit(who, action, detail)?;
        self.retire(&super::copy_tag(id), &card.outcome().to_string())?;
        self.show(&card)?;
        Ok(Some(card))
    }

    pub(super) fn show(&self, card: &Card) -> Result<()> {
        let choices = card.choices.iter().map(|choice| choice.name.clone()).collect();
        let kind = Kind::Card { id: card.id, kind: card.kind.clone(), choices, state: card.state.clone() };
        self.touched.cards.set(true);
        self.enqueue(&card.place, &kind, Some(&format!("card:{}", card.id)), card.shown())
    }
}

impl Host {
    /// The cards that wait for a person, oldest first.
    pub async fn open_cards(&self) -> Result<Vec<Card>> {
        self.read(|sql| Card::select(sql, "open", [])).await
    }

    /// Waits until a card is answered, expired or void, or the host has shut down.
    pub async fn settled(&self, id: CardId) -> Result<CardState> {
        let mut changed = self.0.signals.cards.subscribe();
        loop {
            let card = self.read(move |sql| Card::load(sql, id)).await?;
            match card.ok_or_else(|| Error::fault(format!("there is no card {id}")))?.state {
                CardState::Open => {
                    let change = self.0.stopped.run_until_cancelled(changed.changed()).await;
                    change.and_then(Result::ok).ok_or(Error::NotRunning)?;
                }
                state => return Ok(state),
            }
        }
    }
}
