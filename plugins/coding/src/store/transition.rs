//! Applies an event to a stored job, together with all that follows from it.

use std::mem::discriminant;

use chrono::Utc;
use threadwright_host::{Result, Tx};

use super::{journal, reports};
use crate::live::Queue;
use crate::model::{Effect, Event, Job};

/// A refusal is an error for the person who asked. The queue hears of the change once it is committed.
pub(crate) fn apply(queue: &Queue, tx: &Tx<'_>, job: &mut Job, event: Event) -> Result<()> {
    let standing = |job: &Job| (discriminant(job.phase()), job.is_pushing());
    let before = standing(job);
    let effects = job.apply(event, Utc::now()).map_err(|refusal| job.explain(refusal))?;
    for effect in effects {
        carry_out(queue, tx, job, effect)?;
    }
    job.save(tx)?;
    queue.note_change();
    if standing(job) != before {
        queue.wake();
    }
    Ok(())
}

fn carry_out(queue: &Queue, tx: &Tx<'_>, job: &Job, effect: Effect) -> Result<()> {
    match effect {
        Effect::Interrupt(by) => {
            if let Some(live) = queue.live(job.id) {
                live.stop_for(by);
            }
            Ok(())
        }
        Effect::VoidCards(cause) => {
            tx.void_cards(&job.cards_tag(), &cause.sentence())?;
            tx.void_cards(&job.questions_tag(), &cause.sentence())
        }
        Effect::AnswerQuestions(by) => tx.answer_in_words(&job.questions_tag(), &by),
        Effect::RetireButtons(cause) => tx.retire(&job.buttons_tag(), &cause.sentence()),
        Effect::SupersedeReport(cause) => reports::supersede(tx, job.id, &cause.sentence()),
        Effect::DropCheckResults => delete(tx, "check_runs", job),
        Effect::DropPrompt => delete(tx, "job_prompts", job),
        Effect::DropTranscript => {
            // Calls are numbered by the transcript, so their keys start again.
            tx.forget_cards(&job.cards_tag())?;
            tx.forget_cards(&job.questions_tag())?;
            journal::TABLES.iter().try_for_each(|table| delete(tx, table, job))
        }
    }
}

fn delete(tx: &Tx<'_>, table: &'static str, job: &Job) -> Result<()> {
    tx.execute(&format!("DELETE FROM {table} WHERE job = ?"), [job.id])?;
    Ok(())
}
