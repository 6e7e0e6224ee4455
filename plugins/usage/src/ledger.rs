//! The service through which every model call is allowed, and then counted.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use threadwright_host::rusqlite::Connection;
use threadwright_host::{CardId, CardState, Host, NewCard, Result, Settings, Tx};
use threadwright_worker::agent::Spend;

use crate::config::{Budgets, Limit};
use crate::scope::Scope;
use crate::standing::{RAISE, Standing};
use crate::store::{self, Question, State};
use crate::{Bill, Total, Work};

/// The kind of its cards, and the name of their handler.
pub(crate) const CARD: &str = "budget";
/// Paused work looks this often for a new day or a new config.
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// The service. Ask for it with `registry.require::<Ledger>()`.
#[non_exhaustive]
pub struct Ledger {
    pub(crate) host: Host,
    pub(crate) budgets: Settings<Budgets>,
}

enum Verdict {
    Go,
    Stop(String),
    Wait { scope: String, question: Question },
}

/// A card that this work waited for, and how it settled.
struct Settled {
    scope: String,
    question: Question,
    state: CardState,
}

impl Ledger {
    /// Waits until a model call may be made. While a card asks about a budget, what `waiting` returns is kept.
    /// The inner error is a sentence on why the work must stop.
    pub async fn allow<G: Send>(
        &self,
        bill: &Bill,
        waiting: impl Fn() -> G + Send + Sync,
    ) -> Result<Result<(), String>> {
        let bill = Arc::new(bill.clone());
        let budgets = self.budgets.get();
        let checked = bill.clone();
        if self.host.read(move |sql| is_clear(sql, &checked, &budgets)).await? {
            return Ok(Ok(()));
        }
        let mut settled = None;
        let mut paused = None;
        loop {
            let budgets = self.budgets.get();
            let bill = bill.clone();
            let last = settled.take();
            let (scope, question) = match self.host.write(move |tx| decide(tx, &bill, &budgets, last)).await?
            {
                Verdict::Go => return Ok(Ok(())),
                Verdict::Stop(why) => return Ok(Err(why)),
                Verdict::Wait { scope, question } => (scope, question),
            };
            paused.get_or_insert_with(&waiting);
            if let Ok(state) = tokio::time::timeout(LOOK_AGAIN, self.host.settled(question.card)).await {
                settled = Some(Settled { scope, question, state: state? });
            }
        }
    }

    /// Counts a model call, in the transaction that stores its answer.
    pub fn record(&self, tx: &Tx<'_>, bill: &Bill, spend: &Spend) -> Result<()> {
        let budgets = self.budgets.get();
        let call = Total::of(spend);
        let model = if spend.model.is_empty() { &spend.name } else { &spend.model };
        store::add_line(tx, budgets.today(), bill, model, &call)?;
        Scope::all(bill, &budgets).iter().try_for_each(|scope| store::add_total(tx, &scope.key, &call))
    }

    /// All that a piece of work has used, with its parts.
    pub fn total(&self, sql: &Connection, work: &Work) -> Result<Total> {
        store::total(sql, &work.key())
    }
}

fn standings(sql: &Connection, bill: &Bill, budgets: &Budgets) -> Result<Vec<Standing>> {
    let limited = Scope::all(bill, budgets).into_iter().filter(|scope| scope.limit != Limit::default());
    limited.map(|scope| Standing::load(sql, scope)).collect()
}

/// Whether there is nothing to say, ask or take back, as before nearly every call. That takes no write.
fn is_clear(sql: &Connection, bill: &Bill, budgets: &Budgets) -> Result<bool> {
    let is_fine = |it: &Standing| !it.is_reached() && !it.needs_warning(budgets.warn_percent);
    Ok(standings(sql, bill, budgets)?.iter().all(is_fine) && store::asked_by(sql, &bill.work)?.is_empty())
}

fn decide(tx: &Tx<'_>, bill: &Bill, budgets: &Budgets, last: Option<Settled>) -> Result<Verdict> {
    if let Some(Settled { scope, question, state }) = &last {
        act_on(tx, scope, question.card, state)?;
    }
    let (reached, fine): (Vec<_>, Vec<_>) =
        standings(tx, bill, budgets)?.into_iter().partition(Standing::is_reached);
    let refusal = |standing: &Standing| {
        let card = last.as_ref().filter(|last| last.scope == standing.scope.key && last.ends(&bill.work));
        (card.is_some() || standing.state.stopped).then(|| standing.refusal(card.map(|last| &last.state)))
    };
    if let Some(why) = reached.iter().find_map(refusal) {
        return Ok(Verdict::Stop(why));
    }
    for scope in store::asked_by(tx, &bill.work)? {
        if !reached.iter().any(|standing| standing.scope.key == scope)
            && let Some(question) = State::load(tx, &scope)?.question
        {
            tx.void_card(question.card, "There is room in the budget again.")?;
        }
    }
    // A card that is open already comes first, and then the widest, where a Stop makes the others needless.
    let is_own = |it: &Standing| it.state.question.as_ref().map(|question| question.asker == bill.work.key());
    if let Some(standing) = reached.into_iter().max_by_key(is_own) {
        return ask(tx, bill, standing);
    }
    for mut standing in fine.into_iter().filter(|it| it.needs_warning(budgets.warn_percent)) {
        tx.post(&bill.place, standing.warning(budgets.warn_percent))?;
        standing.state.warned = Some(standing.limit());
        standing.state.save(tx, &standing.scope.key)?;
    }
    Ok(Verdict::Go)
}

impl Settled {
    /// Whether it is a no for this work. Another's card is void when that work is stopped, which says
    /// nothing about this one.
    fn ends(&self, work: &Work) -> bool {
        match &self.state {
            CardState::Answered(answer) => answer.choice != RAISE,
            CardState::Void { .. } => self.question.asker == work.key(),
            _ => true,
        }
    }
}

/// Opens the budget's one card, or joins those who wait for it.
fn ask(tx: &Tx<'_>, bill: &Bill, mut standing: Standing) -> Result<Verdict> {
    let scope = standing.scope.key.clone();
    if let Some(question) = standing.state.question.clone() {
        if question.place != bill.place {
            let key = format!("budget:{}:{}", question.card, bill.place);
            tx.progress(&bill.place, &key, standing.pointer(&question))?;
        }
        return Ok(Verdict::Wait { scope, question });
    }
    let (mut message, choices) = standing.card();
    if let Some(tag) = &bill.tag {
        message = message.tag(tag);
    }
    standing.state.cards += 1;
    let card = NewCard::new(format!("budget:{scope}:{}", standing.state.cards), CARD, &bill.place, message);
    let card = tx.open_card(card.choices(choices).action(CARD, json!(scope)))?;
    let place = bill.place.clone();
    let asker = bill.work.key();
    let is_shared = standing.scope.is_shared();
    let question = Question { card, place, asker, offer: standing.offer(), is_shared };
    standing.state.question = Some(question.clone());
    standing.state.save(tx, &scope)?;
    Ok(Verdict::Wait { scope, question })
}

/// Stores what a settled card decided. Its handler and all who waited call this, and the first one does it.
pub(crate) fn act_on(tx: &Tx<'_>, scope: &str, card: CardId, settled: &CardState) -> Result<()> {
    let mut state = State::load(tx, scope)?;
    let Some(Question { offer, is_shared, .. }) = state.question.take_if(|question| question.card == card)
    else {
        return Ok(());
    };
    match settled {
        CardState::Answered(answer) if answer.choice == RAISE => {
            state.raised =
                Limit::new(offer.money.or(state.raised.money), offer.tokens.or(state.raised.tokens));
            let detail =
                json!({ "scope": scope, "nanodollars": offer.money, "unpriced_tokens": offer.tokens });
            tx.audit(Some(&answer.by), "budget.raised", detail)?;
        }
        CardState::Answered(_) => state.stopped = is_shared,
        _ => {}
    }
    state.save(tx, scope)
}
