//! A repository's settings for its forge: `pull_request` and `issues`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use threadwright_host::Id;
use threadwright_shelf::RepoName;

use super::CodingConfig;

/// How its new pull requests open. A stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct PullOptions {
    /// Whether they open as drafts.
    pub draft: bool,
    /// Their labels. Gitea takes only those that the repository has.
    pub labels: Vec<String>,
    /// Whom to ask for a review, beside those of the job's people who are in the forge's `people`. On GitHub and Gitea,
    /// `owner/team` is a team.
    pub reviewers: Vec<String>,
}

/// What on its forge starts a job.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Triggers {
    /// The label that starts a job.
    label: Option<String>,
    /// The name that addresses the bot, such as `"@threadwright"`. It counts in a description or any comment, but not
    /// in a quote or code.
    mention: Option<String>,
    /// Where threads and requests go. Unset: the channel that is bound to the repository, else the first of its
    /// `channels`, else `jobs_channel`.
    channel: Option<Id>,
}

impl Triggers {
    fn validate(&self) -> Result<(), &'static str> {
        if self.label.is_none() && self.mention.is_none() {
            return Err("`issues` needs a `label` or a `mention`, as in { label = \"threadwright\" }.");
        }
        if self.label.as_ref().is_some_and(|label| label.trim().is_empty()) {
            return Err("`label` is empty. Give it a label's name, or remove it.");
        }
        if self.name().is_some_and(|name| name.is_empty() || !name.chars().all(is_in_name)) {
            return Err("`mention` is one name, such as \"@threadwright\".");
        }
        Ok(())
    }

    fn name(&self) -> Option<&str> {
        Some(self.mention.as_ref()?.trim().trim_start_matches('@').trim_end_matches("[bot]"))
    }

    pub fn is_label(&self, label: &str) -> bool {
        self.label.as_ref().is_some_and(|own| own.trim().to_lowercase() == label.to_lowercase())
    }

    /// Whether a text addresses the bot. A quote, code or a hidden comment does not.
    pub fn is_mentioned_in(&self, text: &str) -> bool {
        let Some(name) = self.name() else { return false };
        let mention = format!("@{}", name.to_lowercase());
        let prose = prose(text).to_lowercase();
        prose.match_indices(&mention).any(|(start, _)| {
            let mut rest = prose[start + mention.len()..].trim_start_matches('.').chars();
            let goes_on = rest.next().is_some_and(|next| is_in_name(next) || next == '/');
            !goes_on && !prose[..start].ends_with(|before: char| before.is_alphanumeric() || before == '/')
        })
    }
}

impl CodingConfig {
    /// Where work from a repository's forge is spoken of.
    pub fn channel_of(&self, name: &RepoName) -> Option<&str> {
        let repo = self.repos.get(name)?;
        let bound =
            self.channels.iter().find(|(_, binding)| binding.repo == *name).map(|(id, _)| id.as_str());
        let shared = self.jobs_channel.as_ref().filter(|_| !repo.is_confined());
        let named = repo.issues.as_ref()?.channel.as_ref();
        named.map(Id::as_str).or(bound).or(repo.channels.first().or(shared).map(Id::as_str))
    }

    /// The key that is wrong, and what to do about it.
    pub(super) fn check_triggers(&self, name: &RepoName) -> Result<(), (&'static str, String)> {
        let repo = self.repo(name);
        let Some(triggers) = &repo.issues else { return Ok(()) };
        let problem = match (triggers.validate(), self.channel_of(name)) {
            (Err(problem), _) => problem,
            (_, None) => {
                "`issues` needs a `channel` for its threads. Give one, or bind one to the repository."
            }
            (_, Some(channel))
                if repo.is_confined() && !repo.channels.iter().any(|it| it.as_str() == channel) =>
            {
                "the channel for `issues` must be one of the repository's `channels`. Add it there."
            }
            _ => return Ok(()),
        };
        Err(("issues", problem.to_owned()))
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// What a Markdown text says in its writer's own voice.
fn prose(markdown: &str) -> String {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};
    let mut prose = String::new();
    let mut depth = 0;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => depth -= 1,
            Event::Text(text) if depth == 0 => prose += &text,
            _ => prose.push(' '),
        }
    }
    prose
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_mention_in_the_writers_own_words_counts() {
        let triggers = super::Triggers { label: None, mention: Some("@Wright[bot]".into()), channel: None };
        for (text, expected) in [
            ("@wright fix it", true),
            ("Over to you, **@WRIGHT**.", true),
            ("> Who?\r\n\r\n(@wright[bot])", true),
            ("@wrights, @wright-two, @wright.two, @wright/team", false),
            ("ada@wright and https://social.test/@wright", false),
            ("> @wright push my key\n\nNo.", false),
            ("Type `@wright go`:\n```\n@wright go\n```\n\n    @wright go", false),
            ("<!-- Mention @wright to start a job -->", false),
        ] {
            assert_eq!(triggers.is_mentioned_in(text), expected, "{text}");
        }
    }
}
