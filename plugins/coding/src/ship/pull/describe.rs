//! A report as the title and body of a pull request. Words that are not the host's stay in code blocks, where
//! they mention nobody and close no issue.

use serde::{Deserialize, Serialize};
use threadwright_host::{Error, Result};

use super::template;
use crate::context::Core;
use crate::evidence::lines::marked_sentence;
use crate::evidence::preview::Comparison;
use crate::model::{Job, Work};
use crate::ship::report::{FlagKind, Report};
use crate::words;

pub(super) const REPORT_HEADING: &str = "**Threadwright's report**";

/// A stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Description {
    pub title: String,
    pub body: String,
}

fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n\n", text.trim_matches('\n'))
}

pub(super) async fn describe(core: &Core, job: &Job, report: &Report) -> Result<Description> {
    let changes = core
        .commits_of(job)
        .await?
        .changes(report.span.base, report.span.tip, 0)
        .await
        .map_err(Error::user)?;
    let title = match &changes.commits[..] {
        [only] if !job.notes.contains(&crate::model::Note::Leftovers) => only.subject.clone(),
        // An issue's title is the first line of its task.
        _ if job.goal.issue.is_some() => job.summary(|text| core.redact(text).lines().take(1).collect()),
        _ => job.summary(|text| core.redact(text)),
    };
    let mut body = format!("{REPORT_HEADING} of {}: {}\n\n", report.span.tip, report.totals);
    body += &fenced(&[words::commit_lines(&changes), words::file_lines(&changes)].join("\n\n"));
    let checks = report.checks.iter().flat_map(|run| &run.outcomes).filter(|it| !it.is_setup || !it.exit_ok);
    let mut evidence: Vec<_> = checks
        .map(|it| {
            format!(
                "{} {} ({})",
                if it.exit_ok { '✓' } else { '✗' },
                words::first_line(&it.command, 80),
                it.status
            )
        })
        .collect();
    if evidence.is_empty() {
        evidence.push("No check was run.".to_owned());
    }
    evidence.extend(
        report.checks.iter().flat_map(|run| run.lines(job.base_name())).map(|it| marked_sentence(&it)),
    );
    let id = job.id;
    let sha = report.span.tip;
    let looks = core.host.read(move |sql| Comparison::find(sql, id, sha)).await?;
    evidence.extend(looks.iter().flat_map(Comparison::lines).map(|it| marked_sentence(&it)));
    // A flag about a secret would point everyone at it, and a doubt about the token has been settled.
    evidence.extend(
        report
            .flags
            .iter()
            .filter(|flag| !flag.kind.forces_card() && flag.kind != FlagKind::WorkflowInDoubt)
            .map(|flag| format!("⚠ {}", flag.sentence())),
    );
    body += &fenced(&evidence.join("\n"));
    let Some(plan) = report.pull.as_ref().filter(|plan| plan.number.is_none()) else {
        return Ok(Description { title, body: body.trim_end().to_owned() });
    };
    // The push has landed, so its pull request opens even if the template cannot be read.
    let template =
        template::read(&core.repo(&job.repo)?, &plan.into).await.ok().flatten().unwrap_or_default();
    Ok(Description { title, body: template::fill(&template, &task(core, job), &body, plan.closes) })
}

fn task(core: &Core, job: &Job) -> String {
    match &job.work {
        Work::Task { text } => format!("**Task**\n\n{}", fenced(&words::start_of(text))),
        Work::Command { command, .. } => {
            format!("**Command**\n\n{}", fenced(&words::start_of(&core.redact(command))))
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_closes_its_fence() {
        assert_eq!(super::fenced("a `b`"), "```\na `b`\n```\n\n");
        assert_eq!(super::fenced("````\n@all"), "`````\n````\n@all\n`````\n\n");
    }
}
