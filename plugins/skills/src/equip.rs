//! Which skills a job gets, and how its worker comes by them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright_host::{Error, Result};
use threadwright_jobs::{Extension, Kit, Task};
use threadwright_worker::HostTool;
use threadwright_worker::agent::{ToolDefinition, ToolResult};
use threadwright_worker::sandbox::Sandbox;

use crate::library::{Catalogue, Found, Library, Source};
use crate::manifest::Manifest;

pub(crate) struct Equipper(pub Arc<Library>);

struct Loaded {
    manifest: Manifest,
    /// On the host.
    folder: PathBuf,
    is_named: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Why {
    Named,
    Carried,
    /// It belongs to the job's repository, or was accepted for all.
    AtHand,
}

/// A skill that was accepted for one repository is that repository's business alone.
fn is_for(skill: &Found, task: &Task) -> bool {
    match &skill.source {
        Source::Saved { repo, .. } => {
            !task.is_untrusted && repo.as_ref().is_none_or(|repo| *repo == task.repo)
        }
        _ => true,
    }
}

/// Whether it belongs to no repository, or to the task's.
fn is_near(skill: &Found, task: &Task) -> bool {
    skill.source.repo().is_none_or(|repo| repo == task.repo)
}

impl Equipper {
    /// The task's skills, and a sentence on each that it goes without.
    async fn choose(&self, task: &Task) -> Result<(Vec<Loaded>, Vec<String>)> {
        let config = self.0.settings.get();
        let mut catalogue = self.0.catalogue().await?;
        catalogue.skills.retain(|skill| is_for(skill, task));
        catalogue.skills.sort_by_key(|skill| match skill.source {
            Source::Folder(_) => 0,
            Source::Linked { .. } if is_near(skill, task) => 1,
            Source::Linked { .. } => 2,
            Source::Saved { .. } => 3,
        });
        let carried = task.staff.carried_skills.iter().chain(&config.always).filter(|_| !task.is_untrusted);
        let at_hand =
            catalogue.skills.iter().filter(|it| !matches!(it.source, Source::Folder(_)) && is_near(it, task));
        let wanted = (task.staff.skills.iter().map(|name| (name.to_lowercase(), Why::Named)))
            .chain(carried.map(|name| (name.to_lowercase(), Why::Carried)))
            .chain(at_hand.map(|skill| (skill.name.clone(), Why::AtHand)));
        let mut loaded = Vec::new();
        let mut skipped = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for (name, why) in wanted.filter(|(name, _)| seen.insert(name.clone())).collect::<Vec<_>>() {
            let shown = name.replace('`', "'");
            let is_meant =
                |skill: &&Found| skill.name == name && (why != Why::AtHand || is_near(skill, task));
            let meant = catalogue.skills.iter().find(is_meant);
            match self.load(&catalogue, meant).await {
                Ok((manifest, folder)) => {
                    loaded.push(Loaded { manifest, folder, is_named: why == Why::Named })
                }
                // A command or an update must not fail for what only a worker would use.
                Err(problem) if why == Why::Named && task.has_worker => {
                    return Err(Error::user(format!(
                        "The skill `{shown}` cannot be loaded: {problem}. `skill_list` shows those that can."
                    )));
                }
                Err(problem) if why == Why::Carried && task.has_worker && !config.skip_unavailable => {
                    return Err(Error::user(format!(
                        "The skill `{shown}`, which the config gives this job, cannot be loaded: {problem}. \
                         Mend it, or set `skip_unavailable` under `[skills]`."
                    )));
                }
                Err(problem) => skipped.push(format!("It goes without the skill `{shown}`: {problem}.")),
            }
        }
        Ok((loaded, skipped))
    }

    async fn load(
        &self,
        catalogue: &Catalogue,
        skill: Option<&Found>,
    ) -> Result<(Manifest, PathBuf), String> {
        let skill = skill.ok_or(match catalogue.unread.is_empty() {
            true => "there is none of that name",
            false => "there is none of that name, and a linked repository cannot be read",
        })?;
        Ok((skill.manifest.clone()?, self.0.copy_of(skill).await.map_err(|error| error.to_string())?))
    }
}

#[async_trait]
impl Extension for Equipper {
    async fn admit(&self, task: &Task) -> Result<()> {
        if task.staff.skills.is_empty()
            && task.staff.carried_skills.is_empty()
            && self.0.settings.get().always.is_empty()
        {
            return Ok(());
        }
        self.0.fetch().await?;
        self.choose(task).await.map(drop)
    }

    async fn equip(&self, task: &Task, kit: &mut Kit) -> Result<()> {
        let (skills, skipped) = self.choose(task).await?;
        kit.disclosures.extend(skipped);
        if skills.is_empty() {
            return Ok(());
        }
        let mut section = "Skills. Before work that one fits, load it with the `skill` tool:".to_owned();
        for Loaded { manifest: Manifest { name, description, .. }, folder, is_named } in &skills {
            section += &format!(
                "\n- {name}{}: {description}",
                if *is_named { " (the person asks you to use it)" } else { "" }
            );
            kit.mounts.push((folder.clone(), Path::new("/skills").join(name)));
        }
        let names: Vec<_> = skills.iter().map(|skill| skill.manifest.name.as_str()).collect();
        kit.disclosures.push(format!("Skills: {}.", names.join(", ")));
        kit.prompt.push(section);
        kit.tools.push(Arc::new(SkillTool(skills)));
        Ok(())
    }
}

struct SkillTool(Vec<Loaded>);

#[async_trait]
impl HostTool for SkillTool {
    fn definition(&self) -> ToolDefinition {
        let schema =
            json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
        ToolDefinition::new("skill", "Load a skill's instructions.", schema)
    }

    async fn run(&self, arguments: &Value, sandbox: &Sandbox) -> ToolResult {
        let name = arguments["name"].as_str().unwrap_or_default().trim().to_lowercase();
        let Some(skill) = self.0.iter().find(|skill| skill.manifest.name == name) else {
            let names: Vec<_> = self.0.iter().map(|skill| skill.manifest.name.as_str()).collect();
            return ToolResult::error(format!(
                "There is no such skill. The skills are: {}.",
                names.join(", ")
            ));
        };
        let folder = sandbox.mount_path(&skill.folder).unwrap_or(skill.folder.clone());
        ToolResult::ok(format!(
            "The skill's files are in {}, read-only.\n\n{}",
            folder.display(),
            skill.manifest.instructions
        ))
    }
}
