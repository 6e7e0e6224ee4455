//! A host's life in a test: its start, its config, restarts and crashes.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;
use threadwright_host::rusqlite::Connection;
use threadwright_host::{Config, Host, Plugin, Result, audit};

use crate::{Chat, must};

const STORE: &str = "threadwright.db";
const TIERS: &str = r#"
[tiers]
owner = { users = ["owner"] }
admin = { users = ["admin"] }
member = { users = ["member"] }
"#;

/// What to start a [`Bot`] with.
#[derive(Clone, Default)]
#[must_use]
pub struct Setup {
    plugins: Vec<Arc<dyn Plugin>>,
    config: String,
    folder: Option<Arc<TempDir>>,
    roles: Vec<(String, Vec<String>)>,
}

impl Setup {
    /// Adds a plugin.
    pub fn plugin(mut self, plugin: impl Plugin + 'static) -> Self {
        self.plugins.push(Arc::new(plugin));
        self
    }

    /// Sets the config. Unless it has `[tiers]`, the users `owner`, `admin` and `member` have those tiers.
    pub fn config(self, text: &str) -> Self {
        Self { config: text.to_owned(), ..self }
    }

    /// Starts in a folder that an earlier bot left, or that has files for the config to name.
    pub fn folder(self, folder: Arc<TempDir>) -> Self {
        Self { folder: Some(folder), ..self }
    }

    /// Starts the bot. The error is what an operator would be told.
    pub async fn start(self) -> Result<Bot> {
        let folder = self.folder.clone().map_or_else(|| tempfile::tempdir().map(Arc::new), Ok)?;
        let plugins: Vec<&dyn Plugin> = self.plugins.iter().map(Arc::as_ref).collect();
        let host = Host::new(config(folder.path(), &self.config)?, &plugins)?;
        let chat = Arc::<Chat>::default();
        chat.roles.lock().extend(self.roles.clone());
        host.start(chat.clone()).await?;
        Ok(Bot { host, chat, folder, place: Mutex::new("lobby".to_owned()), setup: Mutex::new(self) })
    }
}

fn config(folder: &Path, text: &str) -> Result<Config> {
    let tiers = if text.contains("[tiers") || text.contains("tiers.") { "" } else { TIERS };
    Ok(Config::from_text(&folder.join("bot.toml"), &format!("{text}{tiers}"))?)
}

/// A running host. People are named by their user id, and speak in `lobby`.
pub struct Bot {
    /// The host, for what the kit does not cover.
    pub host: Host,
    /// What the host has said, and a way to make it fail.
    pub chat: Arc<Chat>,
    /// The folder of the config. It is deleted with the last handle to it.
    pub folder: Arc<TempDir>,
    pub(crate) place: Mutex<String>,
    setup: Mutex<Setup>,
}

impl Bot {
    /// Starts one plugin with no config.
    pub async fn start(plugin: impl Plugin + 'static) -> Self {
        must(Self::with(plugin).start().await)
    }

    /// Begins a setup, for more plugins or a config.
    pub fn with(plugin: impl Plugin + 'static) -> Setup {
        Setup::default().plugin(plugin)
    }

    /// Swaps in another config, which later starts have too.
    pub fn configure(&self, text: &str) {
        must(self.host.reconfigure(must(config(self.folder.path(), text))));
        text.clone_into(&mut self.setup.lock().config);
    }

    /// Shuts down in good order, and starts again.
    pub async fn restart(self) -> Self {
        self.host.shutdown().await;
        self.start_again(Arc::clone(&self.folder)).await
    }

    /// Starts again from what `kill -9` would leave now.
    pub async fn crash(self) -> Self {
        self.crash_and("").await
    }

    /// Like [`Self::crash`], and changes the store with this SQL while the bot is down, as to let time pass.
    pub async fn crash_and(self, sql: &str) -> Self {
        let remains = self.remains();
        let host = self.host.clone();
        must(must(Connection::open(self.store_in(remains.path()))).execute_batch(sql));
        let folder = Arc::clone(&self.folder);
        tokio::spawn(async move {
            host.shutdown().await;
            drop(folder);
        });
        self.start_again(remains).await
    }

    async fn start_again(&self, folder: Arc<TempDir>) -> Self {
        let roles = self.chat.roles.lock().clone().into_iter().collect();
        let setup = Setup { roles, ..self.setup.lock().clone() };
        must(setup.folder(folder).start().await)
    }

    /// A copy of the folder as `kill -9` would leave it: all that is committed, with no winding down.
    pub fn remains(&self) -> Arc<TempDir> {
        let copy = must(tempfile::tempdir());
        must(copy_files(self.folder.path(), copy.path()));
        let store = must(Connection::open(self.store_in(self.folder.path())));
        must(store.execute("VACUUM INTO ?", [self.store_in(copy.path()).to_string_lossy()]));
        Arc::new(copy)
    }

    fn store_in(&self, folder: &Path) -> std::path::PathBuf {
        folder.join(must(self.host.data_dir().strip_prefix(self.folder.path()))).join(STORE)
    }

    /// The audit record, a line for each entry.
    pub fn audit(&self) -> String {
        let mut lines = Vec::new();
        must(audit::read(self.host.data_dir(), |mut entry| {
            entry.detail.sort_all_objects();
            lines.push(format!("{} {} {}", entry.user.as_deref().unwrap_or("-"), entry.action, entry.detail));
            Ok(())
        }));
        lines.join("\n")
    }
}

/// Copies all but the store.
fn copy_files(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let name = entry.file_name();
        if kind.is_dir() {
            copy_files(&entry.path(), &to.join(name))?;
        } else if kind.is_file() && !name.to_string_lossy().starts_with(STORE) {
            std::fs::copy(entry.path(), to.join(name))?;
        }
    }
    Ok(())
}
