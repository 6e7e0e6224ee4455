//! The stand-ins for GitHub and GitLab: one world, told in two dialects.

mod call;
mod github;
mod gitlab;
mod token;
mod transport;
mod world;

use std::collections::BTreeSet;
use std::path::Path;

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use parking_lot::Mutex;

use self::token::{Class, Token};
use self::world::{About, Event, Happening, Note, Run, World, run};
use crate::backend::{Backend, NewReview};
use crate::front::{Reply, Request};
use crate::{IssueView, Kind, Outcome, Person, PullView, Role, Workflow};

/// It has no forge's prefix, so only knowing it gets it redacted.
const TOKEN: &str = "7c1e9b04d6a85f23e0b7standin";

pub(crate) struct StandIn(Mutex<World>);

impl StandIn {
    pub fn new(kind: Kind, url: &str) -> Self {
        let (url, root) = (url.to_owned(), tempfile::tempdir().unwrap());
        Self(Mutex::new(World {
            kind,
            url,
            root,
            repos: Vec::new(),
            complaints: Vec::new(),
            quota: (0, 0),
            last_id: 1000,
            tokens: vec![Token {
                secret: TOKEN.into(),
                expires: Utc::now() + TimeDelta::days(90),
                class: Class::Classic,
            }],
            app: None,
            withheld: BTreeSet::new(),
        }))
    }

    pub fn set_quota(&self, remaining: u64, seconds: i64) {
        self.0.lock().quota = (remaining, Utc::now().timestamp() + seconds);
    }

    pub fn install_app(&self, key_file: &Path, owners: &[&str]) -> u64 {
        self.0.lock().app = Some(github::App::generate(key_file, owners));
        github::APP_ID
    }

    pub fn expire_app_tokens(&self, life_in_seconds: i64) {
        let mut world = self.0.lock();
        world.app.as_mut().unwrap().token_life = TimeDelta::seconds(life_in_seconds);
        for token in world.tokens.iter_mut().filter(|token| token.person() == Person::App) {
            token.expires = Utc::now();
        }
    }

    pub fn app_tokens(&self) -> Vec<String> {
        let describe = |token: &Token| match &token.class {
            Class::Installation { owner, names, permissions } => {
                Some(format!("{owner} {names:?} {permissions:?}"))
            }
            _ => None,
        };
        self.0.lock().tokens.iter().filter_map(describe).collect()
    }

    pub fn owner_token(&self, owner: &str) -> String {
        let secret = format!("{TOKEN}-for-{owner}");
        let class = Class::FineGrained { owner: owner.to_owned() };
        self.0.lock().tokens.push(Token {
            secret: secret.clone(),
            expires: Utc::now() + TimeDelta::days(7),
            class,
        });
        secret
    }

    pub fn withhold(&self, permissions: &[&'static str]) {
        self.0.lock().withheld = permissions.iter().copied().collect();
    }

    pub fn start_workflow(&self, path: &str, sha: &str, workflow: Workflow) {
        let mut world = self.0.lock();
        let id = world.next_id();
        world.repo(path).workflows.push((id, sha.to_owned(), workflow));
    }

    pub fn switch_off_ci(&self, path: &str) {
        self.0.lock().repo(path).is_ci_off = true;
    }

    pub fn add_rule(&self, path: &str, branch: &str, rule: &str) {
        self.0.lock().repo(path).rules.push((branch.to_owned(), rule.to_owned()));
    }

    pub fn eject(&self, path: &str, number: u64) {
        for what in [Happening::Queued, Happening::Ejected] {
            self.add_event(path, number, true, Person::Owner, what);
        }
    }

    pub fn reply(&self, path: &str, number: u64, line: u64, by: Person, body: &str) {
        self.add_note(path, number, true, by, body, self.first_on(path, number, line).about);
    }

    pub fn resolve(&self, path: &str, number: u64, line: u64) {
        let first = self.first_on(path, number, line);
        self.0.lock().topic(path, number, true).resolved.insert(first.id);
    }

    fn first_on(&self, path: &str, number: u64, wanted: u64) -> Note {
        let is_there = |note: &&Note| matches!(note.about, About::Line { line, .. } if line == wanted);
        self.0.lock().topic(path, number, true).notes.iter().find(is_there).unwrap().clone()
    }

    fn add_event(&self, path: &str, number: u64, on_pull: bool, by: Person, what: Happening) {
        let mut world = self.0.lock();
        let id = world.next_id();
        let topic = world.topic(path, number, on_pull);
        if let Happening::Labelled(label) = &what {
            topic.labels.push(label.clone());
        }
        topic.changed_at = Utc::now();
        topic.events.push(Event { id, by, at: topic.changed_at, what });
    }

    fn add_run(
        &self,
        path: &str,
        sha: &str,
        name: &str,
        outcome: Outcome,
        description: &str,
        log: Option<&str>,
    ) {
        let mut world = self.0.lock();
        let (id, [sha, name, description]) = (world.next_id(), [sha, name, description].map(str::to_owned));
        world.repo(path).runs.push(Run { id, sha, name, outcome, description, log: log.map(str::to_owned) });
    }

    fn add_note(&self, path: &str, number: u64, on_pull: bool, author: Person, body: &str, about: About) {
        let mut world = self.0.lock();
        let id = world.next_id();
        world.topic(path, number, on_pull).add_note(id, author, body, about);
    }
}

#[async_trait]
impl Backend for StandIn {
    async fn serve(&self, request: Request) -> Reply {
        if request.uri.path().contains(".git/") {
            return transport::serve(&self.0, request).await;
        }
        call::serve(&mut self.0.lock(), &request)
    }

    fn token(&self) -> String {
        TOKEN.to_owned()
    }

    fn complaints(&self) -> Vec<String> {
        self.0.lock().complaints.clone()
    }

    fn standin(&self) -> &Self {
        self
    }

    async fn create(&self, owner: Option<Person>, name: &str) -> String {
        let mut world = self.0.lock();
        let group = if world.kind == Kind::GitLab { "acme/tools" } else { "acme" };
        let path = format!("{}/{name}", owner.map_or(group, Person::login));
        world.create(path.clone(), owner.unwrap_or(Person::Owner), None);
        path
    }

    async fn fork(&self, path: &str, by: Person, name: &str) -> String {
        let (mut world, fork) = (self.0.lock(), format!("{}/{name}", by.login()));
        let parent = world.find(path);
        world.create(fork.clone(), by, parent);
        fork
    }

    async fn set_role(&self, path: &str, person: Person, role: Role) {
        self.0.lock().repo(path).roles.insert(person, role.min(Role::Write));
    }

    async fn make_public(&self, path: &str) {
        self.0.lock().repo(path).is_public = true;
    }

    async fn protect(&self, path: &str, branch: &str) {
        self.0.lock().repo(path).protected.push(branch.to_owned());
    }

    async fn notice(&self, _: &str, _: &str, _: &str) {}

    async fn open_pull(&self, path: &str, by: Person, head: &str, branch: &str, title: &str) -> u64 {
        let mut world = self.0.lock();
        let id = world.find(path).unwrap();
        let pull = world
            .new_pull(id, world.find(head).unwrap(), branch, "main")
            .ok()
            .expect("no such pull request can be opened");
        let at = world.add_topic(id, by, title, "", Some(pull));
        world.follow_branches();
        world.repos[id].topics[at].number
    }

    async fn pulls(&self, path: &str) -> Vec<PullView> {
        let world = self.0.lock();
        let repo = &world.repos[world.find(path).unwrap()];
        let pulls = repo.topics.iter().filter_map(|topic| Some((topic, topic.pull.as_ref()?)));
        let views = pulls.map(|(topic, pull)| PullView {
            number: topic.number,
            url: world.page_of(repo, topic),
            state: topic.state,
            title: topic.title.clone(),
            body: topic.body.clone(),
            author: topic.author.login().to_owned(),
            base: pull.base.clone(),
            head: world.repos[pull.head].path.clone(),
            branch: pull.branch.clone(),
            sha: pull.sha.clone(),
            is_draft: pull.is_draft || topic.title.starts_with("Draft:"),
            labels: topic.labels.clone(),
            reviewers: topic.reviewers.iter().map(|person| person.login().to_owned()).collect(),
        });
        views.collect()
    }

    async fn review(&self, path: &str, number: u64, review: NewReview<'_>) {
        self.add_note(path, number, true, review.by, review.body, About::Review(review.verdict));
        let mut world = self.0.lock();
        for &(file, line, body) in review.comments {
            let id = world.next_id();
            let about = About::Line { thread: id, path: file.to_owned(), line };
            world.topic(path, number, true).add_note(id, review.by, body, about);
        }
    }

    async fn merge(&self, path: &str, number: u64) {
        let (mut world, clone) = (self.0.lock(), tempfile::tempdir().unwrap());
        let dir = world.repo(path).dir.clone();
        let topic = world.topic(path, number, true);
        let pull = topic.pull.as_mut().unwrap();
        run(clone.path(), &["clone", "--shared", "-b", &pull.base, dir.to_str().unwrap(), "."]);
        run(clone.path(), &["merge", "--no-ff", "-m", &format!("Merge {}", pull.branch), &pull.sha]);
        run(clone.path(), &["push", "origin", "HEAD"]);
        (pull.merged_as, topic.state) = (Some(run(clone.path(), &["rev-parse", "HEAD"])), "merged");
        // Words in a code block close nothing.
        let prose: Vec<_> = topic.body.split("```").step_by(2).collect();
        let prose = prose.concat();
        let issues = world.repo(path).topics.iter_mut().filter(|topic| topic.pull.is_none());
        for issue in
            issues.filter(|issue| prose.lines().any(|line| line == format!("Closes #{}", issue.number)))
        {
            issue.state = "closed";
        }
    }

    async fn close(&self, path: &str, number: u64) {
        self.0.lock().topic(path, number, true).state = "closed";
    }

    async fn status(&self, path: &str, sha: &str, name: &str, outcome: Outcome, description: &str) {
        self.add_run(path, sha, name, outcome, description, None);
    }

    fn workflow(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    async fn finish_job(&self, path: &str, sha: &str, passed: bool, log: &str) {
        self.add_run(
            path,
            sha,
            "test",
            if passed { Outcome::Passed } else { Outcome::Failed },
            "",
            Some(log),
        );
    }

    async fn file_issue(&self, path: &str, by: Person, title: &str, body: &str) -> u64 {
        let mut world = self.0.lock();
        let id = world.find(path).unwrap();
        let at = world.add_topic(id, by, title, body, None);
        world.repos[id].topics[at].number
    }

    async fn comment(&self, path: &str, number: u64, on_pull: bool, by: Person, body: &str) {
        self.add_note(path, number, on_pull, by, body, About::Topic);
    }

    async fn label(&self, path: &str, number: u64, by: Person, label: &str) {
        self.add_event(path, number, false, by, Happening::Labelled(label.to_owned()));
    }

    async fn edit_issue(&self, path: &str, number: u64, by: Person, body: &str) {
        self.add_event(path, number, false, by, Happening::Edited);
        self.0.lock().topic(path, number, false).body = body.to_owned();
    }

    async fn issue(&self, path: &str, number: u64) -> IssueView {
        let mut world = self.0.lock();
        let topic = world.topic(path, number, false);
        let comments = topic.notes.iter().map(|note| format!("{}: {}", note.author.login(), note.body));
        IssueView { is_open: topic.state == "open", comments: comments.collect() }
    }

    async fn line_comments(&self, path: &str, number: u64) -> Vec<String> {
        let said = |note: &Note| match &note.about {
            About::Line { path, line, .. } => {
                Some(format!("{} on {path}:{line}: {}", note.author.login(), note.body))
            }
            _ => None,
        };
        self.0.lock().topic(path, number, true).notes.iter().filter_map(said).collect()
    }
}
