//! Checks out submodules from mirrors that the host makes. Their URLs are untrusted and the host has credentials,
//! so a person must agree to any that upstream did not name, or that leaves the repository's owner.

use std::collections::VecDeque;
use std::path::PathBuf;

use serde_json::json;
use threadwright_host::{Approvers, CardState, Choice, Message, NewCard, Text, Tier};
use threadwright_shelf::{JobRepo, Repo, Sha, Submodule, SubmoduleSource, escape_path};

use super::Checkout;
use super::steps::Mirrored;
use crate::hooks::Moment;
use crate::model::{Failure, Job};
use crate::words;

/// A few commits can stand for any number of nested submodules.
const MOST_SUBMODULES: usize = 500;

struct Wanted {
    submodule: Submodule,
    /// Where the repository that links to it is checked out.
    folder: PathBuf,
    /// Set if that is a submodule too.
    parent: Option<SubmoduleSource>,
    /// Whether upstream names this URL, and not only a job or a fork.
    is_url_upstreams: bool,
    is_commit_upstreams: bool,
}

impl Checkout {
    /// Checks out the submodules of a commit in `from`, at any depth, where the workspace links to them. Returns a
    /// sentence on each that cannot be had: the job goes on without it.
    pub(super) async fn place_submodules(
        &self,
        job: &Job,
        from: &JobRepo,
        commit: Sha,
    ) -> Result<Vec<String>, Failure> {
        let submodules = match from.submodules(commit).await {
            Ok(submodules) if submodules.is_empty() => return Ok(Vec::new()),
            Ok(submodules) => submodules,
            Err(error) => {
                return Ok(vec![format!(
                    "`.gitmodules` cannot be read, so no submodule is checked out. {error}"
                )]);
            }
        };
        let upstreams = self.upstreams_submodules(job, commit).await?;
        let mut wanted = VecDeque::new();
        for submodule in submodules {
            let same = upstreams.iter().find(|other| other.has_url_of(&submodule));
            wanted.push_back(Wanted {
                is_url_upstreams: same.is_some(),
                is_commit_upstreams: upstreams.contains(&submodule),
                submodule,
                folder: ".".into(),
                parent: None,
            });
        }
        let mut missing = Vec::new();
        for _ in 0..MOST_SUBMODULES {
            let Some(next) = wanted.pop_front() else { break };
            match Box::pin(self.place(job, &next)).await {
                Ok(nested) => wanted.extend(nested),
                Err(failure) => missing.push(next.is_missing(&failure.why)),
            }
        }
        missing.extend(wanted.front().map(|next| next.is_missing("There are too many, and more follow it.")));
        Ok(missing)
    }

    /// Those of the commit if it is upstream's, or else of what the job builds on.
    async fn upstreams_submodules(&self, job: &Job, commit: Sha) -> Result<Vec<Submodule>, Failure> {
        let repo = self.commits.repo();
        let base = job.target.as_ref().and_then(|target| target.base);
        for commit in
            [Some(commit), base, repo.branch_tip(&repo.default_branch()).await?].into_iter().flatten()
        {
            if repo.has_commit(commit).await? {
                return Ok(repo.submodules(commit).await.unwrap_or_default());
            }
        }
        Ok(Vec::new())
    }

    /// Returns the submodule's own submodules.
    async fn place(&self, job: &Job, wanted: &Wanted) -> Result<Vec<Wanted>, Failure> {
        let Wanted { submodule, folder, parent, .. } = wanted;
        if submodule.is_skipped {
            return Ok(Vec::new());
        }
        let source =
            self.core.shelf()?.locate_submodule(self.commits.repo(), parent.as_ref(), submodule).await?;
        let mirror = self.mirror_of(job, wanted, &source).await?;
        let uses_lfs = mirror.fetch_lfs(submodule.commit).await?;
        let mirrored = Mirrored { parent: folder, submodule, source: &source, mirror: &mirror, uses_lfs };
        self.steps(job).place_submodule(&mirrored).await?;
        let nested = |inner| Wanted {
            submodule: inner,
            folder: folder.join(&submodule.path),
            parent: Some(source.clone()),
            is_url_upstreams: true,
            is_commit_upstreams: true,
        };
        Ok(mirror.submodules(submodule.commit).await?.into_iter().map(nested).collect())
    }

    /// A mirror that holds the submodule's commit. That there is one means that it has been allowed.
    async fn mirror_of(&self, job: &Job, wanted: &Wanted, source: &SubmoduleSource) -> Result<Repo, Failure> {
        let repo = self.commits.repo();
        let commit = wanted.submodule.commit;
        let mut fetched = Ok(());
        let mirror = match repo.submodule_mirror(source) {
            Some(mirror) => {
                // A job starts from what upstream has now, and its checks need no more than that.
                if !job.workspace.checked_out || !mirror.has_commit(commit).await.unwrap_or(false) {
                    fetched = mirror.fetch().await.map(drop);
                }
                mirror
            }
            None => {
                if !(source.is_own && wanted.is_url_upstreams) {
                    self.ask_to_mirror(job, wanted, source).await?;
                }
                repo.mirror_submodule(source).await?
            }
        };
        if mirror.has_commit(commit).await? {
            return Ok(mirror);
        }
        fetched?;
        if wanted.is_commit_upstreams && mirror.fetch_commit(commit).await.is_ok() {
            return Ok(mirror);
        }
        Err(Failure::new(format!("`{}` does not have its commit {}.", source.address, commit.short())))
    }

    async fn ask_to_mirror(
        &self,
        job: &Job,
        wanted: &Wanted,
        source: &SubmoduleSource,
    ) -> Result<(), Failure> {
        let address = &source.address;
        let refusal = || Failure::new(format!("No owner has allowed fetching `{address}`."));
        let Some(place) = job.thread.place.as_ref().filter(|_| !job.is_reader()) else {
            return Err(refusal());
        };
        let why = match wanted.is_url_upstreams {
            true => "which is outside the repository's owner",
            false => "which upstream does not name",
        };
        let text = Text::from("The submodule ")
            .code(wanted.path())
            .plain(" comes from ")
            .code(address)
            .plain(format!(", {why}. The bot would fetch it with its own credentials, "))
            .plain("and every job of this repository could then read it. If you decline, the work goes on without it.");
        let message = Message::new(text)
            .title(format!("{}: Fetch this submodule?", job.repo))
            .data(json!({ "job": job.id, "repo": job.repo, "path": wanted.path(), "url": address }))
            .tag(job.cards_tag());
        // A proof's stand-in for a job has no number of its own.
        let key =
            format!("submodule:{}:{}:{}:{address}", job.id, job.created_at.timestamp_micros(), wanted.path());
        let card = NewCard::new(key, "submodule", place, self.core.worded(Moment::Card, message))
            .choices(vec![Choice::approve(), Choice::decline()])
            .approvers(Approvers::tier(Tier::Owner));
        let id = self.core.host.write_retrying(move |tx| tx.open_card(card)).await?;
        let live = self.core.queue.live(job.id);
        let waiting = live.as_ref().map(|live| live.waiting_for_answer());
        let state = self.core.host.settled(id).await?;
        drop(waiting);
        if let Some(live) = live {
            live.regain_slot().await;
        }
        match state {
            CardState::Answered(answer) if answer.choice == Choice::APPROVE => Ok(()),
            _ => Err(refusal()),
        }
    }
}

impl Wanted {
    /// From the workspace's top, fit to show.
    fn path(&self) -> String {
        let path = self.folder.join(&self.submodule.path);
        let path = path.strip_prefix(".").unwrap_or(&path);
        words::short_path(&escape_path(path.as_os_str().as_encoded_bytes())).replace('`', "\\x60")
    }

    fn is_missing(&self, why: &str) -> String {
        format!("The submodule `{}` is not checked out. {}", self.path(), words::first_line(why, 300))
    }
}
