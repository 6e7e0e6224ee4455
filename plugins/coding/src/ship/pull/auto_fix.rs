//! Presses Fix it for a job's asker, where its repository allows that. The call passes the gate as theirs, so
//! their rights and budget hold, and what comes of it is a report like any other.

use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_host::{Error, Invocation, Invoked, Message, PlaceId, Reply, Result, Text, Tone, Via};

use super::news::News;
use crate::context::Core;
use crate::model::{Job, State};

/// Has `job_fix` leave out what strangers wrote, since no person has read it.
pub(crate) const UNATTENDED_PIN: &str = "unattended";

/// A stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct AutoFix {
    pub is_wanted: bool,
}

impl AutoFix {
    /// Asks for a fix, if the job has one left.
    pub fn want(&mut self, core: &Core, job: &Job) {
        self.is_wanted = Self::is_allowed(core, job);
    }

    /// Work that a person has stopped or dropped stays so, and a stranger's code gets no worker unasked.
    fn is_allowed(core: &Core, job: &Job) -> bool {
        let is_halted = job.is_discarded() || job.is_removed() || job.state() == State::Cancelled;
        !is_halted && !job.is_untrusted && job.goal.auto_fixes < core.repo_config(&job.repo).auto_fix
    }

    /// Makes the call if it is time. Once it has ended, `news` has what is to be stored and said of it.
    pub async fn attend(&mut self, core: &Core, job: &Job, place: &PlaceId, news: &mut News) -> Result<()> {
        if !self.is_wanted {
            return Ok(());
        }
        let key = format!("coding.fix:{}:{}:{}", job.id, job.goal.ended_pulls, job.goal.auto_fixes);
        let invoked = match core.host.invoked(&key).await? {
            Some(invoked) => invoked,
            None if !Self::is_allowed(core, job) => {
                self.is_wanted = false;
                return Ok(());
            }
            None if job.check_at_rest().is_err() => return Ok(()),
            None => call(core, job, place, &key).await?,
        };
        let Invoked::Finished(reply) = invoked else { return Ok(()) };
        self.is_wanted = false;
        news.finished_call = Some(key);
        news.has_used_fix = reply.is_ok() && reply.is_lasting();
        news.messages.extend(news_of(core, job, &reply));
        Ok(())
    }
}

fn news_of(core: &Core, job: &Job, reply: &Reply) -> Option<Message> {
    if !reply.is_ok() {
        let text = Text::from(format!("Job {} could not be fixed automatically. ", job.id));
        return Some(Message::new(text.then(reply.message().text.clone())).tone(Tone::Attention));
    }
    // Otherwise the trouble had passed by then.
    reply.is_lasting().then(|| {
        let used = job.goal.auto_fixes + 1;
        let most = core.repo_config(&job.repo).auto_fix;
        let text = format!("Job {}'s worker has it: automatic fix {used} of {most}.", job.id);
        Message::new(text).data(json!({ "job": job.id, "auto_fix": used }))
    })
}

async fn call(core: &Core, job: &Job, place: &PlaceId, key: &str) -> Result<Invoked> {
    let mut caller = match core.host.refreshed(&core.host.caller_in(job.asker.clone(), place).await?).await {
        Err(error @ Error::User(_)) => return Ok(Invoked::Finished(error.into())),
        caller => caller?,
    };
    caller.via = Via::Result;
    let invocation = Invocation::new(key, &caller, "job_fix", json!({ "job": job.id }));
    core.host.invoke(invocation.pin(UNATTENDED_PIN, true)).await
}
