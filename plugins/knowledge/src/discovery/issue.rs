//! The route to a forge's tracker.

use std::time::Duration;

use serde_json::{Value, json};
use threadwright_forge::{Issue, Project};
use threadwright_host::{Error, Result, Text};

use super::{Decision, Discovery, Route};
use crate::core::Core;
use crate::entries::terms::{self, likeness};

const PATIENCE: Duration = Duration::from_secs(15);
const LOOKED_AT: usize = 50;
const SEARCH_WORDS: usize = 5;

/// A forge that will not say is taken to be public.
pub(super) async fn is_private(project: &Project) -> bool {
    matches!(tokio::time::timeout(PATIENCE, project.is_private()).await, Ok(Ok(true)))
}

async fn existing(project: &Project, summary: &str) -> Result<Option<Issue>> {
    let is_alike = |issue: &Issue| likeness(&issue.title, summary) >= 0.75;
    // A search may lag behind, and would then miss an issue filed just before a crash.
    if let Some(issue) = project.newest_issues(LOOKED_AT).await?.into_iter().find(is_alike) {
        return Ok(Some(issue));
    }
    let words = summary.split(|c: char| !c.is_alphanumeric()).filter(|word| !terms::of(word).is_empty());
    let words = words.take(SEARCH_WORDS).collect::<Vec<_>>().join(" ");
    Ok(project.search_issues(&words, LOOKED_AT).await?.into_iter().find(is_alike))
}

/// The worker's words go in a fence, where they cannot mention anyone or show a picture.
fn body(discovery: &Discovery) -> String {
    let Discovery { source, finding, .. } = discovery;
    let text = finding.text();
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!(
        "A worker reported this ({}) in job {}:\n\n{fence}\n{text}\n{fence}\n",
        finding.category.name(),
        source.job
    )
}

pub(super) async fn file(core: &Core, discovery: &Discovery, decision: &Decision) -> Result<(Text, Value)> {
    let Discovery { source, finding, .. } = discovery;
    let project = core.project(&source.repo)?.ok_or_else(|| {
        Error::user(format!(
            "{} is on no forge in the config. Add `[forges.NAME]`, or route it elsewhere.",
            source.repo.name
        ))
    })?;
    if finding.is_sensitive() && decision.route != Route::PublicIssue && !is_private(&project).await {
        return Err(Error::user(
            "It is about security, and the tracker is not known to be private. `public_issue` files it anyway.",
        ));
    }
    let told = |lead: &str, issue: Issue, is_new: bool| {
        let closed = if issue.is_open { "" } else { " (closed)" };
        let made = json!({ "issue": issue.number, "url": issue.url, "is_new": is_new });
        (Text::from(lead).link(format!("issue {}{closed}", issue.number), issue.url), made)
    };
    if let Some(issue) = existing(&project, &finding.summary).await? {
        return Ok(told("is on the tracker already, as ", issue, false));
    }
    if decision.is_sent {
        return Err(Error::user(
            "The bot restarted while filing it, and the forge does not list it. Route it again.",
        ));
    }
    let sent =
        Discovery { decision: Some(Decision { is_sent: true, ..decision.clone() }), ..discovery.clone() };
    core.host.write(move |tx| sent.save(tx)).await?;
    Ok(told("is filed as ", project.file_issue(&finding.summary, &body(discovery)).await?, true))
}
