//! The one comment on an issue. Anyone may read it, so it is made of fixed sentences and what the forge shows anyway:
//! nothing of the worker's words, the chat, the costs or a failure's cause.

use serde::{Deserialize, Serialize};
use threadwright_forge::{Item, Kind, PullState};
use threadwright_host::Result;

use super::store::{self, Topic};
use super::{Trouble, Watch};
use crate::model::{Job, State};

const COMMENT_KEY: &str = "status";

/// A stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Working,
    Ready,
    InPull(u64),
    PullEnded(u64),
    Pushed,
    Stopped,
}

impl Status {
    fn of(job: &Job, topic: &Topic) -> Self {
        match (job.pull(), topic.pull) {
            _ if job.is_active() => Self::Working,
            _ if job.shippable().is_some() && job.state() == State::Done => Self::Ready,
            _ if matches!(topic.item, Item::Pull(_)) && job.is_shipped() => Self::Pushed,
            _ if matches!(topic.item, Item::Pull(_)) => Self::Stopped,
            (Some(pull), _) => Self::InPull(pull.number),
            (None, Some(number)) if job.goal.has_used_pulls() => Self::PullEnded(number),
            _ if job.shipped().is_some() => Self::Pushed,
            _ => Self::Stopped,
        }
    }
}

impl Watch<'_> {
    pub(super) async fn keep_comments(&self) -> Result<(), Trouble> {
        let repo = self.repo.clone();
        let mut outcome = Ok(());
        for (topic, job) in self.core.host.read(move |sql| store::topics(sql, &repo)).await? {
            let status = Status::of(&job, &topic);
            if topic.said == Some(status) {
                continue;
            }
            match self.say(topic.item, status).await {
                Err(error) if error.is_passing() => return Err(error.into()),
                // A locked or deleted issue is not tried again until there is more to say.
                said => outcome = outcome.and(said),
            }
            let repo = self.repo.clone();
            let pull = job.pull().map(|pull| pull.number).or(topic.pull);
            let topic = Topic { said: Some(status), pull, ..topic };
            self.core.host.write(move |tx| topic.save(tx, &repo)).await?;
        }
        Ok(outcome?)
    }

    async fn say(&self, item: Item, status: Status) -> threadwright_forge::Result<()> {
        let sign = if self.project.kind() == Kind::GitLab { '!' } else { '#' };
        let text = match status {
            Status::Working => "Threadwright is working on this.".to_owned(),
            Status::Ready => {
                "Threadwright has a change ready. It waits for a maintainer's approval.".to_owned()
            }
            Status::InPull(number) => format!("Threadwright's change is in {sign}{number}."),
            Status::PullEnded(number) => match self.project.pull(number).await?.state {
                PullState::Merged => format!("Threadwright's change was merged in {sign}{number}."),
                _ => format!("Threadwright's change in {sign}{number} was not merged."),
            },
            Status::Pushed => "Threadwright's change is pushed.".to_owned(),
            Status::Stopped => "Threadwright has stopped, with no change to offer.".to_owned(),
        };
        self.project.keep_comment(item, COMMENT_KEY, &text).await
    }
}
