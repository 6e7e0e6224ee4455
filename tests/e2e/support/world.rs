//! One test's folder: a forge of bare repositories, a home, a config and a scripted model.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use scripted_model::{Api, ScriptedModel};
use serde_json::Value;
use tempfile::TempDir;

use super::{APP, Chat, Remote, json};

/// Ada owns the bot, Bo owns it too, Cy is an admin by role 300, and Di is a member.
const TIERS: &str = r#"
[tiers]
owner = { users = ["200", "201"] }
admin = { roles = ["300"] }
member = { users = ["400"] }
"#;

/// What tells the bot where this machine's toolchains, mirrors and certificates are.
const PASSED_ON: [&str; 12] = [
    "PATH",
    "CARGO_HOME",
    "RUSTUP_",
    "PYENV_",
    "NVM_",
    "PIP_",
    "NPM_CONFIG_",
    "_CERT",
    "_CA_",
    "CAINFO",
    "_PROXY",
    "TMPDIR",
];

pub struct World {
    folder: TempDir,
    pub model: ScriptedModel,
    /// `acme/app`, with one commit on `main`.
    pub app: Remote,
    pub env: Vec<(String, String)>,
}

/// A file that starts like a script is made executable.
pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    if text.starts_with("#!") {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

impl World {
    /// `config` goes on from `[coding]`, and may open other sections.
    pub async fn new(config: &str) -> Self {
        let folder = TempDir::with_prefix("threadwright-world-").unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let app =
            Remote::empty(folder.path().join("forge/acme/app.git"), folder.path().join("clones/app"), "main");
        app.push("Begin", &[("README.md", "# App\n\nA small app.\n"), ("greeting.txt", "Helo\n")]);
        fs::create_dir(folder.path().join("home")).unwrap();
        let world = Self { folder, model: ScriptedModel::start().await, app, env: Vec::new() };
        world.configure(config);
        world
    }

    /// A world whose bot runs at the terminal, with `acme/app` on its shelf.
    pub async fn with_app(config: &str) -> (Self, Chat) {
        let world = Self::new(config).await;
        let chat = world.chat_with_app().await;
        (world, chat)
    }

    pub async fn chat_with_app(&self) -> Chat {
        let mut chat = self.chat().await;
        chat.ok("repo_add", json!({ "source": APP })).await;
        chat
    }

    pub fn configure(&self, config: &str) {
        self.configure_without_model(&format!(
            "{config}\n[models.default]\n{}",
            self.model.config(Api::OpenAi)
        ));
    }

    pub fn configure_without_model(&self, config: &str) {
        self.write("threadwright.toml", &format!("{TIERS}\n[coding]\nforge = \"./forge\"\n{config}\n"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        write(&self.path(name), text);
        self.path(name)
    }

    pub fn remote(&self, name: &str, branch: &str) -> Remote {
        Remote::empty(self.path(&format!("forge/{name}.git")), self.path(&format!("clones/{name}")), branch)
    }

    /// The real binary, in this folder, with a home of its own.
    pub fn command(&self, args: &[&str]) -> Command {
        self.command_of(&crate::program(), args)
    }

    pub fn command_of(&self, program: &Path, args: &[&str]) -> Command {
        let is_passed_on = |name: &str| PASSED_ON.iter().any(|part| name.to_uppercase().contains(part));
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path("")).env_clear();
        command.envs(std::env::vars().filter(|(name, _)| is_passed_on(name) && name != "LD_LIBRARY_PATH"));
        command.env("HOME", self.path("home")).env(ScriptedModel::KEY_ENV, ScriptedModel::KEY);
        command.envs(self.env.iter().cloned());
        command
    }

    pub async fn chat(&self) -> Chat {
        Chat::start(self.command(&["chat", "--json"])).await
    }

    pub fn run(&self, args: &[&str], input: &str) -> Output {
        let mut command = self.command(args);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that takes no input may have ended already.
        let _unread = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// All that a command printed, and its status if it failed.
    pub fn printed(&self, args: &[&str], input: &str) -> String {
        let Output { status, stdout, stderr } = self.run(args, input);
        let status = if status.success() { String::new() } else { format!("({status})") };
        super::stable(String::from_utf8([stdout, stderr].concat()).unwrap() + &status)
    }

    /// The audit entries with this action.
    pub fn audited(&self, action: &str) -> Vec<Value> {
        let lines = String::from_utf8(self.run(&["audit", "--json"], "").stdout).unwrap();
        lines
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|entry| entry["action"] == action)
            .collect()
    }

    /// Whether any file of the store holds this text.
    pub fn store_holds(&self, text: &str) -> bool {
        let files =
            fs::read_dir(self.path("data")).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    /// A word that only this test's processes have in their command lines.
    pub fn marker(&self) -> String {
        format!(
            "marker-{}",
            self.folder.path().file_name().unwrap().to_str().unwrap().rsplit('-').next().unwrap()
        )
    }
}
