//! The Gitea process. It listens on a socket in its own folder, and calls nobody.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::backend::succeeded;

/// Gitea refuses to run as root.
const NOBODY: u32 = 65534;

/// Runs Gitea until the input closes, which also happens when the test is killed.
const KEEPER: &str = r#""$@" >gitea.log 2>&1 </dev/null & read -r _; kill -s KILL -- -$$"#;

/// Most queues stay on disk. In memory, one that refuses duplicates can note an item as waiting just after a worker
/// has taken it. It then refuses that item for good, and a pull request never leaves "checking".
const SETTINGS: &str = "\
[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000
[security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$2$50\nDISABLE_QUERY_AUTH_TOKEN = true
[oauth2]\nENABLED = false\nJWT_SIGNING_ALGORITHM = HS256
[api]\nMAX_RESPONSE_ITEMS = 3
[indexer]\nISSUE_INDEXER_TYPE = db
[queue.push_update]\nTYPE = channel
[cron]\nENABLED = false
[cron.update_checker]\nENABLED = false
[picture]\nDISABLE_GRAVATAR = true
[i18n]\nLANGS = en-US\nNAMES = English
[log]\nLEVEL = Warn
[server]\nPROTOCOL = http+unix\nOFFLINE_MODE = true\nDISABLE_SSH = true\nLFS_START_SERVER = true
";

pub(super) struct Server {
    keeper: Child,
    folder: tempfile::TempDir,
}

fn program() -> PathBuf {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/gitea/bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&path).chain([installed]).map(|folder| folder.join("gitea"));
    places
        .find(|file| file.is_file())
        .expect("Gitea is missing: `tests/run` installs it")
        .canonicalize()
        .unwrap()
}

impl Server {
    /// Starts Gitea with no accounts. `url` is where clients reach it.
    pub fn start(url: &str) -> Self {
        // The path of a socket must be short, and `nobody` must reach it.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let (dir, mut program, is_root) = (folder.path(), program(), rustix::process::geteuid().is_root());
        if is_root {
            // Root's folders may be closed to others. Another process copies, or a sibling test's fork could keep
            // the file busy.
            let copy = ["-c", r#"ln "$0" "$1" 2>/dev/null || cp "$0" "$1""#];
            succeeded(&Command::new("sh").args(copy).args([&program, &dir.join("gitea")]).output().unwrap());
            program = dir.join("gitea");
        }
        let id = Command::new("id").arg("-un").args(is_root.then(|| NOBODY.to_string())).output();
        let user = succeeded(&id.unwrap());
        let config = dir.join("app.ini");
        let text = format!(
            "RUN_USER = {user}\nWORK_PATH = {0}\n{SETTINGS}HTTP_ADDR = {0}/socket\nROOT_URL = {url}/\n",
            dir.display()
        );
        std::fs::write(&config, text).unwrap();
        std::fs::set_permissions(dir, std::fs::Permissions::from_mode(0o700)).unwrap();
        for path in [dir, &config].into_iter().filter(|_| is_root) {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut command = Command::new("bash");
        command
            .args(["-c", KEEPER, "keeper"])
            .arg(&program)
            .arg("-c")
            .arg(&config)
            .arg("web")
            .current_dir(dir);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", dir)
            .env("USER", &user);
        // Gitea is started anew for each hook of each push, and spends most of that collecting garbage.
        command.env("GOGC", "off").env("GOMEMLIMIT", "400MiB");
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        let keeper = command.process_group(0).stdin(Stdio::piped()).spawn().unwrap();
        Self { keeper, folder }
    }

    /// Gitea's `update` hook only guards `refs/pull`, and costs a start of the program.
    pub fn drop_update_hook(&self, repo: &str) {
        std::fs::remove_file(
            self.folder.path().join(format!("data/gitea-repositories/{repo}.git/hooks/update")),
        )
        .unwrap();
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the input first.
        let _ = self.keeper.wait();
        if std::thread::panicking() {
            eprintln!(
                "Gitea's log:\n{}",
                std::fs::read_to_string(self.folder.path().join("gitea.log")).unwrap_or_default()
            );
        }
        // What was killed a moment ago may still add a file.
        let _ = (0..10).find(|_| std::fs::remove_dir_all(self.folder.path()).is_ok());
    }
}
