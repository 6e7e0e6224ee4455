//! Cards for hosts that a job's sandbox wants to reach: one for each host, however many connections ask.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use threadwright_host::{
    Approvers, ButtonStyle, Card, CardState, Choice, Message, NewCard, Result, Text, Tier, Tx,
};
use threadwright_worker::sandbox::{Decision, Gatekeeper, Need};

use super::cards::{why_not, without_barred_note};
use crate::context::{Core, access};
use crate::hooks::Moment;
use crate::live::Live;
use crate::model::Job;
use crate::store::{grants, journal};

pub(crate) const HANDLER: &str = "coding.network";
const READ: &str = "read";
const READ_FOR_THE_REPO: &str = "read_repo";
const FOR_THE_REPO: &str = "allow_repo";
const EVERYWHERE: &str = "allow_everywhere";
/// Past this many hosts in one turn the rest are refused, so that a job cannot flood its thread.
const MOST_CARDS: usize = 20;

pub(super) struct Gate {
    core: Core,
    job: Job,
    live: Arc<Live>,
}

/// What a grant covers. Web ports count as one, and any other is named.
pub(crate) fn subject(host: &str, port: u16) -> String {
    if matches!(port, 80 | 443) { host.to_owned() } else { format!("{host}:{port}") }
}

/// A grant for a private network holds for one address alone, wherever the name may lead later.
pub(crate) fn private_subject(host: &str, port: u16, address: IpAddr) -> String {
    match host.trim_matches(['[', ']']).parse() == Ok(address) {
        true => subject(host, port),
        false => format!("{} at {address}", subject(host, port)),
    }
}

impl Gate {
    pub fn new(core: &Core, job: &Job, live: &Arc<Live>) -> Arc<Self> {
        Arc::new(Self { core: core.clone(), job: job.clone(), live: Arc::clone(live) })
    }

    /// `host` is what the grant would cover. Only an owner can open the way into a private network.
    async fn decide(&self, host: String, is_private: bool, need: Need) -> Result<Decision> {
        let job = &self.job;
        let core = &self.core;
        let scopes = [grants::for_job(job.id), grants::for_repo(&job.repo), grants::EVERYWHERE.into()];
        let wanted = host.clone();
        if let Some(decision) = core.host.read(move |sql| grants::for_host(sql, &scopes, &wanted)).await? {
            return Ok(decision);
        }
        if !self.live.may_ask_about(&host, MOST_CARDS) {
            let (job, why) = (job.clone(), format!("the job has asked about {MOST_CARDS} hosts already"));
            let denial = Decision::Deny(why.clone());
            let key = format!("hosts:{}", job.turn.number);
            core.host.write(move |tx| journal::refuse(tx, &job, &key, "further hosts", &why)).await?;
            return Ok(denial);
        }
        let mut text = Text::from("The sandbox wants to connect to ").code(&host).plain(match need {
            Need::Reads => {
                ". Read only lets it download. With uploads, it could send anything in the workspace."
            }
            Need::More => ", and not just to download. A yes lets it upload anything in the workspace.",
        });
        let mut approvers = Approvers::named(access::ANSWERERS, job.repo.as_str());
        if is_private {
            text = text.plain(" That address is in a private network, so an owner must decide.");
            approvers = Approvers::tier(Tier::Owner);
        }
        if let Some(step) = self.live.now().steps.back() {
            text = text.line().plain("Its last step:").block("", step);
        }
        let about = json!({ "job": job.id, "host": host });
        let message =
            Message::new(text).title(format!("{}: Allow this host?", job.name())).data(about.clone());
        let key = format!("job:{}:{}:host:{host}", job.id, job.turn.number);
        let card = NewCard::new(
            key,
            "network",
            job.place()?,
            core.worded(Moment::Card, message.tag(job.cards_tag())),
        )
        .choices(choices(need))
        .approvers(approvers)
        .action(HANDLER, about)
        .described_by_data();
        let id = core.host.write(move |tx| tx.open_card(card)).await?;
        let waiting = self.live.waiting_to_connect();
        let state = core.host.settled(id).await?;
        drop(waiting);
        let state = without_barred_note(core, job, state).await?;
        // The card's handler does this too, for a client that gave up; but the worker must hear it in time.
        let teller = core.clone();
        let job = job.id;
        let settled = state.clone();
        core.host.write(move |tx| conclude(&teller, tx, job, &host, &settled)).await?;
        Ok(match granted_kind(&state) {
            Some(grants::HOST) => Decision::Allow,
            Some(_) => Decision::ReadOnly,
            None => Decision::Deny(why_not(&state).0),
        })
    }

    /// Notes a refusal for the report, and tells the worker, once for each `key` in a turn.
    fn note_refusal(&self, key: String, what: String, why: &'static str, told: String) {
        let job = self.job.clone();
        let core = self.core.clone();
        tokio::spawn(async move {
            let note = core.host.write(move |tx| {
                let is_new = journal::refusals(tx, &job)?.len() < 2 * MOST_CARDS
                    && journal::refuse(tx, &job, &key, &what, why)?;
                if is_new { tell(tx, &Job::load(tx, job.id)?, &told) } else { Ok(()) }
            });
            if let Err(error) = note.await {
                tracing::debug!(%error, "a refused connection was not noted");
            }
        });
    }
}

fn choices(need: Need) -> Vec<Choice> {
    let mut choices = match need {
        Need::Reads => vec![
            Choice::new(READ, "Read only").style(ButtonStyle::Go),
            Choice::new(READ_FOR_THE_REPO, "Read only, always for this repository"),
            Choice::new(Choice::APPROVE, "With uploads, for this job"),
            Choice::new(FOR_THE_REPO, "With uploads, always for this repository"),
            Choice::new(EVERYWHERE, "With uploads, always everywhere"),
        ],
        Need::More => vec![
            Choice::new(Choice::APPROVE, "This job").style(ButtonStyle::Go),
            Choice::new(FOR_THE_REPO, "Always for this repository"),
            Choice::new(EVERYWHERE, "Always everywhere"),
        ],
    };
    choices.push(Choice::decline());
    choices
}

#[async_trait]
impl Gatekeeper for Gate {
    async fn allow(&self, host: &str, port: u16, need: Need) -> Decision {
        self.decide(subject(host, port), false, need)
            .await
            .unwrap_or_else(|error| Decision::Deny(error.to_string()))
    }

    async fn allow_private(&self, host: &str, port: u16, address: IpAddr, need: Need) -> Decision {
        let subject = private_subject(host, port, address);
        self.decide(subject, true, need).await.unwrap_or_else(|error| Decision::Deny(error.to_string()))
    }

    fn refused(&self, host: &str, port: u16, reason: &str) {
        let host = subject(host, port);
        self.note_refusal(
            format!("address:{}:{host}", self.job.turn.number),
            format!("connect to {host}"),
            "a private address, not in `sandbox.network.allow`",
            format!("From the host: connections to {host} are refused. {reason}"),
        );
    }

    fn refused_upload(&self, host: &str, port: u16) {
        let host = subject(host, port);
        self.note_refusal(
            format!("upload:{}:{host}", self.job.turn.number),
            format!("upload to {host}"),
            "it is read only",
            format!("From the host: {host} may only be downloaded from. Do not retry or work around it."),
        );
    }
}

/// The kind of grant that a card's answer makes, if it is a yes.
fn granted_kind(state: &CardState) -> Option<&'static str> {
    let CardState::Answered(answer) = state else { return None };
    match answer.choice.as_str() {
        READ | READ_FOR_THE_REPO => Some(grants::HOST_TO_READ),
        Choice::APPROVE | FOR_THE_REPO | EVERYWHERE => Some(grants::HOST),
        _ => None,
    }
}

/// Only a worker that is at work hears of it: the news must not start one.
fn tell(tx: &Tx<'_>, job: &Job, news: &str) -> Result<()> {
    if job.turn.needs_worker() && job.is_working() && job.workspace.unsaved {
        journal::tell(tx, job.id, news)
    } else {
        Ok(())
    }
}

/// Stores what a settled card means. Doing it twice changes nothing.
fn conclude(core: &Core, tx: &Tx<'_>, id: i64, host: &str, state: &CardState) -> Result<()> {
    let job = Job::load(tx, id)?;
    let (CardState::Answered(answer), Some(kind)) = (state, granted_kind(state)) else {
        return refuse(tx, &job, host, state);
    };
    if !grants::add(tx, &grants::for_job(id), kind, host)? {
        return Ok(());
    }
    let lasting = match answer.choice.as_str() {
        FOR_THE_REPO | READ_FOR_THE_REPO => Some(grants::for_repo(&job.repo)),
        EVERYWHERE => Some(grants::EVERYWHERE.to_owned()),
        _ => None,
    };
    match lasting {
        Some(scope) if core.host.tier_of(&answer.by) == Some(Tier::Owner) => {
            grants::add(tx, &scope, kind, host)?;
        }
        Some(_) => {
            let text = Text::from("Only an owner can allow a host for good, so ")
                .code(host)
                .plain(" is allowed for this job alone.");
            tx.post(job.place()?, Message::new(text))?;
        }
        None => {}
    }
    let what = if kind == grants::HOST { "connections to" } else { "downloads from" };
    tell(
        tx,
        &job,
        &format!("From the host: a person allowed {what} {host}. Retry if a command gave up waiting."),
    )
}

fn refuse(tx: &Tx<'_>, job: &Job, host: &str, state: &CardState) -> Result<()> {
    let (told, shown) = why_not(state);
    let key = format!("host:{}:{host}", job.turn.number);
    if job.is_active() && journal::refuse(tx, job, &key, &format!("connect to {host}"), &shown)? {
        tell(
            tx,
            job,
            &format!(
                "From the host: connections to {host} are blocked. {told} Do not retry or work around it."
            ),
        )?;
    }
    Ok(())
}

pub(crate) async fn on_settled(core: Core, card: Card) -> Result<()> {
    let (Some(job), Some(host)) =
        (card.payload["job"].as_i64(), card.payload["host"].as_str().map(str::to_owned))
    else {
        return Ok(());
    };
    if matches!(card.state, CardState::Void { .. }) {
        return Ok(());
    }
    let asker = core.job(job).await?;
    let state = without_barred_note(&core, &asker, card.state).await?;
    core.clone().host.write_retrying(move |tx| conclude(&core, tx, job, &host, &state)).await
}
