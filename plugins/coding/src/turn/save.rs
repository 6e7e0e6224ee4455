//! Saves a turn's work to the host. It runs in a new sandbox, so that nothing the worker started is writing.

use std::time::Duration;

use bytesize::ByteSize;
use threadwright_worker::sandbox::{Ended, OwnFiles};

use super::by_hand::written_by_hand;
use crate::assignment::{Interrupt, Runner};
use crate::model::{CommitRange, Event, Failure, Job, LeftBehind, Note, Work};
use crate::store::journal;
use crate::words;
use crate::workspace::Checkout;

const HOOK_LIMIT: Duration = Duration::from_mins(10);
const LEFTOVERS: &str = "Save files left uncommitted";

/// Whether the host's commit runs the repository's hooks.
#[derive(Clone, Copy, PartialEq)]
enum Hooks {
    Run,
    /// With the note that says why not.
    Skip(Note),
}

impl Runner<'_> {
    pub(super) async fn save(&self) -> Result<(), Interrupt> {
        let job = self.job().await.map_err(Failure::from)?;
        if let Some(replay) = &job.turn.replay {
            // Half a replay is worth nothing, and the job's own commits are safe with the host.
            let id = self.id;
            let was_with_worker = replay.conflicted;
            let undo = self.core.host.write_retrying(move |tx| {
                if was_with_worker {
                    journal::tell(
                        tx,
                        id,
                        "From the host: the update was undone, and the workspace is as before it.",
                    )?;
                }
                Job::change(tx, id, |job| {
                    job.turn.replay = None;
                    job.workspace.checked_out = false;
                    job.workspace.unsaved = false;
                })
            });
            return Ok(undo.await.map(drop).map_err(Failure::from)?);
        }
        if !job.workspace.unsaved {
            return Ok(());
        }
        self.live.phase("Saving the work");
        let mut notes = Vec::new();
        let outcome = match self.save_once(&job, &mut notes, Hooks::Run).await {
            Ok(Some(why)) => self.save_once(&job, &mut notes, Hooks::Skip(why)).await,
            outcome => outcome,
        };
        outcome.map(drop).map_err(|cut| match cut {
            Interrupt::Failed(mut failure) => {
                failure.why =
                    format!("The work could not be saved, and stays in the workspace. {}", failure.why);
                Interrupt::Failed(failure)
            }
            cut => cut,
        })
    }

    /// With hooks, a Stop or a limit cuts this short, and the note for a second try without them is returned.
    async fn save_once(
        &self,
        job: &Job,
        notes: &mut Vec<Note>,
        hooks: Hooks,
    ) -> Result<Option<Note>, Interrupt> {
        let is_stopped = self.live.stop.is_cancelled() || job.phase().stopped_by().is_some();
        if hooks == Hooks::Run && is_stopped {
            return Ok(Some(Note::HooksSkipped));
        }
        // Work that passed the disk limit must still get out.
        let mut limits = self.core.crew().map_err(Failure::from)?.sandboxes().limits();
        limits.disk = ByteSize(0);
        let spec = self.describe(job, &self.core.workspace_folder(job)).await?.limits(limits);
        let checkout = Checkout::start(self.core, job, spec).await?;
        let steps = Box::pin(self.commit_and_take(&checkout, job, notes, hooks));
        let outcome = match hooks {
            Hooks::Run => self.unless_cut(steps).await,
            Hooks::Skip(_) => tokio::select! {
                outcome = steps => outcome.map_err(Interrupt::Failed),
                () = self.core.host.stopping() => Err(Interrupt::ShuttingDown),
            },
        };
        checkout.sandbox.stop().await;
        let passed_limit = matches!(checkout.sandbox.ended().await, Ended::Limit(_));
        match outcome {
            Err(Interrupt::Stopped) => Ok(Some(Note::HooksSkipped)),
            Err(Interrupt::Failed(_)) if passed_limit && hooks == Hooks::Run => {
                Ok(Some(Note::HooksPassedLimit))
            }
            outcome => outcome.map(|()| None),
        }
    }

    async fn commit_and_take(
        &self,
        checkout: &Checkout,
        job: &Job,
        notes: &mut Vec<Note>,
        hooks: Hooks,
    ) -> Result<(), Failure> {
        let was_untouched = self.is_untouched(job).await;
        if !was_untouched && checkout.reattach(job).await? {
            notes.push(Note::GitRestored);
        }
        self.core.extensions.collect(job, &checkout.sandbox).await;
        if was_untouched && self.is_untouched(job).await {
            return self.store_saved(None, false, LeftBehind::default()).await;
        }
        let steps = checkout.steps(job);
        let gathered = steps.gather().await?;
        notes.extend(gathered.notes);
        if gathered.is_staged {
            let message = self.message_for(job, notes);
            // Stored first, or a crash after the commit would leave it unflagged.
            self.keep_notes(notes.clone()).await?;
            let without_hooks = match hooks {
                Hooks::Run => {
                    (!self.commit_with_hooks(checkout, job, &message).await?).then_some(Note::HooksFailed)
                }
                Hooks::Skip(why) => Some(why),
            };
            notes.extend(without_hooks);
            if without_hooks.is_some() && steps.stage().await? {
                steps.commit_without_hooks(&message).await?;
            }
        }
        let id = self.id;
        let transcript = self.core.host.read(move |sql| journal::transcript(sql, id)).await?;
        let written = written_by_hand(&job.work, &transcript, checkout.sandbox.workspace_path());
        let ((saved, has_strays), mut left_behind) =
            tokio::try_join!(checkout.take_out(job), steps.left_behind(&written))?;
        left_behind.paths.iter_mut().for_each(|left| left.path = self.core.redact(&left.path));
        notes.extend(has_strays.then_some(Note::Strays));
        self.keep_notes(notes.clone()).await?;
        self.store_saved(saved, has_strays, left_behind).await
    }

    /// Whether the workspace is just as this turn got it. Git would have to read all of it to tell.
    async fn is_untouched(&self, job: &Job) -> bool {
        let Some(before) = self.live.untouched.get().filter(|_| job.saved().is_none()) else { return false };
        OwnFiles::of(&self.core.workspace_folder(job)).await.as_ref() == Some(before)
    }

    async fn store_saved(
        &self,
        saved: Option<CommitRange>,
        has_strays: bool,
        left_behind: LeftBehind,
    ) -> Result<(), Failure> {
        let id = self.id;
        let core = self.core.clone();
        let store = self.core.host.write_retrying(move |tx| {
            let mut job = Job::load(tx, id)?;
            job.workspace.has_strays = has_strays || !left_behind.is_empty();
            job.workspace.left_behind = left_behind;
            job.notes.retain(|note| if *note == Note::Strays { has_strays } else { saved.is_some() });
            core.apply(tx, &mut job, Event::CommitsSaved(saved))
        });
        Ok(store.await?)
    }

    pub(super) async fn keep_notes(&self, notes: Vec<Note>) -> Result<(), Failure> {
        if !notes.is_empty() {
            self.change(move |job| {
                for note in notes {
                    if !job.notes.contains(&note) {
                        job.notes.push(note);
                    }
                }
            })
            .await?;
        }
        Ok(())
    }

    /// What a command changed is its work, not something left over.
    fn message_for(&self, job: &Job, notes: &mut Vec<Note>) -> String {
        let was_squashed = notes.contains(&Note::BaseRewritten) || notes.contains(&Note::PrivateFiles);
        match &job.work {
            Work::Command { command, message } if job.phase().is_done() && !job.turn.needs_worker() => {
                let usual = || format!("Run {}", words::first_line(&self.core.redact(command), 66));
                message.clone().unwrap_or_else(usual)
            }
            _ if was_squashed => job.summary(|text| self.core.redact(text)),
            _ => {
                notes.push(Note::Leftovers);
                LEFTOVERS.to_owned()
            }
        }
    }

    /// Tried twice, since a hook that formats files fails the first time.
    async fn commit_with_hooks(
        &self,
        checkout: &Checkout,
        job: &Job,
        message: &str,
    ) -> Result<bool, Failure> {
        let steps = checkout.steps(job);
        let attempts = async {
            if steps.commit(message).await? {
                return Ok(true);
            }
            if let Err(failure) = checkout.start_services().await {
                tracing::warn!("hooks run without their services: {}", failure.why);
            }
            Ok(!steps.stage().await? || steps.commit(message).await?)
        };
        tokio::select! {
            committed = attempts => committed,
            () = self.live.after_working(HOOK_LIMIT) => checkout.attach(job).await.map(|_| false),
        }
    }
}
