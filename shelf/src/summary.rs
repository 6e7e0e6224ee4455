//! A repository at a glance.

use std::sync::LazyLock;

use git2::{Repository, Tree};
use regex::Regex;
use threadwright_support::text::{one_line, shorten};

use crate::bare::{self, with_repo};
use crate::text::scrub;
use crate::{Commit, Repo, Result, ci};

const MAX_README: usize = 64 << 10;
const MAX_DESCRIPTION: usize = 160;

/// Markup that is dropped, or replaced by its text, in this order.
static MARKUP: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (r"(?s)\A(---|\+\+\+)\n.*?\n(---|\+\+\+)\n", ""),
        (r"(?s)<!--.*?-->|```.*?```|~~~.*?~~~", "\n"),
        (r"(?is)<h[1-6][\s>].*?</h[1-6]>|<style.*?</style>|<script.*?</script>", "\n"),
        (r"!\[[^\]]*\](\([^)]*\)|\[[^\]]*\])?", ""),
        (r"(?m)^(\.\. .*(\n[ \t]+.*)*|\[[^\]]+\]: .*|[ \t]*#.*|=+ .*|\|.*|> \[!.*(\n>.*)*)$", ""),
        (r"(?m)^.*\n(={3,}|-{3,}|~{3,}|\*{3,})[ \t]*$", ""),
        (r"(?s)<a\s[^>]*>(.*?)</a>", "\u{1}$1\u{2}"),
        (r"\[([^\]]*)\](\([^)]*\)|\[[^\]]*\])", "\u{1}$1\u{2}"),
        (r"</?[A-Za-z][^>]*>|&[a-z]+;|\*\*|`|(?m:^>)", ""),
    ]
    .into_iter()
    .filter_map(|(pattern, with)| Some((Regex::new(pattern).ok()?, with)))
    .collect()
});

/// What a list of repositories shows for each, as of the last fetch.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The default branch's name.
    pub default_branch: String,
    /// Its tip, or `None` in an empty repository.
    pub last_commit: Option<Commit>,
    /// The README's first sentence of prose.
    pub description: Option<String>,
    /// The CI files that a push to the default branch sets off. Path filters are taken to match.
    pub ci_files: Vec<String>,
}

impl Repo {
    /// Describes the default branch without asking upstream.
    pub async fn summary(&self) -> Result<Summary> {
        let default_branch = self.default_branch();
        let tip = self.branch_tip(&default_branch).await?;
        with_repo(self.path(), move |repo| {
            let Some(tip) = tip else {
                return Ok(Summary {
                    default_branch,
                    last_commit: None,
                    description: None,
                    ci_files: Vec::new(),
                });
            };
            let commit = bare::commit(repo, tip)?;
            let tree = commit.tree()?;
            Ok(Summary {
                last_commit: Some(Commit::of(&commit)),
                description: readme(repo, &tree)?.as_deref().and_then(first_sentence),
                ci_files: ci::triggered_by_push(repo, &tree, &default_branch)?,
                default_branch,
            })
        })
        .await
    }
}

fn readme(repo: &Repository, tree: &Tree<'_>) -> Result<Option<String>> {
    let mut names: Vec<String> =
        tree.iter().map(|e| String::from_utf8_lossy(e.name_bytes()).into_owned()).collect();
    names.retain(|name| name.split('.').next().is_some_and(|stem| stem.eq_ignore_ascii_case("readme")));
    // Translations have longer names.
    names.sort_by_key(String::len);
    for name in names.iter().map(String::as_str).chain([".github/README.md", "docs/README.md"]) {
        if let Some(file) = bare::read_file(repo, tree, name, MAX_README)? {
            return Ok(Some(String::from_utf8_lossy(&file.bytes).into_owned()));
        }
    }
    Ok(None)
}

fn first_sentence(readme: &str) -> Option<String> {
    let mut text = readme.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (pattern, with) in MARKUP.iter() {
        text = pattern.replace_all(&text, *with).into_owned();
    }
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    // Links are bracketed by control characters by now, so that a row of nothing but links can be told from prose.
    let has_prose = |paragraph: &String| {
        let mut outside_links =
            paragraph.split('\u{1}').map(|piece| piece.rsplit('\u{2}').next().unwrap_or(""));
        outside_links.any(|piece| piece.chars().any(char::is_alphabetic))
    };
    let paragraph = lines.split(|line| line.is_empty()).map(|lines| lines.join(" ")).find(has_prose)?;
    let prose = one_line(&scrub(&paragraph));
    let ends_sentence =
        |&(at, _): &(usize, &str)| at >= 20 && prose[at + 2..].starts_with(char::is_uppercase);
    let end = prose.match_indices(". ").find(ends_sentence).map_or(prose.len(), |(at, _)| at + 1);
    Some(shorten(prose[..end].trim_matches(['*', '_']), MAX_DESCRIPTION))
}

#[cfg(test)]
mod tests {
    #[test]
    fn first_sentences() {
        for (readme, expected) in [
            ("# App\n\nKeeps notes in plain\nfiles. It is small.", Some("Keeps notes in plain files.")),
            ("\u{feff}App\r\n===\r\n\r\n**Fast** `grep`\r\n", Some("Fast grep")),
            ("[![CI](a.svg)](b) [![x][y]][z]\n\nA [web](u) server.", Some("A web server.")),
            ("<h1 align=center>App</h1>\n<p><img\nsrc=a>\n<b>A bot.</b></p>", Some("A bot.")),
            ("[Docs](a) | <a href=b>Chat</a>\n\n<!-- no -->\n> A quote.", Some("A quote.")),
            ("---\ntitle: x\n---\n```\ncode\n```\nAfter code.", Some("After code.")),
            ("===\nApp\n===\n\n.. image:: a\n   :alt: b\n\nIn rst.", Some("In rst.")),
            ("> [!NOTE]\n> Moved.\n\n笔记应用。", Some("笔记应用。")),
            ("# Only a title\n", None),
        ] {
            assert_eq!(super::first_sentence(readme).as_deref(), expected, "{readme}");
        }
    }
}
