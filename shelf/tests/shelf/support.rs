//! A scratch world: a shelf, remotes, and people who use plain git beside it.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant, SystemTime};

use threadwright_shelf::{
    BUNDLE_REF, Error, JobRepo, Options, PushRequest, Repo, Result, Sha, Shelf, Source,
};

/// How long to wait for something that is sure to happen.
pub const PATIENCE: Duration = Duration::from_mins(2);
pub const NO_LIMIT: usize = usize::MAX;

macro_rules! assert_matches {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("expected {}, found {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}
pub(crate) use assert_matches;

pub struct World {
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

/// A folder in which to run plain git.
#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    env: Vec<(&'static str, OsString)>,
}

/// A bare repository, and the clone of someone who pushes to it.
pub struct Remote {
    pub bare: Folder,
    pub author: Folder,
}

/// A job's repository on the host, and the workspace that feeds it.
pub struct Job {
    pub host: JobRepo,
    pub work: Folder,
    pub base: Option<Sha>,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let world = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        world.folder("bin");
        world.folder("home").write(".gitconfig", "");
        world
    }

    pub fn env(&self) -> Vec<(&'static str, OsString)> {
        let path = format!("{}/bin:{}", self.root.display(), std::env::var("PATH").unwrap());
        vec![
            ("PATH", path.into()),
            ("HOME", self.root.join("home").into()),
            ("XDG_CONFIG_HOME", self.root.join("home/.config").into()),
            ("GIT_CONFIG_GLOBAL", self.root.join("home/.gitconfig").into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_CONFIG_COUNT", "0".into()),
            ("NO_PROXY", "*".into()),
            ("no_proxy", "*".into()),
        ]
    }

    pub fn options(&self) -> Options {
        self.env().into_iter().fold(Options::default(), |options, (name, value)| options.env(name, value))
    }

    pub async fn shelf(&self) -> Shelf {
        self.shelf_with(self.options()).await
    }

    pub async fn shelf_with(&self, options: Options) -> Shelf {
        Shelf::open_with(self.root.join("shelf"), options).await.unwrap()
    }

    /// What lies in the shelf's folder, besides its own two entries.
    pub fn on_shelf(&self) -> Vec<String> {
        let mut names = names_in(&self.root.join("shelf"));
        names.retain(|name| name != "hooks" && name != "in-use");
        names
    }

    pub fn folder(&self, name: impl AsRef<Path>) -> Folder {
        let path = self.root.join(name);
        fs::create_dir_all(&path).unwrap();
        Folder { path, env: self.env() }
    }

    /// Changes the operator's global git config.
    pub fn configure(&self, key: &str, value: impl AsRef<Path>) {
        self.folder("home").run(&["config", "--global", "--add", key, value.as_ref().to_str().unwrap()]);
    }

    pub fn empty_remote(&self, name: &str, branch: &str) -> Remote {
        let bare = self.folder(format!("forge/{name}.git"));
        bare.git(&format!("init --bare -b {branch}"));
        let author = self.folder(format!("authors/{name}"));
        author.git(&format!("init -b {branch}"));
        author.run(&["remote", "add", "origin", bare.text()]);
        Remote { bare, author }
    }

    /// A remote with one commit on main.
    pub fn remote(&self, name: &str) -> Remote {
        let remote = self.empty_remote(name, "main");
        remote.publish("README.md", "# App\n\nKeeps notes in plain files.\n");
        remote
    }

    pub fn clone_of(&self, remote: &Remote, name: &str) -> Folder {
        let clone = self.folder(name);
        clone.run(&["clone", remote.bare.text(), "."]);
        clone
    }

    pub async fn add(&self, shelf: &Shelf, source: &str) -> Result<Repo> {
        let source = Source::parse(source, self.root.join("forge").to_str().unwrap(), &self.root)?;
        shelf.add(&source, None, |_| {}).await
    }

    /// Opens the shelf and adds one source.
    pub async fn mirror(&self, source: &str) -> Repo {
        self.add(&self.shelf().await, source).await.unwrap()
    }

    /// The remote acme/app, its mirror, and a job on it.
    pub async fn started(&self) -> (Remote, Repo, Job) {
        let remote = self.remote("acme/app");
        let repo = self.mirror("acme/app").await;
        let job = self.job(&repo, "1").await;
        (remote, repo, job)
    }

    /// Starts a job as the host does: fetch, pin, and a workspace that borrows the mirror's objects.
    pub async fn job(&self, repo: &Repo, id: &str) -> Job {
        let base = repo.fetch().await.unwrap().tip;
        let work = self.folder(format!("work/{id}"));
        work.git("init -b job");
        let host = repo.job(self.root.join("jobs").join(id)).await.unwrap();
        let held = host.packs_dir().parent().unwrap().to_owned();
        work.write(
            ".git/objects/info/alternates",
            format!("{}\n{}", repo.objects_dir().display(), held.display()),
        );
        if let Some(base) = base {
            host.pin(base).await.unwrap();
            work.git(&format!("reset --hard {base}"));
        }
        Job { host, work, base }
    }

    /// Runs shell text before each later git command, with the command's arguments and the real git as `$git`.
    pub fn before_git(&self, script: &str) {
        let path = std::env::var_os("PATH").unwrap();
        let git = std::env::split_paths(&path).map(|dir| dir.join("git")).find(|git| git.is_file()).unwrap();
        self.folder("bin").script("git", &format!("git='{}'\n{script}\nexec \"$git\" \"$@\"", git.display()));
    }

    /// Runs shell text once, after the shelf's own checks and just before its `git push`.
    pub fn before_push(&self, script: &str) {
        let once = self.root.join("raced").display().to_string();
        let script = format!("( unset GIT_ALTERNATE_OBJECT_DIRECTORIES; {script} ) >/dev/null 2>&1");
        self.before_git(&format!(
            "case \"$*\" in *' push --'*) [ -e '{once}' ] || {{ : >'{once}'; {script}; }};; esac"
        ));
    }

    /// Starts a log of git's arguments, and returns a reader for it.
    pub fn log_git(&self) -> impl Fn() -> Vec<String> + use<> {
        let log = self.root.join("git.log");
        fs::write(&log, "").unwrap();
        self.before_git(&format!("printf '%s\\n' \"$*\" >>'{}'", log.display()));
        move || fs::read_to_string(&log).unwrap().lines().map(str::to_owned).collect()
    }

    /// A command that runs one test of this program again, in this world's environment and no other.
    pub fn own_process(&self, test: &str) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", test]).env_clear().envs(self.env()).env("SHELF_TEST_WORLD", &self.root);
        command
    }

    /// The root of the world that started this process, if one did.
    pub fn parent() -> Option<PathBuf> {
        std::env::var_os("SHELF_TEST_WORLD").map(PathBuf::from)
    }
}

impl Folder {
    pub fn text(&self) -> &str {
        self.path.to_str().unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]).args(args);
        command.current_dir(&self.path).env_clear().envs(self.env.clone()).env("GIT_TERMINAL_PROMPT", "0");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Tester");
            command.env(format!("GIT_{role}_EMAIL"), "tester@example.test");
            command.env(format!("GIT_{role}_DATE"), "2024-01-02T03:04:05Z");
        }
        command
    }

    pub fn run(&self, args: &[&str]) -> String {
        succeeded(self.command(args).output().unwrap())
    }

    /// Runs git with arguments that hold no spaces.
    pub fn git(&self, args: &str) -> String {
        self.run(&args.split(' ').collect::<Vec<_>>())
    }

    pub fn succeeds(&self, args: &str) -> bool {
        self.command(&args.split(' ').collect::<Vec<_>>()).output().unwrap().status.success()
    }

    pub fn feed(&self, args: &str, input: impl AsRef<[u8]>) -> String {
        let mut command = self.command(&args.split(' ').collect::<Vec<_>>());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        succeeded(child.wait_with_output().unwrap())
    }

    pub fn sha(&self, revision: &str) -> Sha {
        self.run(&["rev-parse", "--verify", revision]).parse().unwrap()
    }

    pub fn refs(&self) -> String {
        self.git("for-each-ref --format=%(refname)")
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Another process writes the program: a file that this one had open may be busy in a sibling test's fork.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let draft = self.write(format!("{name}.draft"), format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        let path = self.path.join(name);
        succeeded(Command::new("cp").args([&draft, &path]).output().unwrap());
        path
    }

    pub fn commit(&self, name: &str, content: impl AsRef<[u8]>) -> Sha {
        self.write(name, content);
        self.commit_all(&format!("Write {name}"))
    }

    pub fn commit_all(&self, message: &str) -> Sha {
        self.git("add -A");
        self.run(&["commit", "--allow-empty", "-m", message]);
        self.sha("HEAD")
    }

    /// Every file below the folder, with its content and time.
    pub fn fingerprint(&self) -> Vec<(PathBuf, Vec<u8>, SystemTime)> {
        let (mut files, mut pending) = (Vec::new(), vec![self.path.clone()]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(names_in(&path).iter().map(|name| path.join(name)));
            } else {
                let modified = path.metadata().unwrap().modified().unwrap();
                files.push((path.clone(), fs::read(path).unwrap(), modified));
            }
        }
        files
    }
}

impl Remote {
    pub fn publish(&self, name: &str, content: impl AsRef<[u8]>) -> Sha {
        let sha = self.author.commit(name, content);
        self.author.git("push origin HEAD");
        sha
    }

    /// Moves main back, as a force push does.
    pub fn rewind(&self, to: Sha) {
        self.author.git(&format!("reset --hard {to}"));
        self.author.git("push --force origin main");
    }
}

impl Job {
    /// Bundles what `revision` adds to the base, as the sandbox does.
    pub fn bundle(&self, revision: &str) -> PathBuf {
        let exclude = self.base.map(|base| format!(" ^{base}")).unwrap_or_default();
        self.work.git(&format!("update-ref {BUNDLE_REF} {revision}"));
        self.work.git(&format!("bundle create .git/out.bundle {BUNDLE_REF}{exclude}"));
        self.work.path.join(".git/out.bundle")
    }

    pub async fn import(&self) -> Sha {
        self.host.import_bundle(&self.bundle("HEAD")).await.unwrap()
    }

    /// Imports HEAD, and asks to ship it to the default branch.
    pub async fn request(&self) -> PushRequest {
        let repo = self.host.repo();
        let (branch, destination) = (repo.default_branch(), repo.destination().await.unwrap());
        PushRequest::new(self.import().await, &branch, destination, self.base, &branch)
    }

    /// Like [`Self::request`], after one commit.
    pub async fn change(&self) -> PushRequest {
        self.work.commit("notes.txt", "from the job\n");
        self.request().await
    }
}

pub fn on_new_branch(mut request: PushRequest, branch: &str) -> PushRequest {
    (request.branch, request.expected_tip) = (branch.to_owned(), None);
    request
}

pub fn succeeded(output: Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.trim_end().to_owned()
}

pub fn refusal(result: Result<Sha>) -> String {
    match result {
        Err(Error::BadBundle(reason)) => reason,
        other => panic!("the bundle was not refused: {other:?}"),
    }
}

pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
