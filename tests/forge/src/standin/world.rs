//! What a stand-in knows: repositories on disk, and everything said about them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::backend::{git, succeeded};
use crate::{Kind, Outcome, Person, Role, Verdict};

pub(super) struct World {
    pub kind: Kind,
    pub url: String,
    pub root: tempfile::TempDir,
    /// A repository's id is its place here.
    pub repos: Vec<Repo>,
    pub complaints: Vec<String>,
    /// The requests left, and the Unix time at which that starts afresh.
    pub quota: (u64, i64),
    pub last_id: u64,
}

#[derive(Default)]
pub(super) struct Repo {
    pub id: usize,
    pub path: String,
    pub dir: PathBuf,
    pub parent: Option<usize>,
    /// How many more times a new fork is seen without its commits.
    pub filling: u8,
    pub roles: BTreeMap<Person, Role>,
    pub is_public: bool,
    pub protected: Vec<String>,
    pub topics: Vec<Topic>,
    pub runs: Vec<Run>,
    pub lfs: BTreeMap<String, Vec<u8>>,
}

/// An issue or a pull request.
pub(super) struct Topic {
    pub number: u64,
    pub author: Person,
    pub title: String,
    pub body: String,
    pub state: &'static str,
    pub pull: Option<Pull>,
    pub notes: Vec<Note>,
}

pub(super) struct Pull {
    pub head: usize,
    pub branch: String,
    pub base: String,
    pub sha: String,
    pub merged_as: Option<String>,
}

pub(super) struct Note {
    pub id: u64,
    pub author: Person,
    pub body: String,
    pub about: About,
}

pub(super) enum About {
    Topic,
    Review(Verdict),
    Line { review: u64, path: String, line: u64 },
}

/// A job of the forge's own CI if it has a log, and otherwise a status.
pub(super) struct Run {
    pub id: u64,
    pub sha: String,
    pub name: String,
    pub outcome: Outcome,
    pub description: String,
    pub log: Option<String>,
}

pub(super) enum NoPull {
    NoHead,
    NoBase,
    NoCommits,
    Exists(u64),
}

pub(super) fn run(dir: &Path, args: &[&str]) -> String {
    succeeded(&git(dir).args(args).output().unwrap())
}

impl Repo {
    pub fn role(&self, person: Person) -> Role {
        self.roles.get(&person).copied().unwrap_or(Role::None)
    }

    pub fn owner(&self) -> &str {
        self.path.rsplit_once('/').unwrap().0
    }

    pub fn name(&self) -> &str {
        self.path.rsplit_once('/').unwrap().1
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        let output =
            git(&self.dir).args(["rev-parse", "--verify", &format!("refs/heads/{branch}")]).output().unwrap();
        output.status.success().then(|| succeeded(&output))
    }

    pub fn topic(&self, number: &str, is_pull: bool) -> Option<usize> {
        self.topics
            .iter()
            .position(|topic| topic.number.to_string() == number && topic.pull.is_some() == is_pull)
    }

    /// The latest run of each name on a commit.
    pub fn runs_on(&self, sha: &str) -> Vec<&Run> {
        let runs = self.runs.iter().filter(|run| run.sha == sha);
        runs.map(|run| (&run.name, run)).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

impl Topic {
    pub fn mentions(&self, word: &str) -> bool {
        format!("{} {}", self.title, self.body).to_lowercase().contains(&word.to_lowercase())
    }
}

impl World {
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn find(&self, path: &str) -> Option<usize> {
        self.repos.iter().position(|repo| repo.path.eq_ignore_ascii_case(path))
    }

    pub fn repo(&mut self, path: &str) -> &mut Repo {
        let id = self.find(path).unwrap();
        &mut self.repos[id]
    }

    pub fn topic(&mut self, path: &str, number: u64, is_pull: bool) -> &mut Topic {
        let repo = self.repo(path);
        let at = repo.topic(&number.to_string(), is_pull).unwrap();
        &mut repo.topics[at]
    }

    pub fn create(&mut self, path: String, owner: Person, parent: Option<usize>) -> usize {
        let (id, dir) = (self.repos.len(), self.root.path().join(format!("{path}.git")));
        std::fs::create_dir_all(&dir).unwrap();
        run(&dir, &["init", "--bare", "-b", "main"]);
        if let Some(parent) = parent {
            run(&dir, &["fetch", self.repos[parent].dir.to_str().unwrap(), "refs/heads/*:refs/heads/*"]);
        }
        let lfs = parent.map(|parent| self.repos[parent].lfs.clone()).unwrap_or_default();
        self.repos.push(Repo {
            id,
            path,
            dir,
            parent,
            lfs,
            roles: [(owner, Role::Write)].into(),
            ..Repo::default()
        });
        id
    }

    pub fn add_topic(
        &mut self,
        id: usize,
        author: Person,
        title: &str,
        body: &str,
        pull: Option<Pull>,
    ) -> usize {
        // GitLab counts issues and merge requests apart.
        let topics = &mut self.repos[id].topics;
        let counted =
            topics.iter().filter(|topic| self.kind == Kind::GitHub || topic.pull.is_some() == pull.is_some());
        let (number, title, body) = (counted.count() as u64 + 1, title.to_owned(), body.to_owned());
        topics.push(Topic { number, author, title, body, state: "open", pull, notes: Vec::new() });
        topics.len() - 1
    }

    pub fn new_pull(&self, id: usize, head: usize, branch: &str, base: &str) -> Result<Pull, NoPull> {
        let sha = self.repos[head].tip(branch).ok_or(NoPull::NoHead)?;
        let base_tip = self.repos[id].tip(base).ok_or(NoPull::NoBase)?;
        let is_same = |pull: &Pull| (pull.head, &*pull.branch, &*pull.base) == (head, branch, base);
        match self.repos[id]
            .topics
            .iter()
            .find(|topic| topic.state == "open" && topic.pull.as_ref().is_some_and(is_same))
        {
            Some(topic) => Err(NoPull::Exists(topic.number)),
            None if sha == base_tip && self.kind == Kind::GitHub => Err(NoPull::NoCommits),
            None => Ok(Pull { head, branch: branch.to_owned(), base: base.to_owned(), sha, merged_as: None }),
        }
    }

    /// Brings each open pull request, and its ref, up to its branch.
    pub fn follow_branches(&mut self) {
        let folder = if self.kind == Kind::GitHub { "pull" } else { "merge-requests" };
        for id in 0..self.repos.len() {
            for at in 0..self.repos[id].topics.len() {
                let (repo, topic) = (&self.repos[id], &self.repos[id].topics[at]);
                let Some(pull) = topic.pull.as_ref().filter(|_| topic.state == "open") else { continue };
                let Some(sha) = self.repos[pull.head].tip(&pull.branch) else { continue };
                let refspec = format!("+refs/heads/{}:refs/{folder}/{}/head", pull.branch, topic.number);
                run(&repo.dir, &["fetch", self.repos[pull.head].dir.to_str().unwrap(), &refspec]);
                self.repos[id].topics[at].pull.as_mut().unwrap().sha = sha;
            }
        }
    }

    pub fn page_of(&self, repo: &Repo, topic: &Topic) -> String {
        let part = match (self.kind, topic.pull.is_some()) {
            (Kind::GitHub, true) => "pull",
            (Kind::GitHub, false) => "issues",
            (_, true) => "-/merge_requests",
            (_, false) => "-/issues",
        };
        format!("{}/{}/{part}/{}", self.url, repo.path, topic.number)
    }
}
