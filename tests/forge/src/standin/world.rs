//! What a stand-in knows: repositories on disk, and everything said about them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use chrono::{DateTime, SecondsFormat, Utc};

use super::github::App;
use super::token::Token;
use crate::backend::{git, succeeded};
use crate::{Kind, Outcome, Person, Role, Verdict, Workflow};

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
    pub tokens: Vec<Token>,
    pub app: Option<App>,
    /// The permissions that no token has.
    pub withheld: BTreeSet<&'static str>,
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
    /// The branch and type of each rule in a ruleset.
    pub rules: Vec<(String, String)>,
    pub topics: Vec<Topic>,
    pub runs: Vec<Run>,
    /// Runs with no job, each with its id and commit.
    pub workflows: Vec<(u64, String, Workflow)>,
    pub is_ci_off: bool,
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
    pub events: Vec<Event>,
    pub labels: Vec<String>,
    pub reviewers: BTreeSet<Person>,
    /// The threads that are resolved.
    pub resolved: BTreeSet<u64>,
    pub written_at: DateTime<Utc>,
    pub changed_at: DateTime<Utc>,
}

pub(super) struct Event {
    pub id: u64,
    pub by: Person,
    pub at: DateTime<Utc>,
    pub what: Happening,
}

pub(super) enum Happening {
    Labelled(String),
    Edited,
    Queued,
    Ejected,
}

pub(super) struct Pull {
    pub head: usize,
    pub branch: String,
    pub base: String,
    pub sha: String,
    pub merged_as: Option<String>,
    pub is_draft: bool,
    pub has_conflicts: bool,
}

#[derive(Clone)]
pub(super) struct Note {
    pub id: u64,
    pub author: Person,
    pub body: String,
    pub about: About,
    pub written_at: DateTime<Utc>,
    pub changed_at: DateTime<Utc>,
}

#[derive(Clone)]
pub(super) enum About {
    Topic,
    Review(Verdict),
    /// A thread goes by the id of its first note.
    Line {
        thread: u64,
        path: String,
        line: u64,
    },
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

pub(super) fn time(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl Note {
    pub fn thread(&self) -> Option<u64> {
        match self.about {
            About::Line { thread, .. } => Some(thread),
            _ => None,
        }
    }
}

impl Repo {
    pub fn edit_note(&mut self, id: &str, body: &str) -> Option<Note> {
        self.topics.iter_mut().find_map(|topic| {
            let note = topic.notes.iter_mut().find(|note| note.id.to_string() == id)?;
            note.body = body.to_owned();
            note.changed_at = Utc::now();
            topic.changed_at = note.changed_at;
            Some(note.clone())
        })
    }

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
    pub fn add_note(&mut self, id: u64, author: Person, body: &str, about: About) -> Note {
        let now = Utc::now();
        let note = Note { id, author, body: body.to_owned(), about, written_at: now, changed_at: now };
        self.changed_at = now;
        self.notes.push(note.clone());
        note
    }

    pub fn is_open_since(&self, since: Option<&str>) -> bool {
        self.state == "open"
            && since.is_none_or(|since| self.changed_at >= since.parse::<DateTime<Utc>>().unwrap())
    }

    pub fn mentions(&self, word: &str) -> bool {
        format!("{} {}", self.title, self.body).to_lowercase().contains(&word.to_lowercase())
    }
}

impl World {
    /// The number after each is free too, for a note that goes with it.
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 2;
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
        topics.push(Topic {
            number,
            author,
            title,
            body,
            state: "open",
            pull,
            notes: Vec::new(),
            events: Vec::new(),
            labels: Vec::new(),
            reviewers: BTreeSet::new(),
            resolved: BTreeSet::new(),
            written_at: Utc::now(),
            changed_at: Utc::now(),
        });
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
            None => Ok(Pull {
                head,
                branch: branch.to_owned(),
                base: base.to_owned(),
                sha,
                merged_as: None,
                is_draft: false,
                has_conflicts: false,
            }),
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
                let merge = git(&repo.dir).args(["merge-tree", "--write-tree", &pull.base, &sha]).output();
                let pull = self.repos[id].topics[at].pull.as_mut().unwrap();
                pull.has_conflicts = merge.unwrap().status.code() == Some(1);
                pull.sha = sha;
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
