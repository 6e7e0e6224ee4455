//! Asks a remote what it has, and works out where a push would go.

use std::collections::BTreeMap;
use std::fs;

use crate::bare::Scratch;
use crate::error::At;
use crate::git::Invocation;
use crate::repo::REMOTE;
use crate::text::scrub;
use crate::{Error, Repo, Result, Sha};

/// Holds an address that git rewrites, once, into a [`Target`]'s URL. The pre-push guard reads it too.
const ALIAS_VARIABLE: &str = "THREADWRIGHT_GUARD_ALIAS";
const ALIAS: &str = "threadwright-destination:";
/// The remote that a fork is, for the length of one command.
const FORK: &str = "threadwright-fork";

/// One side of the mirror's remote, or a fork.
pub(crate) enum Target {
    Fetch,
    /// The URL after `pushurl` and every rewrite. The operator's rewrites may have put credentials in it.
    Push(String),
    /// A fork's URL as given, and after the rewrites for the direction in which it is used.
    Fork {
        given: String,
        url: String,
    },
}

impl Target {
    /// What to call the remote on the command line of an invocation that [`Repo::remote_git`] made.
    pub fn operand(&self) -> &'static str {
        match self {
            Self::Fetch => REMOTE,
            Self::Push(_) | Self::Fork { .. } => ALIAS,
        }
    }

    /// The remote's name, which `git push` and git-lfs need.
    pub fn remote(&self) -> &'static str {
        if matches!(self, Self::Fork { .. }) { FORK } else { REMOTE }
    }

    /// Makes [`Self::remote`] known to a command, if it is a fork.
    pub fn define(&self, invocation: Invocation) -> Invocation {
        match self {
            Self::Fork { given, .. } => invocation.set(&format!("remote.{FORK}.url"), given),
            _ => invocation,
        }
    }
}

/// A remote's branches and tags at one moment.
pub(crate) struct Advertisement {
    /// The branch that HEAD names. Absent if HEAD is unborn or detached.
    pub head: Option<String>,
    pub refs: BTreeMap<String, Sha>,
}

impl Advertisement {
    fn parse(text: &str) -> Result<Self> {
        let mut found = Self { head: None, refs: BTreeMap::new() };
        for (value, name) in text.lines().filter_map(|line| line.split_once('\t')) {
            if let Some(target) = value.strip_prefix("ref: ") {
                if name == "HEAD" {
                    found.head = target.strip_prefix("refs/heads/").map(str::to_owned);
                }
            } else if value.len() == 64 {
                return Err(Error::Sha256);
            } else if is_mirrored(name) {
                found.refs.insert(name.to_owned(), value.parse()?);
            }
        }
        Ok(found)
    }

    pub fn tip(&self, branch: &str) -> Option<Sha> {
        self.refs.get(&format!("refs/heads/{branch}")).copied()
    }
}

pub(crate) fn is_mirrored(name: &str) -> bool {
    (name.starts_with("refs/heads/") || name.starts_with("refs/tags/")) && !name.ends_with("^{}")
}

impl Repo {
    /// The address of `target`: for a fetch, before the operator's rewrites.
    pub(crate) fn address<'a>(&'a self, target: &'a Target) -> &'a str {
        match target {
            Target::Fetch => self.url(),
            Target::Push(url) | Target::Fork { url, .. } => url,
        }
    }

    /// Where a push goes, after `pushurl`, `insteadOf` and `pushInsteadOf`, without credentials.
    pub async fn destination(&self) -> Result<String> {
        Ok(scrub(&self.push_url().await?))
    }

    pub(crate) async fn push_url(&self) -> Result<String> {
        let urls = self.git("remote get-url").args(["--push", "--all", "--", REMOTE]).run().await?.text();
        if urls.contains('\n') { Err(Error::SeveralDestinations) } else { Ok(urls) }
    }

    /// A fork as a target. `direction` is `fetch` or `push`.
    pub(crate) async fn fork_target(&self, given: &str, direction: &str) -> Result<Target> {
        // `git remote get-url` knows only the remotes in a repository's own config.
        let list = self.git("remote").set(&format!("remote.{FORK}.url"), given).arg("-v").run().await?.text();
        let start = format!("{FORK}\t");
        let end = format!(" ({direction})");
        let urls: Vec<_> =
            list.lines().filter_map(|line| line.strip_prefix(&start)?.strip_suffix(&end)).collect();
        match urls[..] {
            [url] => Ok(Target::Fork { given: given.to_owned(), url: url.to_owned() }),
            _ => Err(Error::SeveralDestinations),
        }
    }

    /// A command in the mirror that talks to `target`.
    pub(crate) fn remote_git(&self, action: &'static str, target: &Target) -> Invocation {
        match target {
            Target::Fetch => self.git(action).talking_to(self.url()),
            // Given the URL itself, git would apply the operator's rewrites to it a second time.
            Target::Push(url) | Target::Fork { url, .. } => target
                .define(self.git(action))
                .talking_to(url)
                .env(ALIAS_VARIABLE, ALIAS)
                .set_from_env(&format!("url.{url}.insteadOf"), ALIAS_VARIABLE),
        }
    }

    pub(crate) async fn advertisement(&self, target: &Target) -> Result<Advertisement> {
        let list = self.remote_git("ls-remote", target).args(["--symref", "--", target.operand()]);
        Advertisement::parse(&list.args(["HEAD", "refs/heads/*", "refs/tags/*"]).run().await?.text())
    }

    /// The remote's default branch. Where its HEAD names no branch that exists, the likeliest one stands in.
    pub(crate) async fn default_branch_of(&self, target: &Target, remote: &Advertisement) -> Result<String> {
        if let Some(head) = &remote.head {
            return Ok(head.clone());
        }
        let known = self.default_branch();
        let usual = [known.as_str(), "main", "master", "trunk"].into_iter().find(|b| remote.tip(b).is_some());
        match usual.or_else(|| remote.refs.keys().find_map(|name| name.strip_prefix("refs/heads/"))) {
            Some(branch) => Ok(branch.to_owned()),
            None => Ok(self.unborn_head(target).await?.unwrap_or(known)),
        }
    }

    /// Only `git clone` asks an empty remote for the name of its unborn branch.
    async fn unborn_head(&self, target: &Target) -> Result<Option<String>> {
        let scratch = Scratch::new(&self.inner.context.dir)?;
        let address = if matches!(target, Target::Fetch) { self.url() } else { target.operand() };
        self.remote_git("clone", target)
            .set("init.defaultBranch", self.default_branch())
            .env("GIT_DEFAULT_REF_FORMAT", "files")
            .env("GIT_DEFAULT_HASH", "sha1")
            .args(["--bare", "--no-local", "--no-tags", "--template=", "--", address])
            .arg(scratch.path())
            .run()
            .await?;
        let read = |name: &str| fs::read_to_string(scratch.path().join(name)).at(scratch.path());
        if read("config")?.contains("objectformat = sha256") {
            return Err(Error::Sha256);
        }
        Ok(read("HEAD")?.trim_end().strip_prefix("ref: refs/heads/").map(str::to_owned))
    }
}
