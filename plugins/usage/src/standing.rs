//! How a budget stands, and what people are told about that.

use serde_json::{Value, json};
use threadwright_host::rusqlite::Connection;
use threadwright_host::{ButtonStyle, CardState, Choice, Message, Result, Text, Tone};
use threadwright_worker::agent::Money;

use crate::Total;
use crate::config::Limit;
use crate::scope::Scope;
use crate::store::{self, Question, State};
use crate::total::{count, dollars};

pub(crate) const RAISE: &str = "raise";

pub(crate) struct Standing {
    pub scope: Scope,
    pub used: Total,
    pub state: State,
}

impl Standing {
    pub fn load(sql: &Connection, scope: Scope) -> Result<Self> {
        Ok(Self { used: store::total(sql, &scope.key)?, state: State::load(sql, &scope.key)?, scope })
    }

    /// The config's, or what an owner has raised it to.
    pub fn limit(&self) -> Limit {
        let Limit { money, tokens, .. } = self.scope.limit;
        let raised = self.state.raised;
        Limit::new(money.and(money.max(raised.money)), tokens.and(tokens.max(raised.tokens)))
    }

    /// What counts against the cap on tokens.
    fn tokens(&self) -> u64 {
        if self.scope.limit.is_weighed { self.used.weighed } else { self.used.unpriced }
    }

    /// The caps of which this share is used.
    fn past(&self, percent: u64) -> Limit {
        let is_past = |used: u64, most: u64| u128::from(used) * 100 >= u128::from(most) * u128::from(percent);
        let Limit { money, tokens, .. } = self.limit();
        Limit::new(
            money.filter(|most| is_past(self.used.cost.nanos(), most.nanos())),
            tokens.filter(|&most| is_past(self.tokens(), most)),
        )
    }

    pub fn is_reached(&self) -> bool {
        self.past(100) != Limit::default()
    }

    pub fn needs_warning(&self, percent: u64) -> bool {
        self.past(percent) != Limit::default() && self.state.warned != Some(self.limit())
    }

    /// The caps that are reached, each raised by whole budgets until half of one is left.
    pub fn offer(&self) -> Limit {
        let raise =
            |used: u64, step: u64| used.saturating_add(step / 2).div_ceil(step).max(2).saturating_mul(step);
        let reached = self.past(100);
        let step = self.scope.limit;
        Limit::new(
            reached
                .money
                .and(step.money)
                .map(|step| Money::from_nanos(raise(self.used.cost.nanos(), step.nanos()))),
            reached.tokens.and(step.tokens).map(|step| raise(self.tokens(), step)),
        )
    }

    /// What is used of these caps, such as "$16.20 of $20.00".
    pub fn share(&self, caps: Limit) -> String {
        let money = caps.money.map(|most| format!("{} of {most}", self.used.cost));
        let tokens = caps.tokens.map(|most| {
            let kind = if self.scope.limit.is_weighed { "weighted tokens" } else { "tokens" };
            format!("{} of {} {kind} at an unknown price", count(self.tokens()), count(most))
        });
        money.into_iter().chain(tokens).collect::<Vec<_>>().join(", and ")
    }

    fn budget(&self, lead: &str) -> Text {
        Text::from(format!("{lead} budget for ")).then(self.scope.name.clone())
    }

    pub fn data(&self) -> Value {
        let Limit { money, tokens, .. } = self.limit();
        json!({
            "budget": self.scope.setting, "scope": self.scope.key, "used": self.used,
            "limit": { "dollars": money.map(dollars), "unpriced_tokens": tokens },
        })
    }

    pub fn warning(&self, percent: u64) -> Message {
        let rest = format!(
            " is running low: {}. At the limit, work pauses for an owner.",
            self.share(self.past(percent))
        );
        Message::new(self.budget("The").plain(rest)).tone(Tone::Attention).data(self.data())
    }

    pub fn card(&self) -> (Message, Vec<Choice>) {
        let reached = self.past(100);
        let offer = self.offer();
        let mut text = self.budget("The").plain(format!(" is used up: {}.", self.share(reached))).line();
        text = text.plain(match self.scope.setting {
            _ if self.scope.is_daily() => {
                "All work that counts towards it is paused until you choose, or \
                 the day ends. A raise is for today only."
            }
            "run" => "The run's agents are paused until you choose.",
            _ => "It is paused until you choose.",
        });
        let mut advice = format!("To change it for good, set `{}` under `[budgets]`.", self.scope.setting);
        if reached.tokens.is_some() {
            advice += " Give the model a `price` to count money instead.";
        }
        let amounts = offer
            .money
            .map(|it| it.to_string())
            .into_iter()
            .chain(offer.tokens.map(|it| format!("{} tokens", count(it))));
        let raise = Choice::new(RAISE, format!("Raise to {}", amounts.collect::<Vec<_>>().join(" and ")))
            .style(ButtonStyle::Go);
        let message =
            Message::new(text.line().then(Text::prose(&advice))).title("Raise the budget?").data(self.data());
        (message, vec![raise, Choice::new("stop", "Stop").style(ButtonStyle::Stop)])
    }

    /// For work that waits on a card in another place.
    pub fn pointer(&self, question: &Question) -> Message {
        let text = self
            .budget("Paused at the")
            .plain(format!(". Card {} in ", question.card))
            .place(&question.place);
        Message::new(text.plain(" asks an owner to raise it.")).tone(Tone::Attention).data(self.data())
    }

    /// Why work ends here, given how its card settled, if it had one.
    pub fn refusal(&self, card: Option<&CardState>) -> String {
        let why = match card {
            Some(CardState::Expired) => "nobody raised it in time",
            Some(CardState::Void { .. }) => "the card that asked to raise it is void",
            _ => "an owner chose not to raise it",
        };
        let next = match (self.state.stopped, self.scope.is_daily()) {
            (true, true) => "Try again tomorrow, or after an owner runs `usage_reopen`.",
            (true, false) => "Try again after an owner runs `usage_reopen`.",
            (false, _) if self.scope.setting == "chat_turn" => "Ask again, perhaps for less.",
            (false, _) => "If you resume it, an owner is asked again.",
        };
        format!("{} is used up ({}), and {why}. {next}", self.budget("The"), self.share(self.past(100)))
    }
}
