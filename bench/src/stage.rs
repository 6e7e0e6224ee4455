//! One benchmark's folder: a forge of bare repositories, an empty home, a config and a scripted model.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use scripted_model::{Api, ScriptedModel};
use tempfile::TempDir;
use tokio::process::Command;

use crate::{Result, setting};

/// A temporary folder, which goes when this does.
pub struct Stage {
    folder: TempDir,
    /// The model that the config names.
    pub model: ScriptedModel,
}

/// Runs git with no settings of the user's, and returns what it printed.
pub fn git(folder: &Path, args: &[&str]) -> Result<String> {
    let output = std::process::Command::new("git")
        .args(args)
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .envs(["AUTHOR", "COMMITTER"].map(|role| (format!("GIT_{role}_NAME"), "Bench")))
        .envs(["AUTHOR", "COMMITTER"].map(|role| (format!("GIT_{role}_EMAIL"), "bench@example.test")))
        .current_dir(folder)
        .output()?;
    if !output.status.success() {
        return Err(format!("git {args:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

impl Stage {
    /// `config` goes on from `[coding]`, and may open other sections. User 200 is an owner.
    pub async fn new(config: &str) -> Result<Self> {
        let folder = TempDir::with_prefix("threadwright-bench-")?;
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755))?;
        let stage = Self { folder, model: ScriptedModel::start().await };
        fs::create_dir(stage.path("home"))?;
        stage.configure(config)?;
        Ok(stage)
    }

    /// Writes the config anew.
    pub fn configure(&self, config: &str) -> Result {
        let (tiers, model) = ("[tiers]\nowner = { users = [\"200\"] }", self.model.config(Api::OpenAi));
        let text = format!("{tiers}\n[models.default]\n{model}\n[coding]\nforge = \"./forge\"\n{config}\n");
        self.write("threadwright.toml", &text)
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the folder.
    pub fn write(&self, name: &str, text: &str) -> Result {
        let path = self.path(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(path, text)?)
    }

    /// Makes the remote `name` with this many source files of about 1 KiB, and returns a clone of it.
    pub fn repository(&self, name: &str, files: usize) -> Result<PathBuf> {
        let (clone, bare) = (self.path(&format!("clones/{name}")), format!("forge/{name}.git"));
        for number in 0..files {
            let lines = (0..30).map(|line| format!("pub const VALUE_{number}_{line}: u32 = {line};\n"));
            self.write(
                &format!("clones/{name}/src/{}/{number}.rs", number / 100),
                &lines.collect::<String>(),
            )?;
        }
        git(&clone, &["init", "-q", "-b", "main"])?;
        git(&clone, &["config", "gc.auto", "0"])?;
        // Straight into one pack, as a clone has them.
        git(&clone, &["-c", "core.bigFileThreshold=1", "add", "-A"])?;
        git(&clone, &["commit", "-qm", "Begin"])?;
        git(&self.path(""), &["init", "-q", "--bare", "-b", "main", &bare])?;
        git(&clone, &["remote", "add", "origin", &self.path(&bare).to_string_lossy()])?;
        git(&clone, &["push", "-qu", "origin", "main"])?;
        Ok(clone)
    }

    /// A program in this folder, with an empty home and no variable of the user's but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let log = fs::File::options().create(true).append(true).open(self.path("log"))?;
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().env("PATH", setting("PATH")?);
        command.env("HOME", self.path("home")).env(ScriptedModel::KEY_ENV, ScriptedModel::KEY);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).kill_on_drop(true);
        Ok(command)
    }

    /// The release binary, with these arguments.
    pub fn threadwright(&self, args: &[&str]) -> Result<Command> {
        let mut command = self.command(setting("THREADWRIGHT")?)?;
        command.args(args).env("DISCORD_TOKEN", discord_standin::TOKEN);
        Ok(command)
    }

    /// The last of what this folder's programs have printed.
    pub fn log(&self) -> String {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        log[log.floor_char_boundary(log.len().saturating_sub(4000))..].to_owned()
    }
}
