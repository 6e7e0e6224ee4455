//! Where a discovery can go, and which way is suggested.

use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_host::Result;

use super::{Category, Discovery, issue};
use crate::core::Core;
use crate::entries::{self, Kind, Scope};

/// A pattern with this many lines of detail is a procedure, which is better loaded only when it is needed.
const STEPS_OF_A_SKILL: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Route {
    Knowledge,
    Standard,
    Decision,
    Skill,
    AgentsMd,
    Issue,
    /// An issue, even for a security finding on a tracker that anyone can read.
    PublicIssue,
    Task,
    Memory,
    Discard,
}

impl Route {
    /// Each with its name and its label.
    pub const ALL: [(Self, &str, &str); 10] = [
        (Self::Knowledge, "knowledge", "Knowledge"),
        (Self::Standard, "standard", "Standard"),
        (Self::Decision, "decision", "Decision"),
        (Self::Skill, "skill", "Skill"),
        (Self::AgentsMd, "agents_md", "AGENTS.md"),
        (Self::Issue, "issue", "Issue"),
        (Self::PublicIssue, "public_issue", "Issue, even if public"),
        (Self::Task, "task", "New task"),
        (Self::Memory, "memory", "My memory"),
        (Self::Discard, "discard", "Discard"),
    ];

    pub fn label(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::deserialize(json!(word.to_lowercase().replace(['.', ' ', '-'], "_"))).ok()
    }

    /// Whether it gets a button on this discovery's own card.
    pub fn suits(self, core: &Core, discovery: &Discovery) -> bool {
        let has_forge = || core.project(&discovery.source.repo).is_ok_and(|project| project.is_some());
        let may_be_public = discovery.finding.is_sensitive() && discovery.suggested != Self::Issue;
        match self {
            Self::Issue => has_forge() && !may_be_public,
            Self::PublicIssue => has_forge() && may_be_public,
            _ => true,
        }
    }

    pub async fn suggested_for(core: &Core, discovery: &Discovery) -> Result<Self> {
        let Discovery { source, finding, .. } = discovery;
        let scope = Scope::Repo(source.repo.clone());
        let text = finding.text();
        let is_known = core.host.read(move |sql| {
            Kind::SHARED.iter().try_fold(false, |known, kind| {
                Ok(known || entries::twin(sql, &scope, *kind, &text)?.is_some())
            })
        });
        let project = core.project(&source.repo).unwrap_or_default();
        Ok(match (finding.category, project) {
            _ if source.is_untrusted || is_known.await? => Self::Discard,
            // Not a task either, whose words would be published with its pull request.
            (_, project) if finding.is_sensitive() => match project {
                Some(project) if issue::is_private(&project).await => Self::Issue,
                _ => Self::Knowledge,
            },
            (Category::Bug | Category::Performance, Some(_)) => Self::Issue,
            (Category::Bug, None) => Self::Task,
            (Category::Convention, _) => Self::Standard,
            (Category::Pattern, _) if finding.detail.lines().count() >= STEPS_OF_A_SKILL => Self::Skill,
            _ => Self::Knowledge,
        })
    }
}
