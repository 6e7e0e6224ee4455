//! The git steps that run inside a sandbox, one method each. Only this module knows their names and what they print.

use std::path::Path;
use std::time::Duration;

use threadwright_shelf::{JobRepo, Repo, Sha, Submodule, SubmoduleSource, escape_path};
use threadwright_worker::sandbox::{Command, Exit, Output, Sandbox};

use crate::config::RepoConfig;
use crate::context::Core;
use crate::model::{CommitRange, Failure, LeftBehind, LeftPath, Note};

const SCRIPT: &str = concat!(
    include_str!("snapshot/snapshot.sh"),
    include_str!("unclean.sh"),
    include_str!("nested.sh"),
    include_str!("marked.sh"),
    include_str!("replaced.sh"),
    include_str!("left_behind.sh"),
    include_str!("save.sh"),
    include_str!("workspace.sh"),
);
const TIME_LIMIT: Duration = Duration::from_mins(20);
const CONFLICTS: Exit = Exit::Code(3);
/// So many of the paths that a job left behind are named.
const MOST_NAMED: usize = 20;

pub(crate) enum Replayed {
    Cleanly,
    /// With conflicts in these files, one a line.
    Conflicts(String),
}

pub(crate) struct Gathered {
    pub notes: Vec<Note>,
    /// Whether there is something to commit.
    pub is_staged: bool,
}

pub(super) struct Bundled {
    pub has_commits: bool,
    /// Whether the workspace has other commits too.
    pub has_strays: bool,
}

/// A submodule whose commit the host has.
pub(super) struct Mirrored<'a> {
    /// The checkout that it is a submodule of.
    pub parent: &'a Path,
    pub submodule: &'a Submodule,
    pub source: &'a SubmoduleSource,
    pub mirror: &'a Repo,
    pub uses_lfs: bool,
}

/// The steps, on one sandbox's workspace.
pub(crate) struct Steps<'a> {
    sandbox: &'a Sandbox,
    mirror: String,
    held: String,
    origin: String,
    branch: String,
    base: Option<Sha>,
    private: String,
    aside: String,
}

fn text_of(sha: Option<Sha>) -> String {
    sha.map(|sha| sha.to_string()).unwrap_or_default()
}

/// Where the sandbox sees the folder above one that is mounted.
fn above(sandbox: &Sandbox, mounted: &Path) -> String {
    let inside = sandbox.mount_path(mounted).unwrap_or_else(|| mounted.to_owned());
    inside.parent().unwrap_or(&inside).display().to_string()
}

/// A folder of the host's means nothing inside.
fn unless_local(url: &str) -> &str {
    if url.starts_with('/') || url.starts_with("file:") { "" } else { url }
}

/// Upstream's branches and tags under the names that a clone gives them, and its default branch if that exists.
async fn refs_of(mirror: &Repo) -> Result<(Vec<(String, Sha)>, Option<String>), Failure> {
    let refs = mirror.mirrored_refs().await?;
    let default =
        Some(mirror.default_branch()).filter(|name| refs.contains_key(&format!("refs/heads/{name}")));
    let as_in_a_clone = |(name, sha): (String, Sha)| match name.strip_prefix("refs/heads/") {
        Some(branch) => (format!("refs/remotes/origin/{branch}"), sha),
        None => (name, sha),
    };
    Ok((refs.into_iter().map(as_in_a_clone).collect(), default))
}

/// As git's `packed-refs` has them.
fn packed(refs: impl IntoIterator<Item = (String, Sha)>) -> String {
    refs.into_iter().map(|(name, sha)| format!("{sha} {name}\n")).collect()
}

impl<'a> Steps<'a> {
    /// For a workspace that is no job's.
    pub(super) fn new(core: &Core, config: &RepoConfig, repo: &Repo, sandbox: &'a Sandbox) -> Self {
        Self {
            sandbox,
            mirror: above(sandbox, &repo.objects_dir()),
            held: String::new(),
            origin: unless_local(repo.url()).to_owned(),
            branch: "threadwright/snapshot".to_owned(),
            base: None,
            private: config.files.keys().cloned().collect::<Vec<_>>().join("\n"),
            aside: core.extensions.private_paths().join("\n"),
        }
    }

    pub(super) fn for_job(self, id: i64, base: Option<Sha>, commits: &JobRepo) -> Self {
        let held = above(self.sandbox, &commits.packs_dir());
        Self { held, branch: format!("threadwright/job-{id}"), base, ..self }
    }

    async fn output(&self, step: &str, args: &[&str], input: String) -> Result<Output, Failure> {
        let command = Command::bash(SCRIPT).arg(step).args(args).envs([
            ("MIRROR", self.mirror.as_str()),
            ("HELD", &self.held),
            ("ORIGIN", &self.origin),
            ("BRANCH", &self.branch),
            ("BASE", &text_of(self.base)),
            ("PRIVATE", &self.private),
            ("ASIDE", &self.aside),
            ("CACHES", include_str!("caches.ignore")),
            ("BYPRODUCTS", include_str!("byproducts.ignore")),
        ]);
        Ok(self.sandbox.run(command.stdin(input).output_limit(16_000).timeout(TIME_LIMIT)).await?)
    }

    async fn run_with(&self, step: &str, args: &[&str], input: String) -> Result<Output, Failure> {
        succeeded(step, self.output(step, args, input).await?)
    }

    async fn run(&self, step: &str, args: &[&str]) -> Result<(), Failure> {
        self.run_with(step, args, String::new()).await.map(drop)
    }

    /// Runs a step, and returns the words that it printed.
    async fn words(&self, step: &str, args: &[&str]) -> Result<Vec<String>, Failure> {
        let output = self.run_with(step, args, String::new()).await?;
        Ok(output.stdout.text().lines().map(str::to_owned).collect())
    }

    /// Makes the workspace a repository that borrows the mirror's objects, and says whether it was none.
    pub(super) async fn attach(&self) -> Result<bool, Failure> {
        Ok(self.words("attach", &[]).await? == ["new"])
    }

    /// Gives a new repository upstream's branches and tags.
    pub(super) async fn copy_refs(&self, mirror: &Repo) -> Result<(), Failure> {
        let (refs, default) = refs_of(mirror).await?;
        self.run_with("refs", &[&default.unwrap_or_default()], packed(refs)).await.map(drop)
    }

    /// Makes what came from a snapshot, and stands at `commit`, the job's. It starts no process, so that it is quick.
    pub(super) async fn claim(
        &self,
        mirror: &Repo,
        upstream_branch: &str,
        commit: Sha,
    ) -> Result<(), Failure> {
        let (refs, default) = refs_of(mirror).await?;
        let mut refs: std::collections::BTreeMap<_, _> = refs.into_iter().collect();
        for folder in ["refs/remotes/origin", "refs/heads"] {
            refs.extend(self.base.map(|base| (format!("{folder}/{upstream_branch}"), base)));
        }
        refs.insert(format!("refs/heads/{}", self.branch), commit);
        let mut files = vec![
            (".git/packed-refs", packed(refs)),
            (".git/HEAD", format!("ref: refs/heads/{}\n", self.branch)),
            (".git/objects/info/alternates", format!("{}/objects\n{}\n", self.mirror, self.held)),
        ];
        if let Some(branch) = default {
            files.push((".git/refs/remotes/origin/HEAD", format!("ref: refs/remotes/origin/{branch}\n")));
        }
        let writes = files.into_iter().map(|(path, text)| self.sandbox.write_file(path, text));
        futures::future::try_join_all(writes).await?;
        Ok(())
    }

    /// Tells the worker's tools where upstream's branch now stands.
    pub async fn set_upstream(&self, branch: &str, tip: Sha) -> Result<(), Failure> {
        self.run("upstream", &[branch, &tip.to_string()]).await
    }

    /// Sets up LFS, with the objects in a folder that the sandbox has mounted.
    pub(super) async fn use_lfs(&self, objects: &Path) -> Result<(), Failure> {
        let inside = self.sandbox.mount_path(objects).unwrap_or_else(|| objects.to_owned());
        self.run("lfs", &[&inside.to_string_lossy()]).await
    }

    pub(super) async fn take_bundle(&self, file: &Path, tip: Sha) -> Result<(), Failure> {
        self.run("take", &[&file.to_string_lossy(), &tip.to_string()]).await
    }

    /// Puts the job's branch and files at a commit.
    pub(super) async fn check_out(&self, commit: Sha) -> Result<(), Failure> {
        self.run("checkout", &[&commit.to_string()]).await
    }

    /// After `.git` was lost: takes the files as changes to a commit.
    pub(super) async fn restore(&self, commit: Sha) -> Result<(), Failure> {
        self.run("restore", &[&commit.to_string()]).await
    }

    pub(super) async fn place_submodule(&self, it: &Mirrored<'_>) -> Result<(), Failure> {
        let (refs, default) = refs_of(it.mirror).await?;
        let args = [
            &*it.parent.to_string_lossy(),
            &it.submodule.path,
            &it.submodule.name,
            unless_local(&it.source.url),
            &above(self.sandbox, &it.mirror.objects_dir()),
            &default.unwrap_or_default(),
            if it.uses_lfs { "lfs" } else { "" },
        ];
        self.run_with("place_submodule", &args, packed(refs)).await.map(drop)
    }

    pub(super) async fn hide_private_files(&self) -> Result<(), Failure> {
        self.run("hide_private", &[]).await
    }

    /// Notes what setup made and changed, which is then not taken for the job's work.
    pub async fn note_setup(&self) -> Result<(), Failure> {
        self.run("after_setup", &[]).await
    }

    /// Lets git see again what setup made.
    pub async fn forget_setup(&self) -> Result<(), Failure> {
        self.run("forget_setup", &[]).await
    }

    pub(super) async fn undo_setup(&self) -> Result<(), Failure> {
        self.run("undo_setup", &[]).await
    }

    /// Makes a checkout that is no job's.
    pub(super) async fn check_out_for_all(&self, commit: Sha, uses_lfs: bool) -> Result<(), Failure> {
        self.run("check_out_for_all", &[&commit.to_string(), if uses_lfs { "lfs" } else { "" }]).await
    }

    /// Readies a workspace that is to become a snapshot, or a fresh copy of one.
    pub(super) async fn settle(&self) -> Result<(), Failure> {
        self.run("settle", &[]).await
    }

    /// A snapshot's refs may name commits that upstream has dropped since, which would stop a fetch.
    pub(super) async fn forget_refs(&self, commit: Sha) -> Result<(), Failure> {
        let refs = self.sandbox.write_file(".git/packed-refs", "");
        tokio::try_join!(refs, self.sandbox.write_file(".git/HEAD", format!("{commit}\n")))?;
        Ok(())
    }

    /// Writes only the files that differ. It fails if setup changed or made one of them.
    pub(super) async fn advance(&self, from: Sha, to: Sha) -> Result<(), Failure> {
        self.run("advance", &[&from.to_string(), &to.to_string()]).await
    }

    /// Puts commits on top of `onto`, or with a message, one that reverts them.
    pub(super) async fn rebase(
        &self,
        onto: Sha,
        span: CommitRange,
        revert: Option<&str>,
    ) -> Result<Replayed, Failure> {
        let args = [&*onto.to_string(), &text_of(span.base), &span.tip.to_string(), revert.unwrap_or("")];
        self.combine("replay", &args).await
    }

    pub(super) async fn merge(&self, onto: Sha, other: Sha, name: &str) -> Result<Replayed, Failure> {
        self.combine("merge", &[&onto.to_string(), &other.to_string(), name]).await
    }

    async fn combine(&self, step: &str, args: &[&str]) -> Result<Replayed, Failure> {
        let output = self.output(step, args, String::new()).await?;
        match output.exit {
            CONFLICTS => Ok(Replayed::Conflicts(output.stdout.text())),
            _ => succeeded(step, output).map(|_| Replayed::Cleanly),
        }
    }

    /// The commit at which a rebase or a merge ended, if it did end, and on top of both of these.
    pub async fn end_of_replay(&self, one: Sha, other: Sha) -> Result<Option<Sha>, Failure> {
        let output = self.output("replayed", &[&one.to_string(), &other.to_string()], String::new()).await?;
        Ok(output.stdout.text().trim().parse().ok())
    }

    /// Brings `HEAD` and the index to all that the job has made.
    pub async fn gather(&self) -> Result<Gathered, Failure> {
        let words = self.words("gather", &[]).await?;
        let note = |word: &String| match word.as_str() {
            "unfinished" => Some(Note::Unfinished),
            "base_rewritten" => Some(Note::BaseRewritten),
            "private_files" => Some(Note::PrivateFiles),
            _ => None,
        };
        let is_staged = words.iter().any(|word| word == "staged");
        Ok(Gathered { notes: words.iter().filter_map(note).collect(), is_staged })
    }

    /// Stages the files again, and says whether there is something to commit.
    pub async fn stage(&self) -> Result<bool, Failure> {
        Ok(self.words("stage", &[]).await?.iter().any(|word| word == "staged"))
    }

    /// Says whether the repository's hooks let the commit be made.
    pub async fn commit(&self, message: &str) -> Result<bool, Failure> {
        Ok(self.output("commit", &[message], String::new()).await?.success())
    }

    pub async fn commit_without_hooks(&self, message: &str) -> Result<(), Failure> {
        self.run("commit_without_hooks", &[message]).await
    }

    /// Writes the job's commits to a file, unless there are none.
    pub(super) async fn bundle(&self, file: &Path) -> Result<Bundled, Failure> {
        let words = self.words("bundle", &[&file.to_string_lossy()]).await?;
        let said = |word: &str| words.iter().any(|it| it == word);
        Ok(Bundled { has_commits: said("bundled"), has_strays: said("strays") })
    }

    /// What the job wrote that its commits lack. No file among `written` is taken for a tool's by-product.
    pub async fn left_behind(&self, written: &[String]) -> Result<LeftBehind, Failure> {
        let input = written.iter().map(|path| format!("{path}\0")).collect();
        let output = self.output("left_behind", &[&MOST_NAMED.to_string()], input).await?;
        let left = read_left_behind(&output.stdout.bytes()).filter(|_| output.success());
        Ok(left.unwrap_or_else(|| {
            tracing::warn!(
                output = output.stderr.text(),
                "a workspace could not be searched ({})",
                output.exit
            );
            LeftBehind::unknown()
        }))
    }
}

fn read_left_behind(printed: &[u8]) -> Option<LeftBehind> {
    let mut lines = printed.strip_suffix(b"\0")?.split(|byte| *byte == 0);
    let count = std::str::from_utf8(lines.next()?).ok()?.parse().ok()?;
    let read = |line: &[u8]| {
        let (reason, path) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
        let reason = serde_json::from_value(String::from_utf8_lossy(reason).into()).ok()?;
        Some(LeftPath { path: escape_path(&path[1..]), reason })
    };
    Some(LeftBehind { count, paths: lines.take(MOST_NAMED).map(read).collect::<Option<_>>()? })
}

fn succeeded(step: &str, output: Output) -> Result<Output, Failure> {
    if output.success() {
        return Ok(output);
    }
    let why = format!("Git failed in the workspace ({step}: {}).", output.exit);
    Err(Failure::with_output(why, output.stderr.text()))
}
