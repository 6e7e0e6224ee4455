//! Where skills come from. They are looked for afresh at each use: in the operator's folder, then in linked
//! repositories, then among those that people accepted in chat.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;
use threadwright_host::rusqlite::params;
use threadwright_host::{Error, Host, Result, Service, Settings, Tx};
use threadwright_jobs::{Jobs, Sha};

use crate::config::SkillsConfig;
use crate::folder::{self, MOST_BYTES, MOST_FILES, SkillFile};
use crate::manifest::{self, Manifest};

pub(crate) const MIGRATION: &str = "CREATE TABLE skills (
    name TEXT PRIMARY KEY,
    repo TEXT,                                -- whose jobs are offered it; NULL for all
    text TEXT NOT NULL,                       -- its SKILL.md
    upstream TEXT                             -- of `repo`, whose name another repository may take
)";
const MOST_LINKED_FILES: usize = 20_000;

/// The service. Ask for it with `registry.require::<Library>()`.
pub struct Library {
    pub(crate) host: Host,
    pub(crate) settings: Settings<SkillsConfig>,
    pub(crate) jobs: Service<Jobs>,
}

/// A skill that was found, whether or not it can be used.
#[derive(Clone)]
pub(crate) struct Found {
    pub name: String,
    pub source: Source,
    /// The error is a clause on what is wrong.
    pub manifest: Result<Manifest, String>,
}

#[derive(Clone)]
pub(crate) enum Source {
    Folder(PathBuf),
    Linked { repo: String, commit: Sha, folder: String },
    Saved { repo: Option<String>, text: String },
}

impl Source {
    /// The repository that it comes from, or was learnt in.
    pub fn repo(&self) -> Option<&str> {
        match self {
            Self::Folder(_) => None,
            Self::Linked { repo, .. } => Some(repo),
            Self::Saved { repo, .. } => repo.as_deref(),
        }
    }
}

impl Found {
    fn new(folder: &str, source: Source, bytes: Result<Vec<u8>, String>) -> Self {
        let manifest = bytes.and_then(|bytes| Manifest::read(&bytes, folder));
        Self { name: manifest.as_ref().map_or(folder.to_lowercase(), |it| it.name.clone()), source, manifest }
    }
}

#[derive(Default)]
pub(crate) struct Catalogue {
    pub skills: Vec<Found>,
    /// The linked repositories that could not be read, each with why.
    pub unread: Vec<(String, String)>,
}

impl Library {
    pub(crate) fn new(host: Host, settings: Settings<SkillsConfig>, jobs: Service<Jobs>) -> Self {
        Self { host, settings, jobs }
    }

    /// Saves a skill that a person has accepted, and returns its name: `name`, with a number if another skill
    /// that was saved has that. Jobs of `repo`, or with none all jobs, are offered it from now on.
    pub fn add(
        &self,
        tx: &Tx<'_>,
        repo: Option<&str>,
        name: &str,
        description: &str,
        instructions: &str,
    ) -> Result<String> {
        let mut free = name.to_owned();
        let upstream = repo.map(|repo| self.jobs.get()?.upstream(repo)).transpose()?;
        for number in 2.. {
            let text = format!(
                "---\nname: {}\ndescription: {}\n---\n\n{instructions}\n",
                json!(free),
                json!(description)
            );
            let read = Manifest::read(text.as_bytes(), "");
            let name =
                read.map_err(|problem| Error::user(format!("The skill was not saved: {problem}.")))?.name;
            if tx.execute(
                "INSERT OR IGNORE INTO skills VALUES (?, ?, ?, ?)",
                params![name, repo.map(str::to_lowercase), text, upstream],
            )? == 1
            {
                return Ok(name);
            }
            free = format!("{}-{number}", free.trim_end_matches(&format!("-{}", number - 1)));
        }
        Ok(free)
    }

    /// Brings the linked repositories up to date. One that cannot be reached stays as of its last fetch.
    pub(crate) async fn fetch(&self) -> Result<()> {
        for repo in self.settings.get().linked.keys() {
            if let Err(error) = self.jobs.get()?.fetch(repo).await {
                tracing::warn!(%error, "the skills of {repo} may be out of date");
            }
        }
        Ok(())
    }

    pub(crate) async fn catalogue(&self) -> Result<Catalogue> {
        let config = self.settings.get();
        let root = config.folder.clone();
        let skills = tokio::task::spawn_blocking(move || in_folder(&root)).await.map_err(Error::fault)?;
        let mut catalogue = Catalogue { skills, unread: Vec::new() };
        for (repo, folder) in &config.linked {
            match self.in_repo(repo, folder).await {
                Ok(skills) => catalogue.skills.extend(skills),
                Err(error) => catalogue.unread.push((repo.clone(), error.to_string())),
            }
        }
        let saved = self.host.read(|sql| {
            let mut query =
                sql.prepare_cached("SELECT name, repo, text, upstream FROM skills ORDER BY name")?;
            Ok(query
                .query_map([], |row| row.try_into())?
                .collect::<Result<Vec<(String, Option<String>, String, Option<String>)>, _>>()?)
        });
        let jobs = self.jobs.get()?;
        for (name, repo, text, upstream) in saved.await? {
            if repo.as_ref().and_then(|repo| jobs.upstream(repo).ok()) != upstream {
                continue;
            }
            catalogue.skills.push(Found::new(
                &name,
                Source::Saved { repo, text: text.clone() },
                Ok(text.into_bytes()),
            ));
        }
        // Several repositories may each have a `release`. Which one counts depends on the task.
        let mut names = std::collections::HashSet::new();
        catalogue.skills.retain(|it| names.insert((it.name.clone(), it.source.repo().map(str::to_owned))));
        Ok(catalogue)
    }

    async fn in_repo(&self, repo: &str, root: &str) -> Result<Vec<Found>> {
        let jobs = self.jobs.get()?;
        let mut skills = Vec::new();
        let Some(commit) = jobs.default_tip(repo).await? else { return Ok(skills) };
        for file in jobs.list_files(repo, commit, root, MOST_LINKED_FILES).await? {
            let (folder, name) = file.path.rsplit_once('/').unwrap_or(("", &file.path));
            if name == manifest::FILE {
                let content = jobs.read_file(repo, commit, &file.path, manifest::LARGEST + 1).await?;
                let source = Source::Linked { repo: repo.to_lowercase(), commit, folder: folder.to_owned() };
                let name =
                    if folder.is_empty() { repo } else { folder }.rsplit('/').next().unwrap_or_default();
                skills.push(Found::new(
                    name,
                    source,
                    Ok(content.map(|content| content.bytes).unwrap_or_default()),
                ));
            }
        }
        Ok(skills)
    }

    /// A folder with the skill's files as they stand now, for a sandbox.
    pub(crate) async fn copy_of(&self, skill: &Found) -> io::Result<PathBuf> {
        let files = match skill.source.clone() {
            Source::Folder(path) => tokio::task::spawn_blocking(move || folder::read(&path)).await??,
            Source::Linked { repo, commit, folder } => self.linked_files(&repo, commit, &folder).await?,
            Source::Saved { text, .. } => {
                vec![SkillFile {
                    path: manifest::FILE.into(),
                    bytes: text.into_bytes(),
                    is_executable: false,
                }]
            }
        };
        let copies = self.copies();
        tokio::task::spawn_blocking(move || folder::copy(&copies, &files)).await?
    }

    async fn linked_files(&self, repo: &str, commit: Sha, root: &str) -> io::Result<Vec<SkillFile>> {
        let jobs = self.jobs.get().map_err(io::Error::other)?;
        let mut files = Vec::new();
        let mut room = MOST_BYTES;
        for file in jobs.list_files(repo, commit, root, MOST_FILES + 1).await.map_err(io::Error::other)? {
            let content = jobs.read_file(repo, commit, &file.path, room).await.map_err(io::Error::other)?;
            let content = content
                .filter(|it| !it.is_cut() && files.len() < MOST_FILES)
                .ok_or_else(folder::too_large)?;
            room -= content.bytes.len();
            let path = Path::new(&file.path).strip_prefix(root).map_err(io::Error::other)?.to_owned();
            files.push(SkillFile { path, bytes: content.bytes, is_executable: file.is_executable });
        }
        Ok(files)
    }

    fn copies(&self) -> PathBuf {
        self.host.data_dir().join("skill-copies")
    }

    /// Only at a start, when no sandbox has one mounted.
    pub(crate) async fn clear_copies(&self) -> Result<()> {
        match tokio::fs::remove_dir_all(self.copies()).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn in_folder(root: &Path) -> Vec<Found> {
    let found = |path: PathBuf| {
        let file = path.join(manifest::FILE);
        let bytes = match file.is_symlink() {
            true => Err(format!("its {} is a link. Link to the whole folder instead", manifest::FILE)),
            false => folder::read_start(&file, manifest::LARGEST)
                .map_err(|error| format!("it cannot be read ({error})")),
        };
        Found::new(
            &path.file_name().unwrap_or_default().to_string_lossy(),
            Source::Folder(path.clone()),
            bytes,
        )
    };
    folder::find(root, 0).into_iter().map(found).collect()
}
