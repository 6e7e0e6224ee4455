//! Every change of a job's phase and delivery, with its guards.

use std::time::Duration;

use chrono::{DateTime, Utc};
use threadwright_host::Person;
use threadwright_shelf::Sha;

use super::delivery::History;
use super::{
    ApprovedPlan, Cause, CommandState, CommitRange, Delivery, Effect, Event, Failure, Handover, Job, Landing,
    Note, Outcome, Owner, Pause, Phase, Plan, Purpose, Refusal, Replay, ReplayStep, Request, Reviews, Sealed,
    Shipped, State, Turn, Work,
};

/// With no end in sight, a pause grows with each try, up to this many times the first.
const MOST_PAUSE_GROWTH: u32 = 4;
/// Clocks differ, and a provider's limit may end a moment late.
const PAUSE_MARGIN: Duration = Duration::from_secs(1);

type Applied = Result<Vec<Effect>, Refusal>;

fn require(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(refusal) }
}

impl Job {
    /// Changes the job as `event` calls for. After a refusal it is as it was.
    pub fn apply(&mut self, event: Event, now: DateTime<Utc>) -> Applied {
        let mut next = self.clone();
        let effects = match event {
            Event::Ask { by, ticket, request } => next.ask(by, ticket, request, now),
            Event::Retry => next.retry(now),
            Event::Stop(by) => Ok(next.stop(by)),
            Event::Discard { by, turn } => next.discard(by, turn),
            Event::Adopt(span) => next.adopt(span),
            Event::Start => next.start(),
            Event::Interrupted(by) => Ok(next.interrupted(by)),
            Event::Pause { why, wait, is_certain } => next.pause(why, wait, is_certain, now),
            Event::PlanProposed(plan) => next.plan_proposed(plan),
            Event::PlanApproved(by) => next.plan_answered(Some(by)),
            Event::PlanDropped => next.plan_answered(None),
            Event::WorkEnded(outcome) => next.work_ended(outcome),
            Event::Fail(failure) => next.fail(failure),
            Event::CommitsSaved(span) => next.commits_saved(span),
            Event::Sealed(tip) => next.seal(tip),
            Event::SavingEnded => next.saving_ended(),
            Event::SendBack => next.send_back(),
            Event::Conclude { has_unheard } => next.conclude(has_unheard, now),
            Event::FollowUp => next.follow_up(now),
            Event::PushBegan { call, tip } => next.push_began(call, tip),
            Event::PushFailed { call } => Ok(next.push_failed(call)),
            Event::Landed { branch, span, how } => Ok(next.landed(branch, span, how)),
            Event::TranscriptRemoved => next.transcript_removed(),
            Event::RepoRemoved => next.repo_removed(),
        }?;
        *self = next;
        Ok(effects)
    }

    /// Refuses unless no turn and no push is under way.
    pub fn check_at_rest(&self) -> Result<(), Refusal> {
        require(!self.is_active(), Refusal::Active)?;
        require(!self.is_pushing(), Refusal::Pushing)
    }

    /// The commits that a push of `tip` would land.
    pub fn check_push(&self, tip: Sha) -> Result<CommitRange, Refusal> {
        require(!self.is_active(), Refusal::PushWhileActive)?;
        require(!self.is_pushing(), Refusal::PushWhilePushing)?;
        self.shippable().filter(|span| span.tip == tip).ok_or(Refusal::OtherCommits)
    }

    /// The owner of an assignment decides for itself when to try again.
    pub fn may_pause(&self) -> bool {
        self.is_working() && self.terms().is_none()
    }

    pub fn may_retry(&self) -> bool {
        self.terms().is_some() && self.is_unfinished() && self.delivery.is_open() && !self.is_pushing()
    }

    /// Whether a Resume would go on with unfinished work.
    pub fn is_unfinished(&self) -> bool {
        let broke_off = matches!(self.state(), State::Failed | State::Cancelled);
        broke_off && (self.delivery.is_open() || self.workspace.unsaved)
    }
}

/// What people and plugins ask for.
impl Job {
    fn ask(&mut self, by: Person, ticket: Option<String>, request: Request, now: DateTime<Utc>) -> Applied {
        let effects = match request {
            Request::Begin(purpose) => {
                require(self.is_new(), Refusal::OutOfPlace)?;
                self.queue_turn(by, purpose, now);
                Vec::new()
            }
            Request::Resume => self.resume(by, now)?,
            Request::Update => self.update(by, now)?,
            Request::Check => self.check(by, now)?,
            Request::Import(tip) => self.import(by, tip, now)?,
            Request::Message => {
                let effects = self.message(by, now)?;
                ticket.into_iter().for_each(|ticket| self.turn.add_message_ticket(ticket));
                return Ok(effects);
            }
        };
        self.turn.tickets.extend(ticket);
        Ok(effects)
    }

    fn is_new(&self) -> bool {
        self.turn.number == 0 && self.delivery == Delivery::Empty
    }

    fn resume(&mut self, by: Person, now: DateTime<Utc>) -> Applied {
        self.check_at_rest()?;
        let purpose = match self.delivery {
            Delivery::Discarded(Some(_)) => Purpose::Checks,
            Delivery::Shipped(_) if !self.workspace.unsaved => return Err(Refusal::NothingToResume),
            _ if self.phase.is_done() => return Err(Refusal::NothingToResume),
            _ if self.turn.command_succeeded => Purpose::Checks,
            _ => self.turn.purpose,
        };
        let import = self.turn.import;
        let effects = self.go_on(by, purpose, now)?;
        self.turn.import = import;
        Ok(effects)
    }

    fn update(&mut self, by: Person, now: DateTime<Utc>) -> Applied {
        self.check_at_rest()?;
        let has_open_pull = self.goal.pull_branch.is_some() && !self.is_discarded();
        require(has_open_pull || self.shippable().is_some(), Refusal::NothingToShip)?;
        require(!self.workspace.unsaved, Refusal::UnsavedWork)?;
        let mut effects = vec![Effect::SupersedeReport(Cause::Updating)];
        effects.extend(self.go_on(by, Purpose::Replay, now)?);
        Ok(effects)
    }

    fn check(&mut self, by: Person, now: DateTime<Utc>) -> Applied {
        self.check_at_rest()?;
        require(self.shippable().is_some(), Refusal::NothingToShip)?;
        let mut effects = vec![Effect::SupersedeReport(Cause::Checking), Effect::DropCheckResults];
        effects.extend(self.go_on(by, Purpose::Checks, now)?);
        Ok(effects)
    }

    fn import(&mut self, by: Person, tip: Sha, now: DateTime<Utc>) -> Applied {
        self.check_at_rest()?;
        require(!self.workspace.unsaved, Refusal::UnsavedWork)?;
        self.add_requester(&by);
        let effects = self.go_on(by, Purpose::Checks, now)?;
        self.turn.import = Some(tip);
        Ok(effects)
    }

    fn message(&mut self, by: Person, now: DateTime<Utc>) -> Applied {
        self.add_requester(&by);
        let mut effects = Vec::new();
        if !self.is_active() {
            // A stack or a revert that never came about is tried again, or the worker would start on the bare base.
            let was_never_replayed =
                self.turn.purpose == Purpose::Replay && !self.phase.is_done() && self.saved().is_none();
            let purpose = if was_never_replayed { Purpose::Replay } else { Purpose::Worker };
            effects = self.go_on(by.clone(), purpose, now)?;
            self.planning.proposed = None;
        } else if self.proposed_plan().is_some() {
            effects.push(Effect::VoidCards(Cause::PlanQuestioned));
        } else if self.turn.has_listener() && self.phase.outcome().is_none() {
            effects.push(Effect::AnswerQuestions(by.clone()));
        }
        if !self.turn.needs_worker() || self.phase.outcome().is_some() {
            self.turn.follow_up = Some(by);
        }
        Ok(effects)
    }

    /// Queues a further turn for a person. An assignment that a person takes up is a job like any other from then on.
    fn go_on(&mut self, by: Person, purpose: Purpose, now: DateTime<Utc>) -> Applied {
        require(!self.is_removed(), Refusal::RepoRemoved)?;
        require(!self.is_reader(), Refusal::NotAJob)?;
        require(!self.worker.is_forgotten, Refusal::Forgotten)?;
        let mut effects = withdraw(Cause::WentOn);
        if self.terms().is_some() {
            self.owner = Owner::People;
            self.thread.place = None;
            effects.push(Effect::DropPrompt);
        }
        self.queue_turn(by, purpose, now);
        Ok(effects)
    }

    fn retry(&mut self, now: DateTime<Utc>) -> Applied {
        require(self.may_retry(), Refusal::NothingToResume)?;
        self.terms_mut().into_iter().for_each(|terms| terms.reminders = 0);
        // With no transcript it starts over, and nothing that was answered before may count.
        let starts_over = std::mem::take(&mut self.worker.is_forgotten);
        let repairs = self.turn.repairs;
        self.queue_turn(self.asker.clone(), Purpose::Worker, now);
        self.turn.repairs = repairs;
        Ok(starts_over.then_some(Effect::DropTranscript).into_iter().collect())
    }

    fn queue_turn(&mut self, by: Person, purpose: Purpose, now: DateTime<Utc>) {
        self.reopen();
        let replay =
            (purpose == Purpose::Replay).then(|| Replay { parts: self.parts(), ..Replay::default() });
        if replay.is_some() {
            self.history.before_update = self.saved().filter(|_| self.goal.pull_branch.is_none());
        }
        self.phase = Phase::Queued;
        self.worker.worked_before += self.turn.worked;
        self.turn = Turn {
            number: self.turn.number + 1,
            purpose,
            by: Some(by),
            queued_at: now,
            replay,
            command: (purpose == Purpose::Command).then_some(CommandState::Waiting),
            ..Turn::default()
        };
    }

    /// What a replay puts on the branch's tip.
    fn parts(&self) -> Vec<ReplayStep> {
        match (self.saved(), &self.work) {
            (Some(span), _) => vec![ReplayStep::rebase(self.id, span)],
            (None, Work::Stack { .. }) => self.stacked().to_vec(),
            (None, Work::Revert { part }) if self.history.shipped.is_none() => vec![part.clone()],
            (None, _) => Vec::new(),
        }
    }

    /// Lets a shipped job go on from the branch's fresh tip, and a discarded one from its commits.
    fn reopen(&mut self) {
        match self.delivery {
            Delivery::Shipped(_) => {
                self.delivery = Delivery::Empty;
                self.history.before_update = None;
                // All of these were about the commits that have landed.
                self.planning.approved = None;
                self.reviews = Reviews::default();
                // While a pull request is open, people may still push to the shared branch.
                let shared = self.handover.shared.take().filter(|_| self.goal.pull_branch.is_some());
                self.handover = Handover { shared, ..Handover::default() };
                self.notes.retain(|note| note.is_about_the_workspace());
            }
            Delivery::Discarded(saved) => self.delivery = Delivery::of(saved),
            _ => {}
        }
        // A new checkout would wipe out unsaved work.
        if self.history.shipped.is_some() && self.delivery == Delivery::Empty && !self.workspace.unsaved {
            self.target = None;
            self.workspace.checked_out = false;
        }
    }

    fn stop(&mut self, by: Person) -> Vec<Effect> {
        if !self.is_active() {
            return Vec::new();
        }
        self.interrupted(by.clone());
        self.turn.follow_up = None;
        // The cut comes first, or the worker could take a void card for a no, and go on.
        vec![Effect::Interrupt(by), Effect::VoidCards(Cause::Stopped)]
    }

    fn discard(&mut self, by: Person, turn: u32) -> Applied {
        self.check_at_rest()?;
        require(turn == self.turn.number, Refusal::WentOn)?;
        require(self.delivery.is_open() || self.is_unshipped(), Refusal::NothingToDiscard)?;
        self.notes.retain(|note| !note.is_about_the_workspace());
        self.workspace.release();
        self.return_to_shipped();
        if self.delivery.is_open() {
            self.delivery = Delivery::Discarded(self.saved());
        }
        Ok(withdraw(Cause::Discarded(by)))
    }

    fn adopt(&mut self, span: CommitRange) -> Applied {
        require(self.is_new(), Refusal::OutOfPlace)?;
        self.delivery = Delivery::Open(span);
        // A person's own commits are never rewritten.
        self.history.sealed = Some(Sealed { from: span.tip, tip: span.tip });
        Ok(Vec::new())
    }
}

/// The way of one turn.
impl Job {
    fn start(&mut self) -> Applied {
        require(self.is_active(), Refusal::OutOfPlace)?;
        require(!self.is_pushing(), Refusal::Pushing)?;
        if self.state() == State::Queued {
            self.phase = Phase::Working;
        }
        self.turn.starts += 1;
        Ok(Vec::new())
    }

    /// A failure or an earlier Stop stands.
    fn interrupted(&mut self, by: Person) -> Vec<Effect> {
        if self.is_active() && self.phase.outcome().is_none_or(|outcome| matches!(outcome, Outcome::Done)) {
            self.phase = Phase::Saving(Outcome::Stopped(by));
        }
        Vec::new()
    }

    fn pause(&mut self, why: String, wait: Duration, is_certain: bool, now: DateTime<Utc>) -> Applied {
        require(self.may_pause(), Refusal::OutOfPlace)?;
        let times = match &self.turn.pauses {
            Some((last, times)) if *last == why => times + 1,
            _ => 1,
        };
        let wait = if is_certain { wait + PAUSE_MARGIN } else { wait * times.min(MOST_PAUSE_GROWTH) };
        self.turn.pauses = Some((why.clone(), times));
        self.turn.starts = 0;
        self.turn.is_quiet = false;
        self.phase = Phase::Paused(Pause { why, since: now, until: now + wait });
        Ok(vec![Effect::VoidCards(Cause::Paused)])
    }

    fn plan_proposed(&mut self, plan: Plan) -> Applied {
        require(self.is_working() && self.turn.needs_worker(), Refusal::OutOfPlace)?;
        self.planning.proposals += 1;
        self.planning.proposed = Some(plan);
        Ok(Vec::new())
    }

    /// An earlier plan stands until another is approved.
    fn plan_answered(&mut self, approver: Option<Person>) -> Applied {
        let plan = self.planning.proposed.take().ok_or(Refusal::OutOfPlace)?;
        if let Some(by) = approver {
            self.planning.approved = Some(ApprovedPlan { plan, by });
        }
        Ok(Vec::new())
    }

    /// The first outcome stands, since a Stop may have come before this one.
    fn work_ended(&mut self, outcome: Outcome) -> Applied {
        require(self.state() == State::Running, Refusal::OutOfPlace)?;
        if self.is_working() {
            self.phase = Phase::Saving(outcome);
        }
        Ok(Vec::new())
    }

    /// An earlier failure is still told.
    fn fail(&mut self, mut failure: Failure) -> Applied {
        require(self.state() == State::Running, Refusal::OutOfPlace)?;
        if let Some(earlier) = self.phase.failure() {
            failure.why = format!("{} {}", earlier.why, failure.why);
        }
        self.phase = Phase::Saving(Outcome::Failed(failure));
        Ok(Vec::new())
    }

    fn check_saving(&self) -> Result<(), Refusal> {
        require(matches!(self.phase, Phase::Saving(_)) && !self.is_pushing(), Refusal::OutOfPlace)
    }

    fn commits_saved(&mut self, span: Option<CommitRange>) -> Applied {
        self.check_saving()?;
        // Commits that the host has rewritten before keep the SHA that people have seen.
        let span = span.map(|span| match self.history.sealed {
            Some(sealed) if sealed.from == span.tip => CommitRange { tip: sealed.tip, ..span },
            _ => span,
        });
        let is_new = span != self.saved();
        self.delivery = Delivery::of(span);
        self.workspace.unsaved = false;
        self.turn.starts = 0;
        Ok(is_new.then_some(Effect::SupersedeReport(Cause::NewCommits)).into_iter().collect())
    }

    fn seal(&mut self, tip: Sha) -> Applied {
        self.check_saving()?;
        let span = self.shippable().ok_or(Refusal::NothingToShip)?;
        self.delivery = Delivery::Open(CommitRange { tip, ..span });
        self.history.sealed = Some(Sealed { from: span.tip, tip });
        self.notes.retain(|note| *note != Note::NotSealed);
        Ok(vec![Effect::SupersedeReport(Cause::NewCommits)])
    }

    /// Only finished work is checked. Any other is ready to conclude.
    fn saving_ended(&mut self) -> Applied {
        self.check_saving()?;
        if self.phase.is_done() {
            self.phase = Phase::Checking;
        }
        Ok(Vec::new())
    }

    fn send_back(&mut self) -> Applied {
        require(matches!(self.phase, Phase::Checking) && self.turn.needs_worker(), Refusal::OutOfPlace)?;
        self.phase = Phase::Working;
        self.turn.repairs += 1;
        Ok(Vec::new())
    }

    fn conclude(&mut self, has_unheard: bool, now: DateTime<Utc>) -> Applied {
        require(self.is_active() && !self.is_pushing(), Refusal::OutOfPlace)?;
        let outcome = self.phase.outcome().cloned().ok_or(Refusal::OutOfPlace)?;
        self.phase = Phase::Ended(outcome);
        self.turn.ended_at = Some(now);
        self.worker.was_stopped |= self.phase.stopped_by().is_some();
        let is_done = self.phase.is_done();
        self.turn.is_quiet &= is_done && !self.is_unshipped() && !self.turn.needs_worker();
        if self.is_reader() || self.turn.is_quiet {
            self.workspace.release();
        }
        if is_done {
            self.return_to_shipped();
        }

        // A message may also come between the worker's last look and its last word.
        let last_asker = self.turn.by.clone().filter(|_| is_done && self.turn.needs_worker());
        let writer = self.turn.follow_up.take().or(last_asker);
        self.turn.follow_up = writer.filter(|_| has_unheard && !self.is_reader());
        if !self.turn.has_follow_up() {
            self.turn.messages_heard();
        }
        Ok(vec![Effect::VoidCards(Cause::Ended)])
    }

    /// A job that has added nothing since it shipped is still a shipped job.
    fn return_to_shipped(&mut self) {
        if let Some(shipped) = &self.history.shipped
            && self.delivery == Delivery::Empty
            && !self.workspace.unsaved
        {
            self.delivery = Delivery::Shipped(shipped.span);
        }
    }

    fn follow_up(&mut self, now: DateTime<Utc>) -> Applied {
        self.check_at_rest()?;
        let by = self.turn.follow_up.take().ok_or(Refusal::OutOfPlace)?;
        let tickets = std::mem::take(&mut self.turn.message_tickets);
        self.queue_turn(by, Purpose::Worker, now);
        self.turn.message_tickets = tickets;
        Ok(Vec::new())
    }
}

/// Shipping and upkeep.
impl Job {
    fn push_began(&mut self, call: i64, tip: Sha) -> Applied {
        self.delivery = Delivery::Pushing { call, span: self.check_push(tip)? };
        Ok(Vec::new())
    }

    fn push_failed(&mut self, failed: i64) -> Vec<Effect> {
        if let Delivery::Pushing { call, span } = self.delivery
            && call == failed
        {
            self.delivery = Delivery::Open(span);
        }
        Vec::new()
    }

    /// Changes nothing if the job has made other commits since, or is making them.
    fn landed(&mut self, branch: String, span: CommitRange, how: Landing) -> Vec<Effect> {
        let is_at_work = self.state() == State::Running && !self.is_pushing();
        if self.saved() != Some(span) || is_at_work {
            return Vec::new();
        }
        self.delivery = Delivery::Shipped(span);
        self.history.shipped = Some(Shipped { branch, span });
        if !self.workspace.holds_work() {
            self.workspace.release();
        }
        if self.is_active() {
            self.reopen();
            // An update that waits in the queue has nothing left to carry over.
            self.turn.replay.iter_mut().for_each(|replay| replay.parts.clear());
        }
        withdraw(Cause::Landed(how))
    }

    fn transcript_removed(&mut self) -> Applied {
        self.check_at_rest()?;
        require(!self.is_unshipped(), Refusal::UnsavedWork)?;
        self.worker.is_forgotten = true;
        Ok(vec![Effect::DropTranscript])
    }

    fn repo_removed(&mut self) -> Applied {
        self.check_at_rest()?;
        self.delivery = Delivery::Removed;
        self.history = History::default();
        self.workspace.release();
        Ok(withdraw(Cause::RepoRemoved))
    }
}

/// Takes back all that offered to ship the job.
fn withdraw(cause: Cause) -> Vec<Effect> {
    vec![Effect::SupersedeReport(cause.clone()), Effect::RetireButtons(cause)]
}
