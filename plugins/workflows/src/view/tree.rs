//! The live tree of phases and agents. However many there are, it fits a phone's screen.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use threadwright_host::rusqlite::Connection;
use threadwright_host::{Button, ButtonStyle, Message, Result, Text, Tone, Tx};
use threadwright_jobs::ErrandState;

use super::used;
use super::words::{count, cut, line};
use crate::core::Core;
use crate::run::{End, Run, State, Step};

const MOST_PHASES: usize = 6;
const MOST_AGENTS: usize = 12;
const NEXT_IN_LINE: usize = 2;
const WIDTH: usize = 36;
const LOG_LINES: u32 = 3;

/// Of the errands that have not ended.
pub(crate) type States = HashMap<i64, ErrandState>;

/// Where an agent stands, in the order in which it deserves a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    Asking,
    Working,
    Failed,
    Blocked,
    Pushback,
    Skipped,
    Queued,
    Stopped,
    Done,
}

impl Mark {
    pub fn of(step: &Step, run: &Run, states: &States) -> Self {
        match (&step.end, step.errand.and_then(|errand| states.get(&errand))) {
            (Some(End::Done), _) => match step.objection.as_deref() {
                None => Self::Done,
                Some("blocked") => Self::Blocked,
                Some(_) => Self::Pushback,
            },
            (Some(End::Failed(_)), _) => Self::Failed,
            (Some(End::Skipped), _) => Self::Skipped,
            _ if run.is_settled => Self::Stopped,
            (None, Some(ErrandState::Waiting)) => Self::Asking,
            (None, Some(ErrandState::Working)) => Self::Working,
            (None, _) => Self::Queued,
        }
    }

    fn sign(self) -> char {
        match self {
            Self::Asking => '?',
            Self::Working => '▸',
            Self::Failed => '✗',
            Self::Blocked | Self::Pushback => '!',
            Self::Skipped => '–',
            Self::Queued | Self::Stopped => '·',
            Self::Done => '✓',
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Asking => "asking",
            Self::Working => "working",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::Pushback => "met pushback",
            Self::Skipped => "skipped",
            Self::Queued => "queued",
            Self::Stopped => "unfinished",
            Self::Done => "done",
        }
    }
}

pub(crate) async fn states(core: &Core, run: i64) -> Result<States> {
    let errands = core.errands.get()?;
    let mut states = States::new();
    let steps = core.host.read(move |sql| Step::agents(sql, run)).await?;
    for errand in steps.iter().filter(|step| step.end.is_none()).filter_map(|step| step.errand) {
        states.insert(errand, errands.state(errand).await?);
    }
    Ok(states)
}

/// Such as "5 agents: 3 done, 2 working", and the counts for scripts.
pub(crate) fn tally(marks: &[Mark]) -> (String, Value) {
    let kinds: BTreeSet<_> = marks.iter().collect();
    let counts: Vec<_> = kinds
        .into_iter()
        .rev()
        .map(|kind| (kind.word(), marks.iter().filter(|it| *it == kind).count()))
        .collect();
    let words = match counts[..] {
        [] => "No agents".to_owned(),
        [(word, number)] => format!("{} {word}", count(number, "agent")),
        _ => {
            let parts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
            format!("{}: {}", count(marks.len(), "agent"), parts.join(", "))
        }
    };
    (words, counts.into_iter().collect())
}

fn draw(agents: &[(&Step, Mark)]) -> String {
    let mut phases: Vec<(&str, Vec<(&Step, Mark)>)> = Vec::new();
    for &(step, mark) in agents {
        match phases.iter_mut().find(|(title, _)| *title == step.phase) {
            Some((_, members)) => members.push((step, mark)),
            None => phases.push((&step.phase, vec![(step, mark)])),
        }
    }
    let urgency = |members: &[(&Step, Mark)]| members.iter().map(|(_, mark)| *mark).min();
    let hidden = phases.len().saturating_sub(MOST_PHASES);
    for _ in 0..hidden {
        let dullest = phases.iter().enumerate().rev().max_by_key(|(_, (_, members))| urgency(members));
        phases.remove(dullest.map_or(0, |(index, _)| index));
    }
    let mut shown: Vec<_> = phases.iter().flat_map(|(_, members)| members).collect();
    shown.sort_by_key(|(_, mark)| *mark);
    if agents.len() > MOST_AGENTS {
        // A long list of those that are done or yet to start tells nobody anything.
        let eventful = shown.iter().filter(|(_, mark)| *mark < Mark::Queued).count();
        shown.truncate(MOST_AGENTS.min(eventful + NEXT_IN_LINE));
        shown.retain(|(_, mark)| *mark != Mark::Done);
    }

    let mut lines = Vec::new();
    for (title, members) in &phases {
        let ended = members.iter().filter(|(step, _)| step.end.is_some()).count();
        let title = if title.is_empty() { "Agents" } else { title };
        lines.push(format!("{} {ended}/{}", cut(title, WIDTH - 10), members.len()));
        let (listed, rest): (Vec<_>, Vec<_>) =
            members.iter().partition(|(step, _)| shown.iter().any(|(other, _)| other.key == step.key));
        for &(step, mark) in listed {
            let note = if matches!(mark, Mark::Asking | Mark::Blocked | Mark::Pushback | Mark::Skipped) {
                format!(" ({})", mark.word())
            } else {
                String::new()
            };
            let start = format!(" {} {} {}", mark.sign(), step.number.unwrap_or_default(), step.label);
            lines.push(cut(&start, WIDTH - 1 - note.len()) + &note);
        }
        let unfinished = rest.iter().filter(|(_, mark)| *mark != Mark::Done).count();
        lines.extend((unfinished > 0).then(|| format!("   and {unfinished} more")));
    }
    lines.extend((hidden > 0).then(|| format!("and {}", count(hidden, "other phase"))));
    lines.join("\n")
}

pub(crate) fn message(core: &Core, sql: &Connection, run: &Run, states: &States) -> Result<Message> {
    let steps = Step::agents(sql, run.id)?;
    let marks: Vec<_> = steps.iter().map(|step| Mark::of(step, run, states)).collect();
    let ((agents, counts), (used, usage)) = (tally(&marks), used(core, sql, run)?.unzip());
    let (first, rest) = run.standing().split_at(1);
    let mut text = Text::new().person(&run.caller.person).plain(format!(": {}", run.subject));
    text = text.line().strong(first.to_uppercase() + rest);
    match (&run.state, &run.wait) {
        (State::Paused(by) | State::Stopped(by), _) if run.is_settled => text = text.plain(" by ").person(by),
        (_, Some(wait)) => text = text.plain(" for a provider, until ").time(wait.until),
        _ => {}
    }
    text = text.plain(used.map(|used| format!(" · {used}")).unwrap_or_default()).line().plain(agents);
    if !steps.is_empty() {
        text = text.block("", draw(&steps.iter().zip(marks.iter().copied()).collect::<Vec<_>>()));
    }
    let log: Vec<_> = run.log(sql, LOG_LINES)?.iter().map(|text| line(text, 100)).collect();
    if !log.is_empty() {
        text = text.quote(log.join("\n"));
    }
    let tone = match run.state {
        State::Running if run.wait.is_some() || marks.contains(&Mark::Asking) => Tone::Attention,
        State::Running => Tone::Working,
        State::Done(_) if steps.iter().any(Step::fell_short) => Tone::Attention,
        State::Done(_) => Tone::Good,
        State::Failed(_) => Tone::Bad,
        _ => Tone::Neutral,
    };
    let state = if run.has_ended() { "ended" } else { run.state_name() };
    let data =
        json!({ "run": run.id, "workflow": run.name, "state": state, "agents": counts, "usage": usage });
    let message = Message::new(text).title(format!("Run {} · {}", run.id, run.name)).tone(tone).data(data);
    Ok(buttons(run).into_iter().fold(message, Message::button))
}

fn buttons(run: &Run) -> Vec<Button> {
    let button = |label, command| Button::command(label, command, json!({ "run": run.id }));
    let stop = button("Stop", "workflow_stop").style(ButtonStyle::Stop);
    match run.state {
        State::Running if run.wait.is_some() => {
            vec![button("Try now", "workflow_resume"), button("Pause", "workflow_pause"), stop]
        }
        State::Running => vec![button("Pause", "workflow_pause"), stop],
        State::Paused(_) => vec![button("Resume", "workflow_resume").style(ButtonStyle::Go), stop],
        _ => Vec::new(),
    }
}

/// A run that goes on after its result gets a new tree, below that.
pub(crate) fn show(core: &Core, tx: &Tx<'_>, run: &Run, states: &States) -> Result<()> {
    tx.progress(&run.thread, &format!("run:{}:{}", run.id, run.endings), message(core, tx, run, states)?)
}

pub(crate) fn waiting_notice(run: &Run) -> Message {
    let why = run.wait.as_ref().map(|wait| wait.why.as_str()).unwrap_or_default();
    let text = Text::prose(&format!("Run {} is paused, and will go on by itself. {why}", run.id));
    Message::new(text).tone(Tone::Attention).data(json!({ "run": run.id, "waiting": true }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_agents_and_phases_fits_a_phone_and_one_that_asks_is_always_shown() {
        for (agents, phases) in [(1, 1), (13, 1), (50, 3), (200, 7), (2_000, 500)] {
            let step = |n: i64| Step {
                key: n.to_string(),
                number: Some(n),
                label: "x".repeat(60),
                phase: format!("{:-<60}", n % phases),
                ..Step::default()
            };
            let steps: Vec<_> = (1..=agents).map(step).collect();
            let mark = |step: &Step| match step.number.unwrap() {
                n if n == agents => Mark::Asking,
                n => [Mark::Failed, Mark::Done, Mark::Queued, Mark::Working][n as usize % 4],
            };
            let tree = draw(&steps.iter().map(|step| (step, mark(step))).collect::<Vec<_>>());
            assert!(tree.lines().count() <= 25 && tree.contains(&format!(" ? {agents} ")), "{tree}");
            assert!(tree.lines().all(|line| line.chars().count() <= WIDTH + 1), "{tree}");
        }
    }
}
