//! The `[skills]` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use threadwright_host::{Config, ConfigError};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct SkillsConfig {
    dir: Option<PathBuf>,
    #[serde(skip)]
    pub folder: PathBuf,
    /// Shelf repositories, each with the folder on its default branch that holds skills.
    pub linked: BTreeMap<String, String>,
    /// Carried into every job.
    pub always: Vec<String>,
    pub skip_unavailable: bool,
}

impl SkillsConfig {
    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let mut skills: Self = config.section("skills")?;
        skills.folder = config.resolve(skills.dir.as_deref().unwrap_or("skills".as_ref()));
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
