//! A worker's cards: held calls, questions and secrets. Only an answer from a person is ever a yes.

use serde_json::{Value, json};
use threadwright_host::{Answer, Approvers, CardState, Choice, Message, NewCard, Result, Text};
use threadwright_worker::policy::Verdict;
use threadwright_worker::{HeldCall, Secret};

use super::JobSupervisor;

use crate::context::{Core, access, companions};
use crate::hooks::Moment;
use crate::model::{Job, Plan};
use crate::store::{grants, journal};
use crate::words;

const FOR_THE_JOB: &str = "allow_job";
const WRITTEN: &str = "answer";

/// Why a card is no yes: for the worker, and in short for the job's last message.
pub(super) fn why_not(state: &CardState) -> (String, String) {
    match state {
        CardState::Answered(Answer { by, note, .. }) => {
            let reason = note
                .as_ref()
                .map(|note| format!(" Their reason: {}", words::sentence(note)))
                .unwrap_or_default();
            (format!("A person declined it.{reason}"), format!("declined by {}", by.name))
        }
        CardState::Void { why } => (words::sentence(why), "its card was void".to_owned()),
        _ => ("Nobody answered in time.".to_owned(), "nobody answered".to_owned()),
    }
}

/// A card's state without a note by someone who may not steer the worker. The job's thread is told of that.
pub(super) async fn without_barred_note(core: &Core, job: &Job, mut state: CardState) -> Result<CardState> {
    let CardState::Answered(answer) = &mut state else { return Ok(state) };
    if answer.note.is_none() || companions::check_may_steer(core, job, &answer.by).is_ok() {
        return Ok(state);
    }
    answer.note = None;
    let text = Text::new().person(&answer.by).plain(
        " may not read all the repositories that this worker reads, so their words were not passed on.",
    );
    let message = Message::new(text);
    let key = format!("job:{}:{}:barred:{}", job.id, job.turn.number, answer.by.id);
    let place = job.place()?.clone();
    core.host.write_retrying(move |tx| tx.progress(&place, &key, message)).await?;
    if answer.choice == WRITTEN {
        return Ok(CardState::Void { why: "The answer came from someone who may not steer you.".to_owned() });
    }
    Ok(state)
}

impl JobSupervisor<'_> {
    /// Opens a card, or finds it again after a restart, and waits until it is settled.
    async fn settle(
        &self,
        key: &str,
        kind: &str,
        message: Message,
        choices: Vec<Choice>,
    ) -> Result<CardState> {
        let job = self.job;
        if job.is_review() {
            return Ok(CardState::Void { why: "Nobody can be asked here.".to_owned() });
        }
        let with_asker = || Approvers::named(access::ASKED, &format!("{} {}", job.repo, job.asker.id));
        let (tag, approvers) = match kind {
            "question" => (job.questions_tag(), with_asker()),
            "plan" => (job.cards_tag(), with_asker()),
            _ => (job.cards_tag(), Approvers::named(access::ANSWERERS, job.repo.as_str())),
        };
        let message = self.core.worded(Moment::Card, message.tag(tag));
        let card = NewCard::new(format!("job:{}:{key}", self.job.id), kind, self.job.place()?, message);
        let card = card.choices(choices).approvers(approvers).described_by_data();
        let id = self.core.host.write_retrying(move |tx| tx.open_card(card)).await?;
        let waiting = self.live.waiting_for_answer();
        let state = self.core.host.settled(id).await?;
        drop(waiting);
        self.live.regain_slot().await;
        without_barred_note(self.core, job, state).await
    }

    pub(super) async fn refuse(&self, key: &str, what: &str, why: &str) -> Result<()> {
        let job = self.job.clone();
        let key = key.to_owned();
        let what = what.to_owned();
        let why = why.to_owned();
        self.live.step(format!("{what} ({why})"));
        self.core
            .host
            .write_retrying(move |tx| {
                if journal::refuse(tx, &job, &key, &what, &why)? {
                    tx.audit(None, "job.refused", json!({ "job": job.id, "what": what, "why": why }))?;
                }
                Ok(())
            })
            .await
    }

    async fn allow_for_job(&self, kind: &'static str, subjects: Vec<String>) -> Result<()> {
        let scope = grants::for_job(self.job.id);
        let store = move |tx: &threadwright_host::Tx<'_>| {
            subjects.iter().try_for_each(|subject| grants::add(tx, &scope, kind, subject).map(drop))
        };
        self.core.host.write_retrying(store).await
    }

    async fn allowed_for_job(&self, kind: &'static str) -> Result<Vec<String>> {
        let scope = grants::for_job(self.job.id);
        self.core.host.read(move |sql| grants::list(sql, &scope, kind)).await
    }

    pub(super) async fn hold(&self, call: &HeldCall<'_>) -> Result<Result<(), String>> {
        let wanted = call.assessment.grants();
        let granted = self.allowed_for_job(grants::SHELL).await?;
        if !wanted.is_empty() && wanted.iter().all(|grant| granted.iter().any(|key| key == grant.key())) {
            return Ok(Ok(()));
        }
        let is_shell = call.tool == "bash";
        let (title, language) =
            if is_shell { ("Run this?", "sh") } else { ("Allow this file access?", "diff") };
        let whole = self.core.redact(&call.whole);
        let mut message = words::show_whole(Message::default(), language, &whole, "call.txt");
        let mut reasons: Vec<_> = call
            .assessment
            .findings()
            .iter()
            .filter(|it| it.verdict() == Verdict::Ask)
            .map(|it| it.reason())
            .collect();
        reasons.dedup();
        for reason in reasons.iter().take(5) {
            message.text = message.text.line().then(Text::prose(reason));
        }
        let mut choices = vec![Choice::approve(), Choice::decline()];
        // What is allowed for the rest of the job must fit on the card.
        if is_shell && (1..=5).contains(&reasons.len()) && wanted.len() <= 5 {
            choices.push(Choice::new(FOR_THE_JOB, "Allow for the rest of the job"));
        }
        let data = json!({
            "job": self.job.id, "tool": call.tool, "call": call.whole, "risks": call.assessment.risks(),
        });
        let message = message.title(format!("{}: {title}", self.job.name())).data(data);
        Ok(match self.settle(&format!("call:{}", call.key), "hold", message, choices).await? {
            CardState::Answered(answer) if answer.choice == Choice::APPROVE => Ok(()),
            CardState::Answered(answer) if answer.choice == FOR_THE_JOB => Ok(self
                .allow_for_job(grants::SHELL, wanted.iter().map(|it| it.key().to_owned()).collect())
                .await?),
            state => {
                let (told, shown) = why_not(&state);
                self.refuse(call.key, &call.summary, &shown).await?;
                Err(told)
            }
        })
    }

    pub(super) async fn hold_tool(
        &self,
        key: &str,
        tool: &str,
        arguments: &Value,
        reason: &str,
    ) -> Result<Result<(), String>> {
        let call = serde_json::to_string_pretty(arguments)?;
        let whole = self.core.redact(&call);
        let message = Message::new(Text::from("The worker wants to call ").code(tool).plain(" with:"));
        let mut message = words::show_whole(message, "json", &whole, "call.txt");
        message.text = message.text.line().then(Text::prose(reason));
        let data = json!({ "job": self.job.id, "tool": tool, "call": call, "risks": [] });
        let message = message.title(format!("{}: Use this tool?", self.job.name())).data(data);
        let choices = vec![Choice::approve(), Choice::decline()];
        Ok(match self.settle(&format!("call:{key}"), "hold", message, choices).await? {
            CardState::Answered(answer) if answer.choice == Choice::APPROVE => Ok(()),
            state => {
                let (told, shown) = why_not(&state);
                self.refuse(key, tool, &shown).await?;
                Err(told)
            }
        })
    }

    pub(super) async fn question(
        &self,
        key: &str,
        question: &str,
        options: &[String],
    ) -> Result<Result<String, String>> {
        let mut asked = question.trim().to_owned();
        let mut choices = Vec::new();
        for (number, option) in (1..).zip(options) {
            asked += &format!("\n{number}. {option}");
            choices.push(Choice::new(
                format!("{number}"),
                format!("{number}. {}", words::first_line(option, 60)),
            ));
        }
        choices.push(Choice::new(WRITTEN, "Write an answer").written("Your answer"));
        let data = json!({ "job": self.job.id, "question": question, "options": options });
        let message =
            Message::new(Text::new().quote(asked)).title(format!("{}: The worker asks", self.job.name()));
        Ok(match self.settle(&format!("call:{key}"), "question", message.data(data), choices).await? {
            CardState::Answered(answer) if answer.choice == WRITTEN && answer.note.is_none() => {
                Ok("They answered with a message, which follows.".to_owned())
            }
            CardState::Answered(answer) => {
                if answer.note.is_some() {
                    let by = answer.by.clone();
                    self.core.change(self.job.id, move |job| job.add_requester(&by)).await?;
                }
                let chosen = answer
                    .choice
                    .parse::<usize>()
                    .ok()
                    .and_then(|number| options.get(number.checked_sub(1)?));
                Ok(chosen.cloned().into_iter().chain(answer.note).collect::<Vec<_>>().join("\n"))
            }
            state => Err(why_not(&state).0),
        })
    }

    /// `number` counts the job's plans. A Resume offers the same one again, on a new card.
    pub async fn offer_plan(&self, number: u32, plan: &Plan) -> Result<CardState> {
        let mut message = words::show_quoted(Message::default(), &plan.summary, "plan.md");
        message.text = message.text.line().strong("It will change only");
        message = words::show_whole(message, "", &plan.paths.join("\n"), "paths.txt");
        match &plan.tests {
            Some(tests) => {
                message.text = message.text.line().strong("How it will be tested");
                message = words::show_quoted(message, tests, "tests.md");
            }
            None => message.text = message.text.line().plain("It does not say how it will be tested."),
        }
        message.text =
            message.text.line().plain("To have the plan changed, write here, or decline with a reason.");
        let data =
            json!({ "job": self.job.id, "summary": plan.summary, "paths": plan.paths, "tests": plan.tests });
        let message = message.title(format!("{}: Go ahead with this plan?", self.job.name())).data(data);
        let mut decline = Choice::decline();
        decline.note = Some("What should change? Blank stops the job".to_owned());
        let key = format!("plan:{}:{number}", self.job.turn.number);
        self.settle(&key, "plan", message, vec![Choice::approve(), decline]).await
    }

    pub(super) async fn secret(
        &self,
        key: &str,
        secret: &Secret,
        reason: &str,
    ) -> Result<Result<(), String>> {
        if self.allowed_for_job(grants::SECRET).await?.contains(&secret.name) {
            return Ok(Ok(()));
        }
        let source =
            self.core.repo_config(&self.job.repo).secrets.get(&secret.name).and_then(|it| it.source());
        if let Some(Err(error)) = source.map(|source| self.core.host.secret(&secret.name, &source)) {
            tracing::warn!("{error}");
            self.refuse(key, &format!("secret {}", secret.name), "the bot cannot read it; see its log")
                .await?;
            return Ok(Err("The host cannot read that secret.".to_owned()));
        }
        let mut text = Text::from("The worker asks for ").code(&secret.name);
        if !secret.description.is_empty() {
            text = text.plain(format!(" ({})", secret.description));
        }
        let text = text
            .plain(". It says:")
            .quote(reason)
            .plain("Once granted, every command of this job can read it.");
        let message = Message::new(text)
            .title(format!("{}: Grant a secret?", self.job.name()))
            .data(json!({ "job": self.job.id, "secret": secret.name }));
        Ok(
            match self
                .settle(&format!("call:{key}"), "secret", message, vec![Choice::approve(), Choice::decline()])
                .await?
            {
                CardState::Answered(answer) if answer.choice == Choice::APPROVE => {
                    Ok(self.allow_for_job(grants::SECRET, vec![secret.name.clone()]).await?)
                }
                state => {
                    let (told, shown) = why_not(&state);
                    self.refuse(key, &format!("secret {}", secret.name), &shown).await?;
                    Err(told)
                }
            },
        )
    }
}
