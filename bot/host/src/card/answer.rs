//! Who may answer a card, and taking their answer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use chrono::Utc;

use super::{Answer, Approvers, Card, CardId, CardState, Choice, Group};
use crate::{Audience, Caller, Host, Mention, Person, Refusal, Via};

const LONGEST_NOTE: usize = 20_000;

impl Host {
    /// Answers a card. When this returns, the answer is stored and the card's edit is queued.
    pub async fn answer(
        &self,
        caller: &Caller,
        id: CardId,
        choice: &str,
        note: Option<&str>,
    ) -> Result<Card, Refusal> {
        let choice = self.choice_for(caller, id, choice).await?;
        let note =
            note.map(str::trim).filter(|note| !note.is_empty()).map(|note| self.redactor().redact(note));
        match &note {
            None if choice.needs_note => {
                let label = choice.label;
                let prompt = choice.note.unwrap_or_default();
                return Err(Refusal::NeedsWords { label, prompt, is_long: false });
            }
            Some(note) if note.chars().count() > LONGEST_NOTE => {
                return Err(Refusal::Invalid(format!(
                    "A note can have {LONGEST_NOTE} characters. Shorten it."
                )));
            }
            _ => {}
        }
        let answer = CardState::Answered(Answer { choice: choice.name, by: caller.person.clone(), note });
        self.write(move |tx| {
            // The timer may lag; the deadline does not.
            if Card::load(tx, id)?.is_some_and(|card| card.expires_at <= Utc::now()) {
                tx.settle(id, &CardState::Expired)?;
            }
            Ok(match tx.settle(id, &answer)? {
                Some(card) => Ok(card),
                None => Err(Card::load(tx, id)?.map_or(Refusal::StaleButton, |card| already_settled(&card))),
            })
        })
        .await?
    }

    /// The choice of this name or label, if the card is open and the caller may answer it.
    pub(crate) async fn choice_for(
        &self,
        caller: &Caller,
        id: CardId,
        choice: &str,
    ) -> Result<Choice, Refusal> {
        let card = self.read(move |sql| Card::load(sql, id)).await?;
        let card = card.ok_or_else(|| {
            Refusal::Invalid(format!("There is no card {id}. `card_list` shows the open ones."))
        })?;
        self.check_approver(&card.approvers, caller)?;
        if card.state != CardState::Open {
            return Err(already_settled(&card));
        }
        let by_name = card.choices.iter().find(|known| known.name.eq_ignore_ascii_case(choice));
        let found =
            by_name.or_else(|| card.choices.iter().find(|known| known.label.eq_ignore_ascii_case(choice)));
        found.cloned().ok_or_else(|| {
            let names: Vec<&str> = card.choices.iter().map(|known| known.name.as_str()).collect();
            Refusal::Invalid(format!("Card {id} has no such choice. It takes `{}`.", names.join("`, `")))
        })
    }

    /// Whether this caller may answer this card.
    pub fn may_answer(&self, caller: &Caller, card: &Card) -> bool {
        self.check_approver(&card.approvers, caller).is_ok()
    }

    pub(crate) fn check_approver(&self, approvers: &Approvers, caller: &Caller) -> Result<(), Refusal> {
        let audience = self.audience_of(approvers);
        if caller.via != Via::Live {
            Err(Refusal::Invalid(
                "Only a person can answer a card. Press its button, or type `card_answer` yourself.".into(),
            ))
        } else if !self.includes(&audience, &caller.person) {
            Err(Refusal::NotAnApprover(audience))
        } else if approvers.except.contains(&caller.person.id) {
            Err(Refusal::NeedsSecondPerson)
        } else {
            Ok(())
        }
    }

    pub(super) fn mentions_for(&self, approvers: &Approvers) -> Vec<Mention> {
        let mut mentions = self.snapshot().host.tiers.mentions(&self.audience_of(approvers));
        mentions.retain(|mention| match mention {
            Mention::User(id) => id != Person::LOCAL && !approvers.except.contains(id),
            Mention::Role(_) => true,
        });
        mentions
    }

    /// A group whose plugin is gone, or panics, is nobody.
    fn audience_of(&self, approvers: &Approvers) -> Audience {
        match &approvers.group {
            Group::Fixed(audience) => audience.clone(),
            Group::Named { name, subject } => {
                let resolve = self.plugins().audiences.get(name);
                resolve
                    .and_then(|resolve| catch_unwind(AssertUnwindSafe(|| resolve(subject))).ok())
                    .unwrap_or_default()
            }
        }
    }
}

fn already_settled(card: &Card) -> Refusal {
    Refusal::Settled(card.outcome())
}
