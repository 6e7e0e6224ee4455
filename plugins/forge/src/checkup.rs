//! The plugin's part of `threadwright doctor`: each login with its permissions and expiry, and each project.

use std::sync::Arc;

use chrono::Utc;
use threadwright_host::Finding;

use crate::account::Grant;
use crate::config::{Credentials, Site};
use crate::http::{Http, Installed, PERMISSIONS};
use crate::{Access, Forges, Gap, Kind, Project, Result};

const WARN_DAYS_BEFORE_EXPIRY: i64 = 14;
const NO_WORKFLOWS: &str = "so a change to `.github/workflows` cannot be pushed";

impl Forges {
    /// Tries each login, and looks up each linked person.
    pub async fn examine(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for site in self.sites.get().iter() {
            for (number, (owner, credentials)) in site.all_credentials().enumerate() {
                let owner = owner.map(|owner| format!(" for {owner}")).unwrap_or_default();
                let subject = format!("Forge {}{owner}", site.name);
                let look = async {
                    let http = self.clients.for_account(site, credentials)?;
                    match credentials {
                        Credentials::Token(_) => findings.extend(of_token(&subject, &http).await?),
                        Credentials::App { .. } => findings.extend(of_app(&subject, &http).await?),
                    }
                    if number == 0 {
                        findings.extend(of_people(&subject, site, &http).await?);
                    }
                    Result::<()>::Ok(())
                };
                if let Err(error) = look.await {
                    findings.push(Finding::failure(&subject, error));
                }
            }
        }
        findings
    }
}

async fn of_token(subject: &str, http: &Http) -> Result<Vec<Finding>> {
    let account = http.account().await?;
    let Grant { scopes, expires } = http.grant().await?;
    let mut facts = vec![match account.as_str() {
        "" => "its token is accepted, and has no account".to_owned(),
        account => format!("it is logged in as {account}"),
    }];
    facts.extend(scopes.as_ref().map(|scopes| format!("with the scopes {}", scopes.join(", "))));
    facts.extend(expires.map(|day| format!("until {day}")));
    let mut findings = vec![Finding::ok(subject, facts.join(", "))];

    let lacks = |wanted: &[&str]| {
        scopes.as_ref().is_some_and(|scopes| !scopes.iter().any(|scope| wanted.contains(&scope.as_str())))
    };
    match http.site.kind {
        Kind::GitHub if lacks(&["repo", "public_repo"]) => {
            findings.push(Finding::failure(subject, "its token lacks the `repo` scope. Add it."));
        }
        Kind::GitHub if lacks(&["workflow"]) => findings.push(Finding::warning(
            subject,
            format!("its token lacks the `workflow` scope, {NO_WORKFLOWS}."),
        )),
        Kind::GitLab if lacks(&["api"]) => {
            findings
                .push(Finding::failure(subject, "its token lacks the `api` scope. Make one that has it."));
        }
        _ => {}
    }
    if let Some(day) =
        expires.filter(|day| (*day - Utc::now().date_naive()).num_days() < WARN_DAYS_BEFORE_EXPIRY)
    {
        let fix = format!("its token expires on {day}. Put a new one in {}.", http.place);
        findings.push(Finding::warning(subject, fix));
    }
    Ok(findings)
}

async fn of_app(subject: &str, http: &Arc<Http>) -> Result<Vec<Finding>> {
    let account = http.account().await?;
    http.for_lookups().await?;
    let installations = http.installations().await?;
    let owners: Vec<_> = installations.iter().map(owner).collect();
    let facts = format!("it is the App {account}, installed on {}, and renews its tokens", owners.join(", "));
    let troubles = installations.iter().filter_map(|installed| of_installation(subject, installed));
    Ok([Finding::ok(subject, facts)].into_iter().chain(troubles).collect())
}

fn owner(installed: &Installed) -> &str {
    installed.account["login"].as_str().or(installed.account["slug"].as_str()).unwrap_or("an account")
}

fn of_installation(subject: &str, installed: &Installed) -> Option<Finding> {
    let owner = owner(installed);
    if installed.suspended_at.is_some() {
        return Some(Finding::warning(
            subject,
            format!("{owner} has suspended the App. Unsuspend it there."),
        ));
    }
    let is_granted = |name: &str, level: &str| {
        installed.permissions.get(name).is_some_and(|granted| level == "read" || granted != "read")
    };
    let missing = PERMISSIONS.into_iter().filter(|(name, level)| !is_granted(name, level));
    let missing: Vec<_> = missing.map(|(name, level)| format!("{name} ({level})")).collect();
    let text = match &missing[..] {
        [] => return None,
        [only] if only.starts_with("workflows") => format!("on {owner} it lacks {only}, {NO_WORKFLOWS}."),
        _ => format!(
            "on {owner} it lacks {}. Add them to the App's permissions, and accept the change there.",
            missing.join(", ")
        ),
    };
    Some(Finding::warning(subject, text))
}

async fn of_people(subject: &str, site: &Site, http: &Arc<Http>) -> Result<Vec<Finding>> {
    let http = http.for_lookups().await?;
    let mut findings = Vec::new();
    for login in site.people.values() {
        if http.identity_of(login).await?.is_none() {
            let fix = format!(
                "`people` names {login}, who has no account there. Correct it: anyone could take it."
            );
            findings.push(Finding::failure(subject, fix));
        }
    }
    Ok(findings)
}

impl Project {
    /// Tries what a job needs of the project: pushing to a branch, and reading pull requests, issues and a commit's CI.
    pub async fn examine(&self, subject: &str, branch: &str, sha: Option<&str>) -> Vec<Finding> {
        let access = match self.access(branch).await {
            Ok(Access::Direct) => format!("`{branch}` takes pushes"),
            Ok(Access::Protected) => format!("`{branch}` takes pull requests"),
            Ok(Access::ReadOnly) => "it takes pull requests from a fork".to_owned(),
            Err(error) => return vec![Finding::failure(subject, error)],
        };
        let mut troubles = Vec::new();
        troubles.extend(self.find_pull(self, branch).await.err().map(|error| error.to_string()));
        troubles.extend(self.newest_issues(1).await.err().map(|error| error.to_string()));
        if let Some(sha) = sha {
            match self.ci(sha).await {
                Ok(ci) => troubles.extend(ci.gaps.into_iter().map(Gap::sentence).map(str::to_owned)),
                Err(error) => troubles.push(error.to_string()),
            }
        }
        let rest =
            if troubles.is_empty() { ", and its pull requests, issues and CI can be read" } else { "" };
        let warnings = troubles.into_iter().map(|trouble| Finding::warning(subject, trouble));
        [Finding::ok(subject, access + rest)].into_iter().chain(warnings).collect()
    }
}
