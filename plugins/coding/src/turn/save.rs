//! Saves a turn's work to the host. It runs in a new sandbox, so that nothing the worker started is writing.

use std::time::Duration;

use bytesize::ByteSize;
use threadwright_worker::sandbox::Limits;

use crate::assignment::{Cut, Runner};
use crate::model::{Event, Failure, Job, Note, Work};
use crate::site::Site;
use crate::store::journal;
use crate::words;

const HOOK_LIMIT: Duration = Duration::from_mins(10);
const LEFTOVERS: &str = "Save files left uncommitted";

impl Runner<'_> {
    pub(super) async fn save(&self) -> Result<(), Cut> {
        let job = self.job().await.map_err(Failure::from)?;
        if let Some(replay) = &job.turn.replay {
            // Half a replay is worth nothing, and the job's own commits are safe with the host.
            let (id, was_with_worker) = (self.id, replay.conflicted);
            let undo = self.core.host.write_surely(move |tx| {
                if was_with_worker {
                    journal::tell(
                        tx,
                        id,
                        "From the host: the update was undone, and the workspace is as before it.",
                    )?;
                }
                Job::change(tx, id, |job| {
                    job.turn.replay = None;
                    (job.workspace.checked_out, job.workspace.unsaved) = (false, false);
                })
            });
            return Ok(undo.await.map(drop).map_err(Failure::from)?);
        }
        if !job.workspace.unsaved {
            return Ok(());
        }
        self.live.phase("Saving the work");
        let mut notes = Vec::new();
        let outcome = match self.save_once(&job, &mut notes, true).await {
            Err(Cut::Stopped) => self.save_once(&job, &mut notes, false).await,
            outcome => outcome,
        };
        outcome.map_err(|cut| match cut {
            Cut::Failed(mut failure) => {
                failure.why =
                    format!("The work could not be saved, and stays in the workspace. {}", failure.why);
                Cut::Failed(failure)
            }
            cut => cut,
        })
    }

    /// With hooks, a Stop cuts this short. Without them nothing does but a shutdown.
    async fn save_once(&self, job: &Job, notes: &mut Vec<Note>, hooks: bool) -> Result<(), Cut> {
        if hooks && (self.live.stop.is_cancelled() || job.phase().stopped_by().is_some()) {
            return Err(Cut::Stopped);
        }
        // Work that passed the disk limit must still get out.
        let mut limits = Limits::default();
        limits.disk = ByteSize(0);
        let spec = self.describe(job, &self.core.workspace_folder(job)).await?.limits(limits);
        let site = Site::start(self.core, job, spec).await?;
        let steps = Box::pin(self.commit_and_take(&site, job, notes, hooks));
        let outcome = match hooks {
            true => self.unless_cut(steps).await,
            false => tokio::select! {
                outcome = steps => outcome.map_err(Cut::Failed),
                () = self.core.host.stopping() => Err(Cut::ShuttingDown),
            },
        };
        site.sandbox.stop().await;
        outcome
    }

    async fn commit_and_take(
        &self,
        site: &Site,
        job: &Job,
        notes: &mut Vec<Note>,
        hooks: bool,
    ) -> Result<(), Failure> {
        if site.reattach(job).await? {
            notes.push(Note::GitRestored);
        }
        self.core.extensions.collect(job, &site.sandbox).await;
        let said = site.git(job, "gather", &[]).await?;
        notes.extend(said.lines().filter_map(|word| serde_json::from_value::<Note>(word.into()).ok()));
        if said.lines().any(|word| word == "staged") {
            let message = self.message_for(job, notes);
            // Stored first, or a crash after the commit would leave it unflagged.
            self.keep_notes(notes.clone()).await?;
            if !(hooks && self.commit_with_hooks(site, job, &message).await?) {
                notes.push(if hooks { Note::HooksFailed } else { Note::HooksSkipped });
                if site.git(job, "stage", &[]).await?.lines().any(|word| word == "staged") {
                    site.git(job, "commit_without_hooks", &[&message]).await?;
                }
            }
        }
        let (saved, has_strays) = site.take_out(job).await?;
        notes.extend(has_strays.then_some(Note::Strays));
        self.keep_notes(notes.clone()).await?;
        let id = self.id;
        let core = self.core.clone();
        let store = self.core.host.write_surely(move |tx| {
            let mut job = Job::load(tx, id)?;
            job.workspace.has_strays = has_strays;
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
    async fn commit_with_hooks(&self, site: &Site, job: &Job, message: &str) -> Result<bool, Failure> {
        let attempts = async {
            if site.try_git(job, "commit", &[message]).await?.success() {
                return Ok(true);
            }
            if let Err(failure) = site.start_services().await {
                tracing::warn!("hooks run without their services: {}", failure.why);
            }
            let is_staged = site.git(job, "stage", &[]).await?.lines().any(|word| word == "staged");
            Ok(!is_staged || site.try_git(job, "commit", &[message]).await?.success())
        };
        tokio::select! {
            committed = attempts => committed,
            () = self.live.after_working(HOOK_LIMIT) => site.attach(job).await.map(|_| false),
        }
    }
}
