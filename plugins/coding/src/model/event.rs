//! What can happen to a job, what follows from it, and why it may be refused.

use std::time::Duration;

use threadwright_host::Person;
use threadwright_shelf::Sha;

use super::{CommitRange, Failure, Outcome, Plan, Purpose};

#[derive(Clone, Debug)]
pub(crate) enum Event {
    // From people and plugins.
    /// `ticket` is that of a plugin which waits to hear how the work ends.
    Ask {
        by: Person,
        ticket: Option<String>,
        request: Request,
    },
    /// The plugin that assigned it has it go on.
    Retry,
    Stop(Person),
    /// `turn` is the last one that the person knew of.
    Discard {
        by: Person,
        turn: u32,
    },
    /// A clone's unpushed commits become those of a new job.
    Adopt(CommitRange),

    // From its runner.
    /// The runner takes it up: from the queue, after a restart or on another node.
    Start,
    /// The runner has been cut short by this person's Stop.
    Interrupted(Person),
    /// Its agent's login does not work.
    Pause {
        why: String,
        wait: Duration,
        /// Whether the login is known to work again after `wait`.
        is_certain: bool,
    },
    PlanProposed(Plan),
    PlanApproved(Person),
    /// The proposed plan was declined, or people want changes to it.
    PlanDropped,
    WorkEnded(Outcome),
    /// Saving or checking broke off.
    Fail(Failure),
    /// The workspace's commits are with the host.
    CommitsSaved(Option<CommitRange>),
    /// The host has rewritten them, and this is their tip now.
    Sealed(Sha),
    SavingEnded,
    /// Checks failed, and the worker is to repair that.
    SendBack,
    /// `has_unheard` says whether a person's message still waits for the worker.
    Conclude {
        has_unheard: bool,
    },
    /// The turn for such a message begins.
    FollowUp,

    // From shipping and upkeep.
    PushBegan {
        call: i64,
        tip: Sha,
    },
    PushFailed {
        call: i64,
    },
    Landed {
        branch: String,
        span: CommitRange,
        how: Landing,
    },
    TranscriptRemoved,
    RepoRemoved,
}

/// What a person can ask of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    /// Its first turn.
    Begin(Purpose),
    Resume,
    Update,
    Check,
    /// Taking up the commits of a bundle or a patch, which end at this one.
    Import(Sha),
    /// Words for its worker.
    Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Landing {
    Direct,
    ForPullRequest,
    /// As part of this job's stack.
    InStack(i64),
    /// The branch turned out to have the commits.
    Found,
}

/// What must be done together with a change, in this order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The runner is to drop what it does.
    Interrupt(Person),
    VoidCards(Cause),
    /// This person's message answers the worker's open questions.
    AnswerQuestions(Person),
    RetireButtons(Cause),
    SupersedeReport(Cause),
    DropCheckResults,
    /// The standing prompt was written for another owner.
    DropPrompt,
    DropTranscript,
}

/// Why a card, a button or a report no longer works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Stopped,
    Paused,
    Ended,
    WentOn,
    Updating,
    Checking,
    NewCommits,
    PlanQuestioned,
    Discarded(Person),
    Landed(Landing),
    RepoRemoved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Active,
    Pushing,
    RepoRemoved,
    /// An assignment that only reads cannot be made a job.
    NotAJob,
    Forgotten,
    NothingToResume,
    NothingToShip,
    NothingToDiscard,
    UnsavedWork,
    WentOn,
    PushWhileActive,
    PushWhilePushing,
    OtherCommits,
    /// The event belongs to another phase. No person can cause this.
    OutOfPlace,
}
