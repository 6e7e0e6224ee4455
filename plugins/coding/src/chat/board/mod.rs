//! Keeps up all that shows how jobs stand: pinned boards, the message that each thread starts from, and the presence.

pub(super) mod view;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Text, Tier, Tx};

use crate::context::{Core, access};
use crate::model::Job;
use crate::ship::standing::{Group, Standing};
use crate::store::boards::Board;

/// Changes come in bursts.
const GATHER_CHANGES: Duration = Duration::from_millis(500);
/// Some needs pass with time.
const LONGEST_NAP: Duration = Duration::from_hours(1);
/// At a start, jobs that ended before this are taken to be shown as they are.
const RECENT: TimeDelta = TimeDelta::days(2);
const ROLES_LAST: Duration = Duration::from_mins(5);
const MOST_PINNED_ROWS: usize = 12;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let about = "Keep a pinned board of the open jobs in this channel";
    let board = Command::new("job_board", about, Tier::Owner, core.with(pin));
    vec![board.arg(Arg::flag("off", "Stop keeping it")).private().repeatable()]
}

/// The open jobs and then the latest others, each newest first.
pub(super) async fn standings(core: &Core, repo: Option<String>) -> Result<Vec<Standing>> {
    let cards = core.host.open_cards().await?;
    let reader = core.clone();
    let read = core.host.read(move |sql| {
        let jobs = Job::listed(sql, repo.as_deref())?;
        jobs.into_iter().map(|job| Standing::of(&reader, sql, job, &cards)).collect()
    });
    read.await
}

async fn pin(core: Core, call: Call) -> Result<Reply> {
    let board = Board { call: call.id(), caller: call.caller().clone() };
    let is_off = call.args().flag("off");
    if !is_off && core.host.is_on_a_stream(&board.caller.place).await? {
        return Err(Error::user("A terminal cannot keep a message up to date. `job_list` shows the same."));
    }
    let change = move |tx: &Tx<'_>| {
        let place = &board.caller.place;
        if let Some(old) = Board::remove(tx, place)? {
            let note = Text::prose("This board is no longer kept up. `job_board` makes a new one.");
            tx.progress(place, &old.key(), Message::new(note).title("Jobs").pinned())?;
        }
        if !is_off {
            board.add(tx)?;
            core.queue.note_change();
        }
        let said = if is_off {
            "This channel keeps no board now."
        } else {
            "This channel keeps a pinned board now."
        };
        Ok(Reply::new(Message::new(said).data(json!({ "board": !is_off }))))
    };
    call.commit(change).await
}

pub(super) async fn keep_up(core: Core) -> Result<()> {
    let mut jobs_changed = core.queue.watch_changes();
    let mut cards_changed = core.host.watch_cards();
    let mut shown = HashMap::new();
    let mut roles_due = Instant::now();
    loop {
        if roles_due <= Instant::now() {
            refresh_roles(&core).await?;
            roles_due = Instant::now() + ROLES_LAST;
        }
        // A change is noted from inside a transaction, and an empty write waits until that is committed.
        core.host.write_retrying(|_| Ok(())).await?;
        let all = standings(&core, None).await?;
        core.host.set_presence(view::counts(&all));
        shown = show(&core, all, shown).await?;
        tokio::select! {
            _ = jobs_changed.changed() => {}
            _ = cards_changed.changed() => {}
            () = tokio::time::sleep(LONGEST_NAP) => {}
        }
        tokio::time::sleep(GATHER_CHANGES).await;
        jobs_changed.mark_unchanged();
        cards_changed.mark_unchanged();
    }
}

/// A board shows what its maker may see, so it must learn of roles that they lose.
async fn refresh_roles(core: &Core) -> Result<()> {
    for board in core.host.read(Board::all).await? {
        if let Ok(caller) = core.host.refreshed(&board.caller).await
            && caller != board.caller
        {
            core.host.write(move |tx| Board { caller, ..board }.update(tx)).await?;
        }
    }
    Ok(())
}

/// `shown` has the message that each job's thread was last given. Returns the same for next time.
async fn show(
    core: &Core,
    all: Vec<Standing>,
    shown: HashMap<i64, Message>,
) -> Result<HashMap<i64, Message>> {
    let viewer = core.clone();
    let write = move |tx: &Tx<'_>| {
        let mut now = HashMap::new();
        for standing in &all {
            let job = &standing.job;
            let is_old = standing.group() > Group::Working
                && job.turn.ended_at.is_some_and(|at| Utc::now() - at > RECENT);
            let is_unseen = job.turn.is_quiet || (is_old && !shown.contains_key(&job.id));
            let Some(thread) = job.own_thread().filter(|_| !is_unseen) else { continue };
            let opening = view::opening(&viewer, standing);
            if shown.get(&job.id) != Some(&opening) {
                tx.restate(thread, standing.group().name(), opening.clone())?;
            }
            now.insert(job.id, opening);
        }
        for board in Board::all(tx)? {
            tx.progress(&board.caller.place, &board.key(), pinned_board(&viewer, &board, &all))?;
        }
        Ok(now)
    };
    core.host.write(write).await
}

/// Everyone in the channel reads it, so it leaves out what was asked for in private.
fn pinned_board(core: &Core, board: &Board, all: &[Standing]) -> Message {
    let caller = &board.caller;
    let may_show = |job: &Job| {
        // An assignment's origin is its channel, whichever thread it was asked for in.
        let was_asked_here = job.terms().is_none() && job.thread.origin.as_ref() == Some(&caller.place);
        let is_for_here = !job.thread.is_private || was_asked_here;
        is_for_here && !job.turn.is_quiet && access::may_see_listed(core, caller, "job_list", &job.repo)
    };
    let mut open: Vec<_> =
        all.iter().filter(|it| it.group() <= Group::Working && may_show(&it.job)).collect();
    open.sort_by_key(|standing| standing.group());
    let more = open.len().saturating_sub(MOST_PINNED_ROWS);
    open.truncate(MOST_PINNED_ROWS);
    let mut message = view::message(core, &open);
    if more > 0 {
        message.text = message.text.line().then(Text::prose(&format!("`job_list` shows {more} more.")));
    }
    message.pinned()
}
