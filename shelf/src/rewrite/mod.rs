//! The one place that makes a job's commits again: without what must not land, squashed, with a trailer, or signed.

mod tidy;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use git2::Oid;

use crate::bare::{self, with_repo};
use crate::error::At;
use crate::{Error, JobRepo, Result, Sha, history};

/// The key that signs commits.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum SigningKey {
    /// An SSH private key's file, or a public one whose private half is in the agent.
    Ssh(PathBuf),
    /// A key in the host user's GnuPG keyring.
    Gpg(String),
}

/// How commits are made again. Authors and dates stay as they are.
#[derive(Debug, Clone)]
#[must_use]
pub struct Rewrite {
    committer: (String, String),
    squash: bool,
    trailer: Option<(String, String)>,
    co_authors: Vec<String>,
    key: Option<SigningKey>,
}

impl Rewrite {
    /// Changes only the committer.
    pub fn new(name: &str, email: &str) -> Self {
        Self {
            committer: (name.to_owned(), email.to_owned()),
            squash: false,
            trailer: None,
            co_authors: Vec::new(),
            key: None,
        }
    }

    /// Makes one commit on the base, with the messages of all.
    pub fn squash(self, squash: bool) -> Self {
        Self { squash, ..self }
    }

    /// Ends each message with this trailer, in place of any with its name.
    pub fn trailer(self, name: &str, value: &str) -> Self {
        Self { trailer: Some((format!("{name}:"), value.replace(char::is_control, " "))), ..self }
    }

    /// Names someone in each message as a co-author, beside any that it names already.
    pub fn co_author(mut self, name: &str, email: &str) -> Self {
        self.co_authors.push(format!("Co-authored-by: {name} <{email}>").replace(char::is_control, " "));
        self
    }

    /// Signs each commit.
    pub fn sign(self, key: SigningKey) -> Self {
        Self { key: Some(key), ..self }
    }
}

/// A commit, as `git commit-tree` is told it.
struct Draft {
    id: Oid,
    tree: Oid,
    parents: Vec<Oid>,
    message: Vec<u8>,
    identity: [(&'static str, OsString); 4],
}

impl Draft {
    fn of(commit: &git2::Commit<'_>) -> Self {
        let date = |time: git2::Time| {
            let offset = time.offset_minutes().abs();
            format!("@{} {}{:02}{:02}", time.seconds(), time.sign(), offset / 60, offset % 60).into()
        };
        let author = commit.author();
        let identity = [
            ("GIT_AUTHOR_NAME", OsStr::from_bytes(author.name_bytes()).to_owned()),
            ("GIT_AUTHOR_EMAIL", OsStr::from_bytes(author.email_bytes()).to_owned()),
            ("GIT_AUTHOR_DATE", date(author.when())),
            ("GIT_COMMITTER_DATE", date(commit.time())),
        ];
        let message = commit.message_bytes().trim_ascii_end().to_owned();
        Self {
            id: commit.id(),
            tree: commit.tree_id(),
            parents: commit.parent_ids().collect(),
            message,
            identity,
        }
    }
}

impl JobRepo {
    /// Makes the commits that `tip` adds to `base` again, and returns the new tip. Commits that upstream has
    /// already, on any branch, keep their ids.
    pub async fn rewrite(&self, base: Option<Sha>, tip: Sha, how: &Rewrite) -> Result<Sha> {
        let known: Vec<Sha> = self.repo.mirrored_refs().await?.into_values().chain(base).collect();
        let read = with_repo(&self.dir, move |repo| {
            let ids = history::new_commits(repo, tip, &known)?.commits;
            ids.into_iter().map(|id| Ok(Draft::of(&repo.find_commit(id)?))).collect::<Result<Vec<_>>>()
        });
        let mut drafts = read.await?;
        if how.squash {
            let message =
                drafts.iter().map(|draft| &draft.message[..]).collect::<Vec<_>>().join(&b"\n\n* "[..]);
            let parents = base.iter().map(|base| base.0).collect();
            drafts = drafts.pop().map(|last| Draft { message, parents, ..last }).into_iter().collect();
        }
        let mut made = HashMap::new();
        for mut draft in drafts {
            draft.parents.iter_mut().for_each(|parent| *parent = *made.get(parent).unwrap_or(parent));
            made.insert(draft.id, self.commit_tree(draft, how).await?.0);
        }
        let tip = made.get(&tip.0).map_or(tip, |id| Sha(*id));
        self.record_tip(tip).await.map(|()| tip)
    }

    /// All of a commit's headers and message, with invalid bytes replaced.
    pub async fn commit_text(&self, commit: Sha) -> Result<String> {
        with_repo(&self.dir, move |repo| {
            let commit = bare::commit(repo, commit)?;
            Ok(String::from_utf8_lossy(&[commit.raw_header_bytes(), commit.message_raw_bytes()].join(&b'\n'))
                .into_owned())
        })
        .await
    }

    async fn commit_tree(&self, draft: Draft, how: &Rewrite) -> Result<Sha> {
        let mut message = match &how.trailer {
            Some((name, value)) => with_trailer(&draft.message, name, value),
            None => draft.message,
        };
        for line in &how.co_authors {
            message = with_last_line(&message, line, line);
        }
        message.push(b'\n');
        let mut file = bare::temporary_file(&self.dir)?;
        file.write_all(&message).at(&self.dir)?;
        let (name, email) = &how.committer;
        let mut git =
            self.git("commit-tree").env("GIT_COMMITTER_NAME", name).env("GIT_COMMITTER_EMAIL", email);
        git = draft.identity.iter().fold(git, |git, (name, value)| git.env(name, value));
        git = match &how.key {
            Some(SigningKey::Ssh(path)) => {
                git.set("gpg.format", "ssh").set("user.signingKey", path).arg("-S")
            }
            Some(SigningKey::Gpg(id)) => {
                git.set("gpg.format", "openpgp").set("user.signingKey", id).arg("-S")
            }
            None => git.arg("--no-gpg-sign"),
        };
        let parents = draft.parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let output = git.args(parents).arg("-F").arg(file.path()).arg(draft.tree.to_string()).run().await?;
        let unreadable = |_| Error::Git { action: "commit-tree", detail: "it printed no commit id".into() };
        String::from_utf8_lossy(&output.stdout).trim().parse().map_err(unreadable)
    }
}

fn with_trailer(message: &[u8], name: &str, value: &str) -> Vec<u8> {
    with_last_line(message, name, &format!("{name} {value}"))
}

/// Adds a line to the trailers, in place of those that start with `replaces`.
fn with_last_line(message: &[u8], replaces: &str, last: &str) -> Vec<u8> {
    let is_old = |line: &[u8]| {
        line.get(..replaces.len()).is_some_and(|start| start.eq_ignore_ascii_case(replaces.as_bytes()))
    };
    let kept =
        message.split(|byte| *byte == b'\n').filter(|line| !is_old(line)).collect::<Vec<_>>().join(&b'\n');
    let kept = kept.trim_ascii_end();
    let has_trailers = git2::message_trailers_bytes(kept).is_ok_and(|trailers| trailers.len() > 0);
    [kept, if has_trailers { b"\n" } else { b"\n\n" }, last.as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_trailer_joins_the_others_and_replaces_its_own_kind() {
        let cases = [
            ("fix: a typo", "fix: a typo\n\nBy: ada"),
            ("Fix\n\nWhy.", "Fix\n\nWhy.\n\nBy: ada"),
            ("Fix\n\nFixes: 12", "Fix\n\nFixes: 12\nBy: ada"),
            ("Fix\n\nBy: ada", "Fix\n\nBy: ada"),
            ("Fix\n\nBY: someone else\nFixes: 12", "Fix\n\nFixes: 12\nBy: ada"),
        ];
        for (message, expected) in cases {
            assert_eq!(
                String::from_utf8(super::with_trailer(message.as_bytes(), "By:", "ada")).unwrap(),
                expected
            );
        }
    }
}
