//! Prompts an agent until it has answered everything. News for it ends its turn between two steps.

use std::sync::atomic::Ordering;

use threadwright_agent::{DriverError, Image, ToolResult};
use threadwright_sandbox::Process;
use tokio::sync::mpsc;

use super::AgentFailure;
use super::follower::Follower;
use super::protocol::{Heard, Refusal, Stop};
use super::session::Session;
use super::stretch::{Stretch, Turn};

const NO_WORDS: &str = "(The agent ended with no message.)";
const INTERRUPTED: &str = "From the host: your work was interrupted, and whatever you had running has ended. \
Check the state of the workspace before you repeat anything, and go on.";
const FORGOTTEN: &str = "From the host: you have worked on this before, in a session that cannot be loaded. The \
workspace is as you left it. This is the host's record of that work:";

impl Stretch<'_> {
    pub async fn work(&self) -> Result<String, AgentFailure> {
        if self.journal.lock().await.is_empty() {
            self.journal.lock().await.told(&self.brief.task).await?;
        }
        self.take_up().await?;
        self.gather_news().await?;
        loop {
            if let Some(answer) = self.final_answer().await {
                return Ok(answer);
            }
            if let Some(answer) = self.run_agent().await? {
                return Ok(answer);
            }
        }
    }

    async fn final_answer(&self) -> Option<String> {
        let journal = self.journal.lock().await;
        journal.last_words().filter(|_| journal.unanswered().is_empty()).map(Into::into)
    }

    /// Records what waits for the agent, and returns it.
    async fn gather_news(&self) -> Result<Vec<(String, Vec<Image>)>, DriverError> {
        let notes = std::mem::take(&mut self.news.lock().notes);
        let mut news = Vec::new();
        for note in notes {
            self.journal.lock().await.told(&note).await?;
            news.push((note, Vec::new()));
        }
        for message in self.at.supervisor.steering().await {
            let mut journal = self.journal.lock().await;
            if !journal.has_heard(&message) {
                news.push((message.text.clone(), message.images.clone()));
                journal.steered(message).await?;
            }
        }
        Ok(news)
    }

    /// What a process that has just started must be told first.
    async fn opening(&self, session: &Session) -> Vec<(String, Vec<Image>)> {
        let journal = self.journal.lock().await;
        let mut texts = Vec::new();
        if !session.is_loaded && self.agent().config.preset.is_none() {
            texts.push(self.standing_prompt());
        }
        if !session.is_loaded && journal.has_worked() {
            self.at.supervisor.step("(its session cannot be loaded, so it is told the work so far)");
            texts.push(format!("{FORGOTTEN}\n{}", journal.recap()));
        }
        if journal.has_worked() && journal.last_words().is_none() {
            texts.push(INTERRUPTED.to_owned());
        }
        texts.into_iter().map(|text| (text, Vec::new())).chain(journal.unanswered()).collect()
    }

    /// Returns the agent's last message, or `None` if it must be started again.
    pub async fn converse(
        &self,
        session: &Session,
        heard: &mut mpsc::Receiver<Heard>,
        process: &Process,
    ) -> Result<Option<String>, AgentFailure> {
        let mut news = self.opening(session).await;
        loop {
            let stop = self.prompt(session, news, heard, process).await?;
            let _never_closed = self.host_calls.subscribe().wait_for(Vec::is_empty).await.map(drop);
            if !self.has_news().await {
                return self.conclude(stop).await.map(Some);
            }
            self.journal.lock().await.end_turn(None).await?;
            news = self.gather_news().await?;
            if std::mem::take(&mut self.news.lock().needs_restart) {
                return Ok(None);
            }
        }
    }

    async fn conclude(&self, stop: Stop) -> Result<String, AgentFailure> {
        let agent = self.agent();
        let mut journal = self.journal.lock().await;
        // Some agents give a provider's error as their last message.
        if let Some(trouble) = self.gateway.trouble() {
            return Err(agent.troubled(trouble));
        }
        let what = match stop {
            Stop::Refused => "refused the task, or a content filter stopped it. Reword the task.",
            Stop::CutOff => "reached a limit of its own on tokens or steps. Resume continues the work.",
            Stop::Cancelled => "gave up its turn before it was done. Resume continues the work.",
            Stop::Finished => {
                let unused = std::mem::take(&mut *self.approved.lock());
                for call in unused {
                    journal
                        .settle(call.key, ToolResult::error("Approved, but the agent did not make it again."))
                        .await?;
                }
                journal.end_turn(Some(NO_WORDS)).await?;
                return Ok(journal.last_words().unwrap_or(NO_WORDS).to_owned());
            }
        };
        Err(agent.failure(what).printed(journal.saying().to_owned()))
    }

    async fn prompt(
        &self,
        session: &Session,
        news: Vec<(String, Vec<Image>)>,
        heard: &mut mpsc::Receiver<Heard>,
        process: &Process,
    ) -> Result<Stop, AgentFailure> {
        let (texts, images): (Vec<_>, Vec<_>) = news.into_iter().unzip();
        let mut text = self.at.supervisor.redact(&texts.join("\n\n"));
        // Agents take such a start for a command of their own.
        if text.trim_start().starts_with(['/', '!', '$']) {
            text.insert_str(0, "The person writes:\n");
        }
        let images = if session.abilities.sees_images { images.concat() } else { Vec::new() };
        let is_unseen = self.brief.hire.upstreams.is_empty();
        self.at.supervisor.before_model_call().await.map_err(AgentFailure::new)?;

        let mut follower = Follower::new(self, session);
        let mut turn = self.turn.subscribe();
        let mut answer = std::pin::pin!(session.link.prompt(&session.id, text, images));
        let mut hung = std::pin::pin!(self.until_hung());
        let mut is_cancelled = false;
        let answer = loop {
            let cancelled = async { turn.wait_for(|turn| turn.is_cancelled).await.is_ok() };
            tokio::select! {
                biased;
                true = cancelled, if !is_cancelled => {
                    is_cancelled = true;
                    session.link.cancel(&session.id);
                }
                Some(heard) = heard.recv() => {
                    self.has_stirred.store(true, Ordering::Relaxed);
                    follower.hear(heard).await?;
                }
                answer = &mut answer => break answer,
                failure = &mut hung => return Err(failure.printed(process.stderr().text())),
            }
        };
        self.turn.send_modify(|turn| *turn = Turn { number: turn.number + 1, ..Turn::default() });
        match answer {
            Ok((stop, usage)) => {
                let has_failed = follower.has_failed && !is_cancelled;
                follower.finish().await?;
                if is_unseen {
                    self.gateway.tab().add_claimed(&self.agent().name, usage);
                }
                if has_failed {
                    let words = self.journal.lock().await.saying().to_owned();
                    let refusal = Refusal { words, needs_login: false, is_closed: false };
                    return Err(self.explain(&refusal, "as it worked", process).await);
                }
                Ok(stop)
            }
            Err(refusal) if is_cancelled && !refusal.is_closed => {
                Ok(follower.finish().await.map(|()| Stop::Cancelled)?)
            }
            Err(refusal) => Err(self.explain(&refusal, "as it worked", process).await),
        }
    }
}
