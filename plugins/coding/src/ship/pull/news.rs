//! One look at a forge, and what of it the thread has not heard.

use chrono::TimeDelta;
use serde_json::json;
use threadwright_forge::{Ci, CiState, Comment, Feedback, Mergeable, Project, Pull, PullState, Result};
use threadwright_host::{Button, ButtonStyle, Message, Text, Tone};

use super::PullLink;
use super::follow::Follow;
use super::quote::steers;
use crate::context::Core;
use crate::model::Job;
use crate::ship::report::update_button;
use crate::words;

/// A commit that no CI has noticed by then has none.
const CI_APPEARS_WITHIN: TimeDelta = TimeDelta::minutes(15);
const MOST_LISTED: usize = 8;

#[derive(Clone, Default)]
pub(super) struct News {
    pub messages: Vec<Message>,
    pub opened: Option<PullLink>,
    /// The key of a call whose result has been dealt with.
    pub finished_call: Option<String>,
    pub has_used_fix: bool,
    pub is_pull_closed: bool,
    pub is_over: bool,
}

/// After an error, `follow` and `news` still agree on what was found.
pub(super) struct Look<'a> {
    pub core: &'a Core,
    pub project: &'a Project,
    pub job: &'a Job,
    pub follow: &'a mut Follow,
    pub news: &'a mut News,
}

impl Look<'_> {
    pub async fn gather(&mut self) -> Result<()> {
        if let Some(announcement) = &self.follow.postponed {
            let opened = announcement.make(self.core, self.project).await?;
            let text = opened.with_troubles(opened.pull.show().plain(" has the push now."));
            self.tell(Message::new(text).data(json!({ "job": self.job.id, "pull_request": opened.pull })));
            self.follow.postponed = None;
            self.follow.number = Some(opened.pull.number);
            self.news.opened = Some(opened.pull);
        }
        let Some(number) = self.follow.number else {
            let sha = self.follow.sha.to_string();
            let is_late = self.follow.quiet_for() > CI_APPEARS_WITHIN;
            let ci = self.project.ci(&sha).await?;
            self.of_ci(&ci, &sha);
            // One that has passed is watched a little longer, since a second CI may be slower to start.
            let may_go_on =
                ci.is_running() || ci.state() == CiState::Waiting || self.follow.auto_fix.is_wanted;
            self.news.is_over = is_late && !may_go_on;
            return Ok(());
        };
        let pull = self.project.pull(number).await?;
        if pull.state != PullState::Open {
            self.of_ending(&pull);
            return Ok(());
        }
        if pull.sha.is_empty() {
            return Ok(());
        }
        // What the token may not read of one does not keep the others from being told.
        self.of_conflict(&pull).await;
        let ci = self.project.pull_ci(&pull).await.map(|ci| self.of_ci(&ci, &pull.sha));
        let feedback = self.project.feedback(&pull).await.map(|feedback| self.of_feedback(&feedback));
        ci.and(feedback).and(self.of_queue(&pull).await)
    }

    fn tell(&mut self, message: Message) {
        self.news.messages.push(message);
    }

    fn titled(&self, what: &str, text: Text) -> Message {
        Message::new(text).title(format!("{what}: job {} · {}", self.job.id, self.job.repo))
    }

    fn fixable(&self, message: Message) -> Message {
        let Self { core, job, .. } = self;
        let button = Button::command("Fix it", "job_fix", json!({ "job": job.id })).style(ButtonStyle::Go);
        let message = message.tag(job.buttons_tag());
        if core.check_worker(&job.worker.staff, &job.repo).is_ok() { message.button(button) } else { message }
    }

    fn of_ci(&mut self, ci: &Ci, sha: &str) {
        let state = ci.state();
        let listed = ci.checks.iter().filter(|check| check.state == state);
        let listed: Vec<_> = listed.filter(|_| matches!(state, CiState::Failed | CiState::Waiting)).collect();
        let (what, keys) = match state {
            CiState::Failed => {
                ("CI failed", listed.iter().map(|it| format!("failed:{sha}:{}", it.id)).collect())
            }
            CiState::Passed if ci.gaps.is_empty() => ("CI passed", vec![format!("passed:{sha}")]),
            CiState::Passed | CiState::Absent if !ci.gaps.is_empty() => {
                ("CI is only partly known", vec![format!("partly:{sha}:{state:?}")])
            }
            CiState::Waiting => ("CI waits", vec![format!("waits:{sha}")]),
            CiState::Cancelled => ("CI was cancelled", vec![format!("cancelled:{sha}")]),
            _ => return,
        };
        if state > CiState::Passed && state != CiState::Pending {
            self.follow.told.remove(&format!("passed:{sha}"));
            self.follow.told.remove(&format!("partly:{sha}:{:?}", CiState::Passed));
        }
        let may_yet_appear = state == CiState::Absent && self.follow.quiet_for() <= CI_APPEARS_WITHIN;
        if may_yet_appear || !self.follow.is_new(keys) {
            return;
        }
        let mut text = Text::from("On ").code(words::first_line(sha.get(..10).unwrap_or(sha), 10));
        let has_passed_some = ci.checks.iter().any(|check| check.state == CiState::Passed);
        text = match state {
            CiState::Waiting if has_passed_some => text.line().plain("Passed so far; waits for a person."),
            CiState::Waiting => text.line().plain("Nothing has run yet; it waits for a person."),
            CiState::Passed if !ci.gaps.is_empty() => {
                text.line().plain("The checks that can be seen have passed.")
            }
            _ => text,
        };
        for check in listed.iter().take(MOST_LISTED) {
            let mark = if state == CiState::Failed { "✗ " } else { "… " };
            text = text.line().plain(mark).code(words::first_line(&check.name, 60));
            text = text.plain(format!(" {}", words::first_line(&check.summary, 100)));
            if let Some(url) = check.url.as_ref().filter(|url| is_web_page(url)) {
                text = text.plain(if check.summary.is_empty() { "" } else { " " }).link("Details", url);
            }
        }
        for gap in &ci.gaps {
            text = text.line().plain(format!("⚠ {}", gap.sentence()));
        }
        let failed: Vec<_> =
            listed.iter().filter(|_| state == CiState::Failed).map(|check| &check.name).collect();
        // A script that waits for `passed` must not take a part for the whole.
        let is_partial = state <= CiState::Passed && !ci.gaps.is_empty();
        let name = if is_partial { json!("partial") } else { json!(state) };
        let data = json!({ "job": self.job.id, "sha": sha, "ci": name, "failed": failed, "gaps": ci.gaps });
        let message = self.titled(what, text).data(data);
        self.tell(match state {
            CiState::Failed => self.fixable(message.tone(Tone::Bad)),
            CiState::Passed if !is_partial => message.tone(Tone::Good),
            CiState::Cancelled => message,
            _ => message.tone(Tone::Attention),
        });
        // Checks that fail one after another use up one fix.
        if state == CiState::Failed && self.follow.told.insert(format!("red:{sha}")) {
            self.follow.auto_fix.want(self.core, self.job);
        }
    }

    fn of_feedback(&mut self, feedback: &Feedback) {
        for review in &feedback.approvals {
            if self.follow.is_new([format!("approval:{}", review.id)]) {
                let author = words::first_line(&review.author, 60);
                let mut message =
                    self.titled("Approved", Text::new().code(&author).plain(" approves on the forge."));
                if !review.body.trim().is_empty() {
                    message = words::show_quoted(message, review.body.trim(), "review.txt");
                }
                self.tell(
                    message.tone(Tone::Good).data(json!({ "job": self.job.id, "approved_by": author })),
                );
            }
        }
        // A mention steers the job, so the thread hears of it that way.
        let config = self.core.repo_config(&self.job.repo);
        let is_news = |comment: &&Comment| !comment.is_own && !steers(config.issues.as_ref(), comment);
        let follow = &mut *self.follow;
        let mut reviews: Vec<_> = feedback.change_requests.iter().collect();
        reviews.retain(|review| follow.is_new([format!("review:{}", review.id)]));
        let in_threads = feedback.threads.iter().flat_map(|thread| &thread.comments);
        let [in_threads, others] =
            [in_threads.collect::<Vec<_>>(), feedback.comments.iter().collect()].map(|all| {
                let all = all.into_iter().filter(is_news);
                all.filter(|comment| follow.is_new([format!("comment:{}", comment.id)])).collect::<Vec<_>>()
            });

        let mut authors: Vec<&str> = reviews.iter().map(|review| review.author.as_str()).collect();
        authors.extend(in_threads.iter().map(|comment| comment.author.as_str()));
        if authors.iter().any(|author| feedback.is_writer(author)) {
            self.follow.auto_fix.want(self.core, self.job);
        }
        authors.extend(others.iter().map(|comment| comment.author.as_str()));
        authors.sort_unstable();
        authors.dedup();
        for author in authors {
            let review = reviews.iter().find(|review| review.author == author);
            let comments = others.iter().chain(&in_threads).filter(|comment| comment.author == author);
            let lines = comments.map(|comment| match &comment.path {
                Some(path) => format!("{path}: {}", comment.body),
                None => comment.body.clone(),
            });
            let said: Vec<_> = review.map(|review| review.body.clone()).into_iter().chain(lines).collect();
            let standing = if feedback.is_stranger(author) { ", who has no write access," } else { "" };
            let author = words::first_line(author, 60);
            let text = Text::new().code(&author).plain(format!("{standing} wrote on the forge:"));
            let (what, tone) = if review.is_some() {
                ("Changes requested", Tone::Bad)
            } else {
                ("Comments", Tone::Attention)
            };
            let data =
                json!({ "job": self.job.id, "review": review.map(|review| &review.id), "author": author });
            let message = self.titled(what, text).tone(tone).data(data);
            self.tell(self.fixable(words::show_quoted(message, said.join("\n").trim(), "review.txt")));
        }
    }

    async fn of_conflict(&mut self, pull: &Pull) {
        let key = format!("conflict:{}", pull.sha);
        let has_conflict = match pull.mergeable {
            _ if self.follow.told.contains(&key) => false,
            Mergeable::Conflicts => true,
            Mergeable::Doubtful => self.try_merging(pull).await,
            _ => false,
        };
        if has_conflict && self.follow.is_new([key]) {
            let text = PullLink::of(pull).show().plain(" has conflicts with ").code(&pull.base);
            let message = self
                .titled("Conflicts", text.plain(". Update merges that in, and the worker resolves them."));
            let message =
                message.tone(Tone::Attention).data(json!({ "job": self.job.id, "conflict": pull.sha }));
            self.tell(message.button(update_button(self.job.id)).tag(self.job.buttons_tag()));
        }
    }

    /// Whether the host finds a conflict, which it looks for once for each pair of commits.
    async fn try_merging(&mut self, pull: &Pull) -> bool {
        let key = format!("merged:{}:{}", pull.sha, pull.base_sha);
        if self.follow.told.contains(&key) {
            return false;
        }
        let merge = async || {
            let commits = self.core.commits_of(self.job).await.ok()?;
            commits.repo().fetch().await.ok()?;
            let base = commits.repo().branch_tip(&pull.base).await.ok()??;
            let head = match pull.sha == self.follow.sha.to_string() {
                true => self.follow.sha,
                false => commits.fetch_ref(&self.project.pull_ref(pull.number)).await.ok()??,
            };
            commits.conflict(head, base).await.ok()
        };
        let Some(has_conflict) = merge().await else { return false };
        self.follow.told.retain(|told| !told.starts_with("merged:"));
        self.follow.told.insert(key);
        has_conflict
    }

    async fn of_queue(&mut self, pull: &Pull) -> Result<()> {
        let Some(ejection) = self.project.ejection(pull.number).await? else { return Ok(()) };
        if self.follow.is_new([format!("ejection:{}", ejection.id)]) {
            let text =
                PullLink::of(pull).show().plain(" was taken out of the merge queue, and is not merged.");
            let text = match ejection.reason.as_str() {
                "" => text.plain(" Its page says why."),
                reason => text.quote(words::first_line(reason, 300)),
            };
            let mut message = self.titled("Not merged", text).tone(Tone::Bad);
            message.pings.extend(words::pings(self.job.requesters()));
            self.tell(message.data(json!({ "job": self.job.id, "ejected": pull.number })));
        }
        Ok(())
    }

    fn of_ending(&mut self, pull: &Pull) {
        let (what, rest, tone) = match pull.state {
            PullState::Merged => ("Merged", " is merged.", Tone::Good),
            _ => ("Closed", " was closed without being merged.", Tone::Neutral),
        };
        let facts = json!({ "number": pull.number, "url": pull.url, "state": pull.state });
        let message = self.titled(what, PullLink::of(pull).show().plain(rest)).tone(tone);
        self.tell(message.data(json!({ "job": self.job.id, "pull_request": facts })));
        self.news.is_pull_closed = true;
        self.news.is_over = true;
    }
}

/// Whoever may post a status chooses its link.
fn is_web_page(url: &str) -> bool {
    (url.starts_with("https://") || url.starts_with("http://")) && url.len() <= 400
}
