//! Throws random commands, runner's steps and crashes at a job, and checks what must stay true after each.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 400;
const EVENTS: u32 = 150;

struct Trial {
    job: Job,
    random: Rng,
    /// Numbers commits, calls and tickets.
    clock: u32,
    /// Tickets whose plugins have not heard back yet.
    waiting: BTreeSet<String>,
}

fn stored(job: &Job) -> String {
    serde_json::to_string(job).unwrap()
}

fn outline(job: &Job) -> impl PartialEq + std::fmt::Debug {
    (job.standing(), job.delivery(), job.turn.number, job.requesters.len(), job.workspace.generation)
}

impl Trial {
    /// Anything at all, whether or not it fits.
    fn any_event(&mut self) -> Event {
        let ticket = self.clock.to_string();
        let saved = self.job.saved().unwrap_or(span(0));
        let call = self.random.i64(1..3);
        let events = [
            ask(Request::Begin(Purpose::Worker), Some(&ticket)),
            ask(Request::Resume, Some(&ticket)),
            ask(Request::Update, Some(&ticket)),
            ask(Request::Check, Some(&ticket)),
            ask(Request::Message, Some(&ticket)),
            Event::Retry,
            Event::Stop(person("2")),
            Event::Discard {
                by: person("2"),
                turn: self.job.turn.number.saturating_sub(self.random.u32(..2)),
            },
            Event::Start,
            pause(),
            Event::WorkEnded(failed()),
            Event::Fail(Failure::new("It was not saved.")),
            Event::SendBack,
            Event::PushBegan { call, tip: saved.tip },
            Event::PushBegan { call, tip: sha(0) },
            Event::PushFailed { call },
            landed(saved),
            landed(span(0)),
            if self.random.u8(..10) == 0 { Event::RepoRemoved } else { Event::TranscriptRemoved },
        ];
        self.random.choice(events).unwrap()
    }

    /// What a runner or a push would do next.
    fn due_event(&mut self) -> Option<Event> {
        if let Delivery::Pushing { call, span } = self.job.delivery() {
            return Some(if self.random.bool() { landed(span) } else { Event::PushFailed { call } });
        }
        let conclude = Event::Conclude { has_unheard: self.random.u8(..4) == 0 };
        Some(match self.job.phase() {
            Phase::Queued | Phase::Paused(_) => Event::Start,
            Phase::Working => {
                self.job.workspace.unsaved = !self.job.is_reader();
                self.job.workspace.checked_out = true;
                Event::WorkEnded(Outcome::Done)
            }
            Phase::Saving(_) if self.job.workspace.unsaved && self.random.u8(..5) > 0 => {
                Event::CommitsSaved(self.random.bool().then(|| span(self.clock)))
            }
            Phase::Saving(Outcome::Done) if self.job.workspace.unsaved => {
                Event::Fail(Failure::new("No room."))
            }
            Phase::Saving(Outcome::Done) => Event::SavingEnded,
            Phase::Saving(_) | Phase::Checking => conclude,
            Phase::Ended(_) => return None,
        })
    }

    /// Says whether the job took the event.
    fn apply(&mut self, event: Event) -> bool {
        self.clock += 1;
        let before = self.job.clone();
        let Ok(effects) = self.job.apply(event.clone(), DateTime::UNIX_EPOCH) else {
            assert_eq!(outline(&self.job), outline(&before), "a refused {event:?} changed the job");
            return false;
        };
        check(&before, &event, &effects, &self.job);
        match event {
            Event::Ask { ticket, .. } => self.waiting.extend(ticket),
            Event::Conclude { .. } => {
                for ticket in &self.job.turn.tickets {
                    assert!(self.waiting.remove(ticket), "ticket {ticket} was answered twice");
                }
                assert!(!self.job.turn.has_follow_up() || self.apply(Event::FollowUp));
            }
            _ => {}
        }
        true
    }
}

fn check(before: &Job, event: &Event, effects: &[Effect], after: &Job) {
    let context = format_args!("{event:?}\nbefore: {before:?}\nafter: {after:?}");
    let is_let_go = matches!(event, Event::Discard { .. } | Event::RepoRemoved);
    let is_saving = matches!(event, Event::CommitsSaved(_));
    if before.workspace.unsaved && !is_let_go && !is_saving {
        assert!(
            after.workspace.unsaved && after.workspace.checked_out,
            "unsaved work was dropped: {context}"
        );
    }
    if before.shippable().is_some() && after.shippable() != before.shippable() {
        let is_landing = matches!(event, Event::Landed { span, .. } if Some(*span) == before.shippable());
        assert!(is_let_go || is_saving || is_landing, "commits were dropped: {context}");
        let is_superseded = effects.iter().any(|effect| matches!(effect, Effect::SupersedeReport(_)));
        assert!(is_superseded, "a report outlives its commits: {context}");
    }
    if before.is_pushing() && after.delivery() != before.delivery() {
        assert!(
            matches!(event, Event::Landed { .. } | Event::PushFailed { .. }),
            "a push was cut: {context}"
        );
    }
    assert!(!(after.is_pushing() && after.is_working()), "it works during a push: {context}");
    assert!(!after.is_active() || after.delivery().is_open(), "a closed job runs: {context}");
    assert!(!before.is_removed() || after.is_removed(), "a removed job came back: {context}");
    assert!(!(after.is_active() && after.worker.is_forgotten), "call keys start again: {context}");
    if before.phase().stopped_by().is_some() && after.turn.number == before.turn.number {
        assert!(after.phase().outcome().is_some() && !after.phase().is_done(), "a Stop was lost: {context}");
    }
}

#[test]
fn no_order_of_events_loses_work_or_leaves_a_job_stuck() {
    let mut standings = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let owner = random.choice([Owner::People, Owner::People, caller(true), caller(false)]).unwrap();
        let mut trial = Trial { job: new_job(owner), random, clock: 0, waiting: BTreeSet::new() };
        assert!(trial.apply(ask(Request::Begin(Purpose::Worker), None)));
        for _ in 0..EVENTS {
            match trial.random.u8(..10) {
                // A crash leaves only what was stored.
                0 => trial.job = serde_json::from_str(&stored(&trial.job)).unwrap(),
                1..5 if let Some(event) = trial.due_event() => {
                    assert!(trial.apply(event.clone()), "seed {seed}: {event:?} was refused");
                }
                _ => {
                    let event = trial.any_event();
                    trial.apply(event);
                }
            }
            standings.insert(trial.job.standing());
        }
        for _ in 0..EVENTS {
            let Some(event) = trial.due_event() else { break };
            assert!(trial.apply(event), "seed {seed}");
        }
        assert_eq!(trial.job.check_at_rest(), Ok(()), "seed {seed}");
        assert_eq!(trial.waiting, BTreeSet::new(), "seed {seed}: tickets were never answered");
    }
    let rare = ["paused", "shipped", "shipped, then failed", "discarded", "repository removed"];
    assert!(rare.iter().all(|standing| standings.contains(standing)), "{standings:?}");
}
