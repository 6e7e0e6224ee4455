//! The pre-push hook that repeats a push's checks at the last moment. Git skips a broken hook in silence, so
//! it is proved at start and repaired before every push.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::bare::{self, Scratch, blocking, with_repo};
use crate::diagnose::words;
use crate::error::At;
use crate::git::{Git, Invocation};
use crate::{Error, Result, Sha};

const SCRIPT: &str = include_str!("pre-push.sh");
pub(crate) const MARKER: &str = "threadwright-guard: ";
const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

#[derive(Debug)]
pub(crate) struct Guard {
    hooks: PathBuf,
}

/// The one update that the guard lets through.
pub(crate) struct Expected<'a> {
    pub url: &'a str,
    pub sha: Sha,
    pub ref_name: &'a str,
    pub tip: Option<Sha>,
    /// The branch that the remote's HEAD must name, empty for none. Not checked if absent.
    pub head: Option<&'a str>,
}

/// What the guard said. A server's words cannot pass for it, since git prefixes them with `remote:`.
pub(crate) enum Verdict {
    Passed,
    Destination(String),
    Tip(Option<Sha>),
    Head(String),
    OtherRefusal,
}

impl Verdict {
    pub fn read(stderr: &str) -> Option<Self> {
        let line = stderr.lines().filter_map(|line| line.strip_prefix(MARKER)).next_back()?;
        Some(match line.split_once(' ').unwrap_or((line, "")) {
            ("passed", _) => Self::Passed,
            ("destination", url) => Self::Destination(url.to_owned()),
            ("tip", tip) => Self::Tip(tip.parse().ok().filter(|_| tip != NO_COMMIT)),
            ("head", branch) => Self::Head(branch.to_owned()),
            _ => Self::OtherRefusal,
        })
    }
}

impl Guard {
    pub fn new(shelf: &Path) -> Self {
        Self { hooks: shelf.join("hooks") }
    }

    /// Completes a `git push` so that it sends the expected update to `remote`, under guard, and nothing else.
    pub async fn arm(&self, push: Invocation, remote: &str, expected: &Expected<'_>) -> Result<Invocation> {
        let hooks = self.hooks.clone();
        blocking(move || install(&hooks)).await?;
        let push = match expected.head {
            Some(head) => push.env("THREADWRIGHT_GUARD_HEAD", head),
            None => push,
        };
        Ok(push
            .env("THREADWRIGHT_GUARD_URL", expected.url)
            .env("THREADWRIGHT_GUARD_UPDATE", format!("{} {}", expected.sha, expected.ref_name))
            .env("THREADWRIGHT_GUARD_TIP", expected.tip.map_or_else(|| NO_COMMIT.to_owned(), String::from))
            .set("core.hooksPath", &self.hooks)
            .set(&format!("remote.{remote}.mirror"), "false")
            // An empty value clears the list. Push options can skip CI or merge a request.
            .set("push.pushOption", "")
            .set("push.negotiate", "false")
            .set("push.autoSetupRemote", "false")
            .args(["--porcelain", "--progress", "--verify", "--no-follow-tags", "--no-signed"])
            .args(["--recurse-submodules=no", "--", remote])
            // A bare id would lose to a branch or tag named after it.
            .arg(format!("{}^0:{}", expected.sha, expected.ref_name)))
    }

    /// Tries a push, within a scratch repository, that only the guard would refuse.
    pub async fn prove(&self, git: &Git, shelf: &Path) -> Result<()> {
        let scratch = Scratch::new(shelf)?;
        let dir = scratch.path().to_owned();
        blocking(move || bare::init(&dir)).await?;
        let sha = with_repo(scratch.path(), |repo| {
            let author = git2::Signature::now("Threadwright", "threadwright@localhost")?;
            let tree = repo.find_tree(repo.treebuilder(None)?.write()?)?;
            Ok(Sha(repo.commit(None, &author, &author, "Probe", &tree, &[])?))
        })
        .await?;
        let expected = Expected { url: ".", sha, ref_name: "refs/heads/probe", tip: Some(sha), head: None };
        let output = self.arm(git.bare(scratch.path(), "push"), ".", &expected).await?.output().await?;
        match Verdict::read(&output.stderr) {
            Some(Verdict::Tip(None)) if !output.success => Ok(()),
            _ => Err(Error::GuardInactive { dir: self.hooks.clone(), detail: words(&output.stderr) }),
        }
    }
}

fn install(hooks: &Path) -> Result<()> {
    let path = hooks.join("pre-push");
    let is_runnable = rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok();
    if is_runnable && fs::read(&path).is_ok_and(|text| text == SCRIPT.as_bytes()) {
        return Ok(());
    }
    fs::create_dir_all(hooks).at(hooks)?;
    let mut file = bare::temporary_file(hooks)?;
    file.write_all(SCRIPT.as_bytes()).at(&path)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(0o755)).at(&path)?;
    // A child that another thread has just forked holds the file open for writing. Until it lets go, the hook
    // cannot run, and git then hangs. The lock lasts as long as any copy of the descriptor.
    file.as_file().lock().and_then(|()| file.as_file().sync_all()).at(&path)?;
    let draft = file.into_temp_path();
    fs::File::open(&draft).and_then(|reader| reader.lock_shared()).at(&path)?;
    draft.persist(&path).map_err(|error| error.error).at(&path)?;
    rustix::fs::access(&path, rustix::fs::Access::EXEC_OK)
        .map_err(|error| Error::GuardInactive { dir: hooks.to_owned(), detail: error.to_string() })
}
