//! One look at a forge, and what of it the thread has not heard.

use chrono::{TimeDelta, Utc};
use serde_json::json;
use threadwright_forge::{Ci, CiState, Project, Pull, PullState, Result, Review};
use threadwright_host::{Button, ButtonStyle, Message, Text, Tone};

use super::PullLink;
use super::follow::Follow;
use crate::context::Core;
use crate::model::Job;
use crate::words;

/// A commit that no CI has noticed by then has none.
const CI_APPEARS_WITHIN: TimeDelta = TimeDelta::minutes(15);
const MOST_LISTED: usize = 8;

#[derive(Clone, Default)]
pub(super) struct News {
    pub messages: Vec<Message>,
    pub opened: Option<PullLink>,
    pub is_pull_closed: bool,
    pub is_over: bool,
}

/// After an error, `follow` and `news` still agree on what was found before it.
pub(super) async fn gather(
    core: &Core,
    project: &Project,
    job: &Job,
    follow: &mut Follow,
    news: &mut News,
) -> Result<()> {
    if let Some(announcement) = &follow.postponed {
        let pull = announcement.make(core, project).await?;
        let text = pull.show().plain(" has the push now.");
        news.messages.push(Message::new(text).data(json!({ "job": job.id, "pull_request": pull })));
        follow.postponed = None;
        follow.number = Some(pull.number);
        news.opened = Some(pull);
    }
    let Some(number) = follow.number else {
        let sha = follow.sha.to_string();
        let is_late = follow.quiet_for() > CI_APPEARS_WITHIN;
        let ci = project.ci(&sha).await?;
        news.messages.extend(of_ci(core, job, follow, &ci, &sha));
        // One that has passed is watched a little longer, since a second CI may be slower to start.
        news.is_over = !ci.is_running() && is_late;
        return Ok(());
    };
    let pull = project.pull(number).await?;
    if pull.state != PullState::Open {
        news.messages.push(of_ending(job, &pull));
        news.is_pull_closed = true;
        news.is_over = true;
    } else if !pull.sha.is_empty() {
        let ci = project.pull_ci(&pull).await?;
        news.messages.extend(of_ci(core, job, follow, &ci, &pull.sha));
        for review in project.change_requests(&pull).await? {
            if is_new(follow, [format!("review:{}", review.id)]) {
                news.messages.push(of_review(core, job, &review));
            }
        }
    }
    Ok(())
}

fn is_new(follow: &mut Follow, keys: impl IntoIterator<Item = String>) -> bool {
    let before = follow.told.len();
    follow.told.extend(keys);
    if follow.told.len() > before {
        follow.stirred_at = Utc::now();
    }
    follow.told.len() > before
}

fn fixable(core: &Core, job: &Job, message: Message) -> Message {
    let button = Button::command("Fix it", "job_fix", json!({ "job": job.id })).style(ButtonStyle::Go);
    let message = message.tone(Tone::Bad).tag(job.buttons_tag());
    if core.check_worker(&job.worker.staff, &job.repo).is_ok() { message.button(button) } else { message }
}

fn of_ci(core: &Core, job: &Job, follow: &mut Follow, ci: &Ci, sha: &str) -> Option<Message> {
    let failed: Vec<_> = ci.checks.iter().filter(|check| check.state == CiState::Failed).collect();
    let (word, keys) = match ci.state() {
        CiState::Failed => {
            ("failed", failed.iter().map(|check| format!("failed:{sha}:{}", check.id)).collect())
        }
        CiState::Passed => ("passed", vec![format!("passed:{sha}")]),
        CiState::Cancelled => ("was cancelled", vec![format!("cancelled:{sha}")]),
        _ => return None,
    };
    if !failed.is_empty() {
        follow.told.remove(&format!("passed:{sha}"));
    }
    if !is_new(follow, keys) {
        return None;
    }
    let mut text = Text::from("On ").code(words::first_line(sha.get(..10).unwrap_or(sha), 10));
    for check in failed.iter().take(MOST_LISTED) {
        text = text.line().plain("✗ ").code(words::first_line(&check.name, 60));
        text = text.plain(format!(" {}", words::first_line(&check.summary, 100)));
    }
    let names: Vec<_> = failed.iter().map(|check| &check.name).collect();
    let data = json!({ "job": job.id, "sha": sha, "ci": ci.state(), "failed": names });
    let message = Message::new(text).title(format!("CI {word}: job {} · {}", job.id, job.repo)).data(data);
    Some(match ci.state() {
        CiState::Failed => fixable(core, job, message),
        CiState::Passed => message.tone(Tone::Good),
        _ => message,
    })
}

fn of_review(core: &Core, job: &Job, review: &Review) -> Message {
    let author = words::first_line(&review.author, 60);
    let comments =
        review.comments.iter().map(|it| format!("{}: {}", it.path.as_deref().unwrap_or_default(), it.body));
    let said = [review.body.clone()].into_iter().chain(comments).collect::<Vec<_>>().join("\n");
    let message = Message::new(Text::new().code(&author).plain(" wrote on the forge:"))
        .title(format!("Changes requested: job {} · {}", job.id, job.repo))
        .data(json!({ "job": job.id, "review": review.id, "author": author }));
    fixable(core, job, words::show_quoted(message, said.trim(), "review.txt"))
}

fn of_ending(job: &Job, pull: &Pull) -> Message {
    let (title, rest, tone) = match pull.state {
        PullState::Merged => ("Merged", " is merged.", Tone::Good),
        _ => ("Closed", " was closed without being merged.", Tone::Neutral),
    };
    Message::new(PullLink::of(pull).show().plain(rest))
        .title(format!("{title}: job {} · {}", job.id, job.repo))
        .tone(tone)
        .data(json!({ "job": job.id, "pull_request": { "number": pull.number, "url": pull.url, "state": pull.state } }))
}
