//! The `[skills]` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_host::{Config, ConfigError};

const DIR: &str = "skills";

/// A skill is a folder of instructions for workers, with a `SKILL.md`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct SkillsConfig {
    /// The folder that holds your skills, up to four levels down. If you set this, the folder must exist.
    #[schemars(extend("default" = DIR))]
    dir: Option<PathBuf>,
    #[serde(skip)]
    pub folder: PathBuf,
    /// Folders of skills on repositories' default branches, such as `{ "acme/app" = ".agents/skills" }`. Every job of
    /// that repository gets them.
    pub linked: BTreeMap<String, String>,
    /// Skills that every job gets, except one on a stranger's code.
    pub always: Vec<String>,
    /// What happens if a skill that `always` or a chat agent names cannot load. With `true` the job goes on without it,
    /// and with `false` the task is refused.
    pub skip_unavailable: bool,
}

impl SkillsConfig {
    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let mut skills: Self = config.section("skills")?;
        skills.folder = config.resolve(skills.dir.as_deref().unwrap_or(DIR.as_ref()));
        if skills.dir.is_some() && !skills.folder.is_dir() {
            let problem = format!("{} is not a folder. Make it, or correct `dir`.", skills.folder.display());
            return Err(config.error_at(&["skills", "dir"], problem));
        }
        for (repo, folder) in &mut skills.linked {
            *folder =
                folder.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
            if repo.split('/').count() != 2 || folder.split('/').any(|part| part == "..") {
                let problem =
                    "a link is a repository and a folder in it, such as \"acme/app\" = \".agents/skills\".";
                return Err(config.error_at(&["skills", "linked", repo], problem));
            }
        }
        Ok(skills)
    }
}
