//! The tasks, each a file under `tasks/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use crate::Result;

/// The file also has a `solution`, which only the runner's own tests read.
#[derive(Deserialize)]
pub struct Task {
    #[serde(skip)]
    pub name: String,
    /// What the worker is asked.
    pub request: String,
    /// The repository, as it starts.
    files: BTreeMap<String, String>,
    /// Python, run in the repository's root once the worker is gone.
    hidden_test: String,
}

impl Task {
    /// By name. With `only`, just those.
    pub fn load(folder: &Path, only: &[String]) -> Result<Vec<Self>> {
        let mut tasks = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
            let path = entry?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml")) {
                let task = toml::from_str(&fs::read_to_string(&path)?)
                    .map_err(|error| format!("{}: {error}", path.display()))?;
                tasks.push(Self { name: name.into(), ..task });
            }
        }
        tasks.sort_by(|a, b| a.name.cmp(&b.name));
        let names: Vec<_> = tasks.iter().map(|task| task.name.as_str()).collect();
        if names.is_empty() {
            return Err(format!("{} has no .toml files, and so no tasks.", folder.display()).into());
        }
        if let Some(unknown) = only.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(format!("There is no task `{unknown}`. The tasks are: {}.", names.join(", ")).into());
        }
        tasks.retain(|task| only.is_empty() || only.contains(&task.name));
        Ok(tasks)
    }

    /// Makes a bare repository with the task's files in one commit, and gives its path.
    pub fn publish(&self, folder: &Path) -> Result<String> {
        let draft = folder.join("draft");
        for (name, text) in &self.files {
            let path = draft.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&draft))?;
            fs::write(path, text)?;
        }
        fs::write(draft.join(".gitignore"), "__pycache__/\n")?;
        let commit = "-c user.name=Threadwright -c user.email=threadwright@localhost commit -qm Begin";
        for arguments in ["init -qb main", "add .", commit, "clone -q --bare . ../upstream.git"] {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            let ran = git
                .args(arguments.split(' '))
                .current_dir(&draft)
                .output()
                .map_err(|error| format!("git: {error}"))?;
            if !ran.status.success() {
                return Err(format!("git {arguments}: {}", String::from_utf8_lossy(&ran.stderr)).into());
            }
        }
        Ok(folder.join("upstream.git").display().to_string())
    }

    /// A command that succeeds only if the hidden test runs to its end. Code that exits early does not pass.
    pub fn judge(&self) -> String {
        let test = &self.hidden_test;
        format!(
            "timeout 120 python3 -B - <<'END_OF_TEST'\n{test}\nraise SystemExit(42)\nEND_OF_TEST\ntest $? = 42"
        )
    }
}
