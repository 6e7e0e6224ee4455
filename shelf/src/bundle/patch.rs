//! Makes commits of a person's patch, in an index of its own and with no work tree.

use std::fs::{self, File};
use std::path::Path;

use threadwright_support::text::decode;

use crate::bare::{self, Scratch};
use crate::diagnose::words;
use crate::error::At;
use crate::{Error, JobRepo, Result, Sha};

impl JobRepo {
    /// Commits each change in what `git format-patch` or `git diff` wrote on top of `onto`, and returns the new tip.
    /// A change that names no author or subject gets these. The name and address in `author` stand for the
    /// committer too.
    pub async fn apply_patch(
        &self,
        onto: Sha,
        patch: &[u8],
        author: (&str, &str),
        subject: &str,
    ) -> Result<Sha> {
        let scratch = Scratch::new(&self.dir)?;
        let folder = scratch.path();
        let mails = folder.join("mails");
        fs::create_dir(&mails).at(folder)?;
        let split = self.git("mailsplit").args(["-b", "--keep-cr"]).arg(format!("-o{}", mails.display()));
        split.input(as_git_wrote_it(patch), folder)?.run().await?;

        let mut tip = onto;
        for name in bare::names_in(&mails)? {
            let mail = File::open(mails.join(name)).at(folder)?;
            let (body, diff) = (folder.join("body"), folder.join("diff"));
            let headers = self.git("mailinfo").arg("-b").args([&body, &diff]).stdin(mail).run().await?.text();
            // A cover letter has none.
            if fs::metadata(&diff).at(folder)?.len() == 0 {
                continue;
            }
            let header = |name: &str| {
                headers.lines().find_map(|line| line.strip_prefix(name)).filter(|value| !value.is_empty())
            };
            let message = match header("Subject: ") {
                Some(subject) => [subject.as_bytes(), b"\n\n", &fs::read(&body).at(folder)?].concat(),
                None => subject.into(),
            };
            let tree = self.tree_with(tip, &diff, &folder.join("index")).await?;
            let mut commit = self.git("commit-tree").args(["--no-gpg-sign", "-p", &tip.to_string(), &tree]);
            commit = commit.env("GIT_COMMITTER_NAME", author.0).env("GIT_COMMITTER_EMAIL", author.1);
            commit = commit.env("GIT_AUTHOR_NAME", header("Author: ").unwrap_or(author.0));
            commit = commit.env("GIT_AUTHOR_EMAIL", header("Email: ").unwrap_or(author.1));
            commit = commit.env("GIT_AUTHOR_DATE", header("Date: ").unwrap_or_default());
            let printed =
                commit.input([message.trim_ascii_end(), b"\n"].concat(), folder)?.run().await?.text();
            tip = Sha(git2::Oid::from_str(printed.trim())?);
        }
        if tip == onto {
            let why = "It is neither a bundle nor a patch. `git bundle`, `git format-patch` and `git diff` make one.";
            return Err(Error::BadPatch(why.to_owned()));
        }
        self.record_tip(tip).await.map(|()| tip)
    }

    async fn tree_with(&self, commit: Sha, diff: &Path, index: &Path) -> Result<String> {
        let git = |action| self.git(action).env("GIT_INDEX_FILE", index);
        git("read-tree").arg(commit.to_string()).run().await?;
        let applied =
            git("apply").args(["--cached", "--3way", "--whitespace=nowarn"]).arg(diff).output().await?;
        if !applied.success {
            return Err(Error::BadPatch(format!(
                "It does not apply to the job's commits. Make it again on top of them, or send a bundle, whose \
                 conflicts go to the worker. Git said: {}",
                words(&applied.stderr).lines().last().unwrap_or_default()
            )));
        }
        Ok(git("write-tree").run().await?.text().trim().to_owned())
    }
}

/// Undoes what editors and Windows shells do to a file: UTF-16, a byte order mark, CRLF, and no last line break.
fn as_git_wrote_it(patch: &[u8]) -> Vec<u8> {
    let text = decode(patch);
    let mut bytes = text.map_or_else(|| patch.to_owned(), |text| text.trim_start_matches('\u{feff}').into());
    // Git ends its own lines with LF, even in a patch to a file that has CRLF.
    let lines: Vec<_> = bytes.split(|byte| *byte == b'\n').collect();
    if lines[0].ends_with(b"\r") {
        bytes = lines
            .iter()
            .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
            .collect::<Vec<_>>()
            .join(&b'\n');
    }
    if !bytes.ends_with(b"\n") {
        bytes.push(b'\n');
    }
    bytes
}
